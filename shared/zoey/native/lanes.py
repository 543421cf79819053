"""Vectors of 16 lanes for use inside kernels, built on portable LLVM vectors.

Sixteen 32-bit lanes fill one cache line. Python's arithmetic, bit and comparison operators work lane by lane, and a
scalar operand is converted to the lanes' type. A comparison gives a mask, for `where` and `bits`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from zoey.native.vectors import INT32, LanesType, broadcast, common, comparison, instruction, kind_of, shuffle
from zoey.native.vectors import LANES as LANES

HALF = LANES // 2
LANE_NUMBERS = np.arange(LANES, dtype=np.uint32)
type Lanes = Any


def _pointer(context: Any, builder: Any, signature: Any, values: Any, lanes: int = LANES, checked: bool = True) -> Any:
    """The address of the lanes at a flat index of a contiguous array. NUMBA_BOUNDSCHECK covers it too."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    if checked and context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, builder.sub(array.nitems, index.type(lanes - 1)))
    vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), lanes)
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array.flat[index : index + 16]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=1)

    return LanesType(array.dtype)(array, index), lower


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array.flat[index : index + 16] = lanes`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = broadcast(context, builder, values[2], lanes, LanesType(array.dtype))
        builder.store(vector, _pointer(context, builder, signature, values), align=1)

    return types.void(array, index, lanes), lower


@intrinsic
def take(_: Any, array: Any, indices: Any) -> Any:
    """`array.flat[indices]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for lane in map(INT32, range(LANES)):
            index = builder.extract_element(values[1], lane)
            pointer = _pointer(context, builder, types.void(array, indices.dtype), (values[0], index), lanes=1)
            result = builder.insert_element(result, builder.extract_element(builder.load(pointer), INT32(0)), lane)
        return result

    return LanesType(array.dtype)(array, indices), lower


@intrinsic
def load_halves(_: Any, array: Any, low: Any, high: Any) -> Any:
    """Eight lanes from each of two flat indices."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointers = (_pointer(context, builder, types.void(array, low), (values[0], at), HALF) for at in values[1:])
        first, second = (builder.load(pointer, align=1) for pointer in pointers)
        return shuffle(builder, first, second, list(range(LANES)))

    return LanesType(array.dtype)(array, low, low), lower


@intrinsic
def store_halves(_: Any, array: Any, low: Any, high: Any, lanes: Any) -> Any:
    """The inverse of `load_halves`."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        for at, first in zip(values[1:], (0, HALF), strict=False):
            half = shuffle(builder, values[3], values[3], list(range(first, first + HALF)))
            builder.store(half, _pointer(context, builder, types.void(array, low), (values[0], at), HALF), align=1)

    return types.void(array, low, low, lanes), lower


@intrinsic(prefer_literal=True)
def stack(_: Any, shape: Any, dtype: Any) -> Any:
    """`np.empty` for a constant tuple of sizes, and any dtype. The array lives until its function returns."""
    if not all(isinstance(size, types.IntegerLiteral) for size in shape):
        return None
    sizes, result = [size.literal_value for size in shape], types.Array(dtype.dtype, len(shape), "C")

    def lower(context: Any, builder: Any, *_: Any) -> Any:
        item, array = context.get_data_type(dtype.dtype), context.make_array(result)(context, builder)
        with builder.goto_entry_block():
            data = builder.alloca(item, math.prod(sizes))
        data.align, width = 64, context.get_abi_sizeof(item)
        strides = [width * math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        shape, strides = ([*map(cgutils.intp_t, each)] for each in (sizes, strides))
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=width, meminfo=None)
        return array._getvalue()

    return result(shape, dtype), lower


@intrinsic
def words_of(_: Any, data: Any) -> Any:
    """`np.frombuffer(data, np.uint32)`, of bytes."""
    result = types.Array(types.uint32, 1, "C", readonly=True)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        given, array = (
            context.make_array(data)(context, builder, values[0]),
            context.make_array(result)(context, builder),
        )
        first, count = builder.bitcast(given.data, INT32.as_pointer()), builder.udiv(given.nitems, cgutils.intp_t(4))
        context.populate_array(array, data=first, shape=[count], strides=[cgutils.intp_t(4)], itemsize=4, meminfo=None)
        return array._getvalue()

    return result(data), lower


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch the cache line of `array.flat[index]`. Any index is safe."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = builder.bitcast(_pointer(context, builder, signature, values, checked=False), cgutils.voidptr_t)
        for_reading, keep_cached, as_data = INT32(0), INT32(3), INT32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, keep_cached, as_data)

    return types.void(array, index), lower


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """A scalar in every lane."""
    lanes = LanesType(scalar)
    return lanes(scalar), lambda context, builder, _, values: broadcast(context, builder, values[0], scalar, lanes)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`np.where`. One of the two choices may be a scalar."""
    lanes: Any = common(chosen, other)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = broadcast(context, builder, values[1], chosen, lanes)
        return builder.select(values[0], first, broadcast(context, builder, values[2], other, lanes))

    return lanes(mask, chosen, other), lower


@intrinsic
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """`lanes.astype(dtype)`."""
    old, new = lanes.dtype, dtype.dtype

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if kind_of(old) == 0:
            name = "fptosi"
        elif kind_of(new) == 0:
            name = "sitofp" if kind_of(old) == 1 else "uitofp"
        else:
            name = "trunc" if new.bitwidth < old.bitwidth else "sext" if kind_of(old) == 1 else "zext"
        return getattr(builder, name)(values[0], context.get_value_type(signature.return_type))

    return LanesType(new)(lanes, dtype), lower


@intrinsic
def view(_: Any, lanes: Any, dtype: Any) -> Any:
    """`lanes.view(dtype)`, for a type of the same width."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return LanesType(dtype.dtype)(lanes, dtype), lower


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, with lane i in bit i."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), lower


@intrinsic
def push(_: Any, scalar: Any, lanes: Any) -> Any:
    """The scalar, then the first 15 lanes."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = broadcast(context, builder, values[0], scalar, lanes)
        return shuffle(builder, values[1], first, [LANES, *range(LANES - 1)])

    return lanes(scalar, lanes), lower


def _fold(builder: Any, combine: Callable[[Any, int, Any, Any], Any], lanes: Any, vector: Any, *strides: int) -> Any:
    """Combine each lane with the one at each stride. The order is fixed, so sums of floats repeat."""
    for stride in strides:
        other = shuffle(builder, vector, vector, [lane ^ stride for lane in range(LANES)])
        vector = combine(builder, kind_of(lanes.dtype), vector, other)
    return vector


def _reduction(combine: Callable[[Any, int, Any, Any], Any]) -> Any:
    @intrinsic
    def reduce(_: Any, lanes: Any) -> Any:
        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.extract_element(_fold(builder, combine, lanes, values[0], 8, 4, 2, 1), INT32(0))

        return lanes.dtype(lanes), lower

    return reduce


def _choice(sign: str) -> Callable[[Any, int, Any, Any], Any]:
    return lambda builder, kind, left, right: builder.select(comparison(sign)(builder, kind, left, right), left, right)


_ADD = instruction("fadd", "add", "add")
total = _reduction(_ADD)
least = _reduction(_choice("<"))
greatest = _reduction(_choice(">"))


def _rows(context: Any, builder: Any, square: Any, value: Any) -> list[Any]:
    """The addresses of the 16 rows of an array of 16 by 16."""
    starts = (cgutils.intp_t(row * LANES) for row in range(LANES))
    return [_pointer(context, builder, types.void(square, types.intp), (value, start)) for start in starts]


@intrinsic
def totals(_: Any, square: Any) -> Any:
    """`square.sum(axis=1)`, of an array of 16 by 16. That takes half the work of 16 calls of `total`."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def added(first: Any, second: Any, order: list[int], stride: int) -> Any:
            pair = (shuffle(builder, first, second, [lane + shift for lane in order]) for shift in (0, stride))
            return _ADD(builder, kind_of(square.dtype), *pair)

        vectors = (builder.load(row, align=1) for row in _rows(context, builder, square, values[0]))
        rows = [added(each, each, list(range(HALF)), HALF) for each in vectors]
        for order, stride in (
            ([0, 8, 1, 9, 4, 12, 5, 13], 2),
            ([0, 1, 8, 9, 4, 5, 12, 13], 2),
            ([0, 1, 2, 3, 8, 9, 10, 11], 4),
        ):
            rows = [added(first, second, order, stride) for first, second in zip(rows[::2], rows[1::2], strict=True)]
        return shuffle(builder, rows[0], rows[1], list(range(LANES)))

    return LanesType(square.dtype)(square), lower


@intrinsic
def transpose(_: Any, square: Any) -> Any:
    """`square[:] = square.T`, of an array of 16 by 16."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        places = _rows(context, builder, square, values[0])
        rows = [builder.load(place, align=1) for place in places]
        for size in (1, 2, 4, 8):  # swap the blocks of this size that lie across the diagonal
            low = [lane - size + LANES if lane & size else lane for lane in range(LANES)]
            high = [lane + LANES if lane & size else lane + size for lane in range(LANES)]
            for row in (row for row in range(LANES) if not row & size):
                pair = rows[row], rows[row + size]
                rows[row], rows[row + size] = shuffle(builder, *pair, low), shuffle(builder, *pair, high)
        for place, row in zip(places, rows, strict=True):
            builder.store(row, place, align=1)

    return types.void(square), lower


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of an integer that is not zero."""
    return word(word), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of set bits of a 64-bit word."""
    return types.int64(word), lambda _, builder, __, values: builder.ctpop(values[0])
