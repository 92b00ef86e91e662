"""One target with one model, or with one set of models to choose from."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from bids_myelin.errors import DataError
from bids_myelin.predict.arms.importance import describe_model
from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.resampling.baselines import BOTH, PARCELS
from bids_myelin.predict.resampling.crossval import fit_best
from bids_myelin.predict.sample import Sample, build_sample
from bids_myelin.predict.scoring.scores import Scorer
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.splits import Folds
from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.parcel_qa import screen
from bids_myelin.stats.shuffles import Shuffler
from bids_myelin.stats.spreads import Spreads
from bids_myelin.study import Study
from bids_myelin.study.arrays import Arrays


class Arm:
    """The part of a study that has one of its targets, ready to fit, shuffle and score."""

    def __init__(
        self, name: str, whole: Study, target_number: int, settings: PredictSettings, folds: Folds
    ):
        self.name, self.target_number, self.settings = name, target_number, settings
        self.known = whole.targets[target_number].known
        self.study = whole if self.known.all() else whole.take(self.known)
        self.target = self.study.targets[target_number]
        self.parcel_qa = settings.protocol or settings.parcel_qa
        kept = screen(self.study.X, whole.X.shape[1], self.parcel_qa).kept
        if not kept.any():
            raise DataError("Every feature is constant or mostly missing. Check the feature table.")
        self.sample = build_sample(
            self.study,
            self.target,
            parcels=kept.nonzero()[0] if settings.protocol else None,
            site_reference=settings.site_reference,
        )
        self.scorer = Scorer(
            self.sample,
            settings.balance,
            pooled=settings.cv == "loo",
            n_repeats=folds.n_repeats,
            per_repeat=folds.per_repeat,
        )

    @property
    def shuffler(self) -> Shuffler:
        return self.regions.shuffler

    @cached_property
    def regions(self) -> RegionModel:
        return RegionModel(self.study, self.target, as_published=bool(self.settings.protocol))

    @cached_property
    def spreads(self) -> Spreads:
        return Spreads.fit(self.regions)

    @property
    def baselines(self) -> tuple[str, ...]:
        """The further models that are fitted on the same folds."""
        return (PARCELS, BOTH) if self.study.background and not self.settings.protocol else ()

    def rows_and_method(self, kind: str) -> tuple[Sample, PredictSettings]:
        """Give what a baseline, or else the analysis, is fitted to, and how."""
        study, settings = self.study, self.settings
        if kind == PARCELS:
            return build_sample(study, self.target, covariates=(), confounds=(), sites=()), settings
        if kind == BOTH:
            confounds = (*study.covariates, *study.confounds)
            sample = build_sample(study, self.target, covariates=(), confounds=confounds)
            return sample, replace(settings, harmonize="means")
        return self.sample, settings

    def for_training(self, sample: Sample, train: np.ndarray) -> Sample:
        """Give all rows of a sample as the model of one training set takes them."""
        return sample

    def shuffled(self, source: np.ndarray) -> Callable[[np.ndarray], Sample]:
        """Give `for_training` of this arm's sample, with each row's label from its `source`."""
        sample = self.sample.relabel(source, self.spreads)
        return lambda _: sample

    def describe(
        self, pipeline: Pipeline, Z: np.ndarray, training: Sample, train: np.ndarray
    ) -> Arrays:
        """Give one fold's use of each variable, as arrays that add up over folds."""
        return describe_model(pipeline, Z, training.layout)

    def fit_to_everyone(self, rng: np.random.Generator) -> tuple[Pipeline, Sample]:
        """Give the pipeline that is saved, and the sample as it takes it."""
        return fit_best(self.sample, self.settings, rng), self.sample

    def own(self, folds: Folds) -> list[np.ndarray]:
        """Number the held-out rows of the whole study's folds as this arm's rows."""
        if self.known.all():
            return folds.tests
        place = self.known.cumsum() - 1
        return [place[test[self.known[test]]] for test in folds.tests]
