"""The steps on the surface: from classified tissue to one hemisphere's maps on fs_LR 32k."""

from typing import NamedTuple

import numpy as np

from bids_myelin.participant.builtin.checks import Checks
from bids_myelin.participant.builtin.head import Head
from bids_myelin.participant.builtin.layers import white_offsets
from bids_myelin.participant.builtin.mesh import Mesh
from bids_myelin.participant.builtin.pial import cortical_thickness
from bids_myelin.participant.builtin.registration import Registration, register
from bids_myelin.participant.builtin.sampling import ribbon_ratio
from bids_myelin.participant.builtin.sphere import folded_share
from bids_myelin.participant.builtin.template import icbm_surface, of_hemisphere
from bids_myelin.participant.builtin.white import mesh_of, place_white, white_matter
from bids_myelin.surface.template import cortex_mask

_LEAST_USED = 0.15  # of the samples around a vertex, for it to have a value
_MOST_STRAYED_MM = 15


class Cortex(NamedTuple):
    """A person's own surfaces, on a mesh with about one vertex per square mm."""

    side: str
    mesh: Mesh
    white: np.ndarray
    pial: np.ndarray
    thickness: np.ndarray
    is_cortex: np.ndarray
    registration: Registration


class Sampled(NamedTuple):
    """A hemisphere at the vertices of fs_LR 32k. The ratio is NaN where it cannot be measured."""

    white: np.ndarray
    pial: np.ndarray
    thickness: np.ndarray
    raw: np.ndarray
    smoothed: np.ndarray


def reconstruct(head: Head, side: str, checks: Checks) -> Cortex:
    """Find and register the surfaces of hemisphere L or R, or refuse them with the cause."""
    solid, n_handles = white_matter(head.tissue, head.in_template.data, side)
    checks.require("WhiteMatterMl", np.count_nonzero(solid.data) / 1000)
    checks.require("Handles", n_handles)
    mesh, white = mesh_of(solid)
    checks.require("EulerNumber", mesh.euler_number)
    white = place_white(mesh, white, head.tissue)
    voxel_mm = np.array([scan.voxel_mm.mean() for scan in (head.t1w, head.t2w)])
    for _ in range(2):
        normals = mesh.normals(white, 4)
        offsets = white_offsets(mesh, white, normals, head.tissue, voxel_mm)
        white = mesh.fair(white + offsets[:, None] * normals, 2)
    registration = register(mesh, white, head.in_template.vectors_at(white), side)
    checks.require("FoldedShare", folded_share(mesh, registration.native))
    checks.require("FoldAgreement", registration.agreement)
    is_cortex = registration.to_native(of_hemisphere(cortex_mask(), side))
    normals = mesh.normals(white, 4)
    thickness = cortical_thickness(mesh, white, normals, solid, head.tissue)
    pial = mesh.fair(white + (thickness * mesh.smooth(is_cortex, 2))[:, None] * normals, 2)
    areas = np.linalg.norm(mesh.area_vectors(white), axis=1)
    checks.require("AreaCm2", areas[is_cortex].sum() / 100)
    checks.require("ThicknessMm", np.median(thickness[is_cortex]))
    return Cortex(side, mesh, white, pial, thickness, is_cortex, registration)


def measure(head: Head, cortex: Cortex, checks: Checks) -> Sampled:
    """Sample the ratio on the person's own mesh, and carry it over to fs_LR."""
    side, mesh, white, pial, thickness, is_cortex, registration = cortex
    raw, smoothed, used = ribbon_ratio(head, mesh, white, pial, is_cortex)
    to_standard = registration.to_standard(mesh)
    around = to_standard @ np.nan_to_num(mesh.average(used, is_cortex, 6))
    # Where cortex is missing, the registration borrows some from far away.
    group, triangles = icbm_surface(side)
    strayed = np.linalg.norm(head.in_template.vectors_at(to_standard @ white) - group, axis=1)
    is_sound = (around > _LEAST_USED) & (Mesh(triangles).smooth(strayed, 10) < _MOST_STRAYED_MM)
    raw, smoothed = (np.where(is_sound, to_standard @ a, np.nan) for a in (raw, smoothed))
    checks.require("Coverage", np.isfinite(raw[of_hemisphere(cortex_mask(), side)]).mean())
    return Sampled(to_standard @ white, to_standard @ pial, to_standard @ thickness, raw, smoothed)
