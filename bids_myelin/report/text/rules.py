"""What a run did, and did not do, for each of the ten rules of Scheinost et al. 2019."""

from collections.abc import Sequence
from typing import NamedTuple

from bids_myelin.messages import count, series
from bids_myelin.report.results import Results
from bids_myelin.report.text.methods import outer_folds
from bids_myelin.report.text.norms import reference_group
from bids_myelin.report.words import people, sentences
from bids_myelin.results import tables
from bids_myelin.results.findings import Fitted, Scored

DONE, PARTLY, NOT_DONE, NOT_APPLICABLE = "Done", "Partly", "Not done", "Does not apply"


class Check(NamedTuple):
    """One rule's standing."""

    status: str
    did: str = ""
    did_not: str = ""


_EACH_PERSON = (
    "A prediction says how sure it is, where known, and none is made far from the training data."
)
_ON_TRAINING_DATA = Check(NOT_DONE, "", "The model was scored on the scans that it was fitted to.")


def checklist(results: Results) -> dict[str, Check]:
    """Check the rules in the paper's order.

    Parameters
    ----------
    results
        Any result. One without a score or norms has nothing to check.

    Returns
    -------
    dict
        Each rule's standing, by the rule in short.
    """
    rules = {
        "Predict out of sample": _out_of_sample,
        "Keep training and test data independent": _independence,
        "Cross-validate": _cross_validation,
        "Share models, and validate externally": _external,
        "Choose fitting scores, and test them": _significance,
        "Mind the sample": _sample,
        "Nest or correct for several models": _multiplicity,
        "Check what is being predicted": _confounds,
        "Do not expect one model to fit all": _subgroups,
        "Keep the model interpretable": _interpretation,
    }
    parts = {}
    if isinstance(results.findings, Scored) and results.observed is not None:
        parts["Prediction"] = [check(results) for check in rules.values()]
    if results.norms:
        parts["Norms"] = _of_norms(results)
    by_rule = zip(rules, zip(*parts.values(), strict=True), strict=False)
    return {rule: _together(list(parts), checks) for rule, checks in by_rule}


def _together(parts: Sequence[str], checks: Sequence[Check]) -> Check:
    """Give one rule's standing in a run whose parts may each have their own."""

    def by_part(texts: Sequence[str]) -> str:
        named = (text and f"{part}: {text}" for part, text in zip(parts, texts, strict=True))
        return texts[0] if len(set(texts)) == 1 else sentences(*named)

    statuses, did, did_not = zip(*checks, strict=True)
    status, *others = set(statuses) - {NOT_APPLICABLE} or {NOT_APPLICABLE}
    return Check(PARTLY if others else status, by_part(did), by_part(did_not))


def _of_norms(results: Results) -> list[Check]:
    """Check the same rules for norms, which predict each region from the confounds."""
    norms, has_reference = results.normed, bool(reference_group(results.normed))
    is_tested = any(group.p_value is not None for group in norms.groups)
    allowed_for = series([*norms.confounds, *(["site"] if norms.n_sites > 1 else [])])
    strangers = norms.is_applied and "Other scans of the reference people could not be recognised."
    relatives = (
        not results.settings.family and "No families were known, so any relatives may be split."
    )
    external = Check(
        PARTLY, "norms.json holds the norms, ready to share.", "No other cohort was scored."
    )
    if norms.is_applied:
        external = Check(DONE if has_reference else PARTLY, "Saved norms scored this cohort.")
    return [
        Check(PARTLY, "", "Some of these scans are those that the norms were fitted to.")
        if results.needed(tables.DeviatingPeople).in_training.any()
        else Check(DONE, "People were scored by norms that were not fitted to them."),
        Check(
            PARTLY if norms.is_applied else DONE,
            "Curves, sites, spreads and shapes were learnt without the values that they scored.",
            sentences(strangers, relatives),
        ),
        Check(DONE, f"By {norms.n_folds}-fold cross-validation of the reference people.")
        if has_reference
        else Check(NOT_APPLICABLE, "Nothing was fitted."),
        external,
        Check(
            DONE if is_tested else PARTLY,
            "R², MSLL and the share of extreme values are given for held-out people.",
            "" if is_tested else "No group was tested against the reference people.",
        )
        if has_reference
        else Check(NOT_DONE, "", "There were no reference people to check the norms on."),
        Check(
            PARTLY,
            f"The norms rest on {people(norms.n_reference)}. Nobody beyond their range was scored.",
            "Whether they represent a population was not checked.",
        ),
        Check(
            DONE,
            "Nothing was tuned on held-out people. Any tests are corrected for regions and groups.",
            "One person's z scores are not corrected for their number.",
        ),
        Check(DONE, f"The norms allow for {allowed_for}.", "Other confounds were not examined.")
        if allowed_for
        else Check(NOT_DONE, "", "No confound or site was allowed for."),
        Check(DONE, "Each person has their own map, and no shared pattern is assumed."),
        Check(DONE, "Centile curves and maps are given.", "A deviation shows no cause."),
    ]


def _out_of_sample(results: Results) -> Check:
    if results.is_training_sample:
        return _ON_TRAINING_DATA
    if results.is_applied:
        did = "A saved model predicted this cohort without being refitted."
        if not results.applied.is_calibrated:
            return Check(DONE, did, "The model is too old to say how sure each prediction is.")
        return Check(DONE, f"{did} {_EACH_PERSON}")
    others = results.fitted.others and (
        f"Those who trained no model were predicted in just the same way. {_EACH_PERSON}"
    )
    did = "Every score comes from people whom the model was not fitted to."
    return Check(DONE, sentences(did, others))


def _independence(results: Results) -> Check:
    settings = results.settings
    centred = settings.unseen_site == "center" and (
        "Unseen sites were centred on their own mean, which uses the test rows' features."
    )
    if results.is_training_sample:
        return _ON_TRAINING_DATA
    if results.is_applied:
        did, overlap = "Every fitted step came from the model.", "Overlap with the training sample"
        if results.applied.recognises_training_scans:
            did += " Scans that it was fitted to were sought by their values, and not scored."
            overlap = "The presence of other scans of the training people"
        return Check(PARTLY, did, sentences(f"{overlap} could not be checked.", centred))
    relatives = not settings.family and "No families were known, so any relatives may be split."
    if results.is_protocol:
        return Check(
            PARTLY,
            "Selection, tuning and the classifier saw only training people.",
            sentences(f"Outlier {results.unit}s were found on everyone, as published.", relatives),
        )
    who = "person or family" if settings.family else "person"
    return Check(
        PARTLY if centred else DONE,
        "Preprocessing, tuning and fitting were learnt inside each training set. "
        f"No {who} was split between training and test.",
        sentences(centred, relatives),
    )


def _cross_validation(results: Results) -> Check:
    if results.is_applied:
        return Check(NOT_APPLICABLE, "Nothing was fitted.")
    mixes_sites = results.fitted.n_sites > 1 and results.settings.cv != "leave-site-out"
    did_not = "No site was held out whole." if mixes_sites else ""
    return Check(DONE, f"By {outer_folds(results)}.", did_not)


def _external(results: Results) -> Check:
    if results.is_training_sample:
        return _ON_TRAINING_DATA
    if results.is_applied:
        did = f"A model of {people(results.applied.n_training_people)} was scored on this cohort."
        return Check(DONE, did, "Whether the cohort was collected independently is for you to say.")
    not_validated = "No independent cohort was tested."
    if not (results.folder / "model.json").exists():
        return Check(NOT_DONE, "", f"No model was saved. {not_validated}")
    return Check(PARTLY, "model.json holds the fitted model, ready to share.", not_validated)


def _significance(results: Results) -> Check:
    summary = results.scored
    scores = (
        "Accuracy per class, AUC and calibration" if results.levels else "Prediction R² and errors"
    )
    if summary.p_value is None:
        why = "The protocol has no" if results.is_protocol else "There was no"
        return Check(PARTLY, f"{scores} are given.", f"{why} test against chance.")
    n = summary.n_permutations
    return Check(
        DONE if n >= 19 else PARTLY,
        f"{scores} are given, and {results.main_in_sentence} was tested by "
        f"{count(n, 'permutation')}.",
        "With under 1,000 permutations, the p value is coarse." if n < 1000 else "",
    )


def _sample(results: Results) -> Check:
    summary, has_curve = results.scored, bool(results.table(tables.LearningCurve))
    size = people(summary.n_people)
    if sizes := summary.class_sizes.values():
        size += f"; the smallest class has {min(sizes):,}, and balanced accuracy is given"
    elif isinstance(summary, Fitted) and summary.distribution:
        size += "; the target's skew was checked"
    return Check(
        DONE if has_curve else PARTLY,
        sentences(f"{size}.", has_curve and "A learning curve shows the effect of sample size."),
        sentences(
            not has_curve and "There is no learning curve.",
            "Whether the sample represents a population was not checked.",
        ),
    )


def _multiplicity(results: Results) -> Check:
    other_runs = "Other runs on these people are not corrected for."
    if results.is_applied:
        return Check(DONE, "One fixed model was scored.", other_runs)
    nested = "Whatever was tuned or chosen was chosen inside the training sets."
    corrected = results.n_compared and results.fitted.p_value is not None
    holm = corrected and f"P values are corrected for this run's {results.n_compared} results."
    gains = results.table(tables.Gains) and (
        f"The measures ({series(results.settings.compared_measures)}) were compared on the same "
        "people and folds, and all of their results are given."
    )
    return Check(DONE, sentences(nested, holm, gains), other_runs)


def _confounds(results: Results) -> Check:
    check = _background(results)
    if results.levels or not results.table(tables.Everyone):
        return check
    corrected = f"The gap was corrected for {results.target} itself, with training people alone."
    status = PARTLY if check.status == NOT_DONE else check.status
    return check._replace(status=status, did=sentences(check.did, corrected))


def _background(results: Results) -> Check:
    background = series(results.background)
    if not background and results.is_applied:
        return Check(NOT_DONE, "", "No confound or site was examined in this cohort.")
    if not background:
        return Check(NOT_DONE, "", "No confound or site that varies was named.")
    no_baseline = f"No model of {background} alone was fitted for comparison."
    if results.is_applied:
        own = series(results.varying("covariates", "confounds"))
        did = sentences(
            own and f"The model's own handling of {own} was applied.",
            results.varying("site") and "Scores are also given within each site.",
        )
        return Check(PARTLY, did, no_baseline)
    related = f"Ties of {background} to the target and the predictions are given."
    if not results.baselines:
        return Check(PARTLY, related, f"Nothing was removed. {no_baseline}")
    removed = series(results.removed_in_training)
    return Check(
        DONE if removed else PARTLY,
        sentences(
            removed and f"Removed in each training set: {removed}.",
            related,
            "A model of these alone is the baseline.",
        ),
        sentences(not removed and "Nothing was removed.", "Other confounds were not examined."),
    )


def _subgroups(results: Results) -> Check:
    if not (table := results.table(tables.Subgroups)):
        return Check(NOT_DONE, "", "No subgroup was scored.")
    variables = series(dict.fromkeys(table.variable))
    return Check(DONE, f"Scores are given by {variables}.", "No model was fitted per subgroup.")


def _interpretation(results: Results) -> Check:
    if results.is_applied:
        return Check(NOT_APPLICABLE, "See the report of the run that fitted the model.")
    if results.share_empty == 1:
        return Check(NOT_APPLICABLE, "No model selected a variable.")
    did = (
        "Patterns and selection frequencies are given" if results.selects else "Patterns are given"
    )
    if results.is_protocol or not results.scored.n_permutations:
        return Check(PARTLY, f"{did}.", f"No {results.unit} has a permutation p value.")
    return Check(DONE, f"{did}, with corrected p values.", "They show association, not cause.")
