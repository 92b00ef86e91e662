"""Fitting and predicting fold by fold."""

from collections.abc import Iterator, Sequence

import numpy as np

from bids_myelin.predict.design import rows_by_code
from bids_myelin.predict.pipeline import Pipeline, fit_pipeline
from bids_myelin.predict.predictions import Predictions
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.scores import Scorer
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.splits import deal, families_per_class, inner_folds

CHOICE_FOLDS = 5
CURVE_STEPS = 4


def fit_best(sample: Sample, settings: PredictSettings, rng: np.random.Generator) -> Pipeline:
    """Fit the settings' model or, of several, the one that cross-validates best on these rows."""
    choice = 0
    if len(settings.models) > 1:
        labels = sample.labels
        n_folds = min(CHOICE_FOLDS, families_per_class(sample.design, labels).min())
        folds = inner_folds(sample.design, labels, n_folds, rng) if n_folds > 1 else None
        if folds is not None:
            seed, tests = rng.integers(2**32), rows_by_code(folds)
            scores = [
                cross_validate(sample, tests, settings, np.random.default_rng(seed), candidate)
                for candidate in range(len(settings.models))
            ]
            main = [Scorer(sample).main_score(held) for held in scores]
            choice = int(np.nan_to_num(main, nan=-np.inf).argmax())
    return fit_pipeline(sample, settings, rng, choice)


def predict_held_out(pipeline: Pipeline, test: Sample, settings: PredictSettings) -> np.ndarray:
    """Predict, except that under the protocol an empty model gives no prediction."""
    output = pipeline.predict(test, center_unseen=settings.unseen_site == "center")
    return output * np.nan if settings.protocol and pipeline.model.is_empty else output


def cross_validate(
    sample: Sample,
    tests: Sequence[np.ndarray],
    settings: PredictSettings,
    rng: np.random.Generator,
    choice: int | None = None,
) -> Predictions:
    """Predict each set of rows from everyone unrelated to it."""
    outputs, baselines, used = [], [], list(usable_folds(sample, tests, range(len(tests))))
    for _, train, test in used:
        if choice is None:
            pipeline = fit_best(sample.take(train), settings, rng)
        else:
            pipeline = fit_pipeline(sample.take(train), settings, rng, choice)
        outputs.append(predict_held_out(pipeline, sample.take(test), settings))
        baselines.append(pipeline.baseline)
    folds, _, held_out = zip(*used, strict=True)
    return Predictions.gather(held_out, folds, outputs, baselines)


def usable_folds(
    sample: Sample, tests: Sequence[np.ndarray], numbers: Sequence[int]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Give each fold's number, training rows and test rows, if it tests anyone."""
    for number in numbers:
        if len(test := tests[number]):
            yield number, sample.design.unrelated_to(test), test


def thin(sample: Sample, steps: int, rng: np.random.Generator) -> Sample:
    """Keep `steps` quarters of the families, in the same mix of classes."""
    strata = [sample.labels.strata()]
    return sample.take((deal(sample.design, strata, CURVE_STEPS, rng) < steps).nonzero()[0])
