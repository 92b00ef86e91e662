"""The participant level's entry: choosing where the maps come from."""

import logging
import os
import shutil
from dataclasses import replace

from bids_myelin.errors import UsageError
from bids_myelin.participant.builtin.engine import BuiltinEngine
from bids_myelin.participant.from_outputs import run_from_outputs
from bids_myelin.participant.from_scans import run_from_scans
from bids_myelin.participant.hcp.engine import HcpEngine
from bids_myelin.participant.settings import ParticipantSettings
from bids_myelin.settings import RunSettings
from bids_myelin.surface.atlas_files import load_atlas

log = logging.getLogger(__name__)


def run_participant_level(run: RunSettings, settings: ParticipantSettings) -> None:
    """Write each chosen visit's myelin maps and parcel tables."""
    for kind, folder in run.derivatives.items():
        if run.output_dir.resolve().is_relative_to(folder.resolve()):
            raise UsageError(
                f"{run.output_dir} lies in --derivatives {kind}={folder}, which is never changed. "
                "Choose an output folder outside it."
            )
    if settings.engine == "builtin" and "hcp" in run.derivatives:
        raise UsageError(
            "--engine builtin makes maps from raw scans, and --derivatives hcp=DIR imports "
            "finished ones. Give one or the other."
        )
    atlas = load_atlas(settings.atlas)
    if "hcp" in run.derivatives:
        run_from_outputs(run, settings, atlas)
    elif settings.engine == "hcp" or (settings.engine == "auto" and os.environ.get("HCPPIPEDIR")):
        run_from_scans(HcpEngine(settings.fs_license_file), run, settings, atlas)
    else:
        run_from_scans(BuiltinEngine(), run, _for_builtin(run, settings), atlas)


def _for_builtin(run: RunSettings, settings: ParticipantSettings) -> ParticipantSettings:
    """Announce the built-in engine, which needs no MRIQC and cannot use field maps."""
    why = ", since HCPPIPEDIR is not set" * (settings.engine == "auto")
    log.info("Using the built-in engine%s.", why)
    hcp_only = {
        "--distortion-correction require": settings.distortion_correction == "require",
        "--hcp-resolution": settings.hcp_resolution,
        "--unwarp-dir": settings.unwarp_direction,
    }
    if given := [option for option, value in hcp_only.items() if value]:
        raise UsageError(
            f"Only the HCP pipelines take {' and '.join(given)}, and this run uses the built-in "
            f"engine{why}. Leave that out, or install them and give --engine hcp."
        )
    if settings.run_mriqc and "mriqc" not in run.derivatives and not shutil.which("mriqc"):
        log.warning(
            "MRIQC is not installed, so the scans get no quality metrics. Give its results with "
            "--derivatives mriqc=DIR, or add --skip-mriqc."
        )
        return replace(settings, run_mriqc=False)
    return settings
