"""Figures that are sampled while training runs. None is saved, and none changes what is learnt."""

import asyncio
import math
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from zoey.classic.perplexity import BATCH, ResidualSoftmax
from zoey.memory import DenseMap
from zoey.text.windows import Window
from zoey.wire.link import Node
from zoey_trainer.decoders import Decoders, NoDecoder
from zoey_trainer.learning import Learning

_RATE_SECONDS, _SLOW_RATE_SECONDS = 2.0, 60.0


class Sampler:
    """Now and then: the blind score of one step, and VSA-PPL over one whole window, spread over the decoders."""

    def __init__(self, node: Node, learning: Learning, decoders: Decoders, every: float) -> None:
        self._node, self._learning, self._decoders, self._every = node, learning, decoders, every
        self._due, self._sample = time.monotonic() + every, list[tuple[DenseMap, Window]]()
        self.vsa_ppl: float | None = None
        self.tokens, self.tokens_per_second = 0, 0.0

    def on_window(self, window: Window) -> None:
        """Called before the window is learnt, so the copy of the map has not seen it."""
        if time.monotonic() >= self._due and not self._decoders.lagging:
            self._due, self._learning.learner.blind_once = math.inf, True
            memory = self._learning.state.classic.map
            self._sample.append((DenseMap(memory.heads, memory.acc, memory.tokenizer), window))

    async def run(self) -> None:
        while True:
            await self._node.until(lambda: self._sample)
            try:
                if self._decoders:
                    await asyncio.to_thread(self._measure, *self._sample[0], self._decoders.metric_room)
            except NoDecoder:
                pass
            self._sample.clear()
            self._due = time.monotonic() + self._every

    def _measure(self, memory: DenseMap, window: Window, jobs: int) -> None:
        started = time.monotonic()
        softmax = ResidualSoftmax(memory, self._decoders.metric_cleanup)
        starts = range(window.start, len(window.tokens), BATCH)
        with ThreadPoolExecutor(jobs) as pool:
            parts = list(pool.map(lambda start: softmax.probabilities(window.tokens[: start + BATCH], start), starts))
        self.tokens_per_second = window.length / (time.monotonic() - started)
        self.vsa_ppl, self.tokens = float(np.exp(-np.log(np.concatenate(parts)).mean())), self.tokens + window.length


class Pace:
    """The rate of learning over the last seconds, and where that time went."""

    def __init__(self, learning: Learning) -> None:
        self._learning = learning
        self._before = self._now()
        self.tokens_per_second = self.busy = self.waiting_for_swarm = 0.0
        self._rates = deque[float](maxlen=round(_SLOW_RATE_SECONDS / _RATE_SECONDS))

    @property
    def slow_rate(self) -> float:
        """For a live teacher, whose replies come seconds apart."""
        return sum(self._rates) / max(len(self._rates), 1)

    def tick(self) -> None:
        now = self._now()
        if now[0] - self._before[0] >= _RATE_SECONDS:
            seconds, *changes = np.subtract(now, self._before).tolist()
            self.tokens_per_second, self.busy, self.waiting_for_swarm = (change / seconds for change in changes)
            self._before = now
            self._rates.append(self.tokens_per_second)

    def _now(self) -> tuple[float, ...]:
        return time.monotonic(), self._learning.tokens_seen, self._learning.busy, self._learning.learner.waited
