"""Numba compilation, cached wherever this user can write."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.types import unliteral

from bids_myelin.jit.cache import KernelCache

# Numba's type hints leave out some of its options.
_compile: Any = numba.njit


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    dispatcher = _compile(function, nogil=True, error_model="numpy")
    dispatcher._cache = KernelCache(function)
    return dispatcher


def subroutine(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only kernels call. It is cached as part of them."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    dispatcher = _compile(function, error_model="numpy", **options)
    # Numba would compile it afresh for each constant that it is given.
    find = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: find(tuple(map(unliteral, given)), named)
    return dispatcher


def inner_loop(function: Callable[..., Any]) -> Any:
    """Compile a subroutine into its callers. It may make no array, and so counts no references."""
    return subroutine(function, forceinline=True, _nrt=False)


def unordered_sum(function: Callable[..., Any]) -> Any:
    """Compile a subroutine that may add in any order, and so adds many terms at a time."""
    return subroutine(function, fastmath={"reassoc"})


def outer_loop(function: Callable[..., Any]) -> Any:
    """Paste a subroutine that calls a large one into its callers.

    Compiled alone, it would have LLVM optimise all that it calls once more.
    """
    return subroutine(function, inline="always")
