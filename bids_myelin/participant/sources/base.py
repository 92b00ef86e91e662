"""What the participant level asks of a source: a plan for each visit, with a job in it."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bids_myelin.dataset.derivatives.store import VisitMaps
from bids_myelin.dataset.raw.scan_choice import ScanPair
from bids_myelin.dataset.raw.scan_filter import read_scan_filter
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import AppError, NothingMatchedError
from bids_myelin.participant.execution.scratch import choose_work_dir
from bids_myelin.participant.execution.steps import Outcome, Step
from bids_myelin.participant.mriqc import MriqcJob
from bids_myelin.participant.settings import ParticipantSettings
from bids_myelin.settings import RunSettings


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """A source's work on one visit. It must pickle, and only `read_maps` must be written."""

    visit: Visit
    source: "Source"

    @abstractmethod
    def read_maps(self) -> VisitMaps:
        """Give the visit's maps, once all `steps` have succeeded."""

    def steps(self) -> list[Step]:
        """List the slow work that is still to do, in order. Only this needs nipype."""
        return []

    def is_done(self) -> bool:
        """Tell whether `read_maps` needs no further steps."""
        return not self.steps()

    def describe(self) -> list[tuple[str, str]]:
        """List labelled lines for a dry run: further inputs, and commands."""
        return []

    def check(self) -> None:  # noqa: B027 (optional)
        """Raise an `AppError` for what rules the job out and is quickly seen."""

    def after_storing(self) -> None:  # noqa: B027 (optional)
        """Write whatever belongs with the visit's new tables."""


@dataclass
class VisitPlan(Outcome):
    """A visit's findings so far. With a `job` and no `errors`, it can be processed.

    Attributes
    ----------
    pair : ScanPair or None
        The raw images, if the maps are made from them.
    mriqc : MriqcJob or None
        MRIQC's work on those, if that is wanted and not yet done.
    images : list of Path
        All raw images that the job reads, which the validator judges.
    unread : list of AppError
        The images that have no content, which only a dry run can do without.
    """

    job: Job | None = None
    pair: ScanPair | None = None
    mriqc: MriqcJob | None = None
    notes: list[str] = field(default_factory=list)
    images: list[Path] = field(default_factory=list)
    unread: list[AppError] = field(default_factory=list)


class Source(ABC):
    """One way to get maps, for one run. It must pickle, and only `plan` must be written.

    Parameters
    ----------
    name : str
        Its engine's name in the registry, which its jobs give as `VisitMaps.engine`.
    run : RunSettings
        The folders, and the chosen people.
    settings : ParticipantSettings
        The participant level's options.
    """

    def __init__(self, name: str, run: RunSettings, settings: ParticipantSettings) -> None:
        self.name, self.run, self.settings = name, run, settings
        self.scan_filter = read_scan_filter(settings.bids_filter_file)

    @abstractmethod
    def plan(self) -> list[VisitPlan]:
        """Find the chosen visits, and give a job to each that can be processed. Write nothing."""

    def withdraw_if_outdated(self, plan: VisitPlan) -> list[str]:
        """Remove the tables of a visit that cannot be run, if their inputs have been replaced.

        Returns
        -------
        list of str
            A warning, if it did.
        """
        return []

    def problems(self, jobs: Sequence[Any]) -> list[str]:
        """Say what this machine lacks for these jobs."""
        return []

    def begin(self, jobs: Sequence[Any]) -> Sequence[Job]:
        """Settle whatever all jobs must share, just before the first step runs, and return them."""
        return jobs

    def describe(self, plan: VisitPlan) -> str:
        """Give what a dry run prints of a visit."""
        scans = plan.pair.describe(self.run.bids_dir) if plan.pair else {}
        rows = [(contrast, scan["File"]) for contrast, scan in scans.items()]
        if plan.job and not plan.errors:
            rows += plan.job.describe()
        if plan.mriqc:
            rows.append(("MRIQC", shlex.join(plan.mriqc.command())))
        rows += [("note", note) for note in plan.notes]
        rows += [("warning", warning) for warning in plan.warnings]
        rows += [("problem", str(error)) for error in (*plan.errors, *plan.unread)]
        lines = "".join(f"  {label + ':':16}{text}\n" for label, text in rows)
        return f"{plan.visit.name}\n{lines}\n"

    @cached_property
    def work_dir(self) -> Path:
        """A folder with a plain path, which exists once steps run."""
        return choose_work_dir(self.run, shared_by_nodes=self.settings.plugin == "slurm")

    def require_labels_matched(self, visits: Collection[Visit], lack: str) -> None:
        """Refuse labels that match none of `visits`; `lack` starts the message."""
        absent = unmatched_people(visits, self.run)
        if absent or (self.run.session_labels and not visits):
            where = " in the chosen sessions" if self.run.session_labels else ""
            raise NothingMatchedError(f"{lack} for {absent or 'anyone'}{where}. Check the labels.")


def unmatched_people(visits: Iterable[Visit], run: RunSettings) -> str:
    """Name those who were asked for by label and have none of these visits."""
    subjects = {visit.subject for visit in visits}
    return ", ".join(f"sub-{label}" for label in run.participant_labels if label not in subjects)
