"""A cache of words' tokens in front of tiktoken, which takes five times as long over a word as looking it up does.

A word here ends where GPT-2 must end a token whatever surrounds it: before a space or a newline that follows anything
but whitespace, and at the end of a run of ASCII letters. What is not in the cache goes to tiktoken, so the ids are its
own.
"""

import functools
import os
import threading

import numpy as np

from zoey.arrays import I32, U8, U16, U64, Tokens, aligned_zeros
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import LANES, Lanes, bits, load, load_word, lowest_bit, prefetch, store
from zoey.text import tokenizer
from zoey.text.tokenizer import BOUNDARY, END_OF_TEXT

_SHORTEST = 1 << 12  # characters that are worth the cache's own costs
_END = b"\xff"  # stands for BOUNDARY, as no UTF-8 holds it
_END_BYTE = _END[0]
_LEAD = 2  # bytes before the text, so that every byte has two to look back at

# An entry fills a cache line: a word of up to 32 bytes, up to 15 tokens, and the two lengths.
_SLOT_BITS, _KEY_WORDS, _LONGEST = 17, 4, 32
_ENTRY, _TOKENS, _LENGTHS = 32, 16, 31  # in 16-bit items
_MASKS = (np.tri(_LONGEST + 1, _LONGEST, -1, np.uint8) * 255).view("<u8")
_CUT, _SLOT, _MISSED, _HOLE = range(4)  # rows of scratch
_AHEAD = 12


def encode(text: str) -> Tokens:
    """`tokenizer.encode`, but quicker."""
    return tokenizer.encode_piece(text) if len(text) < _SHORTEST else tokenizer.encode(text, encode_piece)


def encode_piece(text: str) -> Tokens:
    """`tokenizer.encode_piece`, but quicker."""
    if len(text) < _SHORTEST:
        return tokenizer.encode_piece(text)
    try:
        encoded = text.encode().replace(BOUNDARY.encode(), _END)
    except UnicodeEncodeError:
        return tokenizer.encode_piece(text)
    data, size = np.frombuffer(bytearray(b"\0" * _LEAD + encoded + b"\0" * _LONGEST), np.uint8), len(encoded) + LANES
    scratch, known, unknown = (
        np.empty((4, size + _AHEAD), np.int32),
        np.empty(size, np.uint16),
        np.empty(2 * size, np.uint8),
    )
    cache, lock = _cache()
    words = _split(data, scratch)
    with lock:
        misses, length = _look_up(cache, cache.view(np.uint64), data, words, scratch, known, unknown)
    new = tokenizer.encode_piece(unknown[:length].tobytes().replace(_END, BOUNDARY.encode()).decode())
    result = np.empty(scratch[_HOLE, misses] + len(new) - misses, np.uint16)
    with lock:
        _fill_in(cache, cache.view(np.uint64), data, misses, scratch, known, new, result)
    return result


@functools.cache
def _cache() -> tuple[U16, threading.Lock]:
    return aligned_zeros(_ENTRY << _SLOT_BITS, "<u2"), threading.Lock()


os.register_at_fork(after_in_child=_cache.cache_clear)  # another thread may have held the lock


@kernel
def _split(data: U8, scratch: I32) -> int:
    """Find where each word starts and where it would lie in the cache, and return how many there are."""
    cuts, count, end = scratch[_CUT], 1, len(data) - _LONGEST
    cuts[0] = _LEAD
    for start in range(_LEAD + 1, end, LANES):
        byte, last, second = load(data, start), load(data, start - 1), load(data, start - 2)
        # Every whitespace character beyond ASCII has one of these as its last byte but one.
        maybe_space = (last > 127) & ((second == 0xC2) | (second == 0x9A) | (second >> 1 == 0x40))
        found = bits((last > 32) & ((byte == 32) | (byte == 10))) & ~bits(maybe_space)
        found |= bits(_is_letter(last) & (byte < 128)) & ~bits(_is_letter(byte))
        found = (found | bits((byte == _END_BYTE) | (last == _END_BYTE))) & (1 << min(end - start, LANES)) - 1
        while found:
            cuts[u64(count)], count, found = start + lowest_bit(found), count + 1, found & found - 1
    cuts[count] = end
    for word in range(count):
        mixed = u64(0)
        for index in range(_KEY_WORDS):
            mixed = (mixed ^ mixed >> u64(29) ^ _key(data, cuts, word, index)) * u64(0x9E3779B97F4A7C15)
        scratch[_SLOT, word] = (mixed >> u64(64 - _SLOT_BITS)) * u64(_ENTRY)
    return count


@kernel
def _look_up(cache: U16, keys: U64, data: U8, words: int, scratch: I32, known: U16, unknown: U8) -> tuple[int, int]:
    """Give the known words' tokens and the other words' text. Returns the number of those, and the text's length."""
    cuts, count, misses, length = scratch[_CUT], 0, 0, 0
    for word in range(words):
        prefetch(cache, scratch[_SLOT, u64(word + _AHEAD)])
        entry, start, end = i64(scratch[_SLOT, u64(word)]), cuts[u64(word)], cuts[u64(word + 1)]
        differs = u64(cache[u64(entry + _LENGTHS)] >> 8 ^ end - start)
        for index in range(_KEY_WORDS):
            differs |= keys[u64(entry // 4 + index)] ^ _key(data, cuts, word, index)
        if not differs:
            store(known, count, load(cache, entry + _TOKENS))
            count += cache[u64(entry + _LENGTHS)] & 255
        elif data[start] == _END_BYTE:
            known[count], count = END_OF_TEXT, count + 1
        else:
            for byte in data[start:end]:
                unknown[u64(length)], length = byte, length + 1
            unknown[length], length = _END_BYTE, length + 1
            scratch[_MISSED, misses], scratch[_HOLE, misses], misses = word, count, misses + 1
    scratch[_HOLE, misses] = count
    return misses, length


@kernel
def _fill_in(
    cache: U16, keys: U64, data: U8, misses: int, scratch: I32, known: U16, new: Tokens, result: Tokens
) -> None:
    """Put the missed words' tokens among the known ones, and into the cache."""
    cuts, count, copied, taken = scratch[_CUT], u64(0), 0, 0
    for miss in range(misses + 1):
        for token in known[copied : scratch[_HOLE, miss]]:
            result[count], count = token, count + u64(1)
        if miss == misses:
            break
        copied, first, word = scratch[_HOLE, miss], taken, scratch[_MISSED, miss]
        while new[taken] != END_OF_TEXT:
            result[count], count, taken = new[taken], count + u64(1), taken + 1
        entry, length, taken = scratch[_SLOT, word], cuts[word + 1] - cuts[word], taken + 1
        if length <= _LONGEST and taken - first <= LANES:
            for index in range(_KEY_WORDS):
                keys[entry // 4 + index] = _key(data, cuts, word, index)
            for index in range(taken - first - 1):
                cache[entry + _TOKENS + index] = new[first + index]
            cache[entry + _LENGTHS] = length << 8 | taken - first - 1


@inline
def _is_letter(byte: Lanes) -> Lanes:
    return (byte | 32) - 97 < 26


@inline
def _key(data: U8, cuts: I32, word: int, index: int) -> int:
    """Eight of a word's bytes, with zeros past its end."""
    start = cuts[u64(word)]
    return u64(load_word(data, start + 8 * index) & _MASKS[u64(min(cuts[u64(word + 1)] - start, _LONGEST)), index])
