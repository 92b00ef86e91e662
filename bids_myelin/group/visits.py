"""Which of a person's visits an analysis uses, and their order in time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.spelling import label_key, listing
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import UsageError

_NUMBERED = re.compile(r"(\D*)(\d+)(\D*)")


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
    several = [visit for own in repeated for visit in own]
    times = _times(several, phenotypes) if several and not labels else {}
    given = [label_key(label) for label in labels]
    for own in repeated:
        numbered = [_NUMBERED.fullmatch(visit.session.casefold()) for visit in own]
        if given:
            own.sort(key=lambda visit: given.index(label_key(visit.session)))
        elif len({times.get(visit) for visit in own} - {None}) == len(own):
            own.sort(key=times.__getitem__)
        elif all(numbered) and len({(parts[1], parts[3]) for parts in numbered if parts}) == 1:
            own.sort(key=lambda visit: int(re.sub(r"\D", "", visit.session)))
        elif choice != "all":
            raise UsageError(
                f"--visits {choice} needs the order of {listing(visit.name for visit in own)}. "
                "List the sessions in time order with --session-label, or add acq_time to the "
                "sessions tables."
            )
    return list(by_person.values())


def _times(visits: list[Visit], phenotypes: Phenotypes) -> dict[Visit, datetime]:
    if not phenotypes.has("acq_time"):
        return {}
    times = {}
    for visit, text in zip(visits, phenotypes.levels("acq_time", visits), strict=True):
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            continue
        times[visit] = time if time.tzinfo else time.replace(tzinfo=UTC)
    return times
