"""Short names for NumPy array types, and aligned arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Trits = NDArray[np.uint8]
type Tokens = NDArray[np.uint32]
type Arrays = dict[str, NDArray[Any]]

type U8 = NDArray[np.uint8]
type U16 = NDArray[np.uint16]
type U32 = NDArray[np.uint32]
type U64 = NDArray[np.uint64]
type I16 = NDArray[np.int16]
type I32 = NDArray[np.int32]
type I64 = NDArray[np.int64]
type F32 = NDArray[np.float32]
type F64 = NDArray[np.float64]
type Bools = NDArray[np.bool_]

_CACHE_LINE = 64  # bytes


def aligned_zeros(length: int, dtype: str) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = length * np.dtype(dtype).itemsize
    buffer = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE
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
