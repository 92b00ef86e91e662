"""What a model knows of its own limits, and what that makes of its predictions for new scans."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from bids_myelin.predict.notes import few
from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.saving.calibration import Interval, evidence_factor
from bids_myelin.predict.saving.scope import REASONS, Scope, describe_scans, reasons_to_withhold
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.scoring.scores import Scorer


class Limits(Struct, frozen=True):
    """Which scans a model can predict, with the `interval` of a number or the classes' `factor`."""

    scope: Scope
    interval: Interval | None = None
    factor: float = 1.0


class Judged(NamedTuple):
    """Predictions as one person should be given them, with one entry for each row.

    Attributes
    ----------
    held
        With calibrated evidence, and NaN where the prediction is withheld.
    ends : (rows, 2)
        Each number's 95% interval, or NaN.
    withheld : (rows,)
        A key of `REASONS`, or "".
    """

    held: Predictions
    ends: np.ndarray
    withheld: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Judged"]) -> Self:
        """Put parts that were judged apart back in the order of their rows."""
        held = Predictions.join([part.held for part in parts])
        order = held.row.argsort()
        ends, withheld = (
            np.concatenate(each)[order] for each in list(zip(*parts, strict=True))[1:]
        )
        return cls(held.take(order), ends, withheld)

    def columns(self) -> dict[str, np.ndarray]:
        """Give the columns that these add to a table of predictions."""
        is_number = self.held.output.shape[1] == 1
        ends = {"low": self.ends[:, 0], "high": self.ends[:, 1]} if is_number else {}
        return ends | {"withheld": self.withheld}

    def covers(self, y: np.ndarray) -> np.ndarray:
        """Give 1 where a row's interval holds its number, 0 where not, and NaN without either."""
        margin = np.minimum(y - self.ends[:, 0], self.ends[:, 1] - y)
        return np.where(np.isnan(margin), np.nan, margin >= 0)

    def notes(self, people: np.ndarray) -> Iterator[str]:
        """Name those whose predictions are withheld."""
        for key, reason in REASONS.items():
            if (rows := self.withheld == key).any():
                yield (
                    f"No prediction is given for {few(people[rows])}, since {reason}. Check the "
                    "units, the map and the scanner."
                )


class Reliability(Struct, frozen=True):
    """A model's limits at the sites that it knows, and at others if it removes site effects."""

    usual: Limits
    unseen_site: Limits | None = None

    @classmethod
    def fit(cls, pipeline: Pipeline, sample: Sample, held: Predictions) -> Self:
        """Learn from a pipeline's training rows, and their predictions by cross-validation.

        What a new site would do is learnt by denying each training row its own site's adjustment.
        """
        usual = _limits(pipeline, sample, held)
        if pipeline.steps.sites is None:
            return cls(usual)
        nuisance = sample.nuisance.copy()
        nuisance[:, -sample.layout.n_sites :] = np.nan
        siteless = sample._replace(nuisance=nuisance)
        shift = pipeline.predict(siteless)[0] - pipeline.predict(sample)[0]
        unsure = np.average(shift[:, 0] ** 2, weights=sample.weights) / sample.layout.n_sites
        moved = held._replace(output=held.output + shift[held.row])
        return cls(usual, _limits(pipeline, siteless, moved, unsure))

    @classmethod
    def unknown(cls, n_outputs: int, n_people: int) -> Self:
        """Stand in for a model that has none: no interval, and only the wildest scans withheld."""
        return cls(Limits(Scope.widest(n_outputs, n_people)))

    def judge(
        self, pipeline: Pipeline, sample: Sample, held: Predictions, *, center_unseen: bool
    ) -> Judged:
        """Calibrate one prediction for each row, and withhold those of scans that lie far out.

        Parameters
        ----------
        pipeline
            The one whose limits these are.
        sample, held
            Any rows, and their predictions in the same order.
        center_unseen
            Whether unseen sites were centred on their own mean.

        Returns
        -------
        Judged
        """
        steps, output = pipeline.steps, held.output.copy()
        is_unseen = np.zeros(len(output), dtype=bool)
        if steps.sites is not None:
            is_unseen = steps.sites.unseen(steps.widen(sample).nuisance)
        measures, lacking = describe_scans(pipeline, sample, center_unseen=center_unseen)
        distances, ends = np.empty_like(measures), np.full((len(output), 2), np.nan)
        for rows, limits in ((~is_unseen, self.usual), (is_unseen, self.unseen_site or self.usual)):
            distances[rows] = limits.scope.distances(measures[rows], lacking[rows])
            output[rows] *= limits.factor
            if limits.interval:
                ends[rows] = limits.interval.around(output[rows, 0])
        withheld = reasons_to_withhold(distances, sample.design)
        output[withheld != ""] = ends[withheld != ""] = np.nan
        return Judged(held._replace(output=output), ends, withheld)


def _limits(pipeline: Pipeline, sample: Sample, held: Predictions, unsure: float = 0.0) -> Limits:
    scope = Scope.fit(pipeline, sample)
    y, weights = sample.y[held.row], Scorer(sample).entry_weights(held)
    if sample.layout.n_classes:
        return Limits(scope, factor=evidence_factor(held, y, weights))
    n_families = sample.design.n_families
    return Limits(scope, Interval.fit(held.output[:, 0], y, weights, n_families, unsure))
