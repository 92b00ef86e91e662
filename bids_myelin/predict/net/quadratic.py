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
from bids_myelin.predict.net.problem import Integers

MAX_SWEEPS = 5_000
OVER_RELAXATION = 1.1
# Momentum helps only when descent is slow, so it starts late and builds up.
SWEEPS_BEFORE_MOMENTUM = 2.0
INERTIA = 3.0
# It can also feed a swing, so it stops while the squared change is this many times its least.
MOST_GROWTH = 4.0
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
        _shuffle(block.working, n_working, 0)
        _measure_curvature(x, block, n_working)
    goal = enough = change = load(block.tolerance, 0) * load(block.tolerance, 0)
    run, least = splat(-SWEEPS_BEFORE_MOMENTUM), splat(np.inf)
    for sweep in range(MAX_SWEEPS):
        # In a fixed order, descent crawls when features share a factor, as parcels do.
        if by_moments:
            _shuffle(block.working, n_working, sweep)
            change = _sweep_moments(moments, block, n_working)
        else:
            _shuffle(block.triples, -(-n_working // 3), sweep)
            change = _sweep(x, block, n_working)
        if sweep == 0:
            enough = larger(goal, change * splat(relative_tolerance**2))
        if not any_greater(change, enough):
            break
        least = smaller(least, change)
        run = if_greater(change, least * splat(MOST_GROWTH), smaller(run, splat(0.0)), run)
        run = _coast(block, n_working, run, slopes, slopes_swept)
    return not any_greater(change, goal)


@inner_loop
def _triple(working: Integers, n_working: int, first: int) -> tuple[int, int, int]:
    """Give three working features from this place on. Repeats fill the last three."""
    last = n_working - 1
    return working[min(first, last)], working[min(first + 1, last)], working[min(first + 2, last)]


@subroutine
def _measure_curvature(x: Floats, block: Block, n_working: int) -> None:
    """Cut the working features into triples, and find the centred products within each."""
    hessian, centre, curvature = block.hessian, block.centre, block.curvature
    n_columns, n_rows = x.shape
    per_mass = splat(1.0) / load(curvature, n_columns - 1)
    for first in range(0, n_working, 3):
        block.triples[first // 3] = first
        a, b, c = _triple(block.working, n_working, first)
        sum_a = sum_b = sum_c = aa = bb = cc = ab = ac = bc = splat(0.0)
        for i in range(n_rows):
            weight = load(hessian, i)
            x_a, x_b, x_c = broadcast(x, a, i), broadcast(x, b, i), broadcast(x, c, i)
            w_a, w_b, w_c = weight * x_a, weight * x_b, weight * x_c
            sum_a, sum_b, sum_c = sum_a + w_a, sum_b + w_b, sum_c + w_c
            aa, bb, cc = fma(w_a, x_a, aa), fma(w_b, x_b, bb), fma(w_c, x_c, cc)
            ab, ac, bc = fma(w_a, x_b, ab), fma(w_a, x_c, ac), fma(w_b, x_c, bc)
        for j, total, square in ((a, sum_a, aa), (b, sum_b, bb), (c, sum_c, cc)):
            store(centre, j, total * per_mass)
            store(curvature, j, _above_rounding(fma(-load(centre, j), total, square), square))
        store(block.overlap, first, fma(-load(centre, a), sum_b, ab))
        store(block.overlap, first + 1, fma(-load(centre, a), sum_c, ac))
        store(block.overlap, first + 2, fma(-load(centre, b), sum_c, bc))


@inner_loop
def _above_rounding(curvature: Lanes, uncentred: Lanes) -> Lanes:
    return larger(curvature, fma(uncentred, splat(1e-6), splat(1e-20)))


@subroutine
def _sweep(x: Floats, block: Block, n_working: int) -> Lanes:
    """Update each working feature once, and return the squared length of the change.

    The intercept moves with each feature, as if that were centred. One pass over the rows takes a
    triple's changes to the residuals, and the next triple's gradients from them.
    """
    residual, hessian, overlap = block.residual, block.hessian, block.overlap
    centre, curvature = block.centre, block.curvature
    n_columns, n_rows = x.shape
    intercept, n_triples = load(block.coef, n_columns - 1), -(-n_working // 3)
    zero = change = fall_a = fall_b = fall_c = offset = splat(0.0)
    a = b = c = d = e = f = first = 0
    for k in range(n_triples + 1):
        if k < n_triples:
            first = block.triples[k]
            d, e, f = _triple(block.working, n_working, first)
        on_d = on_e = on_f = zero
        for i in range(n_rows):
            drop = fma(broadcast(x, b, i), fall_b, fma(broadcast(x, a, i), fall_a, offset))
            error = fma(fma(broadcast(x, c, i), fall_c, drop), load(hessian, i), load(residual, i))
            store(residual, i, error)
            on_d = fma(broadcast(x, d, i), error, on_d)
            on_e = fma(broadcast(x, e, i), error, on_e)
            on_f = fma(broadcast(x, f, i), error, on_f)
        if k == n_triples:
            break
        a, b, c = d, e, f
        fall_a, step_a = _update(block, a, on_d, load(curvature, a))
        on_e = fma(load(overlap, first), fall_a, on_e)
        fall_b, step_b = _update(block, b, on_e, load(curvature, b))
        on_f = fma(load(overlap, first + 2), fall_b, fma(load(overlap, first + 1), fall_a, on_f))
        fall_c, step_c = _update(block, c, on_f, load(curvature, c))
        offset = -fma(fall_c, load(centre, c), fall_a * load(centre, a) + fall_b * load(centre, b))
        intercept = intercept - offset
        change = change + (step_a * step_a + step_b * step_b + step_c * step_c)
    store(block.coef, n_columns - 1, intercept)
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
