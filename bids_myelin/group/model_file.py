"""model.json: a fitted pipeline as plain text, with what its features must be."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec.structs import asdict

from bids_myelin.dataset.derivatives.map_kind import differences
from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.measures import MEASURE_NAMED, MEASURE_OF
from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.scanner import code_of
from bids_myelin.errors import DataError, UsageError
from bids_myelin.group.cohort.ages import holds_ages, stated_unit
from bids_myelin.group.cohort.columns import Column
from bids_myelin.group.cohort.rows import Cohort
from bids_myelin.group.features.loading import Features
from bids_myelin.group.features.region_names import glasser_names
from bids_myelin.group.settings import SCANNER, CohortSettings
from bids_myelin.group.structure.found import SiteColumn
from bids_myelin.group.structure.records import Record, column_field, is_identifying
from bids_myelin.messages import listing, series
from bids_myelin.predict.saving.document import SITE_RECORDS, map_kinds, opened, sealed
from bids_myelin.predict.saving.model import SavedModel
from bids_myelin.predict.saving.reading import read_model
from bids_myelin.results.run import MapKind
from bids_myelin.study import Study, Variable
from bids_myelin.tables.spelling import match_names

log = logging.getLogger(__name__)

SMOOTHING = "smooth_fwhm_mm"  # its key in a pipeline of vertices
# A model from Python may not say these. None leaves it to the options and the data.
_FROM_PYTHON: dict[str, Any] = {
    "predicts_from_change": None,
    "target_is_change": None,
    "site_column": "site",
    "family_column": None,
    "age_units": {},
}
_FITTED_ROLES = ("target", "covariates", "confounds")
# A cohort that suits a model has a mean age within this factor of the training people's.
_LIKE_AGES = 2

# A new cohort's column, its name in a stored file, and the range in which its mean is expected.
UsualMean = tuple[Column, str, tuple[float, float]]


def describe_origin(features: Features, cohort: Cohort) -> dict[str, Any]:
    """Say how a cohort's values were made, which must be the same wherever its model is applied."""
    kinds = {name: part.kind and asdict(part.kind) for name, part in features.measures.items()}
    return {
        "atlas": features.atlas.name if features.atlas else None,
        "map_kind": kinds.pop("", None),
        **({"measures": kinds} if kinds else {}),
        "predicts_from_change": bool(cohort.baselines),
    }


def describe_structure(cohort: Cohort) -> dict[str, Any]:
    """Say how a cohort's sites and families are known again in another, and its ages read."""
    ages = filter(holds_ages, chain(*map(cohort.roles.__getitem__, _FITTED_ROLES)))
    site = next((each for each in cohort.roles["site"] if isinstance(each, SiteColumn)), None)
    only = {name: record for name, record in cohort.only_site.items() if record}
    return {
        "site_column": site.column if site else None,
        "site_is_declared": bool(site and site.is_declared),
        SITE_RECORDS: site.records if site else only,
        "family_column": next((column.name for column in cohort.roles["family"]), None),
        "age_units": {column.name: stated_unit(column) for column in ages},
    }


def model_document(pipeline: dict[str, Any], features: Features, cohort: Cohort) -> dict[str, Any]:
    """Wrap a fitted pipeline in all that is needed to apply it elsewhere."""
    [target] = (each for each in cohort.roles["target"] if each.name == pipeline["target"]["name"])
    origin = describe_origin(features, cohort) | {"target_is_change": target.is_change}
    return sealed(pipeline, origin | describe_structure(cohort))


def _site_records(document: dict[str, Any], saved: SavedModel) -> dict[str, Record]:
    """Give what is known of each site. Format 1 knows only its name."""
    if SITE_RECORDS in document or not saved.sites:
        return document.get(SITE_RECORDS, {})
    column, levels = document["site_column"], saved.sites[0].levels
    values = map(code_of, levels) if is_identifying(column) else levels
    return {a: {column_field(column): b} for a, b in zip(levels, values, strict=True)}


@dataclass(frozen=True, kw_only=True)
class StoredFile:
    """What a saved model, or saved norms, ask of a new cohort.

    `kinds` has the kind of each measure, or of the only one under ``""``.
    `site_column` is the column that a new cohort must have, since training was told to use it.
    `age_units` has the unit of each column of ages, or ``""`` if its dataset stated none.
    """

    path: Path
    kinds: dict[str, MapKind | None]
    regions: tuple[str, ...]
    covariates: tuple[Variable, ...]
    confounds: tuple[Variable, ...]
    predicts_from_change: bool | None
    site_column: str | None
    site_records: dict[str, Record]
    family_column: str | None
    age_units: dict[str, str]

    @property
    def columns(self) -> list[str]:
        """The covariates and confounds that a new cohort must have."""
        return [each.name for each in (*self.covariates, *self.confounds)]

    def usual_means(self, cohort: Cohort) -> Iterable[UsualMean]:
        """Match the numbers that were fitted with a new cohort's columns."""
        raise NotImplementedError

    def is_vouched_for(self, given: CohortSettings) -> bool:
        """Tell whether the user says that the scanner is one of the file's."""
        # A file of several sites is also given --site none where the new ones are unknown.
        return SCANNER in given.same or (not given.find_site and len(self.site_records) < 2)

    def with_measures(self, given: CohortSettings) -> CohortSettings:
        """Ask for the model's measures, and refuse a choice of others."""
        names = tuple(filter(None, self.kinds))
        is_chosen = given.measures.keys() and (names or len(given.measures) > 1)
        if is_chosen and set(given.measures) != set(names):
            raise UsageError(
                f"{self.path} predicts from {series(names) or 'one measure'}, and not from "
                f"{series(given.measures)}. Give the model's own, which are the default."
            )
        if given.features or not names:
            return given
        if set(names) - {*MEASURE_NAMED, *MEASURE_OF}:
            raise UsageError(
                f"{self.path} predicts from tables of {series(names)}. Give them with "
                "--measure-table."
            )
        return replace(given, measure_names=names)

    def check_features(self, features: Features) -> None:
        """Refuse maps that are unlike those that the model was fitted to."""
        for name, measure in features.measures.items():
            if not ((kind := self.kinds.get(name)) and measure.kind):
                log.warning(
                    "A table does not say how its values were made. Check yourself that these are "
                    "like those that %s was fitted to.",
                    self.path,
                )
                return
            if unlike := differences(measure.kind, kind):
                raise DataError(
                    f"These maps are unlike those that {self.path} was fitted to: "
                    f"{'; '.join(unlike)}. Process the scans the same way, or choose the model's "
                    "with --measure, --map, --atlas and the participant level's --registration."
                )

    def cohort_settings(self, given: CohortSettings, phenotypes: Phenotypes) -> CohortSettings:
        """Ask for the columns that the model needs, each read as it was in training."""
        if given.visits and self.predicts_from_change not in (None, given.visits == "change"):
            fitted = "the change between visits" if self.predicts_from_change else "single visits"
            raise UsageError(f"{self.path} predicts from {fitted}. Leave out --visits.")
        site = given.site or (self.site_column if given.find_site else None)
        levels = {each.name: each.levels for each in (*self.covariates, *self.confounds)}
        needed = [*levels, *filter(None, [site])]
        if absent := [name for name in needed if not phenotypes.has(name)]:
            raise DataError(
                f"No table has {listing(absent)}, which {self.path} needs. Add each as a column "
                "of participants.tsv, with n/a where a covariate or confound is unknown."
                + (" To do without sites, add --site none." if site in absent else "")
            )
        has_families = (
            given.find_family and self.family_column and phenotypes.has(self.family_column)
        )
        return replace(
            given,
            covariates=tuple(each.name for each in self.covariates),
            confounds=tuple(each.name for each in self.confounds),
            site=site,
            family=given.family or (self.family_column if has_families else None),
            visits=given.visits or ("change" if self.predicts_from_change else "all"),
            categorical=(*given.categorical, *(name for name in levels if levels[name])),
            continuous=(*given.continuous, *(name for name in levels if not levels[name])),
        )

    def spelt(self, cohort: Cohort, **more: Sequence[Variable]) -> Cohort:
        """Spell a new cohort's parcels and levels as the file does, with those of `more` roles."""
        names = list(cohort.names)
        found = match_names(self.regions, names)
        # A model from Python may spell Glasser's parcels otherwise than a cohort does.
        official = match_names(glasser_names(self.regions), names)
        for name, own, other in zip(self.regions, found, official, strict=True):
            if (index := other if own is None else own) is not None:
                names[index] = name
        roles = dict(cohort.roles)
        for role, variables in dict(
            more, covariates=self.covariates, confounds=self.confounds
        ).items():
            if variables:
                roles[role] = [
                    column.spelt_as(variable.levels) if column.is_categorical else column
                    for column, variable in zip(roles[role], variables, strict=False)
                ]
        return replace(cohort, names=tuple(names), roles=roles)


@dataclass(frozen=True, kw_only=True)
class StoredModel(StoredFile):
    """A model.json, or a model from Python. `saved` is its `pipeline`, read and checked."""

    pipeline: dict[str, Any]
    saved: SavedModel
    target_is_change: bool | None

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a model, refusing another kind of file, a newer format or altered content."""
        pipeline, origin = opened(read_json(path), path)
        saved, document = read_model(pipeline), _FROM_PYTHON | origin
        is_declared = document.get("site_is_declared", True)
        return cls(
            path=path,
            pipeline=pipeline,
            saved=saved,
            kinds=map_kinds(origin),
            regions=() if saved.is_of_vertices else saved.feature_names,
            covariates=tuple(saved.covariates),
            confounds=tuple(saved.confounds),
            predicts_from_change=document["predicts_from_change"],
            target_is_change=document["target_is_change"],
            site_column=document["site_column"] if saved.sites and is_declared else None,
            site_records=_site_records(document, saved),
            family_column=document["family_column"],
            age_units=document["age_units"],
        )

    def cohort_settings(self, given: CohortSettings, phenotypes: Phenotypes) -> CohortSettings:
        """Ask for the target too, if the tables have it."""
        if len(given.target) > 1:
            raise UsageError(f"{self.path} predicts one target. Name at most one with --target.")
        if given.norms:
            raise UsageError(f"{self.path} holds a model, and no norms. Leave out --norms.")
        chosen, fitted = super().cohort_settings(given, phenotypes), self.saved.target
        target = given.target or tuple(filter(phenotypes.has, [fitted.name]))
        if fitted.levels:
            return replace(chosen, target=target, categorical=(*chosen.categorical, *target))
        return replace(chosen, target=target, continuous=(*chosen.continuous, *target))

    def usual_means(self, cohort: Cohort) -> Iterator[UsualMean]:
        """Expect each mean near that of the training set."""
        for column, variable, mean in self._training_means(cohort):
            yield column, variable.name, (mean / _LIKE_AGES, mean * _LIKE_AGES)

    def _training_means(self, cohort: Cohort) -> Iterator[tuple[Column, Variable, float]]:
        """Yield each column with the mean of its first indicator or number in the training set."""
        saved, steps = self.saved, self.saved.pipeline.steps
        for column in cohort.roles["target"]:
            yield column, saved.target, saved.pipeline.baseline[0]
        centers = dict(zip(steps.scaling.columns.tolist(), steps.scaling.center, strict=True))
        place = len(saved.feature_names)
        for column, variable in zip(cohort.roles["covariates"], saved.covariates, strict=True):
            yield column, variable, centers.get(place, np.nan)
            place += len(variable.levels) if len(variable.levels) > 2 else 1
        if steps.confounds is not None:
            place = 0
            for column, variable in zip(cohort.roles["confounds"], saved.confounds, strict=True):
                yield column, variable, steps.confounds.regressors.center[place]
                place += variable.indicators().shape[1]

    def study(self, cohort: Cohort) -> Study:
        """Spell a new cohort's parcels and levels as the model does."""
        saved = self.saved
        cohort = self.spelt(cohort, target=[saved.target], site=saved.sites)
        targets = tuple(
            replace(column, name=saved.target.name).variable()
            for column in cohort.roles["target"]
            if column.is_known.any()
        )
        return cohort.study(targets)
