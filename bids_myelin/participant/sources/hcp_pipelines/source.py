"""Planning the HCP jobs of a run."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bids_myelin.dataset.ownership import require_own_files
from bids_myelin.dataset.raw.scan_choice import ScanPair
from bids_myelin.dataset.raw.scans import Scan
from bids_myelin.errors import AppError, DataError
from bids_myelin.participant.sources.base import VisitPlan
from bids_myelin.participant.sources.hcp_outputs.maps import RECORD
from bids_myelin.participant.sources.hcp_pipelines.correction import Correction, choose_correction
from bids_myelin.participant.sources.hcp_pipelines.install import ASSUMED_INSTALL, find_install
from bids_myelin.participant.sources.hcp_pipelines.job import HcpJob
from bids_myelin.participant.sources.hcp_pipelines.resolution import (
    choose_resolution,
    keep_resolution,
)
from bids_myelin.participant.sources.hcp_pipelines.tool_checks import tool_problems
from bids_myelin.participant.sources.resumable import ResumableSource
from bids_myelin.participant.sources.scans import check_image

log = logging.getLogger(__name__)

GB_PER_VISIT = 2


class HcpPipelines(ResumableSource):
    """The installed HCP pipelines. Without them it can still plan, for a dry run."""

    record_name = RECORD

    def survey(self, plans: list[VisitPlan]) -> None:
        super().survey(plans)
        try:
            self._install, self._absence = find_install(self.settings.fs_license_file), ""
            log.info("Using the HCP pipelines %s in %s.", self._install.version, self._install.root)
        except AppError as error:
            self._install, self._absence = ASSUMED_INSTALL, str(error)
            log.info("Planning for the HCP pipelines %s.", self._install.version)
        t1ws = [plan.pair.t1w for plan in plans if plan.pair and not plan.errors]
        given = self.settings.hcp_resolution
        self._resolution = given or choose_resolution(self.run.output_dir, t1ws)

    def make_job(self, plan: VisitPlan, pair: ScanPair) -> HcpJob:
        correction = self._plan_correction(plan, pair)
        return HcpJob(
            visit=plan.visit,
            source=self,
            pair=pair,
            warnings=tuple(plan.warnings),
            correction=correction,
            resolution=self._resolution,
            install=self._install,
        )

    def problems(self, jobs: Sequence[HcpJob]) -> list[str]:
        if self._absence:
            return [self._absence]
        if not (unfinished := [job for job in jobs if not job.is_done()]):
            return []
        stages = (stage for job in unfinished for stage in job.stages())
        files = {path for stage in stages for path in stage.installed_files()}
        return tool_problems(self._install, files) + self._disk_problems(len(unfinished))

    def begin(self, jobs: Sequence[HcpJob]) -> Sequence[HcpJob]:
        # An array job that started at the same moment may have chosen first.
        insist = self.settings.hcp_resolution is not None
        kept = keep_resolution(self.run.output_dir, self._resolution, insist=insist)
        return jobs if kept == self._resolution else [replace(job, resolution=kept) for job in jobs]

    def _plan_correction(self, plan: VisitPlan, pair: ScanPair) -> Correction:
        if self.settings.distortion_correction == "none":
            return Correction()
        if pair.spans_sessions:  # HCP would correct both images by one session's field
            cause = "No field map fits a T1w and a T2w from different sessions."
            if self.settings.distortion_correction == "require":
                raise DataError(f"{cause} Leave out --distortion-correction require.")
            plan.notes.append(cause)
            return Correction()
        scans = self.field_map_scans(plan.visit)
        correction, notes, warnings = choose_correction(scans, pair, self._install, self.settings)
        require_own_files(scan.path for scan in correction.scans)
        plan.notes += notes
        plan.warnings += warnings
        for scan in correction.scans:
            check_image(plan, scan, _check_header)
        return correction

    def _disk_problems(self, n_visits: int) -> list[str]:
        needed_gb = GB_PER_VISIT * n_visits
        for folder in (self.run.output_dir, self.work_dir):
            existing = next(filter(Path.exists, (folder, *folder.parents)))
            if (free_gb := shutil.disk_usage(existing).free / 1e9) < needed_gb:
                return [
                    f"{folder} has {free_gb:.1f} GB free, and {n_visits} visits need about "
                    f"{needed_gb}. Free some, choose another folder, or run fewer people at a time."
                ]
        return []


def _check_header(scan: Scan) -> None:
    scan.open()
