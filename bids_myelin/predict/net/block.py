"""The working memory of sixteen fits that advance together."""

from typing import NamedTuple

import numpy as np

from bids_myelin.jit import subroutine
from bids_myelin.jit.lanes import WIDTH, Floats, aligned
from bids_myelin.predict.net.problem import Integers


class Block(NamedTuple):
    """Each float array has a column per fit, so that a row of it is one vector."""

    # A row per feature, and a last one for the intercept
    coef: Floats
    coef_before: Floats  # before this Newton step
    coef_swept: Floats  # after the last sweep but one
    push: Floats  # the momentum added before the last sweep
    scale: Floats
    centre: Floats  # the feature's mean, weighted by `hessian`
    curvature: Floats  # its weighted sum of squares about that
    gradient: Floats  # how steeply the loss falls along it, where that was last worked out
    gradient_swept: Floats
    bound: Floats  # with `drift` added, a bound on its gradient
    # A row per place in `working`, and room for a last triple
    overlap: Floats  # the centred products of each triple's three pairs
    # A row per row of data
    row_weight: Floats  # zero if held out
    linear: Floats  # the linear predictor
    linear_before: Floats
    hessian: Floats  # the second derivative of the row's loss
    residual: Floats  # weighted
    residual_swept: Floats
    residual_screened: Floats
    # One row
    lasso: Floats
    ridge: Floats
    drift: Floats
    tolerance: Floats
    # Lists of features, with room for padding
    working: Integers  # those that sweeps visit
    resting: Integers  # the others
    suspects: Integers  # resting ones whose gradient must be looked at
    triples: Integers  # the places in `working` where triples start, in the order of a sweep


@subroutine
def make_block(n_columns: int, n_rows: int) -> Block:
    """Allocate a block."""
    by_column, by_row, single = _zeros(10, n_columns), _zeros(7, n_rows), _zeros(4, 1)
    lists = np.zeros((4, n_columns + WIDTH), np.int64)
    # fmt: off
    return Block(
        by_column[0], by_column[1], by_column[2], by_column[3], by_column[4],
        by_column[5], by_column[6], by_column[7], by_column[8], by_column[9],
        aligned(n_columns + 2, WIDTH),
        by_row[0], by_row[1], by_row[2], by_row[3], by_row[4], by_row[5], by_row[6],
        single[0], single[1], single[2], single[3],
        lists[0], lists[1], lists[2], lists[3],
    )
    # fmt: on


@subroutine
def _zeros(n_arrays: int, length: int) -> Floats:
    memory = aligned(n_arrays * length, WIDTH)
    memory.fill(0)
    return memory.reshape(n_arrays, length, WIDTH)
