"""Checking that the user's labels select something."""

from collections.abc import Collection

from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import NothingMatchedError
from bids_myelin.settings import RunSettings


def require_labels_matched(visits: Collection[Visit], run: RunSettings, lack: str) -> None:
    """Refuse labels that match none of `visits`; `lack` starts the message."""
    subjects = {visit.subject for visit in visits}
    absent = [f"sub-{label}" for label in run.participant_labels if label not in subjects]
    if absent or (run.session_labels and not visits):
        where = " in the chosen sessions" if run.session_labels else ""
        raise NothingMatchedError(
            f"{lack} for {', '.join(absent) or 'anyone'}{where}. Check the labels."
        )
