"""Everything that a run has read and decided before any model is fitted."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from bids_myelin.dataset.derivatives.names import group_dir
from bids_myelin.dataset.measures import MEASURE_OF
from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.errors import DataError, UsageError
from bids_myelin.group.cohort.building import build_cohort
from bids_myelin.group.cohort.columns import ColumnReader
from bids_myelin.group.cohort.rows import Cohort
from bids_myelin.group.cohort.training import Division, divide
from bids_myelin.group.features.loading import Features
from bids_myelin.group.features.measures import load_measures
from bids_myelin.group.features.thickness import load_thickness
from bids_myelin.group.model_file import StoredModel
from bids_myelin.group.norms_file import StoredNorms, read_stored
from bids_myelin.group.questions import Questions
from bids_myelin.group.roster import Roster
from bids_myelin.group.screening.eligibility import leave_out_excluded, start_roster
from bids_myelin.group.screening.measures import measures_as_table
from bids_myelin.group.screening.qa import QaResult, run_qa
from bids_myelin.group.screening.returns import check_returns
from bids_myelin.group.settings import DEFAULT_TARGET, VERTICES, CohortSettings, GroupSettings
from bids_myelin.group.structure.evidence import SITE, columns_naming
from bids_myelin.group.structure.families import find_families
from bids_myelin.group.structure.found import Finding
from bids_myelin.group.structure.repeated import alike_visits
from bids_myelin.group.structure.sites import SiteFinder, first_sites
from bids_myelin.group.structure.unnamed import ask_about_unnamed_sites
from bids_myelin.group.unequal_quality import warn_of_unequal_quality
from bids_myelin.messages import listing
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.quality.settings import QualitySettings
from bids_myelin.results.tables import QaMeasures
from bids_myelin.settings import RunSettings
from bids_myelin.surface.map_files import load_maps

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """`settings` are as resolved; without a target or a model, the run is quality checks alone.

    `measures` names those that the run compares, of which `features` may hold only some.
    """

    run: RunSettings
    settings: GroupSettings
    quality: QualitySettings
    model: StoredModel | None
    norms: StoredNorms | None = None
    features: Features
    phenotypes: Phenotypes
    qa: QaResult
    roster: Roster
    cohort: Cohort
    structure: list[str]
    warnings: list[str]
    thickness: np.ndarray | None = None  # laid out like the cohort's values
    compared: dict[str, np.ndarray] = field(default_factory=dict)  # dense maps, by their names
    measures: tuple[str, ...] = ()
    division: Division | None = None  # under --train-on, where `cohort` is the training people

    @property
    def combinations(self) -> list[tuple[str, ...]]:
        """The measures of each set of results: each alone, all but each, and all together."""
        every = self.measures
        but_one = (every[:place] + every[place + 1 :] for place in range(len(every)))
        return list(dict.fromkeys([*zip(every), *but_one, every]))

    def only(self, measures: Sequence[str]) -> Self:
        """Keep some of the measures, for the same people. Naming none keeps them all."""
        if not measures:
            return self
        features = Features.side_by_side({name: self.features.parts[name] for name in measures})
        # Tests of all measures together are one family already.
        n_measures = len(self.measures) if len(measures) < len(self.measures) else 1

        def narrowed(cohort: Cohort) -> Cohort:
            return replace(
                cohort,
                names=features.names,
                values=cohort.rows_of(features.visits, features.values),
                measure_starts=features.measure_starts,
                n_measures=n_measures,
            )

        if division := self.division:
            division = division._replace(everyone=narrowed(division.everyone))
        return replace(self, features=features, cohort=narrowed(self.cohort), division=division)

    def resolved_settings(self) -> dict[str, Any]:
        """Give every setting that can change a result, and none that only changes the speed."""
        cohort = self.settings.cohort
        kinds = [each.kind for each in self.features.measures.values() if each.kind]
        settings = {
            "bids_dir": self.run.bids_dir,
            "participant_label": sorted(self.run.participant_labels),
            "session_label": self.run.session_labels,
            "mriqc_dir": self.run.derivatives.get("mriqc"),
            **asdict(self.quality),
            **asdict(cohort),
            "measure": " ".join(dict.fromkeys(MEASURE_OF[k.map].name for k in kinds)) or None,
            "map": " ".join(kind.map for kind in kinds) or None,
            "compared_measures": self.measures,
            "atlas": VERTICES if cohort.at_vertices else kinds[0].atlas if kinds else None,
            "select": list(map(str, cohort.select)),
            "train_on": cohort.train_on and str(cohort.train_on),
            "norms": cohort.norms and str(cohort.norms),
            "prediction": self.settings.prediction,
            "compare_maps": self.settings.compare_maps,
            "apply_model": self.settings.apply_model,
            **asdict(self.settings.predict),
        }
        return json.loads(json.dumps(settings, default=os.path.normpath))


def read_inputs(run: RunSettings, settings: GroupSettings, quality: QualitySettings) -> Inputs:
    """Go from the files to a cohort, by one step after another, and change nothing.

    Parameters
    ----------
    run, settings, quality
        As `run_group` takes them.

    Returns
    -------
    Inputs
        Its settings name the target, site and family that the data have settled.
    """
    if settings.apply_model:
        settings.refuse_idle_when_applying()
    with _collected_warnings() as warnings:
        # 1. The files.
        compared = load_maps(settings.compare_maps)
        questions = Questions()
        stored = read_stored(settings.apply_model) if settings.apply_model else None
        model = stored if isinstance(stored, StoredModel) else None
        norms = stored if isinstance(stored, StoredNorms) else None
        if stored:
            settings = replace(settings, cohort=stored.with_measures(settings.cohort))
        like, regions = (stored.kinds, stored.regions) if stored else ({}, ())
        features, phenotypes = load_measures(
            run, settings.cohort, questions, like, regions, quality.exclude
        )
        named = [*settings.cohort.columns, *(stored.columns if stored else ())]
        if not all(map(phenotypes.has, named)):
            kept_at = group_dir(run.output_dir, settings.name) / f"{QaMeasures.file}.tsv"
            phenotypes.add(measures_as_table(run, features, kept_at), is_measured=True)
        if stored:
            stored.check_features(features)
            chosen = stored.cohort_settings(settings.cohort, phenotypes)
        else:
            phenotypes.require_people(_columns_in_use(settings.cohort, phenotypes))
            chosen = _with_default_target(settings, features, phenotypes)
        phenotypes.require((*chosen.columns, *chosen.categorical, *chosen.continuous))
        thickness = None
        if chosen.beyond_thickness:
            thickness = load_thickness(run, chosen, features, questions)
        reader = ColumnReader(phenotypes, chosen, questions)
        site_columns = columns_naming(SITE, phenotypes) if chosen.find_site else []

        # 2. Quality.
        roster = start_roster(features, phenotypes.listed, run.participant_labels)
        names = [chosen.site] if chosen.site else site_columns
        qa = run_qa(run, quality, features.stored, first_sites(names, features.visits, phenotypes))
        leave_out_excluded(roster, features, qa)

        # 3. The cohort.
        cohort = build_cohort(
            features,
            reader,
            roster,
            run.session_labels,
            needs_target=bool(chosen.target) and not model,
            target_is_change=model.target_is_change if model else None,
            keeps_incomplete=bool(settings.predict.protocol),
        )
        check_returns(run.output_dir, settings.name, quality.exclude, roster.kept)

        # 4. Its sites and families.
        scanners = dict(zip(features.visits, qa.scanners, strict=True))
        known = stored.site_records if stored else None
        is_scored = any(column.is_known.any() for column in cohort.roles["target"])
        is_scored |= bool(norms or chosen.norms)
        structure: list[str] = []
        division = None
        try:
            if chosen.find_site and (is_scored or known):
                finder = SiteFinder(run.bids_dir, reader, site_columns, scanners, known)
                cohort, findings = finder.find(cohort, roster)
                structure += _accept("site", findings, settings.predict.protocol)
            source = listing(chosen.features, 3) or str(run.output_dir)
            alike = alike_visits(cohort, features, source, is_scored=is_scored)
            if chosen.find_family and is_scored:
                cohort, findings = find_families(cohort, alike, reader)
                structure += _accept("family", findings, settings.predict.protocol)
            if chosen.train_on:
                cohort, division = divide(cohort, chosen.train_on, reader, roster)
            if chosen.find_site and not (stored or cohort.roles["site"]):
                ask_about_unnamed_sites(cohort, reader, site_columns, settings.predict.protocol)
        finally:
            # Open questions come before any refusal, which may rest on a provisional answer.
            questions.stop_if_open()
        site, family = (next((c.name for c in cohort.roles[r]), None) for r in ("site", "family"))
        chosen = replace(chosen, site=site, family=family)
        _note_classes(roster, cohort, phenotypes)
        warn_of_unequal_quality(cohort, features.visits, qa.measures)
    return Inputs(
        run=run,
        settings=replace(settings, cohort=chosen),
        quality=quality,
        model=model,
        norms=norms,
        features=features,
        phenotypes=phenotypes,
        qa=qa,
        roster=roster,
        cohort=cohort,
        structure=structure,
        warnings=warnings,
        thickness=None if thickness is None else cohort.rows_of(features.visits, thickness),
        compared=compared,
        measures=() if model else tuple(features.parts),
        division=division,
    )


def _accept(role: str, findings: list[Finding], protocol: str | None) -> list[str]:
    """Say what was found, and stop if the method cannot allow for it."""
    if findings and protocol:
        raise UsageError(
            f"--protocol {protocol} takes unrelated people from one scanner. {findings[0].fact} "
            "Leave out the protocol, and the default analysis allows for this. To ignore it as "
            f"the protocol does, add --{role} none."
        )
    sentences = [" ".join(finding) for finding in findings]
    for text in sentences:
        log.info("%s To ignore this, add --%s none.", text, role)
    return sentences


def _columns_in_use(given: CohortSettings, phenotypes: Phenotypes) -> tuple[str, ...]:
    by_default = not given.target and phenotypes.has(DEFAULT_TARGET)
    return (DEFAULT_TARGET, *given.columns) if by_default else given.columns


def _with_default_target(
    settings: GroupSettings, features: Features, phenotypes: Phenotypes
) -> CohortSettings:
    given = settings.cohort
    if given.target:
        return given
    if given.norms and not _asks_about_target(settings):
        return replace(given, visits=given.visits or "all")
    if phenotypes.has(DEFAULT_TARGET) and any(phenotypes.levels(DEFAULT_TARGET, features.visits)):
        log.info("No --target is given, so the target is the column %s.", DEFAULT_TARGET)
        return replace(given, target=(DEFAULT_TARGET,))
    method = settings.predict
    is_default = method == PredictSettings(parcel_qa=method.parcel_qa, seed=method.seed)
    needs_target = (
        settings.compare_maps,
        given.positive,
        given.covariates,
        given.confounds,
        given.clinical,
        given.by,
        given.train_on,
        given.beyond_thickness,
    )
    if any(
        (*needs_target, settings.shard, settings.scheduler, not is_default, not settings.prediction)
    ):
        raise UsageError(
            f"There is nothing to predict, since no column {DEFAULT_TARGET} has values. Name one "
            "with --target."
        )
    log.info("With no --target and no column %s, only quality is checked.", DEFAULT_TARGET)
    return replace(given, visits=given.visits or "all")


def _asks_about_target(settings: GroupSettings) -> bool:
    """Tell whether a run with norms has an option that only a target's analyses use."""
    given, method = settings.cohort, settings.predict
    of_target = (given.positive, given.subgroups, given.clinical, given.by, given.beyond_thickness)
    is_tuned = method != PredictSettings(permutations=method.permutations, seed=method.seed)
    return any((*of_target, settings.compare_maps, is_tuned))


def _note_classes(roster: Roster, cohort: Cohort, phenotypes: Phenotypes) -> None:
    """Look up everyone's diagnosis, so that exclusions can be counted by it."""
    target = next((column for column in cohort.roles["target"] if column.levels), None)
    if target is None:
        return
    roster.classes = dict(zip(cohort.visits, target.values, strict=True))
    others = [visit for visit in roster.everyone if visit not in roster.classes]
    # Someone with no scan has no session, which may leave their diagnosis undecided.
    for visits in ([v for v in others if v.session], [v for v in others if not v.session]):
        with suppress(DataError):
            column = target.with_levels(phenotypes.levels(target.name, visits))
            roster.classes |= zip(visits, column.spelt_as(target.levels).values, strict=True)


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """Keep what is logged as a warning, since the report is made from the written results alone."""
    warnings: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.getMessage() not in warnings:
                warnings.append(record.getMessage())

    logger, handler = logging.getLogger("bids_myelin"), Collector(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield warnings
    finally:
        logger.removeHandler(handler)
