"""Drawing figures with matplotlib, and saving each as SVG beside its data."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_myelin.atomic import write_text
from bids_myelin.report.files import FIGURES
from bids_myelin.report.plots.colours import GREY, INK
from bids_myelin.report.plots.embedding import encoded
from bids_myelin.report.results import Results
from bids_myelin.tsv import write_table

# A journal's column and page, in inches.
COLUMN, PAGE = 3.5, 7.2
# More points than this are drawn as a picture within the SVG, which keeps it small.
MOST_VECTOR_POINTS = 1500
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (4, 3)), "zorder": 1}

_LONGEST_LABEL = 34
_STYLE: dict[Any, Any] = {
    **{key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"},
    "font.size": 7.5,
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "text.color": INK,
    "text.parse_math": False,  # a $ in a user's label is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 7.5,
    "axes.formatter.useoffset": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.handletextpad": 0.4,
    "savefig.dpi": 300,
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


class Drawn(NamedTuple):
    """A saved figure, ready for a page."""

    name: str
    title: str
    caption: str
    uri: str
    is_wide: bool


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


def short(label: str) -> str:
    """Cut the middle out of a label that would crowd out the plot."""
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[1 - half :]}"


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
        figure, file = plot.axes.figure, io.StringIO()
        assert isinstance(figure, Figure)
        figure.savefig(file, format="svg", metadata={"Date": None, "Title": plot.title})
    write_text(results.folder / FIGURES / f"{plot.name}.svg", file.getvalue())
    write_table(results.folder / FIGURES / f"{plot.name}.tsv", plot.data)
    _kept.get([]).append((results.folder, plot))
    uri = f"data:image/svg+xml;base64,{encoded(file.getvalue().encode())}"
    return Drawn(plot.name, plot.title, plot.caption, uri, figure.get_figwidth() > COLUMN)
