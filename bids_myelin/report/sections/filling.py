"""The parts of a page, each with its figures and its tables."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from bids_myelin.errors import AppError
from bids_myelin.report.drawing.figures import Drawn, Plotter, draw
from bids_myelin.report.page_parts.explorer import People, explorer
from bids_myelin.report.page_parts.listing import Listing
from bids_myelin.report.page_parts.page import link
from bids_myelin.report.results import Results
from bids_myelin.surface.atlas import Atlas

log = logging.getLogger(__name__)

Sections = Mapping[str, tuple[Sequence[Plotter], Sequence[Listing | None]]]


def fill(results: Results, sections: Sections) -> tuple[dict[str, tuple], list[str]]:
    """Draw the sections' figures. One that fails is named, and spares the others.

    Parameters
    ----------
    results
        What is drawn, and where the figures are saved.
    sections
        The plotters and the tables under each heading.

    Returns
    -------
    filled : dict
        The figures and the tables under each heading that has any.
    failures : list of str
        A warning for each figure that could not be drawn.
    """
    filled, failures = {}, []
    for heading, (plotters, listings) in sections.items():
        figures: list[Drawn | None] = []
        for plotter in plotters:
            try:
                figures.append(draw(results, plotter))
            except OSError:
                raise
            except Exception as error:
                failures.append(f"A figure on {heading} could not be drawn: {error}")
                is_bug = not isinstance(error, AppError)
                log.warning("%s: %s", results.folder, failures[-1], exc_info=is_bug)
        if any(figures) or any(listings):
            filled[heading] = list(filter(None, figures)), list(filter(None, listings))
    return filled, failures


def explored(
    results: Results,
    filled: Mapping[str, tuple],
    atlas: Atlas | None,
    people_behind: Callable[[Results, Collection[str]], People | None],
) -> dict[str, Any]:
    """Give what `write_page` needs to let a reader explore the sections and save their tables."""
    named = (listing.regions for _, listings in filled.values() for listing in listings)
    regions = atlas.names if atlas else dict.fromkeys(name for each in named for name in each)

    def stored(file: str) -> str:
        return link(path, results.folder) if (path := results.path_of(file)) else ""

    return {"explorer": explorer(atlas, regions, people_behind(results, regions)), "stored": stored}
