"""A source's link to the trainer: send windows from where it says, as fast as its credit allows."""

import abc
import asyncio
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from zoey.errors import InputError, OptionError, ZoeyError
from zoey.inputs import warehouse
from zoey.inputs.listing import Listing
from zoey.parallel import until_failure
from zoey.resuming.ledger import Change, Ledger
from zoey.resuming.resumer import Resumer
from zoey.resuming.survey import read_head
from zoey.text.chunks import Position
from zoey.text.codec import Tokenizer
from zoey.text.terminal import encodable
from zoey.text.tokenizer import carried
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
    Message,
    Offer,
    Refused,
    Start,
    Undone,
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
        self.tokenizer: Tokenizer | None = None  # the model's, once the trainer has sent it

    @abc.abstractmethod
    def _offer(self) -> Offer: ...

    @abc.abstractmethod
    def _batches(self, start: Start, tokenizer: Tokenizer) -> Iterator[Sendable]:
        """It runs on a thread, and is only asked for a batch when `_exists` says that there is one."""

    @abc.abstractmethod
    def _exists(self, position: Position | None) -> bool: ...

    @abc.abstractmethod
    def _fraction(self) -> float: ...

    @property
    def position(self) -> Position | None:
        """Up to where the trainer has learnt."""
        return Position(*self._learnt.position) if self._learnt.position else None

    @property
    def learnt(self) -> bool:
        return bool(self._link and self._link.alive) and not self._exists(self.position)

    @property
    def tokens_seen(self) -> int:
        """The model's, when it last learnt from this source."""
        return self._learnt.tokens_seen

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

    def _news(self) -> list[Message]:
        """What the trainer is told at the start, and whenever it changes."""
        return []

    async def _keep_telling(self, link: Link) -> None:
        told: list[Message] = []
        while True:
            for message in (news := self._news()):
                if message not in told:
                    link.send(message)
            told = news
            await link.until(lambda: self._news() != told)  # noqa: B023

    async def _converse(self, link: Link) -> None:
        link.send(self._offer())
        start = await link.receive(Start)
        self.tokenizer = tokenizer = await asyncio.to_thread(self._adopt, start)
        self.dialer.recovered()
        self._link, self._credit = link, start.credit
        self._learnt, self.kept = Learnt(start.position, start.tokens_seen), Kept(0, 0, 0)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_telling(link))
                tasks.create_task(self._send(link, start, tokenizer))
                while True:
                    self._node.notify()
                    message = await link.receive(Learnt, Kept)
                    if isinstance(message, Learnt):
                        self._learnt, self._credit = message, self._credit + 1
                        if message.position is None:  # the end of the files is worth a checkpoint
                            self.hurry()
                    elif isinstance(message, Kept):
                        self.kept = message
        finally:
            self._link, self.kept = None, msgspec.structs.replace(self.kept, covered=0)

    def _adopt(self, start: Start) -> Tokenizer:
        try:
            return carried(start.tokenizer, start.packed_tokenizer)
        except ValueError as error:
            raise Refused("garbage", f"the model cannot be taught: {error}") from None

    async def _send(self, link: Link, start: Start, tokenizer: Tokenizer) -> None:
        source, position, self.failure = self._batches(start, tokenizer), self.position, ""
        while True:
            await link.until(lambda: self._credit and self._exists(position) and not self._context.paused())  # noqa: B023
            try:
                batch, change = await asyncio.to_thread(next, source)
            except ZoeyError as error:
                self.failure = str(error)
                return log.error("%s: %s", self._kind, error)
            assert position
            *earlier, last = change.parts(_PART_ENTRIES) if change else [None]
            for part in filter(None, earlier):
                link.send(Entries(part))
            self._credit -= 1
            link.send(Batch(position, [pack_window(window) for window in batch], last))
            position = batch[-1].following if batch else None

    def _grouped(self, windows: Iterator[Window]) -> Iterator[list[Window]]:
        """Batches, cut short where the source ends for now. The windows before an error still come first.

        Nobody asks for more after a source's last batch, so only a failure leads to the final line.
        """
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

    def __init__(self, context: Context, listing: Listing, threads: int, if_unsure: str, announced: bool) -> None:
        super().__init__("files", context)
        self._listing, self._threads, self._if_unsure, self._announced = listing, threads, if_unsure, announced
        if listing.has_pipe:
            raise OptionError("a teacher cannot replay a pipe; save it to a file, or send its text with Feed")
        if len(listing.paths) > MOST_FILES:
            raise OptionError(f"a teacher takes {MOST_FILES:,} files; share them among teachers, or join them")
        self._heads = [read_head(listing, number) or place for number, place in enumerate(listing.places)]
        self.identity = listing.identity(None)

    def _offer(self) -> Offer:
        return FilesOffer(self._context.name, self._heads, self._context.demo, self.identity)

    def _batches(self, start: Start, tokenizer: Tokenizer) -> Iterator[Sendable]:
        resumer = Resumer(self._listing, Ledger(0, start.ledger), tokenizer, if_unsure=self._if_unsure)
        if not self._announced:
            resumer.announce()
        self._announced = True
        for batch in self._grouped(resumer.windows(self._threads)):
            yield Sendable(batch, resumer.advance(batch[-1].following if batch else None))

    def _exists(self, position: Position | None) -> bool:
        return position is not None

    def _fraction(self) -> float:
        return self._listing.fraction or 0


class WarehouseStream(Stream):
    def __init__(self, context: Context, store: Warehouse, news: Callable[[], list[Message]]) -> None:
        super().__init__("warehouse", context)
        self._store, self._its_news = store, news
        self._verdict = ""

    async def forget(self, records: list[int]) -> str:
        """One call at a time. Returns why it was declined, if it was."""
        await self._node.until(lambda: self._store.forgetting in ([], records))
        if not self._store.forgetting:
            await asyncio.to_thread(self._store.intend_to_forget, records)
            if self.dialer.link:
                self.dialer.link.end("a text is to be forgotten")
        await self._node.until(lambda: not self._store.forgetting)
        return self._verdict

    async def _converse(self, link: Link) -> None:
        """While a text is to be forgotten, the warehouse offers nothing else."""
        if not (records := self._store.forgetting):
            return await super()._converse(link)
        link.send(WarehouseOffer(self._context.name, self._store.extent, self._context.demo, records))
        self._verdict = (await link.receive(Undone)).problem
        self.dialer.recovered()
        if not self._verdict:
            await asyncio.to_thread(self._store.erase)
        await asyncio.to_thread(self._store.intend_to_forget, [])
        log.warning("record %s is %s", records[0], f"not forgotten: {self._verdict}" if self._verdict else "forgotten")

    async def served(self, record: int, at_least: int = 0) -> int:
        """Wait until a checkpoint holds a record and the decoders serve it. Returns an age at which it was learnt."""
        while True:
            await self._node.until(
                lambda: (
                    self.learnt or (self._link and self._link.alive and self.position and self.position.file > record)
                )
            )
            link, tokens_seen = self._link, max(self._learnt.tokens_seen, at_least)
            self.hurry()
            await self._node.until(lambda: self._link is not link or self.kept.served >= tokens_seen)  # noqa: B023
            if self._link is link:
                return tokens_seen

    def _news(self) -> list[Message]:
        return self._its_news()

    def _offer(self) -> Offer:
        return WarehouseOffer(self._context.name, self._store.extent, self._context.demo)

    def _adopt(self, start: Start) -> Tokenizer:
        tokenizer = super()._adopt(start)
        self._store.name_tokenizer(tokenizer.id)
        return tokenizer

    def _batches(self, start: Start, tokenizer: Tokenizer) -> Iterator[Sendable]:
        return map(Sendable, self._grouped(self._windows(start, tokenizer)))

    def _windows(self, start: Start, tokenizer: Tokenizer) -> Iterator[Window]:
        for window in warehouse.replay(self._store.folder, Position(*start.position), tokenizer):
            if window is None:
                raise InputError(f"{self._store.folder} has lost its last records; restore it, or move it away")
            yield window

    def _exists(self, position: Position | None) -> bool:
        return position is not None and position.file < self._store.filled

    def _fraction(self) -> float:
        return self.position.file / self._store.end if self.position and self._store.end else 0
