"""What the map knows of a token before it has read anything: its spelling, its first group and its prior.

All of it follows from the tokens' bytes and ranks. Stored models depend on every rule here, as version 1.
"""

import functools
import re
from typing import NamedTuple

import numpy as np

from zoey.arrays import F32, U8, U64
from zoey.native.cache import remembered
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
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
    r".+",
    r"",  # a special token
)
_BAND_STARTS = (1792, 16128)  # ranks that part common tokens from middling and rare ones
KINDS = len(_SPELLINGS) * (len(_BAND_STARTS) + 1)
# These start with a group each, if there are such tokens. The others start by spelling, and by being common or not.
_ALONE = b"\n|.|,| .| ,| the| of| and| to| a| in| is| was| that| I| for| on| as| it".split(b"|")
_COMMONEST = (b".", b",", b"\n", b" the")

_PRIOR_MASS = 20_000  # the prior counts as this many tokens, shared out by Zipf's law over the ranks
_VISIBLE_RANK, _HIDDEN_RANK = 400, 20_000  # of a single byte, by whether it is printable ASCII


class Priors(NamedTuple):
    """Arrays indexed by token."""

    vectors: U64  # the first 64 trits of the token's frozen vector, as two bit planes
    spelling: U8
    kind: U8  # its spelling and its band
    group: U8  # before any is learnt
    mass: F32


@functools.lru_cache(4)
def priors_of(tokenizer: Tokenizer) -> Priors:
    return remembered(_worked_out, GPT2) if tokenizer is GPT2 else _worked_out(tokenizer)


def _worked_out(tokenizer: Tokenizer) -> Priors:
    vocabulary, ranks = tokenizer.token_bytes, tokenizer.ranks()
    classify = re.compile("|".join(f"({pattern})" for pattern in _SPELLINGS).encode(), re.DOTALL).fullmatch
    spelling = np.array([match.lastindex for match in map(classify, vocabulary) if match], np.uint8) - 1
    band = np.searchsorted(_BAND_STARTS, ranks, side="right")
    kind = (spelling * (len(_BAND_STARTS) + 1) + band).astype(np.uint8)

    short = {vocabulary[token]: token for token in np.flatnonzero(tokenizer.lengths <= 5)[::-1].tolist()}
    for token in np.flatnonzero(tokenizer.lengths == 1).tolist():
        ranks[token] = _VISIBLE_RANK if b" " <= vocabulary[token] <= b"~" else _HIDDEN_RANK
    zipf = (np.append(ranks, 256).clip(256) - 255 + 30.0) ** -1.1
    weight = zipf[:-1]
    weight[[short[each] for each in _COMMONEST if each in short]] = 6 * zipf[-1]
    mass = (weight * (_PRIOR_MASS / weight.sum())).astype(np.float32)

    group = _first_groups(spelling * 2 + (band > 0), [short[each] for each in _ALONE if each in short], mass)
    vectors = to_planes(encode_token(np.arange(tokenizer.size), 64)).reshape(tokenizer.size, 2)
    return Priors(vectors, spelling, kind, group, mass)


def _first_groups(classes: U8, alone: list[int], mass: F32) -> U8:
    """A group for each class that has a token. Those that are left over go to single tokens, so none is empty."""
    groups = (np.cumsum(np.bincount(classes) > 0) - 1)[classes].astype(np.uint8)
    sizes = np.bincount(groups).tolist()
    for token in alone:
        _set_apart(token, groups, sizes)
    if len(sizes) < GROUPS:
        for token in np.argsort(-mass, kind="stable")[: 2 * GROUPS].tolist():
            _set_apart(token, groups, sizes)
    return groups


def _set_apart(token: int, groups: U8, sizes: list[int]) -> None:
    if len(sizes) < GROUPS and sizes[groups[token]] > 1:
        sizes[groups[token]] -= 1
        groups[token] = len(sizes)
        sizes.append(1)
