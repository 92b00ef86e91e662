"""An arm's arrays as a summary, tables and a model."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import asdict

from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.arms.importance import stability
from bids_myelin.predict.assembly.comparison import baselines_table, learning_curve_table, score_arm
from bids_myelin.predict.assembly.features import (
    features_table,
    is_opaque,
    parcel_tests,
    vertex_maps,
)
from bids_myelin.predict.models import model_name
from bids_myelin.predict.notes import few, skewness
from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.resampling.crossval import usable_folds
from bids_myelin.predict.resampling.protocol import compare_with_chance
from bids_myelin.predict.result import Result, describe_cohort, describe_null
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.saving.model import SavedModel
from bids_myelin.predict.scoring import performance
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.splits import Folds
from bids_myelin.results import tables
from bids_myelin.results.columns import Table, by_file
from bids_myelin.results.findings import Distribution, Fitted, Models, Sizes
from bids_myelin.stats import followups
from bids_myelin.stats.effects.tables import Shuffled, tabulate
from bids_myelin.stats.parcel_qa import parcel_qa_table
from bids_myelin.stats.regressors import is_estimable
from bids_myelin.stats.significance import permutation_p
from bids_myelin.study.arrays import Arrays
from bids_myelin.study.design import rows_by_code

# A prediction so many of the target's ranges from its mean comes from a wild predictor.
_WILD_RANGES = 1.5


def build_result(
    arm: Arm,
    arrays: Mapping[str, Arrays],
    folds: Folds,
    final: Pipeline,
    fitted_to: Sample,
    notes: list[str],
) -> Result:
    """Score an arm's predictions, and describe its models."""
    study, target, settings, observed = arm.study, arm.target, arm.settings, arrays["observed"]
    held, null = Predictions.of(observed), arrays.get("null", {})
    scored = score_arm(arm, observed)
    parcel_qa = parcel_qa_table(
        study.X, study.feature_names, arm.parcel_qa, arm.sample.labels, study.measure_starts
    )
    features = features_table(arm, observed)
    null_scores, main = null.get("score", np.empty(0)), arm.scorer.main
    p_value = permutation_p(scored.values[main], null_scores)
    findings = Fitted(
        **asdict(describe_cohort(study, target)),
        main_score=main,
        scores=performance.all_scores(arm.scorer, held, scored),
        intervals={name: scored.interval(name) for name in scored.resampled},
        intervals_cover=performance.CROSS_VALIDATED_INTERVALS,
        p_value=p_value,
        p_corrected=p_value,
        n_permutations=len(null_scores),
        null=describe_null(null_scores),
        excluded_parcels=parcel_qa.name[parcel_qa.excluded].tolist(),
        models=_describe_models(arm, observed, folds, final, features.selection_frequency),
        from_vertices=study.vertices is not None,
        curves_and_interactions=list(map(list, arm.regions.adjustment.terms)),
        notes=[*notes, *_model_notes(arm, observed, final)],
    )
    if not target.levels:
        y = target.values
        findings.distribution = Distribution(y.mean(), y.std(ddof=1), skewness(target))
    evidence = arm.spreads.null(arm.regions, null["parcels"]) if "parcels" in null else None
    tested = Shuffled(arm.regions, evidence, ~parcel_qa.excluded)
    differences = tabulate(tables.GroupDifferences, [tested], study.n_corrected)
    if settings.protocol:
        features.null_frequency = features.retained = np.full(features.n_rows, np.nan)
        if null:
            counts = {name.removeprefix("sum_"): values for name, values in null.items()}
            n_models = len(folds.tests) * (settings.permutations or 0)
            findings.protocol = compare_with_chance(features, counts, n_models)
    else:
        features.update(parcel_tests(features.name, differences, len(target.levels)))
        excluded = 1 - observed["sum_kept"] / len(observed["number"])
        parcel_qa.excluded_frequency = excluded[: len(study.feature_names)]
        findings.n_unequal_spread = len(arm.spreads.parcels) if null else None
    people = performance.people_table(study, target, arm.scorer, held.made())
    made = by_file(
        performance.predictions_table(
            study, target, arm.scorer, held, **_fold_numbers(held.fold, folds)
        ),
        _folds_table(arm, observed, folds),
        features,
        parcel_qa,
        people,
        *performance.performance_tables(study, target, arm.scorer, held, settings),
        baselines_table(arm, arrays, scored) if arm.baselines else None,
        learning_curve_table(arm, arrays, scored) if settings.learning_curve else None,
        differences,
        *_followups(arm, held.made(), people, np.flatnonzero(~parcel_qa.excluded)),
        tables.NullScores(score=null_scores) if null_scores.size else None,
    )
    maps = {} if study.vertices is None else {features.file: vertex_maps(arm, observed)}
    saved = SavedModel.of(final, study, target, fitted_to, settings, held)
    model = saved.to_dict() if final.model.estimator is None else None
    return Result(arm.name, target.name, findings, made, model, scored, maps)


def _fold_numbers(numbers: np.ndarray, folds: Folds) -> Arrays:
    return {"repeat": numbers // folds.per_repeat + 1, "fold": numbers % folds.per_repeat + 1}


def _folds_table(arm: Arm, observed: Arrays, folds: Folds) -> tables.Folds:
    held, scorer = Predictions.of(observed), arm.scorer
    parts = [held.take(entries) for entries in rows_by_code(held.fold)]
    names = np.array([model_name(model) for model in arm.settings.models])
    table = tables.Folds(
        **_fold_numbers(observed["number"], folds),
        n_train=observed["n_train"],
        n_test=[len(set(arm.sample.design.person[part.row])) for part in parts],
        model=names[observed["choice"]],
        n_selected=np.where(is_opaque(observed), np.nan, observed["n_selected"]),
        penalty=observed["penalty"],
        converged=observed["converged"],
    )
    table[scorer.main] = np.array([scorer.main_score(part.made()) for part in parts])
    if arm.settings.cv == "leave-site-out":
        table.site = arm.study.site[[part.row[0] for part in parts]]
    return table


def _describe_models(
    arm: Arm, observed: Arrays, folds: Folds, final: Pipeline, frequency: np.ndarray
) -> Models:
    names = [model_name(model) for model in arm.settings.models]
    sizes = observed["n_selected"][~is_opaque(observed)]
    spread = np.quantile(sizes, [0, 0.5, 1]) if sizes.size else np.full(3, np.nan)
    return Models(
        candidates=names,
        chosen=Counter(names[choice] for choice in observed["choice"]),
        final=names[final.choice],
        n_fitted=len(observed["number"]),
        n_empty=observed["empty"].sum(),
        share_empty=observed["empty"].mean(),
        n_not_converged=(~observed["converged"]).sum(),
        n_selected=Sizes(*spread),
        stability=stability(frequency, len(sizes)),
        n_without=_count_models_without(arm, folds),
    )


def _count_models_without(arm: Arm, folds: Folds) -> dict[str, int]:
    """Count, for each confound and covariate, the training sets in which too few people differ."""
    variables, tests = (*arm.study.covariates, *arm.study.confounds), arm.own(folds)
    counts = dict.fromkeys((each.name for each in variables), 0)
    for _, train, _ in usable_folds(arm.sample, tests, range(len(tests))) if variables else ():
        for each in variables:
            counts[each.name] += not is_estimable(each.take(train), arm.sample.weights[train])
    return counts


def _model_notes(arm: Arm, observed: Arrays, final: Pipeline) -> Iterator[str]:
    n_models = len(observed["number"])
    if n_empty := observed["empty"].sum():
        usual = "the training set's class shares" if arm.target.levels else "the training mean"
        outcome = "make no prediction" if arm.settings.protocol else f"predict {usual}"
        yield (
            f"{n_empty} of {n_models} models selected no variable, and {outcome}. That is no "
            "fault: inside their training sets, no variable predicted better than none."
        )
    if n_unfinished := (~observed["converged"]).sum():
        yield f"{n_unfinished} of {n_models} models stopped before they converged."
    if not final.model.converged:
        yield "The model that was fitted to everyone stopped before it converged. Do not apply it."
    if not arm.target.levels:
        held, y = Predictions.of(observed), arm.target.values
        is_wild = np.abs(held.output[:, 0] - y.mean()) > _WILD_RANGES * np.ptp(y)
        if is_wild.any():
            yield (
                f"{arm.target.name} is predicted far outside its range for "
                f"{few(arm.study.person[held.row[is_wild]])}, which may decide the scores. Look "
                "for a failed scan or a mistyped value there."
            )


def _followups(
    arm: Arm, held: Predictions, people: tables.People, parcels: np.ndarray
) -> Iterator[Table]:
    study, target = arm.study, arm.target
    if study.background:
        predicted = [performance.row_means(held, each, len(study.X)) for each in held.ranking().T]
        yield followups.confound_table(study, target, np.column_stack(predicted), parcels)
    if study.clinical:
        per_scan = people.accuracy if target.levels else people.absolute_error
        yield followups.clinical_table(study, target, parcels, arm.regions)
        yield followups.performance_table(study, target, per_scan, arm.regions)
