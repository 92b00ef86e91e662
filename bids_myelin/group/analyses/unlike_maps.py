"""Stopping where a difference in how maps were made could pass for a finding."""

from collections import defaultdict

import numpy as np

from bids_myelin.dataset.derivatives.map_kind import UNKNOWN
from bids_myelin.dataset.derivatives.pooling import LIKELY_CORRECTION, how_made
from bids_myelin.dataset.visit import name_visits
from bids_myelin.errors import DataError
from bids_myelin.group.cohort.rows import site_of_rows
from bids_myelin.group.inputs import Inputs
from bids_myelin.stats.ties import TIED_P, tie_p
from bids_myelin.study import Study, Variable, indicator_matrix

# A guess varies even among maps that were made alike, and those should seldom be stopped.
_GUESS_TIED_P = 0.005


def refuse_processing_tied_to_target(inputs: Inputs, study: Study) -> None:
    """Refuse maps whose making says something of a target, beyond the site and confounds."""
    cohort, kind = inputs.cohort, inputs.features.stored.kind
    if not kind:
        return
    sites = study.sites if inputs.settings.predict.harmonize != "none" else ()
    removed = indicator_matrix((*sites, *study.confounds), len(cohort.visits))
    made = how_made(inputs.run.output_dir, cohort.scans, kind)
    for key, value_of in made.items():
        of_scans = np.array([value_of[visit] for visit in cohort.scans], dtype=object)
        labels = site_of_rows(of_scans, len(cohort.visits))
        limit = _GUESS_TIED_P if key == LIKELY_CORRECTION else TIED_P
        setting = Variable.categorical(key, labels)
        for target in study.targets if len(setting.levels) > 1 else ():
            if (p := tie_p(target, setting, removed)) < limit:
                members = defaultdict(list)
                for visit, label in zip(cohort.visits, labels, strict=True):
                    members[label or UNKNOWN].append(visit)
                sets = "; ".join(f"{each} for {name_visits(v, 3)}" for each, v in members.items())
                raise DataError(
                    f"The maps differ in {key} ({sets}), and that goes with {target.name} "
                    f"(p = {p:.2g}), so it could pass for a finding. Process everyone the same "
                    "way, select one set with --participant-label, or add a column that tells the "
                    "sets apart to participants.tsv and name it under --confounds."
                )
