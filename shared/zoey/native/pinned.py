"""Named tuples of arrays that reach a kernel at the cost of one pointer.

numba takes a tuple apart on every call, at a quarter of a microsecond an array. That is most of a short call's time.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, models, register_model, unbox


class Pinned[Fields: tuple[Any, ...]]:
    """Pass this in the place of `fields`, which are ints, contiguous arrays, or named tuples of those."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields  # which also keeps the arrays alive
        self._words = np.array([*_words(fields)], np.int64)
        self.address = self._words.ctypes.data
        self._numba_type_ = _PinnedType([*map(numba.typeof, fields)], type(fields))


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for field in value:
            yield from _words(field)
    elif isinstance(value, np.ndarray) and value.flags.c_contiguous:
        yield from (value.ctypes.data, *value.shape)
    elif type(value) is int:
        yield value
    else:
        raise TypeError(f"a {type(value).__name__} of this form cannot be pinned")


class _PinnedType(types.NamedTuple):
    pass


register_model(_PinnedType)(models.TupleModel)


@unbox(_PinnedType)
def _unbox(pinned: _PinnedType, value: Any, call: Any) -> NativeValue:
    builder, context = call.builder, call.context
    address = call.pyapi.object_getattr_string(value, "address")
    first = builder.bitcast(call.pyapi.long_as_voidptr(address), cgutils.intp_t.as_pointer())
    call.pyapi.decref(address)
    words = (builder.load(builder.gep(first, [cgutils.intp_t(place)])) for place in range(1 << 16))

    def built(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [built(field) for field in kind])
        if not isinstance(kind, types.Array):
            return next(words)
        array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
        data, width = builder.inttoptr(next(words), item.as_pointer()), cgutils.intp_t(context.get_abi_sizeof(item))
        shape = [next(words) for _ in range(kind.ndim)]
        strides = [functools.reduce(builder.mul, shape[axis + 1 :], width) for axis in range(kind.ndim)]
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=width, meminfo=None)
        return array._getvalue()

    return NativeValue(built(pinned))
