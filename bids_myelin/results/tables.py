"""Each table of a result, with the name of its file. docs/outputs.md explains the columns."""

import numpy as np

from bids_myelin.results.columns import OPTIONAL, Flags, Numbers, Outcomes, Table, Text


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


class Predicted(ByVisit):
    """Predictions of visits. More than two classes have a ``probability_<level>`` each."""

    observed: Outcomes
    predicted: Outcomes = OPTIONAL
    probability: Numbers = OPTIONAL
    low: Numbers = OPTIONAL
    high: Numbers = OPTIONAL
    withheld: Text = OPTIONAL
    gap: Numbers = OPTIONAL
    expected: Numbers = OPTIONAL
    corrected_gap: Numbers = OPTIONAL


class Predictions(Predicted, file="predictions"):
    """A row for each time that a visit was predicted."""

    repeat: Numbers = OPTIONAL
    fold: Numbers = OPTIONAL
    baseline: Numbers = OPTIONAL
    evidence: Numbers = OPTIONAL
    in_training: Flags = OPTIONAL


class People(Predicted, file="people"):
    """Each visit's predictions, averaged."""

    n_predictions: Numbers
    accuracy: Numbers = OPTIONAL
    absolute_error: Numbers = OPTIONAL


class Everyone(Predictions, file="everyone"):
    """Each visit's one prediction, whether or not it trained the models."""

    group: Text


class Groups(Table, file="groups"):
    """The means of `Everyone` in each group. ``r_`` is a correlation with the observed number."""

    group: Text
    n_people: Numbers
    n_training: Numbers
    n_withheld: Numbers
    accuracy: Numbers = OPTIONAL
    probability: Numbers = OPTIONAL
    observed: Numbers = OPTIONAL
    gap: Numbers = OPTIONAL
    corrected_gap: Numbers = OPTIONAL
    mae: Numbers = OPTIONAL
    coverage: Numbers = OPTIONAL
    r_gap: Numbers = OPTIONAL
    r_corrected_gap: Numbers = OPTIONAL


class GapDifferences(Table, file="gap_differences"):
    """A `group`'s corrected gap less a `reference` group's, in the range that they share."""

    group: Text
    reference: Text
    n_group: Numbers
    n_reference: Numbers
    range_low: Numbers = OPTIONAL
    range_high: Numbers = OPTIONAL
    difference: Numbers = OPTIONAL
    se: Numbers = OPTIONAL
    difference_low: Numbers = OPTIONAL
    difference_high: Numbers = OPTIONAL
    d: Numbers = OPTIONAL
    t: Numbers = OPTIONAL
    df_residual: Numbers = OPTIONAL
    p_model: Numbers = OPTIONAL
    p: Numbers
    p_fwer: Numbers


class Folds(Table, file="folds"):
    """Each outer fold's model, and its main score in a column of that score's name."""

    repeat: Numbers
    fold: Numbers
    n_train: Numbers
    n_test: Numbers
    model: Text
    n_selected: Numbers
    penalty: Numbers
    converged: Flags
    site: Text = OPTIONAL


class NullScores(Table, file="null_scores"):
    """The main score under each shuffle."""

    score: Numbers


class Confusion(Table, file="confusion"):
    """How many people of each class were taken for each class."""

    observed: Text
    predicted: Text
    people: Numbers


class Calibration(Table, file="calibration"):
    """The mean prediction and outcome in each tenth of the predictions."""

    level: Text = OPTIONAL
    predicted: Numbers
    observed: Numbers
    people: Numbers


class Roc(Table, file="roc"):
    """The points of each class's ROC curve."""

    level: Text
    false_positive_rate: Numbers
    true_positive_rate: Numbers


class Scores(Table):
    """Main scores with their 95% intervals, and any differences from a reference."""

    score: Numbers
    low: Numbers
    high: Numbers
    difference: Numbers = OPTIONAL
    difference_low: Numbers = OPTIONAL
    difference_high: Numbers = OPTIONAL


class Baselines(Scores, file="baselines"):
    """Models of the background, of the features and of both, and then the analysis."""

    model: Text


class Subgroups(Scores, file="subgroups"):
    """The scores within each level of a variable."""

    variable: Text
    level: Text
    n_people: Numbers


class LearningCurve(Scores, file="learning_curve"):
    """The scores of models fitted to a share of each training set."""

    share: Numbers
    n_train: Numbers


class Comparison(Scores, file="comparison"):
    """A row for each target, model and combination of measures of one run."""

    folder: Text = OPTIONAL
    name: Text
    target: Text
    main_score: Text
    p_value: Numbers
    p_corrected: Numbers


class Gains(Scores, file="gains"):
    """What each measure adds to the others. `score` is of all, and `without` of those `beside`."""

    name: Text
    target: Text
    measure: Text
    beside: Text
    main_score: Text
    without: Numbers
    p_value: Numbers
    p_corrected: Numbers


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


class Features(Tests, file="features"):
    """How the models used each variable. More than two classes have a ``pattern_<level>`` each."""

    name: Text
    kind: Text
    selection_frequency: Numbers
    pattern: Numbers = OPTIONAL
    null_frequency: Numbers = OPTIONAL
    retained: Flags = OPTIONAL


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


class Clinical(Tests, file="clinical"):
    """Each parcel's tie to each clinical variable."""

    sample: Text
    variable: Text
    terms: Text
    slope: Numbers
    r: Numbers = OPTIONAL
    low: Numbers = OPTIONAL
    high: Numbers = OPTIONAL


class PerformanceClinical(Clinical, file="performance_clinical"):
    """The tie of each person's accuracy, or error, to each clinical variable."""


class Confounds(Table, file="confounds"):
    """Each background variable's ties to the target, the predictions and the parcels."""

    variable: Text
    role: Text
    level: Text
    contrast: Text = OPTIONAL
    r_target: Numbers
    p_target: Numbers
    r_prediction: Numbers
    p_prediction: Numbers
    r_prediction_given_target: Numbers
    p_prediction_given_target: Numbers
    mean_parcel_r2: Numbers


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
