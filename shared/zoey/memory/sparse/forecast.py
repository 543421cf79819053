"""What may follow a history: every token's probability, or only the likeliest few.

Trust within a group depends on nothing about a token but its group. So one token of the group is read as if it came
next, and the group's probability is shared out by that token's trust. The groups are taken from the likeliest down,
until a whole one is less likely than the last of the tokens that are wanted.
"""

from typing import Any

import numpy as np

from zoey.arrays import F32, F64, I16, I64, U8, U16, U32, Tokens
from zoey.memory.sparse import keys, probe
from zoey.memory.sparse.cells import TOKEN_FULL, group_range, within
from zoey.memory.sparse.evidence import DISTINCT, GG_LANE, MAP, PART, UNIGRAM, WHOLE
from zoey.memory.sparse.grouping import best_group
from zoey.memory.sparse.keys import BUCKET, KEY, PARTS, part
from zoey.memory.sparse.layout import G1, GG, K2, K3, K4, TAG_BIT, TOKEN_HEADS, TOKEN_VALUE, VALUE_BIT, WIDTH
from zoey.memory.sparse.lexicon import GROUPS
from zoey.memory.sparse.mixer import GROUP_CHOICE, MAP_WEIGHTS, TRUST
from zoey.memory.sparse.probe import SPAN
from zoey.memory.sparse.reading import DISCOUNT, SELECTORS, map_layer, probe_layer
from zoey.memory.sparse.unigram import Unigram, group_mass, group_of, mass, whole_mass
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import (
    HALF,
    LANE_NUMBERS,
    LANES,
    bits,
    convert,
    load,
    lowest_bit,
    splat,
    stack,
    store,
    total,
    view,
    where,
)

MOST = 64  # of the likeliest tokens that are worth seeking; for more, sort them all
ID, PROBABILITY = range(2)

_ROUND = 8  # groups that are read together
_CLAIMS = SPAN + TOKEN_HEADS * 256  # the probe's tokens, and the widest buckets'
_ROUNDING = 1.001


@kernel
def forecast(model: tuple[Any, ...], history: Tokens, use_probe: bool, sums: F64, best: F64) -> None:
    """Fill `best` with the likeliest tokens' rows, using `sums` as scratch, or if it has no rows, `sums` with all.

    `model` is a plain tuple, as that is quickest to pass. Its `commonest` has each group's tokens in the range of its
    codes, most common first.
    """
    cells, heads, wholes, words, spelling, weights, commonest = model[:7]
    unigram = Unigram(*model[7:])
    chances, probed = stack((GROUPS,), np.float32), stack((GROUPS, 2, LANES), np.uint32)
    lanes, earlier, latest = stack((SPAN,), np.uint8), stack((SPAN,), np.int16), stack((GROUPS,), np.int16)
    groups, followers = stack((_ROUND,), np.int64), stack((LANES,), np.uint16)
    addresses, evidence = stack((1, PARTS, LANES), np.uint32), stack((_ROUND, 2, LANES), np.uint32)
    states, choices = stack((_ROUND, SELECTORS), np.uint8), stack((_ROUND, 2), np.float32)
    by_map, by_probe = stack((_ROUND, 2, LANES), np.float32), stack((_ROUND, 2, LANES), np.float32)
    tokens, claims = stack((_CLAIMS,), np.uint16), stack((_CLAIMS,), np.float64)

    _probe(history[: len(history) * use_probe], unigram.entries, sums, lanes, latest, earlier, probed)
    store(followers, 0, 0)
    for row in best:
        row[ID] = row[PROBABILITY] = -1
    # The trust in the choice of a group is the same for all, so a first round of any one group gives their order.
    for turn in range(1 + GROUPS // _ROUND):
        count, bound = 0, max(best[-1, PROBABILITY] / _ROUNDING, 0) if len(best) else 0.0
        while count < (_ROUND if turn else 1):
            group = best_group(chances) if turn else 0
            if turn and chances[group] < bound:
                break
            groups[count], followers[count], chances[group] = group, commonest[unigram.starts[group]], -1
            for kind in (WHOLE, PART):
                store(evidence[count, kind], 0, load(probed[group, kind], 0))
            count += 1
        if not count:
            return
        keys.after(heads, words, unigram, history, followers, addresses)
        map_weights, probe_weights = weights[:MAP_WEIGHTS], weights[MAP_WEIGHTS:]
        map_layer(cells, heads, wholes, unigram, spelling, addresses, map_weights, 0.0, states, by_map, choices[:count])
        if use_probe:
            probe_layer(evidence, probe_weights, 0.0, states, by_probe, choices[:count])
        else:
            for i in range(count):
                store(by_probe[i, TRUST], 0, where(load(LANE_NUMBERS, 0) & HALF - 1 == MAP, splat(np.float32(1)), 0))
        if not turn:
            _group_chances(cells, heads, unigram, addresses, probed, by_map[0, TRUST], by_probe[0, TRUST], chances)

        for i in range(count if turn else 0):
            group, chance = groups[i], np.float64(choices[i, GROUP_CHOICE])
            if len(best) and chance * _ROUNDING < best[-1, PROBABILITY]:
                return
            to_map, trust = chance * by_probe[i, TRUST, HALF + MAP], by_map[i, TRUST]
            listed = _heads_claims(cells, heads, unigram, addresses, i, group, to_map, trust, tokens, claims)
            position = latest[group]
            while position >= 0:
                tokens[listed] = history[position]
                claims[listed] = chance * _probe_claim(probed[group], by_probe[i, TRUST], lanes[position])
                listed, position = listed + 1, earlier[position]
            members = commonest[unigram.starts[group] : unigram.starts[group + 1]]
            per_mass = to_map * trust[HALF + UNIGRAM] / group_mass(unigram, group)
            _share_out(unigram, per_mass, members[: len(best) or len(members)], tokens[:listed], claims, sums, best)


@inline
def _probe(history: Tokens, entries: U16, marks: F64, lanes: U8, latest: I16, earlier: I16, evidence: U32) -> None:
    """Each group's evidence and chain of positions, and the lanes that count each. `marks` has each token's."""
    for group in range(GROUPS):
        latest[group] = -1
        store(evidence[group, PART], 0, 0)
    for token in history:
        marks[token] = 0
    shift, whole = load(LANE_NUMBERS, 0) & HALF - 1, splat(np.uint32(0))
    for position, token in enumerate(history):
        counting, counted, group = (
            probe.lanes_at(history, entries, position),
            i64(marks[token]),
            group_of(entries[token]),
        )
        lanes[position], marks[token] = counting, counting | counted
        earlier[position], latest[group] = latest[group], position
        tally = (counting >> shift & 1) + ((counting & ~counted) >> shift & 1) * DISTINCT
        store(evidence[group, PART], 0, load(evidence[group, PART], 0) + tally)
        whole += tally
    for group in range(GROUPS):
        store(evidence[group, WHOLE], 0, where(load(LANE_NUMBERS, 0) < HALF, whole, load(evidence[group, PART], 0)))


@inline
def _group_chances(
    cells: U32, heads: I64, unigram: Unigram, addresses: U32, probed: U32, by_map: F32, by_probe: F32, chances: F32
) -> None:
    """What the mixers will give each group, but for rounding."""
    whole = convert(load(probed[0, WHOLE], 0) & DISTINCT - 1, np.float32)
    per_count = where((load(LANE_NUMBERS, 0) < HALF) & (whole > 0), load(by_probe, 0) / whole, 0)
    per_mass = by_probe[MAP] * by_map[UNIGRAM] / whole_mass(unigram)
    for group in range(GROUPS):
        counts = convert(view(load(probed[group, PART], 0) & DISTINCT - 1, np.int32), np.float32)
        chances[group] = per_mass * group_mass(unigram, group) + total(counts * per_count)
    groups, counts = stack((256,), np.uint8), stack((256,), np.float32)
    for head, lane in ((G1, 0), (K2, K2), (K3, K3), (K4, K4), (GG, GG_LANE)):
        tag_bit, value_bit, listed, seen = heads[head, TAG_BIT], heads[head, VALUE_BIT], 0, 0.0
        bucket, tag = part(addresses, 0, 3 * head + BUCKET), part(addresses, 0, 3 * head + KEY) >> tag_bit
        for start in range(bucket, bucket + heads[head, WIDTH], LANES):
            found = bits(load(cells, start) >> tag_bit == tag)
            while found:
                cell, found = i64(cells[u64(start + lowest_bit(found))]), found & found - 1
                value = u64((cell & (1 << tag_bit) - 1) >> value_bit)
                groups[listed] = i64(value) if head >= G1 else i64(group_of(unigram.entries[unigram.tokens[value]]))
                counts[listed] = (cell & (1 << value_bit) - 1) - DISCOUNT
                seen, listed = seen + counts[listed], listed + 1
        for i in range(listed):
            chances[groups[i]] += counts[i] * (by_probe[MAP] * by_map[lane] / seen)


@inline
def _heads_claims(
    cells: U32,
    heads: I64,
    unigram: Unigram,
    addresses: U32,
    row: int,
    group: int,
    chance: float,
    trust: F32,
    tokens: U16,
    claims: F64,
) -> int:
    """List the group's tokens that each head holds, with the parts of `chance` that it gives them."""
    count = 0
    for head in range(TOKEN_HEADS):
        low, span = group_range(unigram, part(addresses, row, 3 * head + KEY), group)
        bucket, first, whole = part(addresses, row, 3 * head + BUCKET), count, 0.0
        for start in range(bucket, bucket + heads[head, WIDTH], LANES):
            found = bits(within(load(cells, start), low, span))
            while found:
                cell, found = cells[u64(start + lowest_bit(found))], found & found - 1
                tokens[count] = unigram.tokens[cell >> TOKEN_VALUE & 0xFFFF]
                claims[count] = (cell & TOKEN_FULL) - DISCOUNT
                whole, count = whole + claims[count], count + 1
        for i in range(first, count):
            claims[i] *= chance * trust[HALF + head] / whole
    return count


@inline
def _probe_claim(evidence: U32, trust: F32, lanes: int) -> float:
    """The part of a group's probability that goes to one position of the history."""
    counted = (load(LANE_NUMBERS, 0) >= HALF) & (lanes >> (load(LANE_NUMBERS, 0) & HALF - 1) & 1 != 0)
    return float(
        total(where(counted, load(trust, 0) / convert(load(evidence[WHOLE], 0) & DISTINCT - 1, np.float32), 0))
    )


@inline
def _share_out(
    unigram: Unigram, per_mass: float, members: Tokens, tokens: Tokens, claims: F64, sums: F64, best: F64
) -> None:
    for some in (members, tokens):
        for token in some:
            sums[token] = per_mass * mass(unigram, token)
    for i, token in enumerate(tokens):
        sums[token] += claims[i]
    for some in (members, tokens):
        for token in some[: len(some) if len(best) else 0]:
            if sums[token] >= best[-1, PROBABILITY]:
                _offer(best, i64(token), sums[token])
                sums[token] = -2  # so that it is not offered twice


@inline
def _offer(best: F64, token: int, probability: float) -> None:
    """Keep `best` sorted, with ties to the lower id."""
    place = len(best)
    while place and (probability, -token) > (best[place - 1, PROBABILITY], -i64(best[place - 1, ID])):
        place -= 1
        if place + 1 < len(best):
            best[place + 1, ID], best[place + 1, PROBABILITY] = best[place, ID], best[place, PROBABILITY]
    if place < len(best):
        best[place, ID], best[place, PROBABILITY] = token, probability
