"""A few slices of a large volume, for little more than the time that it takes to unzip."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.affines import apply_affine
from nibabel.volumeutils import apply_read_scaling

from bids_myelin.surface.reading import DamageError, reading, require_possible_size

# The places in mm along each world axis (0, 1 and 2), in the order of the axes of its samples.
Grid = dict[int, np.ndarray]

# In voxels for each mm. Less moves no sample of a head by a twentieth of a voxel.
_NO_TILT = 1e-4
# Having the system clear new memory for each volume would add a third to the time.
_spare_memory: deque[np.ndarray] = deque()


class Volume(NamedTuple):
    """Voxels, and the (4, 4) matrix from world coordinates to their indexes. Outside is zero."""

    voxels: np.ndarray
    to_voxels: np.ndarray

    @classmethod
    @contextmanager
    def read(cls, path: Path, grids: list[Grid]) -> Iterator[Self]:
        """Read a NIfTI file as far as these grids need, into memory that is lent for the block."""
        opener: Any = igzip.open if path.suffix == ".gz" else open
        with reading(path, "NIfTI"), opener(path, "rb") as file:
            image: Any = nib.Nifti1Image.from_stream(file)
            shape = image.shape
            require_possible_size(path, shape)
            if len(shape) < 3 or np.prod(shape[3:]) > 1 or not abs(np.linalg.det(image.affine)) > 0:
                raise DamageError("it is not one volume with a place in space")
            to_voxels = np.linalg.inv(image.affine)
            corners = [list(product(*(grid[axis][[0, -1]] for axis in range(3)))) for grid in grids]
            last = int(max(apply_affine(to_voxels, corners)[..., 2].max(), 0)) + 1
            stored = image.dataobj
            memory = _borrow(math.prod(shape) * stored.dtype.itemsize)
            voxels = np.ndarray(shape[:3], stored.dtype, memory, order="F")[..., : last + 1]
            file.seek(stored.offset)
            # A plane at a time stays in the processor's cache while it is unzipped.
            if sum(map(file.readinto, voxels.T)) < voxels.nbytes:
                raise DamageError("it ends early")
        yield cls(apply_read_scaling(voxels, stored.slope, stored.inter), to_voxels)
        _spare_memory.append(memory)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Give the voxel that is nearest to each of some points, (n, 3) in mm."""
        indexes = apply_affine(self.to_voxels, points).round().astype(int)
        return self.voxels[tuple(indexes.clip(0, np.array(self.voxels.shape) - 1).T)]

    def on_grid(self, grid: Grid) -> np.ndarray:
        """Interpolate linearly at every point of a grid."""
        steps, origin = self.to_voxels[:3, list(grid)], self.to_voxels[:3, 3]
        ticks = list(grid.values())
        if (np.abs(steps) > _NO_TILT).sum() > 3:
            from scipy.ndimage import map_coordinates  # slow to import

            indexes = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1) @ steps.T + origin
            return map_coordinates(self.voxels, np.moveaxis(indexes, -1, 0), np.float32, order=1)
        # Without a tilt, as in HCP's volumes, one axis at a time is ten times as quick.
        order = np.abs(steps).argmax(axis=0)
        values = self.voxels.transpose(order)
        for axis in np.argsort(list(map(len, ticks))):
            indexes = steps[order[axis], axis] * ticks[axis] + origin[order[axis]]
            values = _between(values.swapaxes(0, axis), indexes).swapaxes(0, axis)
        return values


def _borrow(n_bytes: int) -> np.ndarray:
    with suppress(IndexError):
        if len(memory := _spare_memory.pop()) >= n_bytes:
            return memory
    return np.empty(n_bytes, np.uint8)


def _between(values: np.ndarray, indexes: np.ndarray) -> np.ndarray:
    """Interpolate along the first of three axes."""
    last = len(values) - 1
    below = indexes.clip(0, last).astype(int)
    shares = np.array([1 - (indexes - below), indexes - below], np.float32)
    shares[:, (indexes < 0) | (indexes > last)] = 0
    found = values[below] * shares[0, :, None, None]
    found += values[np.minimum(below + 1, last)] * shares[1, :, None, None]
    return found
