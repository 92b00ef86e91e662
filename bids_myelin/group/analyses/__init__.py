"""Step 5: what can be done with a cohort. A run does every analysis that it asks for.

To add an analysis, write a module with the two functions of `GroupAnalysis`, and add it to
`ANALYSES`. The workflow gives its pieces resuming, shards and clusters, and writes its results.
"""

from typing import Protocol

from bids_myelin.group.analyses import application, differences, norms, prediction, quality_alone
from bids_myelin.group.analyses.plan import Plan
from bids_myelin.group.inputs import Inputs


class GroupAnalysis(Protocol):
    """The functions of an analysis's module."""

    def is_wanted(self, inputs: Inputs) -> bool:
        """Tell whether this run asks for the analysis."""

    def plan(self, inputs: Inputs) -> Plan:
        """Refuse what would give a wrong answer, and say what is to be done. Write nothing."""


# The first that is wanted gives the run's summary, and the others add their tables to it.
ANALYSES: dict[str, GroupAnalysis] = {
    "prediction": prediction,
    "differences": differences,
    "application": application,
    "norms": norms,
    "quality": quality_alone,
}
# A run of several measures does each analysis for each measure, and these for their combinations.
OF_COMBINED_MEASURES = (prediction, application)
