"""Columns of the study's tables, read as numbers or as categories."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bids_myelin.dataset.numbers import is_number
from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.spelling import level_key, name_key
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import DataError, UsageError
from bids_myelin.group.settings import CohortSettings
from bids_myelin.messages import listing
from bids_myelin.predict.study import Variable

log = logging.getLogger(__name__)

_MOST_CODES = 5
_MOST_SUBGROUPS = 10
_CONTROL_LEVELS = frozenset(
    """0 cn comparison con control controls ctl ctrl false hc healthy hv n nc negative neurotypical
    no non none normal not td tdc typical typically unaffected well""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Column:
    """One value for each visit: floats with NaN, or else text with ``""``, where it is missing."""

    name: str
    values: np.ndarray
    is_change: bool = False

    @classmethod
    def of_levels(cls, name: str, levels: Sequence[str]) -> Self:
        return cls(name, np.array(levels, dtype=object))

    @property
    def is_categorical(self) -> bool:
        return self.values.dtype == object

    @property
    def is_known(self) -> np.ndarray:
        return self.values != "" if self.is_categorical else ~np.isnan(self.values)

    @property
    def levels(self) -> list[str]:
        """The categories, in an order that their letter case does not affect."""
        return sorted(set(self.values) - {""}, key=level_key) if self.is_categorical else []

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])

    def spelt_as(self, levels: Sequence[str]) -> Self:
        """Spell categories as they are in `levels`."""
        spelling = {level_key(level): level for level in levels}
        return self.of_levels(self.name, [spelling.get(level_key(v)) or v for v in self.values])

    def variable(self, levels: Sequence[str] | None = None) -> Variable:
        if self.is_categorical:
            return Variable.categorical(self.name, list(self.values), levels or self.levels)
        return Variable.numeric(self.name, self.values)


@dataclass(frozen=True)
class ColumnReader:
    """Decides how each column is meant, and stops where that is not clear."""

    phenotypes: Phenotypes
    settings: CohortSettings

    def labels(self, name: str, visits: Sequence[Visit]) -> Column:
        """Read a column that only ever names things, such as sites or families."""
        return Column.of_levels(name, self.phenotypes.levels(name, visits))

    def read(self, name: str, visits: Sequence[Visit], *, is_target: bool = False) -> Column:
        """Read numbers, unless the column holds words or codes."""
        if self._is_among(name, self.settings.continuous):
            return Column(name, self.phenotypes.numbers(name, visits))
        if self._is_among(name, self.settings.categorical):
            return Column.of_levels(name, self.phenotypes.levels(name, visits, are_ids=False))
        if not self.phenotypes.is_numeric(name, visits):
            return self._check_not_free_text(self.labels(name, visits))
        values = self.phenotypes.numbers(name, visits)
        distinct = np.unique(values[~np.isnan(values)])
        if not distinct.size or (distinct % 1).any():
            return Column(name, values)
        codes = [f"{value:.0f}" for value in distinct]
        if len(codes) == 2 or set(codes) <= self.phenotypes.declared_levels(name):
            return Column.of_levels(name, ["" if np.isnan(v) else f"{v:.0f}" for v in values])
        if 2 < len(codes) <= _MOST_CODES and is_target:
            raise UsageError(
                f"{name} holds only {listing(codes)}, which could be classes or amounts. Add "
                f"--categorical {name} or --continuous {name}."
            )
        return Column(name, values)

    def subgroups(self, name: str, visits: Sequence[Visit]) -> Column:
        """Read categories, which may be bands such as ``20-25``, or else a measurement."""
        column = self.labels(name, visits)
        is_measure = len(column.levels) > _MOST_SUBGROUPS and any(map(is_number, column.levels))
        if not is_measure or self._is_among(name, self.settings.categorical):
            return column
        return Column(name, self.phenotypes.numbers(name, visits))

    def _is_among(self, name: str, names: Sequence[str]) -> bool:
        return self.phenotypes.identity(name) in map(self.phenotypes.identity, names)

    def _check_not_free_text(self, column: Column) -> Column:
        if len(column.levels) > max(_MOST_SUBGROUPS, column.is_known.sum() / 2):
            raise DataError(
                f"{self.phenotypes.source(column.name)}: {column.name} has {len(column.levels)} "
                f"different values ({listing(column.levels, 3)}), too many for categories. Write "
                "them as numbers, or merge them."
            )
        return column


def target_variables(targets: Sequence[Column], positive: Sequence[str]) -> tuple[Variable, ...]:
    """Check the targets, and put the positive class of each last."""
    for level in positive:
        holders = [t for t in targets if level_key(level) in map(level_key, t.levels)]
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
    return tuple(target.variable(_ordered_levels(target, positive)) for target in targets)


def _ordered_levels(target: Column, positive: Sequence[str]) -> list[str]:
    distinct = set(target.values[target.is_known])
    if len(distinct) < 2:
        raise DataError(
            f"{target.name} is {listing(distinct) or 'missing'} for everyone in the cohort, so "
            "there is nothing to predict. Check --target, --select and who was left out."
        )
    if len(target.levels) != 2:
        return target.levels
    asked = set(map(level_key, positive))
    if asked >= set(map(level_key, target.levels)):
        raise UsageError(f"--positive names both classes of {target.name}. Name one.")
    levels = sorted(target.levels, key=lambda each: (level_key(each) in asked, -_as_control(each)))
    log.info("%s: the positive class is %s, against %s.", target.name, levels[1], levels[0])
    return levels


def _as_control(level: str) -> float:
    """Give the share of a class's words that suggest the controls."""
    words = name_key(level).split("_")
    return sum(word in _CONTROL_LEVELS for word in words) / len(words)
