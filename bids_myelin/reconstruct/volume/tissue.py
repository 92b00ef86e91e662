"""Telling white matter, grey matter and fluid apart, against their own local brightness.

These fields place the surfaces and centre the layer fit's priors. They never divide the ratio.
"""

from typing import NamedTuple

import numpy as np

from bids_myelin.reconstruct.volume.image import COARSE_MM, Volume
from bids_myelin.reconstruct.volume.masks import grown, largest_part
from bids_myelin.reconstruct.volume.shading import local_mean, polynomial_trend, shading
from bids_myelin.reconstruct.volume.template import BARRED, FILLED, icbm, zones
from bids_myelin.surface.mesh import HEMISPHERES

# Each round takes out what the last left, which is most at the brain's edge.
_SHADING_MM = (12, 8, 6)
_N_ROUNDS = 3  # of finding the white matter and its level, each from the other
_SURE, _LIKELY, _PLAUSIBLE, _POSSIBLE = 0.8, 0.7, 0.3, 0.05  # a tissue's share in the template
_BRIGHTEST_WHITE = 1.3  # of the white matter's T1w; fat and marrow are brighter
_FLUID_PERCENTILE = 99  # of the T2w within the brain, where only fluid is brighter
_DARKEST_CORTEX = 0.6  # of the grey matter's T2w; vessels and dura are darker
_BRIGHTEST_CORTEX = 0.9  # of the white matter's T1w, so that some contrast is always left
_RANGE_PERCENTILES = (2, 98)  # of a trend, which leave its extremes out
_TREND_STRIDE = 20  # a broad trend needs only a sample of the voxels


class Levels(NamedTuple):
    """Typical brightness of grey matter and fluid, where white matter is 1, and its noise."""

    grey: float
    fluid: float
    noise: float


class Tissue(NamedTuple):
    """Both images divided by `white_levels`, the brightness of the white matter nearby.

    In `dry_t1w` fluid looks like grey matter, so that the white boundary is the only edge.
    `whiteness` is 0 in grey and 1 in white matter. `unequal_shading` is the factor by which
    the ratio of the two divisors varies broadly across the white matter.
    """

    t1w: Volume
    t2w: Volume
    dry_t1w: Volume
    whiteness: Volume
    t1w_levels: Levels
    t2w_levels: Levels
    white_levels: tuple[Volume, Volume]
    unequal_shading: float


def prior(kind: str, grid: Volume, positions: np.ndarray) -> np.ndarray:
    """Bring one of the template's images onto the person's grid."""
    return refined_on(grid, icbm(kind).at(np.moveaxis(positions, 0, -1)))


def refined_on(grid: Volume, values: np.ndarray) -> np.ndarray:
    """Interpolate values on ``grid.coarse(COARSE_MM)`` at every voxel of the grid."""
    return grid.coarse(COARSE_MM).like(values.astype(np.float32)).refined(grid)


def segment(t1w: Volume, t2w: Volume, positions: np.ndarray, in_brain: np.ndarray) -> Tissue:
    """Classify two aligned images.

    Parameters
    ----------
    t1w, t2w : Volume
        The scans, on one 1 mm grid.
    positions : ndarray of shape (3, ...)
        The template's mm for each voxel of ``t1w.coarse(COARSE_MM)``.
    in_brain : ndarray of bool
        The warped template's brain, on the scans' grid.

    Returns
    -------
    Tissue
        Images on the scans' grid, and the typical brightnesses.
    """
    rim, core, sure_white = _find_white(t1w, positions, in_brain)
    t1, t1_white = _over_white(t1w, sure_white)
    t2, t2_white = _over_white(t2w, sure_white)
    inner = grown(in_brain, n_voxels=-4)
    wet = inner & (t2 > np.percentile(t2[inner], _FLUID_PERCENTILE))
    t1_levels, t2_levels = (
        Levels(float(np.median(a[rim])), float(np.median(a[wet])), float(a[core].std()))
        for a in (t1, t2)
    )
    fluid = _fluid_share(t1, t2, t1_levels, t2_levels)
    dry = t1w.like(t1 + fluid * (t1_levels.grey - t1_levels.fluid))
    is_tissue = fluid < 0.5
    cortex = rim & is_tissue & (t2 > _DARKEST_CORTEX * t2_levels.grey)
    # Heavily myelinated cortex is bright, so one threshold would call its depths white.
    grey = np.minimum(local_mean(dry, cortex, sigma_mm=6), _BRIGHTEST_CORTEX)
    whiteness = dry.like((dry.data - grey) / (1 - grey) * is_tissue)
    points = t1w.positions(core, stride=_TREND_STRIDE)
    unequal = _broad_range(points, t1_white.at(points) / t2_white.at(points))
    levels = t1_white, t2_white
    return Tissue(dry.like(t1), dry.like(t2), dry, whiteness, t1_levels, t2_levels, levels, unequal)


def _find_white(t1w: Volume, positions: np.ndarray, in_brain: np.ndarray) -> tuple[np.ndarray, ...]:
    """Mark the cortex around the white matter, that matter's core, and the hindbrain's with it."""
    core, likely, possible = _above(prior("wm", t1w, positions), _SURE, _LIKELY, _POSSIBLE)
    sure_grey, plausible_grey = _above(prior("gm", t1w, positions), _SURE, _PLAUSIBLE)
    zone = np.maximum(*(zones(h).at(np.moveaxis(positions, 0, -1), order=0) for h in HEMISPHERES))
    cerebrum, is_deep = (refined_on(t1w, mask) > 0.5 for mask in (zone != BARRED, zone == FILLED))
    # The cerebellum's bright cortex would pass for white matter, so the template decides there.
    soft, core, hindbrain = t1w.denoised(), core & ~is_deep, likely & ~cerebrum
    for _ in range(_N_ROUNDS):
        relative = soft.data / _white_level(soft, core | hindbrain)
        contrast = 1 - np.median(relative[sure_grey])
        white = (relative > 1 - contrast / 2) & (relative < _BRIGHTEST_WHITE) & in_brain
        core = grown(white, n_voxels=-1) & possible & cerebrum
        # Partial volume at the rim would lower the level, and let ever more cortex in.
        core = largest_part(core | is_deep) & ~is_deep & (relative > 1 - contrast / 4)
    rim = grown(white, n_voxels=2) & ~grown(white, n_voxels=1) & plausible_grey
    return rim, core, core | hindbrain


def _above(values: np.ndarray, *levels: float) -> list[np.ndarray]:
    return [values > level for level in levels]


def _over_white(image: Volume, white: np.ndarray) -> tuple[np.ndarray, Volume]:
    """Divide an image by its white matter's level, which is smooth enough to keep coarsely."""
    level = _white_level(image, white)
    return image.data / level, image.like(level).coarse(COARSE_MM)


def _white_level(image: Volume, white: np.ndarray) -> np.ndarray:
    level = shading(image, white, _SHADING_MM[0], degree=2)  # more would overshoot at the crowns
    for sigma_mm in _SHADING_MM[1:]:
        level *= local_mean(image.like(image.data / level), white, sigma_mm)
    return level


def _fluid_share(t1: np.ndarray, t2: np.ndarray, first: Levels, second: Levels) -> np.ndarray:
    """Unmix fluid: more or less myelin moves a voxel along the line from grey to white matter."""
    slope = (second.grey - 1) / (first.grey - 1)
    excess, of_fluid = t2 - 1 - slope * (t1 - 1), second.fluid - 1 - slope * (first.fluid - 1)
    return np.clip(np.minimum(excess / of_fluid, (t2 - 1) / (second.fluid - 1)), 0, 1)


def _broad_range(points: np.ndarray, values: np.ndarray) -> float:
    """Fit a quadratic trend to the logs, and return its 98th over its 2nd percentile."""
    trend = polynomial_trend(points, np.ones(len(points), bool), np.log(values), degree=2)
    low, high = np.percentile(trend, _RANGE_PERCENTILES)
    return float(np.exp(high - low))
