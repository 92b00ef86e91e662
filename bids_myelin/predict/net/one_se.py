"""The paper's rule: the largest penalty within one SE of the least leave-one-out error.

The rule reads only the signs of held-out predictions, and only where they can change its answer.
So paths are traced roughly, in long steps, which brackets the error count at each penalty; then
the predictions in doubt are solved ever more closely until the brackets allow one answer.
"""

import numpy as np

from bids_myelin.jit import inner_loop, outer_loop, subroutine
from bids_myelin.jit.lanes import WIDTH
from bids_myelin.predict.net.paths import (
    LAST,
    Paths,
    queue,
    solve,
    solved_above,
    solved_below,
)
from bids_myelin.predict.net.problem import N_PENALTIES, Doubles, Flags, Integers
from bids_myelin.predict.net.tally import (
    CLOSE,
    DOUBTFUL,
    EXPECTED,
    UNKNOWN,
    UNTRACED,
    WRONG,
    Tally,
    bracket,
    crowding,
    judge,
    margin_at,
    start_tally,
)

# Depth is how far the log penalty has fallen. Paths straighten with depth and predictions
# spread out, so steps lengthen and the tolerance widens.
FIRST_STEP, STEP_PER_DEPTH = 0.25, 0.25
FIRST_TOLERANCE, TOLERANCE_PER_DEPTH = 0.03, 0.014
# Every row is traced this deep, where the ones that will stay wrong have shown themselves.
SHARED_DEPTH = 1.0
# A further solve aims for a doubt of this share of the prediction, or else of its present doubt.
OF_MARGIN, OF_DOUBT = 0.3, 0.2
# It usually settles this share of the gap between solved points on each side, too.
REACH = 0.2


@outer_loop
def choose_within_one_se(paths: Paths, errors: Doubles) -> int:
    """Return the chosen index, and fill `errors` with the rates that came to be settled."""
    tally = start_tally(paths)
    n, totals = len(tally.margin), tally.totals
    head = int(SHARED_DEPTH / paths.problem.log_step[-1])
    matters = np.zeros(N_PENALTIES, np.bool_)
    fewest, most = np.zeros(N_PENALTIES, np.int64), np.zeros(N_PENALTIES, np.int64)
    while True:
        bracket(tally, fewest, most)
        choice, needed = _find_what_matters(fewest, most, n, matters)
        until, any_matters = -1, False
        for index in range(N_PENALTIES):
            any_matters |= matters[index]
            # Settling likely errors is cheaper than tracing more rows, if there are enough.
            likely = totals[WRONG, index] + totals[EXPECTED, index]
            too_few = not totals[DOUBTFUL, index] or likely < needed
            if matters[index] and totals[UNKNOWN, index] and too_few:
                until = index
        if not any_matters:
            break
        if until < 0:
            _queue_doubts(paths, tally, matters, choice)
            _solve_and_judge(paths, tally, 0)
        else:
            until = min(head, until) if totals[UNKNOWN, min(head, until)] else until
            _trace(paths, tally, _most_wrong(paths, tally, until), until)
    for index in range(N_PENALTIES):
        errors[index] = fewest[index] / n if fewest[index] == most[index] else np.nan
    return choice


@subroutine
def _allowance(errors: int, n: int) -> float:
    """Add one standard error to a count of errors."""
    return errors + np.sqrt(errors * (n - errors) / (n - 1))


@subroutine
def _find_what_matters(fewest: Integers, most: Integers, n: int, matters: Flags) -> tuple[int, int]:
    """Find the first index that the rule could choose, and mark those that keep it in doubt.

    Also return how many errors every other index must have for that choice to stand.
    """
    least = n
    for index in range(N_PENALTIES):
        least = min(least, most[index])
    allowed, choice = _allowance(least, n), 0
    while fewest[choice] > allowed:
        choice += 1
    needed = 0
    while _allowance(needed, n) < most[choice]:
        needed += 1
    doubted = False
    for index in range(N_PENALTIES):
        matters[index] = fewest[index] < needed
        doubted |= matters[index]
    matters[choice] = doubted and fewest[choice] < most[choice]
    return choice, needed


@subroutine
def _most_wrong(paths: Paths, tally: Tally, until: int) -> Integers:
    """Pick the untraced rows likeliest to stay wrong, since enough errors rule a penalty out."""
    rows, margins, count = np.zeros(WIDTH + 1, np.int64), np.zeros(WIDTH + 1), 0
    for row in range(len(tally.doubt)):
        if tally.doubt[row, until] != UNTRACED:
            continue
        furthest = solved_below(paths.tolerance, row, int(tally.at[row, until]))
        place, margin = count, margin_at(paths, row, furthest)
        while place and margins[place - 1] > margin:
            rows[place], margins[place] = rows[place - 1], margins[place - 1]
            place -= 1
        rows[place], margins[place], count = row, margin, min(count + 1, WIDTH)
    return rows[:count]


@outer_loop
def _trace(paths: Paths, tally: Tally, rows: Integers, until: int) -> None:
    """Extend these rows' paths roughly, in steps that lengthen as the paths straighten."""
    log_step, index = paths.problem.log_step, 0
    while True:
        stride = max(int(FIRST_STEP / log_step[-1] + STEP_PER_DEPTH * index), 1)
        index = index + stride if index + 1.4 * stride < LAST else LAST
        tolerance = FIRST_TOLERANCE + TOLERANCE_PER_DEPTH * crowding(
            paths.problem, index * log_step[-1]
        )
        for row in rows:
            point = int(np.ceil(tally.at[row, index]))
            if solved_above(paths.tolerance, row, point) > LAST:
                queue(paths, row, point, tolerance)
        _solve_and_judge(paths, tally, index)
        if index >= until:
            return


@outer_loop
def _solve_and_judge(paths: Paths, tally: Tally, index: int) -> None:
    for lane in range(solve(paths, index)):
        judge(paths, tally, paths.jobs.fit[lane], paths.jobs.point[lane])


@subroutine
def _queue_doubts(paths: Paths, tally: Tally, matters: Flags, choice: int) -> None:
    """Queue predictions in doubt: at the likely choice, then where errors look fewest."""
    margin, doubt, totals, n = tally.margin, tally.doubt, tally.totals, len(tally.margin)
    while True:
        index, fewest = -1, n + 1.0
        for other in range(N_PENALTIES):
            likely = -1.0 if other == choice else totals[WRONG, other] + totals[EXPECTED, other]
            if matters[other] and likely < fewest:
                index, fewest = other, likely
        if index < 0:
            return
        matters[index] = False
        for row in range(n):
            if abs(margin[row, index]) < doubt[row, index]:
                _queue_doubt(paths, tally, row, index)
                if paths.jobs.n_waiting[0] == WIDTH:
                    return


@inner_loop
def _queue_doubt(paths: Paths, tally: Tally, row: int, index: int) -> None:
    """Queue a closer solve of the point that adds most doubt, unless one nearby is queued."""
    solved, jobs, at = paths.tolerance, paths.jobs, tally.at[row, index]
    goal = max(OF_MARGIN * abs(tally.margin[row, index]), OF_DOUBT * tally.doubt[row, index])
    goal /= tally.tolerances_off[0, index] * tally.row_size[row]
    point = int(at + 0.5)
    other = point + (at > point) - (at < point)
    if solved[row, point] <= max(goal, CLOSE) and solved[row, other] > solved[row, point]:
        point = other
    gap = solved_above(solved, row, point + 1) - solved_below(solved, row, point - 1)
    for lane in range(jobs.n_waiting[0]):
        near = abs(jobs.point[lane] - point) <= max(REACH * gap, 1 + point // 20)
        if jobs.fit[lane] == row and near:
            return
    goal = min(goal, solved[row, point] / 2)
    queue(paths, row, point, goal if goal > 2 * CLOSE else CLOSE)
