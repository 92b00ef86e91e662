"""What a run read and checked: the half of ``summary.json`` that all its results share.

Fields are written in the order in which they stand here, and docs/outputs.md explains them. A
default stands for a field that earlier releases did not write.
"""

from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr


class MapKind(Struct, frozen=True, kw_only=True):
    """How the participant level made a parcel table. Unlike kinds are never pooled.

    If `relative`, the group level divides its values by the sidecar's CorticalMedian. `method`
    goes up whenever an engine's values change. The built-in engine has no `registration`.
    """

    engine: str
    map: str
    bias_correction: str
    weights: str
    atlas: str
    atlas_identity: str
    relative: bool = False
    method: int = 1
    registration: str | None = None
    longitudinal: bool = False

    def __post_init__(self) -> None:
        if self.engine == "hcp" and not self.registration:
            force_setattr(self, "registration", "MSMSulc")  # all that earlier releases read


class FeatureSource(Struct):
    """Where the features came from. A user's table has no `map_kind`.

    Several measures side by side have neither that nor an `atlas`, and are the `measures`.
    One measure has a `name` if its run compares several.
    """

    n: int
    atlas: str | None
    map_kind: MapKind | None
    engine_versions: list[str]
    other_columns: list[str]
    name: str | None = None
    measures: "dict[str, FeatureSource]" = {}

    @property
    def each(self) -> "dict[str, FeatureSource]":
        """Each measure by its name, or the only one under ``""``."""
        return self.measures or {"": self}


class ColumnUse(Struct):
    """How one of the user's columns was read. `role` is the option that named it."""

    name: str
    role: str
    source: str
    type: str
    is_change: bool
    counts: dict[str, int]
    n_distinct: int
    n_missing: int


class Step(Struct):
    """Who went at one step of choosing the cohort, and who remained."""

    step: str
    description: str
    n_left_out: int
    left_out_by_class: dict[str, int]
    n_visits: int
    n_people: int
    visits_by_class: dict[str, int]


class MapChecks(Struct):
    """Which map was judged against what. Its overall `level` is a ratio or an offset."""

    map: str
    atlas: str | None
    reference: str
    level: str


class ScanReference(Struct):
    """The scans with which those of one protocol were compared."""

    name: str
    kind: str
    protocol: str
    n_scans: int
    n_reference: int
    why_unmatched: str | None


class ScanChecks(Struct):
    """The limits on MRIQC's metrics, in interquartile ranges, and the scans by verdict.

    `n_by_engine` counts the visits by the verdict on the built-in engine's checks.
    """

    mriqc_dir: str | None
    flag_iqrs: float
    exclude_iqrs: float
    n_scans: dict[str, int]
    references: list[ScanReference]
    n_by_engine: dict[str, int] = {}


class Quality(Struct, kw_only=True):
    """What quality checks found, which ``qa/qa.json`` holds too."""

    format_version: int = 1
    n_visits: int
    n_excluded: int
    n_flagged: int
    map_qa: MapChecks
    scan_qa: ScanChecks | None
    warnings: list[str]


class Run(Struct, kw_only=True):
    """One run of the group level. `settings` has every one that can change a result."""

    name: str
    features: FeatureSource
    columns: list[ColumnUse]
    structure: list[str] = []
    flow: list[Step]
    qa: Quality
    warnings: list[str]
    settings: dict[str, Any]
    data_checksum: str = ""
    versions: dict[str, str]


class Settings(Struct):
    """Those of `Run.settings` on which the reading of a result depends."""

    session_label: list[str]
    scan_exclusion: bool
    features: list[str] | str | None
    target: list[str]
    select: list[str]
    visits: str | None
    covariates: list[str]
    confounds: list[str]
    family: str | None
    clinical: list[str]
    protocol: str | None
    cv: str | None
    folds: int | None
    repeats: int | None
    inner_folds: int
    permutations: int | None
    l1_ratio: float
    balance: str
    target_transform: str
    parcel_qa: str
    harmonize: str
    site_reference: str | None
    unseen_site: str
    bootstraps: int
    by: str | None = None
    measure_names: list[str] = []
    compared_measures: list[str] = []
    train_on: str | None = None
