"""The item memory: every token's frozen vector. It is generated, never trained and never saved."""

import functools

import numpy as np

from zoey.arrays import Trits, read_only
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
from zoey.vsa import encode_surface, encode_token

_RESERVED = 6  # rows after the vocabulary, as specified


def row_count(tokenizer: Tokenizer) -> int:
    return tokenizer.size + _RESERVED


def item_vectors(tokenizer: Tokenizer = GPT2) -> Trits:
    """1000 bytes a row, which is 50 MB for GPT-2."""
    return _vectors(row_count(tokenizer))


@functools.lru_cache(2)
def _vectors(rows: int) -> Trits:
    return read_only(encode_token(np.arange(rows)))


@functools.lru_cache(4096)
def surface_vector(spelling: bytes) -> Trits:
    return encode_surface(spelling)
