"""The answer that opens a report, which claims no more than the run has shown."""

from functools import partial
from typing import NamedTuple

from bids_myelin.messages import count, series
from bids_myelin.report import words
from bids_myelin.report.results import Results
from bids_myelin.report.text import maps
from bids_myelin.report.text.effects import effects_points, effects_verdict, those_that_pass
from bids_myelin.report.text.gaps import gap_verdict, others_point
from bids_myelin.report.text.norms import norms_point, norms_points, norms_verdict
from bids_myelin.report.words import LEVEL, Folded, number, people, sentences
from bids_myelin.results import tables
from bids_myelin.results.findings import (
    SCORES,
    Applied,
    Contrasted,
    Fitted,
    Normed,
    Scored,
    Validated,
)


class Answer(NamedTuple):
    """`tone` is ``yes``, ``no`` or ``untested``; `points` are paragraphs under their headings.

    Each analysis adds a point to the first screen. As `Folded` text, it shows there as one
    sentence, and a reader can open the rest.
    """

    tone: str
    headline: str
    points: dict[str, str]


def answer(results: Results) -> Answer:
    """Say how well, how sure, on whom and against what.

    Parameters
    ----------
    results
        An analysis of one target and model, or an applied model.

    Returns
    -------
    Answer
        The verdict, and those points on which there is something to say.
    """
    if isinstance(results.findings, Normed):
        return Answer(*norms_verdict(results), norms_points(results))
    if isinstance(results.findings, Contrasted):
        points = effects_points(results) | norms_point(results) | {"On whom": _on_whom(results)}
        return Answer(*effects_verdict(results), points | {"Limits": _limits_of_effects(results)})
    if not isinstance(results.findings, Scored):
        return _unscored(results)
    points = {
        "How well": _how_well(results),
        "How sure": _how_sure(results),
        "On whom": _on_whom(results),
        "Against what": _against_what(results),
        **(effects_points(results) or {"Where": _where(results)}),
        **norms_point(results),
        "Limits": _limits(results),
    }
    if results.observed is None or results.is_training_sample:
        points |= {"How sure": "", "Against what": ""}
    tone, headline = verdict(results)
    if results.table(tables.Everyone):
        points = {"The others": others_point(results)} | points
        if compared := gap_verdict(results):
            points, (tone, headline) = {"The model": headline} | points, compared
    return Answer(tone, headline, {name: text for name, text in points.items() if text})


def _unscored(results: Results) -> Answer:
    applied, points = results.applied, {"Limits": _limits(results)}
    if applied.is_training_sample:
        headline = "These are the people that the model was fitted to, so nobody is scored."
        return Answer("untested", headline, points)
    if applied.n_withheld == applied.n_people:
        headline = "These scans lie far outside the model's training data, so none is predicted."
        return Answer("untested", headline, points)
    needed = series([applied.target, *results.modelled("covariates", "confounds")])
    unknown = (
        f"Unknown: nobody here who is new to the model has a value of {needed} to score against. "
        "These are research predictions, and no diagnosis."
    )
    n_predicted = applied.n_people - applied.n_withheld
    headline = f"A saved model predicted {results.target} for {people(n_predicted)}."
    return Answer("untested", headline, {"How well": unknown} | points)


def verdict(results: Results) -> tuple[str, str]:
    """Give the tone and the headline."""
    target, observed, p = results.target, results.observed, results.scored.p_corrected
    if observed is None:
        is_empty = results.share_empty == 1
        why = "No model made a prediction" if is_empty else "Too few people or classes"
        return "untested", f"{why}, so there is no {results.main_in_sentence} for {target}."
    score = f"{results.main_in_sentence} {observed:z.2f}"
    if results.is_training_sample:
        return "untested", (
            f"These are the scans that the model was fitted to, so its {score} does not show "
            f"that it predicts {target}."
        )
    if results.is_protocol:
        accuracy = words.percent(results.scored.scores["accuracy"])
        return "untested", (
            f"The published protocol predicts {target} with accuracy {accuracy}. It includes no "
            "test against chance."
        )
    beyond = f", beyond {results.beyond}" if results.beyond else ""
    if p is None:
        scored = f"The model of {target} scores {score}{beyond}"
        return "untested", f"{scored}, not tested against chance."
    evidence = f"({score}, {'corrected ' if results.n_compared else ''}p = {number(p)})"
    if p > LEVEL and _least_p(results) > LEVEL:
        return "untested", (
            f"Too few shuffles were run to tell whether {target} is predicted better than chance "
            f"{evidence}."
        )
    if p > LEVEL:
        beyond = f", beyond {series(results.background)}" if results.background else ""
        return "no", (
            f"No evidence that the {results.predictors} predict {target} better than "
            f"chance{beyond} {evidence}."
        )
    if observed <= results.chance:
        return "no", (
            f"The model beats shuffled labels, yet predicts {target} no better than "
            f"{'guessing' if results.levels else 'the mean does'} {evidence}."
        )
    subject = f"The {results.predictors} predict"
    if results.is_applied:
        subject = "The saved model predicts"
    if covariates := series(results.modelled("covariates")):
        subject = "The saved model predicts" if results.is_applied else "The model predicts"
        covariates = f", and the {results.predictors} add to {covariates}"
    return "yes", f"{subject} {target} better than chance{beyond}{covariates} {evidence}."


def _map_caveat(results: Results) -> str:
    """Say what the analysed map cannot show."""
    kinds = [each.map_kind for each in results.run.features.each.values() if each.map_kind]
    return sentences(
        *dict.fromkeys(maps.caveat(kind.map, kind.bias_correction) for kind in kinds),
        any(kind.relative for kind in kinds)
        and "Values are relative to each person's median, which hides a change everywhere.",
    )


def _least_p(results: Results) -> float:
    return (results.n_compared or 1) / (results.scored.n_permutations + 1)


def _quote(scored: Scored, name: str) -> str:
    """Give a score with its interval."""
    value = words.score(name, scored.scores.get(name))
    ends = words.interval(name, scored.intervals.get(name))
    return f"{value} (95% CI {ends})" if ends else value


def _how_well(results: Results) -> str:
    levels, scores, quote = results.levels, results.scored.scores, partial(_quote, results.scored)
    whom = "In this cohort" if results.is_applied else "In people held out of training"
    removed = results.beyond
    if not levels:
        start = f"{whom}, prediction R² was {quote('r2')}"
        error = f"{quote('mae')} in the units of {results.scored.target}"
        if not removed:
            return f"{start}, and the mean absolute error {error}."
        return Folded(
            f"{start}.",
            f"That is the share that the model explains of the variance which is left after "
            f"{removed}. With {removed} added back, the mean absolute error was {error}.",
        )
    if scores["accuracy"] is None:
        return ""
    overall = "accuracy" if results.is_protocol or scores["auc"] is None else "balanced_accuracy"
    shares = {name: words.percent(scores[name]) for name in ("sensitivity", "specificity")}
    # Effects that were learnt from other people, or from one class, may leave something behind.
    is_learnt_from_all = not (results.is_applied or results.settings.site_reference)
    return Folded(
        f"{whom}, {SCORES[overall].lower()} was {quote(overall)}"
        + (f" and AUC {quote('auc')}." if scores["auc"] is not None else "."),
        len(levels) == 2
        and words.ABSENT not in shares.values()
        and f"For detecting “{levels[1]}”, sensitivity was {shares['sensitivity']} and specificity "
        f"{shares['specificity']}.",
        removed
        and is_learnt_from_all
        and f"These scores take no credit for what can be told from {removed}.",
    )


def _how_sure(results: Results) -> str:
    summary = results.scored
    if results.is_protocol:
        protocol = results.fitted.protocol
        accuracy = protocol.permuted_accuracy if protocol else None
        return Folded(
            "There is no p value.",
            accuracy is not None
            and f"With labels shuffled inside each fold, accuracy was {words.percent(accuracy)}. "
            "That checks the procedure for bias; it does not show how far a study of pure noise "
            "can stray from 50%.",
            "The default analysis includes a permutation test.",
        )
    if (p := summary.p_value) is None or summary.p_corrected is None:
        return "No permutation test was run, so this score may be chance."
    n = summary.n_permutations
    n_as_good = round(p * (n + 1)) - 1
    lead = sentences(
        f"{n_as_good:,}" if n_as_good else "None",
        f"of {count(n, 'shuffle')} of the labels did at least as",
        f"well: p = {number(p)}{'' if n_as_good else ', the least that so many can give'}.",
        results.n_compared
        and f"Corrected for the {results.n_compared} results of this run, "
        f"p = {number(summary.p_corrected)}.",
        _least_p(results) > LEVEL and f"Without more shuffles, p can never reach {LEVEL}.",
    )
    return Folded(
        lead,
        summary.null and f"Shuffles scored {summary.null.mean:z.2f} on average.",
        summary.p_corrected > LEVEL >= _least_p(results)
        and "That does not show that there is nothing to find.",
    )


def _on_whom(results: Results) -> str:
    summary, n_start = results.prediction, results.run.flow[0].n_people
    n = summary.n_people
    cohort = [words.cohort(n, summary.class_sizes)]
    if summary.n_scans != n:
        cohort.append(f"with {summary.n_scans:,} scans")
    if summary.n_families < n:
        cohort.append(f"in {count(summary.n_families, 'family', 'families')}")
    if summary.n_sites > 1:
        cohort.append(f"from {summary.n_sites} sites")
    unscored = isinstance(summary, Applied) and sentences(
        summary.n_scored < n and f"Only {summary.n_scored:,} could be scored.",
        summary.n_in_training
        and f"The model was fitted to {summary.n_in_training:,} of them or to their relatives, "
        "and those are not scored.",
        summary.n_withheld
        and f"No prediction is given for {summary.n_withheld:,} whose scans lie far outside the "
        "training data.",
    )
    others = summary.others if isinstance(summary, Fitted) else None
    n_lost = n_start - n - (others.n_people if others else 0)
    left_out = n_lost > 0 and f"Left out: {n_lost:,} of {n_start:,}."
    return sentences(f"{', '.join(cohort)}.", unscored, left_out)


def _against_what(results: Results) -> str:
    if levels := results.levels:
        sizes = results.scored.class_sizes
        if isinstance(results.findings, Validated):
            sizes = results.findings.scored_class_sizes or sizes
        commonest = max(sizes, key=sizes.__getitem__)
        chance = (
            f"Guessing gives AUC 0.50 and balanced accuracy {words.percent(1 / len(levels))}; "
            f"always answering “{commonest}” gives accuracy "
            f"{words.percent(sizes[commonest] / sum(sizes.values()))}."
        )
    elif results.beyond:
        chance = f"The R² beyond {results.beyond} is 0 for a model that knows nothing else."
    else:
        whose = "this cohort's own" if results.is_applied else "the training set's"
        chance = f"Predicting {whose} mean for everyone gives R² = 0."
    gain = _gain_over_background(results)
    return Folded(gain, chance) if gain else chance


def _gain_over_background(results: Results) -> str:
    units = results.predictors
    if not (table := results.baselines):
        covariates = series(results.varying("covariates"))
        return covariates and (
            f"The model may also use {covariates}, so its score is not that of the {units} alone."
        )
    alone, both = (list(table.model).index(kind) for kind in ("confounds-only", "combined"))
    change = words.signed(table.difference[both])
    low, high = table.difference_low[both], table.difference_high[both]
    if words.has_width((low, high)):
        change += f" (95% CI {words.signed(low)} to {words.signed(high)})"
        change += ", so no gain is shown" if low <= 0 else ""
    return sentences(
        "Against the training mean, a" if results.has_curves and not results.levels else "A",
        f"model of {series(results.background)} alone scores {words.decimal(table.score[alone])};",
        f"adding the {units} changes that by {change}.",
    )


def _where(results: Results) -> str:
    if not (table := results.table(tables.Features)):
        return ""
    if protocol := results.fitted.protocol:
        return (
            f"{count(len(protocol.retained), 'variable')} passed the protocol's cut-off for "
            "selection frequency. That replicates the paper's rule and is not a test: pure noise "
            "often passes it."
        )
    p_values = table.p_fwer
    if not (n_tested := sum(map(words.is_known, p_values))):
        return f"No {results.unit} was tested by permutation."
    found = table.lowest(p_values, int((p_values <= LEVEL).sum())).name.tolist()
    # These p values are corrected for the number of targets, and not of models.
    if not found and results.n_corrected / (results.scored.n_permutations + 1) > LEVEL:
        return f"Too few shuffles were run to single out any {results.unit}."
    if not found:
        return f"No single {results.unit}, of {n_tested:,} tested, has a family-wise p ≤ {LEVEL}."
    return Folded(
        f"{len(found)} of {count(n_tested, results.unit)} "
        f"{'has' if len(found) == 1 else 'have'} a family-wise p ≤ {LEVEL}.",
        those_that_pass(results, found),
    )


def _limits_of_effects(results: Results) -> str:
    return sentences(
        "Each question is corrected on its own, and the strongest of many effects tends to be",
        "overestimated. Nothing was predicted, so this does not show that one person can be told",
        "from another.",
        not results.background and "No confound or site effect was allowed for.",
        _map_caveat(results),
    )


def _limits(results: Results) -> str:
    if results.is_training_sample:
        scope = "Scores on training data are far too good. Apply the model to other people."
    elif results.is_applied:
        unseen = "other scans of them, or their relatives,"
        if not results.applied.recognises_training_scans:
            unseen = "they or their relatives"
        scope = (
            f"The model was fitted to {people(results.applied.n_training_people)}. It cannot tell "
            f"whether {unseen} are in this cohort. This is an external test only if none are."
        )
        if results.applied.is_calibrated:
            scope += " For people or scanners unlike its own, it may be too sure of a prediction."
    else:
        scope = "This is cross-validation within one study, with no test on an independent cohort."
    is_adjusted = results.is_applied or results.removed_in_training
    return sentences(
        scope,
        not is_adjusted and "No confound or site effect was removed.",
        results.scores_unadjusted_sites
        and "A site that training did not see is not adjusted, so the score includes differences "
        "between sites.",
        results.background
        and not (results.has_curves or results.is_protocol)
        and "The release that made this result allowed only for straight-line effects of "
        "confounds, which could give false findings. Run the analysis again before you publish it.",
        results.share_empty
        and f"{words.percent(results.share_empty)} of the models selected no variable"
        + ("; their folds are not scored." if results.is_protocol else "."),
        _map_caveat(results),
    )
