"""How visits' maps differ from a reference, before any group level has run."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bids_myelin.dataset.derivatives.map_kind import kind_of, read_sidecar
from bids_myelin.dataset.derivatives.names import parcel_table_path, sidecar_path
from bids_myelin.dataset.derivatives.parcel_table import read_parcel_table
from bids_myelin.dataset.visit import Visit, list_visits
from bids_myelin.errors import AppError
from bids_myelin.quality.maps import judge_maps
from bids_myelin.quality.reference_map import read_reference_map
from bids_myelin.surface.atlas import Atlas

# Enough for a steady median, and few enough that one job of a large array stays quick.
MOST_OTHERS = 100


class Difference(NamedTuple):
    """One visit against the reference, with a value for each of the atlas's parcels."""

    source: str
    values: np.ndarray
    expected: np.ndarray
    z: np.ndarray
    similarity: float
    deviation: float
    level: float


def differences(
    output_dir: Path,
    visits: Collection[Visit],
    atlas: Atlas,
    map_name: str,
    reference_map: Path | None,
) -> dict[Visit, Difference]:
    """Compare visits with the given map, or else with the median of those made like theirs."""
    others = [visit for visit in list_visits(output_dir) if visit not in visits]
    alike: dict[tuple[str, int], dict[Visit, np.ndarray]] = defaultdict(dict)
    for visit in (*visits, *others[:: 1 + len(others) // (MOST_OTHERS + 1)]):
        # Another job may not have finished, and a visit's own page reports damage to its table.
        with suppress(AppError):
            path = parcel_table_path(output_dir, visit, atlas.name, map_name)
            names, means, _ = read_parcel_table(path)
            kind = kind_of(read_sidecar(sidecar_path(path)))
            if names == atlas.names:
                alike[kind.engine, kind.method][visit] = means
    found: dict[Visit, Difference] = {}
    for rows in alike.values():
        found |= _compare(rows, visits, atlas, reference_map)
    return found


def _compare(
    rows: dict[Visit, np.ndarray],
    visits: Collection[Visit],
    atlas: Atlas,
    reference_map: Path | None,
) -> dict[Visit, Difference]:
    given = read_reference_map(reference_map, atlas.names, atlas) if reference_map else None
    maps = judge_maps(np.array(list(rows.values())), given)
    source = reference_map.name if reference_map else f"the median of {len(rows):,} visits"
    return {
        visit: Difference(
            source,
            values,
            maps.reference * maps.level[row],
            maps.z[row],
            maps.similarity[row],
            maps.deviation[row],
            maps.level[row],
        )
        for row, (visit, values) in enumerate(rows.items())
        if visit in visits and np.isfinite(maps.z[row]).any()
    }
