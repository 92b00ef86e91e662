"""Measuring T1w/T2w in the ribbon, from the scans as they were acquired."""

import numpy as np

from bids_myelin.participant.builtin.head import Head
from bids_myelin.participant.builtin.mesh import Mesh
from bids_myelin.participant.builtin.tissue import Tissue

# Shares of the way from white to pial, and their weights. Fluid changes the ratio more than white
# matter does, so what leaks in from the two sides cancels a little below the middle.
_DEPTHS = np.array([0.1, 0.25, 0.4, 0.55, 0.7, 0.85])
_DEPTH_WEIGHTS = np.array([0.5, 1, 1, 1, 0.7, 0.4])
# The T2w over that of the cortex nearby: full weight between the inner two, none past the outer.
_CORTEX_T2W = (0.6, 0.75, 1.05, 1.25)
_WHITEST = 0.75
_SIGMA_PER_FWHM = 1 / np.sqrt(8 * np.log(2))
RAW_FWHM_MM, SMOOTHING_FWHM_MM = 3.0, 4.0


def ribbon_ratio(
    head: Head, mesh: Mesh, white: np.ndarray, pial: np.ndarray, is_cortex: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the raw and smoothed ratio at each vertex, and the share of its samples in use."""
    points, middle = white + _DEPTHS[:, None, None] * (pial - white), (white + pial) / 2
    t1w, t2w = head.t1w.at(points, order=3), head.t2w.at(head.overlay(points), order=3)
    weights = (_DEPTH_WEIGHTS / _DEPTH_WEIGHTS.mean())[:, None] * is_cortex
    weights *= (t1w > 0) & (t2w > 0)
    # A surface that has missed a gyrus has white matter for its cortex.
    weights *= mesh.smooth(head.tissue.whiteness.at(middle), 4) < _WHITEST
    weights = _cortex_weights(mesh, middle, weights, head.tissue.t2w.at(points), head.tissue)
    ratio = np.divide(t1w, t2w, out=np.zeros_like(t1w), where=weights > 0)
    used = weights.mean(axis=0)
    ratio = (ratio * weights).mean(axis=0) / np.maximum(used, 1e-9)
    volumes = used * np.linalg.norm(mesh.area_vectors(middle), axis=1)
    raw, smoothed = (
        mesh.average(ratio, volumes, mesh.steps_for(middle, fwhm_mm * _SIGMA_PER_FWHM))
        for fwhm_mm in (RAW_FWHM_MM, np.hypot(RAW_FWHM_MM, SMOOTHING_FWHM_MM))
    )
    return raw, smoothed, used


def _cortex_weights(
    mesh: Mesh, middle: np.ndarray, weights: np.ndarray, t2w: np.ndarray, tissue: Tissue
) -> np.ndarray:
    """Weigh down fluid, which is bright on the T2w, and vessels and dura, which are dark."""
    usual = tissue.t2w_levels
    weights = weights * (t2w > 0.5 * usual.grey) * (t2w < (usual.grey + usual.fluid) / 2)
    possible, n_steps = weights, mesh.steps_for(middle, 4)
    for _ in range(2):
        total = weights.sum(axis=0)
        level = mesh.average((t2w * weights).sum(axis=0) / np.maximum(total, 1e-9), total, n_steps)
        weights = possible * np.nan_to_num(np.interp(t2w / level, _CORTEX_T2W, (0, 1, 1, 0)))
    return weights
