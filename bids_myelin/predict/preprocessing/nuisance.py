"""Site and confound effects, learnt from training rows and removed from any rows."""

from typing import NamedTuple, Self

import numpy as np

from bids_myelin.predict.preprocessing.combat import combat
from bids_myelin.predict.sample import Layout
from bids_myelin.stats.kernels.columns import column_moments, divide_members, subtract_product
from bids_myelin.stats.regressors import Regressors, regress

FEWEST_TO_CENTER = 10


class ConfoundEffects(NamedTuple):
    """The effect of each confound column on each predictor, or on the target."""

    regressors: Regressors
    slopes: np.ndarray

    @classmethod
    def fit(cls, Z: np.ndarray, confounds: np.ndarray, weights: np.ndarray, layout: Layout) -> Self:
        regressors = Regressors.fit(confounds, weights, layout.factors)
        return cls(
            regressors, regress(regressors.encode(confounds, layout.factors), Z, weights)[1:]
        )

    def remove(self, Z: np.ndarray, confounds: np.ndarray, layout: Layout) -> np.ndarray:
        """Remove the effects, in place."""
        return subtract_product(Z, self.regressors.encode(confounds, layout.factors), self.slopes)

    def predict(self, confounds: np.ndarray, layout: Layout) -> np.ndarray:
        """Give each row's effects, which are 0 on average in training."""
        return self.regressors.encode(confounds, layout.factors) @ self.slopes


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
        regressors = Regressors.fit(nuisance, weights, layout.factors)
        encoded = regressors.encode(nuisance, layout.factors)
        solution = regress(encoded, Z, weights)
        sites = slice(-layout.n_sites, None)
        coded = (np.eye(layout.n_sites) - regressors.center[sites]) * regressors.factor[sites]
        seen = ~regressors.rare[sites]
        offsets, spreads = coded @ solution[sites] * seen[:, None], None
        if n_combat > 1 and seen.sum() > 1:
            residuals = Z[:, :n_combat] - solution[0, :n_combat]
            residuals = subtract_product(residuals, encoded, solution[1:, :n_combat])
            membership = (nuisance[:, sites][:, seen] == 1) * weights[:, None]
            spreads = np.ones_like(offsets)
            shrunk = combat(residuals, offsets[seen, :n_combat], membership)
            offsets[seen, :n_combat], spreads[seen, :n_combat] = shrunk
        return cls(regressors, solution[: -layout.n_sites], offsets, spreads)

    def remove(self, Z: np.ndarray, nuisance: np.ndarray, layout: Layout) -> np.ndarray:
        """Remove the effects, in place."""
        membership = (nuisance[:, -layout.n_sites :] == 1).astype(float)
        if self.spreads is None:
            return subtract_product(Z, membership, self.offsets)
        confounds = self._confounds(nuisance, layout)
        effects = np.vstack([self.offsets, self.expected])
        Z = subtract_product(Z, np.hstack([membership, confounds]), effects)
        divide_members(Z, membership, self.spreads)
        return subtract_product(Z, confounds, -self.expected)

    def unseen(self, nuisance: np.ndarray) -> np.ndarray:
        """Which rows come from a site that has no estimate."""
        sites = slice(-len(self.offsets), None)
        return ~(nuisance[:, sites][:, ~self.regressors.rare[sites]] == 1).any(axis=1)

    def center_unseen(
        self, Z: np.ndarray, nuisance: np.ndarray, site: np.ndarray, layout: Layout
    ) -> np.ndarray:
        """Move the mean of each large enough unseen site to the one that training leads to."""
        unseen = self.unseen(nuisance)
        surplus = Z - self._confounds(nuisance, layout) @ self.expected
        for code in np.flatnonzero(np.bincount(site[unseen]) >= FEWEST_TO_CENTER):
            Z[site == code] -= np.nan_to_num(column_moments(surplus[site == code])[1])
        return Z

    def _confounds(self, nuisance: np.ndarray, layout: Layout) -> np.ndarray:
        confounds = self.regressors.encode(nuisance, layout.factors)[:, : -layout.n_sites]
        return np.column_stack([np.ones(len(confounds)), confounds])
