"""Had the test rows never been collected, would the model differ in any way?"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier

from bids_myelin.predict import Analysis, PredictSettings
from bids_myelin.predict import analysis as analysis_module
from bids_myelin.predict.analysis import Piece
from bids_myelin.predict.settings import CHOICES
from bids_myelin.study.arrays import plain
from tests.predict.studies import QUICK, awkward, simple

METHODS = [
    *(("binary", {"models": (name,)}) for name in CHOICES["models"]),
    *(("continuous", {"models": (name,)}) for name in CHOICES["models"] if name != "net-lda"),
    *(("binary", {"balance": name}) for name in CHOICES["balance"][2:]),
    *(("continuous", {"target_transform": name}) for name in CHOICES["target_transform"][1:]),
    ("multiclass", {}),
    ("binary", {"models": ("net", "cpm")}),
    ("binary", {"models": (RandomForestClassifier(3),)}),
    ("binary", {"parcel_qa": "rosner-log"}),
    ("binary", {"harmonize": "combat"}),
    ("binary", {"harmonize": "combat", "site_reference": "control"}),
    ("binary", {"harmonize": "combat", "cv": "leave-site-out"}),
    ("binary", {"unseen_site": "center", "cv": "leave-site-out"}),
    ("binary", {"cv": "pairs"}),
    ("continuous", {"cv": "loo"}),
]


def first_fold(study, method, folds=None):
    """Run one fold as an analysis does, and give its model in full, its arrays and the folds."""
    fit, fitted = analysis_module.fit_pipeline, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bids_myelin.predict.checks.MOST_AUC_OF_NOISE", 1)  # any mix of classes
        analysis = Analysis(study, PredictSettings(**QUICK | method))
        analysis.folds = folds or analysis.folds
        patch.setattr(
            analysis_module, "fit_pipeline", lambda *a: fitted.append(fit(*a)) or fitted[0]
        )
        arrays = analysis.run(Piece(0, "observed", 0, 1, 1))
    [(pipeline, _)] = fitted
    model = pipeline.model._replace(estimator=None)
    whole = plain([pipeline._replace(model=model), arrays["sum_pattern"]])
    return whole, arrays, analysis.folds


def altered(study, rows, rng):
    """Change everything that was measured on some rows, and leave gaps in it."""

    def garble(variable):
        values = variable.values.copy()
        shifted = (values[rows] + 1) % len(variable.levels) if variable.levels else 3 * values[rows]
        values[rows] = shifted
        return replace(variable, values=values)

    X = study.X.copy()
    X[rows] = rng.normal(0, 100, X[rows].shape)
    X[rows[0], :5] = np.nan
    roles = ("targets", "covariates", "confounds")
    return replace(study, X=X, **{role: tuple(map(garble, getattr(study, role))) for role in roles})


@pytest.mark.parametrize(("task", "method"), METHODS, ids=str)
@settings(max_examples=3)
@given(st.integers(0, 20))
def test_altering_held_out_rows_never_alters_a_model(task, method, seed):
    study, rng = awkward(seed, task, n=144), np.random.default_rng(seed)
    model, arrays, folds = first_fold(study, method)
    assert not arrays["empty"].any()
    assert first_fold(altered(study, folds.tests[0], rng), method, folds)[0] == model
    trained = np.flatnonzero(~np.isin(study.family, study.family[folds.tests[0]]))
    assert first_fold(altered(study, trained[:2], rng), method, folds)[0] != model


@pytest.mark.parametrize("harmonize", ["means", "combat"])
def test_a_prediction_at_an_unseen_site_ignores_the_other_scans_there(rng, harmonize):
    study, method = awkward(), {"cv": "leave-site-out", "harmonize": harmonize}
    _, before, folds = first_fold(study, method)
    _, after, _ = first_fold(altered(study, folds.tests[0][1:], rng), method, folds)
    assert before["output"][0].any()
    assert after["output"][0] == pytest.approx(before["output"][0], rel=1e-12)


def test_under_the_protocol_held_out_rows_reach_only_the_parcel_screen(rng):
    study, method = simple(n=30, p=8, effect=2), {"protocol": "baranger2021"}
    model, _, folds = first_fold(study, method)
    assert first_fold(altered(study, folds.tests[0], rng), method, folds)[0] == model
