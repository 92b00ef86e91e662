"""What the sources of existing surfaces share. All else is the built-in engine's."""

import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from bids_myelin.dataset.derivatives.store import VisitMaps
from bids_myelin.dataset.raw.scan_choice import ScanPair
from bids_myelin.dataset.raw.scans import Scan, checksums
from bids_myelin.dataset.visit import Visit, list_visits, name_visits
from bids_myelin.errors import DataError, MissingInputError
from bids_myelin.participant.execution.steps import Outcome
from bids_myelin.participant.sources.base import VisitPlan
from bids_myelin.participant.sources.builtin.source import BuiltinEngine, BuiltinJob
from bids_myelin.participant.sources.existing_surfaces.matching import Reconstruction, choose
from bids_myelin.surface import fsaverage
from bids_myelin.surface.reading import require_content

log = logging.getLogger(__name__)

FOLDING = "FreeSurfer"  # the registration in sphere.reg, in whichever frame


class SurfaceFiles(NamedTuple):
    """All that is read of one reconstruction.

    Attributes
    ----------
    image : Path
        The T1-weighted image on which the surfaces were made.
    surfaces : list of Path
        The white, pial and registered spherical surface, first for the left and then the right.
    space : {'fsaverage', 'fsLR'}
        The frame of the spheres.
    registration : str
        The method that registered them.
    program : str
        The name and, if known, the version of the program that made them.
    """

    image: Path
    surfaces: list[Path]
    space: str
    registration: str
    program: str

    @property
    def paths(self) -> list[Path]:
        return [self.image, *self.surfaces]


@dataclass(frozen=True, kw_only=True)
class SurfacesJob(BuiltinJob):
    """The built-in engine's job, with given surfaces as a further input."""

    worker = "bids_myelin.participant.sources.existing_surfaces.worker"

    files: SurfaceFiles
    is_longitudinal: bool

    @property
    def variant(self) -> str:
        """What the group level needs to be the same for everyone."""
        stream = "longitudinal" if self.is_longitudinal else "cross-sectional"
        return f"{stream} with the {self.files.registration} registration"

    @cached_property
    def recipe(self) -> dict[str, Any]:
        return super().recipe | {"surfaces": checksums(Scan(p, {}, {}) for p in self.files.paths)}

    @property
    def inputs(self) -> str:
        return f"{super().inputs} on the surfaces in {self.files.surfaces[0].parent}"

    def command(self) -> list[str]:
        return [*super().command(), self.files.space, *map(str, self.files.paths)]

    def describe(self) -> list[tuple[str, str]]:
        made = f"from {self.files.program}, {self.variant}"
        return [("surfaces", f"{self.files.surfaces[0].parent}, {made}"), *super().describe()]

    def inputs_differ(self, earlier: dict[str, Any]) -> bool:
        return super().inputs_differ(earlier) or earlier["surfaces"] != self.recipe["surfaces"]

    def read_maps(self) -> VisitMaps:
        made, root = super().read_maps(), self.source.run.derivatives[self.source.name]
        used = [str(path.relative_to(root)) for path in self.files.paths]
        return replace(
            made,
            engine_version=self.files.program,
            registration=self.files.registration,
            longitudinal=self.is_longitudinal,
            details={**made.details, "SurfaceFiles": used},
        )


class ExistingSurfaces(BuiltinEngine):
    """A program's surfaces with the raw scans. Only `find` and `list_files` must be written."""

    # Each visit takes its person's from here, so that no job carries those of a whole study.
    _found: dict[str, list[Reconstruction]]
    usual_place: str  # of a visit's surfaces within the given folder, with {visit} as a `Visit`
    way_to_alike: str  # advice for a study whose surfaces were not all made alike

    @abstractmethod
    def find(self, subjects: Collection[str]) -> Iterable[Reconstruction]:
        """List the reconstructions in `root`. Those of other people may be left out."""

    @abstractmethod
    def list_files(self, found: Reconstruction, plan: VisitPlan) -> SurfaceFiles:
        """Name one reconstruction's files, or raise an `AppError` that says what it lacks."""

    @property
    def root(self) -> Path:
        return self.run.derivatives[self.name]

    @property
    def title(self) -> str:
        return f"the built-in engine's layer fit on the surfaces in {self.root}"

    def plan(self) -> list[VisitPlan]:
        plans = super().plan()
        del self._found
        visits = defaultdict(list)
        for plan in plans:
            if isinstance(plan.job, SurfacesJob):
                visits[plan.job.variant].append(plan.visit)
        if len(visits) > 1:
            log.warning(
                "The surfaces were not made alike, so the group level will not pool their maps: "
                "%s. %s",
                "; ".join(f"{kind} for {name_visits(each, 3)}" for kind, each in visits.items()),
                self.way_to_alike,
            )
        return plans

    def survey(self, plans: list[VisitPlan]) -> None:
        super().survey(plans)
        self._found = defaultdict(list)
        for each in self.find({plan.visit.subject for plan in plans}):
            self._found[each.subject].append(each)

    def make_job(self, plan: VisitPlan, pair: ScanPair) -> SurfacesJob:
        visit = plan.visit
        own = [each for each in list_visits(self.run.bids_dir, [visit.subject]) if each.session]
        sessions = {each.session for each in own}
        found = choose(self._found[visit.subject], visit.session, sessions, pair.t1w.path)
        if not found:
            raise MissingInputError(
                f"{self.root} has no surfaces for this visit, such as "
                f"{self.usual_place.format(visit=visit)}. Make them, or choose other visits with "
                "--participant-label and --session-label."
            )
        files = self.list_files(found, plan)
        named = found.sessions(sessions)
        if len(named) > 1 or (not named and sum(map(self._has_t1w, own)) > 1):
            if not (named or found.may_serve_all):
                raise DataError(
                    f"The name of {found.path} does not show which of {visit.participant_id}'s "
                    "sessions it was made from. Give a folder of links that are named like "
                    f"{visit.name} or, if it is to serve all sessions, {visit.participant_id}."
                )
            plan.notes.append(f"{found.name} serves several sessions, and is fitted to this one.")
            files = files._replace(program=f"{files.program} (shared by sessions)")
        for path in files.paths:
            plan.unread += Outcome(visit).attempt(require_content, path).errors
        warnings = super().make_job(plan, pair).warnings
        return SurfacesJob(
            visit=visit,
            source=self,
            pair=pair,
            warnings=warnings,
            files=files,
            is_longitudinal=found.is_longitudinal,
        )

    def _has_t1w(self, visit: Visit) -> bool:
        return any((self.run.bids_dir / visit.folder).glob("anat/sub-*_T1w.nii*"))

    def problems(self, jobs: Sequence[Any]) -> list[str]:
        problems = super().problems(jobs)
        needs_spheres = (job.files.space == "fsaverage" and not job.is_done() for job in jobs)
        if not find_spec(fsaverage.PACKAGE) and any(needs_spheres):
            problems.append(
                f"The way from fsaverage to fs_LR is in the files of the {fsaverage.PACKAGE} "
                "package. Run `pip install 'bids-myelin[freesurfer]'`, or use the container image."
            )
        return problems


def first_present(paths: Iterable[Path]) -> Path | None:
    """Choose the first file that exists, or that is a link to content not yet fetched."""
    paths = list(paths)
    return next(chain(filter(Path.is_file, paths), filter(Path.is_symlink, paths)), None)
