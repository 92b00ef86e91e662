"""Slow work on a visit's scans, which is kept, reused and never replaced unasked."""

import os
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from bids_myelin.atomic import write_json
from bids_myelin.dataset.derivatives import names
from bids_myelin.dataset.derivatives.map_kind import FORMAT_VERSION, read_record
from bids_myelin.dataset.derivatives.store import stored_kind, withdraw_visit
from bids_myelin.dataset.raw.scan_choice import ScanPair
from bids_myelin.dataset.raw.scans import Scan, checksums
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import AppError, OutputError
from bids_myelin.lock import locked
from bids_myelin.participant.execution.scratch import clear, move_folder
from bids_myelin.participant.sources.base import Job, VisitPlan
from bids_myelin.participant.sources.scans import ScanSource
from bids_myelin.surface.reading import require_content


class ResumableSource(ScanSource):
    """A source whose jobs are `ResumableJob`.

    Attributes
    ----------
    record_name : str
        The name of the JSON file in a visit's `result` that says how it was made.
    """

    record_name: ClassVar[str]

    def result(self, visit: Visit) -> Path:
        return names.source_dir(self.run.output_dir, self.name) / visit.name

    def record(self, visit: Visit) -> dict[str, Any]:
        """Read the record of the finished work, which is empty if there is none."""
        return read_record(self.result(visit) / self.record_name)

    def locked(self, visit: Visit) -> AbstractContextManager[int]:
        """Keep other runs from working on this visit."""
        return locked(names.log_dir(self.run.output_dir, visit) / f".{self.name}.lock")

    def withdraw_if_outdated(self, plan: VisitPlan) -> list[str]:
        if not stored_kind(self.run.output_dir, plan.visit):
            return []
        with self.locked(plan.visit):
            is_new = isinstance(plan.job, ResumableJob) and plan.job.has_new_inputs()
            if not (is_new or self._has_replaced_scan(plan.visit)):
                return []
            withdraw_visit(self.run.output_dir, plan.visit)
        return ["Its earlier tables were removed, since what they were made from was replaced."]

    def _has_replaced_scan(self, visit: Visit) -> bool:
        """Tell without a job, since a new scan may be refused before there is one."""
        record = self.record(visit)
        for contrast, used in record.get("Details", {}).get("Scans", {}).items():
            path = self.run.bids_dir / used["File"]
            if not os.path.lexists(path):
                # With no image in its place, it may only have been put away.
                if any(path.parent.glob(f"sub-*_{contrast}.nii*")):
                    return True
                continue
            with suppress(AppError):  # what is not fetched cannot be told from the old
                require_content(path)
                now = checksums([Scan(path, {}, {})])
                if now[path.name] != record["Recipe"]["images"].get(path.name):
                    return True
        return False


@dataclass(frozen=True, kw_only=True)
class ResumableJob(Job):
    """A job whose steps call `run_locked` to work in `scratch`, and the last of them `keep`.

    Attributes
    ----------
    pair : ScanPair
        The T1w and T2w images.
    warnings : tuple of str
        Those from planning, which the record keeps.
    """

    source: ResumableSource
    pair: ScanPair
    warnings: tuple[str, ...]

    @property
    @abstractmethod
    def recipe(self) -> dict[str, Any]:
        """All that decides the result, with the scans' checksums as ``images``."""

    @property
    def scratch(self) -> Path:
        return self.source.work_dir / f"{self.visit.name}.{self.source.name}"

    @property
    def result(self) -> Path:
        return self.source.result(self.visit)

    @property
    def logs(self) -> Path:
        return names.log_dir(self.source.run.output_dir, self.visit)

    def earlier_recipe(self) -> dict[str, Any]:
        """Read the recipe of the finished work, which is empty if there is none."""
        return self.source.record(self.visit).get("Recipe", {})

    def is_done(self) -> bool:
        return self.result.exists() and self.earlier_recipe() == self.recipe

    def check(self) -> None:
        """Protect finished work that had other inputs or settings."""
        earlier = self.earlier_recipe()
        if earlier and earlier != self.recipe and not self.source.run.overwrite:
            changed = [key for key, value in self.recipe.items() if earlier.get(key) != value]
            raise OutputError(
                f"{self.result} was made with other {', '.join(changed)}. Replace it with "
                "--overwrite, or choose another output folder."
            )

    def has_new_inputs(self) -> bool:
        """Tell whether the data, and not only the settings, differ from the finished work's."""
        earlier = self.earlier_recipe()
        return bool(earlier.get("images")) and self.inputs_differ(earlier)

    def inputs_differ(self, earlier: dict[str, Any]) -> bool:
        now, before = self.recipe["images"], earlier["images"]
        return any(before.get(scan.path.name) != now[scan.path.name] for scan in self.pair.scans)

    def run_locked(self, work: Callable[..., None], *arguments: object) -> None:
        """Call ``work(lock, *arguments)`` while no other run can work on this visit."""
        with self.source.locked(self.visit) as lock:
            if self.is_done():  # by another run, since this one was planned
                return
            # The values of replaced scans must not stay in the cohort, should this run fail.
            if self.has_new_inputs():
                withdraw_visit(self.source.run.output_dir, self.visit)
            work(lock, *arguments)

    def keep(
        self, folder: Path, details: dict[str, Any], warnings: Sequence[str] = (), **fields: str
    ) -> None:
        """Write the record, with further top-level `fields`, and make this folder the `result`."""
        record = {"FormatVersion": FORMAT_VERSION, "Recipe": self.recipe, **fields}
        record["Details"] = {"Scans": self.pair.describe(self.source.run.bids_dir), **details}
        record["Warnings"] = [*self.warnings, *warnings]
        write_json(folder / self.source.record_name, record)
        move_folder(folder, self.result)
        clear(self.scratch)
