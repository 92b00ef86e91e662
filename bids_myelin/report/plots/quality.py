"""Figures of the cohort's quality. None of them knows anyone's diagnosis."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch

from bids_myelin.dataset.measures import MEASURE_OF, MYELIN
from bids_myelin.messages import count
from bids_myelin.quality.metrics import ENGINE_JUDGED, JUDGED, Judged
from bids_myelin.report import words
from bids_myelin.report.drawing.colours import BLUE, GREY, INK, LIGHT_GREY, ORANGE, VERMILION, Scale
from bids_myelin.report.drawing.figures import (
    GUIDE,
    MOST_VECTOR_POINTS,
    PAGE,
    Plot,
    legend_above,
    new_axes,
    new_figure,
    short,
)
from bids_myelin.report.plots.features import cortex_axes
from bids_myelin.report.results import Results
from bids_myelin.results import tables
from bids_myelin.results.columns import Table
from bids_myelin.results.findings import Checked, Normed
from bids_myelin.results.run import ScanChecks

_LONGEST_NAME = 80  # letters
_MOST_NAMED = 20
_MOST_BATCHES = 60
_METRIC_REACH = 8


def reference(results: Results) -> Plot | None:
    """The map that everyone is compared with."""
    if not results.qa_atlas:
        return None
    table, source = results.needed(tables.QaReference), results.run.qa.map_qa.reference
    mean = table.mean
    axes = cortex_axes(results.qa_atlas, table.name, mean, Scale.covering(mean), "Parcel mean")
    caption = words.sentences(
        "The cohort's median map." if source == "cohort" else f"The map in {source}.",
        "Colours span its 2nd to 98th percentile.",
        MEASURE_OF.get(results.run.qa.map_qa.map, MYELIN).looks,
        "A fault that everyone shares shows only here.",
    )
    return Plot("qa_reference", "The reference map", caption, axes, table)


def maps(results: Results) -> Plot | None:
    """Every visit's two map scores."""
    table = results.needed(tables.QaVisits)
    x, y, flagged = table.similarity, table.deviation, table.map_flags != ""
    if not np.isfinite(x + y).any():
        return None
    axes = new_axes(2.4, PAGE)
    style = _points(len(x))
    plain = axes.plot(x[~flagged], y[~flagged], "o", color=BLUE, alpha=0.5, **style)[0]
    marked = axes.plot(x[flagged], y[flagged], "^", color=VERMILION, markersize=5, **style)[0]
    axes.set(xlabel="Similarity to the reference (r)", ylabel="Deviation (SD)", ylim=(0, None))
    legend_above(axes, {"Not flagged": plain, f"Map flagged ({flagged.sum():,})": marked})
    caption = (
        f"One point for each visit. Deviation is the mean distance of its worst 2% of "
        f"{results.unit}s from the reference, and finds local faults that a correlation misses."
    )
    data = table.only("participant_id", "session_id", "similarity", "deviation", "map_flags")
    return Plot("qa_maps", "Maps against the reference", caption, axes, data)


def findings(parcel_qa: tables.ParcelQa) -> np.ndarray:
    """Give what is wrong with each parcel. Whether the target explains it would unblind."""
    reasons = parcel_qa.reason
    is_spared = (reasons != "") & ~parcel_qa.excluded
    return np.where(is_spared, "outlying coefficient of variation", reasons)


def variation(results: Results) -> Plot | None:
    """Each parcel's coefficient of variation, as in the protocol's Figure 1."""
    table = results.parts[0].table(tables.ParcelQa)
    if not table or not np.isfinite(cv := table.cv).any():
        return None
    table = table.lowest(cv, int(np.isfinite(cv).sum()))
    axes, cv, place = new_axes(2.9, PAGE), table.cv, np.arange(1, table.n_rows + 1)
    out, is_tested = findings(table) != "", np.isfinite(table.statistic).any()
    style = _points(len(cv))
    kept = axes.plot(place[~out], cv[~out], "o", color=BLUE, markersize=3, alpha=0.7, **style)[0]
    marked = axes.plot(place[out], cv[out], "^", color=VERMILION, markersize=5.5, **style)[0]
    named = np.flatnonzero(out & (cv >= np.median(cv)))[::-1][:_MOST_NAMED]
    for line, row in enumerate(named):
        name = short(results.parts[0].named(table.name[row]), _LONGEST_NAME)
        y = 0.95 - line * min(0.08, 0.9 / len(named))
        axes.text(1.03, y, name, transform=axes.transAxes, va="center", fontsize=6.5)
        ends = (place[row], cv[row]), (1.025, y), axes.transData, axes.transAxes
        axes.add_artist(ConnectionPatch(*ends, color=GREY, linewidth=0.4, in_layout=False))
    order = f"{results.unit.capitalize()}s, from the least to the most variable"
    axes.set(xlabel=order, ylabel="SD / |mean|", ylim=(0, None))
    legend_above(axes, {f"Usual ({(~out).sum():,})": kept, f"Flagged ({out.sum():,})": marked})
    is_in_fold = (
        is_tested and not isinstance(results.findings, Checked | Normed) and not results.is_protocol
    )
    caption = words.sentences(
        f"Each {results.unit}'s variation between the visits that remain after exclusions.",
        "Outliers are by Rosner's test." if is_tested else "Rosner's test was not run.",
        "The analysis excludes those flagged unless its target explains their variation, and "
        "repeats the test inside each training set."
        if is_in_fold
        else bool(out.any()) and "Those flagged are excluded.",
    )
    data = table.only("name", "mean", "sd", "cv") | {"flagged": out}
    return Plot("qa_variation", "Coefficient of variation", caption, axes, data)


def metrics(results: Results) -> Plot | None:
    """Each scan's judged metrics, in interquartile ranges of its reference."""
    scans, limits = results.table(tables.QaScans), results.run.qa.scan_qa
    if not scans or not limits:
        return None
    parts = {each: scans.take(scans.modality == each) for each in sorted(set(scans.modality))}
    titled = {f"{each}: {count(part.n_rows, 'scan')}": part for each, part in parts.items()}
    caption = (
        "One point for each scan, with worse to the right for every metric. Points beyond the "
        "axis sit at its ends. Only a matched reference can exclude a scan."
    )
    data = scans.only("name", "modality", "verdict", *(f"{name}_iqrs" for name in JUDGED))
    axes = _distances(titled, JUDGED, limits)
    return Plot("qa_metrics", "MRIQC's metrics against their reference", caption, axes, data)


def engine(results: Results) -> Plot | None:
    """The built-in engine's checks of each visit, in interquartile ranges of its peers'."""
    table, limits = results.table(tables.QaEngine), results.run.qa.scan_qa
    if not table or not limits or not np.isfinite(table.numbers("worst_iqrs")).any():
        return None
    caption = (
        "One point for each visit, with worse to the right for every check. The reference is the "
        "visits of the same site and scanner, or else the cohort. These checks exclude nobody."
    )
    known = (name for name in ENGINE_JUDGED if np.isfinite(table.numbers(f"{name}_iqrs")).any())
    judged = {name: ENGINE_JUDGED[name] for name in known}
    axes = _distances({count(table.n_rows, "visit"): table}, judged, limits)
    return Plot("qa_engine", "The engine's checks against the cohort", caption, axes, table)


def _distances(
    parts: Mapping[str, Table], judged: Mapping[str, Judged], limits: ScanChecks
) -> Axes:
    """Draw a panel of each table's ``<metric>_iqrs``, and give the first."""
    figure, rng = new_figure(3.2, PAGE), np.random.default_rng(0)
    panels = figure.subplots(1, len(parts), sharey=True, squeeze=False)[0]
    flag, fail = limits.flag_iqrs, limits.exclude_iqrs
    kinds = {
        "Within the limits": (-np.inf, flag, BLUE, "o"),
        f"Worse by {flag:g} IQR": (flag, fail, ORANGE, "s"),
        f"Worse by {fail:g} IQR": (fail, np.inf, VERMILION, "^"),
    }
    entries = {}
    for axes, (title, part) in zip(panels, parts.items(), strict=True):
        worse = np.array(
            [part.numbers(f"{name}_iqrs") * each.worse for name, each in judged.items()]
        )
        rows = np.arange(len(judged))[:, None] + rng.uniform(-0.28, 0.28, worse.shape)
        style = _points(worse.size) | {"markersize": 3.6}
        for label, (low, high, colour, marker) in kinds.items():
            own = (worse > low) & (worse <= high)
            x = worse[own].clip(-_METRIC_REACH / 2, _METRIC_REACH)
            entries[label] = axes.plot(x, rows[own], marker, color=colour, alpha=0.75, **style)[0]
        axes.axvline(0, color=LIGHT_GREY, linewidth=0.8, zorder=1)
        axes.axvline(flag, **GUIDE)
        axes.axvline(fail, **GUIDE | {"color": INK})
        axes.set(title=title)
        axes.set(xlabel="IQRs worse than the reference's median")
        axes.set_xlim(-_METRIC_REACH / 2 - 0.3, _METRIC_REACH + 0.3)
    panels[0].set_yticks(range(len(judged)), [f"{name}\n{j.shows}" for name, j in judged.items()])
    panels[0].set_ylim(len(judged) - 0.5, -0.5)
    legend_above(panels[0], entries, 3)
    return panels[0]


def batches(results: Results) -> Plot | None:
    """The overall level of the values at each site and scanner."""
    if not (whole := results.table(tables.QaBatches)):
        return None
    table = whole.largest(whole.n, _MOST_BATCHES)
    is_ratio = results.run.qa.map_qa.level == "ratio"
    axes, rows = new_axes(max(1.5, 0.6 + 0.16 * table.n_rows), PAGE), np.arange(table.n_rows)
    axes.hlines(rows, table.level_q1, table.level_q3, color=BLUE)
    axes.plot(table.level, rows, "o", color=BLUE)
    axes.axvline(1 if is_ratio else 0, **GUIDE)
    named = zip(table.factor, table.batch, table.n, strict=True)
    axes.set_yticks(rows, [f"{factor}: {short(batch)} ({n:,.0f})" for factor, batch, n in named])
    relation = "as a multiple of" if is_ratio else "minus"
    axes.set(xlabel=f"Overall level, {relation} the reference", ylim=(len(rows) - 0.5, -0.5))
    caption = words.sentences(
        "The median and quartiles of the visits (their number in brackets). A difference in level",
        "can pass for a group difference unless the analysis allows for site and scanner.",
        whole.n_rows > table.n_rows and f"These are the {table.n_rows} largest of {whole.n_rows}.",
    )
    return Plot("qa_batches", "Overall level of the values", caption, axes, whole)


def _points(n: int) -> dict[str, Any]:
    return {"markeredgewidth": 0, "rasterized": n > MOST_VECTOR_POINTS}
