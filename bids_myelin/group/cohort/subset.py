"""The rows that meet a condition such as ``group=control``, for any option that takes one."""

from collections.abc import Sequence

import numpy as np

from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import UsageError
from bids_myelin.group.cohort.columns import Column, ColumnReader
from bids_myelin.group.selection import COMPARISONS, Selection
from bids_myelin.messages import listing
from bids_myelin.tables.spelling import matching_levels


def condition_column(reader: ColumnReader, selection: Selection, visits: Sequence[Visit]) -> Column:
    """Read the column that a condition is about: as numbers for a bound, and else as labels."""
    read = reader.numbers if selection.sign in COMPARISONS else reader.labels
    return read(selection.column, visits)


def subset(column: Column, selection: Selection, option: str) -> np.ndarray:
    """Find the rows that meet a condition, and refuse a level or a bound that nobody has.

    Parameters
    ----------
    column
        As `condition_column` gives it.
    selection, option
        The condition, and the option that gave it, for messages.

    Returns
    -------
    (n_rows,) of bool
        A row without a value meets no condition.
    """
    if selection.sign in COMPARISONS:
        is_chosen = COMPARISONS[selection.sign](column.values, float(selection.values[0]))
        if column.is_known.any() and not is_chosen.any():
            raise UsageError(
                f"{option}: nobody with parcel values has {selection}. Their values run from "
                f"{np.nanmin(column.values):g} to {np.nanmax(column.values):g}."
            )
        return is_chosen
    wanted, levels = named_levels(column, selection), column.levels
    if absent := [value for value in wanted if not matching_levels([value], levels)]:
        raise UsageError(
            f"{option}: nobody with parcel values has {column.name} = {listing(absent)}. Choose "
            f"from: {listing(levels, 30)}."
        )
    is_listed = np.isin(column.values, list(matching_levels(wanted, levels)))
    return is_listed if selection.sign == "=" else column.is_known & ~is_listed


def named_levels(column: Column, selection: Selection) -> tuple[str, ...]:
    """List the levels that a condition names. One may have a comma, as in ``MDD, severe``."""
    given = selection.values
    return tuple(matching_levels([", ".join(given), ",".join(given)], column.levels)) or given
