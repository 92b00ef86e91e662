"""The methods text, written from the settings that ran."""

from typing import NamedTuple

from bids_myelin.messages import count, series
from bids_myelin.predict.models import MODELS
from bids_myelin.predict.settings import MOST_COMPONENTS
from bids_myelin.report import words
from bids_myelin.report.results import Results
from bids_myelin.report.text.comparison_methods import describe_comparison, merged
from bids_myelin.report.text.data_methods import describe_data, describe_parcel_qa, describe_quality
from bids_myelin.report.text.effects_methods import describe_effects, restrictions, standard_errors
from bids_myelin.report.text.gaps import describe_others
from bids_myelin.report.text.measures import describe_gains
from bids_myelin.report.text.new_people import describe_calibration
from bids_myelin.report.text.norms import describe_norms
from bids_myelin.report.text.references import WORKS, Citations
from bids_myelin.report.words import sentences
from bids_myelin.results import tables
from bids_myelin.results.findings import Checked, Compared, Contrasted, Fitted, Validated

_BALANCE = {
    "threshold": "A class was called when its probability was highest relative to its share of "
    "the training set.",
    "none": "The most probable class was called.",
    "weights": "Classes were weighted equally in training.",
    "undersample": "Larger classes were undersampled in training.",
    "oversample": "Smaller classes were oversampled in training.",
}
_VERTICES = (
    "The predictors were all vertices of the cortex, except any that were constant or mostly "
    "missing in the training set. All permutations used the same folds."
)
_COMPONENTS = (
    f"The vertices then entered the model as the training set's principal components, at most "
    f"{MOST_COMPONENTS}, which kept their own variances."
)
_CURVES = (
    "Curves and interactions of the confounds and any site were removed too, as chosen in the "
    "training set by forward selection on the features and the target."
)
_TRANSFORMS = {"log": "logarithmic", "yeo-johnson": "Yeo-Johnson", "rank": "rank"}


class Methods(NamedTuple):
    """Paragraphs, and what they cite."""

    paragraphs: list[str]
    references: list[str]
    bibtex: str


def methods(results: Results) -> Methods:
    """Describe the data, their checks, and any tests of regions and prediction.

    Parameters
    ----------
    results
        Any result, or a comparison of several.

    Returns
    -------
    Methods
        Paragraphs to copy into a paper, with their references.
    """
    cite = Citations()
    if isinstance(results.findings, Compared):
        names = [row.name for row in results.findings.results]
        own = [_paragraphs(part, cite) for part in results.parts]
        paragraphs = [
            describe_comparison(results, names),
            *merged(dict(zip(names, own, strict=True))),
        ]
    else:
        paragraphs = _paragraphs(results, cite)
    return Methods(paragraphs, cite.references(), cite.bibtex())


def _paragraphs(results: Results, cite: Citations) -> list[str]:
    paragraphs = [sentences(describe_data(results, cite), describe_quality(results, cite))]
    if isinstance(results.findings, Checked):
        paragraphs.append(describe_parcel_qa(results, cite, "Over everyone who remained"))
    elif isinstance(results.findings, Contrasted):
        paragraphs += describe_effects(results, cite)
    elif results.is_applied:
        paragraphs.append(_applied(results))
    elif results.is_protocol:
        paragraphs.append(_protocol(results, cite))
    elif isinstance(results.findings, Fitted):
        paragraphs += describe_effects(results, cite) if results.differences else []
        paragraphs += [
            _prediction(results, cite),
            _inference(results, cite),
            describe_gains(results),
            describe_others(results, cite),
        ]
    paragraphs.append(describe_norms(results, cite))
    return list(filter(None, paragraphs))


def outer_folds(results: Results) -> str:
    """Name the outer cross-validation."""
    settings = results.settings
    times = f", repeated {settings.repeats} times" if (settings.repeats or 1) > 1 else ""
    kind = "unstratified" if results.predicts_from_vertices else "stratified"
    return {
        "kfold": f"{kind} {settings.folds}-fold cross-validation{times}",
        "split-half": f"{kind} split-half cross-validation{times}",
        "loo": f"leave-one-{'family-' if settings.family else ''}out cross-validation",
        "pairs": f"holding out each of the {results.fitted.models.n_fitted:,} pairs of one "
        "person from each class",
        "leave-site-out": "leave-one-site-out cross-validation",
    }[str(settings.cv)]


def _sample(results: Results) -> str:
    summary = results.prediction
    return f"{results.target} in {words.cohort(summary.n_people, summary.class_sizes)}"


def _candidates(results: Results) -> str:
    models, covariates = results.fitted.models, series(results.modelled("covariates"))
    said = [covariates and f"Candidate predictors also included {covariates}."]
    for role, fate in (("confounds", "was not removed"), ("covariates", "was not a predictor")):
        for name in results.varying(role):
            if n := models.n_without.get(name):
                some = f"{n:,} of the {models.n_fitted:,} training sets, so there"
                where = some if n < models.n_fitted else "every training set, so"
                said.append(f"Fewer than three people differed in {name} in {where} it {fate}.")
    return sentences(*said)


def _protocol(results: Results, cite: Citations) -> str:
    protocol = results.fitted.protocol
    return sentences(
        f"We predicted {_sample(results)} by the published protocol {cite('baranger2021')},",
        f"{outer_folds(results)}.",
        describe_parcel_qa(results, cite, "Before cross-validation"),
        _candidates(results),
        f"In each training set, a logistic elastic net {cite('zou2005')} with mixing 0.5 selected",
        "variables, at the penalty chosen by leave-one-out misclassification and the",
        "one-standard-error rule; linear discriminant analysis on those variables classified the",
        "held-out pair. Models that selected nothing made no prediction. Accuracy is the mean",
        "over people of each person's share of right predictions.",
        protocol
        and f"Training labels were shuffled {count(results.settings.permutations or 0, 'time')} in "
        f"each fold ({protocol.n_permuted_models:,} models), and variables were retained if "
        "selected more often than the shuffles' median plus 3.5 interquartile ranges "
        f"({protocol.cutoff:.2%}). This rule does not control false positives.",
        "No significance test of the prediction was made.",
        _intervals(results),
        _follow_ups(results),
    )


def _prediction(results: Results, cite: Citations) -> str:
    summary, settings, units = results.fitted, results.settings, results.predictors
    models = [_model(name, results, cite) for name in summary.models.candidates]
    confounds = series(results.modelled("confounds"))
    removed = series(results.removed_in_training)
    is_tuned = summary.models.candidates != ["cpm"]
    transform = not results.levels and _TRANSFORMS.get(settings.target_transform)
    return sentences(
        f"We predicted {_sample(results)}, by {outer_folds(results)}.",
        summary.n_scans > summary.n_people
        and f"They gave {summary.n_scans:,} scans; a person's scans stayed in one fold, "
        "and each person counted once.",
        settings.family and f"Families ({settings.family}) were never split.",
        _VERTICES
        if results.predicts_from_vertices
        else describe_parcel_qa(results, cite, "Within each training set"),
        "Variables were standardised, and any missing values filled, from the training set alone.",
        results.predicts_from_vertices and _COMPONENTS,
        _site(results),
        confounds
        and f"{'Effects' if results.has_curves else 'Linear effects'} of {confounds}, estimated "
        f"in the training set, were removed from the {units}.",
        confounds and results.has_curves and _CURVES,
        results.has_curves
        and removed
        and not results.levels
        and f"The model was fitted to what was left of the target after {removed}, "
        "and that part was added back to each prediction.",
        _candidates(results),
        transform
        and f"The target took a {transform} transform, fitted in the training set, and "
        "predictions were scored in its original units.",
        f"The model was {models[0]}."
        if len(models) == 1
        else f"An inner cross-validation chose among: {'; '.join(models)}.",
        is_tuned and len(results.levels) > 2 and "Penalised fits set each class against the rest.",
        is_tuned
        and f"Penalties were tuned by {_inner_folds(results)} nested in each training set "
        f"{cite('varoquaux2017')}.",
        results.levels and _BALANCE[settings.balance],
    )


def _inner_folds(results: Results) -> str:
    """Name the tuning, which has no more folds than a training set has families."""
    summary, asked = results.fitted, results.settings.inner_folds
    fewest = results.needed(tables.Folds).n_train.min() * summary.n_families / summary.n_people
    in_folds = f"{asked}-fold cross-validation"
    if fewest < asked:
        in_folds = f"cross-validation with up to {asked} folds"
    unit = "family" if results.independent == "families" else "person"
    ways = (
        f"leave-one-{unit}-out cross-validation"
        if name in MODELS and MODELS[name].leaves_one_out
        else in_folds
        for name in summary.models.candidates
    )
    return " or ".join(dict.fromkeys(ways))


def _model(name: str, results: Results, cite: Citations) -> str:
    text = MODELS[name].description if name in MODELS else ""
    family, l1_ratio = "logistic" if results.levels else "linear", results.settings.l1_ratio
    works = {key: cite(key) for key in WORKS if key in text}
    return text.format(family=family, l1_ratio=l1_ratio, unit=results.unit, **works) or name


def _site(results: Results) -> str:
    settings = results.settings
    if not results.removes_sites:
        return ""
    whom = f" ({settings.site_reference} only)" if settings.site_reference else ""
    unseen = "was centred on its own mean"
    if settings.unseen_site == "training":
        unseen = "was given no adjustment of its own"
    return sentences(
        "Site effects were removed with ComBat,"
        if settings.harmonize == "combat"
        else "Site means were removed,",
        f"as estimated in the training set{whom}.",
        (settings.cv == "leave-site-out" or settings.unseen_site == "center")
        and f"A site absent from training {unseen}.",
    )


def _main_score(results: Results) -> str:
    if not results.levels:
        reference = f"from {results.beyond} alone" if results.beyond else "the training mean"
        return f"prediction R², relative to predicting {reference}"
    if results.settings.cv == "loo":
        main = "AUC pooled over folds"
    elif all(map(words.is_known, results.needed(tables.Folds).numbers("auc"))):
        main = "mean AUC over folds"
    else:
        main = "mean AUC over folds (of those that held the classes compared)"
    return f"{main}, each class against the rest" if len(results.levels) > 2 else main


def _inference(results: Results, cite: Citations) -> str:
    summary, n = results.fitted, results.fitted.n_permutations
    bonferroni = results.bonferroni and f" and {results.bonferroni}"
    background = series(results.modelled("covariates", "confounds", "site"))
    return sentences(
        f"The main score was {_main_score(results)}.",
        f"It was tested by rerunning the whole procedure on {count(n, 'permutation')} of the "
        f"target{restrictions(results)}, with p = (b + 1) / (m + 1) for b of m permutations "
        "scoring as well."
        if n
        else "No permutation test was run.",
        summary.n_unequal_spread
        and f"The spread of {count(summary.n_unequal_spread, results.unit)} varied with the "
        "target, and was moved with it in each permutation.",
        n
        and summary.n_compared
        and f"P values were corrected for {summary.n_compared} results by Holm's method.",
        _intervals(results),
        n
        and not results.differences
        and f"Each {results.unit}'s linear association with the target was tested on the same "
        f"permutations, with step-down control of the family-wise error rate{bonferroni}.",
        summary.models.share_empty < 1
        and f"Models were interpreted by their activation patterns {cite('haufe2014')}.",
        results.baselines
        and background
        and f"Models of {background}, of the {results.predictors} and of both were "
        "compared on the same folds.",
        not results.differences and _follow_ups(results),
        f"The analysis was checked against ten rules for prediction {cite('scheinost2019')}.",
    )


def _intervals(results: Results) -> str:
    if not any(map(words.has_width, results.scored.intervals.values())):
        return ""
    widened = "" if results.is_applied else ", and are widened because folds share training data"
    return (
        f"Approximate 95% intervals come from {results.settings.bootstraps:,} bootstrap "
        f"resamples of {results.independent}, without refitting{widened}."
    )


def _follow_ups(results: Results) -> str:
    adjusted = f", adjusted for {series(results.background)}" if results.background else ""
    clinical = f" and to {series(results.settings.clinical)}" if results.settings.clinical else ""
    roles = ("covariates", "confounds", "clinical")
    return sentences(
        f"Linear models related each {results.unit} to the target{clinical}{adjusted}, with the",
        f"false discovery rate controlled over all {results.unit}s that passed quality checks.",
        any(column.n_missing for column in results.run.columns if column.role in roles)
        and "Each of these models left out anyone who lacked one of its variables.",
        _linear_model(results),
        results.direction and f"Signed effects are {results.direction}.",
    )


def _linear_model(results: Results) -> str:
    summary = results.fitted
    is_clustered = summary.n_families < summary.n_scans
    if not results.has_curves:
        jackknife = f"Their variances came from a jackknife over {results.independent}."
        return jackknife if is_clustered else ""
    return sentences(
        standard_errors(results),
        summary.n_permutations
        and "A p value was raised to the share of permuted p values as small, if that was larger.",
    )


def _applied(results: Results) -> str:
    summary = results.applied
    start = (
        f"A model fitted earlier to {words.people(summary.n_training_people)} was applied, "
        f"without refitting, to predict {_sample(results)}."
    )
    if results.predicts_from_vertices:
        start += " Its predictors were the vertices, with the smoothing that it had been fitted to."
    if results.is_training_sample:
        start += " These were the scans that it had been fitted to."
    elif n_familiar := summary.n_in_training:
        start += (
            f" Those it had been fitted to, and their relatives, were not scored ({n_familiar:,})."
        )
    if summary.is_calibrated:
        start += f" {describe_calibration(results)}"
    if summary.n_withheld:
        start += f" Predictions were withheld from {words.people(summary.n_withheld)}."
    centred = results.settings.unseen_site == "center" and (
        "Sites absent from training were centred on their own mean."
    )
    if not isinstance(summary, Validated):
        return sentences(start, centred, "Nothing could be scored.")
    if results.observed is None:
        too_few = f"There were too few people or classes to give {results.main_in_sentence}."
        return sentences(start, centred, too_few, _intervals(results))
    main = "AUC" if results.levels else "prediction R², relative to this cohort's own mean"
    if results.beyond and not results.levels:
        main = "prediction R², relative to a fit of this cohort's own sites and confounds"
    n = summary.n_permutations
    return sentences(
        start,
        centred,
        f"In the {words.people(summary.n_scored)} who could be scored, the main score was",
        f"{main}.",
        f"It was tested against {count(n, 'permutation')} of the target{restrictions(results)}, "
        "with the model held fixed."
        if n
        else "No permutation test was run.",
        _intervals(results),
    )
