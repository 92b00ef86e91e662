"""What brightness alone gets wrong: fat that passes for white matter, and ventricle for a sulcus.

Shape tells them apart. White matter is wrapped in cortex, and a sulcus has two banks of it.
"""

import numpy as np
from skimage.segmentation import watershed

from bids_myelin.reconstruct.volume.image import Volume
from bids_myelin.reconstruct.volume.masks import grown, largest_part

_FAT_LEVEL = 1.35  # of the white matter's T1w; marrow and fat are brighter
_BONE_LEVEL = 0.5  # of the white matter; bone, air, vessels and dura are darker
_FAT_RIM_MM = 3  # the blurred rim of fat is as bright as white matter
_WRAPPING_MM = 2  # the least cortex and fluid between white matter and bone
_SURE_EVIDENCE = 0.6  # which cortex does not reach, even beside fat
_PLAINLY_WHITE = 0.85  # of the way from grey to white matter, beyond the brightest cortex
_HORN_MM = 12  # how far a ventricle's horn can reach past the template's


def foreign(
    evidence: np.ndarray, t1w: Volume, t2w: Volume, is_deep: np.ndarray, at_base: np.ndarray
) -> np.ndarray:
    """Mark marrow, fat, vessels and bone, with whatever is joined to them more than to the brain.

    Parameters
    ----------
    evidence : ndarray of shape (i, j, k)
        On a 1 mm grid: -1 in grey matter and 1 in what is as bright as white matter.
    t1w, t2w : Volume
        The scans on that grid, where white matter is 1.
    is_deep : ndarray of bool
        The nuclei and ventricles, which belong to the brain however they look.
    at_base : ndarray of bool
        The skull's base, where cortex is thick, so that even fluid never lies near white matter.

    Returns
    -------
    ndarray of bool
        The voxels that are not white matter.
    """
    soft = t1w.denoised().data
    fat = grown(soft > _FAT_LEVEL, _FAT_RIM_MM) & ~is_deep
    bone = ((t2w.denoised().data < _BONE_LEVEL) | (at_base & (soft < _BONE_LEVEL))) & ~is_deep
    bright = (evidence > _SURE_EVIDENCE) | is_deep
    bare = bright & (fat | grown(bone, _WRAPPING_MM)) & ~is_deep
    brain = largest_part(bright & ~grown(bare, _WRAPPING_MM))
    # Each claims what it can reach by the brighter path, so they part in the cortex between them.
    disputed = ((evidence > 0) | bare) & ~grown(brain, n_voxels=-1)
    return fat | bone | (watershed(-evidence, brain + 2 * bare, mask=disputed) == 2)


def ventricles(wet: np.ndarray, is_deep: np.ndarray) -> np.ndarray:
    """Follow fluid from the template's ventricles, and add its wall. Masks are on a 1 mm grid."""
    return grown(grown(wet & is_deep, _HORN_MM, within=wet), n_voxels=1)


def horn(
    wet: np.ndarray, whiteness: np.ndarray, t1w: np.ndarray, is_deep: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """Mark the ventricle's occipital horn, whose wall towards the calcarine sulcus can be faint.

    The horn starts from fluid that is in the template's ventricle or that touches white matter, as
    no sulcus's does. It and the sulci each claim what they can reach by the darker path, so they
    part at the wall.

    Parameters
    ----------
    wet : ndarray of bool, shape (i, j, k)
        The fluid, on a 1 mm grid.
    whiteness, t1w : ndarray
        As in `Tissue`, on that grid.
    is_deep, room : ndarray of bool
        The template's nuclei and ventricles, and where the horn can lie.

    Returns
    -------
    ndarray of bool
        The horn, without its wall.
    """
    dark = whiteness < 0.5
    pools = wet & (is_deep | (room & grown(whiteness > _PLAINLY_WHITE, n_voxels=1)))
    near = grown(pools, _HORN_MM, within=dark & room)
    starts = pools + 2 * (dark & ~near & ~is_deep)
    return room & (watershed(t1w, starts, mask=dark & grown(near & room, n_voxels=1)) == 1)


def sulci(dark: np.ndarray) -> np.ndarray:
    """Keep the part of what is not white matter that a way 3 mm wide joins to the outside.

    The occipital horn is often a string of pools, whose thin wall has gaps towards the calcarine
    sulcus. Few gaps are as wide as two banks of cortex.

    Parameters
    ----------
    dark : ndarray of bool
        On a 1 mm grid, what is neither white matter nor known to be ventricle.

    Returns
    -------
    ndarray of bool
        The sulci and the outside, and one voxel more so that their edge is left as it is.
    """
    return grown(largest_part(grown(dark, n_voxels=-1)), n_voxels=2)
