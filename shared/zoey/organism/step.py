"""The training step. Every cadence and random number in it comes from saved counters, so a resumed run is exact."""

import math
import time
import zlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self

import numpy as np

from zoey.arrays import F32
from zoey.classic import StepReport
from zoey.hashes import short_hash
from zoey.memory import Cleanup, CpuCleanup
from zoey.organism.state import State
from zoey.sparse import SparseMap, mixer
from zoey.text.windows import WINDOW, Window

# Reading a window trains the mixers, and costs six times as much as writing it. So until the model has seen this many
# tokens it reads one window in this many.
_READ_EVERY = ((16 * WINDOW, 1), (64 * WINDOW, 4), (512 * WINDOW, 8), (math.inf, 16))
# A new model learns in slices of this many tokens, or its mixers would find the map empty and learn to ignore it.
_FIRST_SLICES = 128
_SEED_STRIDE = 0x2545F4914F6CDD1D
_REMEMBERED = 64 * WINDOW  # tokens learnt, over which the running perplexity fades
_CLASSIC_LAG = 8  # steps that may wait for their thread, which covers the time it takes to build the item memory
_PROBE_LAG = 16  # windows that may wait for the probe's thread


class Learner:
    """Learns windows into a state. Call `settle` before the state is saved or read; leaving `with` does so too.

    The sparse map and the classic organism never read each other, so the latter steps on a thread of its own. The
    probe's mixer learns on another.
    """

    def __init__(
        self,
        state: State,
        threads: int = 1,
        cleanup: Cleanup | None = None,
        blind: bool = False,
        source: int = 0,  # tells apart two spells that begin with the same window
    ) -> None:
        self._state, self._blind, self._source = state, blind, source
        self._aside = ThreadPoolExecutor(1) if state.sparse and threads > 1 else None
        self._probing = ThreadPoolExecutor(1) if self._aside else None
        self._reads: deque[Future[F32]] = deque()
        self._threads = 1 if state.sparse else threads
        self._cleanup = cleanup or CpuCleanup(self._threads, state.tokenizer)
        self._steps: deque[Future[StepReport]] = deque()
        self._reports: deque[StepReport] = deque()
        self._loss, self._weighed = 0.0, 0
        self._read_every = 1  # windows, for which each one that is read stands
        self.blind_once = False  # the next classic step measures the blind scores too
        self.waited = 0.0  # seconds, for the classic organism
        self._spell: int | None = None  # names this spell of training, apart from any other from the same stage
        state.turns.catch_up = lambda: wait([*self._reads.copy(), *self._steps.copy()])  # type: ignore[arg-type]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pool in filter(None, (self._aside, self._probing)):
            pool.shutdown()
        self._state.turns.catch_up = lambda: None
        self.settle()

    @property
    def perplexity(self) -> float | None:
        """Of recent windows, each scored before it was learnt."""
        return math.exp(self._loss) if self._weighed else None

    def learn(self, window: Window) -> None:
        state = self._state
        if not state.windows_seen:
            narrow = state.tokenizer.size <= 1 << 16  # then ids are hashed in 16 bits, as in format 1
            state.origin = zlib.crc32(window.tokens.astype("<u2" if narrow else "<u4").tobytes())
        if self._spell is None:
            self._spell = short_hash(state.tokens_seen, self._source, data=window.tokens.tobytes()) % (1 << 32)
            state.ledger.spells.append((self._spell, state.tokens_seen))
        if window.alternatives or state.windows_seen % state.swarm_every == 0:
            blind, self.blind_once = self._blind or self.blind_once, False
            arguments = window, state.tokens_seen + window.length, self._cleanup, self._threads, blind
            if self._aside:
                self._steps.append(self._aside.submit(state.classic.learn, *arguments))
            else:
                self._reports.append(state.classic.learn(*arguments))
                if not state.sparse:
                    self._weigh(math.log(self._reports[-1].ppl), window.length)
        if state.sparse:
            self._learn_sparse(state.sparse, window)
        state.tokens_seen += window.length
        state.windows_seen += 1
        state.ledger.spells[-1] = self._spell, state.tokens_seen
        self._collect_reads(_PROBE_LAG)
        self._collect(_CLASSIC_LAG)

    def settle(self) -> None:
        """Wait for the other threads to catch up."""
        self._collect_reads(0)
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

    def _collect_reads(self, lag: int) -> None:
        while self._reads and (self._reads[0].done() or len(self._reads) > lag):
            self._note(self._reads[0].result())
            self._reads.popleft()

    def _learn_sparse(self, sparse: SparseMap, window: Window) -> None:
        state = self._state
        every = self._read_every = next(every for until, every in _READ_EVERY if state.tokens_seen < until)
        rate = mixer.rate(state.tokens_seen) if state.windows_seen % every == 0 else 0.0
        clock = (state.seed * _SEED_STRIDE + state.tokens_seen) % (1 << 62)
        length = _FIRST_SLICES if state.tokens_seen < WINDOW else window.length
        for start in range(window.start, len(window.tokens), length):
            job = sparse.learn(window.tokens[: start + length], start, clock + start - window.start, rate)
            if job and self._probing:
                self._reads.append(self._probing.submit(job))
            elif job:
                self._note(job())
        sparse.age(state.tokens_seen, state.tokens_seen + window.length, clock)

    def _note(self, probabilities: F32) -> None:
        self._weigh(-float(np.log(probabilities).mean()), len(probabilities) * self._read_every)

    def _weigh(self, loss: float, tokens: int) -> None:
        self._weighed = min(self._weighed + tokens, _REMEMBERED)
        self._loss += (loss - self._loss) * tokens / self._weighed
