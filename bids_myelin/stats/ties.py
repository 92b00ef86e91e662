"""Whether a label of the scans, such as where or how they were made, could pass for a target."""

import numpy as np

from bids_myelin.stats.linear import linear_test
from bids_myelin.study import Variable

# Regions can carry no more of a tie than the label itself shows. This is twice the level of an
# analysis, so that a tie too weak to stop a run is well short of a finding.
TIED_P = 0.1


def tie_p(target: Variable, label: Variable, removed: np.ndarray) -> float:
    """Give the p of an F test of a target on a label, beyond the (scans, columns) `removed`."""
    outcomes = target.indicators() if len(target.levels) > 2 else target.contrasts()
    return _least(linear_test(outcomes, label.contrasts(), removed, None).p)


def share_explained(X: np.ndarray, label: Variable, removed: np.ndarray) -> tuple[float, float]:
    """Say how far the regions differ between a label's levels.

    Parameters
    ----------
    X : (scans, regions)
        In any unit. NaN is missing.
    label, removed
        The categories, and the (scans, columns) that are allowed for.

    Returns
    -------
    share, p
        The mean share of a region's variance, less what chance explains, and the p of the
        strongest region, corrected for their number.
    """
    test = linear_test(X, label.contrasts(), removed, None)
    shares = 1 - (1 - test.partial_r2) * (1 + test.df / test.df_residual)
    shares = shares[~np.isnan(shares)]
    return float(shares.mean()) if shares.size else 0.0, _least(test.p)


def _least(p: np.ndarray) -> float:
    """Give the least p by Bonferroni, or 1 if nothing could be tested."""
    p = p[~np.isnan(p)]
    return float(min(1, p.min() * len(p))) if p.size else 1.0
