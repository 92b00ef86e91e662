"""Finding each visit's folder among existing HCP outputs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from bids_myelin.dataset.visit import Visit
from bids_myelin.settings import RunSettings

_MARK = "MNINonLinear"
_MOST_LEVELS = 3
# Levels that the DCAN pipeline and QuNex put between a visit and its HCP folder.
_WRAPPERS = ("files", "hcp")
_SESSION = re.compile(r"(?:^|[_.-])ses-([^_]+)")


def find_hcp_folders(study: Path, run: RunSettings) -> dict[Visit, list[Path]]:
    """Map the chosen visits to their folders, opening only the chosen people's.

    A visit's list is empty if its folder has no results yet, and longer than 1 if it is unclear
    which folder is meant.
    """
    found: dict[Visit, list[Path]] = defaultdict(list)
    for top in [study] if (study / _MARK).is_dir() else _subfolders(study):
        person = _visit_of([top.name], run.bids_dir)
        if not person.is_among(run.participant_labels, ()):
            continue
        folders = list(_marked_folders(top, _MOST_LEVELS))
        for folder in folders:
            found[_visit_of(list(folder.relative_to(top.parent).parts), run.bids_dir)].append(
                folder
            )
        if not folders and (top.name.startswith("sub-") or (top / "T1w").is_dir()):
            found.setdefault(person, [])
    chosen = (visit for visit in sorted(found) if visit.is_among((), run.session_labels))
    return {visit: found[visit] for visit in chosen}


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")


def _marked_folders(folder: Path, levels: int) -> Iterator[Path]:
    if (folder / _MARK).is_dir():
        yield folder
    elif levels:
        for subfolder in _subfolders(folder):
            yield from _marked_folders(subfolder, levels - 1)


def _visit_of(levels: list[str], bids_dir: Path) -> Visit:
    """Read labels from folders such as sub-01/ses-1, 01_ses-1, 01/1 or sub-01/ses-1/files."""
    subject = _SESSION.split(levels[0])[0].removeprefix("sub-")
    sessions = [match[1] for level in levels if (match := _SESSION.search(level))]
    sessions += [
        level.removeprefix("sub-").removeprefix(f"{subject}_")
        for level in levels[1:]
        if level.removeprefix("sub-") not in (subject, *_WRAPPERS)
    ]
    # 01_V1 is a person and a session only if the dataset says so.
    head, _, tail = subject.partition("_")
    if tail and not sessions and (bids_dir / Visit(head, _label(tail)).folder).is_dir():
        return Visit(head, _label(tail))
    return Visit(_label(subject), _label(sessions[0]) if sessions else "")


def _label(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9+]", "", text)
