"""The tables of predictions, their scores and the models behind them."""

from bids_myelin.results.columns import OPTIONAL, Flags, Numbers, Outcomes, Table, Text
from bids_myelin.results.tables.cohort import ByVisit
from bids_myelin.results.tables.effects import Clinical, Tests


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


class Features(Tests, file="features"):
    """How the models used each variable. More than two classes have a ``pattern_<level>`` each."""

    name: Text
    kind: Text
    selection_frequency: Numbers
    pattern: Numbers = OPTIONAL
    null_frequency: Numbers = OPTIONAL
    retained: Flags = OPTIONAL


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
