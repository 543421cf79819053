"""A place in a document, for decoders that step token by token."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from zoey.arrays import F64, Tokens
from zoey.organism.state import State
from zoey.text.history import History
from zoey.text.windows import HISTORY

_INTEGERS = {int, np.int32, np.int64, np.uint16, np.uint32}  # which take a quick way past the tokenizer's check


class Context:
    """It never changes, so any number of beams can share it.

    Two of one model are equal if they must predict alike: without the probe, if their last 130 ids are the same.
    """

    __slots__ = ("_history", "_probe", "_state")

    def __init__(self, state: State, history: History, probe: bool) -> None:
        self._state, self._history, self._probe = state, history, probe

    @property
    def tokens(self) -> Tokens:
        """The document's last 4096 ids."""
        return self._history.tokens

    @property
    def probe(self) -> bool:
        return self._probe

    def step(self, tokens: ArrayLike) -> Context:
        """The context after one id, or several. End-of-text starts a new document."""
        tokenizer, history = self._state.tokenizer, self._history
        if type(tokens) in _INTEGERS and 0 <= tokens < tokenizer.size and tokens != tokenizer.end:  # type: ignore[operator]
            return Context(self._state, history.then(tokens), self._probe)  # type: ignore[arg-type]
        ids = tokenizer.checked(tokens, single=True)
        if len(ends := np.flatnonzero(ids == tokenizer.end)):
            history, ids = History(reader=object()), ids[ends[-1] + 1 :]
        return Context(self._state, history.extended(ids), self._probe)

    def distribution(self) -> F64:
        """Every token's probability of coming next."""
        return self._state.predictor.distribution(self._history, self._probe)

    def probability(self, token: int) -> float:
        """One token's, which is quicker."""
        state = self._state
        if not (type(token) in _INTEGERS and 0 <= token < state.tokenizer.size):
            token = state.tokenizer.checked([token])[0]
        return (state.sparse or state.predictor).probability(self._history, int(token), self._probe)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and self._state is other._state and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return Context, (self._state, History.of(self.tokens, object()), self._probe)

    def __deepcopy__(self, _: object) -> Context:
        return self

    def _key(self) -> tuple[bool, bytes]:
        return self._probe, self._history.last(HISTORY if self._probe else self._state.predictor.reach)
