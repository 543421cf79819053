"""Soft targets: the tokens that a teacher thought possible at places of a text, with their probabilities."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zoey.arrays import F32, I64, Tokens

MOST_ALTERNATIVES = 32  # at one place
Alternatives = Mapping[int, Sequence[tuple[int, float]]]  # by place: ids, and their probabilities


class Soft(NamedTuple):
    """An item for each alternative, in the order of their places."""

    places: I64
    tokens: Tokens
    probabilities: F32

    @classmethod
    def of(cls, alternatives: Alternatives) -> Soft:
        rows = [(place, *each) for place in sorted(alternatives) for each in alternatives[place]]
        places, tokens, probabilities = zip(*rows, strict=True) if rows else ((), (), ())
        return cls(np.array(places, np.int64), np.array(tokens, np.uint32), np.array(probabilities, np.float32))

    def between(self, start: int, end: int, shift: int = 0) -> Soft:
        """Those of some places, which are then moved on by `shift`."""
        first, last = self.places.searchsorted([start, end]) if len(self.places) else (0, 0)
        return (
            Soft(self.places[first:last] + shift, self.tokens[first:last], self.probabilities[first:last])
            if first < last
            else NONE
        )

    def then(self, later: Soft) -> Soft:
        if not len(later.places):
            return self
        return Soft(
            np.append(self.places, later.places),
            np.append(self.tokens, later.tokens),
            np.append(self.probabilities, later.probabilities),
        )

    def with_sampled(self, text: Tokens) -> Soft:
        """Where a place's own token is not among its alternatives, it counts as certain."""
        if not len(self.places):
            return self
        lacking = np.setdiff1d(self.places, self.places[self.tokens == text[self.places]])
        joined = self.then(Soft(lacking, text[lacking], np.ones(len(lacking), np.float32)))
        order = np.argsort(joined.places, kind="stable")
        return Soft(joined.places[order], joined.tokens[order], joined.probabilities[order])


NONE = Soft.of({})
