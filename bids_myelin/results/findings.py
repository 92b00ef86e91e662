"""What an analysis found: the half of ``summary.json`` that comes from the statistics.

Fields are written in the order in which they stand here, and docs/outputs.md explains them. A
number that is not defined is None.
"""

from typing import Any, ClassVar, get_args

from msgspec import Struct, convert

from bids_myelin.study.arrays import plain

EXTREME_Z = 1.96  # 5% of the values of the norms' reference lie beyond it, half on each side
# Every score, in the order in which reports list them.
SCORES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "f1": "F1",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "r2": "Prediction R²",
    "r": "Correlation r",
    "mae": "Mean absolute error",
    "rmse": "Root mean squared error",
    "mse": "Mean squared error",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "coverage": "Inside their 95% prediction interval",
}


class Null(Struct):
    """The main score under shuffles."""

    mean: float
    sd: float
    q95: float


class Distribution(Struct):
    """A continuous target, in its own units."""

    mean: float | None
    sd: float | None
    skewness: float | None


class Sizes(Struct):
    """How many variables the models selected."""

    min: float | None
    median: float | None
    max: float | None


class Models(Struct):
    """The models of all outer folds. `n_without` counts those that left out each column."""

    candidates: list[str]
    chosen: dict[str, int]
    final: str
    n_fitted: int
    n_empty: int
    share_empty: float
    n_not_converged: int
    n_selected: Sizes
    stability: float | None
    n_without: dict[str, int] = {}


class Protocol(Struct):
    """The shuffles and the cut-off of the published protocol."""

    n_permuted_models: int
    cutoff: float
    retained: list[str]
    permuted_accuracy: float | None
    permuted_share_empty: float


class Prediction(Struct, kw_only=True):
    """The target, and in whom it was analysed. `levels` has the positive class last."""

    target: str
    task: str
    levels: list[str]
    positive: str | None
    contrast: str | None = None
    n_people: int
    n_scans: int
    n_families: int
    n_sites: int
    class_sizes: dict[str, int]


class VertexTests(Struct, kw_only=True):
    """The vertices of the target's own test. `weights` names the surface that has their areas."""

    n_tested: int
    n_incomplete: int
    n_unequal_spread: int
    area_mm2: float
    weights: str
    smooth_fwhm_mm: float


class Differences(Struct, kw_only=True):
    """What the tables of effects do not hold.

    `whole_sd` and `parcel_sd` are how much the whole cortex's mean, and a typical parcel, vary
    between scans. `within_people` names those of the target and ``--by`` of which only the change
    between a person's visits enters their interaction. `is_paired` says that the target's own
    effect is such a change too, and that shuffles also swapped a person's visits.
    """

    n_permutations: int
    parcel_sd: float
    whole_sd: float | None = None
    within_people: list[str] = []
    is_paired: bool = False
    vertices: VertexTests | None = None


class Others(Struct):
    """Those whom the models only predicted. `n_withheld` counts any training people too."""

    n_people: int
    n_withheld: int


class NormsGroup(Struct, kw_only=True):
    """The shares of one group's z scores below -1.96, above 1.96, and beyond 3 either way.

    `p_value` tests for more extremes than in the reference people, and `n_regions` pass alone.
    """

    name: str
    is_reference: bool
    n_people: int
    share_low: float
    share_high: float
    share_far: float
    p_value: float | None
    n_regions: int

    @property
    def share_extreme(self) -> float:
        return self.share_low + self.share_high


class Norms(Struct, kw_only=True):
    """The norms that people were scored against. `reference` is the condition that chose theirs.

    `estimated_sites` counts those that this run's reference people gave to saved norms. The
    centiles run `along` one confound, and are `drawn_for` one site and one value of the others.
    """

    reference: str
    is_applied: bool
    n_reference: int
    n_sites: int
    estimated_sites: int
    confounds: list[str]
    limits: dict[str, tuple[float, float]]
    along: str | None
    drawn_for: dict[str, str | float]
    n_scored: int
    n_withheld: int
    n_folds: int
    n_permutations: int
    groups: list[NormsGroup]
    has_vertices: bool = False


class Normed(Struct, kw_only=True):
    """People set against norms, in a run that had no target."""

    kind: ClassVar = "norms"
    n_people: int
    excluded_parcels: list[str] = []
    notes: list[str]
    norms: Norms


class Contrasted(Prediction, kw_only=True):
    """The regions' ties to a target, which was not predicted."""

    kind: ClassVar = "differences"
    excluded_parcels: list[str]
    curves_and_interactions: list[list[str]]
    n_unequal_spread: int | None = None
    notes: list[str]
    differences: Differences
    norms: Norms | None = None


class Fitted(Prediction, kw_only=True):
    """A cross-validated analysis."""

    kind: ClassVar = "analysis"
    main_score: str
    scores: dict[str, float | None]
    intervals: dict[str, tuple[float | None, float | None]]
    intervals_cover: str
    p_value: float | None
    p_corrected: float | None
    n_permutations: int
    null: Null | None = None
    excluded_parcels: list[str]
    models: Models
    from_vertices: bool = False
    curves_and_interactions: list[list[str]] = []
    notes: list[str]
    distribution: Distribution | None = None
    protocol: Protocol | None = None
    n_unequal_spread: int | None = None
    n_compared: int | None = None
    differences: Differences | None = None
    others: Others | None = None
    norms: Norms | None = None


class Applied(Prediction, kw_only=True):
    """A saved model's predictions for another cohort."""

    kind: ClassVar = "applied"
    model: str
    n_training_people: int
    n_scored: int
    n_in_training: int = 0
    n_withheld: int = 0
    from_vertices: bool = False
    is_calibrated: bool = False
    recognises_training_scans: bool = False
    is_training_sample: bool
    scores: dict[str, float | None]
    p_value: float | None
    excluded_parcels: list[str]
    notes: list[str]


class Validated(Applied, kw_only=True):
    """A saved model's predictions, of which at least one could be scored."""

    main_score: str
    intervals: dict[str, tuple[float | None, float | None]]
    intervals_cover: str
    p_corrected: float | None
    n_permutations: int
    null: Null | None = None
    scored_class_sizes: dict[str, int] = {}


class Checked(Struct):
    """A run of quality checks alone."""

    kind: ClassVar = "qa"
    n_people: int
    excluded_parcels: list[str]


class Part(Struct):
    """One target and model of several, whose own results lie in `folder`."""

    name: str
    folder: str
    target: str
    n_people: int
    scores: dict[str, float | None] = {}
    p_value: float | None = None
    p_corrected: float | None = None


class Compared(Struct):
    """Several targets or models of one run."""

    kind: ClassVar = "comparison"
    results: list[Part]


Scored = Fitted | Validated
Findings = Fitted | Contrasted | Applied | Normed | Checked | Compared
# These are absent from a file where they do not apply, and never null.
_ONLY_IF_PRESENT = (
    "null",
    "distribution",
    "protocol",
    "n_unequal_spread",
    "n_compared",
    "differences",
    "others",
    "norms",
)


def as_json(findings: Findings) -> dict[str, Any]:
    """Give findings as plain data that strict JSON can hold, laid out as in ``summary.json``."""
    fields = plain(findings).items()
    return {name: v for name, v in fields if v is not None or name not in _ONLY_IF_PRESENT}


def from_json(content: dict[str, Any]) -> Findings:
    """Read the findings of a ``summary.json``, or raise a ValueError."""
    for record in get_args(Findings):
        if record.kind == content.get("kind"):
            is_scored = record is Applied and "main_score" in content
            return convert(content, Validated if is_scored else record)
    raise ValueError("it has no known kind")
