"""The linear support vector machine with squared loss, with all inner folds solved together.

The problem is that of scikit-learn's LinearSVC and LinearSVR, which penalise the intercept too.
"""

from typing import NamedTuple, Self

import numpy as np

from bids_myelin.predict.models.fitting import Model, Training, contrasts, join_contrasts
from bids_myelin.predict.models.lda import shrunk_lda

# The SVM's C times the number of predictors, so that one grid suits any atlas.
COSTS = (0.01, 0.1, 1.0, 10.0)
TUBE = 0.1  # in SDs of a number; a smaller error costs nothing
TOLERANCE = 1e-4  # of a step, relative to the size of the fitted values
MOST_STEPS = 2000
# A direction with less than this share of the largest one's variance is collinear.
_COLLINEAR = 1e-12


class Components(NamedTuple):
    """The rows on their principal axes. A rotation leaves the SVM as it is."""

    scores: np.ndarray  # (rows, components)
    squares: np.ndarray  # (components, 1), the weighted sum of each one's squares
    axes: np.ndarray  # (columns, components)

    @classmethod
    def of(cls, X: np.ndarray, weights: np.ndarray) -> Self:
        weighted, is_wide = X * np.sqrt(weights)[:, None], len(X) < X.shape[1]
        squares, axes = np.linalg.eigh(weighted @ weighted.T if is_wide else weighted.T @ weighted)
        real = squares > _COLLINEAR * squares[-1]
        squares, axes = squares[real], axes[:, real]
        if is_wide:
            axes = weighted.T @ (axes / np.sqrt(squares))
        return cls(X @ axes, squares[:, None], axes)


def fit_svm(training: Training) -> Model:
    """Fit a linear support vector machine with squared loss, at the C of least inner loss."""
    X = np.column_stack([training.Z, np.ones(len(training.Z))])
    components = Components.of(X, training.weights)
    parts = [_tune(training._replace(y=y), components) for _, y in contrasts(training)]
    return join_contrasts(training, parts)


def _tune(training: Training, components: Components) -> Model:
    Z, y, weights, folds, n_classes, *_ = training
    mean, sd = (0.5, 0.5) if n_classes else (y.mean(), y.std())
    target, fold = (y - mean) / sd, np.unique(folds, return_inverse=True)[1]
    # The fitted values that cost nothing lie between two bounds.
    free = np.array([target - TUBE, target + TUBE])
    if n_classes:
        free = np.where(target > 0, [[1.0], [np.inf]], [[-np.inf], [-1.0]])
    # One fit leaves out each fold, and the last has every row.
    counted = weights[:, None] * (fold[:, None] != np.arange(fold.max() + 2))
    fits, tried = np.zeros((len(components.squares), counted.shape[1])), []
    for cost in np.array(COSTS) / Z.shape[1]:
        fits, converged = solve(components, free, cost, counted, fits)
        margins = (components.scores @ fits)[np.arange(len(y)), fold]
        loss = (margins.clip(*free) - margins) ** 2 @ weights
        tried.append((loss, cost, margins, fits[:, -1], converged))
        # Once a looser penalty overfits, still looser ones do too.
        if len(tried) > 1 and loss > tried[-2][0]:
            break
    _, cost, margins, fit, converged = min(tried, key=lambda each: each[0])
    slope, offset = sd, mean
    if n_classes:
        # Held-out margins say what a margin is worth as evidence.
        coef, intercept = shrunk_lda(margins[:, None], y, 2, weights)
        slope, offset = (coef[0, 1], intercept[1]) if coef[0, 1] > 0 else (0.0, 0.0)
    whole = slope * components.axes @ fit
    return Model(whole[:-1], whole[-1] + offset, 1 / cost, converged)


def solve(
    components: Components, free: np.ndarray, cost: float, weights: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Minimise half the squared coefficients plus `cost` times the weighted squared slacks.

    Each step is Newton's for the case that every row has slack, so it cannot overshoot.
    Nesterov's momentum speeds the steps up, and is dropped whenever it leads uphill.

    Parameters
    ----------
    components
        Of weights that are at least as large as each fit's.
    free : (2, rows)
        The bounds between which a fitted value has no slack.
    weights : (rows, fits)
    start : (components, fits)

    Returns
    -------
    coef : (components, fits)
    converged : bool
    """
    scores, (low, high) = components.scores, free[:, :, None]
    curvature, pull = 1 + 2 * cost * components.squares, 2 * cost * weights
    coef, ahead, age = start, start, 0
    for _ in range(MOST_STEPS):
        fitted = scores @ ahead
        slack = np.minimum(np.maximum(fitted, low), high) - fitted
        descent = scores.T @ (pull * slack) - ahead
        step = descent / curvature
        previous, coef = coef, ahead + step
        if np.vdot(step, descent) <= TOLERANCE**2 * np.vdot(coef, curvature * coef):
            return coef, True
        moved = coef - previous
        age = age + 1 if np.vdot(descent, moved) > 0 else 0
        ahead = coef + age / (age + 3) * moved
    return coef, False
