"""Runs whichever pieces of an analysis are not yet on disk, and shows how far it is."""

import logging
from collections.abc import Sequence
from contextlib import closing

from bids_myelin.group.execution import workers
from bids_myelin.group.execution.pieces import Piece, PieceStore, Work
from bids_myelin.group.settings import Shard
from bids_myelin.progress import Progress

log = logging.getLogger(__name__)


def complete(
    work: Work,
    store: PieceStore,
    n_procs: int,
    shard: Shard | None,
    scheduler: str | None,
    unit: str,
) -> None:
    """Run and store the missing pieces.

    Parameters
    ----------
    work, store
        What is to be done, and where each finished piece is kept.
    n_procs
        The cores to use on this machine.
    shard
        (I, N) for part I of N, or None for all pieces.
    scheduler
        The address of a Dask cluster to use in place of this machine.
    unit
        What the pieces count, in the plural.
    """
    index, n_shards = shard or (1, 1)
    share = work.pieces[index - 1 :: n_shards]
    pending = [piece for piece in share if not store.is_done(piece.key)]
    if len(pending) < len(share):
        done = _n_models(share) - _n_models(pending)
        log.info("Resuming: %s of %s %s are done.", f"{done:,}", f"{_n_models(share):,}", unit)
    if not pending:
        return
    if scheduler:
        where, finished = scheduler, workers.on_cluster(work, pending, scheduler)
    else:
        where = "1 core" if n_procs == 1 else f"{n_procs} cores"
        finished = workers.on_cores(work, pending, n_procs)
    log.info("Fitting %s %s on %s.", f"{_n_models(pending):,}", unit, where)
    with closing(finished), closing(Progress(_n_models(pending), unit, n_procs)) as progress:
        for piece, arrays in finished:
            store.save(piece.key, arrays)
            progress.advance(piece.n_models)


def _n_models(pieces: Sequence[Piece]) -> int:
    return sum(piece.n_models for piece in pieces)
