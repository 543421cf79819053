"""A source's link to the trainer: send windows from where it says, as fast as its credit allows."""

import abc
import asyncio
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

from zoey.errors import InputError, OptionError, ZoeyError
from zoey.parallel import until_failure
from zoey.text import warehouse
from zoey.text.chunks import Cursor
from zoey.text.learnt.ledger import Change, Ledger
from zoey.text.learnt.plan import Plan
from zoey.text.learnt.survey import read_head
from zoey.text.listing import Listing
from zoey.text.terminal import encodable
from zoey.text.windows import Window
from zoey.v1 import control_pb2 as pb
from zoey.wire.dial import Dialer
from zoey.wire.link import Link, Node
from zoey.wire.messages import (
    BATCH_WINDOWS,
    MOST_FILES,
    Batch,
    Entries,
    FilesOffer,
    Hurry,
    Kept,
    Learnt,
    Offer,
    Start,
    WarehouseOffer,
)
from zoey.wire.windows import pack_window
from zoey_teacher.warehouse import Warehouse

log = logging.getLogger("zoey")
_PART_ENTRIES = 100_000  # of each kind in one message, at 44 bytes each


class Context(NamedTuple):
    """What a teacher's streams share."""

    node: Node
    trainer: str
    name: str
    demo: bool
    paused: Callable[[], bool]


class Sendable(NamedTuple):
    windows: list[Window]
    change: Change | None = None


class Stream(abc.ABC):
    """What the trainer has said is true only of the link on which it said it: a restarted trainer may know less."""

    def __init__(self, kind: str, context: Context) -> None:
        self._kind, self._context, self._node = kind, context, context.node
        self.dialer = Dialer(context.node, context.trainer, kind, self._converse)
        self._link: Link | None = None  # once the trainer has said where to start
        self._learnt = Learnt(None, 0)
        self.kept = Kept(0, 0, 0)
        self._credit = 0
        self.failure = ""

    @abc.abstractmethod
    def _offer(self) -> Offer: ...

    @abc.abstractmethod
    def _batches(self, start: Start) -> Iterator[Sendable]:
        """It runs on a thread, and is only asked for a batch when `_exists` says that there is one."""

    @abc.abstractmethod
    def _exists(self, cursor: Cursor | None) -> bool: ...

    @abc.abstractmethod
    def _fraction(self) -> float: ...

    @property
    def cursor(self) -> Cursor | None:
        """Up to where the trainer has learnt."""
        return Cursor(*self._learnt.cursor) if self._learnt.cursor else None

    @property
    def learnt(self) -> bool:
        return bool(self._link and self._link.alive) and not self._exists(self.cursor)

    @property
    def saved(self) -> bool:
        return self.learnt and self.kept.saved >= self._learnt.tokens_seen

    def hurry(self) -> None:
        if self._link and self._link.alive:
            self._link.tell(Hurry())

    def status(self) -> pb.Source:
        return pb.Source(
            kind=self._kind,
            connected=self.dialer.connected,
            learnt=self.learnt,
            saved=self.saved,
            fraction=1 if self.learnt else self._fraction(),
            problem=encodable(self.failure or self.dialer.problem),
            failed=bool(self.failure),
        )

    async def _converse(self, link: Link) -> None:
        link.send(self._offer())
        start = await link.receive(Start)
        self.dialer.recovered()
        self._link, self._credit = link, start.credit
        self._learnt, self.kept = Learnt(start.cursor, start.tokens_seen), Kept(0, 0, 0)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._send(link, start))
                while True:
                    self._node.notify()
                    message = await link.receive(Learnt, Kept)
                    if isinstance(message, Learnt):
                        self._learnt, self._credit = message, self._credit + 1
                        if message.cursor is None:  # the end of the files is worth a checkpoint
                            self.hurry()
                    elif isinstance(message, Kept):
                        self.kept = message
        finally:
            self._link = None

    async def _send(self, link: Link, start: Start) -> None:
        source, cursor, self.failure = self._batches(start), self.cursor, ""
        while True:
            await link.until(lambda: self._credit and self._exists(cursor) and not self._context.paused())  # noqa: B023
            try:
                batch, change = await asyncio.to_thread(next, source)
            except ZoeyError as error:
                self.failure = str(error)
                return log.error("%s: %s", self._kind, error)
            assert cursor
            *earlier, last = change.parts(_PART_ENTRIES) if change else [None]
            for part in filter(None, earlier):
                link.send(Entries(part))
            self._credit -= 1
            link.send(Batch(cursor, [pack_window(window) for window in batch], last))
            cursor = batch[-1].following if batch else None

    def _grouped(self, windows: Iterator[Window]) -> Iterator[list[Window]]:
        """Batches of what there is. The windows before an error still come first."""
        failures: list[BaseException] = []
        batch: list[Window] = []
        for window in until_failure(windows, failures, ZoeyError):
            batch.append(window)
            if len(batch) == BATCH_WINDOWS or not self._exists(window.following):
                yield batch
                batch = []
        if batch or not failures:
            yield batch
        raise failures[0]


class FileStream(Stream):
    """Making one reads the start of every file."""

    def __init__(self, context: Context, listing: Listing, threads: int, if_unsure: str) -> None:
        super().__init__("files", context)
        self._listing, self._threads, self._if_unsure, self._announced = listing, threads, if_unsure, False
        if listing.has_pipe:
            raise OptionError("a teacher cannot replay a pipe; save it to a file, or send its text with Feed")
        if len(listing.paths) > MOST_FILES:
            raise OptionError(f"a teacher takes {MOST_FILES:,} files; share them among teachers, or join them")
        self._heads = [read_head(listing, number) or place for number, place in enumerate(listing.places)]

    def _offer(self) -> Offer:
        return FilesOffer(self._context.name, self._heads, self._context.demo)

    def _batches(self, start: Start) -> Iterator[Sendable]:
        plan = Plan(self._listing, Ledger(0, start.ledger), if_unsure=self._if_unsure)
        if not self._announced:
            plan.announce()
        self._announced = True
        for batch in self._grouped(plan.windows(self._threads)):
            yield Sendable(batch, plan.advance(batch[-1].following if batch else None))

    def _exists(self, cursor: Cursor | None) -> bool:
        return cursor is not None

    def _fraction(self) -> float:
        return self._listing.fraction or 0


class WarehouseStream(Stream):
    def __init__(self, context: Context, store: Warehouse) -> None:
        super().__init__("warehouse", context)
        self._store = store

    async def served(self, record: int) -> int:
        """Wait until a checkpoint holds a record and the decoders serve it. Returns an age at which it was learnt."""
        while True:
            await self._node.until(
                lambda: self._link and self._link.alive and self.cursor and self.cursor.file > record
            )
            link, tokens_seen = self._link, self._learnt.tokens_seen
            self.hurry()
            await self._node.until(lambda: self._link is not link or self.kept.served >= tokens_seen)  # noqa: B023
            if self._link is link:
                return tokens_seen

    def _offer(self) -> Offer:
        return WarehouseOffer(
            self._context.name, self._store.id, self._store.first, self._store.end, self._context.demo
        )

    def _batches(self, start: Start) -> Iterator[Sendable]:
        return map(Sendable, self._grouped(self._windows(start)))

    def _windows(self, start: Start) -> Iterator[Window]:
        for window in warehouse.replay(self._store.folder, Cursor(*start.cursor)):
            if window is None:
                raise InputError(f"{self._store.folder} has lost its last records; restore it, or move it away")
            yield window

    def _exists(self, cursor: Cursor | None) -> bool:
        return cursor is not None and cursor.file < self._store.end

    def _fraction(self) -> float:
        return self.cursor.file / self._store.end if self.cursor and self._store.end else 0
