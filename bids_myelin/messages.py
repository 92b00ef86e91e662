"""Wording that every layer's messages share."""

import logging
from collections.abc import Iterable


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join items for a message, counting those past the limit."""
    words = [str(item) for item in items]
    more = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


def count(n: int, noun: str, plural: str = "") -> str:
    """Give a number of things."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def series(items: Iterable[str]) -> str:
    """Join all items with commas and a last "and"."""
    *others, last = list(items) or [""]
    return f"{', '.join(others)} and {last}" if others else last


class WarnOnce(logging.Filter):
    """Drops a warning that has been `said`, since several steps may read one table or column."""

    def __init__(self, said: Iterable[str] = ()) -> None:
        super().__init__()
        self.said = set(said)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        is_new = record.getMessage() not in self.said
        self.said.add(record.getMessage())
        return is_new
