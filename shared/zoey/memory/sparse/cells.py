"""Counts in tagged cells, and how the heads are written.

A cell is 32 bits: its context's tag, a value (a token's code or a group) and a count; 0 is an empty cell. A bucket is
one or more lines of 16 cells. A value has one home line in a bucket, so a write touches one cache line a head however
wide the bucket is. Within a line the newest cell comes first.
"""

import numpy as np

from zoey.arrays import I64, U32
from zoey.memory.sparse import unigram as unigrams
from zoey.memory.sparse.keys import BUCKET, GROUP, HOME, KEY, LAST, TOKEN, part
from zoey.memory.sparse.layout import (
    FIRST_TAG,
    G1,
    GG,
    GROUP_TAG,
    GROUP_VALUE,
    K1,
    K2,
    K3,
    K4,
    TAGS,
    TOKEN_TAG,
    TOKEN_VALUE,
    WIDTH,
)
from zoey.memory.sparse.unigram import Unigram
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import (
    LANE_NUMBERS,
    LANES,
    Lanes,
    bits,
    least,
    load,
    lowest_bit,
    prefetch,
    push,
    stack,
    store,
    view,
    where,
)
from zoey.text.tokenizer import END_OF_TEXT, VOCABULARY

TOKEN_FULL, GROUP_FULL = (1 << TOKEN_VALUE) - 1, (1 << GROUP_VALUE) - 1  # the highest counts, and masks of their bits

# Below these counts, a full line and the unigram do not count what a document repeats within a window. A name that
# fills one page says little about the next document, and the probe predicts it anyway.
_SETTLED, _SETTLED_UNIGRAM = 3, 30
_INSISTENCE = 8  # one in this many of a pair's repeats counts all the same, so that what is said often is learnt
_RECENT_BITS = 12
_RECENT = 1 << _RECENT_BITS
AHEAD = 4  # tokens between asking for a cache line and using it


@kernel
def write(cells: U32, heads: I64, unigram: Unigram, addresses: U32, count: int, clock: int) -> None:
    """Learn each token. Only the longest context that knows a token counts it again, as in Kneser-Ney smoothing."""
    recent, document = stack((_RECENT,), np.uint32), 1
    for slot in range(0, _RECENT, LANES):
        store(recent, slot, 0)
    for i in range(count):
        for head in (K1, K2, K3, K4, G1, GG):
            prefetch(cells, part(addresses, min(i + AHEAD, count - 1), 3 * head + HOME))
        token, luck = part(addresses, i, TOKEN), _luck(clock + i)
        repeated = _repeats(recent, document, part(addresses, i, LAST), token) & (luck % _INSISTENCE != 0)
        document += token == END_OF_TEXT

        longest, held, may_evict = -1, 0, True
        for head in (K1, K2, K3, K4):
            found = _find_or_insert(cells, heads, addresses, i, head, luck, may_evict)
            may_evict = (found > 1) & (not repeated)
            longest, held = (head, found) if found else (longest, held)
        if longest >= 0:
            if repeated & (held < _SETTLED) and not bits(load(cells, part(addresses, i, 3 * longest + HOME)) == 0):
                continue
            _increment(cells, heads, unigram, addresses, i, longest, TOKEN_FULL)
        for head, longest_allowed in ((G1, K1), (GG, K2)):
            if longest <= longest_allowed and _find_or_insert(cells, heads, addresses, i, head, luck, True):
                _increment(cells, heads, unigram, addresses, i, head, GROUP_FULL)
        if longest < 0:
            repeated = _repeats(recent, document, VOCABULARY, token)
            if not repeated or unigrams.count_of(unigram.entries[token]) >= _SETTLED_UNIGRAM:
                unigrams.add(unigram, token, luck)


@inline
def within(line: Lanes, low: int, span: int) -> Lanes:
    return view(line + ((1 << 31) - low), np.int32) < span - (1 << 31)


@inline
def group_range(unigram: Unigram, key: int, group: int) -> tuple[int, int]:
    """The least cell with a key's tag and a token of a group, and how far such cells reach."""
    first, end = unigram.starts[u64(group)], unigram.starts[u64(group + 1)]
    return key >> TOKEN_TAG << TOKEN_TAG | first << TOKEN_VALUE, end - first << TOKEN_VALUE


@inline
def is_k1(heads: I64, line: Lanes) -> Lanes:
    """Which cells of a line of the token table are k1's."""
    return (line >> TOKEN_TAG) - heads[K1, FIRST_TAG] < heads[K1, TAGS]


@inline
def insert(cells: U32, home: int, line: Lanes, cell: int, victim: int) -> None:
    """Put a cell first in its line, in place of the one in lane `victim`; -1 leaves the line as it is."""
    store(cells, home, where(load(LANE_NUMBERS, 0) < victim + 1, push(cell, line), line))


@inline
def weakest(line: Lanes, full: int, favoured: Lanes) -> tuple[int, int]:
    """The count and lane of the oldest of a line's weakest cells. Among equals, those not `favoured` go first."""
    rank = (line & full) << 5 | load(LANE_NUMBERS, 0) ^ 15
    victim = i64(least(where(favoured, rank | 16, rank)))
    return victim >> 5, victim & 15 ^ 15


@inline
def _luck(clock: int) -> int:
    """Sixteen random bits that depend on the clock alone, so that a resumed run draws the same ones."""
    mixed = u64(clock) * u64(0x9E3779B97F4A7C15)
    return i64((mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93) >> u64(48))


@inline
def _repeats(recent: U32, document: int, before: int, token: int) -> bool:
    """Note a pair, and say whether it is the last one of this document that was noted in its slot."""
    pair = ((before << 16 | token) + document * 0x7F4A7C15) * 0x1E3779B1 & 0xFFFFFFFF
    slot = u64(pair >> 32 - _RECENT_BITS)
    noted, recent[slot] = recent[slot], pair
    return bool(noted == pair)


@inline
def _find_or_insert(cells: U32, heads: I64, addresses: U32, token: int, head: int, luck: int, may_evict: bool) -> int:
    """A value's count, or 0 if it had no cell. Then it takes an empty one, or may replace the line's weakest."""
    home, key = part(addresses, token, 3 * head + HOME), part(addresses, token, 3 * head + KEY)
    line, full = load(cells, home), TOKEN_FULL if head < G1 else GROUP_FULL
    held = bits(line & ~full == key)
    if held:
        return i64(cells[u64(home + lowest_bit(held))]) & full
    if may_evict | (bits(line == 0) != 0):
        count, lane = weakest(line, full, is_k1(heads, line) if head < G1 else line != line)
        insert(cells, home, line, key | 1, lane if luck * count * count < 1 << 16 else -1)
    return 0


@inline
def _increment(cells: U32, heads: I64, unigram: Unigram, addresses: U32, token: int, head: int, full: int) -> None:
    """Add one. A count that fills halves its context's counts, rounding up."""
    home, key = part(addresses, token, 3 * head + HOME), part(addresses, token, 3 * head + KEY)
    line = load(cells, home)
    line = where(line & ~full == key, line + 1, line)
    store(cells, home, line)
    if bits(line == key | full):
        span = 1 << (TOKEN_TAG if head < G1 else GROUP_TAG)
        low, span = group_range(unigram, key, part(addresses, token, GROUP)) if head == K1 else (key & -span, span)
        bucket = part(addresses, token, 3 * head + BUCKET)
        for start in range(bucket, bucket + heads[head, WIDTH], LANES):
            line = load(cells, start)
            store(cells, start, line - where(within(line, low, span), (line & full) >> 1, 0))
