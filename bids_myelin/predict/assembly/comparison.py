"""Scores side by side: targets, models, measures, baselines and training sizes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bids_myelin.messages import series
from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.resampling.baselines import BACKGROUND, baseline_arrays
from bids_myelin.predict.resampling.crossval import CURVE_STEPS
from bids_myelin.predict.result import Result
from bids_myelin.predict.scoring.performance import score_row
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.scoring.scores import Scored, percentile_interval
from bids_myelin.results.columns import by_file
from bids_myelin.results.findings import Fitted
from bids_myelin.results.tables import Baselines, Comparison, Gains, LearningCurve
from bids_myelin.stats.significance import holm, permutation_p
from bids_myelin.study.arrays import Arrays

_CHANCE = {"auc": 0.5, "r2": 0.0}


def compare(results: list[Result]) -> list[Result]:
    """Correct predictions for their number, and set each beside its target's first.

    They were scored on the same people, folds and resamples, so their differences are paired.
    """
    findings = [each.findings for each in results if isinstance(each.findings, Fitted)]
    if len(findings) < 2:
        return results
    corrected = holm(np.array([each.p_value for each in findings], dtype=float))
    first = {each.target: each.scored for each in reversed(results)}
    rows = []
    for result, fitted, p_corrected in zip(results, findings, corrected, strict=True):
        fitted.p_corrected, fitted.n_compared = p_corrected, len(results)
        scored, reference, main = result.scored, first[result.target], fitted.main_score
        assert scored is not None and reference is not None
        row = Comparison(
            name=result.name,
            target=result.target,
            **_side_by_side(scored, reference, main),
            p_value=np.float64(fitted.p_value),
            p_corrected=p_corrected,
        )
        rows.append(row)
    made = by_file(Comparison.stack(rows))
    if gained := list(_gains(results)):
        gains = made[Gains.file] = Gains.stack(gained)
        gains.p_corrected = holm(gains.p_value)
    return [replace(each, tables=each.tables | made) for each in results]


def _gains(results: list[Result]) -> Iterator[Gains]:
    """Set each model of all measures beside the same model without each of them."""
    every = max((each.measures for each in results), key=len)
    by_measures = {(each.name_of_arm, each.measures): each for each in results}
    for whole in (each for each in results if each.measures == every):
        for measure in every:
            others = tuple(each for each in every if each != measure)
            scored, without = whole.scored, by_measures[whole.name_of_arm, others].scored
            assert scored and without and isinstance(whole.findings, Fitted)
            main = whole.findings.main_score
            yield Gains(
                name=whole.name_of_arm,
                target=whole.target,
                measure=measure,
                beside=series(others),
                **gain(scored, without, main),
                p_corrected=np.nan,
            )


def gain(scored: Scored, without: Scored, main: str) -> dict[str, Any]:
    """Give a score's lead over another, whose p value is the share of resamples without a lead.

    Shuffles of the target would test another claim: that neither model predicts it.
    """
    lead = _paired(scored, without, main)
    # To be less far below chance than another model is no gain.
    p_value = permutation_p(0.0, -lead * (scored.values[main] > _CHANCE[main]))
    both = _side_by_side(scored, without, main)
    return {"without": without.values[main], **both, "p_value": p_value}


def _side_by_side(scored: Scored, reference: Scored, main: str) -> dict[str, Any]:
    low, high = scored.interval(main)
    own = {"main_score": main, "score": scored.values[main], "low": low, "high": high}
    return own | _difference(scored, reference, main)


def baselines_table(arm: Arm, arrays: Mapping[str, Arrays], scored: Scored) -> Baselines:
    """Score the models with and without the background, beside the analysis itself."""
    scorer, main = arm.scorer, arm.scorer.main
    models = {kind: score_arm(arm, each) for kind, each in baseline_arrays(arrays).items()}
    reference = models[BACKGROUND]
    rows = [
        Baselines(model=kind, **score_row(scorer, each), **_difference(each, reference, main))
        for kind, each in models.items()
    ]
    # The analysis is scored beyond the background, so no difference from that has a meaning.
    own = dict.fromkeys(rows[0], np.nan) | Baselines(model="analysis", **score_row(scorer, scored))
    return Baselines.stack([*rows, own])


def learning_curve_table(arm: Arm, arrays: Mapping[str, Arrays], scored: Scored) -> LearningCurve:
    """Score the models that were fitted to parts of each training set."""
    steps = [arrays[f"curve{step}"] for step in range(1, CURVE_STEPS)]
    points = [*((each, score_arm(arm, each)) for each in steps), (arrays["observed"], scored)]
    return LearningCurve.stack(
        LearningCurve(
            share=step / CURVE_STEPS,
            n_train=fitted["n_train"].mean(),
            **score_row(arm.scorer, each),
        )
        for step, (fitted, each) in enumerate(points, start=1)
    )


def score_arm(arm: Arm, arrays: Arrays) -> Scored:
    """Score predictions, with the same resamples for everything that is compared."""
    return arm.scorer.score(Predictions.of(arrays), arm.settings.bootstraps, arm.settings.seed)


def _paired(scored: Scored, reference: Scored, name: str) -> np.ndarray:
    """Subtract one score from another, resample by resample."""
    paired = scored.resampled.get(name, np.empty(0)) - reference.resampled.get(name, np.empty(0))
    return paired[~np.isnan(paired)]


def _difference(scored: Scored, reference: Scored, name: str) -> dict[str, float]:
    low, high = percentile_interval(_paired(scored, reference, name))
    difference = scored.values[name] - reference.values[name]
    return {"difference": difference, "difference_low": low, "difference_high": high}
