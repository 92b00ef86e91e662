"""Ages in months that meet a model or norms of ages in years, and the like."""

from itertools import product

import numpy as np

from bids_myelin.errors import DataError
from bids_myelin.group.cohort.ages import PER_YEAR, holds_ages, stated_unit
from bids_myelin.group.inputs import Inputs
from bids_myelin.group.model_file import StoredFile
from bids_myelin.group.settings import AGE_UNIT

# What an age may be in where nothing states it. BIDS asks for the first.
_USUAL_UNITS = ("years", "months")


def refuse_other_age_unit(inputs: Inputs, stored: StoredFile) -> None:
    """Stop if an age is in another unit than it was in the fit, or could as well be."""
    if AGE_UNIT in inputs.settings.cohort.same:
        return
    for column, name, (low, high) in stored.usual_means(inputs.cohort):
        if not holds_ages(column):
            continue
        mean, stated = np.nanmean(column.values), (stated_unit(column), stored.age_units.get(name))
        readings = product(*([unit] if unit else _USUAL_UNITS for unit in stated))
        for place, (ours, theirs) in enumerate(readings):
            factor = PER_YEAR[theirs] / PER_YEAR[ours]
            # The first reading is the stated one, and any other must suit the fitted ages.
            if factor != 1 and (not place or low <= mean * factor <= high):
                step = f"Multiply it by {factor:.4g}"
                step = step if factor > 1 else f"Divide it by {1 / factor:.4g}"
                raise DataError(
                    f"{column.source}: {column.name} averages {mean:.3g}. It "
                    f"{'is' if all(stated) else 'may be'} in {ours}, where {stored.path} takes "
                    f"{theirs}. {step} if so, and state its new Units in the table's sidecar. If "
                    f"the two have one unit, add --same {AGE_UNIT}."
                )
