"""The elastic net as Python calls it: checks, then one call into compiled code."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bids_myelin.errors import DataError, UsageError
from bids_myelin.jit import kernel
from bids_myelin.predict.net.least_loss import choose_least_loss
from bids_myelin.predict.net.one_se import choose_within_one_se
from bids_myelin.predict.net.paths import full_fit, start_paths
from bids_myelin.predict.net.problem import N_PENALTIES, Doubles, Integers, make_problem

Family = Literal["binomial", "gaussian"]
LEAST_LOSS, ONE_SE, WHOLE_PATH = range(3)


@dataclass(frozen=True)
class NetFit:
    """An elastic net fitted to all rows at the penalty that the inner folds chose.

    Attributes
    ----------
    coef, intercept
        On the scale of the data given. Unselected features are exactly 0.
    penalty
        glmnet's ``lambda``, which is scikit-learn's ``alpha``.
    index
        Its place, from 0, among the 100 penalties. At 0 nothing is selected.
    inner_loss
        The inner folds' loss at each penalty. Rough away from the choice, and NaN where the
        choice did not need it.
    converged
        False if any solve stopped at its iteration limit.
    """

    coef: Doubles
    intercept: float
    penalty: float
    index: int
    inner_loss: Doubles
    converged: bool


def tune_net(
    X: ArrayLike,
    y: ArrayLike,
    folds: ArrayLike,
    *,
    family: Family = "binomial",
    l1_ratio: float = 0.5,
    weights: ArrayLike | None = None,
) -> NetFit:
    """Fit at the penalty of least inner deviance or MSE, as ``cv.glmnet``'s ``lambda.min``.

    Parameters
    ----------
    X : (n, p)
    y : (n,)
        0 and 1 for the binomial family.
    folds : (n,)
        The inner fold that holds out each row.
    l1_ratio
        glmnet's ``alpha``: 1 is the lasso and 0 is ridge.
    weights : (n,), optional
        Positive row weights, for fitting and for the loss.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 20))
    >>> fit = tune_net(X, X[:, 3] > 0, np.arange(60) % 10)
    >>> int(fit.coef.argmax())
    3
    """
    X, y, weights = _checked(X, y, weights, family, l1_ratio)
    names, numbers = np.unique(folds, return_inverse=True)
    if numbers.shape != y.shape or len(names) < 2:
        raise UsageError("folds must give each row of X one of at least two folds.")
    return _tuned(X, y, weights, numbers, family == "binomial", float(l1_ratio), LEAST_LOSS)


def tune_net_loo(X: ArrayLike, y: ArrayLike, *, l1_ratio: float = 0.5) -> NetFit:
    """Fit a logistic net by the rule of Baranger et al. 2021.

    This is ``lambda.1se`` of ``cv.glmnet(nfolds = n, type.measure = "class", grouped = FALSE)``.
    """
    X, y, weights = _checked(X, y, None, "binomial", l1_ratio)
    return _tuned(X, y, weights, np.arange(len(y)), True, float(l1_ratio), ONE_SE)


def _tuned(*arguments: object) -> NetFit:
    index, penalties, intercepts, coefs, loss, converged = _fit(*arguments)
    return NetFit(coefs[0], float(intercepts[0]), float(penalties[0]), index, loss, converged)


def _checked(
    X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, family: Family, l1_ratio: float
) -> tuple[Doubles, Doubles, Doubles]:
    """Refuse what the kernel would misread, since it checks neither bounds nor values."""
    if family not in ("binomial", "gaussian") or not 0 <= l1_ratio <= 1:
        raise UsageError("family must be binomial or gaussian, and l1_ratio from 0 to 1.")
    X, y = (np.require(array, np.float64, ["C", "W", "E"]) for array in (X, y))
    weights = np.ones(y.shape) if weights is None else np.asarray(weights, np.float64)
    if X.ndim != 2 or not X.size or y.shape != (len(X),) or weights.shape != y.shape:
        raise DataError(f"X is {X.shape} and y is {y.shape}. Give one row for each value of y.")
    if not np.isfinite(X.sum() + y.sum() + weights.sum()) or weights.min() <= 0:
        raise DataError("X and y must be finite, and weights positive. Impute or remove gaps.")
    if family == "binomial" and ((y * (1 - y)).any() or not 0 < y.sum() < len(y)):
        raise DataError("A binomial y must hold only 0 and 1, and both.")
    return X, y, weights / weights.sum()


@kernel
def _fit(
    X: Doubles,
    y: Doubles,
    weights: Doubles,
    folds: Integers,
    logistic: bool,
    l1_ratio: float,
    rule: int,
) -> tuple[int, Doubles, Doubles, Doubles, Doubles, bool]:
    problem = make_problem(X, y, weights, folds, logistic, l1_ratio)
    paths, loss = start_paths(problem, rule == LEAST_LOSS), np.zeros(N_PENALTIES)
    first, count = 0, 1
    if rule == WHOLE_PATH:
        count = N_PENALTIES
    elif problem.log_top[-1] < np.log(1e-9):  # no feature varies with y at all
        loss.fill(np.nan)
    elif rule == LEAST_LOSS:
        first = choose_least_loss(paths, loss)
    else:
        first = choose_within_one_se(paths, loss)
    penalties, intercepts, coefs = np.zeros(count), np.zeros(count), np.zeros((count, X.shape[1]))
    for k in range(count):
        log_penalty = problem.log_top[-1] - (first + k) * problem.log_step[-1]
        penalties[k] = np.exp(log_penalty) * problem.y_sd
        intercepts[k] = full_fit(paths, first + k, coefs[k])
    for k in range(N_PENALTIES):
        loss[k] *= problem.y_sd**2
    converged = paths.n_unconverged[0] == 0 and np.isfinite(intercepts[-1])
    return first, penalties, intercepts, coefs, loss, converged
