"""Counts in tagged cells: how the heads are written and read.

A cell is 32 bits: its context's tag, a value (a token or a group) and a count; 0 is an empty cell. A bucket is one or
more lines of 16 cells. A value has one home line in a bucket, so a write touches one cache line a head however wide
the bucket is. Within a line the newest cell comes first.
"""

import numpy as np

from zoey.arrays import F64, I32, I64, U8, U16, U32, Tokens
from zoey.memory.sparse.evidence import DISTINCT, HEADS, HIT, TOKEN_HEADS, TOTAL
from zoey.memory.sparse.layout import BUCKETS, COUNT_BITS, TAG_SHIFT, WIDTH
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import LANES, bits, least, load, lowest_bit, prefetch, push, splat, store, total, where

BUCKET, HOME, KEY = range(3)  # an address: its bucket's first cell, its line's, and the cell itself with no count

_UNIGRAM_FULL = 0xFFFF
_AHEAD = 6  # tokens between asking for a cache line and using it
_LANE = np.arange(LANES, dtype=np.uint32)


@kernel
def write(
    cells: U32, heads: I64, unigram: U16, group_counts: I64, group: U8, addresses: U32, tokens: Tokens, clock: int
) -> None:
    """Learn each token. Only the longest context that knows a token counts it again, as in Kneser-Ney smoothing."""
    for i in range(len(tokens)):
        for head in range(HEADS):
            prefetch(cells, _part(addresses, min(i + _AHEAD, len(tokens) - 1), head, HOME))

        luck = _luck(clock + i)
        longest, place, shorter_held = -1, 0, True
        for head in range(TOKEN_HEADS):
            if heads[head, BUCKETS]:
                found = _find_or_insert(cells, heads, addresses, i, head, luck, shorter_held)
                shorter_held = found >= 0
                if shorter_held:
                    longest, place = head, found
        if longest >= 0:
            _increment(cells, heads, addresses, i, longest, place)
            continue

        for head in range(TOKEN_HEADS, HEADS):
            found = _find_or_insert(cells, heads, addresses, i, head, luck, True)
            if found >= 0:
                _increment(cells, heads, addresses, i, head, found)
        token = tokens[i]
        unigram[token] += 1
        group_counts[group[token]] += 1
        if unigram[token] == _UNIGRAM_FULL:
            for other in range(len(unigram)):
                group_counts[group[other]] -= unigram[other] >> 1
                unigram[other] -= unigram[other] >> 1


@kernel
def read(cells: U32, heads: I64, addresses: U32, evidence: I32) -> None:
    """Fill in every head's lane of the evidence."""
    for head in range(HEADS):
        width, full, tag_shift = heads[head, WIDTH], _full(heads, head), heads[head, TAG_SHIFT]
        for i in range(len(evidence) if heads[head, BUCKETS] else 0):
            ahead = _part(addresses, min(i + _AHEAD, len(evidence) - 1), head, BUCKET)
            bucket, key = _part(addresses, i, head, BUCKET), _part(addresses, i, head, KEY)
            sums = splat(np.uint32(0))  # cells in the upper bits of a lane, their counts in the lower
            for offset in range(0, width, LANES):
                prefetch(cells, ahead + offset)
                line = load(cells, bucket + offset)
                sums += where(line >> tag_shift == key >> tag_shift, line & full | 1 << 20, 0)
            home = _part(addresses, i, head, HOME)
            held = bits(load(cells, home) & ~full == key)
            both = total(sums)
            evidence[i, HIT, head] = cells[u64(home + lowest_bit(held | 1 << 15))] & full * (held != 0)
            evidence[i, TOTAL, head] = both & 0xFFFFF
            evidence[i, DISTINCT, head] = both >> 20


@kernel
def spread(cells: U32, heads: I64, addresses: U32, head: int, discount: float, scale: float, result: F64) -> None:
    """Add `scale * (count - discount)` to `result[value]`, for every cell of the first address's context."""
    bucket, tag_shift = _part(addresses, 0, head, BUCKET), heads[head, TAG_SHIFT]
    for cell in cells[bucket : bucket + heads[head, WIDTH]]:
        if cell >> tag_shift == _part(addresses, 0, head, KEY) >> tag_shift:
            value = (cell & (1 << tag_shift) - 1) >> heads[head, COUNT_BITS]
            result[value] += scale * ((cell & _full(heads, head)) - discount)


@inline
def _part(addresses: U32, token: int, head: int, part: int) -> int:
    return i64(addresses[u64(token >> 4), u64(head), part, token & 15])


@inline
def _full(heads: I64, head: int) -> int:
    """A head's highest count, which is also the mask of a count's bits."""
    return (1 << int(heads[head, COUNT_BITS])) - 1


@inline
def _luck(clock: int) -> int:
    """Sixteen random bits that depend on the clock alone, so that a resumed run draws the same ones."""
    mixed = u64(clock) * u64(0x9E3779B97F4A7C15)
    return i64((mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93) >> u64(48))


@inline
def _find_or_insert(cells: U32, heads: I64, addresses: U32, token: int, head: int, luck: int, may_evict: bool) -> int:
    """The place of a value's cell, or -1 if it had none. Then it may replace the line's oldest weakest cell."""
    home, key = _part(addresses, token, head, HOME), _part(addresses, token, head, KEY)
    line, full = load(cells, home), _full(heads, head)
    held = bits(line & ~full == key)
    if held:
        return home + lowest_bit(held)
    lane = load(_LANE, 0)
    victim = i64(least((line & full) << 4 | lane ^ 15))
    count = victim >> 4
    admitted = (count == 0) | may_evict & (luck * count * count < 1 << 16)
    store(cells, home, where(lane < admitted * (LANES - (victim & 15)), push(key | 1, line), line))
    return -1


@inline
def _increment(cells: U32, heads: I64, addresses: U32, token: int, head: int, place: int) -> None:
    """Add one. A count that fills halves its context's counts, rounding up."""
    full, tag_shift = _full(heads, head), heads[head, TAG_SHIFT]
    cells[place] += 1
    if cells[place] & full == full:
        bucket, key = _part(addresses, token, head, BUCKET), _part(addresses, token, head, KEY)
        for start in range(bucket, bucket + heads[head, WIDTH], LANES):
            line = load(cells, start)
            store(cells, start, line - where(line >> tag_shift == key >> tag_shift, (line & full) >> 1, 0))
