"""The Boutiques descriptor, generated from the parser so that the two cannot disagree."""

import argparse
import json
from typing import Any

from bids_myelin import __version__, errors
from bids_myelin.cli.arguments import absolute_path, long_flag

_WRITTEN_PATHS = ("output_dir", "work_dir")
_OTHER_EXIT_CODES = {
    errors.EXIT_IO_ERROR: "A file cannot be read or written.",
    errors.EXIT_INTERRUPTED: "The run was interrupted, as by Ctrl-C.",
}


class _PrintDescriptor(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(json.dumps(describe(parser), indent=2))
        parser.exit()


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--bids-exec-spec``."""
    parser.add_argument(
        "--bids-exec-spec",
        action=_PrintDescriptor,
        nargs=0,
        default=argparse.SUPPRESS,
        help="print this program's Boutiques descriptor and exit",
    )


def describe(parser: argparse.ArgumentParser) -> dict[str, Any]:
    """Describe the command line in Boutiques' schema 0.5."""
    # --help and its like have no value, and end the program.
    actions = [action for action in parser._actions if action.default is not argparse.SUPPRESS]
    inputs = [_input(action) for action in sorted(actions, key=lambda a: bool(a.option_strings))]
    exit_codes = _OTHER_EXIT_CODES | {
        kind.exit_code: kind.__doc__
        for kind in vars(errors).values()
        if isinstance(kind, type) and issubclass(kind, errors.AppError)
    }
    return {
        "name": parser.prog,
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join([parser.prog, *(entry["value-key"] for entry in inputs)]),
        "inputs": inputs,
        "output-files": [
            {"id": "results", "name": "BIDS derivatives", "path-template": "[OUTPUT_DIR]"}
        ],
        "error-codes": [
            {"code": code, "description": text} for code, text in sorted(exit_codes.items())
        ],
        "tags": {"application-type": ["bids"], "domain": ["neuroimaging", "mri"]},
    }


def _input(action: argparse.Action) -> dict[str, Any]:
    """Describe one argument. Defaults stay out, as Boutiques would let them overrule --config."""
    flag = long_flag(action) if action.option_strings else None
    key = flag[2:].replace("-", "_") if flag else action.dest
    entry: dict[str, Any] = {
        "id": key,
        "name": key.replace("_", " "),
        "description": (action.help or key) % {"default": action.default},
        **_type(key, action),
        "value-key": f"[{key.upper()}]",
    }
    if flag:
        entry |= {"command-line-flag": flag, "optional": True}
    if action.nargs in ("+", "*"):
        entry["list"] = True
    elif flag and action.nargs != 0:
        entry["command-line-flag-separator"] = "="  # since a value may begin with a hyphen
    if action.choices:
        entry["value-choices"] = list(action.choices)
    return entry


def _type(key: str, action: argparse.Action) -> dict[str, Any]:
    if action.nargs == 0:
        return {"type": "Flag"}
    if action.type is absolute_path and key not in _WRITTEN_PATHS:
        return {"type": "File"}
    # A converter that is not a class says in its annotations what it makes.
    made = getattr(action.type, "__annotations__", {}).get("return", action.type)
    if made in (int, float):
        return {"type": "Number", "integer": made is int}
    return {"type": "String"}
