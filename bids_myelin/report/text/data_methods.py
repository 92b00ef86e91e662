"""The part of the methods text that covers the data and their checks."""

from pathlib import PurePath
from string import digits

from bids_myelin.dataset.measures import MEASURE_OF, MYELIN
from bids_myelin.messages import count, listing, series
from bids_myelin.report import words
from bids_myelin.report.results import Results
from bids_myelin.report.text import maps
from bids_myelin.report.text.references import Citations
from bids_myelin.report.text.sources import made_with, source_name
from bids_myelin.report.words import sentences
from bids_myelin.results import tables
from bids_myelin.results.findings import Checked
from bids_myelin.results.run import FeatureSource

_ATLAS_WORKS = {"Glasser": "glasser2016", "Desikan": "desikan2006", "Schaefer": "schaefer2018"}
_VISITS = {
    "first": "Each person's first eligible visit was used.",
    "last": "Each person's last eligible visit was used.",
    "change": "The features were each person's last eligible visit minus their first.",
}


def what_was_measured(results: Results) -> str:
    """Say in a sentence for each measure which map it is, and from which source."""
    features = results.run.features
    return sentences(
        *(_in_short(name or features.name, own) for name, own in features.each.items()),
        results.differences and results.contrasts.vertices and "Each vertex was tested too.",
        results.predicts_from_vertices and "Predictions are from the vertices, not the parcels.",
    )


def _in_short(name: str | None, features: FeatureSource) -> str:
    if not (kind := features.map_kind):
        what = f"Values of {name}" if name else "Values"
        return f"{what} for {_regions(features)}, from a table that was made elsewhere."
    what = MEASURE_OF[kind.map].description.capitalize()
    if kind.map in MYELIN.maps:
        what = "Cortical T1w/T2w, an indirect index of myelin"
    source = f"the {words.MAPS[kind.map]} from {source_name(kind)}"
    return f"{what}: {source}, averaged in {_regions(features)}."


def _regions(features: FeatureSource) -> str:
    if features.atlas:
        return f"{count(features.n, 'parcel')} of the {features.atlas} atlas"
    return count(features.n, "feature")


def describe_data(results: Results, cite: Citations) -> str:
    """Say what the features are, and how they were made."""
    features, settings = results.run.features, results.settings
    start = f"Data were analysed with bids-myelin {results.run.versions['bids-myelin']}."
    sources = (_describe_source(results, name, each, cite) for name, each in features.each.items())
    sessions = series(settings.session_label)
    is_change = settings.visits == "change"
    others = [*settings.covariates, *settings.confounds, *settings.clinical, settings.by]
    at_first = is_change and series(dict.fromkeys(filter(None, others)))
    return sentences(
        start,
        *sources,
        sessions and f"Only visits labelled {sessions} were considered.",
        _VISITS.get(settings.visits or ""),
        at_first and f"Values of {at_first} were those of the first visit.",
        is_change and results.levels and "Each class was that of the last visit.",
    )


def _describe_source(results: Results, name: str, features: FeatureSource, cite: Citations) -> str:
    kind, atlas, measure = features.map_kind, features.atlas, name or features.name or ""
    regions = _regions(features)
    if work := _ATLAS_WORKS.get((atlas or "").rstrip(digits)):
        regions += f" {cite(work)}"
    if not kind:
        given = results.settings.features
        paths = [given] if isinstance(given, str) else given or []
        held = results.settings.measure_names if measure else [""] * len(paths)
        names = [PurePath(p).name for p, own in zip(paths, held, strict=True) if own == measure]
        tables = f"the tables {listing(names, 4)}" if names[1:] else f"the table {listing(names)}"
        return f"The input{measure and f' for {measure}'} was {regions}, from {tables}."
    measured = MEASURE_OF[kind.map].description
    if kind.map in MYELIN.maps:
        measured = f"the cortical {measured} {cite('glasser2011')}"
    return sentences(
        f"Maps of {measured} were made with {made_with(kind, features.engine_versions, cite)}",
        f"The {words.MAPS[kind.map]} was averaged in {regions}, weighted by vertex area",
        f"({kind.weights}).",
        maps.correction(kind.map, kind.bias_correction),
        kind.relative and "Values were divided by each person's cortical median.",
    )


def describe_quality(results: Results, cite: Citations) -> str:
    """Say how scans and maps were checked, and who was excluded."""
    run = results.run
    lost = {step.step: step.n_left_out for step in run.flow}
    scan_qa, visits = run.qa.scan_qa, results.needed(tables.QaVisits)
    scans = ""
    if scan_qa and scan_qa.mriqc_dir:
        is_matched = {reference.kind == "matched" for reference in scan_qa.references}
        peers = {True: "a reference matched on acquisition", False: "the cohort"}
        may_exclude = True in is_matched and results.settings.scan_exclusion
        n_kept = int(((visits.scan_verdict == "fail") & ~visits.excluded).sum())
        scans = sentences(
            f"Image quality metrics from MRIQC {cite('esteban2017')} were compared with",
            ", or else ".join(peers[each] for each in sorted(is_matched, reverse=True)) + ".",
            f"Scans worse than the median by {scan_qa.flag_iqrs:g} interquartile ranges were",
            f"flagged, and those worse than a matched reference by {scan_qa.exclude_iqrs:g} "
            f"were excluded ({count(lost.get('scan_qa', 0), 'visit')})."
            if may_exclude
            else "flagged; none was excluded automatically.",
            n_kept and f"The investigators kept {count(n_kept, 'visit')} that failed.",
        )
    if scan_qa and (by_engine := scan_qa.n_by_engine):
        scans = sentences(
            scans,
            "The engine's measures of each pair of scans, such as blur, contrast and fit, were",
            "compared with fixed ranges and, where ten visits had them, with the cohort. This",
            f"flagged {by_engine['flag']:,} of {sum(by_engine.values()):,} for review, and",
            "excluded none.",
        )
    is_cohort = run.qa.map_qa.reference == "cohort"
    n_flagged = int((visits.map_flags != "").sum())
    return sentences(
        scans,
        any(map(words.is_known, visits.deviation))
        and f"Each visit's {results.unit} values were compared automatically with "
        f"{'the cohort median' if is_cohort else 'a reference map'}, which flagged "
        f"{n_flagged:,} of {visits.n_rows:,} for review.",
        "user" in lost and f"The investigators excluded {count(lost['user'], 'visit')}.",
        results.settings.select
        and f"Only people with {series(results.settings.select)} were analysed.",
    )


def describe_parcel_qa(results: Results, cite: Citations, where: str) -> str:
    """Say `where` outlying parcels were sought, if they were."""
    table = results.needed(tables.ParcelQa)
    if not any(map(words.is_known, table.statistic)):
        return ""
    on_log = "the log of " if results.settings.parcel_qa == "rosner-log" else ""
    n = sum(reason.startswith("outlying") for reason in table.reason)
    is_blind = results.is_protocol or isinstance(results.findings, Checked)
    unless = "" if is_blind else ", unless the target explained their variation"
    return (
        f"{where}, Rosner's test {cite('rosner1975')} on {on_log}the coefficient of variation "
        f"was used to exclude outlying {results.unit}s ({n or 'none'} in the whole sample)"
        f"{unless}."
    )
