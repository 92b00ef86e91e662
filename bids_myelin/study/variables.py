"""One named column of a study, and several as the columns of a linear model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bids_myelin.errors import DataError
from bids_myelin.study.alignment import row_labels


@dataclass(frozen=True, eq=False)
class Variable:
    """One named column: numbers, or positions in `levels`. NaN is missing."""

    name: str
    values: np.ndarray
    levels: tuple[str, ...] = ()
    index: Any = None  # a Series' row labels, by which a study joins it to a DataFrame

    @classmethod
    def numeric(cls, name: str, values: ArrayLike) -> Self:
        """Make a column of numbers.

        Parameters
        ----------
        name
            The column's name in results and messages.
        values : (n_scans,)
            Finite numbers in any unit, with NaN for missing. A Series keeps its index.

        Returns
        -------
        Variable
        """
        numbers = as_numbers(values, name).copy()
        if numbers.ndim != 1 or np.isinf(numbers).any():
            raise DataError(f"{name} must be one column of finite numbers, with NaN for missing.")
        return cls(name, numbers, index=row_labels(values))

    @classmethod
    def categorical(
        cls, name: str, values: Iterable[Any], levels: Sequence[Any] | None = None
    ) -> Self:
        """Make a column of categories.

        Parameters
        ----------
        name
            The column's name in results and messages.
        values : (n_scans,)
            Labels, of which None, NaN and "" are missing. A Series keeps its index.
        levels
            The labels in order; by default sorted. The last of a target's two is the positive one.

        Returns
        -------
        Variable

        Examples
        --------
        >>> Variable.categorical("group", ["UD", "HC", None]).values
        array([ 1.,  0., nan])
        """
        labels = as_labels(values)
        named = tuple(sorted(set(labels) - {""}) if levels is None else as_labels(levels))
        codes = {"": np.nan} | {level: float(code) for code, level in enumerate(named)}
        if unknown := sorted(set(labels) - set(codes)):
            raise DataError(f"{name} holds {unknown[0]!r}, which is none of {', '.join(named)}.")
        return cls(name, np.array([codes[label] for label in labels]), named, row_labels(values))

    @property
    def known(self) -> np.ndarray:
        """Which rows have a value."""
        return ~np.isnan(self.values)

    def take(self, rows: np.ndarray) -> Self:
        """Keep some rows."""
        index = None if self.index is None else self.index[rows]
        return replace(self, values=self.values[rows], index=index)

    def present(self) -> Self:
        """Drop the levels that no row has."""
        if not self.levels or not self.known.any():
            return self
        kept = [self.levels[int(code)] for code in np.unique(self.values[self.known])]
        return replace(self.categorical(self.name, self.labels(), kept), index=self.index)

    def among(self, levels: Sequence[str]) -> Self:
        """Recode categories into these levels, with any other as missing. Numbers stay."""
        if not self.levels:
            return self
        labels = self.labels()
        return self.categorical(self.name, np.where(np.isin(labels, levels), labels, ""), levels)

    def labels(self) -> np.ndarray:
        """Give each row's level, or "" where it is missing."""
        return np.array([*self.levels, ""])[np.nan_to_num(self.values, nan=-1).astype(int)]

    def indicators(self) -> np.ndarray:
        """Give one 0/1 column per level, or the numbers as one column. NaN stays NaN."""
        column = self.values[:, None]
        if not self.levels:
            return column
        return np.where(np.isnan(column), np.nan, column == np.arange(len(self.levels)))

    @property
    def direction(self) -> str:
        """What the sign of an effect of this variable means. Over two levels have no sign."""
        if not self.levels:
            return f"per unit of {self.name}"
        return " minus ".join(reversed(self.levels)) if len(self.levels) == 2 else ""

    def contrasts(self) -> np.ndarray:
        """Give the columns that a linear model needs beside its intercept."""
        return self.indicators()[:, 1:] if len(self.levels) > 1 else self.indicators()


def as_labels(values: Iterable[Any]) -> list[str]:
    """Turn values into text, and every kind of missing value into "".

    One gap makes pandas hold whole numbers as floats, which must stay the same labels.

    >>> as_labels([1, 1.0, 1.5, float("nan")])
    ['1', '1', '1.5', '']
    """
    return [str(value) if isinstance(value, str) else _as_label(value) for value in values]


def _as_label(value: Any) -> str:
    text = str(value)
    return "" if text in ("None", "nan", "<NA>", "NaT") else text.removesuffix(".0")


def as_numbers(values: Any, name: str, dtype: type = float) -> np.ndarray:
    """Turn values into an array of numbers, or else blame the input of this name."""
    try:
        return np.asarray(values, dtype=dtype, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold only numbers, with NaN for missing: {error}.") from None


def indicator_matrix(variables: Sequence[Variable], n_rows: int) -> np.ndarray:
    """Put the indicators of several variables side by side."""
    return np.hstack([np.empty((n_rows, 0)), *(each.indicators() for each in variables)])


def factor_columns(variables: Sequence[Variable]) -> tuple[slice, ...]:
    """Find each categorical variable's columns in the variables' indicator matrix."""
    ends = accumulate(len(each.levels) or 1 for each in variables)
    return tuple(
        slice(end - len(each.levels), end)
        for each, end in zip(variables, ends, strict=True)
        if each.levels
    )
