"""What a report says when some people trained the models, and the others were only predicted."""

import numpy as np

from bids_myelin.messages import count, series
from bids_myelin.report import words
from bids_myelin.report.results import Results
from bids_myelin.report.text.new_people import describe_calibration
from bids_myelin.report.text.references import Citations
from bids_myelin.report.words import LEVEL, Folded, number, people, sentences
from bids_myelin.results import tables


def gap_verdict(results: Results) -> tuple[str, str] | None:
    """Give the tone and the one-sentence answer, if any two groups' gaps were compared."""
    if not (table := results.table(tables.GapDifferences)):
        return None
    target, tested = results.target, table.lowest(table.p, int(np.isfinite(table.p).sum()))
    if not tested.n_rows:
        return "untested", f"The gap between predicted and true {target} could not be compared."
    group, reference, p = tested.group[0], tested.reference[0], tested.p_fwer[0]
    is_corrected = tested.n_rows > 1 or results.n_compared
    ends = f"{number(tested.difference_low[0])} to {number(tested.difference_high[0])}"
    evidence = f"95% CI {ends}, {'corrected ' if is_corrected else ''}p = {number(p)}"
    size = tested.difference[0]
    if p <= LEVEL:
        others = (tested.p_fwer <= LEVEL).sum() - 1
        more = f", and the gap also differs in {count(others, 'other pair')}"
        return "yes", (
            f"At the same true {target}, its prediction is {number(abs(size))} "
            f"{'higher' if size > 0 else 'lower'} for {group} than for {reference} "
            f"(difference {number(size)}, {evidence}){more if others else ''}."
        )
    found = f"({group} minus {reference}: {number(size)}, {evidence})"
    least = tested.n_rows * (results.n_compared or 1) / (results.fitted.n_permutations + 1)
    if results.fitted.n_permutations and least > LEVEL:
        return "untested", f"Too few shuffles were run to compare the gap in {target} {found}."
    return "no", f"No evidence that the gap in predicted {target} differs between groups {found}."


def others_point(results: Results) -> str:
    """Say who else was predicted, and what the correction did."""
    others, groups = results.fitted.others, results.needed(tables.Groups)
    assert others
    first, p = groups.take(slice(1)), results.fitted.p_corrected
    knows_little = (results.observed or 0) <= 0 or (p or 0) > LEVEL
    lead = sentences(
        f"The models were fitted to people with {results.settings.train_on}, and predicted "
        f"{people(others.n_people)} besides.",
        not results.levels
        and knows_little
        and f"They are not shown to predict {results.target}, so the gap may say nothing of it.",
        others.n_withheld
        and f"No prediction is given for {people(others.n_withheld)}, for lying far outside the "
        "training data.",
    )
    return Folded(
        lead,
        words.is_known(first.r_gap[0])
        and f"In the group {first.group[0]}, the plain gap correlates with {results.target} at "
        f"r = {words.decimal(first.r_gap[0])}, which the correction removes.",
    )


def describe_others(results: Results, cite: Citations) -> str:
    """Give the methods of the others' predictions, and of the gap."""
    others, settings, target = results.fitted.others, results.settings, results.target
    if not others:
        return ""
    start = sentences(
        f"All these analyses were of the people with {settings.train_on}. Another",
        f"{people(others.n_people)} were dealt into the same folds, with any relatives, and",
        "predicted by the model of their fold, so that everyone's prediction came from equally",
        "trained models that had not seen them.",
        (settings.repeats or 1) > 1 and "Predictions were averaged over the repeats.",
        describe_calibration(results),
        others.n_withheld and f"Predictions were withheld from {people(others.n_withheld)}.",
    )
    if results.levels:
        return start
    table, n = results.table(tables.GapDifferences), results.fitted.n_permutations
    n_tests = np.isfinite(table.p).sum() if table else 0
    adjusted = series([target, *results.background])
    return sentences(
        start,
        f"The gap, predicted minus true {target}, was corrected for its pull towards the mean",
        f"{cite('delange2020')} by regressing the training people's held-out predictions on",
        f"{adjusted}, allowing for curves. The correction was not extrapolated.",
        n_tests
        and f"Each two groups were compared within the range of {target} that they share, by a "
        f"linear model adjusted for {adjusted} in the same way. Its robust standard error treated "
        f"{results.independent} as independent, and was widened because folds share training data.",
        n_tests
        and n
        and f"Each p value was the larger of the model's and that of {count(n, 'permutation')}.",
        n_tests > 1 and f"P values were corrected for {n_tests} pairs by Holm's method.",
        n_tests
        and results.n_compared
        and f"They were multiplied by the {results.n_compared} results of the run.",
    )
