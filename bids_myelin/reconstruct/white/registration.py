"""Matching a hemisphere's folds with those of fs_LR 32k, by demons on the sphere.

Only shape drives it. Were myelin to, every person would come out more like the group.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from bids_myelin.jit import kernel
from bids_myelin.reconstruct.mesh import Mesh, dot, limited, unit
from bids_myelin.reconstruct.volume.template import icbm_surface
from bids_myelin.reconstruct.white.sphere import sulcal_depth, unfold
from bids_myelin.surface import template
from bids_myelin.surface.mesh import Surface, cortex_mask, of_hemisphere
from bids_myelin.surface.resampling import barycentric

_N_LATITUDES = 360  # of the chart, whose pixels are thus finer than fs_LR's edges
_LONGEST_MOVE_RADIANS = 0.02  # about one edge of fs_LR
_PROBE_RADIANS = 0.01  # slopes are taken between points this far to either side
_GAIN = 1.5  # lengthens each damped step
_POLE = np.array([0.3, 0.5, 0.81], np.float32)  # any direction, to define east by
_NORMAL_MM = 4  # the weight of normals, which tell apart the two banks of a sulcus
_ANCHOR_MM = 12  # a vertex this far from its place in the volume weighs as one SD of depth
# Steps that smooth the features and each move, the weight of curvature, and the number of moves.
_LEVELS = ((40, 150, 0.0, 12), (10, 60, 0.3, 15), (2, 30, 0.6, 20))
_STIFFNESS_STEPS = 10  # smooth the whole warp after each move


class Registration(NamedTuple):
    """Both meshes on one unit sphere, and how well the folds agree there (Pearson's r)."""

    native: np.ndarray
    standard: np.ndarray
    agreement: float

    def to_standard(self, mesh: Mesh) -> sparse.csr_array:
        """Return the matrix that interpolates native vertices' values at the fs_LR vertices."""
        return barycentric(Surface(self.native, mesh.triangles), self.standard)

    def to_native(self, values: np.ndarray) -> np.ndarray:
        """Give each native vertex the value of the nearest fs_LR vertex."""
        return values[KDTree(self.standard).query(self.native)[1]]


def register(mesh: Mesh, white: np.ndarray, in_template: np.ndarray, side: str) -> Registration:
    """Register a white surface, given where the volume registration puts its vertices.

    Parameters
    ----------
    mesh : Mesh
        The connections of the person's mesh, of n vertices.
    white, in_template : ndarray of shape (n, 3)
        The vertices in the T1w's mm, and in the template's.
    side : {'L', 'R'}
        Which hemisphere.

    Returns
    -------
    Registration
        The person's vertices and fs_LR's, on one unit sphere.
    """
    group, triangles = icbm_surface(side)
    standard = Mesh(triangles)
    sphere = unit(template.template_surface("sphere", side).coordinates)
    theirs = np.hstack([group, _NORMAL_MM * standard.normals(group)])
    ours = np.hstack([in_template, _NORMAL_MM * mesh.normals(white, n_steps=20)])
    nearest = KDTree(theirs).query(ours, eps=1)[1]
    native = unfold(mesh, white, sphere[nearest])
    shifts = np.column_stack([np.bincount(nearest, a, len(sphere)) for a in native.T])
    counts = np.bincount(nearest, minlength=len(sphere))[:, None]
    pooled = standard.smooth(np.hstack([shifts - counts * sphere, counts]), n_steps=100)
    shifts = pooled[:, :3] / pooled[:, 3:]

    cortex = of_hemisphere(cortex_mask(), side)
    depth = np.nan_to_num(of_hemisphere(template.sulcal_depth(), side))
    fixed = np.column_stack([depth, standard.curvature(group, sigma_mm=1.5)])
    moving = np.column_stack([sulcal_depth(mesh, white), mesh.curvature(white, sigma_mm=2.5)])
    pixels = KDTree(native).query(_directions(), eps=0.5)[1]
    anchors, places = standard.smooth(group, n_steps=20), mesh.smooth(in_template, n_steps=80)
    for n_blur, n_fluid, curvature_weight, n_moves in _LEVELS:
        weights = np.array([1, curvature_weight], np.float32)
        target = _standardized(standard.smooth(fixed, n_blur), cortex) * weights
        source = mesh.smooth(moving, round(n_blur * mesh.n_vertices / len(sphere)))
        source = _standardized(source, cortex[nearest]) * weights
        target = np.hstack([target, anchors / _ANCHOR_MM])
        source = np.hstack([source, places / _ANCHOR_MM])
        trust = np.where(cortex[:, None], 1, [0, 0, 1, 1, 1]).astype(np.float32)
        chart = source.take(pixels, axis=0)
        for _ in range(n_moves):
            pooled = standard.smooth(_forces(chart, unit(sphere + shifts), target, trust), n_fluid)
            move = limited(pooled[:, :3] / pooled[:, 3:] * _GAIN, _LONGEST_MOVE_RADIANS)
            shifts = standard.smooth(unit(sphere + shifts + move) - sphere, _STIFFNESS_STEPS)
    placed = unit(sphere + shifts)
    found = _look_up(moving[:, :1].take(pixels, axis=0), placed)[:, 0]
    return Registration(native, placed, float(np.corrcoef(found[cortex], depth[cortex])[0, 1]))


def _forces(
    chart: np.ndarray, points: np.ndarray, target: np.ndarray, trust: np.ndarray
) -> np.ndarray:
    """Return each vertex's force and steepness (n, 4), whose ratio is a damped Newton step."""
    east = unit(np.cross(points, _POLE))
    errors = (target - _look_up(chart, points)) * trust
    force, steepness = np.zeros_like(points), dot(errors, errors) / (4 * _LONGEST_MOVE_RADIANS) ** 2
    for axis in (east, np.cross(points, east)):
        step = _PROBE_RADIANS * axis
        ahead, behind = _look_up(chart, unit(points + step)), _look_up(chart, unit(points - step))
        slopes = (ahead - behind) / (2 * _PROBE_RADIANS) * trust
        force += dot(errors, slopes)[:, None] * axis
        steepness += dot(slopes, slopes)
    return np.column_stack([force, steepness])


def _standardized(features: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return (features - features[chosen].mean(axis=0)) / features[chosen].std(axis=0)


def _directions() -> np.ndarray:
    """Lay a chart of latitude by longitude over the sphere."""
    down, around = np.indices((_N_LATITUDES + 1, 2 * _N_LATITUDES + 1)) * np.pi / _N_LATITUDES
    x, y = -np.sin(down) * np.cos(around), -np.sin(down) * np.sin(around)
    return np.stack([x, y, np.cos(down)], axis=-1)


def _look_up(chart: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    place = np.array([np.arccos(np.clip(z, -1, 1)), np.arctan2(y, x) + np.pi], np.float32)
    return _bilinear(chart, place * (_N_LATITUDES / np.pi))


@kernel
def _bilinear(chart: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Interpolate all of a chart's features (rows, columns, features) at once, at places (2, n)."""
    values = np.empty((places.shape[1], chart.shape[2]), np.float32)
    for point in range(len(values)):
        down, around = places[0, point], places[1, point]
        i, j = min(max(int(down), 0), len(chart) - 2), min(max(int(around), 0), chart.shape[1] - 2)
        down, around = down - np.float32(i), around - np.float32(j)
        left, right = np.uint32(j), np.uint32(j + 1)
        above, below = np.uint32(i), np.uint32(i + 1)
        for k in range(np.uint32(chart.shape[2])):
            upper, lower = chart[above, left, k], chart[below, left, k]
            upper += around * (chart[above, right, k] - upper)
            lower += around * (chart[below, right, k] - lower)
            values[point, k] = upper + down * (lower - upper)
    return values
