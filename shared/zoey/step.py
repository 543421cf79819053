"""The training step. Every cadence and random number in it comes from saved counters, so a resumed run is exact."""

import math
import time
import zlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import numpy as np

from zoey.classic import StepReport
from zoey.memory import Cleanup, CpuCleanup
from zoey.memory.sparse import SparseMap, mixer
from zoey.state import State
from zoey.text.windows import WINDOW, Window

# Reading a window trains the mixer, and costs four times as much as writing it. So until the model has seen this many
# tokens it reads one window in this many. Reading every second one throughout scores about 1% better.
_READ_EVERY = ((64 * WINDOW, 1), (512 * WINDOW, 4), (4096 * WINDOW, 8), (math.inf, 16))
_SEED_STRIDE = 0x2545F4914F6CDD1D
_REMEMBERED = 32 * WINDOW  # tokens behind the running perplexity
_CLASSIC_LAG = 8  # steps that may wait for their thread, which covers the time it takes to build the item memory


class Learner:
    """Learns windows into a state. Call `settle` before the state is saved or read; leaving `with` does so too.

    The sparse map and the classic organism never read each other, so the latter steps on a thread of its own.
    """

    def __init__(
        self,
        state: State,
        threads: int = 1,
        cleanup: Cleanup | None = None,
        blind: bool = False,
    ) -> None:
        self._state, self._blind = state, blind
        self._aside = ThreadPoolExecutor(1) if state.sparse and threads > 1 else None
        self._threads = 1 if state.sparse else threads
        self._cleanup = cleanup or CpuCleanup(self._threads)
        self._steps: deque[Future[StepReport]] = deque()
        self._reports: deque[StepReport] = deque()
        self._loss, self._weighed = 0.0, 0
        self.blind_once = False  # the next classic step measures the blind scores too
        self.waited = 0.0  # seconds, for the classic organism

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._aside:
            self._aside.shutdown()
        self.settle()

    @property
    def perplexity(self) -> float | None:
        """Of recent windows, each scored before it was learnt."""
        return math.exp(self._loss) if self._weighed else None

    def learn(self, window: Window) -> None:
        state, loss = self._state, None
        if not state.windows_seen:
            state.origin = zlib.crc32(window.tokens.tobytes())
        if window.alternatives or state.windows_seen % state.swarm_every == 0:
            blind, self.blind_once = self._blind or self.blind_once, False
            arguments = window, state.tokens_seen + window.length, self._cleanup, self._threads, blind
            if self._aside:
                self._steps.append(self._aside.submit(state.classic.learn, *arguments))
            else:
                self._reports.append(state.classic.learn(*arguments))
                loss = math.log(self._reports[-1].ppl)
        if state.sparse:
            loss = self._learn_sparse(state.sparse, window)
        state.tokens_seen += window.length
        state.windows_seen += 1
        if loss is not None:
            self._weighed = min(self._weighed + window.length, _REMEMBERED)
            self._loss += (loss - self._loss) * window.length / self._weighed
        self._collect(_CLASSIC_LAG)

    def settle(self) -> None:
        """Wait for the classic organism to catch up."""
        self._collect(0)

    def reports(self) -> list[StepReport]:
        """Those of the classic steps that have ended since the last call."""
        self._collect(len(self._steps))
        return [self._reports.popleft() for _ in range(len(self._reports))]

    def _collect(self, lag: int) -> None:
        while self._steps and (self._steps[0].done() or len(self._steps) > lag):
            started = time.monotonic()
            self._reports.append(self._steps[0].result())
            self._steps.popleft()
            self.waited += time.monotonic() - started

    def _learn_sparse(self, sparse: SparseMap, window: Window) -> float | None:
        """If the window was read before it was written, returns its loss in nats a token."""
        state = self._state
        every = next(every for until, every in _READ_EVERY if state.tokens_seen < until)
        rate = mixer.rate(state.tokens_seen) if state.windows_seen % every == 0 else 0.0
        clock = (state.classic.seed * _SEED_STRIDE + state.tokens_seen) % (1 << 62)
        probabilities = sparse.learn(window.tokens, window.start, clock, rate)
        return None if probabilities is None else -float(np.log(probabilities).mean())
