import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from bids_myelin.surface.atlas import Atlas
from bids_myelin.surface.mesh import Surface, vertex_areas
from bids_myelin.surface.parcellation import parcel_means

seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_areas_sum_to_the_surface_s_however_it_lies(seed):
    rng = np.random.default_rng(seed)
    hull = ConvexHull(rng.normal(size=(30, 3)))
    areas = vertex_areas(Surface(hull.points, hull.simplices))
    assert areas.sum() == pytest.approx(hull.area)
    moved = 2 * Rotation.from_rotvec(rng.normal(size=3)).apply(hull.points) + 50
    np.testing.assert_allclose(vertex_areas(Surface(moved, hull.simplices)), 4 * areas)


@given(seeds, st.floats(0, 1))
def test_means_are_weighted_averages_of_the_measured_vertices(seed, share_missing):
    rng = np.random.default_rng(seed)
    atlas = Atlas("any", ("a", "b", "c"), np.arange(40) % 4 - 1)
    areas = rng.uniform(0.1, 3, 40)
    dense = np.where(rng.random(40) < share_missing, np.nan, rng.normal(size=40))
    for label, (mean, coverage) in enumerate(zip(*parcel_means(dense, atlas, areas), strict=True)):
        inside = atlas.labels == label
        used = inside & np.isfinite(dense)
        expected = np.average(dense[used], weights=areas[used]) if used.any() else np.nan
        assert mean == pytest.approx(expected, nan_ok=True)
        assert coverage == pytest.approx(areas[used].sum() / areas[inside].sum())
