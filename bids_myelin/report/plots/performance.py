"""Figures of how well held-out people were predicted."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from bids_myelin.messages import count, series
from bids_myelin.report import words
from bids_myelin.report.drawing.colours import BLUE, CATEGORIES, INK, LIGHT_GREY, VERMILION
from bids_myelin.report.drawing.figures import (
    COLUMN,
    GUIDE,
    MOST_VECTOR_POINTS,
    PAGE,
    Plot,
    label_classes,
    legend_above,
    new_axes,
    short,
    stacked,
)
from bids_myelin.report.results import Results
from bids_myelin.results import tables

_DASHES = ("-", "--", ":", "-.")
_MOST_CLASSES_IN_COLUMN = 5


def null(results: Results) -> Plot | None:
    """The observed score among those of shuffled labels."""
    table, summary = results.table(tables.NullScores), results.scored
    if not table or not summary.null or (observed := results.observed) is None:
        return None
    scores, axes = table.score, new_axes()
    known = scores[np.isfinite(scores)]
    # One bar is wide enough to see, even if every shuffle scored alike.
    reach = max(np.ptp([*known, observed]), 0.1) / 100
    span = known.min() - reach, known.max() + reach
    counts, edges = np.histogram(known, int(np.clip(1.5 * len(known) ** 0.5, 5, 40)), span)
    bars = axes.stairs(counts, edges, fill=True, color=LIGHT_GREY)
    edge = axes.axvline(summary.null.q95, **GUIDE | {"zorder": 2})
    line = axes.axvline(observed, color=VERMILION, linewidth=1.8)
    axes.set(xlabel=results.main_label, ylabel="Shuffles")
    axes.locator_params("y", integer=True)
    entries = {"Shuffled": bars, "95th percentile": edge, f"Observed {observed:z.2f}": line}
    legend_above(axes, entries, 3)
    caption = words.sentences(
        f"{results.main_label} with the true labels, and after each of",
        f"{count(len(scores), 'shuffle')}: p = {words.number(summary.p_value)}"
        + (", before correction." if results.n_compared else "."),
        results.background
        and f"Shuffled labels keep their tie to {series(results.background)}, so these "
        f"scores need not centre on {results.chance:g}.",
    )
    labels = np.repeat(["true", "shuffled"], [1, len(scores)])
    data = {"labels": labels, summary.main_score: np.append(observed, scores)}
    return Plot("null", "Against chance", caption, axes, data)


def roc(results: Results) -> Plot | None:
    """Sensitivity against specificity."""
    if not (table := results.table(tables.Roc)):
        return None
    axes, entries = _axes_for_classes(results), {}
    for level, colour, dash in zip(dict.fromkeys(table.level), cycle(CATEGORIES), cycle(_DASHES)):
        part = table.take(table.level == level)
        x, y = part.false_positive_rate, part.true_positive_rate
        entries[short(level)] = axes.plot(x, y, color=colour, linestyle=dash, clip_on=False)[0]
    _frame_unit_square(axes, entries, "1 - specificity", "Sensitivity")
    caption = words.sentences(
        f"For “{results.levels[1]}”."
        if len(results.levels) == 2
        else "Each class against the rest.",
        "The dashed diagonal is chance.",
        not results.is_applied
        and results.settings.cv != "loo"
        and "The curve pools all folds, while the reported AUC is the mean over folds, so the "
        "two can differ.",
    )
    return Plot("roc", "ROC curve", caption, axes, table)


def confusion(results: Results) -> Plot | None:
    """What each class was taken for."""
    if not (table := results.table(tables.Confusion)):
        return None
    n = len(results.levels)
    people = table.people.reshape(n, n)
    totals = people.sum(axis=1, keepdims=True)
    shares = people / np.where(totals > 0, totals, np.nan)
    is_small = n <= _MOST_CLASSES_IN_COLUMN
    axes = new_axes(2.7, COLUMN) if is_small else new_axes(min(2 + 0.3 * n, PAGE), PAGE)
    ramp = LinearSegmentedColormap.from_list("", ["white", BLUE])
    edges = np.arange(n + 1) - 0.5
    axes.pcolormesh(edges, edges, np.nan_to_num(shares), cmap=ramp, vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        if is_small or share >= 0.05:
            text = f"{share:.0%}" if np.isfinite(share) else words.ABSENT
            if is_small:
                text += f"\n{people[row, column]:,.1f}".removesuffix(".0")
            colour = "white" if share > 0.7 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour)
    label_classes(axes, range(n), results.levels)
    axes.set_yticks(range(n), map(stacked, results.levels))
    axes.set(xlabel="Predicted", ylabel="Observed", ylim=(n - 0.5, -0.5))
    axes.spines[:].set_visible(True)
    caption = words.sentences(
        "The share of each observed class"
        + (", and the number of people." if is_small else ", written where 5% or more."),
        bool((people % 1).any()) and "A person predicted several times is split between cells.",
    )
    data = table | {"share": shares.ravel()}
    return Plot("confusion", "Confusion matrix", caption, axes, data)


def calibration(results: Results) -> Plot | None:
    """Predicted probabilities against how often they came true."""
    if not results.levels or not (table := results.table(tables.Calibration)):
        return None
    axes, entries = _axes_for_classes(results), {}
    for level, colour, marker in zip(dict.fromkeys(table.level), cycle(CATEGORIES), cycle("os^Dv")):
        part = table.take(table.level == level)
        x, y = part.predicted, part.observed
        entries[short(level)] = axes.plot(x, y, color=colour, marker=marker, clip_on=False)[0]
    _frame_unit_square(axes, entries, "Predicted probability", "Observed share")
    caption = words.sentences(
        f"For “{results.levels[1]}”," if len(results.levels) == 2 else "For each class,",
        "in tenths of the",
        "predictions. Probabilities that can be taken at face value lie on the diagonal; a",
        "flatter curve means that the model is too sure.",
    )
    return Plot("calibration", "Calibration", caption, axes, table)


def predicted(results: Results) -> Plot | None:
    """Predicted against observed values of a number."""
    if results.levels or not (table := results.table(tables.People)):
        return None
    x, y, axes = table.observed, table.predicted, new_axes()
    axes.plot(x, y, "o", color=BLUE, **_cloud(len(x)))
    ends = [np.nanmin([x, y]), np.nanmax([x, y])]
    axes.plot(ends, ends, **GUIDE)
    target = short(results.target.removeprefix("the "))
    axes.set(xlabel=f"Observed {target}", ylabel=f"Predicted {target}")
    caption = words.sentences(
        "One point for each scan; perfect predictions lie on the dashed line.",
        results.beyond and f"They include what {results.beyond} can tell, which R² leaves out.",
        bool(table.n_predictions.max() > 1)
        and "Points average over the repeats, so they look a little better than the scores, "
        "which do not.",
    )
    data = table.only("participant_id", "session_id", "observed", "predicted")
    return Plot("predicted", "Predicted against observed", caption, axes, data)


def people(results: Results) -> Plot | None:
    """How well each person was predicted."""
    if not (table := results.table(tables.People)) or not table.n_predictions.any():
        return None
    if not results.levels:
        return _errors(results, table)
    # Predicted once, a person is simply right or wrong, which the confusion matrix shows.
    column = "accuracy" if table.n_predictions.max() > 1 else "probability"
    if np.isnan(table.numbers(column)).all():
        return None
    axes = new_axes(max(2.7, 0.3 * len(results.levels)))
    rng, labels = np.random.default_rng(0), []
    for row, (level, colour) in enumerate(zip(results.levels, cycle(CATEGORIES))):
        values = table[column][table.observed == level]
        values = values[np.isfinite(values)]
        heights = row + rng.uniform(-0.3, 0.3, len(values))
        axes.plot(values, heights, "o", color=colour, clip_on=False, **_cloud(len(values)))
        if len(values):
            axes.plot([values.mean()] * 2, [row - 0.4, row + 0.4], color=INK)
        labels.append(f"{stacked(level)}\nn = {len(values):,}")
    axes.set_yticks(range(len(labels)), labels)
    title, label = "Accuracy for each person", "Share of predictions that were right"
    if column == "probability":
        title, label = "Prediction for each person", f"Probability of {short(results.levels[1])}"
    axes.set(xlabel=label, xlim=(-0.04, 1.04), ylim=(len(labels) - 0.5, -0.5))
    caption = "One point for each scan, spread vertically. The bar is the class's mean."
    data = table.only("participant_id", "session_id", "observed", column)
    return Plot("people", title, caption, axes, data)


PLOTTERS = (null, roc, confusion, calibration, predicted, people)


def _errors(results: Results, table: tables.People) -> Plot:
    errors, axes = table.absolute_error, new_axes()
    errors = errors[np.isfinite(errors)]
    axes.stairs(*np.histogram(errors, 20, (0, errors.max() or 1)), fill=True, color=BLUE)
    axes.set(xlabel=f"Absolute error in {short(results.target)}", ylabel="Scans")
    axes.locator_params("y", integer=True)
    caption = f"Half of the scans were predicted to within {words.number(np.median(errors))}."
    data = table.only("participant_id", "session_id", "absolute_error")
    return Plot("people", "Error for each person", caption, axes, data)


def _axes_for_classes(results: Results) -> Axes:
    """Leave room for a key to many classes."""
    n = len(results.levels)
    return new_axes() if n <= _MOST_CLASSES_IN_COLUMN else new_axes(3.5 + 0.07 * n, PAGE)


def _cloud(n_points: int) -> dict:
    """Make points smaller and fainter the more there are."""
    return {
        "markersize": 4 if n_points < 150 else 2.5,
        "markeredgewidth": 0,
        "alpha": 0.6 if n_points < 1000 else 0.3,
        "rasterized": n_points > MOST_VECTOR_POINTS,
    }


def _frame_unit_square(axes: Axes, entries: dict[str, Any], xlabel: str, ylabel: str) -> None:
    """Add the diagonal, the labels and, for several classes, a legend."""
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(0, 1), ylim=(0, 1))
    if len(entries) > 1:
        legend_above(axes, entries, 3 if max(map(len, entries)) < 12 else 2)
