"""A piece of work on one visit, which becomes one nipype node."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import AppError
from bids_myelin.participant.outcome import Outcome, attempt


class StepInterruptedError(AppError):
    """The user pressed Ctrl-C during a step."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """`work` must pickle, may return warnings, and skips whatever an earlier run finished.

    It runs once the steps named in `needs` have succeeded.
    """

    visit: Visit
    name: str
    work: Callable[[], Iterable[str] | None]
    needs: tuple[str, ...] = ()
    n_threads: int = 1
    memory_gb: float = 1

    def run_after(self, earlier: Mapping[str, Outcome | None]) -> Outcome | None:
        """Do the work, or return None if a step that it needs did not succeed."""
        if any(outcome is None or outcome.errors for outcome in earlier.values()):
            return None
        try:
            return attempt(self.visit, self.work)
        except KeyboardInterrupt:  # nipype would take it for a crash, and start the next visit
            return Outcome(self.visit, errors=(StepInterruptedError(),))
