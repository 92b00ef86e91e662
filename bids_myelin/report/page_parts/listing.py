"""Tables for a page, which a reader can sort."""

from collections.abc import Callable, Iterable
from html import escape
from typing import Any, NamedTuple

from markupsafe import Markup

from bids_myelin.report.words import ABSENT, is_known

# In letters. A brief cell stays on one line, and a lengthy one gets a wide column.
_BRIEF, _LENGTHY = 24, 60


class Column(NamedTuple):
    """A heading and its values, which are numbers if there is a way to `show` them.

    One column of a table may hold the names of regions. If it says so, a reader can go from its
    rows to the pictures of the cortex and back, and can filter them by lobe or network.
    """

    heading: str
    values: Iterable[Any]
    show: Callable[[Any], str] | None = None
    names_regions: bool = False


class Cell(NamedTuple):
    """What a cell says, and the number that it sorts by."""

    text: str
    key: str = ""


class Listing(NamedTuple):
    """A table, whose `headings` say whether each column holds numbers.

    `file` is the stored table of which it shows a part, without its ending.
    """

    title: str
    note: str
    headings: list[tuple[str, bool]]
    rows: list[tuple[Cell, ...]]
    region_column: int | None = None
    file: str = ""

    @property
    def regions(self) -> list[str]:
        """The region of each row, if the rows are of regions."""
        place = self.region_column
        return [] if place is None else [row[place].text for row in self.rows]

    @property
    def body(self) -> Markup:
        """The rows as HTML, which a template is slow to write."""
        are_numbers = [is_number for _, is_number in self.headings]
        starts = [f'<tr data-region="{escape(name)}">' for name in self.regions]
        rows = zip(starts or ["<tr>"] * len(self.rows), self.rows, strict=True)
        lines = (f"{start}{''.join(map(_as_html, row, are_numbers))}</tr>" for start, row in rows)
        return Markup("\n".join(lines))


def tabulate(title: str, note: str, *columns: Column, file: str = "") -> Listing:
    """Lay out a table.

    Parameters
    ----------
    title, note
        What stands above it.
    *columns
        Columns of one length. Any that has no value at all is left out.
    file
        The `file` of the stored table behind it, which the page then offers for download.

    Returns
    -------
    Listing
        Rows of text, with the numbers that they sort by.
    """
    filled = [(column, _cells(column)) for column in columns]
    filled = [(column, cells) for column, cells in filled if any(c.text != ABSENT for c in cells)]
    return Listing(
        title,
        note,
        [(column.heading, column.show is not None) for column, _ in filled],
        list(zip(*(cells for _, cells in filled), strict=True)),
        next((place for place, (column, _) in enumerate(filled) if column.names_regions), None),
        file,
    )


def _cells(column: Column) -> list[Cell]:
    if column.show is None:
        return [Cell(str(value) or ABSENT) for value in column.values]
    return [
        Cell(column.show(value), f"{value:.6g}") if is_known(value) else Cell(ABSENT)
        for value in column.values
    ]


def _as_html(cell: Cell, is_number: bool) -> str:
    if is_number:
        return f'<td data-key="{cell.key}">{escape(cell.text)}</td>'
    kind = "brief" if len(cell.text) <= _BRIEF else "lengthy" if len(cell.text) > _LENGTHY else ""
    return f'<td class="{kind}">{escape(cell.text)}</td>'
