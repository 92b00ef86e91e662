"""Which columns of a user's table are regions, and which are about the people."""

import fnmatch
import logging
from collections.abc import Sequence

from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.spelling import match_names, name_key
from bids_myelin.dataset.tables import Table
from bids_myelin.errors import DataError
from bids_myelin.group.settings import DEFAULT_TARGET, CohortSettings
from bids_myelin.messages import listing
from bids_myelin.surface.atlas import glasser

log = logging.getLogger(__name__)

_SIDES = frozenset(("l", "r", "lh", "rh", "left", "right"))
_WORDS_ABOUT_PEOPLE = frozenset(
    """age bmi case class cohort diagnosis dx education family fiq gender group handedness id index
    iq label outcome participant scanner score session sex site status subject target
    visit""".split()  # noqa: SIM905
)


def region_columns(
    table: Table,
    candidates: list[str],
    phenotypes: Phenotypes,
    settings: CohortSettings,
    known: Sequence[str],
) -> list[str]:
    """Choose the `known` regions of a model, else ``--feature-columns``, else the likely ones."""
    named = {name_key(column.rpartition(":")[2]) for column in (*settings.columns, DEFAULT_TARGET)}
    unnamed = [column for column in candidates if name_key(column) not in named]
    if known:
        columns = _named_like(candidates, known, table)
    elif settings.feature_columns:
        columns = _matching(unnamed, settings.feature_columns, table)
    else:
        columns = _likely_regions(table, unnamed, phenotypes)
    if not columns:
        raise DataError(f"{table.path} has no column of region values. Add one for each region.")
    return columns


def _named_like(columns: list[str], regions: Sequence[str], table: Table) -> list[str]:
    found = {*match_names(regions, columns), *match_names(regions, glasser_names(columns))}
    if found == {None}:
        raise DataError(f"{table.path} has none of the model's features: {listing(regions, 3)}.")
    return [column for index, column in enumerate(columns) if index in found]


def _matching(columns: list[str], patterns: Sequence[str], table: Table) -> list[str]:
    matched: set[str] = set()
    for pattern in patterns:
        found = [c for c in columns if c == pattern or fnmatch.fnmatchcase(c, pattern)]
        if not found:
            raise DataError(
                f"--feature-columns {pattern} matches no free column of {table.path}, which has "
                f"{listing(columns, 5)}."
            )
        matched.update(found)
    return [column for column in columns if column in matched]


def _likely_regions(table: Table, columns: list[str], phenotypes: Phenotypes) -> list[str]:
    """Tell regions from columns about people, any of which could give the target away."""
    elsewhere = set(map(name_key, phenotypes.columns))
    hints: list[set[str]] = [
        {c for c, name in zip(columns, glasser_names(columns), strict=True) if not name},
        {c for c in columns if _SIDES.isdisjoint(_words(c))},
        {c for c in columns if name_key(c) in elsewhere},
        {c for c in columns if _WORDS_ABOUT_PEOPLE.intersection(_words(c))},
        {c for c in columns if _holds_codes(table, c)},
    ]
    # A hint that fits most columns says nothing, as with regions named label_1, label_2 and so on.
    others = set().union(*(hint for hint in hints if 2 * len(hint) <= len(columns)))
    others |= {c for c in columns if name_key(c) in _WORDS_ABOUT_PEOPLE or not table.is_numeric(c)}
    if others:
        log.warning(
            "%s: these columns do not look like regions, so they are not features: %s. To use "
            "them, name them with --covariates, or name all regions with --feature-columns.",
            table.path,
            listing((column for column in columns if column in others), 30),
        )
    return [column for column in columns if column not in others]


def _words(column: str) -> list[str]:
    return [word.rstrip("0123456789") for word in name_key(column).split("_")]


def _holds_codes(table: Table, column: str) -> bool:
    """Tell whether a column has only whole numbers, and more than one of them."""
    if not all(cell.lstrip("-").isdecimal() for cell in table.sample(column)):
        return False
    cells = set(table.text(column)) - {""}
    return len(cells) > 1 and all(cell.lstrip("-").isdecimal() for cell in cells)


def glasser_names(columns: Sequence[str]) -> list[str]:
    """Give each column's official Glasser name, or ``""``."""
    names = glasser().names
    spelt = [c if name_key(c).endswith("_roi") else f"{c}_ROI" for c in columns]
    return ["" if index is None else names[index] for index in match_names(spelt, names)]
