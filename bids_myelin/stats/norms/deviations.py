"""Everyone's z scores, from norms that were fitted without them and without their relatives."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bids_myelin.errors import DataError
from bids_myelin.stats.norms.basis import FEWEST_ALIKE, Basis, Confound, first_objections
from bids_myelin.stats.norms.fitting import Reference, fit_norms, with_sites
from bids_myelin.stats.norms.model import Norms
from bids_myelin.stats.terms import PEOPLE_PER_TERM
from bids_myelin.study import Study, Variable, indicator_matrix
from bids_myelin.study.design import Design

N_FOLDS = 10
# With fewer unrelated people than this, even a region's spread is hardly known.
FEWEST_REFERENCE = 20
NEW_SITE = f"under {FEWEST_ALIKE} unrelated reference people are from this site"
_UNSURE = "too few reference people are like this one"


class Deviations(NamedTuple):
    """Where each scan lies. Arrays are (scans, regions) or (scans,), and NaN where there is no z.

    Attributes
    ----------
    norms
        The norms of all the reference people.
    z, expected, log_density
        Each value's z score, the median that was expected of it, and the log of its density.
    is_reference
        Which scans the norms were estimated from. Their scores are held out.
    withheld
        Why a scan has no z scores, or "".
    blind
        Scores against everyone together, which know nothing of groups and so can be shuffled.
    """

    norms: Norms
    z: np.ndarray
    expected: np.ndarray
    log_density: np.ndarray
    is_reference: np.ndarray
    withheld: np.ndarray
    blind: np.ndarray


def choose_reference(study: Study, is_reference: np.ndarray) -> tuple[np.ndarray, Basis]:
    """Find the reference rows that can be used, and lay out their confounds.

    Raises
    ------
    DataError
        If they are too few.
    """
    design, rows = Design.of(study), np.flatnonzero(is_reference)
    known = [each.known for each in study.confounds] + [~np.isnan(study.X).all(axis=1)]
    rows = rows[np.all(known, axis=0)[rows]]
    while True:
        if (n := design.take(rows).n_families) < FEWEST_REFERENCE:
            raise DataError(
                f"Norms need {FEWEST_REFERENCE} unrelated reference people, and there are {n}. "
                f"They must have every confound, and share their site and each of their levels "
                f"with {FEWEST_ALIKE - 1} others. Add people, or name fewer confounds."
            )
        variables, own = [each.take(rows) for each in study.confounds], design.take(rows)
        confounds = tuple(Confound.of(each, own) for each in variables)
        is_kept = (_objections(confounds, variables, len(rows)) == "") & _has_peers(own)
        if is_kept.all():
            break
        rows = rows[is_kept]
    basis = Basis.fit(confounds, variables, own)
    if basis.n_lines * PEOPLE_PER_TERM > own.n_people:
        raise DataError(
            f"{own.n_people} reference people cannot bear the {basis.n_lines} columns of these "
            f"confounds: each needs {PEOPLE_PER_TERM}. Name fewer confounds, or merge their levels."
        )
    return rows, basis


def fit_to(study: Study, is_reference: np.ndarray) -> Norms:
    """Give the norms that `fit_deviations` would, without scoring anyone."""
    rows, basis = choose_reference(study, is_reference)
    return fit_norms(_reference(study.take(rows), basis), basis, study.feature_names)


def fit_deviations(study: Study, is_reference: np.ndarray) -> Deviations:
    """Fit norms to the reference people, and score everyone.

    Parameters
    ----------
    study
        Its confounds and sites are modelled. The first numeric confound, such as age, may have
        another curve in each level of the others.
    is_reference : (scans,) of bool
        Which scans are of reference people.

    Returns
    -------
    Deviations
    """
    rows, basis = choose_reference(study, is_reference)
    return _score(study, basis, rows, partial(fit_norms, basis=basis, regions=study.feature_names))


def apply_norms(norms: Norms, study: Study, is_reference: np.ndarray | None = None) -> Deviations:
    """Score people with fitted norms.

    Parameters
    ----------
    norms
        What `fit_deviations` found.
    study
        With the regions and the confounds of the norms, in their order.
    is_reference : (scans,) of bool
        Reference people, from whom each site that has five or more of them is estimated. Nobody at
        a site that the norms lack is scored without them.

    Returns
    -------
    Deviations
        Its norms have those sites too.
    """
    basis, n_rows = norms.basis, len(study.X)
    names = [each.name for each in study.confounds]
    if study.feature_names != norms.regions or names != [each.name for each in basis.confounds]:
        raise DataError("The study must have the regions and confounds of the norms, in order.")
    is_covered = _objections(basis.confounds, study.confounds, n_rows) == ""
    rows = np.flatnonzero(is_covered & (False if is_reference is None else is_reference))
    rows = rows[_has_peers(Design.of(study).take(rows))]
    return _score(study, basis, rows, partial(with_sites, norms) if rows.size else norms)


def site_names(study: Study) -> np.ndarray:
    """Name each scan's site. A study without sites has one, whose name is empty."""
    return np.full(len(study.X), "") if study.site is None else study.site


def _objections(
    confounds: Sequence[Confound], variables: Sequence[Variable], n_rows: int
) -> np.ndarray:
    pairs = zip(confounds, variables, strict=True)
    return first_objections([each.objections(variable) for each, variable in pairs], n_rows)


def _has_peers(design: Design) -> np.ndarray:
    """Say which rows are from a site with enough unrelated ones among these people."""
    sites = np.unique(np.column_stack([design.site, design.family]), axis=0)[:, 0]
    return np.bincount(sites)[design.site] >= FEWEST_ALIKE


def _reference(study: Study, basis: Basis) -> Reference:
    n_rows, design = len(study.X), Design.of(study)
    levels = indicator_matrix([each for each in study.confounds if each.levels], n_rows)
    # Someone who was scanned at two sites informs each of them in full.
    stays = np.unique(design.person * n_rows + design.site, return_inverse=True)[1]
    columns, weights = basis.columns(study.confounds, n_rows), 1 / np.bincount(stays)[stays]
    return Reference(study.X, columns, levels, site_names(study), weights)


def _score(
    study: Study, basis: Basis, rows: np.ndarray, fit: Callable[[Reference], Norms] | Norms
) -> Deviations:
    """Fit to the reference `rows`, and again without each fold of them, unless norms are given."""
    n_rows, design, sites = len(study.X), Design.of(study), site_names(study)
    columns, is_reference = basis.columns(study.confounds, n_rows), np.isin(range(n_rows), rows)
    withheld = _objections(basis.confounds, study.confounds, n_rows)
    found = np.full((3, *study.X.shape), np.nan)

    def score(norms: Norms, chosen: np.ndarray) -> None:
        own = chosen & (withheld == "")
        expectation = norms.expect(columns[own], sites[own])
        found[0, own], found[2, own] = expectation.score(study.X[own])
        found[1, own] = expectation.value_at(0)

    if isinstance(fit, Norms):
        norms = fit
    else:
        reference, fold = _reference(study.take(rows), basis), _folds(study, design, is_reference)
        for number in np.unique(fold[rows]):
            score(fit(reference.take(fold[rows] != number)), fold == number)
        norms = fit(reference)
    score(norms, ~np.isin(design.family, design.family[rows]))
    for is_cause, why in (
        (~np.isin(sites, [site.name for site in norms.sites]), NEW_SITE),
        (np.isnan(study.X).all(axis=1), "no values"),
        (np.isnan(found[0]).all(axis=1), _UNSURE),
    ):
        withheld[is_cause & (withheld == "")] = why
    z, expected, log_density = found
    blind, is_scored = np.full_like(z, np.nan), withheld == ""
    if not isinstance(fit, Norms) and (is_scored & ~is_reference).any():
        everyone = _reference(study.take(is_scored), basis)
        pooled = fit(everyone).expect(everyone.columns, everyone.sites)
        blind[is_scored] = pooled.score(everyone.values)[0]
    return Deviations(norms, z, expected, log_density, is_reference, withheld, blind)


def _folds(study: Study, design: Design, is_reference: np.ndarray) -> np.ndarray:
    """Deal whole families into folds, in order of site and confounds, which spreads all evenly."""
    numbers_last = sorted(study.confounds, key=lambda each: not each.levels)
    keys = (~is_reference, design.site, *(each.values for each in numbers_last), design.person)
    in_order = design.family[np.lexsort(keys[::-1])]
    first_seen = np.unique(in_order, return_index=True)[1]
    return first_seen.argsort().argsort()[design.family] % N_FOLDS
