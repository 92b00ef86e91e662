"""The participant level's options."""

import argparse

from bids_myelin.cli.arguments import absolute_path
from bids_myelin.participant import settings as choices
from bids_myelin.participant.settings import ParticipantSettings
from bids_myelin.settings import RunSettings


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the participant level's options."""
    add = parser.add_argument_group("participant level").add_argument
    add(
        "--engine",
        choices=choices.ENGINES,
        default="auto",
        help="what makes the maps; auto takes --derivatives hcp=DIR, else the installed HCP "
        "pipelines (default: %(default)s)",
    )
    add(
        "--atlas",
        nargs="+",
        metavar="NAME|FILE",
        help="Glasser (default), a .dlabel.nii, or a left and a right .label.gii, on fs_LR 32k; "
        "at group level, which atlas's tables to use",
    )
    add(
        "--dry-run",
        action="store_true",
        help="list each visit's inputs, commands and problems, and write nothing",
    )
    add(
        "--bids-filter-file",
        type=absolute_path,
        metavar="FILE",
        help='JSON that chooses among scans, such as {"t1w": {"run": 1}}',
    )


def run(args: argparse.Namespace, run_settings: RunSettings) -> None:
    """Run the participant level."""
    from bids_myelin.participant.level import run_participant_level

    run_participant_level(
        run_settings,
        ParticipantSettings(
            engine=args.engine,
            atlas=tuple(args.atlas or ()),
            dry_run=args.dry_run,
            bids_filter_file=args.bids_filter_file,
        ),
    )
