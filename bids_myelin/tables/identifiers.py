"""Which column of a table names its people, and whom each of its cells names."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bids_myelin.errors import UsageError
from bids_myelin.messages import listing, series
from bids_myelin.tables.delimited import BrokenTableError, Grid
from bids_myelin.tables.numbers import is_number
from bids_myelin.tables.spelling import bare_label, label_key, name_finder, name_key, suggestion

# In the order in which they are trusted.
PARTICIPANT_COLUMNS = (
    *("participant_id", "participant", "participantid", "subject_id", "subjectid", "subject"),
    *("sub_id", "subid", "subj_id", "subjid", "src_subject_id", "subjectkey", "eid", "ptid"),
    *("subj", "sub", "id"),
)
BIDS_SESSION_COLUMNS = ("session_id", "sessionid")
SESSION_COLUMNS = (*BIDS_SESSION_COLUMNS, "session", "ses")
# These may mean something else, so they are the session only where people have several rows.
OCCASION_COLUMNS = (
    *("ses", "eventname", "redcap_event_name", "visit_id", "visit", "viscode", "timepoint"),
    *("wave", "time"),
)

# What FreeSurfer's aparcstats2table and asegstats2table write above the IDs.
_FREESURFER = re.compile(r"[lr]h\.(aparc|BA)[\w.]*\.[a-z]+|Measure[:.](volume|mean)")
# Where nobody is known, whole numbers are IDs only under such a name, or under none.
_LABEL_NAME = re.compile(r"^x?$|id$|ids?_|subj|code|case|patient|person|num")
_PERSON_NAME = re.compile(
    r"^([rp]?id|(subj(ect)?|participant|patient|person|proband|individual|case)"
    r"_?(id|no|nr|num(ber)?|code|name)?)$"
)
_MOST_GROUPS = 5
# What programs call the row numbers that they add.
_INDEX_NAMES = ("", "x", "index", "row", "v1", "no", "n")
# FreeSurfer and HCP name each visit as a subject, such as sub-01_ses-2 or HCA01_V2_MR.
_VISIT = re.compile(r"(.*?)(?:[_/]ses-(.*)|_(V\d+|\d\d)_MR)", re.IGNORECASE)
_TEMPLATE_WORD = re.compile(r"[_.-]?(base|template)$|^(base|template)[_.-]", re.IGNORECASE)
# An ID may be the path or name of the scan or folder that was measured.
_AROUND_ID = re.compile(
    r"^(?!sub-)(.*?/(?=sub-)|\.*/.*/(?=.)(?!ses-))|/$"
    r"|(/anat/.*|(_(acq|ce|rec|run)-[a-zA-Z0-9]+)*(_T1w(\.nii(\.gz)?)?)?)$"
)
# NDA's tables have one row of descriptions beneath the header, and Qualtrics' have two.
_MOST_DESCRIPTIONS = 2
_WORDS_OF_A_SENTENCE = 4
_CELLS_TRIED = 20


class _Candidate(NamedTuple):
    """A column, with the `label_key` of each row's person and how many of them are known."""

    place: int
    people: list[str]
    n_known: int


def split_id(cell: str) -> tuple[str, str]:
    """Give the labels of the person and of any session that an ID names.

    >>> split_id("/data/sub-01_ses-2_T1w"), split_id("HCA01_V1_MR")
    (('01', '2'), ('HCA01', 'V1'))
    """
    text, _, template = _AROUND_ID.sub("", cell).partition(".long.")
    if visit := _VISIT.fullmatch(text):
        return bare_label(visit[1]), visit[2] or visit[3] or ""
    if template:
        # FreeSurfer's longitudinal stream names each time point after its person's template.
        person = _TEMPLATE_WORD.sub("", template) or template
        return bare_label(person), text.removeprefix(person).strip("_-.") or text
    return bare_label(text), ""


def identify(grid: Grid, known: Collection[str], chosen: str | None) -> tuple[Grid, str]:
    """Find the column of IDs, by the user's choice, by the people in it, or by its name.

    Parameters
    ----------
    grid
        A table with a row for each person or visit.
    known
        The labels of the study's people, if any are known.
    chosen
        The user's choice, by name or by its place from 1, which counts if the table has it.

    Returns
    -------
    grid, name
        The table without copies of that column or rows of descriptions, and the column's name.
    """
    keys = set(map(label_key, known))
    place = _chosen_place(grid.header, chosen)
    try:
        place = _likeliest(grid, keys) if place is None else place
    except BrokenTableError:
        if chosen:
            hint = suggestion(chosen, grid.header)
            raise UsageError(f"--id-column: {grid.path} has no column {chosen!r}. {hint}") from None
        raise
    if grid.header[place] and label_key(split_id(grid.header[place])[0]) in keys:
        raise BrokenTableError(f"{grid.path} has no header. Add a first line of column names.")
    grid = _without_earlier_stages(_without_descriptions(grid, place, keys), place)
    header, cells = list(grid.header), grid.cells
    usual = PARTICIPANT_COLUMNS[0]
    header[place] = header[place] or (f"{usual}_" if usual in header else usual)
    # Tables that were pasted side by side each bring their IDs.
    for other, name in enumerate(header):
        if other != place and _is_pasted_id(name, header[place]):
            _check_aligned(grid, place, other)
            header[other] = header[place]
            cells[:, other] = cells[:, place]
    return replace(grid, header=header), header[place]


def _chosen_place(header: list[str], chosen: str | None) -> int | None:
    """Find the column that ``--id-column`` names, or counts from 1."""
    place = name_finder(header)(chosen) if chosen else None
    if place is None and chosen and chosen.isdecimal() and 0 < int(chosen) <= len(header):
        return int(chosen) - 1
    return place


def _likeliest(grid: Grid, known: set[str]) -> int:
    keys = [name_key(name) for name in grid.header]
    places = [keys.index(name) for name in PARTICIPANT_COLUMNS if name in keys]
    filled = (place for place in range(len(keys)) if (grid.cells[:, place] != "").any())
    first = next((place for place in filled if not _counts_rows(grid, place)), None)
    places += [place for place, name in enumerate(grid.header) if _FREESURFER.fullmatch(name)][:1]
    named = [_candidate(grid, place, known) for place in dict.fromkeys(places)]
    owners = {place for place in range(len(keys)) if _may_name_people(grid, place)}
    if named and not known and keys[places[0]] == "id":
        # Beside a column in which patients recur, a bare ID may count scans.
        others = [_candidate(grid, place, known) for place in sorted(owners - {places[0]})]
        if recurring := [each for each in others if _groups_rows(each, named[0])]:
            raise _undecided(grid, [named[0], *recurring])
    if named and (not known or (keys[places[0]] == PARTICIPANT_COLUMNS[0] and named[0].n_known)):
        return places[0]
    # Ages and scores match numbered people by chance, so numbers need a name or the first place.
    unnamed = [
        _candidate(grid, place, known)
        for place in range(len(keys))
        if known
        and place not in places
        and (place in owners or _has_words(grid, place) or (place == first and not named))
    ]
    matching = [each for each in named if each.n_known]
    matching += [
        e
        for e in unnamed
        if 2 * e.n_known > min(len(known), len(set(e.people))) and _tells_rows_apart(e)
    ]
    if matching:
        return _best(grid, matching)
    if named:
        return places[0]
    # Scans or row numbers must not pass for people where another column says whose they are.
    if first is not None and owners <= {first} and _could_be_ids(grid, first, known):
        return first
    if not known and not owners and _counts_rows(grid, 0):
        return 0
    raise BrokenTableError(
        f"{grid.path} has no column named participant_id, and none that plainly holds the people's "
        f"IDs{f' ({listing(sorted(known), 3)})' if known else ''}. Its header begins "
        f"{listing(map(repr, grid.header), 3)}. Give the column that name, or for --features name "
        "it with --id-column (1 is the first column).",
        grid.header,
    )


def _best(grid: Grid, matching: list[_Candidate]) -> int:
    """Take the column with most known people, unless another gives many rows to other people."""
    best = max(matching, key=lambda each: each.n_known)
    rivals = [e for e in matching if e.people != best.people and 2 * e.n_known > best.n_known]
    # A column of partners or twins holds the study's IDs too, but is not named as the IDs are.
    if is_id_name(grid.header[best.place]):
        rivals = [
            each
            for each in rivals
            if is_id_name(grid.header[each.place]) or _may_name_people(grid, each.place)
        ]
    if rivals:
        raise _undecided(grid, [best, *rivals])
    return best.place


def _undecided(grid: Grid, columns: list[_Candidate]) -> BrokenTableError:
    names = series(grid.header[each.place] or f"column {each.place + 1}" for each in columns)
    return BrokenTableError(
        f"{grid.path}: {names} could each hold the people's IDs, and they differ. Call the "
        "right one participant_id, or for --features name it with --id-column.",
        grid.header,
    )


def _groups_rows(column: _Candidate, ids: _Candidate) -> bool:
    """Tell whether a column gives several of these IDs to one person."""
    pairs = {pair for pair in zip(column.people, ids.people, strict=True) if pair[0]}
    return len(pairs) > len(dict(pairs))


def is_id_name(name: str) -> bool:
    """Tell whether a column has one of the usual names for IDs."""
    return name_key(name) in PARTICIPANT_COLUMNS


def _candidate(grid: Grid, place: int, known: set[str]) -> _Candidate:
    people = [label_key(split_id(cell)[0]) for cell in grid.cells[:, place].tolist()]
    return _Candidate(place, people, len(known.intersection(people)))


def _tells_rows_apart(column: _Candidate) -> bool:
    """Tell IDs from a few levels, such as A and B, that some people's labels happen to match."""
    return len(set(column.people)) * _CELLS_TRIED > len(column.people)


def _has_words(grid: Grid, place: int) -> bool:
    cells = grid.cells[-_CELLS_TRIED:, place].tolist()
    return not all(map(is_number, filter(None, cells)))


def _counts_rows(grid: Grid, place: int) -> bool:
    """Tell whether a column is an index of rising numbers from 0 or 1, with or without gaps."""
    cells = grid.cells[:, place].tolist()
    if name_key(grid.header[place]) not in _INDEX_NAMES or not all(map(str.isdecimal, cells)):
        return False
    # Rows that were sorted or chosen keep their old numbers, which stay small and unpadded.
    are_padded = any(cell != str(int(cell)) for cell in cells)
    return bool(cells) and not are_padded and min(map(int, cells)) <= len(cells)


def _may_name_people(grid: Grid, place: int) -> bool:
    """Tell a column such as patient_no from one such as patient, which holds yes or no."""
    is_named = _PERSON_NAME.search(name_key(grid.header[place]))
    return bool(is_named) and len(set(grid.cells[:, place].tolist())) > _MOST_GROUPS


def _could_be_ids(grid: Grid, place: int, known: set[str]) -> bool:
    """Tell whether a first column differs from row to row, and holds no measurements."""
    cells = grid.cells[:, place].tolist()
    are_words = not any(map(is_number, cells))
    is_named = _LABEL_NAME.search(name_key(grid.header[place]))
    are_labels = are_words or bool(not known and is_named and all(map(str.isdecimal, cells)))
    has_sessions = not {*SESSION_COLUMNS, *OCCASION_COLUMNS}.isdisjoint(map(name_key, grid.header))
    n_different = len(set(cells))
    is_varied = n_different == len(cells) or (has_sessions and n_different > _CELLS_TRIED)
    return are_labels and is_varied


def _without_descriptions(grid: Grid, place: int, known: set[str]) -> Grid:
    """Drop the rows beneath the header that hold the columns' descriptions or units."""
    n_rows = 0
    for row in grid.cells[: min(_MOST_DESCRIPTIONS, len(grid.cells) - 1)].tolist():
        own, last = row[place], grid.cells[-1].tolist()
        is_heading = name_key(own) == name_key(grid.header[place]) != ""
        is_phrase = " " in own and " " not in last[place] and not any(map(str.isdigit, own))
        # Without numbers beneath it, only a sentence shows that a row is nobody's.
        is_sure = any(map(is_number, last)) or len(own.split()) >= _WORDS_OF_A_SENTENCE
        is_no_id = is_heading or (is_sure and (is_phrase or not own))
        if not is_no_id or label_key(own) in known or any(map(is_number, row)):
            break
        n_rows += 1
    said = "describes the columns, so it is not used"
    notes = [f"{grid.path}, line {line} {said}." for line in grid.lines[:n_rows]]
    return replace(
        grid, cells=grid.cells[n_rows:], lines=grid.lines[n_rows:], notes=grid.notes + notes
    )


def _without_earlier_stages(grid: Grid, place: int) -> Grid:
    """Drop the rows of ``bert_1`` and ``bert`` beside FreeSurfer's ``bert_1.long.bert``."""
    ids = [_AROUND_ID.sub("", cell) for cell in grid.cells[:, place].tolist()]
    stages = {stage for each in ids if ".long." in each for stage in each.split(".long.")}
    is_kept = np.array([each not in stages for each in ids], dtype=bool)
    if is_kept.all():
        return grid
    note = (
        f"{grid.path}: the rows of {listing(grid.cells[~is_kept, place], 3)} are not used, since "
        "FreeSurfer's .long. rows measure the same scans."
    )
    return replace(
        grid, cells=grid.cells[is_kept], lines=grid.lines[is_kept], notes=[*grid.notes, note]
    )


def _is_pasted_id(name: str, id_name: str) -> bool:
    """Tell whether a name is that of the IDs again, as R and pandas vary it, or FreeSurfer's."""
    is_repeat = re.fullmatch(rf"{re.escape(id_name)}(\.\d|\.\.\.\d+)?", name)
    return bool(is_repeat or _FREESURFER.fullmatch(name))


def _check_aligned(grid: Grid, place: int, other: int) -> None:
    ours, theirs = (np.array(_candidate(grid, each, set()).people) for each in (place, other))
    if (rows := np.flatnonzero((ours != theirs) & (theirs != ""))).size:
        own, foreign = grid.cells[rows[0], [place, other]]
        raise BrokenTableError(
            f"{grid.path}, line {grid.lines[rows[0]]}: the row is of {own} in column {place + 1}, "
            f"but of {foreign} in column {other + 1}. Tables that were pasted side by side are out "
            "of step. Give them as separate files, which are joined by their IDs.",
            grid.header,
        )
