"""One standardised matrix that serves every inner fold.

glmnet standardises each fit with its own rows. Here all fits share the matrix, and a fold's own
standard deviations scale its penalties instead, which is the same problem.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bids_myelin.jit import subroutine
from bids_myelin.jit.lanes import WIDTH, Floats, aligned, transpose_tile

N_PENALTIES = 100
# The scale of a feature that a fold must not use: no gradient overcomes its penalty.
BARRED = 1e12

Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Problem(NamedTuple):
    """A data set and its fits: one without each fold, and a last one with every row.

    Columns are padded to a multiple of `WIDTH`, always by at least one, and rows to at least
    `WIDTH`. A vector of coefficients ends with its intercept.
    """

    logistic: bool
    l1_ratio: float
    n_features: int
    x: Floats  # (columns, rows), about `x_centre`, in SDs over all rows
    y: Floats  # (rows,), 0 or 1, or standardised
    weights: Floats  # (rows,), summing to 1
    x_centre: Doubles
    x_sd: Doubles  # infinite for a constant feature
    y_mean: float
    y_sd: float
    held_out: Integers  # row numbers, fold by fold
    fold_start: Integers  # (fits + 1,), where each fit's held-out rows start in `held_out`
    scale: Floats  # (fits, columns), each fit's own SD of each column of `x`
    share: Doubles  # (fits,), the weight of each fit's rows
    ridge_factor: Doubles  # (fits,), as glmnet also scales a Gaussian response
    null_intercept: Doubles  # (fits,)
    log_top: Doubles  # (fits,), log of the least penalty that selects nothing
    log_step: Doubles  # (fits,), how much the log penalty falls from one index to the next


@subroutine
def make_problem(
    X: Doubles, y: Doubles, weights: Doubles, folds: Integers, logistic: bool, l1_ratio: float
) -> Problem:
    """Standardise, and find each fit's scales and penalties. Rows in fold -1 are never held out."""
    n, p = X.shape
    n_rows, n_columns = max(n, WIDTH), (p // WIDTH + 1) * WIDTH
    held_out, fold_start = _sort_by_fold(folds)
    n_fits = len(fold_start) - 1
    x_mean, x_sd = _mean_and_sd(X, weights)
    y_means, y_sds = _mean_and_sd(y.reshape(n, 1), weights)
    y_mean, y_sd = (0.0, 1.0) if logistic else (y_means[0], y_sds[0] if y_sds[0] < np.inf else 1.0)
    problem = Problem(
        logistic,
        l1_ratio,
        p,
        aligned(n_columns, n_rows),
        np.zeros(n_rows, np.float32),
        np.zeros(n_rows, np.float32),
        _centre_of_bulk(X, weights, x_mean, x_sd),
        x_sd,
        y_mean,
        y_sd,
        held_out,
        fold_start,
        aligned(n_fits, n_columns),
        np.zeros(n_fits),
        np.zeros(n_fits),
        np.zeros(n_fits),
        np.zeros(n_fits),
        np.zeros(n_fits),
    )
    x, centre = problem.x, problem.x_centre
    for j in range(n_columns):
        for i in range(n, n_rows):
            x[j, i] = 0
    inverse_sd, target = np.zeros(p), np.zeros(n)
    for j in range(p):
        inverse_sd[j] = 1 / x_sd[j]
    for i in range(n):
        target[i] = (y[i] - y_mean) / y_sd
        problem.y[i] = target[i]
        problem.weights[i] = weights[i]
    band = aligned(WIDTH, n_columns)
    band.fill(0)
    for start in range(0, n, WIDTH):
        first = max(min(start, n - WIDTH), 0)  # the last band overlaps the one before
        for i in range(min(WIDTH, n)):
            for j in range(p):
                band[i, j] = (X[first + i, j] - centre[j]) * inverse_sd[j]
        for j in range(0, n_columns, WIDTH):
            transpose_tile(band, 0, j, x, j, first)
    _describe_fits(problem, X, x_mean, inverse_sd, target, weights)
    return problem


@subroutine
def _sort_by_fold(folds: Integers) -> tuple[Integers, Integers]:
    n_folds = 0
    for fold in folds:
        n_folds = max(n_folds, fold + 1)
    held_out, start = np.zeros(len(folds), np.int64), np.zeros(n_folds + 2, np.int64)
    for fold in folds:
        start[fold + 1] += fold >= 0
    for fit in range(n_folds + 1):
        start[fit + 1] += start[fit]
    place = start.copy()
    for row, fold in enumerate(folds):
        if fold >= 0:
            held_out[place[fold]] = row
            place[fold] += 1
    return held_out, start


@subroutine
def _mean_and_sd(X: Doubles, weights: Doubles) -> tuple[Doubles, Doubles]:
    n, p = X.shape
    mean, sd, first = np.zeros(p), np.zeros(p), X[0]
    for i in range(n):  # measured from the first row, so that one pass keeps its digits
        for j in range(p):
            gap = X[i, j] - first[j]
            mean[j] += weights[i] * gap
            sd[j] += weights[i] * gap * gap
    for j in range(p):
        variance, mean[j] = sd[j] - mean[j] ** 2, mean[j] + first[j]
        sd[j] = np.sqrt(variance) if variance > (1e-12 * mean[j]) ** 2 else np.inf
    return mean, sd


@subroutine
def _centre_of_bulk(X: Doubles, weights: Doubles, mean: Doubles, sd: Doubles) -> Doubles:
    """Average the values within 1.5 SD, so that an outlier costs the rest no float32 digits."""
    n, p = X.shape
    total, share = np.zeros(p), np.zeros(p)
    for i in range(n):
        for j in range(p):
            weight = weights[i] if abs(X[i, j] - mean[j]) <= 1.5 * sd[j] else 0.0
            total[j] += weight * X[i, j]
            share[j] += weight
    for j in range(p):
        total[j] /= share[j]
    return total


@subroutine
def _describe_fits(
    problem: Problem, X: Doubles, x_mean: Doubles, inverse_sd: Doubles, y: Doubles, weights: Doubles
) -> None:
    """Get each fit's moments as those of all rows less those of its few held-out rows."""
    n, p = X.shape
    scale = problem.scale
    sum_x, sum_xx, sum_xy, all_xy = np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p)
    all_y = all_yy = 0.0
    for i in range(n):
        all_y += weights[i] * y[i]
        all_yy += weights[i] * y[i] ** 2
        for j in range(p):
            all_xy[j] += weights[i] * y[i] * (X[i, j] - x_mean[j]) * inverse_sd[j]
    for fit in range(len(scale)):
        share, sum_y, sum_yy = 1.0, all_y, all_yy
        for j in range(p):
            sum_x[j], sum_xx[j], sum_xy[j] = 0.0, inverse_sd[j] > 0, all_xy[j]
        first, last = problem.fold_start[fit], problem.fold_start[fit + 1]
        for i in problem.held_out[first:last]:
            weight, target = weights[i], y[i]
            share -= weight
            sum_y -= weight * target
            sum_yy -= weight * target**2
            for j in range(p):
                z = (X[i, j] - x_mean[j]) * inverse_sd[j]
                sum_x[j] -= weight * z
                sum_xx[j] -= weight * z * z
                sum_xy[j] -= weight * target * z
        per_share = 1 / share
        mean_y = sum_y * per_share
        for j in range(p):
            variance = sum_xx[j] * per_share - (sum_x[j] * per_share) ** 2
            scale[fit, j] = np.sqrt(np.float32(variance)) if variance > 1e-10 else BARRED
            sum_xy[j] = abs(sum_xy[j] - sum_x[j] * mean_y) * per_share
        scale[fit, p:] = BARRED
        steepest = 1e-12
        for j in range(p):
            if sum_xy[j] > steepest * scale[fit, j]:
                steepest = sum_xy[j] / scale[fit, j]
        problem.share[fit] = share
        problem.log_top[fit] = np.log(steepest / max(problem.l1_ratio, 1e-3))
        # glmnet's short path would end before ridge, which starts far higher, reached its best.
        short = n - (last - first) < p and problem.l1_ratio > 0
        problem.log_step[fit] = np.log(1e2 if short else 1e4) / (N_PENALTIES - 1)
        if problem.logistic:
            problem.null_intercept[fit] = np.log(max(mean_y, 1e-9) / max(1 - mean_y, 1e-9))
            problem.ridge_factor[fit] = 1.0
        else:
            problem.null_intercept[fit] = mean_y
            problem.ridge_factor[fit] = 1 / np.sqrt(max(sum_yy * per_share - mean_y**2, 1e-12))
