"""From a context to an address, sixteen tokens at a time.

A head's key is its role, trit-added to the vectors of its context's tokens, each rotated by its distance: without the
rotation "dog bites" would equal "bites dog". The first 64 trits, two machine words, are mixed into a bucket and a tag.
"""

import functools

import numpy as np

from zoey.arrays import I64, U8, U32, U64, Tokens
from zoey.memory.sparse.cells import BUCKET, HOME, KEY
from zoey.memory.sparse.evidence import G1, HEADS, K1, TOKEN_HEADS
from zoey.memory.sparse.layout import BUCKETS, COUNT_BITS, START, TAG_SHIFT, WIDTH
from zoey.memory.sparse.lexicon import lexicon
from zoey.native.jit import inline, kernel
from zoey.native.lanes import LANES, Lanes, convert, load, splat, store, where
from zoey.text.tokenizer import END_OF_TEXT
from zoey.vsa import encode_role, to_planes
from zoey.vsa.packing import Word, bind_add_word, rotate_word

_FIRST_ROLE = 16  # the roles below it are the dense map's
_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_CONTEXT = TOKEN_HEADS  # the longest context
_TOKEN, _GROUP = 0, 3  # where a token's or a group's three rows start: its id, then its vector's two planes


def addresses(heads: I64, tokens: Tokens, start: int) -> U32:
    """Where each token from `start` on belongs in each head, at `[i // 16, head, BUCKET or HOME or KEY, i % 16]`."""
    blocks = -(-(len(tokens) - start) // LANES)
    result = np.empty((blocks, HEADS, 3, LANES), np.uint32)
    rows = np.empty((6, _CONTEXT + blocks * LANES), np.uint64)
    _address(heads, _roles(), lexicon().words, lexicon().group, tokens, start, rows, result)
    return result


@functools.cache
def _roles() -> U64:
    return to_planes(encode_role(_FIRST_ROLE + np.arange(HEADS), 64)).reshape(HEADS, 2)


@kernel
def _address(heads: I64, roles: U64, words: U64, group: U8, tokens: Tokens, start: int, rows: U64, result: U32) -> None:
    for i in range(rows.shape[1]):
        position = start + i - _CONTEXT
        token = tokens[position] if 0 <= position < len(tokens) else np.uint16(END_OF_TEXT)
        for first, number in ((_TOKEN, token), (_GROUP, np.uint16(group[token]))):
            rows[first, i], rows[first + 1, i], rows[first + 2, i] = number, words[number, 0], words[number, 1]

    for block in range(len(result)):
        at = _CONTEXT + block * LANES
        next_token, next_group = load(rows[_TOKEN], at), load(rows[_GROUP], at)
        context = groups = splat(np.uint64(0)), splat(np.uint64(0))
        ended = context[0] != 0
        for distance in range(1, _CONTEXT + 1):
            ended |= load(rows[_TOKEN], at - distance) == END_OF_TEXT
            context = bind_add_word(context, _vectors(rows, _TOKEN, at, distance, ended, words[END_OF_TEXT]))
            _locate(heads, roles, K1 + distance - 1, context, next_token, result[block])
            if distance <= 2:
                groups = bind_add_word(groups, _vectors(rows, _GROUP, at, distance, ended, words[group[END_OF_TEXT]]))
                _locate(
                    heads, roles, G1 + distance - 1, context if distance == 1 else groups, next_group, result[block]
                )


@inline
def _vectors(rows: U64, first: int, at: int, distance: int, ended: Lanes, padding: U64) -> Word:
    """The vectors `distance` places back, rotated by that distance. End-of-text pads the start of a document."""
    ones = where(ended, padding[0], load(rows[first + 1], at - distance))
    twos = where(ended, padding[1], load(rows[first + 2], at - distance))
    return rotate_word((ones, twos), distance)


@inline
def _locate(heads: I64, roles: U64, head: int, context: Word, value: Lanes, block: U32) -> None:
    ones, twos = bind_add_word((roles[head, 0], roles[head, 1]), context)
    mixed = ones * _ODD[0] + twos * _ODD[1]
    bucket = convert((mixed >> 32) * np.uint32(heads[head, BUCKETS]) >> 32, np.uint32)
    bucket = heads[head, START] + bucket * heads[head, WIDTH]
    tag = convert(mixed, np.uint32) >> heads[head, TAG_SHIFT]
    tag = where(tag == 0, 1, tag)  # tag 0 marks an empty cell
    key = tag << heads[head, TAG_SHIFT] | convert(value, np.uint32) << heads[head, COUNT_BITS]
    # The tag takes part in choosing a value's line, so that contexts that share a bucket do not crowd the same lines.
    scattered = convert(value, np.uint32) * 40503 + tag * 25013 & 0xFFFF
    store(block[head, BUCKET], 0, bucket)
    store(block[head, HOME], 0, bucket + (scattered * heads[head, WIDTH] >> 16 & -LANES))
    store(block[head, KEY], 0, key)
