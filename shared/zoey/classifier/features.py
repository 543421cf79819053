"""A text's features: its words, their pairs, and its runs of characters, each once, as hashes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoey.arrays import U8, U32
from zoey.inputs.labels import LONGEST_TEXT
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import stack
from zoey.text.normalizing import normalized

RUNS = (2, 3, 4)  # characters
FAMILIES = ("words", "pairs", *(f"runs of {length}" for length in RUNS))
WORDS, PAIRS = range(2)

_END, _SPACE = 0, ord(" ")
_ODD = np.uint64(0x9E3779B97F4A7C15)
_IS_MARK = np.array([not chr(code).isalnum() for code in range(128)])  # a word of its own


class Features(NamedTuple):
    hashes: U32
    families: U8
    owners: U32  # the number of each one's text, or of its word between spaces


def as_read(text: str) -> str:
    """The part of a text that counts, without NULs, which end the texts of a batch."""
    return text[:LONGEST_TEXT].replace("\0", " ")


def features_of(texts: Sequence[str], by_word: bool = False) -> Features:
    """Neither case, whitespace nor the form of accents counts."""
    joined = normalized("\0".join(map(as_read, texts)) + "\0").lower()
    codes = np.frombuffer(bytearray(joined.encode("utf-32-le", "surrogatepass")), np.uint32)
    room = len(FAMILIES) * (len(codes) + len(texts))
    found = Features(np.empty(room, np.uint32), np.empty(room, np.uint8), np.empty(room, np.uint32))
    longest = int(np.diff(np.flatnonzero(codes == _END), prepend=-1).max())
    count = _extract(codes, by_word, np.empty(_slots(longest), np.uint32), found)
    return Features(found.hashes[:count], found.families[:count], found.owners[:count])


@kernel
def _slots(length: int) -> int:
    """Of the set that holds one text's features."""
    slots = 64
    while slots < 2 * len(FAMILIES) * (length + 1):
        slots *= 2
    return slots


@kernel
def _extract(codes: U32, by_word: bool, scratch: U32, found: Features) -> int:
    count, owner, start = 0, 0, 0
    for end in range(len(codes)):
        if codes[end] == _END:
            seen = scratch[: _slots(end - start)]
            seen[:] = 0
            count = _of_text(codes[start:end], owner, by_word, seen, found, count)
            owner, start = owner + 1, end + 1
    return count


@inline
def _of_text(codes: U32, owner: int, by_word: bool, seen: U32, found: Features, count: int) -> int:
    """It is read with one space before it and one after."""
    runs, word, last_word, last = stack((8,), np.uint64), u64(0), u64(0), _SPACE  # `runs[n]` has the last n characters
    runs[:] = 0
    runs[1] = _mixed(u64(0), _SPACE)
    for place in range(len(codes) + 1):
        code = i64(codes[place]) if place < len(codes) else _SPACE
        if code == _SPACE == last:
            continue
        if word and (_is_mark(code) or _is_mark(last)):
            count = _add(word, WORDS, owner, seen, found, count)
            count = _add(_mixed(last_word, word), PAIRS, owner, seen, found, count)
            word, last_word = u64(0), word
        word = u64(0) if code == _SPACE else _mixed(word, code)
        for length in range(RUNS[-1], 0, -1):
            runs[length] = _mixed(runs[length - 1], code)
        for family, length in enumerate(RUNS, PAIRS + 1):
            count = _add(runs[length], family, owner, seen, found, count)
        owner, last = owner + (by_word and code == _SPACE), code
    return count


@inline
def _is_mark(code: int) -> bool:
    return code < len(_IS_MARK) and _IS_MARK[code]


@inline
def _mixed(before: int, more: int) -> int:
    return ((before ^ before >> u64(29)) + u64(more) + u64(1)) * u64(_ODD)


@inline
def _add(value: int, family: int, owner: int, seen: U32, found: Features, count: int) -> int:
    hashed, mask = _mixed(value, family) >> u64(32) | u64(1), u64(len(seen) - 1)
    slot = hashed >> u64(1) & mask
    while seen[slot] != 0 and seen[slot] != hashed:
        slot = slot + u64(1) & mask
    is_new, seen[slot] = seen[slot] == 0, hashed
    found.hashes[u64(count)], found.families[u64(count)], found.owners[u64(count)] = hashed, family, owner
    return count + is_new
