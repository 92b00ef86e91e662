"""Declared confounds leave nothing behind, however they act."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bids_myelin.errors import DataError
from bids_myelin.predict import Analysis, PredictSettings, Study, Variable, apply_model
from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.regressors import regress
from tests.predict.studies import quick, simple

CAUSES = {
    "parabola": (lambda age, sex, scanner, site: age**2, ["age"]),
    "saturating": (lambda age, sex, scanner, site: np.tanh(3 * age), ["age"]),
    "threshold": (lambda age, sex, scanner, site: age > 0.38, ["age"]),
    "opposite slopes": (lambda age, sex, scanner, site: age * (2 * sex - 1), ["age", "sex"]),
    "slope by site": (lambda age, sex, scanner, site: age * (site == 1), ["age", "site"]),
    "codes": (lambda age, sex, scanner, site: np.isin(scanner, (2, 4)), ["scanner"]),
}


def driven(rng, name, task, n=160):
    age, sex, site = rng.normal(size=n), rng.integers(2, size=n), rng.integers(3, size=n)
    scanner = rng.integers(1, 6, n)
    cause = CAUSES[name][0](age, sex, scanner, site) * 1.0
    cause = (cause - cause.mean()) / cause.std()
    y = cause + 0.5 * rng.normal(size=n)
    return Study(
        X=rng.normal(size=(n, 40)) + np.outer(cause, rng.normal(size=40)),
        targets=[Variable.numeric("y", y) if task == "r2" else Variable.categorical("y", y > 0)],
        confounds=[
            Variable.numeric("age", 40 + 10 * age),
            Variable.categorical("sex", sex),
            Variable.numeric("scanner", scanner),
        ],
        site=site,
    )


@pytest.mark.parametrize("task", ["auc", "r2"])
@pytest.mark.parametrize("name", CAUSES)
def test_scores_baselines_and_tables_show_nothing(rng, name, task):
    result = quick(driven(rng, name, task), folds=5)
    assert result.summary["scores"][task] < {"auc": 0.62, "r2": 0.05}[task]
    assert CAUSES[name][1] in result.summary["curves_and_interactions"]
    baselines = pd.DataFrame(result.tables["baselines"]).set_index("model")
    assert baselines.score["confounds-only"] > {"auc": 0.7, "r2": 0.55}[task]
    assert baselines.difference["combined"] < 0.03
    assert (result.tables["group_differences"]["p_fdr"] <= 0.05).sum() <= 1


def test_a_real_effect_survives_beside_a_curved_confound(rng):
    study = driven(rng, "parabola", "r2")
    study.X[:, :4] += 2 * study.targets[0].values[:, None]
    result = quick(study, folds=5, permutations=19)
    assert (result.summary["scores"]["r2"] > 0.5, result.summary["p_value"]) == (True, 0.05)
    assert np.flatnonzero(result.tables["features"]["p_fwer"] <= 0.05).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("transform", ["none", "log"])
def test_a_prediction_includes_the_site_and_the_score_does_not(rng, transform):
    site = np.arange(120) % 2
    age = Variable.numeric("age", 10 + 24 * site + rng.normal(size=120))
    study = Study(X=rng.normal(size=(120, 20)) + site[:, None], targets=[age], site=site)
    result = quick(study, target_transform=transform)
    rows = pd.DataFrame(result.tables["predictions"])
    assert rows.predicted.groupby(rows.observed > 20).mean().tolist() == pytest.approx(
        [10, 34], abs=0.5
    )
    errors = rows[["predicted", "baseline"]].sub(rows.observed, axis=0).pow(2).sum()
    assert result.summary["scores"]["r2"] == pytest.approx(1 - errors.predicted / errors.baseline)
    assert -0.15 < result.summary["scores"]["r2"] < 0.1
    strangers = replace(study, X=rng.normal(size=(120, 20)) + site[:, None])
    applied = apply_model(json.loads(json.dumps(result.model)), strangers)
    assert applied.tables["predictions"]["predicted"] == pytest.approx(age.values, abs=4)
    assert applied.summary["scores"]["r2"] < 0.05


@pytest.mark.parametrize("role", ["confounds", "covariates"])
def test_whoever_cannot_be_adjusted_is_left_out_by_name(rng, role):
    age = np.where(np.isin(np.arange(60), (4, 9)), np.nan, rng.normal(size=60))
    summary = quick(simple(**{role: [Variable.numeric("age", age)]})).summary
    assert (summary["n_people"], summary["notes"][0]) == (58, "Left out for want of age: 4, 9.")


def test_a_repeated_person_is_refused():
    study = simple()
    study.X[30] = study.X[2].round(3)
    with pytest.raises(DataError, match=r"same values.*2 and 30"):
        quick(study)


def test_no_term_is_fitted_to_one_person(rng):
    sex, site = np.arange(120) % 2, np.arange(120) // 40
    sex[:40] = np.arange(40) == 0
    study = simple(n=120, confounds=[Variable.categorical("sex", sex)], site=site)
    study.X[0] += 50
    adjust = Analysis(study, PredictSettings(permutations=0)).arms[0].regions.adjustment.columns
    assert (adjust @ np.linalg.pinv(adjust))[0, 0] < 0.95


def test_shuffled_labels_keep_their_class_s_spread(rng):
    is_patient = np.arange(100) < 15
    X = rng.normal(size=(100, 40)) * (1 + is_patient[:, None])
    [arm] = Analysis(Study(X=X, targets=[Variable.categorical("y", is_patient)])).arms
    moved = arm.sample.relabel(arm.shuffler.draw(rng), arm.spreads)
    assert (moved.y != is_patient).sum() > 10
    spreads = [moved.predictors[moved.y == level].std() for level in (0, 1)]
    assert spreads == pytest.approx([1, 2], rel=0.1)


def test_a_gap_among_many_sites_takes_little_memory(rng):
    sites, Y = np.eye(250)[np.arange(5000) % 250], rng.normal(size=(5000, 3))
    Y[7, 1] = np.nan
    tracemalloc.start()
    fit = regress(sites, Y, np.ones(5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert fit[0, 1] + fit[8, 1] == pytest.approx(np.nanmean(Y[7::250, 1]), abs=1e-4)


def test_idle_confounds_get_few_terms_though_the_regions_correlate(rng):
    counts = []
    for _ in range(10):
        X = 2 * rng.standard_t(5, (80, 1)) + rng.normal(size=(80, 60))
        confounds = [Variable.numeric(f"c{k}", rng.lognormal(0, 0.5, 80)) for k in range(3)]
        study = replace(simple(n=80, p=60, confounds=confounds), X=X)
        counts.append(RegionModel(study, study.targets[0]).adjustment.columns.shape[1] - 3)
    assert np.mean(counts) < 2.5


def test_a_skewed_confound_gives_no_wild_prediction(rng):
    for _ in range(8):
        motion = rng.lognormal(0, 1.2, 100)
        cause = np.log(motion) / 1.2
        X = rng.normal(size=(100, 40)) + np.outer(cause, rng.normal(0, 0.7, 40))
        y = Variable.numeric("y", cause + 0.5 * rng.normal(size=100))
        result = quick(Study(X=X, targets=[y], confounds=[Variable.numeric("motion", motion)]))
        assert np.abs(result.tables["predictions"]["predicted"]).max() < 10


def test_sites_too_small_to_remove_give_no_gain(rng):
    site = np.append(np.arange(60) // 2, 100 + np.arange(60) // 20)
    effect = rng.normal(size=103)[site]
    X = rng.normal(size=(120, 40)) + np.outer(effect, rng.normal(size=40))
    y = Variable.numeric("y", effect + 0.5 * rng.normal(size=120))
    result = quick(Study(X=X, targets=[y], site=site))
    assert result.summary["scores"]["r2"] < 0.1
    assert "no model trains on them" in " ".join(result.summary["notes"])


@pytest.mark.parametrize("task", ["auc", "r2"])
def test_an_applied_model_gets_no_credit_for_a_confound_that_acts_otherwise_there(rng, task):
    def cohort(cause, effect, age):
        y = cause + 0.5 * rng.normal(size=150)
        target = Variable.numeric("y", y) if task == "r2" else Variable.categorical("y", y > 0)
        X = rng.normal(size=(150, 20)) + np.outer(effect, np.arange(20) < 8)
        return Study(X=X, targets=[target], confounds=[Variable.numeric("age", age)])

    signal, age = rng.normal(size=(2, 150))
    model = quick(cohort(signal, signal, age)).model
    real, false = (
        apply_model(model, cohort(each, each, age), PredictSettings(permutations=0)).summary
        for each in (rng.normal(size=150), age)
    )
    assert false["scores"][task] < {"auc": 0.6, "r2": 0.05}[task] < real["scores"][task] - 0.25


def test_a_confound_that_acts_in_one_class_is_no_clinical_interaction(rng):
    age, study = rng.normal(size=120), simple(n=120, effect=0)
    study.X[:] += (age * study.targets[0].values)[:, None]
    years = Variable.numeric("years", age + 0.6 * rng.normal(size=120))
    study = replace(study, confounds=[Variable.numeric("age", age)], clinical=[years])
    table = pd.DataFrame(quick(study).tables["clinical"])
    assert table[table.terms == "variable x group"].p_fdr.min() > 0.05


@pytest.mark.parametrize("kind", ["log", "rank"])
def test_a_saved_transform_holds_nobody_s_value(kind):
    study = simple(n=41, task="continuous")
    saved, y = (
        quick(study, target_transform=kind).model["target_transform"],
        study.targets[0].values,
    )
    stored = np.append(saved["parameters"], np.exp(saved["limits"]))
    assert np.abs(stored[:, None] - y).min() > 1e-6
