"""How well the model that answers is doing. Nothing here changes what is learnt."""

import math
import time
from collections import deque
from typing import NamedTuple

import numpy as np

from zoey.hashes import short_hash
from zoey.organism.model import Organism
from zoey.organism.state import State
from zoey.sparse.swarm.agents import Program
from zoey.store.runs import Age
from zoey.text.windows import Window
from zoey.wire.messages import Measure

_REST = 0.1  # seconds between the windows that are tried. So a slow teacher's all are, and a quick one loses little.
_REMEMBERED = 32  # such windows
_TOKENS = 1024  # of each such window that are scored
_PLACES = 32  # in each at which her likeliest token is compared with the teacher's
_SAMPLE_PROMPT, _SAMPLE_TOKENS = 16, 32


class Portrait(NamedTuple):
    """What Status shows of the model as it was at a snapshot."""

    fullness: float
    programs: list[Program]
    prompt: str
    completion: str
    measure: Measure | None


class Gauges:
    """Its methods may be called only between two steps."""

    def __init__(self, state: State, era: int) -> None:
        self._state, self._model, self._era, self._due = state, Organism._of(state), era, 0.0
        self._losses, self._agreements = (deque[tuple[float, int]](maxlen=_REMEMBERED) for _ in range(2))
        self._latest: Window | None = None
        self.perplexity: float | None = None
        self.agreement: float | None = None
        self.held_out: list[str] = []

    def before(self, window: Window) -> None:
        """Try the model on a window that it is about to learn."""
        self._latest = window
        if time.monotonic() < self._due:
            return
        assert self._state.sparse
        chances = self._state.sparse.probabilities(window.tokens[: window.start + _TOKENS], window.start)
        self.perplexity = math.exp(_mean(self._losses, -float(np.log(chances).sum()), len(chances)))
        if len(window.soft.places):
            self.agreement = _mean(self._agreements, *self._agreed(window))
        self._due = time.monotonic() + _REST

    def _agreed(self, window: Window) -> tuple[int, int]:
        soft, context, done, agreed = window.soft, self._model.context(), 0, 0
        places = (places := np.unique(soft.places))[:: -(-len(places) // _PLACES)]
        for place in places.tolist():
            context, done, listed = context.step(window.tokens[done:place]), place, soft.places == place
            agreed += context.distribution().argmax() == soft.tokens[listed][soft.probabilities[listed].argmax()]
        return int(agreed), len(places)

    def portrait(self) -> Portrait:
        state, model, window, texts, measure = self._state, self._model, self._latest, self.held_out, None
        assert state.sparse
        if texts:
            scored = model.eval(texts, threads=1)
            age = Age(self._era, state.tokens_seen)
            measure = Measure(age, scored.perplexity, short_hash(texts), scored.tokens, time.time())
        prompt = state.tokenizer.decode(
            model.context(window.tokens[: window.edge] if window else "").tokens[-_SAMPLE_PROMPT:]
        )
        return Portrait(
            np.count_nonzero(state.sparse.cells) / len(state.sparse.cells),
            state.sparse.swarm.programs() if state.sparse.swarm else [],
            *(prompt, model.generate(prompt, max_tokens=_SAMPLE_TOKENS).text if state.tokens_seen else ""),
            measure,
        )


def _mean(recent: deque[tuple[float, int]], total: float, count: int) -> float:
    recent.append((total, count))
    return sum(each for each, _ in recent) / sum(each for _, each in recent)
