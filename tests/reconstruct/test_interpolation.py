import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine
from scipy import ndimage

from bids_myelin.reconstruct.volume.interpolation import Spline
from bids_myelin.reconstruct.volume.linear import motion


@given(st.integers(0, 1000), st.tuples(*[st.integers(1, 9)] * 3), st.sampled_from([0, 1, 3]))
def test_the_values_are_scipys_inside_outside_and_on_the_edges(seed, shape, order):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=shape).astype(np.float32)
    indices = rng.uniform(-0.6, np.array(shape) - 0.4, (20, 10, 3)).T
    indices = np.where(rng.random(indices.shape) < 0.5, indices.round(), indices)
    expected = ndimage.map_coordinates(data, indices, float, order)
    found = Spline.through(data, np.eye(4), order).at(np.moveaxis(indices, 0, -1))
    assert found == pytest.approx(expected, abs=2e-5)


@given(st.integers(0, 1000), st.sampled_from([1, 3]))
def test_rays_and_grids_give_the_values_at_their_points(seed, order):
    rng = np.random.default_rng(seed)
    ours, theirs = (motion(rng.normal(0, 2, 12), np.zeros(3)) for _ in range(2))
    spline = Spline.through(rng.normal(size=(9, 8, 7)), ours, order)
    (starts, directions), depths = rng.uniform(-1, 5, (2, 30, 3)), np.array([-0.3, 0, 1])
    rays = starts[:, None] + depths[:, None] * directions[:, None]
    assert spline.along(starts, directions, depths) == pytest.approx(spline.at(rays), abs=1e-5)
    voxels = apply_affine(theirs, np.moveaxis(np.indices((5, 6, 7)), 0, -1))
    assert spline.on((5, 6, 7), theirs) == pytest.approx(spline.at(voxels), abs=1e-5)


def test_every_one_of_very_many_rays_keeps_its_own_direction(rng):
    ramp = Spline.through(np.indices((9, 9, 9))[0], np.eye(4), order=1)
    starts, directions = rng.uniform(0, 4, (2, 150_000, 3))
    ends = ramp.along(starts, directions, np.ones(1))[:, 0]
    assert np.allclose(ends, (starts + directions)[:, 0], atol=1e-5)
