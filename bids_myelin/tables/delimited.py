"""Delimited text into a header and a grid of trimmed cells."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bids_myelin.errors import DataError
from bids_myelin.messages import listing
from bids_myelin.tables.formats import read_sheets
from bids_myelin.tables.header import find_header, split
from bids_myelin.tables.numbers import is_number
from bids_myelin.tables.spelling import name_key
from bids_myelin.tsv import unguard

TEXT = np.dtypes.StringDType()

_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_MAX_TITLE_LINES = 30
# A sheet of notes or of codes has no more columns than this.
_WIDEST_NOTES = 5
_CELLS_PER_BLOCK = 200_000
_MISSING_WORDS = ("n/a", "na", "n.a.", "nan", "null", "<na>", "missing", ".", "--", "?")
# What a spreadsheet writes for a formula that has no result.
_ERROR_VALUES = ("#n/a", "#null!", "#value!", "#div/0!", "#ref!", "#name?", "#num!")
_MISSING_SPELLINGS = {"NaN", "N/a"} | {
    spell(word) for word in _MISSING_WORDS + _ERROR_VALUES for spell in (str, str.upper, str.title)
}
_SUMMARY_ROWS = ("total", "sum", "mean", "average", "median")
# These could be someone's initials or name, unless they follow one of those rows.
_FURTHER_SUMMARIES = ("sd", "std", "stdev", "se", "sem", "min", "max", "minimum", "maximum", "n")
# What pandas and R call the column of row numbers that they add.
_NO_NAME = re.compile(r"(Unnamed: [\d.]+|\.\.\.\d+)?")


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells of shape (lines, header), with ``""`` for a missing value or a column without a name.

    `notes` are for whoever goes on to use the table.
    """

    path: Path
    header: list[str]
    cells: NDArray
    lines: NDArray[np.int64]
    separator: str
    notes: list[str]


class BrokenTableError(DataError):
    """A table cannot be used, although its `columns` are known."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns


def read_grid(
    path: Path, header_has: Sequence[str], *, may_lack_them: bool = False, prose: Sequence[str] = ()
) -> Grid:
    """Read the table of a file, or the first of a workbook. `find_header` has the arguments.

    Columns named in `prose` stay as they are written, even where that is ``missing`` or ``?``.
    """
    sheets = {name: text for name, text in read_sheets(path).items() if text.strip()}
    if not sheets:
        raise DataError(f"{path} is empty. It needs a header and a row for each entry.")
    header: list[str] = []
    try:
        name, start, separator = _find_table(path, sheets, header_has, may_lack_them)
        notes = []
        if others := [other for other in sheets if other != name]:
            notes.append(
                f"{path}: the sheet {name} is read, and not {listing(others)}. "
                f"To read another, write {path.name}:{others[0]}."
            )
        is_quoted = next(itertools.islice(_lines(sheets[name]), start, None)).startswith('"')
        records = _records(
            path, itertools.islice(_lines(sheets[name]), start, None), separator, start
        )
        header = next(records)[1]
        first = list(itertools.islice(records, 1))
        if (
            first
            and separator != ","
            and _has_row_names(header, first[0][1], header_has, is_quoted)
        ):
            header.insert(0, "")
        cells, lines = _fill_grid(path, header, itertools.chain(first, records), notes, prose)
    except csv.Error as error:
        message = f"{path} is not a table ({error}). Look for an unclosed quote."
        raise BrokenTableError(message, header) from None
    except DataError as error:
        raise BrokenTableError(str(error), header) from None
    names = ["" if _NO_NAME.fullmatch(name) else name for name in header]
    return Grid(path, names, cells, lines, separator, notes)


def _lines(text: str) -> Iterator[str]:
    # Fixed-width exports pad text with NULs.
    return (line[0].replace("\0", "") for line in _LINE.finditer(text))


def _find_table(
    path: Path, sheets: dict[str, str], header_has: Sequence[str], may_lack_them: bool
) -> tuple[str, int, str]:
    heads = {n: list(itertools.islice(_lines(t), _MAX_TITLE_LINES)) for n, t in sheets.items()}
    tables, widths = [], []
    for name, head in heads.items():
        if found := find_header(head, header_has, may_lack_them=may_lack_them):
            start, separator = found
            names = set(map(name_key, next(split([head[start]], separator)))) - {""}
            tables.append((name, start, separator))
            widths.append(len(names))
            if not names.isdisjoint(map(name_key, header_has)):
                # Notes may come before the data, and a key to their codes after them.
                return tables[0] if widths[0] > _WIDEST_NOTES >= widths[-1] else tables[-1]
    if tables:
        return tables[0]
    first = next(iter(sheets.values())).strip()[:60].splitlines()[0]
    raise DataError(
        f"{path} has no column named {header_has[0]}; it begins {first!r}. "
        "Add that name to the header."
    )


def _has_row_names(
    header: list[str], row: list[str], header_has: Sequence[str], is_quoted: bool
) -> bool:
    """Tell whether R's write.table gave the rows a first cell, which the header does not count."""
    if len(row) != len(header) + 1 or not row[-1]:
        return False
    starts_with_ids = name_key(header[0]) in map(name_key, header_has)
    return is_quoted or not starts_with_ids or (row[0].isdigit() and not is_number(row[1]))


def _records(
    path: Path, lines: Iterable[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and trimmed cells of each row that is not empty."""
    number = skipped + 1
    for row in split(lines, separator):
        text = "".join(row)
        breaks = text.count("\n") or text.count("\r")
        swallowed = [line for cell in row for line in cell.splitlines()[1:]] if breaks else []
        if any(line.count(separator) >= len(row) - 1 for line in swallowed):
            raise DataError(f"{path}, line {number}: a quote is never closed. Close or remove it.")
        if text.strip():
            row = [cell.strip() for cell in row]
            yield number, [unguard(cell) for cell in row] if "'" in text else row
        number += 1 + breaks


def _fill_grid(
    path: Path,
    header: list[str],
    records: Iterable[tuple[int, list[str]]],
    notes: list[str],
    prose: Sequence[str],
) -> tuple[NDArray, NDArray[np.int64]]:
    while not header[-1]:
        header.pop()
    width = len(header)
    as_written = [index for index, name in enumerate(header) if prose and name_key(name) in prose]
    lines: list[int] = []
    blocks, block = [], []
    follows_summary = False
    for number, row in records:
        if row[:width] == header or (row[0].startswith(("#", "```")) and not any(row[1:])):
            continue
        word = name_key(row[0]).replace("_", "")
        follows_summary = word in _SUMMARY_ROWS or (follows_summary and word in _FURTHER_SUMMARIES)
        if follows_summary:
            notes.append(f"{path}, line {number}: the {row[0]} row is not used.")
            continue
        if len(row) < width or any(row[width:]):
            in_r = " From R, write it with row.names = FALSE." if len(row) == width + 1 else ""
            raise DataError(
                f"{path}, line {number}: {len(row)} cells, but the header has {width}. Give every "
                f"row one cell for each column, with n/a where a value is unknown.{in_r}"
            )
        lines.append(number)
        block += ["" if cell in _MISSING_SPELLINGS else cell for cell in row[:width]]
        for index in as_written:
            block[index - width] = row[index]
        if len(block) >= _CELLS_PER_BLOCK:
            blocks.append(np.array(block, dtype=TEXT))
            block = []
    cells = np.concatenate([*blocks, np.array(block, dtype=TEXT)]).reshape(-1, width)
    if (is_dash := cells == "-").any():
        is_dash[:, as_written] = False
        # Beside "+", a dash is a negative result, and no missing value.
        cells[is_dash & ~(cells == "+").any(axis=0)] = ""
    return cells, np.array(lines, dtype=np.int64)
