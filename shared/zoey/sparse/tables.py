"""A sparse map as its kernels see it."""

from typing import NamedTuple

from zoey.arrays import F32, U8, U32, U64
from zoey.sparse.codes import Codes
from zoey.sparse.layout import Rows
from zoey.sparse.mixer import Selectors
from zoey.sparse.swarm.keys import Flock
from zoey.sparse.unigram import Unigram


class Tables(NamedTuple):
    cells: U32  # the token table, then the group table
    heads: Rows  # the token heads, shortest first, then the group heads
    # Their numbers. The compiler knows a tuple's length, and lays a loop over it out flat.
    token_heads: tuple[int, ...]
    group_heads: tuple[int, ...]
    longest: int  # context of any head
    unigram: Unigram
    codes: Codes
    vectors: U64  # by token, from the priors
    spelling: U8
    end: int  # the id of end-of-text
    name_bits: int
    exact_bits: int
    weights: F32  # of both mixers
    wear: F32  # by row of the map's mixer; or empty
    flock: Flock  # with no rows if there is no swarm
    map_selectors: Selectors
    probe_selectors: Selectors
