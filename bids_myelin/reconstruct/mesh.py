"""Closed triangle meshes: normals, curvature and smoothing."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bids_myelin.jit import inner_loop, kernel

_LEAST_WEIGHT = 1e-12  # with less, no weight is taken to reach a vertex
_MOST_CURVATURE_PER_MM = 0.4  # a radius of 2.5 mm; tighter bends count as this before smoothing
_RUN_LENGTH = 512  # of vertices that are visited in any order, and still fit the cache


class Rings(NamedTuple):
    """Each of `vertices` with its neighbours, as the `members` from one of `starts` to the next.

    Rings of one size follow each other, so that the processor foresees where each ends.
    """

    vertices: np.ndarray
    starts: np.ndarray
    members: np.ndarray


class Mesh:
    """The connections of a closed mesh, which all of a hemisphere's surfaces share.

    Its methods take `points` of shape (n, 3) in mm, and `values` of shape (n,) or (n, k).

    Parameters
    ----------
    triangles : ndarray of shape (m, 3)
        The vertices of each triangle, anticlockwise as seen from outside.
    """

    def __init__(self, triangles: np.ndarray) -> None:
        self.triangles = triangles
        self.n_vertices = n = int(triangles.max()) + 1
        self.edges = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
        links = sparse.csr_array((np.ones(triangles.size, bool), self.edges))
        self.links = links + sparse.eye_array(n, dtype=bool)  # each vertex and its neighbours
        order = np.lexsort((np.diff(self.links.indptr), np.arange(n) // _RUN_LENGTH))
        listed = self.links[order]
        self.rings = Rings(*(a.astype(np.uint32) for a in (order, listed.indptr, listed.indices)))

    @property
    def euler_number(self) -> int:
        """Vertices less edges plus triangles: 2 for a sphere, and 2 fewer for each handle."""
        n_edges = ((self.links + self.links.T).nnz - self.n_vertices) // 2
        return self.n_vertices - n_edges + len(self.triangles)

    def smooth(self, values: np.ndarray, n_steps: int = 1) -> np.ndarray:
        """Average each vertex with its neighbours, repeatedly."""
        columns = np.array(values.reshape(len(values), -1), np.float32, order="C")
        return _averaged(self.rings, columns, n_steps).reshape(values.shape)

    def average(self, values: np.ndarray, weights: np.ndarray, n_steps: int) -> np.ndarray:
        """Smooth with weights; vertices that no weight reaches get NaN."""
        total, weight = self.smooth(np.column_stack([values * weights, weights]), n_steps).T
        return total / np.where(weight > _LEAST_WEIGHT, weight, np.nan)

    def steps_for(self, points: np.ndarray, sigma_mm: float) -> int:
        """Count the steps of `smooth` that amount to a Gaussian along this surface."""
        squared = 3 * np.square(self._along_edges(points)).mean()
        return round(sigma_mm**2 / (3 / 7 * squared))  # six of seven move, in two dimensions

    def fair(self, points: np.ndarray, n_steps: int) -> np.ndarray:
        """Smooth a surface without shrinking it."""
        for _ in range(n_steps):
            once = self.smooth(points)
            points = 2 * once - self.smooth(once)
        return points

    def area_vectors(self, points: np.ndarray) -> np.ndarray:
        """Return each vertex's outward normal times its area."""
        triangles = np.ascontiguousarray(self.triangles, np.int32).view(np.uint32)
        return _area_vectors(triangles, np.ascontiguousarray(points, np.float32))

    def areas(self, points: np.ndarray) -> np.ndarray:
        """Return each vertex's area, in square mm."""
        return lengths(self.area_vectors(points))

    def normals(self, points: np.ndarray, n_steps: int = 0) -> np.ndarray:
        """Return outward unit normals (n, 3), after `n_steps` of smoothing."""
        return unit(self.smooth(self.area_vectors(points), n_steps))

    def curvature(self, points: np.ndarray, sigma_mm: float) -> np.ndarray:
        """Return the smoothed mean curvature per mm, which is positive on crowns."""
        edges, turns = map(self._along_edges, (points, self.normals(points, n_steps=1)))
        bend, squares = (np.bincount(self.edges[0], dot(a, edges)) for a in (turns, edges))
        curvature = np.clip(
            bend / (squares + 1e-9), -_MOST_CURVATURE_PER_MM, _MOST_CURVATURE_PER_MM
        )
        return self.smooth(curvature, self.steps_for(points, sigma_mm))

    def _along_edges(self, vectors: np.ndarray) -> np.ndarray:
        return vectors.take(self.edges[0], axis=0) - vectors.take(self.edges[1], axis=0)


@kernel
def _averaged(rings: Rings, values: np.ndarray, n_steps: int) -> np.ndarray:
    other, width = np.empty_like(values), values.shape[1]
    for _ in range(n_steps):
        # Each narrow case is compiled apart, without the columns that it lacks.
        if width == 1:
            _average_columns(rings, values, other, 0, 1)
        elif width == 2:
            _average_columns(rings, values, other, 0, 2)
        elif width == 3:
            _average_columns(rings, values, other, 0, 3)
        else:
            for first in range(0, width, 4):
                _average_columns(rings, values, other, min(first, width - 4), 4)
        values, other = other, values
    return values


@inner_loop
def _average_columns(
    rings: Rings, values: np.ndarray, means: np.ndarray, first: int, n_columns: int
) -> None:
    for row, vertex in enumerate(rings.vertices):
        sums, share = ring_sums(rings, row, values, first, n_columns)
        for column in range(n_columns):
            means[vertex, np.uint32(first + column)] = sums[column] * share


@inner_loop
def ring_sums(
    rings: Rings, row: int, values: np.ndarray, first: int, n_columns: int
) -> tuple[tuple[np.float32, ...], np.float32]:
    """Add up to four columns over a ring, in registers, and give one over the ring's size."""
    a = b = c = d = np.float32(0)
    start, end = rings.starts[np.uint64(row)], rings.starts[np.uint64(row + 1)]
    for link in range(np.uint64(start), np.uint64(end)):
        near = values[rings.members[link]]
        a += near[np.uint64(first)]
        b += near[np.uint64(first + 1)] if n_columns > 1 else b
        c += near[np.uint64(first + 2)] if n_columns > 2 else c
        d += near[np.uint64(first + 3)] if n_columns > 3 else d
    return (a, b, c, d), np.float32(1) / np.float32(end - start)


@kernel
def _area_vectors(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    vectors = np.zeros_like(points)
    for triangle in range(len(triangles)):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        for x, y, z in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            part = (points[b, y] - points[a, y]) * (points[c, z] - points[a, z])
            part -= (points[b, z] - points[a, z]) * (points[c, y] - points[a, y])
            for corner in (a, b, c):
                vectors[corner, x] += part * np.float32(1 / 6)
    return vectors


def limited(vectors: np.ndarray, longest: float) -> np.ndarray:
    """Shorten those of the vectors (n, 3) that are too long."""
    return vectors / np.maximum(lengths(vectors) / longest, 1)[:, None]


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiply vectors that lie along the last axis."""
    products = a * b
    return products @ np.ones(products.shape[-1], products.dtype)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Measure vectors that lie along the last axis."""
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors along the last axis to length 1; a zero vector stays zero."""
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-20)[..., None]
