"""Learning from the replies that a model drafts for. A prompt is only their context."""

import logging
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from zoey.arrays import Tokens
from zoey.errors import ZoeyError
from zoey.organism.state import State
from zoey.organism.step import Learner
from zoey.store.permissions import OWNER_ALONE
from zoey.text.chunks import Chunk, Position
from zoey.text.soft import Soft
from zoey.text.windows import HISTORY, WINDOW, windows
lazy from zoey.drafting.drafter import Chances

log = logging.getLogger("zoey")

_SOONEST_SAVE = 1.0  # seconds after a reply
_WORK_PER_SAVE = 50  # so that saving takes a fiftieth of the time


class Pupil:
    """Learns each reply on the thread that ends it, and saves soon after on another."""

    def __init__(self, state: State, save: Callable[[], None]) -> None:
        self._state, self._save, self._lock = state, save, threading.RLock()
        state.barriers |= OWNER_ALONE  # as a run is
        self._replies: set[Reply] = set()
        self._abandoned: deque[Reply] = deque()  # by drafters that were collected, which may happen within any lock
        self._learner, self._age = Learner(state), state.tokens_seen
        self._timer: threading.Timer | None = None
        self._delay, self._saved, self._is_closed = _SOONEST_SAVE, state.tokens_seen, False

    def listen(self, drafter: object) -> Reply:
        with self._lock:
            while self._abandoned:
                self._replies.remove(reply := self._abandoned.popleft())
                reply.flush()
            self._replies.add(reply := Reply(self, self._state.tokenizer.end))
        weakref.finalize(drafter, self._abandoned.append, reply)
        return reply

    def learn(self, reply: Reply) -> None:
        state = self._state
        with self._lock, state.turns.training():
            if self._is_closed or not (chunk := reply.take()):
                return
            if state.tokens_seen != self._age:  # `train` has had a spell meanwhile
                self._learner = Learner(state)
            for window in windows([chunk], state.tokenizer.end):
                with state.turns.step:
                    self._learner.learn(window)
            self._learner.reports()
            self._age = state.tokens_seen
            if not self._timer:
                self._save_soon()

    def close(self) -> None:
        """Learn what is left, and save."""
        with self._lock:
            for reply in self._replies:
                reply.flush()
            self._is_closed, timer = True, self._timer
        if timer:
            timer.cancel()
            timer.join()
        if self._saved != self._age:
            self._save()

    def _save_soon(self) -> None:
        self._timer = threading.Timer(self._delay, self._save_aside)
        self._timer.start()

    def _save_aside(self) -> None:
        started, age = time.monotonic(), self._age
        try:
            self._save()
            self._saved = age
        except (ZoeyError, OSError) as error:
            log.error("cannot save what was learnt from drafts, and will try again: %s", error)
        with self._lock:
            self._delay, self._timer = max(_SOONEST_SAVE, _WORK_PER_SAVE * (time.monotonic() - started)), None
            if self._age != age and not self._is_closed:  # a reply ended during the save, and so set no timer
                self._save_soon()


class Reply:
    """What one drafter has accepted and the model has yet to learn, after its context."""

    def __init__(self, pupil: Pupil, end: int) -> None:
        self._pupil, self._context, self._end = pupil, np.empty(0, np.uint32), end
        self._waiting: deque[tuple[int, Chances]] = deque()

    def add(self, tokens: Tokens, alternatives: Sequence[Chances]) -> None:
        self._waiting.extend(zip(listed := tokens.tolist(), alternatives or [[]] * len(tokens), strict=True))
        if self._end in listed or len(self._waiting) >= WINDOW:
            self.flush()

    def flush(self) -> None:
        self._pupil.learn(self)

    def pass_over(self, tokens: Tokens) -> None:
        if self._waiting:
            self.flush()
        self._context = np.append(self._context, tokens[-HISTORY:])[-HISTORY:]

    def take(self) -> Chunk | None:
        if not (taken := [self._waiting.popleft() for _ in range(len(self._waiting))]):
            return None
        start, tokens = len(self._context), np.append(self._context, np.array([each for each, _ in taken], np.uint32))
        self._context = tokens[tokens != self._end][-HISTORY:]
        soft = Soft.of({start + place: chances for place, (_, chances) in enumerate(taken)})
        return Chunk(Position(tokens=start), tokens, soft=soft)
