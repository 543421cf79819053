"""Ctrl-C that waits for a step to end, so that what is saved afterwards is a whole number of steps."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Self


class Interrupts:
    """Inside `with`, Python's handlers of SIGINT and SIGTERM run as usual, except that `held` delays them.

    `wind_down` is called at each signal. If it returns True, the work has been asked to finish by itself, and the
    signal's handler runs only when `with` ends.
    """

    def __init__(self, wind_down: Callable[[], bool]) -> None:
        self._wind_down = wind_down
        self._last: int | None = None
        self._handlers: dict[int, Callable[[int, FrameType | None], Any]] = {}
        self._holding = False
        self._waiting: int | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other thread is ever interrupted
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(number)):
                    self._handlers[number] = handler
                    signal.signal(number, self._arrive)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self._last is not None and error is None:
            self._handlers[self._last](self._last, None)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        number, self._waiting = self._waiting, None
        if number is not None:
            self._arrive(number, None)

    def _arrive(self, number: int, frame: FrameType | None) -> None:
        if self._wind_down():
            self._last = number
        elif self._holding:
            self._waiting = number
        else:
            self._handlers[number](number, frame)
