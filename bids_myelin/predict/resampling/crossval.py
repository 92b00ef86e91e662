"""Fitting and predicting fold by fold."""

from collections.abc import Iterator, Sequence

import numpy as np

from bids_myelin.predict.pipeline import Pipeline, fit_pipeline
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.scoring.scores import Scorer
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.splits import deal, families_per_class, inner_folds
from bids_myelin.study.design import rows_by_code

CHOICE_FOLDS = 5
CURVE_STEPS = 4


def fit_best(sample: Sample, settings: PredictSettings, rng: np.random.Generator) -> Pipeline:
    """Fit the settings' model or, of several, the best."""
    return fit_pipeline(sample, settings, rng, best_choice(sample, settings, rng))[0]


def best_choice(sample: Sample, settings: PredictSettings, rng: np.random.Generator) -> int:
    """Give the place in `settings.models` of the one that cross-validates best on these rows."""
    if len(settings.models) == 1:
        return 0
    labels = sample.labels
    n_folds = min(CHOICE_FOLDS, families_per_class(sample.design, labels).min())
    folds = inner_folds(sample.design, labels, n_folds, rng) if n_folds > 1 else None
    if folds is None:
        return 0
    seed, tests = rng.integers(2**32), rows_by_code(folds)
    scores = [
        cross_validate(sample, tests, settings, np.random.default_rng(seed), candidate)
        for candidate in range(len(settings.models))
    ]
    main = [Scorer(sample).main_score(held) for held in scores]
    return int(np.nan_to_num(main, nan=-np.inf).argmax())


def predict_rows(
    pipeline: Pipeline, sample: Sample, rows: np.ndarray, fold: int, settings: PredictSettings
) -> Predictions:
    """Predict some rows, except that under the protocol an empty model gives no prediction."""
    center = settings.unseen_site == "center"
    output, baseline = pipeline.predict(sample.take(rows), center_unseen=center)
    if settings.protocol and pipeline.model.is_empty:
        output = output * np.nan
    return Predictions(rows, np.full(len(rows), fold), output, baseline)


def cross_validate(
    sample: Sample,
    tests: Sequence[np.ndarray],
    settings: PredictSettings,
    rng: np.random.Generator,
    choice: int,
) -> Predictions:
    """Predict each set of rows from everyone unrelated to it, by one of the settings' models."""
    parts = []
    for number, train, test in usable_folds(sample, tests, range(len(tests))):
        pipeline, _ = fit_pipeline(sample.take(train), settings, rng, choice)
        parts.append(predict_rows(pipeline, sample, test, number, settings))
    return Predictions.join(parts)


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
