"""From a context to an address, sixteen tokens at a time.

The key of k2, k3 or k4 is its role, trit-added to the vectors of its context's tokens, each rotated by its distance:
without the rotation "dog bites" would equal "bites dog". The first 64 trits, two machine words, are mixed into a bucket
and a tag. The other heads have so few contexts that each gets an address of its own, which can be read backwards.
"""

import functools
from collections.abc import Sequence

import numpy as np

from zoey.arrays import I64, U32, U64, Tokens
from zoey.memory.sparse.layout import (
    BUCKETS,
    FIRST_TAG,
    G1,
    GG,
    GROUP_TAG,
    GROUP_VALUE,
    HEADS,
    K1,
    NAMES,
    START,
    TAGS,
    TOKEN_HEADS,
    TOKEN_TAG,
    TOKEN_VALUE,
    WIDTH,
)
from zoey.memory.sparse.lexicon import GROUPS, lexicon
from zoey.memory.sparse.unigram import Unigram, group_of
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import LANES, Lanes, convert, load, splat, stack, store, where
from zoey.text.tokenizer import END_OF_TEXT, VOCABULARY
from zoey.vsa import encode_role, to_planes
from zoey.vsa.packing import bind_add_word, rotate_word

# An address has three parts a head: its bucket's first cell, its line's, and the cell itself with no count.
BUCKET, HOME, KEY = range(3)
# After the heads' parts come the token and its context.
TOKEN, GROUP, LAST, LAST_GROUP, SECOND_GROUP = range(3 * HEADS, 3 * HEADS + 5)
PARTS = SECOND_GROUP + 1

_FIRST_ROLE = 16  # the roles below it are the dense map's
_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_SCATTER = 40503  # 2^16 / the golden ratio
_GATHER = pow(_SCATTER, -1, NAMES)
_GROUP_STRIDE = 0x9E3779B9
_CHUNK = 2048  # n-grams whose addresses are held at once
_CONTEXT = TOKEN_HEADS  # the longest context
_ID, _GROUP, _CODE = range(3)
_ROOM = (_CONTEXT + 1) * LANES
_BLOCKS = _ROOM // LANES - 1


def addresses(heads: I64, unigram: Unigram, tokens: Tokens, start: int) -> U32:
    """Where each token from `start` on belongs, at `[i // 16, part, i % 16]`."""
    result = np.empty((-(-(len(tokens) - start) // LANES), PARTS, LANES), np.uint32)
    _along(heads, vectors(), unigram, tokens, start, result)
    return result


def of_grams(heads: I64, unigram: Unigram, head: int, columns: Sequence[Tokens]) -> U32:
    """Rows of BUCKET, HOME and KEY in one head, for n-grams that are given as a column for each of their tokens."""
    stream, n = np.column_stack(columns).ravel(), len(columns)
    result = np.empty((3, len(stream) // n), np.uint32)
    for first in range(0, result.shape[1], _CHUNK):
        some = stream[first * n : (first + _CHUNK) * n]
        found = addresses(heads, unigram, some, 0)[:, 3 * head : 3 * head + 3]
        result[:, first : first + _CHUNK] = found.transpose(1, 0, 2).reshape(3, -1)[:, n - 1 : len(some) : n]
    return result


@functools.cache
def vectors() -> U64:
    """Each token's 64 trits, and then each head's role."""
    roles = to_planes(encode_role(_FIRST_ROLE + np.arange(HEADS), 64)).reshape(HEADS, 2)
    return np.concatenate([lexicon().words, roles])


@inline
def part(addresses: U32, token: int, which: int) -> int:
    return i64(addresses.flat[u64(((token >> 4) * PARTS + which) * LANES + (token & 15))])


@kernel
def _along(heads: I64, words: U64, unigram: Unigram, tokens: Tokens, start: int, result: U32) -> None:
    facts, planes = stack((3, _ROOM), np.uint32), stack((2, _ROOM), np.uint64)
    for first in range(0, len(result), _BLOCKS):
        blocks = min(_BLOCKS, len(result) - first)
        for i in range(_CONTEXT + blocks * LANES):
            _look_up(words, unigram, _token(tokens, start + first * LANES + i - _CONTEXT), facts, planes, i)
        for block in range(blocks):
            _block(heads, words, unigram, facts, planes, _CONTEXT + block * LANES, 1, result[first + block])


@inline
def after(heads: I64, words: U64, unigram: Unigram, history: Tokens, followers: Tokens, result: U32) -> None:
    """One block of addresses, of 16 tokens that might each follow a history."""
    facts, planes = stack((3, _ROOM), np.uint32), stack((2, _ROOM), np.uint64)
    for i in range(_CONTEXT * LANES):
        _look_up(words, unigram, _token(history, len(history) - _CONTEXT + i // LANES), facts, planes, i)
    for i in range(LANES):
        _look_up(words, unigram, i64(followers[i]), facts, planes, _CONTEXT * LANES + i)
    _block(heads, words, unigram, facts, planes, _CONTEXT * LANES, LANES, result[0])


@inline
def first_place(heads: I64, bucket: int) -> int:
    """Places are 32-bit fractions of a table. This is the least one in k1's bucket of a given number."""
    return int(((bucket << 32) + heads[K1, BUCKETS] - 1) // heads[K1, BUCKETS])


@inline
def context_of(heads: I64, place: int, group: int, tag: int) -> int:
    """The last token of the k1 cells that have a tag and a group in the bucket that starts at `place`."""
    least = ((place - group * _GROUP_STRIDE & 0xFFFFFFFF) + NAMES - 1) >> 16
    return int((least + (tag - heads[K1, FIRST_TAG] - least & heads[K1, TAGS] - 1)) * _GATHER & NAMES - 1)


@inline
def _token(tokens: Tokens, position: int) -> int:
    return i64(tokens[u64(position)]) if 0 <= position < len(tokens) else END_OF_TEXT


@inline
def _look_up(words: U64, unigram: Unigram, token: int, facts: U32, planes: U64, at: int) -> None:
    token, at = u64(token), u64(at)
    facts[_ID, at], facts[_GROUP, at], facts[_CODE, at] = token, group_of(unigram.entries[token]), unigram.codes[token]
    planes[0, at], planes[1, at] = words[token, 0], words[token, 1]


@inline
def _block(heads: I64, words: U64, unigram: Unigram, facts: U32, planes: U64, at: int, step: int, block: U32) -> None:
    """The addresses of the tokens at `at`, whose contexts lie `step` apart before them."""
    token, group, code = load(facts[_ID], at), load(facts[_GROUP], at), load(facts[_CODE], at) << TOKEN_VALUE
    last, last_group = load(facts[_ID], at - step), load(facts[_GROUP], at - step)
    second_group = where(last == END_OF_TEXT, last_group, load(facts[_GROUP], at - 2 * step))
    for which, value in ((TOKEN, token), (GROUP, group), (LAST, last), (LAST_GROUP, last_group)):
        store(block[which], 0, value)
    store(block[SECOND_GROUP], 0, second_group)

    # A common token has thousands of followers, so k1 gives each group of them a bucket.
    place, tag = _exact(heads, K1, last)
    _locate(heads, K1, place + group * _GROUP_STRIDE, tag, TOKEN_TAG, token, code, block)
    for head, name in ((G1, last), (GG, second_group * GROUPS + last_group)):
        place, tag = _exact(heads, head, name)
        _locate(heads, head, place, tag, GROUP_TAG, group, group << GROUP_VALUE, block)

    context = splat(np.uint64(0)), splat(np.uint64(0))
    ended = last != last
    for head in range(TOKEN_HEADS):
        back = at - (head + 1) * step
        ended |= load(facts[_ID], back) == END_OF_TEXT  # which pads the start of a document
        ones = where(ended, words[END_OF_TEXT, 0], load(planes[0], back))
        twos = where(ended, words[END_OF_TEXT, 1], load(planes[1], back))
        context = bind_add_word(context, rotate_word((ones, twos), head + 1))
        if head != K1:
            ones, twos = bind_add_word((words[VOCABULARY + head, 0], words[VOCABULARY + head, 1]), context)
            mixed = ones * _ODD[0] + twos * _ODD[1]
            tag = heads[head, FIRST_TAG] + ((convert(mixed, np.uint32) >> 16) * heads[head, TAGS] >> 16)
            _locate(heads, head, convert(mixed >> 32, np.uint32), tag, TOKEN_TAG, token, code, block)


@inline
def _exact(heads: I64, head: int, name: Lanes) -> tuple[Lanes, Lanes]:
    """A place and a tag. Names whose places share a bucket lie less than TAGS apart, so their tags differ."""
    scattered = name * _SCATTER & NAMES - 1
    return scattered << 16, (scattered & heads[head, TAGS] - 1) + heads[head, FIRST_TAG]


@inline
def _locate(heads: I64, head: int, place: Lanes, tag: Lanes, shift: int, name: Lanes, value: Lanes, block: U32) -> None:
    """A value's line goes by its `name`, which unlike its code never changes."""
    bucket = convert(convert(place, np.uint64) * np.uint32(heads[head, BUCKETS]) >> 32, np.uint32)
    bucket = heads[head, START] + bucket * heads[head, WIDTH]
    # The tag takes part, so that contexts that share a bucket do not crowd the same lines.
    scattered = name * _SCATTER + tag * 25013 & 0xFFFF
    store(block[3 * head + BUCKET], 0, bucket)
    store(block[3 * head + HOME], 0, bucket + (scattered * heads[head, WIDTH] >> 16 & -LANES))
    store(block[3 * head + KEY], 0, tag << shift | value)
