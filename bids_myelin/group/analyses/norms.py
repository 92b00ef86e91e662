"""Setting each person against norms: those of the reference people here, or saved ones."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from bids_myelin.errors import DataError, UsageError
from bids_myelin.group.analyses.age_units import refuse_other_age_unit
from bids_myelin.group.analyses.plan import Plan
from bids_myelin.group.analyses.target_study import cohort_vertices
from bids_myelin.group.analyses.unlike_maps import refuse_processing_tied_to_target
from bids_myelin.group.cohort.checks import refuse_empty_columns
from bids_myelin.group.cohort.subset import subset
from bids_myelin.group.inputs import Inputs
from bids_myelin.group.norms_file import StoredNorms, norms_document, sites_of
from bids_myelin.group.structure.evidence import SITE, columns_naming
from bids_myelin.messages import count, listing
from bids_myelin.predict.result import Result
from bids_myelin.predict.settings import N_PERMUTATIONS
from bids_myelin.results import findings, tables
from bids_myelin.results.columns import by_file
from bids_myelin.stats.norms.basis import FEWEST_ALIKE
from bids_myelin.stats.norms.deviations import (
    N_FOLDS,
    NEW_SITE,
    Deviations,
    apply_norms,
    choose_reference,
    fit_deviations,
)
from bids_myelin.stats.norms.tables import (
    Profile,
    compare_groups,
    fit_table,
    people_table,
    quantile_table,
)
from bids_myelin.stats.norms.vertices import VertexNorms
from bids_myelin.study import Study, Variable
from bids_myelin.study.arrays import Arrays
from bids_myelin.study.design import Design
from bids_myelin.surface.mesh import N_DENSE, cortex_mask
from bids_myelin.tables.spelling import is_age

log = logging.getLogger(__name__)

_MOST_GROUPS = 10  # beside the reference; a column with more levels names no groups
# The median size of z is 0.67 in reference people. No illness takes a scan beyond the first of
# these. Beyond the second, several people of one site may as well share a change of scanner.
_FOREIGN_Z, _FOREIGN_SHARED_Z = 3.0, 1.2
_FOREIGN = "the values are so unlike the norms that the scanner or the map may differ"
_VOUCH = "If the scanner and its settings are surely the same, add --same scanner."
_ADD_SITE = (
    f"To add a site, give {FEWEST_ALIKE} or more of its reference people with --norms COLUMN=LEVEL."
)


def is_wanted(inputs: Inputs) -> bool:
    """Tell whether reference people were named, or saved norms given."""
    return bool(inputs.settings.cohort.norms or inputs.norms)


def plan(inputs: Inputs) -> Plan:
    """Check the reference people. Only vertices take long enough to be cut into pieces."""
    cohort, settings = inputs.cohort, inputs.settings.cohort
    groups, is_reference = _groups(inputs)
    if inputs.norms:
        result = _applied(inputs, inputs.norms, groups, is_reference)
        return Plan(finish=lambda _: [result])
    refuse_empty_columns(cohort)
    study = cohort.study(())
    of_site = columns_naming(SITE, inputs.phenotypes) if settings.find_site else []
    named = (*study.covariates, *study.confounds)
    confounds = [each for each in named if not inputs.phenotypes.is_among(each.name, of_site)]
    # The first number gets the centiles, and a curve for each level of the other confounds.
    confounds.sort(key=lambda each: not is_age(each.name))
    study = replace(study, covariates=(), confounds=tuple(confounds), site=sites_of(cohort))
    refuse_processing_tied_to_target(inputs, replace(study, targets=(groups,)))
    choose_reference(study, is_reference)
    notes = []
    if not any(is_age(each.name) for each in confounds):
        notes.append(
            "No confound is called age, so the norms may not allow for it. Name it as one."
        )
    work = None
    if inputs.features.kind and settings.at_vertices:
        vertices = cohort_vertices(inputs, settings.smooth_fwhm)[1]
        work = VertexNorms(study, is_reference, vertices.values)

    def finish(done: Mapping[str, Arrays]) -> list[Result]:
        result = _result(inputs, study, fit_deviations(study, is_reference), groups, notes)
        if not work:
            return [result]
        dense = np.full((len(study.X), N_DENSE), np.nan, np.float32)
        dense[:, cortex_mask()] = work.finish(done)
        names = (visit.name for visit in cohort.visits)
        return [
            replace(result, maps={tables.Deviations.file: dict(zip(names, dense, strict=True))})
        ]

    return Plan(finish=finish, work=work, unit="vertices", notes=notes)


def _groups(inputs: Inputs) -> tuple[Variable, np.ndarray]:
    """Give each row's group, with the reference people's first, and which rows are theirs."""
    cohort, condition = inputs.cohort, inputs.settings.cohort.norms
    if not (condition and (column := cohort.column("norms"))):
        everyone = Variable.categorical("group", ["everyone"] * len(cohort.visits))
        return everyone, np.zeros(len(cohort.visits), dtype=bool)
    is_reference = subset(column, condition, "--norms")
    if not is_reference.any():
        raise UsageError(f"--norms: nobody in the cohort has {condition}. Check that column.")
    own, others = (column.take(rows).levels for rows in (is_reference, ~is_reference))
    name = own[0] if len(own) == 1 else str(condition)
    has_groups = 0 < len(others) <= _MOST_GROUPS
    labels = np.where(column.is_known, column.values if has_groups else "others", "")
    levels = [name, *(others if has_groups else ["others"])]
    groups = Variable.categorical(column.name, np.where(is_reference, name, labels), levels)
    return groups.present(), is_reference


def _applied(inputs: Inputs, stored: StoredNorms, groups: Variable, given: np.ndarray) -> Result:
    """Score with saved norms, but nobody whose site is unknown to them or plainly another."""
    refuse_other_age_unit(inputs, stored)
    is_vouched_for = stored.is_vouched_for(inputs.settings.cohort)
    study = stored.study(inputs.cohort, has_their_site=is_vouched_for)
    found_in = stored.recognise(study.X)
    in_training = np.isin(study.person, study.person[found_in])
    found, notes = apply_norms(stored.norms, study, given & ~in_training), []
    for site in sorted(set(study.site[found.withheld == ""]) - set(study.site[found.is_reference])):
        rows = (study.site == site) & (found.withheld == "")
        size = np.nanmedian(np.abs(found.z[rows]))
        is_shared = len(set(study.person[rows])) >= FEWEST_ALIKE
        if size <= (_FOREIGN_SHARED_Z if is_shared else _FOREIGN_Z):
            continue
        fact = f"Half of the z scores at {site} lie beyond {size:.1f}, where 0.7 is usual."
        if is_vouched_for:
            notes.append(f"{fact} They are given on your word that the scanner is the same.")
        else:
            found.z[rows], found.withheld[rows] = np.nan, _FOREIGN
            notes.append(f"{fact} {_VOUCH} {_ADD_SITE}")
    if (found.withheld != "").all():
        raise DataError(f"{stored.path} can score nobody here: {_why_nobody(stored, found)}")
    if unused := sorted(
        set(study.site[given & ~in_training]) - set(study.site[found.is_reference])
    ):
        notes.append(
            f"There are too few new reference people at {listing(unused)} to estimate from."
        )
    if in_training.any():
        people = listing(dict.fromkeys(study.person[in_training]), 4)
        notes.append(
            f"The norms were fitted to {people}, whose z scores here are too mild, and count in no "
            "group. Take theirs from the run that fitted the norms, which held them out."
        )
    groups = replace(groups, values=np.where(in_training, np.nan, groups.values))
    result = _result(inputs, study, found, groups, notes)
    result.tables[tables.DeviatingPeople.file]["in_training"] = in_training
    return result


def _why_nobody(stored: StoredNorms, found: Deviations) -> str:
    """Give the reasons for which everyone is withheld, and the way out."""
    unknown = "nothing shows that these scans come from a scanner of the norms"
    reasons = "; ".join(
        unknown if why == NEW_SITE else why for why in dict.fromkeys(found.withheld)
    )
    if not {NEW_SITE, _FOREIGN} & set(found.withheld):
        return f"{reasons}. Check the confounds, and their units."
    names = [site.name for site in stored.norms.sites]
    if len(names) == 1 or NEW_SITE not in found.withheld:
        return f"{reasons}. {_VOUCH} {_ADD_SITE}"
    return (
        f"{reasons}. If the site is one of {listing(names, 6)}, name it in a column of "
        f"participants.tsv. {_ADD_SITE}"
    )


def _result(
    inputs: Inputs, study: Study, found: Deviations, groups: Variable, notes: list[str]
) -> Result:
    method, norms, stored = inputs.settings.predict, found.norms, inputs.norms
    permutations = N_PERMUTATIONS if method.permutations is None else method.permutations
    summaries, extremes = compare_groups(study, found, groups, permutations, method.seed)
    profile, design, confounds = (
        Profile.of(norms, study.site),
        Design.of(study),
        norms.basis.confounds,
    )
    ids = tables.Deviations(participant_id=study.person, session_id=study.visit)
    made = by_file(
        ids | dict(zip(study.feature_names, found.z.T.round(4) + 0.0, strict=True)),
        people_table(study, found, groups),
        extremes,
        profile.centiles(),
        profile.people(study, found.z, _regions_of_interest(study, found, extremes)),
    )
    has_reference = bool(found.is_reference.any())
    if has_reference:
        made |= by_file(fit_table(study, found), quantile_table(found))
    summary = findings.Norms(
        reference=stored.reference if stored else str(inputs.settings.cohort.norms),
        is_applied=bool(stored),
        n_reference=norms.n_people,
        n_sites=len(norms.sites),
        estimated_sites=len(set(study.site[found.is_reference])) if stored else 0,
        confounds=[each.name for each in confounds],
        limits={each.name: each.limits for each in confounds if each.limits},
        along=None if profile.along is None else confounds[profile.along].name,
        drawn_for=({"site": profile.site} if len(norms.sites) > 1 else {}) | profile.fixed,
        n_scored=design.take(found.withheld == "").n_people,
        n_withheld=int((found.withheld != "").sum()),
        n_folds=min(N_FOLDS, design.take(found.is_reference).n_families),
        n_permutations=permutations,
        groups=summaries,
        has_vertices=bool(inputs.features.kind) and inputs.settings.cohort.at_vertices,
    )
    notes = [*notes, *_gaps(inputs, study, found)]
    document = None
    if has_reference:
        document = norms_document(
            study, found, summary.reference, inputs.features, inputs.cohort, stored
        )
    normed = findings.Normed(n_people=design.n_people, notes=notes, norms=summary)
    return Result("norms", "", normed, made, norms=document)


def _regions_of_interest(study: Study, found: Deviations, extremes: tables.Extremes) -> list[str]:
    """List the regions by the evidence of an excess, and then by the z scores of the others."""
    rows = ~found.is_reference if (found.withheld[~found.is_reference] == "").any() else slice(None)
    size = np.nansum(found.z[rows] ** 2, axis=0)
    passing = extremes.take(extremes.strongest())
    first = passing.name[np.fmin(passing.p_low, passing.p_high) < 1]
    others = (study.feature_names[each] for each in np.argsort(-size, kind="stable") if size[each])
    return list(dict.fromkeys([*first, *others]))


def _gaps(inputs: Inputs, study: Study, found: Deviations) -> Iterator[str]:
    """Name the scans and the regions that have no z scores."""
    for why in dict.fromkeys(filter(None, found.withheld)):
        names = [inputs.cohort.visits[row].name for row in np.flatnonzero(found.withheld == why)]
        yield f"There are no z scores for {count(len(names), 'scan')} ({listing(names, 4)}): {why}."
    is_blank = np.isnan(found.z).all(axis=0)
    if blank := list(compress(study.feature_names, is_blank)):
        yield f"There are no z scores in {listing(blank, 4)}, whose values are missing or constant."
    is_lost = (np.isnan(found.z) & ~np.isnan(study.X) & ~is_blank)[found.withheld == ""]
    if patchy := list(compress(study.feature_names, is_lost.any(axis=0))):
        yield (
            f"There are no z scores for {count(is_lost.sum(), 'value')} in {listing(patchy, 4)}, "
            "since too few like reference people have values that vary there."
        )
