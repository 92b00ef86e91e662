"""The section on everyone's predictions, when some people alone trained the models."""

from functools import partial

import numpy as np

from bids_myelin.report.page_parts.listing import Column, Listing, tabulate
from bids_myelin.report.plots import gaps
from bids_myelin.report.results import Results
from bids_myelin.report.sections import analysis_listings as listings
from bids_myelin.report.sections.filling import Sections
from bids_myelin.report.words import decimal, intervals, number, percent
from bids_myelin.results import tables


def gap_sections(results: Results) -> Sections:
    """Give the section, or none if everyone trained the models."""
    if not (table := results.table(tables.Everyone)):
        return {}
    shown = table.take(slice(listings.MOST_PEOPLE))
    everyone = tabulate(
        "Everyone",
        listings.cut(shown, table),
        Column("Visit", shown.visit_names()),
        Column("Group", shown.group),
        Column("In training", np.where(shown.in_training, "yes", "no")),
        *listings.prediction_columns(shown, results.levels),
        file=table.file,
    )
    made = [_differences(results), _groups(results), everyone]
    return {"Groups and people": ([gaps.gaps, gaps.by_group], made)}


def _differences(results: Results) -> Listing | None:
    if not (table := results.table(tables.GapDifferences)):
        return None
    ends = partial(intervals, in_units=True)
    return tabulate(
        "The corrected gap between groups",
        f"Each group minus its reference, at the same true {results.target}, among the people "
        "in the range that the two share.",
        Column("Group", table.group),
        Column("Reference", table.reference),
        Column("People", table.n_group, number),
        Column("Reference people", table.n_reference, number),
        Column("Range", ends(table.range_low, table.range_high)),
        Column("Difference", table.difference, number),
        Column("95% interval", ends(table.difference_low, table.difference_high)),
        Column("Cohen's d", table.d, decimal),
        Column("p", table.p, number),
        Column("Corrected p", table.p_fwer, number),
        file=table.file,
    )


def _groups(results: Results) -> Listing:
    table = results.needed(tables.Groups)
    note = "Accuracy is of those whose class the models know."
    if not results.levels:
        note = (
            f"Each r is a correlation with true {results.target}. The correction is fitted to the "
            "training people, so their corrected gaps have no mean and no trend by design."
        )
    return tabulate(
        "Each group's means",
        note,
        Column("Group", [name or gaps.NO_GROUP for name in table.group]),
        Column("People", table.n_people, number),
        Column("In training", table.n_training, number),
        Column("Withheld", table.n_withheld, number),
        Column("Accuracy", table.accuracy, percent),
        *listings.probability_columns(table, results.levels),
        Column("True", table.observed, number),
        Column("Absolute error", table.mae, number),
        Column("Inside their interval", table.coverage, percent),
        Column("Gap", table.gap, number),
        Column("Its r", table.r_gap, decimal),
        Column("Corrected gap", table.corrected_gap.round(8), number),
        Column("Its r, corrected", table.r_corrected_gap, decimal),
        file=table.file,
    )
