"""The rasteriser and the colours."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import colormaps

from bids_myelin.report.drawing.colours import N_STEPS, Scale
from bids_myelin.report.pictures import cortex
from bids_myelin.report.plots.effect_maps import _by_parcel
from bids_myelin.report.regions import regions_of
from bids_myelin.report.sections.gallery import _in_words, _stripes
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.mesh import HEMISPHERES
from bids_myelin.surface.template import template_surface

WIDTH = 200


def each_view(pixels):
    cortex_rows = (cortex.views(WIDTH).vertex != cortex.BACKGROUND).any(axis=1)
    gap = np.flatnonzero(np.diff(cortex_rows.astype(int)) < 0)[0] + 3
    views = [view for row in np.split(pixels, [gap]) for view in np.split(row, 4, axis=1)]
    return dict(zip(cortex.VIEWS | cortex.LOWER_VIEWS, views, strict=True))


def parcels_in_views(titles):
    views = each_view(cortex.views(WIDTH).spread(glasser().labels, -1))
    return {title: views[title] for title in titles}


def place(view, name):
    rows, columns = np.nonzero(view == glasser().names.index(name))
    return (columns.mean(), rows.mean()) if len(rows) > 20 else None


def test_each_view_shows_its_own_side_the_right_way_round():
    faces_left = {"Left lateral", "Right medial"}
    for title, view in parcels_in_views(cortex.VIEWS).items():
        side, is_lateral = title[0], "lateral" in title
        assert {glasser().names[label][0] for label in np.unique(view[view >= 0])} == {side}
        assert (place(view, f"{side}_PGi_ROI") is not None) == is_lateral
        assert (place(view, f"{side}_7m_ROI") is not None) != is_lateral
        front, back, low = ("46", "PGi", "TE2a") if is_lateral else ("9m", "7m", "PHA1")
        front, back, low = (place(view, f"{side}_{area}_ROI") for area in (front, back, low))
        assert (front[0] < back[0]) == (title in faces_left)
        assert low[1] > back[1]


def test_the_top_and_the_underside_are_not_mirrored():
    for title, view in parcels_in_views(cortex.LOWER_VIEWS).items():
        side, is_top = title[0], "above" in title
        assert {glasser().names[label][0] for label in np.unique(view[view >= 0])} == {side}
        assert (place(view, f"{side}_FFC_ROI") is None) == is_top
        areas = ("8Ad", "7Am", "PFm") if is_top else ("11l", "VMV1", "TE2a")
        front, inner_back, outer = (np.array(place(view, f"{side}_{a}_ROI")) for a in areas)
        (x, y), (outer_x, outer_y) = front - inner_back, outer - inner_back
        # From above, the right of the head is clockwise from the nose.
        is_clockwise = x * outer_y - y * outer_x > 0
        assert is_clockwise == ((side == "R") == is_top)


def test_every_parcel_can_be_seen():
    seen = cortex.views(cortex.SCREEN_PIXELS).spread(glasser().labels, -1)
    assert np.bincount(seen[seen >= 0], minlength=360).min() >= 40


def test_each_pixel_shows_a_vertex_that_lies_there():
    coordinates = np.vstack(
        [template_surface(cortex.SURFACE, side).coordinates for side in HEMISPHERES]
    )
    for title, view in each_view(cortex.views(WIDTH).vertex).items():
        is_cortex = view != cortex.BACKGROUND
        shown = coordinates[view[is_cortex]]
        for pixels, axis in zip(
            np.nonzero(is_cortex), (2 if title in cortex.VIEWS else 0, 1), strict=True
        ):
            line = np.polynomial.Polynomial.fit(pixels, shown[:, axis], 1)
            assert np.abs(line(pixels) - shown[:, axis]).max() < 2.5
        is_enclosed = is_cortex[2:, 1:-1] & is_cortex[:-2, 1:-1]
        is_enclosed &= is_cortex[1:-1, 2:] & is_cortex[1:-1, :-2]
        assert is_cortex[1:-1, 1:-1][is_enclosed].all()


def test_a_picture_of_vertices_sums_up_each_parcel():
    atlas, place = glasser(), glasser().names.index("L_PGi_ROI")
    own = np.flatnonzero(atlas.labels == place)
    sizes, clusters = np.full(len(atlas.labels), np.nan), np.zeros(len(atlas.labels))
    sizes[own[:4]], clusters[own[:3]] = [-2, 1.5, 0.5, 0.1], [7, 2, 2]
    said = list(_by_parcel(atlas, sizes, clusters, "d").values())
    assert [each.pop(place) for each in said] == ["0.3", "-2", "50% in no. 2, 25% in no. 7"]
    assert not any(map(any, said))


def test_the_ramp_is_viridis():
    expected = colormaps["viridis"](np.linspace(0, 1, N_STEPS))[:, :3] * 255
    assert np.abs(Scale(0, 1).palette[:N_STEPS] - expected).mean() < 2


@given(st.lists(st.floats(-1e6, 1e6, width=32) | st.just(np.nan), min_size=1))
def test_colours_keep_order_and_mark_only_missing_values(values):
    values = np.sort(values)
    for scale in (Scale.covering(values), Scale.about_zero(values)):
        codes = scale.codes(values).astype(int)
        assert (np.diff(codes) >= 0).all()
        assert ((codes == N_STEPS) == np.isnan(values)).all()


@given(st.integers(401, 3000), st.integers(0, 400), st.sampled_from([-9.0, 9.0]))
def test_merged_stripes_keep_a_lone_fault(n_features, where, fault):
    z = np.random.default_rng(0).uniform(-1, 1, (2, n_features))
    z[0, where] = fault
    names, merged = _stripes([str(number) for number in range(n_features)], z)
    first, last = names[merged[0].tolist().index(fault)].split(" to ")
    assert int(first) <= where <= int(last)


def test_a_note_in_the_gallery_is_put_in_words():
    note = "T1w fwhm_avg 5.2 IQR high; map deviates in R_PGi_ROI -6.1, own +4.0 SD"
    assert _in_words(note, regions_of(glasser())) == (
        "T1w fwhm_avg 5.2 IQR high (blur); "
        "map deviates in right inferior parietal, area PGi (R_PGi_ROI) -6.1, own +4.0 SD"
    )
