"""Sparse maps of one layout as one. Keys do not depend on the seed, so equal contexts meet in the same line."""

from collections.abc import Sequence

import numpy as np

from zoey.arrays import F64, I64, U32
from zoey.memory.sparse.layout import BUCKETS, COUNT_BITS, START, TAG_SHIFT, WIDTH
from zoey.memory.sparse.map import SparseMap
from zoey.native.lanes import LANES

_CELLS = 1 << 20  # of all the maps together, worked on at once


def merge(maps: Sequence[SparseMap], weights: F64, trust: F64) -> SparseMap:
    """Counts add up by `weights`, and each line keeps its strongest cells. The mixers are averaged by `trust`."""
    layout, random = maps[0].layout, np.random.default_rng(0)
    arrays = SparseMap(layout).arrays()
    for head in layout.table():
        end, step = head[START] + head[BUCKETS] * head[WIDTH], max(_CELLS // len(maps) // head[WIDTH], 1) * head[WIDTH]
        for start in range(head[START], end, step):
            part = slice(start, min(start + step, end))
            arrays["cells"][part] = _merge_buckets(np.stack([each.cells[part] for each in maps]), weights, head, random)
    unigram = sum(weight * each.unigram for weight, each in zip(weights, maps, strict=True))
    arrays["unigram"][:] = np.ceil(unigram * min(0xFFFD / max(np.max(unigram), 1), 1))
    arrays["mixer"][:] = np.rint(np.average([each.arrays()["mixer"] for each in maps], axis=0, weights=trust))
    return SparseMap(layout, arrays)


def _merge_buckets(cells: U32, weights: F64, head: I64, random: np.random.Generator) -> U32:
    full = (1 << int(head[COUNT_BITS])) - 1
    source, place = np.nonzero(cells)
    held = cells[source, place].astype(np.int64)
    keys, which = np.unique(place // LANES << 32 | held & ~full, return_inverse=True)  # a line, a tag and a value
    # Rounding at random keeps a light model's singletons in proportion to its weight.
    counts = np.bincount(which, weights[source] * (held & full)) + random.random(len(keys))
    line, key = keys >> 32, keys & 0xFFFFFFFF

    order = np.lexsort((-counts, line))
    rank = np.arange(len(order)) - np.searchsorted(line[order], line[order])
    kept = (rank < LANES) & (counts[order] >= 1)
    order, rank = order[kept], rank[kept]
    line, key, counts = line[order], key[order], np.floor(counts[order])

    # A context whose greatest count would not fit is scaled down as a whole.
    _, context = np.unique(line * LANES // head[WIDTH] << 32 | key >> head[TAG_SHIFT], return_inverse=True)
    greatest = np.full(len(context), full - 1.0)
    np.maximum.at(greatest, context, counts)
    result = np.zeros(cells.shape[1], np.uint32)
    result[line * LANES + rank] = key | np.ceil(counts * (full - 1) / greatest[context]).astype(np.int64)
    return result
