"""The data of the gallery, which the browser colours a page at a time.

A map is a byte for each parcel, and the page's lookup from pixels to parcels serves everyone. A
thousand people then take a megabyte, where a picture of each would take fifty.
"""

import re
from typing import Any
from zlib import crc32

import numpy as np

from bids_myelin.dataset.derivatives.names import visit_report_path
from bids_myelin.dataset.visit import Visit
from bids_myelin.quality.decisions import VOCABULARY
from bids_myelin.quality.metrics import ENGINE_JUDGED, JUDGED
from bids_myelin.report.drawing.colours import DEVIATION, Scale
from bids_myelin.report.drawing.embedding import encoded
from bids_myelin.report.page_parts.page import link
from bids_myelin.report.regions import Region, regions_of
from bids_myelin.report.results import Results
from bids_myelin.results import tables
from bids_myelin.tables.spelling import bare_label

_MOST_STRIPES = 400
# The columns that gallery.js takes as they are.
_COPIED = (
    *("participant_id", "session_id", "source", "reason", "scan_verdict"),
    *("rank", "deviation", "similarity", "level", "worst_iqrs", "excluded", "look_first"),
)


def gallery(results: Results) -> dict[str, Any]:
    """Give the visits, worst first, with their coded maps."""
    visits, reference = results.needed(tables.QaVisits), results.needed(tables.QaReference)
    maps = results.judged_maps(visits)
    values, names = maps.values, maps.name.tolist()
    rows = _rows(results, visits, values)
    is_ratio = results.run.qa.map_qa.level == "ratio"
    (np.divide if is_ratio else np.subtract)(values, visits.level[:, None], out=values)
    z = (values - reference.mean.astype(values.dtype)) / reference.spread.astype(values.dtype)
    layers = [("Difference from the reference (SD)", DEVIATION, z)]
    if results.qa_atlas:
        layers.insert(0, ("Map, at the reference's level", Scale.covering(reference.mean), values))
    else:
        names, z = _stripes(names, z)
        layers = [(*layers[0][:2], z)]
    return {
        "visits": rows,
        "vocabulary": VOCABULARY,
        "names": names,
        "onCortex": bool(results.qa_atlas),
        "layers": [
            {
                "label": label,
                "scale": scale._asdict() | {"ticks": scale.ticks},
                "palette": encoded(scale.palette.tobytes()),
                "codes": encoded(scale.codes(shown).tobytes()),
            }
            for label, scale, shown in layers
        ],
    }


def _rows(results: Results, table: tables.QaVisits, maps: np.ndarray) -> list[dict[str, Any]]:
    ids = zip(table.participant_id, table.session_id, strict=True)
    pages = (visit_report_path(results.output_dir, Visit(*map(bare_label, pair))) for pair in ids)
    flags = zip(table.scan_flags, table.map_flags, strict=True)
    regions = regions_of(atlas) if (atlas := results.qa_atlas) else {}
    furthest = (re.split(r"(?<=\.\d), ", each)[0] for each in table.deviant_parcels)
    columns = table.only(*_COPIED) | {
        "flags": [_in_words("; ".join(filter(None, pair)), regions) for pair in flags],
        "furthest": [_in_words(each, regions) for each in furthest],
        "name": table.visit_names(),
        "checksum": [crc32(values.tobytes()) for values in maps],
        "link": [link(page, results.top) if results.run.qa.map_qa.atlas else "" for page in pages],
    }
    rows = zip(*(map(_shortened, values.tolist()) for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _in_words(note: str, regions: dict[str, Region]) -> str:
    """Say where a note's parcels lie, as in ``L_4_ROI +3.1``, and what its metrics show."""

    def parcel(found: re.Match[str]) -> str:
        return regions.get(found[0], Region()).with_code(found[0])

    def metric(found: re.Match[str]) -> str:
        judged = JUDGED.get(found[1]) or ENGINE_JUDGED.get(found[1])
        return f"{found[0]} ({judged.shows})" if judged else found[0]

    return re.sub(r"(\w+) [\d.]+ IQR \w+", metric, re.sub(r"\S+(?= [+-]\d)", parcel, note))


def _shortened(value: object) -> object:
    if isinstance(value, float):
        return None if np.isnan(value) else float(f"{value:.6g}")
    return value


def _stripes(names: list[str], z: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Merge neighbouring features until each has a pixel, keeping the most deviant."""
    if len(names) <= _MOST_STRIPES:
        return names, z
    starts = np.linspace(0, len(names), _MOST_STRIPES, endpoint=False).astype(int)
    high, low = np.fmax.reduceat(z, starts, axis=1), np.fmin.reduceat(z, starts, axis=1)
    ends = [*starts[1:] - 1, len(names) - 1]
    merged = [f"{names[start]} to {names[end]}" for start, end in zip(starts, ends, strict=True)]
    return merged, np.where(high > -low, high, low)
