"""An argument parser with BIDS App habits, and the types of its values."""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from bids_myelin.errors import UsageError


class Parser(argparse.ArgumentParser):
    """Takes underscores for hyphens in option names, and raises in place of exiting."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_known_args([_hyphenate(word) for word in args], namespace)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def _hyphenate(word: str) -> str:
    name, equals, value = word.partition("=")
    return name.replace("_", "-") + equals + value if word.startswith("--") else word


def long_flag(action: argparse.Action) -> str:
    """Give an option's usual name, such as ``--work-dir``."""
    return next(flag for flag in action.option_strings if flag.startswith("--"))


def spell(action: argparse.Action, values: Sequence[str]) -> list[str]:
    """Give the words that set an option to these values."""
    flag = long_flag(action)
    if len(values) < 2 or isinstance(action, argparse._ExtendAction):
        return [f"{flag}={value}" for value in values]  # so that one may start with a hyphen
    return [flag, *values]


def absolute_path(text: str) -> Path:
    """Make a path absolute without following links, since DataLad files are links."""
    return Path(text).expanduser().absolute()


@dataclass(frozen=True)
class _TextWithPath:
    """A type for text that ends in a path, wherever it fits a pattern whose one group is that."""

    pattern: str

    def __call__(self, text: str) -> str:
        return text


NAME_AND_PATH = _TextWithPath("[^=]*=(.+)")
NAME_OR_IMAGE = _TextWithPath(r"(.+\.[ng]ii)")


def split_path(action: argparse.Action, text: str) -> tuple[str, str]:
    """Split an option's value into its other text and its path, of which either may be empty."""
    if action.type is absolute_path:
        return "", text
    found = isinstance(action.type, _TextWithPath) and re.fullmatch(action.type.pattern, text)
    return (text[: found.start(1)], found[1]) if found else (text, "")


def at_least(minimum: int) -> Callable[[str], int]:
    """Make a type for whole numbers from `minimum` up."""

    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {minimum} up")
        return int(text)

    return whole_number
