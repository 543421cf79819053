"""The n-grams that a map holds, read back out of its cells, so that they can be written into a map of another size.

A cell has too little of its context's address for a larger table. But k1's pairs can be read back, each pair may be a
context of k2, each triple found there one of k3, and so on. A cell whose context none of them gives is left behind.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from zoey.arrays import I64, U32, U64, Tokens
from zoey.native.jit import i64, kernel, u64
from zoey.native.lanes import LANES, bits, load, lowest_bit
from zoey.sparse import addresses, cell
from zoey.sparse.layout import K1
from zoey.sparse.map import SparseMap
from zoey.sparse.pairs import Pairs
from zoey.sparse.tables import Tables

_MOST_ROUNDS = 64  # in which the end of an n-gram that was found is tried as the context of more
_FEW = 1 << 20  # n-grams; continuing them makes about ten times as many
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Grams(NamedTuple):
    tokens: Tokens  # [place in the n-gram, n-gram]
    counts: I64  # as cells hold them


def grams_of(source: SparseMap, pairs: Pairs) -> Iterator[Grams]:
    """Those of each token head in turn."""
    yield (shorter := Grams(np.array([pairs.lasts, pairs.tokens]), pairs.counts.astype(np.int64)))
    earlier = shorter
    for head in range(K1 + 1, source.layout.token_heads):
        length = source.layout.heads[head].context
        contexts = [
            np.full((length, 1), source.tokenizer.end, np.uint32),
            _grown(source, head - 1, shorter.tokens, length),
        ]
        if head - 2 > K1 and len(earlier.counts) < _FEW:  # a full map keeps many a cell whose context it has dropped
            contexts.append(_grown(source, head - 2, earlier.tokens, length))
        (grams, places), earlier = _all_after(source, head, np.hstack(contexts)), shorter
        # Where two contexts share a tag, the cell goes to the one whose n-gram ends in a shorter one that is known.
        is_likely = np.isin(_hashes(grams[-len(shorter.tokens) :]), _hashes(shorter.tokens))
        kept = is_likely | ~np.isin(places, places[is_likely])
        yield (shorter := Grams(grams[:, kept], cell.count_of(cell.TOKEN, source.cells[places[kept]]).astype(np.int64)))


def _grown(source: SparseMap, head: int, grams: Tokens, length: int) -> Tokens:
    """A head's n-grams, continued in every way that it knows."""
    while len(grams) < length:
        grams, _ = _followed(source, head, grams)
    return grams


def _all_after(source: SparseMap, head: int, contexts: Tokens) -> tuple[Tokens, I64]:
    tried, found = np.empty(0, np.uint64), []
    for _ in range(_MOST_ROUNDS):
        hashes, first = np.unique(_hashes(contexts := _padded(contexts, source.tokenizer.end)), return_index=True)
        is_new = ~np.isin(hashes, tried, assume_unique=True)
        found.append(_followed(source, head, contexts[:, first[is_new]]))
        tried, contexts = np.append(tried, hashes[is_new]), found[-1][0][1:]
        if not contexts.size:
            break
    return np.hstack([grams for grams, _ in found]), np.concatenate([places for _, places in found])


def _padded(contexts: Tokens, end: int) -> Tokens:
    """Nothing before an end of text is a part of a context."""
    return np.where(np.logical_or.accumulate(contexts[::-1] == end)[::-1], np.uint32(end), contexts)


def _followed(source: SparseMap, head: int, grams: Tokens) -> tuple[Tokens, I64]:
    """Each n-gram with each token that a head has after its end, and the places of those cells."""
    tables: Any = source.tables
    buckets, _, keys = addresses.of_grams(tables, head, [*grams[-source.layout.heads[head].context :], grams[-1]])
    found = np.empty((2, _list(tables, head, buckets, keys, np.empty((2, 0), np.int64))), np.int64)
    _list(tables, head, buckets, keys, found)
    which, places = found
    return np.vstack([grams[:, which], source.codes.tokens[cell.value_of(cell.TOKEN, source.cells[places])]]), places


def _hashes(grams: Tokens) -> U64:
    hashes = np.zeros(grams.shape[1], np.uint64)
    for tokens in grams:
        hashes = (hashes ^ hashes >> np.uint64(32) ^ tokens + np.uint64(1)) * _ODD
    return hashes


@kernel
def _list(tables: Tables, head: int, buckets: U32, keys: U32, found: I64) -> int:
    """Count the cells of some contexts. If `found` has room, list each one's context and place."""
    count = 0
    for which in range(len(buckets)):
        for start in range(i64(buckets[which]), i64(buckets[which]) + tables.heads[head].width, LANES):
            held = bits(
                cell.context_of(cell.TOKEN, load(tables.cells, start)) == cell.context_of(cell.TOKEN, keys[which])
            )
            while held:
                if found.shape[1]:
                    found[0, u64(count)], found[1, u64(count)] = which, start + lowest_bit(held)
                count, held = count + 1, held & held - 1
    return count
