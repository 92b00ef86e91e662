"""Householder's reduction of a symmetric matrix to three diagonals, in single precision."""

import numpy as np
from scipy.linalg.lapack import sorghr, ssytrd

from bids_myelin.jit import inner_loop, kernel, subroutine
from bids_myelin.jit.lanes import WIDTH, Floats, aligned, fma, load, splat, store

# Up to this size a matrix stays in the fastest caches, and LAPACK's many calls cost more than
# its blocks save.
_MOST_UNBLOCKED = 160
_LAPACK_BLOCK = 32


def tridiagonal(symmetric: Floats) -> tuple[Floats, Floats, Floats]:
    """Find a rotation R that makes ``R @ symmetric @ R.T`` tridiagonal.

    Parameters
    ----------
    symmetric : (size, size)
        Only its lower triangle is read, and it may be overwritten.

    Returns
    -------
    diagonal : (size,)
    beside : (size - 1,)
    rotation : (size, size)
    """
    if len(symmetric) <= _MOST_UNBLOCKED:
        return _reflect(np.ascontiguousarray(symmetric.T))
    room = {"lwork": _LAPACK_BLOCK * len(symmetric), "overwrite_a": True}
    reflectors, diagonal, beside, scales, _ = ssytrd(symmetric, lower=True, **room)
    return diagonal, beside, sorghr(reflectors, scales, **room)[0].T


@kernel
def _reflect(upper: Floats) -> tuple[Floats, Floats, Floats]:
    """Clear one row at a time, by a reflection I - v v' (Golub and Van Loan, algorithm 8.3.1)."""
    n, room = len(upper), -(-len(upper) // WIDTH) * WIDTH
    matrix, mirrors, product = _zeros(n, room), _zeros(n, room), _zeros(n, room)
    diagonal, beside, w = np.empty(n, np.float32), np.empty(n - 1, np.float32), _zeros(1, room)[0]
    for i in range(n):
        product[i, i] = 1
        for j in range(i, n):
            matrix[i, j] = matrix[j, i] = upper[i, j]
    for k in range(n - 1):
        row, v, squares, half = matrix[k], mirrors[k], 0.0, 0.0
        for j in range(k + 1, n):
            squares += np.float64(row[j]) * row[j]
        length = -np.copysign(np.sqrt(squares), row[k + 1])
        scale = 1 / np.sqrt(squares - length * row[k + 1]) if squares else 0.0
        for j in range(k + 2, n):
            v[j] = scale * row[j]
        v[k + 1], beside[k] = scale * (row[k + 1] - length), length
        _mix_rows(matrix, v, k + 1, w)
        for j in range(k + 1, n):
            half += v[j] * w[j] / 2
        for j in range(k + 1, n):
            w[j] -= half * v[j]
        _subtract_outer(matrix, v, w, k + 1)
        _subtract_outer(matrix, w, v, k + 1)
    for k in range(n - 2, -1, -1):
        _mix_rows(product, mirrors[k], k + 1, w)
        _subtract_outer(product, mirrors[k], w, k + 1)
    rotation = np.empty((n, n), np.float32)
    for i in range(n):
        diagonal[i] = matrix[i, i]
        for j in range(n):
            rotation[i, j] = product[j, i]
    return diagonal, beside, rotation


@subroutine
def _zeros(n_rows: int, n_columns: int) -> Floats:
    matrix = aligned(n_rows, n_columns)
    matrix.fill(0)
    return matrix


@inner_loop
def _mix_rows(matrix: Floats, weights: Floats, first: int, out: Floats) -> None:
    """Put ``weights @ matrix`` in `out`, for the corner from row and column `first` on."""
    for vector in range(first // WIDTH, matrix.shape[1] // WIDTH):
        total = splat(0.0)
        for row in range(first, len(matrix)):
            total = fma(splat(weights[np.uint64(row)]), load(matrix[np.uint64(row)], vector), total)
        store(out, vector, total)


@inner_loop
def _subtract_outer(matrix: Floats, left: Floats, right: Floats, first: int) -> None:
    """Take the outer product off that corner."""
    for vector in range(first // WIDTH, matrix.shape[1] // WIDTH):
        part = splat(0.0) - load(right, vector)
        for row in range(first, len(matrix)):
            own = matrix[np.uint64(row)]
            store(own, vector, fma(splat(left[np.uint64(row)]), part, load(own, vector)))
