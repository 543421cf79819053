"""A disk cache of kernels that notices changed callees, and survives a read-only install."""

import contextlib
import copy
import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

log = logging.getLogger("zoey")
_ROOT = Path(__file__).parents[2]


def attach(dispatcher: Any, function: Callable[..., Any]) -> None:
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # numba found no folder that it can write to
        _say_once("compiling kernels for this run only, as no cache folder is writable; set NUMBA_CACHE_DIR to one")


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
            _say_once("compiling the kernels that this work needs, once for this install; it can take 20 seconds")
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
    for parent, names in re.findall(r"^from (zoey[\w.]*) import (\([^)]*|.*)", source, re.MULTILINE):
        base = _ROOT.joinpath(*parent.split("."))
        for name in re.findall(r"(?:^|[(,])\s*(\w+)", names):
            module, package = base / f"{name}.py", base / "__init__.py"
            digest.update(_stamp(base.with_suffix(".py")) or _stamp(module) or _stamp(package))
    return digest.digest()


@functools.cache
def _say_once(message: str) -> None:
    log.warning(message)
