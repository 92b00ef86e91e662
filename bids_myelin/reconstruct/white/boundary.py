"""The boundary between white and grey matter, as a mesh with the topology of a sphere."""

from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine
from skimage.measure import euler_number, marching_cubes

from bids_myelin.reconstruct.mesh import Mesh, limited
from bids_myelin.reconstruct.volume.image import COARSE_MM, Volume
from bids_myelin.reconstruct.volume.masks import grown, largest_part, without_holes
from bids_myelin.reconstruct.volume.template import (
    BARRED,
    FILLED,
    INNER,
    near_base,
    near_horn,
    zones,
)
from bids_myelin.reconstruct.volume.tissue import Tissue
from bids_myelin.reconstruct.white.lookalikes import foreign, horn, sulci, ventricles
from bids_myelin.reconstruct.white.topology import make_ball

_SIDE_MM = 1.2  # past the blur of the boundary, and within the thinnest cortex
_BENEATH_MM = 0.8  # from the solid's surface to within its outermost voxel
_BESIDE_HORN = 0.1  # the share of horn around a vertex, so that its neighbours count too
_SHARPENING = 0.4  # restores the thin blades that partial volume dims
_FLUID_LEVEL = 1.3  # of the grey matter's T2w; the ventricles are brighter
_LEAST_EVIDENCE = 0.01  # for a filled hole, which must count as solid
_CUBES_LEVEL = 0.1  # so low that the cubes join voxels at a corner, as the solid's topology does
_N_MOVES, _GAIN_MM = 12, 1.5  # of a vertex, and its move for an error of one grey-white contrast
_LONGEST_MOVE_MM, _MOST_MOVED_MM = 0.4, 2  # of a vertex, at a time and in all
# In grey-white contrasts: the fall that counts as a full edge, and the most that cortex explains.
_FULL_EDGE, _DEEPEST_FALL = 0.3, 1.4


class WhiteMatter(NamedTuple):
    """A hemisphere's white matter, as masks on a 1 mm grid.

    Attributes
    ----------
    solid : Volume
        The white matter with all that it encloses.
    horn : Volume
        The ventricle's occipital horn, which is part of the solid.
    n_handles : int
        The number of handles that were mended.
    """

    solid: Volume
    horn: Volume
    n_handles: int


def white_matter(tissue: Tissue, positions: np.ndarray, hemisphere: str) -> WhiteMatter:
    """Cut one hemisphere's white matter out, fill it, and make it a ball.

    Parameters
    ----------
    tissue : Tissue
        The classified scans.
    positions : ndarray of shape (3, ...)
        The template's mm for each coarse voxel.
    hemisphere : {'L', 'R'}
        Which hemisphere.

    Returns
    -------
    WhiteMatter
        The ball, and what was found on the way.
    """
    whole = tissue.whiteness
    coarse = whole.coarse(COARSE_MM)
    box = zones(hemisphere).at(np.moveaxis(positions, 0, -1), order=0) != BARRED
    grid = whole.cropped(coarse.like(box.astype(np.float32)).refined(whole) > 0, margin=3)
    points = np.stack([coarse.like(axis).refined(grid) for axis in positions], axis=-1)
    zone = zones(hemisphere).at(points, order=0)
    t1w, t2w = (image.on(grid, order=0) for image in (tissue.t1w, tissue.t2w))
    soft = grid.blurred(sigma_mm=0.55)
    bounded = soft.like(np.clip(soft.data, 0, 1))
    detail = bounded.data - bounded.blurred(sigma_mm=1.2).data
    evidence = 2 * (soft.data + _SHARPENING * detail) - 1
    is_deep, at_horn = zone == FILLED, near_horn(points, hemisphere)
    evidence[zone == BARRED] = -1
    evidence[foreign(evidence, t1w, t2w, is_deep, near_base(points) & (zone < INNER))] = -1
    # A ventricle's horn is filled, since its thin wall can open to a sulcus.
    may_fill = (zone >= INNER) | at_horn
    wet = (t2w.data > _FLUID_LEVEL * tissue.t2w_levels.grey) & may_fill
    in_horn = horn(wet, grid.data, t1w.data, is_deep, at_horn)
    filled = is_deep | (ventricles(wet, is_deep) & may_fill) | in_horn
    evidence[filled | (at_horn & ~sulci((grid.data < 0.5) & ~filled))] = 1
    solid = without_holes(largest_part(evidence > 0))
    evidence = np.where(solid, np.maximum(evidence, _LEAST_EVIDENCE), -np.abs(evidence))
    evidence[grown(solid, n_voxels=-2)] = 1
    n_handles = 1 - int(euler_number(solid, connectivity=3))
    return WhiteMatter(grid.like(make_ball(evidence)), grid.like(in_horn), n_handles)


def mesh_of(solid: Volume) -> tuple[Mesh, np.ndarray]:
    """Wrap a solid in a mesh whose normals point outwards.

    Parameters
    ----------
    solid : Volume
        A mask.

    Returns
    -------
    mesh : Mesh
        The connections.
    points : ndarray of shape (n, 3)
        The vertices, in mm.
    """
    corners, triangles, *_ = marching_cubes(np.pad(solid.data, 1).astype(np.float32), _CUBES_LEVEL)
    whole = np.round(corners)
    corners = np.where(np.abs(corners - whole) < 1e-3, whole, np.floor(corners) + 0.5) - 1
    points = apply_affine(solid.affine, corners).astype(np.float32)
    a, b, c = (points - points.mean(axis=0))[triangles.T]
    is_outward = np.sum(a * np.cross(b, c)) > 0
    mesh = Mesh(np.ascontiguousarray(triangles if is_outward else triangles[:, ::-1]))
    return mesh, mesh.fair(points, n_steps=4)


def rests_on_filling(
    mesh: Mesh, points: np.ndarray, in_horn: Volume, in_template: Volume, side: str
) -> tuple[np.ndarray, np.ndarray]:
    """Say where the surface lies on what was filled in, with no white matter between.

    The scans show no boundary there, and a search would find the putamen's or the ventricle's.

    Parameters
    ----------
    mesh : Mesh
        The connections of the person's mesh, of n vertices.
    points : ndarray of shape (n, 3)
        The vertices around the solid, in mm.
    in_horn : Volume
        The occipital horn, as a mask.
    in_template : Volume
        The template's mm, as vectors.
    side : {'L', 'R'}
        Which hemisphere.

    Returns
    -------
    on_nuclei, on_horn : ndarray of bool, shape (n,)
        The vertices on the template's filling, and those on or beside the horn.
    """
    beneath = points - _BENEATH_MM * mesh.normals(points, n_steps=2)
    on_nuclei = zones(side).at(in_template.vectors_at(beneath), order=0) == FILLED
    return on_nuclei, mesh.smooth(in_horn.at(beneath), n_steps=2) > _BESIDE_HORN


def place_white(mesh: Mesh, points: np.ndarray, tissue: Tissue) -> np.ndarray:
    """Move each vertex to where the T1w is halfway between its values on the two sides.

    That place depends on no threshold, and so not on how much myelin the cortex has.

    Parameters
    ----------
    mesh : Mesh
        The connections of the person's mesh, of n vertices.
    points : ndarray of shape (n, 3)
        Where the vertices start, in mm.
    tissue : Tissue
        The classified scans.

    Returns
    -------
    ndarray of shape (n, 3)
        The moved vertices, in mm.
    """
    start, t1w, usual = points, tissue.dry_t1w.spline(), 1 - tissue.t1w_levels.grey
    for _ in range(_N_MOVES):
        normals = mesh.normals(points, n_steps=2)
        inner, here, outer = t1w.along(points, normals, np.array([-_SIDE_MM, 0, _SIDE_MM])).T
        inner, outer = mesh.smooth(np.column_stack([inner, outer]), n_steps=8).T
        # Bone beyond very thin cortex would draw the vertex outwards.
        outer = np.maximum(outer, 1 - _DEEPEST_FALL * usual)
        is_edge = np.clip((inner - outer) / (_FULL_EDGE * usual), 0, 1)
        move = (here - (inner + outer) / 2) / usual * _GAIN_MM
        move = np.clip(move, -_LONGEST_MOVE_MM, _LONGEST_MOVE_MM) * is_edge
        points = points + mesh.smooth(move)[:, None] * normals
        points = mesh.fair(start + limited(points - start, _MOST_MOVED_MM), n_steps=2)
    return points
