"""The kinds of file that hold a table, each as delimited text."""

import csv
import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bids_myelin.errors import DataError, MissingInputError
from bids_myelin.surface.reading import reading
from bids_myelin.tables.spelling import suggestion

MAX_BYTES = 600_000_000
MAX_CELLS = 50_000_000
MAX_COLUMNS = 100_000

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_LONGEST_LINE = 10_000_000
# The place of a cell of an .xlsx file, unless it has nothing but a style.
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_BYTES_AT_ONCE = 1 << 22
_MERGED_ROWS = re.compile(rb'number-rows-spanned="(?!1")\d+"')  # in an .ods file
_OVERLAP_BYTES = 64  # longer than that, which may straddle two blocks
_BIDS_VISIT = re.compile(r"(?<![a-zA-Z0-9])sub-[a-zA-Z0-9]+([_/]ses-[a-zA-Z0-9]+)?")


def read_sheets(path: Path) -> dict[str, str]:
    """Give the text of each visible sheet of a workbook by its name, or of another file as ``""``.

    Parameters
    ----------
    path
        Text in UTF-8, UTF-16 or Windows-1252, a workbook, or a parcellated CIFTI file.
        ``book.xlsx:Right`` is one sheet of a workbook.
    """
    book, _, sheet = path.name.partition(":")
    if sheet and book.lower().endswith(_WORKBOOKS):
        sheets = read_sheets(path.with_name(book))
        if sheet not in sheets:
            raise DataError(
                f"{path.with_name(book)} has no sheet {sheet!r}. {suggestion(sheet, sheets)}"
            )
        return {sheet: sheets[sheet]}
    if not path.is_file():
        fix = "Fetch it (datalad get)." if path.is_symlink() else "Check the path."
        raise MissingInputError(f"{path} is not a file. {fix}")
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    if path.suffix.lower() in _WORKBOOKS:
        return _workbook(path)
    if path.suffix.lower() == ".nii":
        return {"": _parcellated(path)}
    _count_cells(path)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    return {"": text or ""}


def _too_large(path: Path) -> DataError:
    return DataError(
        f"{path} is over the limit for a table: {MAX_BYTES // 10**6} MB, {MAX_CELLS:,} cells or "
        f"{MAX_COLUMNS:,} columns. Keep only the rows and columns that you need."
    )


def _count_cells(path: Path) -> None:
    """Refuse a table past the limits before any of it is held in memory."""
    if path.stat().st_size < MAX_COLUMNS:
        return
    n_cells = 0
    # Only separators are counted, for which one character to a byte will do.
    with path.open(encoding="latin-1") as file:
        while line := file.readline(_LONGEST_LINE):
            filled = line.strip("\t;,| \n\0")
            width = 1 + max(map(filled.count, "\t;,|"))
            n_cells += width if width > 1 else len(filled.split())
            if n_cells > MAX_CELLS or width > MAX_COLUMNS or len(line) == _LONGEST_LINE:
                raise _too_large(path)


def _measure_sheets(path: Path) -> None:
    """Refuse an .xlsx file before the library makes room for all cells up to the farthest one."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            height = width = 0
            with archive.open(name) as file:
                while block := file.read(_BYTES_AT_ONCE):
                    if cells := _FILLED_CELL.findall(block):
                        height = max(height, int(cells[-1][1]))
                        width = max(width, *map(_column_number, {column for column, _ in cells}))
                    if height * width > MAX_CELLS:
                        raise _too_large(path)


def _column_number(letters: bytes) -> int:
    return sum((each - ord("A") + 1) * 26**place for place, each in enumerate(letters[::-1]))


def _refuse_merged_rows(path: Path) -> None:
    """Refuse an .ods file in which a merged site or family would reach only its first person."""
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as file:
        earlier = b""
        while block := file.read(_BYTES_AT_ONCE):
            if _MERGED_ROWS.search(earlier + block):
                raise DataError(
                    f"{path} has a cell that is merged over several rows, which cannot be read in "
                    "this format. Save the file as .xlsx, or give each row its own value."
                )
            earlier = block[-_OVERLAP_BYTES:]


def _workbook(path: Path) -> dict[str, str]:
    sheets = {}
    has_merges = path.suffix.lower() != ".ods"  # The library cannot tell them in that format.
    try:
        if zipfile.is_zipfile(path):
            _measure_sheets(path)
        with CalamineWorkbook.from_path(path) as book:
            if not has_merges:
                _refuse_merged_rows(path)
            for each in book.sheets_metadata:
                if each.visible == SheetVisibleEnum.Visible:
                    sheet = book.get_sheet_by_name(each.name, load_merged_cells=has_merges)
                    if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_CELLS:
                        raise _too_large(path)
                    rows = sheet.to_python(skip_empty_area=False)
                    # A cell that is merged over several rows holds for each of them.
                    for (top, left), (bottom, right) in (
                        sheet.merged_cell_ranges if has_merges else ()
                    ):
                        for row in rows[top + 1 : bottom + 1] if left == right else ():
                            row[left : left + 1] = rows[top][left : left + 1]
                    sheets[each.name] = _as_text(rows)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{path} is damaged, locked or not a workbook ({error}). Save it again, or give text "
            "a name that ends in .csv."
        ) from None
    return sheets


def _parcellated(path: Path) -> str:
    """Give a row for each map, and a column for each parcel."""
    from nibabel import cifti2

    with reading(path, "CIFTI"):
        image = cifti2.Cifti2Image.from_filename(path)
        maps, parcels = map(image.header.get_axis, (0, 1))
        if not (isinstance(maps, cifti2.ScalarAxis) and isinstance(parcels, cifti2.ParcelsAxis)):
            raise DataError(
                f"{path} is not a .pscalar.nii, which has a value for each parcel. Make one with "
                "wb_command -cifti-parcellate."
            )
        if math.prod(image.shape) > MAX_CELLS:
            raise _too_large(path)
        values = image.dataobj[:]
    rows = zip(_people_of_maps(path, list(maps.name)), values, strict=True)
    return _as_text([["participant_id", *parcels.name], *([who, *own] for who, own in rows)])


def _people_of_maps(path: Path, names: list[str]) -> list[str]:
    """Take one map's person from its path, and those of several maps from their names."""
    if len(names) == 1:
        places = (path.name, "/".join(path.parts[-4:]), names[0])
        found = next(filter(None, map(_BIDS_VISIT.search, places)), None)
        return [found[0] if found else path.name.partition(".")[0]]
    if len(set(names)) < len(names) or _BIDS_VISIT.search(path.name):
        raise DataError(
            f"{path} has {len(names)} maps, and their names do not tell people apart. Give a file "
            "with one map for each person, or name the maps with wb_command -set-map-names."
        )
    # As in 100307_MyelinMap_BC and 100408_MyelinMap_BC.
    endings = (names[0][word.start() :] for word in re.finditer(r"[_. ][a-zA-Z]{3}", names[0]))
    shared = (end for end in endings if all(name.endswith(end) for name in names))
    measure = next((end for end in shared if not end.startswith("_ses-")), "")
    return [name.removesuffix(measure) for name in names]


def _as_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(_as_cell, row) for row in rows)
    return text.getvalue()


def _as_cell(value: object) -> str:
    text = " ".join(str(value).split())
    return text.removesuffix(".0") if isinstance(value, float) else text
