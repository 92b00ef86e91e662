"""Skew and heavy tails, by the sinh-arcsinh transform of Jones and Pewsey (2009).

Each region's residuals are counted in fine bins, so the likelihood of every shape on a grid costs
three matrix products. Regions then borrow from each other, through a prior that they all inform.
"""

from functools import cache
from typing import Self

import numpy as np
from msgspec import Struct

# A residual beyond this many SDs is a failure, and one failure would set its region's tail.
_REACH, _N_BINS = 8.0, 201
# So is a whole scan, if it has so many regions and most lie beyond this many SDs.
_FEWEST_TO_JUDGE, _FAILED_SCAN_SDS = 10, 3.0
_SKEWS = np.linspace(-0.9, 0.9, 37)
_LOG_TAILS = np.linspace(-0.9, 0.3, 25)  # below 0 is heavier than the normal
# The prior starts from so many imagined regions, whose shapes lie about the normal with this SD.
_IMAGINED_REGIONS, _IMAGINED_SD = 4, 0.12
_N_ROUNDS = 8


class Shape(Struct, frozen=True):
    """For each region, z = (sinh(tail * arcsinh(residual) - skew) - center) / scale."""

    skew: np.ndarray
    tail: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, residuals: np.ndarray, weights: np.ndarray) -> Self:
        """Fit (rows, regions) of residuals in SDs, each with its weight, which is 0 for a gap."""
        weights = weights * ~_has_failed(residuals, weights > 0)
        n_regions, (middles, grid, warped, log_slopes) = residuals.shape[1], _grid()
        bins = (np.arcsinh(residuals.clip(-_REACH, _REACH)) - middles[0]) / (
            middles[1] - middles[0]
        )
        cells = (bins + 0.5).astype(int) + _N_BINS * np.arange(n_regions)
        counts = np.bincount(cells.ravel(), weights.ravel(), _N_BINS * n_regions)
        counts = counts.reshape(n_regions, _N_BINS)
        sizes = counts.sum(axis=1, keepdims=True)
        shares = counts / np.where(sizes > 0, sizes, 1)
        variances = np.maximum(shares @ warped**2 - (shares @ warped) ** 2, 1e-12)
        likelihood = sizes * (shares @ log_slopes - np.log(variances) / 2)
        skew, log_tail = _posterior_means(likelihood, grid).T
        own = np.sinh(np.exp(log_tail)[:, None] * middles - skew[:, None])
        center = (shares * own).sum(axis=1)
        squares = (counts * (own - center[:, None]) ** 2).sum(axis=1)
        scale = np.sqrt(squares / np.maximum(sizes[:, 0] - 1, 1))
        return cls(skew, np.exp(log_tail), center, np.where(scale > 0, scale, np.nan))

    def to_normal(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give z for (rows, regions), and its slope in the residual."""
        warped = np.sinh(self.tail * np.arcsinh(residuals) - self.skew)
        slope = self.tail / self.scale * np.sqrt((1 + warped**2) / (1 + residuals**2))
        return (warped - self.center) / self.scale, slope

    def from_normal(self, z: np.ndarray | float) -> np.ndarray:
        """Give the residuals that have these z scores."""
        return np.sinh((np.arcsinh(z * self.scale + self.center) + self.skew) / self.tail)


def _has_failed(residuals: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    size, n_known = np.abs(residuals), is_known.sum(axis=1, keepdims=True)
    n_far = (is_known & (size > _FAILED_SCAN_SDS)).sum(axis=1, keepdims=True)
    return (size > _REACH) | ((n_known >= _FEWEST_TO_JUDGE) & (n_far > n_known / 2))


@cache
def _grid() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Give the bins' middles, the (shapes, 2) grid, and each bin's transform and its log slope."""
    middles = np.linspace(-1, 1, _N_BINS) * np.arcsinh(_REACH)
    grid = np.stack(np.meshgrid(_SKEWS, _LOG_TAILS), axis=-1).reshape(-1, 2)
    angles = middles[:, None] * np.exp(grid[:, 1]) - grid[:, 0]
    return middles, grid, np.sinh(angles), grid[:, 1] + np.log(np.cosh(angles))


def _posterior_means(log_likelihood: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Give each region's shape under a normal prior, which is fitted to all of them by EM."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    mean, variance = np.zeros(2), np.full(2, _IMAGINED_SD**2)
    n, powers = len(likelihood) + _IMAGINED_REGIONS, np.column_stack([grid, grid**2])
    for _ in range(_N_ROUNDS):
        prior = np.exp(-((grid - mean) ** 2 / variance).sum(axis=1) / 2) + 1e-300
        moments = likelihood @ (prior[:, None] * powers) / (likelihood @ prior)[:, None]
        mean = moments[:, :2].sum(axis=0) / n
        variance = (moments[:, 2:].sum(axis=0) + _IMAGINED_REGIONS * _IMAGINED_SD**2) / n - mean**2
    return moments[:, :2]
