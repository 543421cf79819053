"""Top-k and log-sum-exp over the item memory in int8, without ever writing the matrix of dots.

The first kernel reduces each tile of rows to its two best keys and its sum of exponentials. The second takes a query's
best keys in order, and goes back to a tile's rows only when both of its keys are used up, which few queries need.
0 is no key. The kernels are compiled for one number of rows, `size`.
"""

import math

import torch
import triton
import triton.language as tl

from zoey.memory.cleanup import BINS, TEMPERATURE
from zoey.memory.gpu.shapes import ID_BITS, LAST_ID, TILE, WIDTH, Reduced
from zoey.vsa import DIMENSIONS

_TILE, _WIDTH, _ID_BITS, _LAST_ID = map(tl.constexpr, (TILE, WIDTH, ID_BITS, LAST_ID))
_BINS, _MIDDLE = tl.constexpr(BINS), tl.constexpr(DIMENSIONS)
_STEP = tl.constexpr(128)  # dimensions multiplied at a time
_LOG2_SCALE = tl.constexpr(math.log2(math.e) / TEMPERATURE)

ITEM_TYPE = torch.int8


def query_bytes(size: int) -> int:
    """Of working memory."""
    return 3 * 4 * triton.cdiv(size, TILE)


def reduce(
    items: torch.Tensor, size: int, queries: torch.Tensor, top: int, tokens: torch.Tensor, histogram: bool
) -> Reduced:
    (count, wanted), tile_count = tokens.shape, triton.cdiv(size, TILE)
    tiles = queries.new_empty((count, 3, tile_count), dtype=torch.int32)
    found = queries.new_empty((count, 2 * top + wanted + 1), dtype=torch.int32)
    bins = queries.new_zeros((count, BINS), dtype=torch.int32) if histogram else found
    block = 64 if count <= 64 else 128  # queries; with 4 warps and 3 stages, the best that was found on an H100
    grid = (triton.cdiv(count, block) * tile_count,)
    _reduce_tiles[grid](
        items, queries, tiles, bins, count, size, tile_count, block, histogram, num_warps=4, num_stages=3
    )
    padded = triton.next_power_of_2(tile_count)
    _select[(count,)](items, queries, tiles, tokens, found, top, wanted, size, tile_count, padded, num_warps=4)
    return found, bins if histogram else None


@triton.jit
def _keys(dots: tl.tensor, rows: tl.tensor, size: tl.constexpr) -> tl.tensor:
    return tl.where(rows < size, ((dots + _MIDDLE + 1) << _ID_BITS) + (_LAST_ID - rows), 0)


@triton.jit(do_not_specialize=["count"])
def _reduce_tiles(
    items: tl.tensor,
    queries: tl.tensor,
    tiles: tl.tensor,
    bins: tl.tensor,
    count: tl.tensor,
    size: tl.constexpr,
    tile_count: tl.constexpr,
    block: tl.constexpr,
    histogram: tl.constexpr,
) -> None:
    # Programs that run together share a tile, so the item memory is read from the card's memory once.
    blocks = tl.cdiv(count, block)
    tile = tl.program_id(0) // blocks
    query = tl.program_id(0) % blocks * block + tl.arange(0, block)
    rows, steps = tile * _TILE + tl.arange(0, _TILE), tl.arange(0, _STEP)
    left = queries + tl.minimum(query, count - 1)[:, None] * _WIDTH + steps[None, :]
    right = items + rows[None, :] * _WIDTH + steps[:, None]
    dots = tl.zeros((block, _TILE), tl.int32)
    for start in range(0, _WIDTH, _STEP):
        dots = tl.dot(tl.load(left + start), tl.load(right + start), dots, out_dtype=tl.int32)

    keys = _keys(dots, rows[None, :], size)
    best = tl.max(keys, 1)
    second = tl.max(tl.where(keys == best[:, None], 0, keys), 1)
    # No dot is above 1000, and e^50 fits a float, so no maximum needs taking out.
    mass = tl.sum(tl.where(rows[None, :] < size, tl.exp2(dots.to(tl.float32) * _LOG2_SCALE), 0.0), 1)
    place, real = tiles + query * (3 * tile_count) + tile, query < count
    tl.store(place, best, real)
    tl.store(place + tile_count, second, real)
    tl.store(place + 2 * tile_count, mass.to(tl.int32, bitcast=True), real)
    if histogram:
        counted = real[:, None] & (rows[None, :] < size)
        tl.atomic_add(bins + query[:, None] * _BINS + dots + _MIDDLE, 1, counted, sem="relaxed")


@triton.jit
def _next_key(items: tl.tensor, query: tl.tensor, tile: tl.tensor, below: tl.tensor, size: tl.constexpr) -> tl.tensor:
    """A tile's greatest key below another."""
    rows, steps = tile * _TILE + tl.arange(0, _TILE), tl.arange(0, _STEP)
    dots = tl.zeros((_TILE,), tl.int32)
    for start in range(0, _WIDTH, _STEP):
        part = tl.load(items + rows[:, None] * _WIDTH + start + steps[None, :])
        dots += tl.sum((part * tl.load(query + start + steps)[None, :]).to(tl.int32), 1)
    keys = _keys(dots, rows, size)
    return tl.max(tl.where(keys < below, keys, 0), 0)


@triton.jit(do_not_specialize=["top", "wanted"])
def _select(
    items: tl.tensor,
    queries: tl.tensor,
    tiles: tl.tensor,
    tokens: tl.tensor,
    found: tl.tensor,
    top: tl.tensor,
    wanted: tl.tensor,
    size: tl.constexpr,
    tile_count: tl.constexpr,
    padded_tiles: tl.constexpr,
) -> None:
    number = tl.program_id(0)
    query, result = queries + number * _WIDTH, found + number * (2 * top + wanted + 1)
    tile = tl.arange(0, padded_tiles)
    place, real = tiles + number * (3 * tile_count) + tile, tile < tile_count
    best, second = tl.load(place, real, 0), tl.load(place + tile_count, real, 0)
    mass = tl.sum(tl.load(place + 2 * tile_count, real, 0).to(tl.float32, bitcast=True), 0)
    tl.store(result + 2 * top + wanted, tl.log(mass).to(tl.int32, bitcast=True))

    # A tile whose two keys are used up keeps its last one, negated, until the next is found below that.
    for rank in range(top):
        bound = -tl.min(best, 0)
        if bound > 0:
            spent = (_LAST_ID - (bound & _LAST_ID)) // _TILE
            best = tl.where(tile == spent, _next_key(items, query, spent, bound, size), best)
        key = tl.max(best, 0)
        row = _LAST_ID - (key & _LAST_ID)
        tl.store(result + rank, row)
        tl.store(result + top + rank, (key >> _ID_BITS) - _MIDDLE - 1)
        taken = tile == row // _TILE
        best = tl.where(taken, tl.where(second > 0, second, -key), best)
        second = tl.where(taken, 0, second)

    dimensions = tl.arange(0, _WIDTH)
    for column in range(wanted):
        vector = tl.load(items + tl.load(tokens + number * wanted + column) * _WIDTH + dimensions)
        tl.store(result + 2 * top + column, tl.sum((vector * tl.load(query + dimensions)).to(tl.int32), 0))
