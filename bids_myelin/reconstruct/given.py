"""Starting from surfaces and a registration that another program made.

They take the place of `hemisphere.reconstruct`. All that follows is the engine's own.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from bids_myelin.reconstruct.checks import Checks
from bids_myelin.reconstruct.hemisphere import NORMAL_STEPS, Cortex
from bids_myelin.reconstruct.layers.fit import refine_layers
from bids_myelin.reconstruct.layers.model import THICKNESS
from bids_myelin.reconstruct.layers.priors import first_priors
from bids_myelin.reconstruct.layers.profiles import sample_profiles
from bids_myelin.reconstruct.mesh import Mesh, dot, unit
from bids_myelin.reconstruct.volume.head import Head
from bids_myelin.reconstruct.volume.image import COARSE_MM, Volume
from bids_myelin.reconstruct.volume.linear import RIGID, Fit, fit_transform, same_contrast
from bids_myelin.reconstruct.volume.template import icbm_surface
from bids_myelin.reconstruct.white.registration import Registration
from bids_myelin.reconstruct.white.sphere import sulcal_depth
from bids_myelin.surface import template
from bids_myelin.surface.mesh import cortex_mask, of_hemisphere

_VERTEX_STRIDE, _VOXEL_STRIDE = 10, 200  # six parameters need only a sample
_ROUGH_MM = 2  # the SD of the blur for a first fit, which may start some mm from its goal
_ROUGH_REACH_MM, _REACH_MM = 3, 1.5  # to either side of the white surface, in the two fits
_SIDE_MM = 1  # from the white surface to points that should be white, and grey
_NO_CORTEX_MM = 0.1  # FreeSurfer lays the pial surface on the white one where it finds no cortex
_THICKNESS_RANGE_MM = (1.5, 4.5)  # of the fit's start, which must be clear of the fit's limits
_MESH_FAULT = "The given surface is not closed like a sphere. Make the surfaces again."


class GivenSide(NamedTuple):
    """One hemisphere's n vertices, and their registration.

    Attributes
    ----------
    triangles : ndarray of shape (m, 3)
        Which all three surfaces share.
    white, pial : ndarray of shape (n, 3)
        In mm.
    sphere, standard : ndarray of shapes (n, 3) and (32492, 3)
        The person's vertices and fs_LR's, on one sphere around the origin.
    """

    triangles: np.ndarray
    white: np.ndarray
    pial: np.ndarray
    sphere: np.ndarray
    standard: np.ndarray


class Given(NamedTuple):
    """Surfaces for L and R, and the T1-weighted image that they were made on, in its mm.

    That `image` only shows where the surfaces lie in the raw scan. No value comes from it.
    """

    image: Volume
    sides: Mapping[str, GivenSide]


def place(given: Given, head: Head, checks: Checks) -> np.ndarray:
    """Align the surfaces' own image with the raw T1w.

    That image may be the same scan, a mean of several, or a template of the person's sessions.
    The surfaces themselves do not steer the fit, so it cannot hide that they miss their image.

    Parameters
    ----------
    given : Given
        The surfaces and their image.
    head : Head
        The visit's scans and tissue.
    checks : Checks
        Gains how far the surfaces had to move.

    Returns
    -------
    ndarray of shape (4, 4)
        The rigid matrix from the surfaces' mm to the T1w's.
    """
    rows = [_landmarks(side, name) for name, side in given.sides.items()]
    white, normals, in_template = map(np.vstack, zip(*rows, strict=True))
    images = given.image.around(np.vstack([white - 15, white + 15])), head.t1w

    def fit(theirs: Volume, ours: Volume, reach_mm: float, start: np.ndarray) -> Fit:
        points = np.vstack([white + mm * normals for mm in (-reach_mm, 0, reach_mm)])
        misfit = same_contrast(_unshaded(theirs.at(points)))
        return fit_transform(points, ours, lambda seen: misfit(_unshaded(seen)), start, RIGID)

    theirs, ours = (image.coarse(COARSE_MM).blurred(_ROUGH_MM) for image in images)
    starts = np.eye(4), _rigid_fit(white, _from_template(head, in_template))
    rough = [fit(theirs, ours, _ROUGH_REACH_MM, start) for start in starts]
    best = max(rough, key=lambda each: each.explained).transform
    transform = fit(images[0].denoised(), images[1].denoised(), _REACH_MM, best).transform
    moved = np.linalg.norm(apply_affine(transform, white) - white, axis=1)
    checks.require("SurfacesMovedMm", moved.mean())
    return transform


def adopt(given: Given, transform: np.ndarray, head: Head, side: str, checks: Checks) -> Cortex:
    """Check one hemisphere's given surfaces against the scan, and fit the layers from them.

    Parameters
    ----------
    given : Given
        The surfaces.
    transform : ndarray of shape (4, 4)
        What `place` found.
    head : Head
        The visit's scans and tissue.
    side : {'L', 'R'}
        Which hemisphere.
    checks : Checks
        Gains the measures and warnings.

    Returns
    -------
    Cortex
        The given mesh in the T1w's mm, with a first fit of the layers.
    """
    triangles, white, pial, sphere, standard = given.sides[side]
    white, pial = (apply_affine(transform, each).astype(np.float32) for each in (white, pial))
    mesh = Mesh(triangles)
    checks.require("EulerNumber", mesh.euler_number, _MESH_FAULT)
    volume_ml = dot(mesh.area_vectors(white), white - white.mean(axis=0)).sum() / 3 / 1000
    if volume_ml < 0:  # a mirrored frame turns the triangles inside out
        mesh = Mesh(np.ascontiguousarray(triangles[:, ::-1]))
    normals = mesh.normals(white, NORMAL_STEPS)
    registration = Registration(unit(sphere), unit(standard), agreement=np.nan)
    standard_cortex = of_hemisphere(cortex_mask(), side)
    is_cortex = registration.to_native(standard_cortex)
    inner, outer = (head.t1w.at(white + mm * normals) for mm in (-_SIDE_MM, _SIDE_MM))
    checks.require("OnBoundary", np.mean((inner > outer)[is_cortex]))
    checks.require("WhiteMatterMl", abs(volume_ml))

    # On fs_LR's coarser mesh this is far quicker than the engine's FoldAgreement, and reads lower.
    standard_mesh = Mesh(template.template_surface("sphere", side).triangles)
    depth = sulcal_depth(standard_mesh, registration.to_standard(mesh) @ white)
    depths = np.stack([depth, of_hemisphere(template.sulcal_depth(), side)])
    registration = registration._replace(agreement=np.corrcoef(depths[:, standard_cortex])[0, 1])
    checks.require("GivenFoldAgreement", registration.agreement)
    is_cortex &= np.linalg.norm(pial - white, axis=1) > _NO_CORTEX_MM
    checks.require("AreaCm2", mesh.areas(white)[is_cortex].sum() / 100)

    priors = first_priors(head)
    start = np.tile(priors.means, (mesh.n_vertices, 1))
    start[:, THICKNESS] = np.clip(dot(pial - white, normals), *_THICKNESS_RANGE_MM)
    profiles = sample_profiles(head, mesh, white, normals)
    layers = refine_layers(mesh, profiles, start, priors, n_rounds=2)
    nowhere = np.zeros_like(is_cortex)
    return Cortex(side, mesh, white, normals, layers, is_cortex, nowhere, registration, True)


def _landmarks(given: GivenSide, side: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sample the white surface, with its normals and its counterparts in the template."""
    chosen = np.flatnonzero(of_hemisphere(cortex_mask(), side))[::_VERTEX_STRIDE]
    tree = KDTree(unit(given.sphere), balanced_tree=False)
    nearest = tree.query(unit(given.standard[chosen]))[1]
    normals = Mesh(given.triangles).normals(given.white)
    return given.white[nearest], normals[nearest], icbm_surface(side).coordinates[chosen]


def _from_template(head: Head, points: np.ndarray) -> np.ndarray:
    """Bring the template's points into the head, by the affine part of its warp."""
    brain = head.brain.positions(head.brain.data, _VOXEL_STRIDE)
    known = np.column_stack([head.in_template.vectors_at(brain), np.ones(len(brain))])
    matrix = np.linalg.lstsq(known, brain)[0]
    return points @ matrix[:3] + matrix[3]


def _rigid_fit(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    start, end = source.mean(axis=0), target.mean(axis=0)
    turn = Rotation.align_vectors(target - end, source - start)[0].as_matrix()
    return from_matvec(turn, end - turn @ start)


def _unshaded(values: np.ndarray) -> np.ndarray:
    """Divide each vertex's three samples by their mean, as only one image may have shading."""
    samples = np.maximum(values.reshape(3, -1), 0) + 1e-9
    return (samples / samples.mean(axis=0)).ravel()
