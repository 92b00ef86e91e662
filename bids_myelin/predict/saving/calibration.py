"""How far a model's predictions missed held-out people, in a few numbers that are nobody's own."""

from typing import Self

import numpy as np
from msgspec import Struct
from scipy.special import betainc, ndtr, softmax

from bids_myelin.predict.scoring.predictions import Predictions

COVERAGE = 0.95
# Errors are blurred by this many standard errors, which makes up for the tails that a small sample
# misses. It was set by simulation, and benchmarks/new_people.py checks it.
_BLUR = 2.5
# The errors' size follows the prediction this many SDs out, and only if its trend has this t.
_FURTHEST_SDS, _LEAST_T = 2.0, 2.0
# Coverage is too low if intervals that hold would do as badly in under this share of cohorts.
_RARELY = 0.01
# The factors that evidence may need. Beforehand, their logarithm is taken as standard normal.
_FACTORS = np.geomspace(1 / 50, 20, 61)


class Interval(Struct, frozen=True):
    """Where a number lies around its prediction.

    `low` and `high` are in the target's units, and hold for a prediction of `center`. They grow by
    a factor of exp(`growth`) for each unit by which it is higher, as far as `reach` either way.
    """

    low: float
    high: float
    center: float
    reach: float
    growth: float

    @classmethod
    def fit(
        cls,
        predicted: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        n_families: int,
        unsure: float = 0.0,
    ) -> Self:
        """Take the central 95% of held-out errors.

        Parameters
        ----------
        predicted, y, weights : (entries,)
            Held-out predictions, the true values, and weights that count each person once.
        n_families
            How many independent errors these are.
        unsure
            The squared standard error of any part of the errors that has fewer independent draws.

        Returns
        -------
        Interval
        """
        shares, errors = weights / weights.sum(), y - predicted
        center = shares @ predicted
        reach = _FURTHEST_SDS * np.sqrt(shares @ (predicted - center) ** 2)
        place = (predicted - center).clip(-reach, reach)
        growth = _growth(place, errors, shares, n_families)
        errors = errors / np.exp(growth * place)
        blur = _BLUR * np.sqrt(shares @ errors**2 / n_families + unsure)
        tail = (1 - COVERAGE) / 2
        low, high = (_blurred_quantile(errors, shares, blur, each) for each in (tail, 1 - tail))
        return cls(*map(float, (low, high, center, reach, growth)))

    def around(self, predicted: np.ndarray) -> np.ndarray:
        """Give the (rows, 2) ends for (rows,) predictions."""
        size = np.exp(self.growth * (predicted - self.center).clip(-self.reach, self.reach))
        return predicted[:, None] + np.outer(size, [self.low, self.high])


def _growth(place: np.ndarray, errors: np.ndarray, shares: np.ndarray, n: int) -> float:
    """Fit the errors' size by a gamma regression, and shrink a slope that may be chance."""
    if not (np.ptp(place) and errors.any()):
        return 0.0
    place, slope = place - shares @ place, 0.0
    for _ in range(20):
        size = np.abs(errors) / np.exp(slope * place)
        surplus = size / (shares @ size) - 1
        slope += shares @ (place * surplus) / (shares @ place**2) / 2
    variance = shares @ surplus**2 / (shares @ place**2) / max(n - 2, 1)
    return slope - _LEAST_T**2 * variance / slope if slope**2 > _LEAST_T**2 * variance else 0.0


def _blurred_quantile(errors: np.ndarray, shares: np.ndarray, blur: float, below: float) -> float:
    """Bisect here, since importing SciPy's root finders would slow every small run."""
    low, high = errors.min() - 3 * blur, errors.max() + 3 * blur
    for _ in range(40 if blur else 0):
        middle = (low + high) / 2
        is_short = shares @ ndtr((middle - errors) / blur) < below
        low, high = (middle, high) if is_short else (low, middle)
    return low


def is_refuted(coverage: float, n_families: int, n_training: int) -> bool:
    """Tell whether intervals held too seldom for chance, in these people or the training ones."""
    n = 1 / (1 / n_families + 1 / n_training)
    return bool(
        coverage < 1 and betainc(n - coverage * n, coverage * n + 1, 1 - COVERAGE) < _RARELY
    )


def evidence_factor(held: Predictions, y: np.ndarray, weights: np.ndarray) -> float:
    """Find the factor on each class's evidence that makes held-out probabilities honest.

    Parameters
    ----------
    held
        Held-out predictions of classes.
    y, weights : (entries,)
        The true classes, and weights that count each person once.

    Returns
    -------
    float
        Under 1 for a model that was too sure. It is a posterior mean, so that it stays finite
        where the classes do not overlap, and near 1 where few people say little.
    """
    truth = np.arange(len(y)), y.astype(int)
    fits = [
        weights @ held._replace(output=held.output * factor).log_probability()[truth]
        for factor in _FACTORS
    ]
    return float(softmax(fits - np.log(_FACTORS) ** 2 / 2) @ _FACTORS)
