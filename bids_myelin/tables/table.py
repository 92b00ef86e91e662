"""A user's table, read as people and spreadsheets save it.

Cells stay text until a caller asks for a column as numbers or labels, so that a column
which nobody uses can hold anything.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bids_myelin.errors import DataError
from bids_myelin.messages import listing
from bids_myelin.tables import identifiers, numbers
from bids_myelin.tables.delimited import Grid, read_grid
from bids_myelin.tables.identifiers import PARTICIPANT_COLUMNS, SESSION_COLUMNS, split_id
from bids_myelin.tables.spelling import bare_label, label_key, name_finder, suggestion

log = logging.getLogger(__name__)

_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class Repeat:
    """A second row of one visit: whose it is, and in `words` where both rows are."""

    person: str
    words: str


@dataclass(frozen=True, eq=False)
class Table:
    """A table's trimmed cells, in which every spelling of a missing value is ``""``.

    Columns are found whatever their letter case and punctuation. A method that cannot give what
    it is asked for raises a `DataError` with the file, line, value and fix.

    Attributes
    ----------
    id_column, session_column
        Where the rows' people and sessions are named, or ``""``.
    clashes
        The error for each column that was given twice with other values, in case it is used.
    disputes
        Shaped like `cells`, with the `Repeat` that contradicts each, if the table has any.
    notes
        What was passed over in reading.
    parts
        The tables from which this one was joined.
    """

    path: Path
    columns: tuple[str, ...]
    cells: NDArray
    lines: NDArray[np.int64]
    decimal_marks: frozenset[str]
    id_column: str = ""
    session_column: str = ""
    clashes: Mapping[str, str] = field(default_factory=dict)
    disputes: NDArray[np.object_] | None = None
    notes: tuple[str, ...] = ()
    parts: tuple["Table", ...] = ()

    @property
    def name(self) -> str:
        """The table's files, for messages."""
        return listing((part.path for part in self.parts or (self,)), 3)

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, *names: str) -> str | None:
        """Give the table's own spelling of the first of these columns that it has."""
        indexes = (self._finder(name) for name in names)
        return next((self.columns[index] for index in indexes if index is not None), None)

    def take(self, rows: ArrayLike) -> Self:
        """Keep these rows, given as indexes or a mask."""
        rows = np.asarray(rows) if np.size(rows) else np.zeros(0, dtype=int)
        return replace(self._keeping(rows), lines=self.lines[rows])

    def only(self, *columns: str) -> Self:
        """Keep these columns."""
        indexes = [self._index(column) for column in columns]
        names = tuple(self.columns[index] for index in indexes)
        return replace(self._keeping(np.s_[:, indexes]), columns=names)

    def settled(self, is_unused: ArrayLike = True) -> Self:
        """Let a visit's first row stand, in all rows or in those of a mask."""
        if self.disputes is None:
            return self
        disputes = self.disputes.copy()
        disputes[np.broadcast_to(np.asarray(is_unused, dtype=bool), len(self))] = None
        return replace(self, disputes=disputes)

    def without(self, codes: Iterable[str]) -> Self:
        """Empty the cells that are written as one of these codes."""
        return self.replacing(dict.fromkeys(codes, ""))

    def replacing(self, written: Mapping[str, str]) -> Self:
        """Write some cells in another way."""
        cells = self.cells
        for old, new in written.items():
            cells = np.where(cells == old, new, cells)
        return replace(self, cells=cells)

    def cell(self, row: int, column: str) -> str:
        """Give one cell as it was written."""
        return self.take([row])._cells(column)[0]

    def text(self, column: str) -> list[str]:
        """Give a column as it was written."""
        return self._cells(column).tolist()

    def sample(self, column: str) -> list[str]:
        """Give up to a few hundred of a column's filled cells, from all along it."""
        cells = self.cells[:, self._index(column)]
        filled = cells[cells != ""]
        return filled[:: 1 + len(filled) // _SAMPLE_SIZE].tolist()

    def is_numeric(self, column: str) -> bool:
        """Tell whether a column was meant to hold numbers, even if some cells are like ``89+``."""
        return numbers.looks_numeric(self.sample(column))

    def numbers(self, column: str) -> NDArray[np.float64]:
        """Give a column of numbers as they are written, with NaN for empty cells."""
        cells, marks = self._cells(column), self.decimal_marks
        if len(marks) > 1:
            # Where a table has both marks, one column says nothing about another.
            marks = numbers.decimal_marks(cells[None], separator="")
        values = numbers.plain_numbers(cells, marks)
        if values is not None:
            if not numbers.may_be_thousands(cells, values):
                return values
            marks = frozenset()
        values = np.empty(len(cells))
        written = cells.tolist()
        if plain := numbers.without_thousands(written):
            written, marks = plain, frozenset(".")
        for row, cell in enumerate(written):
            try:
                values[row] = numbers.parse_number(cell, marks)
            except ValueError as problem:
                where = self._place(row, column)
                raise DataError(f"{where}: {column} is {cell[:60]!r}, {problem}.") from None
        return values

    def participants(self) -> list[str]:
        """Give each row's participant label, without ``sub-``; compare them by `label_key`."""
        column = self.id_column or PARTICIPANT_COLUMNS[0]
        labels = [split_id(cell)[0] for cell in self.text(column)]
        if "" in labels:
            raise DataError(
                f"{self.path}, line {self.lines[labels.index('')]}: {column} is empty. "
                "Fill it in, or remove the row."
            )
        return labels

    def sessions(self) -> list[str]:
        """Give each row's session label, without ``ses-``, or ``""`` where there is none."""
        if self.session_column:
            return [bare_label(cell) for cell in self.text(self.session_column)]
        if self.id_column:
            return [split_id(cell)[1] for cell in self.text(self.id_column)]
        return [""] * len(self)

    def rows_by_visit(self, owner: str | None = None) -> dict[tuple[str, str], int]:
        """Map the `label_key` of each participant and session to its first row.

        `owner` is the participant of a table that is about one person and does not name them.
        """
        rows: dict[tuple[str, str], int] = {}
        for row, key in enumerate(self._keys(owner)):
            rows.setdefault(key, row)
        return rows

    def once_each(self, owner: str | None = None) -> Self:
        """Keep one row of each visit. A cell in which its rows differ can no longer be used."""
        firsts = self.rows_by_visit(owner)
        if len(firsts) == len(self):
            return self
        people = self._people(owner)
        is_value = ~np.isin(self.columns, (self.id_column, self.session_column))
        pairs = [
            (firsts[key], row) for row, key in enumerate(self._keys(owner)) if firsts[key] != row
        ]
        disputes = np.full(self.cells.shape, None)
        for first, row in reversed(pairs):
            disputes[first, is_value & numbers.differ(*self.cells[[first, row]])] = Repeat(
                people[row],
                f"{self.path} lists participant {people[row]} twice, on lines {self.lines[first]} "
                f"and {self.lines[row]}",
            )
        differing = [self.columns[index] for index in np.flatnonzero(disputes.any(axis=0))]
        who = listing(dict.fromkeys(people[row] for _, row in pairs))
        unlike = f", but for {listing(differing, 3)}" if differing else ""
        log.warning("%s repeats the row of %s%s. Each is read once.", self.path, who, unlike)
        return replace(self, disputes=disputes if differing else None).take(list(firsts.values()))

    def tells_visits_apart(self, column: str) -> bool:
        """Tell whether the rows of some ID differ in a column."""
        people = [label_key(cell) for cell in self.text(self.id_column)]
        cells = self.cells[:, self._index(column)]
        return len(set(zip(people, cells, strict=True))) > len(set(people))

    def say_notes(self) -> Self:
        """Warn of what was passed over, now that the table is used."""
        for note in self.notes:
            log.warning("%s", note)
        return replace(self, notes=())

    @cached_property
    def _finder(self) -> Callable[[str], int | None]:
        return name_finder(self.columns)

    def _people(self, owner: str | None) -> list[str]:
        return [bare_label(owner)] * len(self) if owner else self.participants()

    def _keys(self, owner: str | None) -> Iterable[tuple[str, str]]:
        people, sessions = self._people(owner), self.sessions()
        return zip(map(label_key, people), map(label_key, sessions), strict=True)

    def _cells(self, column: str) -> NDArray:
        index = self._index(column)
        if self.columns[index] in self.clashes:
            raise DataError(self.clashes[self.columns[index]])
        if self.disputes is not None and (repeats := list(filter(None, self.disputes[:, index]))):
            _, *others = dict.fromkeys(each.person for each in repeats)
            also = f" The same goes for {listing(others)}." if others else ""
            raise DataError(
                f"{repeats[0].words}, with another {self.columns[index]}.{also} Remove one row, "
                "tell visits apart in a session_id column, or list them in a table for --exclude."
            )
        return self.cells[:, index]

    def _keeping(self, index: Any) -> Self:
        disputes = None if self.disputes is None else self.disputes[index]
        return replace(self, cells=self.cells[index], disputes=disputes)

    def _place(self, row: int, column: str) -> str:
        """Name the file and line that a cell came from."""
        cell = self.cell(row, column)
        for part in self.parts:
            if part.find(column) and cell in (cells := part.settled().text(column)):
                return part._place(cells.index(cell), column)
        return f"{self.path}, line {self.lines[row]}"

    def _index(self, column: str) -> int:
        index = self._finder(column)
        if index is None:
            raise DataError(
                f"{self.name} has no column {column!r}. {suggestion(column, self.columns)}"
            )
        return index


def read_table(path: Path, *, header_has: Sequence[str] = PARTICIPANT_COLUMNS) -> Table:
    """Read a table with a known name in its header, as people and spreadsheets save it.

    Parameters
    ----------
    path
        Text that is separated by tabs, semicolons, commas, bars or spaces, or a workbook.
    header_has
        The header holds at least one of these names, which tells it from a title above it.

    Returns
    -------
    Table
        Its notes have been said.
    """
    return _named_columns(read_grid(path, header_has)).say_notes()


def read_sessions(path: Path) -> Table:
    """Read the table of one person's sessions. Its notes are left to whoever uses it."""
    return _named_columns(read_grid(path, SESSION_COLUMNS))


def read_people(
    path: Path, known: Collection[str] = (), id_column: str | None = None, prose: Sequence[str] = ()
) -> Table:
    """Read a table with a row for each person or visit, whatever its column of IDs is called.

    Parameters
    ----------
    path
        As for `read_table`, or a ``.pscalar.nii``.
    known
        The labels of the study's people, by which the column of IDs is told.
    id_column
        The user's choice of that column, by name or by its place from 1, if the table has it.
    prose
        Columns of free text, in which no word stands for a missing value.

    Returns
    -------
    Table
        Its notes are left to whoever uses it.
    """
    names = (*PARTICIPANT_COLUMNS, *filter(None, [id_column]))
    grid, id_column = identifiers.identify(
        read_grid(path, names, may_lack_them=True, prose=prose), known, id_column
    )
    table = replace(_named_columns(grid), id_column=id_column)
    return replace(table, session_column=_session_column(table))


def _session_column(table: Table) -> str:
    # What participants.tsv says of a person holds for all their visits.
    sure = [*identifiers.BIDS_SESSION_COLUMNS]
    if table.path.stem != "participants":
        sure.append("session")
        # SES is also socioeconomic status.
        if table.find("ses") and any(cell.startswith("ses-") for cell in table.sample("ses")):
            sure.append("ses")
    possible = filter(None, map(table.find, (*SESSION_COLUMNS, *identifiers.OCCASION_COLUMNS)))
    return table.find(*sure) or next(filter(table.tells_visits_apart, possible), "")


def _named_columns(grid: Grid) -> Table:
    """Keep one column of each name."""
    first: dict[str, int] = {}
    clashes, notes = {}, list(grid.notes)
    for index, name in enumerate(grid.header):
        cells = grid.cells[:, index]
        if not name:
            if (cells != "").any():
                notes.append(f"{grid.path}: column {index + 1} has no name, so it is not used.")
        elif (earlier := first.setdefault(name, index)) != index:
            lines = grid.lines[numbers.differ(grid.cells[:, earlier], cells)]
            if lines.size:
                clashes[name] = (
                    f"{grid.path} has more than one column named {name}, and they differ on line "
                    f"{lines[0]}. Rename them."
                )
    cells = grid.cells if len(first) == len(grid.header) else grid.cells[:, list(first.values())]
    marks = numbers.decimal_marks(cells, grid.separator)
    table = Table(grid.path, tuple(first), cells, grid.lines, marks)
    return replace(
        table,
        id_column=table.find(*PARTICIPANT_COLUMNS) or "",
        session_column=table.find(*SESSION_COLUMNS) or "",
        clashes=clashes,
        notes=tuple(notes),
    )
