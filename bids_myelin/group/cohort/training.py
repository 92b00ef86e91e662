"""Dividing a cohort into those who train the models, and those who are only predicted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bids_myelin.errors import UsageError
from bids_myelin.group.cohort.columns import ColumnReader
from bids_myelin.group.cohort.positive import target_levels
from bids_myelin.group.cohort.rows import Cohort
from bids_myelin.group.cohort.subset import condition_column, subset
from bids_myelin.group.roster import Roster
from bids_myelin.group.selection import Selection
from bids_myelin.study import Variable

_OTHERS = "others"


class Division(NamedTuple):
    """Everyone's rows, which of them train, and their groups with the training people's first."""

    everyone: Cohort
    is_training: np.ndarray
    groups: Variable


def divide(
    cohort: Cohort, condition: Selection, reader: ColumnReader, roster: Roster
) -> tuple[Cohort, Division]:
    """Keep the rows that meet the condition and have a target, and remember all the others.

    Parameters
    ----------
    cohort
        With its sites and families, and those who lack a target.
    condition, reader
        That of ``--train-on``, and the tables that hold its column.
    roster
        It gains those who do not train.

    Returns
    -------
    Cohort, Division
        The groups are the column's levels, or else the two sides of its bound.
    """
    column = condition_column(reader, condition, cohort.at_start)
    is_chosen = subset(column, condition, "--train-on")
    is_training = is_chosen & np.any([each.is_known for each in cohort.roles["target"]], axis=0)
    if is_training.all():
        raise UsageError(f"Everyone in the cohort has {condition}. Leave out --train-on.")
    if not column.is_categorical:
        sides = np.where(is_chosen, str(condition), _OTHERS)
        column = column.with_levels(np.where(column.is_known, sides, ""))
    levels = sorted(column.levels, key=lambda level: level not in column.values[is_chosen])
    training = cohort.keeping(
        is_training, roster, "train_on", f"only predicted, for want of {condition} or a target"
    )
    training = replace(training, target_levels=target_levels(training.roles["target"], reader))
    groups = replace(column, name=f"--train-on {condition}").variable(levels)
    return training, Division(cohort, is_training, groups)
