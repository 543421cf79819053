"""Vectors of 16 lanes for use inside kernels, built on portable LLVM vectors.

Sixteen 32-bit lanes fill one cache line. Python's arithmetic, bit and comparison operators work lane by lane, and a
scalar operand is converted to the lanes' type. A comparison gives a mask, for `where` and `bits`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
HALF = LANES // 2
Lanes: TypeAlias = Any
_I32 = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _kind(dtype: Any) -> int:
    """Which of three instructions suits a type: 0 for floats, 1 for signed integers, 2 for unsigned ones and masks."""
    return 0 if isinstance(dtype, types.Float) else 1 if getattr(dtype, "signed", False) else 2


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _broadcast(context: Any, builder: Any, value: Any, given: Any, lanes: _LanesType) -> Any:
    if isinstance(given, _LanesType):
        return value
    blank = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, given, lanes.dtype)
    return _shuffle(builder, builder.insert_element(blank, scalar, _I32(0)), blank, [0] * LANES)


def _common(*operands: Any) -> _LanesType | None:
    """The one vector type among operands that are otherwise scalars."""
    vectors = {operand for operand in operands if not isinstance(operand, types.Number | types.Boolean)}
    lanes = vectors.pop() if len(vectors) == 1 else None
    return lanes if isinstance(lanes, _LanesType) else None


def _define(operation: Any, emit: Callable[[Any, int, Any, Any], Any], gives_mask: bool = False) -> None:
    @type_callable(operation)
    def infer(_: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            lanes = _common(left, right)
            return _LanesType(types.boolean) if lanes and gives_mask else lanes

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes: Any = _common(*signature.args)
        left, right = (_broadcast(context, builder, *pair, lanes) for pair in zip(values, signature.args, strict=True))
        return emit(builder, _kind(lanes.dtype), left, right)

    for operands in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(operation, *operands)(lower)


def _instruction(*names: str) -> Callable[[Any, int, Any, Any], Any]:
    return lambda builder, kind, left, right: getattr(builder, names[kind])(left, right)


def _comparison(sign: str) -> Callable[[Any, int, Any, Any], Any]:
    names = ("fcmp_ordered", "icmp_signed", "icmp_unsigned")
    return lambda builder, kind, left, right: getattr(builder, names[kind])(sign, left, right)


for _name, _instructions in {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    _define(getattr(operator, f"__{_name}__"), _instruction(*_instructions))
    _define(getattr(operator, f"__i{_name}__"), _instruction(*_instructions))
for _name, _sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _comparison(_sign), gives_mask=True)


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

    return _LanesType(array.dtype)(array, index), lower


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array.flat[index : index + 16] = lanes`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _broadcast(context, builder, values[2], lanes, _LanesType(array.dtype))
        builder.store(vector, _pointer(context, builder, signature, values), align=1)

    return types.void(array, index, lanes), lower


@intrinsic
def take(_: Any, array: Any, indices: Any) -> Any:
    """`array.flat[indices]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for lane in map(_I32, range(LANES)):
            index = builder.extract_element(values[1], lane)
            pointer = _pointer(context, builder, types.void(array, indices.dtype), (values[0], index), lanes=1)
            result = builder.insert_element(result, builder.extract_element(builder.load(pointer), _I32(0)), lane)
        return result

    return _LanesType(array.dtype)(array, indices), lower


@intrinsic
def load_word(_: Any, array: Any, index: Any) -> Any:
    """Eight items of an array of bytes, as one unsigned integer."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.load(_pointer(context, builder, signature, values, 8), align=1), ir.IntType(64))

    return types.uint64(array, index), lower


@intrinsic
def load_halves(_: Any, array: Any, low: Any, high: Any) -> Any:
    """Eight lanes from each of two flat indices."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointers = (_pointer(context, builder, types.void(array, low), (values[0], at), HALF) for at in values[1:])
        first, second = (builder.load(pointer, align=1) for pointer in pointers)
        return _shuffle(builder, first, second, list(range(LANES)))

    return _LanesType(array.dtype)(array, low, low), lower


@intrinsic
def store_halves(_: Any, array: Any, low: Any, high: Any, lanes: Any) -> Any:
    """The inverse of `load_halves`."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        for at, first in zip(values[1:], (0, HALF), strict=False):
            half = _shuffle(builder, values[3], values[3], list(range(first, first + HALF)))
            builder.store(half, _pointer(context, builder, types.void(array, low), (values[0], at), HALF), align=1)

    return types.void(array, low, low, lanes), lower


@intrinsic(prefer_literal=True)
def stack(_: Any, shape: Any, dtype: Any) -> Any:
    """`np.empty` for a constant tuple of sizes. The array lives until the kernel returns."""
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
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch the cache line of `array.flat[index]`. Any index is safe."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = builder.bitcast(_pointer(context, builder, signature, values, checked=False), cgutils.voidptr_t)
        for_reading, keep_cached, as_data = _I32(0), _I32(3), _I32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, keep_cached, as_data)

    return types.void(array, index), lower


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """A scalar in every lane."""
    lanes = _LanesType(scalar)
    return lanes(scalar), lambda context, builder, _, values: _broadcast(context, builder, values[0], scalar, lanes)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`np.where`. One of the two choices may be a scalar."""
    lanes: Any = _common(chosen, other)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = _broadcast(context, builder, values[1], chosen, lanes)
        return builder.select(values[0], first, _broadcast(context, builder, values[2], other, lanes))

    return lanes(mask, chosen, other), lower


@intrinsic
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """`lanes.astype(dtype)`."""
    old, new = lanes.dtype, dtype.dtype

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _kind(old) == 0:
            name = "fptosi"
        elif _kind(new) == 0:
            name = "sitofp" if _kind(old) == 1 else "uitofp"
        else:
            name = "trunc" if new.bitwidth < old.bitwidth else "sext" if _kind(old) == 1 else "zext"
        return getattr(builder, name)(values[0], context.get_value_type(signature.return_type))

    return _LanesType(new)(lanes, dtype), lower


@intrinsic
def view(_: Any, lanes: Any, dtype: Any) -> Any:
    """`lanes.view(dtype)`, for a type of the same width."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return _LanesType(dtype.dtype)(lanes, dtype), lower


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, with lane i in bit i."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), lower


@intrinsic
def pick(_: Any, lanes: Any, index: Any) -> Any:
    """`lanes[index]`."""
    return lanes.dtype(lanes, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def push(_: Any, scalar: Any, lanes: Any) -> Any:
    """The scalar, then the first 15 lanes."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = _broadcast(context, builder, values[0], scalar, lanes)
        return _shuffle(builder, values[1], first, [LANES, *range(LANES - 1)])

    return lanes(scalar, lanes), lower


def _fold(builder: Any, combine: Callable[[Any, int, Any, Any], Any], lanes: Any, vector: Any, *strides: int) -> Any:
    """Combine each lane with the one at each stride. The order is fixed, so sums of floats repeat."""
    for stride in strides:
        other = _shuffle(builder, vector, vector, [lane ^ stride for lane in range(LANES)])
        vector = combine(builder, _kind(lanes.dtype), vector, other)
    return vector


def _reduction(combine: Callable[[Any, int, Any, Any], Any]) -> Any:
    @intrinsic
    def reduce(_: Any, lanes: Any) -> Any:
        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.extract_element(_fold(builder, combine, lanes, values[0], 8, 4, 2, 1), _I32(0))

        return lanes.dtype(lanes), lower

    return reduce


def _choice(sign: str) -> Callable[[Any, int, Any, Any], Any]:
    return lambda builder, kind, left, right: builder.select(_comparison(sign)(builder, kind, left, right), left, right)


_ADD = _instruction("fadd", "add", "add")
total = _reduction(_ADD)
least = _reduction(_choice("<"))
greatest = _reduction(_choice(">"))


@intrinsic
def half_totals(_: Any, lanes: Any) -> Any:
    """In every lane, the sum of its half."""
    return lanes(lanes), lambda _, builder, __, values: _fold(builder, _ADD, lanes, values[0], 4, 2, 1)


@intrinsic
def totals(_: Any, vectors: Any) -> Any:
    """The totals of a tuple of 16 vectors, as the lanes of one. That takes half the work of 16 calls of `total`."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def added(first: Any, second: Any, order: list[int], stride: int) -> Any:
            pair = (_shuffle(builder, first, second, [lane + shift for lane in order]) for shift in (0, stride))
            return _ADD(builder, _kind(vectors.dtype.dtype), *pair)

        rows = [added(each, each, list(range(HALF)), HALF) for each in cgutils.unpack_tuple(builder, values[0])]
        for order, stride in (
            ([0, 8, 1, 9, 4, 12, 5, 13], 2),
            ([0, 1, 8, 9, 4, 5, 12, 13], 2),
            ([0, 1, 2, 3, 8, 9, 10, 11], 4),
        ):
            rows = [added(first, second, order, stride) for first, second in zip(rows[::2], rows[1::2], strict=True)]
        return _shuffle(builder, rows[0], rows[1], list(range(LANES)))

    return vectors.dtype(vectors), lower


@intrinsic(prefer_literal=True)
def arrange(_: Any, lanes: Any, order: Any) -> Any:
    """`lanes[order]`, for a constant tuple of 16 indices."""
    if not all(isinstance(index, types.IntegerLiteral) for index in order):
        return None
    indices = [index.literal_value for index in order]
    return lanes(lanes, order), lambda _, builder, __, values: _shuffle(builder, values[0], values[0], indices)


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of an integer that is not zero."""
    return word(word), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of set bits of a 64-bit word."""
    return types.int64(word), lambda _, builder, __, values: builder.ctpop(values[0])
