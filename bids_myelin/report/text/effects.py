"""What the tests of regions found, in a few sentences for each question."""

from collections.abc import Collection

import numpy as np

from bids_myelin.dataset.measures import UNCORRECTED
from bids_myelin.messages import count, series
from bids_myelin.report import words
from bids_myelin.report.results import Results
from bids_myelin.report.text.effect_maps import clusters_found, main_clusters, maps_alike
from bids_myelin.report.words import LEVEL, Folded, sentences
from bids_myelin.results import tables

_MOST_NAMED = 8
# In real cortex most of a parcel's variation is the person's overall level. If the whole cortex
# varies less than this share of what a parcel does, that level has been scaled away.
_SCALED_AWAY = 0.2


def effects_verdict(results: Results) -> tuple[str, str]:
    """Give the tone and the headline of a run without prediction, from its finest scale."""
    table, unit = results.needed(tables.GroupDifferences), results.unit
    n_found = int((table.p_fwer <= LEVEL).sum())
    found = f"{n_found:,} of {count(table.n_rows, unit)}"
    if results.contrasts.vertices:
        n_found, unit = own.n_rows if (own := main_clusters(results)) else 0, "vertex"
        found = f"{count(n_found, 'cluster')} of vertices"
    if results.levels:
        link = f"differ{'s' if n_found <= 1 else ''} between the classes of"
    else:
        link = "varies with" if n_found <= 1 else "vary with"
    beyond = f", beyond {series(results.background)}" if results.background else ""
    if n_found:
        return "yes", f"{found} {link} {results.target}{beyond} (family-wise p ≤ {LEVEL})."
    if not _can_pass(results):
        how_many = "Too few" if results.contrasts.n_permutations else "No"
        return "untested", (
            f"{how_many} shuffles were run to tell whether any {unit} {link} {results.target}."
        )
    return "no", f"No evidence that any one {unit} {link} {results.target}{beyond}."


def effects_points(results: Results) -> dict[str, str]:
    """Answer each question that was put to the regions, under its heading."""
    if not results.differences:
        return {}
    broad, flat = _both_scales(results, results.table(tables.Networks)), flat_cortex(results)
    by = f"Depends on {results.settings.by}?"
    points = {
        "Vertices": clusters_found(results) if _can_pass(results) else "",
        "Where": _family(results, results.needed(tables.GroupDifferences), results.unit),
        "Networks": Folded(sentences(broad.lead, flat.lead), broad.rest, flat.rest),
        "Pairs": _both_scales(results, results.table(tables.Pairs)),
        "Bends": _answered(results, tables.Bends, f"the tie to {results.target} is curved"),
        by: _answered(results, tables.Interactions, f"the effect depends on {results.settings.by}"),
        "Beyond thickness": _beyond_thickness(results),
        "Other maps": maps_alike(results),
        "Symptoms": _answered(results, tables.Symptoms, "the values follow a clinical score"),
    }
    return {heading: text for heading, text in points.items() if text}


def flat_cortex(results: Results) -> Folded:
    """Say if the map cannot show a change of the whole cortex."""
    whole, parcel = results.contrasts.whole_sd, results.contrasts.parcel_sd
    if whole is None:
        return Folded("")
    sizes = f"an SD of {whole:.2g}, against {parcel:.2g} for a typical parcel"
    kind = results.run.features.map_kind
    if kind and kind.relative:
        cause = "Each map is divided by its own median, so these values"
    elif whole < _SCALED_AWAY * parcel:
        is_corrected = kind and kind.map in UNCORRECTED
        cause = "Bias correction sets" if is_corrected else "Something seems to have set"
        cause += " everyone's overall level alike, so these values"
    else:
        return Folded("")
    return Folded(
        f"{cause} cannot show a change of the whole cortex, and a region's effect is relative to "
        "the rest.",
        f"The whole cortex's mean has {sizes}.",
    )


def those_that_pass(results: Results, names: Collection[str]) -> str:
    """List the first few of the regions that passed. Their words hold commas."""
    n_named = _MOST_NAMED - 2 if len(names) > _MOST_NAMED else len(names)
    named = [results.named(name) for name in list(names)[:n_named]]
    if n_named < len(names):
        named.append(f"and {len(names) - n_named:,} more")
    return f"{'These pass' if len(names) > 1 else 'It is'}: {'; '.join(named)}."


def _title(table: tables.Effects, row: int) -> str:
    """Name a row's region, and its pair or score if the table has several."""
    name = table.name[row]
    if isinstance(table, tables.Symptoms):
        return f"{name} with {table.variable[row]} ({table.sample[row]})"
    return f"{name}, {table.contrast[row]}" if isinstance(table, tables.Pairs) else name


def _beyond_thickness(results: Results) -> str:
    if not (after := results.table(tables.BeyondThickness)):
        return ""
    before, own = results.needed(tables.GroupDifferences), after.take(after.scale == "parcel")
    found = before.take((before.p_fwer <= LEVEL) & np.isin(before.name, own.name))
    if not found.n_rows:
        return _both_scales(results, after)
    own = own.take(np.isin(own.name, found.name))
    kept = np.median(own.difference / found.difference)
    return sentences(
        f"Of the {count(found.n_rows, results.unit)} that passed, {(own.p_fwer <= LEVEL).sum():,}",
        "still did when each was adjusted for its own thickness.",
        words.is_known(kept) and f"They kept a median of {kept:z.0%} of their effect.",
    )


def _can_pass(results: Results) -> bool:
    """Tell whether there were enough shuffles for a corrected p to reach the level."""
    return results.n_corrected / (results.contrasts.n_permutations + 1) <= LEVEL


def _answered(results: Results, kind: type[tables.Effects], claim: str) -> Folded:
    """Put a question's answer in words before its tests, where those give a clear one."""
    said = _both_scales(results, table := results.table(kind))
    if table and (table.p_fwer <= LEVEL).any():
        return Folded(f"In at least one region, {claim}. {said.lead}", said.rest)
    if table and _can_pass(results) and not (table.p_fdr <= LEVEL).any():
        return Folded(f"No evidence that {claim} in any region.", said)
    return said


def _both_scales(results: Results, table: tables.Effects | None) -> Folded:
    """Describe parcels and broad regions, leading with a scale at which something passed."""
    if not table:
        return Folded("")
    is_parcel = table.scale == "parcel"
    scales = {results.unit: table.take(is_parcel), "broad region": table.take(~is_parcel)}
    units = sorted(scales, key=lambda unit: not (scales[unit].p_fwer <= LEVEL).any())
    first, *others = (_family(results, scales[unit], unit) for unit in units if scales[unit].n_rows)
    return Folded(first.lead, first.rest, *others)


def _family(results: Results, table: tables.Effects, unit: str) -> Folded:
    """Describe one family of tests: what passed, or else what could have."""
    order = table.strongest()
    if not order.size:
        return Folded("")
    is_one_model = len(set(table.name)) == table.n_rows
    noun = unit if is_one_model else f"test of a {unit}"
    tests = count(len(order), noun, "" if is_one_model else f"tests of {unit}s")
    found, first = order[table.p_fwer[order] <= LEVEL], order[0]
    where = results.in_words(table.name[first])
    strongest = sentences(
        f"The strongest is {where}{': ' if where else ''}{_title(table, first)}",
        f"({words.effect(table, first)}).",
    )
    sign = table.contrast[first]
    signs = is_one_model and sign and unit == results.unit and words.signs(sign)
    n_by_fdr = int((table.p_fdr <= LEVEL).sum())
    by_fdr = n_by_fdr > len(found) and f"At an FDR of {LEVEL:.0%}, {n_by_fdr:,} pass."
    if found.size:
        verb = "has" if len(found) == 1 else "have"
        passed = f"{len(found):,} of {tests} {verb} a family-wise p ≤ {LEVEL}."
        listed = is_one_model and len(found) > 1 and those_that_pass(results, table.name[found])
        return Folded(sentences(passed, strongest, signs), listed, by_fdr)
    if np.isnan(table.p_fwer).all():
        return Folded(
            f"No {unit} was tested by permutation. "
            f"At an FDR of {LEVEL:.0%}, {n_by_fdr:,} of {tests} pass.",
            strongest,
            signs,
        )
    if not _can_pass(results):
        return Folded(f"Too few shuffles were run to single out any {unit}.")
    return Folded(
        f"No single {noun}, of {len(order):,} tested, has a family-wise p ≤ {LEVEL}.",
        by_fdr,
        _detectable(table, unit),
    )


def _detectable(table: tables.Effects, unit: str) -> str:
    sizes = {"d": table.detectable[~np.isnan(table.d)], "r": table.detectable[~np.isnan(table.r)]}
    least = [f"{name} = {np.nanmedian(own):.2f}" for name, own in sizes.items() if own.size]
    if not least:
        return ""
    return (
        f"In a typical {unit}, the smallest effect that this had 80% power to find is "
        f"{' or '.join(least)}."
    )
