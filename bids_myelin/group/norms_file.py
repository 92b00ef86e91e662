"""norms.json: fitted norms as plain text, with what their features and their sites must be."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec import Struct, ValidationError, convert

from bids_myelin import __version__
from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.errors import DataError, UsageError, refuse_newer
from bids_myelin.group.cohort.rows import Cohort
from bids_myelin.group.features.loading import Features
from bids_myelin.group.model_file import (
    StoredFile,
    StoredModel,
    UsualMean,
    describe_origin,
    describe_structure,
)
from bids_myelin.group.settings import CohortSettings
from bids_myelin.group.structure.records import Record
from bids_myelin.messages import listing
from bids_myelin.predict.saving.document import checksum, map_kinds
from bids_myelin.predict.saving.fingerprints import Fingerprints
from bids_myelin.stats.norms.deviations import Deviations
from bids_myelin.stats.norms.model import Norms
from bids_myelin.study import Study, Variable
from bids_myelin.study.arrays import plain

NORMS_FORMAT = "bids-myelin norms"
NORMS_VERSION = 1
_UNNAMED_SITE = "scanner"


class _Content(Struct):
    reference: str
    predicts_from_change: bool
    site_column: str | None
    site_is_declared: bool
    site_records: dict[str, Record]
    family_column: str | None
    norms: Norms
    fingerprints: list[dict[str, Any]]
    age_units: dict[str, str] = {}


@dataclass(frozen=True, kw_only=True)
class StoredNorms(StoredFile):
    """A norms.json. It has `fingerprints` of its reference scans, and of each addition to them."""

    norms: Norms
    reference: str
    fingerprints: list[Fingerprints]

    @classmethod
    def of(cls, document: dict[str, Any], path: Path) -> Self:
        """Read norms, refusing a newer format or altered content."""
        refuse_newer(path, document.get("format_version"), NORMS_VERSION)
        try:
            if document.pop("checksum", None) != checksum(document):
                raise ValidationError("its content does not match its checksum")
            content = convert(document, _Content, dec_hook=lambda _, each: np.array(each, float))
        except ValidationError as error:
            raise DataError(
                f"{path} is damaged or was edited: {error}. Get it again from its source."
            ) from None
        norms = content.norms.with_shapes()
        return cls(
            path=path,
            kinds=map_kinds(document),
            regions=norms.regions,
            covariates=(),
            confounds=tuple(Variable(c.name, np.empty(0), c.levels) for c in norms.basis.confounds),
            predicts_from_change=content.predicts_from_change,
            site_column=content.site_column if content.site_is_declared else None,
            site_records=content.site_records,
            family_column=content.family_column,
            age_units=content.age_units,
            norms=norms,
            reference=content.reference,
            fingerprints=[
                Fingerprints(
                    np.array(f["columns"]), np.array(f["widths"]), f["decimals"], f["scans"]
                )
                for f in content.fingerprints
            ],
        )

    def cohort_settings(self, given: CohortSettings, phenotypes: Phenotypes) -> CohortSettings:
        """Ask for the columns that the norms need, each read as it was when they were fitted."""
        if given.target or given.subgroups:
            raise UsageError(
                f"{self.path} holds norms, which predict nothing. Leave out --target and "
                "--subgroups. To compare groups, name the reference people with --norms."
            )
        return super().cohort_settings(given, phenotypes)

    def usual_means(self, cohort: Cohort) -> Iterator[UsualMean]:
        """Expect each mean within the range that the norms cover."""
        for column, own in zip(cohort.roles["confounds"], self.norms.basis.confounds, strict=True):
            if own.limits:
                yield column, own.name, own.limits

    def study(self, cohort: Cohort, *, has_their_site: bool) -> Study:
        """Lay a cohort out as the norms are. The user may vouch that it `has_their_site`."""
        study = self.spelt(cohort).study(())
        column_of = {name: column for column, name in enumerate(study.feature_names)}
        if not column_of.keys() & set(self.regions):
            raise DataError(
                f"These features have none of the regions of {self.path} "
                f"({listing(self.regions, 3)}). Give values in the same atlas."
            )
        X = np.column_stack([study.X, np.full(len(study.X), np.nan)])
        X = X[:, [column_of.get(name, -1) for name in self.regions]]
        sites, theirs = sites_of(cohort), [site.name for site in self.norms.sites]
        if len(theirs) == len(set(sites)) == 1 and has_their_site:
            sites = theirs * len(sites)
        else:
            # A site of which nothing was known cannot be found again by its name.
            while taken := set(sites) & set(theirs) - set(self.site_records):
                sites = [f"{site} (new)" if site in taken else site for site in sites]
        return replace(study, X=X, feature_names=self.regions, site=sites)

    def recognise(self, values: np.ndarray) -> np.ndarray:
        """Say which rows of (scans, regions) the norms were estimated from."""
        found = (each.recognise(values) for each in self.fingerprints)
        return np.any([np.zeros(len(values), dtype=bool), *found], axis=0)


def read_stored(path: Path) -> StoredModel | StoredNorms:
    """Read what ``--apply-model`` names."""
    document = read_json(path)
    is_norms = document.get("format") == NORMS_FORMAT
    return StoredNorms.of(document, path) if is_norms else StoredModel.read(path)


def sites_of(cohort: Cohort) -> list[str]:
    """Name each row's site, even if the cohort has only one."""
    if column := cohort.column("site"):
        return list(column.values)
    return [next(iter(cohort.only_site), _UNNAMED_SITE)] * len(cohort.visits)


def _records(cohort: Cohort) -> Mapping[str, Record]:
    return cohort.only_site or describe_structure(cohort)["site_records"]


def norms_document(
    study: Study,
    found: Deviations,
    reference: str,
    features: Features,
    cohort: Cohort,
    earlier: StoredNorms | None,
) -> dict[str, Any]:
    """Wrap norms in all that is needed to apply them elsewhere.

    Parameters
    ----------
    study, found
        The cohort as it was scored, and its scores.
    reference
        The condition that the reference people meet.
    features, cohort
        What the run read.
    earlier
        The saved norms to which this run has added sites, if it did.
    """
    rows, own = found.is_reference, _records(cohort)
    estimated = zip(study.site[rows].tolist(), np.array(sites_of(cohort))[rows], strict=True)
    records = earlier.site_records if earlier else {}
    records = records | {name: own.get(label, {}) for name, label in estimated}
    prints = [*(earlier.fingerprints if earlier else ()), Fingerprints.of(study.X[rows])]
    origin = describe_origin(features, cohort) | describe_structure(cohort)
    if earlier:
        origin["age_units"] |= {name: unit for name, unit in earlier.age_units.items() if unit}
    if earlier and (kind := earlier.kinds[""]):
        origin |= {"map_kind": plain(kind)}
    content = {
        "format": NORMS_FORMAT,
        "format_version": NORMS_VERSION,
        "bids_myelin_version": __version__,
        "reference": reference,
        **origin,
        "site_records": {name: record for name, record in records.items() if record},
        "norms": plain(found.norms),
        "fingerprints": plain(list(filter(None, prints))),
    }
    return content | {"checksum": checksum(content)}
