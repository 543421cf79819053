"""What the map knows of a token before it has read anything: its spelling, its first group and its prior."""

import functools
import re
from typing import NamedTuple

import numpy as np

from zoey.arrays import F32, U8, U64
from zoey.text.tokenizer import END_OF_TEXT, VOCABULARY, token_bytes
from zoey.vsa import encode_token, to_planes

GROUPS = 64

_SUFFIXES = ["ly", "ed", "ing", "ss", "ous", "s", "ion", "ity", "ment", "er", "al", "ic", "ive", "ble"]
_SPELLINGS = (
    r"\s+",
    r"\d.*",
    r" \d.*",
    r"[a-z].*",
    r"[A-Z].*",
    r" [A-Z].*",
    *(rf" [a-z]+{suffix}" for suffix in _SUFFIXES),
    r" [a-z].*",
    r" .*",
    r".*",
)
# GPT-2 numbers its tokens roughly from common to rare, so a band of ids is a band of frequencies.
_BAND_STARTS = (1792, 16128)
KINDS = (len(_SPELLINGS) + 1) * (len(_BAND_STARTS) + 1)
# These start with a group each. The others start by spelling, and by whether they are in the first band.
_ALONE = "\n|.|,| .| ,| the| of| and| to| a| in| is| was| that| I| for| on| as| it"

# The prior counts as this many tokens, shared out by Zipf's law over the ids.
_PRIOR_MASS = 20_000


class Lexicon(NamedTuple):
    """Arrays indexed by token."""

    words: U64  # the first 64 trits of the token's frozen vector, as two bit planes
    spelling: U8
    kind: U8  # its spelling class and its band
    group: U8  # before any is learnt
    prior: F32


@functools.cache
def lexicon() -> Lexicon:
    vocabulary, ids = token_bytes(), np.arange(VOCABULARY)
    classify = re.compile("|".join(f"({pattern})" for pattern in _SPELLINGS).encode(), re.DOTALL).fullmatch
    spelling = np.array([match.lastindex for match in map(classify, vocabulary) if match], np.uint8) - 1
    spelling[END_OF_TEXT] = len(_SPELLINGS)

    band = np.searchsorted(_BAND_STARTS, ids, side="right")
    kind = (spelling * (len(_BAND_STARTS) + 1) + band).astype(np.uint8)
    first = spelling * 2 + (band > 0)
    group = (np.cumsum(np.bincount(first) > 0) - 1)[first].astype(np.uint8)
    for number, token in zip(range(group.max() + 1, GROUPS), _ALONE.split("|"), strict=True):
        group[vocabulary.index(token.encode())] = number

    rank = ids.copy()
    rank[:256] = [400 if b" " <= byte <= b"~" else 20_000 for byte in vocabulary[:256]]
    weight = (rank - 255 + 30.0) ** -1.1
    weight[[vocabulary.index(token) for token in (b".", b",", b"\n", b" the")]] = 6 * weight[256]
    prior = (weight * (_PRIOR_MASS / weight.sum())).astype(np.float32)

    words = to_planes(encode_token(ids, 64)).reshape(VOCABULARY, 2)
    return Lexicon(words, spelling, kind, group, prior)
