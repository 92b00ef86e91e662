"""What a report says of norms: its answer, its methods, and its standing by the ten rules."""

import numpy as np

from bids_myelin.messages import count, series
from bids_myelin.report.results import Results
from bids_myelin.report.text.references import Citations
from bids_myelin.report.words import LEVEL, Folded, number, people, percent, sentences
from bids_myelin.results import tables
from bids_myelin.results.findings import Norms, NormsGroup

# Held-out reference people with a share of extremes outside this range do not fit their norms well.
_FITTING_SHARES = (0.035, 0.065)


def reference_group(norms: Norms) -> NormsGroup | None:
    """Give the reference people of this run, if it had any."""
    return next((group for group in norms.groups if group.is_reference), None)


def norms_verdict(results: Results) -> tuple[str, str]:
    """Give the tone and the one sentence: whether some group has more extreme values."""
    norms, reference = results.normed, reference_group(results.normed)
    tested = [group for group in norms.groups if group.p_value is not None]
    if not (tested and reference):
        share = np.nanmean(results.needed(tables.DeviatingPeople).share_extreme)
        found = f"In {people(norms.n_scored)}, {share:.1%} of values are extreme"
        return "untested", f"{found}, where the norms expect 5% on average."
    group = min(tested, key=lambda each: (not _has_excess(each), each.p_value))
    found = (
        f"{percent(group.share_extreme)} of values against {percent(reference.share_extreme)}, "
        f"p = {number(group.p_value)}"
    )
    if (group.p_value or 1) <= LEVEL:
        return (
            "yes",
            f"Extreme values are more common in {group.name} than in {reference.name} ({found}).",
        )
    if group.n_regions:
        where = count(group.n_regions, results.unit)
        return (
            "yes",
            f"Extreme values gather in {where} in {group.name}, though not overall ({found}).",
        )
    compared = f"{group.name} over {reference.name}"
    return "no", f"There is no clear excess of extreme values in {compared} ({found})."


def _has_excess(group: NormsGroup) -> bool:
    return (group.p_value or 1) <= LEVEL or group.n_regions > 0


def norms_points(results: Results) -> dict[str, str]:
    """Say where extremes gather, how well the norms fit, and whom they cover."""
    points = {
        "Where": _where(results),
        "How well": _how_well(results),
        "On whom": _on_whom(results),
    }
    limits = (
        f"One in twenty {results.unit}s is extreme in a typical healthy person, so an extreme "
        "value alone shows no illness. Motion and failed processing give extreme values too. These "
        "are research scores, and no diagnosis."
    )
    return {name: text for name, text in points.items() if text} | {"Limits": limits}


def norms_point(results: Results) -> dict[str, str]:
    """Sum the norms up in the report on a target, if the run had any."""
    if not results.norms:
        return {}
    return {
        "Against the norms": Folded(
            norms_verdict(results)[1], _where(results), _how_well(results), _on_whom(results)
        )
    }


def _where(results: Results) -> str:
    said = []
    for group in results.normed.groups:
        if group.p_value is None:
            continue
        table = results.needed(tables.Extremes)
        own = table.take(table.group == group.name)
        top = own.take(own.strongest()[:1])
        is_low = (top.p_low[0], -top.share_low[0]) <= (top.p_high[0], -top.share_high[0])
        side, share = ("low", top.share_low[0]) if is_low else ("high", top.share_high[0])
        said.append(
            f"In {group.name}, {count(group.n_regions, results.unit)} had an excess after "
            f"correction, led by {results.named(top.name[0])}, "
            f"where {share:.0%} were extremely {side}."
            if group.n_regions
            else f"In {group.name}, no single {results.unit} had an excess after correction."
        )
    return sentences(*said)


def _how_well(results: Results) -> str:
    if not (reference := reference_group(results.normed)):
        return "Unknown here, since this run had no reference people to check the norms on."
    low, high = _FITTING_SHARES
    return sentences(
        f"Held-out reference people had {percent(reference.share_extreme)} of their z scores",
        f"beyond 1.96, where 5% are expected, and {reference.share_far:.2%} beyond 3, where 0.27%",
        "are.",
        not low <= reference.share_extreme <= high
        and "That is some way off, so read the z scores as rough.",
    )


def _on_whom(results: Results) -> str:
    norms = results.normed
    ranges = series(
        f"{name} from {low:g} to {high:g}" for name, (low, high) in norms.limits.items()
    )
    return sentences(
        f"The norms come from {people(norms.n_reference)} with {norms.reference}"
        + (f", at {norms.n_sites:,} sites." if norms.n_sites > 1 else "."),
        f"They allow for {series(norms.confounds) or 'no confound'}"
        + (f", and cover {ranges}." if ranges else "."),
        norms.n_withheld and f"They cannot score {count(norms.n_withheld, 'scan')}.",
    )


def describe_norms(results: Results, cite: Citations) -> str:
    """Give the paragraph of the methods, or nothing if the run had no norms."""
    if not (norms := results.norms):
        return ""
    confounds, whole = series(norms.confounds), "families" if results.settings.family else "people"
    fitted = "had been fitted earlier" if norms.is_applied else "was fitted"
    fit = results.table(tables.NormsFit)
    msll = fit.msll[np.isfinite(fit.msll)] if fit else ()
    return sentences(
        f"A normative model {cite('marquand2016')} of each {results.unit} {fitted} to",
        f"{people(norms.n_reference)} with {norms.reference}.",
        confounds and f"Its mean and its log variance depended on {confounds}.",
        norms.along
        and "Numbers entered the mean as natural cubic splines, whose bends were shrunk by "
        f"empirical Bayes across {results.unit}s.",
        norms.n_sites > 1 and "Each site had its own gain, offsets and spreads.",
        f"Skew and tails followed a sinh-arcsinh transform {cite('jones2009')}, shrunk across",
        f"{results.unit}s, and z scores allowed for the uncertainty of the mean and the variance.",
        norms.estimated_sites
        and f"The gain, offsets and spreads of {count(norms.estimated_sites, 'site')} were "
        "estimated from this cohort's own reference people.",
        reference_group(norms)
        and "Reference people, and any relatives of theirs, were scored by "
        f"{norms.n_folds}-fold cross-validation that held out whole {whole}.",
        len(msll) and f"Their median standardised log loss was {np.median(msll):z.2f}.",
        norms.has_vertices and "Each vertex was modelled in the same way.",
        norms.n_withheld and f"The norms could not score {count(norms.n_withheld, 'scan')}.",
        "A value was called extreme if its z score lay beyond 1.96 either way.",
        any(group.p_value is not None for group in norms.groups)
        and f"An excess of extremes over the reference people was tested one-sidedly by "
        f"{count(norms.n_permutations, 'permutation')} of {whole} with the same site and similar "
        "confounds. The test used scores from a fit that was blind to group, and took its limits "
        "from the mean and SD of each permutation's reference people. P values of single "
        f"{results.unit}s were corrected by step-down maxima {cite('westfall1993')}, and all by "
        "Bonferroni's method for the number of groups.",
    )
