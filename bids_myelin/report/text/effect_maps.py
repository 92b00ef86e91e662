"""What the tests of vertices and the comparisons of maps found, and how they were made."""

import numpy as np

from bids_myelin.messages import count
from bids_myelin.report.results import Results
from bids_myelin.report.text.references import Citations
from bids_myelin.report.words import EFFECT_NAMES, LEVEL, decimal, number, sentences, signs
from bids_myelin.results import tables

_QUESTIONS: dict[type[tables.Effects], str] = {
    tables.Pairs: "pairs of classes",
    tables.Bends: "bend",
    tables.Interactions: "interaction",
}


def main_clusters(results: Results) -> tables.Clusters | None:
    """Give the clusters of the target's own effect, the largest first."""
    table = results.table(tables.Clusters)
    own = table and table.take(table.table == tables.GroupDifferences.file)
    return own if own and own.n_rows else None


def clusters_found(results: Results) -> str:
    """Say what passed at the vertices, for a run that had enough shuffles."""
    if not (tests := results.contrasts.vertices):
        return ""
    said = f"None of {tests.n_tested:,} vertices has a family-wise p ≤ {LEVEL} by TFCE."
    if own := main_clusters(results):
        sign = "" if np.isnan(own.t[0]) else f"is {'positive' if own.t[0] > 0 else 'negative'} and "
        where = results.in_words(own.name[0])
        peak = where and f", with its peak in {where}: {own.name[0]}"
        said = sentences(
            f"{own.n_vertices.sum():,.0f} of {tests.n_tested:,} vertices, in",
            f"{count(own.n_rows, 'cluster')}, have a family-wise p ≤ {LEVEL} by TFCE.",
            f"The largest {sign}covers {number(own.area_mm2[0])} mm²{peak}",
            f"(p = {number(own.p_fwer[0])}).",
            sign and signs(own.contrast[0]),
        )
    every = results.table(tables.Clusters)
    counts = {
        each: int((every.table == kind.file).sum()) for kind, each in _QUESTIONS.items() if every
    }
    more = (
        f"The test of the {each} gives {count(n, 'cluster')}." for each, n in counts.items() if n
    )
    return sentences(said, *more)


def maps_alike(results: Results) -> str:
    """Say how the effect goes with the compared maps."""
    if not (table := results.table(tables.MapCorrelations)):
        return ""
    best = np.lexsort((-np.abs(table.r), table.p_fwer))[0]
    if np.isnan(table.r[best]):
        return "Too few regions have values to compare the effect with any map."
    quoted = f"r = {decimal(table.r[best])}; p = {number(table.p_fwer[best])}"
    n_found = int((table.p_fwer <= LEVEL).sum())
    if table.n_rows == 1:
        goes = "goes" if n_found else "cannot be said to go"
        return f"The effect's pattern {goes} with {table.map[best]} ({quoted})."
    return (
        f"The effect's pattern goes with {n_found or 'none'} of {table.n_rows} maps, at a "
        f"family-wise p ≤ {LEVEL}. The closest is {table.map[best]} ({quoted})."
    )


def describe_vertices(results: Results, cite: Citations) -> str:
    """Give the methods of the tests at each vertex."""
    if not (tests := results.contrasts.vertices):
        return ""
    further = [each for kind, each in _QUESTIONS.items() if results.table(kind)]
    return sentences(
        f"The parcels' model was also fitted at each of {tests.n_tested:,} vertices",
        f"({tests.area_mm2 / 100:,.0f} cm²).",
        further and f"So were those of the {' and the '.join(further)}, each corrected separately.",
        tests.smooth_fwhm_mm
        and f"The maps were first smoothed along the surface by a further {tests.smooth_fwhm_mm:g} "
        "mm FWHM.",
        tests.n_incomplete
        and f"At {tests.n_incomplete:,} vertices some scans had no value. They were left out of "
        "the estimates there, and counted as residuals of 0 in the permutations.",
        "Each statistic was converted to z, and enhanced by exact threshold-free cluster",
        f"enhancement {cite('smith2009')} with H = 2, E = 1 and the cohort's mean vertex areas",
        f"({tests.weights}).",
        results.contrasts.n_permutations
        and "Family-wise p values came from the largest score over both hemispheres and signs, "
        f"under the same permutations. Clusters are connected vertices with p ≤ {LEVEL}.",
        results.bonferroni and f"They took {results.bonferroni}.",
        tests.n_unequal_spread
        and f"The spread at {count(tests.n_unequal_spread, 'vertex', 'vertices')} varied with the "
        "target, and was moved with it.",
    )


def describe_spins(results: Results, cite: Citations) -> str:
    """Give the methods of the comparisons with other maps."""
    if not (table := results.table(tables.MapCorrelations)):
        return ""
    is_parcels = table.scale[0] == "parcel"
    return sentences(
        f"The map of {EFFECT_NAMES[table.effect[0]]} was compared with",
        f"{count(table.n_rows, 'other map')} by Pearson's correlation over",
        "parcels." if is_parcels else "vertices.",
        f"Two-sided p values came from {table.n_spins[0]:,.0f} rotations of the other map on the",
        f"sphere, mirrored between hemispheres {cite('alexanderbloch2018')}.",
        is_parcels and "Each rotated map was averaged in the parcels afresh.",
        "Whatever the medial wall was rotated onto was left out.",
        "Since noise has patterns of its own, the covariance of the effect's z with the map was",
        "also tested against as many permutations, and the larger p value was taken.",
        table.n_rows > 1 and "The p values were corrected over the maps by the step-down method.",
        results.bonferroni and f"They took {results.bonferroni}.",
    )
