"""One large file on all cores. Threads could share the scoring, but not Python's work on each record.

So this process only cuts the file into blocks and writes what comes back. Forks of it read, judge and format the
blocks, with the very reader, job and writers that it would use itself.
"""

import contextlib
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from dataclasses import dataclass
from typing import Any, NamedTuple
lazy import multiprocessing
lazy from concurrent.futures import ProcessPoolExecutor

from zoey.corpus.jobs import Job, Tally
from zoey.corpus.writers import Writer
from zoey.errors import InputError, ZoeyError
from zoey.inputs.documents import Document, Reader
from zoey.parallel import ordered_map, thread_count

_LEAST = 1 << 19  # bytes of a file for each process
_MOST_BY_DEFAULT = 16  # processes


class _Done(NamedTuple):
    outputs: list[Any]  # for each writer
    tallies: Sequence[Tally]
    taken: int  # documents
    bad: list[InputError]


@dataclass
class _Work:
    job: Job
    reader: Reader
    writers: Sequence[Writer]
    skips_bad: bool

    def in_fork(self, block: Any) -> _Done | None:
        """None if it fails. The first process then does it again, and so writes all that comes before the error."""
        job, reader, bad = self.job, self.reader, list[InputError]()

        def on_bad(error: InputError, document: Document) -> list[Document]:
            if not self.skips_bad:
                raise error
            bad.append(error)
            return [document] * (len(self.writers) > 1)

        reader.task, reader.dealer.taken, job.judge.threads = reader.task._replace(on_bad=on_bad), 0, 1
        for tally in job.tallies:
            tally.clear()
        with contextlib.suppress(ZoeyError):
            for writer in self.writers:
                writer.detach()
            job.write(reader.read_block(block), *self.writers)
            return _Done([writer.detached() for writer in self.writers], job.tallies, reader.dealer.taken, bad)
        return None

    def take(self, block: Any, done: _Done | None) -> None:
        if not done:
            return self.job.write(self.reader.read_block(block), *self.writers)
        for error in done.bad:
            self.reader.task.on_bad(error, Document([""], self.reader))
        self.reader.dealer.taken += done.taken
        for tally, more in zip(self.job.tallies, done.tallies, strict=True):
            tally.join(more)
        for writer, output in zip(self.writers, done.outputs, strict=True):
            writer.attach(output)


def processes(job: Job, reader: Reader, writers: Sequence[Writer]) -> int:
    """How many are worth starting."""
    if not (reader.has_blocks and reader.dealer.shards == 1 and all(each.can_detach for each in writers)):
        return 1
    most, size = thread_count(job.judge.threads, _MOST_BY_DEFAULT), reader.content.source.size
    return most if size is None else max(min(most, size // _LEAST), 1)


def write(job: Job, reader: Reader, writers: Sequence[Writer], skips_bad: bool) -> None:
    """All of a reader's documents."""
    sent = deque[Any]()

    def sending(block: Any) -> Any:
        sent.append(block)
        return block

    if (count := processes(job, reader, writers)) > 1:
        work = _Work(job, reader, writers, skips_bad)
        with reader.task.guarded():
            blocks = reader.blocks()
            for block in blocks:  # which loads all that the forks need, and finds what only the whole file can lack
                work.take(block, None)
                if not reader.fields.unseen:
                    break
            _FORKED[:] = [work]
            for done in ordered_map(_in_fork, map(sending, blocks), count, _forks):
                work.take(sent.popleft(), done)
    job.write(reader.documents(), *writers)


_FORKED: list[_Work] = []  # a fork finds it here, since none of it could be pickled


def _in_fork(block: Any) -> _Done | None:
    return _FORKED[0].in_fork(block)


@contextlib.contextmanager
def _forks(count: int) -> Iterator[Executor]:
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin_fork)
    try:
        yield pool
    except BrokenExecutor:
        raise ZoeyError("one of the processes was killed, perhaps for lack of memory; try fewer --threads") from None
    finally:
        pool.kill_workers()  # they hold nothing, and an interrupted run should not wait for their blocks


def _begin_fork() -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()
