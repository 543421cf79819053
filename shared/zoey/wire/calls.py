"""What the methods that answer gRPC calls work with: the call in hand, its errors, and checks of its arguments."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

import grpc

from zoey.errors import OptionError

MOST_TEXT_BYTES = 4 << 20
MOST_LONG_CALLS = 64  # so that streams and waits always leave threads for short calls
_long_calls = threading.BoundedSemaphore(MOST_LONG_CALLS)


class CallError(Exception):
    """Ends a call with a status of its own. Any ZoeyError ends it with INVALID_ARGUMENT."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class Call:
    """It is over once it has been answered, or its caller has given up, or its deadline has passed."""

    def __init__(self) -> None:
        self._over: concurrent.futures.Future[None] = concurrent.futures.Future()

    def end(self) -> None:
        self._over.set_result(None)

    def on_end(self, callback: Callable[[], object]) -> None:
        self._over.add_done_callback(lambda _: callback())

    def check(self, wait: float = 0) -> None:
        """Raise if it is over, or ends within `wait` seconds. Long work calls this between its steps."""
        if concurrent.futures.wait([self._over], wait).done if wait else self._over.done():
            raise CallError(grpc.StatusCode.CANCELLED, "the call was given up")


async def uninterrupted[Result](job: Coroutine[Any, Any, Result]) -> Result:
    """A job that goes on to its end, even if its caller gives up."""
    return await asyncio.shield(job)


def checked_text(text: str) -> str:
    if len(text) > MOST_TEXT_BYTES // 4 and len(text.encode()) > MOST_TEXT_BYTES:
        raise OptionError(f"text may have {MOST_TEXT_BYTES:,} bytes; send it in parts, or use a file")
    return text


def optional(request: Any, name: str) -> Any:
    return getattr(request, name) if request.HasField(name) else None


def bounded(request: Any, name: str, default: Any, least: float, most: float) -> Any:
    """An optional field of a request, or its default. It must lie from `least` to `most`."""
    value = getattr(request, name) if request.HasField(name) else default
    if not least <= value <= most:
        raise OptionError(f"{name} must be from {least:,} to {most:,}, not {value}")
    return value


@contextlib.contextmanager
def long_call() -> Iterator[None]:
    if not _long_calls.acquire(blocking=False):
        raise CallError(grpc.StatusCode.RESOURCE_EXHAUSTED, f"{MOST_LONG_CALLS} calls are already streaming or waiting")
    try:
        yield
    finally:
        _long_calls.release()
