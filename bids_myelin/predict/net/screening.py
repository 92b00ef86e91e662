"""Finding the features that a fit is about to select, so that descent can skip the rest."""

import numpy as np

from bids_myelin.jit import subroutine
from bids_myelin.jit.lanes import (
    Floats,
    Lanes,
    any_greater,
    broadcast,
    fma,
    load,
    splat,
    sqrt,
    store,
)
from bids_myelin.predict.net.block import Block
from bids_myelin.predict.net.problem import Problem


@subroutine
def wake_features(
    problem: Problem, block: Block, n_working: int, n_resting: int, slack: float
) -> int:
    """Move to the working set each feature whose gradient passes `slack` times its penalty.

    Return how many. A gradient is recomputed only if it could have drifted that far.
    """
    x, residual, scale, bound = problem.x, block.residual, block.scale, block.bound
    working, resting, suspects = block.working, block.resting, block.suspects
    n_columns, n_rows = x.shape
    threshold = load(block.lasso, 0) * splat(slack)
    drift = _track_drift(problem.weights, block)
    n_suspects = n_left = n_woken = 0
    for k in range(n_resting):
        j = suspects[n_suspects] = resting[n_left] = resting[k]
        may_wake = any_greater(load(bound, j) + drift, threshold * load(scale, j))
        n_suspects += may_wake
        n_left += not may_wake
    suspects[n_suspects : n_suspects + 6] = n_columns - 1  # a column of zeros fills the last six
    for k in range(0, n_suspects, 6):
        a, b, c = suspects[k], suspects[k + 1], suspects[k + 2]
        d, e, f = suspects[k + 3], suspects[k + 4], suspects[k + 5]
        on_a = on_b = on_c = on_d = on_e = on_f = splat(0.0)
        for i in range(n_rows):
            error = load(residual, i)
            on_a = fma(broadcast(x, a, i), error, on_a)
            on_b = fma(broadcast(x, b, i), error, on_b)
            on_c = fma(broadcast(x, c, i), error, on_c)
            on_d = fma(broadcast(x, d, i), error, on_d)
            on_e = fma(broadcast(x, e, i), error, on_e)
            on_f = fma(broadcast(x, f, i), error, on_f)
        for j, gradient in ((a, on_a), (b, on_b), (c, on_c), (d, on_d), (e, on_e), (f, on_f)):
            store(bound, j, abs(gradient) - drift)
            wakes = any_greater(abs(gradient), threshold * load(scale, j))
            working[n_working + n_woken] = resting[n_left] = j
            n_woken += wakes
            n_left += not wakes
    return n_woken


@subroutine
def _track_drift(weights: Floats, block: Block) -> Lanes:
    """Add up how far any feature's gradient can have moved, by Cauchy-Schwarz."""
    residual, residual_screened = block.residual, block.residual_screened
    moved = splat(0.0)
    for i in range(len(weights)):
        if weights[i]:
            step = load(residual, i) - load(residual_screened, i)
            moved = fma(step * splat(np.float32(1) / weights[i]), step, moved)
            store(residual_screened, i, load(residual, i))
    store(block.drift, 0, load(block.drift, 0) + sqrt(moved))
    return load(block.drift, 0)
