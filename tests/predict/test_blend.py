"""The default model's closed forms, against models that are really fitted again."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy.special import expit
from sklearn.linear_model import Ridge as TheirRidge

from bids_myelin.predict.models import blend
from bids_myelin.predict.models.fitting import Training
from bids_myelin.predict.models.ridge import Ridge
from tests.predict.studies import quick, simple

SHAPES = [(30, 80), (44, 40), (60, 12), (25, 1)]


def rows(n, p, seed=0):
    """Families in any order, unequal weights, and two confounds of which one is repeated."""
    rng = np.random.default_rng(seed)
    Z, removed = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)), rng.normal(size=(n, 2))
    y = Z[:, 0] + removed[:, 0] + rng.normal(size=n)
    return Z, y, rng.uniform(0.3, 1, n), rng.integers(n // 2, size=n), removed[:, [0, 1, 1]]


def refitted(Z, y, weights, removed, alpha, train):
    """Predict everyone by scikit-learn's ridge, in which huge columns have no penalty."""
    X = np.hstack([Z, 1e4 * removed])
    fit = TheirRidge(alpha, solver="svd").fit(X[train], y[train], sample_weight=weights[train])
    return fit.coef_[: Z.shape[1]], fit.predict(X)


@pytest.mark.parametrize(("n", "p"), SHAPES)
@pytest.mark.parametrize("penalty", [0.01, 1, 100])
def test_ridge_and_its_held_out_errors_are_those_of_scikit_learn(n, p, penalty):
    Z, y, weights, family, removed = rows(n, p)
    ridge, penalties = Ridge(Z, weights, family, removed), np.array([penalty], np.float32)
    target, alpha = ridge.project(y[:, None])[:, 0], penalty * ridge.variance
    coef = refitted(Z, y, weights, removed, alpha, family >= 0)[0]
    np.testing.assert_allclose(ridge.coef(target, penalties), coef, atol=2e-3 * abs(coef).max())

    errors = np.empty(n)
    for each in set(family):
        own = family == each
        errors[own] = (y - refitted(Z, y, weights, removed, alpha, ~own)[1])[own]
    fixed = np.sqrt(weights)[:, None] * np.column_stack([np.ones(n), removed])
    free = 1 - np.diag(fixed @ np.linalg.pinv(fixed))
    [loss] = ridge.losses(ridge.residuals(target, penalties), ridge.inverse_blocks(penalties))
    assert loss == pytest.approx(weights @ (free * errors) ** 2, rel=2e-3)


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_focal_slopes_without_a_family_are_those_of_a_fit_without_it(n, p):
    Z, y, weights, family, removed = rows(n, p)
    ridge, penalty = Ridge(Z, weights, family, removed), np.ones(1, np.float32)
    target, left = ridge.project(y[:, None])[:, 0], ridge.predictor_residuals(penalty)
    residuals, [inverse] = ridge.residuals(target, penalty)[:, 0], ridge.inverse_blocks(penalty)
    slopes, explained = blend._focal_slopes(
        ridge.Z, left, target, residuals, inverse, ridge.starts, ridge.df, blend.THRESHOLDS
    )

    def by_generalised_least_squares(train):
        covariance = Z @ Z.T / ridge.variance + np.diag(1 / weights)
        covariance += 1e7 * (1 + removed @ removed.T)
        precision = np.linalg.inv(covariance[np.ix_(train, train)])
        zz = np.diag(Z[train].T @ precision @ Z[train])
        slope = Z[train].T @ precision @ y[train] / zz
        error = np.sqrt(y[train] @ precision @ y[train] / ridge.df / zz)
        return np.sign(slope) * (abs(slope) - blend.THRESHOLDS[:, None] * error).clip(0)

    assert slopes[0, 0] > 0 or p == 1
    np.testing.assert_allclose(slopes, by_generalised_least_squares(family >= 0), atol=1e-3)
    for row, own in enumerate(np.sort(family)):
        expected = by_generalised_least_squares(family != own) @ left[row]
        np.testing.assert_allclose(explained[row], expected, atol=1e-3)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(strategies.integers(4, 60), strategies.integers(1, 50), strategies.integers(0, 99))
def test_odd_columns_give_finite_weights_that_do_not_depend_on_the_order_of_rows(n, p, seed):
    Z, y, weights, family, removed = rows(n, p, seed)
    Z = np.column_stack([Z, Z[:, 0], np.zeros(n), np.arange(n) == 0])
    order = np.random.default_rng(seed).permutation(n)
    first, second = (
        blend.fit_blend(Training(Z[r], y[r], weights[r], family[r], 0, p, 0.5, removed[r]))
        for r in (np.arange(n), order)
    )
    assert first.coef[-2, 0] == 0
    assert np.isfinite(first.output(Z)).all()
    if n > 20:
        np.testing.assert_allclose(first.output(Z), second.output(Z), atol=0.01)


def test_evidence_gives_honest_probabilities_for_a_rare_class():
    rng = np.random.default_rng(0)
    y = (rng.random(20_600) < 0.2) * 1.0
    Z = rng.normal(size=(len(y), 30)) + 0.3 * y[:, None]
    model = blend.fit_blend(Training(Z[:600], y[:600], np.ones(600), np.arange(600), 2, 30, 0.5))
    probability = expit(model.output(Z[600:])[:, 1] + np.log(0.2 / 0.8))
    for low, high in [(0, 0.1), (0.1, 0.4), (0.4, 1)]:
        inside = (low < probability) & (probability <= high)
        assert y[600:][inside].mean() == pytest.approx(probability[inside].mean(), abs=0.05)


def test_repeated_visits_do_not_pass_for_evidence():
    rng = np.random.default_rng(0)
    person = np.arange(200) // 4
    Z = rng.normal(size=(50, 150))[person] + 0.1 * rng.normal(size=(200, 150))
    y = rng.normal(size=50)[person]
    model = blend.fit_blend(Training(Z, y, np.full(200, 0.25), person, 0, 150, 0.5))
    assert model.output(rng.normal(size=(500, 150))).std() < 0.3


@pytest.mark.parametrize(("n_parcels", "size", "better"), [(2, 0.8, "net"), (200, 0.15, "ridge")])
def test_it_keeps_up_with_whichever_of_ridge_and_the_net_suits(n_parcels, size, better):
    study = simple(n=100, p=200, effect=0, task="continuous")
    study.X[:, :n_parcels] += size * (study.targets[0].values[:, None] - 50) / 10
    r2 = {
        model: quick(study, models=(model,), parcel_qa="none").summary["scores"]["r2"]
        for model in ("blend", "net", "ridge")
    }
    assert r2[better] > min(r2["net"], r2["ridge"]) + 0.1
    assert r2["blend"] > r2[better] - 0.03
