"""Now and then the map sleeps: it learns its groups anew, moves its cells to suit them, and lets old counts fade."""

import numpy as np

from zoey.arrays import I64, U8, U32
from zoey.memory.sparse import cells as cell_tables
from zoey.memory.sparse import keys
from zoey.memory.sparse.cells import GROUP_FULL, TOKEN_FULL, is_k1
from zoey.memory.sparse.grouping import regrouped
from zoey.memory.sparse.layout import G1, K1, START, TOKEN_VALUE
from zoey.memory.sparse.pairs import pairs_of
from zoey.memory.sparse.unigram import Unigram, count_of, entries_of, group_of, unigram_of, with_groups
from zoey.native.jit import inline, kernel
from zoey.native.lanes import LANE_NUMBERS, LANES, Lanes, bits, load, prefetch, store, take, where

# The first sleep comes after this many tokens, or one for this many cells. Then each comes when the map has read half
# as much again, until they are this many tokens a cell apart. So sleeping takes a bounded share of the time.
_FIRST, _CELLS_A_TOKEN, _LONGEST_WAKE = 1 << 15, 256, 3
_HALF_LIFE = 12  # of a count, in tokens a cell; nothing fades before the map has read that many
_GROUPS_KEPT = 0.6  # of the group heads' counts at each sleep, as they were made under the groups before

_MOVED = 1  # in the place of a count, in the table of new codes
_AHEAD = 8


def due(cells: int, before: int, after: int) -> float | None:
    """If a sleep falls after `before` tokens and by `after`, the share of each count that it keeps."""
    time, wake = max(_FIRST, cells // _CELLS_A_TOKEN), _LONGEST_WAKE * cells
    while time <= before and time // 2 < wake:
        time += time // 2
    if time <= before:
        time += ((before - time) // wake + 1) * wake
    if time > after:
        return None
    return float(0.5 ** (_LONGEST_WAKE / _HALF_LIFE)) if time > _HALF_LIFE * cells else 1.0


def sleep(cells: U32, heads: I64, old: Unigram, kept: float, clock: int) -> Unigram:
    """Change the cells in place, and return the unigram that goes with them."""
    pairs, random = pairs_of(cells, heads, old), np.random.default_rng(clock)
    groups, entries = regrouped(group_of(old.entries).astype(np.uint8), pairs), old.entries
    if kept < 1:
        entries = entries_of(groups, count_of(entries) * kept + random.random(len(entries)))
    new, moved = unigram_of(with_groups(entries, groups)), groups != group_of(old.entries)
    codes = codes_between(old, new) | moved.take(old.tokens)
    _recode(cells, heads, codes, round(kept * 256), int(random.integers(1 << 32)))
    moving = pairs.only(moved.take(pairs.tokens))
    _, homes, new_keys = keys.of_grams(heads, new, K1, [moving.lasts, moving.tokens])
    counts = np.maximum(moving.counts * kept + random.random(len(homes)), 1).astype(np.uint8)
    _settle(cells, heads, homes, new_keys, counts)
    return new


def codes_between(old: Unigram, new: Unigram) -> U32:
    """By old code, the new one, in its place in a cell."""
    return np.left_shift(new.codes.take(old.tokens), TOKEN_VALUE, dtype=np.uint32)


@kernel
def _recode(cells: U32, heads: I64, codes: U32, kept: int, seed: int) -> None:
    """Give cells their new codes and fade them by `kept` / 256. Empty k1's cells whose token has changed its group."""
    for start in range(0, heads[G1, START], LANES):
        line = load(cells, start)
        if bits(line != 0):
            code, count = take(codes, line >> TOKEN_VALUE & 0xFFFF), _faded(line & TOKEN_FULL, kept, start + seed)
            recoded = line & ~(0xFFFF << TOKEN_VALUE | TOKEN_FULL) | code & ~_MOVED | where(count > 0, count, 1)
            store(cells, start, where((line == 0) | is_k1(heads, line) & (code & _MOVED != 0), 0, recoded))
    for start in range(heads[G1, START], len(cells), LANES):
        line = load(cells, start)
        count = _faded(line & GROUP_FULL, round(_GROUPS_KEPT * 256), start + seed)
        store(cells, start, where(count > 0, line & ~GROUP_FULL | count, 0))


@inline
def _faded(counts: Lanes, kept: int, seed: int) -> Lanes:
    """Rounded at random, or small counts would never fall."""
    mixed = (load(LANE_NUMBERS, 0) + seed) * 0x9E3779B1
    return counts * kept + ((mixed ^ mixed >> 15) * 0x85EBCA6B >> 24) >> 8


@kernel
def _settle(cells: U32, heads: I64, homes: U32, new_keys: U32, counts: U8) -> None:
    """Each cell replaces the weakest of its new line, unless that is stronger."""
    for i in range(len(homes)):
        prefetch(cells, homes[min(i + _AHEAD, len(homes) - 1)])
        line = load(cells, homes[i])
        weakest, lane = cell_tables.weakest(line, TOKEN_FULL, is_k1(heads, line))
        cell_tables.insert(cells, homes[i], line, new_keys[i] | counts[i], lane if weakest <= counts[i] else -1)
