"""How far long work has got: a bar on a terminal, and elsewhere a log line now and then."""

import logging
import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)

T = TypeVar("T")

# Work that ends sooner than this shows nothing.
_SECONDS_TO_MEASURE = 3
_SECONDS_BETWEEN_LOG_LINES = 60
_SECONDS_OF_SILENCE = 10


class _Bar(tqdm):
    # Its monitor is a thread, and a process with threads is not safe to fork.
    monitor_interval = 0


class Progress:
    """Counts finished work, and tells the time left.

    Parameters
    ----------
    total, unit
        How much there is to do, and of what, in the plural.
    n_workers
        How many pieces are under way at once.
    """

    def __init__(self, total: int, unit: str, n_workers: int = 1) -> None:
        self._total, self._done, self._unit = total, 0, unit
        # Until each worker has finished a piece, most of the work done is out of sight.
        self._pieces_to_wait = 1 + n_workers
        self._bar: Any = _Bar(
            total=total, unit=f" {unit}", smoothing=0.05, disable=None, leave=False, delay=1
        )
        self._start: tuple[float, int] | None = None
        self._next_line = 0.0

    def advance(self, amount: int = 1) -> None:
        """Count one piece, of this size."""
        self._done += amount
        self._pieces_to_wait -= 1
        self._bar.update(amount)
        now, left = time.monotonic(), self._total - self._done
        # The first piece includes compiling and imports, so the pace is measured from its end.
        if self._start is None:
            self._start = (now, self._done)
            self._next_line = now + _SECONDS_TO_MEASURE
        elif now >= self._next_line and self._pieces_to_wait <= 0 and left:
            seconds = left * (now - self._start[0]) / (self._done - self._start[1])
            self._bar.clear()
            done = f"{self._done:,} of {self._total:,} {self._unit}"
            log.info("%s are done; expected time left: %s.", done, duration(seconds))
            self._next_line = now + _SECONDS_BETWEEN_LOG_LINES if self._bar.disable else math.inf

    def close(self) -> None:
        self._bar.close()


def tracked(items: Iterable[T], total: int, unit: str, n_workers: int = 1) -> Iterator[T]:
    """Yield the items, and count each as done when the next is asked for."""
    with closing(Progress(total, unit, n_workers)) as progress:
        for item in items:
            yield item
            progress.advance()


@contextmanager
def stage(doing: str) -> Iterator[None]:
    """Say now and then what a block is still `doing`, where its work cannot be counted.

    A thread does the saying, so the block must not fork.
    """
    start, ended = time.monotonic(), threading.Event()

    def remind() -> None:
        pause = _SECONDS_OF_SILENCE
        while not ended.wait(pause):
            with _Bar.external_write_mode(sys.stderr):
                log.info("Still %s, after %s.", doing, duration(time.monotonic() - start))
            pause = _SECONDS_BETWEEN_LOG_LINES

    reminder = threading.Thread(target=remind, daemon=True)
    reminder.start()
    try:
        yield
    finally:
        ended.set()
        reminder.join()


def duration(seconds: float) -> str:
    """Give a time in seconds, minutes or hours."""
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
