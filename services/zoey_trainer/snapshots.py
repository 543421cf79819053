"""When snapshots are taken, and their way to the checkpoint service and to the decoders."""

import asyncio
import functools
import time
from collections.abc import Callable

from zoey.defaults import WORK_PER_SAVE
from zoey.organism.training import SAVE_STEPS
from zoey.settings import Settings
from zoey.wire.link import TICK, Link, Node
from zoey.wire.messages import Holdings, Serving
from zoey.wire.snapshots import send_snapshot
from zoey_trainer.gauges import Portrait
from zoey_trainer.learning import Learning, Taken


class Snapshots:
    def __init__(
        self, node: Node, settings: Settings, learning: Learning, holdings: Holdings, readers: Callable[[], list[Link]]
    ) -> None:
        self._node, self._settings, self._learning, self._readers = node, settings, learning, readers
        self.over = False  # another model is about to take this one's place
        self.holdings = holdings
        self.fault = ""  # why the last save failed
        self.saved_time: float | None = None
        self._safe_time, self._saved_step = time.monotonic(), learning.state.classic.step
        self._saved_notes = 0
        self._wanted = 0  # tokens that someone is waiting to see saved and served
        self._latest: Taken | None = None
        self._taking = asyncio.Lock()
        self._rest_until = 0.0
        self._serving: dict[Link, int] = {}

    @property
    def portrait(self) -> Portrait | None:
        return self._latest.portrait if self._latest else None

    @property
    def changed(self) -> bool:
        return self._learning.tokens_seen > self.holdings.tokens_seen or self._noted

    @property
    def _noted(self) -> bool:
        """There is news, though perhaps no new text."""
        return self._learning.notes > self._saved_notes and self._learning.tokens_seen > 0

    @property
    def served(self) -> int:
        return min([self.holdings.tokens_seen, *(self._serving.get(link, 0) for link in self._readers())])

    @property
    def is_served(self) -> bool:
        """No connected decoder still has the model that this one has replaced."""
        return all(link in self._serving for link in self._readers())

    def hurry(self) -> int:
        """Save and publish all that has been learnt, soon. Returns how much that is."""
        self._wanted = self._learning.tokens_seen
        self._node.notify()
        return self._wanted

    def tick(self) -> None:
        if not self.changed:
            self._safe_time, self.fault = time.monotonic(), ""

    def hold(self) -> str:
        """Why learning must wait for a save, if it must."""
        if self.fault:
            return f"the checkpoint failed: {self.fault}"
        if self.changed and time.monotonic() - self._safe_time > self._settings.unsaved_limit:
            return f"nothing has been saved for {self._settings.unsaved_limit:g} s; is the checkpoint service up?"
        return ""

    async def keep_saving(self, link: Link, needed: Callable[[], object]) -> None:
        """Until the store is leaving, or the link is `needed` for something else. Then all is saved."""
        while True:
            await link.until(lambda: link.leaving or needed() or self._due())
            last = link.leaving or bool(needed())
            if self.changed:
                taken = await self._fresh(at_once=last)
                started = time.monotonic()
                await send_snapshot(link, taken.file, taken.portrait.measure)
                self.holdings, self.fault = await link.receive(Holdings), ""
                self.saved_time, self._safe_time, self._saved_step = time.monotonic(), taken.time, taken.step
                self._saved_notes = taken.notes
                self._rest_until += (WORK_PER_SAVE + 1) * (self.saved_time - started)
                self._node.notify()
            if last:
                return

    async def keep_publishing(self, link: Link) -> None:
        """Send a decoder snapshot after snapshot, until another model takes this one's place."""
        try:
            taken = await self._fresh()
            while True:
                await send_snapshot(link, taken.file)
                await link.receive(Serving)
                self._serving[link] = taken.tokens_seen
                self._node.notify()
                await link.until(functools.partial(self._stale, taken))
                if self.over:
                    return
                taken = self._latest if self._latest and self._latest is not taken else await self._fresh()
        finally:
            self._serving.pop(link, None)

    def _due(self) -> bool:
        asked = self._node.stopping or self.hold() or self._noted or self._wanted > self.holdings.tokens_seen
        old = time.monotonic() - self._safe_time >= self._settings.save_every
        return self.changed and bool(asked or old or self._learning.state.classic.step - self._saved_step >= SAVE_STEPS)

    def _stale(self, taken: Taken) -> bool:
        old = time.monotonic() - taken.time >= self._settings.publish_every
        behind = self._wanted > taken.tokens_seen or (old and self._learning.tokens_seen > taken.tokens_seen)
        return behind or self.over or self._latest is not taken

    def _rested(self) -> bool:
        """Resting leaves time for learning. With nothing to learn, it would only keep a caller waiting."""
        now, learning = time.monotonic(), self._learning
        idle = not learning.turn.locked() and now - (learning.window_time or 0) > TICK
        return now >= self._rest_until or (idle and self._wanted > self.served)

    async def _fresh(self, at_once: bool = False) -> Taken:
        """A snapshot of at least all that has been learnt by now."""
        needed, notes = self._learning.tokens_seen, self._learning.notes

        def enough() -> bool:
            return self._latest is not None and self._latest.tokens_seen >= needed and self._latest.notes >= notes

        await self._node.until(lambda: at_once or enough() or self.over or self._node.stopping or self._rested())
        async with self._taking:
            if not enough():
                started = time.monotonic()
                self._latest = await self._learning.snapshot()
                self._rest_until = self._latest.time + WORK_PER_SAVE * (self._latest.time - started)
                self._node.notify()
        assert self._latest
        return self._latest
