"""Figures of norms: centile curves, extreme values by person and by place, and their fit."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bids_myelin.messages import series
from bids_myelin.report.drawing.colours import CATEGORIES, GREY, INK, WHITE_ORANGE, Scale
from bids_myelin.report.drawing.figures import (
    GUIDE,
    MOST_VECTOR_POINTS,
    PAGE,
    Plot,
    Plotter,
    legend_above,
    new_axes,
    new_figure,
    region_title,
    short,
)
from bids_myelin.report.plots.features import MOST_CLASSES, cortex_axes
from bids_myelin.report.results import Results
from bids_myelin.report.words import LEVEL, number, sentences
from bids_myelin.results import tables
from bids_myelin.results.columns import Table

_PANELS_ACROSS = 3
_MOST_MAPPED_GROUPS = 3
_FEWEST_TO_MAP = 5  # people; fewer have no share to speak of
_LEAST_TOP_SHARE = 0.2  # where the colours end, so that chance alone stays pale
_BANDS = (("2.5", "97.5"), ("10", "90"), ("25", "75"))


def norms_plotters(results: Results) -> list[Plotter]:
    """List the figures that this run's groups and atlas allow."""
    groups = [g for g in results.normed.groups if g.n_people >= _FEWEST_TO_MAP and results.atlas]
    mapped = [group.name for group in groups if not group.is_reference][:_MOST_MAPPED_GROUPS]
    maps = [
        partial(cortex_extremes, group=group, side=side, place=place)
        for place, group in enumerate(mapped, start=1)
        for side in ("low", "high")
    ]
    return [centiles, extremes_by_person, held_out_scores, *maps]


def _colours(results: Results) -> dict[str, str]:
    groups = results.normed.groups[:MOST_CLASSES]
    others = iter((*CATEGORIES[1:], CATEGORIES[0]))
    return {group.name: CATEGORIES[0] if group.is_reference else next(others) for group in groups}


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, n_in_all: int) -> Any:
    size = float(np.clip(45 / np.sqrt(n_in_all), 1.5, 4.5))
    style: dict[str, Any] = {
        "markersize": size,
        "markeredgewidth": 0,
        "rasterized": n_in_all > MOST_VECTOR_POINTS / 6,
    }
    return axes.plot(x, y, "o", color=colour, alpha=0.75, **style)[0]


def centiles(results: Results) -> Plot | None:
    """The curves of the regions where extremes gather most, with everyone on them."""
    norms, curves = results.normed, results.needed(tables.Centiles)
    points, everyone = results.needed(tables.CentilePeople), results.needed(tables.DeviatingPeople)
    names, colours = list(dict.fromkeys(points.name)), _colours(results)
    group_of = dict(zip(everyone.visit_names(), everyone.group, strict=True))
    groups = np.array([group_of[visit] for visit in points.visit_names()])
    across, entries = min(len(names), _PANELS_ACROSS), {}
    down = -(-len(names) // across)
    figure = new_figure(0.4 + 2.1 * down, PAGE)
    spread = np.random.default_rng(0).uniform(0.2, 0.8, points.n_rows)
    for place, name in enumerate(names, start=1):
        axes, curve = figure.add_subplot(down, across, place), curves.take(curves.name == name)
        x = curve.x if norms.along else np.array([0, len(colours)])
        for low, high in _BANDS:
            ends = curve.numbers(f"centile_{low}"), curve.numbers(f"centile_{high}")
            axes.fill_between(x, *ends, color=GREY, alpha=0.16, linewidth=0)
        axes.plot(x, np.broadcast_to(curve.numbers("centile_50"), x.shape), color=INK, zorder=3)
        for column, (group, colour) in enumerate(colours.items()):
            own = (points.name == name) & (groups == group)
            at = points.x[own] if norms.along else column + spread[own]
            entries[short(group)] = _dots(axes, at, points.value[own], colour, everyone.n_rows)
        axes.set_title(region_title(results, name), fontsize=7)
        axes.set_xlabel(short(norms.along or ""))
        if not norms.along:
            axes.set_xticks([])
    legend_above(axes, entries, n_columns=MOST_CLASSES)
    fixed = series(
        f"{name} {value if isinstance(value, str) else number(value)}"
        for name, value in norms.drawn_for.items()
    )
    caption = sentences(
        f"The {results.unit}s with the most extreme values. The line is the median, and the bands",
        "hold 50%, 80% and 95% of reference people. They widen where the norms are less certain.",
        fixed and f"The curves are for {fixed}, and each scan is drawn at its own centile.",
    )
    return Plot("centiles", "Centiles", caption, axes, points | {"group": groups})


def extremes_by_person(results: Results) -> Plot:
    """Each scan's share of extreme regions, by group."""
    table, colours = results.needed(tables.DeviatingPeople), _colours(results)
    axes, rng = new_axes(), np.random.default_rng(0)
    share = {group.name: group.share_extreme for group in results.normed.groups}
    for place, (group, colour) in enumerate(colours.items()):
        own = table.share_extreme[table.group == group]
        _dots(axes, place + rng.uniform(-0.3, 0.3, len(own)), own, colour, table.n_rows)
        axes.hlines(share[group], place - 0.38, place + 0.38, INK, zorder=3)
    axes.axhline(0.05, **GUIDE)
    axes.set_xticks(range(len(colours)), map(short, colours))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(ylabel=f"Extreme {results.unit}s", xlim=(-0.6, len(colours) - 0.4))
    caption = (
        f"Each point is a scan, and its height is the share of its {results.unit}s whose z lies "
        "beyond 1.96. Bars are the groups' means, and the dashed line is what the norms expect."
    )
    data = table.only("participant_id", "session_id", "group") | {"share": table.share_extreme}
    return Plot("extremes_by_person", "Extreme values in each person", caption, axes, data)


def held_out_scores(results: Results) -> Plot | None:
    """Quantiles of the reference people's z scores, against those that the norms promise."""
    if not (table := results.table(tables.NormsQuantiles)):
        return None
    axes = new_axes()
    axes.axline((0, 0), slope=1, **GUIDE)
    axes.plot(table.expected, table.observed, "o", color=CATEGORIES[0], markersize=3)
    axes.set(xlabel="Quantile of the normal distribution", ylabel="Quantile of held-out z scores")
    caption = (
        f"The reference people's z scores over all {results.unit}s, each from norms that were "
        "fitted without that person. Points on the dashed line mean that a z is as rare as it says."
    )
    return Plot("held_out_scores", "The norms in held-out people", caption, axes, table)


def cortex_extremes(results: Results, group: str, side: str, place: int) -> Plot:
    """The share of one group that is extremely low, or high, in each parcel."""
    whole = results.needed(tables.Extremes)
    table, atlas = whole.take(whole.group == group), results.atlas
    assert atlas
    share, p = table.numbers(f"share_{side}"), table.numbers(f"p_{side}")
    top = np.nanmax([_LEAST_TOP_SHARE, *table.share_low, *table.share_high])
    label, scale = f"Extremely {side} (% of {short(group)})", Scale(0, 100 * top, WHITE_ORANGE)
    axes = cortex_axes(
        atlas, table.name, 100 * share, scale, label, p <= LEVEL, {"Family-wise p": p}
    )
    caption = sentences(
        f"The norms expect 2.5% of people to be extremely {side}, with a z beyond 1.96.",
        f"Outlines mark a family-wise p ≤ {LEVEL}."
        if (p <= LEVEL).any()
        else "No parcel passes a family-wise test, and chance alone makes patterns like this one.",
    )
    data = Table(name=table.name, share=share, p_fwer=p)
    return Plot(f"cortex_{side}_{place}", f"Where {group} is extremely {side}", caption, axes, data)
