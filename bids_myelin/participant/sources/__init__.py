"""Where a visit's dense maps come from: one module or folder for each source, and their registry.

To add a source, write a module with a `base.Source` and its `base.Job`, and add a line to
`SOURCES`. One that needs the raw T1w and T2w images starts from `scans.ScanSource`, and one whose
work is slow from `resumable.ResumableSource`. The choices of ``--engine`` and ``--derivatives``
follow from the registry, so this module imports nothing heavy.
"""

import os
from collections.abc import Collection
from typing import NamedTuple

from bids_myelin.errors import UsageError

AUTO = "auto"
_SURFACES = f"{__name__}.existing_surfaces"


class Entry(NamedTuple):
    """A source in the registry.

    Attributes
    ----------
    engine : str
        Its name for ``--engine``, in the sidecars and under ``OUT/sourcedata``.
    location : str
        Its `Source`, as ``package.module:Class``. It is imported only once it is chosen.
    derivatives : str, optional
        The ``KIND`` of the ``--derivatives KIND=DIR`` that it reads. Giving that chooses it.
    variable : str, optional
        An environment variable without which ``--engine auto`` passes it over.
    """

    engine: str
    location: str
    derivatives: str | None = None
    variable: str | None = None


# Without --derivatives, --engine auto takes the first that can run.
SOURCES = [
    Entry("hcp", f"{__name__}.hcp_outputs.source:HcpOutputs", derivatives="hcp"),
    Entry("hcp", f"{__name__}.hcp_pipelines.source:HcpPipelines", variable="HCPPIPEDIR"),
    Entry("builtin", f"{__name__}.builtin.source:BuiltinEngine"),
    Entry("freesurfer", f"{_SURFACES}.freesurfer:FreeSurferSurfaces", derivatives="freesurfer"),
    Entry("smriprep", f"{_SURFACES}.smriprep:SmriprepSurfaces", derivatives="smriprep"),
]


def engine_choices() -> tuple[str, ...]:
    """List what ``--engine`` accepts."""
    return AUTO, *dict.fromkeys(entry.engine for entry in SOURCES)


def derivative_kinds() -> tuple[str, ...]:
    """List the kinds that ``--derivatives`` accepts: those of the sources, and MRIQC's results."""
    return *(entry.derivatives for entry in SOURCES if entry.derivatives), "mriqc"


def choose_source(engine: str, derivatives: Collection[str]) -> Entry:
    """Find the source that the options ask for.

    Parameters
    ----------
    engine : str
        One of `engine_choices`.
    derivatives : collection of str
        The kinds given with ``--derivatives``.

    Returns
    -------
    Entry
        The source that reads the given derivatives, or else the first that needs none.
    """
    given = [entry for entry in SOURCES if entry.derivatives in derivatives]
    options = [f"--derivatives {entry.derivatives}=DIR" for entry in given]
    if engine != AUTO and not any(entry.engine == engine for entry in given):
        options.append(f"--engine {engine}")
    if len(options) > 1:
        raise UsageError(f"{' and '.join(options)} are different sources of maps. Give only one.")
    if given:
        return given[0]
    named = [entry for entry in SOURCES if engine in (AUTO, entry.engine)]
    for entry in named:
        is_set_up = not entry.variable or os.environ.get(entry.variable)
        if not entry.derivatives and (is_set_up or engine != AUTO):
            return entry
    raise UsageError(f"--engine {engine} needs --derivatives {named[0].derivatives}=DIR. Give it.")
