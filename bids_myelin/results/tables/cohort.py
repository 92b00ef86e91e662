"""The tables that say who was analysed, and with what values."""

from bids_myelin.results.columns import OPTIONAL, Numbers, Table, Text


class ByVisit(Table):
    """A table whose rows belong to visits."""

    participant_id: Text
    session_id: Text = OPTIONAL

    def visit_names(self) -> list[str]:
        """Name each row's visit, as in ``sub-01_ses-1``."""
        ids = zip(self.participant_id, self.session_id, strict=True)
        return ["_".join(filter(None, pair)) for pair in ids]


class CohortRows(ByVisit, file="cohort"):
    """The visits that were analysed, with the value of each of the user's columns."""

    baseline_session_id: Text = OPTIONAL


class LeftOut(ByVisit, file="left_out"):
    """The visits that were not analysed, with their ``class``."""

    step: Text
    reason: Text


class Values(ByVisit, file="values"):
    """What was analysed, with a column for each region."""


class Table1(Table, file="table1"):
    """Everyone described. Each class has the columns from `n` to `missing`, as ``n_<level>``."""

    variable: Text
    role: Text
    level: Text
    n: Numbers
    percent: Numbers
    mean: Numbers
    sd: Numbers
    missing: Numbers
    test: Text
    statistic: Numbers
    df: Numbers
    p: Numbers
