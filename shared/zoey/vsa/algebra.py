"""The algebra of trit hypervectors.

A hypervector is a uint8 array of trits 0, 1 and 2, whose centred values are -1, 0 and +1. Every operator works on the
last axis and broadcasts over the others, so `(n, 1000)` against `(1000,)` gives n results.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zoey.arrays import F64, I64, Trits

DIMENSIONS = 1000
NEUTRAL = 1
CRAZY = np.array([[1, 0, 0], [1, 0, 2], [2, 2, 1]], np.uint8)


def centered(a: Trits) -> NDArray[np.int8]:
    """`a - 1`.

    >>> centered(np.uint8([0, 1, 2])).tolist()
    [-1, 0, 1]
    """
    return a.astype(np.int8) - np.int8(1)


def bind(a: Trits, b: Trits) -> Trits:
    """Crazy-bind: `CRAZY[a][b]`, Malbolge's table. It has no inverse.

    >>> bind(np.uint8([0, 1, 2]), np.uint8([1, 2, 2])).tolist()
    [0, 2, 1]
    """
    return CRAZY[a, b]


def bind_add(a: Trits, b: Trits) -> Trits:
    """`(a + b) mod 3`, a commutative group.

    >>> bind_add(np.uint8([0, 1, 2]), np.uint8([1, 2, 2])).tolist()
    [1, 0, 1]
    """
    return (a + b) % 3


def unbind_add(a: Trits, b: Trits) -> Trits:
    """`(a - b) mod 3`, so that `unbind_add(bind_add(a, b), b)` is `a`.

    >>> unbind_add(np.uint8([1, 0, 1]), np.uint8([1, 2, 2])).tolist()
    [0, 1, 2]
    """
    return (a + 3 - b) % 3


def plurality(zeros: I64, ones: I64, twos: I64) -> Trits:
    """The trit with strictly the most votes, or 1 on a tie."""
    return np.uint8(NEUTRAL + ((twos > zeros) & (twos > ones)) - ((zeros > twos) & (zeros > ones)))  # type: ignore[return-value]


def bundle(vectors: ArrayLike, weights: ArrayLike = 1) -> Trits:
    """The plurality of `(n, ..., d)` vectors, each with as many votes as its weight. Ties give 1.

    >>> bundle([[0, 0, 2], [0, 1, 2], [2, 2, 1]]).tolist()
    [0, 1, 2]
    """
    stack = np.moveaxis(np.asarray(vectors), 0, -1)
    return plurality(*(((stack == trit) * np.asarray(weights)).sum(-1) for trit in range(3)))


def rotate(a: Trits, places: int = 1) -> Trits:
    """A circular shift to the right.

    >>> rotate(np.uint8([0, 1, 2])).tolist()
    [2, 0, 1]
    """
    return np.roll(a, places, axis=-1)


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
