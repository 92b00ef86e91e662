"""One training set in, one fitted pipeline out. No other row is ever in reach."""

from typing import Any, NamedTuple

import numpy as np

from bids_myelin.predict import models
from bids_myelin.predict.models import Model, Training, average_target, empty_model
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.splits import Labels, inner_folds
from bids_myelin.predict.steps import Steps, fit_steps, unexplained_target
from bids_myelin.predict.transforms import TargetTransform, fit_transform


class Pipeline(NamedTuple):
    """The fitted steps and model, and the training set's class shares or mean."""

    steps: Steps
    model: Model
    baseline: np.ndarray
    transform: TargetTransform | None = None
    choice: int = 0  # which of the settings' models this is

    def predict(self, sample: Sample, *, center_unseen: bool = False) -> np.ndarray:
        """Give (rows, outputs): the evidence for each class, or the predicted number."""
        if self.model.is_empty:
            output = np.zeros((len(sample.y), len(self.baseline)))
            return output if sample.layout.n_classes else output + self.baseline
        output = self.model.output(self.steps.apply(sample, center_unseen=center_unseen))
        return output if self.transform is None else self.transform.invert(output)


def fit_pipeline(
    sample: Sample, settings: PredictSettings, rng: np.random.Generator, choice: int = 0
) -> Pipeline:
    """Fit the steps and one of the settings' models. Rows too few to tune on give an empty one."""
    steps, Z = fit_steps(sample, settings)
    y, weights, design, layout = sample[2:]
    baseline = average_target(y, weights, layout.n_classes)
    if settings.protocol:
        return Pipeline(steps, models.fit_published(Z, y), baseline)

    if layout.n_classes and settings.balance not in ("threshold", "none") and baseline.all():
        weights = weights * _balancing(y.astype(int), baseline, settings.balance, rng)
        kept = weights.nonzero()[0]
        Z, y, weights, design = Z[kept], y[kept], weights[kept], design.take(kept)
    folds = inner_folds(design, Labels(y, layout.n_classes), settings.inner_folds, rng)
    if folds is None or not Z.size or y.min() == y.max():
        return Pipeline(steps, empty_model(Z.shape[1], layout.n_classes), baseline, None, choice)

    transform = None
    if not layout.n_classes:
        if settings.target_transform != "none":
            transform, y = fit_transform(y, settings.target_transform)
        y = unexplained_target(sample, y, steps)
    n_parcels = int(steps.scaling.columns.searchsorted(layout.n_parcels))
    training = Training(Z, y, weights, folds, layout.n_classes, n_parcels, settings.l1_ratio)
    model = _fit_model(training, settings.models[choice], settings.balance, rng)
    if transform is not None:
        # Undoing a transform predicts a median, but squared error rewards the mean.
        errors = sample.y - transform.invert(model.output(Z))[:, 0]
        transform = transform._replace(shift=float(np.average(errors, weights=weights)))
    return Pipeline(steps, model, baseline, transform, choice)


def _fit_model(training: Training, model: Any, balance: str, rng: np.random.Generator) -> Model:
    if isinstance(model, str) and model in models.FITTERS:
        return models.FITTERS[model](training)
    from bids_myelin.predict import borrowed  # scikit-learn takes a second to import

    if isinstance(model, str):
        return borrowed.fit_svm(training)
    return borrowed.fit_estimator(training, model, balance, rng)


def _balancing(
    classes: np.ndarray, prior: np.ndarray, method: str, rng: np.random.Generator
) -> np.ndarray:
    """Say how many times each row counts, so that the classes weigh the same."""
    if method == "weights":
        return 1 / (len(prior) * prior[classes])
    sizes, times = np.bincount(classes), np.zeros(len(classes))
    wanted = sizes.min() if method == "undersample" else sizes.max()
    for level in range(len(sizes)):
        # Copies are weights, so that no copy can be tested on in tuning while another trains.
        drawn = np.resize(rng.permutation(np.flatnonzero(classes == level)), wanted)
        times += np.bincount(drawn, minlength=len(classes))
    return times
