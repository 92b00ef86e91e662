"""Quality checks alone, for a study with nothing to predict yet."""

from bids_myelin.errors import UsageError
from bids_myelin.group.analyses.plan import Plan
from bids_myelin.group.inputs import Inputs
from bids_myelin.predict.result import Result
from bids_myelin.results.columns import by_file
from bids_myelin.results.findings import Checked
from bids_myelin.stats.parcel_qa import parcel_qa_table


def is_wanted(inputs: Inputs) -> bool:
    """Tell whether there is no target, no norms and no stored model."""
    settings = inputs.settings
    return not (settings.cohort.target or settings.cohort.norms or settings.apply_model)


def plan(inputs: Inputs) -> Plan:
    """Add the check of parcels to those of scans and maps, which every run has."""
    if inputs.measures:
        raise UsageError("Measures are compared by what they tell of a target. Give `target`.")
    cohort = inputs.cohort
    table = parcel_qa_table(cohort.values, cohort.names, inputs.settings.predict.parcel_qa)
    checked = Checked(len(set(cohort.people)), table.name[table.excluded].tolist())
    result = Result(name="qa", target="", findings=checked, tables=by_file(table))
    return Plan(finish=lambda _: [result])
