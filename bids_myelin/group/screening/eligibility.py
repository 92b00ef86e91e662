"""Everyone who is known, and who of them lacks parcel values or is excluded."""

from collections.abc import Sequence

import numpy as np

from bids_myelin.dataset.visit import Visit
from bids_myelin.group.features.loading import Features
from bids_myelin.group.roster import Roster
from bids_myelin.group.screening.qa import QaResult
from bids_myelin.tables.spelling import label_key


def start_roster(features: Features, listed: Sequence[str], labels: Sequence[str]) -> Roster:
    """List everyone known, and leave out those who lack parcel values.

    `listed` are the people of participants.tsv, and `labels` those of ``--participant-label``.
    """
    chosen = set(map(label_key, labels or listed))
    chosen -= {label_key(visit.subject) for visit in (*features.visits, *features.without_map)}
    reasons = {Visit(label): "no parcel values" for label in listed if label_key(label) in chosen}
    lacked = " or of ".join(features.parts) or "this map"
    reasons |= dict.fromkeys(features.without_map, f"no parcel values of {lacked}")
    for measure in features.measures.values():
        is_missing = np.isnan(measure.values)
        is_missing = is_missing[:, ~is_missing.all(axis=0)]
        for visit, row in zip(features.visits, is_missing, strict=True):
            if row.all() or row.mean() > 0.5:
                reasons[visit] = "most parcel values are missing"
    roster = Roster({*features.visits, *reasons})
    roster.leave_out("no_features", reasons)
    return roster


def leave_out_excluded(roster: Roster, features: Features, qa: QaResult) -> None:
    """Leave out the visits that failed scan QA, and those that the user excludes."""
    for step in ("scan_qa", "user"):
        reasons = qa.exclusions.loc[qa.exclusions["source"] == step, "reason"]
        roster.leave_out(step, {features.visits[row]: text for row, text in reasons.items()})
