"""The unit that a dataset states for a column of ages."""

import numpy as np

from bids_myelin.group.cohort.columns import Column
from bids_myelin.tables.spelling import is_age, name_key

PER_YEAR = {"years": 1.0, "months": 12.0, "weeks": 365.25 / 7, "days": 365.25}
_SPELLINGS = {
    **dict.fromkeys(("y", "yr", "year"), "years"),
    **dict.fromkeys(("mo", "mth", "month"), "months"),
    **dict.fromkeys(("wk", "week"), "weeks"),
    "day": "days",
}
# No cohort has a mean age above this in years, whatever its sidecar says.
_OLDEST_MEAN_YEARS = 100


def holds_ages(column: Column) -> bool:
    """Tell whether a column is named like an age, and has a number."""
    return is_age(column.name) and not column.is_categorical and bool(column.is_known.any())


def stated_unit(column: Column) -> str:
    """Give the key of `PER_YEAR` that the ages' sidecar or else their name states, or ``""``."""
    words = name_key(f"{column.units} {column.name}").split("_")
    unit = next(filter(None, (_SPELLINGS.get(word.removesuffix("s")) for word in words)), "")
    return "" if unit == "years" and np.nanmean(column.values) > _OLDEST_MEAN_YEARS else unit
