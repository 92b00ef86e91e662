"""Writes that happen whole or not at all."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write, which replaces `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name keeps its ending, from which nibabel and matplotlib take the format.
    partial = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text."""
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: object) -> None:
    """Write strict JSON, in which a missing number is None and never NaN."""
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")
