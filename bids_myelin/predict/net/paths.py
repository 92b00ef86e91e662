"""The solutions found so far on each fit's path, and new ones started from their neighbours.

As in ``cv.glmnet``, each fold has its own grid of penalties, and its predictions are interpolated
onto the grid of the fit to all rows. Here an *index* counts along that common grid and a *point*
along a fold's own.
"""

from typing import NamedTuple

import numpy as np

from bids_myelin.jit import inner_loop, outer_loop, subroutine
from bids_myelin.jit.lanes import (
    WIDTH,
    Floats,
    aligned,
    fma,
    if_greater,
    load,
    splat,
    store,
    transpose_tile,
)
from bids_myelin.predict.net.block import Block, make_block
from bids_myelin.predict.net.descent import descend
from bids_myelin.predict.net.moments import Moments, is_enough, make_moments
from bids_myelin.predict.net.problem import N_PENALTIES, Doubles, Integers, Problem

LAST = N_PENALTIES - 1
UNSOLVED = np.inf
FINAL_TOLERANCE = 1e-5
# A smaller miss is not worth the visits that one more feature costs.
SMALL_MISS = 0.003


class Jobs(NamedTuple):
    """Points that wait to be solved together, or that just were."""

    fit: Integers  # (WIDTH,)
    point: Integers
    tolerance: Doubles
    n_waiting: Integers  # (1,)


class Paths(NamedTuple):
    """What is known of every fit's path."""

    problem: Problem
    block: Block
    moments: Moments
    jobs: Jobs
    tolerance: Doubles  # (fits, points), how closely each point is solved
    slot: Integers  # (fits, points), the row of `solutions` that holds it
    solutions: Floats  # (slots, columns), filled in order so that unused memory is never touched
    prediction: Floats  # (points, held-out rows), each one's linear predictor from its fit
    staging: Floats  # (WIDTH, columns)
    guesses: Floats  # (WIDTH, columns)
    miss: Floats  # (indexes, columns), by how much the guesses there fell short, on average
    n_misses: Integers  # (indexes,), how many solves that average rests on
    lane_fit: Integers  # (WIDTH,), the fit whose rows and scales each lane of `block` holds
    n_slots: Integers  # (1,), how many are in use
    n_unconverged: Integers  # (1,)


@subroutine
def start_paths(problem: Problem, may_use_moments: bool) -> Paths:
    """Begin each path with the empty model at its first point."""
    (n_fits, n_columns), n_rows = problem.scale.shape, len(problem.y)
    lists, moments = np.zeros((3, WIDTH), np.int64), make_moments(problem, may_use_moments)
    paths = Paths(
        problem,
        make_block(n_columns, 0 if is_enough(problem, moments) else n_rows),
        moments,
        Jobs(lists[0], lists[1], np.zeros(WIDTH), np.zeros(1, np.int64)),
        np.empty((n_fits, N_PENALTIES)),
        np.zeros((n_fits, N_PENALTIES), np.int64),
        aligned(n_fits * N_PENALTIES, n_columns),
        aligned(N_PENALTIES, n_rows),
        aligned(WIDTH, n_columns),
        aligned(WIDTH, n_columns),
        aligned(N_PENALTIES, n_columns),
        np.zeros(N_PENALTIES, np.int64),
        lists[2],
        np.zeros(1, np.int64),
        np.zeros(1, np.int64),
    )
    paths.tolerance.fill(UNSOLVED)
    paths.lane_fit.fill(-1)
    paths.n_slots[0] = n_fits
    for lane in range(WIDTH):
        paths.jobs.fit[lane], paths.jobs.tolerance[lane] = lane, 1.0
    for fit in range(n_fits):
        paths.tolerance[fit, 0] = 0.0
        paths.slot[fit, 0] = fit
        paths.solutions[fit, :] = 0
        paths.solutions[fit, -1] = problem.null_intercept[fit]
        for k in range(problem.fold_start[fit], problem.fold_start[fit + 1]):
            paths.prediction[0, k] = problem.null_intercept[fit]
    return paths


@subroutine
def position(log_top: Doubles, log_step: Doubles, fit: int, index: int) -> float:
    """Find where a common index lies on a fit's own grid, clamped to its ends."""
    log_penalty = log_top[-1] - index * log_step[-1]
    return min(max((log_top[fit] - log_penalty) / log_step[fit], 0.0), LAST)


@subroutine
def bow(below: int, above: int, log_step: float) -> float:
    """Between neighbours, glmnet interpolates in the penalty itself and not in its log.

    So a prediction a share `s` of the way along takes ``s + bow * s * (1 - s)`` of the later one.
    """
    return log_step / 2 if above - below == 1 else 0.0


@subroutine
def solved_below(tolerance: Doubles, fit: int, point: int) -> int:
    """Find the last solved point up to this one, or -1."""
    while point >= 0 and tolerance[fit, point] == UNSOLVED:
        point -= 1
    return point


@subroutine
def solved_above(tolerance: Doubles, fit: int, point: int) -> int:
    """Find the first solved point from this one on, or `N_PENALTIES`."""
    while point <= LAST and tolerance[fit, point] == UNSOLVED:
        point += 1
    return point


@inner_loop
def queue(paths: Paths, fit: int, point: int, tolerance: float) -> None:
    """Add a point to the next solve, which has room for `WIDTH`."""
    jobs, lane = paths.jobs, paths.jobs.n_waiting[0]
    jobs.n_waiting[0] += 1
    if paths.moments.depth:  # each fit keeps to its own lane, and repeats its last job if idle
        lane, jobs.n_waiting[0] = fit, len(paths.tolerance)
    jobs.fit[lane], jobs.point[lane], jobs.tolerance[lane] = fit, point, tolerance


@subroutine
def solve(paths: Paths, index: int) -> int:
    """Solve the queued points together, and return how many there were.

    Give an `index` above 0 where all are new steps to it. Guesses at one index miss alike, so each
    such solve teaches the next.
    """
    problem, block, staging = paths.problem, paths.block, paths.staging
    fits, points, tolerances, waiting = paths.jobs
    count, waiting[0] = waiting[0], 0
    if not count:
        return 0
    n_columns = staging.shape[1]
    moved = False
    for lane in range(WIDTH):
        job = min(lane, count - 1)  # spare lanes repeat a job, which adds no feature to visit
        fit = fits[job]
        moved |= fit != paths.lane_fit[lane]
        paths.lane_fit[lane] = fit
        penalty = np.exp(problem.log_top[fit] - points[job] * problem.log_step[fit])
        penalty *= problem.share[fit]
        block.tolerance[0, lane] = tolerances[job]
        block.lasso[0, lane] = penalty * problem.l1_ratio
        block.ridge[0, lane] = penalty * (1 - problem.l1_ratio) * problem.ridge_factor[fit]
    if moved:
        _seat_fits(paths)
    solved, slots, solutions = paths.tolerance, paths.slot, paths.solutions
    for lane in range(WIDTH):
        job = min(lane, count - 1)
        _guess(paths, fits[job], points[job], index, lane)
    for column in range(0, n_columns, WIDTH):
        transpose_tile(paths.guesses, 0, column, block.coef, column, 0)
    paths.n_unconverged[0] += not descend(problem, block, paths.moments)
    for column in range(0, n_columns, WIDTH):
        transpose_tile(block.coef, column, 0, staging, 0, column)
    if index:
        _note_miss(paths, index, count)
    for lane in range(count):
        fit, point = fits[lane], points[lane]
        if solved[fit, point] <= tolerances[lane]:  # an idle lane
            continue
        if solved[fit, point] == UNSOLVED:
            slots[fit, point] = paths.n_slots[0]
            paths.n_slots[0] += 1
        solved[fit, point] = tolerances[lane]
        slot = slots[fit, point]
        for j in range(n_columns):
            solutions[slot, j] = staging[lane, j]
        _keep_predictions(paths, fit, point, lane)
    return count


@inner_loop
def _keep_predictions(paths: Paths, fit: int, point: int, lane: int) -> None:
    first, end = paths.problem.fold_start[fit], paths.problem.fold_start[fit + 1]
    if is_enough(paths.problem, paths.moments):
        for k in range(first, end):
            paths.prediction[point, k] = paths.moments.predicted[k - first, lane]
    else:
        for k in range(first, end):
            paths.prediction[point, k] = paths.block.linear[paths.problem.held_out[k], lane]


@subroutine
def _seat_fits(paths: Paths) -> None:
    problem, staging, row_weight = paths.problem, paths.staging, paths.block.row_weight
    scale, weights = problem.scale, problem.weights
    for row in range(len(row_weight)):
        store(row_weight, row, splat(weights[row]))
    for lane in range(WIDTH):
        fit = paths.lane_fit[lane]
        if len(row_weight):
            for k in range(problem.fold_start[fit], problem.fold_start[fit + 1]):
                row_weight[problem.held_out[k], lane] = 0
        for j in range(staging.shape[1]):
            staging[lane, j] = scale[fit, j]
    for column in range(0, staging.shape[1], WIDTH):
        transpose_tile(staging, 0, column, paths.block.scale, column, 0)


@inner_loop
def _guess(paths: Paths, fit: int, point: int, index: int, lane: int) -> None:
    """Start from the line through the solved points on either side, or else the last two."""
    tolerance, slot, solutions, guess = paths.tolerance, paths.slot, paths.solutions, paths.guesses
    near = solved_below(tolerance, fit, point)
    other = solved_above(tolerance, fit, point)
    beyond = other > LAST
    if beyond:
        other = max(solved_below(tolerance, fit, near - 1), 0)
    reach = 0.0 if other == near else max((point - near) / (other - near), -2.0)
    tiles = guess.shape[1] // WIDTH
    start, end = slot[fit, near], slot[fit, other]
    for tile in range(tiles):
        before = load(solutions, start * tiles + tile)
        value = fma(load(solutions, end * tiles + tile) - before, splat(reach), before)
        if beyond:  # a coefficient that is heading for zero stops there
            value = if_greater(value * before, splat(0.0), value, splat(0.0))
        store(guess, lane * tiles + tile, value)
    guess[lane, -1] = solutions[start, -1] + reach * (solutions[end, -1] - solutions[start, -1])
    if paths.n_misses[index]:
        for tile in range(tiles):
            usual = load(paths.miss, index * tiles + tile)
            usual = if_greater(abs(usual), splat(SMALL_MISS), usual, splat(0.0))
            store(guess, lane * tiles + tile, load(guess, lane * tiles + tile) + usual)


@inner_loop
def _note_miss(paths: Paths, index: int, count: int) -> None:
    tiles, is_first = paths.miss.shape[1] // WIDTH, not paths.n_misses[index]
    paths.n_misses[index] += count
    for tile in range(tiles):
        total = splat(0.0)
        for lane in range(count):
            at = lane * tiles + tile
            total = total + (load(paths.staging, at) - load(paths.guesses, at))
        usual = splat(0.0) if is_first else load(paths.miss, index * tiles + tile)
        store(paths.miss, index * tiles + tile, fma(total, splat(1 / paths.n_misses[index]), usual))


@outer_loop
def full_fit(paths: Paths, index: int, coef: Doubles) -> float:
    """Solve closely on all rows; fill `coef` and return the intercept, on the data's own scale."""
    problem, fit = paths.problem, len(paths.tolerance) - 1
    if paths.tolerance[fit, index] > FINAL_TOLERANCE:
        queue(paths, fit, index, FINAL_TOLERANCE)
        solve(paths, 0)
    solution = paths.solutions[paths.slot[fit, index]]
    intercept = problem.y_mean + problem.y_sd * solution[-1]
    for j in range(len(coef)):
        coef[j] = problem.y_sd * solution[j] / problem.x_sd[j]
        intercept -= coef[j] * problem.x_centre[j]
    return intercept
