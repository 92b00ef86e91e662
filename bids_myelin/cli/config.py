"""Options from a TOML file, so that an analysis can be written down before it is run."""

import argparse
import difflib
import tomllib
from collections.abc import Sequence
from pathlib import Path

from bids_myelin.cli.arguments import absolute_path
from bids_myelin.errors import MissingInputError, UsageError

_NOT_SETTINGS = ("help", "version", "config", "bids-exec-spec")


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--config``."""
    parser.add_argument(
        "--config",
        type=absolute_path,
        metavar="FILE",
        help="a TOML file of options, such as target = 'group'; the command line overrules it",
    )


def parse_with_config(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    """Parse the command line, taking each option that it lacks from ``--config``."""
    args = parser.parse_args(argv)
    if args.config is None:
        return args
    actions = {
        flag.removeprefix("--"): action
        for action in parser._actions
        for flag in action.option_strings
        if flag.startswith("--") and flag.removeprefix("--") not in _NOT_SETTINGS
    }
    typed = {word.partition("=")[0].replace("_", "-") for word in argv}
    words: list[str] = []
    for key, value in _read(args.config).items():
        name = key.replace("_", "-").lower()
        if name not in actions:
            nearest = difflib.get_close_matches(name, actions, n=1)
            fix = f"Did you mean {nearest[0]!r}?" if nearest else "Keys are the names in --help."
            raise UsageError(f"{args.config}: {key!r} is not an option. {fix}")
        if typed.isdisjoint(actions[name].option_strings):
            words += _words(args.config, name, value, actions[name])
    positional = [str(args.bids_dir), str(args.output_dir), args.analysis_level]
    try:
        parser.parse_args([*positional, *words])
    except UsageError as error:
        raise UsageError(f"{args.config}: {error}") from None
    # Repeating --config ends the file's last list, which would otherwise take the positionals.
    return parser.parse_args([*words, f"--config={args.config}", *argv])


def _read(path: Path) -> dict[str, object]:
    if not path.is_file():
        raise MissingInputError(f"--config: {path} is not a file. Check the path.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(
            f'{path} is not UTF-8 TOML: {error}. Write lines such as target = "group".'
        ) from None


def _words(path: Path, name: str, value: object, action: argparse.Action) -> list[str]:
    """Spell one setting as the command line would, so that the same checks apply."""
    flag = f"--{name}"
    if isinstance(value, bool) and action.nargs in (0, "?"):
        return [flag] if value else []
    if action.nargs == 0:
        raise UsageError(f"{path}: {name} is {value!r}. Write true or false.")
    if isinstance(value, dict):
        value = [f"{key}={_joined(item)}" for key, item in value.items()]
    items = [str(item) for item in (value if isinstance(value, list) else [value])]
    if action.type is absolute_path:
        items = [str(path.parent / Path(item).expanduser()) for item in items]
    elif name == "derivatives":
        pairs = (item.partition("=") for item in items)
        items = [f"{kind}={path.parent / Path(folder).expanduser()}" for kind, _, folder in pairs]
    if len(items) == 1:
        return [f"{flag}={items[0]}"]
    return [flag, *items] if items else []


def _joined(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
