"""The tables of norms, and of the people who were set against them."""

import numpy as np

from bids_myelin.results.columns import OPTIONAL, Flags, Numbers, Table, Text
from bids_myelin.results.tables.cohort import ByVisit


class Deviations(ByVisit, file="deviations"):
    """Each scan's z scores against the norms, with a column for each region."""


class DeviatingPeople(ByVisit, file="deviations_by_person"):
    """Each scan's extreme regions, or why its z scores are `withheld`."""

    group: Text
    is_reference: Flags
    n_regions: Numbers
    n_low: Numbers
    n_high: Numbers
    mean_z: Numbers
    farthest: Text
    farthest_z: Numbers
    withheld: Text
    in_training: Flags = OPTIONAL

    @property
    def share_extreme(self) -> np.ndarray:
        """The share of each scan's regions that are extreme, or NaN if it has no z scores."""
        return (self.n_low + self.n_high) / np.maximum(self.n_regions, 1)


class Extremes(Table, file="extremes"):
    """The share of each group that is extreme in each region, with family-wise p values."""

    name: Text
    group: Text
    n: Numbers
    mean_z: Numbers
    share_low: Numbers
    share_high: Numbers
    p_low: Numbers
    p_high: Numbers

    def strongest(self) -> np.ndarray:
        """Order the rows by their lowest p, and then by their largest share."""
        share = np.fmax(self.share_low, self.share_high)
        return np.lexsort((-share, np.fmin(self.p_low, self.p_high)))


class NormsFit(Table, file="norms_fit"):
    """How well each region's norms describe the reference people who were held out."""

    name: Text
    n: Numbers
    r2: Numbers
    msll: Numbers
    mean_z: Numbers
    sd_z: Numbers
    skewness: Numbers
    excess_kurtosis: Numbers
    share_extreme: Numbers


class NormsQuantiles(Table, file="norms_quantiles"):
    """Quantiles of all held-out z scores, and those of the normal distribution."""

    expected: Numbers
    observed: Numbers


class Centiles(Table, file="centiles"):
    """Points of each region's curves, with a ``centile_<percent>`` for each."""

    name: Text
    x: Numbers


class CentilePeople(ByVisit, file="centile_people"):
    """For a few regions, the value that has each scan's z score on the curves of `Centiles`."""

    name: Text
    x: Numbers
    value: Numbers
