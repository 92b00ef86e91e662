"""Site and confound effects, learnt from training rows and removed from any rows."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bids_myelin.predict.combat import combat
from bids_myelin.predict.kernels import column_moments, standardize, subtract_product
from bids_myelin.predict.sample import Layout
from bids_myelin.predict.study import Variable

# The mean of fewer people is mostly noise, and a shared model would give their values away.
FEWEST_PER_LEVEL = 3
FEWEST_TO_CENTER = 10
# Makes collinear indicators solvable, and is too small to change a fit.
RIDGE = 1e-9


class Regressors(NamedTuple):
    """Centres nuisance columns. A missing value or an unfamiliar level becomes the mean."""

    center: np.ndarray
    factor: np.ndarray
    rare: np.ndarray

    @classmethod
    def fit(cls, nuisance: np.ndarray, weights: np.ndarray, layout: Layout) -> Self:
        rare = rare_levels(nuisance, weights, layout.factors)
        nuisance = forget(nuisance, rare, layout.factors)
        known = ~np.isnan(nuisance)
        center = weights @ np.where(known, nuisance, 0) / np.maximum(weights @ known, RIDGE)
        sd = np.where(varies_enough(nuisance, weights), column_moments(nuisance)[2], np.inf)
        return cls(center, 1 / sd, rare)

    def encode(self, nuisance: np.ndarray, layout: Layout) -> np.ndarray:
        familiar = forget(nuisance, self.rare, layout.factors)
        return standardize(familiar, np.arange(len(self.center)), self.center, self.factor, 0.0)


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


def rare_levels(columns: np.ndarray, weights: np.ndarray, factors: Sequence[slice]) -> np.ndarray:
    """Say which columns are indicators of a level that too few people have."""
    rare = np.zeros(columns.shape[1], dtype=bool)
    for levels in factors:
        rare[levels] = weights @ (columns[:, levels] == 1) < FEWEST_PER_LEVEL - 1e-9
    return rare


def forget(columns: np.ndarray, rare: np.ndarray, factors: Sequence[slice]) -> np.ndarray:
    """Mark rows that have a rare level as missing in that variable."""
    if rare.any():
        columns = columns.copy()
        for levels in factors:
            columns[(columns[:, levels][:, rare[levels]] == 1).any(axis=1), levels] = np.nan
    return columns


def regress(regressors: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give weighted least-squares intercepts (row 0) and slopes, from each column's known rows."""
    basis = np.ones((len(Y), regressors.shape[1] + 1))
    basis[:, 1:] = regressors
    weighted = basis.T * weights
    ridge = RIDGE * np.eye(len(weighted))
    solution = np.linalg.solve(weighted @ basis + ridge, weighted) @ Y
    gappy = np.isnan(solution[0]).nonzero()[0]
    if gappy.size:
        known = ~np.isnan(Y[:, gappy])
        products = (weighted[:, None] * basis.T).reshape(-1, len(Y))
        grams = (products @ known).T.reshape(-1, *ridge.shape) + ridge
        sums = (weighted @ np.where(known, Y[:, gappy], 0)).T
        solution[:, gappy] = np.linalg.solve(grams, sums[..., None])[..., 0].T
    return solution


class ConfoundEffects(NamedTuple):
    """The straight-line effect of each confound on each predictor."""

    regressors: Regressors
    slopes: np.ndarray

    @classmethod
    def fit(cls, Z: np.ndarray, confounds: np.ndarray, weights: np.ndarray, layout: Layout) -> Self:
        regressors = Regressors.fit(confounds, weights, layout)
        return cls(regressors, regress(regressors.encode(confounds, layout), Z, weights)[1:])

    def remove(self, Z: np.ndarray, confounds: np.ndarray, layout: Layout) -> np.ndarray:
        """Remove the effects, in place."""
        subtract_product(Z, self.regressors.encode(confounds, layout), self.slopes)
        return Z


class SiteEffects(NamedTuple):
    """Each site's offset from the training mean and, under ComBat, its spread.

    Offsets are estimated beside the confounds, so that a site of older people is not mistaken
    for a brighter scanner. A site that training did not see has none.
    """

    regressors: Regressors
    expected: np.ndarray  # the intercept, then the confounds' slopes
    offsets: np.ndarray
    spreads: np.ndarray | None

    @classmethod
    def fit(
        cls, Z: np.ndarray, nuisance: np.ndarray, weights: np.ndarray, layout: Layout, n_combat: int
    ) -> Self:
        """Estimate site effects, by ComBat for the first `n_combat` columns."""
        regressors = Regressors.fit(nuisance, weights, layout)
        encoded = regressors.encode(nuisance, layout)
        solution = regress(encoded, Z, weights)
        sites = slice(-layout.n_sites, None)
        coded = (np.eye(layout.n_sites) - regressors.center[sites]) * regressors.factor[sites]
        seen = ~regressors.rare[sites]
        offsets, spreads = coded @ solution[sites] * seen[:, None], None
        if n_combat > 1 and seen.sum() > 1:
            residuals = Z[:, :n_combat] - solution[0, :n_combat]
            subtract_product(residuals, encoded, solution[1:, :n_combat].copy())
            membership = (nuisance[:, sites][:, seen] == 1) * weights[:, None]
            spreads = np.ones_like(offsets)
            shrunk = combat(residuals, offsets[seen, :n_combat], membership)
            offsets[seen, :n_combat], spreads[seen, :n_combat] = shrunk
        return cls(regressors, solution[: -layout.n_sites], offsets, spreads)

    def remove(self, Z: np.ndarray, nuisance: np.ndarray, layout: Layout) -> np.ndarray:
        """Remove the effects, in place."""
        membership = (nuisance[:, -layout.n_sites :] == 1).astype(float)
        subtract_product(Z, membership, self.offsets)
        if self.spreads is not None:
            expected = self._expected(nuisance, layout)
            Z -= expected
            for rows, spread in zip(membership.T > 0, self.spreads, strict=True):
                Z[rows] /= spread
            Z += expected
        return Z

    def unseen(self, nuisance: np.ndarray) -> np.ndarray:
        """Which rows come from a site that has no estimate."""
        sites = slice(-len(self.offsets), None)
        return ~(nuisance[:, sites][:, ~self.regressors.rare[sites]] == 1).any(axis=1)

    def center_unseen(
        self, Z: np.ndarray, nuisance: np.ndarray, site: np.ndarray, layout: Layout
    ) -> np.ndarray:
        """Move the mean of each large enough unseen site to the one that training leads to."""
        unseen, surplus = self.unseen(nuisance), Z - self._expected(nuisance, layout)
        for code in np.flatnonzero(np.bincount(site[unseen]) >= FEWEST_TO_CENTER):
            Z[site == code] -= np.nan_to_num(column_moments(surplus[site == code])[1])
        return Z

    def _expected(self, nuisance: np.ndarray, layout: Layout) -> np.ndarray:
        confounds = self.regressors.encode(nuisance, layout)[:, : -layout.n_sites]
        return np.column_stack([np.ones(len(confounds)), confounds]) @ self.expected
