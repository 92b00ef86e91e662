"""The steps on the surface: from classified tissue to one hemisphere's maps on fs_LR 32k."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bids_myelin.reconstruct.checks import Checks
from bids_myelin.reconstruct.layers.fit import Layers, refine_layers
from bids_myelin.reconstruct.layers.model import INNER
from bids_myelin.reconstruct.layers.pial import pial_depths, thickness_between
from bids_myelin.reconstruct.layers.priors import Priors, first_priors
from bids_myelin.reconstruct.layers.profiles import sample_profiles
from bids_myelin.reconstruct.layers.ratio import outside_brain, ribbon_ratio
from bids_myelin.reconstruct.layers.search import search_layers
from bids_myelin.reconstruct.mesh import Mesh
from bids_myelin.reconstruct.volume.head import Head
from bids_myelin.reconstruct.volume.template import icbm_surface
from bids_myelin.reconstruct.white.boundary import (
    mesh_of,
    place_white,
    rests_on_filling,
    white_matter,
)
from bids_myelin.reconstruct.white.registration import Registration, register
from bids_myelin.reconstruct.white.sphere import folded_share
from bids_myelin.surface import resampling
from bids_myelin.surface.mesh import Surface, cortex_mask, of_hemisphere, vertex_areas

_LEAST_TRUST = 0.15  # around a vertex, for it to have a value
_MOST_STRAYED_MM = 15  # between the surface and the volume registration, for the same
NORMAL_STEPS = 4  # of smoothing, for the normals along which layers are measured


class Cortex(NamedTuple):
    """A person's registered mesh, of about one vertex per square mm, with a first fit of layers.

    The layers' depths are measured from `base` along `normals`. Vertices `on_horn` have the
    ventricle where the fit expects white matter. If `is_given`, another program made the
    registration. It is then trusted, and its sphere has no folds to upset resampling by area.
    """

    side: str
    mesh: Mesh
    base: np.ndarray
    normals: np.ndarray
    layers: Layers
    is_cortex: np.ndarray
    on_horn: np.ndarray
    registration: Registration
    is_given: bool = False


class Measured(NamedTuple):
    """A hemisphere's own surfaces, and its maps at the vertices of fs_LR 32k.

    Ratio and thickness are NaN where they cannot be measured.
    """

    own_white: Surface
    own_pial: Surface
    white: Surface
    pial: np.ndarray
    raw: np.ndarray
    smoothed: np.ndarray
    thickness: np.ndarray

    def surface_at(self, depth: float) -> Surface:
        """Return the fs_LR surface that lies this share of the way from white to pial."""
        white, triangles = self.white
        return Surface(white + depth * (self.pial - white), triangles)


def reconstruct(head: Head, side: str, checks: Checks) -> Cortex:
    """Find and register the white surface of hemisphere L or R, or refuse it with the cause.

    Parameters
    ----------
    head : Head
        The visit's scans and tissue.
    side : {'L', 'R'}
        Which hemisphere.
    checks : Checks
        Gains the measures and warnings.

    Returns
    -------
    Cortex
        The registered mesh, with a first fit of the layers.
    """
    solid, horn, n_handles = white_matter(head.tissue, head.in_template.data, side)
    checks.require("WhiteMatterMl", np.count_nonzero(solid.data) / 1000)
    checks.require("Handles", n_handles)
    mesh, base = mesh_of(solid)
    checks.require("EulerNumber", mesh.euler_number)
    on_nuclei, on_horn = rests_on_filling(mesh, base, horn, head.in_template, side)
    freedom, priors = mesh.smooth(~(on_nuclei | on_horn), n_steps=2), first_priors(head)
    base += freedom[:, None] * (place_white(mesh, base, head.tissue) - base)
    normals = mesh.normals(base, NORMAL_STEPS)
    found = search_layers(mesh, sample_profiles(head, mesh, base, normals), priors)
    base, found[:, INNER] = _moved(mesh, base, normals, freedom * found[:, INNER]), 0
    normals = mesh.normals(base, NORMAL_STEPS)
    profiles = sample_profiles(head, mesh, base, normals)
    layers = refine_layers(mesh, profiles, found, priors, n_rounds=2)
    registration = register(mesh, base, head.in_template.vectors_at(base), side)
    checks.require("FoldedShare", folded_share(mesh, registration.native))
    checks.require("FoldAgreement", registration.agreement)
    is_cortex = registration.to_native(of_hemisphere(cortex_mask(), side))
    checks.require("AreaCm2", mesh.areas(base)[is_cortex].sum() / 100)
    return Cortex(side, mesh, base, normals, layers, is_cortex, on_horn, registration)


def measure(head: Head, cortex: Cortex, priors: Priors, checks: Checks) -> Measured:
    """Finish the fit on the person's own mesh, and carry its results over to fs_LR.

    Parameters
    ----------
    head : Head
        The visit's scans and tissue.
    cortex : Cortex
        What `reconstruct` found.
    priors : Priors
        What `calibrate` found.
    checks : Checks
        Gains the measures and warnings.

    Returns
    -------
    Measured
        Surfaces in the T1w's mm, and maps of shape (32492,).
    """
    side, mesh, base, normals, layers, is_cortex, on_horn, registration, _ = cortex
    layers = refine_layers(mesh, layers.profiles, layers.found, priors, n_rounds=4)
    white, usual = _moved(mesh, base, normals, layers.found[:, INNER]), first_priors(head)
    normals = mesh.normals(white, NORMAL_STEPS)
    depths = pial_depths(mesh, white, normals, layers, head.tissue, usual)
    # More fairing would round off the crowns, and open closed sulci.
    outer, pial = (
        _moved(mesh, white, normals, depths * taper, n_steps=1)
        for taper in (1, mesh.smooth(is_cortex, n_steps=2))
    )
    thickness = mesh.smooth(thickness_between(mesh, white, outer))
    checks.require("ThicknessMm", np.median(thickness[is_cortex]))
    middle = (white + pial) / 2
    is_astray = on_horn | outside_brain(mesh, middle, head.tissue)
    raw, smoothed, trust = ribbon_ratio(mesh, middle, layers, usual, is_cortex & ~is_astray)
    to_standard = registration.to_standard(mesh)
    around = to_standard @ np.nan_to_num(mesh.average(trust, is_cortex, n_steps=6))
    # Where cortex is missing, the registration borrows some from far away.
    group, triangles = icbm_surface(side)
    strayed = np.linalg.norm(head.in_template.vectors_at(to_standard @ white) - group, axis=1)
    is_near = Mesh(triangles).smooth(strayed, n_steps=10) < _MOST_STRAYED_MM
    is_sound = (around > _LEAST_TRUST) & (is_near | cortex.is_given)
    is_sound &= to_standard @ is_astray < 0.5
    resample = _by_area(cortex, middle, to_standard) if cortex.is_given else to_standard
    maps = [np.where(is_sound, resample @ a, np.nan) for a in (raw, smoothed, thickness)]
    checks.require("Coverage", np.isfinite(maps[0][of_hemisphere(cortex_mask(), side)]).mean())
    own_white, own_pial = Surface(white, mesh.triangles), Surface(pial, mesh.triangles)
    white, pial = to_standard @ white, to_standard @ pial
    return Measured(own_white, own_pial, Surface(white, triangles), pial, *maps)


def _by_area(cortex: Cortex, middle: np.ndarray, to_standard: sparse.csr_array) -> sparse.csr_array:
    triangles, registration = icbm_surface(cortex.side).triangles, cortex.registration
    back = resampling.barycentric(Surface(registration.standard, triangles), registration.native)
    old, new = Surface(middle, cortex.mesh.triangles), Surface(to_standard @ middle, triangles)
    return resampling.by_area(to_standard, back, vertex_areas(old), vertex_areas(new))


def _moved(
    mesh: Mesh, points: np.ndarray, normals: np.ndarray, by_mm: np.ndarray, n_steps: int = 2
) -> np.ndarray:
    return mesh.fair(points + by_mm[:, None].astype(np.float32) * normals, n_steps)
