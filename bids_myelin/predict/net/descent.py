"""Newton's method on sixteen fits at once, each with its own rows and penalty."""

import numpy as np

from bids_myelin.jit import outer_loop, subroutine
from bids_myelin.jit.lanes import (
    Floats,
    Lanes,
    any_greater,
    broadcast,
    exp,
    fma,
    if_greater,
    larger,
    load,
    smaller,
    splat,
    store,
)
from bids_myelin.predict.net.block import Block
from bids_myelin.predict.net.moments import (
    MAX_LAG,
    Moments,
    is_enough,
    keep_up,
    learn,
    least_squares_gradient,
    predict_held_out,
)
from bids_myelin.predict.net.problem import Integers, Problem
from bids_myelin.predict.net.quadratic import minimise_quadratic
from bids_myelin.predict.net.screening import measure_gradients, wake_features, wake_steep

MAX_NEWTON_STEPS = 100
# Far from the optimum the quadratic is itself wrong, so it is not worth solving closely.
NEWTON_TOLERANCE = 0.1
# About how far from the optimum a Newton step lands, per squared move of the logits.
NEWTON_ERROR = 0.05
# While no logit moves further than this, the loss cannot bend twice as much as assumed.
SAFE_MOVE = 1.25
# Features this near to selection join the working set early, which saves a round.
NEARLY = 0.95
# From this tolerance on, a solve does not look again for features that its last step let in.
UNCHECKED = 0.02


@outer_loop
def descend(problem: Problem, block: Block, moments: Moments) -> bool:
    """Move `block.coef` to the optimum, predict the held-out rows, and tell whether that converged.

    `block.tolerance` bounds the length of the last sweep's change in the standardised
    coefficients, which is about the change in a new row's prediction.
    """
    x, coef, working, resting = problem.x, block.coef, block.working, block.resting
    n_working = n_resting = 0
    for j in range(problem.n_features):
        in_use = any_greater(abs(load(coef, j)), splat(0.0))
        working[n_working] = resting[n_resting] = j
        n_working += in_use
        n_resting += not in_use
    if is_enough(problem, moments):
        return _descend_without_rows(problem, block, moments, n_working, n_resting)
    _predict(x, coef, working, n_working, block.linear)
    relative_tolerance = NEWTON_TOLERANCE if problem.logistic else 0.0
    settled, tolerance = False, load(block.tolerance, 0)
    is_rough = not any_greater(splat(UNCHECKED), tolerance)
    for _ in range(MAX_NEWTON_STEPS):
        _linearise(problem, block)
        slack = 1.0 if settled or is_rough else NEARLY
        n_woken = wake_features(problem, block, n_working, n_resting, slack)
        if settled and not n_woken:
            return True
        lag = keep_up(block, moments) if moments.depth else splat(np.inf)
        by_moments = not any_greater(lag, splat(MAX_LAG))
        n_working, n_resting = n_working + n_woken, n_resting - n_woken
        if by_moments:
            measure_gradients(x, block, working, n_working)
            learn(problem, moments, working, n_working)
        settled = minimise_quadratic(x, block, moments, by_moments, n_working, relative_tolerance)
        _predict(x, coef, working, n_working, block.linear)
        if problem.logistic:
            move = _limit_step(block, n_working)
            stretch = move + lag + lag if by_moments else move  # over which the weights are off
            settled &= not any_greater(move * stretch * splat(NEWTON_ERROR), tolerance)
        if settled and is_rough:
            return True
    return False


@outer_loop
def _descend_without_rows(
    problem: Problem, block: Block, moments: Moments, n_working: int, n_resting: int
) -> bool:
    """Solve least squares on the moments, beginning with what the last solve left steep."""
    working, resting, settled = block.working, block.resting, False
    for _ in range(MAX_NEWTON_STEPS):
        n_woken = wake_steep(block, resting, n_resting, n_working, 0, 1.0 if settled else NEARLY)
        if settled and not n_woken:
            break
        n_working, n_resting = n_working + n_woken, n_resting - n_woken
        learn(problem, moments, working, n_working)
        least_squares_gradient(block, moments, n_working, working, n_working)
        settled = minimise_quadratic(problem.x, block, moments, True, n_working, 0.0)
        least_squares_gradient(block, moments, n_working, resting, n_resting)
    predict_held_out(block, moments, n_working)
    return settled


@subroutine
def _predict(x: Floats, coef: Floats, features: Integers, count: int, linear: Floats) -> None:
    n_columns, n_rows = x.shape
    intercept = load(coef, n_columns - 1)
    for i in range(n_rows):
        store(linear, i, intercept)
    features[count : count + 4] = n_columns - 1  # a column of zeros fills the last four
    for k in range(0, count, 4):
        a, b, c, d = features[k], features[k + 1], features[k + 2], features[k + 3]
        of_a, of_b, of_c, of_d = load(coef, a), load(coef, b), load(coef, c), load(coef, d)
        for i in range(n_rows):
            total = fma(broadcast(x, a, i), of_a, load(linear, i))
            total = fma(broadcast(x, b, i), of_b, total)
            total = fma(broadcast(x, c, i), of_c, total)
            store(linear, i, fma(broadcast(x, d, i), of_d, total))


@subroutine
def _linearise(problem: Problem, block: Block) -> None:
    """Replace the loss by its quadratic at the present coefficients, and fit the intercept."""
    y, linear, residual, hessian = problem.y, block.linear, block.residual, block.hessian
    row_weight, linear_before = block.row_weight, block.linear_before
    one, total, mass = splat(1.0), splat(0.0), splat(0.0)
    for i in range(len(y)):
        weight, predicted = load(row_weight, i), load(linear, i)
        store(linear_before, i, predicted)
        if problem.logistic:
            # Working from the chance of the wrong class keeps float32 exact near separation.
            sign = splat(2 * y[i] - 1)
            odds = _odds(predicted * sign)
            wrong = one / (one + odds)
            error, weight = weight * wrong * sign, weight * wrong * wrong * odds
        else:
            error = weight * (splat(y[i]) - predicted)
        store(residual, i, error)
        store(hessian, i, weight)
        total, mass = total + error, mass + weight
    shift = total / mass
    for i in range(len(y)):
        store(residual, i, fma(-shift, load(hessian, i), load(residual, i)))
    last = len(block.coef) - 1
    store(block.curvature, last, mass)
    store(block.coef_before, last, load(block.coef, last))
    store(block.coef, last, load(block.coef, last) + shift)


@subroutine
def _limit_step(block: Block, n_working: int) -> Lanes:
    """Halve each step along which the loss bends twice as much as Newton's quadratic assumed.

    Return how far each fit's logits first moved.
    """
    linear, linear_before, row_weight = block.linear, block.linear_before, block.row_weight
    one = splat(1.0)
    zero = move = splat(0.0)
    for i in range(len(linear)):
        shift = abs(load(linear, i) - load(linear_before, i))
        move = larger(move, if_greater(load(row_weight, i), zero, shift, zero))
    unchecked = move
    while any_greater(unchecked, splat(SAFE_MOVE)):
        actual = assumed = zero
        for i in range(len(linear)):
            now, before = load(linear, i), load(linear_before, i)
            rise = one / (one + _odds(before)) - one / (one + _odds(now))
            actual = fma(rise * load(row_weight, i), now - before, actual)
            assumed = fma((now - before) * load(block.hessian, i), now - before, assumed)
        undo = if_greater(actual, assumed + assumed, splat(0.5), zero)
        undo = if_greater(unchecked, splat(SAFE_MOVE), undo, zero)
        unchecked = unchecked * undo
        block.working[n_working] = len(block.coef) - 1
        for k in range(n_working + 1):
            _move_back(block.coef, block.coef_before, block.working[k], undo)
        for i in range(len(linear)):
            _move_back(linear, linear_before, i, undo)
    return move


@subroutine
def _odds(logit: Lanes) -> Lanes:
    return exp(larger(smaller(logit, splat(30.0)), splat(-30.0)))


@subroutine
def _move_back(now: Floats, before: Floats, row: int, share: Lanes) -> None:
    store(now, row, fma(load(before, row) - load(now, row), share, load(now, row)))
