"""Confounds and sites as columns to regress on, and the regression itself."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bids_myelin.stats.kernels.columns import column_moments, standardize
from bids_myelin.study import Variable

# The mean of fewer people is mostly noise, and a shared model would give their values away.
FEWEST_PER_LEVEL = 3
# Makes collinear indicators solvable, and is too small to change a fit.
RIDGE = 1e-9
# Numbers held at once while columns with gaps are refitted.
BLOCK = 1 << 21

Factors = Sequence[slice]  # the columns that each categorical variable takes


class Regressors(NamedTuple):
    """Standardises nuisance columns. A missing value or an unfamiliar level becomes the mean."""

    center: np.ndarray
    factor: np.ndarray
    rare: np.ndarray

    @classmethod
    def fit(cls, nuisance: np.ndarray, weights: np.ndarray, factors: Factors) -> Self:
        rare = rare_levels(nuisance, weights, factors)
        nuisance = forget(nuisance, rare, factors)
        known = ~np.isnan(nuisance)
        center = weights @ np.where(known, nuisance, 0) / np.maximum(weights @ known, RIDGE)
        sd = np.where(varies_enough(nuisance, weights), column_moments(nuisance)[2], np.inf)
        # The mean of a column in which hardly anyone differs would give their values away.
        return cls(np.where(np.isinf(sd), 0, center), 1 / sd, rare)

    def encode(self, nuisance: np.ndarray, factors: Factors, missing: float = 0.0) -> np.ndarray:
        familiar, columns = forget(nuisance, self.rare, factors), np.arange(len(self.center))
        return standardize(familiar, columns, self.center, self.factor, missing)


def varies_enough(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Say in which columns enough people differ from the median to estimate an effect."""
    known = ~np.isnan(columns)
    median = np.sort(columns, axis=0)[known.sum(axis=0) // 2, np.arange(columns.shape[1])]
    return weights @ (known & (columns != median)) > FEWEST_PER_LEVEL - 1e-9


def is_estimable(variable: Variable, weights: np.ndarray) -> bool:
    """Say whether a model of these rows can use a confound or covariate at all."""
    columns, factors = variable.indicators(), [slice(None)] if variable.levels else []
    familiar = forget(columns, rare_levels(columns, weights, factors), factors)
    return bool(varies_enough(familiar, weights).any())


def rare_levels(columns: np.ndarray, weights: np.ndarray, factors: Factors) -> np.ndarray:
    """Say which columns are indicators of a level that too few people have."""
    rare = np.zeros(columns.shape[1], dtype=bool)
    for levels in factors:
        rare[levels] = weights @ (columns[:, levels] == 1) < FEWEST_PER_LEVEL - 1e-9
    return rare


def forget(columns: np.ndarray, rare: np.ndarray, factors: Factors) -> np.ndarray:
    """Mark rows that have a rare level as missing in that variable."""
    if rare.any():
        columns = columns.copy()
        for levels in factors:
            columns[(columns[:, levels][:, rare[levels]] == 1).any(axis=1), levels] = np.nan
    return columns


def regress(regressors: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give weighted least-squares intercepts (row 0) and slopes, from each column's known rows.

    Parameters
    ----------
    regressors : (rows, columns)
        Without gaps, and without an intercept.
    Y : (rows, responses)
        NaN is missing.
    weights : (rows,)
        How much each row counts.

    Returns
    -------
    (1 + columns, responses)
        In a response's units per unit of the column.
    """
    basis = np.ones((len(Y), regressors.shape[1] + 1))
    basis[:, 1:] = regressors
    weighted, width = basis.T * weights, basis.shape[1]
    gram = weighted @ basis + RIDGE * np.eye(width)
    solution = np.linalg.solve(gram, weighted) @ Y
    gappy = np.isnan(solution[0]).nonzero()[0]
    if not gappy.size:
        return solution
    gaps = np.isnan(Y[:, gappy].T)
    sums = np.where(gaps, 0, Y[:, gappy].T) @ weighted.T
    most = gaps.sum(axis=1).max()
    step = max(BLOCK // (width * (width + most)), 1)
    for block in (slice(start, start + step) for start in range(0, len(gappy), step)):
        # Each column's missing rows are taken off the sums that all columns share.
        rows = np.argsort(~gaps[block], axis=1, kind="stable")[:, :most]
        lost = (
            basis[rows]
            * np.sqrt(np.take_along_axis(gaps[block], rows, 1) * weights[rows])[..., None]
        )
        grams = gram - lost.mT @ lost
        solution[:, gappy[block]] = np.linalg.solve(grams, sums[block, :, None])[..., 0].T
    return solution
