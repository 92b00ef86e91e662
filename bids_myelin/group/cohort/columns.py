"""Columns of the study's tables, read as numbers or as categories."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import DataError
from bids_myelin.group.cohort.amounts import are_codes, is_named_as_amount, regions_jump
from bids_myelin.group.questions import Questions
from bids_myelin.group.settings import CohortSettings
from bids_myelin.messages import listing
from bids_myelin.study import Variable
from bids_myelin.tables.numbers import as_number, is_number
from bids_myelin.tables.spelling import level_key

log = logging.getLogger(__name__)

_MOST_CODES = 5
_MOST_SUBGROUPS = 10
_NO_FAMILY_WORDS = frozenset(("none", "no", "single", "singleton", "unrelated"))
# A label is in doubt if it joins more people than this, and several times more than any other.
_LARGEST_USUAL_FAMILY, _TIMES_LARGER = 10, 3


@dataclass(frozen=True)
class Column:
    """One value for each visit: floats with NaN, or else text with ``""``, where it is missing.

    `source` says where it was read, for messages and the report. `units` are its sidecar's.
    """

    name: str
    source: str
    values: np.ndarray
    is_change: bool = False
    units: str = ""

    @property
    def is_categorical(self) -> bool:
        return self.values.dtype == object

    @property
    def is_known(self) -> np.ndarray:
        return self.values != "" if self.is_categorical else ~np.isnan(self.values)

    @property
    def levels(self) -> list[str]:
        """The categories, in an order that their letter case does not affect."""
        present = set(self.values) - {""} if self.is_categorical else ()
        return sorted(sorted(present), key=level_key)

    @property
    def counts(self) -> dict[str, int]:
        """The number of rows in each category."""
        counts = Counter(self.values)
        return {level: counts[level] for level in self.levels}

    def with_levels(self, cells: Sequence[str] | np.ndarray) -> Self:
        return replace(self, values=np.array(cells, dtype=object))

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])

    def spelt_as(self, levels: Sequence[str]) -> Self:
        """Spell categories as they are in `levels`."""
        spelling = {level_key(level): level for level in levels}
        spelt = [v if v in levels else spelling.get(level_key(v)) or v for v in self.values]
        return self.with_levels(spelt)

    def variable(self, levels: Sequence[str] | None = None) -> Variable:
        if self.is_categorical:
            return Variable.categorical(self.name, list(self.values), levels or self.levels)
        return Variable.numeric(self.name, self.values)


def people_with_each(labels: Iterable[Any], people: Iterable[str]) -> Counter[Any]:
    """Count the different people who have each label, such as a site. ``""`` is no label."""
    return Counter(label for label, _ in set(zip(labels, people, strict=True)) if label != "")


@dataclass(frozen=True)
class ColumnReader:
    """Decides how each column is meant, and asks where that is not clear.

    This is where the settings meet the tables. Each method reads the column `name` for `visits`,
    and gives a `Column` with a row for each.
    """

    phenotypes: Phenotypes
    settings: CohortSettings
    questions: Questions

    def labels(self, name: str, visits: Sequence[Visit], *, are_ids: bool = True) -> Column:
        """Read a column that only ever names things, such as sites."""
        is_declared = self.phenotypes.is_among(name, self.settings.categorical)
        levels = self.phenotypes.levels(name, visits, are_ids=are_ids, are_codes=is_declared)
        return Column(name, self.phenotypes.source(name), np.array(levels, dtype=object))

    def categories(self, name: str, visits: Sequence[Visit], *, are_ids: bool = True) -> Column:
        """Read labels, asking about any that may be a code for a missing value."""
        column = self.labels(name, visits, are_ids=are_ids)
        values = np.array([as_number(cell) for cell in column.values])
        doubtful = [] if are_ids else [c for c in self.phenotypes.doubtful(name, values) if c]
        # Nobody numbers a group below zero, unless the two groups are -1 and 1.
        if len(column.levels) > 2:
            verdicts = self.phenotypes.verdicts(name)
            negative = {level for level in column.levels if as_number(level) < 0}
            unstated = [as_number(level) for level in negative if level_key(level) not in verdicts]
            if len(negative) == 1 and "0" not in column.levels:
                doubtful += unstated
        self._ask_about_codes(name, sorted(set(doubtful)))
        return column.with_levels(np.where(np.isin(values, doubtful), "", column.values))

    def families(self, name: str, visits: Sequence[Visit]) -> Column:
        """Read families, in which ``0`` or ``none`` for people without relatives is no family."""
        column = self.labels(name, visits)
        verdicts = self.phenotypes.users_verdicts(name)
        sizes = people_with_each(column.values, (visit.subject for visit in visits))
        unstated = [family for family in sizes if level_key(family) not in verdicts]
        words = {family for family in unstated if level_key(family) in _NO_FAMILY_WORDS}
        codes = {family for family in unstated if as_number(family) <= 0}
        rest = sorted(sizes.keys() - words - codes, key=sizes.__getitem__, reverse=True)
        largest, second = [*(sizes[family] for family in rest[:2]), 0, 0][:2]
        # Families may be numbered from 0.
        if blank := words | {family for family in codes if sizes[family] > largest}:
            log.warning(
                "%s: %s in %s is read as no family, so these %d people count as unrelated.",
                column.source,
                listing(sorted(blank)),
                name,
                sum(sizes[family] for family in blank),
            )
        if largest > max(_LARGEST_USUAL_FAMILY, _TIMES_LARGER * second) and rest[0] in unstated:
            self.questions.ask(
                f"{column.source}: {largest} people have {name} = {rest[0]}, which "
                f"could be one family or stand for none. Add --missing-values {name}={rest[0]} if "
                f"they are unrelated, or --missing-values {name}!={rest[0]} if they are a family."
            )
        return column.with_levels(["" if cell in blank else cell for cell in column.values])

    def read(self, name: str, visits: Sequence[Visit], *, is_target: bool = False) -> Column:
        """Read numbers, unless the column holds words or codes."""
        if self.phenotypes.is_among(name, self.settings.continuous):
            return self.numbers(name, visits)
        if self.phenotypes.is_among(name, self.settings.categorical):
            return self.categories(name, visits, are_ids=False)
        if not self.phenotypes.is_numeric(name, visits):
            return _check_not_free_text(self.categories(name, visits))
        column = self.numbers(name, visits)
        codes, book = _whole_numbers(column), self.phenotypes.codebook(name)
        if codes and (len(codes) == 2 or set(codes) <= book.levels):
            return _as_categories(column)
        if 2 < len(codes) <= _MOST_CODES and is_target and not book.units:
            self._ask_what_numbers_are(name, f"holds only {listing(codes)}")
        return column

    def adjustment(self, name: str, visits: Sequence[Visit], regions: np.ndarray) -> Column:
        """Read a confound or covariate, whose codes a slope or a curve would not remove.

        `regions` has a row for each visit.
        """
        if self.phenotypes.is_among(name, self.settings.continuous):
            return self.numbers(name, visits)
        column = self.read(name, visits)
        codes = _whole_numbers(column)
        if len(codes) < 3 or self.phenotypes.codebook(name).units or is_named_as_amount(name):
            return column
        known = np.flatnonzero(column.is_known).tolist()
        rows = list({visits[row].subject: row for row in known}.values())
        if are_codes(name, column.values[rows]):
            log.info("%s is read as categories. For amounts, add --continuous %s.", name, name)
            return _as_categories(column)
        if regions_jump(column.values[rows], regions[rows]):
            found = f"holds {listing(codes, 6)}, and the regions jump from one of these to the next"
            self._ask_what_numbers_are(name, found)
        return column

    def subgroups(self, name: str, visits: Sequence[Visit]) -> Column:
        """Read categories, which may be bands such as ``20-25``, or else a measurement."""
        column = self.labels(name, visits)
        is_measure = len(column.levels) > _MOST_SUBGROUPS and any(map(is_number, column.levels))
        if not is_measure or self.phenotypes.is_among(name, self.settings.categorical):
            return column
        return self.numbers(name, visits)

    def numbers(self, name: str, visits: Sequence[Visit]) -> Column:
        """Read amounts, asking about any that may be a code for a missing value."""
        values = self.phenotypes.numbers(name, visits)
        doubtful = self.phenotypes.doubtful(name, values)
        self._ask_about_codes(name, doubtful)
        values[np.isin(values, doubtful)] = np.nan
        units = self.phenotypes.codebook(name).units
        return Column(name, self.phenotypes.source(name), values, units=units)

    def _ask_about_codes(self, name: str, codes: Sequence[float]) -> None:
        if codes:
            listed = ",".join(f"{code:.10g}" for code in codes)
            self.questions.ask(
                f"{self.phenotypes.source(name)}: {name} holds {listed}, which stands apart from "
                f"its other values and may be a code. Add --missing-values {name}={listed} if it "
                f"means missing, or --missing-values {name}!={listed} if it is a real value."
            )

    def _ask_what_numbers_are(self, name: str, finding: str) -> None:
        self.questions.ask(
            f"{self.phenotypes.source(name)}: {name} {finding}. They could be classes or amounts. "
            f"Add --categorical {name} or --continuous {name}."
        )


def _check_not_free_text(column: Column) -> Column:
    if len(column.levels) > max(_MOST_SUBGROUPS, column.is_known.sum() / 2):
        raise DataError(
            f"{column.source}: {column.name} has {len(column.levels)} different values "
            f"({listing(column.levels, 3)}), too many for categories. Write them as numbers, or "
            "merge them."
        )
    return column


def _whole_numbers(column: Column) -> list[str]:
    """Give a column's different values, or nothing unless they are all whole numbers."""
    if column.is_categorical:
        return []
    distinct = np.unique(column.values[column.is_known])
    return [] if (distinct % 1).any() else [f"{value:.0f}" for value in distinct]


def _as_categories(column: Column) -> Column:
    return column.with_levels(["" if np.isnan(v) else f"{v:.0f}" for v in column.values])
