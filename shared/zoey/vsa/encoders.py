"""Frozen encoders: a number becomes a hypervector through a fixed generator, with nothing learnt or stored.

The state starts at `number * mul + add` (mod 2^64). Each step of Knuth's generator gives its top two bits as a trit,
and a 3 is skipped. Every saved model depends on these constants.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from zoey.arrays import U64, Trits
from zoey.native.jit import kernel, u64
from zoey.vsa.algebra import DIMENSIONS, bundle


class Salt(NamedTuple):
    mul: int
    add: int


TOKEN = Salt(0x9E3779B97F4A7C15, 0x6C62272E07BB0142)
POSITION = Salt(0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
# The specification leaves these three open. They are the fractions of the roots of 2, 3, 5, 7, 11 and 13, made odd.
ROLE = Salt(0x6A09E667F3BCC909, 0xBB67AE8584CAA73B)
SURFACE_BYTE = Salt(0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1)
SURFACE_BIGRAM = Salt(0x510E527FADE682D1, 0x9B05688C2B3E6C1F)

_KNUTH = Salt(6364136223846793005, 1442695040888963407)
# One to four steps of the generator, each as a single multiplication, so that none waits for the one before.
_LEAPS = 4
_LEAP_MUL = np.array([_KNUTH.mul ** (leap + 1) % 2**64 for leap in range(_LEAPS)], np.uint64)
_LEAP_ADD = np.array(
    [_KNUTH.add * sum(_KNUTH.mul**n for n in range(leap + 1)) % 2**64 for leap in range(_LEAPS)], np.uint64
)


def encode_token(ids: ArrayLike, dimensions: int = DIMENSIONS) -> Trits:
    """The vectors of token ids, with shape `(*ids.shape, dimensions)`. A shorter vector is a prefix of a longer one.

    >>> encode_token([15496, 995]).shape
    (2, 1000)
    """
    return _encode(ids, TOKEN, dimensions)


def encode_position(positions: ArrayLike, dimensions: int = DIMENSIONS) -> Trits:
    """The vectors of positions in the endless stream. Position i is unrelated to token i.

    >>> from zoey.vsa import dot
    >>> bool(abs(dot(encode_position(5), encode_token(5))) < 70)
    True
    """
    return _encode(positions, POSITION, dimensions)


def encode_role(roles: ArrayLike, dimensions: int = DIMENSIONS) -> Trits:
    """The vectors that keep one head's keys apart from another's.

    >>> encode_role([0, 1]).shape
    (2, 1000)
    """
    return _encode(roles, ROLE, dimensions)


def encode_surface(text: str | bytes) -> Trits:
    """Spelling: the bundle of a text's UTF-8 bytes and their overlapping pairs.

    >>> from zoey.vsa import dot
    >>> running, walking, blue = map(encode_surface, ["running", "walking", "blue"])
    >>> bool(dot(running, walking) > dot(running, blue) + 60)
    True
    """
    data = np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8).astype(np.uint64)
    pairs = data[:-1] * 256 + data[1:]
    return bundle(np.concatenate([_encode(data, SURFACE_BYTE, DIMENSIONS), _encode(pairs, SURFACE_BIGRAM, DIMENSIONS)]))


def _encode(numbers: ArrayLike, salt: Salt, dimensions: int) -> Trits:
    values = np.asarray(numbers, np.uint64)
    trits = np.empty(values.size * dimensions + _LEAPS, np.uint8)
    _generate(values.ravel() * np.uint64(salt.mul) + np.uint64(salt.add), dimensions, trits)
    return trits[:-_LEAPS].reshape(*values.shape, dimensions)


@kernel
def _generate(states: U64, dimensions: int, trits: Trits) -> None:
    """A vector may run a few trits over; the next one overwrites them."""
    for row in range(len(states)):
        state, filled = states[row], u64(row * dimensions)
        while filled < u64((row + 1) * dimensions):
            for leap in range(_LEAPS):
                stepped = state * _LEAP_MUL[leap] + _LEAP_ADD[leap]
                trit = stepped >> u64(62)
                trits[filled] = trit  # a 3 is overwritten too, which spares a branch that cannot be predicted
                filled += u64(trit != u64(3))
            state = stepped
