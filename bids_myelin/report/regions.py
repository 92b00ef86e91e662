"""Parcels in words, and what a picture says of each when a reader points at it."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from bids_myelin.report.words import is_known, number
from bids_myelin.surface.anatomy import describe_parcels
from bids_myelin.surface.atlas import Atlas

# Under each label, a value for every parcel in the atlas's order, or nothing where it has none.
Readings = dict[str, list[str]]


class Region(NamedTuple):
    """Where a parcel lies. A user's own feature lies nowhere."""

    words: str = ""
    lobe: str = ""
    network: str = ""
    cortex: str = ""

    def with_code(self, code: str) -> str:
        """Give the words, if there are any, and then the code."""
        return f"{self.words} ({code})" if self.words else code


@cache
def regions_of(atlas: Atlas) -> dict[str, Region]:
    """Describe each parcel of an atlas.

    Examples
    --------
    >>> from bids_myelin.surface.atlas import glasser
    >>> regions_of(glasser())["R_PGi_ROI"].words
    'right inferior parietal, area PGi'
    """
    rows = zip(*(each.tolist() for each in describe_parcels(atlas, atlas.names)), strict=True)
    return {
        name: Region(_in_words(long_name, side, lobe, cortex), lobe, network, cortex)
        for name, (long_name, side, lobe, cortex, network) in zip(atlas.names, rows, strict=True)
    }


def readings(
    atlas: Atlas, names: Iterable[str], columns: Mapping[str, Iterable[float] | Iterable[str]]
) -> Readings:
    """Write out what a picture tells of its parcels.

    Parameters
    ----------
    atlas, names
        The atlas, and some of its parcels in any order.
    columns
        Under each label, a number or some text for each of `names`.

    Returns
    -------
    Readings
        Those of the columns that have any value.
    """
    row_of = {name: row for row, name in enumerate(names)}
    rows = [row_of.get(name, -1) for name in atlas.names]
    texts = {label: [*map(_text, np.asarray(each).tolist()), ""] for label, each in columns.items()}
    return {label: [own[row] for row in rows] for label, own in texts.items() if any(own)}


def _text(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return number(value) if is_known(value) else ""


def _in_words(long_name: str, side: str, lobe: str, cortex: str) -> str:
    side, long_name, lobe, cortex = map(_in_sentence, (side, long_name, lobe, cortex))
    if side == "both":
        return f"both sides, mostly {cortex}"
    if not long_name:
        return f"{side} {lobe}, mostly {cortex}" if cortex else side
    return f"{side} {long_name}" if cortex in long_name else f"{side} {cortex}, {long_name}"


def _in_sentence(name: str) -> str:
    """Drop the first capital, unless it starts an abbreviation."""
    return name[0].lower() + name[1:] if name[1:2].islower() else name
