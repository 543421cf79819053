"""Hopfield cleanup: the dots of a query with every row of the item memory, behind one interface for all back ends."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from zoey.arrays import F64, I32, U8
from zoey.errors import InputError, OptionError
from zoey.vsa import DIMENSIONS
from zoey.vsa.packing import check_packed

TEMPERATURE = 20  # the scale of random dots
BINS = 2 * DIMENSIONS + 1
# exp(dot / TEMPERATURE) for each bin of a histogram
BOLTZMANN: F64 = np.exp(np.arange(-DIMENSIONS, DIMENSIONS + 1) / TEMPERATURE)


class Recall(NamedTuple):
    """One row a query."""

    ids: I32  # the best rows, best first, with ties to the lower id
    dots: I32  # their dots
    given: I32  # the dots of the tokens asked about
    histogram: I32 | None  # how many rows have each dot, from -1000 to 1000, if asked for
    log_sum_exp: F64 | None  # of dots / TEMPERATURE, otherwise


class Cleanup(Protocol):
    def __call__(self, queries: U8, top: int = 8, tokens: ArrayLike = (), histogram: bool = False) -> Recall:
        """`queries` is `(n, 200)`, from `vsa.pack`. `tokens` is `(m,)`, or `(n, m)` for other ones a query."""
        ...


def checked(rows: int, queries: U8, top: int, tokens: ArrayLike) -> I32:
    """Refuse what a kernel would trust. Returns the tokens, with a row for each query."""
    if queries.ndim != 2:
        raise InputError(f"queries must be packed vectors in rows, not an array of shape {queries.shape}")
    check_packed(queries)
    wanted = np.asarray(tokens, np.int64)
    if not 0 <= top <= rows or wanted.min(initial=0) < 0 or wanted.max(initial=0) >= rows:
        raise OptionError(f"the item memory has {rows:,} rows; ask for no others")
    return np.broadcast_to(wanted, (len(queries), wanted.shape[-1])).astype(np.int32, order="C")


def partition(histogram: I32) -> F64:
    """Each query's sum of exp(dot / TEMPERATURE). It depends on integers alone, so on no back end."""
    return (histogram * BOLTZMANN).sum(axis=-1)
