"""What the two scans show along the normals of a white surface."""

from typing import NamedTuple

import numpy as np

from bids_myelin.reconstruct.layers.blur import Blur
from bids_myelin.reconstruct.layers.model import DEPTHS_MM, Evidence
from bids_myelin.reconstruct.mesh import Mesh, unit
from bids_myelin.reconstruct.volume.head import Head


class Profiles(NamedTuple):
    """Brightness (vertices, scans, depths), divided by one number for each vertex and scan.

    That number, `scales`, is the brightness of the white matter nearby. Multiplying by it gives
    back the scan's own values. `directions` holds each normal along each scan's voxel axes,
    and `curvatures` the surface's mean curvature.
    """

    values: np.ndarray
    scales: np.ndarray
    directions: np.ndarray
    curvatures: np.ndarray

    def evidence(
        self, blurs: tuple[Blur, ...], noise: np.ndarray, first_mm: np.ndarray, last_mm: np.ndarray
    ) -> Evidence:
        """Offer the fit each profile between two depths, fading out over a millimetre."""
        cutoffs = [blur.across(self.directions[:, i]) for i, blur in enumerate(blurs)]
        return Evidence(
            self.values.reshape(len(self.values), -1),
            np.stack([first_mm, last_mm, self.curvatures, *cutoffs], axis=1, dtype=np.float32),
            np.stack([blur.responses() for blur in blurs], dtype=np.float32),
            noise.astype(np.float32),
        )


def sample_profiles(head: Head, mesh: Mesh, white: np.ndarray, normals: np.ndarray) -> Profiles:
    """Interpolate each scan once, as it was acquired.

    Parameters
    ----------
    head : Head
        The visit's scans and tissue.
    mesh : Mesh
        The connections of the person's mesh, of n vertices.
    white, normals : ndarray of shape (n, 3)
        The vertices in mm, and their unit normals.

    Returns
    -------
    Profiles
        Both scans at `DEPTHS_MM` along each normal.
    """
    turned = normals @ head.overlay.transform[:3, :3].T
    t1w, t2w = head.splines
    rays = (t1w, white, normals), (t2w, head.overlay(white), turned)
    values = np.stack([scan.along(starts, along, DEPTHS_MM) for scan, starts, along in rays], 1)
    ways = [along @ unit(scan.affine[:3, :3].T).T for scan, _, along in rays]
    scales = np.column_stack([level.at(white) for level in head.tissue.white_levels])
    scales = np.where(scales > 0, scales, np.median(scales, axis=0))
    values /= scales[..., None]
    directions = np.stack(ways, axis=1, dtype=np.float32)
    return Profiles(values, scales, directions, mesh.curvature(white, sigma_mm=1))
