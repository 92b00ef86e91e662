"""What a model knows of its own limits, and what that makes of its predictions for new scans."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from bids_myelin.predict.notes import few
from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.saving.calibration import COVERAGE, Interval, evidence_factor, is_refuted
from bids_myelin.predict.saving.scope import REASONS, Scope, describe_scans, reasons_to_withhold
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.scoring.scores import Scorer
from bids_myelin.results.tables import Predicted
from bids_myelin.study import Study
from bids_myelin.study.design import Design

# Fewer sites say too little of how far off another may be, as benchmarks/new_people.py shows.
FEWEST_SITES = 3
# Imputing this much more of a model's weight than in training pulls a number clearly to the mean.
MOST_IMPUTED = 0.2
# Why a prediction has no measure of its errors, in words that follow "since".
DOUBTS = {
    "site": "nothing shows that their scanner is one that the model knows, and it cannot tell how "
    f"far it errs on another unless it removes the effects of {FEWEST_SITES} or more sites. If the "
    "scanner and its settings are surely the same, apply it with --same scanner",
    "missing": "they lack too many of the values that the model relies on",
}


class Limits(Struct, frozen=True):
    """Which scans a model can predict, with the `interval` of a number or the classes' `factor`.

    `imputed` is the share of the model's weight whose values a training scan lacks, on average.
    `least_chance` is the nearest that a stated probability comes to 0 or 1.
    """

    scope: Scope
    interval: Interval | None = None
    factor: float = 1.0
    imputed: float = 1.0
    least_chance: float = 0.0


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
    doubt : (rows,)
        A key of `DOUBTS`, or "".
    least_chance : (rows,)
        As `Limits` has it.
    """

    held: Predictions
    ends: np.ndarray
    withheld: np.ndarray
    doubt: np.ndarray
    least_chance: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Judged"]) -> Self:
        """Put parts that were judged apart back in the order of their rows."""
        held = Predictions.join([part.held for part in parts])
        order = held.row.argsort()
        _, *others = zip(*parts, strict=True)
        return cls(held.take(order), *(np.concatenate(each)[order] for each in others))

    def qualify(self, table: Predicted, rows: np.ndarray | slice = np.s_[:]) -> None:
        """Give a table of some rows its intervals, and take out the probabilities that may fail."""
        if self.held.output.shape[1] == 1:
            table.low, table.high = self.ends[rows].T
        least = self.least_chance[rows]
        for name in [name for name in table if name.startswith("probability")]:
            table[name] = np.where(
                self.doubt[rows] == "", table[name].clip(least, 1 - least), np.nan
            )

    def covers(self, y: np.ndarray) -> np.ndarray:
        """Give 1 where a row's interval holds its number, 0 where not, and NaN without either."""
        margin = np.minimum(y - self.ends[:, 0], self.ends[:, 1] - y)
        return np.where(np.isnan(margin), np.nan, margin >= 0)

    def without_refuted(
        self, y: np.ndarray, study: Study, parts: np.ndarray, n_training: int
    ) -> tuple[Self, list[str]]:
        """Take the intervals from each part of a cohort, and then the rest, if too few hold.

        Parameters
        ----------
        y, study, parts
            Each row's true number or NaN, who it is, and the code of its site or group. A row
            whose code is negative keeps its interval, and does not count.
        n_training
            How many people's errors the intervals came from.

        Returns
        -------
        judged, notes
        """
        judged, notes = self._replace(ends=self.ends.copy()), []
        for rows in (*(parts == code for code in np.unique(parts[parts >= 0])), parts >= 0):
            covered = judged.covers(y)
            if not (known := rows & ~np.isnan(covered)).any():
                continue
            own = Design.of(study).take(known)
            coverage = float(np.average(covered[known], weights=own.weights()))
            if is_refuted(coverage, own.n_families, n_training):
                judged.ends[rows] = np.nan
                notes.append(
                    f"No interval is given for {few(study.person[rows])}. The model's "
                    f"{COVERAGE:.0%} intervals would hold the true value for only {coverage:.0%} "
                    "of these people, so they differ from those that it was trained on."
                )
        return judged, notes

    def notes(self, people: np.ndarray) -> Iterator[str]:
        """Name those whose predictions are withheld, or who are not told how sure these are."""
        for key, reason in REASONS.items():
            if (rows := self.withheld == key).any():
                yield (
                    f"No prediction is given for {few(people[rows])}, since {reason}. Check the "
                    "units, the map and the scanner."
                )
        lacks = "interval" if self.held.output.shape[1] == 1 else "probability"
        for key, reason in DOUBTS.items():
            if (rows := (self.doubt == key) & (self.withheld == "")).any():
                yield f"No {lacks} is given for {few(people[rows])}, since {reason}."


class Reliability(Struct, frozen=True):
    """A model's limits at the sites that it knows, and at others if it removes site effects.

    `n_sites` counts the sites whose effects it removes.
    """

    usual: Limits
    unseen_site: Limits | None = None
    n_sites: int = 0

    @classmethod
    def fit(cls, pipeline: Pipeline, sample: Sample, held: Predictions) -> Self:
        """Learn from a pipeline's training rows, and their predictions by cross-validation.

        What a new site would do is learnt by denying each training row its own site's adjustment.
        """
        usual = _limits(pipeline, sample, held)
        if (sites := pipeline.steps.sites) is None:
            return cls(usual)
        nuisance, n_sites = sample.nuisance.copy(), sample.layout.n_sites
        nuisance[:, -n_sites:] = np.nan
        siteless = sample._replace(nuisance=nuisance)
        shift = pipeline.predict(siteless)[0] - pipeline.predict(sample)[0]
        unsure = np.average(shift[:, 0] ** 2, weights=sample.weights) / n_sites
        moved = held._replace(output=held.output + shift[held.row])
        n_seen = int((~sites.regressors.rare[-n_sites:]).sum())
        return cls(usual, _limits(pipeline, siteless, moved, unsure), n_seen)

    @classmethod
    def unknown(cls, n_outputs: int, n_people: int) -> Self:
        """Stand in for a model that has none: no interval, and only the wildest scans withheld."""
        return cls(Limits(Scope.widest(n_outputs, n_people)))

    def judge(
        self,
        pipeline: Pipeline,
        sample: Sample,
        held: Predictions,
        is_elsewhere: np.ndarray,
        *,
        center_unseen: bool,
    ) -> Judged:
        """Calibrate one prediction for each row, and withhold those of scans that lie far out.

        Parameters
        ----------
        pipeline
            The one whose limits these are.
        sample, held
            Any rows, and their predictions in the same order.
        is_elsewhere : (rows,)
            Which may be from a scanner that training lacked.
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
        starts = self.usual.scope.measure_starts
        found, lacking = describe_scans(pipeline, sample, starts, center_unseen=center_unseen)
        distances, ends = np.empty_like(found), np.full((len(output), 2), np.nan)
        for rows, limits in ((~is_unseen, self.usual), (is_unseen, self.unseen_site or self.usual)):
            distances[rows] = limits.scope.distances(found[rows], lacking[rows])
            output[rows] *= limits.factor
            if limits.interval:
                ends[rows] = limits.interval.around(output[rows, 0])
        withheld = reasons_to_withhold(distances, lacking.shape[1], sample.design, is_elsewhere)
        is_doubtful = [
            is_elsewhere & (self.n_sites < FEWEST_SITES),
            _imputed(pipeline, sample) > self.usual.imputed + MOST_IMPUTED,
        ]
        doubt = np.select(is_doubtful, list(DOUBTS), "")
        output[withheld != ""] = ends[(doubt != "") | (withheld != "")] = np.nan
        least_chance = np.full(len(output), self.usual.least_chance)
        return Judged(held._replace(output=output), ends, withheld, doubt, least_chance)


def _imputed(pipeline: Pipeline, sample: Sample) -> np.ndarray:
    """Give the share of the model's absolute weights whose values each row lacks."""
    sizes = np.abs(pipeline.model.coef).sum(axis=1)
    gaps = np.isnan(sample.predictors[:, pipeline.steps.scaling.columns])
    return gaps @ sizes / (sizes.sum() or 1)


def _limits(pipeline: Pipeline, sample: Sample, held: Predictions, unsure: float = 0.0) -> Limits:
    scope = Scope.fit(pipeline, sample)
    y, weights = sample.y[held.row], Scorer(sample).entry_weights(held)
    if sample.layout.n_classes:
        # Missing values only weaken the evidence, and so leave a probability honest.
        least = 1 / (sample.design.n_families + 2)  # Laplace's rule, had none been called wrongly
        return Limits(scope, factor=evidence_factor(held, y, weights), least_chance=least)
    interval = Interval.fit(held.output[:, 0], y, weights, sample.design.n_families, unsure)
    imputed = np.average(_imputed(pipeline, sample), weights=sample.weights)
    return Limits(scope, interval, imputed=float(imputed))
