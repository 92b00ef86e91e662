"""Faults that users met in other tools, each on the input that showed it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import kstest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from bids_myelin.errors import DataError, UsageError
from bids_myelin.predict import PredictSettings, StudySplit, apply_model, pipeline
from bids_myelin.predict.sample import build_sample
from bids_myelin.predict.settings import CHOICES
from tests.predict.studies import quick, simple


def test_two_visits_with_one_label_can_be_significant(rng):
    study = simple(seed=1, n=20, effect=3).take(np.arange(40) // 2)
    study = replace(study, X=study.X + 0.1 * rng.normal(size=study.X.shape))
    result = quick(study, permutations=19)
    assert result.summary["p_value"] == 0.05
    assert result.summary["null"]["mean"] == pytest.approx(0.5, abs=0.1)


def test_folds_that_leave_a_class_out_of_training_are_refused():
    splitter = StudySplit(folds=2, random_state=3)
    with pytest.raises(DataError, match="Only 2 unrelated people have y = 0"):
        list(splitter.split(np.eye(6), [1, 1, 0, 0, 2, 2], list("abbccd")))


@pytest.fixture
def tunings(monkeypatch):
    """Each training set's families and the inner folds drawn for them."""
    seen = []

    def record(draw, design, *arguments):
        seen.append((design.family, draw(design, *arguments)))
        return seen[-1][1]

    for name in ("inner_folds", "family_folds"):
        monkeypatch.setattr(pipeline, name, partial(record, getattr(pipeline, name)))
    return seen


@pytest.mark.parametrize(("n", "size"), [(200, 40), (20, 2)])
@pytest.mark.parametrize("model", ["blend", "net-lda"])
def test_no_family_crosses_an_inner_or_outer_split(tunings, n, size, model):
    result = quick(simple(n=n, family=np.arange(n) // size), permutations=2, models=(model,))
    assert len(tunings) > 10
    for family, folds in tunings:
        assert set(np.bincount(family)) <= {0, size}
        assert len(set(zip(family, folds, strict=True))) == len(set(family))
    assert result.summary["n_families"] == n // size


def test_an_estimator_that_tunes_itself_gets_grouped_folds():
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]})
    study, rng = simple(family=np.arange(60) // 10), np.random.default_rng(0)
    sample = build_sample(study, study.targets[0])
    fitted, _ = pipeline.fit_pipeline(sample, PredictSettings(models=(search,)), rng)
    tests = [test for _, test in fitted.model.estimator.estimator.cv.split()]
    assert [len(set(study.family[test])) for test in tests] == [1] * 6


def test_each_way_to_balance_classes_changes_the_result():
    study = simple(n=100, share=0.1, effect=1.2)
    results = {name: quick(study, balance=name) for name in CHOICES["balance"]}
    assert len({str(results[name].model["coef"]) for name in CHOICES["balance"][1:]}) == 4
    sensitivity = {name: each.summary["scores"]["sensitivity"] for name, each in results.items()}
    assert sensitivity["threshold"] > sensitivity["none"]


def test_an_estimator_that_cannot_be_balanced_as_asked_is_refused():
    with pytest.raises(UsageError, match="takes no sample_weight"):
        quick(simple(share=0.3), models=(KNeighborsClassifier(),), balance="oversample")


def test_choosing_among_models_on_noise_averages_chance():
    method = {"models": ("net", "cpm", "net-lda"), "folds": 3, "inner_folds": 3}
    scores = [quick(simple(seed, 40, effect=0), **method).summary["scores"] for seed in range(25)]
    assert np.mean([each["auc"] for each in scores]) == pytest.approx(0.5, abs=0.04)


def test_inner_and_outer_folds_may_differ_in_number(tunings):
    assert (
        len(quick(simple(), folds=5, inner_folds=3, models=("net",)).tables["folds"]["fold"]) == 5
    )
    assert all(set(folds) == {0, 1, 2} for _, folds in tunings)


@pytest.mark.parametrize("idle", [{"inner_folds": 3}, {"l1_ratio": 1}])
def test_the_nets_settings_are_said_not_to_affect_the_default(idle):
    assert "do not affect blend" in quick(simple(), **idle).summary["notes"][-1]


def test_empty_models_are_explained_and_still_predict():
    result = quick(simple(n=570, p=338, effect=0, share=0.3), models=("net-lda",))
    predictions, empty = result.tables["predictions"], result.tables["folds"]["n_selected"] == 0
    assert f"{empty.sum()} of 5 models selected no variable" in result.summary["notes"][-1]
    assert predictions["probability"][empty[predictions["fold"] - 1]] == pytest.approx(
        0.3, abs=0.005
    )


def test_unstable_selection_is_reported_with_the_models_sizes():
    studies = (simple(n=100, p=80, effect=effect) for effect in (0.7, 2))
    weak, strong = (quick(each, models=("net-lda",)).summary["models"] for each in studies)
    assert weak["stability"] < strong["stability"] <= 1
    assert weak["n_selected"]["min"] < weak["n_selected"]["median"] < weak["n_selected"]["max"]


def test_p_is_uniform_on_noise_with_tiny_test_sets():
    method = {"models": ("ridge",), "folds": 4, "inner_folds": 2, "permutations": 9}
    studies = [simple(seed, n=16, p=3, effect=0) for seed in range(60)]
    p_values = [quick(each, seed=k, **method).summary["p_value"] for k, each in enumerate(studies)]
    assert kstest(p_values, "uniform", alternative="greater").pvalue > 0.1
    assert np.mean(p_values) == pytest.approx(0.57, abs=0.1)


def test_sites_are_matched_by_name_and_an_unseen_one_is_explained(rng):
    site = np.array([f"site{k % 9}" for k in range(180)])
    study = simple(n=180, site=site)
    study = replace(study, X=study.X + np.arange(180)[:, None] % 9)
    model = quick(study, harmonize="combat").model
    two = np.isin(site, ["site7", "site2"])
    some, everyone = (apply_model(model, each) for each in (study.take(two), study))
    expected = everyone.tables["predictions"]["probability"][two]
    assert some.tables["predictions"]["probability"] == pytest.approx(expected)
    new = apply_model(model, replace(study.take(two), site=["elsewhere"] * 40))
    assert "has not seen the site elsewhere" in " ".join(new.summary["notes"])


def test_combat_drops_and_names_a_constant_column():
    study = simple(site=np.arange(60) % 2)
    study.X[:, 5], study.X[::2, 6] = 1.0, 10.0
    result = quick(study, harmonize="combat")
    assert "Left out as constant: x5." in result.summary["notes"]
    assert result.summary["scores"]["auc"] > 0.9
