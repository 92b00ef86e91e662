"""An arm that predicts from every vertex. Its parcels are still tested, and describe its models."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.arms.components import Components, scaled_blocks
from bids_myelin.predict.arms.importance import contrast, correlations, describe_model
from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.preprocessing.steps import adjustable_rows
from bids_myelin.predict.resampling.crossval import fit_best
from bids_myelin.predict.sample import Sample
from bids_myelin.stats.linear import residuals, span
from bids_myelin.stats.spreads import Spreads
from bids_myelin.study import vertex_names
from bids_myelin.study.arrays import Arrays


class VertexArm(Arm):
    """Fits to each training set's components, which serve all its shuffles and baselines.

    So the folds must be the same under every shuffle, and be drawn without the target.
    """

    def for_training(self, sample: Sample, train: np.ndarray) -> Sample:
        return self._components(train).put_in(sample)

    def shuffled(self, source: np.ndarray) -> Callable[[np.ndarray], Sample]:
        def for_training(train: np.ndarray) -> Sample:
            sample = self.for_training(self.sample, train)
            return sample.relabel(source, self._spreads_of(train))

        return for_training

    def describe(
        self, pipeline: Pipeline, Z: np.ndarray, training: Sample, train: np.ndarray
    ) -> Arrays:
        """Give the covariates' use, the parcels' patterns, and two maps of the vertices."""
        components, n_components = self._components(train), training.layout.n_parcels
        own, steps = describe_model(pipeline, Z, training.layout), pipeline.steps
        fitted = np.arange(len(train))
        if len(Z) < len(train):
            fitted = adjustable_rows(training, self.settings)
        removed = steps.regressors(steps.widen(training.take(fitted)))
        ones = np.ones((len(fitted), 1))
        basis = span(ones if removed is None else np.hstack([ones, removed]))
        output = residuals(contrast(pipeline.model.output(Z)), basis)
        dual = components.mixtures @ own["weight"][:n_components] / components.unit
        weight, pattern = _maps(self._values, train, dual, train[fitted], output, basis)
        blank, described = np.full(self.study.X.shape[1], np.nan), {}
        for name, values in own.items():
            parcels = np.multiply.outer(blank, np.ones(values.shape[1:]))
            described[name] = np.concatenate([parcels, values[n_components:]])
        of_parcels = _maps(self.study.X, train, dual, train[fitted], output, basis)
        described["pattern"][: len(blank)] = of_parcels[1]
        return described | {"vertex_weight": weight, "vertex_pattern": pattern}

    def fit_to_everyone(self, rng: np.random.Generator) -> tuple[Pipeline, Sample]:
        components = self._components(np.arange(len(self._values)))
        pipeline = fit_best(components.put_in(self.sample), self.settings, rng)
        wide = self.sample.with_parcels(self._values, vertex_names(self._values.shape[1]))
        return components.unrotate(pipeline, self._values), wide

    @property
    def _values(self) -> np.ndarray:
        assert self.study.vertices is not None
        return self.study.vertices

    @cached_property
    def _fitted(self) -> dict[bytes, Components]:
        return {}

    @cached_property
    def _spreads(self) -> dict[bytes, Spreads]:
        return {}

    def _components(self, train: np.ndarray) -> Components:
        if (key := train.tobytes()) not in self._fitted:
            self._fitted[key] = Components.fit(self._values, train)
        return self._fitted[key]

    def _spreads_of(self, train: np.ndarray) -> Spreads:
        if (key := train.tobytes()) not in self._spreads:
            scores = self._components(train).scores
            self._spreads[key] = self.spreads.shared_by(self.regions.on(scores, scores[0]))
        return self._spreads[key]


def _maps(
    values: np.ndarray,
    train: np.ndarray,
    dual: np.ndarray,
    fitted: np.ndarray,
    output: np.ndarray,
    basis: np.ndarray,
) -> np.ndarray:
    """Give each column's weight, and its correlation with the output beyond the `basis`.

    The weights mix all the `train` rows, but the model saw only the `fitted` ones.
    """
    weight, pattern = maps = np.zeros((2, values.shape[1], output.shape[1]))
    for scaling, scaled in scaled_blocks(values, train):
        Z = scaled[train]
        weight[scaling.columns] = Z.T @ dual
        if len(fitted) < len(train):
            Z = scaled[fitted]
        left = np.einsum("ij,ij->j", Z, Z) - ((basis.T @ Z) ** 2).sum(axis=0)
        pattern[scaling.columns] = correlations(Z, left, output)
    return maps
