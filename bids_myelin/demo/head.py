"""The anatomy of a head phantom, whose cortex has known fs_LR vertices and thickness.

The white surface is HCP's group average, bent at random into one person's folds. The cortex is a
layer of exact thickness on it. Nothing here uses the built-in engine's surfaces or their code.
"""

from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage
from scipy.spatial import KDTree

from bids_myelin.reconstruct.volume.image import Volume
from bids_myelin.reconstruct.volume.masks import grown, largest_part
from bids_myelin.reconstruct.volume.template import icbm
from bids_myelin.surface.mesh import cortex_mask
from bids_myelin.surface.template import both_hemispheres, sulcal_depth

_SHAPE, _CORNER_MM = (168, 204, 172), (-84, -118, -80)
_SIZE = 0.9  # of the template, which is larger than most heads
_BENDS_MM = ((20, 2.5), (6, 0.8))  # the smoothness and the SD of each displacement
_THICKNESS_MM = (1.9, 2.8, 3.4)  # those percentiles of HCP's Conte69 map
_FOLD_MM = 3
_BAND_MM = 6.5


class Anatomy(NamedTuple):
    """One head, on a 1 mm grid.

    `height` is the distance out from the white surface, `vertex` the nearest dense vertex, and
    `from_brain` the distance to the brain's outline. `white` and `grey` are the shares of those
    tissues wherever the cortex does not decide: in the cerebellum, brain stem and deep nuclei.
    """

    surface: np.ndarray
    height: Volume
    vertex: np.ndarray
    white: np.ndarray
    grey: np.ndarray
    from_brain: np.ndarray


def typical_thickness() -> np.ndarray:
    """Rank vertices by the gap between the group's surfaces, and give them real thicknesses."""
    gap = np.linalg.norm(_white_to_pial(), axis=1)
    return np.interp(gap, np.percentile(gap[cortex_mask()], (5, 50, 95)), _THICKNESS_MM)


def make_anatomy(rng: np.random.Generator) -> Anatomy:
    """Bend the group's brain into a new head."""
    grid = Volume(np.zeros(_SHAPE, np.float32), from_matvec(np.eye(3), _CORNER_MM))
    coarse, half = grid.coarse(size_mm=4), grid.coarse(size_mm=2)
    bends = np.zeros((3, *coarse.data.shape))
    for sigma_mm, sd_mm in _BENDS_MM:
        noise = rng.normal(size=bends.shape)
        noise = ndimage.gaussian_filter(noise, sigma_mm / 4, mode="wrap", axes=(1, 2, 3))
        bends += noise * sd_mm / noise.std()
    surface = group = _folded(both_hemispheres("white").coordinates * _SIZE, half, rng)
    for _ in range(20):
        surface = group - coarse.like(bends).vectors_at(surface)
    height, vertex = _heights(surface, grid)

    points = half.positions(np.ones(half.data.shape)).reshape(*half.data.shape, 3)
    points = (points + coarse.like(bends).vectors_at(points)) / _SIZE * 1.02
    white, grey, t1w = (half.like(icbm(k).at(points)).refined(grid) for k in ("wm", "gm", "t1"))
    x, y, z = np.moveaxis(points, -1, 0)
    below = half.like(((z < -0.5 * np.abs(x)) & (y < -10)).astype(np.float32)).refined(grid) > 0.5
    hindbrain = largest_part(grown(below & (white + grey > 0.5) & (height > 4.5), -2))
    hindbrain = grown(hindbrain, 4) & (height > 4.5)
    plain = ~(hindbrain | (height < -5) | ~cortex_mask()[vertex])
    white[plain], grey[plain] = height[plain] < 0, 0
    brain = grid.like((t1w > 0.6) | (height < 4)).coarse(2).blurred(2).data > 0.4
    from_brain = half.like(ndimage.distance_transform_edt(~brain, 2)).blurred(2).refined(grid)
    return Anatomy(surface, grid.like(height), vertex, white, grey, from_brain)


def _white_to_pial() -> np.ndarray:
    return both_hemispheres("pial").coordinates - both_hemispheres("white").coordinates


def _folded(surface: np.ndarray, grid: Volume, rng: np.random.Generator) -> np.ndarray:
    """Give back some of the small folds that averaging took, wherever there is room for them."""
    noise = grid.like(rng.normal(size=grid.data.shape))
    ripples = (noise.blurred(3).data - noise.blurred(5).data).astype(float)
    ripples = np.tanh(grid.like(ripples / ripples.std()).at(surface))
    room = np.clip(np.nan_to_num(sulcal_depth(), nan=-1) + 0.5, 0, 1)
    outwards = _white_to_pial()
    outwards /= np.maximum(np.linalg.norm(outwards, axis=1, keepdims=True), 1.5)
    return surface + (_FOLD_MM * (ripples + 0.5) * room)[:, None] * outwards


def _heights(surface: np.ndarray, grid: Volume) -> tuple[np.ndarray, np.ndarray]:
    triangles = both_hemispheres("white").triangles
    a, b, c = surface[triangles.T]
    centres, normals = (a + b + c) / 3, np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    touched = np.zeros(_SHAPE, bool)
    touched[tuple(np.round(grid.indices(centres)).astype(int))] = True
    band = ndimage.distance_transform_edt(~touched) < _BAND_MM
    points = grid.positions(band)
    distances, nearest = KDTree(centres).query(points)
    above = np.sum((points - centres[nearest]) * normals[nearest], axis=1)
    # Close by, the triangle's plane is the better guide; further off, its centre.
    blend = np.clip(distances - 1, 0, 1)
    height, vertex = np.zeros(_SHAPE, np.float32), np.zeros(_SHAPE, np.int32)
    height[band] = (1 - blend) * above + blend * np.sign(above) * distances
    vertex[band] = triangles[nearest, 0]
    inside = ndimage.binary_fill_holes(height < 0)
    height[~band] = np.where(inside[~band], -_BAND_MM, _BAND_MM)
    return height, vertex
