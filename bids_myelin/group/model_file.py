"""model.json: a fitted pipeline as plain text, with what its features must be."""

import hashlib
import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from msgspec.structs import asdict

from bids_myelin import __version__
from bids_myelin.dataset.derivatives.map_kind import differences
from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.scanner import code_of
from bids_myelin.errors import DataError, UsageError, refuse_newer
from bids_myelin.group.cohort.rows import Cohort
from bids_myelin.group.features.loading import Features
from bids_myelin.group.settings import CohortSettings
from bids_myelin.group.structure.found import SiteColumn
from bids_myelin.group.structure.records import Record, column_field, is_identifying
from bids_myelin.messages import listing
from bids_myelin.predict.saving.model import SavedModel
from bids_myelin.predict.saving.reading import read_model
from bids_myelin.results.run import MapKind
from bids_myelin.study import Study
from bids_myelin.tables.spelling import match_names

log = logging.getLogger(__name__)

MODEL_FORMAT = "bids-myelin model"
MODEL_VERSION = 2


def model_document(pipeline: dict[str, Any], features: Features, cohort: Cohort) -> dict[str, Any]:
    """Wrap a fitted pipeline in all that is needed to apply it elsewhere."""
    targets = {column.name: column for column in cohort.roles["target"]}
    site = next((each for each in cohort.roles["site"] if isinstance(each, SiteColumn)), None)
    content = {
        "format": MODEL_FORMAT,
        "format_version": MODEL_VERSION,
        "bids_myelin_version": __version__,
        "atlas": features.atlas.name if features.atlas else None,
        "map_kind": asdict(features.kind) if features.kind else None,
        "predicts_from_change": bool(cohort.baselines),
        "target_is_change": targets[pipeline["target"]["name"]].is_change,
        "site_column": site.column if site else None,
        "site_is_declared": bool(site and site.is_declared),
        "site_records": site.records if site else {},
        "family_column": next((column.name for column in cohort.roles["family"]), None),
        "pipeline": pipeline,
    }
    return content | {"checksum": _checksum(content)}


def _checksum(content: dict[str, Any]) -> str:
    """Hash the values alone. Formatters may reorder keys, and write 1.0 as 1 or -0.0 as 0."""

    def as_float(text: str) -> float:
        return float(text) + 0.0

    values = json.loads(json.dumps(content), parse_int=as_float, parse_float=as_float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _site_records(document: dict[str, Any], saved: SavedModel) -> dict[str, Record]:
    """Give what is known of each site. Format 1 knows only its name."""
    if not saved.sites:
        return {}
    if "site_records" in document:
        return document["site_records"]
    column, levels = document["site_column"], saved.sites[0].levels
    values = map(code_of, levels) if is_identifying(column) else levels
    return {a: {column_field(column): b} for a, b in zip(levels, values, strict=True)}


@dataclass(frozen=True, kw_only=True)
class StoredModel:
    """A model.json. `saved` is its `pipeline`, read and checked.

    `site_column` is the column that a new cohort must have, since training was told to use it.
    """

    path: Path
    pipeline: dict[str, Any]
    saved: SavedModel
    kind: MapKind | None
    predicts_from_change: bool
    target_is_change: bool
    site_column: str | None
    site_records: dict[str, Record]
    family_column: str | None

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a model, refusing another kind of file, a newer format or altered content."""
        document = read_json(path)
        if document.get("format") != MODEL_FORMAT:
            raise DataError(f"{path} is not a model. Give the model.json of a group analysis.")
        refuse_newer(path, document.get("format_version"), MODEL_VERSION)
        if document.pop("checksum", None) != _checksum(document):
            raise DataError(
                f"{path} is damaged or was edited: its content does not match its checksum. Get "
                "the model.json again from its source."
            )
        saved, map_kind = read_model(document["pipeline"]), document["map_kind"]
        is_declared = document.get("site_is_declared", True)
        return cls(
            path=path,
            pipeline=document["pipeline"],
            saved=saved,
            kind=MapKind(**map_kind) if map_kind else None,
            predicts_from_change=document["predicts_from_change"],
            target_is_change=document["target_is_change"],
            site_column=document["site_column"] if saved.sites and is_declared else None,
            site_records=_site_records(document, saved),
            family_column=document["family_column"],
        )

    @property
    def columns(self) -> list[str]:
        """The covariates and confounds that a new cohort must have."""
        return [each.name for each in (*self.saved.covariates, *self.saved.confounds)]

    def check_features(self, features: Features) -> None:
        """Refuse maps that are unlike those that the model was fitted to."""
        if not (self.kind and features.kind):
            log.warning(
                "A table does not say how its values were made. Check yourself that these are "
                "like those that %s was fitted to.",
                self.path,
            )
        elif unlike := differences(features.kind, self.kind):
            raise DataError(
                f"These maps are unlike those that {self.path} was fitted to: "
                f"{'; '.join(unlike)}. Process the scans the same way, or choose the "
                "model's with --measure, --map, --atlas and the participant level's --registration."
            )

    def cohort_settings(self, given: CohortSettings, phenotypes: Phenotypes) -> CohortSettings:
        """Ask for the columns that the model needs, each read as it was in training."""
        if len(given.target) > 1:
            raise UsageError(f"{self.path} predicts one target. Name at most one with --target.")
        if given.visits and (given.visits == "change") != self.predicts_from_change:
            fitted = "the change between visits" if self.predicts_from_change else "single visits"
            raise UsageError(f"{self.path} predicts from {fitted}. Leave out --visits.")
        saved, site = self.saved, given.site or (self.site_column if given.find_site else None)
        levels = {each.name: each.levels for each in (*saved.covariates, *saved.confounds)}
        needed = [*levels, *filter(None, [site])]
        if absent := [name for name in needed if not phenotypes.has(name)]:
            raise DataError(
                f"No table has {listing(absent)}, which {self.path} needs. Add each as a column "
                "of participants.tsv, with n/a where a covariate or confound is unknown."
                + (" To predict without sites, add --site none." if site in absent else "")
            )
        target = given.target or tuple(filter(phenotypes.has, [saved.target.name]))
        levels |= dict.fromkeys(target, saved.target.levels)
        has_families = (
            given.find_family and self.family_column and phenotypes.has(self.family_column)
        )
        return replace(
            given,
            target=target,
            covariates=tuple(each.name for each in saved.covariates),
            confounds=tuple(each.name for each in saved.confounds),
            site=site,
            family=given.family or (self.family_column if has_families else None),
            visits=given.visits or ("change" if self.predicts_from_change else "all"),
            categorical=(*given.categorical, *(name for name in levels if levels[name])),
            continuous=(*given.continuous, *(name for name in levels if not levels[name])),
        )

    def study(self, cohort: Cohort) -> Study:
        """Spell a new cohort's parcels and levels as the model does."""
        saved, names = self.saved, list(cohort.names)
        found = match_names(saved.feature_names, names)
        for name, index in zip(saved.feature_names, found, strict=True):
            if index is not None:
                names[index] = name
        roles = dict(cohort.roles)
        for role, variables in (
            ("target", [saved.target]),
            ("covariates", saved.covariates),
            ("confounds", saved.confounds),
            ("site", saved.sites),
        ):
            if variables:
                roles[role] = [
                    column.spelt_as(variable.levels) if column.is_categorical else column
                    for column, variable in zip(roles[role], variables, strict=False)
                ]
        targets = tuple(
            replace(column, name=saved.target.name).variable()
            for column in roles["target"]
            if column.is_known.any()
        )
        return replace(cohort, names=tuple(names), roles=roles).study(targets)
