"""Running other people's programs: under a lock, into a log, and with a clear failure."""

import errno
import fcntl
import shlex
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bids_myelin.errors import AppError, TemporaryError

_SIGNAL_OFFSET = 128  # a shell reports a child's fatal signal as 128 plus its number
_PROBE_TIMEOUT_S = 120


@contextmanager
def locked(path: Path, *, wait: bool = False) -> Iterator[IO[str]]:
    """Hold a lock, which the system frees once every process that inherited it has ended."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise TemporaryError(
                f"Another run, or a program that it left running, holds {path}. Let it end."
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK):  # Lustre may have no locks
                raise
        yield file


def run_program(
    stage: str,
    command: Sequence[str],
    *,
    environment: Mapping[str, str],
    folder: Path,
    log_file: Path,
    lock: IO[str],
    must_make: Sequence[Path],
) -> None:
    """Run a command in `folder`, appending its output to `log_file`.

    The program inherits the lock, so that if we are killed no later run works beside it.
    """
    with log_file.open("a", encoding="utf-8") as log:
        print(f"$ {shlex.join(command)}", file=log, flush=True)
        code = subprocess.call(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
        )
    advice = f"See {log_file}; running again resumes at this stage."
    if code:
        raise AppError(f"{stage} {_ending(code)}. {advice}")
    if missing := [path for path in must_make if not path.exists()]:
        raise AppError(f"{stage} reported success but did not make {missing[0]}. {advice}")


def probe(command: Sequence[object], environment: Mapping[str, str]) -> tuple[str, str]:
    """Try a quick command; return how it failed (empty if it did not) and what it printed."""
    try:
        finished = subprocess.run(
            [str(word) for word in command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=_PROBE_TIMEOUT_S,
        )
    except OSError as error:
        return f"cannot be started ({error.strerror})", ""
    except subprocess.TimeoutExpired:
        return f"gave no answer in {_PROBE_TIMEOUT_S} seconds", ""
    if not finished.returncode:
        return "", finished.stdout
    said = " ".join(finished.stdout.split())[:300]
    return _ending(finished.returncode) + f" ({said})" * bool(said), finished.stdout


def _ending(code: int) -> str:
    number = -code if code < 0 else code - _SIGNAL_OFFSET
    if number not in set(signal.Signals):
        return f"failed with exit code {code}"
    hint = ", often a sign of too little memory" * (number == signal.SIGKILL)
    name = signal.Signals(number).name
    return f"was ended by signal {number} ({name}, exit code {_SIGNAL_OFFSET + number}){hint}"
