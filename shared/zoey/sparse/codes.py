"""Cells hold a token as a code of 16 bits. Codes go group by group, so one comparison picks a group out of a line.

A vocabulary may have more ids than there are codes. Then the tokens that this model has met most have one, and each
group keeps some spare for those that it meets next. A token without a code is in no cell of the token heads, and gets
its probability from the unigram and the probe. Each sleep shares the codes out anew.
"""

from typing import NamedTuple

import numpy as np

from zoey.arrays import F32, I64, U8, U16, U32, Bools, Tokens
from zoey.native.jit import kernel
from zoey.sparse.priors import GROUPS

NO_CODE = 0xFFFF  # also the number of codes
_MOST_KEPT = NO_CODE * 7 // 8  # through a sleep, so that there are always some to spare


class Codes(NamedTuple):
    of_token: U16
    tokens: Tokens  # by code, for any 16 bits
    starts: I64  # by group: its first code
    spares: I64  # by group: its first spare code


def saved_codes(vocabulary: int) -> int:
    """How many a file lists. If every token has a code, they follow from the groups."""
    return NO_CODE if vocabulary > NO_CODE else 0


def allot(groups: U8, counts: I64, prior: F32, had_code: Bools) -> U32:
    """A listing: by code, its token; or for a spare one, the vocabulary's size plus its group."""
    size = len(groups)
    if not saved_codes(size):
        return np.argsort(groups, kind="stable").astype(np.uint32)
    met = np.flatnonzero((counts > 0) | had_code)
    kept = np.sort(met[np.argsort(-counts[met], kind="stable")[:_MOST_KEPT]])
    # Half of the spare codes are for the likeliest of the other tokens. The rest go by the groups' sizes, for any text.
    others, free = np.delete(np.arange(size), kept), NO_CODE - len(kept)
    likely, waiting = (
        np.bincount(groups[each], minlength=GROUPS)
        for each in np.split(others[np.argsort(-prior[others], kind="stable")], [free // 2])
    )
    spare = likely - (-waiting * (free - free // 2 - GROUPS) // waiting.sum())
    spare[spare.argmax()] += free - spare.sum()
    listing = np.concatenate([kept, size + np.arange(GROUPS).repeat(spare)])
    by_code = np.append(groups, np.arange(GROUPS, dtype=np.uint8))[listing]
    return listing[np.argsort(by_code, kind="stable")].astype(np.uint32)


def codes_of(listing: U32, groups: U8) -> Codes:
    """Raises ValueError unless it is one that `allot` and `admit` could have made."""
    codes = Codes(
        of_token=np.full(len(groups), NO_CODE, np.uint16),
        tokens=np.zeros(NO_CODE + 1, np.uint32),
        starts=np.zeros(GROUPS + 1, np.int64),
        spares=np.zeros(GROUPS, np.int64),
    )
    if not _enter(listing, groups, codes):
        raise ValueError("its codes do not go with its groups")
    return codes


@kernel
def _enter(listing: U32, groups: U8, codes: Codes) -> bool:
    code = 0
    for group in range(GROUPS):
        while code < len(listing) and listing[code] < len(groups) and groups[listing[code]] == group:
            if codes.of_token[listing[code]] != NO_CODE:
                return False
            codes.of_token[listing[code]], codes.tokens[code], code = code, listing[code], code + 1
        codes.spares[group] = code
        while code < len(listing) and listing[code] == len(groups) + group:
            code += 1
        codes.starts[group + 1] = code
    return code == len(listing)


def listing_of(codes: Codes) -> U32:
    by_code = np.arange(GROUPS, dtype=np.uint32).repeat(np.diff(codes.starts))
    spare = np.arange(len(by_code)) >= codes.spares[by_code]
    return np.where(spare, len(codes.of_token) + by_code, codes.tokens[: len(by_code)])


@kernel
def admit(codes: Codes, tokens: Tokens, groups: U8) -> None:
    """Give each token that lacks a code one of its group's spare ones, while they last."""
    for i, token in enumerate(tokens):
        code = codes.spares[groups[i]]
        if codes.of_token[token] == NO_CODE and code < codes.starts[groups[i] + 1]:
            codes.of_token[token], codes.tokens[code], codes.spares[groups[i]] = code, token, code + 1
