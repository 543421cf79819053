"""The item memory: every token's frozen vector. It is generated, never trained and never saved."""

import functools

import numpy as np

from zoey.arrays import Trits, read_only
from zoey.text.tokenizer import VOCABULARY, token_bytes
from zoey.vsa import encode_surface, encode_token

ROWS = VOCABULARY + 6  # the specification reserves a few rows after the vocabulary


@functools.cache
def item_vectors() -> Trits:
    """`(ROWS, 1000)`, 50 MB."""
    return read_only(encode_token(np.arange(ROWS)))


@functools.lru_cache(4096)
def surface_vector(token: int) -> Trits:
    return encode_surface(token_bytes()[token])
