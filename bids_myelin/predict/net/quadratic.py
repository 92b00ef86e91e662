"""Coordinate descent on a penalised quadratic, for sixteen fits at once.

The quadratic is given either by weighted rows and their residuals, or by a tall table's moments and
the gradient.
"""

import numpy as np

from bids_myelin.jit import inner_loop, subroutine
from bids_myelin.jit.lanes import (
    Floats,
    Lanes,
    any_greater,
    broadcast,
    fma,
    if_greater,
    larger,
    load,
    smaller,
    splat,
    store,
)
from bids_myelin.predict.net.block import Block
from bids_myelin.predict.net.moments import Moments, pass_on
from bids_myelin.predict.net.problem import ROW_STEP, Integers

MAX_SWEEPS = 5_000
OVER_RELAXATION = 1.1
# Momentum helps only when descent is slow, so it starts late and builds up.
SWEEPS_BEFORE_MOMENTUM = 2.0
INERTIA = 3.0
# A change this small beside the coefficient is float32 rounding.
ROUNDING = 1e-6


@subroutine
def minimise_quadratic(
    x: Floats,
    block: Block,
    moments: Moments,
    by_moments: bool,
    n_working: int,
    relative_tolerance: float,
) -> bool:
    """Sweep until the change is within either tolerance, and tell whether it met the block's.

    The other is a share of the first sweep's change.
    """
    for k in range(n_working):
        store(block.coef_before, block.working[k], load(block.coef, block.working[k]))
    if by_moments:
        slopes, slopes_swept = block.gradient, block.gradient_swept
    else:
        slopes, slopes_swept = block.residual, block.residual_swept
        _measure_curvature(x, block, n_working)
    goal = enough = change = load(block.tolerance, 0) * load(block.tolerance, 0)
    run = splat(-SWEEPS_BEFORE_MOMENTUM)
    for sweep in range(MAX_SWEEPS):
        # In a fixed order, descent crawls when features share a factor, as parcels do.
        _shuffle(block.working, n_working, sweep)
        if by_moments:
            change = _sweep_moments(moments, block, n_working)
        else:
            change = _sweep(x, block, n_working)
        if sweep == 0:
            enough = larger(goal, change * splat(relative_tolerance**2))
        if not any_greater(change, enough):
            break
        run = _coast(block, n_working, run, slopes, slopes_swept)
    return not any_greater(change, goal)


@subroutine
def _measure_curvature(x: Floats, block: Block, n_working: int) -> None:
    hessian, working = block.hessian, block.working
    centre, curvature = block.centre, block.curvature
    n_columns, n_rows = x.shape
    per_mass = splat(1.0) / load(curvature, n_columns - 1)
    working[n_working : n_working + 3] = working[0]
    for k in range(0, n_working, 3):
        a, b, c = working[k], working[k + 1], working[k + 2]
        sum_a = sum_b = sum_c = square_a = square_b = square_c = splat(0.0)
        for i in range(n_rows):
            weight = load(hessian, i)
            x_a, x_b, x_c = broadcast(x, a, i), broadcast(x, b, i), broadcast(x, c, i)
            w_a, w_b, w_c = weight * x_a, weight * x_b, weight * x_c
            sum_a, square_a = sum_a + w_a, fma(w_a, x_a, square_a)
            sum_b, square_b = sum_b + w_b, fma(w_b, x_b, square_b)
            sum_c, square_c = sum_c + w_c, fma(w_c, x_c, square_c)
        for j, total, square in ((a, sum_a, square_a), (b, sum_b, square_b), (c, sum_c, square_c)):
            store(centre, j, total * per_mass)
            store(curvature, j, _above_rounding(fma(-load(centre, j), total, square), square))


@inner_loop
def _above_rounding(curvature: Lanes, uncentred: Lanes) -> Lanes:
    return larger(curvature, fma(uncentred, splat(1e-6), splat(1e-20)))


@subroutine
def _sweep(x: Floats, block: Block, n_working: int) -> Lanes:
    """Update each working feature once, and return the squared length of the change.

    The intercept moves with each feature, as if that were centred. A feature's change reaches the
    residuals in the same pass over the rows that takes the next feature's gradient.
    """
    residual, hessian, coef, working = block.residual, block.hessian, block.coef, block.working
    n_columns, n_rows = x.shape
    intercept = load(coef, n_columns - 1)
    zero = change = fall = offset = splat(0.0)
    previous = working[n_working] = n_columns - 1
    for k in range(n_working + 1):
        j = working[k]
        g0 = g1 = g2 = g3 = zero
        if any_greater(abs(fall), zero):
            for i in range(0, n_rows, ROW_STEP):
                d0 = fma(broadcast(x, previous, i), fall, offset)
                d1 = fma(broadcast(x, previous, i + 1), fall, offset)
                d2 = fma(broadcast(x, previous, i + 2), fall, offset)
                d3 = fma(broadcast(x, previous, i + 3), fall, offset)
                g0 = fma(broadcast(x, j, i), _add(residual, hessian, i, d0), g0)
                g1 = fma(broadcast(x, j, i + 1), _add(residual, hessian, i + 1, d1), g1)
                g2 = fma(broadcast(x, j, i + 2), _add(residual, hessian, i + 2, d2), g2)
                g3 = fma(broadcast(x, j, i + 3), _add(residual, hessian, i + 3, d3), g3)
        else:
            for i in range(0, n_rows, ROW_STEP):
                g0 = fma(broadcast(x, j, i), load(residual, i), g0)
                g1 = fma(broadcast(x, j, i + 1), load(residual, i + 1), g1)
                g2 = fma(broadcast(x, j, i + 2), load(residual, i + 2), g2)
                g3 = fma(broadcast(x, j, i + 3), load(residual, i + 3), g3)
        if k == n_working:
            break
        fall, step = _update(block, j, (g0 + g1) + (g2 + g3), load(block.curvature, j))
        previous, offset = j, -fall * load(block.centre, j)
        intercept, change = intercept - offset, fma(step, step, change)
    store(coef, n_columns - 1, intercept)
    return change


@subroutine
def _sweep_moments(moments: Moments, block: Block, n_working: int) -> Lanes:
    """Sweep likewise, passing each change straight to the working features' gradients."""
    gradient, products, working = block.gradient, moments.products, block.working
    n_columns = len(gradient)
    intercept, change = load(block.coef, n_columns - 1), splat(0.0)
    for k in range(n_working):
        j = working[k]
        centre, own = load(moments.mean, j), load(products, j * n_columns + j)
        curvature = _above_rounding(own, fma(centre, load(moments.total, j), own))
        fall, step = _update(block, j, load(gradient, j), curvature)
        intercept, change = fma(fall, centre, intercept), fma(step, step, change)
        pass_on(block, moments, j, fall, working, n_working)
    store(block.coef, n_columns - 1, intercept)
    return change


@inner_loop
def _update(block: Block, j: int, gradient: Lanes, curvature: Lanes) -> tuple[Lanes, Lanes]:
    """Move one coefficient. Return how far it fell, and the size of that step in its own SDs."""
    sd, old = load(block.scale, j), load(block.coef, j)
    shrink, threshold = load(block.ridge, 0) * sd * sd, load(block.lasso, 0) * sd
    stiffness = (curvature + shrink) * splat(1 / OVER_RELAXATION)
    pull = fma(stiffness - shrink, old, gradient)
    new = (pull - larger(smaller(pull, threshold), -threshold)) * (splat(1.0) / stiffness)
    store(block.coef, j, new)
    return old - new, larger(fma(abs(new), splat(-ROUNDING), abs(old - new)), splat(0.0)) * sd


@subroutine
def _add(residual: Floats, hessian: Floats, row: int, drop: Lanes) -> Lanes:
    """Update and return a row's residual after its linear predictor drops."""
    value = fma(drop, load(hessian, row), load(residual, row))
    store(residual, row, value)
    return value


@subroutine
def _coast(block: Block, n_working: int, run: Lanes, slopes: Floats, slopes_swept: Floats) -> Lanes:
    """Carry on along the last sweep's change (Nesterov), and start afresh where it turned back.

    `run` counts each fit's sweeps since then. Below zero, the fit waits. `slopes` are the
    residuals or the gradient, which must move with the coefficients.
    """
    coef, coef_swept, pushes, working = block.coef, block.coef_swept, block.push, block.working
    zero = turned = splat(0.0)
    for k in range(n_working):
        j = working[k]
        step = load(coef, j) - load(coef_swept, j)
        turned = fma(load(pushes, j) - step, step, turned)
    run = if_greater(turned, zero, smaller(run, zero), run)
    momentum = larger(run, zero) / (abs(run) + splat(INERTIA))
    working[n_working] = len(coef) - 1
    for k in range(n_working + 1):
        j = working[k]
        now = load(coef, j)
        push = (now - load(coef_swept, j)) * momentum
        store(coef_swept, j, now)
        store(pushes, j, push)
        store(coef, j, now + push)
    for i in range(len(slopes)):
        now = load(slopes, i)
        store(slopes, i, fma(now - load(slopes_swept, i), momentum, now))
        store(slopes_swept, i, now)
    return run + splat(1.0)


@subroutine
def _shuffle(order: Integers, count: int, seed: int) -> None:
    """Shuffle with Knuth's congruential generator: quick, and the same in every run."""
    state = np.uint64(seed)
    for k in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        order[k], order[other] = order[other], order[k]
