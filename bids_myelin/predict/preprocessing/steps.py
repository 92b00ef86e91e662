"""Everything that is learnt from a training set before its model is fitted."""

from typing import NamedTuple

import numpy as np

from bids_myelin.predict.preprocessing.nuisance import ConfoundEffects, SiteEffects
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.stats.kernels.columns import column_moments, standardize
from bids_myelin.stats.parcel_qa import screen
from bids_myelin.stats.regressors import forget, rare_levels, varies_enough
from bids_myelin.stats.terms import Terms

# What is left of a column below this share of its spread is rounding error.
FULLY_EXPLAINED = 1e-6


class Scaling(NamedTuple):
    """Picks columns, and gives them mean 0 and SD 1 in training."""

    columns: np.ndarray
    center: np.ndarray
    factor: np.ndarray

    def apply(self, X: np.ndarray, missing: float = 0.0) -> np.ndarray:
        return standardize(X, self.columns, self.center, self.factor, missing)


class Steps(NamedTuple):
    """Parcel QA and scaling, then site and confound removal, then scaling again.

    A missing value is filled last, with the training mean, so that it says nothing of its site.
    """

    scaling: Scaling
    sites: SiteEffects | None = None
    confounds: ConfoundEffects | None = None
    rescaling: Scaling | None = None
    terms: Terms | None = None

    def widen(self, sample: Sample) -> Sample:
        """Add the curves and interactions to the confounds of any rows."""
        if self.terms is None:
            return sample
        factors = sample.layout.factors
        held = sample._replace(nuisance=self.terms.hold(sample.nuisance, factors))
        if not len(self.terms.atoms):
            return held
        return held.with_confounds(self.terms.encode(sample.nuisance, factors))

    def removed(self, wide: Sample) -> np.ndarray:
        """Give the columns of a widened sample whose effects these steps remove."""
        return wide.confounds if self.sites is None else wide.nuisance

    def regressors(self, wide: Sample) -> np.ndarray | None:
        """Give those columns in SDs and without gaps, or None if nothing is removed."""
        effects = self.sites or self.confounds
        return effects and effects.regressors.encode(self.removed(wide), wide.layout.factors)

    def apply(self, sample: Sample, *, center_unseen: bool = False) -> np.ndarray:
        """Turn any rows into what the model takes."""
        return self.apply_wide(self.widen(sample), center_unseen=center_unseen)

    def apply_wide(self, sample: Sample, *, center_unseen: bool = False) -> np.ndarray:
        """As `apply`, for rows that are widened already."""
        X, layout = sample.predictors, sample.layout
        if layout.covariate_factors:
            dropped = np.ones(X.shape[1], dtype=bool)
            dropped[self.scaling.columns] = False
            X = forget(X, dropped, layout.covariate_factors)
        if self.rescaling is None:
            return self.scaling.apply(X)
        Z = self.scaling.apply(X, np.nan)
        if self.sites is not None:
            Z = self.sites.remove(Z, sample.nuisance, layout)
            if center_unseen:
                Z = self.sites.center_unseen(Z, sample.nuisance, sample.design.site, layout)
        if self.confounds is not None:
            Z = self.confounds.remove(Z, sample.confounds, layout)
        return self.rescaling.apply(Z)


def adjustable_rows(sample: Sample, settings: PredictSettings) -> np.ndarray:
    """Find the rows whose site and levels have enough people for their effects to be removed.

    From the others a model would learn those effects, and seem to predict the target.
    """
    factors = sample.layout.factors
    if not factors:
        return np.arange(len(sample.y))
    removed = sample.confounds if settings.harmonize == "none" else sample.nuisance
    return np.flatnonzero(
        ~(removed[:, rare_levels(removed, sample.weights, factors)] == 1).any(axis=1)
    )


def fit_steps(sample: Sample, settings: PredictSettings) -> tuple[Steps, np.ndarray]:
    """Learn the steps from training rows, and give those rows after them."""
    layout = sample.layout
    # The protocol screens parcels once, on everyone, before any fold is made.
    method = "none" if settings.protocol or layout.is_rotated else settings.parcel_qa
    factors, covariates = layout.covariate_factors, slice(layout.n_parcels, None)
    X = sample.predictors
    if factors:
        X = forget(X, rare_levels(X, sample.weights, factors), factors)
    found = screen(X, layout.n_parcels, method, sample.labels, layout.measure_starts)
    kept = found.kept
    if layout.n_parcels < len(kept):
        kept[covariates] &= varies_enough(X[:, covariates], sample.weights)
    columns = kept.nonzero()[0]
    keeps_size = slice(columns.searchsorted(layout.n_parcels) if layout.is_rotated else 0)
    scaling = Scaling(columns, found.mean[columns], 1 / found.sd[columns])
    scaling.factor[keeps_size] = 1
    has_sites = layout.n_sites > 1 and settings.harmonize != "none"
    has_confounds = sample.nuisance.shape[1] > layout.n_sites
    if not (has_sites or has_confounds) or not columns.size:
        return Steps(scaling), scaling.apply(X)

    Z, sites, confounds = scaling.apply(X, np.nan), None, None
    removed = sample.nuisance if has_sites else sample.confounds
    terms = Terms.fit(removed, layout.factors, Z, sample.labels.standardized(), sample.design)
    sample = Steps(scaling, terms=terms).widen(sample)
    layout = sample.layout
    if has_sites:
        weights = sample.weights
        if layout.reference is not None:
            weights = weights * (sample.y == layout.reference)
        n_combat = (
            np.searchsorted(columns, layout.n_parcels) if settings.harmonize == "combat" else 0
        )
        sites = SiteEffects.fit(Z, sample.nuisance, weights, layout, int(n_combat))
        Z = sites.remove(Z, sample.nuisance, layout)
    if sample.confounds.size:
        confounds = ConfoundEffects.fit(Z, sample.confounds, sample.weights, layout)
        Z = confounds.remove(Z, sample.confounds, layout)
    _, mean, sd, _ = column_moments(Z)
    factor = 1 / np.where(sd > FULLY_EXPLAINED, sd, np.inf)
    factor[keeps_size] = 1
    rescaling = Scaling(np.arange(len(columns)), mean, factor)
    return Steps(scaling, sites, confounds, rescaling, terms), rescaling.apply(Z)
