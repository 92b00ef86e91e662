"""A fitted pipeline with the names that it needs, as plain data and back.

The data are means, slopes, weights and hashes: no pickle, and no value of any participant.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bids_myelin.errors import DataError, UsageError
from bids_myelin.predict.models import model_name
from bids_myelin.predict.notes import few
from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.sample import Sample, build_sample
from bids_myelin.predict.saving.document import (
    MODEL_VERSION,
    SITE_RECORDS,
    Record,
    refuse_other_origin,
)
from bids_myelin.predict.saving.fingerprints import Fingerprints
from bids_myelin.predict.saving.reliability import Judged, Reliability
from bids_myelin.predict.scoring.performance import averaged
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.results.tables import Predicted
from bids_myelin.stats.gaps import Pull
from bids_myelin.stats.regressors import rare_levels
from bids_myelin.study import Study, Variable, vertex_names
from bids_myelin.study.arrays import plain

NO_ROWS = np.arange(0)
# Stands for the name of a level that so few people have that it could identify them.
WITHHELD = "(withheld)"


@dataclass(frozen=True, kw_only=True)
class SavedModel:
    """A pipeline and its inputs' names and levels. The variables hold no values."""

    pipeline: Pipeline
    name: str
    balance: str
    n_people: int
    feature_names: tuple[str, ...]
    target: Variable
    covariates: tuple[Variable, ...]
    confounds: tuple[Variable, ...]
    sites: tuple[Variable, ...]
    fingerprints: Fingerprints | None
    reliability: Reliability | None
    pull: Pull | None
    origin: Record | None = None

    @classmethod
    def of(
        cls,
        pipeline: Pipeline,
        study: Study,
        target: Variable,
        sample: Sample,
        settings: PredictSettings,
        held: Predictions | None = None,
    ) -> Self:
        """Name the inputs of a pipeline fitted to `sample`, whose held-out errors `held` shows."""
        reliability = pull = None
        if held and (made := held.made()).row.size:
            reliability = Reliability.fit(pipeline, sample, made)
            if not target.levels:
                each, nobody = averaged(made, len(sample.y)), np.zeros(len(sample.y), dtype=bool)
                judged = reliability.judge(pipeline, sample, each, nobody, center_unseen=False)
                pull = Pull.fit(study, target, judged.held.ranking()[:, 0])
        return cls(
            pipeline=pipeline,
            name=model_name(settings.models[pipeline.choice]),
            balance=settings.balance,
            n_people=sample.design.n_people,
            feature_names=sample.layout.names[: sample.layout.n_parcels],
            target=target.take(NO_ROWS),
            covariates=tuple(_anonymous(each, sample) for each in study.covariates),
            confounds=tuple(_anonymous(each, sample) for each in study.confounds),
            sites=tuple(_anonymous(each, sample) for each in study.sites),
            fingerprints=Fingerprints.of(sample.predictors[:, : sample.layout.n_parcels]),
            reliability=reliability,
            pull=pull,
            origin=study.origin,
        )

    @property
    def used(self) -> np.ndarray:
        """The places, among the predictors, of those that can change a prediction."""
        model, columns = self.pipeline.model, self.pipeline.steps.scaling.columns
        return columns[model.coef.any(axis=1)] if model.estimator is None else columns

    @property
    def is_of_vertices(self) -> bool:
        """Whether the features are a study's `vertices`."""
        return self.feature_names[:1] == vertex_names(1)

    def align(self, study: Study) -> Study:
        """Put a new study's parcels and levels in this model's order, matching them by name."""
        refuse_other_origin(study.origin or {}, self.origin or {})
        if self.is_of_vertices:
            if study.vertices is None or study.vertices.shape[1] != len(self.feature_names):
                raise DataError(
                    f"The model predicts from {len(self.feature_names):,} vertices, so it needs "
                    "the dense maps, and not only a table."
                )
            study = replace(
                study, X=study.vertices, feature_names=self.feature_names, vertices=None
            )
        place = {name: column for column, name in enumerate(study.feature_names)}
        needed = [self.feature_names[j] for j in self.used if j < len(self.feature_names)]
        if absent := [name for name in needed if name not in place]:
            raise DataError(f"The model needs {few(absent)}. Give features of the same atlas.")
        padded = np.column_stack([study.X, np.full(len(study.X), np.nan)])
        given = (*study.covariates, *study.confounds)
        return replace(
            study,
            X=padded.take([place.get(name, -1) for name in self.feature_names], axis=1),
            feature_names=self.feature_names,
            targets=tuple(_recode(each, self.target) for each in study.targets[:1]),
            covariates=tuple(_find(wanted, given) for wanted in self.covariates),
            confounds=tuple(_find(wanted, given) for wanted in self.confounds),
        )

    def encode(self, study: Study) -> Sample:
        """Turn an aligned study into the arrays that the pipeline takes."""
        unknown = replace(self.target, values=np.full(len(study.X), np.nan))
        return build_sample(study, next(iter(study.targets), unknown), sites=self._sites_of(study))

    def is_elsewhere(self, study: Study) -> np.ndarray:
        """Mark the scans that no site's name shows to be from a scanner that training had."""
        names = self.sites[0].levels if self.sites else (self.origin or {}).get(SITE_RECORDS)
        if not (names and study.sites):
            return np.ones(len(study.X), dtype=bool)
        return np.isnan(_positions(study.sites[0], Variable("site", NO_ROWS, tuple(names))))

    def add_gaps(self, table: Predicted, study: Study, judged: Judged) -> None:
        """Give a table of each scan's true and predicted number its gap, and the corrected one."""
        given, known = (*study.covariates, *study.confounds), (*self.covariates, *self.confounds)
        variables = [replace(self.target, values=table.observed), *map(_like, given, known)]
        gain = self.pull.gain([*variables, *self._sites_of(study)]) if self.pull else np.nan
        table.gap = table.predicted - table.observed
        table.expected = np.where(judged.doubt == "", judged.held.baseline[:, 0] + gain, np.nan)
        table.corrected_gap = table.predicted - table.expected

    def _sites_of(self, study: Study) -> list[Variable]:
        unknown = np.full(len(study.X), np.nan)
        return [
            _like(study.sites[0], each) if study.sites else replace(each, values=unknown)
            for each in self.sites
        ]

    def to_dict(self) -> dict[str, Any]:
        """Give the model as data that JSON can hold."""
        steps, model, baseline, transform, _, background = self.pipeline
        if model.estimator is not None:
            raise UsageError(f"{self.name} cannot be saved as plain data. Use a built-in model.")
        return plain(
            {
                "format_version": MODEL_VERSION,
                **({"origin": self.origin} if self.origin else {}),
                "model": self.name,
                "n_people": self.n_people,
                "target": _describe(self.target),
                "feature_names": self.feature_names,
                "covariates": [_describe(each) for each in self.covariates],
                "confounds": [_describe(each) for each in self.confounds],
                "site": _describe(self.sites[0]) if self.sites else None,
                "steps": steps,
                "coef": model.coef,
                "intercept": model.intercept,
                "baseline": baseline,
                "balance": self.balance,
                "target_transform": transform,
                "background": background,
                "fingerprints": self.fingerprints,
                "reliability": self.reliability,
                "pull": self.pull,
            }
        )


def _anonymous(variable: Variable, sample: Sample) -> Variable:
    """Keep a variable's name and levels, but for those that the model treats as unknown."""
    rare = rare_levels(variable.indicators(), sample.weights, [slice(None)])
    levels = (
        WITHHELD if hide else level for level, hide in zip(variable.levels, rare, strict=False)
    )
    return Variable(variable.name, np.empty(0), tuple(levels))


def _find(wanted: Variable, given: Sequence[Variable]) -> Variable:
    for each in given:
        if each.name == wanted.name:
            return _recode(each, wanted)
    raise DataError(f"The model needs {wanted.name}. Add that column.")


def _recode(given: Variable, wanted: Variable) -> Variable:
    """Express a new variable in the levels that the model knows."""
    if bool(given.levels) != bool(wanted.levels) and given.known.any():
        kind = f"the levels {few(wanted.levels)}" if wanted.levels else "numbers"
        raise DataError(f"The model was trained on {kind} in {wanted.name}. Recode {given.name}.")
    if not wanted.levels:
        return replace(given, levels=())
    values = _positions(given, wanted)
    if WITHHELD not in wanted.levels and (strange := given.known & np.isnan(values)).any():
        raise DataError(
            f"{given.name} holds {few(given.labels()[strange])}, but the model knows only "
            f"{few(wanted.levels)}. Recode it, or leave those people out."
        )
    return Variable(given.name, values, wanted.levels)


def _like(given: Variable, wanted: Variable) -> Variable:
    """Express a variable in the model's levels, among which any other is missing."""
    return replace(wanted, values=_positions(given, wanted) if wanted.levels else given.values)


def _positions(given: Variable, wanted: Variable) -> np.ndarray:
    codes = {level.casefold(): code for code, level in enumerate(wanted.levels)}
    codes |= {level: code for code, level in enumerate(wanted.levels)}
    found = [codes.get(label, codes.get(label.casefold(), np.nan)) for label in given.labels()]
    return np.array(found, dtype=float)


def _describe(variable: Variable) -> dict[str, Any]:
    return {"name": variable.name, "levels": variable.levels}
