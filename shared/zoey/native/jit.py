"""numba decorators, with a disk cache that notices changed callees and survives a read-only install.

Kernels run without numba's allocator: the caller passes every array, so no inner loop counts references.
"""

import contextlib
import copy
import functools
import hashlib
import logging
import os
import re
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. numba keeps NumPy's integer types apart, and mixing signed with unsigned ones is slow or wrong.
i64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
u64: Callable[[Any], int] = np.uint64  # type: ignore[assignment]

log = logging.getLogger("zoey")
_ROOT = Path(__file__).parents[2]
_PROCESS, _POOL = os.getpid(), threading.Lock()
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, or load from the cache. The kernel releases the GIL."""
    return _cached(function)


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


def inline(function: Function) -> Function:
    """Mark a helper that only kernels call, and that melts into them."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def jitable(function: Function) -> Function:
    """Leave a function of arrays as it is, and let kernels call it on scalars."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def _cached(function: Function, parallel: bool = False) -> Function:
    dispatcher = numba.njit(nogil=True, parallel=parallel, **_OPTIONS)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # numba found no folder that it can write to
        _say_once("compiling kernels for this run only, as no cache folder is writable; set NUMBA_CACHE_DIR to one")
    return cast(Function, dispatcher)


class _Cache(FunctionCache):
    """numba stamps a cached kernel with its own file alone. This stamps it with all that the file imports from zoey."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = (_stamp(Path(function.__code__.co_filename)), numba.config.BOUNDSCHECK)
        self._cache_file = IndexDataCacheFile(self._cache_path, self._impl.filename_base, stamp)
        # numba passes over a folder that it cannot write to, though an image may have its kernels there.
        installed = Path(function.__code__.co_filename).with_name("__pycache__")
        self._installed = copy.copy(self)
        self._installed._cache_file = IndexDataCacheFile(str(installed), self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first imports numba's whole compiler, which a finished kernel does not need.
        compiled = self._load_overload(signature, context)
        if compiled is None:
            with contextlib.suppress(OSError):
                compiled = self._installed._load_overload(signature, context)
        if compiled is None:
            _say_once("compiling kernels for this CPU; this takes some seconds, and later runs reuse them")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs another compilation
            super().save_overload(signature, compiled)


@functools.cache
def _stamp(path: Path) -> bytes:
    if not path.is_file():
        return b""
    source = path.read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for parent, names in re.findall(r"^from (zoey[\w.]*) import ([\w, ]*)", source, re.MULTILINE):
        for imported in (parent, *(f"{parent}.{name.split()[0]}" for name in names.split(",") if name)):
            digest.update(_stamp(_ROOT.joinpath(*imported.split(".")).with_suffix(".py")))
    return digest.digest()


@functools.cache
def _say_once(message: str) -> None:
    log.warning(message)
