"""MRIQC's results, in each form that they come in, as one table with a row for each scan."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.scanner import coil_key, maker_key
from bids_myelin.errors import DataError, refuse_newer
from bids_myelin.messages import listing
from bids_myelin.quality.metrics import JUDGED, METRICS, NEED_BACKGROUND, SPACING
from bids_myelin.tables.table import Table, read_table

MODALITIES = ("T1w", "T2w")
RECORDS_FORMAT_VERSION = 1

# Our columns, and where MRIQC keeps them.
TEXT_FIELDS = {
    "name": "bids_name",
    "modality": "bids_meta.modality",
    "mriqc_version": "provenance.version",
    "md5sum": "provenance.md5sum",
    "Manufacturer": "bids_meta.Manufacturer",
    "ManufacturersModelName": "bids_meta.ManufacturersModelName",
    "ReceiveCoilName": "bids_meta.ReceiveCoilName",
}
NUMBER_FIELDS = {
    "RepetitionTime": "bids_meta.RepetitionTime",
    "EchoTime": "bids_meta.EchoTime",
    **{name: name for name in METRICS},
}
_FIELDS = (*TEXT_FIELDS.values(), *NUMBER_FIELDS.values())
_NESTED = {field: field.split(".") for field in _FIELDS if "." in field}
_NEEDED_TO_MATCH = (
    *("provenance.version", "bids_meta.Manufacturer"),
    *("bids_meta.RepetitionTime", "bids_meta.EchoTime", *SPACING),
)
_SCAN_NAME = re.compile(r"sub-([^_]+)(?:_ses-([^_]+))?(?:_.+)?_(T[12]w)")

Record = Mapping[str, Any]


def read_results(folder: Path, wanted: Callable[[str], bool] = lambda _: True) -> pd.DataFrame:
    """Read the T1w and T2w metrics in an MRIQC output folder.

    Parameters
    ----------
    folder
        Each scan's JSON file is read, and the group tables supply the scans that have none.
    wanted
        Is asked about each participant label.

    Returns
    -------
    pandas.DataFrame
        A row for each scan, with `TEXT_FIELDS`, `NUMBER_FIELDS`, ``subject`` and ``session``.
    """
    files = {
        path.stem: path
        for pattern in ("sub-*/anat/sub-*_T[12]w.json", "sub-*/ses-*/anat/sub-*_T[12]w.json")
        for path in sorted(folder.glob(pattern))
    }

    def is_wanted(name: str) -> bool:
        parts = _SCAN_NAME.fullmatch(name)
        return parts is not None and wanted(parts[1])

    found = [from_records(_scan_record(files[name]) for name in files if is_wanted(name))]
    for path in sorted(folder.glob("group_T[12]w.tsv")):
        table = read_table(path, header_has=["bids_name"])
        rows = [name not in files and is_wanted(name) for name in table.text("bids_name")]
        found.append(_from_table(table.take(rows)))
    scans = pd.concat(found, ignore_index=True).drop_duplicates("name").sort_values("name")
    labels = scans["name"].str.extract(_SCAN_NAME).fillna("")
    scans[["subject", "session", "modality"]] = labels.to_numpy()
    return scans.reset_index(drop=True)


def read_reference(path: Path) -> pd.DataFrame:
    """Read reference scans from an MRIQC output folder, or Web API records as JSON or a table."""
    if path.is_dir():
        scans = read_results(path)
    elif path.suffix.lower() == ".json":
        scans = from_records(read_records(path))
    else:
        table = read_table(path, header_has=list(JUDGED))
        if missing := [name for name in _NEEDED_TO_MATCH if table.find(name) is None]:
            raise DataError(
                f"{path} has no column {listing(missing)}, so its scans cannot be matched with "
                "yours. Add the columns, or give the MRIQC output folder, whose JSON files hold "
                "these settings."
            )
        scans = _from_table(table)
    named = re.findall("t[12]w", path.name.casefold())
    if len(set(named)) == 1:
        scans["modality"] = scans["modality"].replace("", named[0].capitalize())
    scans = scans[scans["modality"].isin(MODALITIES)]
    if scans[list(JUDGED)].isna().all(axis=None):
        raise DataError(
            f"{path} holds no MRIQC metrics of T1w or T2w scans. Give an MRIQC output folder, or "
            "Web API records that name the modality in bids_meta.modality or in the file's name."
        )
    return scans


def read_records(path: Path) -> list[Record]:
    """Read a saved Web API page, or one of our downloads."""
    content = read_json(path)
    refuse_newer(path, content.get("format_version"), RECORDS_FORMAT_VERSION)
    records = content.get("_items")
    if not isinstance(records, list) or not all(isinstance(item, dict) for item in records):
        raise DataError(
            f"{path} has no list of records under _items. Give a page of the Web API, or the "
            "whole MRIQC output folder."
        )
    return records


def from_records(records: Iterable[Record]) -> pd.DataFrame:
    """Tabulate records, nested as MRIQC writes them or flat with dotted keys."""
    texts, numbers = [], []
    for record in map(flatten, records):
        texts.append([str(record.get(field) or "") for field in TEXT_FIELDS.values()])
        numbers.append(np.array([_number(record.get(field)) for field in NUMBER_FIELDS.values()]))
    return _scans(texts, np.reshape(numbers, (-1, len(NUMBER_FIELDS))))


def flatten(record: Record) -> dict[str, Any]:
    """Keep the fields that we read, under dotted keys."""
    flat = {field: record[field] for field in _FIELDS if field in record}
    for field, (group, key) in _NESTED.items():
        if isinstance(inner := record.get(group), dict) and key in inner:
            flat[field] = inner[key]
    return flat


def _from_table(table: Table) -> pd.DataFrame:
    texts = [
        table.text(name) if name else [""] * len(table)
        for name in map(table.find, TEXT_FIELDS.values())
    ]
    numbers = [
        table.numbers(name) if name else np.full(len(table), np.nan)
        for name in map(table.find, NUMBER_FIELDS.values())
    ]
    return _scans(list(zip(*texts, strict=True)), np.column_stack(numbers))


def _scans(texts: Sequence[Sequence[str]], numbers: np.ndarray) -> pd.DataFrame:
    words = pd.DataFrame(texts, columns=list(TEXT_FIELDS), dtype=object)
    values = pd.DataFrame(numbers, columns=list(NUMBER_FIELDS), dtype=float)
    background = list(NEED_BACKGROUND)
    values[background] = values[background].where(values[background] >= 0)
    words["modality"] = [word.capitalize() for word in words["modality"]]
    words["maker_key"] = list(map(maker_key, words["Manufacturer"]))
    words["coil_key"] = list(map(coil_key, words["ReceiveCoilName"]))
    return pd.concat([words.astype(object), values], axis=1)


def _number(value: object) -> float:
    return value if isinstance(value, int | float) and math.isfinite(value) else math.nan


def _scan_record(path: Path) -> Record:
    record = read_json(path)
    if not record.keys() & JUDGED.keys():
        raise DataError(
            f"{path} holds no MRIQC metrics. Give MRIQC's output folder, not the raw dataset."
        )
    return {**record, "bids_name": path.stem}
