"""What each variable meant to the models, and whether each parcel is tied to the target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bids_myelin.predict.linear import residuals, span
from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.shuffles import curve_basis
from bids_myelin.predict.steps import fit_steps
from bids_myelin.predict.study import Variable


def describe_model(pipeline: Pipeline, training: Sample) -> dict[str, np.ndarray]:
    """Give one model's use of each predictor, as arrays that add up over models.

    `pattern` is Haufe et al.'s (2014): the correlation, in training, of each prepared predictor
    with the model's output. Unlike a weight, it does not credit a variable for cancelling noise.
    """
    model, columns = pipeline.model, pipeline.steps.scaling.columns
    weight = _contrast(model.coef)
    pattern = np.zeros_like(weight)
    if not model.is_empty:
        Z = pipeline.steps.apply(training)
        output = _contrast(model.output(Z))
        sd = output.std(axis=0, ddof=1)
        pattern = Z.T @ (output - output.mean(axis=0)) / np.where(sd > 0, sd, np.inf) / (len(Z) - 1)
    parts = {
        "kept": np.ones(len(columns)),
        "selected": model.coef.any(axis=1),
        "weight": weight,
        "sign": np.sign(weight),
        "pattern": pattern,
    }
    described = {}
    for name, values in parts.items():
        described[name] = np.zeros((len(training.layout.names), *values.shape[1:]))
        described[name][columns] = values
    return described


def _contrast(outputs: np.ndarray) -> np.ndarray:
    """Reduce two classes to the positive one's lead, and more to each one's lead over the mean."""
    if outputs.shape[1] <= 2:
        return np.diff(outputs, axis=1, prepend=0)[:, -1:]
    return outputs - outputs.mean(axis=1, keepdims=True)


def stability(frequency: np.ndarray, n_models: int) -> float:
    """Give Nogueira et al.'s (2018) index: 1 if all models select alike, near 0 if by chance."""
    share = frequency.mean()
    if n_models < 2 or share in (0, 1):
        return np.nan
    disagreement = (frequency * (1 - frequency)).mean() * n_models / (n_models - 1)
    return float(1 - disagreement / (share * (1 - share)))


class ParcelTest:
    """Each parcel's tie to the target, beyond background variables and the strata of shuffles.

    The statistic is the F of a linear model. Shuffles move the target's residuals, as Freedman and
    Lane (1983) do. All parcels are tested, prepared without sight of the target.
    """

    def __init__(
        self,
        sample: Sample,
        settings: PredictSettings,
        target: Variable,
        background: Sequence[Variable],
        stratum: np.ndarray,
    ):
        blind = sample._replace(layout=sample.layout._replace(reference=None))
        steps, Z = fit_steps(blind, replace(settings, parcel_qa="none"))
        is_parcel = steps.scaling.columns < sample.layout.n_parcels
        self.parcels = steps.scaling.columns[is_parcel]
        adjust = [stratum[:, None] == np.unique(stratum), *map(curve_basis, background)]
        self._root = np.sqrt(sample.weights)[:, None]
        self._base = span(self._root * np.hstack(adjust))
        Z = residuals(self._root * Z[:, is_parcel], self._base)
        lengths = np.linalg.norm(Z, axis=0)
        self._Z = Z / np.where(lengths > 1e-6, lengths, np.inf)
        contrasts = target.indicators()[:, 1:] if target.levels else target.indicators()
        self._target = residuals(self._root * contrasts, self._base)
        self._target *= np.linalg.norm(self._target, axis=0) > 1e-9 * np.abs(contrasts).max()

    def statistic(self, source: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Give each parcel's F when each row takes the target of the row that `source` names."""
        tested = span(self._target[source], beyond=self._base)
        share = np.minimum(((tested.T @ self._Z) ** 2).sum(axis=0), 1 - 1e-12)
        df = max(tested.shape[1], 1)
        return share / (1 - share) * max(len(tested) - self._base.shape[1] - df, 0) / df

    def signed(self) -> np.ndarray:
        """Give the t value of a target that has two classes, or is a number."""
        return np.sign(self._target[:, 0] @ self._Z) * np.sqrt(self.statistic())
