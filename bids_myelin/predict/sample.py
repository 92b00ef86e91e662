"""A study and one of its targets as the plain arrays that a model is fitted to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bids_myelin.stats.spreads import Spreads
from bids_myelin.study import Study, Variable, factor_columns, indicator_matrix
from bids_myelin.study.design import Design, Labels


class Layout(NamedTuple):
    """What the columns of a sample are."""

    names: tuple[str, ...]  # of the predictors: parcels, then covariates
    n_parcels: int
    n_classes: int  # 0 for a continuous target
    n_sites: int  # the last columns of `nuisance`
    factors: tuple[slice, ...]  # the columns of `nuisance` that each categorical variable takes
    covariate_factors: tuple[slice, ...]  # likewise among the predictors, for three or more levels
    reference: int | None = None  # the one class that site effects are estimated from
    measure_starts: tuple[int, ...] = ()  # among the parcels, as `Study` has them
    is_rotated: bool = False  # the parcels are principal components, whose sizes must be kept

    @property
    def n_outputs(self) -> int:
        return self.n_classes or 1


class Sample(NamedTuple):
    """Rows to fit or predict. `y` holds numbers, or class positions as floats."""

    predictors: np.ndarray
    nuisance: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    design: Design
    layout: Layout

    @property
    def labels(self) -> Labels:
        return Labels(self.y, self.layout.n_classes)

    def take(self, rows: np.ndarray) -> "Sample":
        """Keep some rows."""
        return Sample(
            self.predictors.take(rows, axis=0),
            self.nuisance.take(rows, axis=0),
            self.y[rows],
            self.weights[rows],
            self.design.take(rows),
            self.layout,
        )

    @property
    def confounds(self) -> np.ndarray:
        """The nuisance columns other than the sites."""
        return np.ascontiguousarray(
            self.nuisance[:, : self.nuisance.shape[1] - self.layout.n_sites]
        )

    def with_confounds(self, columns: np.ndarray) -> "Sample":
        """Add numeric confounds, after the others and before the sites."""
        layout, end = self.layout, self.nuisance.shape[1] - self.layout.n_sites
        nuisance = np.hstack([self.nuisance[:, :end], columns, self.nuisance[:, end:]])
        if layout.n_sites:
            sites = slice(end + columns.shape[1], nuisance.shape[1])
            layout = layout._replace(factors=(*layout.factors[:-1], sites))
        return self._replace(nuisance=nuisance, layout=layout)

    def with_parcels(
        self, values: np.ndarray, names: tuple[str, ...], *, is_rotated: bool = False
    ) -> "Sample":
        """Put other (rows, columns) in place of the parcels."""
        old, shift = self.layout, len(names) - self.layout.n_parcels
        layout = old._replace(
            names=names + old.names[old.n_parcels :],
            n_parcels=len(names),
            covariate_factors=tuple(
                slice(each.start + shift, each.stop + shift) for each in old.covariate_factors
            ),
            measure_starts=(),
            is_rotated=is_rotated,
        )
        predictors = np.hstack([values, self.predictors[:, old.n_parcels :]])
        return self._replace(predictors=predictors, layout=layout)

    def relabel(self, source: np.ndarray, spreads: Spreads) -> "Sample":
        """Give each row the target, covariates and spread of the row that `source` names."""
        predictors, first = spreads.rescale(self.predictors, source), self.layout.n_parcels
        if first < predictors.shape[1]:
            predictors = np.hstack([predictors[:, :first], predictors[source, first:]])
        return self._replace(predictors=predictors, y=self.y[source])


def build_sample(
    study: Study,
    target: Variable,
    *,
    covariates: Sequence[Variable] | None = None,
    confounds: Sequence[Variable] | None = None,
    sites: Sequence[Variable] | None = None,
    parcels: np.ndarray | None = None,
    site_reference: str | None = None,
) -> Sample:
    """Encode a study, with the roles that it declares unless others are given."""
    covariates = study.covariates if covariates is None else covariates
    sites = study.sites if sites is None else sites
    nuisance = (*(study.confounds if confounds is None else confounds), *sites)
    parcels = np.arange(study.X.shape[1]) if parcels is None else parcels
    names, columns = [study.feature_names[j] for j in parcels], [study.X.take(parcels, axis=1)]
    covariate_factors = []
    for each in covariates:
        if len(each.levels) > 2:
            covariate_factors.append(slice(len(names), len(names) + len(each.levels)))
            names += [f"{each.name}={level}" for level in each.levels]
            columns.append(each.indicators())
        else:
            names.append(each.name)
            columns.append(each.values[:, None])
    layout = Layout(
        names=tuple(names),
        n_parcels=len(parcels),
        n_classes=len(target.levels),
        n_sites=sum(len(each.levels) for each in sites),
        factors=factor_columns(nuisance),
        covariate_factors=tuple(covariate_factors),
        reference=None if site_reference is None else target.levels.index(site_reference),
        measure_starts=study.measure_starts,
    )
    design = Design.of(study)
    encoded = indicator_matrix(nuisance, len(study.X))
    return Sample(np.hstack(columns), encoded, target.values, design.weights(), design, layout)
