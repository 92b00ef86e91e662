"""Measuring each scan's blur, and the brightness of its sulci, on the person's own cortex.

A header cannot tell them: scanners interpolate and filter, and heads move.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from bids_myelin.reconstruct.layers.blur import Blur
from bids_myelin.reconstruct.layers.fit import Layers, modelled_span
from bids_myelin.reconstruct.layers.model import FLUID, SLOPE, improve
from bids_myelin.reconstruct.layers.priors import Priors, first_priors
from bids_myelin.reconstruct.layers.profiles import Profiles
from bids_myelin.reconstruct.volume.head import Head

_N_VERTICES = 8000  # a sample, as each trial fits it anew; half leaves the blur 0.05 mm in doubt
_SLOPE_TIGHTENING = 20  # of its prior: left free, the slope would stand in for the blur
# The optimiser's steps for each scan: in the logs of three cut-offs, in the taper, and in the
# fluid's brightness as SDs of its prior.
_UNITS = np.array([0.1, 0.1, 0.1, 0.3, 0.7])
_MOST_CYCLES_PER_VOXEL = 0.53  # a little past Nyquist, since k-space has corners
# How far each may go from its first value, in the same terms as the steps.
_LEAST_LOG_CUTOFF, _TAPER_RANGE, _FLUID_RANGE_SD = -1.5, (-0.8, 3), (-4, 4)


def calibrate(head: Head, hemispheres: Sequence[tuple[Layers, np.ndarray]]) -> Priors:
    """Find the values that make a sample of profiles likeliest.

    Both hemispheres get the same ones, so that chance makes no asymmetry.

    Parameters
    ----------
    head : Head
        The visit's scans and tissue.
    hemispheres : sequence of (Layers, ndarray of bool)
        Each side's first fit, and which of its vertices are cortex.

    Returns
    -------
    Priors
        The first priors, with each scan's measured blur and fluid.
    """
    samples = []
    for layers, is_cortex in hemispheres:
        cortex = np.flatnonzero(is_cortex)
        chosen = cortex[:: max(len(cortex) * len(hemispheres) // _N_VERTICES, 1)]
        samples.append([a[chosen] for a in (*layers.profiles, layers.found, layers.expected)])
    *columns, start, expected = map(np.concatenate, zip(*samples, strict=True))
    profiles, span, first = Profiles(*columns), modelled_span(expected), first_priors(head)
    spreads = first.spreads.copy()
    spreads[SLOPE] /= _SLOPE_TIGHTENING

    def deviance(steps: np.ndarray) -> float:
        priors = _changed(first, steps)
        expected[:, FLUID] = priors.means[FLUID]
        evidence = profiles.evidence(priors.blurs, priors.noise, *span)
        return improve(start.copy(), evidence, expected, spreads, n_steps=4)[1].mean(dtype=float)

    bounds = []
    for scan, blur in zip(head.splines, first.blurs, strict=True):
        finest = np.log(_MOST_CYCLES_PER_VOXEL / scan.voxel_mm / blur.cutoffs)
        limits = [*((_LEAST_LOG_CUTOFF, most) for most in finest), _TAPER_RANGE, _FLUID_RANGE_SD]
        bounds.append(np.array(limits) / _UNITS[:, None])
    options = {"initial_tr_radius": 1, "final_tr_radius": 0.05, "maxfev": 300}
    no_steps = np.zeros(2 * len(_UNITS))
    best = minimize(deviance, no_steps, method="COBYQA", bounds=np.vstack(bounds), options=options)
    return _changed(first, best.x)


def _changed(priors: Priors, steps: np.ndarray) -> Priors:
    changes, means = steps.reshape(2, -1) * _UNITS, priors.means.copy()
    means[FLUID] += changes[:, 4] * priors.spreads[FLUID]
    blurs = tuple(
        Blur(blur.cutoffs * np.exp(change[:3]), blur.taper + change[3])
        for blur, change in zip(priors.blurs, changes, strict=True)
    )
    return priors._replace(means=means, blurs=blurs)
