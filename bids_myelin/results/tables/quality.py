"""The tables of the checks on parcels, maps and scans."""

from bids_myelin.results.columns import OPTIONAL, Flags, Numbers, Table, Text
from bids_myelin.results.tables.cohort import ByVisit


class ParcelQa(Table, file="parcel_qa"):
    """Each parcel's variation over everyone, and Rosner's test of it."""

    name: Text
    mean: Numbers
    sd: Numbers
    cv: Numbers
    step: Numbers
    statistic: Numbers
    critical_value: Numbers
    excluded: Flags
    reason: Text
    excluded_frequency: Numbers = OPTIONAL


class QaVisits(ByVisit, file="qa/visits"):
    """What quality checks found in each visit, the worst first."""

    rank: Numbers
    excluded: Flags
    source: Text
    reason: Text
    look_first: Flags
    scan_verdict: Text
    scan_flags: Text
    worst_iqrs: Numbers
    deviation: Numbers
    similarity: Numbers
    level: Numbers
    deviant_parcels: Text
    map_flags: Text


class QaParcels(ByVisit, file="qa/parcels"):
    """Each visit's most deviant parcels."""


class QaReference(Table, file="qa/reference_map"):
    """The map that everyone is compared with."""

    name: Text
    mean: Numbers
    spread: Numbers


class QaBatches(Table, file="qa/batches"):
    """The typical map of each site and scanner."""

    factor: Text
    batch: Text
    n: Numbers
    level_q1: Numbers
    level: Numbers
    level_q3: Numbers
    similarity: Numbers
    deviation: Numbers
    pattern_shift: Numbers


class QaScans(ByVisit, file="qa/scans"):
    """Each scan's verdict, its metrics and a ``<metric>_iqrs`` for those that are judged."""

    modality: Text


class QaEngine(ByVisit, file="qa/engine"):
    """The verdict on each visit's checks, and a ``<check>_iqrs`` for those that are judged."""

    verdict: Text


class QaMeasures(ByVisit, file="qa/measures"):
    """Each visit's measures of its scans, under the names that ``--confounds`` takes."""


class QaMetrics(Table, file="qa/metrics"):
    """The quantiles of each metric in each reference."""
