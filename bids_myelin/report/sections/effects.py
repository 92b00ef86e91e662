"""The sections of a report that say where the regions differ."""

from functools import partial

import numpy as np

from bids_myelin.messages import series
from bids_myelin.report import words
from bids_myelin.report.drawing.figures import Plot, Plotter
from bids_myelin.report.page_parts.listing import Column, Listing, tabulate
from bids_myelin.report.plots import effects as plots
from bids_myelin.report.plots.effects import Kind
from bids_myelin.report.results import Results
from bids_myelin.report.sections.analysis_listings import MOST_REGIONS, cut, n_discoveries
from bids_myelin.report.sections.effect_maps import map_sections
from bids_myelin.report.sections.filling import Sections
from bids_myelin.report.text.effects import flat_cortex
from bids_myelin.report.words import ABSENT, decimal, number, percent, signed
from bids_myelin.results import tables

_N_STRONGEST = 20
_MOST_NETWORKS = 40
_ROLES = {"by": "moderator", "clinical": "clinical score"}


def effects_sections(results: Results) -> Sections:
    """List the figures and tables of each question that was put to the regions."""
    if not results.differences:
        return {}

    def section(
        kind: Kind, title: str, *plotters: Plotter, has_maps: bool = True, n: int = _N_STRONGEST
    ) -> tuple[list[Plotter], list[Listing | None]]:
        maps = plots.effect_maps(results, kind) if has_maps else []
        people = partial(plots.people, kind=kind)
        return [*plotters, *maps, people], [effects_listing(results, kind, title, n)]

    main = "Differences between the classes" if results.levels else "Associations with the target"
    by = f"Interaction with {results.settings.by}"
    return {
        "Sample characteristics": ([], [table_one(results)]),
        main: section(
            tables.GroupDifferences, f"Each {results.unit}, the strongest first", n=MOST_REGIONS
        ),
        **map_sections(results),
        "Networks": section(
            tables.Networks, "Each broad region", _forest, has_maps=False, n=_MOST_NETWORKS
        ),
        "Pairs of classes": section(tables.Pairs, "The strongest contrasts"),
        "Curves": section(tables.Bends, "The strongest bends"),
        by: section(tables.Interactions, "The strongest interactions"),
        "Thickness": section(
            tables.BeyondThickness, "The strongest effects beyond thickness", plots.thickness
        ),
        "Symptoms": section(tables.Symptoms, "The strongest ties to scores", has_maps=False),
    }


def _forest(results: Results) -> Plot | None:
    """A map that cannot show a change of the whole cortex may still seem to, in that row."""
    plot = plots.forest(results)
    return plot and plot._replace(caption=words.sentences(plot.caption, flat_cortex(results).lead))


def table_one(results: Results) -> Listing:
    """Each class described, as a paper's first table does."""
    table, summary = results.needed(tables.Table1), results.prediction
    if results.levels:
        table = table.take(table.role != "target")
    samples = {f"_{level}": f"{level} (n = {n:,})" for level, n in summary.class_sizes.items()}
    samples = samples or {"": f"Everyone (n = {summary.n_people:,})"}
    names = [": ".join(filter(None, row)) for row in zip(table.variable, table.level, strict=True)]
    return tabulate(
        "Table 1",
        words.sentences(
            "Numbers are a mean (SD), and categories a count (%).",
            "The tests are unadjusted, and their p values are not corrected.",
            summary.n_scans > summary.n_people and "Each person is counted at their first scan.",
            "quality" in table.role
            and "A map's deviation and similarity are from the typical map of the quality checks.",
        ),
        Column("Variable", names),
        Column("Role", [_ROLES.get(role, role.removesuffix("s")) for role in table.role]),
        *(Column(heading, _summaries(table, suffix)) for suffix, heading in samples.items()),
        Column("Test" if results.levels else f"Test against {results.target}", table.test),
        Column("Statistic", table.statistic, decimal),
        Column("p", table.p, number),
        file=table.file,
    )


def effects_listing(
    results: Results, kind: Kind, title: str, n: int = _N_STRONGEST
) -> Listing | None:
    """The rows of a table of effects that have the lowest p."""
    if not (whole := results.table(kind)):
        return None
    table = whole.take(whole.strongest()[:n])
    signs = set(whole.contrast)
    sign = signs.pop() if len(signs) == 1 else ""
    parts = [(name, name.removeprefix("difference_in_")) for name in table]
    note = words.sentences(
        results.background and f"Adjusted for {series(results.background)}.",
        sign and words.signs(sign),
        n_discoveries(whole),
        kind is tables.Networks and flat_cortex(results).lead,
        cut(table, whole),
    )
    return tabulate(
        title,
        note,
        Column(
            "Region" if "scale" in table else results.unit.capitalize(),
            table.name,
            names_regions=True,
        ),
        Column("Scale", table.scale),
        Column("Score", table.get("variable", ())),
        Column("Sample", table.get("sample", ())),
        Column("Direction", () if sign else table.contrast),
        Column("d", table.d, signed),
        Column("Partial r", table.r, signed),
        Column("95% interval", words.intervals(table.low, table.high)),
        Column("Partial R²", table.partial_r2, percent),
        Column("Family-wise p", table.p_fwer, number),
        Column("FDR p", table.p_fdr, number),
        *(Column(f"Mean: {each}", table.numbers(f"mean_{each}"), _four) for each in results.levels),
        *(
            Column(f"In {level}", table.numbers(name), number)
            for name, level in parts
            if name != level
        ),
        Column("Difference" if np.isnan(table.r).all() else "Slope", table.difference, number),
        Column("SE", table.se, number),
        Column("n", table.n, number),
        Column("t", table.t, signed),
        Column("F", np.where(np.isnan(table.t), table.f, np.nan), number),
        Column("p", table.p, number),
        file=table.file,
    )


def _four(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.4g}"


def _summaries(table: tables.Table1, suffix: str) -> list[str]:
    names, cells = ("n", "percent", "mean", "sd", "missing"), []
    columns = (table.numbers(name + suffix) for name in names)
    is_first = np.r_[True, table.variable[1:] != table.variable[:-1]]
    for first, n, share, mean, sd, missing in zip(is_first, *columns, strict=False):
        if words.is_known(share):
            cell = f"{n:,.0f} ({share:.0f}%)"
        else:
            cell = f"{number(mean)} ({number(sd)})" if words.is_known(mean) else ABSENT
        cells.append(f"{cell}; {missing:,.0f} missing" if first and missing else cell)
    return cells
