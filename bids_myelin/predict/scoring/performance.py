"""Tables and summaries of how well predictions match the target."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.scoring.scores import Scored, Scorer, ratio
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.results import tables
from bids_myelin.results.columns import Table
from bids_myelin.study import Study, Variable
from bids_myelin.study.design import rows_by_code

N_BINS = 10
EXTERNAL_INTERVALS = (
    "95% bootstrap intervals, resampling whole people or families. They cover how this one model "
    "would score on other people like these."
)
CROSS_VALIDATED_INTERVALS = (
    "Approximate 95% bootstrap intervals, resampling whole people or families, and widened because "
    "folds share their training data. They cover how these fitted models would score on other "
    "people like these, and not other sites or training sets. The permutation test, and not an "
    "interval, says whether a score beats chance."
)


def predictions_table(
    study: Study, target: Variable, scorer: Scorer, held: Predictions, **folds: np.ndarray
) -> tables.Predictions:
    """Give what was observed and predicted for each entry, with any numbers of its `folds`."""
    table = tables.Predictions(
        participant_id=study.person[held.row],
        session_id=None if study.visit is None else study.visit[held.row],
        **folds,
        observed=_observed(target)[held.row],
    )
    if not target.levels:
        table.predicted, table.baseline = held.output[:, 0], held.baseline[:, 0]
        return table
    made, probability = ~np.isnan(held.output[:, 0]), np.exp(held.log_probability())
    table.predicted = np.where(made, np.array(target.levels)[scorer.decide(held)], "")
    if len(target.levels) == 2:
        table.probability, table.evidence = probability[:, 1], held.ranking()[:, 0]
        return table
    return table | {f"probability_{n}": probability[:, k] for k, n in enumerate(target.levels)}


def _observed(target: Variable) -> np.ndarray:
    return target.labels() if target.levels else target.values


def row_means(held: Predictions, values: np.ndarray, n_rows: int) -> np.ndarray:
    """Average over the times that each row was predicted."""
    return ratio(np.bincount(held.row, values, n_rows), np.bincount(held.row, minlength=n_rows))


def averaged(held: Predictions, n_rows: int) -> Predictions:
    """Give each row one entry, the mean of its own."""
    output, baseline = (
        np.column_stack([row_means(held, column, n_rows) for column in each.T])
        for each in (held.output, held.baseline)
    )
    return Predictions(np.arange(n_rows), np.zeros(n_rows, dtype=int), output, baseline)


def people_table(
    study: Study, target: Variable, scorer: Scorer, held: Predictions
) -> tables.People:
    """Give each scan's mean prediction, and its accuracy or absolute error."""
    y, n_rows = target.values[held.row], len(study.X)
    table = tables.People(
        participant_id=study.person,
        session_id=study.visit,
        observed=_observed(target),
        n_predictions=np.bincount(held.row, minlength=n_rows),
    )
    if target.levels:
        table.accuracy = row_means(held, scorer.decide(held) == y, n_rows)
    else:
        table.predicted = row_means(held, held.output[:, 0], n_rows)
        table.absolute_error = row_means(held, np.abs(held.output[:, 0] - y), n_rows)
    if len(target.levels) == 2:
        table.probability = row_means(held, np.exp(held.log_probability()[:, 1]), n_rows)
    return table.take(np.arange(n_rows))  # a copy, through which nobody can alter the study


def all_scores(scorer: Scorer, held: Predictions, scored: Scored) -> dict[str, float | None]:
    """Give every score, with the calibration line."""
    return {**scored.values, **_calibration_line(scorer, held.made())}


def score_row(scorer: Scorer, scored: Scored) -> tables.Scores:
    """Give the main score with its interval, and then all scores."""
    low, high = scored.interval(scorer.main)
    return tables.Scores(score=scored.values[scorer.main], low=low, high=high) | scored.values


def performance_tables(
    study: Study,
    target: Variable,
    scorer: Scorer,
    held: Predictions,
    settings: PredictSettings,
    adjusted: Predictions | None = None,
) -> Iterator[Table]:
    """Give the tables of subgroups and curves, which need only predictions and the truth.

    `adjusted` takes the place of `held` for the main score and its ROC curve.
    """
    held = held.made()
    if not len(held.row):
        return
    if rows := list(_subgroup_rows(study, scorer, adjusted or held, settings)):
        yield tables.Subgroups.stack(rows)
    y, weights = target.values[held.row], scorer.entry_weights(held)
    if not target.levels:
        yield tables.Calibration.stack(_bins(held.output[:, 0], y, weights))
        return
    levels, n_classes = target.levels, len(target.levels)
    yield tables.Confusion(
        observed=np.repeat(levels, n_classes),
        predicted=np.tile(levels, n_classes),
        people=np.bincount(y.astype(int) * n_classes + scorer.decide(held), weights, n_classes**2),
    )
    shown = [1] if n_classes == 2 else range(n_classes)
    probability = np.exp(held.log_probability())
    yield tables.Calibration.stack(
        row for k in shown for row in _bins(probability[:, k], y == k, weights, levels[k])
    )
    curves = [
        _roc(levels[k], y == k, score, weights)
        for k, score in zip(shown, (adjusted or held).ranking().T, strict=True)
        if 0 < np.mean(y == k) < 1
    ]
    if curves:
        yield tables.Roc.stack(curves)


def _subgroup_rows(
    study: Study, scorer: Scorer, held: Predictions, settings: PredictSettings
) -> Iterator[tables.Subgroups]:
    categorical = [each for each in study.background if each.levels]
    for name, variable in {each.name: each for each in (*categorical, *study.subgroups)}.items():
        for level, members in _subgroups(variable):
            part = held.take(members[held.row])
            if len(part.row):
                row = score_row(scorer, scorer.score(part, settings.bootstraps, settings.seed))
                n_people = scorer.sample.design.take(part.row).n_people
                yield tables.Subgroups(variable=name, level=level, n_people=n_people, **row)


def _subgroups(variable: Variable) -> Sequence[tuple[str, np.ndarray]]:
    """Split by level, by value if there are few, or else at the median."""
    values = np.unique(variable.values[variable.known])
    if variable.levels or len(values) <= 5:
        names = [variable.levels[int(each)] if variable.levels else f"{each:g}" for each in values]
        return [(name, variable.values == each) for name, each in zip(names, values, strict=True)]
    median = np.nanmedian(variable.values)
    below, above = variable.values <= median, variable.values > median
    return [(f"up to {median:g}", below), (f"above {median:g}", above)]


def _bins(
    predicted: np.ndarray, observed: np.ndarray, weights: np.ndarray, level: str | None = None
) -> Iterator[tables.Calibration]:
    """Compare mean prediction and mean outcome in each tenth of the predictions."""
    tenth = np.sort(predicted).searchsorted(predicted) * N_BINS // len(predicted)
    for rows in rows_by_code(tenth):
        yield tables.Calibration(
            level=level,
            predicted=np.average(predicted[rows], weights=weights[rows]),
            observed=np.average(observed[rows], weights=weights[rows]),
            people=weights[rows].sum(),
        )


def _roc(level: str, is_case: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tables.Roc:
    """Trace the curve here, since importing scikit-learn for it would slow every small run."""
    rank = np.unique(-score, return_inverse=True)[1]
    false, true = (
        np.append(0, np.bincount(rank, weights * side).cumsum()) for side in (~is_case, is_case)
    )
    shown = np.unique(np.linspace(0, len(true) - 1, 500).round().astype(int))
    false, true = false[shown] / false[-1], true[shown] / true[-1]
    return tables.Roc(level=level, false_positive_rate=false, true_positive_rate=true)


def _calibration_line(scorer: Scorer, held: Predictions) -> dict[str, float]:
    """Regress the outcome on the prediction (its log odds, for two classes): 0 and 1 are ideal."""
    n_classes, y = scorer.sample.layout.n_classes, scorer.sample.y[held.row]
    if n_classes > 2:
        return {}
    line = np.full(2, np.nan)
    if len(y) > 2 and np.ptp(held.ranking()) and np.ptp(y):
        weights = scorer.entry_weights(held)
        if n_classes:
            line = _logistic_line(np.diff(held.log_probability())[:, 0], y, weights)
        else:
            line = (
                np.polynomial.Polynomial.fit(held.output[:, 0], y, 1, w=weights**0.5).convert().coef
            )
    return dict(zip(("calibration_intercept", "calibration_slope"), line, strict=False))


def _logistic_line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit by Newton's method. Classes that do not overlap have no finite line."""
    basis, line = np.column_stack([np.ones(len(x)), x]), np.zeros(2)
    if x[y == 0].max() <= x[y == 1].min() or x[y == 1].max() <= x[y == 0].min():
        return np.full(2, np.nan)
    for _ in range(50):
        fitted = expit(basis @ line)
        curvature = basis.T * (weights * fitted * (1 - fitted)) @ basis
        step = np.linalg.lstsq(curvature, basis.T @ (weights * (y - fitted)))[0]
        line += step
        if np.abs(step).max() < 1e-9:
            return line
    return np.full(2, np.nan)
