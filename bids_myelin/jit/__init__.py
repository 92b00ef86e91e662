"""Numba compilation, cached wherever this user can write."""

from collections.abc import Callable
from typing import Any

import numba

from bids_myelin.jit.cache import KernelCache

# Numba's type hints leave out some of its options.
_compile: Any = numba.njit


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    dispatcher = _compile(function, nogil=True, error_model="numpy")
    dispatcher._cache = KernelCache(function)
    return dispatcher


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is cached as part of them."""
    return _compile(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def inner_loop(function: Callable[..., Any]) -> Any:
    """Compile a subroutine into its callers. It may make no array, and so counts no references."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return _compile(function, error_model="numpy", forceinline=True, **options)
