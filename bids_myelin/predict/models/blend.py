"""The default model: ridge for an effect that is spread thin, and more for strong parcels.

Ridge gives every predictor a small weight. A predictor that still goes with what ridge leaves of
the target gets a *focal* weight on top, and ridge is fitted again to the rest. How much of each is
settled by holding out one family at a time, which has a closed form. docs/methods.md has more.
"""

import numpy as np

from bids_myelin.jit import kernel
from bids_myelin.predict.models.fitting import Model, Training, contrasts, join_contrasts
from bids_myelin.predict.models.ridge import Ridge

# In units of the predictors' total variance. A penalty stands for the belief that the predictors
# explain a share 1 / (1 + penalty) of the target's variance, and all shares are as likely.
PENALTIES = np.geomspace(1e-3, 400, 16, dtype=np.float32)
_EXPLAINED = 1 / (1 + PENALTIES.astype(float))
_PENALTY_PRIOR = _EXPLAINED * (1 - _EXPLAINED)
# A focal weight is a predictor's slope, less so many standard errors, times a stretch.
THRESHOLDS = np.array([1.5, 2.25, 3.0, 4.0], np.float32)
STRETCHES = np.array([0.5, 0.75, 1.0, 1.5])
# Real effects are mostly spread thin, so having no focal weights starts as the favourite.
PRIOR_OF_NO_FOCUS = 0.75
# A candidate is a row that weighs the thresholds' slopes. The first has no focal weights.
_STRETCHED = np.kron(np.eye(len(THRESHOLDS)), STRETCHES[:, None])
_CANDIDATES = np.vstack([0 * THRESHOLDS, _STRETCHED], dtype=np.float32)
_CANDIDATE_PRIOR = np.full(len(_CANDIDATES), (1 - PRIOR_OF_NO_FOCUS) / (len(_CANDIDATES) - 1))
_CANDIDATE_PRIOR[0] = PRIOR_OF_NO_FOCUS
# A sum of squares below this is rounding error, since the target and predictors are in SDs.
_ROUNDING = 1e-9
# A predictor that keeps less of its variance without some family has no slope without it.
_LEAST_KEPT = 1e-3


def fit_blend(training: Training) -> Model:
    """Fit ridge with focal weights, by least squares. The inner folds may be single families."""
    Z, _, weights, folds, n_classes, *_ = training
    ridge, total = Ridge(Z, weights, folds, training.removed), float(weights.sum())
    inverses, centre, parts = ridge.inverse_blocks(PENALTIES), weights @ Z / total, []
    for _, y in contrasts(training):
        mean = float(weights @ y) / total
        centred = y - mean
        sd = (float(weights * centred @ centred) / total) ** 0.5 or 1.0
        coef, penalty, gain = _blend(ridge, inverses, ridge.project(centred[:, None] / sd)[:, 0])
        slope, offset = sd, mean
        if n_classes:
            # Least squares on 0 and 1 is discriminant analysis. Divided by its mean squared error,
            # and measured from midway between the classes, it gives the log likelihood ratio.
            explained = min(max(gain / total, 0), 1 - 1 / len(y))
            slope = 1 / (sd * (1 - explained))
            offset = (mean - 0.5) * explained * slope / sd
        parts.append(Model(slope * coef, offset - slope * (centre @ coef), penalty))
    return join_contrasts(training, parts)


def _blend(ridge: Ridge, inverses: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Give the weights, the penalty, and how far they lower the held-out sum of squares."""
    squares = float(y @ y)
    if min(squares, ridge.variance) < _ROUNDING:
        return np.zeros(ridge.Z.shape[1]), np.nan, 0.0
    penalty = _tune(ridge, inverses, y)
    residuals, own = ridge.residuals(y, penalty), ridge.inverse_blocks(penalty)
    left = ridge.predictor_residuals(penalty)
    slopes, explained = _focal_slopes(
        ridge.Z, left, y, residuals[:, 0], own[0], ridge.starts, ridge.df, THRESHOLDS
    )
    losses = ridge.losses(residuals - explained @ _CANDIDATES.T, own)
    belief = _belief(losses, _CANDIDATE_PRIOR, ridge.df)
    focal = belief @ _CANDIDATES @ slopes
    # A strong parcel passes for a wide effect at first, so the penalty is tuned again without it.
    rest = y - ridge.Z @ focal
    penalty = _tune(ridge, inverses, rest)
    coef = focal + ridge.coef(rest, penalty)
    return coef.astype(float), float(penalty[0]), squares - float(belief @ losses)


def _tune(ridge: Ridge, inverses: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Give, as an array of one, the penalty for the share that is expected to be explained."""
    belief = _belief(
        ridge.losses(ridge.residuals(y, PENALTIES), inverses), _PENALTY_PRIOR, ridge.df
    )
    return np.array([1 / float(belief.dot(_EXPLAINED)) - 1], np.float32)


@kernel
def _belief(losses: np.ndarray, prior: np.ndarray, df: float) -> np.ndarray:
    """Weigh candidates by the likelihood of their errors, since picking one would be noisy."""
    belief, least, total = np.empty(len(losses), np.float32), np.inf, 0.0
    for loss in losses:
        least = min(least, loss)
    for k, loss in enumerate(losses):
        belief[k] = prior[k] * ((least + _ROUNDING) / (loss + _ROUNDING)) ** (df / 2)
        total += belief[k]
    for k in range(len(losses)):
        belief[k] = belief[k] / total if belief[k] > _ROUNDING * total else 0.0
    return belief


@kernel
def _focal_slopes(
    Z: np.ndarray,
    left: np.ndarray,
    y: np.ndarray,
    residuals: np.ndarray,
    inverse: np.ndarray,
    starts: np.ndarray,
    df: float,
    thresholds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Regress the target on each predictor beside ridge, on all rows and without each family.

    `left` and `residuals` are what ridge leaves of `Z` and `y`. This gives the shrunk slopes of
    all rows, (thresholds, predictors), and the part of each row's residual that the slopes
    without its family explain, (rows, thresholds).
    """
    n, p = Z.shape
    all_zy, all_zz, all_yy = np.zeros(p, np.float32), np.zeros(p, np.float32), 0.0
    for i in range(n):
        all_yy += residuals[i] * y[i]
        for j in range(p):
            all_zy[j] += y[i] * left[i, j]
            all_zz[j] += left[i, j] * Z[i, j]
    slopes = np.empty((len(thresholds), p), np.float32)
    explained = np.empty((n, len(thresholds)), np.float32)
    zy, zz = np.zeros(p, np.float32), np.zeros(p, np.float32)
    for family in range(len(starts)):  # the last is nobody
        start, end, yy = starts[family], starts[min(family + 1, len(starts) - 1)], all_yy
        for j in range(p):
            zy[j], zz[j] = all_zy[j], all_zz[j]
        for a in range(start, end):
            for b in range(start, end):
                factor, residual = np.float32(inverse[a, b - start]), residuals[b]
                yy -= factor * residuals[a] * residual
                for j in range(p):
                    zy[j] -= factor * left[a, j] * residual
                    zz[j] -= factor * left[a, j] * left[b, j]
        noise = np.float32(max(yy, 0.0) / df)
        for j in range(p):  # the sums become each slope and its standard error
            varies = zz[j] > np.float32(_LEAST_KEPT) * all_zz[j] + np.float32(_ROUNDING)
            scale = np.float32(1) / zz[j] if varies else np.float32(0)
            zy[j], zz[j] = zy[j] * scale, np.sqrt(noise * scale)
        for k, threshold in enumerate(thresholds):
            for j in range(p):
                slopes[k, j] = zy[j] - max(min(zy[j], threshold * zz[j]), -threshold * zz[j])
        for a in range(start, end):
            np.dot(slopes, left[a], explained[a])
    return slopes, explained
