"""What may follow a history: every token's probability, or only the likeliest few.

Trust depends on a token's group and on nothing else about it. So one token of each group is read as if it came next,
and each group's probability is then shared out by that token's trust. The likeliest few are found group by group,
until a whole group is less likely than the last of them.
"""

import numpy as np

from zoey.arrays import F32, F64, I64, U8, U16, U32, U64, Tokens
from zoey.memory.sparse import keys, probe
from zoey.memory.sparse.cells import TOKEN_FULL, group_range, within
from zoey.memory.sparse.evidence import DISTINCT, MAP, PART, UNIGRAM, WHOLE
from zoey.memory.sparse.keys import BUCKET, KEY, PARTS, part
from zoey.memory.sparse.layout import TOKEN_HEADS, TOKEN_VALUE, WIDTH
from zoey.memory.sparse.lexicon import GROUPS
from zoey.memory.sparse.mixer import GROUP_CHOICE, MAP_WEIGHTS, TRUST
from zoey.memory.sparse.probe import SPAN
from zoey.memory.sparse.reading import DISCOUNT, SELECTORS, map_layer, probe_layer
from zoey.memory.sparse.unigram import Unigram, group_mass, group_of, mass
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import HALF, LANES, bits, load, lowest_bit, splat, stack, store, where

MOST = 64  # of the likeliest tokens that are worth seeking; for more, sort them all
ID, PROBABILITY = range(2)

_BLOCKS = GROUPS // LANES
_CLAIMS = SPAN + TOKEN_HEADS * 256 + MOST  # the probe's tokens, the widest buckets', and the commonest
_LANE = np.arange(LANES, dtype=np.uint32)
_ROUNDING = 1.001


@kernel
def forecast(
    cells: U32,
    heads: I64,
    words: U64,
    unigram: Unigram,
    spelling: U8,
    weights: F32,
    commonest: Tokens,
    history: Tokens,
    use_probe: bool,
    sums: F64,
    best: F64,
) -> None:
    """Fill `best` with the likeliest tokens' rows, using `sums` as scratch, or if it has no rows, `sums` with all.

    `commonest` has each group's tokens in the range of its codes, most common first.
    """
    followers, addresses = stack((GROUPS,), np.uint16), stack((_BLOCKS, PARTS, LANES), np.uint32)
    states, choices = stack((GROUPS, SELECTORS), np.uint8), stack((GROUPS, 2), np.float32)
    by_map, by_probe = stack((GROUPS, 2, LANES), np.float32), stack((GROUPS, 2, LANES), np.float32)
    evidence, lanes = stack((GROUPS, 2, LANES), np.uint32), stack((SPAN,), np.uint8)
    latest, earlier = stack((GROUPS,), np.int16), stack((SPAN,), np.int16)  # chains of each group's positions
    tokens, claims = stack((_CLAIMS,), np.uint16), stack((_CLAIMS,), np.float64)
    for group in range(GROUPS):
        followers[group], latest[group] = commonest[unigram.starts[group]], -1
    keys.after(heads, words, unigram, history, followers, addresses)
    map_layer(cells, heads, unigram, spelling, addresses, weights[:MAP_WEIGHTS], 0.0, states, by_map, choices)
    if use_probe:
        _probe(history, unigram.entries, sums, lanes, latest, earlier, evidence)
        probe_layer(evidence, weights[MAP_WEIGHTS:], 0.0, states, by_probe, choices)

    for row in best:
        row[ID] = row[PROBABILITY] = -1
    for turn in range(GROUPS):
        group = _likeliest_group(choices) if len(best) else turn
        chance, choices[group, GROUP_CHOICE] = np.float64(choices[group, GROUP_CHOICE]), -1
        if len(best) and chance * _ROUNDING < best[-1, PROBABILITY]:
            break
        by_mixer = chance * by_probe[group, TRUST, HALF + MAP] if use_probe else chance
        count = _heads_claims(cells, heads, unigram, addresses, group, by_mixer, by_map[group, TRUST], tokens, claims)
        position = latest[group]
        while position >= 0:
            tokens[count], claims[count] = history[position], 0
            for lane in range(HALF):
                if lanes[position] >> lane & 1:
                    counted = evidence[group, WHOLE, HALF + lane] & DISTINCT - 1
                    claims[count] += chance * by_probe[group, TRUST, HALF + lane] / counted
            count, position = count + 1, earlier[position]

        members = commonest[unigram.starts[group] : unigram.starts[group + 1]]
        members = members[: len(best)] if len(best) else members
        per_mass = by_mixer * by_map[group, TRUST, HALF + UNIGRAM] / group_mass(unigram, group)
        for some in (members, tokens[:count]):
            for token in some:
                sums[token] = per_mass * mass(unigram, token)
        for i in range(count):
            sums[tokens[i]] += claims[i]
        for some in (members, tokens[:count]):
            for token in some[: len(some) if len(best) else 0]:
                _offer(best, i64(token), sums[token])
                sums[token] = -2  # so that it is not offered twice


@inline
def _probe(history: Tokens, entries: U16, marks: F64, lanes: U8, latest: U16, earlier: U16, evidence: U32) -> None:
    """Each group's evidence, the lanes that count each position, and the chains. `marks` has each token's lanes."""
    for group in range(GROUPS):
        store(evidence[group, PART], 0, 0)
    for token in history:
        marks[token] = 0
    shift, whole = load(_LANE, 0) & HALF - 1, splat(np.uint32(0))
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
        store(evidence[group, WHOLE], 0, where(load(_LANE, 0) < HALF, whole, load(evidence[group, PART], 0)))


@inline
def _likeliest_group(choices: F32) -> int:
    likeliest = 0
    for group in range(GROUPS):
        likeliest = group if choices[group, GROUP_CHOICE] > choices[u64(likeliest), GROUP_CHOICE] else likeliest
    return likeliest


@inline
def _heads_claims(
    cells: U32,
    heads: I64,
    unigram: Unigram,
    addresses: U32,
    group: int,
    chance: float,
    trust: F32,
    tokens: U16,
    claims: F64,
) -> int:
    """List the group's tokens that each head holds, with the parts of `chance` that it gives them."""
    count = 0
    for head in range(TOKEN_HEADS):
        low, span = group_range(unigram, part(addresses, group, 3 * head + KEY), group)
        bucket, first, whole = part(addresses, group, 3 * head + BUCKET), count, 0.0
        for start in range(bucket, bucket + heads[head, WIDTH], LANES):
            found = bits(within(load(cells, start), low, span))
            while found:
                cell, found = cells[u64(start + lowest_bit(found))], found & found - 1
                tokens[count], claims[count] = (
                    unigram.tokens[cell >> TOKEN_VALUE & 0xFFFF],
                    (cell & TOKEN_FULL) - DISCOUNT,
                )
                whole, count = whole + claims[count], count + 1
        for i in range(first, count):
            claims[i] *= chance * trust[HALF + head] / whole
    return count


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
