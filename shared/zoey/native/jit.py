"""The decorators that turn a function into machine code.

Kernels run without numba's allocator: the caller passes every array, so no inner loop counts references.
"""

import functools
import os
import threading
import types
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable

from zoey.native import cache

# Casts for kernels. numba keeps NumPy's integer types apart, and mixing signed with unsigned ones is slow or wrong.
i64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
u64: Callable[[Any], int] = np.uint64  # type: ignore[assignment]

_PROCESS, _POOL = os.getpid(), threading.Lock()
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, or load from the cache. The kernel releases the GIL."""
    return _cached(function)


def entry_point[Function: Callable[..., Any]](function: Function, *arguments: object) -> Function:
    """A kernel for arguments of the same types as these. Nothing checks that, which saves a microsecond a call."""
    dispatcher: Any = function
    return cast(Function, dispatcher.compile(tuple(map(numba.typeof, arguments))))


def parallel_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """A kernel whose `prange` loops run on the keyword argument `threads`, which never changes a result.

    numba's thread pools end the process when two threads enter at once, or after a fork. Those calls run serially.
    """
    twin = types.FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ += "_parallel"  # the cache is found by name
    serial, parallel = _cached(function), _cached(twin, parallel=True)

    @functools.wraps(function)
    def call(*arguments: object, threads: int = 1) -> None:
        if threads == 1 or os.getpid() != _PROCESS or not _POOL.acquire(blocking=False):
            return serial(*arguments)
        try:
            before = numba.get_num_threads()
            numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
            parallel(*arguments)
            numba.set_num_threads(before)
        finally:
            _POOL.release()

    return call


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a helper that only kernels call, and that melts into them."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def jitable[Function: Callable[..., Any]](function: Function) -> Function:
    """Leave a function of arrays as it is, and let kernels call it on scalars."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def _cached[Function: Callable[..., Any]](function: Function, parallel: bool = False) -> Function:
    cache.attach(dispatcher := numba.njit(nogil=True, parallel=parallel, **_OPTIONS)(function), function)
    return cast(Function, dispatcher)
