"""All the pages of one run of the group level."""

from pathlib import Path

from bids_myelin.report.pages import analysis
from bids_myelin.report.pages.qa import write_qa_page
from bids_myelin.report.results import Results
from bids_myelin.results.findings import Checked, Compared


def write_group_reports(folder: Path) -> None:
    """Draw ``report.html``, ``qa.html`` and ``figures/`` from the results alone.

    Parameters
    ----------
    folder
        ``OUT/group/<name>``, which holds the results and takes the pages.
    """
    results = Results.read(folder)
    write_qa_page(results)
    if isinstance(results.findings, Checked):
        analysis.write_checks_report(results, results.findings)
        return
    for part in results.parts:
        analysis.write_result_report(part)
    if isinstance(results.findings, Compared):
        analysis.write_comparison_report(results, results.findings)
