import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import ElasticNet

from bids_myelin.errors import DataError, UsageError
from bids_myelin.predict.net import tune_net, tune_net_loo
from tests.predict.net.whole_path import net_path


def violation(X, y, weights, family, l1_ratio, penalty, intercept, coef):
    """The largest breach of the optimality conditions, on the standardised problem."""
    weights = weights / weights.sum()
    centred = X - weights @ X
    sd = np.sqrt(weights @ centred**2)
    linear = intercept + X @ coef
    y_sd = np.sqrt(weights @ (y - weights @ y) ** 2) if family == "gaussian" else 1.0
    residual = weights * (y - (linear if family == "gaussian" else expit(linear))) / y_sd
    beta, penalty = coef * sd / y_sd, penalty / y_sd
    gradient = residual @ centred / sd - penalty * (1 - l1_ratio) * beta
    lasso = penalty * l1_ratio
    breach = np.where(beta != 0, abs(gradient - lasso * np.sign(beta)), abs(gradient) - lasso)
    return max(breach.max(), abs(residual.sum()))


def random_problem(seed, n, p, family, shared=0.0, noise=1.0):
    rng = np.random.default_rng(seed)
    Z = np.sqrt(1 - shared) * rng.normal(size=(n, p)) + np.sqrt(shared) * rng.normal(size=(n, 1))
    y = Z[:, :3].sum(axis=1) + noise * rng.normal(size=n)
    if family == "binomial":
        y = (y > np.quantile(y, rng.uniform(0.3, 0.7))).astype(float)
    return Z * 10 ** rng.uniform(-3, 3, p) + rng.normal(size=p), y


problems = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "n": st.integers(12, 130),
        "p": st.sampled_from([1, 2, 7, 15, 16, 17, 40, 150]),
        "family": st.sampled_from(["binomial", "gaussian"]),
        "shared": st.sampled_from([0.0, 0.5, 0.95]),
        "noise": st.sampled_from([0.0, 1.0, 10.0]),  # none makes the classes separable
    }
)


@given(problems, st.sampled_from([0.1, 0.5, 1.0]), st.booleans())
def test_the_whole_path_is_optimal(problem, l1_ratio, weighted):
    X, y = random_problem(**problem)
    weights = 1 + weighted * np.arange(len(y)) % 5
    family = problem["family"]
    path = net_path(X, y, family=family, l1_ratio=l1_ratio, weights=weights)
    assert (
        max(violation(X, y, weights, family, l1_ratio, *fit) for fit in zip(*path, strict=True))
        < 5e-5
    )
    assert not path[2][0].any()
    assert path[2][1].any()


@given(problems, st.sampled_from([2, 10, 15, 16, 40]))
def test_tuned_fits_are_optimal(problem, n_folds):
    X, y = random_problem(**problem)
    family = problem["family"]
    fits = [tune_net(X, y, np.arange(len(y)) % n_folds, family=family)]
    if family == "binomial":
        fits.append(tune_net_loo(X, y))
    for fit in fits:
        assert fit.converged
        ones = np.ones(len(y))
        assert violation(X, y, ones, family, 0.5, fit.penalty, fit.intercept, fit.coef) < 5e-5


def test_ridge_keeps_every_feature_and_is_optimal():
    X, y = random_problem(0, 50, 80, "binomial")
    penalties, intercepts, coefs = net_path(X, y, l1_ratio=0)
    assert coefs[1:].all()
    assert (
        violation(X, y, np.ones(50), "binomial", 0, penalties[60], intercepts[60], coefs[60]) < 5e-5
    )


def test_gaussian_fits_equal_scikit_learns():
    X, y = random_problem(1, 60, 100, "gaussian", shared=0.3)
    X, y = (X - X.mean(0)) / X.std(0), y / y.std()
    penalties, intercepts, coefs = net_path(X, y, family="gaussian")
    for k in (5, 40, 80):
        theirs = ElasticNet(alpha=penalties[k], l1_ratio=0.5, tol=1e-12, max_iter=10**5).fit(X, y)
        np.testing.assert_allclose(coefs[k], theirs.coef_, atol=1e-4)
        assert intercepts[k] == pytest.approx(theirs.intercept_, abs=1e-5)


@pytest.mark.parametrize("value", [0.0, 0.1, 1e9])
def test_a_constant_feature_changes_nothing(value):
    X, y = random_problem(2, 40, 60, "binomial", noise=0.3)
    plain, padded = tune_net_loo(X, y), tune_net_loo(np.c_[X, np.full(40, value)], y)
    assert padded.index == plain.index > 0
    np.testing.assert_allclose(padded.coef, np.r_[plain.coef, 0], rtol=1e-3)


def test_nothing_to_learn_gives_the_mean():
    X, y = random_problem(3, 30, 5, "gaussian")
    folds = np.arange(30) % 5
    for fit, mean in [
        (tune_net(np.ones_like(X), y, folds, family="gaussian"), y.mean()),
        (tune_net(X, np.full(30, 0.7), folds, family="gaussian"), 0.7),
    ]:
        assert not fit.coef.any()
        assert fit.intercept == pytest.approx(mean)


def test_a_fold_may_hold_a_whole_class_or_a_features_only_variation():
    X, _ = random_problem(4, 30, 8, "binomial")
    y = np.arange(30) == 0
    X[:, 1] = np.arange(30) == 7
    X[9, 2] = 1e4 * X[:, 2].std()
    for fit in (tune_net(X, y, np.arange(30) % 10), tune_net_loo(X, y)):
        assert fit.converged
        assert (
            violation(X, y, np.ones(30), "binomial", 0.5, fit.penalty, fit.intercept, fit.coef)
            < 5e-5
        )


def test_memory_layout_and_fold_names_do_not_matter():
    X, y = random_problem(5, 40, 20, "binomial")
    folds = np.arange(40) % 4
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    named = tune_net(frozen, y.astype(bool), np.array(list("abcd"))[folds])
    np.testing.assert_array_equal(named.coef, tune_net(X, y, folds).coef)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"X": np.full((6, 2), np.nan)}, DataError, "finite"),
        ({"X": np.ones((5, 2))}, DataError, "one row for each"),
        ({"y": np.arange(6)}, DataError, "only 0 and 1"),
        ({"y": np.ones(6)}, DataError, "and both"),
        ({"weights": np.zeros(6)}, DataError, "positive"),
        ({"folds": np.zeros(6)}, UsageError, "two folds"),
        ({"folds": np.arange(5)}, UsageError, "each row"),
        ({"l1_ratio": 2}, UsageError, "0 to 1"),
    ],
)
def test_bad_input_never_reaches_the_kernel(change, error, message):
    good = {"X": np.eye(6, 2), "y": np.arange(6) % 2, "folds": np.arange(6) % 3}
    with pytest.raises(error, match=message):
        tune_net(**good | change)


def test_a_tall_table_is_fitted_exactly_whatever_its_columns():
    X, y = random_problem(6, 2000, 9, "gaussian", shared=0.5)
    X = np.c_[X, X[:, 0], np.arange(2000) % 10 == 3]  # a repeat, and one constant in each fold
    weights = 1.0 + np.arange(2000) % 3
    padded = np.c_[X, np.full(2000, 0.1)]
    fit = tune_net(padded, y, np.arange(2000) % 10, family="gaussian", weights=weights)
    assert fit.coef[:3].all()
    assert fit.coef[-1] == 0
    assert (
        violation(X, y, weights, "gaussian", 0.5, fit.penalty, fit.intercept, fit.coef[:-1]) < 5e-5
    )


@pytest.mark.parametrize("seed", range(3))
def test_one_wild_row_does_not_stall_the_fit(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 16))
    y = (X[:, 0] + 0.3 * rng.normal(size=100) > 0) * 1.0
    X[7] *= 1e4
    for fit in (tune_net_loo(X, y), tune_net(X, y, np.arange(100) % 10)):
        assert fit.converged
        assert fit.coef.argmax() == 0


@given(problems, st.sampled_from([3, 10, 15]), st.booleans())
def test_a_tall_tables_moments_give_what_its_rows_give(problem, n_folds, has_wild_row):
    X, y = random_problem(**problem | {"n": 600, "p": problem["p"] % 20 + 1, "noise": 2.0})
    X[7] *= 1 + 30 * has_wild_row
    folds, weights = np.arange(600) % 47 % n_folds, 1.0 + np.arange(600) % 3
    options = {"family": problem["family"], "weights": weights}
    tall = tune_net(X, y, folds, **options)
    # Constant columns make it too wide for moments, but not so wide as to shorten the path.
    wide = tune_net(np.c_[X, np.ones((600, 301 - X.shape[1]))], y, folds, **options)
    assert tall.inner_loss[tall.index] == pytest.approx(wide.inner_loss[wide.index], rel=5e-3)
    found = tall.penalty, tall.intercept, tall.coef
    assert violation(X, y, weights, problem["family"], 0.5, *found) < 5e-5
