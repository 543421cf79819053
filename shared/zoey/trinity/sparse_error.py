"""The specification's rule: one sparse error, bundled into all eleven roles. The codebook never changes."""

import numpy as np

from zoey.arrays import I32, I64, U64, Trits
from zoey.native.jit import inline, kernel, u64
from zoey.trinity.forward import CONTEXT, OUTPUT, forward, working_memory
from zoey.trinity.planes import bundle2, cosine, get, negate, put
from zoey.trinity.seeds import next_word
from zoey.vsa import from_planes

_RATES = ((11, 0.02), (7, 0.05), (4, 0.10), (1, 0.20))  # from an epoch on
_RATE_BITS = 16


class SparseError:
    """One node's learner. What it changes, and so proposes, is the roles."""

    def __init__(self, codebook: Trits, roles: Trits, random: np.random.Generator) -> None:
        self._dimensions, self._random = roles.shape[1], random.integers(1, 1 << 63, 4, np.uint64)

    @staticmethod
    def prepare(codebook: Trits, roles: Trits) -> None:
        """The specification's random start needs nothing more."""

    @staticmethod
    def rate(epoch: int, epochs: int) -> float:
        return next(rate for first, rate in _RATES if epoch >= first)

    def learn(self, codebook: U64, roles: U64, ids: I32, samples: I64, rate: float) -> tuple[Trits, float]:
        """From the given planes, its proposal after these samples, and the sum of their losses."""
        roles = roles.copy()
        loss = learn(codebook, roles, self._dimensions, ids, samples, rate, self._random, *working_memory(codebook))
        return from_planes(roles, self._dimensions), loss


@kernel
def learn(
    codebook: U64,
    roles: U64,
    dimensions: int,
    ids: I32,
    samples: I64,
    rate: float,
    random: U64,
    work: U64,
    attended: I32,
) -> float:
    loss = 0.0
    for at in samples:
        forward(codebook, roles, dimensions, ids[at - CONTEXT : at], work, attended)
        loss += 1 - cosine(work[OUTPUT], codebook[ids[at]])
        update(roles, codebook[ids[at]], work[OUTPUT], rate, random)
    return loss


@inline
def update(roles: U64, target: U64, output: U64, rate: float, random: U64) -> None:
    """The three operations: compute the error, keep each of its trits with probability `rate`, update all roles."""
    for word in range(roles.shape[2]):
        zero, plus = bundle2(get(target, word), negate(get(output, word)))
        kept = _chance(rate, random)
        for role in range(len(roles)):
            put(roles[role], word, bundle2(get(roles[role], word), (zero | ~kept, plus & kept)))


@inline
def _chance(rate: float, random: U64) -> int:
    """64 bits, each set with probability `rate`: its binary digits, from the last, each halve the way to 0 or to 1."""
    digits, bits = round(rate * (1 << _RATE_BITS)), u64(0)
    for digit in range(_RATE_BITS):
        bits = bits | next_word(random) if digits >> digit & 1 else bits & next_word(random)
    return bits if digits < 1 << _RATE_BITS else ~u64(0)
