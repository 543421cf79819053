"""A place in a document, for decoders that step token by token."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from zoey.arrays import F64, Tokens, read_only
from zoey.organism.state import State
from zoey.text.tokenizer import END_OF_TEXT, as_tokens
from zoey.text.windows import HISTORY


@dataclass(frozen=True, eq=False)
class Context:
    """It holds the document's last 4096 ids, and never changes, so any number of beams can share it."""

    _state: State
    _tokens: Tokens
    probe: bool

    @property
    def tokens(self) -> Tokens:
        return read_only(self._tokens)

    def step(self, tokens: ArrayLike) -> "Context":
        """The context after one id, or several. End-of-text starts a new document."""
        joined = np.concatenate([self._tokens, as_tokens(tokens, single=True)])[-HISTORY:]
        start = int(np.flatnonzero(joined == END_OF_TEXT).max(initial=-1)) + 1
        return Context(self._state, joined[start:].copy(), self.probe)

    def distribution(self) -> F64:
        """All 50,257 tokens' probabilities of coming next."""
        return self._state.predictor.distribution(self._tokens, self.probe)

    def probability(self, token: int) -> float:
        """One token's, which is quicker."""
        tokens = np.concatenate([self._tokens, as_tokens([token])])
        return float(self._state.predictor.probabilities(tokens, len(self._tokens), self.probe)[0])

    def __deepcopy__(self, _: object) -> "Context":
        return self
