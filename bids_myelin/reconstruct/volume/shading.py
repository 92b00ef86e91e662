"""Estimating the smooth shading that coils lay over an image."""

import numpy as np
from numpy.polynomial.polynomial import polyvander

from bids_myelin.reconstruct.volume.image import COARSEST_MM, Volume

BROAD_MM = 20  # the SD of the shading that is taken out before images are registered
_RADIUS_MM = 70  # about a head's, so that the powers of position stay near 1
_FAINT_WEIGHT = 1e-3  # of the wider mean, which thus counts only where no voxel is marked


def shading(image: Volume, mask: np.ndarray, sigma_mm: float, *, degree: int = 4) -> np.ndarray:
    """Find the smooth, positive factor that the marked voxels share.

    A local mean alone is too flat at the head's edge, where a coil's field is steepest.
    """
    total, weight = (image.like(a).coarse(COARSEST_MM) for a in (image.data * mask, mask))
    known = (weight.data > 0.5) & (total.data > 0)
    field = np.ones(image.data.shape, np.float32)
    if known.any():
        logs = np.log(total.data[known] / weight.data[known])
        trend = polynomial_trend(total.positions(np.ones_like(known)), known.ravel(), logs, degree)
        trend = np.clip(trend, logs.min(), logs.max()).reshape(known.shape)
        field = total.like(np.exp(trend, dtype=np.float32)).refined(image)
    return field * local_mean(image.like(image.data / field), mask, sigma_mm)


def local_mean(image: Volume, mask: np.ndarray, sigma_mm: float) -> np.ndarray:
    """Average the marked voxels around every voxel, more widely far from them; never give 0."""
    total, weight = (image.like(a).coarse(sigma_mm / 2) for a in (image.data * mask, mask))
    mean = total.data.sum() / (weight.data.sum() + 1e-9)
    for sigma in (3 * sigma_mm, sigma_mm):
        near_total, near_weight = total.blurred(sigma).data, weight.blurred(sigma).data
        mean = (near_total + _FAINT_WEIGHT * mean) / (near_weight + _FAINT_WEIGHT)
    return total.like(np.maximum(mean, 1e-6)).refined(image)


def polynomial_trend(
    points: np.ndarray, known: np.ndarray, values: np.ndarray, degree: int
) -> np.ndarray:
    """Fit a polynomial to the values at the known points, and evaluate it at all points."""
    scaled = ((points - points[known].mean(axis=0)) / _RADIUS_MM).astype(np.float32)
    x, y, z = (polyvander(axis, degree).T for axis in scaled.T)
    powers = np.argwhere(np.indices((degree + 1,) * 3).sum(axis=0) <= degree)
    terms = np.array([x[i] * y[j] * z[k] for i, j, k in powers])
    design = terms.compress(known, axis=1).astype(float)
    return np.linalg.lstsq(design @ design.T, design @ values)[0].astype(np.float32) @ terms
