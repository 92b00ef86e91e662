"""Cohorts that could be fitted, but would give a wrong answer."""

import numpy as np

from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.errors import DataError
from bids_myelin.group.cohort import Cohort
from bids_myelin.messages import listing
from bids_myelin.predict.study import Variable

_COPY_R2 = 0.9998
# With fewer spare rows than this, a feature can fit the target by chance.
_FEWEST_TO_JUDGE = 4


def refuse_empty_columns(cohort: Cohort, phenotypes: Phenotypes) -> None:
    """Stop if nobody has a value of a column, since the analysis would run as if without it."""
    for role, columns in cohort.roles.items():
        for column in columns:
            if not column.is_known.any():
                raise DataError(
                    f"{phenotypes.source(column.name)} gives nobody in the cohort a value of "
                    f"{column.name}. Check its participant and session IDs, or leave it out of "
                    f"--{role}."
                )


def refuse_copies_of_target(cohort: Cohort) -> None:
    """Stop if a feature is the target under another name, which would predict it perfectly."""
    for target in cohort.roles["target"]:
        variable = target.take(target.is_known).variable()
        is_copy = _explained_share(cohort.values[target.is_known], variable) > _COPY_R2
        if copies := [cohort.names[column] for column in np.flatnonzero(is_copy)]:
            raise DataError(
                f"The feature {listing(copies)} is a copy of the target {target.name}. Remove "
                "it, or name the regions with --feature-columns."
            )


def _explained_share(X: np.ndarray, target: Variable) -> np.ndarray:
    """Give the R2 of each column on the target, over the rows that it has. `X` is overwritten."""
    is_known = ~np.isnan(X)
    n_known = np.maximum(is_known.sum(axis=0), 1)
    # Starting from one of its own values leaves a constant column exactly 0.
    X -= np.fmax.reduce(X, axis=0)
    X -= np.nansum(X, axis=0) / n_known
    X[~is_known] = 0
    terms = target.indicators() if target.levels else target.indicators() - target.values.mean()
    spread = terms.T**2 @ is_known
    if not target.levels:
        spread -= (terms.T @ is_known) ** 2 / n_known
    explained = ((terms.T @ X) ** 2 / np.where(spread > 0, spread, np.inf)).sum(axis=0)
    total = np.einsum("ij,ij->j", X, X)
    can_judge = (n_known > terms.shape[1] + _FEWEST_TO_JUDGE) & (total > 0)
    return explained / np.where(can_judge, total, np.inf)
