"""A study as its owner declares it: named columns, and who belongs with whom."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bids_myelin.errors import DataError
from bids_myelin.study.alignment import in_order_of, row_labels

ORIGIN = "bids_myelin"  # its key in a DataFrame's `attrs`
_VARIABLE_ROLES = ("targets", "covariates", "confounds", "subgroups", "clinical")
_LABEL_ROLES = ("person", "visit", "family", "site")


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
        numbers = _as_numbers(values, name).copy()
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """Everything known about each scan. A person's visits come in time order.

    If `X` is a DataFrame, whatever else comes from pandas is joined to it by its index.

    Attributes
    ----------
    X, feature_names
        Parcel values, (n_scans, n_parcels), with NaN for missing, and the parcels' names: by
        default a DataFrame's columns.
    targets
        What to predict. A scan takes part wherever its target is known.
    covariates, confounds
        Further candidate predictors, and variables to remove from all predictors.
    subgroups, clinical
        Variables to give scores by, and to relate to parcels and to per-person accuracy.
    person, visit, family, site
        A label for each scan. By default each scan is a person, and each person a family.
    vertices
        (scans, vertices) to predict from in place of `X`, whose parcels are then only described
        and tested.
    measure_starts
        If `X` holds several measures side by side, the column at which each but the first starts.
        Parcel QA judges each measure by itself.
    n_measures
        For how many measures, each in a study like this one, the tests of parcels are corrected.
    origin
        How the values were made, which a model keeps and checks. The features of
        `bids_myelin.api.load_study` bring it with them.
    """

    X: np.ndarray
    feature_names: tuple[str, ...] = ()
    targets: tuple[Variable, ...] = ()
    covariates: tuple[Variable, ...] = ()
    confounds: tuple[Variable, ...] = ()
    subgroups: tuple[Variable, ...] = ()
    clinical: tuple[Variable, ...] = ()
    person: Any = None
    visit: Any = None
    family: Any = None
    site: Any = None
    vertices: Any = None
    measure_starts: tuple[int, ...] = ()
    n_measures: int = 1
    origin: Any = None

    def __post_init__(self) -> None:
        X = _as_numbers(self.X, "X")
        if X.ndim != 2 or not X.size:
            raise DataError(f"The features must be scans by parcels, but have shape {X.shape}.")
        given = tuple(self.feature_names) or getattr(self.X, "columns", ())
        names = tuple(map(str, given)) or tuple(f"x{j}" for j in range(X.shape[1]))
        settled: dict[str, Any] = {"X": X, "feature_names": names}
        settled["origin"] = self.origin or origin_of(self.X)
        if self.vertices is not None:
            settled["vertices"] = vertices = _as_numbers(self.vertices, "vertices", np.float32)
            if vertices.ndim != 2 or len(vertices) != len(X) or np.isinf(vertices).any():
                raise DataError("vertices needs a row for each row of X, with NaN for missing.")
        variables = {role: tuple(getattr(self, role)) for role in _VARIABLE_ROLES}
        columns = {
            f"{each.name} (in {role})": each for role in variables for each in variables[role]
        }
        columns = in_order_of(
            self.X, columns | {role: getattr(self, role) for role in _LABEL_ROLES}
        )
        for role, listed in variables.items():
            moved = (columns[f"{each.name} (in {role})"] for each in listed)
            settled[role] = tuple(replace(each, index=None) for each in moved)
        for role in _LABEL_ROLES:
            if columns[role] is not None:
                settled[role] = np.array(as_labels(columns[role]))
        settled.setdefault("person", np.arange(len(X)).astype(str))
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        self._check()

    def _check(self) -> None:
        n_scans, n_parcels = self.X.shape
        if len(self.feature_names) != n_parcels:
            raise DataError(f"There are {len(self.feature_names)} names for {n_parcels} features.")
        modelled = (*self.targets, *self.covariates, *self.confounds)
        columns = {each.name: each.values for each in (*modelled, *self.subgroups, *self.clinical)}
        columns |= {role: getattr(self, role) for role in _LABEL_ROLES}
        for name, column in columns.items():
            if column is not None and len(column) != n_scans:
                raise DataError(f"{name} has {len(column)} values for {n_scans} scans.")
        uses = Counter([*self.feature_names, *(each.name for each in modelled)])
        if twice := [name for name, count in uses.items() if count > 1]:
            raise DataError(
                f"{twice[0]} is named twice among the features, targets, covariates and "
                "confounds. Give each column one role."
            )
        for row, parcel in np.argwhere(np.isinf(self.X))[:1]:
            raise DataError(
                f"{self.feature_names[parcel]} is infinite for {self.person[row]}. "
                "Correct it, or mark it as missing."
            )
        if (self.person == "").any():
            raise DataError("A scan has no person. Give every row a label.")
        if self.site is not None and (self.site == "").any():
            raise DataError(f"{self.person[self.site == ''][0]} has no site. Give everyone a site.")

    @property
    def n_corrected(self) -> int:
        """Bonferroni's factor for the tests of parcels: each target with each measure."""
        return len(self.targets) * self.n_measures

    @property
    def sites(self) -> tuple[Variable, ...]:
        """The site as a variable, if there is one."""
        return () if self.site is None else (Variable.categorical("site", self.site),)

    @property
    def background(self) -> tuple[Variable, ...]:
        """What might explain the target in place of the parcels."""
        return (*self.covariates, *self.confounds, *self.sites)

    def take(self, rows: np.ndarray) -> Self:
        """Keep some scans."""
        changes: dict[str, Any] = {"X": self.X[rows]}
        for role in _VARIABLE_ROLES:
            changes[role] = tuple(each.take(rows) for each in getattr(self, role))
        for role in (*_LABEL_ROLES, "vertices"):
            if getattr(self, role) is not None:
                changes[role] = getattr(self, role)[rows]
        return replace(self, **changes)


def vertex_names(n_vertices: int) -> tuple[str, ...]:
    """Name the columns of `Study.vertices`, as a saved model does."""
    return tuple(f"vertex {number}" for number in range(n_vertices))


def origin_of(X: Any) -> Any:
    """Give a DataFrame's record of how its values were made, if it has one."""
    return getattr(X, "attrs", {}).get(ORIGIN)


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


def _as_numbers(values: Any, name: str, dtype: type = float) -> np.ndarray:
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
