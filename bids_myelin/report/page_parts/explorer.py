"""What a page needs to name the patch under a reader's pointer, and to show the people behind it.

One lookup from pixels to parcels serves every picture of the cortex on a page.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from bids_myelin.report.drawing.colours import CATEGORIES
from bids_myelin.report.drawing.embedding import jpeg_uri, packed
from bids_myelin.report.pictures import cortex
from bids_myelin.report.regions import Region, regions_of
from bids_myelin.surface.atlas import Atlas

# These come to about 1 MB of a page, and to 700 scans of Glasser's parcels.
_MOST_VALUES = 250_000
_MOST_SCANS = 1000  # more points would only hide one another


class People(NamedTuple):
    """The scans behind the regions.

    Attributes
    ----------
    visits, names
        The scans and the regions.
    values
        Of shape (scans, regions).
    label, note
        What the values are, in a few words and in a sentence.
    x, x_label, levels
        What they are drawn against: each scan's number, or its place among the `levels`.
    """

    visits: Sequence[str]
    names: Sequence[str]
    values: np.ndarray
    label: str
    note: str
    x: np.ndarray
    x_label: str = ""
    levels: Sequence[str] = ()


def most_scans(n_regions: int) -> int:
    """Give the number of scans for which a page has room."""
    return min(_MOST_SCANS, _MOST_VALUES // n_regions)


def explorer(
    atlas: Atlas | None,
    features: Iterable[str] = (),
    people: People | None = None,
    view_pixels: int = cortex.PRINT_PIXELS,
) -> dict[str, Any]:
    """Gather the data of ``scripts/regions.js``, which `write_page` takes as ``explorer``.

    Parameters
    ----------
    atlas
        The parcels of the page's pictures, if it has any.
    features
        The regions that its tables name, if there is no atlas.
    people
        No more scans than `most_scans`, to show when a region is chosen.
    view_pixels
        A width at which the page's pictures are rasterised anyway.
    """
    return {
        "regions": list(
            (regions_of(atlas) if atlas else dict.fromkeys(features, Region())).items()
        ),
        "lookup": atlas and _lookup(atlas, view_pixels),
        "people": people and _people(people),
    }


@cache
def _lookup(atlas: Atlas, view_pixels: int) -> dict[str, Any]:
    """Number each pixel's parcel. The two numbers after the last are no parcel and background."""
    step, n = round(view_pixels / cortex.SCREEN_PIXELS), len(atlas.names)
    seen = cortex.Views(*(each[::step, ::step] for each in cortex.views(view_pixels)))
    parcels = seen.spread(np.where(atlas.labels < 0, n, atlas.labels), n + 1)
    return {
        "height": parcels.shape[0],
        "width": parcels.shape[1],
        "parcels": packed(parcels.astype("<u2").tobytes()),
        "light": jpeg_uri(Image.fromarray(seen.light)),
    }


def _people(people: People) -> dict[str, Any]:
    values = packed(people.values.T.astype("<f4").tobytes())
    return people._asdict() | {"values": values, "x": people.x.tolist(), "colours": CATEGORIES}
