"""The fs_LR 32k mesh, and the areas of its vertices.

A dense map is a flat array of `N_DENSE` values, left hemisphere first, NaN where there is none.
"""

from typing import NamedTuple

import numpy as np

HEMISPHERES = ("L", "R")
N_VERTICES = 32_492
N_DENSE = 2 * N_VERTICES


class Surface(NamedTuple):
    """One hemisphere: coordinates (n, 3) in mm, and triangles (m, 3) that index them."""

    coordinates: np.ndarray
    triangles: np.ndarray


def vertex_areas(surface: Surface) -> np.ndarray:
    """Give each vertex a third of its triangles' area, in square mm, as Workbench does.

    >>> vertex_areas(Surface(np.array([[0, 0, 0], [3, 0, 0], [0, 2, 0]]), np.array([[0, 1, 2]])))
    array([1., 1., 1.])
    """
    points = surface.coordinates
    corners = np.ascontiguousarray(surface.triangles.T, dtype=np.intp)
    a, b, c = (points.take(corner, axis=0) for corner in corners)
    normals = np.cross(b - a, c - a)
    thirds = np.sqrt(np.einsum("ij,ij->i", normals, normals), dtype=float) / 6
    return np.sum(
        [np.bincount(corner, thirds, minlength=len(points)) for corner in corners], axis=0
    )


def split_hemispheres(dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return views of the left and right halves of a dense map."""
    return dense[..., :N_VERTICES], dense[..., N_VERTICES:]
