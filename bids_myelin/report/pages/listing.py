"""Tables for a page, which a reader can sort."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from bids_myelin.report.words import ABSENT, is_known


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
