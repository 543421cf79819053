"""How the heads are written. Within a line of cells, the newest comes first."""

from typing import NamedTuple

import numpy as np

from zoey.arrays import I64, U32, Tokens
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
from zoey.native.maths import roll
from zoey.sparse import addresses, cell, unigram
from zoey.sparse.addresses import BLOCK, RING, RUN, Block
from zoey.sparse.codes import NO_CODE
from zoey.sparse.layout import K1
from zoey.sparse.tables import Tables
from zoey.text.soft import Soft

# Below these counts, a full line and the unigram do not count what a document repeats within a window. A name that
# fills one page says little about the next document, and the probe predicts it anyway.
_SETTLED, _SETTLED_UNIGRAM = 3, 30
_INSISTENCE = 4  # one in this many of a pair's repeats counts all the same, so that what is said often is learnt
_EAGER = 2  # a head may evict a cell if the one before it knew the token, or is among the first so many
_FAVOURED = 3  # the shortest heads, whose cells outlast the longer ones' of the same count
_CERTAIN = 4  # the count of an alternative whose probability is 1
_KNOWN = 31  # below this count, that a teacher lists a token says more than how likely it is
_DIE = 0xFFFF  # luck is used 16 bits at a time
_AHEAD = 4  # tokens between asking for a cache line and using it
_RECENT_BITS = 12  # of a slot in the hash table by which a document's repeats are noticed
_RECENT = 1 << _RECENT_BITS


class _Visit(NamedTuple):
    """How one token is counted."""

    amount: int
    luck: int
    erosion: int  # a cell loses a count with a probability of this / 2^16 / its count squared


@kernel
def write(tables: Tables, tokens: Tokens, start: int, clock: int, thinning: int, erosion: int, taught: I64) -> None:
    """Learn one in 2^thinning of the tokens from `start` on, but for those at the places that are `taught`.

    Each block is addressed early, so that its lines can be on their way.
    """
    ring, recent, document, passed = stack((RING,), BLOCK), stack((_RECENT,), np.uint32), 1, 0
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
            luck, token, is_taught = _luck(clock + done + i64(i)), i64(block.token[i]), False
            while passed < len(taught) and taught[passed] == start + done + i64(i):
                passed, is_taught = passed + 1, True
            repeated = _repeats(tables, recent, document, i64(block.last[i]), token) & (luck % _INSISTENCE != 0)
            document += token == tables.end
            if not (is_taught or _is_thinned(luck, thinning)) and not _learn(
                tables, block, i, _Visit(1, luck, erosion), repeated
            ):
                repeated = _repeats(tables, recent, document, len(tables.spelling), token)
                if not repeated or unigram.count_of(tables.unigram.entries[token]) >= _SETTLED_UNIGRAM:
                    unigram.add(tables.unigram, token, luck & _DIE)


@kernel
def teach(tables: Tables, tokens: Tokens, soft: Soft, clock: int, thinning: int, erosion: int) -> None:
    """Count each alternative by its probability. A faint one counts once all the same, until it is well known."""
    block, first = stack((1,), BLOCK)[0], 0
    while first < len(soft.places):
        end = first + 1
        while end < min(len(soft.places), first + LANES) and soft.places[end] == soft.places[first]:
            end += 1
        addresses.after(tables, tokens[: soft.places[first]], soft.tokens[first:end], block)
        for i in range(end - first):
            luck = _luck(_luck(clock) + first + i)
            amount = i64(soft.probabilities[first + i] * _CERTAIN + (_luck(luck) & _DIE) / (_DIE + 1))
            if not _is_thinned(luck, thinning) and not _learn(
                tables, block, u64(i), _Visit(amount, luck, erosion), False
            ):
                for more in range(max(amount, 1)):
                    unigram.add(tables.unigram, i64(block.token[i]), _luck(luck + more) & _DIE)
        first = end


@inline
def _learn(tables: Tables, block: Block, i: int, visit: _Visit, repeated: bool) -> bool:
    """Only the longest context that knows a token counts it again, as in Kneser-Ney smoothing. Says if any did."""
    (amount, luck, _), longest, held, may_evict = visit, u64(0), 0, True
    if block.code[i] != NO_CODE:
        for head in tables.token_heads:
            count = _find_or_insert(tables, cell.TOKEN, block, u64(head), i, visit, may_evict)
            may_evict = ((count > 0) | (head < _EAGER)) & (not repeated)
            longest, held = (u64(head), count) if count else (longest, held)

    if held:
        if repeated & (held < _SETTLED) and not bits(load(tables.cells, block.home[longest, i]) == 0):
            return True
        bits_of_step = cell.step_bits(held, tables.exact_bits)  # a large count rises in large steps, and so by chance
        more = max(amount, i64(held < _KNOWN)) + ((luck >> 16 & _DIE) << bits_of_step >> 16)
        _increment(tables, cell.TOKEN, block, longest, i, more >> bits_of_step)
    for head in tables.group_heads:
        counted = tables.heads[longest].context <= tables.heads[u64(head)].context
        count = _find_or_insert(tables, cell.GROUP, block, u64(head), i, visit, True) if counted else 0
        if count:
            _increment(tables, cell.GROUP, block, u64(head), i, max(amount, i64(count < _KNOWN)))
    return held > 0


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
    """The count and lane of the oldest of a line's weakest cells. Among equals, those of the short contexts go last."""
    rank = cell.count_of(form, line) << 6 | load(LANE_NUMBERS, 0) ^ 15
    for head in range(min(len(tables.token_heads), _FAVOURED) if form == cell.TOKEN else 0):
        is_as_short = cell.tag_of(form, line) - 1 < tables.heads[head].first_tag + tables.heads[head].tags - 1
        rank = where(is_as_short, rank + 16, rank)
    victim = i64(least(rank))
    return victim >> 6, victim & 15 ^ 15


@inline
def _luck(clock: int) -> int:
    """Sixty-three random bits that depend on the clock alone, so that a resumed run draws the same ones."""
    mixed = roll(clock)
    return i64((mixed ^ mixed >> u64(32)) >> u64(1))


@inline
def _is_thinned(luck: int, thinning: int) -> bool:
    return thinning > 0 and _luck(luck) >> 63 - thinning != 0


@inline
def _repeats(tables: Tables, recent: U32, document: int, before: int, token: int) -> bool:
    """Note a pair, and say whether it is the last one of this document that was noted in its slot."""
    pair = ((before << tables.name_bits | token) + document * 0x7F4A7C15) * 0x1E3779B1 & 0xFFFFFFFF
    slot = u64(pair >> 32 - _RECENT_BITS)
    noted, recent[slot] = recent[slot], pair
    return bool(noted == pair)


@inline
def _find_or_insert(
    tables: Tables, form: cell.Format, block: Block, head: int, i: int, visit: _Visit, may_evict: bool
) -> int:
    """A key's count, or 0 if it had no cell. Then it takes an empty one, or may replace the line's weakest.

    Now and then it erodes another cell instead. Otherwise the first text would hold its cells against better ones.
    """
    home, key, (amount, luck, erosion) = block.home[head, i], block.key[head, i], visit
    line = load(tables.cells, home)
    held = bits(cell.key_of(form, line) == key)
    if held:
        return i64(cell.count_of(form, tables.cells[u64(home + lowest_bit(held))]))
    if may_evict | (bits(line == 0) != 0):
        count, lane = weakest(tables, form, line)
        other = u64(home + ((luck >> 48) + head & 15))
        its_count = i64(cell.count_of(form, tables.cells[other]))
        if form == cell.TOKEN and (count > 0) & (its_count > 1) & (
            (luck >> 32 & _DIE) * its_count * its_count < erosion
        ):
            tables.cells[other] -= 1
        else:
            is_lucky = (luck & _DIE) * count * count < max(amount * amount, 1) << 16
            insert(tables.cells, home, line, key + max(amount, 1), lane | is_lucky - 1)
    return 0


@inline
def _increment(tables: Tables, form: cell.Format, block: Block, head: int, i: int, steps: int) -> None:
    """A count that fills halves its context's counts, rounding up."""
    home, key = block.home[head, i], block.key[head, i]
    line, full = load(tables.cells, home), key + cell.most_count(form)
    line = where(cell.key_of(form, line) == key, where(line < full - steps, line + steps, full), line)
    store(tables.cells, home, line)
    if bits(line == full):
        octave = 1 << tables.exact_bits if form == cell.TOKEN else cell.most_count(form)  # steps that double a count
        least, span = i64(cell.context_of(form, key)), cell.encode(form, 1, 0, 0)
        if head == K1:  # whose context takes in the group
            addresses.add_ranges(tables, block)
            least, span = least + i64(block.group_start[i]), i64(block.group_span[i])
        bucket = i64(block.bucket[head, i])
        for start in range(bucket, bucket + tables.heads[head].width, LANES):
            line = load(tables.cells, start)
            half = cell.count_of(form, line) >> 1
            store(
                tables.cells, start, line - where(cell.within(line, least, span), where(half < octave, half, octave), 0)
            )
