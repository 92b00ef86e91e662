"""The people-by-regions values, from the participant level's results or from any table."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

import numpy as np
from msgspec import structs

from bids_myelin.dataset.derivatives.collect import collect_parcels, find_maps, stored_atlas
from bids_myelin.dataset.derivatives.dense import StoredMaps
from bids_myelin.dataset.derivatives.map_kind import UNKNOWN
from bids_myelin.dataset.measures import MEASURE_NAMED, MEASURE_OF, MYELIN
from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import DataError, NothingMatchedError
from bids_myelin.group.features.dense import choose_atlas, parcellate
from bids_myelin.group.features.user_tables import read_user_tables, table_regions
from bids_myelin.group.questions import Questions
from bids_myelin.group.settings import MAX_FEATURES, MAX_VISITS, CohortSettings
from bids_myelin.messages import listing
from bids_myelin.quality.decisions import read_decisions
from bids_myelin.results.run import MapKind
from bids_myelin.settings import RunSettings
from bids_myelin.surface.atlas import Atlas
from bids_myelin.surface.named_atlases import NAMED_ATLASES
from bids_myelin.tables.formats import MAX_CELLS
from bids_myelin.tables.missing import FEATURES, MissingValues
from bids_myelin.tables.spelling import label_key
from bids_myelin.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Features:
    """Values of shape (visits, names), NaN where missing, with the visits in sorted order.

    `kind` is None for a user's table, and `atlas` is None if its regions are not known. Several
    measures side by side have neither, and are the `parts`.
    """

    visits: tuple[Visit, ...]
    names: tuple[str, ...]
    values: np.ndarray
    kind: MapKind | None = None
    atlas: Atlas | None = None
    engine_versions: tuple[str, ...] = ()
    other_columns: tuple[str, ...] = ()
    without_map: tuple[Visit, ...] = ()
    from_tables: "Features | None" = None
    name: str | None = None  # of one measure among several
    parts: Mapping[str, "Features"] = field(default_factory=dict)

    @classmethod
    def side_by_side(cls, parts: Mapping[str, "Features"]) -> "Features":
        """Join measures of the same visits, under names such as ``thickness:L_V1_ROI``."""
        first, *others = parts.values()
        if not others:
            return replace(first, name=next(iter(parts)))
        return cls(
            visits=first.visits,
            names=tuple(f"{name}:{each}" for name, part in parts.items() for each in part.names),
            values=np.hstack([part.values for part in parts.values()]),
            other_columns=first.other_columns,
            without_map=first.without_map,
            from_tables=first.stored,
            parts=parts,
        )

    @property
    def measures(self) -> Mapping[str, "Features"]:
        """Each measure by its name, or the only one under ``""``."""
        return self.parts or {"": self}

    @property
    def measure_starts(self) -> tuple[int, ...]:
        """The column at which each measure but the first starts."""
        return tuple(accumulate(len(part.names) for part in self.parts.values()))[:-1]

    @property
    def stored(self) -> "Features":
        """The first measure as its files hold it, before any averaging in another atlas."""
        return self.from_tables or self

    def rows_of(self, visits: Sequence[Visit]) -> list[int]:
        """Find each visit's row, however it is spelt, or -1 if it has none."""
        row_of = {visit_key(visit): row for row, visit in enumerate(self.visits)}
        return [row_of.get(visit_key(visit), -1) for visit in visits]


def visit_key(visit: Visit) -> Visit:
    """Give what all spellings of one visit have in common."""
    return Visit(label_key(visit.subject), label_key(visit.session))


def load_features(
    run: RunSettings,
    settings: CohortSettings,
    questions: Questions,
    like: MapKind | None = None,
    regions: Sequence[str] = (),
    exclude: Path | None = None,
) -> tuple[Features, Phenotypes]:
    """Read the study's files: the chosen people's features, and the tables about them.

    Parameters
    ----------
    run, settings
        Where the features are, whose to take, and which map, atlas or columns.
    questions
        Gains what only the user can say about a table's columns.
    like, regions
        From a stored model: the default map and atlas, and the columns to read.
    exclude
        The user's table of exclusions, whose visits may have rows that contradict each other.

    Returns
    -------
    features, phenotypes
        The values, and the dataset's tables with those columns of ``--features`` that are no
        regions.
    """
    missing = MissingValues.parse(settings.missing_values)
    named = missing.columns
    if settings.features:
        table, participants = read_user_tables(run.bids_dir, settings)
        _check_size(len(table), len(table.columns) - 1, table.name)
        table, visits = _chosen_rows(table, run)
        excluded = _excluded(exclude, visits)
        table = table.settled([visit in excluded for visit in visits])
        phenotypes = Phenotypes(run.bids_dir, visits, missing, participants)
        found = table_regions(table, visits, phenotypes, settings, regions, questions)
        features = Features(**found._asdict())
        named = [column for column in named if column != FEATURES and not table.find(column)]
    else:
        features = _from_derivatives(run, settings, like)
        _check_size(len(features.visits), len(features.names), run.output_dir)
        _warn_of_unmatched(run, features.visits)
        phenotypes = Phenotypes(run.bids_dir, features.visits, missing)
    phenotypes.excluded = _excluded(exclude, features.visits)
    # The codes of a mistyped column would pass for values.
    phenotypes.require(named)
    return features, phenotypes


def _excluded(path: Path | None, visits: Sequence[Visit]) -> set[Visit]:
    """Give the visits that the user excludes. Screening checks the table in full."""
    return set(read_decisions(path, visits, lambda _: True).excluded) if path else set()


def label_filter(run: RunSettings) -> Callable[[Visit], bool]:
    """Make the test of whether the run's labels choose a visit, however either is spelt."""
    people = set(map(label_key, run.participant_labels))
    sessions = set(map(label_key, run.session_labels))
    return lambda visit: visit_key(visit).is_among(people, sessions)


def _check_size(n_visits: int, n_features: int, where: object) -> None:
    if n_visits > MAX_VISITS or n_features > MAX_FEATURES or n_visits * n_features > MAX_CELLS:
        raise DataError(
            f"{where} has {n_visits:,} rows of {n_features:,} features. The limits are "
            f"{MAX_VISITS:,} rows, {MAX_FEATURES:,} features and {MAX_CELLS:,} values."
        )


def _from_derivatives(run: RunSettings, settings: CohortSettings, like: MapKind | None) -> Features:
    map_name = next(iter(settings.map), None)
    named = (like.atlas,) if like and like.atlas in NAMED_ATLASES else ()
    atlas_name, other_atlas = choose_atlas(run.output_dir, settings.atlas or named)
    measure = MEASURE_OF.get(map_name or (like.map if like else ""), MYELIN)
    measure = MEASURE_NAMED[settings.measure[0]] if settings.measure else measure
    if (
        like
        and like.map in measure.maps
        and any(
            (atlas_name or like.atlas, map_name or like.map) in tables
            for tables in find_maps(run.output_dir).values()
        )
    ):
        atlas_name, map_name = atlas_name or like.atlas, map_name or like.map
    parcels = collect_parcels(
        run.output_dir,
        measure=measure,
        map_name=map_name,
        atlas_name=atlas_name,
        participant_labels=run.participant_labels,
        session_labels=run.session_labels,
    )
    kind = parcels.kind
    label = other_atlas.name if other_atlas else kind.atlas
    log.info("Features: the %s map (%s) in %s parcels.", kind.map, kind.engine, label)
    stored = Features(
        visits=parcels.visits,
        names=parcels.names,
        values=parcels.means,
        kind=kind,
        atlas=stored_atlas(run.output_dir, kind.atlas),
        engine_versions=tuple(
            sorted({str(each.get("EngineVersion", UNKNOWN)) for each in parcels.sidecars})
        ),
        without_map=parcels.without_map,
    )
    if not other_atlas:
        return stored
    _check_size(len(stored.visits), len(other_atlas.names), f"The {label} atlas")
    maps = StoredMaps.of(run.output_dir, kind, stored.visits)
    return replace(
        stored,
        names=other_atlas.names,
        values=parcellate(maps, stored.visits, other_atlas),
        kind=structs.replace(
            kind, atlas=label, atlas_identity=other_atlas.identity, weights=maps.weights
        ),
        atlas=other_atlas,
        from_tables=stored,
    )


def _chosen_rows(table: Table, run: RunSettings) -> tuple[Table, tuple[Visit, ...]]:
    sessions = table.sessions()
    if not any(sessions) and len(run.session_labels) == 1:
        sessions = [run.session_labels[0]] * len(table)
    visits = list(map(Visit, table.participants(), sessions))
    is_chosen = label_filter(run)
    rows = [row for row, visit in enumerate(visits) if is_chosen(visit)]
    if not rows:
        raise NothingMatchedError(
            f"No row of {table.name} matches --participant-label and --session-label. It has "
            f"{listing((visit.name for visit in visits), 5)}."
        )
    chosen = tuple(visits[row] for row in rows)
    _warn_of_unmatched(run, chosen)
    return table.take(rows) if len(rows) < len(table) else table, chosen


def _warn_of_unmatched(run: RunSettings, visits: Sequence[Visit]) -> None:
    for option, labels, found in (
        ("--participant-label", run.participant_labels, {label_key(v.subject) for v in visits}),
        ("--session-label", run.session_labels, {label_key(v.session) for v in visits}),
    ):
        if absent := [label for label in labels if label_key(label) not in found]:
            log.warning("%s: there are no parcel values for %s.", option, listing(absent))
