"""Log lines and errors, in which the library's names for settings become the options' flags."""

import argparse
import logging
import re

from bids_myelin.cli.arguments import long_flag

# Such as `folds`, `cv="loo"`, `models=("net", "ridge")` or `learning_curve=False`.
_SETTING = re.compile(r"`(\w+)(?:=([^`]+))?`")
_WORD = re.compile(r"""["']([^"']*)["']|([^\s,()\[\]]+)""")


class FlagFormatter(logging.Formatter):
    """Writes each setting in backticks as it is typed on this parser's command line."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        super().__init__("%(levelname)s: %(message)s")
        self._actions = {action.dest: action for action in parser._actions if action.option_strings}

    def format(self, record: logging.LogRecord) -> str:
        return _SETTING.sub(self._as_typed, super().format(record))

    def _as_typed(self, setting: re.Match[str]) -> str:
        name, value = setting.groups(default="")
        if name not in self._actions:
            return setting[0]
        action = self._actions[name]
        flag = long_flag(action)
        if action.nargs == 0:
            return flag
        return " ".join([flag, *(quoted or bare for quoted, bare in _WORD.findall(value))])
