"""The training step. Every cadence and random number in it comes from saved counters, so a resumed run is exact."""

import numpy as np

from zoey.memory.sparse import mixer
from zoey.state import State
from zoey.text.windows import WINDOW, Window

# Reading a window trains the mixer, and costs four times as much as writing it. So until the model has seen this many
# tokens it reads one window in this many. Reading every second one throughout scores about 1% better.
_READ_EVERY = ((64 * WINDOW, 1), (512 * WINDOW, 4), (4096 * WINDOW, 8), (np.inf, 16))
_SEED_STRIDE = 0x2545F4914F6CDD1D


def step(state: State, window: Window) -> float | None:
    """Learn one window. If it was read before it was written, return its loss in nats a token."""
    every = next(every for until, every in _READ_EVERY if state.tokens_seen < until)
    rate = mixer.rate(state.tokens_seen) if state.windows_seen % every == 0 else 0.0
    clock = (state.seed * _SEED_STRIDE + state.tokens_seen) % (1 << 62)
    probabilities = state.sparse.learn(window.tokens, window.start, clock, rate)
    state.tokens_seen += window.length
    state.windows_seen += 1
    return None if probabilities is None else -float(np.log(probabilities).mean())
