"""An argument parser with BIDS App habits, and the types of its values."""

import argparse
from collections.abc import Callable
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


def absolute_path(text: str) -> Path:
    """Make a path absolute without following links, since DataLad files are links."""
    return Path(text).expanduser().absolute()


def at_least(minimum: int) -> Callable[[str], int]:
    """Make a type for whole numbers from `minimum` up."""

    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {minimum} up")
        return int(text)

    return whole_number
