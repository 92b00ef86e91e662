"""The people whom a report shows when its reader chooses a region."""

from collections.abc import Collection

import numpy as np

from bids_myelin.dataset.measures import MEASURE_OF
from bids_myelin.messages import series
from bids_myelin.report.page_parts.explorer import People, most_scans
from bids_myelin.report.results import Results
from bids_myelin.report.words import sentences
from bids_myelin.results import tables
from bids_myelin.results.findings import Contrasted, Fitted


def analysed_people(results: Results, regions: Collection[str]) -> People | None:
    """Give the analysed values of these regions against the target, if the run stored them."""
    if not (regions and isinstance(summary := results.findings, Fitted | Contrasted)):
        return None
    drawn = np.random.default_rng(0).permutation(summary.n_scans)[: most_scans(len(regions))]
    if not (values := results.rows_of(tables.Values, set(drawn.tolist()))):
        return None
    cohort, levels = results.needed(tables.CohortRows), results.levels
    row_of = {visit: row for row, visit in enumerate(cohort.visit_names())}
    visits = values.visit_names()
    own = cohort.take(np.array([row_of[visit] for visit in visits]))
    target = summary.target
    x = np.array(list(map(levels.index, own[target]))) if levels else own.numbers(target)
    names = [name for name in regions if name in values]
    kind = results.run.features.map_kind
    label = MEASURE_OF[kind.map].label if kind else results.run.features.name or "value"
    note = sentences(
        f"A random {len(visits):,} of the {summary.n_scans:,} scans."
        if len(visits) < summary.n_scans
        else "Each point is a scan.",
        results.background and f"Not adjusted for {series(results.background)}.",
        levels and "Bars are the points' means.",
    )
    label = f"change in {label}" if results.settings.visits == "change" else label
    columns = np.column_stack([values.numbers(name) for name in names])
    return People(visits, names, columns, label, note, x, results.target, levels)


def judged_people(results: Results, regions: Collection[str]) -> People | None:
    """Give the values that quality checks judged, against the visits' ranks and no diagnosis."""
    if not regions:
        return None
    everyone = results.needed(tables.QaVisits)
    worst = everyone.take(slice(most_scans(len(regions))))
    maps = results.judged_maps(worst)
    columns = np.flatnonzero(np.isin(maps.name, list(regions)))
    note = "Each point is a visit."
    if worst.n_rows < everyone.n_rows:
        note = f"The worst {worst.n_rows:,} of the {everyone.n_rows:,} visits."
    names, values = maps.name[columns].tolist(), maps.values[:, columns]
    return People(
        worst.visit_names(), names, values, "value", note, worst.rank, "rank, worst first"
    )
