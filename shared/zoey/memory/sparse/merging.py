"""Sparse maps of one layout as one. Keys do not depend on the seed, so equal contexts meet in the same line.

Each map has groups of its own. The result's are the most trusted map's, with its rarer tokens placed anew by all the
maps' pairs. Moving its common tokens too would blur the group heads by more than it gains.
"""

from collections.abc import Sequence

import numpy as np

from zoey.arrays import F64, I64, U8, U32, Tokens
from zoey.memory.sparse import keys
from zoey.memory.sparse.cells import TOKEN_FULL
from zoey.memory.sparse.grouping import regrouped
from zoey.memory.sparse.layout import FIRST_TAG, G1, GG, K1, K2, TAG_BIT, TOKEN_TAG, TOKEN_VALUE, VALUE_BIT, WIDTH
from zoey.memory.sparse.lexicon import GROUPS
from zoey.memory.sparse.map import SparseMap
from zoey.memory.sparse.pairs import Pairs, pairs_of
from zoey.memory.sparse.sleep import codes_between
from zoey.memory.sparse.translation import examples, translated
from zoey.memory.sparse.unigram import Unigram, count_of, entries_of, group_of, unigram_of
from zoey.native.lanes import LANES
from zoey.text.tokenizer import VOCABULARY

_CELLS = 1 << 20  # of all the maps together, worked on at once
_COMMON = 50  # a token's count in the merged unigram
_ROUNDING = 1e-3  # of a count, which is not worth rounding up
_LONGER_COSTS = 0.5  # a cell's strength is its count / (1 + this for each token of context after the first)

# Here a cell has its line's number above its 32 bits.


def merge(maps: Sequence[SparseMap], weights: F64, trust: F64) -> SparseMap:
    """Counts add up by `weights`, and each line keeps its strongest cells. The mixers are averaged by `trust`."""
    layout, heads, random = maps[0].layout, maps[0].heads, np.random.default_rng(0)
    pairs = [pairs_of(each.cells, heads, each.unigram) for each in maps]
    # The unigram counts new pairs, and a pair that is new to several maps would be new to one map only once.
    counts = sum(weight * count_of(each.unigram.entries) for weight, each in zip(weights, maps, strict=True))
    counts = np.ceil(counts * np.linalg.norm(trust / trust.sum()) - _ROUNDING)
    unigram = unigram_of(entries_of(_groups(maps[int(trust.argmax())], pairs, counts), counts))

    arrays, mixer = SparseMap(layout).arrays(), 0.0
    g1, gg = np.zeros((VOCABULARY, GROUPS)), np.zeros((GROUPS,) * 3)
    for each, its_pairs, weight, share in zip(maps, pairs, weights, trust / trust.sum(), strict=True):
        its = translated(each, its_pairs, unigram)
        g1, gg, mixer = g1 + weight * its.g1, gg + weight * its.gg, mixer + share * its.weights
    arrays["unigram"], arrays["mixer"][:] = unigram.entries, np.rint(mixer)

    moved = [np.sort(_cells(heads, unigram, K1, [each.lasts, each.tokens]) | each.counts) for each in pairs]
    codes = [codes_between(each.unigram, unigram) for each in maps]
    for part in layout.parts(_CELLS // len(maps)):
        held = [_token_cells(each, part, moved[n], codes[n]) for n, each in enumerate(maps)]
        cells, each_weight = np.concatenate(held), np.repeat(weights, list(map(len, held)))
        arrays["cells"][part] = _filled(
            part, heads[:G1], cells & ~TOKEN_FULL, each_weight * (cells & TOKEN_FULL), random
        )
    part = slice(layout.token_cells, layout.cells)
    arrays["cells"][part] = _filled(part, heads[G1:], *_group_cells(heads, unigram, g1, gg), random)
    return SparseMap(layout, arrays)


def _groups(base: SparseMap, pairs: list[Pairs], counts: F64) -> U8:
    groups = group_of(base.unigram.entries).astype(np.uint8)
    if len(pairs) == 1:
        return groups
    return regrouped(groups, Pairs(*map(np.concatenate, zip(*pairs, strict=True))), counts >= _COMMON)


def _cells(heads: I64, unigram: Unigram, head: int, columns: list[Tokens]) -> I64:
    _, homes, cells = keys.of_grams(heads, unigram, head, columns)
    return homes.astype(np.int64) // LANES << 32 | cells


def _token_cells(source: SparseMap, part: slice, moved: I64, codes: U32) -> I64:
    """What a map brings to a part of the token table: its longer contexts' cells, and its pairs that move there."""
    places = part.start + np.flatnonzero(source.cells[part] >> TOKEN_TAG >= source.heads[K2, FIRST_TAG])
    cells = source.cells[places]
    cells = cells & ~np.uint32(0xFFFF << TOKEN_VALUE) | codes[cells >> TOKEN_VALUE & 0xFFFF]
    first, end = np.searchsorted(moved, [part.start // LANES << 32, part.stop // LANES << 32])
    return np.concatenate([places // LANES << 32 | cells, moved[first:end]])


def _group_cells(heads: I64, unigram: Unigram, g1: F64, gg: F64) -> tuple[I64, F64]:
    one_each, (lasts, groups), triples = examples(unigram), np.nonzero(g1 > 0.1), np.nonzero(gg > 0.1)
    of_g1 = _cells(heads, unigram, G1, [lasts.astype(np.uint16), one_each[groups]])
    of_gg = _cells(heads, unigram, GG, [one_each[each] for each in triples])
    return np.concatenate([of_g1, of_gg]), np.concatenate([g1[lasts, groups], gg[triples]])


def _filled(part: slice, heads: I64, cells: I64, counts: F64, random: np.random.Generator) -> U32:
    """A part of a table, from cells without counts, which may repeat, and their counts."""
    cells, which = np.unique(cells, return_inverse=True)
    # Rounding at random keeps a light model's singletons in proportion to its weight.
    counts = np.bincount(which, counts) + random.random(len(cells))
    line, key = (cells >> 32) - part.start // LANES, cells & 0xFFFFFFFF
    head = np.searchsorted(heads[1:, FIRST_TAG], key >> heads[0, TAG_BIT], "right")

    order = np.lexsort((-np.where(counts < 1, 0, counts) / (1 + _LONGER_COSTS * head), line))
    rank = np.arange(len(order)) - np.searchsorted(line[order], line[order])
    kept = (rank < LANES) & (counts[order] >= 1)
    order, rank = order[kept], rank[kept]
    line, key, counts, head = line[order], key[order], np.floor(counts[order]), head[order]

    # A context whose greatest count would not fit is scaled down as a whole.
    _, context = np.unique(line * LANES // heads[head, WIDTH] << 32 | key >> heads[0, TAG_BIT], return_inverse=True)
    most = (1 << int(heads[0, VALUE_BIT])) - 2
    greatest = np.full(len(context), float(most))
    np.maximum.at(greatest, context, counts)
    result = np.zeros(part.stop - part.start, np.uint32)
    result[line * LANES + rank] = key | np.ceil(counts * most / greatest[context]).astype(np.int64)
    return result
