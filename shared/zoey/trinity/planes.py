"""Trinity's operators, for kernels, on the bit planes of `zoey.vsa`.

Her trits are the centred ones, so a vector's first plane marks its zeros and its second its +1s. Bind is the product,
and bundle the sign of the sum.
"""

import numpy as np

from zoey.arrays import U64
from zoey.native.jit import inline, u64
from zoey.native.lanes import popcount

Word = tuple[int, int]  # 64 trits: where they are 0, and where they are +1


@inline
def get(vector: U64, word: int) -> Word:
    return vector[0, u64(word)], vector[1, u64(word)]


@inline
def put(vector: U64, word: int, value: Word) -> None:
    vector[0, u64(word)], vector[1, u64(word)] = value


@inline
def _minus(a: Word) -> int:
    return ~(a[0] | a[1])


@inline
def negate(a: Word) -> Word:
    return a[0], _minus(a)


@inline
def bind(a: Word, b: Word) -> Word:
    zero = a[0] | b[0]
    return zero, ~(zero | a[1] ^ b[1])


@inline
def bundle2(a: Word, b: Word) -> Word:
    return a[0] & b[0] | a[1] & _minus(b) | _minus(a) & b[1], a[1] & ~_minus(b) | b[1] & ~_minus(a)


@inline
def _positive(a: Word, b: Word, c: Word) -> int:
    """Two are +1, or one is and none is -1."""
    return a[1] & b[1] | c[1] & (a[1] | b[1]) | (a[1] | b[1] | c[1]) & ~(_minus(a) | _minus(b) | _minus(c))


@inline
def bundle3(a: Word, b: Word, c: Word) -> Word:
    plus = _positive(a, b, c)
    return ~(plus | _positive(negate(a), negate(b), negate(c))), plus


@inline
def dot(a: Word, b: Word) -> int:
    both = ~(a[0] | b[0])
    return popcount(both) - 2 * popcount(both & (a[1] ^ b[1]))


@inline
def energy(a: Word) -> int:
    """`dot(a, a)`."""
    return popcount(~a[0])


@inline
def cosine(a: U64, b: U64) -> float:
    """Of whole vectors; 0 if either is all zeros."""
    product = first = second = 0
    for word in range(a.shape[1]):
        x, y = get(a, word), get(b, word)
        product, first, second = product + dot(x, y), first + energy(x), second + energy(y)
    return product / np.sqrt(max(first * second, 1))


@inline
def permute(vector: U64, places: int, dimensions: int, result: U64) -> None:
    """Rotate a whole vector to the right, by less than 64 places, into another."""
    words, shift, used = vector.shape[1], u64(places), u64((dimensions - 1) % 64 + 1)
    unused = ~u64(0) << u64(1) << used - u64(1)
    for plane in range(2):
        # Two shifts, since one by 64 is undefined.
        before = vector[plane, words - 2] >> u64(1) >> used - u64(1) if words > 1 else u64(0)
        carried = vector[plane, words - 1] << u64(64) - used | before  # the last 64 trits
        for word in range(words):
            result[plane, word] = vector[plane, word] << shift | carried >> u64(1) >> u64(63) - shift
            carried = vector[plane, word]
    result[0, words - 1] |= unused
    result[1, words - 1] &= ~unused
