from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.norms_errors import simulate
from bids_myelin.errors import DataError
from bids_myelin.stats.norms import vertices
from bids_myelin.stats.norms.basis import Confound
from bids_myelin.stats.norms.deviations import NEW_SITE, apply_norms, fit_deviations, fit_to
from bids_myelin.stats.norms.extremes import find_excess
from bids_myelin.stats.norms.model import t_to_normal
from bids_myelin.stats.norms.shape import Shape
from bids_myelin.study import Study, Variable
from bids_myelin.study.design import Design


def share_beyond(z, limit=1.96):
    return np.mean(np.abs(z[~np.isnan(z)]) > limit)


@pytest.fixture(scope="module")
def large():
    study, is_control = simulate(
        np.random.default_rng(0), 600, 1500, regions=20, sites=3, shared=0, is_skewed=True
    )
    return study, is_control, fit_deviations(study, is_control)


def test_scores_are_normal_in_every_site_and_age_despite_skew_and_gains(large):
    study, is_control, found = large
    thirds = np.digitize(study.confounds[0].values, [22, 38])
    for rows in (is_control, *(study.site == s for s in "012"), *(thirds == t for t in range(3))):
        z = found.z[rows]
        assert 0.03 < share_beyond(z) < 0.07
        assert abs(np.nanmean(z)) < 0.06
    assert abs(stats.skew(found.z, axis=None, nan_policy="omit")) < 0.1
    assert share_beyond(found.z, 3) < 0.005


def test_scores_against_few_controls_are_as_often_extreme_as_they_say():
    rng, scores = np.random.default_rng(8), []
    for _ in range(25):
        study, is_control = simulate(rng, 25, 100, regions=30, shared=0)
        scores.append(apply_norms(fit_to(study, is_control), study.take(~is_control)).z)
    assert 0.043 < share_beyond(np.array(scores)) < 0.053


def test_the_density_is_the_slope_of_the_centile_and_values_invert_scores(large):
    study, _, found = large
    some = study.take(np.arange(5))
    expected = found.norms.expect(found.norms.basis.columns(some.confounds, 5), some.site)
    (z, log_density), (moved, _) = expected.score(some.X), expected.score(some.X + 1e-7)
    slope = (stats.norm.cdf(moved) - stats.norm.cdf(z)) / 1e-7
    np.testing.assert_allclose(np.exp(log_density), slope, rtol=1e-4)
    np.testing.assert_allclose(expected.value_at(z), some.X)


def test_a_straight_line_gives_the_prediction_interval_of_least_squares():
    rng = np.random.default_rng(1)
    group = np.arange(200) % 2
    X = group[:, None] + rng.normal(size=(200, 300))
    study = Study(X=X, confounds=(Variable.categorical("sex", group),))
    z = fit_deviations(study, np.arange(200) < 100).z[100:]
    means = np.array([X[:100][group[:100] == each].mean(axis=0) for each in (0, 1)])[group]
    sd = np.sqrt(((X - means)[:100] ** 2).sum(axis=0) / 98 * (1 + 1 / 50))
    exact = stats.norm.ppf(stats.t.cdf((X - means)[100:] / sd, 98))
    assert np.abs(z - exact).mean() < 0.03


@pytest.mark.parametrize("df", [10, 30, 500])
def test_t_becomes_z_as_in_scipy(df):
    z = np.linspace(-4, 4, 33)
    np.testing.assert_allclose(t_to_normal(stats.t.ppf(stats.norm.cdf(z), df), df), z, atol=0.04)


def test_the_shape_is_recovered():
    residuals = np.sinh((np.arcsinh(np.random.default_rng(0).normal(size=(4000, 8))) + 0.3) / 0.9)
    shape = Shape.fit(residuals, np.ones_like(residuals))
    np.testing.assert_allclose([shape.skew.mean(), shape.tail.mean()], [0.3, 0.9], atol=0.05)


def test_no_value_of_a_family_enters_the_norms_that_score_it():
    study, is_control = simulate(np.random.default_rng(2), 120, 8, regions=6, repeats=2)
    is_control[:2] = False  # a patient whose twin is a control
    altered = replace(study, X=study.X + (np.arange(128) == 3)[:, None])
    before, after = (fit_deviations(each, is_control) for each in (study, altered))
    np.testing.assert_array_equal(before.expected[:4], after.expected[:4])
    np.testing.assert_array_equal(before.z[:3], after.z[:3])
    assert (before.z[120:] != after.z[120:]).all()


@pytest.mark.parametrize("seed", range(3))
def test_units_and_the_order_of_regions_change_nothing(seed):
    study, is_control = simulate(np.random.default_rng(seed), regions=8, missing=0.05)
    other = replace(study, X=1000 * study.X[:, ::-1])
    z, same = (fit_deviations(each, is_control).z for each in (study, other))
    np.testing.assert_allclose(z, same[:, ::-1], atol=1e-6)
    assert np.isnan(z[np.isnan(study.X)]).all()


def test_one_wild_control_and_a_constant_region_spare_the_others():
    study, is_control = simulate(np.random.default_rng(3), 80, 40, regions=10)
    X = study.X.copy()
    X[0, 0], X[:, 1], X[is_control, 2] = 1e4, 2.5, np.nan
    z, spoilt = (fit_deviations(each, is_control).z for each in (study, replace(study, X=X)))
    assert spoilt[0, 0] > 8
    assert np.isnan(spoilt[:, 1:3]).all()
    assert np.nanmean(np.abs(z - spoilt)[80:, 0]) < 0.3


@pytest.mark.parametrize("is_whole_scan", [True, False])
def test_a_failure_among_the_controls_leaves_the_others_as_often_extreme(is_whole_scan):
    X = np.random.default_rng(7).normal(size=(500, 20))
    spoilt, regions = X.copy(), np.arange(20)
    spoilt[0 if is_whole_scan else regions, regions] = 6 if is_whole_scan else 50
    clean, z = (fit_deviations(Study(X=each), np.arange(500) < 100).z for each in (X, spoilt))
    assert share_beyond(z[100:]) == pytest.approx(share_beyond(clean[100:]), abs=0.005)


def test_people_beyond_the_reference_get_a_reason_and_no_score(large):
    study, _, found = large
    new = replace(
        study.take(np.arange(5)),
        confounds=(
            Variable.numeric("age", [30, 75, np.nan, 30, 30]),
            Variable.categorical("sex", ["0", "0", "0", "other", "1"]),
        ),
        site=["0", "0", "0", "0", "elsewhere"],
    )
    applied = apply_norms(found.norms, new)
    assert np.isfinite(applied.z[0]).all() and np.isnan(applied.z[1:]).all()
    assert applied.withheld[1].startswith("age is outside")
    assert list(applied.withheld[2:]) == [
        "no value of age",
        "under 5 reference people have this sex",
        NEW_SITE,
    ]


@pytest.mark.parametrize(("gain", "offset"), [(1.3, 0), (100, 0), (1, 0.8)])
def test_a_new_site_is_learnt_from_its_controls_who_are_held_out(large, gain, offset):
    study, is_control, found = large
    old = study.take(np.flatnonzero(~is_control & (study.site == "0") & (found.withheld == "")))
    new = replace(old, X=gain * old.X + offset, site=["new"] * len(old.X))
    controls = np.arange(len(new.X)) < 40
    added = apply_norms(found.norms, new, controls)
    assert 0.03 < share_beyond(added.z) < 0.07
    assert abs(np.corrcoef(added.z.mean(axis=1), new.confounds[0].values)[0, 1]) < 0.2
    assert [site.name for site in added.norms.sites] == ["0", "1", "2", "new"]
    moved = apply_norms(found.norms, replace(new, X=new.X + np.eye(len(new.X), 1)), controls)
    np.testing.assert_array_equal(moved.expected[0], added.expected[0])


def test_norms_keep_no_mean_of_fewer_than_three_people_and_no_lone_age():
    study, is_control = simulate(np.random.default_rng(4), 80, 0, regions=4, sites=2)
    study.X[np.flatnonzero(study.site == "0")[2:], 0] = np.nan
    site = fit_to(study, is_control).sites[0]
    assert np.isnan([site.offset[0], site.log_variance[0], *site.center[:, 0]]).all()
    age = Variable.numeric("age", [*np.linspace(20.13, 30.17, 79), 81.7])
    assert Confound.of(age, Design.of(study)).limits == (19.6, 30.8)


def test_too_few_reference_people_are_refused():
    study, _ = simulate(np.random.default_rng(0), regions=3)
    with pytest.raises(DataError, match="need 20 unrelated reference people"):
        fit_deviations(study, np.arange(90) < 19)


def test_extremes_are_found_where_they_were_planted_and_seldom_elsewhere():
    rng, p = np.random.default_rng(5), []
    for number in range(13):
        study, is_control = simulate(rng, 50, 50, regions=12, older=True)
        if not number:
            study.X[50:75, 3] -= 0.4
        found = fit_deviations(study, is_control)
        rows = found.withheld == ""
        p.append(find_excess(found.blind[rows], study.take(rows), ~is_control[rows], 99, 0).p_fwer)
    assert np.argwhere(p[0] <= 0.05).tolist() == [[0, 3]]
    assert sum(each.min() <= 0.05 for each in p[1:]) <= 2


def test_vertices_come_back_in_their_order(monkeypatch):
    monkeypatch.setattr(vertices, "_N_PIECES", 3)
    study, is_control = simulate(np.random.default_rng(6), regions=100)
    work = vertices.VertexNorms(study, is_control, study.X)
    z = work.finish({piece.key: work.run(piece) for piece in reversed(work.pieces)})
    assert np.nanmean(np.abs(z - fit_deviations(study, is_control).z)) < 0.1
