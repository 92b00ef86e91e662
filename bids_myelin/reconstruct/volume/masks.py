"""Growing, filling and measuring sets of voxels, which are joined by their faces."""

import numpy as np
from scipy import ndimage

from bids_myelin.jit import kernel

FURTHEST = 50  # voxels, at which distances stop


def grown(mask: np.ndarray, n_voxels: int, *, within: np.ndarray | None = None) -> np.ndarray:
    """Dilate a mask, or erode it if `n_voxels` is negative, as SciPy does ten times more slowly.

    Parameters
    ----------
    mask : ndarray of bool, shape (i, j, k)
        The marked voxels.
    n_voxels : int
        The number of layers to add or take away.
    within : ndarray of bool, shape (i, j, k), optional
        The only voxels that a dilation may add.

    Returns
    -------
    ndarray of bool
        In the same shape.
    """
    join = np.logical_or if n_voxels > 0 else np.logical_and
    padded = np.pad(np.ascontiguousarray(mask, bool), 1)
    room = np.pad(np.ones(mask.shape, bool) if within is None else within | mask, 1).ravel()
    flat = padded.ravel()
    for _ in range(abs(n_voxels)):
        before = flat.copy()
        for step in padded.strides:
            join(flat[step:], before[:-step], out=flat[step:])
            join(flat[:-step], before[step:], out=flat[:-step])
        flat &= room
    return padded[1:-1, 1:-1, 1:-1].copy()


def largest_part(mask: np.ndarray) -> np.ndarray:
    """Keep the largest set of voxels that are joined.

    Parameters
    ----------
    mask : ndarray of bool, shape (i, j, k)
        The marked voxels.

    Returns
    -------
    ndarray of bool
        In the same shape.
    """
    labels, _ = ndimage.label(mask)
    return labels == np.bincount(labels[mask], minlength=2)[1:].argmax() + 1


def without_holes(mask: np.ndarray) -> np.ndarray:
    """Add to a mask (i, j, k) the voxels that it parts from the image's border."""
    labels, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return labels[1:-1, 1:-1, 1:-1] != labels[0, 0, 0]


def distances_to(mask: np.ndarray) -> np.ndarray:
    """Measure each voxel's distance to the nearest marked one, in voxels and up to `FURTHEST`."""
    squares = np.where(mask, np.int16(0), np.int16(FURTHEST**2))
    for _ in range(3):
        squares = np.ascontiguousarray(np.moveaxis(squares, 0, -1))
        squares = _nearest_across(squares.reshape(len(squares), -1)).reshape(squares.shape)
    return np.sqrt(squares, dtype=np.float32)


@kernel
def _nearest_across(squares: np.ndarray) -> np.ndarray:
    """Let each plane's squared distances take in those of the planes near it."""
    least = squares.copy()
    for plane in range(len(squares)):
        for other in range(max(plane - FURTHEST, 0), min(plane + FURTHEST, len(squares))):
            apart, ours, theirs = np.int16((plane - other) ** 2), least[plane], squares[other]
            for voxel in range(len(ours)):
                ours[voxel] = min(ours[voxel], np.int16(theirs[voxel] + apart))
    return least
