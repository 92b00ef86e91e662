"""Figures of everyone's predictions, when some people alone trained the models."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from bids_myelin.report.drawing.colours import CATEGORIES, INK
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
from bids_myelin.report.results import Results
from bids_myelin.results.tables import Everyone, Groups

NO_GROUP = "no group"
_MOST_GROUPS = 20


def gaps(results: Results) -> Plot | None:
    """The predictions against the truth, and the gap before and after its correction."""
    table, target = results.needed(Everyone), short(results.target)
    if results.levels or np.isnan(table.gap).all():
        return None
    panels = new_figure(2.6, PAGE).subplots(1, 3, sharex=True)
    labels = {"predicted": f"Predicted {target}", "gap": "Gap", "corrected_gap": "Corrected gap"}
    entries = {}
    for axes, (name, label) in zip(panels, labels.items(), strict=True):
        for (group, part), colour, marker in zip(
            _groups(results), cycle(CATEGORIES), cycle("o^sD")
        ):
            entries[group] = _points(axes, part.observed, part[name], colour, marker)
        axes.set(xlabel=f"True {target}", ylabel=label)
    panels[0].axline((np.nanmean(table.observed),) * 2, slope=1, **GUIDE)
    for axes in panels[1:]:
        axes.axhline(0, **GUIDE)
    legend_above(panels[0], entries, 5)
    caption = (
        "Each point is a visit, predicted by models that had not seen that person. Predictions are "
        "pulled towards the mean, so the gap (predicted minus true) falls with the true value. The "
        "corrected gap is the distance from what a like training person is predicted."
    )
    data = table.only("participant_id", "session_id", "group", "observed", *labels)
    return Plot("gaps", "The gap and its correction", caption, panels[0], data)


def by_group(results: Results) -> Plot | None:
    """Each group's corrected gaps, or its probabilities of the last class."""
    table, levels = results.needed(Everyone), results.levels
    name, label = "corrected_gap", f"Corrected gap in {short(results.target)}"
    if levels:
        name = "probability" if len(levels) == 2 else f"probability_{levels[-1]}"
        label = f"Probability of {short(levels[-1])}"
    if np.isnan(table.numbers(name)).all():
        return None
    groups, rng = _groups(results), np.random.default_rng(0)
    axes = new_axes(1.2 + 0.4 * len(groups))
    for place, ((_, part), colour) in enumerate(zip(groups, cycle(CATEGORIES))):
        _points(
            axes, part.numbers(name), place + rng.uniform(-0.25, 0.25, part.n_rows), colour, "o"
        )
    means = results.needed(Groups).numbers(name)[: len(groups)]
    axes.vlines(means, *np.arange(len(groups)) + np.array([[-0.4], [0.4]]), color=INK)
    axes.set_yticks(range(len(groups)), [group for group, _ in groups])
    axes.set(xlabel=label, ylim=(len(groups) - 0.5, -0.5))
    caption = "Each point is a visit, and each bar is its group's mean."
    data = table.only("participant_id", "session_id", "group", name)
    return Plot("by_group", "Each group", caption, axes, data)


def _groups(results: Results) -> list[tuple[str, Everyone]]:
    table, names = results.needed(Everyone), results.needed(Groups).group[:_MOST_GROUPS]
    return [(short(name or NO_GROUP), table.take(table.group == name)) for name in names]


def _points(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, marker: str) -> object:
    is_many = len(x) > MOST_VECTOR_POINTS / 3
    return axes.scatter(x, y, 9, colour, marker=marker, alpha=0.6, linewidths=0, rasterized=is_many)
