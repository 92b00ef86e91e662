"""The pages of a batch of visits."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bids_myelin.dataset.derivatives.collect import stored_atlas
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import AppError
from bids_myelin.progress import tracked
from bids_myelin.report.pages.visit import VIEW_PIXELS, shown_maps, write_visit_report
from bids_myelin.report.pictures import cortex
from bids_myelin.report.sections.visit_reference import differences
from bids_myelin.surface.atlas import GLASSER

log = logging.getLogger(__name__)

# The slow part is unzipping volumes, which threads share well; each holds one volume.
_MOST_THREADS = 8


def write_visit_reports(
    output_dir: Path,
    tables: Mapping[Visit, set[tuple[str, str]]],
    *,
    reference_map: Path | None = None,
    n_procs: int = 1,
) -> list[Visit]:
    """Draw a page for each visit.

    Parameters
    ----------
    output_dir
        The participant level's output folder.
    tables
        The (atlas, map) pairs of each visit's parcel tables.
    reference_map
        What the maps are compared with, in place of the median of the output folder's.
    n_procs
        How many pages to draw at once.

    Returns
    -------
    list of Visit
        Those whose files could not be read, for reasons that are logged.
    """
    alike = defaultdict(list)
    for visit, pairs in tables.items():
        atlases = {atlas for atlas, _ in pairs}
        atlas_name = GLASSER if GLASSER in atlases else min(atlases)
        maps = shown_maps({name for atlas, name in pairs if atlas == atlas_name})
        alike[atlas_name, *maps].append(visit)
    cortex.views(VIEW_PIXELS)  # once, and not in every thread
    pages = {}
    with ThreadPoolExecutor(n_threads := min(n_procs, _MOST_THREADS)) as pool:
        try:
            for (atlas_name, *maps), visits in alike.items():
                atlas = stored_atlas(output_dir, atlas_name)
                found = differences(
                    output_dir, dict.fromkeys(visits), atlas, maps[0], reference_map
                )
                for visit in visits:
                    pages[visit] = pool.submit(
                        write_visit_report, output_dir, visit, atlas, maps, found.get(visit)
                    )
            drawn = tracked(pages.items(), len(pages), "reports", n_threads)
            errors = {visit: error for visit, page in drawn if (error := page.exception())}
        finally:
            pool.shutdown(cancel_futures=True)
    for visit, error in errors.items():
        if not isinstance(error, AppError | OSError):
            raise error  # a bug, which the other visits' pages have outlived
        log.warning("%s: its report could not be drawn: %s", visit.name, error)
    return list(errors)
