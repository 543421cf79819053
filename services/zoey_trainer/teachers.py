"""A teacher's link. The trainer says what it has learnt, so whatever died, every window is learnt exactly once."""

import asyncio
import functools
from collections.abc import Callable

from zoey.errors import InputError
from zoey.organism.state import State
from zoey.resuming import replay
from zoey.resuming.ledger import Change, Ledger
from zoey.text.chunks import Position
from zoey.text.codec import Tokenizer
from zoey.text.windows import Window
from zoey.wire.link import Link, LinkLost
from zoey.wire.messages import (
    Batch,
    Entries,
    FilesOffer,
    HeldOut,
    Hurry,
    Kept,
    Learnt,
    Refused,
    Start,
    WarehouseOffer,
    Writing,
)
from zoey.wire.windows import unpack_window
from zoey_trainer.learning import Learning
from zoey_trainer.snapshots import Snapshots

_CREDIT = 4  # batches
_MOST_PARTS = 32  # of one change, which is room for two entries of every file


class Teachers:
    def __init__(
        self,
        learning: Learning,
        snapshots: Snapshots,
        held: Callable[[], object],
        on_window: Callable[[Window], None],
        on_held_out: Callable[[], None],
    ) -> None:
        self._on_held_out = on_held_out
        self._learning, self._snapshots, self._held, self._on_window = learning, snapshots, held, on_window
        self._taught: set[int] = set()  # the heads of the files and the ids of the warehouses that have a teacher
        self._writing: set[Link] = set()  # the links whose live teachers are writing
        self.held_out: dict[int, HeldOut] = {}  # by warehouse

    @property
    def is_writing(self) -> bool:
        return bool(self._writing)

    async def converse(self, link: Link, offer: FilesOffer | WarehouseOffer) -> None:
        names = set(offer.heads) if isinstance(offer, FilesOffer) else {offer.warehouse.id}
        await link.until(lambda: self._taught.isdisjoint(names))  # what may be one text has one teacher at a time
        self._taught |= names
        telling, state, changes = None, self._learning.state, list[Change]()
        try:
            async with self._learning.turn:
                start = await asyncio.to_thread(_start, state, offer, self._learning.tokens_seen)
            link.send(start)
            telling = asyncio.create_task(self._tell_what_is_kept(link, offer))
            position: Position | None = Position(*start.position)
            while True:
                if position is None:  # another teacher of these files will now find them learnt
                    self._taught, names = self._taught - names, set()
                message = await link.receive(Batch, Entries, Hurry, HeldOut, Writing)
                if isinstance(message, Batch):
                    files = len(offer.heads) if isinstance(offer, FilesOffer) else None
                    windows = _checked(message, position, files, state.tokenizer)
                    position = windows[-1].following if windows else None
                    if isinstance(offer, WarehouseOffer):
                        changes = [replay.progress(offer.warehouse, position)]
                        windows = [each for each in windows if not self._is_left(offer.warehouse.id, each)]
                    elif message.change:
                        changes.append(message.change)
                    await self._learn(link, windows, functools.partial(_record, state.ledger, changes))
                    link.send(Learnt(position, self._learning.tokens_seen))
                    changes = []
                elif isinstance(message, Entries):
                    if len(changes := [*changes, message.change]) > _MOST_PARTS:
                        raise Refused("oversized", f"a change has over {_MOST_PARTS} parts")
                elif isinstance(message, HeldOut) and isinstance(offer, WarehouseOffer):
                    self.held_out[offer.warehouse.id] = message
                    self._on_held_out()
                elif isinstance(message, Writing):
                    (self._writing.add if message.busy else self._writing.discard)(link)
                else:
                    self._snapshots.hurry()
        finally:
            self._writing.discard(link)
            self._taught -= names
            if telling:
                telling.cancel()

    def _is_left(self, warehouse: int, window: Window) -> bool:
        """Whether a rollback has left this window behind. Only a replay comes to such a window."""
        gaps, end = self._snapshots.holdings.gaps, window.following or Position()
        return any(gap.warehouse == warehouse and gap.start < end <= gap.end for gap in gaps)

    async def _learn(self, link: Link, windows: list[Window], record: Callable[[], bool]) -> None:
        while True:
            await link.until(lambda: not self._held())
            async with self._learning.turn:
                if not self._held():
                    if windows:
                        self._on_window(windows[0])
                    return await self._learning.learn(windows, record)

    async def _tell_what_is_kept(self, link: Link, offer: FilesOffer | WarehouseOffer) -> None:
        def kept() -> Kept:
            holdings = self._snapshots.holdings
            covered = holdings.covered.get(offer.warehouse.id, 0) if isinstance(offer, WarehouseOffer) else 0
            return Kept(holdings.tokens_seen, self._snapshots.served, covered)

        try:
            while True:
                link.send(told := kept())
                await link.until(lambda: kept() != told)
        except LinkLost:
            pass


def _start(state: State, offer: FilesOffer | WarehouseOffer, tokens_seen: int) -> Start:
    tokenizer = state.tokenizer
    if isinstance(offer, FilesOffer):
        return Start(Position(), tokens_seen, _CREDIT, tokenizer.id, tokenizer.packed, state.ledger.saved())
    position = replay.start_in(offer.warehouse, state.ledger, tokenizer)
    return Start(position, tokens_seen, _CREDIT, tokenizer.id, tokenizer.packed)


def _record(ledger: Ledger, changes: list[Change]) -> bool:
    """Tell the ledger of a batch. Says whether that alone is worth a save."""
    return sum(map(ledger.apply, changes)) > 0


def _checked(batch: Batch, position: Position | None, files: int | None, tokenizer: Tokenizer) -> list[Window]:
    if batch.position != position:
        raise InputError(
            f"the teacher went on from {batch.position}, but the model stands at {position}, which is a gap"
        )
    if not batch.windows and files is None:
        raise Refused("garbage", "a warehouse's batch has no windows")
    windows = [unpack_window(packed, tokenizer) for packed in batch.windows]
    for window in windows:
        following = window.following
        within = (
            files is not None if following is None else following.file < (files or 1 << 63) and max(following) < 1 << 63
        )
        if position is None or not within or (following and following.file < position.file):
            raise Refused("garbage", "a window leads outside its source")
        position = following
    return windows
