"""How much of a document repeats itself. It reads characters, so no model or language makes a text seem repetitive."""

import functools

import numpy as np

from zoey.arrays import F64, I64, U8, Tokens
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import stack
from zoey.text.codec import Tokenizer
from zoey.text.windows import HISTORY

# A phrase repeats if it came a moment ago, as in keyword spam, and a passage if it came at all. These are in letters.
LENGTHS = np.array([12, 48])
REACHES = np.array([300, 1 << 30])
_WEIGHTS = np.array([0.85, 1])  # lists and markup repeat phrases too
COLUMNS = 1 + len(LENGTHS)  # of a token's tallies: its letters, and how many of them repeat at each length

_FARTHEST = HISTORY - 256  # tokens, so that a window's history has all that counts
_WIDE, _WIDTH = 0x2E80, 3  # from this code point on, a character says as much as so many letters
_SLOT_BITS = 15  # of the table in which each length's hashes were last seen
_RING = 64  # the latest letters that are kept: a power of 2 above the longest of LENGTHS
_BASE = 0x9E3779B97F4A7C15  # of the rolling hash: 2**64 over the golden ratio
_POWERS = np.array([pow(_BASE, length, 1 << 64) for length in LENGTHS.tolist()], np.uint64)
_SEEN = np.dtype([("hash", "u8"), ("token", "i4"), ("letter", "i4")])


def tallies(tokenizer: Tokenizer, tokens: Tokens, start: int) -> I64:
    """A row for each token from `start` on."""
    result = np.zeros((len(tokens), COLUMNS), np.int64)
    _tally(tokens, tokenizer.end, *_spellings(tokenizer), np.zeros((len(LENGTHS), 1 << _SLOT_BITS), _SEEN), result)
    return result[start:]


def repetition_of(sums: I64) -> F64:
    """From 1, for a document that never repeats itself, to 100. It is 100 to the power of the share that does."""
    return 100 ** ((sums[:, 1:] * _WEIGHTS).max(axis=1) / sums[:, 0].clip(1)).clip(max=1)


@functools.lru_cache(8)
def _spellings(tokenizer: Tokenizer) -> tuple[U8, I64]:
    """All tokens' bytes in a row, and where each starts."""
    return np.frombuffer(b"".join(tokenizer.token_bytes), np.uint8), np.append(0, tokenizer.lengths.cumsum())


@kernel
def _tally(tokens: Tokens, end: int, spellings: U8, starts: I64, seen: np.ndarray, result: I64) -> None:
    ring, hashes, runs = stack((_RING,), np.uint64), stack((2,), np.uint64), stack((2,), np.int64)
    letters = first = code = missing = 0  # `first` is the document's first letter
    last = 32
    ring[:], hashes[:], runs[:] = 0, 0, 0
    for place, token in enumerate(tokens):
        if token == end:
            first, missing, last = letters, 0, 32
        for byte in spellings[starts[token] : starts[token + 1]]:
            code, missing = _decoded(code, missing, i64(byte))
            letter = max(code, 32)
            if missing or letter == 32 == last:
                continue
            last = letter
            for _ in range(_WIDTH if letter >= _WIDE else 1):
                result[place, 0], letters = result[place, 0] + 1, letters + 1
                for kind in range(len(LENGTHS)):
                    length = LENGTHS[kind]
                    hashes[kind] = (
                        hashes[kind] * u64(_BASE)
                        + u64(letter)
                        - ring[u64(letters - length & _RING - 1)] * _POWERS[kind]
                    )
                    slot = seen[kind, hashes[kind] * u64(_BASE) >> u64(64 - _SLOT_BITS)]
                    is_near = (letters - slot.letter <= REACHES[kind]) & (place - slot.token < _FARTHEST)
                    repeats = (slot.hash == hashes[kind]) & (slot.letter - length >= first) & is_near
                    # A repeat shows only at its length, and then counts the letters before that too.
                    result[place, 1 + kind] += repeats * min(letters - runs[kind], length)
                    runs[kind] = letters if repeats else runs[kind]
                    slot.hash, slot.token, slot.letter = hashes[kind], place, letters
                ring[u64(letters & _RING - 1)] = letter


@inline
def _decoded(code: int, missing: int, byte: int) -> tuple[int, int]:
    """One step of UTF-8: the code point so far, and the bytes that it lacks."""
    if byte & 0xC0 == 0x80 and missing:
        return code << 6 | byte & 0x3F, missing - 1
    missing = i64(byte >= 0xC0) + i64(byte >= 0xE0) + i64(byte >= 0xF0)
    return byte & 0x7F >> missing + (missing > 0), missing
