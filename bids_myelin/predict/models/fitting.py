"""The built-in models. All are linear in the prepared predictors.

A model of classes gives *evidence*: each class's log likelihood, up to a constant. That leaves out
how common the classes were in training, so a model without variables gives exactly 0.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit, stdtrit

from bids_myelin.predict.models.lda import plain_lda, shrunk_lda
from bids_myelin.predict.net import NetFit, tune_net, tune_net_loo
from bids_myelin.predict.net.tuning import Family

CPM_LEVEL = 0.01


class Training(NamedTuple):
    """Prepared rows. The first `n_parcels` columns of `Z` are parcels, the rest covariates.

    `removed` holds the sites and confounds whose effects `Z` has lost, if there are any.
    """

    Z: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    n_classes: int
    n_parcels: int
    l1_ratio: float
    removed: np.ndarray | None = None

    @property
    def prior(self) -> np.ndarray:
        return average_target(self.y, self.weights, self.n_classes)


class Model(NamedTuple):
    """Weights, (predictors, outputs), or else a fitted scikit-learn estimator."""

    coef: np.ndarray
    intercept: Any
    penalty: float = np.nan
    converged: bool = True
    estimator: Any = None

    @property
    def is_empty(self) -> bool:
        return self.estimator is None and not np.count_nonzero(self.coef)

    def output(self, Z: np.ndarray) -> np.ndarray:
        """Give the evidence for each class, or the predicted number as one column."""
        if self.estimator is not None:
            return self.estimator.output(Z)
        return Z @ self.coef + self.intercept


def average_target(y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """Give the share of each class, or the mean as one value."""
    sums = np.bincount(y.astype(int), weights, n_classes) if n_classes else weights[None] @ y
    return sums / weights.sum()


def empty_model(n_columns: int, n_classes: int) -> Model:
    """Make a model that uses no variable."""
    return Model(np.zeros((n_columns, n_classes or 1)), np.zeros(n_classes or 1))


def contrasts(training: Training) -> list[tuple[int, np.ndarray]]:
    """List the one-column problems to solve: the target, or each class against the rest."""
    if training.n_classes <= 2:
        return [(training.n_classes // 2, training.y)]
    return [(level, (training.y == level) * 1.0) for level in range(training.n_classes)]


def join_contrasts(training: Training, parts: list[Model]) -> Model:
    """Make one model of each contrast's log likelihood ratio, or its prediction."""
    model = empty_model(training.Z.shape[1], training.n_classes)
    # To first order, a class's evidence is this share of its ratio against all the others.
    shares = 1 - training.prior if training.n_classes > 2 else (1, 1)
    for (output, _), part in zip(contrasts(training), parts, strict=True):
        model.coef[:, output] = shares[output] * part.coef
        model.intercept[output] = shares[output] * part.intercept
    return _tuned(model, parts)


def _tuned(model: Model, fits: list[NetFit] | list[Model]) -> Model:
    penalty = sum(fit.penalty for fit in fits) / len(fits)
    return Model(model.coef, model.intercept, penalty, all(fit.converged for fit in fits))


def fit_net(training: Training) -> Model:
    """Fit the elastic net at the penalty of least inner loss."""
    Z, _, weights, folds, n_classes, _, l1_ratio, _ = training
    family: Family = "binomial" if n_classes else "gaussian"
    parts = []
    for _, y in contrasts(training):
        fit = tune_net(Z, y, folds, family=family, l1_ratio=l1_ratio, weights=weights)
        prior_odds = logit(weights @ y / weights.sum()) if n_classes else 0.0
        parts.append(Model(fit.coef, fit.intercept - prior_odds, fit.penalty, fit.converged))
    return join_contrasts(training, parts)


def fit_ridge(training: Training) -> Model:
    """Fit ridge regression, linear or logistic, at the penalty of least inner loss."""
    return fit_net(training._replace(l1_ratio=0.0))


def fit_net_lda(training: Training) -> Model:
    """Fit shrunk LDA to the variables that the elastic net selects."""
    net = fit_net(training)
    selected = np.flatnonzero(net.coef.any(axis=1))
    if not selected.size:
        return net
    Z = training.Z.take(selected, axis=1)
    coef, intercept = shrunk_lda(Z, training.y, training.n_classes, training.weights)
    # LDA cannot know that its variables were picked for separating these very rows, and is far
    # too sure. The net was tuned for honest probabilities, so LDA's evidence takes its scale.
    ours, theirs = Z @ coef[:, 1:], Z @ (net.coef[selected, 1:] - net.coef[selected, :1])
    scale = np.sqrt(np.vdot(theirs, theirs) / np.vdot(ours, ours))
    net.coef[selected] = scale * coef
    return net._replace(intercept=scale * intercept)


def fit_published(Z: np.ndarray, y: np.ndarray) -> Model:
    """Fit as Baranger et al. did: plain LDA on what the net selects by the 1-SE rule."""
    net = tune_net_loo(Z, y)
    selected = net.coef.nonzero()[0]
    model = empty_model(Z.shape[1], 2)
    if selected.size and (fit := plain_lda(Z.take(selected, axis=1), y, 2)):
        model.coef[selected], model.intercept[:] = fit
    return _tuned(model, [net])


def fit_cpm(training: Training) -> Model:
    """Fit to the sums of the parcels that rise and that fall with the target (Shen et al. 2017)."""
    Z, y, weights = training[:3]
    shares = weights / weights.sum()
    centred = Z - shares @ Z
    df = max(min(weights.sum(), 1 / (shares @ shares)) - 2, 1)
    t = stdtrit(df, 1 - CPM_LEVEL / 2)
    least = t / np.sqrt(df + t * t) * np.sqrt(shares @ centred**2)
    is_parcel = np.arange(Z.shape[1]) < training.n_parcels
    sums = [np.arange(Z.shape[1]) == column for column in np.flatnonzero(~is_parcel)]
    for _, contrast in contrasts(training):
        deviation = contrast - shares @ contrast
        link = (shares * deviation) @ centred / np.sqrt(shares @ deviation**2)
        sums += [is_parcel & (link > least), is_parcel & (link < -least)]
    summing = np.array([members for members in sums if members.any()], dtype=float).T
    if not summing.size:
        return empty_model(Z.shape[1], training.n_classes)
    if training.n_classes:
        coef, intercept = shrunk_lda(Z @ summing, y, training.n_classes, weights)
        return Model(summing @ coef, intercept)
    root = np.sqrt(shares)[:, None]
    coef = summing @ np.linalg.lstsq(root * (centred @ summing), root * y[:, None])[0]
    return Model(coef, shares @ y - shares @ Z @ coef)
