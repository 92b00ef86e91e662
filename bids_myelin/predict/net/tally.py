"""What rough paths tell of the leave-one-out errors at each penalty."""

from typing import NamedTuple

import numpy as np

from bids_myelin.jit import inner_loop, subroutine
from bids_myelin.predict.net.paths import (
    LAST,
    Paths,
    position,
    share_of_gap,
    solved_above,
    solved_below,
)
from bids_myelin.predict.net.problem import N_PENALTIES, Doubles, Integers, Problem

CLOSE = 5e-4  # a solve to this tolerance leaves no doubt
# A rough prediction's doubt is about three SDs of its error. In tolerances it grows with depth,
# which is how far the log penalty has fallen: as features crowd in, descent stops further short.
# benchmarks/glmnet_agreement.py measures how often these allowances mislead.
TOLERANCES_OFF, OFF_PER_CROWDING = 1.5, 0.27
FULL_CROWDING = 4.6  # the depth of a wide table's path
BEND = 1.55  # the doubt from a path's bend between two solved points
CONFIDENCE = 3.0  # in SDs of a count, how far its bracket reaches

# Rows that are surely wrong, in doubt or untraced; the mean and variance of the errors in doubt.
WRONG, DOUBTFUL, UNKNOWN, EXPECTED, VARIANCE = range(5)


class Tally(NamedTuple):
    """What is known of each held-out prediction at each common index."""

    margin: Doubles  # (rows, indexes), negative if wrong
    doubt: Doubles  # (rows, indexes), how far off that may be
    totals: Doubles  # (5, indexes)
    reached: Integers  # (rows,), the first index of which nothing is known
    row_size: Doubles  # (rows,), at least 1; an outlying row's prediction moves further


@subroutine
def start_tally(paths: Paths) -> Tally:
    """Begin with what the empty models predict."""
    problem = paths.problem
    x, n = problem.x, len(problem.log_top) - 1
    margin, doubt = np.zeros((n, N_PENALTIES)), np.zeros((n, N_PENALTIES))
    totals, size = np.zeros((VARIANCE + 1, N_PENALTIES)), np.zeros(n)
    totals[UNKNOWN].fill(n)
    for j in range(len(x)):
        for row in range(n):
            size[row] += x[j, row] ** 2
    for row in range(n):
        size[row] = max(np.sqrt(size[row] / problem.n_features), 1.0)
    tally = Tally(margin, doubt, totals, np.zeros(n, np.int64), size)
    for row in range(n):
        judge(paths, tally, row, 0)
    return tally


@inner_loop
def crowding(problem: Problem, depth: float) -> float:
    """Give the depth as far as it lets in more features, of which a tall table soon runs out."""
    return min(depth, FULL_CROWDING * min(problem.n_features / len(problem.y), 1.0))


@inner_loop
def doubt_per_tolerance(problem: Problem, depth: float) -> float:
    """Give how many tolerances the prediction of a row of size 1 may be off."""
    return TOLERANCES_OFF + OFF_PER_CROWDING * crowding(problem, depth) ** 2


@inner_loop
def judge(paths: Paths, tally: Tally, row: int, point: int) -> None:
    """Interpolate a row's predictions about a newly solved point onto the common grid."""
    log_top, log_step = paths.problem.log_top, paths.problem.log_step
    tolerance, prediction = paths.tolerance, paths.prediction
    margins, doubts, totals, reached = tally.margin, tally.doubt, tally.totals, tally.reached
    sign, step, size = 2 * paths.problem.y[row] - 1, log_step[row], tally.row_size[row]
    below, above = max(solved_below(tolerance, row, point - 1), 0), point
    first = int((log_top[-1] - log_top[row] + below * step) / log_step[-1]) if below else 0
    for index in range(min(max(first, 0), reached[row]), N_PENALTIES):
        at = position(log_top, log_step, row, index)
        if at > above == point:
            below, above = point, solved_above(tolerance, row, point + 1)
        if at > above or above > LAST:
            return
        if at < below:
            continue
        gap, along = above - below, share_of_gap(at, below, above, step)
        earlier, later = tolerance[row, below], tolerance[row, above]
        roughness = (1 - along) * earlier * (earlier > CLOSE) + along * later * (later > CLOSE)
        doubt = doubt_per_tolerance(paths.problem, at * step) * roughness
        if gap > 1 and below < at < above:
            span, bend = gap * step, max(along * (1 - along), 0.25 / gap)
            doubt += BEND * bend * span * np.sqrt(span) / (1 + at * step)
        value = prediction[row, below] + along * (prediction[row, above] - prediction[row, below])
        if index < reached[row]:
            _count(totals, index, margins[row, index], doubts[row, index], -1.0)
        else:
            totals[UNKNOWN, index] -= 1
            reached[row] = index + 1
        # A prediction of exactly 0 goes to the first class.
        margins[row, index], doubts[row, index] = sign * (value - 1e-30), doubt * size
        _count(totals, index, margins[row, index], doubts[row, index], 1.0)


@inner_loop
def _count(totals: Doubles, index: int, margin: float, doubt: float, times: float) -> None:
    if abs(margin) < doubt:
        # The chance of the other sign. It is a binary fraction, so that taking it back is exact.
        flip = np.ceil(512 * (1 - abs(margin) / doubt) ** 3) / 1024
        totals[DOUBTFUL, index] += times
        totals[EXPECTED, index] += times * (flip if margin > 0 else 1 - flip)
        totals[VARIANCE, index] += times * flip * (1 - flip)
    else:  # as is NaN, which thus ends the search
        totals[WRONG, index] += times * (not margin > 0)


@subroutine
def bracket(totals: Doubles, fewest: Integers, most: Integers) -> None:
    """Bound the errors at each index. Many doubtful signs will not all fall one way."""
    for index in range(N_PENALTIES):
        reach = CONFIDENCE * np.sqrt(totals[VARIANCE, index])
        low = max(np.floor(totals[EXPECTED, index] - reach), 0.0)
        high = min(np.ceil(totals[EXPECTED, index] + reach), totals[DOUBTFUL, index])
        fewest[index] = totals[WRONG, index] + low
        most[index] = totals[WRONG, index] + totals[UNKNOWN, index] + high
