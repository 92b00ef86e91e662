"""Quick steps that need no others, which are not worth nipype's start-up."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from bids_myelin.participant.execution.steps import Outcome, Step
from bids_myelin.progress import tracked

_STEPS_PER_WORKER = 12  # fewer do not repay a new process's start-up


def run_in_pool(steps: list[Step], n_procs: int) -> list[Outcome]:
    """Run steps on up to `n_procs` cores, and log and return their outcomes in order."""
    n_workers = min(n_procs, len(steps) // _STEPS_PER_WORKER)
    outcomes = list(tracked(_spread(steps, n_workers), len(steps), "visits", n_workers))
    for outcome in outcomes:
        outcome.log()
    return outcomes


def _spread(steps: list[Step], n_workers: int) -> Iterator[Outcome]:
    if n_workers < 2:
        yield from map(Step.run, steps)
        return
    with ProcessPoolExecutor(n_workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(Step.run, steps, chunksize=4)
