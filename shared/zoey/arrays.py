"""Short names for NumPy array types, and aligned arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Trits: TypeAlias = NDArray[np.uint8]
Tokens: TypeAlias = NDArray[np.uint32]
Arrays: TypeAlias = dict[str, NDArray[Any]]

U8: TypeAlias = NDArray[np.uint8]
U16: TypeAlias = NDArray[np.uint16]
U32: TypeAlias = NDArray[np.uint32]
U64: TypeAlias = NDArray[np.uint64]
I16: TypeAlias = NDArray[np.int16]
I32: TypeAlias = NDArray[np.int32]
I64: TypeAlias = NDArray[np.int64]
F32: TypeAlias = NDArray[np.float32]
F64: TypeAlias = NDArray[np.float64]
Bools: TypeAlias = NDArray[np.bool_]


def aligned_zeros(length: int, dtype: str) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = length * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot be written. To numba that is another type, so mixing the two compiles a kernel twice."""
    view = array.view()
    view.flags.writeable = False
    return view


def aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    copy = aligned_zeros(len(array), array.dtype.str)
    copy[:] = array
    return copy
