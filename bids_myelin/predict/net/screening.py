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
from bids_myelin.predict.net.problem import Integers, Problem


@subroutine
def wake_features(
    problem: Problem, block: Block, n_working: int, n_resting: int, slack: float
) -> int:
    """Move to the working set each feature whose gradient passes `slack` times its penalty.

    Return how many. A gradient is recomputed only if it could have drifted that far.
    """
    scale, bound, resting, suspects = block.scale, block.bound, block.resting, block.suspects
    threshold = load(block.lasso, 0) * splat(slack)
    drift = _track_drift(problem.weights, block)
    n_suspects = n_left = 0
    for k in range(n_resting):
        j = suspects[n_suspects] = resting[n_left] = resting[k]
        may_wake = any_greater(load(bound, j) + drift, threshold * load(scale, j))
        n_suspects += may_wake
        n_left += not may_wake
    measure_gradients(problem.x, block, suspects, n_suspects)
    for k in range(n_suspects):
        store(bound, suspects[k], abs(load(block.gradient, suspects[k])) - drift)
    return wake_steep(block, suspects, n_suspects, n_working, n_left, slack)


@subroutine
def wake_steep(
    block: Block, features: Integers, count: int, n_working: int, n_resting: int, slack: float
) -> int:
    """Add each of these features to one list or the other, by its known gradient."""
    threshold, n_woken = load(block.lasso, 0) * splat(slack), 0
    for k in range(count):
        j = block.working[n_working + n_woken] = block.resting[n_resting] = features[k]
        wakes = any_greater(abs(load(block.gradient, j)), threshold * load(block.scale, j))
        n_woken += wakes
        n_resting += not wakes
    return n_woken


@subroutine
def measure_gradients(x: Floats, block: Block, features: Integers, count: int) -> None:
    """Fill in `block.gradient` for these features, from the rows."""
    n_columns, n_rows = x.shape
    features[count : count + 6] = n_columns - 1  # a column of zeros fills the last six
    for k in range(0, count, 6):
        a, b, c = features[k], features[k + 1], features[k + 2]
        d, e, f = features[k + 3], features[k + 4], features[k + 5]
        on_a = on_b = on_c = on_d = on_e = on_f = splat(0.0)
        for i in range(n_rows):
            error = load(block.residual, i)
            on_a = fma(broadcast(x, a, i), error, on_a)
            on_b = fma(broadcast(x, b, i), error, on_b)
            on_c = fma(broadcast(x, c, i), error, on_c)
            on_d = fma(broadcast(x, d, i), error, on_d)
            on_e = fma(broadcast(x, e, i), error, on_e)
            on_f = fma(broadcast(x, f, i), error, on_f)
        for j, gradient in ((a, on_a), (b, on_b), (c, on_c), (d, on_d), (e, on_e), (f, on_f)):
            store(block.gradient, j, gradient)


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
