"""Finding the layers roughly, from a surface that may be 2 mm off.

Heavily myelinated cortex passes for white matter, so the first surface can lie near the pial one.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d
from scipy.special import softmax

from bids_myelin.reconstruct.layers import model
from bids_myelin.reconstruct.layers.model import BLADE, DEPTHS_MM, GAP, GREY, INNER, THICKNESS
from bids_myelin.reconstruct.layers.priors import Priors
from bids_myelin.reconstruct.layers.profiles import Profiles
from bids_myelin.reconstruct.mesh import Mesh

# Each start's gap, and its thickness if it does not take the surface to be right.
_STARTS_MM = ((0.5, None), (2, None), (0.7, 2.2), (2, 2.2), (1.5, 3.2))
_SPREADS_MM = (2, 0.4)  # of the inner boundary and the thickness
_INNER_RANGE_MM, _THICKNESS_RANGE_MM = (-2.5, -0.5), (1.5, 4.5)  # of a start
_BLADE_EXTRA_MM, _LEAST_BLADE_MM = 0.2, 0.7  # a start's blade ends just past the fall of the T1w
_PAST_BLADE_MM, _PAST_FLUID_MM = 1.2, 1.3  # further on, the next folds would show
_NOISE_FACTOR = 1.5  # trusts the profiles less than the final fit does
# Factors of two priors' SDs: bright cortex is likelier than dim white matter under thin cortex.
_WHITE_FACTOR, _GREY_FACTOR = 0.5, 1.7
_FALL, _FALL_FROM_MM = 0.3, -1  # in grey-white contrasts; a fall beyond that depth ends the blade
# From grey to fluid: a peak in either scan, one in the T2w, and the drop after a fainter one.
_CLEAR_PEAK, _T2W_PEAK, _DROP = 0.3, 0.2, 0.1
_NEAREST_FLUID_MM = 0.5  # a peak nearer the white surface is no sulcus


def search_layers(mesh: Mesh, profiles: Profiles, priors: Priors) -> np.ndarray:
    """Fit from several starts, and average the results by their likelihood.

    Parameters
    ----------
    mesh : Mesh
        The connections of the person's mesh, of n vertices.
    profiles : Profiles
        Taken along the normals of the first white surface.
    priors : Priors
        What to expect of each parameter.

    Returns
    -------
    ndarray of shape (n, 14)
        The parameters that `model` describes, with lengths in mm.
    """
    values = mesh.smooth(profiles.values.reshape(mesh.n_vertices, -1), n_steps=3)
    profiles = profiles._replace(values=values.reshape(profiles.values.shape))
    behind = mesh.smooth(_end_of_white(profiles.values[:, 0], priors.means[GREY[0]]), n_steps=2)
    middle = mesh.smooth(_middle_of_fluid(profiles.values, priors), n_steps=2)
    span = behind - _PAST_BLADE_MM, middle + _PAST_FLUID_MM
    evidence = profiles.evidence(priors.blurs, _NOISE_FACTOR * priors.noise, *span)
    expected, spreads = np.tile(priors.means, (mesh.n_vertices, 1)), priors.spreads.copy()
    spreads[[INNER, THICKNESS]] = _SPREADS_MM
    spreads[model.WHITE] *= _WHITE_FACTOR
    spreads[GREY] *= _GREY_FACTOR
    fits, deviances = [], []
    for gap, thickness in _STARTS_MM:
        found, outer = expected.copy(), middle - gap / 2
        found[:, INNER] = np.clip(outer - thickness, *_INNER_RANGE_MM) if thickness else 0
        found[:, THICKNESS] = np.clip(outer - found[:, INNER], *_THICKNESS_RANGE_MM)
        blade = np.maximum(found[:, INNER] - behind + _BLADE_EXTRA_MM, _LEAST_BLADE_MM)
        found[:, GAP], found[:, BLADE] = gap, blade
        _, deviance = model.improve(found, evidence, expected, spreads, n_steps=3)
        deviances.append(mesh.smooth(deviance, n_steps=2))
        fits.append(found)
    weights = softmax(np.array(deviances) / -2, axis=0)
    return mesh.smooth(np.einsum("sv,svp->vp", weights, fits), n_steps=3)


def _end_of_white(t1w: np.ndarray, grey: float) -> np.ndarray:
    """Go inwards until the T1w falls again, as it does behind a thin gyrus."""
    depths = DEPTHS_MM[DEPTHS_MM <= 0][::-1]
    inwards = t1w[:, DEPTHS_MM <= 0][:, ::-1]
    has_fallen = np.maximum.accumulate(inwards, axis=1) - inwards > _FALL * (1 - grey)
    has_fallen[:, depths >= _FALL_FROM_MM], has_fallen[:, -1] = False, True
    return depths[has_fallen.argmax(axis=1)]


def _middle_of_fluid(values: np.ndarray, priors: Priors) -> np.ndarray:
    """Go outwards to the first peak of fluid, or of bone if no fluid lies before it."""
    grey, fluid = (priors.means[places, None] for places in (GREY, model.FLUID))
    # Unsmoothed, the ripple ahead of an edge would pass for the peak.
    dark, bright = gaussian_filter1d((values - grey) / (fluid - grey), sigma=1).swapaxes(0, 1)
    either = np.maximum(dark, bright)
    # A faint peak may be noise in thick cortex, unless white matter follows within 2 mm.
    ahead = minimum_filter1d(either, size=5, mode="nearest", origin=-2)
    is_peak = (np.diff(either) <= 0) & ((either > _CLEAR_PEAK) | (either - ahead > _DROP))[:, :-1]
    is_peak |= (np.diff(bright) <= 0) & (bright[:, :-1] > _T2W_PEAK)
    is_peak |= dark[:, :-1] > 1
    is_peak[:, DEPTHS_MM[:-1] < _NEAREST_FLUID_MM], is_peak[:, -3] = False, True
    return DEPTHS_MM[is_peak.argmax(axis=1)]
