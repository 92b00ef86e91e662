"""External validation: a saved model on people whom it has never seen."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec.structs import asdict

from bids_myelin.errors import UsageError
from bids_myelin.predict.notes import few, missing_notes, uncorrected_notes
from bids_myelin.predict.preprocessing.nuisance import FEWEST_TO_CENTER
from bids_myelin.predict.resampling.crossval import predict_rows
from bids_myelin.predict.result import Result, describe_cohort, describe_null
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.saving.document import says_how_made
from bids_myelin.predict.saving.model import SavedModel
from bids_myelin.predict.saving.reading import read_model
from bids_myelin.predict.saving.reliability import Judged, Reliability
from bids_myelin.predict.scoring import performance
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.scoring.scores import Scorer
from bids_myelin.predict.settings import N_PERMUTATIONS, PredictSettings
from bids_myelin.results.columns import by_file
from bids_myelin.results.findings import Applied, Validated
from bids_myelin.results.tables import NullScores
from bids_myelin.stats.differences import RegionModel, adjustment
from bids_myelin.stats.linear import Spread, residuals, span, weighted_base
from bids_myelin.stats.significance import permutation_p
from bids_myelin.stats.spreads import Spreads
from bids_myelin.stats.terms import MOST_SDS_BEYOND
from bids_myelin.study import Study
from bids_myelin.study.design import Design

# Means are the training people's if they lie this much nearer than any of so many strangers' would.
NEARER_THAN_CHANCE, N_STRANGE_COHORTS = 0.1, 300
FEWEST_FOR_GAIN = 8  # features, from which a change of gain and level can be told
FEWEST_SPARE_ROWS = 3  # beyond those that a cohort's own confounds take
GAPS = ("gap", "corrected_gap")
ADJUSTED_SCORES = ("auc", "r2", "r")


def apply_model(
    model: Mapping[str, Any],
    study: Study,
    settings: PredictSettings | None = None,
    *,
    trained_on: Collection[str] = (),
    same_scanner: bool = False,
) -> Result:
    """Predict with a `Result.model`, and score the strangers whose target and confounds are known.

    Parameters
    ----------
    model
        A `Result.model`, or the content of a model.json.
    study
        The new scans. Parcels, variables, levels and sites are matched by name.
    settings
        Only `permutations`, `bootstraps`, `unseen_site` and `seed` apply.
    trained_on
        People whom the model was fitted to, beyond those whose scans it recognises by itself.
    same_scanner
        Your word that the scans come from a scanner of the training scans. Without it, only a
        site's name shows that, and a model of under three sites gives other scans no interval, no
        probability and no corrected gap.

    Returns
    -------
    Result
        Each scan's prediction, with a 95% interval or as a calibrated probability, unless it is
        withheld because the scan lies far outside the training data. A known number has its
        gap and corrected gap. If anyone can be scored, there are also scores and a p value.
    """
    saved, settings = read_model(model), settings or PredictSettings()
    study = saved.align(study)
    sample = saved.encode(study)
    if settings.unseen_site == "center" and saved.pipeline.steps.sites is None:
        raise UsageError("This model removes no site effects. Leave out `unseen_site`.")
    raw = predict(saved, sample, settings)
    # A model without a record of its errors claims none, on any scanner.
    is_elsewhere = saved.is_elsewhere(study) & bool(saved.reliability and not same_scanner)
    judged = judge(saved, sample, raw, is_elsewhere, settings)
    held, is_withheld = judged.held, judged.withheld != ""
    target = study.targets[0] if study.targets else replace(saved.target, values=sample.y)
    is_familiar = _familiar(saved, sample, np.isin(study.person, list(trained_on)))
    is_adjusted = np.all([each.known for each in (target, *study.covariates, *study.confounds)], 0)
    rows = np.flatnonzero(is_adjusted & ~is_familiar & ~is_withheld)
    covered, of_strangers = judged.covers(sample.y)[rows], np.where(is_familiar, np.nan, sample.y)
    judged, refuted = judged.without_refuted(
        of_strangers, study, sample.design.site, saved.n_people
    )
    applied = Applied(
        **asdict(describe_cohort(study, target)),
        model=saved.name,
        from_vertices=saved.is_of_vertices,
        n_training_people=saved.n_people,
        n_scored=sample.design.take(rows).n_people,
        n_in_training=sample.design.take(is_familiar).n_people,
        n_withheld=sample.design.take(is_withheld).n_people,
        is_calibrated=saved.reliability is not None,
        recognises_training_scans=saved.fingerprints is not None
        and saved.fingerprints.is_legible(sample.predictors).mean() > 0.5,
        is_training_sample=bool(is_familiar.all()),
        scores={},
        p_value=None,
        excluded_parcels=list(np.delete(sample.layout.names, saved.pipeline.steps.scaling.columns)),
        notes=[
            *_unscored_notes(study, is_familiar, target.known & ~is_adjusted),
            *_notes(saved, study, sample, settings),
            *judged.notes(study.person),
            *refuted,
        ],
    )
    predictions = performance.predictions_table(study, target, Scorer(sample, saved.balance), held)
    judged.qualify(predictions)
    predictions.update(withheld=judged.withheld, in_training=is_familiar)
    if saved.pull and target.known.any():
        saved.add_gaps(predictions, study, judged)
        # The correction is for people whom the model has not seen.
        predictions.expected[is_familiar] = predictions.corrected_gap[is_familiar] = np.nan
        applied.notes += uncorrected_notes(predictions.take(~is_familiar), target.name)
    if not rows.size:
        return Result(target.name, target.name, applied, by_file(predictions))
    scored_study, truth = study.take(rows), sample.take(rows)
    scorer = Scorer(truth._replace(weights=truth.design.weights()), saved.balance)
    held, raw = (each.take(rows)._replace(row=np.arange(len(rows))) for each in (held, raw))
    basis = _own_background(scored_study, raw)
    beyond = _beyond(raw, basis, scorer.sample)
    bootstraps = settings.bootstraps if truth.design.n_families > 1 else 0
    scored, adjusted = (scorer.score(each, bootstraps, settings.seed) for each in (held, beyond))
    for name in scored.values.keys() & ADJUSTED_SCORES:
        scored.values[name] = adjusted.values[name]
        if name in adjusted.resampled:
            scored.resampled[name] = adjusted.resampled[name]
    null = _null_scores(saved, scored_study, sample, rows, beyond, basis, scorer, settings)
    p_value, known = permutation_p(scored.values[scorer.main], null), target.take(rows)
    applied.scores, applied.p_value = performance.all_scores(scorer, held, scored), p_value
    if (has := ~np.isnan(covered)).any():
        own = truth.design.take(has)
        applied.scores["coverage"] = np.average(covered[has], weights=own.weights())
    validated = Validated(
        **asdict(applied),
        main_score=scorer.main,
        intervals={name: scored.interval(name) for name in scored.resampled},
        intervals_cover=performance.EXTERNAL_INTERVALS,
        p_corrected=p_value,
        n_permutations=len(null),
        null=describe_null(null),
        scored_class_sizes=describe_cohort(scored_study, known).class_sizes,
    )
    people = performance.people_table(scored_study, known, scorer, held)
    judged.qualify(people, rows)
    tables = by_file(
        predictions,
        people | {name: predictions[name][rows] for name in GAPS if name in predictions},
        *performance.performance_tables(scored_study, known, scorer, held, settings, beyond),
        NullScores(score=null) if null.size else None,
    )
    return Result(target.name, target.name, validated, tables)


def predict(saved: SavedModel, sample: Sample, settings: PredictSettings) -> Predictions:
    """Predict every row, as one fold."""
    method = PredictSettings(unseen_site=settings.unseen_site)
    return predict_rows(saved.pipeline, sample, np.arange(len(sample.y)), 0, method)


def judge(
    saved: SavedModel,
    sample: Sample,
    held: Predictions,
    is_elsewhere: np.ndarray,
    settings: PredictSettings,
) -> Judged:
    """Give each row's one prediction an interval or calibrate it, or else withhold it."""
    known = saved.reliability or Reliability.unknown(sample.layout.n_outputs, saved.n_people)
    centres = settings.unseen_site == "center"
    return known.judge(saved.pipeline, sample, held, is_elsewhere, center_unseen=centres)


def _own_background(study: Study, held: Predictions) -> np.ndarray:
    """Give a weighted basis of this cohort's confounds and sites, which may act otherwise here."""
    design, responses = Design.of(study), np.hstack([study.X, held.ranking()])
    columns = adjustment(
        (*study.confounds, *study.sites), responses, study.targets[0].contrasts(), design
    ).columns
    return weighted_base(columns, Spread.of(design))


def _beyond(held: Predictions, basis: np.ndarray, truth: Sample) -> Predictions:
    """Take the background out of the predictions, but not their mean, and refit any baseline."""
    root = np.sqrt(truth.weights)[:, None]

    def trend(values: np.ndarray) -> np.ndarray:
        fitted = basis @ (basis.T @ (root * values)) / root
        return fitted - np.average(values, axis=0, weights=truth.weights)

    output = held.output
    if basis.shape[1] > 1 and np.ptp(output, axis=0).any():
        # Rounding lets predictions that follow the background alone tie.
        output = (output - trend(output)).round(12)
    if truth.layout.n_classes:
        return held._replace(output=output)
    y = truth.y[:, None]
    baseline = np.average(truth.y, weights=truth.weights) + trend(y)
    if basis.shape[1] > 1 and len(y) < basis.shape[1] + FEWEST_SPARE_ROWS:
        baseline = y  # there is nothing left to explain, and so no R2
    return held._replace(output=output + trend(y), baseline=baseline)


def _null_scores(
    saved: SavedModel,
    study: Study,
    everyone: Sample,
    rows: np.ndarray,
    held: Predictions,
    basis: np.ndarray,
    scorer: Scorer,
    settings: PredictSettings,
) -> np.ndarray:
    """Score `rows` under shuffles, in which the model stays and covariates go with the labels."""
    truth, n_shuffles = (
        scorer.sample,
        N_PERMUTATIONS if settings.permutations is None else settings.permutations,
    )
    if not np.ptp(truth.y) or not n_shuffles:
        return np.empty(0)
    regions = RegionModel(study, study.targets[0])
    spreads, rng, scores = Spreads.fit(regions), np.random.default_rng(settings.seed), []
    # No refit follows the shuffle, so a number moves as its departure from the baseline.
    expected = np.zeros_like(truth.y) if truth.layout.n_classes else held.baseline[:, 0]
    predictors = everyone.predictors.copy()
    for _ in range(n_shuffles):
        source = regions.shuffler.draw(rng)
        if study.covariates or spreads.parcels.size:
            predictors[rows] = truth.relabel(source, spreads).predictors
            again = predict(saved, everyone._replace(predictors=predictors), settings)
            held = _beyond(held._replace(output=again.output[rows]), basis, truth)
        shuffled = truth._replace(y=expected + (truth.y - expected)[source])
        scores.append(scorer._replace(sample=shuffled).main_score(held))
    return np.array(scores)


def _familiar(saved: SavedModel, sample: Sample, is_named: np.ndarray) -> np.ndarray:
    """Mark the model's training scans, and all scans of the same people and their relatives."""
    found, prints = is_named.copy(), saved.fingerprints
    if prints is not None:
        found |= prints.recognise(sample.predictors)
        # Where some were trained on, those who cannot be cleared may have been too.
        found |= found.any() & ~prints.is_legible(sample.predictors)
    # Values that were made anew have other fingerprints.
    if not found.any() or sample.design.n_people <= saved.n_people:
        found |= _has_training_means(saved, sample)
    return np.isin(sample.design.family, sample.design.family[found])


def _has_training_means(saved: SavedModel, sample: Sample) -> bool:
    """Tell whether a cohort's means are nearer to the training set's than strangers' could be."""
    scaling = saved.pipeline.steps.scaling
    Z = scaling.apply(sample.predictors)[
        :, ~np.isnan(sample.predictors).all(axis=0)[scaling.columns]
    ]
    if Z.shape[1] == len(scaling.columns) >= FEWEST_FOR_GAIN:
        Z = residuals(
            Z.T, span(np.column_stack([scaling.factor, scaling.center * scaling.factor]))
        ).T
    mean = Z.mean(axis=0)
    # Flipped signs show how far so many people's means stray, however the features correlate.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (N_STRANGE_COHORTS, len(Z)))
    by_chance = ((signs @ (Z - mean) / len(Z)) ** 2).sum(axis=1).min()
    return bool(mean @ mean < NEARER_THAN_CHANCE * by_chance)


def _unscored_notes(
    study: Study, is_familiar: np.ndarray, is_unadjusted: np.ndarray
) -> Iterator[str]:
    if is_familiar.any():
        yield (
            "Not scored, since the model seems to have been trained on them or on a relative: "
            f"{few(study.person[is_familiar])}."
        )
    if is_unadjusted.any():
        yield f"Not scored for want of a confound or covariate: {few(study.person[is_unadjusted])}."


def _notes(
    saved: SavedModel, study: Study, sample: Sample, settings: PredictSettings
) -> Iterator[str]:
    steps, n_parcels = saved.pipeline.steps, sample.layout.n_parcels
    if saved.pipeline.model.is_empty:
        yield "The model selected no variable, so it predicts the same for everyone."
    if says_how_made(saved.origin) and not says_how_made(study.origin):
        yield "These values do not say how they were made. Check that they are like the model's."
    used = saved.used[saved.used < n_parcels]
    yield from missing_notes(study, used)
    if steps.terms is not None:
        held = steps.terms.hold(sample.nuisance, sample.layout.factors)
        if (is_far := (np.abs(held - sample.nuisance) > 0).any(axis=1)).any():
            yield (
                f"The confounds of {few(study.person[is_far])} lie over {MOST_SDS_BEYOND} SD "
                "outside the training range, and are adjusted for only as far as that."
            )
    if steps.sites is not None:
        unseen = steps.sites.unseen(steps.widen(sample).nuisance)
        if unseen.any():
            which = (
                "No site was given"
                if study.site is None
                else "The model has not seen the site " + few(study.site[unseen])
            )
            centred = f"Sites of {FEWEST_TO_CENTER} or more scans are centred on their own mean."
            alone = "Such scans are predicted from the training data alone, without adjustment."
            yield f"{which}. {centred if settings.unseen_site == 'center' else alone}"
    if saved.reliability is None:
        lacks = (
            "probabilities are not calibrated"
            if saved.target.levels
            else "predictions have no intervals"
        )
        yield (
            f"The model holds no record of its held-out errors, as none did before release 0.4.0. "
            f"So its {lacks}, and it may predict scans that are unlike its training scans. Fit it "
            "again to mend that."
        )
