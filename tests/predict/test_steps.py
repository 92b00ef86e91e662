from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from bids_myelin.errors import DataError
from bids_myelin.predict import MyelinClassifier, PredictSettings, Study, Variable
from bids_myelin.predict.preprocessing.steps import fit_steps
from bids_myelin.predict.preprocessing.transforms import fit_transform
from bids_myelin.predict.sample import build_sample
from tests.predict.studies import awkward, scattered, simple


def prepare(study, rows=None, **settings):
    """Fit the steps to some rows, and apply them to all."""
    sample = build_sample(study, study.targets[0], site_reference=settings.get("site_reference"))
    training = sample if rows is None else sample.take(rows)
    steps, Z = fit_steps(training, PredictSettings(parcel_qa="none", **settings))
    np.testing.assert_array_equal(Z, steps.apply(training))
    return steps.apply(sample, center_unseen=settings.get("unseen_site") == "center")


def test_combat_equals_neurocombat():
    values, site = scattered(24, 7), np.arange(24) % 4 % 3
    X = values[:, :6] * (1 + site[:, None]) + site[:, None] * np.arange(6) / 4 + values[:, 6:]
    age = Variable.numeric("age", values[:, 6])
    sample = build_sample(Study(X=X, site=site, confounds=(age,)), age)
    steps, _ = fit_steps(sample, PredictSettings(harmonize="combat", parcel_qa="none"))
    harmonized = steps.sites.remove(steps.scaling.apply(X), sample.nuisance, sample.layout)
    # neuroCombat 0.2.12: neuroCombat(X.T, covars, "site", continuous_cols=["age"])["data"].T[:3]
    expected = [
        [0.928564, -0.283573, -1.744419, 1.858774, -1.061465, -0.66649],
        [-0.466128, 0.712883, 2.649136, 2.792935, 3.473492, 1.296975],
        [-2.217966, -1.453303, -1.950999, 1.373984, 0.92458, 1.938864],
    ]
    ours = harmonized[:3] / steps.scaling.factor + steps.scaling.center
    np.testing.assert_allclose(ours, expected, atol=2e-6)


@pytest.mark.parametrize("harmonize", ["means", "combat"])
def test_site_effects_never_see_the_target(harmonize):
    study = awkward()
    reversed_target = study.targets[0].take(np.arange(90)[::-1])
    blind = prepare(replace(study, targets=(reversed_target,)), harmonize=harmonize)
    np.testing.assert_array_equal(prepare(study, harmonize=harmonize), blind)


def test_sites_and_confounds_go_as_in_one_regression_on_each_columns_known_rows():
    study = awkward()
    Z = prepare(study)
    basis = np.hstack([each.indicators() for each in (*study.confounds, *study.sites)])
    raw = np.column_stack([study.X, study.covariates[0].values])
    for ours, values in zip(Z.T, raw.T, strict=True):
        known = ~np.isnan(values)
        left = values[known] - basis[known] @ np.linalg.lstsq(basis[known], values[known])[0]
        assert ours[known] == pytest.approx(left / left.std(ddof=1), abs=1e-6)
        assert not ours[~known].any()


def test_a_column_that_a_confound_explains_is_silenced_and_not_magnified():
    study = simple()
    Z = prepare(replace(study, confounds=(Variable.numeric("copy", 3 * study.X[:, 4]),)))
    assert not Z[:, 4].any()


def test_an_unseen_site_keeps_its_offset_unless_centring_is_asked_for():
    site = np.arange(90) % 3
    study = simple(n=90, site=site)
    study = replace(study, X=study.X + np.array([-1, 1, 5])[site, None])
    train = np.flatnonzero(site < 2)
    assert prepare(study, train)[site == 2].mean() == pytest.approx(5, abs=0.5)
    centred = prepare(study, train, unseen_site="center")
    assert centred[site == 2].mean(axis=0) == pytest.approx(0, abs=1e-6)


def test_a_site_of_two_people_is_not_adjusted():
    study = simple(site=["tiny"] * 2 + ["a", "b"] * 29)
    study = replace(study, X=study.X + 9 * (study.site == "tiny")[:, None])
    assert prepare(study)[:2].mean() > 4


@pytest.mark.parametrize("harmonize", ["means", "combat"])
def test_site_effects_from_controls_spare_the_effect_at_a_site_of_mostly_patients(rng, harmonize):
    site = np.arange(600) % 6
    patient = rng.random(600) < np.array([0.1, 0.3, 0.9, 0.9, 0.9, 0.9])[site]
    X = rng.normal(size=(600, 12)) + rng.normal(size=(6, 12))[site] + patient[:, None]
    study = Study(X=X, site=site, targets=(Variable.categorical("patient", patient),))
    kept, blurred = (
        np.corrcoef(prepare(study, harmonize=harmonize, **more).mean(axis=1), patient)[0, 1]
        for more in ({"site_reference": "False"}, {})
    )
    assert kept > 0.8 > 0.65 > blurred


@pytest.mark.parametrize(("kind", "slack"), [("log", 1e-9), ("yeo-johnson", 1e-9), ("rank", 0.05)])
def test_transforms_reduce_skew_and_can_be_undone(rng, kind, slack):
    y = np.sort(rng.lognormal(size=400))
    transform, values = fit_transform(y, kind)
    assert abs(np.mean((values - values.mean()) ** 3)) < 0.7 * values.std() ** 3
    assert transform.invert(values)[60:-60] == pytest.approx(y[60:-60], rel=2 * slack)
    assert y[0] <= transform.invert(np.array([-1e9])) < transform.invert(np.array([1e9])) <= y[-1]


def test_site_effects_from_few_controls_are_refused_where_noise_would_predict(rng):
    site = np.arange(100) // 50
    patient = np.where(site, np.arange(100) % 5 > 0, np.arange(100) % 5 == 0)
    X, new = rng.normal(size=(2, 100, 360))
    with pytest.raises(DataError, match=r"could reach an AUC of 0\.80 on noise"):
        MyelinClassifier(site_reference=False).fit(X, patient, site=site)
    offsets = np.array([X[(site == each) & ~patient].mean(axis=0) for each in (0, 1)])[site]
    scores = (new - offsets) @ (X - offsets)[patient].mean(axis=0)
    assert roc_auc_score(patient, scores) == pytest.approx(0.8, abs=0.08)
