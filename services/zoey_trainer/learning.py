"""The model in training. One thing at a time may touch it, on a thread, while the event loop stays free."""

import asyncio
import time
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from zoey.classic import StepReport
from zoey.memory import Cleanup
from zoey.organism import formats
from zoey.organism.state import State
from zoey.organism.step import Learner
from zoey.text.windows import Window
from zoey.wire.snapshots import scratch_file
from zoey_trainer.gauges import Gauges, Portrait


class Taken(NamedTuple):
    """A snapshot."""

    file: BinaryIO
    tokens_seen: int
    notes: int
    step: int
    time: float
    portrait: Portrait


class Learning:
    def __init__(self, state: State, cleanup: Cleanup, era: int) -> None:
        self.state, self.learner = state, Learner(state, threads=2, cleanup=cleanup)
        self.gauges = Gauges(state, era)
        self.turn = asyncio.Lock()  # first come, first served, so no source starves another
        self.tokens_seen = state.tokens_seen  # as of the last whole batch
        self.notes = 0  # reasons to save that came with no text: news for the ledger, or other held-out text
        self.report: StepReport | None = None
        self.blind_score: float | None = None
        self.window_time: float | None = None
        self.busy = 0.0  # seconds spent learning

    async def learn(self, windows: list[Window], record: Callable[[], bool]) -> None:
        """The caller holds the turn. `record` tells the ledger, and says whether that alone is worth a save."""

        def learn_all() -> bool:
            for window in windows:
                self.gauges.before(window)
                self.learner.learn(window)
            return record()

        started = time.monotonic()
        if await asyncio.to_thread(learn_all) and not windows:
            self.notes += 1
        if windows:
            self.tokens_seen, self.window_time = self.state.tokens_seen, time.monotonic()
            self.busy += self.window_time - started
        self.collect()

    async def finish_batch(self) -> None:
        """Wait for the batch in hand, if there is one."""
        async with self.turn:
            pass

    def collect(self) -> None:
        """Take the figures of the classic steps that have ended. No thread may be learning."""
        for report in self.learner.reports():
            self.report, self.blind_score = (
                report,
                max(report.blind_scores) if report.blind_scores else self.blind_score,
            )

    async def snapshot(self) -> Taken:
        def write() -> tuple[BinaryIO, Portrait]:
            self.learner.settle()
            formats.write(self.state, file := scratch_file())
            file.flush()
            return file, self.gauges.portrait()

        async with self.turn:
            notes, (file, portrait) = self.notes, await asyncio.to_thread(write)
            return Taken(file, self.tokens_seen, notes, self.state.classic.step, time.monotonic(), portrait)
