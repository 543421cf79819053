"""What an agent can notice about a token. Stored models depend on every rule here."""

import functools
import re

import numpy as np

from zoey.arrays import U32
from zoey.native.cache import remembered
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer

# A token has a trait if this matches within its bytes, which stand between two \xff.
_PATTERNS = {
    "newline": rb"\n",
    "stop": rb"[.!?]|\xe3\x80\x82|\xef\xbc[\x81\x9f]|\xe0\xa5\xa4|\xd8\x9f",  # of a sentence, in several scripts
    "mark": rb"[!-/:-@\[-`{-~]|\xe3\x80[\x81\x82]|\xef\xbc[\x81\x8c\x9a\x9b\x9f]",
    "quote": rb'["`]|\xc2[\xab\xbb]|\xe2\x80[\x9c-\x9e]',
    "opener": rb"[(\[{]",
    "closer": rb"[)\]}]",
    "space": rb"\xff[ \t\r\n]+(?=\xff)",
    "digit": rb"[0-9]",
    "capital": rb"\xff ?[A-Z]",
    "word": rb"\xff [A-Za-z\xc3-\xef]",  # its start
    "comma": rb"[,;]|\xe3\x80\x81|\xef\xbc\x8c|\xd8\x8c",
    "colon": rb"[:=]",
    "markup": rb"[#*<>|\\_]",
}
# The last three depend on how often the model has met the token, or on nothing.
TRAITS = (*_PATTERNS, "common", "rare", "token")
BITS = {name: 1 << number for number, name in enumerate(TRAITS)}
NEWLINE, COMMON, RARE = BITS["newline"], BITS["common"], BITS["rare"]
# Above its traits, a token has two counts of two bits: the brackets that it closes, and those that it then leaves open.
CLOSES_BIT, OPENS_BIT, MOST_BRACKETS = 16, 18, 3


@functools.lru_cache(4)
def traits_of(tokenizer: Tokenizer) -> U32:
    """By token."""
    return remembered(_worked_out, GPT2) if tokenizer is GPT2 else _worked_out(tokenizer)


def _worked_out(tokenizer: Tokenizer) -> U32:
    vocabulary = tokenizer.token_bytes
    joined, starts = b"\xff" + b"\xff".join(vocabulary) + b"\xff", np.append(0, np.cumsum(tokenizer.lengths + 1))
    traits = np.full(len(vocabulary), BITS["token"], np.uint32)
    for name, pattern in _PATTERNS.items():
        places = np.fromiter((match.start() for match in re.finditer(pattern, joined)), np.int64)
        traits[np.searchsorted(starts, places, "right") - 1] |= BITS[name]
    for token in np.flatnonzero(traits & (BITS["opener"] | BITS["closer"])).tolist():
        closes = opens = 0
        for byte in vocabulary[token]:
            closes += byte in b")]}" and not opens
            opens += (byte in b"([{") - (byte in b")]}" and opens > 0)
        traits[token] |= min(closes, MOST_BRACKETS) << CLOSES_BIT | min(opens, MOST_BRACKETS) << OPENS_BIT
    return traits
