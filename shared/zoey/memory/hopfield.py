"""The CPU back end of cleanup, on bit planes (13 MB for GPT-2).

The planes are stored sideways: one 256-bit vector holds one dimension of 256 rows. A query then only names the
dimensions to add and those to subtract, and a tree of carry-save adders counts for 256 rows at once. That takes a third
of the instructions of a popcount for each row, and a tile of 256 rows stays in the cache for all the queries.
"""

import functools

import numpy as np
from numba import prange
from numpy.typing import ArrayLike

from zoey.arrays import I16, I32, U8, U16, Trits, aligned_zeros
from zoey.memory.cleanup import BINS, Recall, checked, partition
from zoey.memory.items import item_vectors, row_count
from zoey.native.jit import i64, inline, kernel, parallel_kernel, u64
from zoey.native.lanes import LANES, Lanes, bits, load, lowest_bit, prefetch, splat, store, view
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
from zoey.vsa import DIMENSIONS, unpack

_TILE = LANES * 16  # rows; row `16 * bit + lane` of a tile is that bit of that lane
_DIMENSION = 2 * LANES  # a tile's words for one dimension: where the trit is 1, then where it is 2
_GROUP = 16  # dimensions added in one round
_NOTHING = DIMENSIONS * _DIMENSION  # a dimension of zeros, which pads a list to whole groups
_DIGITS = 11  # a sum is kept modulo 2048, which tells apart all 2001 dots
_BATCH = 64  # queries whose dots are held at once


class CpuCleanup:
    """
    >>> from zoey.vsa import encode_token, pack
    >>> CpuCleanup()(pack(encode_token([464])), top=1).ids.tolist()
    [[464]]
    """

    def __init__(self, threads: int = 1, tokenizer: Tokenizer = GPT2) -> None:
        self.threads, self._tokenizer, self._rows = threads, tokenizer, row_count(tokenizer)

    def __call__(self, queries: U8, top: int = 8, tokens: ArrayLike = (), histogram: bool = False) -> Recall:
        count, wanted = len(queries), checked(self._rows, queries, top, tokens)
        ids, best, given = (np.empty((count, width), np.int32) for width in (top, top, wanted.shape[1]))
        counts = np.zeros((count, BINS), np.int32)
        for start in range(0, count, _BATCH):
            part = slice(start, start + _BATCH)
            dots = self._padded_dots(queries[part])
            _summarise(dots, self._rows, ids[part], best[part], counts[part], threads=min(self.threads, len(dots)))
            given[part] = dots[np.arange(len(dots))[:, None], wanted[part]]
        if histogram:
            return Recall(ids, best, given, counts, None)
        return Recall(ids, best, given, None, np.log(partition(counts)))

    def dots(self, queries: U8) -> I16:
        """`(n, rows)`: every dot of each packed query."""
        checked(self._rows, queries, 0, ())
        return self._padded_dots(queries)[:, : self._rows]

    def _padded_dots(self, queries: U8) -> I16:
        places = np.empty((len(queries), DIMENSIONS + 2 * _GROUP), np.uint16)
        lists = np.empty((len(queries), 3), np.int32)
        _list_dimensions(unpack(queries), places, lists)
        planes = _planes(self._tokenizer)
        dots = np.empty((len(queries), len(planes) * _TILE), np.int16)
        _dots(planes, places, lists, np.empty((len(planes), _DIGITS * LANES), np.uint16), dots, threads=self.threads)
        return dots


@functools.lru_cache(2)
def _planes(tokenizer: Tokenizer) -> U16:
    tiles = -(-row_count(tokenizer) // _TILE)
    planes = aligned_zeros(tiles * (_NOTHING + _DIMENSION), "<u2").reshape(tiles, -1)
    _transpose(item_vectors(tokenizer), np.empty((2, DIMENSIONS), np.uint16), planes)
    return planes


@kernel
def _transpose(items: Trits, words: U16, planes: U16) -> None:
    for tile in range(len(planes)):
        for lane in range(LANES):
            words.fill(0)
            for row in range(tile * _TILE + lane, min((tile + 1) * _TILE, len(items)), LANES):
                vector, bit = items[row], np.uint16(1 << row % _TILE // LANES)
                for trit in range(2):
                    for i in range(DIMENSIONS):
                        words[trit, i] |= bit if vector[i] == trit + 1 else np.uint16(0)
            for i in range(DIMENSIONS):
                planes[tile, i * _DIMENSION + lane] = words[0, i]
                planes[tile, i * _DIMENSION + LANES + lane] = words[1, i]


@kernel
def _list_dimensions(queries: Trits, places: U16, lists: I32) -> None:
    """List each query's negative dimensions, then its positive ones. Note where each list ends, and the query's sum."""
    for query in range(len(queries)):
        end, balance = 0, 0
        for side in range(2):
            start = end
            for i in range(DIMENSIONS):
                places[query, end] = i * _DIMENSION
                end += queries[query, i] == 2 * side
            balance += (2 * side - 1) * (end - start)
            while end % _GROUP:
                places[query, end] = _NOTHING
                end += 1
            lists[query, side] = end
        lists[query, 2] = balance


@parallel_kernel
def _dots(planes: U16, places: U16, lists: I32, scratch: U16, dots: I16) -> None:
    for tile in prange(len(planes)):
        for query in range(len(places)):
            _tile_dots(
                planes[tile], places[query], lists[query], scratch[tile], dots[query], tile * _TILE, len(places) == 1
            )


@inline
def _tile_dots(tile: U16, places: U16, ends: I32, digits: U16, dots: I16, first_row: int, alone: bool) -> None:
    """A dot is the sum of the row's trits where the query is +1, less those where it is -1, less the query's sum."""
    for digit in range(_DIGITS):
        store(digits, digit * LANES, 0)
    start = 0
    for side in range(2):
        ones, twos, fours, eights = (
            load(digits, 0),
            load(digits, LANES),
            load(digits, 2 * LANES),
            load(digits, 3 * LANES),
        )
        sixteens = load(digits, 4 * LANES)
        for at in range(start, ends[side], _GROUP):
            if alone:  # then fetching the planes is most of the work, so start on the next tile's
                for each in range(_GROUP):
                    prefetch(tile, i64(places[u64(at + each)]) + _NOTHING + _DIMENSION)
            first, ones, twos, fours, eights = _add_eight(tile, places, at, ones, twos, fours, eights)
            second, ones, twos, fours, eights = _add_eight(tile, places, at + 8, ones, twos, fours, eights)
            carry, sixteens = _carry_save(sixteens, first, second)
            for digit in range(5, _DIGITS):
                before = load(digits, digit * LANES)
                store(digits, digit * LANES, before ^ carry)
                carry &= before
        for digit, value in enumerate((ones, twos, fours, eights, sixteens)):
            store(digits, digit * LANES, value)
        if side == 0:  # flipping every bit negates the sum, and takes off 1
            for digit in range(_DIGITS):
                store(digits, digit * LANES, load(digits, digit * LANES) ^ 0xFFFF)
        start = ends[side]
    for bit in range(16):
        sums = splat(np.uint16(0))
        for digit in range(_DIGITS):
            sums |= (load(digits, digit * LANES) >> bit & 1) << digit
        store(dots, first_row + bit * LANES, view((sums + (1 - ends[2] + DIMENSIONS) & 2047) - DIMENSIONS, np.int16))


@inline
def _carry_save(a: Lanes, b: Lanes, c: Lanes) -> tuple[Lanes, Lanes]:
    """The carry and the sum of three bits."""
    odd = a ^ b
    return a & b | odd & c, odd ^ c


@inline
def _add_one(tile: U16, place: int, ones: Lanes) -> tuple[Lanes, Lanes]:
    """The carry and the sum of a trit and a bit."""
    is_one, is_two = load(tile, i64(place)), load(tile, i64(place) + LANES)
    return is_two | is_one & ones, ones ^ is_one


@inline
def _add_two(tile: U16, places: U16, at: int, ones: Lanes, twos: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    first, ones = _add_one(tile, places[u64(at)], ones)
    second, ones = _add_one(tile, places[u64(at + 1)], ones)
    carry, twos = _carry_save(twos, first, second)
    return carry, ones, twos


@inline
def _add_four(tile: U16, places: U16, at: int, ones: Lanes, twos: Lanes, fours: Lanes) -> tuple[Lanes, ...]:
    first, ones, twos = _add_two(tile, places, at, ones, twos)
    second, ones, twos = _add_two(tile, places, at + 2, ones, twos)
    carry, fours = _carry_save(fours, first, second)
    return carry, ones, twos, fours


@inline
def _add_eight(
    tile: U16, places: U16, at: int, ones: Lanes, twos: Lanes, fours: Lanes, eights: Lanes
) -> tuple[Lanes, ...]:
    first, ones, twos, fours = _add_four(tile, places, at, ones, twos, fours)
    second, ones, twos, fours = _add_four(tile, places, at + 4, ones, twos, fours)
    carry, eights = _carry_save(eights, first, second)
    return carry, ones, twos, fours, eights


@parallel_kernel
def _summarise(dots: I16, rows: int, ids: I32, best: I32, counts: I32) -> None:
    for query in prange(len(dots)):
        _summarise_one(dots[query], rows, ids[query], best[query], counts[query])


@inline
def _summarise_one(dots: I16, rows: int, ids: I32, best: I32, counts: I32) -> None:
    for row in range(rows):
        counts[u64(dots[row] + DIMENSIONS)] += 1
    # The histogram says which is the lowest of the best dots, so few rows pass it.
    lowest, above = DIMENSIONS + 1, 0
    while above < len(ids):
        lowest -= 1
        above += counts[lowest + DIMENSIONS]
    kept = 0
    for start in range(0, rows if len(ids) else 0, LANES):
        passed = bits(load(dots, start) >= lowest)
        while passed:
            row = start + lowest_bit(passed)
            passed &= passed - 1
            if row < rows and (kept < len(ids) or dots[row] > best[kept - 1]):
                kept = min(kept + 1, len(ids))
                place = kept - 1
                while place and best[place - 1] < dots[row]:
                    ids[place], best[place] = ids[place - 1], best[place - 1]
                    place -= 1
                ids[place], best[place] = row, dots[row]
