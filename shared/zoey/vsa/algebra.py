"""The algebra of trit hypervectors.

A hypervector is a uint8 array of trits 0, 1 and 2, whose centred values are -1, 0 and +1. Every operator works on the
last axis and broadcasts over the others, so `(n, 1000)` against `(1000,)` gives n results.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zoey.arrays import F64, I16, I32, I64, Trits
from zoey.errors import InputError
from zoey.native.jit import inline, jitable, kernel

DIMENSIONS = 1000
NEUTRAL = 1
_THREE = np.uint8(3)
_trits: Callable[[Any], Trits] = np.uint8  # type: ignore[assignment]
CRAZY = ((1, 0, 0), (1, 0, 2), (2, 2, 1))
# The table in one word, two bits an entry: a shift runs on vectors, where a look-up does not.
_CRAZY_BITS = np.uint32(sum(CRAZY[a][b] << 6 * a + 2 * b for a in range(3) for b in range(3)))


def as_vector(a: ArrayLike) -> Trits:
    """Check a vector that comes from outside: kernels trust its length."""
    vector = np.asarray(a)
    if vector.shape != (DIMENSIONS,) or vector.min() < 0 or vector.max() > 2:
        raise InputError(f"expected {DIMENSIONS} trits, each 0, 1 or 2; got an array of shape {vector.shape}")
    return vector.astype(np.uint8)


def centered(a: Trits) -> NDArray[np.int8]:
    """`a - 1`.

    >>> centered(np.uint8([0, 1, 2])).tolist()
    [-1, 0, 1]
    """
    return a.astype(np.int8) - np.int8(1)


@jitable
def bind(a: Trits, b: Trits) -> Trits:
    """Crazy-bind: `CRAZY[a][b]`, Malbolge's table. It has no inverse.

    >>> bind(np.uint8([0, 1, 2]), np.uint8([1, 2, 2])).tolist()
    [0, 2, 1]
    """
    return _trits(_CRAZY_BITS >> 6 * a + 2 * b & 3)


@jitable
def _wrapped(sums: Trits) -> Trits:
    """`sums % 3` below 6, without a division, which would take most of the time."""
    return _trits(sums - _THREE * (sums >= _THREE))


@jitable
def bind_add(a: Trits, b: Trits) -> Trits:
    """`(a + b) mod 3`, a commutative group.

    >>> bind_add(np.uint8([0, 1, 2]), np.uint8([1, 2, 2])).tolist()
    [1, 0, 1]
    """
    return _wrapped(_trits(a + b))


@jitable
def unbind_add(a: Trits, b: Trits) -> Trits:
    """`(a - b) mod 3`, so that `unbind_add(bind_add(a, b), b)` is `a`.

    >>> unbind_add(np.uint8([1, 0, 1]), np.uint8([1, 2, 2])).tolist()
    [0, 1, 2]
    """
    return _wrapped(_trits(a + 3 - b))


def bundle(vectors: ArrayLike, weights: ArrayLike = 1) -> Trits:
    """The plurality of `(n, ..., d)` vectors, each with as many votes as its whole-number weight. Ties give 1.

    >>> bundle([[0, 0, 2], [0, 1, 2], [2, 2, 1]]).tolist()
    [0, 1, 2]
    """
    stack = np.ascontiguousarray(vectors, np.uint8)
    each = np.broadcast_to(weights, len(stack)).astype(np.int32, casting="same_kind")
    result = np.empty((math.prod(stack.shape[1:-1]), stack.shape[-1]), np.uint8)
    _bundle(stack.reshape(len(stack), *result.shape), each, np.empty((3, stack.shape[-1]), np.int32), result)
    return result.reshape(stack.shape[1:])


@jitable
def plurality(zeros: Any, ones: Any, twos: Any) -> Trits:
    """The trit with strictly the most votes, or 1 on a tie."""
    return _trits(_trits(NEUTRAL) + ((twos > zeros) & (twos > ones)) - ((zeros > twos) & (zeros > ones)))


@inline
def vote(votes: I16 | I32, vector: Trits, weight: int) -> None:
    """Add a vector to a `(3, d)` tally."""
    for trit in range(3):
        row = votes[trit]
        for i in range(len(vector)):
            row[i] += weight if vector[i] == trit else 0


@kernel
def _bundle(vectors: Trits, weights: I32, votes: I32, result: Trits) -> None:
    for row in range(len(result)):
        votes.fill(0)
        for voter in range(len(vectors)):
            vote(votes, vectors[voter, row], weights[voter])
        for i in range(result.shape[1]):
            result[row, i] = plurality(votes[0, i], votes[1, i], votes[2, i])


def rotate(a: Trits, places: int = 1) -> Trits:
    """A circular shift to the right.

    >>> rotate(np.uint8([0, 1, 2])).tolist()
    [2, 0, 1]
    """
    return np.roll(a, places, axis=-1)


@jitable
def saturating_add(a: Trits, b: Trits) -> Trits:
    """The sum of the centred trits, clamped to a trit."""
    return np.minimum(np.maximum(a + b, 1), 3) - 1


def sti_fold(previous: Trits, new: Trits) -> Trits:
    """Rotate `previous` by one, add the centred trits of `new`, and clamp.

    >>> sti_fold(np.uint8([0, 1, 2]), np.uint8([2, 2, 0])).tolist()
    [2, 1, 0]
    """
    return saturating_add(rotate(previous), new)


def similarity(a: Trits, b: Trits) -> F64:
    """The fraction of equal trits. Random vectors give about 1/3.

    >>> float(similarity(np.uint8([0, 1, 2, 2]), np.uint8([0, 1, 2, 0])))
    0.75
    """
    return np.mean(a == b, axis=-1)


def dot(a: Trits, b: Trits) -> I64:
    """The sum of the centred products. Random vectors of 1000 trits give 0 with a deviation of 21.

    >>> int(dot(np.uint8([0, 1, 2, 2]), np.uint8([0, 1, 2, 0])))
    1
    """
    return np.sum(centered(a) * centered(b), axis=-1, dtype=np.int64)
