"""Check everyone's scans and maps, and say who is excluded."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from bids_myelin.dataset.measures import MYELIN
from bids_myelin.dataset.scanner import KIND_FIELDS, Scanner, read_scanner
from bids_myelin.dataset.study_tables import known_people, read_participants
from bids_myelin.dataset.visit import Visit, list_visits
from bids_myelin.errors import DataError, MissingInputError
from bids_myelin.group.features.loading import Features, label_filter, visit_key
from bids_myelin.group.screening.measures import mriqc_dir, read_origins, scan_measures, visit_ids
from bids_myelin.messages import listing
from bids_myelin.quality import batches, review, sources
from bids_myelin.quality.decisions import Decisions, read_decisions
from bids_myelin.quality.engine import check_table, judge_checks
from bids_myelin.quality.maps import LEAST_VISITS, Floats, MapQa, judge_maps, median
from bids_myelin.quality.metrics import EXCLUDE_IQRS, FLAG_IQRS
from bids_myelin.quality.mriqc import MODALITIES, read_reference
from bids_myelin.quality.protocol import Protocol
from bids_myelin.quality.reference_map import read_reference_map
from bids_myelin.quality.scans import ReferenceSource, ScanQa, judge_scans
from bids_myelin.quality.settings import QualitySettings
from bids_myelin.results.columns import Table
from bids_myelin.results.files import JudgedMaps
from bids_myelin.results.run import MapChecks, Quality, ScanChecks
from bids_myelin.results.tables import (
    QaBatches,
    QaEngine,
    QaMeasures,
    QaMetrics,
    QaParcels,
    QaReference,
    QaScans,
    QaVisits,
)
from bids_myelin.settings import RunSettings
from bids_myelin.surface.atlas import glasser
from bids_myelin.tables.spelling import label_key

log = logging.getLogger(__name__)

_LEAST_TYPICAL_SIMILARITY = 0.3


@dataclass(frozen=True)
class QaResult:
    """What QA found.

    `exclusions` has a row for each excluded visit, under its row number in the features, with
    ``participant_id``, ``session_id``, ``source`` (``user`` or ``scan_qa``) and ``reason``.
    `scanners` has each visit's, with serial numbers and the like, and is never written.
    `measures` has a row for each visit, as `scan_measures` gives them.
    """

    exclusions: pd.DataFrame
    summary: Quality
    tables: list[Table]
    maps: JudgedMaps
    scanners: list[Scanner]
    measures: pd.DataFrame


def run_qa(
    run: RunSettings, quality: QualitySettings, features: Features, sites: Sequence[str] = ()
) -> QaResult:
    """Judge every visit, blind to diagnosis.

    Parameters
    ----------
    run, quality
        Where MRIQC's results are, what to judge against, and the user's exclusions.
    features
        The visits and their parcel values.
    sites
        Each visit's site, in the order of `features`, with ``""`` where it is unknown.

    Returns
    -------
    QaResult
    """
    visits, parcels = features.visits, list(features.names)
    atlas = features.kind.atlas if features.kind else None
    ids = visit_ids(visits)
    _refuse_two_spellings(run, visits)
    decisions = Decisions()
    if quality.exclude:
        decisions = read_decisions(quality.exclude, visits, _absence_check(run))
    origins = read_origins(run, features)
    map_name, values, maps = _check_maps(run, quality, features, atlas)
    scan_qa = _check_scans(run, quality, visits, origins, is_ours=atlas is not None)
    scans = scan_qa.scans if scan_qa else None

    factors = sources.scanners(origins, scans)
    factors.insert(0, "site", np.array(sites, dtype=object) if sites else "")
    deviant = review.deviant_parcels(maps, values, parcels)
    engine = judge_checks(check_table([origin.checks for origin in origins]), factors)
    findings = review.review_scans(_together(scans, engine), len(visits)).join(
        review.review_maps(maps, values, deviant, factors)
    )
    table = ids.join([review.decide(visits, findings, decisions), factors])
    ranked, by_batch = review.worst_first(table), batches.describe_batches(factors, maps)
    tables = [
        QaVisits.of(ranked),
        QaParcels.of(_with_ids(ids, deviant)),
        QaReference(name=parcels, mean=maps.reference, spread=maps.spread),
        QaBatches.of(by_batch),
    ]
    if scan_qa:
        tables += [QaScans.of(_with_ids(ids, scan_qa.as_table())), QaMetrics.of(scan_qa.metrics)]
    if engine is not None:
        tables.append(QaEngine.of(_with_ids(ids, engine)))
    measures = scan_measures(origins, scans)
    if not measures.empty:
        tables.append(QaMeasures.of(ids.join(measures)))

    warnings = [
        *_map_warnings(quality, map_name, maps),
        *batches.level_warnings(by_batch, maps),
        *([*scan_qa.warnings, *_absent_scans(scan_qa, visits)] if scan_qa else []),
    ]
    if decisions.unused:
        warnings.append(f"The decisions name visits outside this run: {listing(decisions.unused)}.")
    summary = Quality(
        n_visits=len(visits),
        n_excluded=int(table["excluded"].sum()),
        n_flagged=int((table["flagged"] & ~table["excluded"]).sum()),
        map_qa=MapChecks(
            map=map_name,
            atlas=atlas,
            reference=quality.reference_map.name if quality.reference_map else "cohort",
            level="ratio" if maps.is_ratio else "offset",
        ),
        scan_qa=_scan_summary(run, scan_qa, engine),
        warnings=warnings,
    )
    _log(summary, ranked)
    exclusions = table.loc[table["excluded"], [*ids.columns, "source", "reason"]]
    people, sessions = (np.array(ids[column].tolist()) for column in ids)
    arrays = JudgedMaps(people, sessions, np.array(parcels), values.astype(np.float32))
    kinds = factors[list(KIND_FIELDS)].to_dict("records")
    scanners = [o.scanner | read_scanner(kind) for o, kind in zip(origins, kinds, strict=True)]
    return QaResult(exclusions, summary, tables, arrays, scanners, measures)


def _refuse_two_spellings(run: RunSettings, visits: Sequence[Visit]) -> None:
    """Tables take sub-1 and sub-001 for one person, who would then stand in two folds."""
    first: dict[tuple[str, ...], Path] = {}
    for visit in visits:
        for folder in (Path(visit.participant_id), visit.folder):
            if (other := first.setdefault(tuple(map(label_key, folder.parts)), folder)) != folder:
                raise DataError(
                    f"{run.output_dir} has both {other} and {folder}, which match the same rows of "
                    "every table. Remove one, and run the participant level again if need be."
                )


def _check_maps(
    run: RunSettings, quality: QualitySettings, features: Features, atlas: str | None
) -> tuple[str, Floats, MapQa]:
    visits, parcels = features.visits, features.names
    name, values = features.kind.map if features.kind else "features", features.values
    if atlas and name in MYELIN.maps:
        stored = sources.uncorrected_maps(run.output_dir, visits, atlas, parcels)
        name, values = stored or ("corrected", values)
    reference = None
    if quality.reference_map:
        parcellation = features.atlas or glasser()
        reference = read_reference_map(quality.reference_map, parcels, parcellation)
    return name, values, judge_maps(values, reference)


def _check_scans(
    run: RunSettings,
    quality: QualitySettings,
    visits: Sequence[Visit],
    origins: Sequence[sources.Origin],
    *,
    is_ours: bool,
) -> ScanQa | None:
    folder = mriqc_dir(run)
    is_asked = "mriqc" in run.derivatives or quality.mriqc_references or quality.webapi_url
    if not is_asked and not (is_ours and folder.is_dir()):
        return None
    scans = sources.visit_scans(folder, visits, origins)
    if len(scans):
        source = _reference_source(run, quality)
        return judge_scans(scans, source, may_exclude=quality.scan_exclusion)
    if is_asked:
        raise MissingInputError(
            f"{folder} has no MRIQC results for the T1w or T2w scans of these people (such as "
            f"{visits[0].name}). Give MRIQC's output folder as --derivatives mriqc=DIR."
        )
    return None


def _together(scans: pd.DataFrame | None, engine: pd.DataFrame | None) -> pd.DataFrame | None:
    """List the engine's verdict on a visit as if it were that on a third image."""
    if engine is None:
        return scans
    return pd.concat([scans, engine.assign(modality="engine", name="")], ignore_index=True)


def _reference_source(run: RunSettings, quality: QualitySettings) -> ReferenceSource | None:
    given = [read_reference(path) for path in quality.mriqc_references]

    def offer(protocol: Protocol) -> pd.DataFrame:
        if not quality.webapi_url:
            return pd.concat(given, ignore_index=True)
        # requests takes a while to import, and few runs need it.
        from bids_myelin.quality.webapi import fetch_reference

        cache_dir = run.output_dir / "sourcedata" / "mriqc-webapi"
        fetched = fetch_reference(quality.webapi_url, protocol, cache_dir)
        return pd.concat([*given, fetched], ignore_index=True)

    return offer if given or quality.webapi_url else None


def _absence_check(run: RunSettings) -> Callable[[Visit], bool]:
    """Make the test of whether the study has a visit, although it has no values in this run."""

    @cache
    def known() -> set[Visit]:
        visits = list_visits(run.bids_dir) + list_visits(run.output_dir)
        people = known_people(run.bids_dir, read_participants(run.bids_dir))
        people += (visit.subject for visit in visits)
        return set(map(visit_key, [*visits, *map(Visit, people)]))

    is_chosen = label_filter(run)
    return lambda visit: not is_chosen(visit) or visit_key(visit) in known()


def _with_ids(ids: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    rows = ids.iloc[table["visit"]].set_axis(table.index)
    return rows.join(table.drop(columns="visit"))


def _map_warnings(quality: QualitySettings, map_name: str, maps: MapQa) -> list[str]:
    warnings = []
    if map_name == "corrected":
        warnings.append(
            "Most visits have no uncorrected map, so map QA judged the _BC maps, which hide "
            "broad faults."
        )
    similarity = float(median(maps.similarity))
    if not quality.reference_map and len(maps.level) < LEAST_VISITS:
        warnings.append(f"Map QA needs {LEAST_VISITS} visits. With fewer, give --reference-map.")
    elif quality.reference_map and similarity < _LEAST_TYPICAL_SIMILARITY:
        warnings.append(
            f"The maps correlate with {quality.reference_map.name} at only r = {similarity:.2f} "
            "(median). Check that both show the same measure."
        )
    return warnings


def _absent_scans(scan_qa: ScanQa, visits: Sequence[Visit]) -> list[str]:
    warnings = []
    for modality in MODALITIES:
        found = set(scan_qa.scans.loc[scan_qa.scans["modality"] == modality, "visit"])
        if lacking := [visit.name for row, visit in enumerate(visits) if row not in found]:
            warnings.append(
                f"{len(lacking)} visits have no MRIQC result for their {modality}, which is "
                f"therefore unchecked: {listing(lacking, 5)}."
            )
    return warnings


def _scan_summary(
    run: RunSettings, scan_qa: ScanQa | None, engine: pd.DataFrame | None
) -> ScanChecks | None:
    def counted(table: pd.DataFrame | None) -> dict[str, int]:
        if table is None:
            return {}
        return {verdict: int((table["verdict"] == verdict).sum()) for verdict in review.VERDICTS}

    if not scan_qa and engine is None:
        return None
    folder = mriqc_dir(run)
    inside = folder.is_relative_to(run.output_dir)
    named = str(folder.relative_to(run.output_dir) if inside else folder.name)
    return ScanChecks(
        mriqc_dir=named if scan_qa else None,
        flag_iqrs=FLAG_IQRS,
        exclude_iqrs=EXCLUDE_IQRS,
        n_scans=counted(scan_qa.scans if scan_qa else None),
        references=scan_qa.references if scan_qa else [],
        n_by_engine=counted(engine),
    )


def _log(summary: Quality, table: pd.DataFrame) -> None:
    for warning in summary.warnings:
        log.warning("%s", warning)
    first = table[table["look_first"] & ~table["excluded"]]
    labels = (first["participant_id"] + "_" + first["session_id"]).str.rstrip("_")
    log.info(
        "QA of %d visits' %s: %d excluded, %d flagged in qa/visits.tsv.%s",
        summary.n_visits,
        "scans and maps" if summary.scan_qa else "maps (there are no MRIQC results)",
        summary.n_excluded,
        summary.n_flagged,
        f" Look first at {listing(labels, 5)}." if len(first) else "",
    )
