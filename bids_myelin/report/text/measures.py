"""What a run of several measures or models says of each one's gain over the others."""

from bids_myelin.messages import series
from bids_myelin.report import words
from bids_myelin.report.results import Results
from bids_myelin.report.words import LEVEL, decimal, number, sentences, signed
from bids_myelin.results.findings import SCORES
from bids_myelin.results.tables import Comparison, Gains


def gains_verdict(results: Results, gains: Gains) -> tuple[str, str]:
    """Give the tone and the headline, which are about the measure that was named first."""
    own = gains.take(gains.measure == gains.measure[0])
    own = own.lowest(own.p_corrected, 1)
    measure, beside, target, p = own.measure[0], own.beside[0], own.target[0], own.p_corrected[0]
    change = _change(own, 0)
    if not words.is_known(p) or gains.n_rows / (results.settings.bootstraps + 1) > LEVEL:
        return (
            "untested",
            f"What {measure} adds to {beside} was not tested for {target} ({change}).",
        )
    evidence = f"in predicting {target} ({change}, corrected p = {number(p)})"
    if p <= LEVEL:
        return "yes", f"{measure[:1].upper()}{measure[1:]} adds to {beside} {evidence}."
    return "no", f"No evidence that {measure} adds to {beside} {evidence}."


def gain_points(gains: Gains | None) -> dict[str, str]:
    """Give a sentence for each measure, under one heading."""
    if not gains:
        return {}
    has_several = len(set(gains.name)) > 1
    said = (
        sentences(
            f"For {gains.name[row]}, adding" if has_several else "Adding",
            f"{gains.measure[row]} to {gains.beside[row]} takes the score from",
            f"{decimal(gains.without[row])} to {decimal(gains.score[row])} ({_change(gains, row)}"
            + (f", corrected p = {number(p)})." if words.is_known(p) else ")."),
        )
        for row, p in enumerate(gains.p_corrected)
    )
    caution = (
        "A measure that shows no gain may still hold information of its own, since its further "
        "variables cost a model more than a small study can repay."
    )
    return {"What each adds": sentences(*said, (gains.p_corrected > LEVEL).any() and caution)}


def difference_points(results: Results) -> dict[str, str]:
    """Say how each model's score differs from that of the first for the same target."""
    table, first_of, said = results.parts[0].needed(Comparison), dict[str, str](), []
    for row, (name, target) in enumerate(zip(table.name, table.target, strict=True)):
        first = first_of.setdefault(target, name)
        if first != name and words.is_known(table.difference[row]):
            said.append(f"{name} minus {first}: {_change(table, row)}.")
    return {"Differences": sentences(*said, "No interval is corrected.")} if said else {}


def describe_gains(results: Results) -> str:
    """Give the methods of the comparison of measures."""
    if not (gains := results.table(Gains)):
        return ""
    is_tested = any(map(words.is_known, gains.p_value))
    return sentences(
        f"The measures ({series(results.settings.compared_measures)}) were each used alone and",
        "side by side in one model, for the same people and on the same folds. A measure's gain",
        "was the main score of the model of all measures, less that of the model without it.",
        is_tested
        and "Its interval and its one-sided p value came from the same bootstrap resamples of "
        f"both models' predictions, with Holm's correction for {gains.n_rows} gains.",
    )


def _change(gains: Gains | Comparison, row: int) -> str:
    ends = gains.difference_low[row], gains.difference_high[row]
    interval = f", 95% CI {signed(ends[0])} to {signed(ends[1])}" if words.has_width(ends) else ""
    score = SCORES[gains.main_score[row]].replace("Prediction", "prediction")
    return f"{score} {signed(gains.difference[row])}{interval}"
