"""What rough paths tell of the leave-one-out errors at each penalty.

Here the lanes of a vector are sixteen neighbouring indexes.
"""

from typing import NamedTuple

import numpy as np

from bids_myelin.jit import inner_loop, subroutine
from bids_myelin.jit.lanes import (
    WIDTH,
    Floats,
    aligned,
    any_greater,
    fma,
    if_greater,
    larger,
    load,
    splat,
    store,
)
from bids_myelin.predict.net.paths import LAST, Paths, bow, position, solved_above, solved_below
from bids_myelin.predict.net.problem import N_PENALTIES, Doubles, Integers, Problem

CLOSE = 5e-4  # a solve to this tolerance leaves no doubt
# A rough prediction's doubt is about three SDs of its error. In tolerances it grows with depth,
# which is how far the log penalty has fallen: as features crowd in, descent stops further short.
# benchmarks/glmnet_agreement.py measures how often these allowances mislead.
TOLERANCES_OFF, OFF_PER_CROWDING = 1.8, 0.36
FULL_CROWDING = 4.6  # the depth of a wide table's path
BEND = 1.55  # the doubt from a path's bend between two solved points
CONFIDENCE = 3.0  # in SDs of a count, how far its bracket reaches

UNTRACED = -1.0  # in place of a doubt
TILES = -(-N_PENALTIES // WIDTH)
# Rows that are surely wrong, in doubt or untraced; the mean and variance of the errors in doubt.
WRONG, DOUBTFUL, UNKNOWN, EXPECTED, VARIANCE = range(5)


class Tally(NamedTuple):
    """What is known of each held-out prediction at each common index."""

    at: Floats  # (rows, indexes), the place on the row's own grid
    margin: Floats  # (rows, indexes), negative if wrong
    doubt: Floats  # (rows, indexes), how far off that may be
    totals: Floats  # (5, indexes)
    tolerances_off: Floats  # (1, indexes), the doubt of a row of size 1 in tolerances
    straightening: Floats  # (1, indexes), how much less the paths bend than at first
    row_size: Doubles  # (rows,), at least 1; an outlying row's prediction moves further


@subroutine
def start_tally(paths: Paths) -> Tally:
    """Begin with what the empty models predict."""
    problem, padded = paths.problem, TILES * WIDTH
    x, log_top, log_step, n = problem.x, problem.log_top, problem.log_step, len(problem.held_out)
    size = np.zeros(n)
    for j in range(len(x)):
        for row in range(n):
            size[row] += x[j, row] ** 2
    tally = Tally(
        aligned(n, padded),
        aligned(n, padded),
        aligned(n, padded),
        aligned(VARIANCE + 1, padded),
        aligned(1, padded),
        aligned(1, padded),
        size,
    )
    for index in range(padded):
        depth = index * log_step[-1]
        crowd = crowding(problem, depth)
        tally.tolerances_off[0, index] = TOLERANCES_OFF + OFF_PER_CROWDING * crowd**2
        tally.straightening[0, index] = 1 / (1 + depth)
    tally.doubt.fill(UNTRACED)
    tally.margin.fill(0)
    for row in range(n):
        size[row] = max(np.sqrt(size[row] / problem.n_features), 1.0)
        for index in range(padded):
            tally.at[row, index] = position(log_top, log_step, row, index)
        _interpolate(paths, tally, row, 0, 0)
    return tally


@inner_loop
def crowding(problem: Problem, depth: float) -> float:
    """Give the depth as far as it lets in more features, of which a tall table soon runs out."""
    return min(depth, FULL_CROWDING * min(problem.n_features / len(problem.y), 1.0))


@inner_loop
def margin_at(paths: Paths, row: int, point: int) -> float:
    """Give a solved prediction, signed to be positive if right. 0 goes to the first class."""
    return (2 * paths.problem.y[row] - 1) * (paths.prediction[point, row] - 1e-30)


@inner_loop
def judge(paths: Paths, tally: Tally, row: int, point: int) -> None:
    """Interpolate a row's predictions about a newly solved point onto the common grid."""
    _interpolate(paths, tally, row, max(solved_below(paths.tolerance, row, point - 1), 0), point)
    above = solved_above(paths.tolerance, row, point + 1)
    if above <= LAST:
        _interpolate(paths, tally, row, point, above)


@inner_loop
def _interpolate(paths: Paths, tally: Tally, row: int, below: int, above: int) -> None:
    """Fill in the indexes from one solved point to the next."""
    step, size, gap = paths.problem.log_step[row], tally.row_size[row], max(above - below, 1)
    earlier, later = paths.tolerance[row, below], paths.tolerance[row, above]
    earlier, later = size * earlier * (earlier > CLOSE), size * later * (later > CLOSE)
    bend = size * BEND * gap * step * np.sqrt(gap * step) * (gap > 1)
    zero, one, first, last = splat(0.0), splat(1.0), splat(float(below)), splat(float(above))
    for tile in range(TILES):
        here = row * TILES + tile
        at = load(tally.at, here)
        inside = if_greater(first, at, zero, if_greater(at, last, zero, one))
        if not any_greater(inside, zero):
            continue
        along = (at - first) / splat(float(gap))
        middle = along * (one - along)
        along = fma(splat(bow(below, above, step)), middle, along)
        margin = splat(margin_at(paths, row, below)) * (one - along)
        margin = fma(splat(margin_at(paths, row, above)), along, margin)
        middle = if_greater(middle, zero, larger(middle, splat(0.25 / gap)), zero)
        roughness = fma(splat(later), along, splat(earlier) * (one - along))
        doubt = splat(bend) * middle * load(tally.straightening, tile)
        doubt = fma(roughness, load(tally.tolerances_off, tile), doubt)
        store(tally.margin, here, if_greater(inside, zero, margin, load(tally.margin, here)))
        store(tally.doubt, here, if_greater(inside, zero, doubt, load(tally.doubt, here)))


@subroutine
def bracket(tally: Tally, fewest: Integers, most: Integers) -> None:
    """Count, and bound the errors at each index. Many doubtful signs will not all fall one way."""
    totals, zero, one = tally.totals, splat(0.0), splat(1.0)
    for tile in range(TILES):
        wrong = doubtful = unknown = expected = variance = zero
        for row in range(len(tally.margin)):
            margin = load(tally.margin, row * TILES + tile)
            doubt = load(tally.doubt, row * TILES + tile)
            untraced = if_greater(zero, doubt, one, zero)
            in_doubt = if_greater(doubt, abs(margin), one, zero)
            # NaN counts as surely wrong, which ends the search.
            looks_wrong = if_greater(margin, zero, zero, one - untraced)
            slack = if_greater(in_doubt, zero, one - abs(margin) / doubt, zero)
            flip = splat(0.5) * slack * slack * slack  # the chance of the other sign
            unknown, doubtful = unknown + untraced, doubtful + in_doubt
            wrong = fma(looks_wrong, one - in_doubt, wrong)
            expected = expected + abs(looks_wrong * in_doubt - flip)
            variance = fma(flip, one - flip, variance)
        for kind, total in enumerate((wrong, doubtful, unknown, expected, variance)):
            store(totals, kind * TILES + tile, total)
    for index in range(N_PENALTIES):
        reach = CONFIDENCE * np.sqrt(totals[VARIANCE, index])
        low = max(np.floor(totals[EXPECTED, index] - reach), 0.0)
        high = min(np.ceil(totals[EXPECTED, index] + reach), totals[DOUBTFUL, index])
        fewest[index] = totals[WRONG, index] + low
        most[index] = totals[WRONG, index] + totals[UNKNOWN, index] + high
