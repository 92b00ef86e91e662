"""From the fitted layers to T1w/T2w at each vertex."""

import numpy as np

from bids_myelin.reconstruct.layers.fit import Layers
from bids_myelin.reconstruct.layers.model import FLUID, GREY
from bids_myelin.reconstruct.layers.priors import Priors
from bids_myelin.reconstruct.mesh import Mesh
from bids_myelin.reconstruct.volume.tissue import Tissue
from bids_myelin.surface.smoothing import SIGMA_PER_FWHM

_WHITEST = 0.85  # of the way from the usual cortex to white matter, on the T1w
_WETTEST = 0.7  # of the way from the usual cortex to fluid, on either scan
_DARKEST = 0.45  # of the usual cortex, on either scan; vessels and dura are darker
# Of the white matter's brightness. No cortex is so dark on the T2w, or so bright on the T1w.
_SKULL_T2W, _FAT_T1W = 0.7, 1.2
_FOREIGN_SHARE = 0.25  # around a vertex; under a half, so that the rim of such a patch counts too
_POOR_FIT = 3  # times the median misfit, which halves a vertex's weight
RAW_FWHM_MM, SMOOTHING_FWHM_MM = 3.0, 4.0  # the smoothed map has the second on top of the first


def ribbon_ratio(
    mesh: Mesh, middle: np.ndarray, layers: Layers, priors: Priors, is_cortex: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Divide the cortex's fitted T1w by its T2w, and smooth the ratio along the surface.

    Parameters
    ----------
    mesh : Mesh
        The connections of the person's mesh, of n vertices.
    middle : ndarray of shape (n, 3)
        The midthickness surface, in mm.
    layers : Layers
        The final fit.
    priors : Priors
        The usual brightness of cortex and fluid.
    is_cortex : ndarray of bool, shape (n,)
        The vertices outside the medial wall.

    Returns
    -------
    raw, smoothed : ndarray of shape (n,)
        The ratio, NaN where no trusted vertex is near.
    trust : ndarray of shape (n,)
        The weight of each vertex, from 0 to 1.
    """
    t1w, t2w = (layers.found[:, GREY] * layers.profiles.scales).T
    trust = is_cortex & _looks_like_cortex(mesh, layers.found[:, GREY], priors)
    trust = trust / (1 + (layers.misfits / (_POOR_FIT * np.median(layers.misfits[is_cortex]))) ** 2)
    ratio = np.divide(t1w, t2w, out=np.zeros_like(t1w), where=trust > 0)
    weights = trust * mesh.areas(middle)
    raw, smoothed = (
        mesh.average(ratio, weights, mesh.steps_for(middle, fwhm_mm * SIGMA_PER_FWHM))
        for fwhm_mm in (RAW_FWHM_MM, np.hypot(RAW_FWHM_MM, SMOOTHING_FWHM_MM))
    )
    return raw, smoothed, trust


def outside_brain(mesh: Mesh, middle: np.ndarray, tissue: Tissue) -> np.ndarray:
    """Say where the midthickness surface lies in bone, dura or fat, which the fit can take in.

    Parameters
    ----------
    mesh : Mesh
        The connections of the person's mesh, of n vertices.
    middle : ndarray of shape (n, 3)
        The midthickness surface, in mm.
    tissue : Tissue
        The classified scans.

    Returns
    -------
    ndarray of bool, shape (n,)
        The patches where it does. Single noisy vertices do not count.
    """
    is_foreign = (tissue.t2w.at(middle) < _SKULL_T2W) | (tissue.t1w.at(middle) > _FAT_T1W)
    return mesh.smooth(is_foreign, n_steps=4) > _FOREIGN_SHARE


def _looks_like_cortex(mesh: Mesh, grey: np.ndarray, priors: Priors) -> np.ndarray:
    """Rule out fluid, vessels and dura, and the white matter of a gyrus that the surface missed."""
    usual, fluid = priors.means[GREY], priors.means[FLUID]
    whiteness = mesh.smooth((grey[:, 0] - usual[0]) / (1 - usual[0]), n_steps=4)
    wetness = (grey - usual) / (fluid - usual)
    return (whiteness < _WHITEST) & ((wetness < _WETTEST) & (grey > _DARKEST * usual)).all(axis=1)
