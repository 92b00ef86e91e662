"""Other people's data, beside what R's cv.glmnet shows on it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bids_myelin.predict import Study, Variable, apply_model
from tests.predict.studies import quick


def study_of(parcels, target):
    return Study(X=parcels.to_numpy(), feature_names=tuple(parcels.columns), targets=(target,))


def test_age_in_nspn_within_and_across_cohorts(real):
    parcels, people = real("nspn")
    study = study_of(parcels, Variable.numeric("age", people.age))
    assert 0.24 < quick(study).summary["scores"]["r2"] < 0.36
    discovery = (people.cohort == "discovery").to_numpy()
    external = apply_model(quick(study.take(discovery)).model, study.take(~discovery)).summary
    assert 0.2 < external["scores"]["r2"] < 0.33
    assert external["p_value"] < 0.01


def test_diagnosis_in_abide_at_unseen_sites(real):
    parcels, people = real("abide")
    study = study_of(parcels, Variable.categorical("group", people.group, ["control", "autism"]))
    result = quick(replace(study, site=people.site), cv="leave-site-out")
    assert sorted(result.tables["folds"]["site"]) == sorted(set(people.site))
    assert 0.53 < result.summary["scores"]["auc"] < 0.65


def test_the_protocol_reproduces_the_paper(paper, shared_data):
    result = quick(paper, protocol="baranger2021")
    scores = [result.summary["scores"][name] for name in ("accuracy", "sensitivity", "specificity")]
    assert scores == pytest.approx([0.7018, 0.6574, 0.7387], abs=0.005)
    published = pd.read_csv(shared_data / "baranger2021/published/glmnet_variable_selection.csv")
    names = published.Variable.replace({"IQ": "iq", "Age_Visit2": "age", "Sex": "sex"})
    ours = pd.DataFrame(result.tables["features"]).set_index("name").selection_frequency
    assert len(ours) == 352
    gaps = 100 * ours[names.str.replace(".", "-")].to_numpy() - published.iloc[:, 1]
    assert np.abs(gaps).max() < 2
