"""The outer boundary of the cortex, found along each normal of the white surface."""

import numpy as np
from scipy import ndimage

from bids_myelin.participant.builtin.mesh import Mesh
from bids_myelin.participant.builtin.tissue import Tissue
from bids_myelin.participant.builtin.volume import Volume

_STEP_MM = 0.25
_DEPTHS_MM = np.arange(1.0, 5.6, _STEP_MM)


def cortical_thickness(
    mesh: Mesh, white: np.ndarray, normals: np.ndarray, solid: Volume, tissue: Tissue
) -> np.ndarray:
    """Add up the grey matter along each normal, as far as the middle of the sulcus.

    Adding fractions finds the boundary even where the fluid is thinner than a voxel.
    """
    rays = white + _DEPTHS_MM[:, None, None].astype(np.float32) * normals
    t1w, t2w = (mesh.smooth(image.at(rays).T, 2).T for image in (tissue.t1w, tissue.t2w))
    # The cortex's own brightness, so that little myelin is not taken for fluid.
    t1_grey, t2_grey = (mesh.smooth(profile[1:3].mean(axis=0), 30) for profile in (t1w, t2w))
    t1_grey = np.maximum(t1_grey, 0.8 * tissue.t1w_levels.grey)
    t2_grey = np.clip(t2_grey, 0.7 * tissue.t2w_levels.grey, 1.2 * tissue.t2w_levels.grey)
    dark = (t1_grey - t1w) / (t1_grey - tissue.t1w_levels.fluid)
    fluid = (t2w - t2_grey) / (tissue.t2w_levels.fluid - t2_grey)
    dura = (0.85 - t2w / t2_grey) / 0.6
    outside = np.clip(np.maximum.reduce([dark, fluid, dura]), 0, 1)
    clearance = solid.like(ndimage.distance_transform_edt(~solid.data)).blurred(0.6).at(rays)
    past_fluid = (np.diff(outside, axis=0) <= 0) & (outside[:-1] > 0.15)
    past_middle = np.diff(clearance, axis=0) < -0.3 * _STEP_MM * (outside[:-1] < outside[1:])
    is_open = ~np.logical_or.accumulate(past_fluid | past_middle, axis=0)
    grey = 1 - (outside[1:] + outside[:-1]) / 2
    thickness = _DEPTHS_MM[0] * (1 - outside[0] / 2) + _STEP_MM * (grey * is_open).sum(axis=0)
    return mesh.smooth(thickness, 4)
