"""The effect at each vertex, and its likeness to other maps."""

from typing import Any

import numpy as np

from bids_myelin.messages import listing
from bids_myelin.report.drawing.colours import BLUE, LIGHT_GREY, VERMILION, WHITE_ORANGE, Scale
from bids_myelin.report.drawing.figures import GUIDE, PAGE, Plot, legend_above, new_axes, short
from bids_myelin.report.plots.features import dense_axes, name_vertices
from bids_myelin.report.regions import Readings, readings
from bids_myelin.report.results import Results
from bids_myelin.report.words import EFFECT_NAMES, LEVEL, sentences, signs
from bids_myelin.results import tables
from bids_myelin.surface.atlas import Atlas

_MOST_MAPS = 25
# A few noisy vertices would otherwise wash the colours out.
_SHOWN_SHARE = 0.999


def vertex_effects(
    results: Results, kind: type[tables.Effects] = tables.GroupDifferences
) -> Plot | None:
    """The size of an effect at each vertex, with its clusters outlined."""
    if not (results.contrasts.vertices and results.table(kind)):
        return None
    maps = results.dense_maps(kind)
    size = next(name for name in EFFECT_NAMES if name in maps)
    tested = np.flatnonzero(np.isfinite(maps[size]))
    reach = float(np.quantile(np.abs(maps[size][tested]), _SHOWN_SHARE)) or 1.0
    is_signed = "t" in maps
    scale = Scale.about_zero(np.array([reach])) if is_signed else Scale(0, reach, WHITE_ORANGE)
    clusters = np.nan_to_num(maps["cluster"])
    assert results.atlas
    said = _by_parcel(results.atlas, maps[size], clusters, EFFECT_NAMES[size])
    axes = dense_axes(maps[size], scale, EFFECT_NAMES[size], clusters, said)
    caption = sentences(
        is_signed and signs(results.needed(kind).contrast[0]),
        f"Outlines mark the clusters, in which TFCE gives a family-wise p ≤ {LEVEL}. An effect "
        "lies somewhere in each, and not necessarily up to its edge."
        if clusters.any()
        else "No vertex passes the family-wise test, and noise alone makes patterns like this one.",
        "Grey vertices were not tested.",
    )
    data = name_vertices(tested) | {
        size: maps[size][tested].astype(float).round(4),
        "cluster": clusters[tested].astype(int),
    }
    what = {tables.Bends: "bend", tables.Interactions: "interaction"}.get(kind, "effect")
    return Plot(f"vertex_{what}", f"The {what} at each vertex", caption, axes, data)


def _by_parcel(atlas: Atlas, sizes: np.ndarray, clusters: np.ndarray, label: str) -> Readings:
    """Sum up the vertices of each parcel, for a reader who points at it."""
    is_tested = np.isfinite(sizes)
    members = {
        n: np.flatnonzero(is_tested & (atlas.labels == i)) for i, n in enumerate(atlas.names)
    }
    members = {name: own for name, own in members.items() if own.size}
    columns = {
        f"{label}: median of its vertices": [np.median(sizes[own]) for own in members.values()],
        f"{label}: its strongest vertex": [max(sizes[own], key=abs) for own in members.values()],
        "Its vertices in clusters": [_shares(clusters[own]) for own in members.values()],
    }
    return readings(atlas, members, columns)


def _shares(clusters: np.ndarray) -> str:
    numbers = np.unique(clusters[clusters > 0])
    said = [f"{(clusters == each).mean():.0%} in no. {each:.0f}" for each in numbers]
    return listing(said, 2) if said else "none"


def map_correlations(results: Results) -> Plot | None:
    """Each compared map's correlation with the effect, against those of its spins."""
    if not (whole := results.table(tables.MapCorrelations)):
        return None
    table = whole.lowest(whole.p_fwer, _MOST_MAPS)
    rows, axes = np.arange(table.n_rows), new_axes(0.9 + 0.2 * table.n_rows, PAGE)
    chance = axes.hlines(rows, table.null_low, table.null_high, LIGHT_GREY, linewidth=7)
    entries: dict[str, Any] = {"95% of spins": chance}
    passes = table.p_fwer <= LEVEL
    for label, own, colour in (
        (f"Family-wise p ≤ {LEVEL}", passes, VERMILION),
        ("Within chance", ~passes, BLUE),
    ):
        if own.any():
            [entries[label]] = axes.plot(table.r[own], rows[own], "o", color=colour)
    axes.axvline(0, **GUIDE)
    axes.set_yticks(rows, map(short, table.map))
    axes.set(
        ylim=(table.n_rows - 0.5, -0.5), xlabel=f"Correlation with {EFFECT_NAMES[table.effect[0]]}"
    )
    legend_above(axes, entries, n_columns=3)
    caption = (
        "Smooth maps correlate by chance, and the bars show how much when the other map is rotated "
        "at random. To pass, a map must also go with the effect more than with shuffled labels."
    )
    return Plot("map_correlations", "The effect against other maps", caption, axes, table)
