"""Predicting the targets, by nested cross-validation with a permutation test."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bids_myelin.errors import UsageError
from bids_myelin.group.analyses.plan import Plan
from bids_myelin.group.analyses.target_study import cohort_vertices, target_study, with_positive
from bids_myelin.group.analyses.unlike_maps import refuse_processing_tied_to_target
from bids_myelin.group.cohort.training import Division
from bids_myelin.group.features.dense import on_cortex
from bids_myelin.group.inputs import Inputs
from bids_myelin.group.model_file import SMOOTHING
from bids_myelin.group.questions import Questions
from bids_myelin.group.settings import MAX_MODELS, MAX_SCANS_AT_VERTICES, GroupSettings
from bids_myelin.messages import listing
from bids_myelin.predict.analysis import Analysis
from bids_myelin.predict.result import Result
from bids_myelin.predict.transfer import Transfer
from bids_myelin.quality.decisions import read_decisions
from bids_myelin.study.arrays import Arrays
from bids_myelin.tables.spelling import level_key


def is_wanted(inputs: Inputs) -> bool:
    """Tell whether a target is to be predicted, and not with a stored model."""
    return bool(inputs.settings.cohort.target) and inputs.settings.prediction and not inputs.model


def plan(inputs: Inputs) -> Plan:
    """Check the cohort and the design, and cut the fitting into pieces."""
    settings, study = inputs.settings, target_study(inputs)
    if settings.cohort.at_vertices:
        study = replace(study, vertices=_vertices(inputs))
    spelling = {level_key(level): level for target in study.targets for level in target.levels}
    given = settings.predict.site_reference
    reference = given and spelling.get(level_key(given), given)
    analysis = Analysis(study, replace(settings.predict, site_reference=reference))
    if analysis.n_models > MAX_MODELS:
        raise UsageError(
            f"This would fit {analysis.n_models:,} models, and the limit is {MAX_MODELS:,}. "
            "Lower --permutations or --repeats, or use --cv kfold."
        )
    _ask_about_wild_values(analysis, inputs)
    settled = with_positive(settings, analysis.study, analysis.settings)
    work = _for_everyone(analysis, inputs, inputs.division) if inputs.division else analysis

    def finish(done: Mapping[str, Arrays]) -> list[Result]:
        return [_at_vertices(each, settings) if each.maps else each for each in work.finish(done)]

    return Plan(finish=finish, work=work, settings=settled, notes=analysis.notes)


def _ask_about_wild_values(analysis: Analysis, inputs: Inputs) -> None:
    """Have the user decide on each scan whose far-out values would decide a score."""
    path, cohort, questions = inputs.quality.exclude, inputs.cohort, Questions()
    kept = read_decisions(path, cohort.scans, lambda _: True).kept if path else {}
    # A change has two scans, and either may hold the value.
    scans = {
        (last.participant_id, last.session_id): (first, last)
        for first, last in zip(cohort.at_start, cohort.visits, strict=True)
    }
    sources = {column.name: column.source for column in cohort.roles["covariates"]}
    tables = listing(inputs.settings.cohort.features, 3) or str(inputs.run.output_dir)
    for wild in analysis.wild_values({row for row, own in scans.items() if kept.keys() & own}):
        first, last = scans[wild.person, wild.visit]
        change = f" This row is a change from {first.session_id}." if first != last else ""
        questions.ask(
            f"{sources.get(wild.name, tables)}: {wild}{change} If it is mistyped, correct it or "
            f"write n/a. Otherwise look at the scan, and give {wild.person} the decision exclude "
            "or keep, with a reason, in the table of --exclude."
        )
    questions.stop_if_open()


def _vertices(inputs: Inputs) -> np.ndarray:
    if len(inputs.measures) > 1:
        raise UsageError(
            "--atlas vertices predicts from one measure at a time. Give each in a run of its own, "
            "or add --no-prediction."
        )
    if (n_scans := len(inputs.cohort.visits)) > MAX_SCANS_AT_VERTICES:
        raise UsageError(
            f"Prediction from vertices takes at most {MAX_SCANS_AT_VERTICES:,} scans, and these "
            f"are {n_scans:,}. Add --no-prediction, or choose an atlas."
        )
    return cohort_vertices(inputs, inputs.settings.cohort.smooth_fwhm)[1].values


def _at_vertices(result: Result, settings: GroupSettings) -> Result:
    """Make a result's maps dense, and tell its model how they were smoothed."""
    assert result.model
    maps = {
        file: {name: on_cortex(values) for name, values in own.items()}
        for file, own in result.maps.items()
    }
    model = result.model | {SMOOTHING: settings.cohort.smooth_fwhm or 0}
    return replace(result, maps=maps, model=model)


def _for_everyone(analysis: Analysis, inputs: Inputs, division: Division) -> Transfer:
    """Have the training people's models predict the others too."""
    cohort, is_training, groups = division
    refuse_processing_tied_to_target(replace(inputs, cohort=cohort), cohort.study((groups,)))
    everyone = cohort.study(cohort.targets())
    return Transfer(analysis, everyone, is_training, groups, len(inputs.combinations))
