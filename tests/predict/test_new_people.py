"""Intervals, calibrated probabilities and withheld predictions."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from bids_myelin.errors import UsageError
from bids_myelin.predict import PredictSettings, Study, Variable, analyze, apply_model
from bids_myelin.predict.saving.calibration import Interval, evidence_factor
from bids_myelin.predict.scoring.predictions import Predictions

QUICK = PredictSettings(permutations=0, bootstraps=0, repeats=1, folds=5, learning_curve=False)
UNTESTED = PredictSettings(permutations=0, bootstraps=0)


def people(n, seed, site_sd=0.0, n_sites=8):
    rng = np.random.default_rng(seed)
    age, site = rng.uniform(20, 70, n), np.arange(n) % n_sites
    X = rng.normal(1.5, 0.06, (n, 24)) + rng.normal(0, 0.02, (n, 1))
    X[:, :8] += (age[:, None] - 45) * 0.003 + rng.normal(0, site_sd, (n_sites, 1))[site]
    sites = [f"{seed}-{each}" for each in site] if site_sd else None
    return Study(X=X, targets=(Variable.numeric("age", age),), site=sites)


@pytest.fixture(scope="module")
def model():
    return json.loads(json.dumps(analyze(people(200, 0), QUICK)[0].model))


def at_home(model, study):
    return apply_model(model, study, UNTESTED, same_scanner=True)


def test_intervals_cover_new_people_and_hardly_anyone_is_withheld(model):
    result = at_home(model, people(2000, 1))
    table = result.tables["people"]
    inside = (table["low"] <= table["observed"]) & (table["observed"] <= table["high"])
    assert result.summary["scores"]["coverage"] == pytest.approx(inside.mean())
    assert 0.92 < inside.mean() < 0.98
    assert result.summary["n_withheld"] <= 2
    assert not any("No interval" in note for note in result.summary["notes"])


def test_intervals_at_a_new_site_allow_for_how_sites_differ():
    model = analyze(people(240, 0, 0.06, 12), QUICK)[0].model
    summary = apply_model(model, people(1000, 1, 0.06, 100), UNTESTED).summary
    assert summary["scores"]["coverage"] > 0.9
    usual, unseen = (model["reliability"][key]["interval"] for key in ("usual", "unseen_site"))
    assert unseen["high"] - unseen["low"] > 1.3 * (usual["high"] - usual["low"])


@pytest.mark.parametrize("method", [{}, {"harmonize": "none"}])
@pytest.mark.parametrize("n_sites", [1, 2, 3])
def test_a_new_site_gets_no_interval_unless_several_were_removed(n_sites, method):
    model = analyze(people(60, 0, 0.01, n_sites), replace(QUICK, **method))[0].model
    result = apply_model(model, replace(people(20, 1), site=["0-0", "new"] * 10), UNTESTED)
    table, is_told = result.tables["people"], n_sites == 3 and not method
    assert np.isfinite(table["predicted"]).all() and "coverage" in result.summary["scores"]
    assert np.isfinite(table["low"]).tolist() == [True, is_told] * 10
    assert np.isnan(table["corrected_gap"][1::2]).all()
    assert ("No interval is given for 1, 3" in " ".join(result.summary["notes"])) != is_told


def test_someone_who_lacks_what_the_model_relies_on_gets_no_interval(model):
    new = people(10, 1)
    new.X[0, :6] = new.X[1, -6:] = np.nan
    result = at_home(model, new)
    table = result.tables["predictions"]
    assert np.isfinite(table["predicted"]).all()
    assert np.isnan(table["low"]).tolist() == [True, *[False] * 9]
    assert np.isnan(table["corrected_gap"][0])
    assert "No interval is given for 0, since they lack" in " ".join(result.summary["notes"])


def test_a_saved_model_corrects_the_gap_of_strangers_alone(model):
    table = at_home(model, people(500, 1)).tables["predictions"]
    np.testing.assert_allclose(table["gap"], table["predicted"] - table["observed"])
    r = np.corrcoef([table[name] for name in ("observed", "gap", "corrected_gap")])[0]
    assert r[1] < -0.3 and abs(r[2]) < 0.15
    assert abs(table["corrected_gap"].mean()) < 1
    own = at_home(model, people(200, 0)).tables["predictions"]
    assert np.isnan(own["corrected_gap"]).all()


def test_a_site_at_which_the_intervals_fail_gets_none_and_keeps_its_gaps(model):
    new, is_older = people(100, 1), np.arange(100) < 30
    age = Variable.numeric("age", new.targets[0].values + 20 * is_older)
    result = at_home(model, replace(new, targets=(age,), site=is_older))
    table = result.tables["predictions"]
    assert np.isnan(table["low"]).tolist() == is_older.tolist()
    assert np.nanmean(table["corrected_gap"][is_older]) < -5
    assert result.summary["scores"]["coverage"] < 0.9
    assert "would hold the true value for only" in " ".join(result.summary["notes"])


@pytest.mark.parametrize("n_sites", [0, 2])
def test_scans_that_nothing_places_on_a_training_scanner_get_no_interval(model, n_sites):
    model = analyze(people(60, 0, 0.01, n_sites), QUICK)[0].model if n_sites else model
    table = apply_model(model, people(20, 1), UNTESTED).tables["predictions"]
    assert np.isfinite(table["predicted"]).all()
    assert np.isnan([table["low"], table["high"], table["corrected_gap"]]).all()


def test_a_cohort_may_lie_further_out_on_a_known_scanner_than_on_another(model):
    new = people(40, 1)
    new.X[:] += 0.075
    assert apply_model(model, new, UNTESTED).summary["n_withheld"] == 40
    assert at_home(model, new).summary["n_withheld"] < 10


@pytest.mark.parametrize("n", [15, 60])
def test_small_samples_give_intervals_that_hold_on_average(rng, n):
    ends = [
        Interval.fit(rng.normal(size=n) / 100, rng.normal(size=n), np.ones(n), n).around(
            np.zeros(1)
        )
        for _ in range(200)
    ]
    (low, high), new = np.vstack(ends).T, rng.normal(size=(100, 200))
    assert 0.93 < ((low < new) & (new < high)).mean() < 0.97


def test_an_interval_follows_errors_that_grow_with_the_prediction(rng):
    predicted = rng.uniform(10, 60, 4000)
    y = predicted * (1 + rng.normal(0, 0.15, 4000))
    low, high = Interval.fit(predicted, y, np.ones(4000), 4000).around(predicted).T
    for part in (predicted < 25, predicted > 45):
        assert 0.92 < ((low < y) & (y < high))[part].mean() < 0.98


@pytest.mark.parametrize("boldness", [0.5, 4])
def test_evidence_is_scaled_to_the_true_log_odds(rng, boldness):
    truth = rng.normal(0, 1.5, 4000)
    y = rng.random(4000) < expit(truth + logit(0.3))
    output, shares = np.outer(truth, [0, boldness]), np.tile([0.7, 0.3], (4000, 1))
    held = Predictions(np.arange(4000), np.zeros(4000), output, shares)
    assert evidence_factor(held, y, np.ones(4000)) == pytest.approx(1 / boldness, rel=0.1)


def test_the_probability_of_an_applied_model_is_the_calibrated_one():
    def classes(study):
        return replace(study, targets=(Variable.categorical("old", study.targets[0].values > 45),))

    model = analyze(classes(people(100, 0)), QUICK)[0].model
    calibrated, raw = (
        at_home(each, classes(people(30, 1))).tables["predictions"]
        for each in (model, model | {"reliability": None})
    )
    factor = model["reliability"]["usual"]["factor"]
    expected = expit(factor * raw["evidence"] + logit(model["baseline"][1]))
    assert calibrated["probability"] == pytest.approx(expected.clip(1 / 102, 101 / 102))
    assert expected.max() > 101 / 102


@pytest.mark.parametrize("scale", [1.3, 1 / 1.3, 1000])
def test_a_cohort_on_another_scale_gets_no_predictions(model, scale):
    new = people(40, 1)
    result = apply_model(model, replace(new, X=new.X * scale), UNTESTED)
    table = result.tables["predictions"]
    assert np.isnan([table["predicted"], table["low"], table["high"]]).all()
    assert (result.summary["n_withheld"], result.summary["n_scored"]) == (40, 0)


def test_each_kind_of_odd_scan_is_withheld_alone_and_by_name(model, rng):
    new = people(40, 1)
    new.X[0] *= 1.3
    new.X[1, 8:] += rng.permutation([-0.5, 0.5] * 8)
    new.X[2, 0] *= 10
    result = apply_model(model, new, UNTESTED)
    assert result.tables["predictions"]["withheld"].tolist() == [
        *("level", "pattern", "prediction"),
        *[""] * 37,
    ]
    assert result.summary["n_scored"] == 37
    assert "No prediction is given for 0, since" in " ".join(result.summary["notes"])


def test_one_measure_in_other_units_is_caught_beside_a_larger_one():
    model = analyze(replace(people(100, 0), measure_starts=(18,)), QUICK)[0].model
    new = people(10, 1)
    new.X[0, 18:] *= 1.3
    withheld = apply_model(model, new, UNTESTED).tables["predictions"]["withheld"]
    assert withheld.tolist() == ["level", *[""] * 9]


def test_a_shifted_site_is_withheld_whole_and_the_others_are_not(model):
    new = replace(people(60, 1), site=np.repeat(["a", "b", "c"], 20))
    new.X[:20] += 0.1
    withheld = apply_model(model, new, UNTESTED).tables["predictions"]["withheld"]
    assert set(withheld[:20]) == {"level", "cohort"}
    assert set(withheld[20:]) == {""}


def test_a_model_without_sites_refuses_to_centre_them(model):
    with pytest.raises(UsageError, match="no site effects"):
        apply_model(model, people(40, 1), replace(UNTESTED, unseen_site="center"))
