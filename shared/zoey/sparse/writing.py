"""How the heads are written. Within a line of cells, the newest comes first."""

import numpy as np

from zoey.arrays import U32, Tokens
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
    where,
)
from zoey.sparse import addresses, cell, unigram
from zoey.sparse.addresses import BLOCK, RING, RUN, Block
from zoey.sparse.codes import NO_CODE
from zoey.sparse.layout import K1
from zoey.sparse.tables import Tables

# Below these counts, a full line and the unigram do not count what a document repeats within a window. A name that
# fills one page says little about the next document, and the probe predicts it anyway.
_SETTLED, _SETTLED_UNIGRAM = 3, 30
_INSISTENCE = 8  # one in this many of a pair's repeats counts all the same, so that what is said often is learnt
_AHEAD = 4  # tokens between asking for a cache line and using it
_RECENT_BITS = 12
_RECENT = 1 << _RECENT_BITS


@kernel
def write(tables: Tables, tokens: Tokens, start: int, clock: int) -> None:
    """Learn the tokens from `start` on. Each block is addressed early, so that its lines can be on their way."""
    ring, recent, document = stack((RING,), BLOCK), stack((_RECENT,), np.uint32), 1
    for slot in range(0, _RECENT, LANES):
        store(recent, slot, 0)
    for number in range(-RUN, -((start - len(tokens)) // LANES)):
        addresses.ahead(tables, tokens, start, number, ring)
        block, done = ring[number % RING], number * LANES
        for i in range(u64(0), u64(min(LANES, len(tokens) - start - done) if number >= 0 else 0)):
            coming, column = divmod(u64(done + _AHEAD) + i, u64(LANES))
            prefetch(tables.unigram.prior, ring[coming % u64(RING)].token[column])
            for head in tables.token_heads + tables.group_heads:
                prefetch(tables.cells, ring[coming % u64(RING)].home[u64(head), column])
            _learn(tables, block, i, recent, document, _luck(clock + done + i64(i)))
            document += block.token[i] == tables.end


@inline
def _learn(tables: Tables, block: Block, i: int, recent: U32, document: int, luck: int) -> None:
    """Only the longest context that knows a token counts it again, as in Kneser-Ney smoothing."""
    token = i64(block.token[i])
    repeated = _repeats(tables, recent, document, i64(block.last[i]), token) & (luck % _INSISTENCE != 0)
    longest, held, may_evict = u64(0), 0, True
    if block.code[i] != NO_CODE:
        for head in tables.token_heads:
            count = _find_or_insert(tables, cell.TOKEN, block, u64(head), i, luck, may_evict)
            may_evict = (count > 1) & (not repeated)
            longest, held = (u64(head), count) if count else (longest, held)

    if held:
        if repeated & (held < _SETTLED) and not bits(load(tables.cells, block.home[longest, i]) == 0):
            return
        _increment(tables, cell.TOKEN, block, longest, i)
    for head in tables.group_heads:
        counted = tables.heads[longest].context <= tables.heads[u64(head)].context
        if counted and _find_or_insert(tables, cell.GROUP, block, u64(head), i, luck, True):
            _increment(tables, cell.GROUP, block, u64(head), i)
    if not held:
        repeated = _repeats(tables, recent, document + (token == tables.end), len(tables.spelling), token)
        if not repeated or unigram.count_of(tables.unigram.entries[token]) >= _SETTLED_UNIGRAM:
            unigram.add(tables.unigram, token, luck)


@inline
def is_k1(tables: Tables, line: Lanes) -> Lanes:
    """Which cells of a line of the token table are k1's."""
    return cell.tag_of(cell.TOKEN, line) - 1 < tables.heads[K1].tags


@inline
def insert(cells: U32, home: int, line: Lanes, new: int, victim: int) -> None:
    """Put a cell first in its line, in place of the one in lane `victim`; -1 leaves the line as it is."""
    store(cells, home, where(load(LANE_NUMBERS, 0) < victim + 1, push(new, line), line))


@inline
def weakest(tables: Tables, form: cell.Format, line: Lanes) -> tuple[int, int]:
    """The count and lane of the oldest of a line's weakest cells. Among equals, k1's go last."""
    rank = cell.count_of(form, line) << 5 | load(LANE_NUMBERS, 0) ^ 15
    victim = i64(least(where(is_k1(tables, line), rank | 16, rank) if form == cell.TOKEN else rank))
    return victim >> 5, victim & 15 ^ 15


@inline
def _luck(clock: int) -> int:
    """Sixteen random bits that depend on the clock alone, so that a resumed run draws the same ones."""
    mixed = u64(clock) * u64(0x9E3779B97F4A7C15)
    return i64((mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93) >> u64(48))


@inline
def _repeats(tables: Tables, recent: U32, document: int, before: int, token: int) -> bool:
    """Note a pair, and say whether it is the last one of this document that was noted in its slot."""
    pair = ((before << tables.name_bits | token) + document * 0x7F4A7C15) * 0x1E3779B1 & 0xFFFFFFFF
    slot = u64(pair >> 32 - _RECENT_BITS)
    noted, recent[slot] = recent[slot], pair
    return bool(noted == pair)


@inline
def _find_or_insert(
    tables: Tables, form: cell.Format, block: Block, head: int, i: int, luck: int, may_evict: bool
) -> int:
    """A key's count, or 0 if it had no cell. Then it takes an empty one, or may replace the line's weakest."""
    home, key = block.home[head, i], block.key[head, i]
    line = load(tables.cells, home)
    held = bits(cell.key_of(form, line) == key)
    if held:
        return i64(cell.count_of(form, tables.cells[u64(home + lowest_bit(held))]))
    if may_evict | (bits(line == 0) != 0):
        count, lane = weakest(tables, form, line)
        insert(tables.cells, home, line, key + 1, lane | (luck * count * count < 1 << 16) - 1)  # -1 if out of luck
    return 0


@inline
def _increment(tables: Tables, form: cell.Format, block: Block, head: int, i: int) -> None:
    """Add one. A count that fills halves its context's counts, rounding up."""
    home, key = block.home[head, i], block.key[head, i]
    line = load(tables.cells, home)
    line = where(cell.key_of(form, line) == key, line + 1, line)
    store(tables.cells, home, line)
    if bits(line == key + cell.most_count(form)):
        least, span = i64(cell.context_of(form, key)), cell.encode(form, 1, 0, 0)
        if head == K1:  # whose context takes in the group
            addresses.add_ranges(tables, block)
            least, span = least + i64(block.group_start[i]), i64(block.group_span[i])
        bucket = i64(block.bucket[head, i])
        for start in range(bucket, bucket + tables.heads[head].width, LANES):
            line = load(tables.cells, start)
            store(tables.cells, start, line - where(cell.within(line, least, span), cell.count_of(form, line) >> 1, 0))
