"""The settings that both analysis levels read."""

import os
from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_SEED = 2021


def available_cores() -> int:
    """Count the cores that this process may use, which a scheduler may have narrowed."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Where to read and write, whom to process, and with what resources.

    Labels carry no ``sub-`` or ``ses-`` prefix; an empty tuple means everyone.
    """

    bids_dir: Path
    output_dir: Path
    participant_labels: tuple[str, ...] = ()
    session_labels: tuple[str, ...] = ()
    derivatives: dict[str, Path] = field(default_factory=dict)
    work_dir: Path | None = None
    n_procs: int = field(default_factory=available_cores)
    seed: int = DEFAULT_SEED
    overwrite: bool = False
