"""The options that both analysis levels take."""

import argparse
from pathlib import Path

from bids_myelin import __version__
from bids_myelin.cli.arguments import NAME_AND_PATH, absolute_path, at_least
from bids_myelin.cli.options import add_settings, settings_from
from bids_myelin.errors import MissingInputError, UsageError
from bids_myelin.participant.sources import derivative_kinds
from bids_myelin.settings import RunSettings


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the positional arguments and the shared options."""
    parser.add_argument(
        "bids_dir",
        type=absolute_path,
        help="the BIDS dataset, or at group level a table in its place; only read",
    )
    parser.add_argument("output_dir", type=absolute_path, help="where derivatives are written")
    parser.add_argument(
        "analysis_level",
        choices=("participant", "group"),
        help="participant makes parcel tables; group checks quality and predicts",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        help="also log the options in force, each program that is started, and nipype's progress",
    )
    kinds = ", ".join(f"{kind}=DIR" for kind in derivative_kinds())
    add_settings(
        parser.add_argument_group("both levels"),
        RunSettings,
        {
            "--participant-label LABEL": "only these people, with or without sub-",
            "--session-label LABEL": "only these sessions, with or without ses-. At group level, "
            "their order stands for time where visits have no dates",
            "--derivatives KIND=DIR": f"existing results to use: {kinds}",
            "--nprocs --n-cpus N": "cores to use (default: all that this process is allowed)",
            "--seed N": "the seed of every random choice",
            "-w --work-dir DIR": "where to keep work files, from which a stopped run resumes",
            "--overwrite": "replace another engine's maps, or a finished analysis that had other "
            "settings, other data or another release",
        },
        participant_labels={"flag": "--participant-label"},
        session_labels={"flag": "--session-label"},
        derivatives={"type": NAME_AND_PATH, "nargs": "+", "action": "extend"},
        n_procs={"flag": "--nprocs", "type": at_least(1)},
        seed={"type": at_least(0)},
    )


def run_settings(args: argparse.Namespace) -> RunSettings:
    """Check the shared options and freeze them."""
    is_group = args.analysis_level == "group"
    if not (args.bids_dir.is_dir() or (is_group and _is_table(args.bids_dir))):
        instead = ", or a table" if is_group else ""
        raise MissingInputError(
            f"{args.bids_dir} is not a folder. Give the BIDS dataset's root{instead}."
        )
    derivatives = dict(_derivative(text) for text in args.derivatives or ())
    for written in filter(None, (args.output_dir, args.work_dir)):
        if not is_group or _is_dataset(args.bids_dir):
            _keep_out_of_inputs(written, args.bids_dir)
    return settings_from(
        args,
        RunSettings,
        participant_labels=_labels(args.participant_labels, "sub-"),
        session_labels=_labels(args.session_labels, "ses-"),
        derivatives=derivatives,
    )


def _labels(given: list[str] | None, prefix: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label.removeprefix(prefix) for label in given or ()))


def _derivative(text: str) -> tuple[str, Path]:
    kind, _, folder = text.partition("=")
    if kind.lower() not in derivative_kinds() or not folder:
        forms = " or ".join(f"{known}=DIR" for known in derivative_kinds())
        raise UsageError(f"--derivatives got {text!r}. Write {forms}.")
    path = absolute_path(folder)
    if not path.is_dir():
        raise MissingInputError(f"--derivatives {kind}: {path} is not a folder. Check the path.")
    return kind.lower(), path


def _is_table(path: Path) -> bool:
    """Tell whether a path is a file, or a sheet of one, as in ``book.xlsx:Left``."""
    return path.is_file() or path.with_name(path.name.partition(":")[0] or path.name).is_file()


def _is_dataset(folder: Path) -> bool:
    """Tell a dataset from a plain folder of tables, beside which results may be written."""
    marks = ("dataset_description.json", "participants.tsv", "sub-*/")
    return any(path.exists() for mark in marks for path in folder.glob(mark))


def _keep_out_of_inputs(written: Path, bids_dir: Path) -> None:
    folder, dataset = written.resolve(), bids_dir.resolve()
    if folder.is_relative_to(dataset) and not folder.is_relative_to(dataset / "derivatives"):
        raise UsageError(
            f"{written} lies in the input dataset, which is never changed. Choose a folder "
            f"outside it, or {bids_dir / 'derivatives' / 'bids-myelin'}."
        )
