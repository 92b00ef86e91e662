"""Fitting blurred layers of white matter, cortex and fluid to both images along each normal.

Thin, heavily myelinated cortex shows as one slope from white matter to fluid, so no threshold or
edge finds its inner boundary. But the T1w falls at both of its sides and the T2w rises mostly at
the outer one, and a model of the two profiles tells them apart.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bids_myelin.participant.builtin.mesh import Mesh
from bids_myelin.participant.builtin.tissue import Levels, Tissue

_DEPTHS_MM = np.arange(-2, 5, 0.25)
_INNER_MM = np.arange(-1.5, 1, 0.25)
_HALF_GAPS_MM = np.array([0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5])
_THINNEST_MM = 1.5
_INTERPOLATION_MM = 0.42  # the blur of linear interpolation on a 1 mm grid, and of the mesh's own
_SIGMA_PER_VOXEL = 0.45


class _Contrast(NamedTuple):
    """Profiles (depths, vertices), and the brightness expected of the three layers."""

    profiles: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    noise: float
    blur_mm: float


def white_offsets(
    mesh: Mesh, white: np.ndarray, normals: np.ndarray, tissue: Tissue, voxel_mm: np.ndarray
) -> np.ndarray:
    """Say how far along its normal each vertex is from the white boundary.

    `voxel_mm` holds the mean voxel sizes of the T1w and T2w scans.
    """
    rays = white + _DEPTHS_MM[:, None, None].astype(np.float32) * normals
    t1w, t2w = (mesh.smooth(image.at(rays).T, 3).T for image in (tissue.t1w, tissue.t2w))
    blurs = np.hypot(_SIGMA_PER_VOXEL * voxel_mm, _INTERPOLATION_MM)
    contrasts = (
        _contrast(t1w, tissue.t1w_levels, (0.2, 0.24, 0.4, 0.06), blurs[0]),
        # Bone and vessels, which are dark, may take the fluid's place.
        _contrast(t2w, tissue.t2w_levels, (0.3, 0.5, 2.5, 0.125), blurs[1]),
    )
    dark, bright = ((c.profiles - c.means[1]) / (c.means[2] - c.means[1]) for c in contrasts)
    is_middle = np.diff(np.maximum(dark, bright), axis=0) <= 0
    is_middle |= (np.diff(bright, axis=0) <= 0) & (bright[:-1] > 0.2)
    is_middle &= _DEPTHS_MM[:-1, None] >= 1
    is_middle[-1] = True
    middles = is_middle.argmax(axis=0)
    offsets = np.zeros(mesh.n_vertices, np.float32)
    for middle in np.unique(middles):
        chosen = np.flatnonzero(middles == middle)
        for part in np.array_split(chosen, len(chosen) // 2000 + 1):
            offsets[part] = _fit(contrasts, middle, part)
    return mesh.smooth(offsets, 3)


def _contrast(
    profiles: np.ndarray, levels: Levels, spreads: tuple[float, ...], blur_mm: float
) -> _Contrast:
    """Scale the spreads of white, grey, fluid and noise by the image's own contrast."""
    unit = max(abs(levels.grey - 1), 0.12 * abs(levels.fluid - 1))
    # Sulci hold vessels and membranes too, so they are less extreme than the ventricles.
    means = np.array([1, levels.grey, 0.8 * levels.fluid + 0.2 * levels.grey])
    return _Contrast(profiles, means, unit * np.array(spreads[:3]), unit * spreads[3], blur_mm)


def _fit(contrasts: tuple[_Contrast, ...], middle: int, vertices: np.ndarray) -> np.ndarray:
    """Average over all pairs of boundaries, by their likelihood, up to the sulcus's middle."""
    depths = _DEPTHS_MM[: middle + 1]
    inner, outer = np.meshgrid(_INNER_MM, depths[-1] - _HALF_GAPS_MM)
    possible = outer - inner >= _THINNEST_MM
    inner, outer = inner[possible, None], outer[possible, None]
    deviance = np.zeros((len(inner), len(vertices)))
    for profiles, means, spreads, noise, blur_mm in contrasts:
        white = ndtr((inner - depths) / blur_mm)
        fluid = ndtr((depths - outer) / blur_mm) - ndtr((depths + outer - 2 * depths[-1]) / blur_mm)
        shares = np.stack([white, 1 - white - fluid, fluid], axis=-1)
        # With the layers' brightness integrated out, a profile is one Gaussian vector.
        covariance = (shares * spreads**2) @ shares.mT + noise**2 * np.eye(len(depths))
        precision, expected = np.linalg.inv(covariance), shares @ means
        seen = profiles[: middle + 1, vertices].astype(float)
        pulled = np.einsum("mij,mj->mi", precision, expected)
        deviance += precision.reshape(len(inner), -1) @ (seen[:, None] * seen).reshape(
            -1, len(vertices)
        )
        deviance += (np.sum(pulled * expected, axis=1) + np.linalg.slogdet(covariance)[1])[:, None]
        deviance -= 2 * pulled @ seen
    weights = np.exp((deviance.min(axis=0) - deviance) / 4)  # halved, as noise is correlated
    return inner[:, 0] @ weights / weights.sum(axis=0)
