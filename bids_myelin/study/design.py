"""Who belongs with whom: the one description that governs every split and every shuffle."""

from typing import NamedTuple, Self

import numpy as np

from bids_myelin.errors import DataError
from bids_myelin.study.scans import Study
from bids_myelin.study.variables import Variable

N_BINS = 4


class Design(NamedTuple):
    """Each row's person, family and site as whole numbers. A family holds whole people."""

    person: np.ndarray
    family: np.ndarray
    site: np.ndarray

    @classmethod
    def of(cls, study: Study) -> Self:
        """Number a study's people, families and sites."""
        person = _codes(study.person)
        site = np.zeros_like(person) if study.site is None else _codes(study.site)
        if study.family is None:
            return cls(person, person, site)
        named = study.family != ""
        family_of = np.arange(person.max() + 1)
        given = _codes(study.family) + len(family_of)
        family_of[person[named]] = given[named]
        for row in np.flatnonzero(named & (family_of[person] != given))[:1]:
            raise DataError(f"{study.person[row]} is in two families. Give each person one.")
        return cls(person, _codes(family_of[person]), site)

    def take(self, rows: np.ndarray) -> "Design":
        """Keep some rows, under the same numbers."""
        return Design(self.person[rows], self.family[rows], self.site[rows])

    def weights(self) -> np.ndarray:
        """Weigh rows so that each person counts once."""
        return 1 / np.bincount(self.person)[self.person]

    def visit_numbers(self) -> np.ndarray:
        """Count each person's rows from 0."""
        order = np.argsort(self.person, kind="stable")
        people = self.person[order]
        return (np.arange(len(order)) - people.searchsorted(people))[order.argsort()]

    def own_means(self, columns: np.ndarray) -> np.ndarray:
        """Give each row of (rows, columns) the mean over its person's rows."""
        sums = np.zeros((self.person.max() + 1, columns.shape[1]))
        np.add.at(sums, self.person, columns)
        return sums[self.person] * self.weights()[:, None]

    def unrelated_to(self, rows: np.ndarray) -> np.ndarray:
        """Find the rows that may train a model which is tested on `rows`."""
        free = np.ones(self.family.max() + 1, dtype=bool)
        free[self.family[rows]] = False
        return free[self.family].nonzero()[0]

    @property
    def n_people(self) -> int:
        return int(np.count_nonzero(np.bincount(self.person)))

    @property
    def n_families(self) -> int:
        return int(np.count_nonzero(np.bincount(self.family)))


class Labels(NamedTuple):
    """A target as plain numbers. NaN marks rows without it."""

    y: np.ndarray
    n_classes: int

    @classmethod
    def of(cls, target: Variable) -> Self:
        """Take a variable's values, without its names."""
        return cls(target.values, len(target.levels))

    def strata(self) -> np.ndarray:
        """Give each row its class, or the quarter of the sample that its value lies in."""
        values = self.y
        if not self.n_classes:
            tops = np.sort(values)[(np.arange(1, N_BINS) * len(values) - 1) // N_BINS]
            values = tops.searchsorted(values)
        return np.where(np.isnan(self.y), -1, values)

    def standardized(self) -> np.ndarray:
        """Give a column for each class but the first, or the number in SDs."""
        column = self.y[:, None]
        return (
            column == np.arange(1, self.n_classes)
            if self.n_classes
            else column / (column.std() or 1)
        )


def rows_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """List the rows of each code that occurs, in the codes' order."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _codes(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]
