"""Columns that act like sites, although nothing in their names says that they are."""

from collections.abc import Sequence
from shlex import quote

import numpy as np
import pandas as pd

from bids_myelin.group.cohort.amounts import is_named_as_amount
from bids_myelin.group.cohort.columns import ColumnReader
from bids_myelin.group.cohort.rows import Cohort
from bids_myelin.messages import listing
from bids_myelin.stats.ties import TIED_P, share_explained, tie_p
from bids_myelin.study import Variable, indicator_matrix

_MOST_SITES = 50
_PEOPLE_PER_SITE = 5  # on average, at the least
# Of a region's variance. docs/validation/statistics.md has what real columns explain.
_LEAST_SHARE = 0.02
# So strict that a column without any effect is asked about in one study of a thousand.
_LEVEL = 0.001


def ask_about_unnamed_sites(
    cohort: Cohort, reader: ColumnReader, named: Sequence[str], protocol: str | None
) -> None:
    """Ask what a column without a role is, if it goes with a target and also shifts the regions.

    The regions must differ within the target's classes, so a column that only repeats the target
    is passed over. So are those that are `named` like sites, which have been judged already.
    A `protocol` allows for neither sites nor confounds.
    """
    phenotypes, rows = reader.phenotypes, np.flatnonzero(~pd.Index(cohort.people).duplicated())
    visits, regions = [cohort.at_start[row] for row in rows], cohort.some_regions[rows]
    targets, background = (
        [column.take(rows).variable() for role in roles for column in cohort.roles[role]]
        for roles in (("target",), ("covariates", "confounds"))
    )
    removed = indicator_matrix(background, len(rows))
    # Scores by subgroup adjust for nothing.
    in_use = (c.name for role, own in cohort.roles.items() if role != "subgroups" for c in own)
    taken = [*named, *in_use]
    caveat = f" For either of the first two, leave out --protocol {protocol}." if protocol else ""
    for name, cells in phenotypes.groupings(visits, _MOST_SITES) if targets else ():
        label = Variable.categorical(name, cells)
        has_groups = 1 < len(label.levels) <= len(rows) / _PEOPLE_PER_SITE
        if not has_groups or is_named_as_amount(name) or phenotypes.is_among(name, taken):
            continue
        for target in (each for each in targets if tie_p(each, label, removed) < TIED_P):
            share, p = share_explained(regions, label, np.hstack([removed, target.contrasts()]))
            if share > _LEAST_SHARE and p < _LEVEL:
                reader.questions.ask(
                    f"{phenotypes.source(name)}: {name} ({listing(label.levels, 4)}) goes with "
                    f"{target.name}, and beyond that explains {share:.0%} of the regions' "
                    "variance, as a scanner would. It could pass for a finding. Add --site "
                    f"{quote(name)} if it marks sites or batches. Add --confounds {quote(name)} "
                    "to adjust for anything else, or --site none if it belongs to what you study."
                    + caveat
                )
