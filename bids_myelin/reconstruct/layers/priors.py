"""What the fit expects before it sees a profile. All brightnesses come from the person's scans."""

from typing import NamedTuple

import numpy as np

from bids_myelin.reconstruct.layers import model
from bids_myelin.reconstruct.layers.blur import Blur
from bids_myelin.reconstruct.volume.head import Head

_USUAL_MM = (0, 2.6, 1, 3)  # of the inner boundary, the thickness, the gap and the blade
_SPREADS_MM = (0.4, 0.4, 1, 0.8)  # the gap's about its usual size, the others' about neighbours'
_FINEST_VOXEL_MM = 1  # smaller voxels may be interpolated, which only the calibration can tell
_CYCLES_PER_VOXEL = 0.48  # the first guess at the cut-off, just short of Nyquist
_LEAST_CONTRAST = 0.12  # of the fluid's, since some T2w scans hardly tell grey from white matter
# In grey-white contrasts: the usual slope, and the SDs of three brightnesses.
_USUAL_SLOPE, _WHITE_SD, _GREY_SD, _SLOPE_SD = 0.15, 0.25, 0.3, 0.25
# Sulci hold vessels and membranes too, so they mix fluid and grey. The SD is in their contrast.
_FLUID_SHARE, _GREY_SHARE, _FLUID_SD = 0.8, 0.2, 0.15
_NOISE_SHARE = 0.7  # of the white matter's SD, taken as a sample's error
# The model's own error grows with the contrast, so a quiet scan is not trusted without limit.
_LEAST_ERROR, _SCAN_FACTORS = 0.1, (1, 1.4)


class Priors(NamedTuple):
    """The mean and SD of each parameter, and each scan's error and blur."""

    means: np.ndarray
    spreads: np.ndarray
    noise: np.ndarray
    blurs: tuple[Blur, ...]


def first_priors(head: Head) -> Priors:
    """Scale the spreads by each scan's own contrast, and guess the blur from its voxel size."""
    grey, fluid, noise = np.transpose([head.tissue.t1w_levels, head.tissue.t2w_levels])
    to_white = np.maximum(abs(1 - grey), _LEAST_CONTRAST * abs(1 - fluid))
    means, spreads = np.zeros((2, model.N_PARAMETERS), np.float32)
    means[model.LENGTHS], spreads[model.LENGTHS] = _USUAL_MM, _SPREADS_MM
    for places, mean, spread in (
        (model.WHITE, 1, _WHITE_SD * to_white),
        (model.GREY, grey, _GREY_SD * to_white),
        (model.SLOPE, _USUAL_SLOPE * (1 - grey), _SLOPE_SD * to_white),
        (model.FLUID, _FLUID_SHARE * fluid + _GREY_SHARE * grey, _FLUID_SD * abs(fluid - grey)),
        (model.BEYOND, grey, abs(fluid - grey)),
    ):
        means[places], spreads[places] = mean, spread
    voxels_mm = (np.maximum(scan.voxel_mm, _FINEST_VOXEL_MM) for scan in head.splines)
    blurs = tuple(Blur(_CYCLES_PER_VOXEL / mm, taper=1) for mm in voxels_mm)
    error = np.maximum(_NOISE_SHARE * noise, _LEAST_ERROR * to_white * _SCAN_FACTORS)
    return Priors(means, spreads, error, blurs)
