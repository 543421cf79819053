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
from zoey.sparse.schedule import Sleep
from zoey.sparse.tables import Tables
from zoey.sparse.unigram import count_of, entries_of, groups_of, unigram_of, with_groups

# A sleep that does not regroup moves only tokens that are not yet `placed`, and have _ENOUGH counts in the unigram.
# A token becomes placed with _ENOUGH counts in a sleep that regroups, and with _PLENTY in any other.
_ENOUGH, _PLENTY = 3, 30
_GROUPS_KEPT = 0.6  # of the group heads' counts when all tokens may move, as they were made under the groups before

_MOVED = 1 << 16  # above a new code: its token has changed its group
_AHEAD = 8  # cells between asking for a cache line and using it


def sleep(pinned: Any, priors: Priors, plan: Sleep, placed: Bools, clock: int) -> Any:
    """Change the cells in place, and return the tables that go with them. `placed` is brought up to date too."""
    old: Tables = pinned.fields
    random, entries, pairs = np.random.default_rng(clock), old.unigram.entries, pairs_of(pinned)
    met = count_of(entries)
    groups = regrouped(groups_of(entries), priors.kind, pairs, None if plan.regroups else placed | (met < _ENOUGH))
    placed |= met >= (_ENOUGH if plan.regroups else _PLENTY)
    moved = groups != groups_of(entries)
    if plan.kept < 1:
        entries = entries_of(groups, count_of(entries) * plan.kept + random.random(len(entries)))
    unigram = unigram_of(with_groups(entries, groups), priors.mass)
    codes = codes_of(allot(groups, count_of(entries), priors.mass, old.codes.of_token != NO_CODE), groups)
    counts = cell.expanded(np.arange(cell.most_count(cell.TOKEN) + 1), old.exact_bits)
    faded = cell.packed(counts * plan.kept, old.exact_bits)  # by a cell's count
    in_256ths = np.rint(faded * 256).astype(np.uint32), round(256 * (_GROUPS_KEPT if plan.regroups else plan.kept))
    _recode(pinned, _new_codes(old.codes, codes, moved), *in_256ths, int(random.integers(1 << 32)))

    new: Any = Pinned(old._replace(unigram=unigram, codes=codes))
    moving = pairs.only((moved & (codes.of_token != NO_CODE)).take(pairs.tokens))
    _, homes, keys = addresses.of_grams(new, K1, [moving.lasts, moving.tokens])
    _settle(new, homes, keys, np.maximum(faded[moving.counts] + random.random(len(homes)), 1).astype(np.uint8))
    return new


def _new_codes(old: Codes, new: Codes, moved: Bools) -> U32:
    """By old code."""
    return (new.of_token + moved * np.uint32(_MOVED)).take(old.tokens)


@kernel
def _recode(tables: Tables, codes: U32, faded: U32, groups_kept: int, seed: int) -> None:
    """Give cells their new codes, and their faded counts. `faded` and `groups_kept` are in 256ths.

    A cell is emptied if its token has lost its code, or if it is k1's and its token has changed its group.
    """
    cells, token_cells = tables.cells, tables.heads[K1].buckets * tables.heads[K1].width
    for start in range(0, token_cells, LANES):
        line = load(cells, start)
        if bits(line != 0):
            new, tag = take(codes, cell.value_of(cell.TOKEN, line)), cell.tag_of(cell.TOKEN, line)
            code, count = new & _MOVED - 1, _rounded(take(faded, cell.count_of(cell.TOKEN, line)), start + seed)
            emptied = (line == 0) | (code == NO_CODE) | writing.is_k1(tables, line) & (new >= _MOVED)
            store(cells, start, where(emptied, 0, cell.encode(cell.TOKEN, tag, code, where(count > 0, count, 1))))
    for start in range(token_cells, len(cells), LANES):
        line = load(cells, start)
        count = _rounded(cell.count_of(cell.GROUP, line) * groups_kept, start + seed)
        store(cells, start, where(count > 0, cell.key_of(cell.GROUP, line) | count, 0))


@inline
def _rounded(counts: Lanes, seed: int) -> Lanes:
    """From 256ths. At random, or small counts would never fall."""
    mixed = (load(LANE_NUMBERS, 0) + seed) * 0x9E3779B1
    return counts + ((mixed ^ mixed >> 15) * 0x85EBCA6B >> 24) >> 8


@kernel
def _settle(tables: Tables, homes: U32, keys: U32, counts: U8) -> None:
    """Each cell replaces the weakest of its new line, unless that is stronger."""
    for i in range(len(homes)):
        prefetch(tables.cells, homes[min(i + _AHEAD, len(homes) - 1)])
        line = load(tables.cells, homes[i])
        weakest, lane = writing.weakest(tables, cell.TOKEN, line)
        writing.insert(tables.cells, homes[i], line, keys[i] | counts[i], lane if weakest <= counts[i] else -1)
