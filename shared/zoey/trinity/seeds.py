"""Random vectors as Trinity's own code draws them: Zig's xoshiro256++, seeded for a symbol from its Wyhash."""

import numpy as np
from numpy.typing import ArrayLike

from zoey.arrays import U64, Trits
from zoey.native.jit import inline, kernel, u64

FIRST_ROLE_SEED = 42
_MASK = (1 << 64) - 1
_SECRETS = 0xA0761D6478BD642F, 0xE7037ED1A0B428DB


def random_vectors(seeds: ArrayLike, dimensions: int) -> Trits:
    """One vector a seed."""
    each = np.asarray(seeds, np.uint64)
    vectors = np.empty((len(each), dimensions), np.uint8)
    _draw(each, np.empty(4, np.uint64), vectors)
    return vectors


def symbol_seed(symbol: str, order: int) -> int:
    """Wyhash of a symbol of at most 16 bytes, seeded with its number in the codebook, from 1."""
    data = symbol.encode()
    if len(data) >= 4:
        end, quarter = len(data) - 4, len(data) >> 3 << 2
        words = [int.from_bytes(data[at : at + 4], "little") for at in (0, quarter, end, end - quarter)]
        a, b = words[0] << 32 | words[1], words[2] << 32 | words[3]
    else:
        a, b = data[0] << 16 | data[len(data) >> 1] << 8 | data[-1], 0
    high, low = divmod((a ^ _SECRETS[1]) * (b ^ order ^ _mix(order ^ _SECRETS[0], _SECRETS[1])), 1 << 64)
    return _mix(low ^ _SECRETS[0] ^ len(data), high ^ _SECRETS[1])


def _mix(a: int, b: int) -> int:
    return (a * b >> 64) ^ (a * b & _MASK)


@inline
def next_word(s: U64) -> int:
    """Step a state of four words."""
    result, shifted = _rotate(s[0] + s[3], 23) + s[0], s[1] << u64(17)
    s[2] ^= s[0]
    s[3] ^= s[1]
    s[1] ^= s[2]
    s[0] ^= s[3]
    s[2] ^= shifted
    s[3] = _rotate(s[3], 45)
    return result


@inline
def _rotate(word: int, places: int) -> int:
    return word << u64(places) | word >> u64(64 - places)


@kernel
def _draw(seeds: U64, state: U64, vectors: Trits) -> None:
    for row in range(len(seeds)):
        for i in range(4):  # SplitMix64
            z = seeds[row] + u64(i + 1) * u64(0x9E3779B97F4A7C15)
            z = (z ^ z >> u64(30)) * u64(0xBF58476D1CE4E5B9)
            z = (z ^ z >> u64(27)) * u64(0x94D049BB133111EB)
            state[i] = z ^ z >> u64(31)
        for i in range(vectors.shape[1]):
            byte = u64(0)
            while not byte:  # the other 255 values divide evenly
                byte = next_word(state) & u64(255)
            vectors[row, i] = byte * u64(3) >> u64(8)
