"""The volume template, which says where to look and never what a value is."""

from functools import cache

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine

from bids_myelin.reconstruct.mesh import Mesh, dot
from bids_myelin.reconstruct.volume.image import Volume, enclosed
from bids_myelin.reconstruct.volume.linear import AFFINE, fit_transform, same_contrast
from bids_myelin.reconstruct.volume.masks import distances_to, grown, largest_part
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.mesh import Surface, cortex_mask, of_hemisphere, package_file
from bids_myelin.surface.template import template_surface

BARRED, OPEN, INNER, FILLED = range(4)
_OVER_NUCLEI = ("PoI1", "PoI2", "MI", "AAIC", "Ig", "Pir", "pOFC")
BRAIN_OUTLINE, BRAIN_TISSUE = 0.1, 0.2  # the template's T1w at the brain's edge, and just within
_SKULL_BASE_MM = -8  # the height below which no bone parts the brain from fat
_BASE_BACK_MM = -30  # behind this the cerebellum lies under the cortex, which also grows thin
_MARGIN_MM = 8  # how far a gyrus may stand beyond the template's brain
_SIDE_MM = 1.5  # from the white surface to points that are plainly white, or plainly grey
_VERTEX_STRIDE = 8  # an affine fit needs only a sample
_BOX_PAST_MIDLINE_MM, _WHITE_PAST_MIDLINE_MM = 4, 1.5  # how far a hemisphere may cross over
_WALL_SLACK_MM = 1  # a gyrus may be this much nearer the medial wall than the group's cortex
_CLEAR_OF_WALL_MM = 5  # beyond the template's brain, it must be this much further from the wall
_AT_WALL_MM = 2  # what is this much nearer the wall than the cortex is filled
_WHITE_SHARE = 0.7  # with less, a deep voxel is ventricle or nucleus
_DEEP_MM, _FILLED_MM, _INNER_MM = 4, 3, 1  # the depth beneath the cortex at which each part starts
_INSULA_REACH_MM, _INSULA_SLACK_MM = 6, 0.5  # filled: this near it, and no nearer other cortex
_EDGE_DEPTHS_MM = np.arange(-1, 3.6, 0.25)  # from the group's surface, to seek the template's
_CAPSULE_LEVEL = 0.69  # the template's T1w between the extreme capsule's and the insula's
_UNDER_EDGE_MM = 0.5  # the filling stops this short of that edge
_HORN_ENDS_MM, _HORN_RADIUS_MM = np.array([[30, -52, 5], [19, -84, 5]]), 10  # of the right one
_REACH_MM = 12  # how far a person's gyrus may stand out from the group's


@cache
def icbm(kind: str) -> Volume:
    """Read an image of the ICBM 2009a brain from nilearn's files.

    nilearn's own loaders give the same values, but take ten times as long to import as this to run.

    Parameters
    ----------
    kind : {'t1', 'gm', 'wm'}
        The T1w image, or the share of grey or of white matter.

    Returns
    -------
    Volume
        On a 1 mm grid, scaled from 0 to 1. It is cached, so do not change it.
    """
    name = f"nilearn/datasets/data/mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz"
    image = nib.Nifti1Image.from_filename(package_file("nilearn", name))
    data = np.ascontiguousarray(image.dataobj, np.float32)
    return Volume(data / data.max(), image.affine)


@cache
def icbm_surface(hemisphere: str) -> Surface:
    """Return HCP's group white surface, moved from the older MNI152 brain to ICBM 2009a."""
    white, triangles = template_surface("white", hemisphere)
    normals = Mesh(triangles).normals(white)
    points = np.vstack([(white + mm * normals)[::_VERTEX_STRIDE] for mm in (-_SIDE_MM, _SIDE_MM)])
    is_white = np.repeat([1.0, 0.0], len(points) // 2)
    fit = fit_transform(points, icbm("wm"), same_contrast(is_white), np.eye(4), AFFINE)
    return Surface(apply_affine(fit.transform, white), triangles)


@cache
def zones(hemisphere: str) -> Volume:
    """Label where a hemisphere's white surface must not, may, usually does and must reach."""
    white, brain = icbm_surface(hemisphere), icbm("t1")
    x = brain.affine[0, 0] * np.arange(len(brain.data)) + brain.affine[0, 3]
    side = (x * (1 if hemisphere == "R" else -1))[:, None, None]
    grid = brain.cropped((brain.data > 0) & (side > -_BOX_PAST_MIDLINE_MM), _MARGIN_MM)
    inside = enclosed(white, grid)
    cortex = of_hemisphere(cortex_mask(), hemisphere)
    to_cortex, to_wall = (_distances(white.coordinates[part], grid) for part in (cortex, ~cortex))
    own_side = np.broadcast_to(side > -_WHITE_PAST_MIDLINE_MM, brain.data.shape)
    own_side = brain.like(own_side.astype("u1")).on(grid).data > 0
    allowed = inside | ((to_cortex < _REACH_MM) & (to_cortex < to_wall + _WALL_SLACK_MM) & own_side)
    # Wide sulci leave gyri standing beyond the warped brain. Bone keeps the scalp apart from them,
    # but at the skull's base nerves and vessels would lead into fat.
    above_base = grid.affine[2, 3] + np.arange(inside.shape[2]) > _SKULL_BASE_MM
    in_brain = grid.data > BRAIN_OUTLINE
    beyond = ~in_brain & grown(in_brain, _MARGIN_MM) & own_side & above_base
    in_reach = (to_cortex < _REACH_MM + _MARGIN_MM) & (to_cortex + _CLEAR_OF_WALL_MM < to_wall)
    allowed |= beyond & in_reach
    # Ventricles and deep nuclei are what is not white matter, well away from the cortex.
    not_white = icbm("wm").on(grid).data < _WHITE_SHARE
    deep = grown(largest_part(inside & not_white & (to_cortex > _DEEP_MM)), n_voxels=3)
    filled = inside & ((deep & (to_cortex > _FILLED_MM)) | (to_wall + _AT_WALL_MM < to_cortex))
    # Less than a voxel of white matter parts the nuclei from the insula, which varies little.
    names = [f"{hemisphere}_{area}_ROI" for area in _OVER_NUCLEI]
    insula = of_hemisphere(glasser().paint(names, np.ones(len(names))) == 1, hemisphere)
    inner, to_insula = inside & (to_cortex > _INNER_MM), _distances(white.coordinates[insula], grid)
    at_insula = to_insula < np.minimum(to_cortex + _INSULA_SLACK_MM, _INSULA_REACH_MM)
    filled |= at_insula & enclosed(_under_edge(white), grid)
    labels = np.select([filled, inner, allowed], [FILLED, INNER, OPEN], BARRED)
    return grid.like(labels.astype(np.uint8))


def near_base(points: np.ndarray) -> np.ndarray:
    """Say which of the template's points (..., 3) lie at the orbits or temporal poles."""
    return (points[..., 2] < _SKULL_BASE_MM) & (points[..., 1] > _BASE_BACK_MM)


def near_horn(points: np.ndarray, hemisphere: str) -> np.ndarray:
    """Say which of the template's points (..., 3) can lie in a person's occipital horn."""
    first, last = (_HORN_ENDS_MM * (1 if hemisphere == "R" else -1, 1, 1)).astype(np.float32)
    offsets, axis = points - first, last - first
    offsets -= np.clip(offsets @ axis / (axis @ axis), 0, 1)[..., None] * axis
    return dot(offsets, offsets) < _HORN_RADIUS_MM**2


def _under_edge(white: Surface) -> Surface:
    """Move the group's surface to the template's outermost white matter, which may be faint."""
    mesh = Mesh(white.triangles)
    normals = mesh.normals(white.coordinates, n_steps=2)
    rays = icbm("t1").spline().along(white.coordinates, normals, _EDGE_DEPTHS_MM)
    is_white = mesh.smooth(rays) > _CAPSULE_LEVEL
    edges = np.where(is_white, _EDGE_DEPTHS_MM, _EDGE_DEPTHS_MM[0]).max(axis=1)
    depths = mesh.smooth(edges, n_steps=2) - _UNDER_EDGE_MM
    return Surface(white.coordinates + depths[:, None] * normals, white.triangles)


def _distances(points: np.ndarray, grid: Volume) -> np.ndarray:
    marked = np.zeros(grid.data.shape, bool)
    marked.flat[grid.cells(points)] = True
    return distances_to(marked)
