"""Permutation p values, and corrections for testing many things."""

import numpy as np

# Scores this close are the same score, summed in another order.
TIE = 1e-10


def permutation_p(observed: float, null: np.ndarray) -> float:
    """Give (b + 1) / (m + 1), where b counts the shuffles that do no worse than the true labels.

    Parameters
    ----------
    observed
        The true labels' score; higher is better.
    null : (shuffles,)
        The shuffles' scores. NaN counts as no worse.

    Returns
    -------
    float
        NaN without a score or shuffles.
    """
    if np.isnan(observed) or not len(null):
        return np.nan
    return float((1 + np.count_nonzero(~(null < observed - TIE))) / (1 + len(null)))


def step_down_p(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Give family-wise p values from (shuffles, tests), by Westfall and Young's step-down.

    Parameters
    ----------
    observed : (tests,)
        Each test's evidence; higher is stronger.
    null : (shuffles, tests)
        The same under each shuffle.

    Returns
    -------
    (tests,)
        P values, none under 1 / (shuffles + 1).
    """
    order = observed.argsort()
    maxima = np.maximum.accumulate(null[:, order], axis=1)
    p_values = np.empty(len(observed))
    raw = (1 + (maxima >= observed[order] - TIE).sum(axis=0)) / (1 + len(null))
    p_values[order] = np.maximum.accumulate(raw[::-1])[::-1]
    return p_values


def share_as_small(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Give the share of all tests' shuffles that have as much evidence as each observed test."""
    pool = np.sort(null, axis=None)
    return 1 - pool.searchsorted(observed - TIE) / len(pool)


def at_least_uniform(null: np.ndarray) -> np.ndarray:
    """Raise (shuffles, tests) of -log p until small p values are as common as chance makes them.

    Their order, and so the dependence between the tests, is kept.
    """
    order, shares = null.argsort(axis=None), np.empty(null.size)
    ascending = null.ravel()[order]  # which are found several times faster
    shares[order] = share_as_small(ascending, ascending)
    return np.maximum(null, -np.log(shares).reshape(null.shape))


def fdr(p_values: np.ndarray) -> np.ndarray:
    """Adjust by Benjamini and Hochberg, over the values that are not NaN.

    Parameters
    ----------
    p_values : (tests,)
        NaN for a test that was not made.

    Returns
    -------
    (tests,)
        As SciPy's ``false_discovery_control`` gives, whose import would slow a small run.
    """
    order = p_values.argsort()[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust by Holm's family-wise method, which holds under any dependence."""
    order = p_values.argsort()
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
