"""From chunks of tokens to the windows that are learnt or scored."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from zoey.arrays import Tokens
from zoey.text.chunks import Chunk, Position
from zoey.text.soft import NONE, Soft

WINDOW = 4096  # tokens that one step learns
HISTORY = 4096  # the most earlier tokens of a document that a model reads
BURST = 4  # tokens after a window, which are the classic organism's target
_FAR = 1 << 62  # a place beyond the end of any stream


class Alternative(NamedTuple):
    """A token that a teacher thought possible at a place in the burst."""

    place: int
    token: int
    probability: float


class Window(NamedTuple):
    """All that one step needs. `tokens[start:]` is the window; before it is the earlier text of its first document."""

    tokens: Tokens
    start: int
    burst: Tokens  # the tokens after the window, or its own last ones at the end of a source
    edge: int  # the burst follows `tokens[:edge]`
    following: Position | None  # where the source goes on, or None at its end
    alternatives: tuple[Alternative, ...] = ()  # for the classic organism
    soft: Soft = NONE  # for the sparse map, by their places in `tokens`

    @property
    def length(self) -> int:
        return len(self.tokens) - self.start


def windows(source: Iterable[Chunk], end_of_text: int, length: int = WINDOW) -> Iterator[Window]:
    """Consecutive windows, across documents. Only the last may be short, and how the chunks fall changes none."""
    buffer = _Buffer(end_of_text)
    for chunk in source:
        buffer.add(chunk)
        while buffer.waiting >= length + BURST:
            yield buffer.take(length)
    while buffer.waiting:
        yield buffer.take(min(length, buffer.waiting))


class _Buffer:
    """The next window's history, then the tokens that wait to be given."""

    def __init__(self, end_of_text: int) -> None:
        self._end_of_text = end_of_text
        self._held: Tokens = np.empty(0, np.uint32)
        self._start = 0  # where the history ends
        self._offset = 0  # the place of `_held` in the stream
        self._origins: deque[tuple[int, Position]] = deque()  # where in the stream each held chunk starts
        self._starts = np.zeros(1, np.int64)  # where in the stream the held documents start
        self._soft = NONE  # by their places in the stream
        self._learnt = 0  # tokens still to pass over

    @property
    def waiting(self) -> int:
        return len(self._held) - self._start

    def add(self, chunk: Chunk) -> None:
        self._learnt += chunk.origin.tokens
        passed = min(self._learnt, len(chunk.tokens))
        self._learnt -= passed
        # What is passed over at the start of the stream is the first window's history. Later on it is of no use.
        history, dropped = (0, passed) if self.waiting else (passed, 0)
        self._origins.append((self._offset + len(self._held), chunk.origin._replace(tokens=dropped)))
        ends = np.flatnonzero(chunk.tokens[dropped:] == self._end_of_text)
        self._starts = np.append(self._starts, ends + (self._offset + len(self._held) + 1))
        if len(chunk.soft.places):
            more = chunk.soft.between(dropped, len(chunk.tokens) + 1, self._offset + len(self._held) - dropped)
            self._soft = self._soft.between(self._offset, _FAR).then(more)
        self._held = np.concatenate([self._held, chunk.tokens[dropped:]])
        if history:
            self.take(history)

    def take(self, length: int) -> Window:
        start, end = self._start, self._start + length
        tokens, burst = self._held[:end], self._held[end : end + BURST]
        soft = self._soft.between(self._offset + start, self._offset + end, -self._offset)
        self._starts = self._starts[self._starts.searchsorted(self._offset + end, "right") - 1 :]
        spent = max(end - HISTORY, self._starts.item(0) - self._offset, 0)
        self._held, self._start, self._offset = self._held[spent:], end - spent, self._offset + spent
        while len(self._origins) > 1 and self._origins[1][0] <= self._offset:
            self._origins.popleft()
        if not len(burst):
            edge = max(end - BURST, start)
            return Window(tokens, start, tokens[edge:], edge, None, soft=soft)
        place, (file, character, dropped) = self._origins[0]
        following = Position(file, character, dropped + self._offset + self._start - place)
        return Window(tokens, start, burst, end, following, soft=soft)
