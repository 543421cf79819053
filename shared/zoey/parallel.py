"""Work on several cores whose results do not depend on how many there are."""

import contextlib
import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager

from zoey.errors import OptionError, whole_number

# One thread reads the input and one learns, and they cannot keep more than this many others busy.
_MOST_BY_DEFAULT = 8


def thread_count(asked: int | None = None, most: int = _MOST_BY_DEFAULT) -> int:
    if asked is None:
        cores = os.process_cpu_count() or 1
        return min(cores, most)
    if whole_number(asked, "threads") < 1:
        raise OptionError(f"threads must be 1 or more, not {asked}")
    return asked


def ordered_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    executor: Callable[[int], AbstractContextManager[Executor]] = ThreadPoolExecutor,
) -> Iterator[Result]:
    """`map` on threads, a bounded way ahead of its consumer. If `items` fails, the earlier results still come first."""
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    failures: list[BaseException] = []
    source = until_failure(items, failures)
    first = list(itertools.islice(source, 2))
    if len(first) < 2:  # starting a thread would take longer than a short text does
        yield from map(function, first)
    else:
        with executor(threads) as pool:
            for item in itertools.chain(first, source):
                pending.append(pool.submit(function, item))
                while pending and (len(pending) > 2 * threads or pending[0].done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    if failures:
        raise failures[0]


def until_failure[Item](
    items: Iterable[Item], failures: list[BaseException], kind: type[BaseException] = Exception
) -> Iterator[Item]:
    """The items, ending quietly at an error, which joins `failures`."""
    try:
        yield from items
    except GeneratorExit:
        raise
    except kind as error:
        failures.append(error)


class Gate:
    """Many threads may read at once, or one write. A reader pays for no lock unless there is a writer.

    `with gate:` reads. A thread must not begin to read again while it reads.
    """

    def __init__(self) -> None:
        self._writer, self._writing = threading.Lock(), False
        self._readers: list[None] = []  # one item each, since `append` and `pop` are atomic

    def __enter__(self) -> None:
        self._readers.append(None)
        if self._writing:
            self._readers.pop()
            with self._writer:
                self._readers.append(None)

    def __exit__(self, *_: object) -> None:
        self._readers.pop()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        with self._writer:
            self._writing = True
            try:
                while self._readers:
                    time.sleep(0.0001)
                yield
            finally:
                self._writing = False
