"""Which columns of a user's table are regions, and which are about the people."""

import fnmatch
import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.errors import DataError
from bids_myelin.group.features.region_names import (
    Pattern,
    glasser_names,
    is_side,
    number_in,
    shared_patterns,
    whole_brain_columns,
)
from bids_myelin.group.questions import Questions
from bids_myelin.group.settings import DEFAULT_TARGET, CohortSettings
from bids_myelin.messages import listing
from bids_myelin.tables.numbers import numbers_among
from bids_myelin.tables.spelling import is_age, match_names, name_key
from bids_myelin.tables.table import Table

log = logging.getLogger(__name__)

# Among equally common patterns, the log names the one that says most.
_KINDS = ("anatomy", "affix", "number", "side", "atlas")
# One or two pairs are tests of each hand. Three may be a second set of regions.
_FEWEST_SIDED = 6
_FEWEST_PARCELS = 12
_FEWEST_OF_A_SET = 3
# A name is odd if it is one of the few without something that nearly all others have.
_NEARLY_ALL, _FEW = 0.85, 4
# Regions of one measure differ less than this in their medians, and in their spreads.
_SIZE_RATIO, _SPREAD_RATIO = 2, 5
# Tukey's fence for far-out values, in interquartile ranges.
_FAR_OUT = 3
_MOST_RATINGS = 10


class _Scale(NamedTuple):
    """A column's median absolute value and spread, and whether it holds (a few) whole numbers."""

    size: float
    spread: float
    is_whole: bool
    is_rating: bool


def region_columns(
    table: Table,
    candidates: list[str],
    phenotypes: Phenotypes,
    settings: CohortSettings,
    known: Sequence[str],
    questions: Questions,
) -> list[str]:
    """Choose the `known` regions of a model, else ``--feature-columns``, else the likely ones.

    Parameters
    ----------
    table, candidates
        The user's table, and its columns apart from the IDs.
    phenotypes, settings
        A column that the dataset's tables hold, or that an option names, is about the people.
    known
        A stored model's regions, or nothing.
    questions
        Gains a question about any columns that could be either.

    Returns
    -------
    list of str
        The regions, in the table's order.
    """
    named = {name_key(column.rpartition(":")[2]) for column in (*settings.columns, DEFAULT_TARGET)}
    unnamed = [column for column in candidates if name_key(column) not in named]
    if known:
        columns = _named_like(candidates, known, table)
    elif settings.feature_columns:
        columns = _matching(unnamed, settings.feature_columns, table)
    else:
        columns = _likely_regions(table, unnamed, phenotypes, questions)
    if not columns:
        raise DataError(f"{table.name} has no column of region values. Add one for each region.")
    return columns


def _named_like(columns: list[str], regions: Sequence[str], table: Table) -> list[str]:
    official = list(filter(None, glasser_names(regions)))
    found = {*match_names(regions, columns), *match_names(official, glasser_names(columns))}
    if found == {None}:
        raise DataError(f"{table.name} has none of the model's features: {listing(regions, 3)}.")
    return [column for index, column in enumerate(columns) if index in found]


def _matching(columns: list[str], patterns: Sequence[str], table: Table) -> list[str]:
    matched: set[str] = set()
    passed_over: set[str] = set()
    for pattern in patterns:
        found = [c for c in columns if c == pattern or fnmatch.fnmatchcase(c, pattern)]
        if not found:
            raise DataError(
                f"--feature-columns {pattern} matches no free column of {table.name}, which has "
                f"{listing(columns, 5)}."
            )
        # 'lh_*' asks for regions, though it also fits the mean over them.
        overall = set() if pattern == "*" else whole_brain_columns(found)
        matched.update(set(found) - overall if 2 * len(overall) < len(found) else found)
        passed_over |= overall
    if passed_over := passed_over - matched:
        log.warning(
            "%s: these columns measure the whole brain, so they are not features: %s. To use them, "
            "give their full names under --feature-columns.",
            table.name,
            listing(sorted(passed_over), 30),
        )
    return [column for column in columns if column in matched]


def _likely_regions(
    table: Table, columns: list[str], phenotypes: Phenotypes, questions: Questions
) -> list[str]:
    """Tell regions from columns about people, any of which could give the target away."""
    possible = _possible(table, columns, phenotypes)
    overall = whole_brain_columns(possible)
    scales = {column: _scale(table, column) for column in possible if column not in overall}
    if not scales:
        return []
    regions, doubtful, basis = _choose(scales)
    # In a table of whole-brain measures, the few other columns are likelier to be scores.
    if len(overall) >= len(scales) and not _members(shared_patterns(list(scales)), "side"):
        doubtful = overall | set(scales)
    if doubtful:
        names = listing(column for column in columns if column in doubtful)
        sure = [column for column in columns if column in regions - doubtful]
        beside = f", beside {listing(sure, 3)}" if sure else ""
        questions.ask(
            f"{table.name}: nothing shows whether these columns are regions or are about the "
            f"people{beside}: {names}. Name the regions with --feature-columns, by name or by "
            "patterns such as 'lh_*'; '*' takes every column that no option names."
        )
    else:
        log.info("%s: the regions are told by %s.", table.name, basis)
        if others := [column for column in columns if column not in regions]:
            log.warning(
                "%s: these columns do not look like regions, so they are not features: %s. To use "
                "them, name them with --covariates, or name all regions with --feature-columns.",
                table.name,
                listing(others, 30),
            )
    return [column for column in columns if column in regions]


def _possible(table: Table, columns: list[str], phenotypes: Phenotypes) -> list[str]:
    """Set aside words, ages, and what the dataset's own tables hold."""
    numeric = [column for column in columns if table.is_numeric(column) and not is_age(column)]
    about_people = set(map(name_key, phenotypes.columns))
    others = {column for column in numeric if name_key(column) in about_people}
    # The table of features may itself lie in phenotype/.
    if 2 * len(others) > len(numeric):
        others = set()
    return [column for column in numeric if column not in others]


def _choose(scales: dict[str, _Scale]) -> tuple[set[str], set[str], str]:
    """Give the regions, the columns that are in doubt, and what the choice rests on."""
    columns = set(scales)
    patterns = shared_patterns(list(scales))
    of_atlas = _members(patterns, "atlas")
    main = _main_pattern(patterns, of_atlas)
    regions = patterns[main] | of_atlas if main else set()
    if main is None or 2 * len(regions) <= len(columns):
        is_settled = len(columns) == 1 or _on_scale_of(columns, columns, scales) == columns
        return columns, set() if is_settled else columns, "their common scale"
    own, others = patterns[main], columns - regions
    is_anatomical = 2 * len(own & (of_atlas | _members(patterns, "side"))) > len(own)
    doubtful = _odd_members(own, patterns, scales) - of_atlas
    for pattern, members in patterns.items():
        if is_anatomical:
            is_rival = pattern.kind == "side" and len(members & others) >= _FEWEST_SIDED
        else:
            is_rival = len(members - own) >= _FEWEST_OF_A_SET
        if is_rival:
            doubtful |= members & others if is_anatomical else members | own
    if len(alike := _on_scale_of(regions, others, scales)) >= _FEWEST_OF_A_SET:
        doubtful |= alike
    # Nothing in its name tells dlpfc from gpa, beside insula and cuneus.
    if main.kind == "anatomy" and not is_anatomical:
        doubtful |= others
    # A questionnaire's items share a pattern too.
    if all(scales[c].is_rating for c in own) and not all(s.is_rating for s in scales.values()):
        doubtful |= own
    return regions, doubtful, main.text if main.kind == "atlas" else f"their names ({main.text})"


def _main_pattern(patterns: dict[Pattern, set[str]], of_atlas: set[str]) -> Pattern | None:
    """Give the commonest pattern; beside an atlas's names, that of a whole sided parcellation."""
    ranked = sorted(patterns, key=lambda p: (len(patterns[p]), _KINDS.index(p.kind), p))[::-1]
    if ranked and ranked[0].kind == "atlas":
        for pattern in ranked:
            if pattern.kind == "side" and len(patterns[pattern] - of_atlas) >= _FEWEST_PARCELS:
                return pattern
    return ranked[0] if ranked else None


def _members(patterns: dict[Pattern, set[str]], kind: str) -> set[str]:
    return set().union(*(members for pattern, members in patterns.items() if pattern.kind == kind))


def _odd_members(
    own: set[str], patterns: dict[Pattern, set[str]], scales: dict[str, _Scale]
) -> set[str]:
    """Find the likes of lh_grip beside lh_*_thickness, which differ in name or in values."""
    whole = {column for column in own if scales[column].is_whole and scales[column].spread}
    unlike = whole if len(whole) <= (1 - _NEARLY_ALL) * len(own) else set()
    # L_entorhil_thickavg has the side and the measure of the rest, though its area is misspelt.
    measures = (own & m for p, m in patterns.items() if p.kind == "affix" and not is_side(p.text))
    of_measure = set().union(*(m for m in measures if len(m) >= _NEARLY_ALL * len(own)))
    misspelt = of_measure & _members(patterns, "side")
    far: set[str] = set()
    fitting: set[str] = set()
    for pattern, all_members in patterns.items():
        members = all_members & own
        if _NEARLY_ALL * len(own) <= len(members) >= len(own) - _FEW:
            unlike |= own - members - (misspelt if pattern.kind == "anatomy" else set())
        if len(members) >= _FEWEST_SIDED:
            if pattern.kind == "number":
                # Names in one run of numbers are of one kind, whatever their sizes.
                unlike |= _far_out({c: number_in(c) for c in members}, len(members))
                outliers = set()
            else:
                sizes = {c: np.log(scales[c].size) for c in members if scales[c].size > 0}
                outliers = _far_out(sizes, np.log(_SIZE_RATIO))
            far |= outliers
            fitting |= members - outliers
    return unlike | (far - fitting)


def _far_out(sizes: dict[str, float], slack: float) -> set[str]:
    if not sizes:
        return set()
    low, high = np.quantile(list(sizes.values()), [0.25, 0.75])
    margin = _FAR_OUT * (high - low) + slack
    return {column for column, size in sizes.items() if not low - margin <= size <= high + margin}


def _on_scale_of(
    regions: Collection[str], columns: set[str], scales: dict[str, _Scale]
) -> set[str]:
    """Find the columns with the size and spread that are usual for `regions`."""
    size = np.median([scales[column].size for column in regions])
    spread = np.median([scales[column].spread for column in regions])
    # Values around zero, such as z scores, are alike whatever they measure.
    if len(regions) < _FEWEST_OF_A_SET or not 0 < _FAR_OUT * spread < size:
        return set()
    return {
        column
        for column in columns
        if 1 / _SIZE_RATIO < scales[column].size / size < _SIZE_RATIO
        and 1 / _SPREAD_RATIO < scales[column].spread / spread < _SPREAD_RATIO
        and not scales[column].is_rating
    }


def _scale(table: Table, column: str) -> _Scale:
    values = np.sort(numbers_among(table.sample(column)))
    if not values.size:
        return _Scale(0, 0, is_whole=False, is_rating=False)
    middle = len(values) // 2
    is_whole = not (values % 1).any()
    is_rating = is_whole and np.ptp(values) <= _MOST_RATINGS
    spread = values[3 * len(values) // 4] - values[len(values) // 4]
    return _Scale(np.sort(np.abs(values))[middle], spread, is_whole, bool(is_rating))
