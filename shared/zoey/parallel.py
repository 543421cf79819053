"""Work on several cores whose results do not depend on how many there are."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from zoey.errors import OptionError

Item = TypeVar("Item")
Result = TypeVar("Result")

# One thread reads the input and one learns, and they cannot keep more than this many others busy.
_MOST_BY_DEFAULT = 8


def thread_count(asked: int | None = None) -> int:
    if asked is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, _MOST_BY_DEFAULT)
    if asked < 1:
        raise OptionError(f"threads must be 1 or more, not {asked}")
    return asked


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map` on threads, a bounded way ahead of its consumer. If `items` fails, the earlier results still come first."""
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    failures: list[Exception] = []
    source = until_failure(items, failures)
    first = list(itertools.islice(source, 2))
    if len(first) < 2:  # starting a thread would take longer than a short text does
        yield from map(function, first)
    else:
        with ThreadPoolExecutor(threads) as pool:
            for item in itertools.chain(first, source):
                pending.append(pool.submit(function, item))
                while pending and (len(pending) > 2 * threads or pending[0].done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    if failures:
        raise failures[0]


def until_failure(items: Iterable[Item], failures: list[Exception]) -> Iterator[Item]:
    """The items, ending quietly at an error, which joins `failures`."""
    try:
        yield from items
    except Exception as error:
        failures.append(error)
