"""The table that ``--exclude`` reads: the user's own decisions, each with its reason."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import DataError
from bids_myelin.messages import listing
from bids_myelin.tables.identifiers import OCCASION_COLUMNS, PARTICIPANT_COLUMNS, SESSION_COLUMNS
from bids_myelin.tables.spelling import label_key, level_key, name_key
from bids_myelin.tables.table import Table, read_people

_REASON_COLUMNS = ("reason", "reasons", "exclusion_reason", "why", "comment", "notes", "note")
# What BIDS, R, Python and spreadsheets write for an empty cell. Any other word is a reason.
_NO_REASONS = ("n/a", "na", "nan", "null", "<na>", "#n/a")
_DECISION_COLUMNS = ("decision", "exclude", "excluded")
_EXCLUDE, _KEEP, _UNDECIDED = "exclude", "keep", ""
_WORDS = {
    **dict.fromkeys(("exclude", "excluded", "drop"), _EXCLUDE),
    **dict.fromkeys(("keep", "include"), _KEEP),
    "": _UNDECIDED,
}
# Under "decision", yes could mean either.
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "x"), _EXCLUDE),
    **dict.fromkeys(("no", "n", "false", "f", "0"), _UNDECIDED),
}
# Were these passed over, people whom they mark as sound would be excluded.
_UNREAD_COLUMNS = ("include", "included", "keep", "pass", "usable", "status", "qc", "qa", "verdict")
# qa.html reads and writes such tables too.
VOCABULARY = {
    "idColumns": PARTICIPANT_COLUMNS,
    "sessionColumns": SESSION_COLUMNS,
    "reasonColumns": _REASON_COLUMNS,
    "decisionColumns": _DECISION_COLUMNS,
    "unreadColumns": _UNREAD_COLUMNS,
    "occasionColumns": OCCASION_COLUMNS,
    "words": _WORDS,
    "answers": _ANSWERS,
    "noReasons": _NO_REASONS,
}


@dataclass(frozen=True)
class Decisions:
    """The reasons for which visits are excluded, or kept although scan QA fails them.

    `unused` names the rows whose people or visits are not in the cohort.
    """

    excluded: dict[Visit, str] = field(default_factory=dict)
    kept: dict[Visit, str] = field(default_factory=dict)
    unused: tuple[str, ...] = ()


def read_decisions(
    path: Path, visits: Sequence[Visit], may_be_absent: Callable[[Visit], bool]
) -> Decisions:
    """Read the table, in which a row without a session stands for all of a person's visits.

    Parameters
    ----------
    path, visits
        The table, and the visits of this run.
    may_be_absent
        Allows a row that matches none of `visits`, which is otherwise refused as a slip.

    Returns
    -------
    Decisions
    """
    table = read_people(path, [v.subject for v in visits], prose=_REASON_COLUMNS).say_notes()
    by_person = defaultdict(list)
    for visit in visits:
        by_person[label_key(visit.subject)].append(visit)
    reasons: dict[str, dict[Visit, list[str]]] = {_EXCLUDE: {}, _KEEP: {}}
    unused = []
    rows = zip(_named(table), _decisions(table), _reasons(table), table.lines, strict=True)
    for named, decision, reason, line in rows:
        if decision == _UNDECIDED:
            continue
        where = f"{path}, line {line}"
        if not reason:
            raise DataError(f"{where}: {named.name} has no reason. Write one, or remove the row.")
        own = by_person.get(label_key(named.subject), [])
        meant = [v for v in own if label_key(named.session) in ("", label_key(v.session))]
        if not meant:
            _check_absence(where, named, own, may_be_absent)
            unused.append(named.name)
        for visit in meant:
            reasons[decision].setdefault(visit, []).append(reason)
    if both := sorted(reasons[_EXCLUDE].keys() & reasons[_KEEP].keys()):
        names = listing(visit.name for visit in both)
        raise DataError(f"{path} both keeps and excludes {names}. Remove one of the rows.")
    excluded, kept = (
        {visit: "; ".join(dict.fromkeys(texts)) for visit, texts in reasons[decision].items()}
        for decision in (_EXCLUDE, _KEEP)
    )
    return Decisions(excluded, kept, tuple(unused))


def _named(table: Table) -> list[Visit]:
    column = table.find(*OCCASION_COLUMNS)
    if column and not table.session_column:
        raise DataError(
            f"{table.path} has a column {column!r} but no session_id, so whole people would be "
            "excluded. Rename it session_id, or remove it."
        )
    return list(map(Visit, table.participants(), table.sessions()))


def _reasons(table: Table) -> list[str]:
    column = table.find(*_REASON_COLUMNS)
    if column is None:
        raise DataError(
            f"{table.path} has no column named reason. Add it, and say why each person is "
            "excluded: the report lists the reasons."
        )
    reasons = (" ".join(text.split()) for text in table.text(column))
    return ["" if reason.lower() in _NO_REASONS else reason for reason in reasons]


def _decisions(table: Table) -> list[str]:
    column = table.find(*_DECISION_COLUMNS)
    if column is None:
        if unread := table.find(*_UNREAD_COLUMNS):
            raise DataError(
                f"{table.path} has a column {unread!r}, but every row would be excluded. Replace "
                "it with a column named decision that says exclude or keep, or remove it."
            )
        return [_EXCLUDE] * len(table)
    words = _WORDS if name_key(column) == "decision" else _WORDS | _ANSWERS
    cells = table.text(column)
    for cell, line in zip(cells, table.lines, strict=True):
        if level_key(cell) not in words:
            raise DataError(
                f"{table.path}, line {line}: {column} is {cell[:60]!r}. Write exclude or keep."
            )
    return [words[level_key(cell)] for cell in cells]


def _check_absence(
    where: str, named: Visit, own: list[Visit], may_be_absent: Callable[[Visit], bool]
) -> None:
    if own and not any(visit.session for visit in own):
        raise DataError(
            f"{where} names {named.session_id}, but the values of {named.participant_id} have no "
            "session. Leave session_id empty to exclude them."
        )
    if not may_be_absent(named):
        sessions = f", who has {listing(visit.session_id for visit in own)}" if own else ""
        subject = f"{named.session_id} of {named.participant_id}" if own else named.participant_id
        raise DataError(
            f"{where}: the study has no {subject}{sessions}. Correct the label, or remove the row."
        )
