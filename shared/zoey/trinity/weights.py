"""What a Trinity model is: symbols, a vector for each, and eleven roles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from zoey.arrays import I32, U64, Trits
from zoey.errors import OptionError
from zoey.trinity import forward
from zoey.trinity.forward import CONTEXT, ROLES
from zoey.trinity.seeds import FIRST_ROLE_SEED, random_vectors, symbol_seed
from zoey.vsa import to_planes

DIMENSION_RANGE = range(32, forward.MOST_DIMENSIONS + 1)
MOST_SYMBOLS = 0xFFFF


class Score(NamedTuple):
    """Loss and perplexity are over the known symbols. An unknown one counts against top1."""

    characters: int
    unknown: int
    loss: float  # 1 - cosine
    perplexity: float
    top1: float


@dataclass(frozen=True)
class Weights:
    """Trits are stored as in `zoey.vsa`: 0, 1 and 2 for -1, 0 and +1."""

    symbols: tuple[str, ...]
    codebook: Trits
    roles: Trits

    @classmethod
    def new(cls, dimensions: int) -> Weights:
        if dimensions not in DIMENSION_RANGE:
            raise OptionError(
                f"dimensions must be from {DIMENSION_RANGE[0]} to {DIMENSION_RANGE[-1]}, not {dimensions}"
            )
        roles = random_vectors(FIRST_ROLE_SEED + np.arange(len(ROLES)), dimensions)
        return cls((), np.empty((0, dimensions), np.uint8), roles)

    @property
    def dimensions(self) -> int:
        return self.roles.shape[1]

    def extended(self, symbols: Iterable[str]) -> Weights:
        """A copy that also has these symbols, as far as there is room."""
        known = tuple(dict.fromkeys([*self.symbols, *symbols]))[:MOST_SYMBOLS]
        seeds = [symbol_seed(symbol, order) for order, symbol in enumerate(known, 1) if order > len(self.symbols)]
        codebook = np.concatenate([self.codebook, random_vectors(seeds, self.dimensions)])
        return replace(self, symbols=known, codebook=codebook, roles=self.roles.copy())

    def planes(self) -> tuple[U64, U64]:
        """The codebook, with a vector of zeros after it for unknown symbols, and the roles."""
        both = to_planes(np.concatenate([self.codebook, np.ones((1, self.dimensions), np.uint8), self.roles]))
        return both[: -len(ROLES)], both[-len(ROLES) :]

    def ids(self, text: str) -> I32:
        """A context of unknown symbols, then the text's."""
        table = np.full(0x110000, len(self.symbols), np.int32)
        for number, symbol in enumerate(self.symbols):
            if len(symbol) == 1:
                table[ord(symbol)] = number
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        return np.concatenate([np.full(CONTEXT, len(self.symbols), np.int32), table[points]])

    def score(self, ids: I32) -> Score:
        """Of all ids after the first context. With no known symbol among them, loss and perplexity are chance's."""
        codebook, roles = self.planes()
        memory, count = forward.working_memory(codebook), len(ids) - CONTEXT
        loss, nats, hits, unknown = forward.measure(
            codebook, roles, self.dimensions, ids, *memory, np.empty(len(self.symbols))
        )
        if not (known := count - unknown):
            return Score(count, unknown, 1.0, float(len(self.symbols)), 0.0)
        return Score(count, unknown, loss / known, float(np.exp(nats / known)), hits / count)
