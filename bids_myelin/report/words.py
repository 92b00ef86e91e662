"""Numbers, scores and lists as a reader expects to see them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Self, TypeGuard

from bids_myelin.dataset.measures import MEASURE_OF
from bids_myelin.messages import count
from bids_myelin.results.tables import Effects

LEVEL = 0.05
ABSENT = "n/a"

EFFECT_NAMES = {"d": "Cohen's d", "r": "partial r", "partial_r2": "partial R²"}
MAPS = {name: measure.maps[name].title for name, measure in MEASURE_OF.items()}
_SHARES = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "ppv", "npv", "coverage")
_IN_UNITS = ("mae", "rmse", "mse")


def is_known(value: float | None) -> bool:
    """Tell a number from None and NaN."""
    return value is not None and math.isfinite(value)


def number(value: float | None) -> str:
    """Give three significant digits, or a large number whole."""
    if value is None or not is_known(value):
        return ABSENT
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0:.3g}"


def decimal(value: float | None) -> str:
    """Give two decimals."""
    return f"{value:z.2f}" if is_known(value) else ABSENT


def signed(value: float | None) -> str:
    """Give two decimals and a sign."""
    return f"{value:+z.2f}" if is_known(value) else ABSENT


def percent(value: float | None) -> str:
    """Give a share as a percentage with one decimal."""
    return f"{value:.1%}" if is_known(value) else ABSENT


def score(name: str, value: float | None) -> str:
    """Give a score in its usual form."""
    return (percent if name in _SHARES else number if name in _IN_UNITS else decimal)(value)


def has_width(ends: Sequence[float | None] | None) -> TypeGuard[Sequence[float]]:
    """Tell an interval from none. Resamples of a perfect score all agree, which is no certainty."""
    known = [end for end in ends or () if end is not None and is_known(end)]
    return len(known) == 2 and not math.isclose(*known, abs_tol=1e-12)


def interval(name: str, ends: Sequence[float | None] | None) -> str:
    """Give the ends of a score's interval, or nothing if it has none."""
    if not has_width(ends):
        return ""
    return " to ".join(score(name, end) for end in ends)


def intervals(low: Iterable[float], high: Iterable[float], *, in_units: bool = False) -> list[str]:
    """Give a column of intervals, with two decimals unless they are in the target's own units."""
    return [interval("mae" if in_units else "", ends) for ends in zip(low, high, strict=True)]


def effect(table: Effects, row: int, *, with_interval: bool = True) -> str:
    """Give a row's size of effect, and its best-corrected p."""
    if math.isnan(table.size[row]):
        size = f"F = {number(table.f[row])}"
    else:
        size = f"{'r' if math.isnan(table.d[row]) else 'd'} = {decimal(table.size[row])}"
        ends = f", 95% CI {decimal(table.low[row])} to {decimal(table.high[row])}"
        size += ends if with_interval else ""
    if math.isnan(table.p_fwer[row]):
        return f"{size}; FDR p = {table.p_fdr[row]:.2g}"
    return f"{size}; family-wise p = {number(table.p_fwer[row])}"


def signs(contrast: str) -> str:
    """Say what the sign of an effect means."""
    if contrast.startswith("per unit of ") and " minus " not in contrast:
        return f"Positive means that values rise with {contrast.removeprefix('per unit of ')}."
    return f"Signs are {contrast}."


def people(n: int) -> str:
    """Give a number of people."""
    return count(n, "person", "people")


def cohort(n: int, class_sizes: Mapping[str, int]) -> str:
    """Give a number of people and of each class, in a form that suits classes named 0 and 1."""
    sizes = ", ".join(f"{level}: {size:,}" for level, size in class_sizes.items())
    if sum(class_sizes.values()) > n:
        sizes += "; some are in different classes at different visits"
    return f"{people(n)} ({sizes})" if sizes else people(n)


class Folded(str):
    """Text whose `lead` stands on a page's first screen, with the `rest` folded under it."""

    lead: str
    rest: str

    def __new__(cls, lead: str, *rest: object) -> Self:
        whole = super().__new__(cls, sentences(lead, *rest))
        whole.lead, whole.rest = lead, sentences(*rest)
        return whole


def advice_folded(message: str) -> Folded:
    """Fold those later sentences of a run's message that name an option of the program."""
    first, *later = re.split(r"(?<=\.) ", message)
    advice = [each for each in later if re.search(r"(?<!\w)--[a-z]", each)]
    return Folded(sentences(first, *(each for each in later if each not in advice)), *advice)


def sentences(*parts: object) -> str:
    """Join those parts that are text, so that ``condition and "sentence"`` can be one."""
    return " ".join(part for part in parts if part and isinstance(part, str))
