"""Short names for NumPy array types."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Trits: TypeAlias = NDArray[np.uint8]
Tokens: TypeAlias = NDArray[np.uint16]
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
