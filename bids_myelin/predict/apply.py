"""External validation: a saved model on people whom it has never seen."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bids_myelin.predict.kernels import column_moments
from bids_myelin.predict.notes import few, missing_notes
from bids_myelin.predict.nuisance import FEWEST_TO_CENTER
from bids_myelin.predict.performance import (
    identify,
    performance_tables,
    predictions_table,
    score_summary,
)
from bids_myelin.predict.predictions import Predictions
from bids_myelin.predict.result import Result, describe_cohort, describe_test
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.saved import SavedModel
from bids_myelin.predict.scores import Scorer
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.shuffles import Shuffler
from bids_myelin.predict.study import Study
from bids_myelin.predict.tables import plain

# A scan whose typical parcel lies this many training SDs out is on another scale.
FAR_FROM_TRAINING = 4


def apply_model(
    model: Mapping[str, Any], study: Study, settings: PredictSettings | None = None
) -> Result:
    """Predict with a `Result.model`, and score the scans whose target is known.

    Parcels, variables, levels and sites are matched by name. Of the settings, only
    `permutations`, `bootstraps`, `unseen_site` and `seed` apply.
    """
    saved, settings = SavedModel.from_dict(model), settings or PredictSettings()
    study = saved.align(study)
    sample = saved.encode(study)
    held = predict(saved, sample, settings)
    target = study.targets[0] if study.targets else replace(saved.target, values=sample.y)
    summary: dict[str, Any] = describe_cohort(study, target) | {
        "model": saved.name,
        "n_training_people": saved.n_people,
        "n_scored": sample.design.take(target.known).n_people,
        "is_training_sample": _is_training_sample(saved, sample),
        "scores": {},
        "p_value": None,
        "excluded_parcels": np.delete(sample.layout.names, saved.pipeline.steps.scaling.columns),
        "notes": list(_notes(saved, study, sample, settings)),
    }
    named = identify(study, held.row)
    tables = {"predictions": named | predictions_table(target, Scorer(sample, saved.balance), held)}
    if target.known.any():
        known, scored_study = target.known, study.take(target.known)
        truth = sample.take(known.nonzero()[0])
        scorer = Scorer(truth._replace(weights=truth.design.weights()), saved.balance)
        held = _against_own_mean(held.take(known)._replace(row=np.arange(known.sum())), scorer)
        scored = scorer.score(
            held, settings.bootstraps * (truth.design.n_families > 1), settings.seed
        )
        null = _null_scores(saved, scored_study, sample, scorer, settings)
        summary |= score_summary(scorer, held, scored)
        summary |= describe_test(scored.values[scorer.main], null)
        tables |= performance_tables(scored_study, target.take(known), scorer, held, settings)
        tables |= {"null_scores": {"score": null}} if null.size else {}
    return Result(target.name, target.name, plain(summary), tables)


def predict(saved: SavedModel, sample: Sample, settings: PredictSettings) -> Predictions:
    """Predict every row, as one fold."""
    output = saved.pipeline.predict(sample, center_unseen=settings.unseen_site == "center")
    return Predictions.gather([np.arange(len(output))], [0], [output], [saved.pipeline.baseline])


def _against_own_mean(held: Predictions, scorer: Scorer) -> Predictions:
    """Measure R2 against the new cohort's mean, which is the harder test."""
    if scorer.sample.layout.n_classes:
        return held
    mean = np.average(scorer.sample.y, weights=scorer.sample.weights)
    return held._replace(baseline=np.full_like(held.baseline, mean))


def _null_scores(
    saved: SavedModel, study: Study, everyone: Sample, scorer: Scorer, settings: PredictSettings
) -> np.ndarray:
    """Score under shuffles, in which the model stays and covariates go with the labels."""
    if not np.ptp(scorer.sample.y):
        return np.empty(0)
    shuffler = Shuffler(scorer.sample.design, study.targets[0], study.confounds + study.covariates)
    rng, scores = np.random.default_rng(settings.seed), []
    known, source = np.flatnonzero(~np.isnan(everyone.y)), np.arange(len(everyone.y))
    held = None
    for _ in range(1000 if settings.permutations is None else settings.permutations):
        source[known] = known[shuffler.draw(rng)]
        if held is None or study.covariates:
            held = predict(saved, everyone.relabel(source), settings).take(known)
            held = _against_own_mean(held._replace(row=np.arange(len(known))), scorer)
        shuffled = scorer.sample._replace(y=everyone.y[source[known]])
        scores.append(scorer._replace(sample=shuffled).main_score(held))
    return np.array(scores)


def _is_training_sample(saved: SavedModel, sample: Sample) -> bool:
    scaling = saved.pipeline.steps.scaling
    means = column_moments(sample.predictors)[1, scaling.columns]
    return bool(means.size and np.allclose((means - scaling.center) * scaling.factor, 0))


def _notes(
    saved: SavedModel, study: Study, sample: Sample, settings: PredictSettings
) -> Iterator[str]:
    steps, n_parcels = saved.pipeline.steps, sample.layout.n_parcels
    if saved.pipeline.model.is_empty:
        yield "The model selected no variable, so it predicts the same for everyone."
    if _is_training_sample(saved, sample):
        yield "These are the scans that the model was trained on, so any score is far too good."
    used = saved.used[saved.used < n_parcels]
    yield from missing_notes(study, used)
    if steps.sites is not None:
        unseen = steps.sites.unseen(sample.nuisance)
        if unseen.any():
            which = (
                "No site was given"
                if study.site is None
                else "The model has not seen the site " + few(study.site[unseen])
            )
            centred = f"Sites of {FEWEST_TO_CENTER} or more scans are centred on their own mean."
            alone = "Such scans are predicted from the training data alone, without adjustment."
            yield f"{which}. {centred if settings.unseen_site == 'center' else alone}"
    distance = np.abs(steps.apply(sample, center_unseen=settings.unseen_site == "center"))
    parcels = distance[:, np.isin(steps.scaling.columns, used)]
    if parcels.size and (far := np.median(parcels, axis=1) > FAR_FROM_TRAINING).any():
        yield (
            f"The parcels of {few(study.person[far])} lie over {FAR_FROM_TRAINING} SD from the "
            "training data. Check the units, map and scanner before trusting these predictions."
        )
