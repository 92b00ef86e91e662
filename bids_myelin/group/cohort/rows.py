"""The rows of one study: its visits, their features and their columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from bids_myelin.dataset.visit import Visit
from bids_myelin.group.cohort.columns import Column
from bids_myelin.group.roster import Roster
from bids_myelin.results.run import ColumnUse
from bids_myelin.results.tables import CohortRows
from bids_myelin.study import Study, Variable

ROLES = (
    "target",
    "covariates",
    "confounds",
    "site",
    "family",
    "subgroups",
    "clinical",
    "by",
    "norms",
)
_REGIONS_SAMPLED = 400


@dataclass(frozen=True, kw_only=True)
class Cohort:
    """One row per visit. For the change, `visits` are the last and `baselines` the first.

    Attributes
    ----------
    names, values
        The regions, and their values of shape (rows, regions), with NaN where missing.
    roles
        The columns of each of `ROLES`.
    target_levels
        Each target's classes, with the positive one last.
    only_site
        What is known of the site under its name, if one was sought and there is no second.
    measure_starts, n_measures
        As `Study` has them.
    """

    visits: list[Visit]
    baselines: list[Visit]
    names: tuple[str, ...]
    values: np.ndarray
    roles: dict[str, list[Column]] = field(default_factory=lambda: {role: [] for role in ROLES})
    target_levels: dict[str, list[str]] = field(default_factory=dict)
    only_site: dict[str, dict[str, str]] = field(default_factory=dict)
    measure_starts: tuple[int, ...] = ()
    n_measures: int = 1

    @property
    def scans(self) -> list[Visit]:
        """Every visit that is used: the rows' own, then their baselines."""
        return self.visits + self.baselines

    @property
    def at_start(self) -> list[Visit]:
        """The visit at which each row's columns are read."""
        return self.baselines or self.visits

    @property
    def people(self) -> list[str]:
        """Each row's participant ID."""
        return [visit.participant_id for visit in self.visits]

    @property
    def some_regions(self) -> np.ndarray:
        """Enough of the columns of `values` to show whether something shifts the regions."""
        return self.values[:, :: 1 + len(self.names) // _REGIONS_SAMPLED]

    def column(self, role: str) -> Column | None:
        """Give the site, the family or the column of ``--by``, if there is one."""
        return next(iter(self.roles[role]), None)

    def with_role(self, role: str, *columns: Column) -> Self:
        """Give a role to these columns."""
        return replace(self, roles=self.roles | {role: list(columns)})

    def keeping(self, is_kept: np.ndarray, roster: Roster, step: str, reason: str) -> Self:
        """Keep these rows, and record in `roster` why the others go."""
        if is_kept.all():
            return self
        gone = [*compress(self.visits, ~is_kept), *compress(self.baselines, ~is_kept)]
        roster.leave_out(step, dict.fromkeys(gone, reason))
        return replace(
            self,
            visits=list(compress(self.visits, is_kept)),
            baselines=list(compress(self.baselines, is_kept)),
            values=self.values[is_kept],
            roles={role: [each.take(is_kept) for each in own] for role, own in self.roles.items()},
        )

    def rows_of(self, visits: Sequence[Visit], values: np.ndarray) -> np.ndarray:
        """Give each row its own of some (visits, regions), or their change."""
        row_of = {visit: row for row, visit in enumerate(visits)}
        own = values[[row_of[visit] for visit in self.visits]]
        if self.baselines:
            own -= values[[row_of[visit] for visit in self.baselines]]
        return own

    def targets(self) -> tuple[Variable, ...]:
        """Give the targets, with the positive class of each last."""
        return tuple(
            each.variable(self.target_levels.get(each.name)) for each in self.roles["target"]
        )

    def levels_in_time(self, column: Column) -> list[str]:
        """Order a column's levels as a person with the most of them had them, and else as usual."""
        had: dict[str, dict[str, None]] = {}
        for person, level in zip(self.people, column.values, strict=True):
            had.setdefault(person, {})[level] = None
        most = [level for level in max(had.values(), key=len) if level]
        if not column.levels or len(most) < 2:
            return column.levels
        return list(dict.fromkeys([*most, *column.levels]))

    def study(self, targets: tuple[Variable, ...]) -> Study:
        """Hand the rows to the statistics."""
        columns: dict[str, Any] = {
            role: tuple(column.variable() for column in self.roles[role])
            for role in ("covariates", "confounds", "subgroups", "clinical")
        }
        for role in ("site", "family"):
            columns[role] = (column := self.column(role)) and list(column.values)
        has_sessions = any(visit.session for visit in self.visits)
        return Study(
            X=self.values,
            feature_names=self.names,
            targets=targets,
            person=self.people,
            visit=[visit.session_id for visit in self.visits] if has_sessions else None,
            measure_starts=self.measure_starts,
            n_measures=self.n_measures,
            **columns,
        )

    def table(self) -> CohortRows:
        """Give cohort.tsv: each row's visit and the values that were used."""
        sessions = [visit.session_id for visit in self.visits]
        table = CohortRows(participant_id=self.people, session_id=sessions)
        if self.baselines:
            table.baseline_session_id = [visit.session_id for visit in self.baselines]
        for columns in self.roles.values():
            for column in columns:
                table.setdefault(column.name, column.values)
        return table

    def describe(self) -> list[ColumnUse]:
        """Say how each column was read."""
        return [
            ColumnUse(
                name=column.name,
                role=role,
                source=column.source,
                type="categorical" if column.is_categorical else "continuous",
                is_change=column.is_change,
                counts={} if role == "family" else column.counts,
                n_distinct=len(set(column.values[column.is_known])),
                n_missing=int((~column.is_known).sum()),
            )
            for role, columns in self.roles.items()
            for column in columns
        ]


def site_of_rows(of_scans: np.ndarray, n_rows: int) -> np.ndarray:
    """Give each row's site from those of `Cohort.scans`. A change bears both scanners' effects."""
    last, first = of_scans[:n_rows], of_scans[-n_rows:]
    both = np.where(first == last, last, first + " to " + last)
    return np.where((first == "") | (last == ""), "", both)
