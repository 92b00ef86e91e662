"""The tables of an analysis's report."""

import numpy as np

from bids_myelin.messages import count
from bids_myelin.report import words
from bids_myelin.report.page_parts.listing import Column, Listing, tabulate
from bids_myelin.report.plots.features import MOST_CLASSES
from bids_myelin.report.results import Results
from bids_myelin.report.words import decimal, number, percent, signed
from bids_myelin.results import tables
from bids_myelin.results.columns import Table
from bids_myelin.results.findings import SCORES, Scored

MOST_REGIONS = 1100  # all of the finest named atlas, and the covariates
MOST_PEOPLE = 2000
_N_STRONGEST = 20


def scores(results: Results) -> Listing | None:
    """Every score with its interval."""
    summary = results.prediction
    if not isinstance(summary, Scored):
        return None
    if not (names := [name for name in SCORES if summary.scores.get(name) is not None]):
        return None
    levels = results.levels
    note = words.sentences(
        len(levels) == 2 and f"The positive class is {levels[1]}.",
        len(levels) > 2 and "Scores of one class against the rest are averaged over the classes.",
        summary.intervals and summary.intervals_cover,
    )
    return tabulate(
        "All scores",
        note,
        Column("Score", [SCORES[name] for name in names]),
        Column("Value", [words.score(name, summary.scores[name]) for name in names]),
        Column("95% interval", [words.interval(n, summary.intervals.get(n)) for n in names]),
    )


def comparison(results: Results) -> Listing:
    """Several targets or models."""
    table = results.parts[0].needed(tables.Comparison)
    is_compared = np.ones(table.n_rows, dtype=bool)
    is_compared[np.unique(table.target, return_index=True)[1]] = False
    paired = words.intervals(table.difference_low, table.difference_high)
    return tabulate(
        "All results",
        "Corrected p values are Holm's, over all rows. A difference is from the first row of "
        "the same target, with a paired interval that is not corrected.",
        Column("Result", table.name),
        Column("Score", [SCORES[name] for name in table.main_score]),
        Column("Value", table.score, decimal),
        Column("95% interval", words.intervals(table.low, table.high)),
        Column("Difference", np.where(is_compared, table.difference, np.nan), signed),
        Column("Its interval", np.where(is_compared, paired, "")),
        Column("p", table.p_value, number),
        Column("Corrected p", table.p_corrected, number),
        file=table.file,
    )


def gains(results: Results) -> Listing | None:
    """What each measure adds to the others."""
    if not (table := results.table(tables.Gains)):
        return None
    return tabulate(
        "What each measure adds",
        "The p values are one-sided, and corrected by Holm's method over all rows. The paired "
        "intervals are not corrected.",
        Column("Prediction", table.name),
        Column("Measure", table.measure),
        Column("Beside", table.beside),
        Column("Score", [SCORES[name] for name in table.main_score]),
        Column("Without it", table.without, decimal),
        Column("With it", table.score, decimal),
        Column("Gain", table.difference, signed),
        Column("95% interval", words.intervals(table.difference_low, table.difference_high)),
        Column("p", table.p_value, number),
        Column("Corrected p", table.p_corrected, number),
        file=table.file,
    )


def people(results: Results) -> Listing:
    """Each person's predictions, the worst first where they can be scored."""
    levels, scored = results.levels, results.table(tables.People)
    if results.is_applied and results.applied.n_scored < results.applied.n_people:
        scored = None
    whole = scored or results.needed(tables.Predictions)
    table, errors = whole.take(slice(MOST_PEOPLE)), []
    if scored:
        worst = scored.accuracy if levels else -scored.absolute_error
        table = scored.lowest(worst, MOST_PEOPLE)
        errors = [
            Column("Right", table.accuracy, percent),
            Column("Absolute error", table.absolute_error, number),
            Column("Predictions", table.n_predictions, number),
        ]
    return tabulate(
        "Each person",
        cut(table, whole),
        Column("Visit", table.visit_names()),
        *prediction_columns(table, levels),
        *errors,
        file=table.file,
    )


def prediction_columns(table: tables.Predicted, levels: list[str]) -> list[Column]:
    """What was observed and predicted of each visit, and how surely."""
    return [
        Column("Observed", table.observed, None if levels else number),
        Column("Predicted", table.predicted, None if levels else number),
        Column("95% interval", words.intervals(table.low, table.high, in_units=True)),
        *probability_columns(table, levels),
        Column("Gap", table.gap, number),
        Column("Corrected gap", table.corrected_gap, number),
        Column("Withheld for its", table.withheld),
    ]


def probability_columns(table: Table, levels: list[str]) -> list[Column]:
    """The probability of the positive class, or else of each."""
    if len(levels) == 2:
        return [Column(f"P({levels[1]})", table.numbers("probability"), decimal)]
    return [Column(f"P({each})", table.numbers(f"probability_{each}"), decimal) for each in levels]


def features(results: Results) -> Listing | None:
    """Each variable's use and tests."""
    if not (whole := results.table(tables.Features)):
        return None
    order = np.lexsort((-whole.selection_frequency, whole.p, whole.p_fwer))
    table, models = whole.take(order[:MOST_REGIONS]), results.fitted.models
    sizes, levels = models.n_selected, results.levels
    note = words.sentences(
        results.selects
        and f"Models selected a median of {number(sizes.median)} variables (range "
        f"{number(sizes.min)} to {number(sizes.max)}), with stability "
        f"{decimal(models.stability)}: 1 if all select alike, near 0 if at random.",
        not results.is_protocol
        and f"The tests are of each {results.unit}'s own tie to the target, not of its use by the "
        "model.",
        results.direction and words.signs(results.direction),
        len(results.levels) > MOST_CLASSES
        and f"Only the first {MOST_CLASSES} classes' patterns are drawn above.",
        cut(table, whole),
    )
    is_retained = [{True: "yes", False: "no"}.get(mark, "") for mark in table.retained]
    return tabulate(
        "Each variable",
        note,
        Column("Variable", table.name, names_regions=True),
        Column("Selected", table.selection_frequency if results.selects else (), percent),
        Column("Selected, shuffled", table.null_frequency, percent),
        Column("Retained (no test)", is_retained),
        Column("Pattern", table.pattern, signed),
        *(Column(f"Pattern: {each}", table.numbers(f"pattern_{each}"), signed) for each in levels),
        Column("t", table.t, signed),
        Column("F", table.f, decimal),
        Column("Family-wise p", table.p_fwer, number),
        Column("FDR p", table.p_fdr, number),
        file=table.file,
    )


def excluded_parcels(results: Results) -> Listing | None:
    """What parcel QA excludes over everyone."""
    whole = results.table(tables.ParcelQa)
    if not whole or not (table := whole.take(whole.excluded)).n_rows:
        return None
    return tabulate(
        f"Excluded {results.unit}s",
        "In the whole sample. A training set may differ."
        if np.isfinite(table.numbers("excluded_frequency")).any()
        else "",
        Column("Name", table.name, names_regions=True),
        Column("Reason", table.reason),
    )


def confounds(results: Results) -> Listing | None:
    """Each background variable's tie to the target and the predictions."""
    if not (table := results.table(tables.Confounds)):
        return None
    return tabulate(
        "Background variables",
        words.sentences(
            "Correlations, which are multiple correlations for a variable of several levels.",
            len(results.levels) == 2 and f"The target counts as {results.direction}.",
            "A confound that was removed should have no tie to the prediction. The p values are",
            "not corrected.",
        ),
        Column("Variable", table.variable),
        Column("Role", table.role),
        Column("Direction", table.contrast),
        Column("Class", table.level if len(results.levels) > 2 else ()),
        Column("Target: r", table.r_target, decimal),
        Column("p", table.p_target, number),
        Column("Prediction: r", table.r_prediction, decimal),
        Column("p", table.p_prediction, number),
        Column("Prediction, given target: r", table.r_prediction_given_target, decimal),
        Column("p", table.p_prediction_given_target, number),
        Column(f"Mean R² of a {results.unit}", table.mean_parcel_r2, percent),
        file=table.file,
    )


def clinical(results: Results, kind: type[tables.Clinical], title: str) -> Listing | None:
    """The strongest ties to clinical scores, of parcels or of per-person performance."""
    if not (whole := results.table(kind)):
        return None
    table = whole.lowest(whole.p, _N_STRONGEST)
    note = words.sentences(
        n_discoveries(whole),
        "name" in whole and "The FDR is controlled within each model, not across them.",
        any("+" in terms for terms in table.terms)
        and "A test whose terms include the group also passes where only the groups differ.",
        cut(table, whole),
    )
    return tabulate(
        title,
        note,
        Column(results.unit.capitalize(), table.name, names_regions=True),
        Column("Variable", table.variable),
        Column("Sample", table.sample),
        Column("Terms", table.terms),
        *_test_columns(table),
        Column("Slope", table.slope, number),
        Column("Partial r", table.r, signed),
        Column("Direction", table.contrast),
        file=table.file,
    )


def left_out(results: Results) -> Listing | None:
    """Everyone who is not in the analysis."""
    if not (whole := results.table(tables.LeftOut)):
        return None
    table = whole.take(slice(MOST_PEOPLE))
    steps = {step.step: step.description for step in results.run.flow}
    return tabulate(
        "Who was left out",
        cut(table, whole),
        Column("Visit", table.visit_names()),
        Column("Class", table.get("class", ())),
        Column("Step", [steps[step] for step in table.step]),
        Column("Reason", table.reason),
        file=table.file,
    )


def settings(results: Results) -> Listing:
    """The settings and versions that ran."""
    values = results.run.settings | results.run.versions
    shown = {
        name: ", ".join(map(str, value)) if isinstance(value, list) else value
        for name, value in values.items()
        if value not in (None, [])
    }
    return tabulate(
        "Settings and versions", "", Column("Name", shown), Column("Value", shown.values())
    )


def _test_columns(table: tables.Tests) -> list[Column]:
    columns = {"FDR p": table.p_fdr, "p": table.p, "F": table.f, "n": table.n}
    return [Column(label, values, number) for label, values in columns.items()]


def n_discoveries(table: tables.Tests) -> str:
    """Say how many tests pass the FDR."""
    n = (table.p_fdr <= words.LEVEL).sum()
    return f"FDR p ≤ {words.LEVEL} in {n:,} of {count(table.n_rows, 'test')}."


def cut(shown: Table, whole: Table) -> str:
    """Say how much of a table is shown, unless it is all."""
    if shown.n_rows == whole.n_rows:
        return ""
    return f"Shown: {shown.n_rows:,} of the {whole.n_rows:,} rows of {whole.file}.tsv."
