"""Which parcels are fit to predict from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bids_myelin.results.tables import ParcelQa
from bids_myelin.stats.kernels.columns import column_moments, standardize
from bids_myelin.stats.rosner import RosnerTest, rosner_test
from bids_myelin.study.design import Labels

REASONS = (
    "",
    "kept, since the target explains its outlying variation",
    "missing in most scans",
    "constant",
    "outlying coefficient of variation",
)
KEPT, SPARED, MISSING, CONSTANT, OUTLYING = range(5)
# Spread below this share of the mean is rounding error.
RELATIVE_PRECISION = 1e-12
_AS_PAPER = "baranger2021"


class Screening(NamedTuple):
    """Each column's moments and verdict, and each test that ran, with its columns."""

    mean: np.ndarray
    sd: np.ndarray
    verdict: np.ndarray
    tests: list[tuple[np.ndarray, RosnerTest]]
    signed: bool

    @property
    def kept(self) -> np.ndarray:
        return self.verdict <= SPARED


def screen(
    X: np.ndarray,
    n_parcels: int,
    method: str,
    target: Labels | None = None,
    starts: Sequence[int] = (),
) -> Screening:
    """Judge each column. Those after `n_parcels` are covariates, which need only vary.

    `method` is ``rosner``, ``rosner-log``, ``none``, or ``baranger2021`` for the paper's rule.
    Except under that rule, a parcel is spared if it is unusual only because the target moves it.
    A further measure begins at each of the columns `starts`, and has a test of its own.
    """
    count, mean, sd, least = column_moments(X)
    size = np.abs(mean)
    verdict = np.where(sd > RELATIVE_PRECISION * size, KEPT, CONSTANT)
    verdict[:n_parcels][count[:n_parcels] < len(X) / 2] = MISSING
    usable = (verdict[:n_parcels] == KEPT).nonzero()[0]
    found = Screening(mean, sd, verdict, [], least[usable].min(initial=0) < 0)
    for tested in np.split(usable, usable.searchsorted(starts)) if starts else [usable]:
        # Variation relative to the mean says nothing about values that can cross zero.
        has_variation = size[tested].all() if method == _AS_PAPER else (least[tested] >= 0).all()
        if method != "none" and has_variation and len(tested) >= 10:
            _mark_outliers(found, X, tested, count, method, target)
    return found


def _mark_outliers(
    found: Screening,
    X: np.ndarray,
    tested: np.ndarray,
    count: np.ndarray,
    method: str,
    target: Labels | None,
) -> None:
    """Test some columns, and change their verdicts in place."""
    mean, sd, verdict, tests, _ = found
    size, as_paper = np.abs(mean), method == _AS_PAPER
    variation = sd[tested] / size[tested]
    values = np.log(variation) if method == "rosner-log" else variation
    test = rosner_test(values, len(tested) // (2 if as_paper else 10))
    outliers = test.outliers
    if as_paper or not outliers.size:
        verdict[tested[outliers]] = OUTLYING
    else:
        usual = variation.copy()
        usual[outliers] = 0
        limit = usual.max()
        high = tested[variation > limit]
        squares = sd[high] ** 2 * (count[high] - 1)
        if target is not None:
            squares -= _explained(standardize(X, high, mean[high], np.ones(len(high)), 0.0), target)
        still_high = squares > (limit * size[high]) ** 2 * (count[high] - 1)
        verdict[high] = np.where(still_high, OUTLYING, SPARED)
    tests.append((tested, test))


def _explained(centred: np.ndarray, target: Labels) -> np.ndarray:
    """Give each column's sum of squares between classes, or along a continuous target."""
    y, n_classes = target
    basis = (y == np.arange(n_classes)[:, None]) * 1.0 if n_classes else (y - y.mean())[None]
    return 1 / np.maximum((basis * basis).sum(axis=1), 1e-300) @ (basis @ centred) ** 2


def parcel_qa_table(
    X: np.ndarray,
    feature_names: Sequence[str],
    method: str = "rosner",
    target: Labels | None = None,
    starts: Sequence[int] = (),
) -> ParcelQa:
    """Tabulate the screening of (scans, parcels), with Rosner's steps counted from 0."""
    found = screen(np.ascontiguousarray(X, dtype=float), X.shape[1], method, target, starts)
    step, statistic, critical_value = np.full((3, X.shape[1]), np.nan)
    for tested, test in found.tests:
        removed = tested[test.removed]
        step[removed] = np.arange(len(removed))
        statistic[removed] = test.statistics
        critical_value[removed] = test.critical_values
    return ParcelQa(
        name=np.array(feature_names),
        mean=found.mean,
        sd=found.sd,
        cv=found.sd / np.where(found.mean == 0, np.nan, np.abs(found.mean)),
        step=step,
        statistic=statistic,
        critical_value=critical_value,
        excluded=~found.kept,
        reason=np.array(REASONS)[found.verdict],
    )
