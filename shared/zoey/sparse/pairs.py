"""The pairs of tokens that k1 holds, read back out of their cells."""

from typing import Any, NamedTuple

import numpy as np

from zoey.arrays import U8, Bools, Tokens
from zoey.native.jit import i64, kernel, u64
from zoey.native.lanes import LANES, bits, load, lowest_bit, popcount
from zoey.sparse import addresses, cell
from zoey.sparse.layout import K1
from zoey.sparse.tables import Tables
from zoey.sparse.unigram import group_of
from zoey.sparse.writing import is_k1


class Pairs(NamedTuple):
    lasts: Tokens
    tokens: Tokens
    counts: U8  # as cells hold them

    def only(self, chosen: Bools) -> Pairs:
        places = np.flatnonzero(chosen)
        return Pairs(self.lasts.take(places), self.tokens.take(places), self.counts.take(places))


def pairs_of(pinned: Any) -> Pairs:
    count, name_bits = _count(pinned), pinned.fields.name_bits
    pairs = Pairs(np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.uint8))
    _list(pinned, pow(addresses.scatter(name_bits), -1, 1 << name_bits), pairs)
    return pairs


@kernel
def _count(tables: Tables) -> int:
    count = 0
    for start in range(0, tables.heads[K1].buckets * tables.heads[K1].width, LANES):
        count += popcount(bits(is_k1(tables, load(tables.cells, start))))
    return count


@kernel
def _list(tables: Tables, unscatter: int, pairs: Pairs) -> None:
    count, k1 = u64(0), tables.heads[K1]
    width, tags = k1.width, k1.tags
    for bucket in range(k1.buckets):
        place, end = addresses.first_place(k1, bucket), (bucket + 1) * width
        for start in range(bucket * width, end, 4 * LANES):
            found = 0
            for offset in range(0, min(4 * LANES, end - start), LANES):
                found |= bits(is_k1(tables, load(tables.cells, start + offset))) << offset
            while found:
                held, found = i64(tables.cells[u64(start + lowest_bit(found))]), found & found - 1
                token = tables.codes.tokens[u64(cell.value_of(cell.TOKEN, held))]
                group = i64(group_of(tables.unigram.entries[token]))
                last = addresses.last_token(
                    tables.name_bits, tags, place, group, cell.tag_of(cell.TOKEN, held), unscatter
                )
                pairs.lasts[count] = min(last, len(tables.spelling) - 1)  # a forged file may name any
                pairs.tokens[count], pairs.counts[count] = token, cell.count_of(cell.TOKEN, held)
                count += u64(1)
