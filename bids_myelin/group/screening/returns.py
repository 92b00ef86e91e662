"""Noticing visits that the user excluded from an earlier analysis, and that are back."""

import logging
from collections.abc import Sequence
from pathlib import Path

from bids_myelin.dataset.derivatives.names import group_dir
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import UsageError
from bids_myelin.group.features.loading import visit_key
from bids_myelin.messages import listing
from bids_myelin.quality.decisions import read_decisions
from bids_myelin.results.files import Stored
from bids_myelin.results.tables import LeftOut

log = logging.getLogger(__name__)


def check_returns(
    output_dir: Path, name: str, exclude: Path | None, visits: Sequence[Visit]
) -> None:
    """Warn of visits that an analysis in the output folder excludes, unless the user keeps them.

    Parameters
    ----------
    output_dir, name
        Where this run's results will go.
    exclude
        This run's table of decisions.
    visits
        Those that this run analyses.

    Raises
    ------
    UsageError
        If a run with no table at all would replace the analysis that excludes them.
    """
    kept = read_decisions(exclude, visits, lambda _: True).kept if exclude else {}
    undecided = {visit_key(visit): visit for visit in visits if visit not in kept}
    earlier = Stored.tables_of_all(output_dir, LeftOut)
    for other in sorted(earlier, key=lambda other: other != name):
        table = earlier[other].take(earlier[other].step == "user")
        keys = map(visit_key, map(Visit, table.participant_id, table.session_id))
        if not (back := listing(undecided.pop(key).name for key in keys if key in undecided)):
            continue
        if other == name and not exclude:
            raise UsageError(
                f"{group_dir(output_dir, name)} excludes {back} by your decision, and this run "
                "would bring them back. Give that table to --exclude again. To have them back, "
                "give one that keeps them, or choose another --name."
            )
        log.warning(
            "This analysis includes %s, whom the reviewer excluded from %s.",
            back,
            "its previous run" if other == name else f"the analysis named {other}",
        )
