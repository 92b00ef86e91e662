"""One training set in, one fitted pipeline out. No other row is ever in reach."""

from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from bids_myelin.predict.models import MODELS, fitting
from bids_myelin.predict.preprocessing.nuisance import ConfoundEffects
from bids_myelin.predict.preprocessing.steps import Steps, adjustable_rows, fit_steps
from bids_myelin.predict.preprocessing.transforms import TargetTransform, fit_transform
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.splits import family_folds, inner_folds
from bids_myelin.study.design import Labels

_imported = cache(resolve_name)


class Background(NamedTuple):
    """What the confounds and sites alone say of a number, in the units that the model fits."""

    effects: ConfoundEffects
    mean: float
    shift: float = 0.0  # takes the place of a transform's own


class Pipeline(NamedTuple):
    """The fitted steps and model, and the training set's class shares or mean."""

    steps: Steps
    model: fitting.Model
    baseline: np.ndarray
    transform: TargetTransform | None = None
    choice: int = 0  # which of the settings' models this is
    background: Background | None = None

    def predict(
        self, sample: Sample, *, center_unseen: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the `output` and the `baseline` of `Predictions`, each (rows, outputs)."""
        sample, effect = self.steps.widen(sample), np.zeros((len(sample.y), 1))
        baseline = effect + self.baseline
        if (background := self.background) is not None:
            effect = background.effects.predict(self.steps.removed(sample), sample.layout)
            baseline = background.mean + effect
            if self.transform is not None:
                baseline = self.transform._replace(shift=background.shift).invert(baseline)
        if self.model.is_empty:
            return np.zeros_like(baseline) if sample.layout.n_classes else baseline, baseline
        Z = self.steps.apply_wide(sample, center_unseen=center_unseen)
        output = self.model.output(Z) + effect
        return output if self.transform is None else self.transform.invert(output), baseline


def fit_pipeline(
    sample: Sample, settings: PredictSettings, rng: np.random.Generator, choice: int = 0
) -> tuple[Pipeline, np.ndarray]:
    """Fit the steps and one of the settings' models. Rows too few to tune on give an empty one.

    Parameters
    ----------
    sample
        The training rows.
    settings
        The method, with its defaults filled in.
    rng
        Draws the inner folds.
    choice
        The model's place in `settings.models`.

    Returns
    -------
    Pipeline
        Ready to predict any rows of the same layout.
    (rows, predictors)
        The rows that the steps were fitted to, after those steps.
    """
    rows = adjustable_rows(sample, settings)
    if 1 < len(rows) < len(sample.y):
        sample = sample.take(rows)
    steps, prepared = fit_steps(sample, settings)
    Z, (y, weights, design, layout) = prepared, sample[2:]
    baseline = fitting.average_target(y, weights, layout.n_classes)
    if settings.protocol:
        return Pipeline(steps, fitting.fit_published(Z, y), baseline), prepared

    wide, kind = steps.widen(sample), settings.models[choice]
    removed = steps.regressors(wide)
    if layout.n_classes and settings.balance not in ("threshold", "none") and baseline.all():
        weights = weights * _balancing(y.astype(int), baseline, settings.balance, rng)
        kept = weights.nonzero()[0]
        Z, y, weights, design = Z[kept], y[kept], weights[kept], design.take(kept)
        removed = None if removed is None else removed[kept]
    if isinstance(kind, str) and MODELS[kind].leaves_one_out:
        folds = family_folds(design, Labels(y, layout.n_classes))
    else:
        folds = inner_folds(design, Labels(y, layout.n_classes), settings.inner_folds, rng)
    transform, background, effect = None, None, np.zeros((len(y), 1))
    if not layout.n_classes and y.min() < y.max():
        if settings.target_transform != "none":
            transform, y = fit_transform(y, settings.target_transform)
        if steps.rescaling is not None:
            # The best weights stay the same (Frisch-Waugh-Lovell). Tuning improves, since inner
            # folds no longer judge a model by a part of the target that it cannot predict.
            background, effect = _fit_background(steps, wide, y, transform)
            y = y - effect[:, 0]
    model = fitting.empty_model(Z.shape[1], layout.n_classes)
    if folds is not None and Z.size and len(rows) > 1 and y.min() < y.max():
        n_parcels = int(steps.scaling.columns.searchsorted(layout.n_parcels))
        training = fitting.Training(
            Z, y, weights, folds, layout.n_classes, n_parcels, settings.l1_ratio, removed
        )
        model = _fit_model(training, kind, settings.balance, rng)
    if transform is not None:
        transform = transform._replace(shift=_shift(transform, model.output(Z) + effect, sample))
    return Pipeline(steps, model, baseline, transform, choice, background), prepared


def _fit_background(
    steps: Steps, wide: Sample, y: np.ndarray, transform: TargetTransform | None
) -> tuple[Background, np.ndarray]:
    """Regress a number on what the steps remove, and give each training row's effect too."""
    removed = steps.removed(wide)
    effects = ConfoundEffects.fit(y[:, None], removed, wide.weights, wide.layout)
    effect, mean = effects.predict(removed, wide.layout), float(np.average(y, weights=wide.weights))
    shift = 0.0 if transform is None else _shift(transform, mean + effect, wide)
    return Background(effects, mean, shift), effect


def _shift(transform: TargetTransform, fitted: np.ndarray, sample: Sample) -> float:
    """Undoing a transform predicts a median, but squared error rewards the mean."""
    return float(np.average(sample.y - transform.invert(fitted)[:, 0], weights=sample.weights))


def _fit_model(
    training: fitting.Training, model: Any, balance: str, rng: np.random.Generator
) -> fitting.Model:
    if isinstance(model, str):
        return _imported(MODELS[model].fitter)(training)
    from bids_myelin.predict.models import borrowed  # scikit-learn takes a second to import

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
