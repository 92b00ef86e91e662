"""The built-in engine in the workflow: planning, one isolated process a visit, and resuming."""

import logging
import math
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from nibabel.affines import voxel_sizes

from bids_myelin import __version__
from bids_myelin.atomic import atomic_file, write_json
from bids_myelin.dataset.derivatives import names
from bids_myelin.dataset.derivatives.map_kind import WHITE_MATTER, read_versioned
from bids_myelin.dataset.derivatives.store import VisitMaps, stored_kind
from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.raw.fieldmaps import find_fieldmaps
from bids_myelin.dataset.raw.scan_choice import ScanPair
from bids_myelin.dataset.raw.scans import Scan, checksums
from bids_myelin.errors import DataError, UsageError
from bids_myelin.participant.execution.programs import run_program
from bids_myelin.participant.execution.scratch import clear
from bids_myelin.participant.execution.steps import Step
from bids_myelin.participant.sources.base import Job, VisitPlan
from bids_myelin.participant.sources.builtin import files
from bids_myelin.participant.sources.resumable import ResumableJob, ResumableSource
from bids_myelin.participant.sources.scans import (
    COARSEST_BUILTIN_MM,
    ROUNDING_MM,
    recorded_faults,
)
from bids_myelin.surface.reading import reading

log = logging.getLogger(__name__)

_METHOD = 4  # raise it with any change to the values, so that old and new maps are never pooled
_MOST_VOXELS = 200_000_000  # a whole head at 0.45 mm
_MOST_THREADS = 2  # one for each hemisphere
_MEMORY_GB, _GB_PER_VOXEL = 1.2, 8e-9  # for any head, and for two float32 copies of each scan
_NATIVE_LIBRARIES = {"picsl_greedy": "picsl-greedy", "SimpleITK": "SimpleITK"}


@dataclass(frozen=True, kw_only=True)
class BuiltinJob(ResumableJob):
    """The work runs in a process of its own, so that a crash in a library ends only this visit."""

    worker: ClassVar[str] = "bids_myelin.participant.sources.builtin.worker"

    @cached_property
    def recipe(self) -> dict[str, Any]:
        return {"version": __version__, "method": _METHOD, "images": checksums(self.pair.scans)}

    @property
    def inputs(self) -> str:
        """What a refusal names."""
        return f"{self.pair.t1w.path.name} and {self.pair.t2w.path.name}"

    def command(self) -> list[str]:
        paths = self.pair.t1w.path, self.pair.t2w.path, self.scratch
        return [sys.executable, "-m", self.worker, *map(str, paths), str(self._n_threads)]

    def describe(self) -> list[tuple[str, str]]:
        return [(self.source.name, shlex.join(self.command()))]

    def earlier_recipe(self) -> dict[str, Any]:
        """Take any release's work for this one's, since the method alone says if values differ."""
        earlier = super().earlier_recipe()
        return earlier and earlier | {"version": __version__}

    def is_done(self) -> bool:
        made = [self.result / files.MAPS, *map(self._derivative, files.DERIVATIVES)]
        if not (super().is_done() and all(map(Path.exists, made))):
            return False
        # Another source that has run since has replaced the surfaces and volumes with its own.
        stored = stored_kind(self.source.run.output_dir, self.visit)
        return not stored or stored.engine == self.source.name

    def steps(self) -> list[Step]:
        if self.is_done():
            return []
        work = partial(self.run_locked, self._run)
        n_voxels = sum(math.prod(scan.open().shape) for scan in self.pair.scans)
        memory_gb = _MEMORY_GB + _GB_PER_VOXEL * n_voxels
        return [Step(self.visit, self.source.name, work, (), self._n_threads, memory_gb)]

    def read_maps(self) -> VisitMaps:
        record, path = read_versioned(self.result / files.RECORD), self.result / files.MAPS
        with reading(path, "NumPy"), np.load(path) as arrays:
            maps = dict(arrays)
            areas = maps.pop("areas")
        return VisitMaps(
            engine=self.source.name,
            engine_version=record["Recipe"]["version"],
            maps=maps,
            areas=areas,
            weights="anatomical midthickness",
            bias_correction=WHITE_MATTER,
            relative=True,
            method=record["Recipe"]["method"],
            details=record["Details"],
            warnings=tuple(record["Warnings"]),
        )

    @property
    def _n_threads(self) -> int:
        return min(self.source.n_threads, _MOST_THREADS)

    def _derivative(self, ending: str) -> Path:
        folder = names.anat_dir(self.source.run.output_dir, self.visit)
        return folder / f"{self.visit.name}_{ending}"

    def _run(self, lock: int) -> None:
        clear(self.scratch)
        self.scratch.mkdir(parents=True)
        pools = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
        # With a heap for each thread, glibc would not reuse what the steps in the volume freed.
        limits = dict.fromkeys((*pools, "MALLOC_ARENA_MAX"), "1")
        run_program(
            "The built-in engine",
            self.command(),
            environment={**os.environ, **limits},
            folder=self.scratch,
            log_file=self.logs / f"{self.source.name}.log",
            lock=lock,
            must_make=[self.scratch / files.RECORD],
        )
        findings = read_json(self.scratch / files.RECORD)
        if refusal := findings.get("Refusal"):
            clear(self.scratch)
            faults = recorded_faults(*self.pair.scans)
            raise DataError(f"No map was made from {self.inputs}. {refusal}{faults}")
        self._publish(findings)

    def _publish(self, findings: dict[str, Any]) -> None:
        clear(self.result)  # so that new surfaces never pass under an old record
        for ending in files.DERIVATIVES:
            with atomic_file(self._derivative(ending)) as partial_file:
                shutil.move(self.scratch / ending, partial_file)
        for ending, fields in files.SIDECARS.items():
            write_json(names.sidecar_path(self._derivative(ending)), fields)

        def place(ending: str) -> str:
            return str(self._derivative(ending).relative_to(self.source.run.output_dir))

        anatomy: dict[str, Any] = {name: place(end) for name, end in files.SCANS.items()}
        anatomy |= {kind: list(map(place, ends)) for kind, ends in files.SURFACES.items()}
        details = {"Anatomy": anatomy, "Checks": findings["Checks"]}
        self.keep(self.scratch, details, findings["Warnings"])


class BuiltinEngine(ResumableSource):
    """Raw scans to maps with installed Python packages alone. It needs no MRIQC."""

    record_name = files.RECORD

    @property
    def title(self) -> str:
        """What this run uses, for messages."""
        why = ", since HCPPIPEDIR is not set" if self.settings.engine == "auto" else ""
        return f"the built-in engine{why}"

    def plan(self) -> list[VisitPlan]:
        settings = self.settings
        log.info("Using %s.", self.title)
        hcp_only = {
            "--distortion-correction require": settings.distortion_correction == "require",
            "--hcp-resolution": settings.hcp_resolution,
            "--unwarp-dir": settings.unwarp_direction,
        }
        if given := [option for option, value in hcp_only.items() if value]:
            raise UsageError(
                f"Only the HCP pipelines take {' and '.join(given)}, and this run uses "
                f"{self.title}. Leave that out, or install them and give --engine hcp."
            )
        if settings.run_mriqc and "mriqc" not in self.run.derivatives and not shutil.which("mriqc"):
            log.warning(
                "MRIQC is not installed, so the scans get no quality metrics. Give its results "
                "with --derivatives mriqc=DIR, or add --skip-mriqc."
            )
            self.settings = replace(settings, run_mriqc=False)
        return super().plan()

    def begin(self, jobs: Sequence[BuiltinJob]) -> Sequence[Job]:
        if not all(job.is_done() for job in jobs):
            from bids_myelin.jit.cache import say_if_uncompiled  # which imports Numba

            say_if_uncompiled("reconstruct.layers")
        return jobs

    def make_job(self, plan: VisitPlan, pair: ScanPair) -> BuiltinJob:
        if not (plan.errors or plan.unread):
            for scan in pair.scans:
                plan.attempt(_check_size, scan)
        # Field maps go unused, but their faults matter to whoever goes on to the HCP pipelines.
        fieldmaps, faults = find_fieldmaps(self.field_map_scans(plan.visit), pair)
        if fieldmaps:
            plan.notes.append("The built-in engine applies no field map; --engine hcp would.")
        plan.notes += [f"Unusable as a field map, also for --engine hcp: {why}" for why in faults]
        return BuiltinJob(visit=plan.visit, source=self, pair=pair, warnings=tuple(plan.warnings))

    def problems(self, jobs: Sequence[BuiltinJob]) -> list[str]:
        absent = [name for module, name in _NATIVE_LIBRARIES.items() if not find_spec(module)]
        if not absent or all(job.is_done() for job in jobs):
            return []
        return [
            f"The built-in engine needs {' and '.join(absent)}, which may have no wheel for this "
            f"platform. Try `pip install {' '.join(absent)}`, or use the container image."
        ]


def _check_size(scan: Scan) -> None:
    image = scan.open()
    if (edge := max(image.header.get_zooms()[:3])) > COARSEST_BUILTIN_MM + ROUNDING_MM:
        raise DataError(
            f"{scan.path} has voxels {edge:.1f} mm long, too coarse for the built-in engine to "
            f"resolve the cortex. It needs {COARSEST_BUILTIN_MM:g} mm or less."
            + recorded_faults(scan)
        )
    if not np.allclose(voxel_sizes(image.affine), image.header.get_zooms()[:3], rtol=0.01):
        raise DataError(
            f"{scan.path} has an sform that stretches its voxels, as a fit to a template does, so "
            "lengths would be wrong. Convert it from DICOM again, or copy its qform to its sform."
        )
    if math.prod(image.shape) > _MOST_VOXELS:
        raise DataError(
            f"{scan.path} has {math.prod(image.shape):,} voxels, and the built-in engine takes "
            f"{_MOST_VOXELS:,}. Crop it to the head."
        )
