"""One visit's passage through the HCP stages, resumable at each of them."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

from bids_myelin.atomic import write_json
from bids_myelin.dataset.derivatives.store import VisitMaps
from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.raw.scans import checksums
from bids_myelin.errors import AppError, OutputError
from bids_myelin.participant.execution.programs import run_program
from bids_myelin.participant.execution.scratch import clear
from bids_myelin.participant.execution.steps import Step
from bids_myelin.participant.sources.hcp_outputs.maps import read_outputs
from bids_myelin.participant.sources.hcp_pipelines import stages
from bids_myelin.participant.sources.hcp_pipelines.correction import Correction, Input, copy_of
from bids_myelin.participant.sources.hcp_pipelines.install import ASSUMED_INSTALL, HcpInstall
from bids_myelin.participant.sources.hcp_pipelines.stages import Options, Stage
from bids_myelin.participant.sources.resumable import ResumableJob


@dataclass(frozen=True, kw_only=True)
class HcpJob(ResumableJob):
    """The stages run in a work folder, which moves into the output folder once they succeed."""

    correction: Correction
    resolution: str
    install: HcpInstall

    @cached_property
    def recipe(self) -> dict[str, Any]:
        # Sidecars decide which field map takes which role, and how its values are scaled.
        roles = [[scan.path.name, *scan.words("Units")] for scan in self.correction.scans]
        return {
            "version": self.install.version,
            "images": checksums((*self.pair.scans, *self.correction.scans)),
            "resolution": self.resolution,
            "correction": {"method": self.correction.method, **self.correction.options},
            "field maps": roles,
        }

    def stages(self) -> list[Stage]:
        given: Options = [
            *((option, self.scratch / file.name) for option, file in self._inputs.items()),
            ("avgrdcmethod", self.correction.method),
            *self.correction.options.items(),
        ]
        return [
            stages.pre_freesurfer(self.install, self._folder, self.resolution, given),
            stages.freesurfer(self.install, self._folder, self.source.n_threads),
            stages.post_freesurfer(self.install, self._folder),
        ]

    def describe(self) -> list[tuple[str, str]]:
        return [
            *(("field map", name) for name in self._field_map_files),
            ("correction", self.correction.method),
            *((stage.name, " ".join(stage.command())) for stage in self.stages()),
        ]

    def check(self) -> None:
        """Also protect a folder that is not ours. Without the pipelines, the recipe is unknown."""
        if self.install == ASSUMED_INSTALL:
            return
        if self.result.exists() and not self.earlier_recipe():
            raise OutputError(
                f"{self.result} was not made by this app, so it is never replaced. Use it with "
                f"--derivatives hcp={self.result.parent}, or move it away."
            )
        super().check()

    def steps(self) -> list[Step]:
        """List a step for each stage from the first unfinished one."""
        # Reading the recipe here fixes it, so that all stages go by the images as they are now.
        if self.recipe == self.earlier_recipe():
            return []
        *earlier, last = self.stages()  # the last one's step also moves the results into place
        steps: list[Step] = []
        for stage in (*dropwhile(self._has_run, earlier), last):
            work = partial(self.run_locked, self._run_stage, stage)
            needs = tuple(step.name for step in steps[-1:])
            resources = self.source.n_threads, stage.memory_gb
            steps.append(Step(self.visit, stage.name, work, needs, *resources))
        return steps

    def read_maps(self) -> VisitMaps:
        folder = self.result.relative_to(self.source.run.output_dir)
        return read_outputs(self.result, {"HCPFolder": str(folder)})

    @property
    def _folder(self) -> Path:
        return self.scratch / self.visit.name

    @property
    def _inputs(self) -> dict[str, Input]:
        images = {"t1": copy_of(self.pair.t1w, "T1w"), "t2": copy_of(self.pair.t2w, "T2w")}
        return images | self.correction.inputs

    @property
    def _field_map_files(self) -> list[str]:
        bids_dir = self.source.run.bids_dir
        return [str(scan.path.relative_to(bids_dir)) for scan in self.correction.scans]

    def _marker(self, stage: Stage) -> Path:
        return self.scratch / f"{stage.name}.done"

    def _has_run(self, stage: Stage) -> bool:
        # Clusters purge old scratch files, so a marker alone proves too little.
        made = (self._marker(stage), self._folder, *stage.must_make)
        return all(map(Path.exists, made)) and read_json(self._marker(stage)) == self.recipe

    def _run_stage(self, lock: int, stage: Stage) -> None:
        first, *_, last = all_stages = self.stages()
        if not self._has_run(stage):
            for outdated in all_stages[all_stages.index(stage) :]:
                self._marker(outdated).unlink(missing_ok=True)
            if stage.restart:
                clear(stage.restart)
            if stage == first:
                self._write_inputs()
            log_file = self.logs / f"{stage.name}.log"
            run_program(
                stage.name,
                stage.command(),
                environment=self.install.environment(self.source.n_threads),
                folder=self.scratch,
                log_file=log_file,
                lock=lock,
                must_make=stage.must_make,
            )
            if stage == last:
                self._check_maps(stage, log_file)
            write_json(self._marker(stage), self.recipe)
        if stage == last:
            details = {
                "FieldMaps": self._field_map_files,
                "DistortionCorrection": self.correction.method,
                "TemplateResolution": float(self.resolution),
            }
            version, correction = self.install.version, self.install.bias_correction
            self.keep(self._folder, details, EngineVersion=version, BiasCorrection=correction)

    def _write_inputs(self) -> None:
        """Copy the images to plain paths, where the scripts can neither trip on nor alter them."""
        clear(self.scratch)
        self.scratch.mkdir(parents=True)
        for file in self._inputs.values():
            file.write(self.scratch / file.name)

    def _check_maps(self, stage: Stage, log_file: Path) -> None:
        try:
            read_outputs(self._folder, {})
        except AppError as error:
            raise AppError(f"{stage.name} reported success, but {error} See {log_file}.") from error
