"""BIDS TSV files as we write them, read back without any guess."""

import csv
import math
import re
from collections.abc import Container, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bids_myelin.atomic import atomic_file

MISSING = "n/a"
# A spreadsheet would run text that starts like this as a formula, unless it is a signed number.
_FORMULA = re.compile(r"'*[=+@-]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


def write_table(path: Path, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write a table atomically.

    None, NaN and empty text become ``n/a``, and numbers keep 10 significant digits. Text that a
    spreadsheet would run as a formula gains a leading apostrophe.

    Parameters
    ----------
    path
        The file to write.
    columns
        Columns of one length by their names, such as a dict or a DataFrame.
    """
    cells = [[_cell(name), *_cells(values)] for name, values in columns.items()]
    with atomic_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(zip(*cells, strict=True))


def read_columns(path: Path, kept: Container[int] | None = None) -> dict[str, list[str]]:
    """Read what `write_table` wrote.

    Parameters
    ----------
    path
        The file to read.
    kept
        The numbers of the rows that are wanted, from 0. The others are not parsed.

    Returns
    -------
    dict
        Each column's cells as text, in which ``n/a`` is empty.

    Raises
    ------
    ValueError, csv.Error
        If the file is not a table in UTF-8.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = (line for n, line in enumerate(file, -1) if n < 0 or kept is None or n in kept)
        rows = list(filter(None, csv.reader(lines, delimiter="\t")))
    if len(set(map(len, rows))) > 1:
        raise ValueError("its rows differ in length")
    return {
        unguard(name): ["" if cell == MISSING else unguard(cell) for cell in cells]
        for name, *cells in zip(*rows, strict=True)
    }


def unguard(cell: str) -> str:
    """Undo the apostrophe that keeps a spreadsheet from running text as a formula."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _cells(values: Iterable[Any]) -> Iterable[str]:
    """Spell a column. Where an array says what it holds, that is several times faster."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "fU":
        return map(_number if values.dtype.kind == "f" else cache(_cell), values.tolist())
    return map(_cell, values)


def _number(value: float | np.floating) -> str:
    return f"{value:.10g}" if math.isfinite(value) else MISSING


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return _number(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        return str(value)
    text = "" if value is None else " ".join(str(value).split())
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        return f"'{text}"
    return text or MISSING
