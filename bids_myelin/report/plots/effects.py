"""Figures of where the regions differ: maps, networks, the people behind them, and curves."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bids_myelin.messages import count, series
from bids_myelin.report import words
from bids_myelin.report.drawing.colours import BLUE, CATEGORIES, GREY, INK, VERMILION, Scale
from bids_myelin.report.drawing.figures import (
    GUIDE,
    MOST_VECTOR_POINTS,
    PAGE,
    Plot,
    Plotter,
    label_classes,
    legend_above,
    new_axes,
    new_figure,
    region_title,
    short,
)
from bids_myelin.report.plots.features import corrected_p, cortex_axes
from bids_myelin.report.results import Results
from bids_myelin.report.words import LEVEL, sentences
from bids_myelin.results import tables
from bids_myelin.results.columns import Table

_PER_ROW = 3  # panels
_MOST_PAIR_MAPS = 6
_SCALES = {"whole": "", "network": "Networks", "cortex": "Glasser's cortices"}
_PASSES = f"Family-wise p ≤ {LEVEL}"
_STEMS: dict[type, str] = {tables.GroupDifferences: "effect", tables.Networks: "network"}

Kind = type[tables.Effects]


def effect_maps(results: Results, kind: Kind) -> list[Plotter]:
    """List a table's maps: one, or one for each of the first few pairs of classes."""
    if not (results.run.features.atlas and (table := results.table(kind))):
        return []
    contrasts = list(dict.fromkeys(table.contrast))[:_MOST_PAIR_MAPS]
    return [partial(_effect_map, kind=kind, place=place) for place in range(len(contrasts))]


def _effect_map(results: Results, kind: Kind, place: int) -> Plot:
    whole = results.needed(kind)
    contrast = list(dict.fromkeys(whole.contrast))[place]
    parcels = whole.take(np.isin(whole.scale, ["", "parcel"]))
    table = parcels.take(parcels.contrast == contrast)
    values, passes = _size(table), table.p_fwer <= LEVEL
    is_signed = "partial_r2" not in table
    scale = Scale.about_zero(_size(parcels))  # one for all pairs, which a reader will compare
    if not is_signed:
        scale = Scale(0, scale.high, scale.ramp[len(scale.ramp) // 2 :])
    assert results.atlas
    more = {"95% interval": np.array(words.intervals(table.low, table.high)), **corrected_p(table)}
    axes = cortex_axes(results.atlas, table.name, values, scale, _label(table), passes, more)
    outline = f"Outlined: {count(passes.sum(), 'parcel')} with" if passes.any() else "No parcel has"
    caption = sentences(
        "Each parcel's own effect, with no threshold.",
        is_signed and f"Red is positive. {words.signs(contrast)}",
        "No parcel was tested by permutation."
        if np.isnan(table.p_fwer).all()
        else f"{outline} family-wise p ≤ {LEVEL}.",
        "Grey: the medial wall and excluded parcels.",
    )
    title = {
        tables.Pairs: contrast,
        tables.Bends: "The bend on the cortex",
        tables.Interactions: "The interaction on the cortex",
        tables.BeyondThickness: "What thickness leaves, on the cortex",
    }.get(kind, "The effect on the cortex")
    name = f"cortex_{_stem(kind)}" + (f"_{place + 1}" if kind is tables.Pairs else "")
    return Plot(name, title, caption, axes, _numbers(table))


def forest(results: Results) -> Plot | None:
    """The effect in the whole cortex, each network and each cortex."""
    if not (table := results.table(tables.Networks)):
        return None
    steps = np.cumsum(np.r_[0, table.scale[1:] != table.scale[:-1]])
    y, values = np.arange(table.n_rows) + 1.4 * steps, _size(table)
    axes, passes = new_axes(0.8 + 0.135 * (y[-1] + 1), PAGE), table.p_fwer <= LEVEL
    colours = np.where(passes, VERMILION, BLUE)
    axes.hlines(y, table.low, table.high, colours.tolist(), linewidth=1)
    axes.scatter(values, y, 14, colours, zorder=3)
    axes.axvline(0, **GUIDE)
    axes.set_yticks(y, table.name, fontsize=7)
    axes.tick_params("y", length=0)
    axes.set(xlabel=_label(table), ylim=(y[-1] + 0.7, -0.7))
    for scale, first in zip(*np.unique(table.scale, return_index=True), strict=True):
        place: dict[str, Any] = {
            "transform": axes.get_yaxis_transform(),
            "ha": "right",
            "va": "center",
        }
        axes.text(-0.008, y[first] - 1.05, _SCALES[scale], weight="bold", **place)
    if passes.any():
        legend_above(axes, {_PASSES: _dot(VERMILION), "Others": _dot(BLUE)})
    caption = sentences(
        "Each region is the area-weighted mean of its parcels in both hemispheres.",
        "low" in table and "Bars are 95% intervals, which are not corrected for their number.",
    )
    return Plot("networks", "The effect in broad regions", caption, axes, _numbers(table))


def people(results: Results, kind: Kind) -> Plot | None:
    """Each scan's adjusted value in the strongest regions of one table."""
    table, points = results.table(kind), results.table(tables.AdjustedValues)
    if not (table and points and (points := points.take(points.table == kind.file)).n_rows):
        return None
    panels = list(_panels(table, points))
    n_rows, n_columns = -(-len(panels) // _PER_ROW), min(len(panels), _PER_ROW)
    figure = new_figure(0.3 + 2.15 * n_rows, PAGE)
    groups = list(dict.fromkeys(points.series))
    groups = [level for level in results.levels if level in groups] or sorted(groups)
    colours = {group: CATEGORIES[place % len(CATEGORIES)] for place, group in enumerate(groups)}
    curves = results.table(tables.Curves) if kind is tables.Bends else None
    for place, (row, own) in enumerate(panels, start=1):
        axes, name = figure.add_subplot(n_rows, n_columns, place), table.name[row]
        if own.level[0]:
            _strips(axes, own, colours)
        else:
            _scatter(axes, own, colours, curves.take(curves.name == name) if curves else None)
        sample = "" if own.sample[0] == "all" else f" ({own.sample[0]})"
        found = words.effect(table, row, with_interval=False)
        axes.set_title(f"{region_title(results, name)}\n{found}", fontsize=7)
        axes.set_xlabel(short(own.variable[0] + sample))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    is_change = kind is tables.Interactions and results.contrasts.within_people
    label = "Adjusted value" if results.background else "Value"
    figure.supylabel("Change since the first scan" if is_change else label, fontsize=7.5)
    if len(groups) > 1:
        legend_above(axes, {short(group): _dot(colours[group]) for group in groups}, 6)
    caption = sentences(
        "Each point is a scan, in the regions with the lowest p. Regions that are picked in this",
        "way show some pattern even by chance, so judge them by the corrected p.",
        results.background and f"Values are adjusted for {series(results.background)}.",
        is_change and "People with one scan are not shown.",
        any(points.level) and "Bars are means.",
        curves and "Bands are pointwise 95% intervals.",
    )
    title = "The curves that bend most" if curves else "The people behind the strongest regions"
    data = {name: values for name, values in points.items() if name != "table"}
    return Plot(f"people_{_stem(kind)}", title, caption, axes, data)


def thickness(results: Results) -> Plot | None:
    """Each region's effect before and after it is adjusted for its own thickness."""
    if not (after := results.table(tables.BeyondThickness)):
        return None
    plain = (results.table(kind) for kind in (tables.GroupDifferences, tables.Networks))
    size_of = {n: v for t in plain if t for n, v in zip(t.name, _size(t), strict=True)}
    before, passes = np.array([size_of[name] for name in after.name]), after.p_fwer <= LEVEL
    axes, is_parcel = new_axes(3.3), after.scale == "parcel"
    colours = np.where(passes, VERMILION, np.where(is_parcel, GREY, BLUE))
    for rows, marker in ((is_parcel, "o"), (~is_parcel, "D")):
        axes.scatter(
            before[rows], _size(after)[rows], 9, colours[rows], marker=marker, linewidths=0
        )
    axes.axline((0, 0), slope=1, **GUIDE)
    axes.axhline(0, color=INK, linewidth=0.6, zorder=0)
    axes.set(xlabel=_label(after), ylabel="The same, beyond the region's thickness")
    if passes.any():
        legend_above(axes, {f"{_PASSES} beyond thickness": _dot(VERMILION)})
    caption = sentences(
        "A region on the dashed line keeps its effect, and one on the solid line loses all of it.",
        not is_parcel.all() and "Diamonds are the broad regions.",
    )
    data = {"before": before} | _numbers(after)
    return Plot("thickness", "Is it only thickness?", caption, axes, data)


def _panels(
    table: tables.Effects, points: tables.AdjustedValues
) -> Iterator[tuple[int, tables.AdjustedValues]]:
    """Pair the rows with the lowest p with their people, where those were kept."""
    n_left = _PER_ROW * (2 if isinstance(table, tables.Symptoms) else 1)
    for row in table.strongest():
        is_own = points.name == table.name[row]
        if isinstance(table, tables.Symptoms):
            is_own &= (points.variable == table.variable[row]) & (
                points.sample == table.sample[row]
            )
        if is_own.any():
            yield row, points.take(is_own & ~np.isnan(points.value))
            if not (n_left := n_left - 1):
                return


def _strips(axes: Axes, points: tables.AdjustedValues, colours: dict[str, str]) -> None:
    codes, firsts = np.unique(points.x, return_index=True)
    jitter, width = np.random.default_rng(0).uniform(-0.5, 0.5, points.n_rows), 0.6 / len(colours)
    for place, (group, colour) in enumerate(colours.items()):
        for code in codes:
            rows = (points.series == group) & (points.x == code)
            if rows.any():
                middle = code + 1.25 * width * (place - (len(colours) - 1) / 2)
                own = colour if group else CATEGORIES[int(code) % len(CATEGORIES)]
                _dots(axes, middle + 0.8 * width * jitter[rows], points.value[rows], own)
                axes.hlines(points.value[rows].mean(), middle - width / 2, middle + width / 2, INK)
    label_classes(axes, codes, points.level[firsts])
    axes.set_xlim(codes[0] - 0.6, codes[-1] + 0.6)


def _scatter(
    axes: Axes, points: tables.AdjustedValues, colours: dict[str, str], curve: tables.Curves | None
) -> None:
    for group, colour in colours.items():
        own = points.take(points.series == group)
        _dots(axes, own.x, own.value, colour)
        if not curve and len(set(own.x)) > 1:
            line = np.polynomial.Polynomial.fit(own.x, own.value, 1)
            axes.plot(*line.linspace(2), color=colour if group else INK)
    if curve:
        axes.fill_between(curve.x, curve.low, curve.high, color=INK, alpha=0.15, linewidth=0)
        axes.plot(curve.x, curve.fitted, color=INK)


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str) -> None:
    is_crowded = _PER_ROW * len(x) > MOST_VECTOR_POINTS
    size, alpha = (3, 0.4) if is_crowded else (8, 0.65)
    axes.scatter(x, y, size, colour, alpha=alpha, linewidths=0, rasterized=is_crowded)


def _dot(colour: str) -> Line2D:
    return Line2D([], [], color=colour, marker="o", linestyle="")


def _size(table: tables.Effects) -> np.ndarray:
    return table.partial_r2 if "partial_r2" in table else table.size


def _label(table: tables.Effects) -> str:
    if "partial_r2" in table:
        return "Partial R²"
    sign = table.contrast[0].replace("per unit of", "with higher")
    parts = (" minus ".join(map(short, each.split(" minus "))) for each in sign.split(", "))
    return ", ".join(["Cohen's d" if "d" in table else "Partial r", *parts])


def _numbers(table: tables.Effects) -> Table:
    shown = ("name", "d", "r", "partial_r2", "low", "high", "p_fwer", "p_fdr")
    return table.only(*shown)


def _stem(kind: Kind) -> str:
    return _STEMS.get(kind, kind.file)
