"""How the heads are read: what followed a token's contexts, what of that is in its group, and what is the token."""

import numpy as np

from zoey.arrays import I64, U32
from zoey.memory.sparse.cells import AHEAD, GROUP_FULL, TOKEN_FULL, group_range, within
from zoey.memory.sparse.evidence import DISTINCT, GG_LANE, PART, WHOLE
from zoey.memory.sparse.keys import BUCKET, GROUP, HOME, KEY, part
from zoey.memory.sparse.layout import (
    BUCKETS,
    G1,
    GG,
    GROUP_TAG,
    GROUP_WIDTH,
    K1,
    K2,
    K3,
    K4,
    START,
    TAGS,
    TOKEN_TAG,
    WIDTH,
)
from zoey.memory.sparse.unigram import Unigram
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import HALF, LANES, Lanes, arrange, load, prefetch, splat, store, totals, where

NO_WHOLES = np.empty(0, np.uint32)

_ALL, _IN_GROUP, _OWN = range(3)
_G1_AGAIN = HALF + 4  # a spare lane, which gives the choice of a token g1's state; the last one gives it k2's


def group_wholes(cells: U32, heads: I64) -> U32:
    """The WHOLE of each of the group heads' contexts. Until the next write, it spares `read` their buckets."""
    wholes = np.zeros(2 * heads[G1, BUCKETS] * heads[G1, TAGS], np.uint32)
    _add_up(cells, heads, wholes)
    return wholes


@kernel
def _add_up(cells: U32, heads: I64, wholes: U32) -> None:
    for place in range(heads[G1, START], len(cells)):
        if cells[place]:
            wholes[_context(heads, place, cells[place])] += cells[place] & GROUP_FULL | DISTINCT


@inline
def read(
    cells: U32, heads: I64, wholes: U32, unigram: Unigram, addresses: U32, i: int, last: int, evidence: U32
) -> None:
    """Fill in token i's evidence. The tokens up to `last` will be read next."""
    ahead, (low, span) = min(i + AHEAD, last), group_range(unigram, 0, part(addresses, i, GROUP))
    nothing = splat(np.uint32(0))
    if len(wholes):
        g1, gg = (nothing, nothing, _own(cells, addresses, i, G1)), (nothing, nothing, _own(cells, addresses, i, GG))
        for head in (G1, GG):
            prefetch(cells, part(addresses, ahead, 3 * head + HOME))
    else:
        g1 = _scan(cells, addresses, i, ahead, G1, GROUP_WIDTH, 0, 0)
        gg = _scan(cells, addresses, i, ahead, GG, GROUP_WIDTH, 0, 0)
    k1 = _scan(cells, addresses, i, ahead, K1, heads[K1, WIDTH], low, span)
    k2 = _scan(cells, addresses, i, ahead, K2, heads[K2, WIDTH], low, span)
    k3 = _scan(cells, addresses, i, ahead, K3, LANES, low, span)
    k4 = _scan(cells, addresses, i, ahead, K4, LANES, low, span)
    sums = totals((
        g1[_ALL], k2[_ALL], k3[_ALL], k4[_ALL], gg[_ALL], g1[_OWN], gg[_OWN], nothing,
        k1[_IN_GROUP], k2[_IN_GROUP], k3[_IN_GROUP], k4[_IN_GROUP], k1[_OWN], k2[_OWN], k3[_OWN], k4[_OWN],
    ))  # fmt: skip
    # Into the lanes of MAP_INPUTS, by their places in that tuple.
    store(evidence[WHOLE], 0, arrange(sums, (0, 1, 2, 3, 4, 7, 7, 7, 8, 9, 10, 11, 0, 7, 7, 1)))
    store(evidence[PART], 0, arrange(sums, (5, 9, 10, 11, 6, 7, 7, 7, 12, 13, 14, 15, 7, 7, 7, 7)))
    if len(wholes):
        for head, lane in ((G1, 0), (G1, _G1_AGAIN), (GG, GG_LANE)):
            bucket, key = part(addresses, i, 3 * head + BUCKET), part(addresses, i, 3 * head + KEY)
            evidence[WHOLE, lane] = wholes[_context(heads, bucket, key)]


@inline
def _context(heads: I64, place: int, cell: int) -> int:
    tags = 2 * heads[G1, TAGS]
    return u64((place - heads[G1, START]) // GROUP_WIDTH * tags + (i64(cell) >> GROUP_TAG & tags - 1))


@inline
def _scan(
    cells: U32, addresses: U32, i: int, ahead: int, head: int, width: int, low: int, span: int
) -> tuple[Lanes, Lanes, Lanes]:
    """Tallies, still to be added up, of ALL a context's cells, of those IN_GROUP, and of the token's OWN."""
    bucket, coming = part(addresses, i, 3 * head + BUCKET), part(addresses, ahead, 3 * head + BUCKET)
    tag_bits, full = (-1 << TOKEN_TAG, TOKEN_FULL) if head < G1 else (-1 << GROUP_TAG, GROUP_FULL)
    tag, whole, in_group, offset = (
        part(addresses, i, 3 * head + KEY) & tag_bits,
        splat(np.uint32(0)),
        splat(np.uint32(0)),
        0,
    )
    while True:  # quicker than a range, which LLVM unrolls
        prefetch(cells, coming + offset)
        line = load(cells, bucket + offset)
        whole += where(line & tag_bits == tag, line & full | DISTINCT, 0)
        in_group += where(within(line, tag | low, span), line & full | DISTINCT, 0)
        if (offset := offset + LANES) >= width:
            return whole, in_group, _own(cells, addresses, i, head)


@inline
def _own(cells: U32, addresses: U32, i: int, head: int) -> Lanes:
    line = load(cells, part(addresses, i, 3 * head + (BUCKET if K2 < head < G1 else HOME)))
    full = TOKEN_FULL if head < G1 else GROUP_FULL
    return where(line & ~full == part(addresses, i, 3 * head + KEY), line & full | DISTINCT, 0)
