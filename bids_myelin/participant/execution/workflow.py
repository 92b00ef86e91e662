"""The nipype workflow: one sub-workflow per visit, one thin node per step."""

import logging
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import AppError
from bids_myelin.participant.execution.scratch import make_work_dir
from bids_myelin.participant.execution.steps import Outcome, Step, StepInterruptedError
from bids_myelin.participant.settings import ParticipantSettings
from bids_myelin.progress import duration
from bids_myelin.settings import RunSettings

log = logging.getLogger(__name__)


def run_in_nipype(
    steps: Mapping[Visit, list[Step]],
    work_dir: Path,
    run: RunSettings,
    settings: ParticipantSettings,
) -> list[Outcome]:
    """Run every visit's steps, logging each outcome as it comes, and return them all.

    Parameters
    ----------
    steps : mapping of Visit to list of Step
        Each step comes after those that it needs.
    work_dir : Path
        Where the steps and nipype keep their files.
    run, settings : RunSettings, ParticipantSettings
        The cores, the memory and the plugin.

    Returns
    -------
    list of Outcome
        One for each step that was tried.
    """
    outcomes: list[Outcome] = []
    endings: dict[str, str] = {}
    started: dict[str, float] = {}
    n_steps = sum(map(len, steps.values()))
    crash_dir = run.output_dir / "logs"
    make_work_dir(work_dir)
    log.info("Working in %s, with logs in %s.", work_dir, crash_dir)

    def report(node: Any, status: str) -> None:
        step = node.inputs.step
        if status == "start":
            started[node.fullname] = time.monotonic()
            # A visit's last step takes a moment, and SLURM's plugin names its own jobs.
            if step.name != steps[step.visit][-1].name and settings.plugin != "slurm":
                log.info("%s: %s starts.", step.visit.name, step.name)
            return
        if status == "exception":
            message = f"{step.name} ended unexpectedly. See the crash file in {crash_dir}."
            outcome = Outcome(step.visit, errors=[AppError(endings.get(node.fullname, message))])
        elif status != "end" or (outcome := _outcome_of(node)) is None:
            return
        if any(isinstance(error, StepInterruptedError) for error in outcome.errors):
            raise KeyboardInterrupt
        outcome.log()
        outcomes.append(outcome)
        if not outcome.errors:
            taken = duration(time.monotonic() - started[node.fullname])
            count = f"step {len(outcomes)} of {n_steps}"
            log.info("%s: %s is done after %s (%s).", step.visit.name, step.name, taken, count)

    # The steps know what is finished, since the HCP stages overwrite each other's inputs. So
    # nipype's cache is private to this run, and array jobs never meet in it.
    with (
        TemporaryDirectory(prefix="nipype-", dir=work_dir, ignore_cleanup_errors=True) as cache,
        _quiet_nipype(),
    ):
        workflow = build_workflow(steps)
        workflow.base_dir = cache
        workflow.config["execution"] |= {
            "crashdump_dir": str(crash_dir),
            "crashfile_format": "txt",
            "create_report": False,
            "poll_sleep_duration": min(0.2 * len(steps), 2),
        }
        try:
            if settings.plugin == "slurm":
                from bids_myelin.participant.execution import slurm  # which imports nipype

                options = shlex.split(settings.sbatch_args)
                workflow.run(slurm.SlurmPlugin(run.output_dir, options, report, endings))
            else:
                plugin, arguments = _local_plugin(run, settings)
                workflow.run(plugin, {**arguments, "status_callback": report})
        except RuntimeError as error:  # how nipype ends after a crash
            if not any(outcome.errors for outcome in outcomes):
                raise AppError(f"nipype stopped: {error}. Run again to resume.") from error
    return outcomes


def build_workflow(steps: Mapping[Visit, list[Step]]) -> Any:
    """Wire the steps into a ``nipype.Workflow``."""
    # Imported late: it takes a second, and must find its version check already turned off.
    from nipype import Function, Node, Workflow

    study = Workflow("bids_myelin")
    for number, (visit, own_steps) in enumerate(steps.items()):
        workflow = Workflow(f"{re.sub('[^A-Za-z0-9]', '_', visit.name)}_{number}")
        for step in own_steps:
            function = Function(["step", *step.needs], ["outcome"], _run_step)
            node = Node(function, step.name, n_procs=step.n_threads, mem_gb=step.memory_gb)
            node.inputs.step = step
            workflow.add_nodes([node])
            for name in step.needs:
                workflow.connect(workflow.get_node(name), "outcome", node, name)
        study.add_nodes([workflow])
    return study


def _run_step(step: "Step", **earlier: "Outcome | None") -> "Outcome | None":
    # nipype runs this function from its source, where no name of this module exists.
    return step.run_after(earlier)


def _outcome_of(node: Any) -> Any:
    try:
        return node.result.outputs.outcome
    except FileNotFoundError:  # the serial plugin also reports the nodes that it skips
        return None


def _local_plugin(run: RunSettings, settings: ParticipantSettings) -> tuple[str, dict[str, Any]]:
    if run.n_procs == 1:
        return "Linear", {}
    limits = {"memory_gb": settings.memory_gb} if settings.memory_gb else {}
    return "MultiProc", {"n_procs": run.n_procs, "raise_insufficient": False, **limits}


@contextmanager
def _quiet_nipype() -> Iterator[None]:
    """Keep nipype's lines about its nodes out of the log, unless that is verbose."""
    import nipype  # noqa: F401 (sets its loggers' levels)

    with ExitStack() as restore:
        for part in ("workflow", "interface", "utils"):
            logger = logging.getLogger(f"nipype.{part}")
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.INFO if log.isEnabledFor(logging.DEBUG) else logging.CRITICAL)
        yield
