"""The tables of tests of the regions."""

import numpy as np

from bids_myelin.results.columns import OPTIONAL, Numbers, Table, Text
from bids_myelin.results.tables.cohort import ByVisit


class Tests(Table):
    """Tests of linear models."""

    name: Text = OPTIONAL
    contrast: Text = OPTIONAL
    n: Numbers = OPTIONAL
    df: Numbers = OPTIONAL
    df_residual: Numbers = OPTIONAL
    t: Numbers = OPTIONAL
    f: Numbers = OPTIONAL
    p: Numbers = OPTIONAL
    p_fwer: Numbers = OPTIONAL
    p_fdr: Numbers = OPTIONAL


class Effects(Tests):
    """One term's effect on each region. `low` and `high` are the ends for `d` or `r`."""

    scale: Text = OPTIONAL
    difference: Numbers
    se: Numbers
    beta: Numbers
    beta_se: Numbers
    p_model: Numbers = OPTIONAL
    difference_low: Numbers = OPTIONAL
    difference_high: Numbers = OPTIONAL
    d: Numbers = OPTIONAL
    r: Numbers = OPTIONAL
    low: Numbers = OPTIONAL
    high: Numbers = OPTIONAL
    partial_r2: Numbers = OPTIONAL
    detectable: Numbers = OPTIONAL

    @property
    def size(self) -> np.ndarray:
        """Cohen's d or the partial r, whichever a row has."""
        return np.where(np.isnan(self.d), self.r, self.d)

    @property
    def size_name(self) -> str:
        """The column that sizes the effect, if all rows are of one question."""
        return next(name for name in ("d", "r", "partial_r2") if name in self)

    def strongest(self) -> np.ndarray:
        """Order the rows that were tested, the one with the lowest p first."""
        return np.lexsort((self.p_model, self.p, self.p_fwer))[: np.isfinite(self.p).sum()]


class GroupDifferences(Effects, file="group_differences"):
    """Each parcel's tie to the target, with each class's ``mean_<level>`` and ``sd_<level>``."""


class Networks(GroupDifferences, file="networks"):
    """The same for the whole cortex, each network and each of Glasser's cortices."""


class Pairs(Effects, file="pairs"):
    """The difference between each two of three or more classes."""


class Bends(Effects, file="bends"):
    """How the slope in a numeric target changes from its low values to its high ones."""


class Interactions(Effects, file="interactions"):
    """How the target's effect depends on `by`, with a ``difference_in_<level>`` for its levels."""

    by: Text


class BeyondThickness(Effects, file="beyond_thickness"):
    """The target's effect on each region, adjusted for that region's own thickness."""


class Symptoms(Effects, file="symptoms"):
    """Each region's tie to each clinical score among the patients."""

    sample: Text
    variable: Text


class Clusters(Table, file="clusters"):
    """Connected vertices that pass in the question of a `table`. `name` is the peak's parcel."""

    cluster: Numbers
    table: Text
    contrast: Text
    hemisphere: Text
    n_vertices: Numbers
    area_mm2: Numbers
    p_fwer: Numbers
    peak_vertex: Numbers
    peak_x_mm: Numbers
    peak_y_mm: Numbers
    peak_z_mm: Numbers
    t: Numbers
    f: Numbers
    z: Numbers
    name: Text
    long_name: Text
    lobe: Text
    cortex: Text
    network: Text
    parcels: Text


class MapCorrelations(Table, file="map_correlations"):
    """Each compared map's correlation with the `effect`, and the central 95% of its spins'."""

    map: Text
    effect: Text
    scale: Text
    n: Numbers
    r: Numbers
    null_low: Numbers
    null_high: Numbers
    n_spins: Numbers
    p_spin: Numbers
    p_shuffle: Numbers
    p: Numbers
    p_fwer: Numbers


class Curves(Table, file="curves"):
    """Points of each region's fitted curve in a numeric target, with their 95% intervals."""

    name: Text
    x: Numbers
    fitted: Numbers
    se: Numbers
    low: Numbers
    high: Numbers


class AdjustedValues(ByVisit, file="adjusted_values"):
    """The people behind the strongest rows of each `table`, against the `variable` that is `x`."""

    table: Text
    name: Text
    sample: Text
    variable: Text
    x: Numbers
    level: Text
    series: Text
    value: Numbers


class Clinical(Tests, file="clinical"):
    """Each parcel's tie to each clinical variable."""

    sample: Text
    variable: Text
    terms: Text
    slope: Numbers
    r: Numbers = OPTIONAL
    low: Numbers = OPTIONAL
    high: Numbers = OPTIONAL
