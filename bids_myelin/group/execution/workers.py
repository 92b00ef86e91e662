"""Where pieces run: this process, this machine's cores, or a Dask cluster.

Each way yields (piece, arrays) in any order, and stops its workers when it is closed.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from threadpoolctl import threadpool_limits

from bids_myelin import __version__
from bids_myelin.errors import AppError, MissingInputError, UsageError
from bids_myelin.group.execution.pieces import Piece, Work
from bids_myelin.study.arrays import Arrays

Finished = Generator[tuple[Piece, Arrays], None, None]

_CONNECT_SECONDS = 15
_RESUME = "The same command resumes from the finished pieces."

_work: Work  # set once in each worker process


def on_cores(work: Work, pieces: Sequence[Piece], n_procs: int) -> Finished:
    """Run pieces on this machine."""
    # The first runs here, so that the kernels are compiled once and the workers inherit them.
    n_here = len(pieces) if n_procs == 1 or len(pieces) < 3 else 1
    for piece in pieces[:n_here]:
        yield piece, work.run(piece)
    if pieces[n_here:]:
        yield from _in_processes(work, pieces[n_here:], n_procs)


def _in_processes(work: Work, pieces: Sequence[Piece], n_procs: int) -> Finished:
    # Forked workers share this process's memory, but forking is only safe on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(min(n_procs, len(pieces)), context, _start_worker, (work,))
    try:
        futures = {pool.submit(_run_in_worker, piece): piece for piece in pieces}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    except BrokenProcessPool:
        raise AppError(
            f"A worker was killed, most often for want of memory. Lower --nprocs. {_RESUME}"
        ) from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        pool.shutdown()


def _start_worker(work: Work) -> None:
    global _work
    _work = work
    # A collection would write to every inherited object, and so copy the pages that are shared.
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(piece: Piece) -> Arrays:
    return _work.run(piece)


def on_cluster(work: Work, pieces: Sequence[Piece], address: str) -> Finished:
    """Run pieces on a Dask cluster, whose workers need this program but none of the files."""
    try:
        import distributed
    except ModuleNotFoundError:
        raise MissingInputError(
            "--scheduler needs Dask. Install it with: pip install 'bids-myelin[dask]'"
        ) from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UsageError(
            f"No Dask scheduler answers at {address}. Give the address that it printed at its "
            "start, such as tcp://node1:8786."
        ) from None
    with client:
        # As a task's result, and not scattered data, it outlives the workers that hold it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # it is sent only once
            shared = client.submit(_unwrap, _Opaque(work), pure=False)
        futures = {
            client.submit(_run_on_cluster, shared, _Opaque(piece), __version__, pure=False): piece
            for piece in pieces
        }
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield futures.pop(future), future.result()
        # A worker was lost or lacks this program. Any other error is a bug of ours.
        except (distributed.KilledWorker, CancelledError, OSError, ImportError) as error:
            raise AppError(f"The cluster at {address} failed: {error!r}. {_RESUME}") from None


class _Opaque:
    """Keeps Dask from taking a dataclass apart in search of futures."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(wrapped: _Opaque) -> Any:
    return wrapped.value


def _run_on_cluster(work: Work, piece: _Opaque, version: str) -> Arrays:
    if version != __version__:
        raise UsageError(f"A Dask worker has bids-myelin {__version__}. Install {version} there.")
    # Never undone, since other threads of this worker may be in the middle of a piece.
    threadpool_limits(1)
    return work.run(piece.value)
