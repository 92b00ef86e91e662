"""Errors and log lines, in which the options' flags become Python's arguments."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path

from bids_myelin.api.arguments import options
from bids_myelin.errors import AppError
from bids_myelin.messages import WarnOnce

# A flag, and the next word or quotation, which may be its value.
_FLAG = re.compile(r"(?:argument )?(?<![\w-])(--[a-z][a-z0-9-]*)( '[^']*'| \S*[^\s,;:.)])?")
# A message that offers a flag in these words goes on to give its value.
_OFFERS = re.compile(r"\b([Aa]dd|as in|or|[Uu]se|give) $")
_PROSE = (" or", " and", " to", " for", " with", " in")


@contextmanager
def in_python_words(staged: Path | None = None, said: Iterable[str] = ()) -> Iterator[None]:
    """Reword what the block raises and logs, and drop the warnings that were `said` before.

    `staged` holds the arguments that became files.
    """

    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            reworded = copy(record)
            reworded.msg, reworded.args = reword(record.getMessage(), staged), None
            logging.getLogger().handle(reworded)

    logger = logging.getLogger("bids_myelin")
    handler, level, propagated = (
        Forwarder(logger.getEffectiveLevel()),
        logger.level,
        logger.propagate,
    )
    handler.addFilter(WarnOnce(said))
    # The results keep the warnings, even for a user who has silenced the log.
    logger.setLevel(min(handler.level, logging.WARNING))
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    except AppError as error:
        error.args = (reword(str(error), staged),)
        raise
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagated


def reword(text: str, staged: Path | None = None) -> str:
    """Write a message's flags as arguments, and name a staged file after its argument.

    >>> reword("Choose another --name, or add --site none. Leave out --no-prediction.")
    "Choose another `name`, or add `site='none'`. Leave out `prediction=False`."
    """
    if staged:
        folder = re.escape(str(staged))
        text = re.sub(rf"{folder}\S*?[/\\]([\w-]+)\.(tsv|json)", r"`\1`", text)
        text = re.sub(rf"{folder}[\w/\\-]*", "this study", text)
    return _FLAG.sub(_as_argument, text.removesuffix(" See bids-myelin --help."))


def _as_argument(found: re.Match[str]) -> str:
    flag, after = found[1], found[2] or ""
    action = next((each for each in options().values() if flag in each.option_strings), None)
    if action is None:
        return found[0]
    if action.nargs == 0:
        return f"`{action.dest}={action.const}`{after}"
    if action.dest == "measure_names":
        return f"`features`{after}"
    value = after.strip().strip("'")
    is_offered = _OFFERS.search(found.string[: found.start()]) and after not in ("", *_PROSE)
    if value.isupper() and value == action.metavar:
        return f"`{action.dest}`"
    if is_offered or "=" in value or value in ("none", *(action.choices or ())):
        return f"`{action.dest}={value!r}`"
    return f"`{action.dest}`{after}"
