"""T1w and T2w scans of the head phantom, with partial volume, shading, movement and noise."""

from itertools import product

import numpy as np
from nibabel.affines import from_matvec
from scipy import signal
from scipy.spatial.transform import Rotation

from bids_myelin.demo.head import Anatomy
from bids_myelin.reconstruct.volume.image import Volume
from bids_myelin.surface.mesh import cortex_mask

# Brightness of grey matter, fluid, bone and scalp where white matter is 1, much as at 3 T; the
# power of the myelin map that scales the cortex, which differ by 1; and the SD of the noise.
_CONTRASTS = {
    "T1w": (0.72, 0.28, 0.12, 1.3, 0.4, 0.03),
    "T2w": (1.40, 3.30, 0.15, 1.2, -0.6, 0.05),
}
_TYPICAL_MYELIN = 1.3
_DEPTH_GRADIENT = 0.2  # deep layers hold more myelin than superficial ones
_COVERINGS_MM = (1, 2, 7, 8, 12, 13)  # from the brain, to the edges of fluid, bone and scalp
_GAIN = 400


def scan_pair(
    anatomy: Anatomy,
    myelin: np.ndarray,
    thickness: np.ndarray,
    rng: np.random.Generator,
    voxel_mm: float = 1,
    filter_voxels: float = 0.2,
) -> tuple[Volume, Volume]:
    """Scan a head whose T1w/T2w, halfway through the cortex, is in proportion to `myelin`.

    Parameters
    ----------
    anatomy : Anatomy
        The head, which moves a little between the two scans.
    myelin, thickness : ndarray of shape (64984,)
        The cortex's myelin, about 1.3, and its thickness in mm.
    rng : Generator
        The source of chance.
    voxel_mm : float
        The size of both scans' voxels.
    filter_voxels : float
        The SD of the scanner's Gaussian filter. Edges ring at 0.2, but not at 0.45.

    Returns
    -------
    t1w, t2w : Volume
        The scans, on one grid.
    """
    coil = rng.normal(0, 0.0015, 3)
    turn = Rotation.from_rotvec(rng.normal(0, 0.02, 3))
    moved = from_matvec(turn.as_matrix(), rng.normal(size=3))
    shape = np.round(np.array(anatomy.vertex.shape) / voxel_mm).astype(int)
    affine = from_matvec(np.eye(3) * voxel_mm, anatomy.height.affine[:3, 3] + 0.3)
    scans = []
    for contrast, pose in zip(_CONTRASTS, (np.eye(4), moved), strict=True):
        grid = Volume(np.empty(shape, np.float32), pose @ affine)
        clean = _acquired(_tissues(anatomy, myelin, thickness, contrast, grid), filter_voxels)
        x, y, z = np.ix_(*((np.arange(n, dtype=np.float32) - n / 2) * voxel_mm for n in shape))
        clean *= np.exp(coil[0] * x + coil[1] * y + coil[2] * z + (x * x + y * y) / 200**2)
        noise = rng.standard_normal((2, *shape), np.float32) * _CONTRASTS[contrast][-1]
        scans.append(Volume(np.round(_GAIN * np.hypot(clean + noise[0], noise[1])), affine))
    return scans[0], scans[1]


def _acquired(fine: np.ndarray, filter_voxels: float) -> np.ndarray:
    """Keep the central half of k-space on each axis."""

    def window(frequencies: np.ndarray) -> np.ndarray:
        return np.exp(-2 * (2 * np.pi * filter_voxels * frequencies) ** 2, dtype=np.float32)

    for axis, length in enumerate(fine.shape):
        fine = signal.resample(fine, length // 2, axis=axis, window=window)
    return fine


def _tissues(
    anatomy: Anatomy, myelin: np.ndarray, thickness: np.ndarray, contrast: str, grid: Volume
) -> np.ndarray:
    """Paint the head with two samples per voxel on each axis."""
    grey, fluid, bone, scalp, power, _ = _CONTRASTS[contrast]
    field = anatomy.height
    around = np.interp(anatomy.from_brain, _COVERINGS_MM, (fluid, bone, bone, scalp, scalp, 0))
    rest = anatomy.white + anatomy.grey * grey + (1 - anatomy.white - anatomy.grey) * around
    image = field.like(rest.astype(np.float32)).on(grid).data
    vertex = field.like(anatomy.vertex).on(grid, order=0).data.astype(int)
    height = field.on(grid, order=0).data
    near = cortex_mask()[vertex] & (height > -1.5) & (height < thickness[vertex] + 1.5)
    near &= vertex > 0
    points, vertex = grid.positions(near), vertex[near]
    beyond = np.where(height[near] > 2, image[near], fluid)
    level, edge_mm = myelin[vertex] / _TYPICAL_MYELIN, grid.voxel_mm[0] / 2
    fine = Volume(np.empty(2 * np.array(image.shape), bool), grid.affine @ np.diag([0.5] * 3 + [1]))
    image = grid.like(image).refined(fine)
    for i, j, k in product((0, 1), repeat=3):
        above = field.at(points + fine.affine[:3, :3] @ (i, j, k))
        depth = np.clip(above / thickness[vertex], 0, 1)
        cortex = grey * (level * (1 + _DEPTH_GRADIENT * (0.5 - depth))) ** power
        white = np.clip(0.5 - above / edge_mm, 0, 1)
        outside = np.clip(0.5 + (above - thickness[vertex]) / edge_mm, 0, 1)
        image[i::2, j::2, k::2][near] = white + outside * beyond + (1 - white - outside) * cortex
    return image
