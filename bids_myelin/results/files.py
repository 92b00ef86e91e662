"""Writing and reading the files of ``OUT/group/<name>``."""

import csv
import json
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar
from zipfile import BadZipFile

import numpy as np
from msgspec import DecodeError, Struct, convert

from bids_myelin.atomic import atomic_file, write_json
from bids_myelin.errors import AppError, DataError, MissingInputError, refuse_newer
from bids_myelin.privacy import publishable, setting_places
from bids_myelin.results import migrations
from bids_myelin.results.columns import Numbers, Outcomes, Table
from bids_myelin.results.findings import Compared, Findings, Fitted, Prediction, as_json, from_json
from bids_myelin.results.run import Quality, Run, Settings
from bids_myelin.results.tables import ByVisit, Scores
from bids_myelin.study.arrays import plain
from bids_myelin.tsv import read_columns, write_table

FORMAT_VERSION = 3
SUMMARY = "summary.json"
ATLAS = "atlas.dlabel.nii"  # unless it is Glasser's
_QUALITY, _MAPS = "qa/qa.json", "qa/maps.npz"

T = TypeVar("T", bound=Table)


class JudgedMaps(NamedTuple):
    """The `values`, (visits, parcels), that quality checks judged, with their rows and columns."""

    participant_id: np.ndarray
    session_id: np.ndarray
    name: np.ndarray
    values: np.ndarray


def summary_of(findings: Findings, run: Run, version: int = FORMAT_VERSION) -> dict[str, Any]:
    """Lay out the content of ``summary.json``."""
    return {"format_version": version, "kind": findings.kind} | as_json(findings) | plain(run)


def write_summary(folder: Path, findings: Findings, run: Run, output_dir: Path) -> None:
    """Write ``summary.json``, without any path of this computer.

    Parameters
    ----------
    folder
        The folder of one result.
    findings, run
        What was found, and how.
    output_dir
        The study's output folder, for which the file says ``OUTPUT_DIR``.
    """
    content = summary_of(findings, run)
    _records(content)  # what could not be read back is our bug, and must not pass for damage
    write_json(folder / SUMMARY, publishable(content, setting_places(run.settings, output_dir)))


def write_quality(
    folder: Path, quality: Quality, maps: JudgedMaps, places: Mapping[str | Path, str]
) -> None:
    """Write ``qa/qa.json`` and ``qa/maps.npz``.

    Parameters
    ----------
    folder
        ``OUT/group/<name>``.
    quality, maps
        What quality checks found, and the values that they judged.
    places
        The name that stands for each of this computer's paths.
    """
    write_json(folder / _QUALITY, publishable(plain(quality), places))
    with atomic_file(folder / _MAPS) as partial:
        np.savez(partial, **maps._asdict())


def write_tables(folder: Path, tables: Iterable[Table]) -> None:
    """Write each table to its own file in the folder of a result."""
    for table in tables:
        write_table(folder / f"{table.file}.tsv", table)


@dataclass(frozen=True)
class Stored:
    """One result on disk, whose tables are read when they are asked for.

    Attributes
    ----------
    folder, top
        The result's own folder, and ``OUT/group/<name>``, which may hold several results.
    format_version
        The format in which it was written. It is held here in the newest.
    findings, run, settings
        What ``summary.json`` holds.
    withheld
        The scores whose stored intervals are unsound, and are left out.
    """

    folder: Path
    top: Path
    format_version: int
    findings: Findings
    run: Run
    settings: Settings
    withheld: tuple[str, ...] = ()
    _tables: dict[type[Table], Any] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, folder: Path, top: Path | None = None) -> Self:
        """Open a result.

        Parameters
        ----------
        folder
            The folder that holds ``summary.json``.
        top
            ``OUT/group/<name>``, if `folder` is one of several results inside it.

        Raises
        ------
        MissingInputError, DataError
            If there is no summary, or it is damaged or of a newer format.
        """
        path, top = folder / SUMMARY, top or folder
        if not path.exists():
            raise MissingInputError(
                f"{folder} holds no finished analysis. Check --name, or run the group level first."
            )
        with _reading(path):
            content = convert(json.loads(path.read_bytes()), dict)
            version = convert(content, _Format).format_version
        refuse_newer(path, version, FORMAT_VERSION)
        with _reading(path):
            findings, run, settings = _records(content)
        if version > 1:  # format 3 only added to format 2
            return cls(folder, top, version, findings, run, settings)
        records = _records(publishable(content, setting_places(run.settings, top.parents[1])))
        return cls(folder, top, version, *records, migrations.migrate(*records))

    @classmethod
    def tables_of_all(cls, output_dir: Path, kind: type[T]) -> dict[str, T]:
        """Give one table of each analysis in an output folder, by name, wherever it can be read."""
        found = {}
        for path in sorted(output_dir.glob(f"group/[!.]*/{SUMMARY}")):
            with suppress(AppError, OSError):
                found[path.parent.name] = cls.read(path.parent).needed(kind)
        return found

    @cached_property
    def parts(self) -> list[Self]:
        """The results of several targets or models, or else this one."""
        if not isinstance(self.findings, Compared):
            return [self]
        return [self.read(self.folder / part.folder, self.top) for part in self.findings.results]

    @property
    def output_dir(self) -> Path:
        return self.top.parents[1]

    @property
    def levels(self) -> list[str]:
        """The target's classes, the positive one last; none for a number."""
        return self.findings.levels if isinstance(self.findings, Prediction) else []

    def table(self, kind: type[T]) -> T | None:
        """Give a table of this result or of the whole run, or None if it has no rows or no file.

        Parameters
        ----------
        kind
            A class of `bids_myelin.results.tables`, which knows its file and its columns.

        Raises
        ------
        DataError
            If the file is damaged.
        """
        if kind not in self._tables:
            path = self.path_of(kind.file)
            self._tables[kind] = path and self._read_table(path, kind)
        return self._tables[kind]

    def path_of(self, file: str) -> Path | None:
        """Find a table's `file`, in this result's folder or else in the whole run's."""
        paths = (folder / f"{file}.tsv" for folder in (self.folder, self.top))
        return next(filter(Path.exists, paths), None)

    def rows_of(self, kind: type[T], rows: Container[int]) -> T | None:
        """Give some rows of a `table` that can be too large to read whole."""
        path = self.path_of(kind.file)
        return self._read_table(path, kind, rows) if path else None

    def needed(self, kind: type[T]) -> T:
        """Give a table that every run of this kind writes."""
        if (table := self.table(kind)) is None:
            raise MissingInputError(
                f"{self.folder / kind.file}.tsv is missing or empty. Run the analysis again."
            )
        return table

    def judged_maps(self, visits: ByVisit) -> JudgedMaps:
        """Give the values that quality checks judged, in the order of `visits`."""
        path = self.top / _MAPS
        with _reading(path, KeyError, EOFError, BadZipFile), path.open("rb") as file:
            people, sessions, names, values = map(np.load(file).__getitem__, JudgedMaps._fields)
            row_of = {ids: row for row, ids in enumerate(zip(people, sessions, strict=True))}
            rows = [
                row_of[ids] for ids in zip(visits.participant_id, visits.session_id, strict=True)
            ]
        return JudgedMaps(people[rows], sessions[rows], names, values[rows])

    def _read_table(
        self, path: Path, kind: type[T], rows: Container[int] | None = None
    ) -> T | None:
        with _reading(path, csv.Error):
            cells = read_columns(path, rows)
            table = kind.of({name: np.array(each, object) for name, each in cells.items()})
            for name, column in kind.declared.items():
                if name in cells:
                    is_amount = isinstance(column, Outcomes) and not self.levels
                    table[name] = (Numbers(name) if is_amount else column).parse(cells[name])
                elif column.is_required:
                    raise ValueError(f"it has no column {name}")
        if isinstance(table, Scores):
            main = self.findings.main_score if isinstance(self.findings, Fitted) else ""
            migrations.withhold(table, main, self.withheld)
        return table if table.n_rows else None


class _Format(Struct):
    format_version: int


def _records(content: dict[str, Any]) -> tuple[Findings, Run, Settings]:
    findings, run = from_json(content), convert(content, Run)
    return findings, run, convert(run.settings, Settings)


@contextmanager
def _reading(path: Path, *other_errors: type[Exception]) -> Iterator[None]:
    """Blame a file for what its content can cause, while it is being decoded and no longer."""
    errors: tuple[type[Exception], ...] = (ValueError, DecodeError, *other_errors)
    try:
        yield
    except errors as error:
        raise DataError(
            f"{path} is damaged ({error}). If it was edited or copied in part, restore it or run "
            "the group level again."
        ) from None
