"""Any scikit-learn estimator that a user brings, as one of our models."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.validation import has_fit_parameter

from bids_myelin.errors import UsageError
from bids_myelin.predict.models import model_name
from bids_myelin.predict.models.fitting import Model, Training, empty_model

LEAST_PROBABILITY = 1e-12


class FittedEstimator(NamedTuple):
    """A user's estimator, made to give what the built-in models give."""

    estimator: Any
    log_prior: np.ndarray | None

    def output(self, Z: np.ndarray) -> np.ndarray:
        if self.log_prior is None:
            return self.estimator.predict(Z).reshape(-1, 1)
        return np.log(self.estimator.predict_proba(Z).clip(LEAST_PROBABILITY)) - self.log_prior


def fit_estimator(
    training: Training, estimator: Any, balance: str, rng: np.random.Generator
) -> Model:
    """Fit a copy of an estimator. If it tunes itself, it does so on our inner folds."""
    if is_classifier(estimator) != bool(training.n_classes):
        needed = "classifier" if training.n_classes else "regressor"
        raise UsageError(f"{model_name(estimator)} does not suit this target. Give a {needed}.")
    takes_weights = has_fit_parameter(estimator, "sample_weight")
    if training.n_classes and balance in ("weights", "oversample") and not takes_weights:
        raise UsageError(f"{model_name(estimator)} takes no sample_weight. Use another balance.")
    estimator, splitter = clone(estimator), PredefinedSplit(training.folds)
    tuners: tuple[str, ...] = ()
    for name, value in sorted(estimator.get_params().items(), key=lambda item: item[0].count("__")):
        if name.endswith("random_state") and value is None:
            estimator.set_params(**{name: int(rng.integers(2**31))})
        # A tuner inside a tuner sees only some of the rows, which our folds do not describe.
        if name.split("__")[-1] == "cv" and not name.startswith(tuners):
            estimator.set_params(**{name: splitter})
            tuners += (name.removesuffix("cv"),)
    if training.n_classes and not hasattr(estimator, "predict_proba"):
        if tuners:
            raise UsageError(f"{model_name(estimator)} tunes itself, so it needs predict_proba.")
        estimator = CalibratedClassifierCV(estimator, cv=splitter, ensemble=False)
    Z = training.Z.copy()  # some estimators overwrite it, and the pattern is still to be found
    if np.ptp(training.weights) and takes_weights:
        estimator.fit(Z, training.y, sample_weight=training.weights)
    else:
        estimator.fit(Z, training.y)
        training = training._replace(weights=np.ones(len(training.y)))
    fitted = FittedEstimator(estimator, np.log(training.prior) if training.n_classes else None)
    return empty_model(Z.shape[1], training.n_classes)._replace(estimator=fitted)
