import doctest
import importlib

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from bids_myelin.errors import UsageError
from bids_myelin.predict import MyelinClassifier, MyelinRegressor, StudySplit, apply_model
from tests.predict.studies import awkward, simple


@parametrize_with_checks([MyelinClassifier(), MyelinRegressor()])
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


def test_groups_reach_both_loops_through_scikit_learn():
    study = simple().take(np.arange(120) // 2)
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            MyelinClassifier().set_fit_request(groups=True),
            study.X,
            study.targets[0].labels(),
            cv=StudySplit(folds=3, repeats=2),
            params={"groups": study.person},
            scoring="roc_auc",
        )
    assert len(scores) == 6
    assert scores.mean() > 0.9


def test_an_estimator_takes_data_frames_and_exports_what_it_predicts_with():
    study = awkward()
    X = pd.DataFrame(study.X, columns=study.feature_names)
    more = {
        "site": study.site,
        "covariates": pd.DataFrame({"iq": study.covariates[0].values}),
        "confounds": pd.DataFrame(
            {"age": study.confounds[0].values, "sex": study.confounds[1].labels()}
        ),
    }
    fitted = MyelinClassifier().fit(X, study.targets[0].labels(), groups=study.family, **more)
    exported = apply_model(fitted.to_dict(), study).tables["predictions"]
    assert fitted.predict_proba(X, **more)[:, 1] == pytest.approx(exported["probability"])
    assert fitted.predictor_names_[~fitted.kept_].tolist() == ["x7"]
    with pytest.raises(UsageError, match="Give site"):
        fitted.predict(X)


def test_numbers_stay_numbers_in_a_mixed_table(rng):
    study, age = simple(), np.array(rng.normal(40, 10, 60), dtype=object)
    table = pd.DataFrame(
        {"age": age, "sex": list("FM" * 30), "coil": pd.Categorical([32, 64] * 30)}
    )
    for given, expected in [(table, [0, 2, 2]), (table.to_numpy(), [0, 2, 0])]:
        fitted = MyelinClassifier().fit(study.X, study.targets[0].values, confounds=given)
        assert [len(each["levels"]) for each in fitted.to_dict()["confounds"]] == expected


@pytest.mark.parametrize(
    "module", ["predict.analysis", "predict.estimators", "stats.rosner", "study.variables"]
)
def test_the_examples_in_docstrings_hold(module):
    found = doctest.testmod(importlib.import_module(f"bids_myelin.{module}"))
    assert found.attempted and not found.failed
