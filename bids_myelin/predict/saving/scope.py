"""Which scans are enough like a model's training scans to be predicted."""

from typing import Self

import numpy as np
from msgspec import Struct
from scipy.special import ndtr, stdtrit

from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.sample import Sample
from bids_myelin.study.design import Design, rows_by_code

# Why a prediction is withheld, in words that follow "since".
REASONS = {
    "level": "the scan's values are far higher or lower than the training scans'",
    "pattern": "the scan's pattern is far from those of the training scans",
    "prediction": "the scan's prediction would lie far outside those of the training scans",
    "cohort": "the values of the scan's site or cohort are far higher or lower than in training",
}
# Limits in SDs among the training scans. A pattern needs room, since each scanner has its own.
MOST_LEVEL, MOST_PATTERN, MOST_PREDICTION = 4.0, 8.0, 8.0
# If the median of so many people is this far out, those who come nearer do so only by chance.
MOST_SHARED_LEVEL, FEWEST_TO_SHARE = 3.0, 5
# The least SDs of level and pattern. A bias correction can give all scans the very same level.
_LEAST_SPREAD = (0.25, 0.04)
# The variance that a level and a pattern have from resting on one parcel, and not on very many.
_NOISE_OF_ONE_PARCEL = np.array([1.6, 0.25])


class Scope(Struct, frozen=True):
    """The mean and SD, over the training scans, of each column of `describe_scans`."""

    center: list[float]
    spread: list[float]
    n_families: int

    @classmethod
    def fit(cls, pipeline: Pipeline, sample: Sample) -> Self:
        """Describe the rows that the pipeline was fitted to."""
        measures = describe_scans(pipeline, sample, center_unseen=False)[0]
        center = np.average(measures, axis=0, weights=sample.weights)
        spread = np.sqrt(np.average((measures - center) ** 2, axis=0, weights=sample.weights))
        spread[:2] = np.maximum(spread[:2], _LEAST_SPREAD)
        return cls(center.tolist(), spread.tolist(), sample.design.n_families)

    @classmethod
    def widest(cls, n_outputs: int, n_people: int) -> Self:
        """Stand in for a scope that was not saved. No level varies more than its parcels do."""
        return cls([0.0, 0.8, *[0.0] * n_outputs], [1.0, 0.25, *[0.0] * n_outputs], n_people)

    def distances(self, measures: np.ndarray, lacking: np.ndarray) -> np.ndarray:
        """Give what `describe_scans` gave as normal scores, which are 0 for a constant measure."""
        variance = np.tile(np.square(self.spread), (len(measures), 1))
        variance[:, :2] += np.outer(lacking, _NOISE_OF_ONE_PARCEL)
        # An SD from few people may be too small, as Student's t allows for.
        doubt = -stdtrit(max(self.n_families - 1, 1), ndtr(-MOST_LEVEL)) / MOST_LEVEL
        return (measures - self.center) / np.where(variance > 0, variance, np.inf) ** 0.5 / doubt


def describe_scans(
    pipeline: Pipeline, sample: Sample, *, center_unseen: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Measure scans as the model sees them, in each parcel's training SDs.

    Returns
    -------
    measures : (rows, 2 + outputs)
        The level, which is the median parcel; the pattern, which is the root of the parcels'
        median distance from that level; and the model's outputs.
    lacking : (rows,)
        By how much 1 / (the number of parcels that a scan has) exceeds that of a whole scan.
    """
    Z = pipeline.steps.apply(sample, center_unseen=center_unseen)
    columns = pipeline.steps.scaling.columns
    columns = columns[columns < sample.layout.n_parcels]
    gaps = np.isnan(sample.predictors[:, columns])
    parcels, n_known = np.where(gaps, np.nan, Z[:, : len(columns)]), (~gaps).sum(axis=1)
    level, pattern = np.zeros((2, len(Z)))
    rows = n_known > 0
    level[rows] = np.nanmedian(parcels[rows], axis=1)
    pattern[rows] = np.sqrt(np.nanmedian(np.abs(parcels - level[:, None])[rows], axis=1))
    lacking = 1 / np.maximum(n_known, 1) - 1 / max(len(columns), 1)
    return np.column_stack([level, pattern, pipeline.model.output(Z)]), lacking


def reasons_to_withhold(distances: np.ndarray, design: Design) -> np.ndarray:
    """Give each row's key in `REASONS`, or "", from its `Scope.distances`."""
    level, is_shifted = distances[:, 0], np.zeros(len(distances), dtype=bool)
    for rows in (np.arange(len(level)), *rows_by_code(design.site)):
        if design.take(rows).n_people >= FEWEST_TO_SHARE:
            is_shifted[rows] |= abs(np.median(level[rows])) > MOST_SHARED_LEVEL
    is_far = [
        np.abs(level) > MOST_LEVEL,
        distances[:, 1] > MOST_PATTERN,
        np.abs(distances[:, 2:]).max(axis=1) > MOST_PREDICTION,
        is_shifted,
    ]
    return np.select(is_far, list(REASONS), "")
