"""Which of a person's visits an analysis uses, and their order in time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from dateutil.parser import parse

from bids_myelin.dataset.numbers import is_number
from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.spelling import label_key
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import UsageError
from bids_myelin.messages import listing

_NUMBERED = re.compile(r"(\D*)(\d+)(\D*)")
_HAS_YEAR = re.compile(r"\d{4}|\d+[./-]\w+[./-]\d+")


def timelines(
    visits: Sequence[Visit], choice: str | None, phenotypes: Phenotypes, labels: Sequence[str]
) -> list[list[Visit]]:
    """Group visits by person, earliest first.

    The order comes from `labels` (``--session-label``), else from ``acq_time``, else from labels
    that differ only in a number. Labels such as ``post`` and ``pre`` are never sorted by letter.
    """
    by_person: dict[str, list[Visit]] = defaultdict(list)
    for visit in visits:
        by_person[visit.subject].append(visit)
    repeated = [own for own in by_person.values() if len(own) > 1]
    if repeated and choice is None:
        raise UsageError(
            f"Some people have several visits ({listing((v.name for v in repeated[0]), 3)}). "
            "Choose with --visits first, last, all or change, or give one --session-label."
        )
    dates: dict[Visit, str] = {}
    if repeated and not labels and phenotypes.has("acq_time"):
        several = [visit for own in repeated for visit in own]
        dates = dict(zip(several, phenotypes.levels("acq_time", several), strict=True))
    for own in repeated:
        written = [dates.get(visit, "") for visit in own]
        order = _by_labels(own, labels) or _by_dates(written) or _by_numbers(own)
        if order:
            own[:] = [own[index] for index in order]
        elif choice != "all":
            unclear = f", which their acq_time ({listing(written)}) does not settle" * any(written)
            raise UsageError(
                f"--visits {choice} needs the order of {listing(v.name for v in own)}{unclear}. "
                "List the sessions in time order with --session-label, or give acq_time as "
                "YYYY-MM-DD in the sessions tables."
            )
    return list(by_person.values())


def _order(keys: Sequence[float]) -> list[int]:
    """Sort positions by their keys, or give nothing if any are tied."""
    return sorted(range(len(keys)), key=keys.__getitem__) if len(set(keys)) == len(keys) else []


def _by_labels(visits: list[Visit], labels: Sequence[str]) -> list[int]:
    keys = [label_key(label) for label in labels]
    return _order([keys.index(label_key(visit.session)) for visit in visits]) if keys else []


def _by_numbers(visits: list[Visit]) -> list[int]:
    found = [parts for v in visits if (parts := _NUMBERED.fullmatch(v.session.casefold()))]
    are_alike = len(found) == len(visits) and len({parts.group(1, 3) for parts in found}) == 1
    return _order([int(parts[2]) for parts in found]) if are_alike else []


def _by_dates(dates: list[str]) -> list[int]:
    """Order dates, unless that depends on whether the day or the month comes first."""
    if all(map(is_number, dates)):  # a spreadsheet's count of days
        return _order([float(date.replace(",", ".")) for date in dates])
    if not all(map(_HAS_YEAR.search, dates)):
        return []
    try:
        month_first, day_first = (
            _order([_seconds(date, day_first) for date in dates]) for day_first in (False, True)
        )
    except (ValueError, OverflowError):
        return []
    return month_first if month_first == day_first else []


def _seconds(date: str, day_first: bool) -> float:
    time = parse(date, dayfirst=day_first and not date[:4].isdecimal(), ignoretz=True)
    return (time - datetime.min).total_seconds()
