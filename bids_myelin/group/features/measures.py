"""Several measures, or several maps of one, side by side for the same visits."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import DataError
from bids_myelin.group.features.loading import Features, load_features, visit_key
from bids_myelin.group.questions import Questions
from bids_myelin.group.settings import CohortSettings
from bids_myelin.messages import series
from bids_myelin.results.run import MapKind
from bids_myelin.settings import RunSettings
from bids_myelin.tables.missing import FEATURES

log = logging.getLogger(__name__)


def load_measures(
    run: RunSettings,
    settings: CohortSettings,
    questions: Questions,
    like: Mapping[str, MapKind | None],
    regions: Sequence[str],
    exclude: Path | None,
) -> tuple[Features, Phenotypes]:
    """Read the one measure of a run, or each of several for the visits that have them all.

    Parameters
    ----------
    run, settings, questions, regions, exclude
        As `load_features` takes them.
    like
        From a stored model: the kind of each of its measures, or of its only one under ``""``.

    Returns
    -------
    features, phenotypes
        Any columns about the people come from the first measure's tables.
    """
    if len(chosen := settings.measures) < 2:
        return load_features(run, settings, questions, like.get(""), regions, exclude)
    loaded: dict[str, tuple[Features, Phenotypes]] = {}
    for name, own in chosen.items():
        # A table in place of the dataset is one measure's, and must not describe another's people.
        source = (
            replace(run, bids_dir=own.features[0]) if run.bids_dir in settings.features else run
        )
        known = list(regions_of(name, regions).values())
        own = as_further(own) if loaded else own
        loaded[name] = load_features(source, own, questions, like.get(name), known, exclude)
    parts = _for_same_visits({name: features for name, (features, _) in loaded.items()})
    return Features.side_by_side(parts), next(iter(loaded.values()))[1]


def regions_of(measure: str, names: Sequence[str]) -> dict[int, str]:
    """Give the place and the own name of each of a measure's regions, among those of all."""
    prefix = measure and f"{measure}:"
    return {j: name.removeprefix(prefix) for j, name in enumerate(names) if name.startswith(prefix)}


def as_further(settings: CohortSettings) -> CohortSettings:
    """Drop the codes for named columns, which are about the tables of the first measure."""
    codes = (c for c in settings.missing_values if "=" not in c or c.startswith(FEATURES))
    return replace(settings, missing_values=tuple(codes))


def _for_same_visits(parts: Mapping[str, Features]) -> dict[str, Features]:
    """Keep the visits that have every measure, spelt as the first has them."""
    visits: list[Visit] = []
    for part in parts.values():
        seen = set(map(visit_key, visits))
        visits += [
            each for each in (*part.visits, *part.without_map) if visit_key(each) not in seen
        ]
    visits.sort()
    rows = np.array([part.rows_of(visits) for part in parts.values()])
    has_all = rows.min(axis=0) >= 0
    if not has_all.any():
        raise DataError(f"No visit has values of each of {series(parts)}. Check their IDs.")
    kept, lacking = tuple(compress(visits, has_all)), tuple(compress(visits, ~has_all))
    for name, own in zip(parts, rows, strict=True):
        if (own < 0).any():
            log.info("%s has values for %d of %d visits.", name, (own >= 0).sum(), len(visits))

    def take(part: Features, own: np.ndarray) -> Features:
        stored = part.from_tables and take(part.from_tables, own)
        values = part.values[own]
        return replace(part, visits=kept, values=values, without_map=lacking, from_tables=stored)

    return {name: take(parts[name], own[has_all]) for name, own in zip(parts, rows, strict=True)}
