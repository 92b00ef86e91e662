"""Images as functions of position in mm."""

from itertools import product
from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec, voxel_sizes
from scipy import ndimage

from bids_myelin.jit import kernel
from bids_myelin.reconstruct.volume.interpolation import Spline
from bids_myelin.surface.mesh import Surface

COARSE_MM, COARSEST_MM = 2, 4  # voxels for registration and for smooth fields, which need no detail
_DENOISE_MM = 0.6  # the SD of the light blur that comes before voxels are compared


class Volume(NamedTuple):
    """An image, as a function of position in mm.

    Attributes
    ----------
    data : ndarray of shape (i, j, k)
        The values. An image of vectors has the shape (3, i, j, k).
    affine : ndarray of shape (4, 4)
        The matrix that takes indices to mm.
    """

    data: np.ndarray
    affine: np.ndarray

    @property
    def voxel_mm(self) -> np.ndarray:
        """The size of a voxel along each axis, shape (3,)."""
        return voxel_sizes(self.affine)

    def like(self, data: np.ndarray) -> "Volume":
        """Put other values on this grid."""
        return Volume(data, self.affine)

    def moved(self, transform: np.ndarray) -> "Volume":
        """Move the image by a matrix (4, 4) from old to new mm, without resampling it."""
        return Volume(self.data, transform @ self.affine)

    def positions(self, mask: np.ndarray, stride: int = 1) -> np.ndarray:
        """List the centres of the marked voxels in mm, shape (n, 3), or one in every `stride`."""
        indices = np.array(np.unravel_index(np.flatnonzero(mask)[::stride], mask.shape), float)
        return indices.T @ self.affine[:3, :3].T + self.affine[:3, 3]

    def indices(self, points: np.ndarray) -> np.ndarray:
        """Turn points (..., 3) into fractional indices (3, ...)."""
        inverse = np.linalg.inv(self.affine)
        flat = inverse[:3, :3] @ points.reshape(-1, 3).T + inverse[:3, 3:]
        return flat.reshape(3, *points.shape[:-1])

    def cells(self, points: np.ndarray) -> np.ndarray:
        """Give the flat index of the voxel nearest to each of the points (n, 3)."""
        nearest = np.round(self.indices(points)).astype(int)
        return np.ravel_multi_index(tuple(nearest), self.data.shape, "clip")

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Say which of the points (n, 3) lie in the field of view."""
        indices = self.indices(points).T
        return ((indices > -0.5) & (indices < np.array(self.data.shape) - 0.5)).all(axis=1)

    def at(self, points: np.ndarray, *, order: int = 1) -> np.ndarray:
        """Interpolate the image.

        Parameters
        ----------
        points : ndarray of shape (..., 3)
            Positions in mm.
        order : int
            Of the spline: 0 is the nearest voxel, 1 linear and 3 cubic.

        Returns
        -------
        ndarray of shape (...)
            The values, which are 0 outside the image.
        """
        return self.spline(order).at(points)

    def spline(self, order: int = 1) -> Spline:
        """Make the image ready to interpolate, which for a cubic spline is worth doing once."""
        return Spline.through(self.data, self.affine, order)

    def vectors_at(self, points: np.ndarray) -> np.ndarray:
        """Interpolate an image of shape (3, ...), whose edges go on for ever.

        Parameters
        ----------
        points : ndarray of shape (..., 3)
            Positions in mm.

        Returns
        -------
        ndarray of shape (..., 3)
            The vectors, by linear interpolation.
        """
        indices = np.ascontiguousarray(np.moveaxis(self.indices(points), 0, -1))
        np.clip(indices, 0, np.array(self.data.shape[1:]) - 1, out=indices)
        return np.stack([Volume(a, np.eye(4)).at(indices) for a in self.data], axis=-1)

    def on(self, grid: "Volume", *, order: int = 1) -> "Volume":
        """Resample onto another image's grid.

        Parameters
        ----------
        grid : Volume
            Only its shape and matrix are used.
        order : int
            Of the spline: 0 is the nearest voxel, 1 linear and 3 cubic.

        Returns
        -------
        Volume
            The values on that grid, in float32, and 0 outside this image.
        """
        return grid.like(self.spline(order).on(grid.data.shape, grid.affine))

    def blurred(self, sigma_mm: float) -> "Volume":
        """Smooth by a Gaussian with this SD, to float32."""
        sigma = sigma_mm / self.voxel_mm
        return self.like(ndimage.gaussian_filter(self.data, sigma, output=np.float32, truncate=3))

    def denoised(self) -> "Volume":
        """Blur lightly, so that single noisy voxels decide nothing."""
        return self.blurred(_DENOISE_MM)

    def coarse(self, size_mm: float) -> "Volume":
        """Average blocks of voxels, to come near this size."""
        factors = np.maximum(np.round(size_mm / self.voxel_mm), 1).astype(int)
        step = from_matvec(np.diag(factors).astype(float), (factors - 1) / 2)
        data = np.ascontiguousarray(self.data, bool if self.data.dtype == bool else np.float32)
        return Volume(_block_means(data, *factors), self.affine @ step)

    def cropped(self, mask: np.ndarray, margin: int) -> "Volume":
        """Keep the box around the marked voxels, and `margin` voxels more where there are any."""
        spans = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        return self._within(*np.transpose([(s[0] - margin, s[-1] + 1 + margin) for s in spans]))

    def around(self, points: np.ndarray) -> "Volume":
        """Keep the box around these points."""
        indices = self.indices(points).astype(int)
        return self._within(indices.min(axis=1), indices.max(axis=1) + 2)

    def _within(self, low: np.ndarray, high: np.ndarray) -> "Volume":
        low = np.maximum(low, 0)
        box = np.ascontiguousarray(self.data[tuple(map(slice, low, high))])
        return Volume(box, self.affine @ from_matvec(np.eye(3), low))

    def refined(self, grid: "Volume") -> np.ndarray:
        """Undo `coarse` by linear interpolation, one axis at a time, which is far quicker.

        Parameters
        ----------
        grid : Volume
            A grid whose axes are parallel to this image's.

        Returns
        -------
        ndarray
            The values, in the shape of that grid.
        """
        matrix, data = np.linalg.inv(self.affine) @ grid.affine, self.data
        for axis, length in enumerate(grid.data.shape):
            last = self.data.shape[axis] - 1
            place = np.clip(matrix[axis, axis] * np.arange(length) + matrix[axis, 3], 0, last)
            hats = np.maximum(1 - np.abs(place[:, None] - np.arange(last + 1)), 0)
            # The first axis is refined and becomes the last, so nothing need be copied.
            data = data.reshape(last + 1, -1).T @ hats.T.astype(np.float32)
        return data.reshape(grid.data.shape)


@kernel
def _block_means(data: np.ndarray, n_i: int, n_j: int, n_k: int) -> np.ndarray:
    shape = data.shape[0] // n_i, data.shape[1] // n_j, data.shape[2] // n_k
    means, line = np.empty(shape, np.float32), np.empty(data.shape[2], np.float32)
    for i, j in np.ndindex(shape[:2]):
        line[:] = 0
        for row, column in np.ndindex(n_i, n_j):
            values = data[i * n_i + row, j * n_j + column]
            for k in range(len(line)):
                line[k] += np.float32(values[k])
        for k in range(shape[2]):
            total = np.float32(0)
            for step in range(n_k):
                total += line[np.uint64(k * n_k + step)]
            means[i, j, k] = total / np.float32(n_i * n_j * n_k)
    return means


def grid_around(points: np.ndarray, rotation: np.ndarray, margin_mm: float) -> Volume:
    """Make an empty 1 mm grid along the columns of `rotation` that holds the points."""
    along = points @ rotation
    low, high = along.min(axis=0) - margin_mm, along.max(axis=0) + margin_mm
    shape = np.ceil(high - low).astype(int)
    return Volume(np.zeros(shape, np.float32), from_matvec(rotation, rotation @ low))


def enclosed(surface: Surface, grid: Volume) -> np.ndarray:
    """Mark the voxel centres inside a closed surface, by counting crossings along the last axis.

    Parameters
    ----------
    surface : Surface
        A closed surface in mm, whose normals point outwards.
    grid : Volume
        Only its shape and matrix are used.

    Returns
    -------
    ndarray of bool
        In the shape of the grid.
    """
    # The odd shift keeps rays off the edges of meshes that were made on this grid.
    x, y, z = (grid.indices(surface.coordinates) + np.pi * 1e-5)[:, surface.triangles.T]
    y = y + np.e * 1e-5
    shape = grid.data.shape
    crossings = np.zeros((*shape[:2], shape[2] + 1), np.int8)
    first_x, first_y = np.ceil(x.min(axis=0)), np.ceil(y.min(axis=0))
    n_x, n_y = np.ceil(x.max(axis=0)) - first_x, np.ceil(y.max(axis=0)) - first_y
    for step_x, step_y in product(range(int(n_x.max())), range(int(n_y.max()))):
        near = np.flatnonzero((n_x > step_x) & (n_y > step_y))
        i, j = first_x[near] + step_x, first_y[near] + step_y
        u, v = x[:, near] - i, y[:, near] - j
        shares = u[[1, 2, 0]] * v[[2, 0, 1]] - u[[2, 0, 1]] * v[[1, 2, 0]]
        hit = (shares > 0).all(axis=0) | (shares < 0).all(axis=0)
        hit &= (i >= 0) & (i < shape[0]) & (j >= 0) & (j < shape[1])
        shares = shares[:, hit]
        height = (shares * z[:, near[hit]]).sum(axis=0) / shares.sum(axis=0)
        place = np.array([i[hit], j[hit], np.clip(np.ceil(height), 0, shape[2])], int)
        np.add.at(crossings, tuple(place), -np.sign(shares[0]).astype(np.int8))
    winding = np.cumsum(crossings[..., :-1], axis=2, dtype=np.int8)
    return winding * int(np.sign(np.linalg.det(grid.affine))) > 0
