"""model.json: a fitted pipeline as plain text, with what its features must be."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from bids_myelin import __version__
from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.map_kind import MapKind
from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.spelling import listing, match_names
from bids_myelin.errors import DataError, UsageError
from bids_myelin.group.cohort import Cohort
from bids_myelin.group.features import Features
from bids_myelin.group.settings import CohortSettings
from bids_myelin.predict.study import Study

log = logging.getLogger(__name__)

MODEL_FORMAT = "bids-myelin model"
MODEL_VERSION = 1


def model_document(
    pipeline: dict[str, Any], features: Features, settings: CohortSettings
) -> dict[str, Any]:
    """Wrap a fitted pipeline in all that is needed to apply it elsewhere."""
    return {
        "format": MODEL_FORMAT,
        "format_version": MODEL_VERSION,
        "bids_myelin_version": __version__,
        "atlas": features.atlas.name if features.atlas else None,
        "map_kind": asdict(features.kind) if features.kind else None,
        "predicts_from_change": settings.visits == "change",
        "site_column": settings.site,
        "pipeline": pipeline,
    }


@dataclass(frozen=True, kw_only=True)
class StoredModel:
    """A model.json. `levels` maps each of its variables to its categories, or to none."""

    path: Path
    pipeline: dict[str, Any]
    kind: MapKind | None
    predicts_from_change: bool
    feature_names: tuple[str, ...]
    target: str
    covariates: tuple[str, ...]
    confounds: tuple[str, ...]
    levels: dict[str, list[str]]
    site_column: str | None
    sites: list[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a model, refusing another kind of file or a newer format."""
        document = read_json(path)
        if document.get("format") != MODEL_FORMAT:
            raise DataError(f"{path} is not a model. Give the model.json of a group analysis.")
        try:
            if document["format_version"] > MODEL_VERSION:
                raise DataError(
                    f"{path} has format {document['format_version']}, and this release reads up "
                    f"to {MODEL_VERSION}. Upgrade bids-myelin."
                )
            pipeline = document["pipeline"]
            variables = [pipeline["target"], *pipeline["covariates"], *pipeline["confounds"]]
            return cls(
                path=path,
                pipeline=pipeline,
                kind=MapKind(**document["map_kind"]) if document["map_kind"] else None,
                predicts_from_change=document["predicts_from_change"],
                feature_names=tuple(pipeline["feature_names"]),
                target=pipeline["target"]["name"],
                covariates=tuple(variable["name"] for variable in pipeline["covariates"]),
                confounds=tuple(variable["name"] for variable in pipeline["confounds"]),
                levels={variable["name"]: list(variable["levels"]) for variable in variables},
                site_column=document["site_column"] if pipeline["site"] else None,
                sites=pipeline["site"]["levels"] if pipeline["site"] else [],
            )
        except (KeyError, TypeError) as error:
            raise damaged(path, error) from None

    def check_features(self, features: Features) -> None:
        """Refuse maps that are unlike those that the model was fitted to."""
        if not (self.kind and features.kind):
            log.warning(
                "A table does not say how its values were made. Check yourself that these are "
                "like those that %s was fitted to.",
                self.path,
            )
        elif differences := features.kind.differences(self.kind):
            raise DataError(
                f"These maps are unlike those that {self.path} was fitted to: "
                f"{'; '.join(differences)}. Process the scans the same way, or choose the "
                "model's with --map and --atlas."
            )

    def cohort_settings(self, given: CohortSettings, phenotypes: Phenotypes) -> CohortSettings:
        """Ask for the columns that the model needs, each read as it was in training."""
        if given.covariates or given.confounds or given.positive or len(given.target) > 1:
            raise UsageError(
                "A model fixes its covariates, confounds and positive class, and has one target. "
                "Leave out those options with --apply-model."
            )
        if given.visits and (given.visits == "change") != self.predicts_from_change:
            fitted = "the change between visits" if self.predicts_from_change else "single visits"
            raise UsageError(f"{self.path} predicts from {fitted}. Leave out --visits.")
        site = given.site or self.site_column
        needed = [*self.covariates, *self.confounds, *filter(None, [site])]
        if absent := [name for name in needed if not phenotypes.has(name)]:
            raise DataError(
                f"No table has {listing(absent)}, which {self.path} needs. Add each as a column "
                "of participants.tsv, with n/a where a covariate or confound is unknown."
            )
        target = given.target or ((self.target,) if phenotypes.has(self.target) else ())
        levels = self.levels | dict.fromkeys(target, self.levels[self.target])
        return replace(
            given,
            target=target,
            covariates=self.covariates,
            confounds=self.confounds,
            site=site,
            visits=given.visits or ("change" if self.predicts_from_change else "all"),
            categorical=(*given.categorical, *(name for name in levels if levels[name])),
            continuous=(*given.continuous, *(name for name in levels if not levels[name])),
        )

    def study(self, cohort: Cohort) -> Study:
        """Spell a new cohort's parcels and levels as the model does."""
        names = list(cohort.names)
        found = match_names(self.feature_names, names)
        for name, index in zip(self.feature_names, found, strict=True):
            if index is not None:
                names[index] = name
        roles = dict(cohort.roles)
        for role in ("target", "covariates", "confounds", "site"):
            roles[role] = [
                column.spelt_as(self._levels(role, column.name))
                if column.is_categorical
                else column
                for column in roles[role]
            ]
        targets = tuple(
            replace(column, name=self.target).variable()
            for column in roles["target"]
            if column.is_known.any()
        )
        return replace(cohort, names=tuple(names), roles=roles).study(targets)

    def _levels(self, role: str, name: str) -> list[str]:
        return (
            self.sites if role == "site" else self.levels[self.target if role == "target" else name]
        )


def damaged(path: Path, error: Exception) -> DataError:
    """Make the message for a model whose fields are not what was written."""
    return DataError(f"{path} is damaged ({error!r}). Get the model.json again from its source.")
