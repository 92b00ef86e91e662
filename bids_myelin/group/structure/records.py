"""What is known of where each scan was made, and which scans therefore belong together."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from bids_myelin.dataset.scanner import CODE_FIELDS, KIND_FIELDS, Scanner, code_of, field_key
from bids_myelin.group.cohort.columns import people_with_each
from bids_myelin.stats.regressors import FEWEST_PER_LEVEL
from bids_myelin.tables.spelling import level_key, name_key

# The known fields alone: table columns, the kind of scanner, and codes in place of identifiers.
Record = dict[str, str]

COLUMN = "column:"
UNDECIDED = -1
# Stands for an identifier that an anonymiser drew anew for each person.
PERSONAL = "personal"
# A study may have a few scanners that hardly anyone was scanned on, but not this many.
_MANY_RARE = 5
_IDENTIFYING = re.compile("serial|station|address")
# Service engineers edit these, so they do not part two scans that share a serial number.
_EDITABLE = ("StationCode", "AddressCode")


def column_field(name: str) -> str:
    """Give the field under which records hold a column."""
    return COLUMN + name_key(name)


def is_identifying(column: str) -> bool:
    """Tell whether a column's values must not be published."""
    return bool(_IDENTIFYING.search(column.casefold()))


def public_values(column: str, values: Sequence[str], people: Sequence[str]) -> list[str]:
    """Give a column's values, or codes if they are serial numbers or the like."""
    return _coded(values, people) if is_identifying(column) else list(values)


def is_personal(values: Sequence[str], people: Sequence[str]) -> bool:
    """Tell whether most people have a value of their own, which no site would give them."""
    sizes = list(people_with_each(values, people).values())
    return sizes.count(1) >= max(_MANY_RARE, sum(sizes) / 2)


def scanner_fields(scanners: Sequence[Scanner], people: Sequence[str]) -> dict[str, list[str]]:
    """Give each field's value for each scan, with ``""`` where it is unknown."""

    def values(field: str) -> list[str]:
        return [scanner.get(field, "") for scanner in scanners]

    fields = {field: values(field) for field in KIND_FIELDS}
    # A coil that was swapped once, on a scanner that is otherwise the same, makes no site.
    sizes = people_with_each(coils := fields["ReceiveCoilName"], people)
    if max(sizes.values(), default=0) >= FEWEST_PER_LEVEL:
        fields["ReceiveCoilName"] = [c if sizes[c] >= FEWEST_PER_LEVEL else "" for c in coils]
    for field, code in CODE_FIELDS.items():
        stored, raw = _without_personal(values(code), people), _coded(values(field), people)
        fields[code] = [new or old for new, old in zip(raw, stored, strict=True)]
    return fields


def group_scans(fields: Mapping[str, Sequence[str]]) -> tuple[np.ndarray, list[Record]]:
    """Give each scan's group, and all that is known of each group.

    Scans part only where a field that both have differs. A scan that lacks the fields which
    would place it in one group alone is `UNDECIDED`.
    """
    rows = list(zip(*fields.values(), strict=True))
    counts = Counter(rows)
    distinct = sorted(counts, key=lambda row: (row.count(""), -counts[row], row))
    records = [{f: text for f, text in zip(fields, row, strict=True) if text} for row in distinct]
    table = _Table(records)
    groups = np.full(len(records), UNDECIDED)

    def open_groups(index: int) -> np.ndarray:
        return np.setdiff1d(np.arange(groups.max() + 1), groups[table.conflicts(index)])

    for index in range(len(records)):
        if len(found := open_groups(index)) < 2:
            groups[index] = found[0] if len(found) else groups.max() + 1
    # A group that was founded later may suit a partial record just as well.
    founders = np.unique(groups, return_index=True)[1]
    in_doubt = [i for i in np.setdiff1d(range(len(groups)), founders) if len(open_groups(i)) > 1]
    groups[in_doubt] = UNDECIDED
    merged: list[Record] = [{} for _ in range(groups.max() + 1)]
    for record, group in zip(records, groups, strict=True):
        if group != UNDECIDED:
            merged[group] = record | merged[group]
    group_of = dict(zip(distinct, groups, strict=True))
    return np.array([group_of[row] for row in rows]), merged


def recognise(records: Sequence[Record], known: Mapping[str, Record]) -> list[str]:
    """Give the label of the one known site that each record is sure to be, or else ``""``."""
    table = _across_studies([*records, *known.values()])
    labels = []
    for index, record in enumerate(records):
        differs = table.conflicts(index)[len(records) :]
        found = [
            label
            for label, conflicts in zip(known, differs, strict=True)
            if not conflicts and _identifies(record.keys() & known[label].keys())
        ]
        labels.append(found[0] if len(found) == 1 else "")
    claims = Counter(labels)
    return [label if claims[label] == 1 else "" for label in labels]


def _across_studies(records: Sequence[Record]) -> "_Table":
    """Another study may spell a site's name otherwise."""
    return _Table([{f: level_key(text) for f, text in each.items()} for each in records])


def _identifies(fields: set[str]) -> bool:
    """Another lab may have the same model, and call its station by the same name."""
    has_name = any(field.startswith(COLUMN) for field in fields)
    return has_name or "DeviceCode" in fields or fields >= {"StationCode", "InstitutionCode"}


class _Table:
    """Records as numbers, with 0 for unknown, so that one is quickly compared with all."""

    def __init__(self, records: Sequence[Record]) -> None:
        fields = list({"DeviceCode": None} | {f: None for record in records for f in record})
        numbers = {"": 0, PERSONAL: 1}
        self._is_editable = np.isin(fields, _EDITABLE)
        self._cells = np.array(
            [
                [numbers.setdefault(_key(f, record.get(f, "")), len(numbers)) for f in fields]
                for record in records
            ]
        )

    def conflicts(self, index: int) -> np.ndarray:
        own, cells = self._cells[index], self._cells
        differs = (cells != own) & (cells > 0) & (own > 0)
        shares_serial = (cells[:, 0] == own[0]) & (own[0] > 1)
        return (differs & ~np.outer(shares_serial, self._is_editable)).any(axis=1)


def _key(field: str, text: str) -> str:
    return field_key(field, text) if field in KIND_FIELDS else text


def _without_personal(values: Sequence[str], people: Sequence[str]) -> list[str]:
    rare = {value for value, n in people_with_each(values, people).items() if n < FEWEST_PER_LEVEL}
    return [PERSONAL if len(rare) >= _MANY_RARE and value in rare else value for value in values]


def _coded(values: Sequence[str], people: Sequence[str]) -> list[str]:
    keys = _without_personal([field_key("", value) for value in values], people)
    return [key if key in ("", PERSONAL) else code_of(key) for key in keys]
