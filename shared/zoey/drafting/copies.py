"""Finding the earlier place that a text is copying, anywhere in its prompt or in itself.

The probe reads only 4,096 tokens, and five of context. An edited file is copied from much further back, and only a long
context tells its similar lines apart.
"""

from typing import NamedTuple

import numpy as np

from zoey.arrays import I32, Tokens
from zoey.native.jit import i64, inline, u64

ORDERS = (16, 6, 3)  # the lengths of the n-grams that are indexed
LONGEST = 64  # tokens of a match that are compared; a copy that has run so far is not challenged

_TRIES = 12  # places of one n-gram, from the latest back
# An edit interrupts a copy, which then goes on nearby. So a copy of some length leaves an anchor where it breaks off.
_ANCHORED, _FRESH = 8, 32  # tokens: that length, and for how long the anchor lasts
_REACH, _NEARNESS = 64, 4  # places after the anchor, and the tokens that each is credited with beyond its match
_LEAST = 3  # the merit of a copy; the probe does as well with less


class Index(NamedTuple):
    """A place is that of the token which followed an n-gram, so 0 stands for none."""

    tokens: Tokens
    latest: I32  # [order, hash]: the last place
    earlier: I32  # [order, place]: the one before it with the same hash


class Copy(NamedTuple):
    source: int  # the place of the token that it predicts, or 0
    matched: int  # tokens before that place which are the text's last ones
    anchor: int  # where the last long copy would have gone on
    since: int  # tokens since it did not


NONE = Copy(0, 0, 0, _FRESH)


def new_index(room: int) -> Index:
    """`room` is a power of 2."""
    return Index(np.zeros(room, np.uint32), *np.zeros((2, len(ORDERS), room), np.int32))


@inline
def enter(index: Index, place: int) -> None:
    for number, order in enumerate(ORDERS):
        if place >= order:
            slot = _slot(index, place, order)
            index.earlier[number, place], index.latest[number, slot] = index.latest[number, slot], place


@inline
def advanced(index: Index, end: int, before: Copy) -> Copy:
    """The best copy for `tokens[:end]`, from that for one token fewer."""
    tokens = index.tokens
    is_hit = before.source > 0 and tokens[before.source] == tokens[end - 1]
    source, matched = (before.source + 1, before.matched + 1) if is_hit else (0, 0)
    best = Copy(source, matched, before.anchor, before.since + 1)
    if matched >= _ANCHORED:
        best = Copy(source, matched, source, 0)
    if matched >= LONGEST:
        return best
    if 0 < best.since < _FRESH:
        best = _better(tokens, end, best, best.anchor + best.since)  # as if tokens were replaced one for one
        for place in range(best.anchor, min(best.anchor + _REACH, end)):
            if tokens[u64(place - 1)] == tokens[u64(end - 1)]:
                best = _better(tokens, end, best, place)
    for number, order in enumerate(ORDERS):
        place = i64(index.latest[number, _slot(index, end, order)]) if end >= order else 0
        for _ in range(_TRIES):
            if not place:
                break
            best, place = _better(tokens, end, best, place), i64(index.earlier[number, place])
        if best.matched >= order:  # then any longer match was on this list
            break
    return best if _merit(best) >= _LEAST else Copy(0, 0, best.anchor, best.since)


@inline
def is_near(copy: Copy) -> bool:
    return copy.since < _FRESH and 0 <= copy.source - copy.anchor < _REACH


@inline
def _merit(copy: Copy) -> int:
    return copy.matched + _NEARNESS * is_near(copy)


@inline
def _better(tokens: Tokens, end: int, best: Copy, place: int) -> Copy:
    if place >= end or place == best.source:
        return best
    matched, most = 0, min(place, LONGEST)
    while matched < most and tokens[u64(place - 1 - matched)] == tokens[u64(end - 1 - matched)]:
        matched += 1
    other = Copy(place, matched, best.anchor, best.since)
    return other if _merit(other) > _merit(best) else best


@inline
def _slot(index: Index, end: int, order: int) -> int:
    mixed = u64(0)
    for place in range(end - order, end):
        mixed = (mixed + u64(index.tokens[u64(place)]) + u64(1)) * u64(0x9E3779B97F4A7C15)
    return (mixed >> u64(32)) & u64(len(index.tokens) - 1)
