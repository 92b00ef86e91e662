"""The site of each scan: the finest split that the tables and the sidecars show together."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.scanner import CODE_FIELDS, KIND_FIELDS, Scanner
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import DataError
from bids_myelin.group.cohort.checks import refuse_site_that_decides
from bids_myelin.group.cohort.columns import ColumnReader, people_with_each
from bids_myelin.group.cohort.rows import Cohort, site_of_rows
from bids_myelin.group.roster import Roster
from bids_myelin.group.structure.found import Finding, Found, SiteColumn, derived_name
from bids_myelin.group.structure.records import (
    COLUMN,
    PERSONAL,
    UNDECIDED,
    Record,
    column_field,
    group_scans,
    is_identifying,
    is_personal,
    public_values,
    recognise,
    scanner_fields,
)
from bids_myelin.messages import count, listing
from bids_myelin.stats.regressors import FEWEST_PER_LEVEL
from bids_myelin.tables.spelling import level_key

log = logging.getLogger(__name__)

# To leave out more of the scans than this is for the user to decide.
_MOST_LEFT_OUT = 1 / 3
_KIND_OF_SCANNER = re.compile("manufacturer|vendor|model|type|strength")
_SCANNER_FIELDS = (*KIND_FIELDS, *CODE_FIELDS.values())


def first_sites(
    columns: Sequence[str], visits: Sequence[Visit], phenotypes: Phenotypes
) -> list[str]:
    """Read the first column that gives sites. A faulty one stops only an analysis that needs it."""
    people = [visit.subject for visit in visits]
    for name in columns:
        with suppress(DataError):
            values = phenotypes.levels(name, visits)
            if any(values) and not is_personal(values, people):
                return public_values(name, values, people)
    return []


@dataclass
class SiteFinder:
    """`known` has the sites of a model that is being applied, and is None when fitting."""

    bids_dir: Path
    reader: ColumnReader
    candidates: Sequence[str]
    scanners: Mapping[Visit, Scanner]
    known: Mapping[str, Record] | None

    def __post_init__(self) -> None:
        self.settings, self.phenotypes = self.reader.settings, self.reader.phenotypes

    def find(self, cohort: Cohort, roster: Roster) -> Found:
        """Give the cohort its sites, leaving out by name whoever cannot be placed."""
        declared, targets = self.settings.site, self.settings.target
        visits = cohort.scans
        # To predict the site is a common check, which allowing for it would defeat.
        predicts_site = bool(targets) and not self._others(targets, self.candidates)
        # Norms give each site a gain and a spread, which no column in another role would get.
        needs_sites = bool(self.settings.norms)
        predicts_site &= not needs_sites
        columns = self._columns(visits, [] if predicts_site else self.candidates)
        fields = {self._field(name): values for name, values in columns.items()}
        scanners = [{} if predicts_site else self.scanners[visit] for visit in visits]
        fields |= scanner_fields(scanners, [visit.subject for visit in visits])
        groups, records = group_scans(fields)
        column, labels = self._labels(list(columns), records)
        if len(records) < 2:
            cohort = replace(cohort, only_site={labels[0]: self._public(records[0])})
            if not declared and not (self.known and records[0]):
                return cohort, []

        evidence = self._evidence([column] if column else list(columns), records, not column)
        unplaced = "" if self.known is None else "unknown"
        sites = SiteColumn(
            *self._name_and_source(column, list(columns), records),
            site_of_rows(np.array([*labels, unplaced], dtype=object)[groups], len(cohort.visits)),
            column=declared or column,
            is_declared=bool(declared),
            records=self._to_publish(labels, records, groups, visits),
        )
        if np.mean(~sites.is_known) > _MOST_LEFT_OUT:
            self._ask(evidence, labels, cohort, ~sites.is_known)
            return cohort, []
        refuse_site_that_decides(cohort, sites, evidence, is_fitting=self.known is None)
        is_needed = declared or self.known or needs_sites
        if not is_needed and self._is_allowed_for(cohort, columns, groups):
            log.info("The confounds or covariates already tell the sites and scanners apart.")
            return cohort, []
        reason = "the site or scanner is unknown"
        placed = cohort.with_role("site", sites).keeping(sites.is_known, roster, "no_site", reason)
        if len(records) < 2 or (declared and len(records) == len(set(columns[declared]))):
            return placed, []
        sizes = Counter(placed.roles["site"][0].values)
        held = listing((f"{label}: {size:,}" for label, size in sizes.most_common()), 6)
        fact = f"According to {evidence}, there are {len(records)} sites or scanners ({held})."
        consequence = "The analysis allows for them"
        if n_gone := len(cohort.visits) - len(placed.visits):
            consequence += f", and leaves out {count(n_gone, 'scan')} that cannot be placed"
        return placed, [Finding(fact, f"{consequence}.")]

    def _others(self, names: Sequence[str], taken: Sequence[str]) -> list[str]:
        return [name for name in names if not self.phenotypes.is_among(name, taken)]

    def _columns(self, visits: Sequence[Visit], candidates: Sequence[str]) -> dict[str, list[str]]:
        declared = [self.settings.site] if self.settings.site else []
        people, columns = [visit.subject for visit in visits], {}
        for name in (*declared, *self._others(candidates, declared)):
            values = self.reader.categories(name, visits).values.tolist()
            if name in declared or not is_personal(values, people):
                columns[name] = public_values(name, values, people)
        return columns

    def _field(self, column: str) -> str:
        """Name a column's field. Beside a model, --site is its site under another name."""
        theirs = [f for each in (self.known or {}).values() for f in each if f.startswith(COLUMN)]
        if theirs and column == self.settings.site:
            return theirs[0]
        is_replaced = self.settings.site and theirs[:1] == [column_field(column)]
        return column_field(f"other {column}" if is_replaced else column)

    def _labels(self, columns: list[str], records: list[Record]) -> tuple[str | None, list[str]]:
        """Give the one column that tells the groups apart, if any does, and their labels."""
        shown = [name for name in columns if not is_identifying(name)]
        enough = [name for name in shown if _n_values(self._field(name), records) == len(records)]
        column = next((name for name in enough if self.settings.site in (None, name)), None)
        if column:
            labels = [record[self._field(column)] for record in records]
        else:
            fields = [self._field(name) for name in shown]
            has_coils = _varies("ReceiveCoilName", records)
            labels = _numbered([_describe(each, fields, has_coils=has_coils) for each in records])
        if not self.known:
            return column, labels
        taken = set(map(level_key, self.known))
        unseen = labels
        while taken.intersection(map(level_key, unseen)):
            unseen = [f"{label} (new)" if level_key(label) in taken else label for label in unseen]
        return column, [a or b for a, b in zip(recognise(records, self.known), unseen, strict=True)]

    def _evidence(self, columns: list[str], records: list[Record], with_sidecars: bool) -> str:
        parts = [f"the column {c}" for c in columns if _varies(self._field(c), records)]
        if with_sidecars and any(_varies(field, records) for field in _SCANNER_FIELDS):
            parts.append("the scans' sidecars")
        return " and ".join(parts)

    def _name_and_source(
        self, column: str | None, columns: list[str], records: list[Record]
    ) -> tuple[str, str]:
        if column:
            return column, self.phenotypes.source(column)
        varying = [name for name in columns if _varies(self._field(name), records)]
        words = ["scanner" if is_identifying(name) else name for name in varying]
        if not words or any(_varies(field, records) for field in _SCANNER_FIELDS):
            words.append("scanner")
        source = self.phenotypes.source(varying[0]) if varying else "the scans' sidecars"
        return derived_name(words, self.phenotypes), source

    def _to_publish(
        self, labels: list[str], records: list[Record], groups: np.ndarray, visits: list[Visit]
    ) -> dict[str, Record]:
        """Keep what would identify a site elsewhere, unless that would point to a person."""
        sizes = people_with_each(groups.tolist(), (visit.subject for visit in visits))
        return {
            label: self._public(record)
            for group, (label, record) in enumerate(zip(labels, records, strict=True))
            if sizes[group] >= FEWEST_PER_LEVEL
        }

    def _public(self, record: Record) -> Record:
        """Drop the fields that another site may share, and those that are one person's."""
        kinds = [name for name in self.candidates if _KIND_OF_SCANNER.search(name.casefold())]
        vague = {self._field(name) for name in kinds} - {self._field(self.settings.site or "")}
        return {f: text for f, text in record.items() if f not in vague and text != PERSONAL}

    def _is_allowed_for(
        self, cohort: Cohort, columns: dict[str, list[str]], groups: np.ndarray
    ) -> bool:
        """Tell whether site columns that have another role already fix each scan's group."""
        # A slope over the sites' codes would not remove their effects.
        adjusted = (*cohort.roles["confounds"], *cohort.roles["covariates"])
        taken = [column.name for column in adjusted if column.is_categorical]
        free = self._others(list(columns), taken)
        given = [values for name, values in columns.items() if name not in free]
        cells = {row for row in zip(groups.tolist(), *given, strict=True) if row[0] != UNDECIDED}
        return bool(given) and len(cells) == len({row[1:] for row in cells})

    def _ask(self, evidence: str, labels: list[str], cohort: Cohort, gone: np.ndarray) -> None:
        names = listing((cohort.visits[row].name for row in np.flatnonzero(gone)), 3)
        self.reader.questions.ask(
            f"{self.bids_dir} has {len(labels)} sites or scanners ({listing(labels, 4)}), "
            f"according to {evidence}, but {gone.sum()} of {len(gone)} scans could be from more "
            f"than one ({names}). Give everyone's in a column of participants.tsv, or leave them "
            "out with --exclude. If the scans are all alike, add --site none."
        )


def _n_values(field: str, records: Sequence[Record]) -> int:
    return len({record[field] for record in records if field in record})


def _varies(field: str, records: Sequence[Record]) -> bool:
    return _n_values(field, records) > 1


def _describe(record: Record, columns: Sequence[str], *, has_coils: bool) -> str:
    """Put a group into words, from the fields that may be published."""
    maker, model, tesla, coil = (record.get(field, "") for field in KIND_FIELDS)
    words = (maker, model, tesla and f"{tesla} T", coil if has_coils else "")
    scanner = " ".join(filter(None, words)).replace("_", " ")
    parts = (*(record.get(field) for field in columns), scanner)
    return " / ".join(dict.fromkeys(filter(None, parts))) or "scanner"


def _numbered(labels: list[str]) -> list[str]:
    totals, seen = Counter(labels), Counter[str]()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label} #{seen[label]}" if totals[label] > 1 else label)
    return numbered
