"""The pial surface and thickness, on balls whose layers are known."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial import KDTree

from bids_myelin.reconstruct.layers.model import FLUID, GAP, GREY, N_PARAMETERS, THICKNESS
from bids_myelin.reconstruct.layers.pial import pial_depths, thickness_between
from bids_myelin.reconstruct.layers.ratio import outside_brain
from bids_myelin.reconstruct.mesh import unit
from bids_myelin.reconstruct.volume.image import Volume
from bids_myelin.reconstruct.white.boundary import mesh_of, rests_on_filling

AFFINE = np.eye(4)
AFFINE[:3, 3] = -17
RADII = np.linalg.norm(np.indices((35, 35, 35)) - 17, axis=0)
MESH, POINTS = mesh_of(Volume(RADII < 8, AFFINE))
OUTWARDS = unit(POINTS)


def depths(wetness, fitted_mm, gap_mm):
    means, found = np.zeros(N_PARAMETERS), np.zeros((MESH.n_vertices, N_PARAMETERS))
    means[GREY], means[FLUID] = (0.7, 1.4), (0.3, 3)
    found[:, THICKNESS], found[:, GAP] = fitted_mm, gap_mm
    t1w, t2w = (
        Volume(grey + wetness * (fluid - grey), AFFINE)
        for grey, fluid in zip(means[GREY], means[FLUID], strict=True)
    )
    layers, tissue = SimpleNamespace(found=found), SimpleNamespace(t1w=t1w, t2w=t2w)
    return pial_depths(MESH, 8 * OUTWARDS, OUTWARDS, layers, tissue, SimpleNamespace(means=means))


def test_a_fit_that_stopped_short_is_followed_to_the_cortexs_edge():
    open_at_4_mm = 1 / (1 + np.exp(2 * (12 - RADII)))
    assert depths(open_at_4_mm, 2.5, gap_mm=0.02) == pytest.approx(4, abs=0.3)


def test_banks_meet_in_a_closed_sulcus_and_an_open_one_is_left_to_the_fit():
    faint_at_3_mm = 0.2 * np.exp(-((RADII - 11) ** 2) / 2)
    assert depths(faint_at_3_mm, 2, gap_mm=0.3) == pytest.approx(3, abs=0.3)
    assert depths(faint_at_3_mm, 2, gap_mm=1) == pytest.approx(2)


@pytest.mark.parametrize(
    ("t1w", "t2w", "is_outside"),
    [(0.1, 0.1, True), (1.6, 1.2, True), (0.9, 1, False), (0.4, 2.8, False)],
    ids=["bone", "fat", "heavy myelin", "fluid"],
)
def test_a_patch_in_the_skull_is_found_with_its_rim(t1w, t2w, is_outside):
    is_above = np.indices(RADII.shape)[2] > 17 + 6
    first, second = (Volume(np.where(is_above, *pair), AFFINE) for pair in ((t1w, 0.7), (t2w, 1.4)))
    middle = 10 * OUTWARDS
    found = outside_brain(MESH, middle, SimpleNamespace(t1w=first, t2w=second))
    assert (found[middle[:, 2] > 7] == is_outside).all()
    assert not found[middle[:, 2] < 4].any()


def test_vertices_over_the_horn_are_told_from_those_over_white_matter():
    in_horn = Volume((RADII < 8) & (np.indices(RADII.shape)[2] > 17 + 5), AFFINE)
    far_away = Volume(np.full((3, 2, 2, 2), 500, np.float32), AFFINE)
    on_nuclei, on_horn = rests_on_filling(MESH, POINTS, in_horn, far_away, "L")
    assert on_horn[POINTS[:, 2] > 6].all()
    assert not (on_horn[POINTS[:, 2] < 3].any() or on_nuclei.any())


@given(thickness=st.floats(1.5, 4), turn=st.floats(0, 0.3))
def test_thickness_is_the_shortest_distance_however_the_vertices_slid(thickness, turn):
    cos, sin = np.cos(turn), np.sin(turn)
    white = 8 * OUTWARDS
    pial = (8 + thickness) * OUTWARDS @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    found = thickness_between(MESH, white, pial)
    searched = (KDTree(pial).query(white)[0] + KDTree(white).query(pial)[0]) / 2
    assert found == pytest.approx(searched, abs=0.03)
    assert found == pytest.approx(thickness, abs=0.2)


@given(n_columns=st.integers(1, 7), n_steps=st.integers(0, 3))
def test_smoothing_is_the_sparse_matrixs_product(n_columns, n_steps):
    values = np.random.default_rng(0).normal(size=(MESH.n_vertices, n_columns))
    links = sparse.csr_array((np.ones(MESH.triangles.size), MESH.edges)).toarray()
    links += np.eye(MESH.n_vertices)
    expected = values
    for _ in range(n_steps):
        expected = links @ expected / links.sum(axis=1, keepdims=True)
    assert MESH.smooth(values, n_steps) == pytest.approx(expected, abs=1e-5)
