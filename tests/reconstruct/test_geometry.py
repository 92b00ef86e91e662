import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage, sparse
from scipy.spatial.transform import Rotation
from skimage.measure import euler_number

from bids_myelin.reconstruct.mesh import Mesh, unit
from bids_myelin.reconstruct.volume.image import Volume, enclosed
from bids_myelin.reconstruct.volume.linear import fit_transform, motion, same_contrast
from bids_myelin.reconstruct.volume.masks import distances_to, grown, without_holes
from bids_myelin.reconstruct.white.boundary import mesh_of
from bids_myelin.reconstruct.white.registration import Registration
from bids_myelin.reconstruct.white.topology import make_ball
from bids_myelin.surface.gifti import write_surface
from bids_myelin.surface.mesh import Surface
from bids_myelin.surface.template import template_surface

seeds = st.integers(0, 2**32 - 1)
needs_workbench = pytest.mark.skipif(not shutil.which("wb_command"), reason="no wb_command")


def sponge(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(14, 15, 16)), 0.9)
    return field / field.std()


@given(seeds)
def test_any_sponge_becomes_a_ball_with_a_spherical_mesh(seed):
    ball = make_ball(sponge(seed))
    assert ndimage.label(ball, np.ones((3, 3, 3)))[1] == 1
    assert ndimage.label(~np.pad(ball, 1))[1] == 1
    assert euler_number(ball, 3) == 1
    assert mesh_of(Volume(ball, np.eye(4)))[0].euler_number == 2


def test_a_pinhole_is_patched_and_a_thin_bridge_is_cut():
    evidence = np.full((30, 30, 30), -1.0)
    evidence[2:28, 2:28, 2:10] = evidence[5:7, 2:28, 10:26] = evidence[20:22, 2:28, 10:26] = 1
    expected = evidence > 0
    evidence[5:7, 15, 16] = -0.3
    evidence[7:20, 8, 22] = 0.4
    ball = make_ball(evidence)
    assert ball[5:7, 15, 16].any()
    assert not ball[7:20, 8, 22].all()
    expected[5:7, 15, 16] = False
    assert ball[expected].all()


@given(seeds, st.sampled_from([1, -1]))
def test_a_mesh_encloses_its_solid_in_either_handedness(seed, flip):
    solid = np.linalg.norm(np.indices((16, 16, 16)).T - 7.3, axis=-1) < 6
    turn = Rotation.random(rng=np.random.default_rng(seed)).as_matrix()
    volume = Volume(solid, from_matvec(turn * (flip, 1.2, 0.8), (3, -40, 7)))
    mesh, points = mesh_of(volume)
    assert np.sum(enclosed(Surface(points, mesh.triangles), volume) != solid) < 0.03 * solid.sum()
    assert np.sum(mesh.normals(points) * (points - points.mean(axis=0)), axis=1).min() > 0


@given(seeds)
def test_shrinking_and_cutting_an_image_moves_nothing(seed):
    rng = np.random.default_rng(seed)
    affine = motion(rng.normal(0, 10, 12), np.zeros(3))
    slope, shape = rng.normal(size=3), (20, 23, 25)
    grid = Volume(np.ones(shape), affine)
    ramp = grid.like((grid.positions(grid.data) @ slope).reshape(shape))
    points = apply_affine(affine, rng.uniform(7, 12, (5, 3)))
    for image in (ramp.coarse(3), ramp.around(points), ramp.like(ramp.coarse(3).refined(ramp))):
        assert image.at(points) == pytest.approx(points @ slope, abs=1e-3)


@given(seeds, st.integers(1, 9))
def test_smoothing_averages_each_column_with_the_neighbours(seed, n_columns):
    mesh = mesh_of(Volume(make_ball(sponge(seed)), np.eye(4)))[0]
    values = np.random.default_rng(seed).normal(size=(mesh.n_vertices, n_columns))
    links = np.eye(mesh.n_vertices, dtype=bool)
    links[mesh.triangles, np.roll(mesh.triangles, 1, axis=1)] = True
    step = sparse.csr_array(links) / links.sum(axis=1, keepdims=True)
    assert np.allclose(mesh.smooth(values, 3), step @ (step @ (step @ values)), atol=1e-5)


@given(seeds, st.integers(1, 4))
def test_masks_change_and_are_measured_as_by_scipy(seed, n):
    mask, room = sponge(seed) > -0.5, sponge(seed + 1) > 0
    assert np.array_equal(grown(mask, -n), ndimage.binary_erosion(mask, iterations=n))
    assert np.array_equal(grown(~mask, n), ndimage.binary_dilation(~mask, iterations=n))
    expected = ndimage.binary_dilation(~mask, iterations=n, mask=room)
    assert np.array_equal(grown(~mask, n, within=room), expected)
    assert np.array_equal(without_holes(mask), ndimage.binary_fill_holes(mask))
    few = sponge(seed) > 2
    assert np.allclose(distances_to(few), ndimage.distance_transform_edt(~few))


def test_smoothing_has_the_width_that_is_asked_for():
    points, triangles = template_surface("sphere", "L")
    mesh, spike = Mesh(triangles), np.zeros(len(points))
    spike[5000] = 1
    spread = mesh.smooth(spike, mesh.steps_for(points, 8))
    squared = np.average(np.sum((points - points[5000]) ** 2, axis=1), weights=spread)
    assert np.sqrt(squared / 2) == pytest.approx(8, rel=0.08)


@needs_workbench
def test_enclosed_voxels_are_workbenchs(tmp_path):
    surface = template_surface("white", "L")
    grid = Volume(np.zeros((24, 60, 44), np.float32), from_matvec(np.eye(3) * 3, (-70, -107, -50)))
    write_surface(tmp_path / "white.surf.gii", surface, "L")
    nib.Nifti1Image(*grid).to_filename(tmp_path / "grid.nii")
    words = "-create-signed-distance-volume white.surf.gii grid.nii out.nii -approx-limit 5"
    subprocess.run(["wb_command", *words.split()], cwd=tmp_path, check=True)
    distances = nib.load(tmp_path / "out.nii").get_fdata()
    near = np.abs(distances) > 0.01
    assert near.sum() > 10_000
    assert np.array_equal(enclosed(surface, grid)[near], distances[near] < 0)


@needs_workbench
def test_resampling_is_workbenchs(tmp_path, rng):
    points, triangles = template_surface("sphere", "L")
    turned = Rotation.from_rotvec((0.3, 0.1, 0.2)).apply(np.array(points))
    values = rng.normal(size=len(points)).astype(np.float32)
    write_surface(tmp_path / "a.surf.gii", Surface(points, triangles), "L")
    write_surface(tmp_path / "b.surf.gii", Surface(turned, triangles), "L")
    nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(values)]).to_filename(tmp_path / "a.func.gii")
    words = "-metric-resample a.func.gii a.surf.gii b.surf.gii BARYCENTRIC b.func.gii"
    subprocess.run(["wb_command", *words.split()], cwd=tmp_path, check=True)
    ours = Registration(unit(points), unit(turned), 1).to_standard(Mesh(triangles)) @ values
    assert ours == pytest.approx(nib.load(tmp_path / "b.func.gii").agg_data(), abs=0.01)


@pytest.mark.parametrize(
    "parameters", [(3, -2, 4, 8, 0, -5), (2, 1, -3, 4, 0, 2, 3, -2, 1, 1, 0, 2)]
)
def test_a_known_motion_is_found_again(parameters):
    noise = Volume(np.random.default_rng(0).normal(size=(40, 40, 40)), np.diag([4.0, 4, 4, 1]))
    image, centre = noise.blurred(12), np.full(3, 80.0)
    points = centre + np.random.default_rng(1).uniform(-45, 45, (2000, 3))
    true = motion(np.array(parameters, float), centre)
    misfit = same_contrast(image.at(points))
    fit = fit_transform(points, image.moved(true), misfit, np.eye(4), len(parameters))
    assert apply_affine(fit.transform, points) == pytest.approx(
        apply_affine(true, points), abs=0.01
    )
    assert fit.explained == pytest.approx(1)
