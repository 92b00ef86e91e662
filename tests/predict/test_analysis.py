import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from bids_myelin.errors import DataError, UsageError
from bids_myelin.predict import Analysis, PredictSettings, Study, Variable, analyze
from bids_myelin.predict import analysis as analysis_module
from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.settings import CHOICES
from bids_myelin.stats import spreads
from bids_myelin.study.arrays import plain
from tests.predict.studies import QUICK, awkward, quick, simple


@pytest.mark.parametrize("task", ["binary", "continuous", "multiclass"])
@pytest.mark.parametrize("model", CHOICES["models"])
def test_every_model_finds_a_planted_effect_and_its_direction(task, model):
    if (task, model) == ("continuous", "net-lda"):
        with pytest.raises(UsageError, match="net-lda predicts classes"):
            quick(simple(task=task), models=(model,))
        return
    result = quick(simple(task=task), models=(model,), folds=3, inner_folds=4)
    assert result.summary["scores"][result.summary["main_score"]] > 0.7
    features = result.tables["features"]
    for parcel, level in enumerate("abc"):
        suffix = f"_{level}" if task == "multiclass" else ""
        assert features[f"direction{suffix}"][parcel] == 1
        assert features[f"pattern{suffix}"][parcel] > features[f"pattern{suffix}"][3:].max()


@pytest.mark.parametrize("task", ["binary", "continuous", "multiclass"])
def test_an_awkward_study_gives_every_table_and_finds_the_right_parcels(rng, task):
    study = replace(awkward(task=task), clinical=(Variable.numeric("mood", rng.normal(size=90)),))
    result = quick(study, permutations=19, folds=3, bootstraps=200, learning_curve=True)
    summary, tables = result.summary, result.tables
    json.dumps([summary, result.model], allow_nan=False)
    assert (summary["n_people"], summary["n_scans"], summary["n_families"]) == (45, 90, 23)
    assert summary["p_value"] == 0.05
    assert summary["excluded_parcels"] == ["x7"]
    for name, (low, high) in summary["intervals"].items():
        assert low <= summary["scores"][name] <= high
    found = set(np.flatnonzero(tables["features"]["p_fwer"] <= 0.05))
    assert found and found <= {0, 1, 2}
    assert {"baselines", "confounds", "subgroups", "clinical", "learning_curve"} <= set(tables)
    assert all(len(pd.DataFrame(table)) for table in tables.values())
    assert np.all(np.diff(tables["learning_curve"]["n_train"]) > 0)
    assert set(tables["subgroups"]["level"]) == {"F", "M", "north", "south", "west"}


def test_the_scores_follow_from_the_written_predictions():
    result = quick(simple(effect=0.7), repeats=2)
    rows, scores = pd.DataFrame(result.tables["predictions"]), result.summary["scores"]
    folds = [fold for _, fold in rows.groupby(["repeat", "fold"])]
    each = [roc_auc_score(fold.observed == "patient", fold.probability) for fold in folds]
    assert result.tables["folds"]["auc"] == pytest.approx(each)
    assert scores["auc"] == pytest.approx(np.mean(each))
    assert scores["accuracy"] == pytest.approx((rows.observed == rows.predicted).mean())


@pytest.mark.parametrize("task", ["binary", "continuous", "multiclass"])
@pytest.mark.parametrize("make", [simple, awkward])
def test_a_shuffle_scores_what_a_study_with_those_labels_would(make, task, monkeypatch):
    study = make(task=task)
    monkeypatch.setattr(spreads, "LEVEL", 0)  # as where no spread differs
    settings = PredictSettings(**QUICK | {"permutations": 3, "repeats": 2, "folds": 4})
    analysis = Analysis(study, settings)
    [result] = analysis.finish({piece.key: analysis.run(piece) for piece in analysis.pieces})
    streams = [analysis._rng(analysis_module.SHUFFLES, number) for number in range(3)]
    for rng, score in zip(streams, result.tables["null_scores"]["score"], strict=True):
        source = analysis.arms[0].shuffler.draw(rng)
        moved = {
            role: tuple(each.take(source) for each in getattr(study, role))
            for role in ("targets", "covariates")
        }
        monkeypatch.setattr(Analysis, "_rng", lambda *_, rng=rng: rng)
        again = quick(replace(study, **moved), repeats=2, folds=4).summary
        assert again["scores"][again["main_score"]] == pytest.approx(score, abs=1e-12)


def test_results_do_not_depend_on_the_order_or_the_size_of_pieces(monkeypatch):
    settings = PredictSettings(**QUICK | {"permutations": 4, "folds": 3, "learning_curve": True})
    [whole] = analyze(awkward(), settings)
    monkeypatch.setattr(analysis_module, "PIECE_SIZE", 1)
    analysis = Analysis(awkward(), settings)
    assert len({piece.key for piece in analysis.pieces}) == 3 * 6 + 4
    copy = pickle.loads(pickle.dumps(analysis))
    [cut] = analysis.finish({piece.key: copy.run(piece) for piece in reversed(analysis.pieces)})
    assert plain([cut.summary, cut.tables, cut.model]) == plain(
        [whole.summary, whole.tables, whole.model]
    )


@pytest.mark.parametrize("cv", ["kfold", "loo"])
def test_a_model_without_variables_scores_exactly_chance(cv):
    method = {"cv": cv, "models": (DummyClassifier(),), "permutations": 9}
    summary = quick(simple(n=17, share=0.4), **method).summary
    assert summary["scores"]["auc"] == pytest.approx(0.5, abs=0.13)
    noise = simple(seed=1, n=17, p=1, effect=0, share=0.4)
    summary = quick(noise, **method | {"models": ("cpm",)}).summary
    assert summary["models"]["share_empty"] == 1
    assert (summary["scores"]["auc"], summary["scores"]["balanced_accuracy"]) == (0.5, 0.5)
    assert summary["p_value"] > 0.5
    noise = simple(seed=1, n=17, p=1, effect=0, task="continuous")
    scores = quick(noise, cv=cv, models=("cpm",)).summary["scores"]
    assert (scores["r2"], scores["r"]) == (0, None)


@pytest.mark.parametrize("balance", ["threshold", "none"])
@pytest.mark.parametrize("cv", ["kfold", "loo"])
def test_empty_models_on_equal_classes_are_not_wrong_for_everyone(cv, balance):
    noise = simple(seed=1, n=30, p=1, effect=0)
    summary = quick(noise, cv=cv, balance=balance, models=("cpm",)).summary
    assert summary["models"]["share_empty"] == 1
    assert summary["scores"]["accuracy"] == summary["scores"]["balanced_accuracy"] == 0.5


def test_a_predictive_covariate_does_not_make_noise_parcels_significant(rng):
    study = simple(effect=0)
    marker = Variable.numeric("marker", study.targets[0].values + 0.5 * rng.normal(size=60))
    result = quick(replace(study, covariates=(marker,)), permutations=19)
    assert result.summary["scores"]["auc"] > 0.8
    assert result.summary["null"]["mean"] > 0.8
    assert result.summary["p_value"] > 0.05


def test_baselines_expose_a_confound_that_poses_as_myelin(rng):
    study = simple(n=100, effect=0)
    age = 2 * study.targets[0].values + rng.normal(size=100)
    study = replace(study, X=study.X + age[:, None], confounds=(Variable.numeric("age", age),))
    tables = quick(study).tables
    score = dict(zip(tables["baselines"]["model"], tables["baselines"]["score"], strict=True))
    assert min(score["confounds-only"], score["myelin-only"], score["combined"]) > 0.8
    assert score["analysis"] < 0.6
    expected = np.corrcoef(age, study.targets[0].values)[0, 1]
    assert tables["confounds"]["r_target"] == pytest.approx(expected)


def test_a_pattern_is_a_correlation_even_with_gaps(rng):
    y = rng.normal(size=200)
    X = np.where(np.arange(200) % 5, y, np.nan)[:, None]
    features = quick(Study(X=X, targets=(Variable.numeric("y", y),))).tables["features"]
    assert features["pattern"] == pytest.approx([1])


def test_a_saved_model_that_did_not_converge_is_named(monkeypatch):
    fit_to_everyone = Arm.fit_to_everyone

    def stop_early(arm, rng):
        pipeline, sample = fit_to_everyone(arm, rng)
        return pipeline._replace(model=pipeline.model._replace(converged=False)), sample

    assert "converged" not in " ".join(quick(simple()).summary["notes"])
    monkeypatch.setattr(Arm, "fit_to_everyone", stop_early)
    assert "fitted to everyone stopped before" in " ".join(quick(simple()).summary["notes"])


def test_a_pattern_does_not_credit_a_suppressor(rng):
    y, shared = rng.normal(size=(2, 200))
    X = np.column_stack([y + shared, shared]) + 0.05 * rng.normal(size=(200, 2))
    features = quick(Study(X=X, targets=(Variable.numeric("y", y),))).tables["features"]
    assert features["weight"][1] < -0.8
    assert features["pattern"] == pytest.approx([0.7, 0], abs=0.12)
    assert features["t"][0] > 10 > 2 > abs(features["t"][1])


def test_the_inner_loop_chooses_the_model_that_suits(rng):
    X = rng.normal(size=(120, 2))
    study = Study(X=X, targets=(Variable.categorical("same", X[:, 0] * X[:, 1] > 0),))
    result = quick(study, models=("net", SVC()), folds=3, inner_folds=3)
    assert result.summary["models"]["chosen"] == {"SVC": 3}
    assert result.summary["scores"]["auc"] > 0.9
    assert result.model is None


def test_targets_and_models_share_folds_and_are_corrected_for_their_number(rng):
    study = simple()
    symptoms = np.where(study.targets[0].values, rng.normal(size=60), np.nan)
    study = replace(study, targets=(*study.targets, Variable.numeric("symptoms", symptoms)))
    method = {"models": ("net", "cpm"), "compare_models": True, "permutations": 19, "folds": 3}
    results = analyze(study, PredictSettings(**QUICK | method | {"bootstraps": 100}))
    assert [each.name for each in results] == [
        "group_net",
        "group_cpm",
        "symptoms_net",
        "symptoms_cpm",
    ]
    assert [each.summary["n_people"] for each in results] == [60, 60, 30, 30]
    folds = pd.concat(pd.DataFrame(each.tables["predictions"]) for each in results)
    assert folds.groupby("participant_id").fold.nunique().max() == 1
    assert (results[0].summary["p_value"], results[0].summary["p_corrected"]) == (0.05, 0.2)
    assert results[0].tables["features"]["p_fwer"].min() == 0.1
    comparison = results[0].tables["comparison"]
    assert comparison["difference"][1] == comparison["score"][1] - comparison["score"][0]


def test_a_skewed_target_is_pointed_out_and_a_transform_helps():
    study = simple(n=100, task="continuous", effect=3)
    skewed = Variable.numeric("score", np.exp(study.targets[0].values / 10 - 5))
    study = replace(study, targets=(skewed,))
    untouched, logged = (quick(study, target_transform=kind).summary for kind in ("none", "log"))
    assert "score is skewed" in untouched["notes"][0]
    assert logged["scores"]["mae"] < 0.7 * untouched["scores"]["mae"]


def test_the_protocol_runs_every_pair_and_reports_no_p_value():
    result = quick(simple(n=16, effect=3), protocol="baranger2021", permutations=5)
    summary, features = result.summary, result.tables["features"]
    assert summary["p_value"] is None
    assert (summary["models"]["n_fitted"], summary["protocol"]["n_permuted_models"]) == (64, 320)
    assert "p_fwer" not in features
    lower, median, upper = np.percentile(features["null_frequency"], [25, 50, 75])
    assert summary["protocol"]["cutoff"] == pytest.approx(median + 3.5 * (upper - lower))
    assert features["retained"][:3].any()


def test_under_the_protocol_an_empty_model_makes_no_prediction():
    result = quick(simple(n=16, effect=0, share=0.3), protocol="baranger2021")
    n_empty = result.summary["models"]["n_empty"]
    assert n_empty > 0
    assert (result.tables["predictions"]["predicted"] == "").sum() == 2 * n_empty


def test_defaults_follow_the_size_of_the_study():
    studies = simple(n=200), simple(n=201), simple(share=0.1)
    assert [Analysis(study).settings.folds for study in studies] == [10, 5, 6]
    assert Analysis(simple()).n_models == 50 * (1000 + 4)


def labelled(labels, **declared):
    return replace(simple(n=len(labels), **declared), targets=(Variable.categorical("dx", labels),))


@pytest.mark.parametrize(
    ("study", "settings", "message"),
    [
        (labelled("aaaaaa"), {}, "dx has only the value a"),
        (labelled("aaaaaabb"), {}, "Only 2 unrelated people have dx = b"),
        (labelled("ab" * 6), {"folds": 7}, "too few for 7 folds"),
        (labelled("ab" * 6, site=list("xy" * 6)), {}, "Site alone decides dx"),
        (labelled("ab" * 6), {"cv": "leave-site-out"}, "two or more sites"),
        (labelled("abc" * 6), {"cv": "pairs"}, "two levels"),
        (labelled("ab" * 6), {"harmonize": "combat"}, "need sites"),
        (labelled("ab" * 6, site=list("xxyy" * 3)), {"site_reference": "c"}, "no level of dx"),
        (
            labelled("ab" * 6, family=list("001122334455")),
            {"protocol": "baranger2021"},
            "unrelated",
        ),
        (labelled("abababaaaaaa", site=list("xxxxxxyyyyyy")), {"cv": "leave-site-out"}, "leaves 0"),
        (labelled("ab" * 6, confounds=[Variable.categorical("c", "ab" * 6)]), {}, "No shuffle"),
        (labelled("ab" * 6), {"target_transform": "log"}, "continuous target"),
        (labelled("ab" * 6), {"protocol": "baranger2021", "l1_ratio": 1}, "fixes `l1_ratio`"),
        (labelled("ab" * 6), {"models": ("lasso",)}, "`models` got 'lasso'. Use blend"),
        (replace(labelled("ab" * 6), X=np.ones((12, 20))), {}, "Every feature is constant"),
    ],
)
def test_impossible_designs_are_refused_with_the_cause(study, settings, message):
    with pytest.raises((DataError, UsageError), match=message):
        Analysis(study, PredictSettings(**settings))


def test_the_target_cannot_also_be_a_predictor():
    with pytest.raises(DataError, match="group is named twice"):
        replace(simple(), covariates=simple().targets)


def test_the_command_line_does_not_pay_for_scikit_learn():
    code = (
        "import sys, bids_myelin.predict.settings; assert 'numpy' not in sys.modules;"
        "import bids_myelin.predict.analysis, bids_myelin.predict.apply;"
        "assert not {'sklearn', 'pandas', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_wild_value_stops_an_analysis_only_if_it_would_decide_the_score():
    study = simple(task="continuous")
    study.X[5, -1] += 8 * study.X[:, -1].std()
    assert not quick(study).summary["notes"]
    study.X[3, 0] = 1e4
    with pytest.raises(DataError, match=f"^x0 is 10000 for {study.person[3]}, where"):
        quick(study)
    method = PredictSettings(permutations=0, bootstraps=0, repeats=1, learning_curve=False)
    [kept] = analyze(study, method, keep_wild=True)
    assert kept.summary["scores"]["r2"] < 0
    assert f"outside its range for {study.person[3]}," in kept.summary["notes"][-1]
