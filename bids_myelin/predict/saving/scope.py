"""Which scans are enough like a model's training scans to be predicted."""

from itertools import pairwise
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
# Another scanner is the likeliest cause once half of its scans lie outside 95% of the training's.
MOST_SHARED_ELSEWHERE = 2.0
# The least SDs of level and pattern. A bias correction can give all scans the very same level.
_LEAST_SPREAD = (0.25, 0.04)
# The variance that a level and a pattern have from resting on one parcel, and not on very many.
_NOISE_OF_ONE_PARCEL = np.array([1.6, 0.25])


class Scope(Struct, frozen=True):
    """The mean and SD, over the training scans, of each column of `describe_scans`.

    Each measure is judged by itself. `measure_starts` is as `Study` has it.
    """

    center: list[float]
    spread: list[float]
    n_families: int
    measure_starts: tuple[int, ...] = ()

    @classmethod
    def fit(cls, pipeline: Pipeline, sample: Sample) -> Self:
        """Describe the rows that the pipeline was fitted to."""
        starts = sample.layout.measure_starts
        found, lacking = describe_scans(pipeline, sample, starts, center_unseen=False)
        center = np.average(found, axis=0, weights=sample.weights)
        spread = np.sqrt(np.average((found - center) ** 2, axis=0, weights=sample.weights))
        least = np.repeat(_LEAST_SPREAD, lacking.shape[1])
        spread[: len(least)] = np.maximum(spread[: len(least)], least)
        return cls(center.tolist(), spread.tolist(), sample.design.n_families, starts)

    @classmethod
    def widest(cls, n_outputs: int, n_people: int) -> Self:
        """Stand in for a scope that was not saved. No level varies more than its parcels do."""
        return cls([0.0, 0.8, *[0.0] * n_outputs], [1.0, 0.25, *[0.0] * n_outputs], n_people)

    def distances(self, found: np.ndarray, lacking: np.ndarray) -> np.ndarray:
        """Give what `describe_scans` gave as normal scores, which are 0 for a constant column."""
        variance = np.tile(np.square(self.spread), (len(found), 1))
        variance[:, : 2 * lacking.shape[1]] += np.kron(_NOISE_OF_ONE_PARCEL, lacking)
        # An SD from few people may be too small, as Student's t allows for.
        doubt = -stdtrit(max(self.n_families - 1, 1), ndtr(-MOST_LEVEL)) / MOST_LEVEL
        return (found - self.center) / np.where(variance > 0, variance, np.inf) ** 0.5 / doubt


def describe_scans(
    pipeline: Pipeline, sample: Sample, measure_starts: tuple[int, ...], *, center_unseen: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Describe scans as the model sees them, in each parcel's training SDs.

    Returns
    -------
    found : (rows, 2 * measures + outputs)
        The measures' levels, which are their median parcels; their patterns, which are the roots
        of the parcels' median distances from those levels; and the model's outputs.
    lacking : (rows, measures)
        By how much 1 / (the number of parcels that a scan has) exceeds that of a whole scan.
    """
    Z = pipeline.steps.apply(sample, center_unseen=center_unseen)
    columns = pipeline.steps.scaling.columns
    edges = columns.searchsorted([0, *measure_starts, sample.layout.n_parcels])
    level, pattern, lacking = np.zeros((3, len(Z), len(edges) - 1))
    for measure, (start, stop) in enumerate(pairwise(edges)):
        gaps = np.isnan(sample.predictors[:, columns[start:stop]])
        rows = (n_known := (~gaps).sum(axis=1)) > 0
        parcels = np.where(gaps, np.nan, Z[:, start:stop])[rows]
        level[rows, measure] = middle = np.nanmedian(parcels, axis=1)
        pattern[rows, measure] = np.sqrt(np.nanmedian(np.abs(parcels - middle[:, None]), axis=1))
        lacking[:, measure] = 1 / np.maximum(n_known, 1) - 1 / max(stop - start, 1)
    return np.hstack([level, pattern, pipeline.model.output(Z)]), lacking


def reasons_to_withhold(
    distances: np.ndarray, n_measures: int, design: Design, is_elsewhere: np.ndarray
) -> np.ndarray:
    """Give each row's key in `REASONS`, or "", from its `Scope.distances`."""
    level, pattern, output = np.split(distances, [n_measures, 2 * n_measures], axis=1)
    is_shifted = np.zeros(level.shape, dtype=bool)
    for rows in (np.arange(len(level)), *rows_by_code(design.site)):
        if design.take(rows).n_people >= FEWEST_TO_SHARE:
            most = MOST_SHARED_ELSEWHERE if is_elsewhere[rows].all() else MOST_SHARED_LEVEL
            is_shifted[rows] |= abs(np.median(level[rows], axis=0)) > most
    is_far = [
        np.abs(level) > MOST_LEVEL,
        pattern > MOST_PATTERN,
        np.abs(output) > MOST_PREDICTION,
        is_shifted,
    ]
    return np.select([each.any(axis=1) for each in is_far], list(REASONS), "")
