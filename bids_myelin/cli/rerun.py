"""The options that an analysis was given, kept so that ``--rerun`` can give them again.

They lie in ``logs/``, which is not for publication. A path is kept as the way to it from the
dataset or the output folder, so it holds wherever a container mounts those.
"""

import argparse
import hashlib
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from bids_myelin.atomic import write_json
from bids_myelin.cli.arguments import absolute_path, long_flag, split_path
from bids_myelin.dataset.derivatives.names import group_dir, group_options_path
from bids_myelin.errors import MissingInputError, UsageError, refuse_newer
from bids_myelin.participant.settings import ParticipantSettings

FORMAT_VERSION = 1
# These change no result. Any other option is kept, so a new one needs no line here.
_NOT_KEPT = {
    *("config", "rerun", "name", "overwrite", "verbose", "no_reports", "reports_only"),
    *("n_procs", "work_dir", "shard", "scheduler"),
    *(field.name for field in fields(ParticipantSettings) if field.name != "atlas"),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--rerun``."""
    parser.add_argument(
        "--rerun",
        metavar="NAME",
        help="run the group analysis of this name again with the options that it had, and replace "
        "it unless --name is another; the command line overrules them",
    )


def options_to_keep(parser: argparse.ArgumentParser, args: argparse.Namespace) -> dict[str, Any]:
    """Give each option that can change a result and is not at its default, by its long name."""
    options: dict[str, Any] = {}
    for action in parser._actions:
        value = getattr(args, action.dest, action.default)
        if action.option_strings and action.dest not in _NOT_KEPT and value != action.default:
            items = value if isinstance(value, list) else [value]
            kept = [_kept(args, *split_path(action, str(item))) for item in items]
            options[long_flag(action)[2:]] = action.nargs == 0 or kept
    return options


def keep(args: argparse.Namespace, options: dict[str, Any]) -> None:
    """Store the options of the analysis that has just been written."""
    summary = _summary_checksum(args.output_dir, args.name)
    record = {"FormatVersion": FORMAT_VERSION, "SummaryChecksum": summary, "Options": options}
    write_json(group_options_path(args.output_dir, args.name), record)


def kept_options(args: argparse.Namespace) -> dict[str, object]:
    """Read the options of the analysis that ``--rerun`` names, as ``--config`` would give them."""
    from bids_myelin.dataset.json_files import read_json  # which imports NumPy

    if args.analysis_level != "group":
        raise UsageError("--rerun is for the group level. Leave it out here.")
    summary = _summary_checksum(args.output_dir, args.rerun)
    path = group_options_path(args.output_dir, args.rerun)
    record = read_json(path) if path.exists() else {}
    refuse_newer(path, record.get("FormatVersion"), FORMAT_VERSION)
    if record.get("SummaryChecksum") != summary:
        raise MissingInputError(
            f"--rerun: {path} is missing, or is not of the results that are there now. Repeat the "
            "whole command of that analysis in place of --rerun, and add --overwrite."
        )
    return {
        name: value is True or [_as_typed(args, item) for item in value]
        for name, value in record["Options"].items()
    }


def _kept(args: argparse.Namespace, prefix: str, file: str) -> str | dict[str, str]:
    """Give a value as it is typed, or else as the way to the file that it names."""
    if not file:
        return prefix
    item = absolute_path(file)
    path = item.parent.resolve() / item.name  # DataLad's files are links, and keep their names
    roots = {role: getattr(args, role).resolve() for role in ("output_dir", "bids_dir")}
    role = next((role for role, root in roots.items() if path.is_relative_to(root)), "output_dir")
    return {"Prefix": prefix, "From": role, "Route": os.path.relpath(path, roots[role])}


def _as_typed(args: argparse.Namespace, item: str | dict[str, str]) -> str:
    if isinstance(item, str):
        return item
    return item["Prefix"] + os.path.normpath(getattr(args, item["From"]).resolve() / item["Route"])


def _summary_checksum(output_dir: Path, name: str) -> str:
    from bids_myelin.results.files import SUMMARY  # which imports NumPy

    path = group_dir(output_dir, name) / SUMMARY
    if not path.exists():
        raise MissingInputError(f"--rerun: {path.parent} holds no finished analysis. Check NAME.")
    return hashlib.sha256(path.read_bytes()).hexdigest()
