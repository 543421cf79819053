"""The pairs of tokens that k1 holds, read back out of their cells."""

from typing import NamedTuple

import numpy as np

from zoey.arrays import I64, U8, U32, Bools, Tokens
from zoey.memory.sparse import keys
from zoey.memory.sparse.cells import TOKEN_FULL, is_k1
from zoey.memory.sparse.layout import BUCKETS, K1, TOKEN_TAG, TOKEN_VALUE, WIDTH
from zoey.memory.sparse.unigram import Unigram, group_of
from zoey.native.jit import i64, kernel, u64
from zoey.native.lanes import LANES, bits, load, lowest_bit, popcount
from zoey.text.tokenizer import END_OF_TEXT


class Pairs(NamedTuple):
    lasts: Tokens
    tokens: Tokens
    counts: U8

    def only(self, chosen: Bools) -> "Pairs":
        places = np.flatnonzero(chosen)
        return Pairs(self.lasts.take(places), self.tokens.take(places), self.counts.take(places))


def pairs_of(cells: U32, heads: I64, unigram: Unigram) -> Pairs:
    count = _count(cells, heads)
    pairs = Pairs(np.empty(count, np.uint16), np.empty(count, np.uint16), np.empty(count, np.uint8))
    _list(cells, heads, unigram, pairs)
    return pairs


@kernel
def _count(cells: U32, heads: I64) -> int:
    count = 0
    for start in range(0, heads[K1, BUCKETS] * heads[K1, WIDTH], LANES):
        count += popcount(bits(is_k1(heads, load(cells, start))))
    return count


@kernel
def _list(cells: U32, heads: I64, unigram: Unigram, pairs: Pairs) -> None:
    count, width = u64(0), heads[K1, WIDTH]
    for bucket in range(heads[K1, BUCKETS]):
        place = keys.first_place(heads, bucket)
        for start in range(bucket * width, (bucket + 1) * width, 4 * LANES):
            found = 0
            for offset in range(0, min(4 * LANES, (bucket + 1) * width - start), LANES):
                found |= bits(is_k1(heads, load(cells, start + offset))) << offset
            while found:
                cell, found = i64(cells[u64(start + lowest_bit(found))]), found & found - 1
                token = unigram.tokens[u64(cell >> TOKEN_VALUE & 0xFFFF)]
                last = keys.context_of(heads, place, i64(group_of(unigram.entries[token])), cell >> TOKEN_TAG)
                pairs.lasts[count] = min(last, END_OF_TEXT)  # a forged file may name any
                pairs.tokens[count], pairs.counts[count] = token, cell & TOKEN_FULL
                count += u64(1)
