"""The default rule: the penalty with the least held-out deviance, or squared error.

The loss is smooth along the path. So the path is surveyed roughly, in long steps, until the loss
is far above its best, and then solved closely at the bottom of each dip that could be the lowest.
"""

import numpy as np

from bids_myelin.jit import outer_loop
from bids_myelin.jit.lanes import WIDTH
from bids_myelin.predict.net.paths import (
    LAST,
    Paths,
    bow,
    position,
    queue,
    solve,
    solved_above,
    solved_below,
)
from bids_myelin.predict.net.problem import N_PENALTIES, Doubles, Flags

ROUGH, CLOSE = 0.015, 3e-4
SURVEY_STEP = 0.2  # in the log penalty
# In rows' worth of the least loss so far: how far above it the survey gives up, and how near to
# it a dip is searched too. Squared error has the higher humps, as no row's share is bounded.
GIVE_UP_LOGISTIC, GIVE_UP_GAUSSIAN, RIVAL = 9.0, 25.0, 0.8
# glmnet keeps probabilities within 1e-5 of 0 and 1.
MAX_LOGIT = float(np.log(1e5 - 1))


@outer_loop
def choose_least_loss(paths: Paths, loss: Doubles) -> int:
    """Return the chosen index, and fill `loss` wherever it was worked out."""
    problem, n_rows = paths.problem, len(paths.problem.held_out)
    loss.fill(np.nan)
    stride = max(int(SURVEY_STEP / problem.log_step[-1]), 1)
    hopeless = 1 + (GIVE_UP_LOGISTIC if problem.logistic else GIVE_UP_GAUSSIAN) / n_rows
    knots, n_knots = np.zeros(N_PENALTIES + 2, np.int64), 0
    index, least = 0, np.inf
    while True:
        loss[index] = _loss_at(paths, index, ROUGH)
        least = min(least, loss[index])
        n_knots += 1
        knots[n_knots] = knots[n_knots + 1] = index
        if index == LAST or loss[index] > least * hopeless:
            break
        index = min(index + stride, LAST)
    surveyed = loss.copy()
    settled = np.zeros(N_PENALTIES, np.bool_)
    best = -1
    for k in range(1, n_knots + 1):
        before, here, after = surveyed[knots[k - 1]], surveyed[knots[k]], surveyed[knots[k + 1]]
        # A dip's true bottom lies under its knot by a part of the rise to the next.
        could_win = here - (max(before, after) - here) / 4 <= least * (1 + RIVAL / n_rows)
        if here <= min(before, after) and could_win:
            start = knots[k]
            if 1 < k < n_knots and max(before, after) > here:  # the parabola's lowest point
                left, right = knots[k] - knots[k - 1], knots[k + 1] - knots[k]
                fall, rise = (before - here) / left, (after - here) / right
                start = int(knots[k] - left / 2 + (left + right) / 2 * fall / (fall + rise) + 0.5)
            bottom = _walk_down(paths, start, loss, settled)
            if best < 0 or loss[bottom] < loss[best]:
                best = bottom
    return max(best, 0)


@outer_loop
def _walk_down(paths: Paths, index: int, loss: Doubles, settled: Flags) -> int:
    """Go downhill, solving closely, to an index no higher than either neighbour."""
    while True:
        lowest = first = max(index - 1, 0)
        for other in range(first, min(index + 1, LAST) + 1):
            if not settled[other]:
                loss[other], settled[other] = _loss_at(paths, other, CLOSE), True
            if loss[other] < loss[lowest]:
                lowest = other
        if lowest == index:
            return index
        index = lowest


@outer_loop
def _loss_at(paths: Paths, index: int, tolerance: float) -> float:
    """Solve the points about this index, or when rough just the later one, and score them."""
    problem, solved, prediction = paths.problem, paths.tolerance, paths.prediction
    log_top, log_step, n_fits = problem.log_top, problem.log_step, len(problem.log_top)
    for side in range(int(tolerance > CLOSE), 2):
        for fit in range(n_fits):
            at = position(log_top, log_step, fit, index)
            point = int(np.ceil(at) if side else at)
            if solved[fit, point] > tolerance:
                queue(paths, fit, point, tolerance)
            if fit % WIDTH == WIDTH - 1 or fit == n_fits - 1:
                solve(paths, 0)
    total = 0.0
    for fit in range(n_fits - 1):
        at = position(log_top, log_step, fit, index)
        below = solved_below(solved, fit, int(at))
        above = solved_above(solved, fit, int(np.ceil(at)))
        along = (at - below) / max(above - below, 1)
        along += bow(below, above, log_step[fit]) * along * (1 - along)
        for k in range(problem.fold_start[fit], problem.fold_start[fit + 1]):
            row = problem.held_out[k]
            value = prediction[below, k] * (1 - along) + prediction[above, k] * along
            if problem.logistic:
                margin = min(max(value * (2 * problem.y[row] - 1), -MAX_LOGIT), MAX_LOGIT)
                total += problem.weights[row] * 2 * np.log1p(np.exp(-margin))
            else:
                total += problem.weights[row] * (problem.y[row] - value) ** 2
    return total
