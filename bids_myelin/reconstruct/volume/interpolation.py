"""Interpolation with the values of SciPy's ``map_coordinates``, to single precision.

SciPy's serves any number of axes and takes ten times as long. It also needs a list of all the
points, which for a grid or a bundle of rays is far larger than the image.
"""

from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage

from bids_myelin.jit import inner_loop, kernel

_RAYS_AT_ONCE = 2**16  # so that their copy in float64 is small
_ROUNDING = 1e-9  # of a voxel, so that a grid's outermost centres lie within itself
_ONE, _SIXTH = np.float32(1), np.float32(1 / 6)


class Spline(NamedTuple):
    """An image that is ready to interpolate. It is 0 beyond the outermost voxels' centres.

    Attributes
    ----------
    coefficients : ndarray of float32, shape (i, j, k)
        Those of a cubic spline have a border, of one voxel before the image and two after it.
    affine : ndarray of shape (4, 4)
        The matrix that takes the image's indices to mm.
    order : int
        0 is the nearest voxel, 1 linear and 3 cubic.
    """

    coefficients: np.ndarray
    affine: np.ndarray
    order: int

    @classmethod
    def through(cls, data: np.ndarray, affine: np.ndarray, order: int) -> "Spline":
        """Fit the spline of this order to an image."""
        data = np.ascontiguousarray(data, np.float32)
        if order == 3:
            data = ndimage.spline_filter(data, order, np.float32, "mirror")
            data = np.pad(data, (1, 2), "reflect")
        return cls(data, affine, order)

    @property
    def voxel_mm(self) -> np.ndarray:
        """The size of a voxel along each axis, shape (3,)."""
        return voxel_sizes(self.affine)

    def at(self, points: np.ndarray) -> np.ndarray:
        """Give the values at points (..., 3) in mm, in float64 so that slopes can be taken."""
        values = self.along(points.reshape(-1, 3), np.zeros(3), np.zeros(1), np.float64)
        return values.reshape(points.shape[:-1])

    def along(
        self,
        starts: np.ndarray,
        directions: np.ndarray,
        depths: np.ndarray,
        kind: type = np.float32,
    ) -> np.ndarray:
        """Give the values on rays.

        Parameters
        ----------
        starts : ndarray of shape (n, 3)
            In mm.
        directions : ndarray of shape (n, 3) or (3,)
            The mm that a ray goes for each unit of depth.
        depths : ndarray of shape (m,)
            The same for every ray.
        kind : type
            Of the result.

        Returns
        -------
        ndarray of shape (n, m)
            The values.
        """
        values: np.ndarray = np.empty((len(starts), len(depths)), kind)
        inverse, steps = np.linalg.inv(self.affine), np.atleast_2d(directions)
        for first in range(0, len(starts), _RAYS_AT_ONCE):
            part = slice(first, first + _RAYS_AT_ONCE)
            rays = starts[part], steps[part] if len(steps) > 1 else steps
            doubles = (np.ascontiguousarray(a, float) for a in (*rays, depths))
            _sample(self.coefficients, self.order, inverse, *doubles, values[part])
        return values

    def on(self, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
        """Give the values at the voxels of the grid that has this shape and matrix."""
        starts = apply_affine(affine, np.argwhere(np.ones((*shape[:2], 1))))
        return self.along(starts, affine[:3, 2], np.arange(shape[2])).reshape(shape)


@kernel
def _sample(
    data: np.ndarray,
    order: int,
    inverse: np.ndarray,
    starts: np.ndarray,
    directions: np.ndarray,
    depths: np.ndarray,
    values: np.ndarray,
) -> None:
    border = 3 if order == 3 else 0
    n_i, n_j, n_k = data.shape
    last_i, last_j, last_k = n_i - border - 1, n_j - border - 1, n_k - border - 1
    flat, step_i, step_j, step_k = data.reshape(-1), 0.0, 0.0, 0.0
    for ray in range(len(starts)):
        i, j, k = _turned(inverse, starts, ray)
        i, j, k = i + inverse[0, 3], j + inverse[1, 3], k + inverse[2, 3]
        if ray < len(directions):
            step_i, step_j, step_k = _turned(inverse, directions, ray)
        for place in range(len(depths)):
            depth = depths[place]
            x, y, z = i + depth * step_i, j + depth * step_j, k + depth * step_k
            if not (_is_within(x, last_i) and _is_within(y, last_j) and _is_within(z, last_k)):
                values[ray, place] = 0
            elif order == 0:
                values[ray, place] = data[int(x + 0.5), int(y + 0.5), int(z + 0.5)]
            elif order == 1:
                values[ray, place] = _linear(data, x, y, z)
            else:
                values[ray, place] = _cubic(flat, n_j, n_k, x, y, z)


@inner_loop
def _turned(matrix: np.ndarray, vectors: np.ndarray, row: int) -> tuple[float, float, float]:
    x, y, z = vectors[row, 0], vectors[row, 1], vectors[row, 2]
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@inner_loop
def _is_within(index: float, last: int) -> bool:
    return -_ROUNDING <= index <= last + _ROUNDING


@inner_loop
def _linear(data: np.ndarray, x: float, y: float, z: float) -> float:
    (i, next_i), (j, next_j) = _pair(x, data.shape[0]), _pair(y, data.shape[1])
    (k, next_k), total = _pair(z, data.shape[2]), 0.0
    for row, across in ((i, 1 - (x - i)), (next_i, x - i)):
        for column, along in ((j, 1 - (y - j)), (next_j, y - j)):
            line = (1 - (z - k)) * data[row, column, k] + (z - k) * data[row, column, next_k]
            total += across * along * line
    return total


@inner_loop
def _pair(index: float, length: int) -> tuple[np.uint32, np.uint32]:
    """Give the two voxels around an index. Numba checks a signed index for wrapping round."""
    return np.uint32(int(index)), np.uint32(min(int(index) + 1, length - 1))


@inner_loop
def _cubic(flat: np.ndarray, n_j: int, n_k: int, x: float, y: float, z: float) -> np.float32:
    across, along, up = _weights(x), _weights(y), _weights(z)
    corner, total = (int(x) * n_j + int(y)) * n_k + int(z), np.float32(0)
    for weight in across:
        plane = along[0] * _line(flat, corner, up) + along[1] * _line(flat, corner + n_k, up)
        plane += along[2] * _line(flat, corner + 2 * n_k, up)
        total += weight * (plane + along[3] * _line(flat, corner + 3 * n_k, up))
        corner += n_j * n_k
    return total


@inner_loop
def _line(flat: np.ndarray, first: int, weights: tuple[np.float32, ...]) -> np.float32:
    near = weights[0] * flat[np.uint64(first)] + weights[1] * flat[np.uint64(first + 1)]
    return near + (
        weights[2] * flat[np.uint64(first + 2)] + weights[3] * flat[np.uint64(first + 3)]
    )


@inner_loop
def _weights(index: float) -> tuple[np.float32, ...]:
    """Give the B-spline's weights for the four voxels around an index."""
    t = np.float32(index - int(index))
    u = _ONE - t
    first, last = u * u * u * _SIXTH, t * t * t * _SIXTH
    three, middle = np.float32(3), np.float32(2 / 3)
    return first, middle - t * t + three * last, middle - u * u + three * first, last
