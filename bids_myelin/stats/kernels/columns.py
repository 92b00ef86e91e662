"""Single passes over columns of numbers."""

import numpy as np
from scipy.linalg.blas import dgemm

from bids_myelin.jit import kernel


@kernel
def column_moments(X: np.ndarray) -> np.ndarray:
    """Give four rows: each column's count, mean, sample SD and minimum, skipping NaN."""
    n_rows, n_columns = X.shape
    moments = np.zeros((4, n_columns))
    count, mean, sd, least = moments[0], moments[1], moments[2], moments[3]
    for j in range(n_columns):
        least[j] = np.inf
    for i in range(n_rows):
        for j in range(n_columns):
            value = X[i, j]
            count[j] += 1.0 if value == value else 0.0
            mean[j] += value if value == value else 0.0
            least[j] = value if value < least[j] else least[j]
    for j in range(n_columns):
        mean[j] /= count[j]
    for i in range(n_rows):
        for j in range(n_columns):
            gap = X[i, j] - mean[j]
            sd[j] += gap * gap if gap == gap else 0.0
    for j in range(n_columns):
        sd[j] = np.sqrt(sd[j] / max(count[j] - 1.0, 1.0))
    return moments


def standardize(
    X: np.ndarray, columns: np.ndarray, center: np.ndarray, factor: np.ndarray, missing: float
) -> np.ndarray:
    """Give (X[:, columns] - center) * factor, with `missing` in place of NaN."""
    scaled = np.empty((len(X), len(columns)))  # NumPy asks for huge pages, and Numba does not
    _fill_standardized(X, columns, center, factor, missing, scaled)
    return scaled


@kernel
def _fill_standardized(
    X: np.ndarray,
    columns: np.ndarray,
    center: np.ndarray,
    factor: np.ndarray,
    missing: float,
    scaled: np.ndarray,
) -> None:
    for i in range(X.shape[0]):
        for j in range(len(columns)):
            value = (X[i, np.uint64(columns[j])] - center[j]) * factor[j]
            scaled[i, j] = value if value == value else missing


def subtract_product(Z: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Give Z - left @ right in Z's own memory, as fresh pages would cost more than the sums."""
    return dgemm(-1.0, right.T, left.T, 1.0, Z.T, overwrite_c=True).T if left.size else Z


@kernel
def divide_members(Z: np.ndarray, membership: np.ndarray, divisors: np.ndarray) -> None:
    """Divide each row of Z by the row of `divisors` of each group that it is a member of."""
    for i in range(Z.shape[0]):
        for k in range(membership.shape[1]):
            if membership[i, k]:
                for j in range(Z.shape[1]):
                    Z[i, j] /= divisors[k, j]


@kernel
def peel_extremes(ascending: np.ndarray, n_steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Remove the value farthest from the mean, again and again: its place and distance in SDs."""
    places, distances = np.empty(n_steps, np.int64), np.zeros(n_steps)
    # Sums run outward from the middle, so that a huge outlier cannot swamp them.
    n_values, middle = len(ascending), len(ascending) // 2
    sums, squares = np.zeros(n_values + 1), np.zeros(n_values + 1)
    for i in range(middle, n_values):
        gap = ascending[i] - ascending[middle]
        sums[i + 1], squares[i + 1] = sums[i] + gap, squares[i] + gap * gap
    for i in range(middle - 1, -1, -1):
        gap = ascending[i] - ascending[middle]
        sums[i], squares[i] = sums[i + 1] - gap, squares[i + 1] - gap * gap
    low, high = 0, n_values
    for step in range(n_steps):
        count = high - low
        mean = (sums[high] - sums[low]) / count
        variance = (squares[high] - squares[low] - count * mean * mean) / (count - 1)
        below = mean - (ascending[low] - ascending[middle])
        above = (ascending[high - 1] - ascending[middle]) - mean
        if variance > 0:
            distances[step] = max(below, above) / np.sqrt(variance)
        if above >= below:
            high -= 1
            places[step] = high
        else:
            places[step] = low
            low += 1
    return places, distances
