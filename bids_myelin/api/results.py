"""The files of a result as DataFrames and figures."""

import shutil
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from bids_myelin.api.wording import in_python_words
from bids_myelin.cli.reports import draw_results
from bids_myelin.dataset.json_files import read_json
from bids_myelin.errors import OutputError, UsageError
from bids_myelin.group.folder import ResultFolder
from bids_myelin.report.drawing.figures import kept_plots
from bids_myelin.report.files import FIGURES, REPORT
from bids_myelin.results.columns import Flags, Numbers, Table, Text
from bids_myelin.results.files import SUMMARY, Stored, summary_of
from bids_myelin.results.findings import Compared
from bids_myelin.tsv import read_columns


class Scratch:
    """A private folder that lasts as long as this object does."""

    def __init__(self) -> None:
        self.path = Path(mkdtemp(prefix="bids-myelin-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class Figure:
    """One of the report's figures, which a notebook shows as it is.

    Attributes
    ----------
    title, caption
        As in the report.
    data
        The numbers that it shows.
    axes
        Its matplotlib axes, to restyle. ``axes.figure.savefig`` saves it.
    """

    title: str
    caption: str = field(repr=False)
    data: pd.DataFrame = field(repr=False)
    axes: Axes = field(repr=False)
    _svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self._svg


class _Report:
    """Draws the pages of one run, once, for all of its results."""

    def __init__(self, folder: Path, scratch: Scratch | None) -> None:
        self.folder, self.scratch = folder, scratch
        self._summary = (folder / SUMMARY).read_bytes()
        self._figures: dict[Path, dict[str, Figure]] | None = None

    def drawn(self) -> dict[Path, dict[str, Figure]]:
        if self._figures is None:
            self.refuse_if_replaced()
            with in_python_words(), kept_plots() as plots:
                draw_results(self.folder)
            self._figures = {}
            for folder, plot in plots:
                stem = folder / FIGURES / plot.name
                data, svg = _read_table(Path(f"{stem}.tsv"), {}), Path(f"{stem}.svg").read_bytes()
                figure = Figure(plot.title, plot.caption, data, plot.axes, svg.decode())
                self._figures.setdefault(folder, {})[plot.name] = figure
        return self._figures

    def refuse_if_replaced(self) -> None:
        path = self.folder / SUMMARY
        if not path.exists() or path.read_bytes() != self._summary:
            raise OutputError(
                f"{self.folder} no longer holds these results. Run the analysis again, under a "
                "`name` of its own."
            )


class Results:
    """What one run found. docs/outputs.md lists the keys and the columns.

    Attributes
    ----------
    summary : dict
        The content of ``summary.json``.
    tables : dict of DataFrame
        Every table, under its file's name: ``"group_differences"``, ``"qa/visits"``.
    saved : dict of dict
        Every other JSON file, under its name.
    parts : dict of Results
        If the run has several targets, models or measures, the results of each.
    folder : Path
        Where the files are, with any maps.
    """

    def __init__(self, stored: Stored, report: _Report) -> None:
        self.folder, self._report = stored.folder, report
        findings = stored.findings
        self.summary = summary_of(findings, stored.run, stored.format_version)
        self.parts: dict[str, Results] = {}
        if isinstance(findings, Compared):
            for part, own in zip(findings.results, stored.parts, strict=True):
                self.parts[part.name] = Results(own, report)
        kinds = {kind.file: kind for kind in _subclasses(Table)}
        self.tables: dict[str, pd.DataFrame] = {}
        self.saved: dict[str, dict[str, Any]] = {}
        for path in sorted([*self.folder.glob("*.*"), *self.folder.glob("qa/*.*")]):
            name = path.relative_to(self.folder).with_suffix("").as_posix()
            if name in kinds and path.suffix == ".tsv":
                self.tables[name] = _read_table(path, kinds[name].declared)
            elif path.suffix == ".json" and path.name != SUMMARY:
                self.saved[name] = read_json(path)

    def __repr__(self) -> str:
        without_target = "norms" if "norms" in self.summary else "quality checks"
        return f"<Results of {', '.join(self.parts) or self.summary.get('target', without_target)}>"

    @property
    def model(self) -> dict[str, Any] | None:
        """The content of ``model.json``, which `apply_model` takes, if a model was fitted."""
        return self.saved.get("model")

    @property
    def norms(self) -> dict[str, Any] | None:
        """The content of ``norms.json``, which `apply_model` takes too, if norms were fitted."""
        return self.saved.get("norms")

    @property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name. The first use draws the report, in `folder`."""
        return self._report.drawn().get(self.folder, {})

    def write_report(self, folder: str | Path | None = None, *, overwrite: bool = False) -> Path:
        """Write the report of the whole run.

        Parameters
        ----------
        folder
            Where to copy the report, with all the results. By default they stay where they are,
            which needs a study with an `output_dir`.
        overwrite
            Whether to replace an earlier report in `folder`.

        Returns
        -------
        Path
            This result's ``report.html``.
        """
        report = self._report
        copy = Path(folder).expanduser().absolute() if folder else report.folder
        if report.scratch and not folder:
            raise UsageError("These results are temporary. Give a `folder` for the report.")
        is_elsewhere = copy.resolve() != report.folder.resolve()
        if is_elsewhere and copy.exists() and any(copy.iterdir()):
            if not (copy / SUMMARY).exists():
                raise OutputError(f"{copy} holds other files. Choose a new `folder`.")
            if not overwrite:
                raise OutputError(f"{copy} holds results. Choose another, or `overwrite=True`.")
        report.refuse_if_replaced()
        report.drawn()
        if is_elsewhere:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with in_python_words(), ResultFolder(copy).staged() as new:
                shutil.copytree(report.folder, new, dirs_exist_ok=True)
        return copy / self.folder.relative_to(report.folder) / REPORT


def open_results(folder: str | Path) -> Results:
    """Open a finished analysis, whether Python or the command line ran it.

    Parameters
    ----------
    folder
        ``OUTPUT_DIR/group/<name>``, as any release wrote it.

    Returns
    -------
    Results
    """
    with in_python_words():
        return read_results(Path(folder).expanduser().absolute(), None)


def read_results(folder: Path, scratch: Scratch | None) -> Results:
    """Open results, which keep any `scratch` folder that they lie in for as long as they last."""
    return Results(Stored.read(folder), _Report(folder, scratch))


def _subclasses(kind: type[Table]) -> Iterator[type[Table]]:
    for each in kind.__subclasses__():
        yield from (each, *_subclasses(each))


def _read_table(path: Path, declared: Mapping[str, Text]) -> pd.DataFrame:
    columns = read_columns(path)
    return pd.DataFrame(
        {name: _typed(cells, declared.get(name)) for name, cells in columns.items()}
    )


def _typed(cells: list[str], column: Text | None) -> Any:
    """Give numbers or flags where the cells can be those, unless the column is one of labels."""
    for kind in () if type(column) is Text else (Numbers, Flags):
        with suppress(ValueError):
            return kind("").parse(cells)
    return [cell or None for cell in cells]
