"""Features from the stored dense maps: the parcels of any atlas, or the vertices themselves."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_myelin.dataset.derivatives.collect import find_maps, stored_atlas
from bids_myelin.dataset.derivatives.dense import StoredMaps
from bids_myelin.dataset.visit import Visit
from bids_myelin.group.settings import VERTICES
from bids_myelin.progress import tracked
from bids_myelin.stats.maps.vertices import Vertices
from bids_myelin.surface.atlas import GLASSER, Atlas
from bids_myelin.surface.atlas_files import load_atlas
from bids_myelin.surface.mesh import N_DENSE, cortex_mask
from bids_myelin.surface.named_atlases import named_atlas
from bids_myelin.surface.parcellation import parcel_means
from bids_myelin.surface.smoothing import smooth_maps
from bids_myelin.surface.template import cortex_rings

log = logging.getLogger(__name__)


def choose_atlas(output_dir: Path, given: Sequence[str]) -> tuple[str | None, Atlas | None]:
    """Settle whether an atlas's values are in stored tables, or must come from the dense maps.

    Parameters
    ----------
    output_dir
        The output folder.
    given
        A name, the label of stored tables, or files. Nothing, or ``vertices``, takes any tables.

    Returns
    -------
    label : str or None
        The tables to read in any case, since they say who has maps and how those were made.
    atlas : Atlas or None
        What to average the dense maps in, unless those are its tables.
    """
    if not given:
        return None, None
    labels = {label for tables in find_maps(output_dir).values() for label, _ in tables}
    usual, word = GLASSER if GLASSER in labels else min(labels, default=None), " ".join(given)
    if word.casefold() == VERTICES:
        return usual, None
    if word in labels or (word.isalnum() and not named_atlas(word)):
        return word, None
    atlas = load_atlas(given)
    if atlas.name in labels and stored_atlas(output_dir, atlas.name).identity == atlas.identity:
        return atlas.name, None
    return usual, atlas


def parcellate(maps: StoredMaps, visits: Sequence[Visit], atlas: Atlas) -> np.ndarray:
    """Give the (visits, parcels) means that the participant level would, with this atlas."""
    log.info("Averaging %d dense maps in the parcels of %s.", len(visits), atlas.name)
    each = tracked(visits, len(visits), "maps")
    return np.array([parcel_means(maps.values(v), atlas, maps.areas(v))[0] for v in each])


def read_vertices(
    maps: StoredMaps, visits: Sequence[Visit], baselines: Sequence[Visit], fwhm_mm: float
) -> Vertices:
    """Read a row for each visit.

    Parameters
    ----------
    maps, visits
        Where the maps are, and whose to read.
    baselines
        For the change, each row's earlier visit, whose map is taken off. Otherwise none.
    fwhm_mm
        The width of any further smoothing, or 0.

    Returns
    -------
    Vertices
        The 59,412 outside the medial wall, with the cohort's mean areas.
    """
    cortex = cortex_mask()
    values, total = np.empty((len(visits), cortex.sum()), np.float32), np.zeros(cortex.sum())
    for row, visit in enumerate(tracked(visits, len(visits), "maps")):
        dense = maps.values(visit) - (maps.values(baselines[row]) if baselines else 0)
        values[row] = dense[cortex]
        total += maps.areas(visit)[cortex]
    areas = total / len(visits)
    if fwhm_mm:
        smooth_maps(values, fwhm_mm, areas)
    return Vertices(values, cortex_rings(), areas)


def on_cortex(values: np.ndarray, vertices: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Spread values of all or some columns of `read_vertices` over a dense map."""
    dense = np.full(N_DENSE, np.nan)
    dense[np.flatnonzero(cortex_mask())[vertices]] = values
    return dense
