"""Standardised sizes of effects, their intervals, and the least that a test could have found."""

from typing import NamedTuple

import numpy as np
from scipy.special import nctdtrinc, stdtrit

from bids_myelin.stats.linear import LinearTest

LEVEL = 0.05
POWER = 0.8
# Beyond this t, SciPy's search can take minutes, and its answer is proportional to t.
_LARGEST_T = 30.0


class Size(NamedTuple):
    """An effect in each region, and the ends of its 95% interval."""

    size: np.ndarray
    low: np.ndarray
    high: np.ndarray


def margin(test: LinearTest) -> np.ndarray:
    """Give half the width of each slope's 95% interval, in the slope's units."""
    return stdtrit(test.df_residual, 1 - LEVEL / 2) * test.se


def cohens_d(test: LinearTest) -> Size:
    """Size differences between two classes by the SD that the model leaves.

    Parameters
    ----------
    test
        Of one column that is 0 or 1. Without confounds, its residual SD is the pooled SD.

    Returns
    -------
    Size
        The interval inverts the noncentral t of the test, so it excludes 0 just when p < 0.05.
    """
    t, per_t = test.slope / test.se, test.se / test.residual_sd
    ends = (_noncentrality(t, test.df_residual, below) for below in (1 - LEVEL / 2, LEVEL / 2))
    return Size(t * per_t, *(end * per_t for end in ends))


def partial_r(test: LinearTest) -> Size:
    """Give the correlation of each region with one column, beyond all others in the model.

    Parameters
    ----------
    test
        Of one column.

    Returns
    -------
    Size
        The interval is on Fisher's scale, as wide as the test's own standard error makes it.
    """
    per_slope = test.term_sd / test.residual_sd
    z, reach = np.arcsinh(test.slope * per_slope), np.arcsinh(margin(test) * per_slope)
    return Size(np.tanh(z), np.tanh(z - reach), np.tanh(z + reach))


def detectable(test: LinearTest, level: float, *, is_difference: bool) -> np.ndarray:
    """Give the smallest true effect that each region's test finds with 80% power.

    Parameters
    ----------
    test
        Of one column.
    level
        The two-sided p that one region must reach.
    is_difference
        Whether to give Cohen's d, or else a partial r.

    Returns
    -------
    (regions,)
        Positive sizes.
    """
    df, which = np.unique(test.df_residual, return_inverse=True)  # most regions share theirs
    in_ses = _noncentrality(-stdtrit(df, level / 2), df, 1 - POWER)[which]
    in_sds = in_ses * test.se / test.residual_sd
    return in_sds if is_difference else np.tanh(np.arcsinh(in_sds * test.term_sd))


def _noncentrality(t: np.ndarray, df: np.ndarray, below: float) -> np.ndarray:
    """Find the noncentrality at which this share of the distribution lies below `t`."""
    excess = np.maximum(np.abs(t) / _LARGEST_T, 1)
    return nctdtrinc(df, below, t / excess) * excess
