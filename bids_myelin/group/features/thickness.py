"""The thickness of the regions whose myelin is analysed."""

import logging
from dataclasses import replace

import numpy as np

from bids_myelin.dataset.measures import THICKNESS
from bids_myelin.errors import DataError
from bids_myelin.group.features.loading import Features, load_features
from bids_myelin.group.features.measures import as_further
from bids_myelin.group.questions import Questions
from bids_myelin.group.settings import CohortSettings
from bids_myelin.messages import listing
from bids_myelin.settings import RunSettings
from bids_myelin.tables.spelling import match_names

log = logging.getLogger(__name__)


def load_thickness(
    run: RunSettings, settings: CohortSettings, features: Features, questions: Questions
) -> np.ndarray:
    """Read thickness from the user's tables, or else from the participant level's results.

    Parameters
    ----------
    run, settings, questions
        As `load_features` takes them.
    features
        The visits and regions that are wanted.

    Returns
    -------
    (visits, regions)
        In the order of `features`, with NaN where a value or a whole visit is missing.
    """
    log.info("Reading each region's thickness too.")
    own = replace(settings, measure=(), map=(), beyond_thickness=False, thickness_table=())
    own = replace(as_further(own), smooth_fwhm=None, measure_names=())
    if settings.thickness_table:
        own = replace(own, features=settings.thickness_table, feature_columns=(), atlas=())
    else:
        atlas = settings.atlas or ((features.kind.atlas,) if features.kind else ())
        own = replace(own, measure=(THICKNESS.name,), atlas=atlas)
    thickness, _ = load_features(run, own, questions)
    source = listing(settings.thickness_table) or run.output_dir
    columns = match_names(features.names, thickness.names)
    if absent := [name for name, j in zip(features.names, columns, strict=True) if j is None]:
        raise DataError(
            f"{source} has no thickness for {listing(absent, 5)}. Give each region's thickness "
            "under the name that the region has among the features."
        )
    rows = thickness.rows_of(features.visits)
    if max(rows) < 0:
        raise DataError(f"{source} has thickness for none of these visits. Check its IDs.")
    values = np.vstack([thickness.values, np.full(len(thickness.names), np.nan)])
    return values[rows][:, np.array(columns)]
