"""A teacher's link. The trainer says where to start, so whatever died, every window is learnt exactly once."""

import asyncio
from collections.abc import Callable

from zoey.errors import InputError
from zoey.text.chunks import Cursor
from zoey.text.ledger import Ledger, renew
from zoey.text.plan import Plan
from zoey.text.warehouse import check_cursor
from zoey.text.windows import Window
from zoey.wire.link import Link, LinkLost
from zoey.wire.messages import Batch, FilesOffer, Hurry, Kept, Learnt, Refused, Start, WarehouseOffer
from zoey.wire.windows import unpack_window
from zoey_trainer.learning import Learning
from zoey_trainer.snapshots import Snapshots

_CREDIT = 4  # batches


class Teachers:
    def __init__(
        self, learning: Learning, snapshots: Snapshots, held: Callable[[], object], on_window: Callable[[Window], None]
    ) -> None:
        self._learning, self._snapshots, self._held, self._on_window = learning, snapshots, held, on_window
        self._taught: set[int] = set()  # the marks of the files and the ids of the warehouses that have a teacher

    async def converse(self, link: Link, offer: FilesOffer | WarehouseOffer) -> None:
        names = set(offer.marks) if isinstance(offer, FilesOffer) else {offer.id}
        await link.until(lambda: self._taught.isdisjoint(names))  # a source has one teacher at a time
        self._taught |= names
        telling = None
        try:
            async with self._learning.turn:
                start, advance, end = await asyncio.to_thread(
                    _open, self._learning.state.ledger, offer, self._learning.tokens_seen
                )
            link.send(start)
            telling = asyncio.create_task(self._tell_what_is_kept(link, offer))
            cursor = Cursor(*start.cursor) if start.cursor else None
            while True:
                if cursor is None:  # another teacher of these files will now be told to skip them
                    self._taught, names = self._taught - names, set()
                message = await link.receive(Batch, Hurry)
                if isinstance(message, Batch):
                    windows = _checked(message, cursor, end)
                    await self._learn(link, windows, advance)
                    link.send(Learnt(cursor := windows[-1].following, self._learning.tokens_seen))
                else:
                    self._snapshots.hurry()
        finally:
            self._taught -= names
            if telling:
                telling.cancel()

    async def _learn(self, link: Link, windows: list[Window], advance: Callable[[Cursor | None], None]) -> None:
        while True:
            await link.until(lambda: not self._held())
            async with self._learning.turn:
                if not self._held():
                    self._on_window(windows[0])
                    return await self._learning.learn(windows, advance)

    async def _tell_what_is_kept(self, link: Link, offer: FilesOffer | WarehouseOffer) -> None:
        def kept() -> Kept:
            holdings = self._snapshots.holdings
            covered = holdings.covered.get(offer.id, 0) if isinstance(offer, WarehouseOffer) else 0
            return Kept(holdings.tokens_seen, self._snapshots.served, covered)

        try:
            while True:
                link.send(told := kept())
                await link.until(lambda: kept() != told)
        except LinkLost:
            pass


def _open(
    ledger: Ledger, offer: FilesOffer | WarehouseOffer, tokens_seen: int
) -> tuple[Start, Callable[[Cursor | None], None], int | None]:
    """Where the source starts, how to record progress in it, and the number of its files if it has an end."""
    if isinstance(offer, FilesOffer):
        if sorted(offer.by_age) != list(range(len(offer.marks))):
            raise Refused("garbage", "by_age does not list every file once")
        plan = Plan(ledger, list(offer.marks), offer.by_age)
        return Start(plan.start, tokens_seen, _CREDIT, sorted(plan.skipped), plan.places), plan.advance, plan.end

    def advance(cursor: Cursor | None) -> None:
        assert cursor
        renew(ledger.warehouses, offer.id, cursor)

    cursor = Cursor(*ledger.warehouses.get(offer.id, (offer.first,)))
    check_cursor(cursor, offer.first, offer.end)
    return Start(cursor, tokens_seen, _CREDIT), advance, None


def _checked(batch: Batch, cursor: Cursor | None, files: int | None) -> list[Window]:
    if batch.cursor != cursor:
        raise InputError(f"the teacher went on from {batch.cursor}, but the model stands at {cursor}, which is a gap")
    windows = [unpack_window(packed) for packed in batch.windows]
    for window in windows:
        following = window.following
        within = (
            files is not None if following is None else following.file < (files or 1 << 63) and max(following) < 1 << 63
        )
        if cursor is None or not within or (following and following.file < cursor.file):
            raise Refused("garbage", "a window leads outside its source")
        cursor = following
    return windows
