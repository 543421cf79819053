"""Two compact forms of trits: five to a byte for files and messages, and two bit planes for arithmetic."""

import numpy as np

from zoey.arrays import U8, U64, Trits
from zoey.errors import InputError
from zoey.native.jit import inline
from zoey.native.lanes import Lanes
from zoey.vsa.algebra import DIMENSIONS

_PLACES = np.array([1, 3, 9, 27, 81], np.uint8)
_DIGITS = np.arange(243, dtype=np.uint8)[:, None] // _PLACES % 3


def pack(trits: Trits) -> U8:
    """`(..., d)` trits as `(..., ceil(d / 5))` bytes: t0 + 3 t1 + 9 t2 + 27 t3 + 81 t4. Unused digits are 0.

    >>> pack(np.uint8([1, 2, 0, 0, 1, 2])).tolist()
    [88, 2]
    """
    return _in_rows_of(5, trits, fill=0) @ _PLACES


def check_packed(packed: U8, dimensions: int = DIMENSIONS) -> None:
    if packed.shape[-1] != -(-dimensions // 5):
        raise InputError(f"{packed.shape[-1]} bytes are not a packed vector of {dimensions} trits")
    if packed.max(initial=0) >= len(_DIGITS):
        raise InputError(f"byte {packed.max()} is not five packed trits, which end at 242")


def unpack(packed: U8, dimensions: int = DIMENSIONS) -> Trits:
    """The inverse of `pack`.

    >>> unpack(np.uint8([88, 2]), 6).tolist()
    [1, 2, 0, 0, 1, 2]
    """
    check_packed(packed, dimensions)
    digits = _DIGITS.take(packed, axis=0).reshape(*packed.shape[:-1], packed.shape[-1] * 5)
    return np.ascontiguousarray(digits[..., :dimensions])


def to_planes(trits: Trits) -> U64:
    """`(..., d)` trits as `(..., 2, ceil(d / 64))` words: the places of the ones, then of the twos.

    Trit i is bit `i % 64` of word `i // 64`. Unused places hold the neutral trit 1, so they add nothing to a dot.

    >>> [bin(int(word) % 16) for word in to_planes(np.uint8([2, 1, 0, 1])).flat]
    ['0b1010', '0b1']
    """
    rows = _in_rows_of(64, trits, fill=1)
    planes = (np.packbits(rows == trit, bitorder="little").view("<u8").reshape(rows.shape[:-1]) for trit in (1, 2))
    return np.stack(list(planes), axis=-2)


def from_planes(planes: U64, dimensions: int = DIMENSIONS) -> Trits:
    """The inverse of `to_planes`.

    >>> from_planes(to_planes(np.uint8([2, 1, 0, 1])), 4).tolist()
    [2, 1, 0, 1]
    """
    digits = np.unpackbits(planes.view(np.uint8), axis=-1, count=dimensions, bitorder="little")
    return digits[..., 0, :] + 2 * digits[..., 1, :]


# 64 trits as one word of each plane, or sixteen such vectors side by side.
Word = tuple[Lanes, Lanes]


@inline
def bind_add_word(a: Word, b: Word) -> Word:
    """`bind_add` on 64 trits."""
    differ = (a[0] | b[1]) ^ (a[1] | b[0])
    return (a[1] | b[1]) ^ differ, (a[0] | b[0]) ^ differ


@inline
def rotate_word(a: Word, places: int) -> Word:
    """`rotate` by 1 to 63 places on 64 trits."""
    return a[0] << places | a[0] >> 64 - places, a[1] << places | a[1] >> 64 - places


def _in_rows_of(width: int, trits: Trits, fill: int) -> Trits:
    padding = np.full((*trits.shape[:-1], -trits.shape[-1] % width), fill, np.uint8)
    padded = np.concatenate([trits, padding], axis=-1)
    return padded.reshape(*trits.shape[:-1], padded.shape[-1] // width, width)
