"""Rigid and affine registration, by least squares on a sample of points.

greedy and SimpleITK register images, but `icbm_surface` has only points to fit. On images both
take longer than this for the same accuracy at best, and would move some parcels by about 2%.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.optimize import least_squares, minimize
from scipy.spatial.transform import Rotation
from scipy.special import entr

from bids_myelin.reconstruct.volume.image import Volume

RIGID, SCALED, AFFINE = 6, 9, 12
_RADIUS_MM = 60  # so that a unit of any parameter moves the cortex by about 1 mm
_N_BINS = 24  # of brightness, within which one image predicts the other
_BINNED_PERCENTILES = (1, 99)  # so that a few extreme voxels do not set the bins' width

Misfit = Callable[[np.ndarray], np.ndarray]


class Fit(NamedTuple):
    """A matrix from the points to the image, and the share of variance that it explains."""

    transform: np.ndarray
    explained: float


def fit_transform(
    points: np.ndarray, image: Volume, misfit: Misfit, start: np.ndarray, n_parameters: int
) -> Fit:
    """Move points through an image until the values there have the least misfit."""
    centre = points.mean(axis=0)

    def residuals(parameters: np.ndarray) -> np.ndarray:
        return misfit(image.moved(np.linalg.inv(start @ motion(parameters, centre))).at(points))

    best = least_squares(residuals, np.zeros(n_parameters), ftol=1e-5, max_nfev=25)
    return Fit(start @ motion(best.x, centre), 1 - 2 * best.cost / len(points))


def fit_by_information(
    points: np.ndarray, reference: np.ndarray, image: Volume, starts: list[np.ndarray]
) -> np.ndarray:
    """Find the rigid matrix with the most mutual information, from the best of several starts.

    Over a whole head neither contrast is a function of the other: fluid and bone are both dark
    on a T1w image, and opposites on a T2w.
    """
    centre, top = points.mean(axis=0), image.data.max()
    rows = (reference / reference.max() * (_N_BINS - 1)).astype(int) * (_N_BINS + 1)

    def cost(parameters: np.ndarray, start: np.ndarray) -> float:
        seen = image.moved(np.linalg.inv(start @ motion(parameters, centre))).at(points)
        share, column = np.modf(seen / top * (_N_BINS - 1))
        cells, size = rows + column.astype(int), _N_BINS * (_N_BINS + 1)
        joint = np.bincount(cells, 1 - share, size) + np.bincount(cells + 1, share, size)
        joint = joint.reshape(_N_BINS, -1) / len(points)
        return entr(joint).sum() - entr(joint.sum(axis=0)).sum()

    options = {"xtol": 0.05, "ftol": 1e-3, "direc": 2 * np.eye(RIGID)}
    fits = [minimize(cost, np.zeros(RIGID), (s,), "Powell", options=options) for s in starts]
    best = int(np.argmin([fit.fun for fit in fits]))
    return starts[best] @ motion(fits[best].x, centre)


def motion(parameters: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Make a matrix of 3 shifts, 3 rotations and, if given, 3 scalings and 3 shears.

    Parameters
    ----------
    parameters : ndarray of shape (6,), (9,) or (12,)
        Each moves a point 60 mm from the centre by about 1 mm for each unit.
    centre : ndarray of shape (3,)
        The point about which to turn and stretch, in mm.

    Returns
    -------
    ndarray of shape (4, 4)
        From old to new mm.
    """
    shift, turn, scale, shear = np.append(parameters, np.zeros(AFFINE))[:AFFINE].reshape(4, 3)
    stretch = np.diag(np.exp(scale / _RADIUS_MM))
    stretch[[0, 0, 1], [1, 2, 2]] = shear / _RADIUS_MM
    matrix = Rotation.from_rotvec(turn / _RADIUS_MM).as_matrix() @ stretch
    return from_matvec(matrix, centre + shift - matrix @ centre)


def same_contrast(reference: np.ndarray) -> Misfit:
    """Expect values that rise in step with the reference; a perfect fit explains 1, none -1."""
    expected = _standardized(reference)
    return lambda values: _standardized(values) - expected


def any_contrast(reference: np.ndarray) -> Misfit:
    """Expect values that are any function of the reference: the correlation ratio."""
    low, high = np.percentile(reference, _BINNED_PERCENTILES)
    bins = np.searchsorted(np.linspace(low, high, _N_BINS - 1), reference)
    counts = np.maximum(np.bincount(bins), 1)

    def misfit(values: np.ndarray) -> np.ndarray:
        if not values.any():
            return np.ones_like(values)
        values = _standardized(values)
        return values - (np.bincount(bins, values) / counts)[bins]

    return misfit


def scatter(mask: Volume, n_points: int) -> np.ndarray:
    """Draw points in a mask, off the voxel centres, towards which interpolation would pull."""
    rng = np.random.default_rng(0)
    indices = np.argwhere(mask.data)
    chosen = indices[np.sort(rng.integers(len(indices), size=n_points))]
    return apply_affine(mask.affine, chosen + rng.uniform(-0.5, 0.5, chosen.shape))


def _standardized(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-12)
