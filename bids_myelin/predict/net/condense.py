"""Fewer rows that pose the same least-squares problem, for tables far taller than wide."""

import numpy as np

from bids_myelin.predict.net.problem import Doubles, Integers


def condense(
    X: Doubles, y: Doubles, weights: Doubles, folds: Integers
) -> tuple[Doubles, Doubles, Doubles, Integers]:
    """Replace each fold's rows by p + 2 with the same weight, means and covariances.

    Squared error reads nothing else of them, whether it fits to the fold or scores on it.
    Tables that this would not cut to a quarter are returned as they are.
    """
    n_folds, n_rows = folds.max() + 1, X.shape[1] + 2
    if 4 * n_folds * n_rows > len(y):
        return X, y, weights, folds
    # Helmert's contrasts: columns of mean 0 and variance 1 that are uncorrelated.
    row, column = np.ogrid[:n_rows, 1:n_rows]
    contrasts = ((row < column) - column * (row == column)) * np.sqrt(n_rows / (column**2 + column))
    shares, parts = np.bincount(folds, weights), []
    for fold in range(n_folds):
        rows = np.flatnonzero(folds == fold)
        table, share = np.column_stack([X[rows], y[rows]]), weights[rows] / shares[fold]
        # Measured from its first row, a constant column is exactly 0 and so stays constant.
        first = table[0].copy()
        table -= first
        table -= (mean := share @ table)
        table *= np.sqrt(share)[:, None]
        covariance = table.T @ table
        sd = np.sqrt(covariance.diagonal())
        scale = np.where(sd > 0, sd, 1)
        # The small addition lets a repeated or constant column through.
        root = np.linalg.cholesky(covariance / np.outer(scale, scale) + 1e-10 * np.eye(len(sd)))
        parts.append(first + mean + contrasts @ root.T * sd)
    table = np.vstack(parts)
    return (
        np.ascontiguousarray(table[:, :-1]),
        table[:, -1].copy(),
        np.repeat(shares / n_rows, n_rows),
        np.repeat(np.arange(n_folds), n_rows),
    )
