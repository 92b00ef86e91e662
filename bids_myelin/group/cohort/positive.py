"""Which of a target's two classes is the positive one."""

import logging
import re
from collections.abc import Sequence
from shlex import quote

from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.errors import DataError, UsageError
from bids_myelin.group.cohort.columns import Column, ColumnReader
from bids_myelin.messages import listing
from bids_myelin.tables.spelling import level_key, matching_levels, name_key

log = logging.getLogger(__name__)

_CONTROLS = re.compile(
    r"(control|comparison|ctr|ctl|ctrl|con|hc|hv|nc)s?|healthy|normal|(neuro)?typical(ly)?"
    r"|unaffected|unimpaired|cn|cu|nl|nt|td|tdc"
)
_CASES = re.compile(r"(patient|case|disorder|disease)s?|affected")
# These also name patients, as in typical_AD and poor_control, so no unknown word may qualify them.
_AMBIGUOUS = frozenset(("control", "normal", "typical"))
_NEUTRAL = re.compile(
    r"(participant|subject|volunteer|individual|adult|group)s?|child(ren)?|people|young(er)?"
    r"|old(er)?|elderly|age|sex|gender|and|matched|cognitive(ly)?|cognition|develop\w+|weight"
    r"|an?|the|is|\d+"
)
_QUALIFIER = re.compile(r"[(,;:]| (?:with|without|who|from) ")
# These have other meanings too, so they count only as a whole name, and after the words above.
_ABSENT = re.compile(r"0|n|no|none|false|neg|negative|absent|well|hs")
_NEGATIONS = ("non", "no", "not", "un", "without")
# Columns that divide healthy people, so that neither class is the controls.
_WITHOUT_CONTROLS = frozenset(("sex", "gender", "handedness", "hand", "site", "scanner"))
_PAIRS_WITHOUT_CONTROLS = ({"f", "m"}, {"man", "woman"}, {"left", "right"})


def target_levels(targets: Sequence[Column], reader: ColumnReader) -> dict[str, list[str]]:
    """Give each target's classes, with the positive one of two last, or ask which that is."""
    # Under a provisional answer, the classes may not be those that the user has in mind.
    if not reader.questions.are_open:
        _check_positive(targets, reader.settings.positive)
    return {target.name: _ordered_levels(target, reader) for target in targets}


def _check_positive(targets: Sequence[Column], positive: Sequence[str]) -> None:
    """Stop unless each target varies, and ``--positive`` names one of a target's two classes."""
    for level in positive:
        holders = [target for target in targets if matching_levels([level], target.levels)]
        if not holders:
            levels = [level for target in targets for level in target.levels]
            fix = f"Choose from: {listing(levels)}." if levels else "Leave it out for a number."
            raise UsageError(f"--positive {level} is no class of the target in this cohort. {fix}")
        if all(len(target.levels) > 2 for target in holders):
            raise UsageError(
                f"--positive needs two classes, but {holders[0].name} has "
                f"{listing(holders[0].levels)}. Keep two with --select {holders[0].name}=A,B, or "
                "leave out --positive to predict them all."
            )
    for target in targets:
        distinct = set(target.values[target.is_known])
        if len(distinct) < 2:
            raise DataError(
                f"{target.name} is {listing(distinct) or 'missing'} for everyone in the cohort, so "
                "there is nothing to predict. Check --target, --select and who was left out."
            )
        if len(target.levels) == len(matching_levels(positive, target.levels)) == 2:
            raise UsageError(f"--positive names both classes of {target.name}. Name one.")


def _ordered_levels(target: Column, reader: ColumnReader) -> list[str]:
    levels, phenotypes = target.levels, reader.phenotypes
    if len(levels) != 2:
        return levels
    meanings = phenotypes.codebook(target.name).meanings
    described = [meanings.get(level_key(level)) or level for level in levels]
    named = matching_levels(reader.settings.positive, levels)
    name = phenotypes.identity(target.name)[1]
    # Each gives the two classes a score, which is higher for the controls.
    clues: list[Sequence[float]] = [
        [level not in named for level in levels],
        [_control_share(level) for level in levels],
        [_control_share(text) for text in described],
    ]
    # In a column such as is_control, it is 1 that marks the controls.
    if _control_share(name) <= 0:
        clues.append([_is_absence(*pair) for pair in (described, described[::-1])])
    first, second = next((clue for clue in clues if clue[0] != clue[1]), (0, 0))
    if first == second and not _has_no_controls(target, described, phenotypes):
        reader.questions.ask(
            f"{target.source}: nothing shows whether {levels[0]} or {levels[1]} "
            f"in {target.name} are the cases, to which sensitivity and the sign of each difference "
            f"refer. Add --positive {quote(levels[0])} or --positive {quote(levels[1])}."
        )
        return levels
    levels = levels[::-1] if second > first else levels
    log.info("%s: the positive class is %s, against %s.", target.name, levels[1], levels[0])
    return levels


def _control_share(text: str) -> float:
    """Give the share of words that name controls, less the share that name cases."""
    words = name_key(text).split("_")
    is_negated = words[0] in _NEGATIONS
    head = name_key(_QUALIFIER.split(text)[0]).split("_")
    is_plain = all(_CONTROLS.fullmatch(w) or _NEUTRAL.fullmatch(w) or w in _NEGATIONS for w in head)
    counted = words if is_plain else [word for word in words if word not in _AMBIGUOUS]
    n_controls = sum(1 for word in counted if _CONTROLS.fullmatch(word))
    n_cases = sum(1 for word in counted if _CASES.fullmatch(word))
    return (n_cases - n_controls if is_negated else n_controls - n_cases) / len(words)


def _is_absence(own: str, other: str) -> bool:
    """Tell whether a class is named as a lack, like ``no``, or ``nonsmoker`` beside ``smoker``."""
    letters, others = (name_key(text).replace("_", "") for text in (own, other))
    is_negation = any(letters == negation + others for negation in _NEGATIONS)
    return is_negation or bool(_ABSENT.fullmatch(level_key(own))) or (own, other) == ("-1", "1")


def _has_no_controls(target: Column, described: list[str], phenotypes: Phenotypes) -> bool:
    """Tell whether the direction is a mere convention, as for sex or between two diagnoses."""
    if _WITHOUT_CONTROLS.intersection(name_key(target.name).split("_")):
        return True
    if set(map(level_key, described)) in _PAIRS_WITHOUT_CONTROLS:
        return True
    meanings = phenotypes.codebook(target.name).meanings
    written = set(map(level_key, phenotypes.written(target.name)))
    others = written - set(map(level_key, target.levels))
    return any(_control_share(text) > 0 for key in others for text in (key, meanings.get(key, "")))
