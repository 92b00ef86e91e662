"""Reading a cohort's parcel tables back from the output folder."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bids_myelin.dataset.derivatives import names
from bids_myelin.dataset.derivatives.map_kind import MEDIAN, read_sidecar
from bids_myelin.dataset.derivatives.parcel_table import read_parcel_table
from bids_myelin.dataset.derivatives.pooling import common_kind, require_one_method
from bids_myelin.dataset.derivatives.store import TABLE_CHECKSUM, table_checksum
from bids_myelin.dataset.measures import MYELIN, Measure
from bids_myelin.dataset.ownership import names_another, require_own_files
from bids_myelin.dataset.visit import Visit, list_visits, name_visits
from bids_myelin.errors import DataError, MissingInputError, UsageError
from bids_myelin.progress import tracked
from bids_myelin.results.run import MapKind
from bids_myelin.surface.atlas import GLASSER, Atlas, glasser
from bids_myelin.surface.atlas_files import read_dlabel_atlas
from bids_myelin.surface.named_atlases import NAMED_ATLASES

log = logging.getLogger(__name__)

# The default map may leave out one visit or this share of them, as any missing value would.
_MOST_LOST = 0.1


@dataclass(frozen=True, kw_only=True)
class CohortParcels:
    """One kind of map for a cohort.

    Attributes
    ----------
    visits : tuple of Visit
        The rows.
    names : tuple of str
        The parcels, which are the columns.
    means : ndarray of shape (n_visits, n_parcels)
        In the measure's units, and NaN where a parcel has no values.
    coverage : ndarray of shape (n_visits, n_parcels)
        The share of each parcel's area that has values, from 0 to 1.
    kind : MapKind
        How all of them were made.
    sidecars : list of dict
        Each visit's sidecar.
    without_map : tuple of Visit
        The visits that have parcel tables, but none of this kind.
    """

    visits: tuple[Visit, ...]
    names: tuple[str, ...]
    means: np.ndarray
    coverage: np.ndarray
    kind: MapKind
    sidecars: list[dict[str, Any]]
    without_map: tuple[Visit, ...]


def find_maps(
    output_dir: Path, participant_labels: Collection[str] = (), session_labels: Collection[str] = ()
) -> dict[Visit, set[tuple[str, str]]]:
    """List each visit's parcel tables, without opening them.

    Parameters
    ----------
    output_dir : Path
        The output folder.
    participant_labels, session_labels : collection of str
        Whom to take, without ``sub-`` and ``ses-``. No labels take everyone.

    Returns
    -------
    dict of Visit to set
        The (atlas, map) pairs of each visit that has any.
    """
    found = {}
    for visit in list_visits(output_dir, participant_labels, session_labels):
        tables = names.find_tables(names.anat_dir(output_dir, visit), ".tsv")
        own = {pair for path, pair in tables.items() if path.name.startswith(f"{visit.name}_seg-")}
        if own:
            found[visit] = own
    return found


def stored_atlas(output_dir: Path, atlas_name: str) -> Atlas:
    """Load the atlas that the tables with this ``seg-`` label were made with.

    Parameters
    ----------
    output_dir : Path
        The output folder.
    atlas_name : str
        The label.

    Returns
    -------
    Atlas
        Glasser's, or the output folder's copy of the user's atlas.
    """
    if atlas_name == GLASSER:
        return glasser()
    return read_dlabel_atlas(names.atlas_path(output_dir, atlas_name), atlas_name)


def collect_parcels(
    output_dir: Path,
    *,
    measure: Measure = MYELIN,
    map_name: str | None = None,
    atlas_name: str | None = None,
    participant_labels: Collection[str] = (),
    session_labels: Collection[str] = (),
) -> CohortParcels:
    """Read every visit's table of one map and atlas, refusing tables that are not comparable.

    Parameters
    ----------
    output_dir : Path
        The output folder.
    measure : Measure
        What to read.
    map_name : str, optional
        One of the measure's maps. The default is the last of those that is there. If another would
        keep many more visits, there is no default.
    atlas_name : str, optional
        The default is the only atlas that is there, or else Glasser.
    participant_labels, session_labels : collection of str
        Whom to take, without ``sub-`` and ``ses-``. No labels take everyone.

    Returns
    -------
    CohortParcels
        Its values are divided by each person's cortical median if its kind is `relative`.
    """
    for visit in list_visits(output_dir, participant_labels, session_labels):
        require_own_files(names.find_tables(names.anat_dir(output_dir, visit), ".tsv"))
    found = find_maps(output_dir, participant_labels, session_labels)
    if not found:
        raise MissingInputError(
            f"{output_dir} has no parcel tables for the chosen people. Run the participant level "
            "first, or give a table with --features."
        )
    choice = _choose(output_dir, set().union(*found.values()), atlas_name, measure, map_name)
    visits = tuple(visit for visit in found if choice in found[visit])
    paths = {visit: names.parcel_table_path(output_dir, visit, *choice) for visit in visits}
    sidecars = {visit: read_sidecar(names.sidecar_path(path)) for visit, path in paths.items()}
    parcels, means, coverage = _read_tables(list(paths.values()))
    _require_own_tables(paths, sidecars)
    kind = common_kind(output_dir, sidecars)
    others = {visit: min(tables) for visit, tables in found.items() if choice not in tables}
    require_one_method(output_dir, kind, visits, others)
    if not map_name:
        _require_clear_default(found, choice, measure)
    if kind.relative:
        log.info("Parcel values are divided by each person's cortical median.")
        means /= np.array([[sidecar[MEDIAN]] for sidecar in sidecars.values()])
    return CohortParcels(
        visits=visits,
        names=parcels,
        means=means,
        coverage=coverage,
        kind=kind,
        sidecars=list(sidecars.values()),
        without_map=tuple(others),
    )


def _choose(
    output_dir: Path,
    present: set[tuple[str, str]],
    atlas_name: str | None,
    measure: Measure,
    map_name: str | None,
) -> tuple[str, str]:
    atlases = sorted({atlas for atlas, _ in present})
    atlas_name = atlas_name or (atlases[0] if len(atlases) == 1 else GLASSER)
    if atlas_name not in atlases:
        raise UsageError(
            f"{output_dir} has tables for {', '.join(atlases)}, but none for {atlas_name}. "
            f"Give `atlas` one of those, a file, or one of {', '.join(NAMED_ATLASES)}."
        )
    maps = [name for name in reversed(measure.maps) if (atlas_name, name) in present]
    if not maps:
        raise MissingInputError(
            f"{output_dir} has no tables of {measure.description} in the {atlas_name} atlas. The "
            "participant level writes them where its source has such maps: run it again."
        )
    if map_name and map_name not in maps:
        raise MissingInputError(
            f"{output_dir} has no tables of the {map_name} map. Give --map one of: "
            f"{', '.join(maps)}."
        )
    return atlas_name, map_name or maps[0]


def _require_clear_default(
    found: dict[Visit, set[tuple[str, str]]], choice: tuple[str, str], measure: Measure
) -> None:
    """Ask where the best map and the whole cohort cannot both be had."""
    atlas_name, best = choice
    holders = {
        name: {visit for visit, tables in found.items() if (atlas_name, name) in tables}
        for name in reversed(measure.maps)
    }
    widest = max(holders, key=lambda name: len(holders[name]))
    n_best, n_widest = len(holders[best]), len(holders[widest])
    if n_widest - n_best > max(1, _MOST_LOST * n_widest):
        raise UsageError(
            f"Only {n_best} of {len(found)} visits have the default map, {best}, and {n_widest} "
            f"have {widest}. Run the participant level again with all the maps of "
            f"{name_visits(sorted(holders[widest] - holders[best]))}. Or else give --map {widest} "
            f"to keep those visits, or --map {best} to leave them out."
        )


def _require_own_tables(paths: dict[Visit, Path], sidecars: dict[Visit, dict[str, Any]]) -> None:
    """Refuse tables that were copied from another visit, with or without their sidecars."""
    owners = {sidecar.get(TABLE_CHECKSUM): visit for visit, sidecar in sidecars.items()}
    for visit, sidecar in sidecars.items():
        named = _visits_named(sidecar)
        checksum = table_checksum(paths[visit])
        if checksum != sidecar.get(TABLE_CHECKSUM) and checksum in owners:
            named.append(owners[checksum].name)
        if other := next((name for name in named if names_another(name, visit)), None):
            raise DataError(
                f"{paths[visit]} or its sidecar was made for {other}, not for {visit.name}. Remove "
                "both, and run the participant level again for this visit."
            )


def _visits_named(sidecar: dict[str, Any]) -> list[str]:
    if "Visit" in sidecar:
        return [sidecar["Visit"]]
    # Earlier releases named the visit only in the paths of its sources.
    sources = [scan.get("File", "") for scan in sidecar.get("Scans", {}).values()]
    sources += Path(sidecar.get("HCPFolder", "")).parts[-1:]
    return [source for source in sources if source.startswith("sub-")]


def _read_tables(paths: list[Path]) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    parcels = read_parcel_table(paths[0])[0]
    means, coverage = np.empty((2, len(paths), len(parcels)))
    for row, path in enumerate(tracked(paths, len(paths), "tables")):
        own, means_row, coverage_row = read_parcel_table(path)
        if own != parcels:
            if sorted(own) != sorted(parcels):
                raise DataError(
                    f"{path} ({len(own)} rows) and {paths[0]} ({len(parcels)} rows) list different "
                    "parcels. Run the participant level again for both visits."
                )
            position = {name: index for index, name in enumerate(own)}
            order = [position[name] for name in parcels]
            means_row, coverage_row = means_row[order], coverage_row[order]
        means[row], coverage[row] = means_row, coverage_row
    return parcels, means, coverage
