"""Drawing figures with matplotlib, and saving each as SVG and PDF beside its data."""

import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_myelin.atomic import atomic_file, write_text
from bids_myelin.report.drawing.colours import GREY, INK
from bids_myelin.report.drawing.embedding import svg_uri
from bids_myelin.report.drawing.fonts import WHOLE
from bids_myelin.report.drawing.saving import svg_and_pdf
from bids_myelin.report.files import FIGURES
from bids_myelin.report.regions import Readings
from bids_myelin.report.results import Results
from bids_myelin.tsv import write_table

# A journal's column and page, in inches.
COLUMN, PAGE = 3.5, 7.2
# More points than this are drawn as a picture within the SVG, which keeps it small.
MOST_VECTOR_POINTS = 1500
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (4, 3)), "zorder": 1}

_LONGEST_LABEL = 34
# The letters that fit a line, in a panel that is a third of a page wide.
_TITLE_LETTERS, _AXIS_LETTERS, _TICK_LETTERS, _PANEL_LETTERS = 38, 46, 14, 30
_STYLE: dict[Any, Any] = {
    **{key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"},
    "font.size": 7.5,
    "font.family": ["sans-serif", WHOLE],
    "font.sans-serif": [WHOLE, "Arial", "Helvetica"],
    "text.color": INK,
    "text.parse_math": False,  # a $ in a user's label is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 7.5,
    "axes.titley": 1.0,  # finding a free place would measure every label again
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.handletextpad": 0.4,
    "pdf.fonttype": 42,  # TrueType
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "bids-myelin",  # the same results give the same bytes
}


class Plot(NamedTuple):
    """A figure, what it shows, and the numbers in it."""

    name: str
    title: str
    caption: str
    axes: Axes
    data: Mapping[str, Iterable[Any]]


class CortexAxes(Axes):
    """A picture of the cortex across a figure's width, which a page lets its reader explore."""

    readings: Readings


class OnCortex(NamedTuple):
    """What such a picture says, and its place as shares of the figure's height."""

    readings: Readings
    top: float
    height: float


class Drawn(NamedTuple):
    """A saved figure, ready for a page."""

    name: str
    title: str
    caption: str
    uri: str
    is_wide: bool
    on_cortex: OnCortex | None


Plotter = Callable[[Results], Plot | None]
_kept: ContextVar[list[tuple[Path, Plot]]] = ContextVar("kept")


@contextmanager
def kept_plots() -> Iterator[list[tuple[Path, Plot]]]:
    """Keep each plot that the block draws, with its result's folder."""
    token = _kept.set([])
    try:
        yield _kept.get()
    finally:
        _kept.reset(token)


def new_figure(height: float, width: float) -> Figure:
    """Start a figure of this size in inches."""
    return Figure((width, height), layout="constrained")


def new_axes(height: float = 2.7, width: float = COLUMN) -> Axes:
    """Start a figure of one panel."""
    return new_figure(height, width).add_subplot()


def legend_above(axes: Axes, entries: Mapping[str, Any], n_columns: int = 2) -> None:
    """Put a key where it can cover no data."""
    axes.figure.legend(entries.values(), entries, loc="outside upper center", ncols=n_columns)


def short(label: str, longest: int = _LONGEST_LABEL) -> str:
    """Cut the middle out of a label that would crowd out the plot."""
    half = longest // 2
    return label if len(label) <= longest else f"{label[:half]}…{label[1 - half :]}"


def region_title(results: Results, name: str) -> str:
    """Head a panel, of three across a page, with a region's words above its code."""
    clauses = results.in_words(name).replace(", ", ",\n").splitlines()
    lines = (textwrap.fill(clause, _TITLE_LETTERS) for clause in clauses)
    return "\n".join([*lines, short(name)])


def stacked(label: str) -> str:
    """Break a class's name into short lines, which leave room for the plot."""
    return textwrap.fill(short(label), _TICK_LETTERS)


def label_classes(axes: Axes, places: Iterable[float], names: Iterable[str]) -> None:
    """Name classes along the foot of a column's panel, aslant if they would run together."""
    labels = list(map(stacked, names))
    widest = max(len(line) for label in labels for line in label.split("\n"))
    rotation, side = (35, "right") if len(labels) * widest > _PANEL_LETTERS else (0, "center")
    axes.set_xticks(list(places), labels, rotation=rotation, ha=side)


def _ready_for_layout(figure: Figure) -> None:
    """Break the panels' long labels, which would leave the figure."""
    for axes in figure.axes if figure.get_layout_engine() else ():
        axes.xaxis.label.set_text(textwrap.fill(axes.get_xlabel(), _AXIS_LETTERS))
        axes.spines[:].set_in_layout(False)  # they are slow to measure, and lie within the labels


def draw(results: Results, plotter: Plotter) -> Drawn | None:
    """Draw a figure, and save it beside its data in the result's ``figures`` folder.

    Parameters
    ----------
    results
        What is drawn.
    plotter
        A function of `plots` that makes the figure.

    Returns
    -------
    Drawn or None
        None if this result has no such figure.
    """
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The viewer's fonts draw the text, and may have letters that matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        if not (plot := plotter(results)):
            return None
        figure = plot.axes.figure
        assert isinstance(figure, Figure)
        _ready_for_layout(figure)
        svg, pdf = svg_and_pdf(figure, plot.title)
    stem = results.folder / FIGURES / plot.name
    with atomic_file(stem.with_suffix(".pdf")) as file:
        file.write_bytes(pdf)
    write_text(stem.with_suffix(".svg"), svg)
    write_table(stem.with_suffix(".tsv"), plot.data)
    _kept.get([]).append((results.folder, plot))
    is_wide, on_cortex = figure.get_figwidth() > COLUMN, None
    if isinstance(plot.axes, CortexAxes):
        box = plot.axes.get_position()
        on_cortex = OnCortex(plot.axes.readings, 1 - box.y1, box.height)
    return Drawn(plot.name, plot.title, plot.caption, svg_uri(svg), is_wide, on_cortex)
