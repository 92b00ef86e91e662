"""Normal equations of sixteen vertices at once, one to each lane of the processor's vectors."""

import numpy as np

from bids_myelin.jit import inner_loop
from bids_myelin.jit.lanes import Lanes, fma, larger, load, splat, sqrt, store


@inner_loop
def solve(matrix: np.ndarray, vector: np.ndarray, floors: np.ndarray) -> Lanes:
    """Solve in place by Cholesky, and return the log determinant.

    Parameters
    ----------
    matrix : ndarray of shape (n * n, 16)
        Only the lower triangle is used.
    vector : ndarray of shape (n, 16)
        The right-hand side, which becomes the solution.
    floors : ndarray of shape (n,)
        The priors' part of the diagonal. No pivot is smaller, except by rounding.
    """
    n, total = len(vector), splat(0.0)
    # By columns, whose entries do not wait for each other. The diagonal holds its reciprocals.
    for j in range(n):
        scale = splat(1.0)
        for i in range(j, n):
            rest = load(matrix, i * n + j)
            for k in range(j):
                rest = fma(-load(matrix, i * n + k), load(matrix, j * n + k), rest)
            if i == j:
                pivot = larger(rest, splat(floors[j]))
                scale, total = splat(1.0) / sqrt(pivot), total + log(pivot)
            store(matrix, i * n + j, scale if i == j else rest * scale)
        rest = load(vector, j)
        for k in range(j):
            rest = fma(-load(matrix, j * n + k), load(vector, k), rest)
        store(vector, j, rest * scale)
    for i in range(n - 1, -1, -1):
        solved = load(vector, i) * load(matrix, i * n + i)
        store(vector, i, solved)
        for k in range(i):
            store(vector, k, fma(-load(matrix, i * n + k), solved, load(vector, k)))
    return total


@inner_loop
def log(a: Lanes) -> Lanes:
    """Take the logarithm to within 0.001 from 1e-6 to 1e6, by the series of the 16th root's."""
    root, one = sqrt(sqrt(sqrt(sqrt(a)))), splat(1.0)
    ratio = (root - one) / (root + one)
    series = splat(1 / 9)
    for coefficient in (1 / 7, 1 / 5, 1 / 3, 1.0):
        series = fma(series, ratio * ratio, splat(coefficient))
    return splat(32.0) * ratio * series
