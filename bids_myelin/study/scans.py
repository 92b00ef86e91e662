"""Everything that is known about each scan of a study, row by row."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bids_myelin.errors import DataError
from bids_myelin.study.alignment import in_order_of
from bids_myelin.study.variables import Variable, as_labels, as_numbers

ORIGIN = "bids_myelin"  # its key in a DataFrame's `attrs`
_VARIABLE_ROLES = ("targets", "covariates", "confounds", "subgroups", "clinical")
_LABEL_ROLES = ("person", "visit", "family", "site")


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
        X = as_numbers(self.X, "X")
        if X.ndim != 2 or not X.size:
            raise DataError(f"The features must be scans by parcels, but have shape {X.shape}.")
        given = tuple(self.feature_names) or getattr(self.X, "columns", ())
        names = tuple(map(str, given)) or tuple(f"x{j}" for j in range(X.shape[1]))
        settled: dict[str, Any] = {"X": X, "feature_names": names}
        settled["origin"] = self.origin or origin_of(self.X)
        if self.vertices is not None:
            [given] = in_order_of(self.X, {"vertices": self.vertices}).values()
            settled["vertices"] = vertices = as_numbers(given, "vertices", np.float32)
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
