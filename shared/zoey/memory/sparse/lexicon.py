"""What the map knows of a token before it has read anything: its spelling class, its group and its prior weight."""

import functools
import re
from typing import NamedTuple

import numpy as np

from zoey.arrays import F32, F64, U8, U64
from zoey.text.tokenizer import END_OF_TEXT, VOCABULARY, token_bytes
from zoey.vsa import encode_token, to_planes

GROUPS = 128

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
_WORDS = """the of and to a in is was for that on with as by it he at from his an are were be or which had has have
not I you The"""
_MARKS = ["\n", ".", ",", " .", " ,", "-", ":", ";", '"', ' "', " (", ")", "'s"]
_ALONE = [*(f" {word}" for word in _WORDS.split()), *_MARKS]

# The prior counts as this many tokens, shared out by Zipf's law over the ids.
_PRIOR_MASS = 20_000


class Lexicon(NamedTuple):
    """Arrays indexed by token, but for the last."""

    words: U64  # the first 64 trits of the token's frozen vector, as two bit planes
    spelling: U8
    group: U8
    prior: F32
    group_prior: F64


@functools.cache
def lexicon() -> Lexicon:
    vocabulary, ids = token_bytes(), np.arange(VOCABULARY)
    classify = re.compile("|".join(f"({pattern})" for pattern in _SPELLINGS).encode(), re.DOTALL).fullmatch
    spelling = np.array([match.lastindex for match in map(classify, vocabulary) if match], np.uint8) - 1
    spelling[END_OF_TEXT] = len(_SPELLINGS)

    kind = spelling * 3 + np.searchsorted(_BAND_STARTS, ids, side="right")
    alone = [END_OF_TEXT, *(vocabulary.index(token.encode()) for token in _ALONE)]
    kind[alone] = kind.max() + 1 + np.arange(len(alone))
    group = (np.cumsum(np.bincount(kind) > 0) - 1)[kind].astype(np.uint8)

    rank = ids.copy()
    rank[:256] = [400 if b" " <= byte <= b"~" else 20_000 for byte in vocabulary[:256]]
    weight = (rank - 255 + 30.0) ** -1.1
    weight[[vocabulary.index(token) for token in (b".", b",", b"\n", b" the")]] = 6 * weight[256]
    prior = (weight * (_PRIOR_MASS / weight.sum())).astype(np.float32)

    words = to_planes(encode_token(ids, 64)).reshape(VOCABULARY, 2)
    return Lexicon(words, spelling, group, prior, np.bincount(group, prior, GROUPS).astype(np.float64))
