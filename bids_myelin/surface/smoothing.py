"""Gaussian smoothing along the cortex, as the spread of heat."""

import math

import numpy as np
from scipy import sparse

from bids_myelin.surface.mesh import N_DENSE, cortex_mask
from bids_myelin.surface.template import both_hemispheres

SIGMA_PER_FWHM = 1 / math.sqrt(8 * math.log(2))
# The steps suit all but this share of the vertices. The smallest count as a little larger.
_SHARE_TOO_SMALL = 0.01
_MAPS_AT_ONCE = 16


def smooth_maps(maps: np.ndarray, fwhm_mm: float, areas: np.ndarray) -> None:
    """Smooth maps in place. Missing vertices stay missing, and have no say in their neighbours.

    Parameters
    ----------
    maps : ndarray of shape (n_maps, 59412)
        The vertices outside the medial wall, with NaN where missing.
    fwhm_mm : float
        The Gaussian's full width at half its height.
    areas : ndarray of shape (59412,)
        In square mm. They set the scale, as people's cortex is larger than the group's surface.
    """
    conductance = _conductance()
    outflow = conductance.sum(axis=1)
    duration = (fwhm_mm * SIGMA_PER_FWHM) ** 2 / 2
    # A step may take no more than half of a vertex's heat, or fine patterns would flicker.
    n_steps = math.ceil(2 * duration / np.quantile(areas / outflow, _SHARE_TOO_SMALL))
    if not n_steps:
        return
    rate = duration / n_steps / np.maximum(areas, 2 * outflow * duration / n_steps)
    step = sparse.diags_array(rate) @ conductance + sparse.diags_array(1 - rate * outflow)
    step = sparse.csr_array(step, dtype=maps.dtype)

    def diffuse(columns: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(columns, maps.dtype)
        for _ in range(n_steps):
            columns = step @ columns
        return columns

    for start in range(0, len(maps), _MAPS_AT_ONCE):
        some = maps[start : start + _MAPS_AT_ONCE].T
        known = ~np.isnan(some)
        smoothed, gappy = diffuse(np.where(known, some, 0)), ~known.all(axis=0)
        smoothed[:, gappy] /= np.where(known[:, gappy], diffuse(known[:, gappy]), np.nan)
        some[:] = smoothed


def _conductance() -> sparse.csr_array:
    """Weigh each edge by the cotangents of the angles across it, which hold at any scale."""
    points, triangles = both_hemispheres("midthickness")
    corner, first, second = (np.roll(triangles, shift, axis=1).ravel() for shift in range(3))
    a, b = (points[end].astype(float) - points[corner] for end in (first, second))
    cotangents = np.einsum("ij,ij->i", a, b) / np.linalg.norm(np.cross(a, b), axis=1)
    halves = sparse.csr_array((cotangents / 2, (first, second)), shape=(N_DENSE, N_DENSE))
    return (halves + halves.T).maximum(0)[cortex_mask()][:, cortex_mask()]
