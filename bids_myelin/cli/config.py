"""Options that are not typed: those of a TOML file, and those that an earlier analysis had."""

import argparse
import difflib
import logging
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from bids_myelin.cli import rerun
from bids_myelin.cli.arguments import absolute_path, long_flag, spell, split_path
from bids_myelin.dataset.derivatives.names import group_options_path
from bids_myelin.errors import MissingInputError, UsageError, refuse_larger

log = logging.getLogger(__name__)

_MOST_MB = 10  # the labels of the largest cohort take one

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
    """Parse the command line, taking what it lacks from ``--config``, and then from ``--rerun``."""
    args = parser.parse_args(argv)
    # Repeating an option ends the last list before it, which would otherwise take the positionals.
    if args.config:
        words = _untyped_words(parser, argv, args.config, _read(args.config))
        args = parser.parse_args(argv := [*words, f"--config={args.config}", *argv])
    if name := args.rerun:
        path = group_options_path(args.output_dir, name)
        words = _untyped_words(parser, argv, path, rerun.kept_options(args))
        log.info("The options kept from %s are: %s", name, shlex.join(words) or "none")
        args = parser.parse_args([*words, f"--name={name}", *argv])
        args.overwrite |= args.name == name
    return args


def _untyped_words(
    parser: argparse.ArgumentParser, argv: Sequence[str], path: Path, options: Mapping[str, object]
) -> list[str]:
    """Spell and check those of a file's options that the command line lacks."""
    actions = {
        flag.removeprefix("--"): action
        for action in parser._actions
        for flag in action.option_strings
        if flag.startswith("--") and flag.removeprefix("--") not in _NOT_SETTINGS
    }
    typed = {word.partition("=")[0].replace("_", "-") for word in argv}
    words: list[str] = []
    for key, value in options.items():
        name = key.replace("_", "-").lower()
        if name not in actions:
            nearest = difflib.get_close_matches(name, actions, n=1)
            fix = f"Did you mean {nearest[0]!r}?" if nearest else "Keys are the names in --help."
            raise UsageError(f"{path}: {key!r} is not an option. {fix}")
        if typed.isdisjoint(actions[name].option_strings):
            words += _words(path, name, value, actions[name])
    try:
        parser.parse_args(["in", "out", "group", *words])
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return words


def _read(path: Path) -> dict[str, object]:
    if not path.is_file():
        raise MissingInputError(f"--config: {path} is not a file. Check the path.")
    refuse_larger(path, _MOST_MB, "a file of options")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(
            f'{path} is not UTF-8 TOML: {error}. Write lines such as target = "group".'
        ) from None


def _words(path: Path, name: str, value: object, action: argparse.Action) -> list[str]:
    """Spell one setting as the command line would, so that the same checks apply."""
    if isinstance(value, bool) and action.nargs in (0, "?"):
        return [long_flag(action)] if value else []
    if action.nargs == 0:
        raise UsageError(f"{path}: {name} is {value!r}. Write true or false.")
    if isinstance(value, dict):
        value = [f"{key}={_joined(item)}" for key, item in value.items()]
    items = (split_path(action, str(v)) for v in (value if isinstance(value, list) else [value]))
    return spell(
        action, [text + (own and str(path.parent / Path(own).expanduser())) for text, own in items]
    )


def _joined(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
