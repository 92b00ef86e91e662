"""The page on which a reviewer judges everyone's quality, blind to diagnosis."""

from bids_myelin.dataset.derivatives.names import group_options_path
from bids_myelin.report import words
from bids_myelin.report.files import QA_PAGE
from bids_myelin.report.page_parts.listing import Column, Listing, tabulate
from bids_myelin.report.page_parts.page import write_page
from bids_myelin.report.plots import quality
from bids_myelin.report.results import Results
from bids_myelin.report.sections.filling import Sections, explored, fill
from bids_myelin.report.sections.gallery import gallery
from bids_myelin.report.sections.people_behind import judged_people
from bids_myelin.report.words import decimal, number
from bids_myelin.results import tables

_JUDGED_MAPS = {
    "corrected": "bias-corrected T1w/T2w map, which hides broad faults",
    "features": "feature table",
    **words.MAPS,
}
_REFERENCE_KINDS = {
    "matched": "matched scans from elsewhere",
    "cohort_protocol": "the cohort's scans of this protocol",
    "cohort": "the cohort's scans",
}


def write_qa_page(results: Results) -> None:
    """Write ``qa.html``. It shows nothing of the target, the flow or the run's other warnings."""
    qa, units = results.run.qa, f"{results.unit.capitalize()}s"
    sections: Sections = {
        "Maps": ([quality.reference, quality.maps], []),
        "Scans": ([quality.engine, quality.metrics], [_references(results)]),
        units: ([quality.variation], [_unusual_parcels(results)]),
        "Sites and scanners": ([quality.batches], [_batches(results)]),
    }
    filled, failures = fill(results, sections)
    write_page(
        results.folder / QA_PAGE,
        "qa.html",
        title="Cohort quality",
        name=results.run.name,
        folder=results.top.name,
        can_rerun=group_options_path(results.output_dir, results.top.name).exists(),
        qa=qa,
        unit=results.unit,
        judged=_JUDGED_MAPS[qa.map_qa.map],
        warnings=[*failures, *qa.warnings],
        sections=filled,
        **explored(results, filled, results.qa_atlas, judged_people),
        gallery=gallery(results),
    )


def _references(results: Results) -> Listing | None:
    if not (scan_qa := results.run.qa.scan_qa) or not (rows := scan_qa.references):
        return None
    return tabulate(
        "References",
        "",
        Column("Protocol", [row.protocol for row in rows]),
        Column("Scans", [row.n_scans for row in rows], number),
        Column("Compared with", [_REFERENCE_KINDS[row.kind] for row in rows]),
        Column("Reference scans", [row.n_reference for row in rows], number),
        Column("Why unmatched", [row.why_unmatched or "" for row in rows]),
    )


def _unusual_parcels(results: Results) -> Listing | None:
    whole = results.parts[0].table(tables.ParcelQa)
    if not whole or not (table := whole.take(quality.findings(whole) != "")).n_rows:
        return None
    table = table.lowest(-table.cv)
    return tabulate(
        f"Flagged {results.unit}s",
        "",
        Column("Name", table.name, names_regions=True),
        Column("Reason", quality.findings(table)),
        Column("SD / |mean|", table.cv, number),
        Column("Rosner's statistic", table.statistic, decimal),
        Column("Critical value", table.critical_value, decimal),
    )


def _batches(results: Results) -> Listing | None:
    if not (table := results.table(tables.QaBatches)):
        return None
    return tabulate(
        "Each site and scanner",
        "Medians over visits. The pattern shift is how far the typical map lies from the "
        "reference, in SD, once its level is taken out; it is larger by chance in a small batch.",
        Column("Factor", table.factor),
        Column("Batch", table.batch),
        Column("Visits", table.n, number),
        Column("Level", table.level, decimal),
        Column("Similarity", table.similarity, decimal),
        Column("Deviation", table.deviation, decimal),
        Column("Pattern shift", table.pattern_shift, decimal),
    )
