"""Joins features and tables into the rows of one study, naming everyone who is left out."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import DataError, UsageError
from bids_myelin.group.cohort.columns import Column, ColumnReader, people_with_each
from bids_myelin.group.cohort.positive import target_levels
from bids_myelin.group.cohort.rows import Cohort, site_of_rows
from bids_myelin.group.cohort.subset import condition_column, named_levels, subset
from bids_myelin.group.cohort.visits import timelines
from bids_myelin.group.features.loading import Features
from bids_myelin.group.roster import Roster
from bids_myelin.group.selection import Selection
from bids_myelin.group.settings import CohortSettings
from bids_myelin.messages import listing

log = logging.getLogger(__name__)

# A score that moves in no more than this share of people is more likely mistyped than changing.
_FEW_CHANGED = 0.2


def build_cohort(
    features: Features,
    reader: ColumnReader,
    roster: Roster,
    session_labels: Sequence[str] = (),
    *,
    needs_target: bool = True,
    target_is_change: bool | None = None,
    keeps_incomplete: bool = False,
) -> Cohort:
    """Choose the rows and read their columns.

    Parameters
    ----------
    features, reader
        The values, and the columns with the role that the settings give each.
    roster
        Who is still in. It gains whoever is left out here.
    session_labels
        Sessions in the order of time, for visits without dates.
    needs_target
        Whether a model is fitted. Then whoever lacks a target, confound or covariate is left out.
    target_is_change
        As a stored model says. Otherwise it follows from the target's values.
    keeps_incomplete
        Whether the method keeps people who lack a confound or covariate.

    Returns
    -------
    Cohort
    """
    settings = reader.settings
    _check_roles(settings, reader.phenotypes)
    for selection in settings.select:
        _select(roster, reader, selection)
    people = timelines(roster.kept, settings.visits, reader.phenotypes, session_labels)
    cohort = _rows(features, *_choose_visits(roster, people, settings.visits))
    targets = [_target(reader, name, cohort, target_is_change) for name in settings.target]
    cohort = cohort.with_role("target", *targets)
    if settings.site:
        sites = reader.categories(settings.site, cohort.scans)
        of_rows = site_of_rows(sites.values, len(cohort.visits))
        cohort = cohort.with_role("site", sites.with_levels(of_rows))
    # Under --train-on, only the training people need a target and settle its classes.
    all_train = needs_target and not settings.train_on
    if all_train and not settings.norms:  # which also score the people who lack the target
        cohort = _require(cohort, roster, "no_target", targets)
    cohort = _require(cohort, roster, "no_site", cohort.roles["site"])
    cohort = _with_adjustments(cohort, reader)
    if needs_target and not keeps_incomplete:
        cohort = _without_incomplete(cohort, roster)
    visits = cohort.at_start
    if settings.family:
        cohort = cohort.with_role("family", reader.families(settings.family, visits))
    for role, read in (("subgroups", reader.subgroups), ("clinical", reader.read)):
        cohort = cohort.with_role(role, *(read(name, visits) for name in getattr(settings, role)))
    if settings.norms:
        cohort = cohort.with_role("norms", condition_column(reader, settings.norms, visits))
    if settings.by:
        cohort = cohort.with_role("by", _by(cohort, reader, settings.by))
    levels = target_levels(cohort.roles["target"] if all_train else [], reader)
    _log_columns(cohort)
    return replace(cohort, target_levels=levels)


def _rows(features: Features, visits: list[Visit], baselines: list[Visit]) -> Cohort:
    """Give each visit its features, or their change."""
    cohort = Cohort(
        visits=visits, baselines=baselines, names=features.names, values=features.values
    )
    return replace(cohort, values=cohort.rows_of(features.visits, features.values))


def _require(cohort: Cohort, roster: Roster, step: str, columns: Sequence[Column]) -> Cohort:
    """Leave out the rows that have a value in none of these columns."""
    if not columns:
        return cohort
    is_known = np.any([column.is_known for column in columns], axis=0)
    return cohort.keeping(is_known, roster, step, f"no value of {listing(c.name for c in columns)}")


def _with_adjustments(cohort: Cohort, reader: ColumnReader) -> Cohort:
    for role in ("covariates", "confounds"):
        names = getattr(reader.settings, role)
        columns = [reader.adjustment(name, cohort.at_start, cohort.some_regions) for name in names]
        cohort = cohort.with_role(role, *columns)
    return cohort


def _by(cohort: Cohort, reader: ColumnReader, name: str) -> Column:
    """Read the column on which an effect may depend, or else the visits' own sessions."""
    sessions = [visit.session_id for visit in cohort.visits]
    if name == "session_id" or not reader.phenotypes.has(name):
        if len(set(sessions)) < 2:
            raise UsageError(f"--by {name} compares sessions. Add --visits all, to have several.")
        return Column(name, "the sessions' labels", np.array(sessions, dtype=object))
    if reader.phenotypes.is_among(name, reader.settings.target):
        raise UsageError(f"{name} is under --target and --by. Keep one.")
    return reader.adjustment(name, cohort.at_start, cohort.some_regions)


def _without_incomplete(cohort: Cohort, roster: Roster) -> Cohort:
    for role, step in (("confounds", "no_confound"), ("covariates", "no_covariate")):
        for index in range(len(cohort.roles[role])):
            # A column that nobody has gets an error of its own.
            if (column := cohort.roles[role][index]).is_known.any():
                cohort = _require(cohort, roster, step, [column])
    return cohort


def _check_roles(settings: CohortSettings, phenotypes: Phenotypes) -> None:
    option_of: dict[object, str] = {}
    for option, names in (
        ("--target", settings.target),
        ("--covariates", settings.covariates),
        ("--confounds", settings.confounds),
        ("--site", (settings.site,) if settings.site else ()),
    ):
        for name in names:
            if (key := phenotypes.identity(name)) in option_of:
                raise UsageError(f"{name} is under {option_of[key]} and {option}. Keep one.")
            option_of[key] = option


def _select(roster: Roster, reader: ColumnReader, selection: Selection) -> None:
    visits, sign = roster.kept, selection.sign
    column = condition_column(reader, selection, visits)
    either = " or ".join(named_levels(column, selection))
    fault = {"=": "is not", "!=": "is"}.get(sign, f"is not {sign}")
    others = compress(visits, ~subset(column, selection, "--select"))
    reasons = dict.fromkeys(others, f"{column.name} {fault} {either}")
    if sign != "=":
        reasons |= dict.fromkeys(compress(visits, ~column.is_known), f"no value of {column.name}")
    roster.leave_out("select", reasons)


def _choose_visits(
    roster: Roster, people: list[list[Visit]], choice: str | None
) -> tuple[list[Visit], list[Visit]]:
    baselines = []
    reasons = {}
    if choice == "change":
        reasons = {own[0]: "one visit gives no change" for own in people if len(own) == 1}
        visits = [own[-1] for own in people if len(own) > 1]
        baselines = [own[0] for own in people if len(own) > 1]
    elif choice in ("first", "last"):
        visits = [own[0 if choice == "first" else -1] for own in people]
    else:
        visits = [visit for own in people for visit in own]
    unused = sorted(set(roster.kept) - {*visits, *baselines})
    role = "first or last" if choice == "change" else choice
    roster.leave_out("visits", dict.fromkeys(unused, f"not the person's {role} visit") | reasons)
    return visits, baselines


def _target(reader: ColumnReader, name: str, cohort: Cohort, is_change: bool | None) -> Column:
    """Read a target; beside the change in myelin, a score that moves is its change too."""
    both = reader.read(name, cohort.scans, is_target=True)
    if not cohort.baselines:
        return both
    last, first = (both.take(rows) for rows in np.split(np.arange(len(both.values)), 2))
    has_both = last.is_known & first.is_known
    changed = list(compress(cohort.people, has_both & (last.values != first.values)))
    if is_change is None and changed and not both.is_categorical:
        if len(changed) <= _FEW_CHANGED * has_both.sum():
            raise DataError(
                f"{both.source}: {name} differs between visits for only "
                f"{len(changed)} of {has_both.sum()} people ({listing(changed)}). If it is fixed "
                "for a person, correct their values. To predict its change, give that as a "
                "column of participants.tsv."
            )
        is_change = True
    if is_change:
        log.warning("%s can differ between visits, so the target is its change.", name)
        return replace(last, values=last.values - first.values, is_change=True)
    if changed:
        log.warning(
            "%s differs between visits for %s, so the target is its value at the last.",
            name,
            listing(changed),
        )
        return last
    return replace(last, values=np.where(last.is_known, last.values, first.values))


def _log_columns(cohort: Cohort) -> None:
    log.info("Cohort: %d people, %d rows.", len(set(cohort.people)), len(cohort.visits))
    for role in ("target", "covariates", "confounds", "site", "by"):
        for column in cohort.roles[role]:
            known = column.values[column.is_known]
            if column.is_categorical or not known.size:
                held = listing(f"{level} ({n})" for level, n in column.counts.items())
            else:
                held = f"numbers from {known.min():g} to {known.max():g}"
            n_missing = len(column.values) - len(known)
            missing = f"; {n_missing} missing" if n_missing else ""
            log.info("%s (--%s): %s%s.", column.name, role, held or "no values", missing)
    if cohort.roles["covariates"]:
        log.info(
            "--covariates may help to predict the target, while --confounds are removed from the "
            "regions first. The tests of single regions adjust for both."
        )
    for column in cohort.roles["family"]:
        sizes = people_with_each(column.values, cohort.people).values()
        largest = max(sizes, default=0)
        log.info("%s (--family): %d families of up to %d people.", column.name, len(sizes), largest)
