"""What the analyses of a target share: the checked study, and the settings that it settles."""

import logging
from dataclasses import replace

from bids_myelin.dataset.derivatives.dense import StoredMaps
from bids_myelin.group.analyses.unlike_maps import refuse_processing_tied_to_target
from bids_myelin.group.cohort.checks import refuse_copies_of_target, refuse_empty_columns
from bids_myelin.group.features.dense import read_vertices
from bids_myelin.group.inputs import Inputs
from bids_myelin.group.settings import GroupSettings
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.stats.maps.vertices import Vertices
from bids_myelin.study import Study

log = logging.getLogger(__name__)


def target_study(inputs: Inputs) -> Study:
    """Hand the cohort to the statistics, unless any analysis of it would give a wrong answer."""
    cohort = inputs.cohort
    study = cohort.study(cohort.targets())
    refuse_empty_columns(cohort)
    refuse_copies_of_target(cohort)
    refuse_processing_tied_to_target(inputs, study)
    return study


def cohort_vertices(inputs: Inputs, fwhm_mm: float | None) -> tuple[StoredMaps, Vertices]:
    """Find the dense maps of the cohort's rows and read them, with any further smoothing."""
    cohort, kind = inputs.cohort, inputs.features.kind
    assert kind
    stored = StoredMaps.of(inputs.run.output_dir, kind, cohort.scans)
    log.info("Reading %d dense maps.", len(cohort.scans))
    return stored, read_vertices(stored, cohort.visits, cohort.baselines, fwhm_mm or 0)


def with_positive(settings: GroupSettings, study: Study, method: PredictSettings) -> GroupSettings:
    """Record the positive classes, and the method with its defaults filled in."""
    positive = tuple(each.levels[1] for each in study.targets if len(each.levels) == 2)
    return replace(settings, cohort=replace(settings.cohort, positive=positive), predict=method)
