"""Groups learnt from the map's own pairs of tokens, by exchange clustering (Kneser and Ney, 1993).

Each token in turn leaves its group, and joins the one whose neighbours are most like its own. It is judged without its
own pairs, or it would never move. A token with few pairs leans on its spelling.
"""

import numpy as np

from zoey.arrays import F32, I32, I64, U8, U32, Bools
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import (
    LANE_NUMBERS,
    LANES,
    Lanes,
    bits,
    convert,
    greatest,
    load,
    lowest_bit,
    splat,
    stack,
    store,
    where,
)
from zoey.native.maths import log2
from zoey.sparse import cell
from zoey.sparse.pairs import Pairs
from zoey.sparse.priors import GROUPS, KINDS

# A pair weighs as the root of its count, in halves, so that the many rare pairs are heard beside the few common ones.
_WEIGHTS = np.rint(2 * np.sqrt(np.arange(cell.most_count(cell.TOKEN) + 1))).astype(np.uint32)
_SMOOTHING = 0.06  # added to the weight between any two groups
_SPREAD = 0.3  # of a token's own weight that counts towards its new group
_SPELLING_SMOOTHING = 0.1
_CROWDING = 0.2  # by this power of its size, a group is less likely than its spellings alone would make it
# A move makes the group heads' counts stale, so it must gain this many bits, and this many more for each weight.
_STAY, _STAY_BY_WEIGHT = 0.7, 0.03

_SIDES = 2 * GROUPS  # a token's neighbours by group: those after it, then those before
_SIZE = KINDS  # the row of the census that counts all kinds


def regrouped(groups: U8, kinds: U8, pairs: Pairs, fixed: Bools | None = None) -> U8:
    """One pass over the tokens that are not `fixed`. No group is left empty."""
    starts, neighbours = np.zeros(2 * len(groups) + 2, np.int64), np.empty(2 * len(pairs.counts), np.uint32)
    # links[side * GROUPS + other, own] is the weight of the pairs between two groups; a last row a side has the totals.
    links, census = np.zeros((_SIDES + 2, GROUPS), np.int32), np.zeros((KINDS + 1, GROUPS), np.int32)
    _index(pairs, groups, starts, neighbours, links)
    groups, fixed = groups.copy(), np.zeros(len(groups), np.bool_) if fixed is None else fixed
    _exchange(starts, neighbours, kinds, links, census, np.bincount(groups).astype(np.int64), fixed, groups)
    return groups


@kernel
def _index(pairs: Pairs, groups: U8, starts: I64, neighbours: U32, links: I32) -> None:
    """List each token's neighbours and their weights, from `starts[2 * token + side]` on."""
    for i in range(len(pairs.counts)):
        different = pairs.lasts[i] != pairs.tokens[i]
        starts[2 * u64(pairs.lasts[i]) + 2] += different
        starts[2 * u64(pairs.tokens[i]) + 3] += different
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]
    for i in range(len(pairs.counts)):
        last, token, weight = i64(pairs.lasts[i]), i64(pairs.tokens[i]), _WEIGHTS[pairs.counts[i]]
        if last != token:
            for side, own, other in ((0, last, token), (1, token, last)):
                cursor = u64(2 * own + side + 1)
                neighbours[u64(starts[cursor])] = other << 8 | weight
                starts[cursor] += 1
                links[u64(side * GROUPS + groups[u64(other)]), groups[u64(own)]] += weight
    for side in range(_SIDES):
        for own in range(GROUPS):
            links[_SIDES + side // GROUPS, own] += links[side, own]


@kernel
def _exchange(
    starts: I64, neighbours: U32, kind: U8, links: I32, census: I32, sizes: I64, fixed: Bools, groups: U8
) -> None:
    near, met = stack((_SIDES,), np.int32), stack((_SIDES,), np.uint8)
    scores, by_spelling = stack((GROUPS,), np.float32), stack((KINDS, GROUPS), np.float32)
    for token in range(len(groups)):
        if starts[2 * token + 2] > starts[2 * token]:
            census[kind[token], groups[token]] += 1
            census[_SIZE, groups[token]] += 1

    for each in range(KINDS):
        for first in range(0, GROUPS, LANES):
            store(by_spelling[each], first, _spelling_score(census, each, first))

    for token in range(len(groups)):
        old = i64(groups[token])
        if fixed[token] or sizes[old] == 1 or starts[2 * token + 2] == starts[2 * token]:
            continue
        after = _tally(starts, neighbours, groups, token, 0, near)
        before = _tally(starts, neighbours, groups, token, 1, near)
        count = _list_met(near, met)
        for first in range(0, GROUPS, LANES):
            score = load(by_spelling[kind[token]], first) * 2 - _likeness(links, _SIDES, first, old, after, GROUPS)
            store(scores, first, score - _likeness(links, _SIDES + 1, first, old, before, GROUPS))
        for side in met[:count]:
            for first in range(0, GROUPS, LANES):
                store(scores, first, load(scores, first) + _likeness(links, side, first, old, near[side], 1))
        new = best_group(scores)
        if scores[new] > scores[old] + 2 * (_STAY + _STAY_BY_WEIGHT * (after + before)):
            for group, sign in ((old, -1), (new, 1)):
                _enrol(links, near, met[:count], after, before, group, sign)
                sizes[group] += sign
            groups[token] = new


@inline
def _tally(starts: I64, neighbours: U32, groups: U8, token: int, side: int, near: I32) -> int:
    """Weigh a token's neighbours on one side by group, and return their whole weight."""
    whole = 0
    for first in range(0, GROUPS, LANES):
        store(near, side * GROUPS + first, 0)
    for neighbour in neighbours[starts[2 * token + side] : starts[2 * token + side + 1]]:
        near[u64(side * GROUPS + groups[u64(neighbour >> 8)])] += neighbour & 255
        whole += neighbour & 255
    return whole


@inline
def _list_met(near: I32, met: U8) -> int:
    count = 0
    for side in range(0, _SIDES, GROUPS):
        found = 0
        for first in range(0, GROUPS, LANES):
            found |= bits(load(near, side + first) > 0) << first
        while found:
            met[count], count, found = side + lowest_bit(found), count + 1, found & found - 1
    return count


@inline
def _enrol(links: I32, near: I32, met: U8, after: int, before: int, group: int, sign: int) -> None:
    """Add a token to a group's tallies, or with a `sign` of -1 take it out."""
    for side in met:
        links[side, u64(group)] += sign * near[side]
    for first in range(0, _SIDES, LANES):  # the same pairs, as the other groups see them
        row = (group + (GROUPS if first < GROUPS else 0)) * GROUPS + first % GROUPS
        store(links, row, load(links, row) + load(near, first) * sign)
    links[_SIDES, group] += sign * after
    links[_SIDES + 1, group] += sign * before


@inline
def _likeness(links: I32, row: int, first: int, own: int, weight: int, smoothings: int) -> Lanes:
    others = load(links, i64(row) * GROUPS + first) - where(
        load(LANE_NUMBERS, 0) + first == own, splat(np.int32(weight)), 0
    )
    extra = np.float32(smoothings * _SMOOTHING + _SPREAD * max(weight - 2, 0))
    return log2(convert(others, np.float32) + extra) * np.float32(weight)


@inline
def _spelling_score(census: I32, kind: int, first: int) -> Lanes:
    alike, size = load(census, i64(kind) * GROUPS + first), load(census, _SIZE * GROUPS + first)
    crowd = convert(size, np.float32)
    chance = (convert(alike, np.float32) + _SPELLING_SMOOTHING) / (crowd + 128 * _SPELLING_SMOOTHING)
    return log2(chance) + log2(crowd + 1) * (1 - _CROWDING)


@inline
def best_group(scores: F32) -> int:
    """The first of those with the highest score."""
    top = splat(np.float32(-np.inf))
    for first in range(0, GROUPS, LANES):
        top = where(load(scores, first) > top, load(scores, first), top)
    found = 0
    for first in range(0, GROUPS, LANES):
        found |= bits(load(scores, first) == greatest(top)) << first
    return i64(lowest_bit(found | -1 << GROUPS - 1))  # a forged file can make every score NaN
