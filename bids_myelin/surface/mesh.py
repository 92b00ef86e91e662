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
    axes = np.ascontiguousarray(surface.coordinates.T, dtype=float)
    corners = np.ascontiguousarray(surface.triangles.T, dtype=np.intp)
    a, b, c = (axes.take(corner, axis=1) for corner in corners)
    thirds = np.linalg.norm(np.cross(b - a, c - a, axis=0), axis=0) / 6
    return np.bincount(corners.ravel(), np.tile(thirds, 3), minlength=axes.shape[1])


def split_hemispheres(dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return views of the left and right halves of a dense map."""
    return dense[..., :N_VERTICES], dense[..., N_VERTICES:]
