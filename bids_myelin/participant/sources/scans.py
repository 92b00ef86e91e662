"""What all sources that start from raw scans share: choosing and checking each visit's images."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from bids_myelin.dataset.raw.scan_choice import (
    NoPairError,
    ScanPair,
    choose_pair,
    contrast_series,
    is_slab,
    slab_mm,
)
from bids_myelin.dataset.raw.scans import Scan, find_scans
from bids_myelin.dataset.raw.sessions import match_sessions
from bids_myelin.dataset.visit import Visit, list_visits
from bids_myelin.errors import AppError, DataError, InvalidBidsError, UsageError
from bids_myelin.participant.execution.steps import Outcome
from bids_myelin.participant.mriqc import MriqcJob
from bids_myelin.participant.sources import AUTO
from bids_myelin.participant.sources.base import Job, Source, VisitPlan
from bids_myelin.surface.reading import require_content

# The cortex is about 2.5 mm thick.
_COARSE_MM, _TOO_COARSE_MM = 1.25, 2.0
COARSEST_BUILTIN_MM = 1.5
ROUNDING_MM = 0.01  # headers give 2 mm as 2.0000002
_MOST_THREADS = 8  # recon-all gains little from more
_SLURM_THREADS = 4


class ScanSource(Source):
    """A source that works from each visit's T1w and T2w images. Only `make_job` must be written.

    The images are chosen, checked, validated and given to MRIQC alike for all such sources.
    """

    n_threads: int  # for each step, set by `survey`

    @abstractmethod
    def make_job(self, plan: VisitPlan, pair: ScanPair) -> Job:
        """Make a visit's job, adding any findings to its plan. An `AppError` fails this visit."""

    def plan(self) -> list[VisitPlan]:
        run = self.run
        if {self.settings.registration, self.settings.hcp_stream} != {AUTO}:
            raise UsageError(
                "--registration and --hcp-stream choose among existing HCP outputs. Leave them "
                "out, or give those with --derivatives hcp=DIR."
            )
        visits = list_visits(run.bids_dir, run.participant_labels, run.session_labels)
        self.require_labels_matched(visits, f"{run.bids_dir} has no folder")
        if not visits:
            raise InvalidBidsError(
                f"{run.bids_dir} has no sub-* folders. Give a raw BIDS dataset, or existing "
                "outputs with --derivatives hcp=DIR."
            )
        plans = [VisitPlan(visit) for visit in visits]
        for plan in plans:
            plan.attempt(self._choose_images, plan)
        paired = [plan for plan in plans if plan.pair]
        self.survey(paired)
        for plan in paired:
            plan.attempt(self._add_jobs, plan, plan.pair, self.work_dir)
        return plans

    def survey(self, plans: list[VisitPlan]) -> None:
        """Decide what depends on all visits that have a pair, before any job is made."""
        # The stages are mostly serial, so cores go to visits first.
        spare = min(self.run.n_procs // max(len(plans), 1), _MOST_THREADS)
        if self.settings.plugin == "slurm":
            self.n_threads = self.settings.n_threads or _SLURM_THREADS
        else:
            self.n_threads = min(self.settings.n_threads or max(spare, 1), self.run.n_procs)

    def field_map_scans(self, visit: Visit) -> list[Scan]:
        """List the images in a visit's ``fmap`` that the user's filter lets pass."""
        return self.scan_filter.keep("fmap", find_scans(self.run.bids_dir, visit, "fmap"))

    def _choose_images(self, plan: VisitPlan) -> Iterable[str]:
        scans = find_scans(self.run.bids_dir, plan.visit, "anat")
        if not scans:
            plan.notes.append("Left out. It has no T1w or T2w image.")
            return ()
        try:
            plan.pair = self._own_pair(plan.visit, scans)
        except NoPairError as error:
            matched = self._matched_sessions(plan.visit)
            if plan.visit not in (*matched, *matched.values()):
                return [f"Left out. {error}"]
            if not self.settings.pair_across_sessions:
                return [f"Left out. {error} Another session has one: see --pair-across-sessions."]
            if plan.visit not in matched:
                taker = next(visit for visit in matched if matched[visit] == plan.visit)
                plan.notes.append(f"Its T2w goes into the map of {taker.name}.")
                return ()
            # Neither session has a whole and usable image of the other's contrast.
            scans += find_scans(self.run.bids_dir, matched[plan.visit], "anat")
            plan.pair = choose_pair(scans, self.scan_filter)
        plan.notes += plan.pair.notes
        for scan in plan.pair.scans:
            check_image(plan, scan, _check_anatomical)
        return plan.pair.warnings

    def _own_pair(self, visit: Visit, scans: list[Scan]) -> ScanPair:
        """Choose a visit's images, without counting a slab for which another session makes up."""
        if self.settings.pair_across_sessions:
            matched = self._matched_sessions(visit)
            if visit in (*matched, *matched.values()):
                scans = [scan for scan in scans if not is_slab(scan)]
        return choose_pair(scans, self.scan_filter)

    def _matched_sessions(self, visit: Visit) -> dict[Visit, Visit]:
        try:
            return match_sessions(self.run.bids_dir, visit.subject, self.scan_filter)
        except AppError:
            if self.settings.pair_across_sessions:
                raise
            return {}  # a hint is not worth failing over another session's sidecar

    def _add_jobs(self, plan: VisitPlan, pair: ScanPair, work_dir: Path) -> None:
        plan.job = self.make_job(plan, pair)
        if not (plan.errors or plan.unread):
            plan.job.check()
        if self.settings.run_mriqc and "mriqc" not in self.run.derivatives and not plan.errors:
            job = MriqcJob(plan.visit, pair, self.run.output_dir, work_dir, self.n_threads)
            plan.mriqc = None if job.is_done() else job


def check_image(plan: VisitPlan, scan: Scan, check: Callable[[Scan], Iterable[str] | None]) -> None:
    """Run a check on an image if its content is here, and else note that in the plan."""
    plan.images.append(scan.path)
    if absent := Outcome(plan.visit).attempt(require_content, scan.path).errors:
        plan.unread += absent
    else:
        plan.attempt(check, scan)


def recorded_faults(*scans: Scan) -> str:
    """Name the thick slices or contrast agent that headers and sidecars show.

    Returns
    -------
    str
        A sentence for each, with a space before it, to follow a refusal that it may explain.
    """
    found = []
    for scan in scans:
        *_, in_plane, across = sorted(scan.open().header.get_zooms()[:3])
        acquired = max(scan.number(key) or 0 for key in ("SliceThickness", "SpacingBetweenSlices"))
        if acquired > max(across, _COARSE_MM) + ROUNDING_MM:
            found.append(
                f"{scan.path.name} was interpolated from thick slices of {acquired:g} mm, by its "
                "sidecar."
            )
        elif across > max(in_plane, _COARSE_MM) + ROUNDING_MM:
            found.append(f"{scan.path.name} has thick slices of {across:.2g} mm.")
        if named := contrast_series(scan):
            found.append(
                f"{scan.path.name} seems to follow a contrast agent, which brightens vessels and "
                f"dura: its series is called {named!r}."
            )
    return "".join(f" {sentence}" for sentence in found)


def _check_anatomical(scan: Scan) -> list[str]:
    """Refuse a T1w or T2w image whose header rules out a myelin map, and return warnings."""
    image = scan.open()
    if len(image.shape) < 3 or min(image.shape[:3]) < 2 or np.prod(image.shape[3:]) > 1:
        raise DataError(f"{scan.path} has the shape {image.shape}. Give one 3D volume.")
    forms = (image.header.get_qform(coded=True)[0], image.header.get_sform(coded=True)[0])
    if len({np.linalg.det(form) > 0 for form in forms if form is not None}) != 1:
        raise DataError(
            f"{scan.path} has no qform or sform, or they disagree on left and right. Convert it "
            "from DICOM again."
        )
    if thickness := slab_mm(scan):
        raise DataError(
            f"{scan.path} is a slab that covers {thickness:.0f} mm, and cannot hold a brain. A "
            f"myelin map needs a {scan.suffix} image of the whole brain."
        )
    edge = max(image.header.get_zooms()[:3])
    if edge > _TOO_COARSE_MM + ROUNDING_MM:
        raise DataError(
            f"{scan.path} has voxels {edge:.1f} mm long, too coarse to resolve the cortex. A "
            f"myelin map needs {_TOO_COARSE_MM:g} mm or less ({COARSEST_BUILTIN_MM:g} mm with the "
            f"built-in engine), and is best at 1 mm or less.{recorded_faults(scan)}"
        )
    faults = recorded_faults(scan)
    if edge > _COARSE_MM + ROUNDING_MM:
        mixing = f"{scan.path.name} has voxels {edge:.1f} mm long, so tissues mix in the cortex."
        return [mixing + faults]
    return [faults.strip()] if faults else []
