"""The participant level's entry: choosing where the maps come from."""

from bids_myelin.errors import UsageError
from bids_myelin.participant.from_outputs import run_from_outputs
from bids_myelin.participant.from_scans import run_from_scans
from bids_myelin.participant.hcp.engine import HcpEngine
from bids_myelin.participant.settings import ParticipantSettings
from bids_myelin.settings import RunSettings
from bids_myelin.surface.atlas_files import load_atlas


def run_participant_level(run: RunSettings, settings: ParticipantSettings) -> None:
    """Write each chosen visit's myelin maps and parcel tables."""
    for kind, folder in run.derivatives.items():
        if run.output_dir.resolve().is_relative_to(folder.resolve()):
            raise UsageError(
                f"{run.output_dir} lies in --derivatives {kind}={folder}, which is never changed. "
                "Choose an output folder outside it."
            )
    atlas = load_atlas(settings.atlas)
    if "hcp" in run.derivatives:
        run_from_outputs(run, settings, atlas)
    else:
        run_from_scans(HcpEngine(settings.fs_license_file), run, settings, atlas)
