"""The training step. Every cadence and random number in it comes from saved counters, so a resumed run is exact."""

import math
import time
import zlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self

import numpy as np

from zoey.classic import StepReport
from zoey.hashes import short_hash
from zoey.memory import Cleanup, CpuCleanup
from zoey.organism.state import State
from zoey.sparse import SparseMap, schedule
from zoey.sparse.map import Job
from zoey.text.windows import WINDOW, Window

# A new model learns in slices of this many tokens, or its mixers would find the map empty and learn to ignore it.
_FIRST_SLICES = 128
_SEED_STRIDE = 0x2545F4914F6CDD1D  # sets the seeds far apart on the clock from which the map's random numbers come
_REMEMBERED = 64 * WINDOW  # tokens learnt, over which the running perplexity fades
_CLASSIC_LAG = 8  # steps that may wait for their thread, which covers the time it takes to build the item memory
_PATIENCE = 0.05  # seconds since the last hand-over, after which a job does not wait for its batch to fill
_BATCH, _MIXING_LAG = 16, 8  # windows that go to the mixers' thread at once, and such batches that may wait for it


class Learner:
    """Learns windows into a state. Call `settle` before the state is saved or read; leaving `with` does so too.

    The sparse map and the classic organism never read each other, so the latter steps on a thread of its own. The
    map's swarm and its mixers learn on another.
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
        self._mixing = ThreadPoolExecutor(1) if self._aside else None
        self._jobs: deque[Future[None]] = deque()
        self._waiting: list[tuple[Job, int]] = []  # jobs, each with its lesson's `stands_for`
        self._handed_at = -math.inf
        self._threads = 1 if state.sparse else threads
        self._cleanup = cleanup or CpuCleanup(self._threads, state.tokenizer)
        self._steps: deque[Future[StepReport]] = deque()
        self._reports: deque[StepReport] = deque()
        self._loss, self._weighed = 0.0, 0
        self.blind_once = False  # the next classic step measures the blind scores too
        self.waited = 0.0  # seconds, for the classic organism
        self._spell: int | None = None  # names this spell of training, apart from any other from the same stage
        state.turns.catch_up = self._catch_up

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._state.turns.step:
            self._hand_over()
        for pool in filter(None, (self._aside, self._mixing)):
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
        self._collect_jobs(_MIXING_LAG)
        self._collect(_CLASSIC_LAG)

    def settle(self) -> None:
        """Wait for the other threads to catch up."""
        with self._state.turns.step:
            self._hand_over()
        self._collect_jobs(0)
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

    def _collect_jobs(self, lag: int) -> None:
        while self._jobs and (self._jobs[0].done() or len(self._jobs) > lag):
            self._jobs[0].result()
            self._jobs.popleft()

    def _learn_sparse(self, sparse: SparseMap, window: Window) -> None:
        state, end = self._state, self._state.tokenizer.end
        clock = (state.seed * _SEED_STRIDE + state.tokens_seen) % (1 << 62)
        length = _FIRST_SLICES if state.tokens_seen < WINDOW else window.length
        for start in range(window.start, len(window.tokens), length):
            tokens, soft = window.tokens[: start + length], window.soft.between(start, start + length)
            lesson = schedule.lesson(
                *(sparse.layout, tokens, start, end, state.tokens_seen, state.windows_seen),
                *(clock + start - window.start, bool(len(soft.places))),
            )
            self._run(sparse.learn(tokens, start, lesson, soft), lesson.stands_for)
        if job := sparse.age(
            state.tokens_seen, state.tokens_seen + window.length, clock, bool(len(window.soft.places))
        ):
            self._run(job, 0)

    def _run(self, job: Job, stands_for: int) -> None:
        self._waiting.append((job, stands_for))
        # Waking that thread for every window costs too much, but a slow teacher must not wait for a whole batch.
        if not self._mixing or len(self._waiting) >= _BATCH or time.monotonic() > self._handed_at + _PATIENCE:
            self._hand_over()

    def _hand_over(self) -> None:
        def run(jobs: list[tuple[Job, int]]) -> None:
            for job, stands_for in jobs:
                if (probabilities := job()) is not None:
                    self._weigh(-float(np.log(probabilities).mean()), len(probabilities) * stands_for)

        jobs, self._waiting, self._handed_at = self._waiting, [], time.monotonic()
        if self._mixing and jobs:
            self._jobs.append(self._mixing.submit(run, jobs))
        else:
            run(jobs)

    def _catch_up(self) -> None:
        self._hand_over()
        wait([*self._jobs.copy(), *self._steps.copy()])  # type: ignore[arg-type]

    def _weigh(self, loss: float, tokens: int) -> None:
        self._weighed = min(self._weighed + tokens, _REMEMBERED)
        self._loss += (loss - self._loss) * tokens / self._weighed
