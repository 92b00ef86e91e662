"""A tall table's cross-products, on which a sweep costs nothing for each row.

Every fit trains on all folds but one. So each lane sums the products over one fold's rows, and a
fit's own are the sum of the other lanes'. Lane `k` must hold fit `k`.
"""

from typing import NamedTuple

import numpy as np

from bids_myelin.jit import inner_loop, subroutine
from bids_myelin.jit.lanes import (
    WIDTH,
    Floats,
    Lanes,
    aligned,
    any_greater,
    broadcast,
    fma,
    if_greater,
    larger,
    load,
    splat,
    store,
)
from bids_myelin.predict.net.block import Block
from bids_myelin.predict.net.problem import Flags, Integers, Problem

# With fewer rows to a feature, the cross-products would take over four times the table's memory.
TALL = 2
# Logistic weights serve until a logit has moved this far. The loss then still bends less than
# twice as much as they assume, so Newton's method converges.
MAX_LAG = 0.6
BATCH = 12  # so many columns stay in the cache while the others pass by


class Moments(NamedTuple):
    """Weighted sums for each fit. `depth` is the size of the largest fold, or 0 if not in use."""

    depth: int
    rows: Integers  # (depth, WIDTH), a fold's rows to a lane, and then -1
    dealt: Floats  # (columns * depth, WIDTH), those rows of each column; the last is `y`
    weight: Floats  # (depth, WIDTH)
    weighed_at: Floats  # (rows, 1), the logits that gave those weights
    trains_on: Floats  # (folds, WIDTH), 1 where a lane's fit uses the fold
    total: Floats  # (columns, WIDTH), each column's weighted sum
    mean: Floats  # (columns, WIDTH)
    products: Floats  # (columns * columns, WIDTH), centred; a row is filled once it is needed
    known: Flags  # (columns,), whose rows are filled
    predicted: Floats  # (depth, WIDTH), each fit's linear predictor for the rows that it left out
    scratch: Floats  # (1, WIDTH)


@subroutine
def make_moments(problem: Problem, wanted: bool) -> Moments:
    """Deal the rows out to the lanes, if this table is tall and its fits share one block."""
    x, held_out, fold_start = problem.x, problem.held_out, problem.fold_start
    n_folds, depth = len(fold_start) - 2, 0
    if wanted and n_folds < WIDTH and TALL * problem.n_features <= len(held_out):
        for fold in range(n_folds):
            depth = max(depth, fold_start[fold + 1] - fold_start[fold])
    n_columns = len(x) if depth else 0
    moments = Moments(
        depth,
        np.full((depth, WIDTH), -1),
        aligned(n_columns * depth, WIDTH),
        aligned(depth, WIDTH),
        aligned(len(problem.y), 1),
        aligned(n_folds, WIDTH),
        aligned(n_columns, WIDTH),
        aligned(n_columns, WIDTH),
        aligned(n_columns * n_columns, WIDTH),
        np.zeros(n_columns, np.bool_),
        aligned(depth, WIDTH),
        aligned(1, WIDTH),
    )
    if not depth:
        return moments
    moments.trains_on.fill(1)
    moments.weighed_at.fill(np.inf)
    for fold in range(n_folds):
        moments.trains_on[fold, fold] = 0
        for k in range(fold_start[fold], fold_start[fold + 1]):
            moments.rows[k - fold_start[fold], fold] = held_out[k]
    _deal(moments, problem.weights, moments.weight)
    for j in range(n_columns):
        _deal(moments, x[j] if j < n_columns - 1 else problem.y, moments.dealt[j * depth :])
        _add_up(moments, j)
    if is_enough(problem, moments):
        learn(problem, moments, np.full(1, n_columns - 1), 1)
    return moments


@inner_loop
def is_enough(problem: Problem, moments: Moments) -> bool:
    """Tell whether the rows are done with: squared error reads nothing of them but moments."""
    return moments.depth > 0 and not problem.logistic


@subroutine
def _deal(moments: Moments, values: Floats, lanes: Floats) -> None:
    for place in range(moments.depth):
        store(lanes, place, splat(0.0))
        for fold in range(len(moments.trains_on)):
            row = moments.rows[place, fold]
            if row >= 0:
                lanes[place, fold] = values[row]


@subroutine
def _add_up(moments: Moments, j: int) -> None:
    """Work out a column's total and mean."""
    mass = total = splat(0.0)
    for place in range(moments.depth):
        weight = load(moments.weight, place)
        total = fma(weight, load(moments.dealt, j * moments.depth + place), total)
        mass = mass + weight
    store(moments.total, j, _over_training(moments, total))
    store(moments.mean, j, load(moments.total, j) / _over_training(moments, mass))


@inner_loop
def _over_training(moments: Moments, by_fold: Lanes) -> Lanes:
    """Add up each fit's folds. Taking one from the total would lose digits to a wild row."""
    store(moments.scratch, 0, by_fold)
    total = splat(0.0)
    for fold in range(len(moments.trains_on)):
        total = fma(broadcast(moments.scratch, 0, fold), load(moments.trains_on, fold), total)
    return total


@subroutine
def keep_up(block: Block, moments: Moments) -> Lanes:
    """Tell how far each fit's logits are from those of the weights, which are renewed if need be.

    All fits take their weights from the last, so some may still lie beyond `MAX_LAG`.
    """
    linear, weighed_at = block.linear, moments.weighed_at
    zero = lag = spread = splat(0.0)
    for i in range(len(linear)):
        own, weight = load(linear, i), load(block.row_weight, i)
        behind, apart = own - broadcast(weighed_at, i, 0), own - broadcast(linear, i, WIDTH - 1)
        lag = larger(lag, if_greater(weight, zero, abs(behind), zero))
        spread = larger(spread, if_greater(weight, zero, abs(apart), zero))
    if any_greater(spread, splat(MAX_LAG)) or not any_greater(lag, splat(MAX_LAG)):
        return lag
    weights = np.zeros(len(linear), np.float32)
    for i in range(len(linear)):
        weighed_at[i, 0], weights[i] = linear[i, WIDTH - 1], block.hessian[i, WIDTH - 1]
    _deal(moments, weights, moments.weight)
    moments.known.fill(False)
    return spread


@subroutine
def learn(problem: Problem, moments: Moments, features: Integers, count: int) -> None:
    """Fill these columns' rows of products.

    Logistic weights do not last, so those rows get only their products with other known columns.
    """
    known, products, n_columns = moments.known, moments.products, len(moments.known)
    columns, n_new = np.zeros(n_columns + 1, np.int64), 0
    for k in range(count):
        columns[n_new] = features[k]
        n_new += not known[features[k]]
    if not n_new:
        return
    was_known, n_all = known.copy(), n_new
    for k in range(n_new):
        known[columns[k]] = True
        if problem.logistic:
            _add_up(moments, columns[k])
    for other in range(problem.n_features):
        columns[n_all] = other
        n_all += was_known[other] if problem.logistic else not known[other]
        if was_known[other] and not problem.logistic:
            for j in columns[:n_new]:
                store(products, j * n_columns + other, load(products, other * n_columns + j))
    for first in range(0, n_new, BATCH):
        _multiply(moments, columns[first:], min(BATCH, n_new - first), n_all - first)


@subroutine
def _multiply(moments: Moments, columns: Integers, n_new: int, n_all: int) -> None:
    """Multiply the first of these columns by all of them, three by three to stay in registers."""
    depth, dealt = moments.depth, moments.dealt
    weighted = aligned(n_new * depth, WIDTH)
    for k in range(n_new):
        for place in range(depth):
            value = load(dealt, columns[k] * depth + place)
            store(weighted, k * depth + place, value * load(moments.weight, place))
    for first in range(0, n_all, 3):
        d, e, f = (
            columns[first],
            columns[min(first + 1, n_all - 1)],
            columns[min(first + 2, n_all - 1)],
        )
        for a in range(0, min(n_new, first + 3), 3):
            b, c = min(a + 1, n_new - 1), min(a + 2, n_new - 1)  # repeats fill the last three
            of_a = of_b = of_c = (splat(0.0), splat(0.0), splat(0.0))
            for place in range(depth):
                three = (
                    load(dealt, d * depth + place),
                    load(dealt, e * depth + place),
                    load(dealt, f * depth + place),
                )
                of_a = _add_products(three, load(weighted, a * depth + place), of_a)
                of_b = _add_products(three, load(weighted, b * depth + place), of_b)
                of_c = _add_products(three, load(weighted, c * depth + place), of_c)
            for k, sums in ((a, of_a), (b, of_b), (c, of_c)):
                for other, by_fold in ((d, sums[0]), (e, sums[1]), (f, sums[2])):
                    _keep(moments, columns[k], other, by_fold)


@inner_loop
def _add_products(three: Lanes, by: Lanes, sums: Lanes) -> Lanes:
    return fma(three[0], by, sums[0]), fma(three[1], by, sums[1]), fma(three[2], by, sums[2])


@inner_loop
def _keep(moments: Moments, j: int, other: int, by_fold: Lanes) -> None:
    n_columns = len(moments.known)
    product = fma(
        -load(moments.mean, j), load(moments.total, other), _over_training(moments, by_fold)
    )
    store(moments.products, j * n_columns + other, product)
    if moments.known[other]:
        store(moments.products, other * n_columns + j, product)


@subroutine
def least_squares_gradient(
    block: Block, moments: Moments, n_working: int, features: Integers, count: int
) -> None:
    """Fill in these features' gradients. The working ones and `y` must be known."""
    gradient, products, n_columns = block.gradient, moments.products, len(block.gradient)
    for m in range(count):
        store(gradient, features[m], load(products, (n_columns - 1) * n_columns + features[m]))
    for k in range(n_working):
        j = block.working[k]
        pass_on(block, moments, j, -load(block.coef, j), features, count)


@inner_loop
def pass_on(
    block: Block, moments: Moments, j: int, fall: Lanes, features: Integers, count: int
) -> None:
    """Update these features' gradients after one coefficient falls."""
    if any_greater(abs(fall), splat(0.0)):
        for m in range(count):
            other = features[m]
            product = load(moments.products, j * len(block.gradient) + other)
            store(block.gradient, other, fma(product, fall, load(block.gradient, other)))


@subroutine
def predict_held_out(block: Block, moments: Moments, n_working: int) -> None:
    """Fit the intercept of least squares, and fill in `moments.predicted`."""
    depth, dealt, predicted, coef = moments.depth, moments.dealt, moments.predicted, block.coef
    last = len(coef) - 1
    intercept = load(moments.mean, last)
    for j in block.working[:n_working]:
        intercept = fma(-load(coef, j), load(moments.mean, j), intercept)
    store(coef, last, intercept)
    for place in range(depth):
        store(predicted, place, intercept)
    for j in block.working[:n_working]:
        for place in range(depth):
            value = load(dealt, j * depth + place)
            store(predicted, place, fma(value, load(coef, j), load(predicted, place)))
