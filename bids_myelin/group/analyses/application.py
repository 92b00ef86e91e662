"""Predicting with a stored model, which fits nothing."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bids_myelin.dataset.derivatives.bias_correction import Means
from bids_myelin.dataset.derivatives.dense import StoredMaps
from bids_myelin.dataset.derivatives.map_kind import INDIVIDUAL_MEAN, UNKNOWN
from bids_myelin.dataset.derivatives.pooling import may_lack_own_mean
from bids_myelin.errors import AppError, DataError
from bids_myelin.group.analyses.age_units import refuse_other_age_unit
from bids_myelin.group.analyses.plan import Plan
from bids_myelin.group.analyses.target_study import cohort_vertices
from bids_myelin.group.analyses.unlike_maps import refuse_processing_tied_to_target
from bids_myelin.group.cohort.columns import Column, ColumnReader
from bids_myelin.group.features.dense import read_vertices
from bids_myelin.group.features.measures import load_measures, regions_of
from bids_myelin.group.inputs import Inputs
from bids_myelin.group.model_file import SMOOTHING, StoredModel
from bids_myelin.group.questions import Questions
from bids_myelin.predict.apply import apply_model
from bids_myelin.predict.saving.document import SITE_RECORDS
from bids_myelin.tables.spelling import match_names


def is_wanted(inputs: Inputs) -> bool:
    """Tell whether a stored model was given."""
    return inputs.model is not None


def plan(inputs: Inputs) -> Plan:
    """Check that the maps are like the model's, and predict from them."""
    model = inputs.model
    assert model is not None
    study = model.study(inputs.cohort)
    for measure in inputs.features.measures:
        alone = inputs.only([measure] if measure else [])
        _refuse_other_correction(alone, model, measure)
        refuse_processing_tied_to_target(alone, study)
    if model.saved.is_of_vertices and inputs.features.kind:
        vertices = cohort_vertices(inputs, model.pipeline.get(SMOOTHING))[1]
        study = replace(study, vertices=vertices.values)
    refuse_other_age_unit(inputs, model)
    familiar = _training_people(inputs, model)
    content = model.pipeline | {"origin": {SITE_RECORDS: model.site_records}}
    same = model.is_vouched_for(inputs.settings.cohort)
    result = apply_model(
        content, study, inputs.settings.predict, trained_on=familiar, same_scanner=same
    )
    return Plan(finish=lambda _: [result])


def _refuse_other_correction(inputs: Inputs, model: StoredModel, measure: str) -> None:
    """Settle what an unknown bias correction leaves open between a model and new _BC maps."""
    features, model_kind = inputs.features, model.kinds.get(measure)
    if not (model_kind and features.kind and features.atlas):
        return
    fitted, given = model_kind.bias_correction, features.kind.bias_correction
    if UNKNOWN not in (fitted, given):
        return
    if fitted == UNKNOWN and not model.predicts_from_change:
        scaling = model.saved.pipeline.steps.scaling
        means = dict(zip(scaling.columns, scaling.center, strict=True))
        own = regions_of(measure, model.saved.feature_names)
        typical = np.array([means.get(j, np.nan) for j in own])
        if not model.saved.is_of_vertices:
            typical = features.atlas.paint(list(own.values()), typical)
        fitted = Means(float(np.nanmean(typical))).correction()
    visits, kind = inputs.cohort.visits, features.stored.kind or features.kind
    if given == UNKNOWN and not may_lack_own_mean(inputs.run.output_dir, visits, kind):
        return  # these people's own means are the template's, so both kinds agree
    # What is still unknown has the template's mean, unless the model saw only changes.
    is_open = model.predicts_from_change and fitted != given
    if is_open or (fitted == INDIVIDUAL_MEAN) != (given == INDIVIDUAL_MEAN):
        raise DataError(
            f"These _BC maps may be unlike those that {model.path} was fitted to: BiasCorrection "
            f"is {given!r} against {fitted!r}. HCP gave each the template's mean before 4.8, and "
            "keeps the person's own since. Process the scans the same way, or run the participant "
            "level again with the uncorrected maps beside them and refit the model."
        )


def _training_people(inputs: Inputs, model: StoredModel) -> set[str]:
    """Seek the model's training scans among all visits, chosen or not, and add their families."""
    saved, features, settings = model.saved, inputs.features, inputs.settings.cohort
    if saved.fingerprints is None:
        return set()
    if inputs.run.session_labels:
        every_session = replace(inputs.run, session_labels=())
        # A session that cannot be read beside the chosen ones did not train a model that fits them.
        with suppress(AppError):
            features, _ = load_measures(
                every_session,
                settings,
                Questions(),
                model.kinds,
                saved.feature_names,
                inputs.quality.exclude,
            )
    if saved.is_of_vertices and features.kind:
        stored = StoredMaps.of(inputs.run.output_dir, features.kind, features.visits)
        values = read_vertices(stored, features.visits, (), model.pipeline.get(SMOOTHING, 0)).values
    else:
        matches = match_names(saved.feature_names, features.names)
        places = [-1 if each is None else each for each in matches]
        values = np.where(np.array(places) < 0, np.nan, features.values[:, places])
    is_familiar = saved.fingerprints.recognise(np.asarray(values, float))
    found = [features.visits[row] for row in np.flatnonzero(is_familiar)]
    people = {visit.participant_id for visit in found}
    cohort, family = inputs.cohort, inputs.cohort.column("family")
    if not (found and family):
        return people
    # A training visit that is not among the rows has its family in a table alone.
    column = family.name if inputs.phenotypes.has(family.name) else model.family_column
    if column and inputs.phenotypes.has(column):
        visits = found + cohort.visits
        families = ColumnReader(inputs.phenotypes, settings, Questions()).families(column, visits)
        people |= _relatives(people, [visit.participant_id for visit in visits], families)
    return people | _relatives(people, cohort.people, family)


def _relatives(people: set[str], row_people: list[str], families: Column) -> set[str]:
    rows = list(zip(row_people, families.values, strict=True))
    theirs = {family for person, family in rows if family and person in people}
    return {person for person, family in rows if family in theirs}
