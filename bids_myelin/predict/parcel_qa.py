"""Which parcels are fit to predict from. This never sees the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bids_myelin.predict.kernels import column_moments
from bids_myelin.predict.rosner import RosnerTest, rosner_test

REASONS = ("", "missing in most scans", "constant", "outlying coefficient of variation")
KEPT, MISSING, CONSTANT, OUTLYING = range(4)
# Spread below this share of the mean is rounding error.
RELATIVE_PRECISION = 1e-12


class Screening(NamedTuple):
    """Each column's moments and verdict, and the test that ran on the `tested` ones, if any."""

    mean: np.ndarray
    sd: np.ndarray
    verdict: np.ndarray
    tested: np.ndarray
    test: RosnerTest | None
    signed: bool


def screen(X: np.ndarray, n_parcels: int, method: str) -> Screening:
    """Judge each column. Those after `n_parcels` are covariates, which need only vary.

    `method` is ``rosner``, ``rosner-log``, ``none``, or ``baranger2021`` for the paper's rule.
    """
    count, mean, sd, least = column_moments(X)
    size = np.abs(mean)
    verdict = np.where(sd > RELATIVE_PRECISION * size, KEPT, CONSTANT)
    verdict[:n_parcels][count[:n_parcels] < len(X) / 2] = MISSING
    tested = (verdict[:n_parcels] == KEPT).nonzero()[0]
    as_paper = method == "baranger2021"
    signed = least[tested].min(initial=0) < 0
    # Variation relative to the mean says nothing about values that can cross zero.
    skipped = method == "none" or (not size[tested].all() if as_paper else signed)
    if skipped or len(tested) < 10:
        return Screening(mean, sd, verdict, tested, None, signed)
    variation = sd[tested] / size[tested]
    if method == "rosner-log":
        variation = np.log(variation)
    test = rosner_test(variation, len(tested) // (2 if as_paper else 10))
    outliers = test.outliers
    if outliers.size and not as_paper:
        typical = (variation.sum() - variation[outliers].sum()) / (len(tested) - len(outliers))
        outliers = outliers[variation[outliers] > typical]
    verdict[tested[outliers]] = OUTLYING
    return Screening(mean, sd, verdict, tested, test, signed)


def parcel_qa_table(
    X: np.ndarray, feature_names: Sequence[str], method: str = "rosner"
) -> dict[str, np.ndarray]:
    """Tabulate the screening of (scans, parcels), with Rosner's steps counted from 0."""
    found = screen(np.ascontiguousarray(X, dtype=float), X.shape[1], method)
    step, statistic, critical_value = np.full((3, X.shape[1]), np.nan)
    if found.test is not None:
        removed = found.tested[found.test.removed]
        step[removed] = np.arange(len(removed))
        statistic[removed] = found.test.statistics
        critical_value[removed] = found.test.critical_values
    return {
        "name": np.array(feature_names),
        "mean": found.mean,
        "sd": found.sd,
        "cv": found.sd / np.where(found.mean == 0, np.nan, np.abs(found.mean)),
        "step": step,
        "statistic": statistic,
        "critical_value": critical_value,
        "excluded": found.verdict != KEPT,
        "reason": np.array(REASONS)[found.verdict],
    }
