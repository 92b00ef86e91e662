"""What a dataset's tables say of each visit: participants.tsv, sessions.tsv and phenotype/."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bids_myelin.dataset.study_tables import SideTables, Source, read_participants
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import AppError, DataError, MissingInputError
from bids_myelin.messages import listing
from bids_myelin.tables.codebook import Codebook, says_missing
from bids_myelin.tables.delimited import BrokenTableError
from bids_myelin.tables.missing import MissingValues, blank_far_codes, doubtful_codes, numeric_codes
from bids_myelin.tables.numbers import as_number, capped_ages, looks_numeric, numbers_among
from bids_myelin.tables.spelling import (
    is_age,
    label_key,
    level_key,
    name_key,
    suggestion,
    told_by_case,
    unify_levels,
)
from bids_myelin.tables.table import Table

log = logging.getLogger(__name__)


class Phenotypes:
    """Looks up a column for a list of visits, in whichever table has it.

    A sessions table comes first where visits have sessions, then participants.tsv, then
    phenotype/, then any added table. ``clinical:score`` names the column of one table.

    Parameters
    ----------
    bids_dir
        The dataset, whose tables are read once, here.
    visits
        Those that will be asked about; only their people's sessions tables are read.
    missing
        What the user says of codes for missing values.
    participants
        The table of participants, if it has been read already or lies elsewhere.

    Attributes
    ----------
    excluded
        Visits that take no part, so that it does not matter if their rows contradict each other.
    """

    def __init__(
        self,
        bids_dir: Path,
        visits: Sequence[Visit],
        missing: MissingValues | None = None,
        participants: Table | None = None,
    ) -> None:
        self.missing = missing or MissingValues()
        self._bids_dir = bids_dir
        self._visits = visits
        self.excluded: Collection[Visit] = ()
        participants = participants or read_participants(bids_dir)
        self._people = [] if participants is None else [Source.of(participants)]
        side = SideTables(bids_dir, visits, self.listed)
        has_sessions = any(visit.session for visit in visits)
        main = side.sessions + self._people if has_sessions else self._people + side.sessions
        self._instruments, self._unread = side.instruments, side.unread
        self._sources = main + self._instruments
        self._broken = [e for e in side.unread.values() if isinstance(e, BrokenTableError)]
        self._measured: Source | None = None
        self._chosen: dict[str, Source] = {}
        self._codebooks: dict[str, Codebook] = {}

    @property
    def columns(self) -> list[str]:
        """The columns of all tables, including those of which only the header could be read."""
        tables: list[Source | BrokenTableError] = [*self._sources, *self._broken]
        return [column for table in tables for column in table.columns if column]

    @cached_property
    def listed(self) -> list[str]:
        """The labels of the people in participants.tsv."""
        return self._people[0].tables[0].participants() if self._people else []

    def descriptions(self) -> Iterable[tuple[str, str]]:
        """Yield each column that a readable sidecar describes, with each of its descriptions."""
        for source in dict.fromkeys(self._people + self._sources):
            with suppress(AppError):
                entries = [each for each in source.sidecar.items() if isinstance(each[1], dict)]
                for name, entry in entries:
                    yield from ((name, str(entry.get(k, ""))) for k in ("LongName", "Description"))

    def warn_of_unfetched(self) -> None:
        """Name the tables of which not even the columns are known, before a search among them."""
        absent = [p for p, error in self._unread.items() if isinstance(error, MissingInputError)]
        if absent:
            log.warning(
                "Sites and families cannot be looked for in %s, whose content is not there. Fetch "
                "it (datalad get).",
                listing(absent, 3),
            )

    def add(self, table: Table, *, is_measured: bool = False) -> None:
        """Look in this table too, after all others. In one that we measured, 99 is no code."""
        self._sources.append(Source.of(table))
        if is_measured:
            self._measured = self._sources[-1]

    def has(self, column: str) -> bool:
        """Tell whether some table has this column, and warn if a broken one does."""
        self._warn_of_broken(column)
        return bool(self._holders(column))

    def require(self, columns: Iterable[str]) -> None:
        """Stop at a column that no table has, or that several of phenotype/ have."""
        for column in columns:
            self._source(column)

    def require_people(self, columns: Iterable[str]) -> None:
        """Stop at a column whose table has none of the people who have values."""
        for column in columns:
            source = self._source(column)
            people = [visit.subject for visit in self._visits]
            if not source.owners and not any(source.rows.get(label_key(each)) for each in people):
                table = source.tables[0]
                theirs = listing(table.text(table.id_column), 3) or "it has no rows"
                raise DataError(
                    f"No ID of {table.name} ({theirs}) matches one of the people with parcel "
                    f"values ({listing(dict.fromkeys(people), 3)}), so nobody has a value of "
                    f"{column}. Write the IDs alike, or for --features name their column with "
                    "--id-column."
                )

    def qualified(self, column: str) -> list[str]:
        """Name each table's column, where several tables of phenotype/ have one of this name."""
        rivals = self._rivals(self._holders(column))
        return [f"{rival}:{column}" for rival in rivals] or [column]

    def is_among(self, column: str, others: Iterable[str]) -> bool:
        """Tell whether one of `others` names this column, however either is spelt."""
        return self.identity(column) in map(self.identity, filter(self.has, others))

    def identity(self, column: str) -> tuple[Source, str]:
        """Give what all ways of naming one column have in common: its source and its own name."""
        source = self._source(column)
        return source, source.find(column) or source.find(column.partition(":")[2]) or column

    def source(self, column: str) -> str:
        """Name the file that a column is read from."""
        source = self._source(column)
        return "the sessions tables" if source.owners else source.tables[0].name

    def levels(
        self, column: str, visits: Sequence[Visit], *, are_ids: bool = True, are_codes: bool = False
    ) -> list[str]:
        """Give a column as categories, each in its commonest spelling.

        Parameters
        ----------
        column, visits
            What to read, and for whom.
        are_ids
            Whether 999 may be a category. A code such as -9999 never is.
        are_codes
            Whether ``A`` differs from ``a``.

        Returns
        -------
        list of str
            One for each visit, with ``""`` where it has no value.
        """
        cells = self._text(column, visits)
        values = np.array([as_number(cell) for cell in cells])
        if are_ids:
            values[values > 0] = np.nan
        is_code = ~np.isnan(values)
        self._blank_far_codes(values, column)
        is_code &= np.isnan(values)
        cells = ["" if code else cell for cell, code in zip(cells, is_code, strict=True)]
        levels = unify_levels(cells, told_by_case(self.written(column), are_codes=are_codes))
        if merged := {f"{a} as {b}" for a, b in zip(cells, levels, strict=True) if a != b}:
            log.warning("%s has several spellings. Reading %s.", column, listing(sorted(merged)))
        return levels

    def groupings(self, visits: Sequence[Visit], most: int) -> Iterable[tuple[str, list[str]]]:
        """Yield each column outside phenotype/ that has at most `most` values, with its cells.

        Nobody has asked for these columns, so one that cannot be read is passed over.
        """
        sources = (s for s in self._sources if s not in (*self._instruments, self._measured))
        for source in sources:
            labels = {name for t in source.tables for name in (t.id_column, t.session_column)}
            for column in (name for name in source.columns if name not in labels):
                with suppress(DataError):
                    if self._holders(column)[0] is source and len(self.written(column)) <= most:
                        yield column, unify_levels(self._cells(column, visits))

    def written(self, column: str) -> set[str]:
        """Give the different cells of a column, whether or not their people take part."""
        source, name = self.identity(column)
        holders = (table.only(name).settled() for table in source.tables if table.find(name))
        return {cell for table in holders for cell in table.text(name)}

    def codebook(self, column: str) -> Codebook:
        """Give what the table's JSON sidecar states about a column."""
        if column not in self._codebooks:
            source, name = self.identity(column)
            entries = {name_key(key): entry for key, entry in source.sidecar.items()}
            entry = source.sidecar.get(name) or entries.get(name_key(name))
            self._codebooks[column] = Codebook.of(name, entry)
        return self._codebooks[column]

    def verdicts(self, column: str) -> dict[str, bool]:
        """Tell whether each `level_key` is missing, as the user or else the sidecar says."""
        book = self.codebook(column)
        stated = dict.fromkeys(book.levels, False) | dict.fromkeys(book.missing, True)
        if self._source(column) is self._measured:
            stated = {level_key(cell): False for cell in self.written(column) if cell}
        return stated | self.users_verdicts(column)

    def users_verdicts(self, column: str) -> dict[str, bool]:
        """Tell whether each `level_key` is missing, by ``--missing-values`` alone."""
        return self.missing.verdicts(lambda other: self.is_among(column, [other]))

    def doubtful(self, column: str, values: NDArray[np.float64]) -> list[float]:
        """Find those of a column's `values` that may be codes, and of which nothing is stated."""
        book, verdicts = self.codebook(column), self.verdicts(column)
        source, name = self.identity(column)
        # A few people are judged beside the rest of their table.
        sample = source.tables[0].sample(name) if source.tables[0].find(name) else []
        context = numbers_among(sample) if len(sample) > 2 * len(values) else np.zeros(0)
        context = context[~np.isin(context, numeric_codes(verdicts, missing=True))]
        codes = np.array(doubtful_codes(np.append(values, context), is_age=is_age(name)))
        low = -np.inf if book.minimum is None else book.minimum
        high = np.inf if book.maximum is None else book.maximum
        codes = codes[np.where(codes > 0, book.maximum is None, book.minimum is None)]
        codes = np.union1d(codes, values[(values < low) | (values > high)])
        is_open = np.isin(codes, values) & ~np.isin(codes, numeric_codes(verdicts, missing=False))
        return codes[is_open].tolist()

    def is_numeric(self, column: str, visits: Sequence[Visit]) -> bool:
        """Tell whether a column was meant to hold numbers."""
        return looks_numeric(self._text(column, visits))

    def numbers(self, column: str, visits: Sequence[Visit]) -> NDArray[np.float64]:
        """Give a column as numbers, with NaN where a visit has no value."""
        values = np.full(len(visits), np.nan)
        context: list[str] = []
        cells = self._cells(column, visits)
        codes = self._stated_codes(column, cells)
        capped = capped_ages(sorted(set(cells) - codes)) if is_age(column) else {}
        for written, age in capped.items():
            log.warning("%s: %s in %s is read as %s.", self.source(column), written, column, age)
        for table, name, places, own in self._locate(column, visits):
            context += [cell for cell in table.sample(name) if cell not in codes]
            values[places] = own.without(codes).replacing(capped).numbers(name)
        self._blank_far_codes(values, column, context)
        return values

    def _blank_far_codes(
        self, values: NDArray[np.float64], column: str, context: Sequence[str] = ()
    ) -> None:
        real = numeric_codes(self.verdicts(column), missing=False)
        blank_far_codes(values[:, None], [column], self.source(column), context, real)

    def _stated_codes(self, column: str, cells: Sequence[str]) -> set[str]:
        """Find the cells that stand for no value, by what is stated or by their own words."""
        verdicts = self.verdicts(column)
        codes = {cell for cell in set(cells) if verdicts.get(level_key(cell), says_missing(cell))}
        if codes:
            listed = listing(sorted(codes))
            log.warning("%s: %s in %s is read as missing.", self.source(column), listed, column)
        return codes

    def _text(self, column: str, visits: Sequence[Visit]) -> list[str]:
        cells = self._cells(column, visits)
        codes = self._stated_codes(column, cells)
        return ["" if cell in codes else cell for cell in cells]

    def _cells(self, column: str, visits: Sequence[Visit]) -> list[str]:
        cells = [""] * len(visits)
        for _, name, places, own in self._locate(column, visits):
            for place, cell in zip(places, own.text(name), strict=True):
                cells[place] = cell
        return cells

    def _locate(
        self, column: str, visits: Sequence[Visit]
    ) -> Iterable[tuple[Table, str, list[int], Table]]:
        """Yield each table that holds the column, with its visits' places and their cells."""
        source, name = self.identity(column)
        served: dict[Table, list[tuple[int, int]]] = defaultdict(list)
        for place, visit in enumerate(visits):
            if found := _row_of(visit, source, name):
                served[found[0]].append((place, found[1]))
        for table, pairs in served.items():
            if table.find(name):
                places = [place for place, _ in pairs]
                own = table.only(name).take([row for _, row in pairs])
                yield table, name, places, own.settled([visits[p] in self.excluded for p in places])

    def _holders(self, column: str) -> list[Source]:
        stem, _, name = column.partition(":")
        return (
            [source for source in self._sources if column in source.columns]
            or [source for source in self._sources if source.find(column)]
            or [source for source in self._sources if source.name == stem and source.find(name)]
        )

    def _broken_with(self, column: str) -> list[BrokenTableError]:
        keys = {name_key(column), name_key(column.partition(":")[2])} - {""}
        return [each for each in self._broken if not keys.isdisjoint(map(name_key, each.columns))]

    def _warn_of_broken(self, column: str) -> None:
        for error in self._broken_with(column):
            log.warning("%s Until then, its column %s is not used.", error, column)

    def _rivals(self, holders: list[Source]) -> list[str]:
        rivals = [source.name for source in holders if source in self._instruments]
        return rivals if len(rivals) > 1 and holders[0] in self._instruments else []

    def _source(self, column: str) -> Source:
        if column in self._chosen:
            return self._chosen[column]
        holders = self._holders(column)
        if not holders:
            raise next(iter(self._broken_with(column)), DataError(self._unknown(column)))
        self._warn_of_broken(column)
        if self._rivals(holders):
            raise DataError(
                f"Several tables in {self._bids_dir / 'phenotype'} have a column {column!r}. "
                f"Write {' or '.join(self.qualified(column))}."
            )
        if len(holders) > 1:
            first, *others = (source.name for source in holders)
            log.info("%s is read from the %s table, not from %s.", column, first, listing(others))
        return self._chosen.setdefault(column, holders[0])

    def _unknown(self, column: str) -> str:
        for path, error in self._unread.items():
            if path.stem == column.partition(":")[0]:
                return str(error)
        if not self._sources:
            return f"{self._bids_dir} has no participants.tsv. Add one, with a column {column!r}."
        looked = listing(source.name for source in self._sources)
        unread = listing((path.name for path in self._unread), 3)
        cause = (
            f" {unread} could not be read: {next(iter(self._unread.values()))}" if unread else ""
        )
        return (
            f"No table of {self._bids_dir} has a column {column!r} (looked in {looked}). "
            f"{suggestion(column, (c for each in self._sources for c in each.columns))}{cause}"
        )


def _row_of(visit: Visit, source: Source, column: str) -> tuple[Table, int] | None:
    rows = source.rows.get(label_key(visit.subject), {})
    found = rows.get(label_key(visit.session)) or rows.get("")
    if found or visit.session or not rows:
        return found
    held = [(table, row) for table, row in rows.values() if table.find(column)]
    if len({level_key(table.cell(row, column)) for table, row in held}) > 1:
        raise DataError(
            f"{held[0][0].path} gives {visit.participant_id} another {column} in each session, "
            "and the features name no session. Add a session_id column to them, or name the "
            "one session with --session-label."
        )
    return held[0] if held else None
