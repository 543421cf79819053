"""A disk cache of kernels that no edit leaves stale, and that works in a read-only install."""

import contextlib
import copy
import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

log = logging.getLogger("zoey")
_LIBRARY = Path(__file__).parents[1]
# These have no kernels, and by the rules on imports no package with kernels uses them.
_ABOVE_KERNELS = {"__pycache__", "cli", "corpus", "integrations", "organism", "settings", "v1", "wire"}


def attach(dispatcher: Any, function: Callable[..., Any]) -> None:
    # Before it looks in the cache, numba would import every extension that is installed. Compiling still does.
    dispatcher._compilation_chain_init_hook = lambda: None
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # numba found no folder that it can write to
        _say_once("compiling kernels for this run only, as no cache folder is writable; set NUMBA_CACHE_DIR to one")


def remembered[Result](function: Callable[[Any], Result], argument: object) -> Result:
    """A result that follows from the library's source alone, kept beside the kernels. The argument must never vary."""
    try:
        file = _Cache(function)._cache_file
    except RuntimeError:
        return function(argument)
    if (result := file.load(None)) is None:
        result = function(argument)
        with contextlib.suppress(OSError):
            file.save(None, result)
    return result


class _Cache(FunctionCache):
    """numba stamps a cached kernel with its own file alone. This stamps it with the library's source too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        outside = not function.__module__.startswith("zoey.")
        stamp = (self._impl.locator.get_source_stamp() if outside else 0, _library_stamp(), numba.config.BOUNDSCHECK)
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
            _say_once("compiling the kernels that this work needs, once for this install; it can take a minute")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs another compilation
            super().save_overload(signature, compiled)


@functools.cache
def _library_stamp() -> bytes:
    """A hash of all the source that a kernel could have compiled in, however it was imported."""
    digest = hashlib.sha256()
    for folder, inner, names in os.walk(_LIBRARY):
        inner[:] = sorted(set(inner) - _ABOVE_KERNELS)
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (pathlib would double the time)
                digest.update(file.read())
    return digest.digest()


@functools.cache
def _say_once(message: str) -> None:
    log.warning(message)
