import numpy as np
import pytest

from bids_myelin.errors import UsageError
from bids_myelin.group.cohort.columns import Column
from bids_myelin.group.cohort.subset import subset
from bids_myelin.group.selection import Selection

GROUP = Column("group", "a table", np.array(["HC", "MDD, severe", "", "BD"], dtype=object))
AGE = Column("age", "a table", np.array([20, np.nan, 30, 40]))


@pytest.mark.parametrize(
    ("column", "condition", "rows"),
    [
        (GROUP, "group=hc", [0]),
        (GROUP, "group=HC,BD", [0, 3]),
        (GROUP, "group=MDD, severe", [1]),
        (GROUP, "group!=HC", [1, 3]),
        (AGE, "age>=30", [2, 3]),
    ],
)
def test_a_row_without_a_value_meets_no_condition(column, condition, rows):
    assert np.flatnonzero(subset(column, Selection.parse(condition), "--x")).tolist() == rows


@pytest.mark.parametrize(
    ("column", "condition", "advice"),
    [(GROUP, "group=control", "Choose from: BD, HC"), (AGE, "age>50", "run from 20 to 40")],
)
def test_what_nobody_has_is_refused_under_the_options_name(column, condition, advice):
    with pytest.raises(UsageError, match=f"^--x: nobody.*{advice}"):
        subset(column, Selection.parse(condition), "--x")
