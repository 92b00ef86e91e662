"""The part of the methods text that covers the linear models of regions."""

import numpy as np

from bids_myelin.messages import count, series
from bids_myelin.report import words
from bids_myelin.report.results import Results
from bids_myelin.report.text.data_methods import describe_parcel_qa
from bids_myelin.report.text.effect_maps import describe_spins, describe_vertices
from bids_myelin.report.text.references import Citations
from bids_myelin.report.words import sentences
from bids_myelin.results import tables
from bids_myelin.results.findings import Contrasted

_TESTS = {
    "Welch's t": "Welch's t test",
    "robust t": "regression with robust standard errors",
    "robust F": "an F test that allows for unequal variances",
    "clustered t": "regression with standard errors clustered by family",
    "clustered F": "regression with standard errors clustered by family",
    "chi-square": "Pearson's chi-square test",
    "Fisher's exact": "Fisher's exact test",
    "Fisher's, simulated": "Fisher's test on 9,999 random tables",
}


def describe_effects(results: Results, cite: Citations) -> list[str]:
    """Give a paragraph on the main model and its tests, and one on the further questions."""
    further = (_scales(results, cite), _pairs(results), _bends(results), _by(results, cite))
    return [
        sentences(_table_one(results), _model(results, cite), _tests(results, cite)),
        sentences(*further, _thickness(results), _symptoms(results)),
        sentences(describe_vertices(results, cite), describe_spins(results, cite)),
    ]


def restrictions(results: Results) -> str:
    """Say, in brackets, between whom the shuffles moved the target."""
    strata = series(results.varying("confounds", "covariates"))
    applies = {
        "between whole families": results.independent == "families",
        "between each person's visits": results.differences and results.contrasts.is_paired,
        "within site": results.prediction.n_sites > 1,
        f"within strata of {strata}": bool(strata),
    }
    limits = series(limit for limit in applies if applies[limit])
    return f" ({limits})" if limits else ""


def standard_errors(results: Results) -> str:
    """Describe the terms that the data called for, and the standard errors."""
    summary = results.tested
    terms = [
        f"a curve in {names[0]}" if len(names) == 1 else " by ".join(names)
        for names in summary.curves_and_interactions
    ]
    is_clustered = summary.n_families < summary.n_scans
    clusters = f", clustered by {results.independent}" if is_clustered else ""
    return sentences(
        terms and f"For the target, forward selection added terms for {series(terms)}.",
        f"Standard errors allowed for unequal variances (Bell and McCaffrey's{clusters}), with",
        "Satterthwaite's degrees of freedom.",
    )


def _table_one(results: Results) -> str:
    used = dict.fromkeys(_TESTS[test] for test in results.needed(tables.Table1).test if test)
    if not used:
        return ""
    summary = results.prediction
    once = ", with each person at their first scan" if summary.n_scans > summary.n_people else ""
    return f"Characteristics were tested against {results.target} by {series(used)}{once}."


def _model(results: Results, cite: Citations) -> str:
    summary, unit = results.prediction, results.unit
    adjusted = f", adjusted for {series(results.background)}" if results.background else ""
    is_alone = isinstance(summary, Contrasted)
    sample = f" in {words.cohort(summary.n_people, summary.class_sizes)}" if is_alone else ""
    table = results.needed(tables.GroupDifferences)
    if not results.levels:
        size = "Effects are given as partial correlations, with intervals on Fisher's scale."
    else:
        size = (
            "Cohen's d is the adjusted difference over the model's residual SD, with an interval "
            "from the noncentral t distribution."
        )
    return sentences(
        is_alone and describe_parcel_qa(results, cite, "Beforehand"),
        f"A linear model related each {unit} to {results.target}{sample}{adjusted}.",
        summary.n_scans > summary.n_people
        and f"It took all {summary.n_scans:,} scans, weighted so that each person counted once.",
        results.contrasts.is_paired
        and f"It also held each person's mean of {results.target}, so that only change within "
        "people counted.",
        table.n.min() < summary.n_scans
        and f"Each model left out the scans that lacked its {unit}.",
        standard_errors(results),
        size,
        results.direction and f"Signed effects are {results.direction}.",
    )


def _tests(results: Results, cite: Citations) -> str:
    n, units = results.contrasts.n_permutations, results.unit
    n_unequal = results.tested.n_unequal_spread
    return sentences(
        f"The family-wise error rate over all {units}s was controlled by the step-down method "
        f"{cite('westfall1993')}, on {count(n, 'permutation')}{restrictions(results)} of what the "
        f"other variables left of the tested term {cite('winkler2014')}."
        if n
        else "No permutations were run, so the family-wise error rate was not controlled.",
        n_unequal
        and f"The spread of {count(n_unequal, results.unit)} varied with the target, and was moved "
        "with it.",
        n
        and "A p value was raised to the share of permuted p values as small, if that was larger.",
        f"The false discovery rate was controlled over all {units}s that passed quality checks.",
        results.bonferroni and f"Both took {results.bonferroni}.",
        n
        and "The smallest detectable effect has 80% power at the permutations' family-wise "
        "threshold.",
    )


def _scales(results: Results, cite: Citations) -> str:
    if not (table := results.table(tables.Networks)):
        return ""
    n_networks, n_cortices = (int((table.scale == each).sum()) for each in ("network", "cortex"))
    parts = [
        "whole" in table.scale and "the whole cortex",
        n_networks and f"{count(n_networks, 'resting-state network')} {cite('yeo2011')}",
        n_cortices and f"{count(n_cortices, 'cortex', 'cortices')} {cite('glasser2016')}",
    ]
    return (
        f"The same model was fitted to the area-weighted means of the parcels in "
        f"{series(part for part in parts if isinstance(part, str))}, with each parcel in the "
        f"network and cortex that held most of it. These {table.n_rows} broad regions were "
        "corrected together, and apart from the parcels."
    )


def _pairs(results: Results) -> str:
    if not (table := results.table(tables.Pairs)):
        return ""
    return (
        f"Each of the {len(set(table.contrast))} pairs of classes was contrasted within that "
        "model, with permutations between those two classes, and correction over all pairs."
    )


def _bends(results: Results) -> str:
    if not results.table(tables.Bends):
        return ""
    return (
        f"To test for a bend, a natural cubic spline in {results.target}, with knots at its 10th, "
        "50th and 90th percentiles, was compared with the straight line. Any values outside "
        "Tukey's fences had slopes of their own in both."
    )


def _by(results: Results, cite: Citations) -> str:
    if not (table := results.table(tables.Interactions)):
        return ""
    by, within = results.settings.by, series(results.contrasts.within_people)
    others = series(name for name in results.background if name != by)
    n = int(np.nanmax(table.n))
    whom = f", in {n:,} of the scans" if n < results.prediction.n_scans else ""
    return sentences(
        f"A further model tested the interaction of {results.target} with {by}, beside the effects",
        f"of both{whom}.",
        others and f"It also allowed for their products with {others} {cite('keller2014')}.",
        within
        and f"In the interaction, {within} was measured from each person's own mean, so that only "
        "change within people counted, and permutations moved whole people.",
    )


def _thickness(results: Results) -> str:
    if not results.table(tables.BeyondThickness):
        return ""
    return (
        "The main model was also fitted with each region's own cortical thickness as a further "
        "covariate, in the scans that had it."
    )


def _symptoms(results: Results) -> str:
    if not (table := results.table(tables.Symptoms)):
        return ""
    classes = [each.removesuffix(" only") for each in dict.fromkeys(table.sample)]
    whom = f" within {series(classes)}" if results.levels else ""
    return (
        f"Each region was related to {series(dict.fromkeys(table.variable))}{whom}, with the same "
        "adjustment, in those who had the score, and with correction over all scores and regions."
    )
