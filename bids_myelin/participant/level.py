"""The participant level, alike for every source: plan everything, check everything, then run."""

import logging
import os
from collections.abc import Collection
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from bids_myelin.dataset.derivatives.collect import stored_atlas
from bids_myelin.dataset.derivatives.store import prepare_output, require_room, store_visit
from bids_myelin.dataset.raw.validation import validate_images
from bids_myelin.dataset.visit import Visit, name_visits
from bids_myelin.errors import DataError, MissingInputError, NothingMatchedError, UsageError
from bids_myelin.participant import mriqc
from bids_myelin.participant.execution.pool import run_in_pool
from bids_myelin.participant.execution.programs import probe
from bids_myelin.participant.execution.steps import Outcome, Step, raise_for_failures
from bids_myelin.participant.execution.workflow import run_in_nipype
from bids_myelin.participant.settings import ParticipantSettings
from bids_myelin.participant.sources import choose_source
from bids_myelin.participant.sources.base import Job, Source, VisitPlan, unmatched_people
from bids_myelin.progress import stage
from bids_myelin.settings import RunSettings
from bids_myelin.surface.atlas import Atlas
from bids_myelin.surface.atlas_files import load_atlas

log = logging.getLogger(__name__)

Ready = list[tuple[VisitPlan, Job]]


def run_participant_level(run: RunSettings, settings: ParticipantSettings) -> None:
    """Write each chosen visit's myelin maps and parcel tables.

    Parameters
    ----------
    run : RunSettings
        The folders, the chosen people and the cores.
    settings : ParticipantSettings
        The source of the maps, the atlas and how to run.

    Raises
    ------
    AppError
        If nothing can be run or, once the other visits are finished, if any visit failed.
    """
    for kind, folder in run.derivatives.items():
        if run.output_dir.resolve().is_relative_to(folder.resolve()):
            raise UsageError(
                f"{run.output_dir} lies in --derivatives {kind}={folder}, which is never changed. "
                "Choose an output folder outside it."
            )
    entry = choose_source(settings.engine, run.derivatives)
    atlas = load_atlas(settings.atlas)
    source: Source = resolve_name(entry.location)(entry.engine, run, settings)
    with stage("finding and checking the visits"):
        plans = source.plan()
        if settings.validate_bids:
            _validate(plans, run, settings)
    for plan in plans:
        if settings.dry_run:
            print(source.describe(plan), end="")
        else:
            if run.overwrite and (plan.errors or not plan.job) and not plan.unread:
                plan.attempt(source.withdraw_if_outdated, plan)
            plan.errors += plan.unread
            for note in plan.notes:
                log.info("%s: %s", plan.visit.name, note)
        plan.log()
    ready = [(plan, plan.job) for plan in plans if plan.job and not plan.errors]
    if settings.dry_run and (unread := [plan.visit for plan in plans if plan.unread]):
        log.warning("Images of %s are empty or not fetched.", name_visits(unread))
    log.info("Planned %d of %d visits.", len(ready), len(plans))
    problems = _problems(source, ready)
    for problem in problems:
        log.log(logging.WARNING if settings.dry_run else logging.ERROR, "%s", problem)
    outcomes: list[Outcome] = list(plans)
    if ready and settings.dry_run and not run.overwrite:
        require_room(run.output_dir, source.name, atlas)
    if ready and not settings.dry_run:
        if problems:
            raise MissingInputError("Nothing was run. Mend the problems above, and run again.")
        outcomes += _run(source, ready, atlas)
    raise_for_failures(outcomes, "cannot be processed" if settings.dry_run else "failed")
    _require_work([plan.visit for plan, _ in ready], run, settings)


def _validate(plans: list[VisitPlan], run: RunSettings, settings: ParticipantSettings) -> None:
    """Fail each visit that would otherwise be run, if a raw file that it reads is not valid."""
    due = [
        plan
        for plan in plans
        if plan.images and not plan.errors and (settings.dry_run or not plan.unread)
    ]
    if due:
        faults = validate_images(run.bids_dir, {plan.visit: plan.images for plan in due})
        for plan in due:
            if plan.visit in faults:
                plan.errors.append(faults[plan.visit])


def _problems(source: Source, ready: Ready) -> list[str]:
    problems = source.problems([job for _, job in ready])
    if any(plan.mriqc for plan, _ in ready):
        problems += mriqc.mriqc_problems()
    needs_slurm = source.settings.plugin == "slurm" and _has_slow_steps(ready)
    if needs_slurm and (failure := probe(["sbatch", "--version"], os.environ)[0]):
        problems.append(f"sbatch {failure}. Use --plugin slurm only where jobs can be submitted.")
    return problems


def _has_slow_steps(ready: Ready) -> bool:
    return any(plan.mriqc or not job.is_done() for plan, job in ready)


def _run(source: Source, ready: Ready, atlas: Atlas) -> list[Outcome]:
    run = source.run
    prepare_output(run.output_dir, source.name, atlas, overwrite=run.overwrite)
    plans = {plan.visit: plan for plan, _ in ready}
    jobs = source.begin([job for _, job in ready])
    steps = {job.visit: _steps(plans[job.visit], job, atlas) for job in jobs}
    if any(len(own) > 1 for own in steps.values()):
        return run_in_nipype(steps, source.work_dir, run, source.settings)
    outcomes = run_in_pool([parcellation for (parcellation,) in steps.values()], run.n_procs)
    n_done = sum(not outcome.errors for outcome in outcomes)
    log.info("Wrote the %s tables of %d visits to %s.", atlas.name, n_done, run.output_dir)
    return outcomes


def _steps(plan: VisitPlan, job: Job, atlas: Atlas) -> list[Step]:
    quality = [plan.mriqc.step()] if plan.mriqc else []
    own = job.steps()
    needs = tuple(step.name for step in own[-1:])
    # nipype would compress an atlas with every node, so there the step reads the stored one.
    finish = partial(_finish, plan, job, atlas.name if quality or own else atlas)
    return [*quality, *own, Step(plan.visit, "parcellation", finish, needs)]


def _finish(plan: VisitPlan, job: Job, atlas: Atlas | str) -> list[str]:
    """Write the derivatives, bring in given MRIQC results, and return the new warnings."""
    run, visit = job.source.run, plan.visit
    if isinstance(atlas, str):
        atlas = stored_atlas(run.output_dir, atlas)
    folders = {"bids": run.bids_dir, "output": run.output_dir, **run.derivatives}
    places: dict[str | Path, str] = {path: f"{role.upper()}_DIR" for role, path in folders.items()}
    warnings = store_visit(
        run.output_dir, visit, job.read_maps(), atlas, overwrite=run.overwrite, places=places
    )
    job.after_storing()
    if plan.pair:  # so the maps are of the images as they are now
        warnings += mriqc.remove_outdated_results(run.bids_dir, run.output_dir, plan.pair)
    if "mriqc" in run.derivatives:
        warnings += mriqc.copy_results(run.derivatives["mriqc"], run.output_dir, visit, plan.pair)
    return [warning for warning in warnings if warning not in plan.warnings]


def _require_work(
    ready: Collection[Visit], run: RunSettings, settings: ParticipantSettings
) -> None:
    """Fail if nobody, or somebody who was asked for by name, has a visit to process."""
    without = unmatched_people(ready, run)
    if without or not ready:
        kind = NothingMatchedError if settings.bids_filter_file else DataError
        raise kind(
            f"No visit of {without or run.bids_dir} has both a usable T1w and a usable T2w image, "
            "for the reasons above."
        )
