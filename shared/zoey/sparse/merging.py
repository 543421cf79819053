"""Sparse maps of one layout as one. Keys do not depend on the seed, so equal contexts meet in the same line.

Each map has groups of its own. The result's are the most trusted map's, with its rarer tokens placed anew by all the
maps' pairs. Moving its common tokens too would blur the group heads by more than it gains.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from zoey.arrays import F64, I64, U8, U32, Tokens
from zoey.native.lanes import LANES
from zoey.sparse import addresses, cell, codes, dreaming
from zoey.sparse.codes import NO_CODE
from zoey.sparse.grams import grams_of
from zoey.sparse.grouping import regrouped
from zoey.sparse.layout import K1, Layout, Rows
from zoey.sparse.map import SparseMap
from zoey.sparse.pairs import Pairs, pairs_of
from zoey.sparse.remapping import examples, remapped
from zoey.sparse.unigram import count_of, entries_of, groups_of

_CELLS = 1 << 20  # of all the maps together, worked on at once
_COMMON = 50  # a token with this count in the merged unigram keeps its group
_ROUNDING = 1e-3  # of a count, which is not worth rounding up
_LONGER_COSTS = 0.5  # a cell's strength is its count / (1 + this for each token of context after the first)

_LINE_BIT = 32  # here a cell has its line's number above it


def merge(maps: Sequence[SparseMap], weights: F64, trust: F64, layout: Layout | None = None) -> SparseMap:
    """Counts add up by `weights`, and each line keeps its strongest cells. The mixers are averaged by `trust`.

    The result may have another `layout`, with the same heads.
    """
    layout, tokenizer, random = layout or maps[0].layout, maps[0].tokenizer, np.random.default_rng(0)
    pairs, rows = [pairs_of(each.tables) for each in maps], layout.rows(tokenizer.size)
    # The unigram counts new pairs, and a pair that is new to several maps would be new to one map only once.
    counts = sum(weight * count_of(each.unigram.entries) for weight, each in zip(weights, maps, strict=True))
    counts = np.ceil(counts * np.linalg.norm(trust / trust.sum()) - _ROUNDING)
    groups = _groups(maps[int(trust.argmax())], pairs, counts)

    group_counts, mixer = [0.0] * (len(rows) - layout.token_heads), 0.0
    for each, its_pairs, weight, share in zip(maps, pairs, weights, trust / trust.sum(), strict=True):
        its = remapped(each, its_pairs, groups)
        group_counts = [sums + weight * more for sums, more in zip(group_counts, its.counts, strict=True)]
        mixer += share * its.weights
    arrays = SparseMap(layout, tokenizer).arrays()
    arrays["unigram"], arrays["mixer"][:] = entries_of(groups, counts), np.rint(mixer)
    if "codes" in arrays:
        arrays["codes"] = codes.allot(
            groups, counts, maps[0].priors.mass, np.any([each.has_code() for each in maps], axis=0)
        )
    if layout.swarm_rows:
        arrays["wear"][:] = sum(each.arrays()["wear"] for each in maps)
        arrays["placed"][:] = np.packbits(np.any([each.placed for each in maps], axis=0))
        arrays |= dreaming.inherited(maps[int(trust.argmax())], layout.swarm_rows)
    result = SparseMap(layout, tokenizer, arrays)
    if layout.swarm_rows:
        dreaming.relearn(result, maps, pairs, trust / trust.sum(), random)

    moved = [_moved(each, its_pairs, result) for each, its_pairs in zip(maps, pairs, strict=True)]
    for part in layout.parts(_CELLS // len(maps)):
        held = [_token_cells(each, part, its_moved, result) for each, its_moved in zip(maps, moved, strict=True)]
        cells, each_weight = np.concatenate(held), np.repeat(weights, list(map(len, held)))
        found = cell.count_of(cell.TOKEN, cells)
        counts = each_weight * cell.expanded(found, layout.exact_bits)
        result.cells[part] = _filled(
            part, cell.TOKEN, layout, rows[: layout.token_heads], cells - found, counts, random
        )
    part, found = slice(layout.token_cells, layout.cells), _group_cells(result, group_counts)
    result.cells[part] = _filled(part, cell.GROUP, layout, rows[layout.token_heads :], *found, random)
    return result


def _groups(base: SparseMap, pairs: list[Pairs], counts: F64) -> U8:
    groups = groups_of(base.unigram.entries)
    if len(pairs) == 1:
        return groups
    together = Pairs(*map(np.concatenate, zip(*pairs, strict=True)))
    return regrouped(groups, base.priors.kind, together, counts >= _COMMON)


def _cells(result: SparseMap, head: int, columns: list[Tokens]) -> I64:
    _, homes, keys = addresses.of_grams(result.tables, head, columns)
    return homes.astype(np.int64) // LANES << _LINE_BIT | keys


def _moved(source: SparseMap, pairs: Pairs, result: SparseMap) -> I64:
    """Its cells that must be addressed anew, in order: k1's, which go by groups, or for another layout all."""
    moving, cells = K1 + 1 if source.layout == result.layout else None, []
    for head, (grams, counts) in enumerate(itertools.islice(grams_of(source, pairs), moving)):
        has_code = result.has_code().take(grams[-1])
        cells.append(_cells(result, head, [*grams[:, has_code]]) | counts[has_code])
    return np.sort(np.concatenate(cells))


def _token_cells(source: SparseMap, part: slice, moved: I64, result: SparseMap) -> I64:
    """What a map brings to a part of the token table: the cells that stay there, and those that move there."""
    first, end = np.searchsorted(moved, [part.start // LANES << _LINE_BIT, part.stop // LANES << _LINE_BIT])
    if source.layout != result.layout:
        return moved[first:end]
    last_of_k1 = source.tables.fields.heads[K1]["tags"]
    places = part.start + np.flatnonzero(cell.tag_of(cell.TOKEN, source.cells[part]) > last_of_k1)
    old = source.cells[places].astype(np.int64)
    code = result.codes.of_token.take(source.codes.tokens).astype(np.int64)[cell.value_of(cell.TOKEN, old)]
    new = cell.encode(cell.TOKEN, cell.tag_of(cell.TOKEN, old), code, cell.count_of(cell.TOKEN, old))
    return np.concatenate([(places // LANES << _LINE_BIT | new)[code != NO_CODE], moved[first:end]])


def _group_cells(result: SparseMap, group_counts: list[Any]) -> tuple[I64, F64]:
    cells, counts, one_each = [], [], examples(result)
    for number, table in enumerate(group_counts, result.layout.token_heads):
        held: Any = np.nonzero(table > 0.1)
        *context, groups = held
        context = [one_each[each] for each in context] if result.layout.heads[number].reads == "group" else context
        cells.append(_cells(result, number, [*context, one_each[groups]]))
        counts.append(table[held])
    return np.concatenate(cells), np.concatenate(counts)


def _filled(
    part: slice, form: cell.Format, layout: Layout, heads: Rows, cells: I64, counts: F64, random: np.random.Generator
) -> U32:
    """A part of a table, from cells without counts, which may repeat, and their counts."""
    cells, which = np.unique(cells, return_inverse=True)
    # Rounding at random keeps a light model's singletons in proportion to its weight.
    counts = np.bincount(which, counts) + random.random(len(cells))
    line, key = (cells >> _LINE_BIT) - part.start // LANES, cells & (1 << _LINE_BIT) - 1
    head = np.searchsorted(heads["first_tag"][1:], cell.tag_of(form, key), "right")

    order = np.lexsort((-np.where(counts < 1, 0, counts) / (1 + _LONGER_COSTS * (heads["context"] - 1))[head], line))
    rank = np.arange(len(order)) - np.searchsorted(line[order], line[order])
    kept = (rank < LANES) & (counts[order] >= 1)
    order, rank = order[kept], rank[kept]
    line, key, counts, head = line[order], key[order], np.floor(counts[order]), head[order]

    # A context whose greatest count would not fit is scaled down as a whole.
    buckets = line * LANES // heads["width"][head]
    _, context = np.unique(buckets << _LINE_BIT | cell.tag_of(form, key), return_inverse=True)
    most = (
        cell.expanded(cell.most_count(form) - 1, layout.exact_bits) if form == cell.TOKEN else cell.most_count(form) - 1
    )
    greatest = np.full(len(context), float(most))
    np.maximum.at(greatest, context, counts)
    result = np.zeros(part.stop - part.start, np.uint32)
    counts = np.ceil(counts * most / greatest[context])
    result[line * LANES + rank] = key | np.rint(
        cell.packed(counts, layout.exact_bits) if form == cell.TOKEN else counts
    ).astype(np.int64)
    return result
