"""Now and then the map sleeps: it learns its groups anew, moves its cells to suit them, and lets old counts fade."""

from typing import Any

import numpy as np

from zoey.arrays import U8, U32, Bools
from zoey.native.jit import inline, kernel
from zoey.native.lanes import LANE_NUMBERS, LANES, Lanes, bits, load, prefetch, store, take, where
from zoey.native.pinned import Pinned
from zoey.sparse import addresses, cell, writing
from zoey.sparse.codes import NO_CODE, Codes, allot, codes_of
from zoey.sparse.grouping import regrouped
from zoey.sparse.layout import K1
from zoey.sparse.pairs import pairs_of
from zoey.sparse.priors import Priors
from zoey.sparse.tables import Tables
from zoey.sparse.unigram import count_of, entries_of, groups_of, unigram_of, with_groups

# The first sleep comes after this many tokens, or one for this many cells. Then each comes when the map has read half
# as much again, until they are this many tokens a cell apart. So sleeping takes a bounded share of the time.
_FIRST, _CELLS_A_TOKEN, _LONGEST_WAKE = 1 << 15, 256, 3
_HALF_LIFE = 12  # of a count, in tokens a cell; nothing fades before the map has read that many
_GROUPS_KEPT = 0.6  # of the group heads' counts at each sleep, as they were made under the groups before

_MOVED = 1 << 16  # above a new code: its token has changed its group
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


def sleep(pinned: Any, priors: Priors, kept: float, clock: int) -> Any:
    """Change the cells in place, and return the tables that go with them."""
    old: Tables = pinned.fields
    pairs, random, entries = pairs_of(pinned), np.random.default_rng(clock), old.unigram.entries
    groups = regrouped(groups_of(entries), priors.kind, pairs)
    moved = groups != groups_of(entries)
    if kept < 1:
        entries = entries_of(groups, count_of(entries) * kept + random.random(len(entries)))
    unigram = unigram_of(with_groups(entries, groups), priors.mass)
    codes = codes_of(allot(groups, count_of(entries), priors.mass, old.codes.of_token != NO_CODE), groups)
    _recode(pinned, _new_codes(old.codes, codes, moved), round(kept * 256), int(random.integers(1 << 32)))

    new: Any = Pinned(old._replace(unigram=unigram, codes=codes))
    moving = pairs.only((moved & (codes.of_token != NO_CODE)).take(pairs.tokens))
    _, homes, keys = addresses.of_grams(new, K1, [moving.lasts, moving.tokens])
    _settle(new, homes, keys, np.maximum(moving.counts * kept + random.random(len(homes)), 1).astype(np.uint8))
    return new


def _new_codes(old: Codes, new: Codes, moved: Bools) -> U32:
    """By old code."""
    return (new.of_token + moved * np.uint32(_MOVED)).take(old.tokens)


@kernel
def _recode(tables: Tables, codes: U32, kept: int, seed: int) -> None:
    """Give cells their new codes, and fade them by `kept` / 256.

    A cell is emptied if its token has lost its code, or if it is k1's and its token has changed its group.
    """
    cells, token_cells = tables.cells, tables.heads[K1].buckets * tables.heads[K1].width
    for start in range(0, token_cells, LANES):
        line = load(cells, start)
        if bits(line != 0):
            new, tag = take(codes, cell.value_of(cell.TOKEN, line)), cell.tag_of(cell.TOKEN, line)
            code, count = new & _MOVED - 1, _faded(cell.count_of(cell.TOKEN, line), kept, start + seed)
            emptied = (line == 0) | (code == NO_CODE) | writing.is_k1(tables, line) & (new >= _MOVED)
            store(cells, start, where(emptied, 0, cell.encode(cell.TOKEN, tag, code, where(count > 0, count, 1))))
    for start in range(token_cells, len(cells), LANES):
        line = load(cells, start)
        count = _faded(cell.count_of(cell.GROUP, line), round(_GROUPS_KEPT * 256), start + seed)
        store(cells, start, where(count > 0, cell.key_of(cell.GROUP, line) | count, 0))


@inline
def _faded(counts: Lanes, kept: int, seed: int) -> Lanes:
    """Rounded at random, or small counts would never fall."""
    mixed = (load(LANE_NUMBERS, 0) + seed) * 0x9E3779B1
    return counts * kept + ((mixed ^ mixed >> 15) * 0x85EBCA6B >> 24) >> 8


@kernel
def _settle(tables: Tables, homes: U32, keys: U32, counts: U8) -> None:
    """Each cell replaces the weakest of its new line, unless that is stronger."""
    for i in range(len(homes)):
        prefetch(tables.cells, homes[min(i + _AHEAD, len(homes) - 1)])
        line = load(tables.cells, homes[i])
        weakest, lane = writing.weakest(tables, cell.TOKEN, line)
        writing.insert(tables.cells, homes[i], line, keys[i] | counts[i], lane if weakest <= counts[i] else -1)
