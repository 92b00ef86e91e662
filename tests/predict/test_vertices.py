"""Prediction from vertices, by way of each training set's components."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from bids_myelin.errors import DataError, UsageError
from bids_myelin.predict import Analysis, PredictSettings, apply_model
from bids_myelin.predict.analysis import Piece
from bids_myelin.predict.arms import components
from bids_myelin.predict.arms.components import Components
from bids_myelin.predict.resampling.crossval import fit_best
from tests.predict.studies import QUICK, awkward, quick, simple


def with_vertices(study, n_vertices=300, seed=0):
    """Give each parcel some noisy vertices, in units of their own."""
    rng = np.random.default_rng(seed)
    own = np.nan_to_num(study.X, nan=10)[:, np.arange(n_vertices) % study.X.shape[1]]
    values = (own + rng.normal(size=own.shape)) * rng.lognormal(size=n_vertices)
    values[:, -1] = 1
    return replace(study, vertices=values)


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(components, "_BLOCK", 128)


def test_ridge_on_the_components_is_ridge_on_the_scaled_vertices(rng):
    values, y, train = with_vertices(simple()).vertices, rng.normal(size=60), np.arange(45)
    found, varying = Components.fit(values, train), values[:, :-1].astype(float)
    scaled = (varying - varying[train].mean(axis=0)) / varying[train].std(axis=0, ddof=1)
    ours, theirs = (
        Ridge(50).fit(X[train], y[train]).predict(X) for X in (found.scores * found.unit, scaled)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("task", ["binary", "continuous", "multiclass"])
@pytest.mark.parametrize("most", [10, 400])
def test_the_saved_pipeline_predicts_what_that_of_the_components_does(task, most, monkeypatch):
    monkeypatch.setattr(components, "MOST_COMPONENTS", most)
    study = with_vertices(awkward(task=task))
    [arm], train = Analysis(study, PredictSettings(**QUICK)).arms, np.arange(70)
    found = Components.fit(study.vertices, train)
    narrow = found.put_in(arm.sample)
    pipeline = fit_best(narrow.take(train), arm.settings, np.random.default_rng(0))
    wide = arm.sample.with_parcels(study.vertices, tuple(map(str, range(300))))
    unrotated = found.unrotate(pipeline, study.vertices)
    assert narrow.layout.n_parcels == min(most, 69)
    np.testing.assert_allclose(unrotated.predict(wide), pipeline.predict(narrow), atol=1e-3)


def test_altering_held_out_scans_alters_no_model_and_no_other_prediction(rng):
    study = with_vertices(awkward())
    analysis = Analysis(study, PredictSettings(**QUICK))
    first, *others = analysis.folds.tests[0]
    vertices = study.vertices.copy()
    vertices[others] = rng.normal(0, 100, (len(others), 300))
    vertices[others, :50] = np.nan
    altered = Analysis(replace(study, vertices=vertices), analysis.settings)
    before, after = (each.run(Piece(0, "observed", 0, 1, 1)) for each in (analysis, altered))
    for name in ("sum_vertex_weight", "sum_vertex_pattern", "sum_pattern"):
        np.testing.assert_array_equal(before[name], after[name])
    is_same = (before["output"] == after["output"]).all(axis=1)
    assert before["row"][is_same].tolist() == [first]


def test_the_maps_are_the_weights_and_the_correlations_with_the_output():
    study = with_vertices(simple(task="continuous"))
    analysis = Analysis(study, PredictSettings(**QUICK))
    arrays = analysis.run(Piece(0, "observed", 0, 1, 1))
    train = np.setdiff1d(np.arange(60), arrays["row"])
    values = study.vertices[:, :-1].astype(float)
    scaled = (values - values[train].mean(axis=0)) / values[train].std(axis=0, ddof=1)
    output = scaled @ arrays["sum_vertex_weight"][:-1] + study.targets[0].values[train].mean()
    np.testing.assert_allclose(output[arrays["row"]], arrays["output"], atol=1e-3)
    for name, columns in (("sum_vertex_pattern", values), ("sum_pattern", study.X)):
        expected = np.corrcoef(output[train].T, columns[train].T)[0, 1:]
        np.testing.assert_allclose(arrays[name][: len(expected), 0], expected, atol=1e-4)


@pytest.mark.parametrize("model", ["blend", "svm"])
def test_a_planted_effect_is_found_and_the_model_applies_to_strangers(model):
    study = with_vertices(simple(n=120, effect=2))
    result = quick(study.take(np.arange(80)), models=(model,), folds=4, permutations=19)
    assert result.summary["p_value"] == 0.05
    strongest = np.argsort(-result.maps["features"]["pattern"])[:40]
    assert set(strongest % 20) == {0, 1, 2}
    saved, strangers = json.loads(json.dumps(result.model)), study.take(np.arange(80, 120))
    assert apply_model(saved, strangers).summary["scores"]["auc"] > 0.9
    with pytest.raises(DataError, match="predicts from 300 vertices"):
        apply_model(saved, replace(strangers, vertices=None))


def test_shuffles_move_a_spread_that_goes_with_the_class(rng):
    study = simple(n=80, effect=0, share=0.25)
    spread = 1 + 2 * study.targets[0].values[:, None]
    X, vertices = (10 + spread * rng.normal(size=(80, width)) for width in (20, 300))
    [arm] = Analysis(replace(study, X=X, vertices=vertices)).arms
    sample = arm.shuffled(rng.permutation(80))(np.arange(80))
    sizes = np.linalg.norm(sample.predictors, axis=1)
    assert sizes[sample.y == 1].mean() / sizes[sample.y == 0].mean() == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize("method", [{"cv": "pairs"}, {"harmonize": "combat"}, {"models": ("net",)}])
def test_methods_that_do_not_suit_vertices_are_refused(method):
    with pytest.raises(UsageError, match="from vertices"):
        quick(with_vertices(simple(site=np.arange(60) % 2)), **method)


@pytest.mark.parametrize("widen", [with_vertices, lambda study: study])
def test_sites_too_small_to_train_on_leave_no_mark_on_the_patterns(widen):
    site = np.array(["A"] * 36 + ["B"] * 36 + [f"alone {k}" for k in range(8)])
    study = replace(simple(n=80, effect=2), site=site)
    X = study.X.copy()
    X[72:] += 6 * np.resize([1, -1], 8)[:, None]
    plain, shifted = (
        quick(widen(each), parcel_qa="none").tables["features"]["pattern"]
        for each in (study, replace(study, X=X))
    )
    assert shifted == pytest.approx(plain, abs=0.1)
