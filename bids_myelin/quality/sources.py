"""What QA reads about each visit: its uncorrected map, its scanner and its scans' metrics."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from bids_myelin.dataset import names
from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.map_kind import read_sidecar
from bids_myelin.dataset.parcel_table import read_parcel_table
from bids_myelin.dataset.spelling import label_key
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import AppError
from bids_myelin.quality.batches import SCANNER_FIELDS
from bids_myelin.quality.maps import Floats
from bids_myelin.quality.mriqc import MODALITIES, read_results
from bids_myelin.quality.protocol import coil_key, maker_key

UNCORRECTED_MAPS = ("smoothed", "raw")


@dataclass(frozen=True)
class Origin:
    """The scanner of a visit, and the name of the scan of each modality that made its map."""

    scanner: dict[str, str]
    scans: dict[str, str]


def uncorrected_maps(
    output_dir: Path, visits: Sequence[Visit], atlas: str, parcels: Sequence[str]
) -> tuple[str, Floats] | None:
    """Read the uncorrected map that most visits have, if half do; the others' rows are NaN."""
    present = {
        name: {
            row: path
            for row, visit in enumerate(visits)
            if (path := names.parcel_table_path(output_dir, visit, atlas, name)).exists()
        }
        for name in UNCORRECTED_MAPS
    }
    name = max(UNCORRECTED_MAPS, key=lambda name: len(present[name]))
    if 2 * len(present[name]) < len(visits):
        return None
    values = np.full((len(visits), len(parcels)), np.nan)
    for row, path in present[name].items():
        own, means, _ = read_parcel_table(path)
        mean_of = dict(zip(own, means.tolist(), strict=True))
        values[row] = [mean_of.get(parcel, np.nan) for parcel in parcels]
    return name, values


def read_origin(bids_dir: Path, output_dir: Path, visit: Visit, atlas: str | None) -> Origin:
    """Ask the visit's parcel table where it came from, and else its raw T1w sidecar."""
    scans: dict[str, dict[str, Any]] = {}
    for name in names.MAPS if atlas else ():
        table = names.parcel_table_path(output_dir, visit, atlas or "", name)
        if table.exists():
            scans = read_sidecar(names.sidecar_path(table)).get("Scans") or {}
            break
    t1w = scans.get("T1w") or _raw_sidecar(bids_dir, visit)
    return Origin(
        {field: _label(t1w.get(field)) for field in SCANNER_FIELDS},
        {
            modality: PurePosixPath(file).name.partition(".")[0]
            for modality in MODALITIES
            if (file := scans.get(modality, {}).get("File"))
        },
    )


def visit_scans(folder: Path, visits: Sequence[Visit], origins: Sequence[Origin]) -> pd.DataFrame:
    """Read the metrics of the scans that made each map, or may have; ``visit`` is their row."""
    rows = defaultdict(list)
    for row, visit in enumerate(visits):
        rows[label_key(visit.subject)].append(row)
    scans = read_results(folder, lambda subject: label_key(subject) in rows)

    def visit_of(name: str, modality: str, subject: str, session: str) -> int:
        for row in rows[label_key(subject)]:
            same_session = label_key(visits[row].session) in ("", label_key(session))
            if same_session and origins[row].scans.get(modality, name) == name:
                return row
        return -1

    labels = scans[["name", "modality", "subject", "session"]].to_numpy().tolist()
    scans = scans.assign(visit=np.array([visit_of(*scan) for scan in labels], dtype=int))
    return scans[scans["visit"] >= 0].reset_index(drop=True)


def scanners(origins: Sequence[Origin], scans: pd.DataFrame | None) -> pd.DataFrame:
    """Tabulate each visit's scanner under one spelling, with MRIQC's records filling the gaps."""
    table = pd.DataFrame([origin.scanner for origin in origins], dtype=object)
    for field in SCANNER_FIELDS:
        labels = table[field]
        if scans is not None and field in scans:
            recorded = scans.groupby("visit")[field].first().reindex(table.index, fill_value="")
            labels = labels.where(labels != "", recorded)
        key = maker_key if field == "Manufacturer" else coil_key
        table[field] = labels.groupby(labels.map(key)).transform("min")
    return table


def _raw_sidecar(bids_dir: Path, visit: Visit) -> dict[str, Any]:
    for path in sorted(names.anat_dir(bids_dir, visit).glob("sub-*_T1w.json")):
        # The analysis does not need raw data, so a damaged file only leaves the scanner unknown.
        with suppress(AppError):
            return read_json(path)
    return {}


def _label(value: object) -> str:
    return f"{value:.2g}" if isinstance(value, int | float) else str(value or "")
