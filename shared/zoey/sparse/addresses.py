"""From a context to an address, sixteen tokens at a time.

The key of a head of two or more tokens is its role, trit-added to the vectors of those tokens, each rotated by its
distance: without the rotation "dog bites" would equal "bites dog". The first 64 trits, two machine words, are mixed
into a bucket and a tag. The other heads have so few contexts that each gets an address of its own.

A bucket is one or more lines of 16 cells. A value has one home line in it, so a write touches one cache line a head.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from zoey.arrays import U32, Tokens
from zoey.native.jit import i64, inline, jitable, kernel, u64
from zoey.native.lanes import LANES, Lanes, convert, load, prefetch, splat, stack, store, take, where
from zoey.native.pinned import Pinned
from zoey.sparse import cell
from zoey.sparse.heads import LONGEST_CONTEXT, MOST_HEADS
from zoey.sparse.layout import K1, Row
from zoey.sparse.priors import GROUPS
from zoey.sparse.tables import Tables
from zoey.sparse.unigram import group_of
from zoey.vsa.packing import bind_add_word, rotate_word

_EACH, _BY_HEAD = ("u4", LANES), ("u4", (MOST_HEADS, LANES))
# Sixteen tokens, what comes before each, and where each belongs.
BLOCK = np.dtype([
    ("token", *_EACH), ("code", *_EACH), ("group", *_EACH),
    ("last", *_EACH), ("last_group", *_EACH), ("second_group", *_EACH),
    ("group_start", *_EACH), ("group_span", *_EACH),  # the range of cells that hold its group's tokens, without a tag
    ("bucket", *_BY_HEAD), ("home", *_BY_HEAD),  # the first cells of its context's bucket, and of its line
    ("key", *_BY_HEAD),  # its cell, without a count
])  # fmt: skip
type Block = Any
type Blocks = Any
RUN = 4  # blocks that are addressed together, so that the CPU can overlap their work
RING = 2 * RUN

# What is looked up for a run of tokens: first the context, then the block's own.
_ROOM = (LONGEST_CONTEXT + 1) * LANES
_FACTS = np.dtype([
    ("token", "u4", _ROOM), ("group", "u4", _ROOM), ("code", "u4", _ROOM), ("ones", "u8", _ROOM), ("twos", "u8", _ROOM),
])  # fmt: skip

_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_GOLDEN = 0x9E3779B9  # 2^32 / the golden ratio, whose multiples spread evenly


class Addresses(NamedTuple):
    """Of some n-grams, in one head."""

    bucket: U32
    home: U32
    key: U32


def of_grams(tables: Pinned[Tables], head: int, columns: Sequence[Tokens]) -> Addresses:
    """The n-grams are given as a column for each of their tokens."""
    result = Addresses(*np.empty((3, len(columns[0])), np.uint32))
    _of_grams(tables, head, np.array(columns, np.uint32), *result)  # type: ignore[arg-type]
    return result


@kernel
def _of_grams(tables: Tables, head: int, columns: Tokens, buckets: U32, homes: U32, keys: U32) -> None:
    facts, block = stack((1,), _FACTS)[0], stack((1,), BLOCK)[0]
    for first in range(0, len(keys), LANES):
        count = min(LANES, len(keys) - first)
        for distance in range(tables.longest + 1):
            for i in range(LANES):
                given = distance < len(columns) and i < count
                token = i64(columns[len(columns) - 1 - distance, first + i]) if given else tables.end
                _look_up(tables, token, facts, (tables.longest - distance) * LANES + i)
        _address(tables, facts, tables.longest * LANES, LANES, block)
        for i in range(count):
            buckets[first + i], homes[first + i] = block.bucket[head, i], block.home[head, i]
            keys[first + i] = block.key[head, i]


@inline
def ahead(tables: Tables, tokens: Tokens, start: int, number: int, ring: Blocks) -> None:
    """Keep a ring of blocks filled from block `number` of the tokens to a few after it. Begin at number `-RUN`."""
    if number % RUN == 0:
        first, half = start + (number + RUN) * LANES, (number + RUN) % RING
        along(tables, tokens, first, ring[half : half + min(RUN, max(len(tokens) - first + LANES - 1, 0) // LANES)])


@inline
def along(tables: Tables, tokens: Tokens, first: int, blocks: Blocks) -> None:
    """Fill up to RUN blocks with the tokens from `first` on. End-of-text stands in beyond both ends."""
    facts = stack((1,), _FACTS)[0]
    for i in range(tables.longest + len(blocks) * LANES):
        _look_up(tables, _token(tables, tokens, first - tables.longest + i), facts, i)
    for token in tokens[first + RUN * LANES : first + RING * LANES]:
        prefetch(tables.vectors, 2 * token)
    for number in range(len(blocks)):
        _address(tables, facts, tables.longest + number * LANES, 1, blocks[number])


@inline
def after(tables: Tables, history: Tokens, followers: Tokens, block: Block) -> None:
    """Fill a block with up to 16 tokens that might each follow a history."""
    facts = stack((1,), _FACTS)[0]
    for i in range(tables.longest + 1):  # each in all the lanes, and end-of-text in those with no follower
        _look_up(tables, _token(tables, history, len(history) - tables.longest + i), facts, i * LANES)
        for row in (facts.token, facts.code, facts.group):
            store(row, i * LANES, row[u64(i * LANES)])
        for plane in (facts.ones, facts.twos):
            store(plane, i * LANES, plane[u64(i * LANES)])
    for i in range(len(followers)):
        _look_up(tables, i64(followers[i]), facts, tables.longest * LANES + i)
    _address(tables, facts, tables.longest * LANES, LANES, block)


@inline
def fetch(tables: Tables, block: Block, count: int) -> None:
    """Ask for the buckets of the first tokens of a block from `after`, all at once."""
    for head in range(len(tables.heads)):
        for bucket in block.bucket[head, : count if head == K1 else 1]:  # the others are the same for all followers
            for offset in range(0, tables.heads[head].width, LANES):
                prefetch(tables.cells, bucket + offset)


@inline
def add_ranges(tables: Tables, block: Block) -> None:
    """Fill in the ranges of a block's groups, which only reading needs."""
    first = convert(take(tables.codes.starts, load(block.group, 0)), np.uint32)
    end = convert(take(tables.codes.starts, load(block.group, 0) + 1), np.uint32)
    store(block.group_start, 0, cell.encode(cell.TOKEN, 0, first, 0))
    store(block.group_span, 0, cell.encode(cell.TOKEN, 0, end - first, 0))


@inline
def last_token(bits: int, tags: int, place: int, group: int, tag: int, unscatter: int) -> int:
    """k1's address, read backwards: the context of the cells with a tag and a group in the bucket at `place`."""
    least = ((place - group * _GOLDEN & 0xFFFFFFFF) + (1 << 32 - bits) - 1) >> 32 - bits
    return int((least + (tag - 1 - least & tags - 1)) * unscatter & (1 << bits) - 1)


@inline
def first_place(head: Row, bucket: int) -> int:
    """Places are 32-bit fractions of a table. This is the least one in a bucket."""
    return int(((bucket << 32) + head.buckets - 1) // head.buckets)


@jitable
def scatter(bits: int) -> int:
    """An odd factor that spreads names of so many bits."""
    return _GOLDEN >> 32 - bits | 1


@inline
def _token(tables: Tables, tokens: Tokens, position: int) -> int:
    return i64(tokens[u64(position)]) if 0 <= position < len(tokens) else tables.end


@inline
def _look_up(tables: Tables, token: int, facts: Any, at: int) -> None:
    token, at = u64(token), u64(at)
    facts.token[at], facts.code[at] = token, tables.codes.of_token[token]
    facts.group[at] = group_of(tables.unigram.entries[token])
    facts.ones[at], facts.twos[at] = tables.vectors[token, 0], tables.vectors[token, 1]


@inline
def _address(tables: Tables, facts: Any, own: int, step: int, block: Block) -> None:
    """In `facts`, the block's tokens start at `own`, and each one's context lies `step` apart before it."""
    token, code, group = load(facts.token, own), load(facts.code, own), load(facts.group, own)
    last, last_group = load(facts.token, own - step), load(facts.group, own - step)
    second_group = where(last == tables.end, last_group, load(facts.group, own - 2 * step))
    store(block.token, 0, token)
    store(block.code, 0, code)
    store(block.group, 0, group)
    store(block.last, 0, last)
    store(block.last_group, 0, last_group)
    store(block.second_group, 0, second_group)

    # A common token has thousands of followers, so k1 gives each group of them a bucket.
    place, tag = _named(tables, tables.heads[K1], last)
    _locate(tables, K1, place + group * _GOLDEN, tag, token, cell.encode(cell.TOKEN, tag, code, 0), block)

    context, ended, distance = (splat(np.uint64(0)), splat(np.uint64(0))), last != last, 0
    for number in range(K1 + 1, len(tables.token_heads)):
        head = tables.heads[number]
        while distance < head.context:
            distance += 1
            back = own - distance * step
            ended |= load(facts.token, back) == tables.end  # which pads the start of a document
            ones = where(ended, tables.vectors[tables.end, 0], load(facts.ones, back))
            twos = where(ended, tables.vectors[tables.end, 1], load(facts.twos, back))
            context = bind_add_word(context, rotate_word((ones, twos), distance))
        ones, twos = bind_add_word((head.role[0], head.role[1]), context)
        mixed = ones * _ODD[0] + twos * _ODD[1]
        place, tag = convert(mixed >> 32, np.uint32), (convert(mixed, np.uint32) >> 16) * head.tags >> 16
        tag += head.first_tag
        _locate(tables, number, place, tag, token, cell.encode(cell.TOKEN, tag, code, 0), block)

    for number in tables.group_heads:
        head = tables.heads[number]
        place, tag = _named(tables, head, second_group * GROUPS + last_group if head.reads_groups else last)
        _locate(tables, number, place, tag, group, cell.encode(cell.GROUP, tag, group, 0), block)


@inline
def _named(tables: Tables, head: Row, name: Lanes) -> tuple[Lanes, Lanes]:
    """A place and a tag. Names whose places share a bucket lie less than `head.tags` apart, so their tags differ."""
    scattered = name * scatter(tables.name_bits) & (1 << tables.name_bits) - 1
    return scattered << 32 - tables.name_bits, (scattered & head.tags - 1) + head.first_tag


@inline
def _locate(tables: Tables, number: int, place: Lanes, tag: Lanes, follower: Lanes, key: Lanes, block: Block) -> None:
    """The line goes by the `follower`, an id or a group, since unlike a code that never changes."""
    head = tables.heads[number]
    bucket = head.start + convert(convert(place, np.uint64) * np.uint32(head.buckets) >> 32, np.uint32) * head.width
    # The tag takes part, so that contexts that share a bucket do not crowd the same lines.
    scattered = follower * scatter(16) + tag * 25013 & 0xFFFF
    store(block.bucket[number], 0, bucket)
    store(block.home[number], 0, bucket + (scattered * head.width >> 16 & -LANES))
    store(block.key[number], 0, key)
