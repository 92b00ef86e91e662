"""Clear failures for image files that are absent, unfetched, empty or damaged."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np

from bids_myelin.errors import DataError, MissingInputError


class DamageError(Exception):
    """Raised inside `reading`, with the cause, where our own check finds the content wrong."""


_DAMAGE = (DamageError, BadZipFile, ParseError, zlib.error)
# These parsers meet bad bytes with almost any built-in error, so where it arose must decide.
_PARSERS = ("nibabel.", "gzip", "numpy.lib._npyio_impl", "numpy.lib.npyio")
_ANNEX_POINTER = b"/annex/objects/"
_MOST_VOXELS = 500_000_000  # a whole head at 0.33 mm, which takes 2 GB


def require_content(path: Path) -> None:
    """Refuse a file that is absent or empty, or whose content DataLad has not fetched.

    Parameters
    ----------
    path : Path
        A file that is about to be read.

    Raises
    ------
    MissingInputError
        If it is absent or not fetched.
    DataError
        If it is empty.
    """
    unfetched = MissingInputError(
        f"{path} points to content that is not here. Fetch it with `datalad get`, and in a "
        "container mount the whole dataset, .git included."
    )
    if not path.is_file():
        raise unfetched if path.is_symlink() else MissingInputError(f"{path} does not exist.")
    with path.open("rb") as file:
        start = file.read(len(_ANNEX_POINTER))
    if start == _ANNEX_POINTER:
        raise unfetched
    if not start:
        raise DataError(f"{path} is empty. Copy or make it again.")


def require_possible_mesh(points: np.ndarray, triangles: np.ndarray) -> None:
    """Inside `reading`, refuse coordinates that are no numbers, and corners that are no vertex."""
    is_vertex = (triangles >= 0) & (triangles < len(points))
    if not (np.isfinite(points).all() and is_vertex.all()):
        raise DamageError("it has impossible coordinates or triangles")


def require_possible_size(path: Path, shape: Sequence[int]) -> None:
    """Refuse an image by its header, since a small zipped file can fill any memory."""
    if (n_voxels := math.prod(map(int, shape))) > _MOST_VOXELS:
        raise DataError(
            f"{path} has {n_voxels:,} voxels by its header, and the limit is {_MOST_VOXELS:,}. "
            "Crop it to the head, or convert it again if that size is wrong."
        )


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a failure to read a file into a message.

    The file is blamed for a `DamageError`, and for what goes wrong inside a library's parser.
    Any other error is a bug of ours, or the machine's, and passes.

    Parameters
    ----------
    path : Path
        The file that the block reads.
    kind : str
        What it should be, such as NIfTI.

    Raises
    ------
    DataError
        If the block cannot make sense of the file.
    """
    require_content(path)
    try:
        yield
    except PermissionError:
        raise
    except MemoryError:
        raise DataError(
            f"There is not enough memory to read {path}. Give the run more. If the file is small, "
            "its header is damaged, so copy or make it again."
        ) from None
    except Exception as error:
        if not (isinstance(error, _DAMAGE) or _arose_in_parser(error)):
            raise
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{path} is truncated, damaged or not a {kind} file ({cause}). Copy or make it again."
        ) from error


def _arose_in_parser(error: Exception) -> bool:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return any(module.startswith(_PARSERS) for module in modules)
