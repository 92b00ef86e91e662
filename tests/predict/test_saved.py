import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from bids_myelin.errors import DataError
from bids_myelin.predict import PredictSettings, Study, Variable, apply_model
from bids_myelin.predict.resampling.crossval import fit_best
from bids_myelin.predict.sample import build_sample
from bids_myelin.predict.saving.model import SavedModel
from bids_myelin.predict.saving.reading import read_model
from tests.predict.studies import awkward, quick, simple

FEW = PredictSettings(permutations=19, bootstraps=50)


@pytest.fixture(scope="module")
def model():
    return quick(awkward(), harmonize="combat").model


def probabilities(model, study):
    return apply_model(model, study, FEW, same_scanner=True).tables["predictions"]["probability"]


@pytest.mark.parametrize(
    ("task", "method"),
    [
        ("binary", {"models": ("net-lda",), "harmonize": "combat"}),
        ("binary", {"models": ("svm",), "harmonize": "none"}),
        ("multiclass", {"models": ("cpm",)}),
        ("continuous", {"models": ("ridge",), "target_transform": "yeo-johnson"}),
        ("continuous", {"models": ("net",), "target_transform": "rank"}),
        ("continuous", {"models": ("net",), "target_transform": "log"}),
    ],
)
def test_a_model_predicts_the_same_after_a_trip_through_json(rng, task, method):
    study, settings = awkward(task=task), PredictSettings(**method)
    sample = build_sample(study, study.targets[0])
    pipeline = fit_best(sample, settings, rng)
    data = SavedModel.of(pipeline, study, study.targets[0], sample, settings).to_dict()
    loaded = read_model(json.loads(json.dumps(data, allow_nan=False)))
    assert loaded.to_dict() == data
    again = loaded.pipeline.predict(loaded.encode(loaded.align(study)))
    np.testing.assert_array_equal(again, pipeline.predict(sample))


@pytest.mark.parametrize("kind", [Variable.numeric, Variable.categorical])
def test_a_confound_that_one_person_has_does_not_give_their_parcels_away(kind):
    result = quick(simple(confounds=(kind("lithium", np.arange(60) == 7),)))
    assert not np.any(result.model["steps"]["confounds"]["slopes"])
    assert "Under 3 people differ in lithium" in result.summary["notes"][0]


def test_a_level_of_one_person_leaves_no_trace_of_them(rng):
    labels = ["Atlantis", *"ab" * 29, "a"]
    race, only_one = Variable.categorical("race", labels), np.arange(60) == 0
    study = simple(
        covariates=(race, Variable.numeric("lithium", only_one)),
        confounds=(Variable.numeric("age", rng.normal(size=60)), replace(race, name="origin")),
        site=labels,
    )
    model = quick(study, models=("ridge",)).model
    assert "Atlantis" not in json.dumps(model)
    assert not {20, 23} & set(model["steps"]["scaling"]["columns"])
    assert not np.any(model["steps"]["sites"]["offsets"][0])
    assert np.isfinite(probabilities(model, study)[1:]).all()


def test_a_number_that_one_person_has_leaves_no_trace_in_the_gaps_correction():
    dose = Variable.numeric("dose", 900.0 * (np.arange(60) == 0))
    study = simple(task="continuous", covariates=(dose,))
    pull = quick(study).model["pull"]
    assert pull["regressors"]["center"][1] == pull["terms"]["regressors"]["center"][1] == 0


def test_the_columns_of_a_data_frame_are_its_feature_names():
    study = simple()
    frame = pd.DataFrame(study.X).add_prefix("parcel")
    model = quick(Study(X=frame, targets=study.targets)).model
    mirrored = probabilities(model, Study(X=frame.iloc[:, ::-1]))
    assert mirrored == pytest.approx(probabilities(model, Study(X=frame)))


def test_order_of_parcels_and_levels_and_the_rest_of_the_cohort_do_not_matter(model):
    study = awkward()
    expected = probabilities(model, study)
    age, sex = study.confounds
    relabelled = Variable.categorical("sex", np.char.lower(sex.labels()), ["m", "f"])
    mirrored = replace(
        study,
        X=study.X[:, ::-1],
        feature_names=study.feature_names[::-1],
        confounds=(relabelled, age),
    )
    assert probabilities(model, mirrored) == pytest.approx(expected)
    alone = study.take(np.array([5]))
    assert probabilities(model, alone) == pytest.approx(expected[5])
    assert probabilities(model, replace(alone, targets=())) == pytest.approx(expected[5])


def test_a_new_cohort_is_scored_where_its_target_is_known():
    new = simple(seed=1, task="continuous")
    y = np.where(np.arange(60) < 40, new.targets[0].values + 3, np.nan)
    new = replace(new, targets=(Variable.numeric("score", y),))
    result = apply_model(quick(simple(task="continuous")).model, new, FEW)
    predicted, summary = result.tables["predictions"]["predicted"], result.summary
    assert (summary["n_people"], summary["n_scored"], summary["p_value"]) == (60, 40, 0.05)
    assert summary["scores"]["r2"] == pytest.approx(r2_score(y[:40], predicted[:40]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"feature_names": tuple(f"y{k}" for k in range(20))}, "needs x0, x1"),
        ({"confounds": ()}, "needs age"),
        (
            {"targets": (Variable.categorical("group", ["ill"] * 90),)},
            "knows only control, patient",
        ),
    ],
)
def test_a_cohort_that_does_not_fit_the_model_is_refused(model, change, message):
    with pytest.raises(DataError, match=message):
        apply_model(model, replace(awkward(), **change))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.pop("coef"),
        lambda data: data["coef"].pop(),
        lambda data: data.update(intercept=[None, 0]),
        lambda data: data.update(steps=3),
        lambda data: data["steps"]["scaling"]["columns"].__setitem__(0, 10**6),
    ],
)
def test_a_damaged_model_is_refused(model, damage):
    data = json.loads(json.dumps(model))
    damage(data)
    with pytest.raises(DataError, match="The model is damaged"):
        apply_model(data, awkward())
