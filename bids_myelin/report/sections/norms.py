"""The sections of a report on norms, and the data from which a browser draws each person's map."""

from typing import Any

import numpy as np

from bids_myelin.report import words
from bids_myelin.report.drawing.colours import BLUE_RED, Scale
from bids_myelin.report.drawing.embedding import encoded, packed
from bids_myelin.report.page_parts.listing import Column, Listing, tabulate
from bids_myelin.report.plots.norms import norms_plotters
from bids_myelin.report.results import Results
from bids_myelin.report.sections.analysis_listings import cut
from bids_myelin.report.sections.filling import Sections
from bids_myelin.report.words import decimal, number, percent, signed
from bids_myelin.results import tables
from bids_myelin.results.findings import EXTREME_Z

_MOST_ROWS = 400
# These come to about 1.6 MB of a page, and to 2,000 scans of Glasser's parcels.
_MOST_CELLS, _MOST_MAPS = 750_000, 2000
_SCALE = Scale(-4, 4, BLUE_RED)
_STEPS_PER_Z, _NO_VALUE = 100, -(2**15)  # of the whole numbers that stand for z


def norms_sections(results: Results) -> Sections:
    """List the figures and tables, of which a run without norms has none."""
    if not results.norms:
        return {}
    listings = [_groups(results), _regions(results), _people(results), _fit(results)]
    return {"Norms": (norms_plotters(results), listings)}


def own_maps(results: Results) -> dict[str, Any] | None:
    """Give the data of ``scripts/own_maps.js``: the z scores of the most extreme scans."""
    if not results.norms:
        return None
    people = results.needed(tables.DeviatingPeople)
    n_scored = int((people.withheld == "").sum())
    room = min(_MOST_MAPS, _MOST_CELLS // results.run.features.n, n_scored)
    rows = np.argsort(-people.share_extreme, kind="stable")[:room]
    if not (table := results.rows_of(tables.Deviations, set(rows.tolist()))):
        return None
    names, shown = [name for name in table if name not in table.declared], people.take(rows)
    z = np.column_stack([table.numbers(name) for name in names])[rows.argsort().argsort()]
    codes = np.nan_to_num(np.round(z.clip(-99, 99) * _STEPS_PER_Z), nan=_NO_VALUE)
    labels = zip(shown.visit_names(), shown.group, shown.n_low, shown.n_high, strict=True)
    return {
        "labels": [
            f"{visit} ({group or 'no group'}): {low:.0f} low, {high:.0f} high"
            for visit, group, low, high in labels
        ],
        "nScored": n_scored,
        "names": names,
        "codes": packed(codes.astype("<i2").tobytes()),
        "stepsPerZ": _STEPS_PER_Z,
        "noValue": _NO_VALUE,
        "extreme": EXTREME_Z,
        "scale": _SCALE._asdict() | {"ticks": _SCALE.ticks},
        "palette": encoded(_SCALE.palette.tobytes()),
    }


def _groups(results: Results) -> Listing:
    groups = results.normed.groups
    return tabulate(
        "Extreme values in each group",
        "The norms expect 2.5% of values to be low, 2.5% high, and 0.27% beyond a z of 3. The p "
        "value is for more extreme values than the reference people have.",
        Column("Group", [each.name for each in groups]),
        Column("People", [each.n_people for each in groups], number),
        Column("Low", [each.share_low for each in groups], percent),
        Column("High", [each.share_high for each in groups], percent),
        Column("Beyond 3", [each.share_far for each in groups], "{:.2%}".format),
        Column("p", [each.p_value for each in groups], number),
    )


def _regions(results: Results) -> Listing | None:
    if not (whole := results.table(tables.Extremes)):
        return None
    table = whole.take(whole.strongest()[:_MOST_ROWS])
    return tabulate(
        f"Extreme values in each {results.unit}",
        words.sentences("The p values are one-sided and family-wise.", cut(table, whole)),
        Column(results.unit.capitalize(), table.name, names_regions=True),
        Column("Group", table.group),
        Column("Mean z", table.mean_z, signed),
        Column("Low", table.share_low, percent),
        Column("p, low", table.p_low, number),
        Column("High", table.share_high, percent),
        Column("p, high", table.p_high, number),
        file=whole.file,
    )


def _people(results: Results) -> Listing:
    whole = results.needed(tables.DeviatingPeople)
    table = whole.lowest(np.nan_to_num(-whole.share_extreme, nan=-2), _MOST_ROWS)
    return tabulate(
        "Extreme values in each person",
        words.sentences(f"Low and high count {results.unit}s.", cut(table, whole)),
        Column("Visit", table.visit_names()),
        Column("Group", table.group),
        Column("Low", table.n_low, number),
        Column("High", table.n_high, number),
        Column("Mean z", table.mean_z, signed),
        Column("Farthest out", table.farthest),
        Column("Its z", table.farthest_z, signed),
        Column("Why there are no z scores", table.withheld),
        file=whole.file,
    )


def _fit(results: Results) -> Listing | None:
    if not (whole := results.table(tables.NormsFit)):
        return None
    table = whole.lowest(-np.abs(whole.sd_z - 1), _MOST_ROWS)
    return tabulate(
        f"The fit of each {results.unit}'s norms",
        words.sentences(
            "In held-out reference people. MSLL is the log loss less that of one normal curve for "
            "everyone, so lower is better.",
            cut(table, whole),
        ),
        Column(results.unit.capitalize(), table.name, names_regions=True),
        Column("R²", table.r2, decimal),
        Column("MSLL", table.msll, decimal),
        Column("SD of z", table.sd_z, decimal),
        Column("Skewness", table.skewness, signed),
        Column("Excess kurtosis", table.excess_kurtosis, signed),
        Column("Extreme", table.share_extreme, percent),
        file=whole.file,
    )
