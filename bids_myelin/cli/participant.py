"""The participant level's options."""

import argparse
import shlex
from contextlib import suppress

from bids_myelin.cli.arguments import NAME_OR_IMAGE, at_least
from bids_myelin.cli.options import add_settings, settings_from
from bids_myelin.dataset.measures import REGISTRATIONS
from bids_myelin.participant import settings as choices
from bids_myelin.participant.settings import ParticipantSettings
from bids_myelin.participant.sources import AUTO, engine_choices
from bids_myelin.settings import RunSettings

_MAPS = {
    "--engine": "what makes the maps; auto takes what --derivatives gives, else the installed "
    "HCP pipelines, else the built-in engine",
    "--registration": "which of HCP's alignments to import; auto keeps the output folder's, else "
    "takes the one that most visits have, and MSMAll if as many have both",
    "--hcp-stream": "whether to import the maps of HCP's longitudinal pipeline; auto chooses in "
    "the same way, and takes the cross-sectional ones if as many have both",
    "--atlas NAME|FILE": "Glasser (default), Desikan, Schaefer100, 200, 300 or 400, a .dlabel.nii, "
    "or a left and a right .label.gii, on fs_LR 32k. The group level takes any atlas, "
    "or vertices to predict from every vertex and test each by TFCE",
    "--dry-run": "list each visit's inputs, commands and problems, and write nothing",
    "--bids-filter-file FILE": 'JSON that chooses among scans, such as {"t1w": {"run": 1}}',
}
_FROM_SCANS = {
    "--pair-across-sessions": "let a session that has a T1w but no T2w take the T2w of the "
    "nearest session that has no T1w",
    "--skip-bids-validation --skip-bids-validator": "do not run the BIDS validator",
    "--skip-mriqc": "do not run MRIQC",
    "--fs-license-file FILE": "the FreeSurfer licence (default: FS_LICENSE, else the one in "
    "FREESURFER_HOME)",
    "--distortion-correction": "auto uses a field map where one is usable, require fails a visit "
    "without one, none uses none",
    "--unwarp-dir --anat-unwarpdir": "the readout direction of the T1w and T2w images, which BIDS "
    "does not record (default: z on a Siemens scanner)",
    "--t1-sample-spacing SECONDS": "the time between a T1w image's readout samples, for images "
    "whose sidecar does not decide it, as on a Philips scanner",
    "--t2-sample-spacing SECONDS": "the same for T2w images",
    "--hcp-resolution": "the voxel size of HCP's templates, in mm (default: the output folder's, "
    "else the nearest to the T1w image's)",
    "--omp-nthreads N": "threads per stage (default: the cores shared among the visits, at most 8)",
    "--mem-gb --mem GB": "memory that the stages may use together. Give it inside a cluster's job "
    "(default: 90%% of the whole machine's)",
    "--plugin": "run the stages here, or submit each as a SLURM job",
    "--sbatch-args TEXT": "options for those jobs, as in --sbatch-args='--time=30:00:00 -p long'",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the participant level's options."""
    add_settings(
        parser.add_argument_group("participant level"),
        ParticipantSettings,
        _MAPS,
        engine={"choices": engine_choices()},
        registration={"choices": (AUTO, *REGISTRATIONS)},
        hcp_stream={"choices": (AUTO, *choices.HCP_STREAMS)},
        atlas={"type": NAME_OR_IMAGE, "action": "store"},
    )
    from_scans = parser.add_argument_group("participant level, from raw scans")
    add_settings(
        from_scans,
        ParticipantSettings,
        _FROM_SCANS,
        validate_bids={"flag": "--skip-bids-validation"},
        run_mriqc={"flag": "--skip-mriqc"},
        distortion_correction={"choices": choices.DISTORTION_CORRECTIONS},
        unwarp_direction={"flag": "--unwarp-dir", "choices": choices.UNWARP_DIRECTIONS},
        t1_sample_spacing={"type": _sample_spacing},
        t2_sample_spacing={"type": _sample_spacing},
        hcp_resolution={"choices": choices.HCP_RESOLUTIONS},
        n_threads={"flag": "--omp-nthreads", "type": at_least(1)},
        memory_gb={"flag": "--mem-gb", "type": at_least(1)},
        plugin={"choices": choices.PLUGINS},
        sbatch_args={"type": _shell_words},
    )
    from_scans.add_argument(
        "--mem-mb", dest="memory_gb", type=_megabytes, metavar="MB", help="--mem-gb in megabytes"
    )


def _sample_spacing(text: str) -> float:
    least, most = choices.SAMPLE_SPACINGS_S
    with suppress(ValueError):
        if least <= float(text) <= most:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is no spacing in seconds, such as 0.0000074")


def _shell_words(text: str) -> str:
    try:
        shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not whole: {error}") from None
    return text


def _megabytes(text: str) -> float:
    return at_least(1)(text) / 1024


def run(args: argparse.Namespace, run_settings: RunSettings) -> None:
    """Run the participant level."""
    from bids_myelin.participant.level import run_participant_level

    # One file twice is no atlas, and must stay as it was typed for the error that says so.
    settings = settings_from(args, ParticipantSettings, atlas=tuple(args.atlas or ()))
    run_participant_level(run_settings, settings)
