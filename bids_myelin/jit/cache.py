"""Compiled kernels on disk: those that came with the program, and those that this user made.

Numba's own cache needs a folder that it can write, and serves only the very processor that filled
it. An image is read-only and runs anywhere, so it holds each kernel for whole families of them.
"""

import getpass
import hashlib
import inspect
import logging
import os
import pickle
import platform
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_path

from bids_myelin import __version__
from bids_myelin.atomic import atomic_file

log = logging.getLogger(__name__)

# Empty, unless containers/prebuild.py has filled it.
PREBUILT = Path(__file__).with_name("prebuilt")
ENDING = ".nbc"

# Numba's type hints leave out its settings and its internals.
_config: Any = numba.config
_Result: Any = CompileResult


class Target(NamedTuple):
    """A processor or a family of them, and its features, as LLVM names them."""

    cpu: str
    features: str

    def runs_on(self, host: "Target") -> bool:
        needed = {feature for feature in self.features.split(",") if feature.startswith("+")}
        return needed <= set(host.features.split(","))


_AVX2 = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse4.2,+xsave"
# The family's own tuning would leave half of each register unused in ordinary loops.
_AVX512 = f"{_AVX2},+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl,-prefer-256-bit"
# The fastest first.
FAMILIES = {
    "x86_64": (Target("x86-64-v4", _AVX512), Target("x86-64-v3", _AVX2)),
    "aarch64": (Target("generic", "+neon"),),
}.get(platform.machine(), ())


class Entry(NamedTuple):
    """A file's content: a kernel's name, the types of its arguments, and its machine code."""

    module: str
    name: str
    signature: tuple[Any, ...]
    code: tuple[Any, ...]


class KernelCache(NullCache):
    """What a kernel's dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.names = function.__module__, function.__qualname__
        self._sources = Path(inspect.getfile(function)).parent
        self._folder_name = _folder_name(self._sources)  # now, before anyone edits the sources

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        host = _target_of(target_context.codegen())
        # Only the best family, since the others pass vectors in other registers than the host.
        family = next((each for each in FAMILIES if each.runs_on(host)), host)
        path = PREBUILT / self._folder_name / self._file_name(sig, family)
        folder = None if path.exists() else _cache_folder(self._sources)
        if folder:
            path = folder / self._file_name(sig, host)
        if not path.exists():
            log.debug("Compiling %s.%s%s.", *self.names, sig)
            _say_compiling(is_kept=bool(folder))
            return None
        target_context.refresh()
        return _Result._rebuild(target_context, *pickle.loads(path.read_bytes()).code)

    def save_overload(self, sig: Any, cres: Any) -> None:
        folder = _cache_folder(self._sources)
        if folder and not cres.library.has_dynamic_globals:  # addresses in this process
            path = folder / self._file_name(sig, _target_of(cres.codegen))
            with suppress(OSError), atomic_file(path) as partial:  # a full disk only costs time
                partial.write_bytes(dumps(Entry(*self.names, sig, cres._reduce())))

    def _file_name(self, signature: Any, target: Target) -> str:
        return f"{'.'.join(self.names)}-{_digest(str((signature, target)).encode())}{ENDING}"


def say_if_uncompiled(package: str) -> None:
    """Tell the user that a subpackage's kernels are about to be compiled by another process."""
    sources = Path(__file__).parents[1].joinpath(*package.split("."))
    if not (PREBUILT / _folder_name(sources)).exists():
        folder = _cache_folder(sources)
        if not (folder and any(folder.glob(f"*{ENDING}"))):
            _say_compiling(is_kept=bool(folder))


@cache
def _say_compiling(*, is_kept: bool) -> None:
    log.info(
        "Compiling for this processor, which can take half a minute. %s",
        "The result is kept, so each part is compiled only once."
        if is_kept
        else "To keep the result for later runs, set NUMBA_CACHE_DIR to a folder of your own.",
    )


def _target_of(codegen: Any) -> Target:
    _, cpu, features = codegen.magic_tuple()
    return Target(cpu, features)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def _folder_name(sources: Path) -> str:
    """Name a folder after all that goes into the kernels of one package."""
    folders = (sources, Path(__file__).parent)
    paths = [path for each in folders for path in sorted(each.glob("*.py"))]
    # A kernel may also call the subroutines of the package around its own.
    paths += (p for p in sorted(sources.parent.glob("*.py")) if b"@inner_loop" in p.read_bytes())
    versions = (__version__, numba.__version__, sys.implementation.cache_tag, sys.platform)
    return f"numba-{_digest(b''.join([str(versions).encode(), *map(Path.read_bytes, paths)]))}"


@cache
def _cache_folder(sources: Path) -> Path | None:
    """Find a folder that this user can write."""
    name = _folder_name(sources)
    usual = (_config.CACHE_DIR, sources / "__pycache__", user_cache_path("bids-myelin"))
    for base in map(Path, filter(None, usual)):
        if _is_writable(base / name):
            return base / name
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    scratch = Path(tempfile.gettempdir(), f"bids-myelin-{user}-{name}")
    # The cache is code, so one that someone else put in a shared folder must not be run.
    return scratch if _is_writable(scratch, mode=0o700) and _is_private(scratch) else None


def _is_writable(folder: Path, mode: int = 0o777) -> bool:
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    return hasattr(os, "getuid") and status.st_uid == os.getuid() and not status.st_mode & 0o077
