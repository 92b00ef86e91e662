"""The record of who was left out, at which step and why."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import NothingMatchedError
from bids_myelin.messages import listing
from bids_myelin.results.run import Step
from bids_myelin.results.tables import LeftOut
from bids_myelin.tsv import MISSING

log = logging.getLogger(__name__)

STEPS = {
    "start": "Listed, or with parcel values",
    "no_features": "No parcel values",
    "scan_qa": "Failed scan QA",
    "user": "Excluded by the investigators",
    "select": "Outside the chosen sample",
    "visits": "Not among the chosen visits",
    "no_target": "No value of the target",
    "no_site": "No site",
    "no_confound": "No value of a confound",
    "no_covariate": "No value of a covariate",
    "train_on": "Only predicted, and not trained on",
}
_ASKED_FOR = ("user", "select", "visits", "train_on")


class Roster:
    """Starts with every known visit; the only way out is `leave_out`, which names them."""

    def __init__(self, visits: Iterable[Visit]) -> None:
        self.everyone = sorted(visits)
        self.classes: dict[Visit, str] = {}
        self._left_out: dict[Visit, tuple[str, str]] = {}

    @property
    def kept(self) -> list[Visit]:
        return [visit for visit in self.everyone if visit not in self._left_out]

    def leave_out(self, step: str, reasons: Mapping[Visit, str]) -> None:
        """Drop those of these visits that are still in, and fail if nobody remains."""
        by_reason = defaultdict(list)
        for visit, reason in reasons.items():
            if visit not in self._left_out:
                self._left_out[visit] = (step, reason)
                by_reason[reason].append(visit.name)
        level = logging.INFO if step in _ASKED_FOR else logging.WARNING
        for reason, names in by_reason.items():
            log.log(level, "Left out %d (%s): %s.", len(names), reason, listing(names))
        if len(self._left_out) == len(self.everyone):
            raise NothingMatchedError(
                f"Nobody is left: the last went for this reason: {listing(by_reason, 1)}. Check "
                "the options, and that all tables use the same participant IDs."
            )

    def table(self) -> LeftOut:
        """Give left_out.tsv."""
        visits = list(self._left_out)
        return LeftOut(
            participant_id=[visit.participant_id for visit in visits],
            session_id=[visit.session_id for visit in visits],
            step=[step for step, _ in self._left_out.values()],
            reason=[reason for _, reason in self._left_out.values()],
        ) | {"class": [self.classes.get(visit, "") for visit in visits]}

    def flow(self) -> list[Step]:
        """Count who goes and who remains at each step that drops anyone."""
        flow = []
        remaining = set(self.everyone)
        for step, description in STEPS.items():
            gone = [visit for visit, (own, _) in self._left_out.items() if own == step]
            remaining -= set(gone)
            if gone or step == "start":
                flow.append(
                    Step(
                        step=step,
                        description=description,
                        n_left_out=len(gone),
                        left_out_by_class=self._by_class(gone),
                        n_visits=len(remaining),
                        n_people=len({visit.subject for visit in remaining}),
                        visits_by_class=self._by_class(remaining),
                    )
                )
        return flow

    def _by_class(self, visits: Iterable[Visit]) -> dict[str, int]:
        counts = Counter(self.classes.get(visit) or MISSING for visit in visits)
        return dict(sorted(counts.items())) if self.classes else {}
