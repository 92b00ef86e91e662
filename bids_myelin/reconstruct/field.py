"""The broad field that the coils leave in T1w/T2w, as the person's own white matter shows it.

A field scales the cortex and the white matter beneath it alike, whereas cortical myelin does not.
No map of anyone's cortical myelin, the person's included, enters the estimate.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from bids_myelin.reconstruct.volume.image import Volume
from bids_myelin.surface.mesh import Surface, vertex_areas
from bids_myelin.surface.template import sulcal_depth

# Together these follow a bump of SD 30 mm or a wave of 130 mm. A stiffer fit leaves a trace that a
# classifier can add up over parcels, and a more supple one takes on the white matter's anatomy.
_KERNEL_SD_MM, _RIDGE = 60, 5e-6
_TREND_MM = 25  # the unit of the linear terms, small enough that the ridge spares them
_N_KNOTS, _N_SAMPLES = 300, 8000
_LEAST_EIGENVALUE = 1e-7  # of the knots' kernel; smaller ones are rounding
_OUTLIER_MADS = 4.5  # three SDs halve a sample's weight, so that a lesion bends the field little
_N_ROUNDS = 4
_N_PARTS = 64  # of the cortex, whose terms would take 400 MB at once


def broad_field(
    white_levels: Sequence[Volume],
    white: Sequence[Surface],
    middle: Sequence[Surface],
    is_measured: np.ndarray,
) -> np.ndarray:
    """Estimate the smooth factor by which a person's T1w/T2w maps must be divided.

    It is a robust Gaussian process regression, in space, of the white matter's log ratio.

    Parameters
    ----------
    white_levels : (Volume, Volume)
        The brightness of the nearest white matter in the T1w and in the T2w, as in `Tissue`.
    white, middle : (Surface, Surface)
        The person's left and right white and midthickness surfaces on fs_LR 32k, in the same mm.
    is_measured : ndarray of bool, shape (64984,)
        The vertices that have values.

    Returns
    -------
    ndarray of shape (64984,)
        The factor at each measured vertex, with a geometric mean of 1, and NaN elsewhere.
    """
    inner, outer = (np.vstack([s.coordinates for s in pair]) for pair in (white, middle))
    areas = np.concatenate([vertex_areas(surface) for surface in middle])
    levels = np.array([level.at(inner) for level in white_levels])
    usable = np.flatnonzero(is_measured & (levels > 0).all(axis=0))
    samples, knots = (usable[:: max(len(usable) // n, 1)] for n in (_N_SAMPLES, _N_KNOTS))
    centres = inner[knots]
    basis = _basis(centres)
    # Thin gyri share their voxels with cortex. That follows the folds, and is no part of the field.
    depths = np.nan_to_num(sulcal_depth()[samples])
    design = np.column_stack([_terms(inner[samples], centres) @ basis, depths])
    logs = np.log(levels[0, samples] / levels[1, samples])
    slopes = _robust_ridge(design, logs - np.median(logs), areas[samples])
    mix, parts = basis @ slopes[:-1], np.array_split(outer[is_measured], _N_PARTS)
    smooth = np.concatenate([_terms(points, centres) @ mix for points in parts])
    field = np.full(len(is_measured), np.nan)
    field[is_measured] = np.exp(smooth - np.average(smooth, weights=areas[is_measured]))
    return field


def _terms(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Give a constant, three linear terms and a Gaussian about each centre."""
    trends = (points - centres.mean(axis=0)) / _TREND_MM
    return np.column_stack([np.ones(len(points)), trends, _kernel(points, centres)])


def _basis(centres: np.ndarray) -> np.ndarray:
    """Mix the terms so that a plain ridge on them is the process's prior (Nystrom's method)."""
    values, vectors = np.linalg.eigh(_kernel(centres, centres))
    kept = values > _LEAST_EIGENVALUE
    return block_diag(np.eye(4), vectors[:, kept] / np.sqrt(values[kept]))


def _kernel(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.exp(cdist(points, centres, "sqeuclidean") / (-2 * _KERNEL_SD_MM**2))


def _robust_ridge(design: np.ndarray, values: np.ndarray, areas: np.ndarray) -> np.ndarray:
    weights = areas
    for _ in range(_N_ROUNDS):
        weighted = design.T * (weights / weights.sum())
        normal = weighted @ design + _RIDGE * np.eye(len(weighted))
        slopes = np.linalg.solve(normal, weighted @ values)
        misfits = np.abs(values - design @ slopes)
        weights = areas / (1 + (misfits / (_OUTLIER_MADS * np.median(misfits) + 1e-9)) ** 2)
    return slopes
