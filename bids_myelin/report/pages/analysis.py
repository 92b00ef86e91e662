"""The ``report.html`` of an analysis, a comparison, an applied model or quality checks alone."""

from typing import Any

from bids_myelin.messages import count
from bids_myelin.report.files import QA_PAGE, REPORT
from bids_myelin.report.page_parts.page import link, write_page
from bids_myelin.report.plots import context, features, performance
from bids_myelin.report.results import Results
from bids_myelin.report.sections import analysis_listings as listings
from bids_myelin.report.sections.effects import effects_listing, effects_sections
from bids_myelin.report.sections.filling import Sections, explored, fill
from bids_myelin.report.sections.gaps import gap_sections
from bids_myelin.report.sections.norms import norms_sections, own_maps
from bids_myelin.report.sections.people_behind import analysed_people
from bids_myelin.report.text.answer import Answer, answer, verdict
from bids_myelin.report.text.data_methods import what_was_measured
from bids_myelin.report.text.effects import effects_verdict
from bids_myelin.report.text.measures import difference_points, gain_points, gains_verdict
from bids_myelin.report.text.methods import methods
from bids_myelin.report.text.rules import checklist
from bids_myelin.results.findings import (
    Applied,
    Checked,
    Compared,
    Contrasted,
    Fitted,
    Normed,
    Scored,
)
from bids_myelin.results.tables import Clinical, Gains, GroupDifferences, PerformanceClinical


def write_result_report(results: Results) -> None:
    """Report on one target and model, or on norms alone."""
    if isinstance(results.findings, Normed):
        title = "Each person against the norms"
        _write(results, title, answer(results), {})
        return
    if isinstance(results.findings, Contrasted):
        measured = results.measured and f" in {results.measured}"
        title = f"Where the {results.unit}s differ{measured} with {results.target}"
        sections: Sections = {
            **effects_sections(results),
            "Excluded": ([], [listings.excluded_parcels(results)]),
        }
        _write(results, title, answer(results), sections)
        return
    is_scored = isinstance(results.findings, Scored)
    sections = (
        _sections(results) if is_scored else {"Predictions": ([], [listings.people(results)])}
    )
    title = f"Prediction of {results.target}{results.measured and f' from {results.measured}'}"
    _write(results, title, answer(results), sections)


def _sections(results: Results) -> Sections:
    title = "Group differences" if results.levels else "Associations with the target"
    follow_ups = [
        None if results.differences else effects_listing(results, GroupDifferences, title),
        listings.clinical(results, Clinical, "Clinical scores against the features"),
        listings.clinical(results, PerformanceClinical, "Clinical scores against performance"),
    ]
    return {
        **gap_sections(results),
        **effects_sections(results),
        "Performance": (performance.PLOTTERS, [listings.scores(results), listings.people(results)]),
        "Variables": (
            features.plotters(results),
            [listings.features(results), listings.excluded_parcels(results)],
        ),
        "Confounds, subgroups and sample size": (context.PLOTTERS, [listings.confounds(results)]),
        "Follow-ups": ([], follow_ups),
    }


def write_comparison_report(results: Results, compared: Compared) -> None:
    """Set several results side by side, with a link to each one's report."""
    parts, names = results.parts, [row.name for row in compared.results]
    is_predicted = isinstance(parts[0].findings, Fitted)
    verdicts = list(map(verdict if is_predicted else effects_verdict, parts))
    tones = [tone for tone, _ in verdicts]
    tone: str = next(tone for tone in ("yes", "no", "untested") if tone in tones)
    links = [
        (name, link(part.folder / REPORT, results.folder), text)
        for name, part, (_, text) in zip(names, parts, verdicts, strict=True)
    ]
    found = f"{tones.count('yes')} of {len(parts)}"
    kinds = "measures and targets" if results.measured else "targets"
    headline = f"{found} {kinds} go with some {parts[0].unit}, after correction."
    if is_predicted:
        headline = f"{found} results beat chance, after correction."
    if tone == "untested":
        headline = f"None of these {len(parts)} results has an adequate test against chance."
    if not is_predicted:
        _write(results, f"Several {kinds}", Answer(tone, headline, {}), {}, parts=links)
        return
    caution = {"Limits": "The best of several scores flatters its model. Report them all."}
    listed = [listings.gains(results), listings.comparison(results)]
    sections: Sections = {"Comparison": ([context.gains, context.comparison], listed)}
    if gains := results.table(Gains):
        tone, headline = gains_verdict(results, gains)
    opening = Answer(tone, headline, (gain_points(gains) or difference_points(results)) | caution)
    _write(results, "Several predictions", opening, sections, parts=links)


def write_checks_report(results: Results, checked: Checked) -> None:
    """Report on a run that predicted nothing."""
    run, qa, excluded = results.run, results.run.qa, checked.excluded_parcels
    points = {
        "Visits": f"{qa.n_excluded:,} excluded, and {qa.n_flagged:,} more flagged.",
        f"{results.unit.capitalize()}s": f"{len(excluded):,} of {run.features.n:,} would "
        "be excluded from an analysis.",
        "Prediction": "None was made, since no target was named.",
    }
    headline = f"Quality was checked for {count(qa.n_visits, 'visit')}."
    opening = Answer("untested", headline, points)
    _write(results, "Quality checks", opening, {})


def _write(results: Results, title: str, opening: Answer, sections: Sections, **more: Any) -> None:
    run, findings = results.run, results.findings
    notes = findings.notes if isinstance(findings, Fitted | Contrasted | Applied | Normed) else []
    filled, failures = fill(results, {**sections, **norms_sections(results)})
    is_part = results.folder != results.top
    data = {"Measured": what_was_measured(results), "Found in the data": " ".join(run.structure)}
    opening = opening._replace(points={k: v for k, v in data.items() if v} | opening.points)
    content = {
        "title": title,
        "name": f"{run.name} / {results.folder.name}" if is_part else run.name,
        "answer": opening,
        "warnings": list(dict.fromkeys([*failures, *run.warnings, *notes])),
        "qa": run.qa,
        "qa_link": link(results.top / QA_PAGE, results.folder),
        "overview_link": f"../{REPORT}" if is_part else "",
        "flow": run.flow,
        "n_analysed": None if isinstance(findings, Compared) else findings.n_people,
        "left_out": listings.left_out(results),
        "sections": filled,
        "settings": listings.settings(results),
        **explored(results, filled, results.atlas, analysed_people),
        "own_maps": own_maps(results),
        "rules": checklist(results),
        "methods": methods(results),
        "parts": [],
    }
    write_page(results.folder / REPORT, "analysis.html", **content | more)
