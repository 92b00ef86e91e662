"""Single values that lie so far out that they would decide the score of a number.

Parcel QA drops such a value's parcel from every training set that holds it. Where its person is
held out the parcel looks sound, and the model follows the value as far as it goes.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.resampling.crossval import fit_best, usable_folds
from bids_myelin.predict.splits import Folds

# Normal values never lie this many SDs out. Real studies have a few that do, most of them harmless.
_WILD_SDS = 6.0
_SDS_BETWEEN_DECILES = 2.563
# An error of this share of the target's sum of squares takes as much from R2.
_MOST_SHARE = 0.05


class WildValue(NamedTuple):
    """A scan's `value` of the predictor `name`, which four in five have from `low` to `high`.

    The scan's wild values together move its prediction by `shift`, in the target's units.
    """

    person: str
    visit: str
    name: str
    value: float
    low: float
    high: float
    target: str
    shift: float

    def __str__(self) -> str:
        scan = f"{self.person} {self.visit}".strip()
        return (
            f"{self.name} is {self.value:g} for {scan}, where most have {self.low:.3g} to "
            f"{self.high:.3g}. That moves the prediction of {self.target} by "
            f"{abs(self.shift):.3g}, enough to decide the scores."
        )


def find_wild_values(
    arm: Arm, folds: Folds, checked: Collection[tuple[str, str]]
) -> Iterator[WildValue]:
    """Predict each scan that has far values with and without them, in the first repeat's folds.

    Parameters
    ----------
    arm, folds
        What is predicted, and how the people are held out.
    checked
        The person and visit of each scan whose values the user holds to be real.

    Yields
    ------
    WildValue
        The farthest value of each scan for which that matters. Whether it brings the prediction
        nearer to the truth plays no part.
    """
    sample, study = arm.sample, arm.study
    # Scores of classes count ranks or people, and one vertex weighs next to nothing.
    if arm.target.levels or study.vertices is not None:
        return
    X, visits = sample.predictors, [""] * len(study.X) if study.visit is None else study.visit
    scans = list(zip(study.person, visits, strict=True))
    ordered, n_known = np.sort(X, axis=0), (~np.isnan(X)).sum(axis=0)
    places = [n_known // 10, n_known // 2, n_known - 1 - n_known // 10]
    low, middle, high = np.take_along_axis(ordered, np.array(places), axis=0)
    is_suspect = np.abs(X - middle) > _WILD_SDS * (high - low) / _SDS_BETWEEN_DECILES
    is_suspect[[scan in checked for scan in scans]] = False
    tests, rng = arm.own(folds), np.random.default_rng(arm.settings.seed)
    numbers = [n for n in range(folds.per_repeat) if is_suspect[tests[n]].any()]
    squares = sample.weights @ (sample.y - np.average(sample.y, weights=sample.weights)) ** 2
    for _, train, test in usable_folds(sample, tests, numbers):
        pipeline, held = fit_best(sample.take(train), arm.settings, rng), sample.take(test)
        sds = np.zeros(held.predictors.shape)
        sds[:, pipeline.steps.scaling.columns] = np.abs(pipeline.steps.apply(held))
        sds[(sds < _WILD_SDS) | ~is_suspect[test]] = 0
        tamed = held._replace(predictors=np.where(sds > 0, np.nan, held.predictors))
        shifts = (pipeline.predict(held)[0] - pipeline.predict(tamed)[0])[:, 0]
        for own in np.flatnonzero(sample.weights[test] * shifts**2 > _MOST_SHARE * squares):
            row, j = test[own], sds[own].argmax()
            (person, visit), name, target = scans[row], sample.layout.names[j], arm.target.name
            yield WildValue(person, visit, name, X[row, j], low[j], high[j], target, shifts[own])
