"""Figures of what the models used, as rankings and on the cortex."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bids_myelin.messages import count
from bids_myelin.report import words
from bids_myelin.report.drawing.colours import (
    BLUE,
    INK,
    LIGHT_GREY,
    N_STEPS,
    VERMILION,
    WHITE_ORANGE,
    Scale,
)
from bids_myelin.report.drawing.figures import (
    COLUMN,
    GUIDE,
    PAGE,
    CortexAxes,
    Plot,
    Plotter,
    legend_above,
    new_axes,
    short,
)
from bids_myelin.report.pictures import cortex
from bids_myelin.report.regions import Readings, readings
from bids_myelin.report.results import Results
from bids_myelin.results import tables
from bids_myelin.surface.atlas import Atlas
from bids_myelin.surface.mesh import N_VERTICES

_OVER_BARS: dict[str, Any] = GUIDE | {"zorder": 3, "color": INK}
_N_RANKED = 25
_LONGEST_NAME = 96  # letters, which leave a third of a page for the bars
MOST_CLASSES = 6
_PATTERN = (
    "A pattern (Haufe et al. 2014) is a variable's correlation with the model's output, averaged "
    "over the models."
)


def plotters(results: Results) -> list[Plotter]:
    """List the figures that this result's models allow."""
    if results.is_applied or results.share_empty == 1:
        return []
    classes = results.levels[:MOST_CLASSES] if len(results.levels) > 2 else [""]
    rankings: list[Plotter] = [selection, *(partial(patterns, level=each) for each in classes)]
    if not results.run.features.atlas:
        return rankings
    of_pattern = vertex_pattern if results.predicts_from_vertices else cortex_pattern
    on_cortex = [partial(of_pattern, level=each) for each in classes]
    return [*on_cortex, cortex_selection, cortex_t, *rankings]


def _singled_out(results: Results, table: tables.Features) -> np.ndarray:
    """Mark the variables that the protocol retains, or else that pass the family-wise test."""
    return table.retained.astype(bool) if results.is_protocol else table.p_fwer <= words.LEVEL


def selection(results: Results) -> Plot | None:
    """The most often selected variables, against chance."""
    if not results.selects:
        return None
    whole = results.needed(tables.Features)
    frequency = whole.selection_frequency
    order = np.lexsort((-np.abs(whole.pattern), -frequency))
    n_shown = np.clip(_singled_out(results, whole).sum() + 3, _N_RANKED, 2 * _N_RANKED)
    table = whole.take(order[frequency[order] > 0][:n_shown])
    if not table.n_rows:
        return None
    axes, entries = _ranking(results, table, 100 * table.selection_frequency)
    axes.set(xlabel="Models that selected it (%)", xlim=(0, 100))
    caption = (
        f"The {table.n_rows} most often selected of {whole.n_rows:,} variables. "
        f"{np.sum(frequency == 1) or 'None'} of them entered every model. "
    )
    if protocol := results.fitted.protocol:
        chance = 100 * table.null_frequency
        entries["Shuffled labels"] = axes.plot(chance, range(table.n_rows), "|", color=INK)[0]
        entries["Cut-off"] = axes.axvline(100 * protocol.cutoff, **_OVER_BARS)
        caption += (
            f"The protocol's cut-off is {protocol.cutoff:.2%}. Passing it replicates the "
            "paper's rule and is not a test: pure noise often passes."
        )
    else:
        entries["Random picks"] = axes.axvline(100 * np.nanmean(frequency), **_OVER_BARS)
        caption += (
            "The dashed line is what models of the same size would give by picking at random. "
            "Training sets overlap, so noise can be selected again and again: frequency is no test."
        )
    legend_above(axes, entries)
    data = whole.only("name", "selection_frequency", "null_frequency", "retained", "p_fwer")
    return Plot("selection", "Selection frequency", caption, axes, data)


def patterns(results: Results, level: str) -> Plot:
    """The variables that go most closely with the model's output, or with one class's of many."""
    whole, (column, number, title) = results.needed(tables.Features), _of_class(results, level)
    table = whole.lowest(-np.abs(whole.numbers(column)), _N_RANKED)
    axes, entries = _ranking(results, table, table.numbers(column))
    axes.axvline(0, color=INK, linewidth=0.6)
    axes.set_xlabel(_signed("Pattern (r)", results, level))
    if entries:
        legend_above(axes, entries)
    caption = f"{_PATTERN} Positive means {_higher_means(results, level)}."
    data = whole.only("name", column, "retained", "p_fwer")
    return Plot(f"patterns{number}", f"Strongest patterns{title}", caption, axes, data)


def cortex_pattern(results: Results, level: str) -> Plot:
    """The pattern of the model, or of one class of many."""
    column, number, title = _of_class(results, level)
    table, values = _parcel_values(results, column)
    axes = _on_cortex(
        results, table, values, Scale.about_zero(values), _signed("Pattern (r)", results, level)
    )
    caption = (
        f"{_PATTERN} Red means {_higher_means(results, level)}, and blue lower ones. "
        f"{_key(results, table)}"
    )
    data = table.only("name") | {column: values} | table.only("retained", "p_fwer")
    return Plot(f"cortex_pattern{number}", f"Pattern on the cortex{title}", caption, axes, data)


def vertex_pattern(results: Results, level: str) -> Plot:
    """The same for a model of the vertices."""
    column, number, title = _of_class(results, level)
    dense, label = (
        results.dense_maps(tables.Features)[column],
        _signed("Pattern (r)", results, level),
    )
    table, values = _parcel_values(results, column)
    assert results.atlas
    said = readings(results.atlas, table.name, {f"{label}, of the whole parcel": values})
    axes = dense_axes(dense, Scale.about_zero(dense), label, None, said)
    caption = (
        f"{_PATTERN} Red means {_higher_means(results, level)}, and blue lower ones. This is no "
        "test. Grey vertices were not used."
    )
    used = np.flatnonzero(np.isfinite(dense))
    data = name_vertices(used) | {column: dense[used].astype(float).round(4)}
    return Plot(f"cortex_pattern{number}", f"Pattern at each vertex{title}", caption, axes, data)


def name_vertices(places: np.ndarray) -> dict[str, np.ndarray]:
    """Give the columns that say where some places of a dense map lie."""
    return {"hemisphere": np.where(places < N_VERTICES, "L", "R"), "vertex": places % N_VERTICES}


def cortex_selection(results: Results) -> Plot | None:
    """How often each parcel was selected."""
    if not results.selects:
        return None
    table, values = _parcel_values(results, "selection_frequency")
    scale = Scale(0, 100, WHITE_ORANGE)
    axes = _on_cortex(results, table, 100 * values, scale, "Models that selected it (%)")
    data = table.only("name", "retained", "p_fwer") | {"selection_frequency": values}
    return Plot("cortex_selection", "Selection on the cortex", _key(results, table), axes, data)


def cortex_t(results: Results) -> Plot | None:
    """Each parcel's own tie to the target."""
    table, values = _parcel_values(results, "t")
    if np.isnan(values).all():
        return None
    axes = _on_cortex(results, table, values, Scale.about_zero(values), _signed("t", results))
    caption = (
        f"Each parcel on its own, whether or not a model used it, with no threshold. Red means "
        f"{_higher_means(results)}. {_key(results, table)}"
    )
    data = table.only("name", "t", "p_fwer", "p_fdr")
    return Plot("cortex_t", "Each parcel's tie to the target", caption, axes, data)


def cortex_axes(
    atlas: Atlas,
    names: np.ndarray,
    values: np.ndarray,
    scale: Scale,
    label: str,
    outlined: np.ndarray | None = None,
    more: Mapping[str, Iterable[Any]] | None = None,
) -> Axes:
    """Draw parcel values in labelled views above a colour bar.

    A reader who points at a parcel is told its value, and its entry in each column of `more`.
    """
    areas = None
    if outlined is not None:
        areas = np.nan_to_num(atlas.paint(names, outlined * np.arange(1, len(names) + 1)))
    said = readings(atlas, names, {label: values, **(more or {})})
    return dense_axes(atlas.paint(names, values), scale, label, areas, said)


def corrected_p(table: tables.Tests) -> dict[str, np.ndarray]:
    """Label a table's corrected p values, for `cortex_axes`."""
    return {"Family-wise p": table.p_fwer, "FDR p": table.p_fdr}


def dense_axes(
    dense: np.ndarray, scale: Scale, label: str, areas: np.ndarray | None, said: Readings
) -> Axes:
    """Draw a dense map likewise, with a border around each of the numbered `areas`."""
    image = cortex.paint(dense, scale, cortex.PRINT_PIXELS, areas)
    picture, below, above = PAGE * image.height / image.width, 0.72, 0.18
    height = picture + below + above
    figure = Figure((PAGE, height))
    axes = CortexAxes(figure, (0, below / height, 1, picture / height))
    figure.add_axes(axes)
    axes.readings = said
    axes.imshow(image, interpolation="none")
    axes.set_axis_off()
    for row, y, edge in ((cortex.VIEWS, 1.005, "bottom"), (cortex.LOWER_VIEWS, -0.005, "top")):
        for place, view in enumerate(row):
            x = (place + 0.5) / len(row)
            axes.text(x, y, view, ha="center", va=edge, transform=axes.transAxes)
    # The bar is a picture too. matplotlib's own is painted on a canvas of the figure's size.
    bar = figure.add_axes((0.36, 0.42 / height, 0.28, 0.07 / height), xlabel=label)
    span = (scale.low, scale.high, 0, 1)
    bar.imshow(scale.palette[None, :N_STEPS], extent=span, aspect="auto", interpolation="none")
    bar.xaxis.set_major_locator(MaxNLocator(4))
    bar.yaxis.set_visible(False)
    bar.spines[:].set_visible(True)
    return axes


def _on_cortex(
    results: Results, table: tables.Features, values: np.ndarray, scale: Scale, label: str
) -> Axes:
    assert results.atlas
    outlined = _singled_out(results, table)
    alone = {f"{name}, tested alone": p for name, p in corrected_p(table).items()}
    return cortex_axes(results.atlas, table.name, values, scale, label, outlined, alone)


def _parcel_values(results: Results, column: str) -> tuple[tables.Features, np.ndarray]:
    """Give the parcels' rows and a column, in which parcels that no model saw have no value."""
    table, qa = results.needed(tables.Features), results.needed(tables.ParcelQa)
    table = table.take(table.kind == "parcel")
    values = table.numbers(column)
    excluded = np.isin(table.name, qa.name[qa.excluded])
    return table, np.where(excluded & (values == 0), np.nan, values)


def _ranking(results: Results, table: tables.Features, values: np.ndarray) -> tuple[Axes, dict]:
    labels = [short(results.named(name), _LONGEST_NAME) for name in table.name]
    width = COLUMN if all(short(label) == label for label in labels) else PAGE
    axes = new_axes(max(2.7, 0.9 + 0.125 * table.n_rows), width)
    marked = _singled_out(results, table)
    plain = LIGHT_GREY if marked.any() else BLUE
    axes.barh(range(table.n_rows), values, 0.72, color=np.where(marked, VERMILION, plain))
    axes.set_yticks(range(table.n_rows), labels, fontsize=6.5)
    axes.tick_params("y", length=0)
    axes.set_ylim(table.n_rows - 0.4, -0.6)
    rule = "Retained" if results.is_protocol else f"Alone: family-wise p ≤ {words.LEVEL}"
    entries = {rule: Patch(color=VERMILION), "Others": Patch(color=plain)}
    return axes, entries if marked.any() else {}


def _of_class(results: Results, level: str) -> tuple[str, str, str]:
    """Give a pattern's column, and the endings of its figure's name and title."""
    if not level:
        return "pattern", "", ""
    return f"pattern_{level}", f"_{results.levels.index(level) + 1}", f": {level}"


def _signed(label: str, results: Results, level: str = "") -> str:
    if not results.levels:
        return f"{label}, with higher {short(results.target)}"
    first = "the rest" if level else results.levels[0]
    return f"{label}, {short(level or results.levels[1])} minus {short(first)}"


def _higher_means(results: Results, level: str = "") -> str:
    if results.levels:
        return f"higher values in “{level or results.levels[1]}”"
    return f"higher values where {results.target} is higher"


def _key(results: Results, table: tables.Features) -> str:
    n = int(_singled_out(results, table).sum())
    if results.fitted.protocol:
        outline = f"Outlined: {count(n, 'parcel')} retained by the protocol's rule (no test)."
    elif np.isnan(table.p_fwer).all():
        outline = "No parcel was tested by permutation."
    else:
        outline = f"Outlined: {count(n, 'parcel')} with" if n else "No parcel has"
        outline += f" family-wise p ≤ {words.LEVEL} when tested alone, without the model."
    return f"{outline} Grey: the medial wall and excluded parcels."
