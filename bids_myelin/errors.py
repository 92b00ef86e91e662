"""Failures that end in a message and a BIDS App exit code, not a traceback."""

from pathlib import Path

# The endings that are no AppError.
EXIT_IO_ERROR = 74
EXIT_INTERRUPTED = 130


class AppError(Exception):
    """A failure whose message names the file, the cause and the fix."""

    exit_code = 1


class InvalidBidsError(AppError):
    """The input is not a valid BIDS dataset."""

    exit_code = 16


class NothingMatchedError(AppError):
    """The participant, session or file filters leave nothing to do."""

    exit_code = 18


class UsageError(AppError, ValueError):
    """Options are unknown, out of range or at odds with each other."""

    exit_code = 64


class DataError(AppError, ValueError):
    """An input exists but cannot be used."""

    exit_code = 65


class NewerFormatError(DataError):
    """A later release wrote this file."""


class MissingInputError(AppError):
    """A file, folder or tool is absent."""

    exit_code = 66


class OutputError(AppError):
    """The output cannot be written, or would replace something that it should not."""

    exit_code = 73


class TemporaryError(AppError):
    """Try again later: another run holds the work, or the MRIQC Web API failed."""

    exit_code = 75


def refuse_newer(path: object, version: object, newest: int) -> None:
    """Refuse a file of ours whose format `version` is past the `newest` that we know."""
    if isinstance(version, int) and version > newest:
        found = f"{path} has format {version}, and this release reads up to {newest}."
        raise NewerFormatError(f"{found} Upgrade bids-myelin.")


def refuse_larger(path: Path, most_mb: int, kind: str) -> None:
    """Refuse a file that would be read whole, if it is far larger than any of its `kind`."""
    if (mb := path.stat().st_size / 10**6) > most_mb:
        raise DataError(
            f"{path} has {mb:,.0f} MB, and the limit for {kind} is {most_mb} MB. Check that it is "
            "the right file."
        )
