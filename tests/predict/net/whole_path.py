"""The solver's fit at every penalty, which the product never needs but glmnet always gives."""

import numpy as np

from bids_myelin.predict.net.tuning import WHOLE_PATH, _checked, _fit


def net_path(X, y, *, family="binomial", l1_ratio=0.5, weights=None):
    """Give the penalties (100,), the intercepts (100,) and the coefficients (100, p)."""
    X, y, weights = _checked(X, y, weights, family, l1_ratio)
    no_folds = np.full(len(y), -1)
    _, penalties, intercepts, coefs, _, converged = _fit(
        X, y, weights, no_folds, family == "binomial", float(l1_ratio), WHOLE_PATH
    )
    assert converged
    return penalties, intercepts, coefs
