"""Figures that set a score beside others: baselines, subgroups, sample sizes and models."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from bids_myelin.messages import series
from bids_myelin.report import words
from bids_myelin.report.drawing.colours import BLUE, INK, VERMILION
from bids_myelin.report.drawing.figures import (
    COLUMN,
    GUIDE,
    PAGE,
    Plot,
    new_axes,
    new_figure,
    short,
)
from bids_myelin.report.results import Results
from bids_myelin.results import tables
from bids_myelin.results.findings import SCORES

_MOST_ROWS = 60
_SCORE = ("score", "low", "high")
_DIFFERENCE = ("difference", "difference_low", "difference_high")


def baselines(results: Results) -> Plot | None:
    """The analysis beside models with and without the background variables."""
    if not (table := results.baselines):
        return None
    units = results.predictors
    names = {
        "confounds-only": "Background alone",
        "myelin-only": f"{units.capitalize()} alone",
        "combined": "Both",
        "analysis": "This analysis",
    }
    kinds = table.model
    axes = _forest(table, [names[kind] for kind in kinds], COLUMN, kinds == "analysis")
    axes.axvline(results.chance, **GUIDE)
    axes.set_xlabel(results.main_label)
    removed = series(results.removed)
    caption = words.sentences(
        f"The background is {series(results.background)}. All four use the same folds.",
        f"“{names['myelin-only']}” removes nothing, so it can score by following the background.",
        removed and f"This analysis is scored beyond {removed}, and the others are not.",
        "Any bars are 95% intervals; the dashed line is chance.",
    )
    data = table.only("model", *_SCORE, *_DIFFERENCE)
    return Plot("baselines", "Against the background variables", caption, axes, data)


def subgroups(results: Results) -> Plot | None:
    """The score within each subgroup and site."""
    if not (whole := results.table(tables.Subgroups)):
        return None
    table = whole.largest(whole.n_people, _MOST_ROWS)
    rows = zip(table.variable, table.level, table.n_people, strict=True)
    labels = [f"{short(f'{variable}: {level}')} ({n:,.0f})" for variable, level, n in rows]
    axes = _forest(
        table, labels, COLUMN if table.n_rows <= 8 and max(map(len, labels)) < 24 else PAGE
    )
    axes.axvline(results.chance, **GUIDE)
    if (overall := results.observed) is not None:
        axes.axvline(overall, color=VERMILION, linewidth=0.8, zorder=1)
    axes.set_xlabel(results.main_label)
    caption = words.sentences(
        "The same predictions, scored within each subgroup (people in brackets), with 95%",
        "intervals. The solid line is everyone and the dashed line chance. Small subgroups",
        "scatter widely by chance, and no difference between them was tested.",
        whole.n_rows > table.n_rows and f"These are the {table.n_rows} largest of {whole.n_rows}.",
    )
    data = whole.only("variable", "level", "n_people", *_SCORE)
    return Plot("subgroups", "Subgroups", caption, axes, data)


def learning_curve(results: Results) -> Plot | None:
    """The score against the size of the training sets."""
    if not (table := results.table(tables.LearningCurve)):
        return None
    axes, size = new_axes(), table.n_train
    axes.fill_between(size, table.low, table.high, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(size, table.score, "o-", color=BLUE)
    axes.axhline(results.chance, **GUIDE)
    axes.set(xlabel="People in a training set", ylabel=results.main_label, xlim=(0, None))
    caption = (
        "Models refitted on parts of each training set, with 95% intervals; the dashed line is "
        "chance. A curve that still rises suggests that more people would help."
    )
    data = table.only("share", "n_train", *_SCORE)
    return Plot("learning_curve", "Learning curve", caption, axes, data)


PLOTTERS = (baselines, learning_curve, subgroups)


def comparison(results: Results) -> Plot:
    """Several targets or models, with a panel for each kind of score."""
    table = results.parts[0].needed(tables.Comparison)
    chance = {part.scored.main_score: part.chance for part in results.parts}
    figure = new_figure(0.3 + 0.5 * len(chance) + 0.22 * table.n_rows, PAGE)
    kinds = table.main_score
    heights = [np.sum(kinds == kind) for kind in chance]
    panels = figure.subplots(len(chance), height_ratios=heights, squeeze=False)[:, 0]
    for axes, kind in zip(panels, chance, strict=True):
        part = table.take(kinds == kind)
        _intervals(axes, part, [short(name) for name in part.name])
        axes.axvline(chance[kind], **GUIDE)
        axes.set_xlabel(SCORES[kind])
    caption = (
        "All were scored on the same folds. Any bars are 95% intervals; a dashed line is chance."
    )
    return Plot("comparison", "Scores side by side", caption, panels[0], table)


def gains(results: Results) -> Plot | None:
    """What each measure adds to the others."""
    if not (table := results.table(tables.Gains)):
        return None
    rows = zip(table.name, table.measure, table.beside, strict=True)
    labels = [f"{short(name)}: {short(f'{own} beside {others}')}" for name, own, others in rows]
    gained = tables.Scores.of(dict(zip(_SCORE, map(table.get, _DIFFERENCE), strict=True)))
    axes = _forest(gained, labels, PAGE)
    axes.axvline(0, **GUIDE)
    axes.set_xlabel(f"Gain in {' or '.join(SCORES[n] for n in dict.fromkeys(table.main_score))}")
    caption = (
        "The score of all measures together, less the score without one of them. Any bars are "
        "paired 95% intervals; the dashed line is no gain."
    )
    return Plot("gains", "What each measure adds", caption, axes, table)


def _forest(
    table: tables.Scores, labels: Sequence[str], width: float, marked: np.ndarray | None = None
) -> Axes:
    axes = new_axes(max(min(0.9 + 0.45 * table.n_rows, 2.7), 0.6 + 0.16 * table.n_rows), width)
    _intervals(axes, table, labels, marked)
    return axes


def _intervals(
    axes: Axes, table: tables.Scores, labels: Sequence[str], marked: np.ndarray | None = None
) -> None:
    """Draw a row for each score, with its value written on the right."""
    rows, scores = np.arange(table.n_rows), table.score
    colours = [BLUE] * len(rows) if marked is None else np.where(marked, VERMILION, BLUE).tolist()
    axes.hlines(rows, table.low, table.high, colors=colours, linewidth=1.2)
    axes.scatter(scores, rows, s=16, c=colours, zorder=3)
    axes.set_yticks(rows, labels)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    for row, value in enumerate(scores):
        place = axes.get_yaxis_transform()
        axes.text(1.02, row, words.decimal(value), transform=place, va="center", color=INK)
