"""The table that the agents share. A row has a logit for each group, and P(group) is the softmax of their rows' sum.

Each logit learns by the delta rule at a pace of its own, which halves as its errors add up. So it comes to weigh all
that it has seen about evenly, and one that a new kind of text is the first to use still learns quickly.
"""

import numpy as np

from zoey.arrays import F32, I16, U16, Tokens
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import (
    LANE_NUMBERS,
    LANES,
    Lanes,
    convert,
    greatest,
    load,
    prefetch,
    splat,
    stack,
    store,
    total,
    view,
    where,
)
from zoey.native.maths import exp, roll
from zoey.sparse.priors import GROUPS
from zoey.sparse.swarm.keys import RUN, Flock, find_keys
from zoey.sparse.swarm.programs import AGENTS
from zoey.sparse.unigram import group_of
from zoey.text.soft import Soft

# An item of a row has a logit in its upper 12 bits, and below it a level: how often its pace has halved.
UNIT = 256  # a logit of 1
LEVEL_BITS, TOP_LEVEL = 4, 14
LEVEL = (1 << LEVEL_BITS) - 1
CHANCE, SUREST = range(2)  # the rows of hunches: the probability of a token's group, and of the likeliest one

_RATE = 0.4  # at level 0
_FRACTION_BITS = 7  # of a step, before it is rounded
_MOST = 30_000  # of an item, either way, so that no step can overflow it
_BOUND = 20 * UNIT  # on a sum of logits, so that no chance is 0
_AHEAD = 4  # places between asking for rows and using them
# Steps are rounded at random, since most are below one unit. These are 15 random bits each, to be read from any place.
_ROLLS = 1 << 12
_MIXED = np.arange(_ROLLS + AGENTS * GROUPS, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
_DICE = ((_MIXED ^ _MIXED >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(49)).astype(np.int16)


@inline
def summed(rows: I16, keys: U16, logits: I16) -> None:
    """Add up the agents' rows. `keys` has one for each."""
    a = b = c = d = splat(np.int16(0))  # a row's four quarters
    for agent in range(AGENTS):
        row = rows[u64(keys[agent])]
        a, b = a + (load(row, 0) >> LEVEL_BITS), b + (load(row, LANES) >> LEVEL_BITS)
        c, d = c + (load(row, 2 * LANES) >> LEVEL_BITS), d + (load(row, 3 * LANES) >> LEVEL_BITS)
    for first, quarter in ((0, a), (LANES, b), (2 * LANES, c), (3 * LANES, d)):
        store(logits, first, quarter)


@inline
def odds_of(logits: I16, odds: F32) -> tuple[Lanes, Lanes]:
    """Fill in e^logit for each group. Returns sums and maxima, whose lanes have yet to be taken together."""
    whole = most = splat(np.float32(0))
    for first in range(0, GROUPS, LANES):
        logit = load(logits, first)
        logit = where(logit < _BOUND, logit, _BOUND)
        each = exp(convert(where(logit > -_BOUND, logit, -_BOUND), np.float32) * (1 / UNIT))
        store(odds, first, each)
        whole, most = whole + each, where(each > most, each, most)
    return whole, most


@inline
def softmax(logits: I16, chances: F32) -> float:
    """Returns the greatest of the chances."""
    whole, most = odds_of(logits, chances)
    per_odds = np.float32(1) / total(whole)
    for first in range(0, GROUPS, LANES):
        store(chances, first, load(chances, first) * per_odds)
    return float(greatest(most) * per_odds)


@inline
def fetch(rows: I16, keys: U16) -> None:
    for agent in range(AGENTS):
        prefetch(rows, u64(keys[agent]) * u64(GROUPS))
        prefetch(rows, u64(keys[agent]) * u64(GROUPS) + u64(GROUPS // 2))


@kernel
def read(flock: Flock, tokens: Tokens, entries: U16, start: int, hunches: F32) -> None:
    """The hunches for the tokens from `start` on."""
    keys, logits, odds = stack((RUN, AGENTS), np.uint16), stack((GROUPS,), np.int16), stack((GROUPS,), np.float32)
    for first in range(start, len(tokens), RUN):
        count = min(RUN, len(tokens) - first)
        find_keys(flock, flock.programs, tokens, entries, first, count, i64(1), keys)
        for at in range(count):
            fetch(flock.rows, keys[u64(min(at + _AHEAD, count - 1))])
            summed(flock.rows, keys[u64(at)], logits)
            whole, most = odds_of(logits, odds)
            per_odds, place = np.float32(1) / total(whole), u64(first - start + at)
            hunches[SUREST, place] = greatest(most) * per_odds
            hunches[CHANCE, place] = odds[u64(group_of(entries[u64(first + at)]))] * per_odds


@kernel
def read_all(flock: Flock, tokens: Tokens, entries: U16, first: int, chances: F32) -> float:
    """Every group's chance, in a row for each of up to RUN places from `first` on. Returns the last row's greatest."""
    keys, logits, surest = stack((RUN, AGENTS), np.uint16), stack((GROUPS,), np.int16), 0.0
    find_keys(flock, flock.programs, tokens, entries, first, len(chances), i64(1), keys)
    for at in range(len(chances)):
        summed(flock.rows, keys[at], logits)
        surest = softmax(logits, chances[at])
    return surest


@kernel
def learn(flock: Flock, tokens: Tokens, entries: U16, start: int, stride: int, clock: int, soft: Soft) -> None:
    """From every `stride`th token, which must be 1 if there are `soft` targets. Their `tokens` are groups."""
    keys, logits, chances = stack((RUN, AGENTS), np.uint16), stack((GROUPS,), np.int16), stack((GROUPS,), np.float32)
    wanted, errors, taught = stack((GROUPS,), np.float32), stack((GROUPS,), np.int16), 0
    for run in range(start, len(tokens), RUN):
        first = run + i64((roll(clock + run) >> u64(32)) % u64(stride))  # a table's columns have periods too
        if first >= len(tokens):
            break
        count = (min(run + RUN, len(tokens)) - first + stride - 1) // stride
        find_keys(flock, flock.programs, tokens, entries, first, count, stride, keys)
        for at in range(count):
            place = first + at * stride
            fetch(flock.rows, keys[u64(min(at + 1, count - 1))])
            summed(flock.rows, keys[u64(at)], logits)
            softmax(logits, chances)
            is_soft = taught < len(soft.places) and soft.places[taught] == place
            group, mass = GROUPS if is_soft else i64(group_of(entries[u64(place)])), np.float32(not is_soft)
            for part in range(0, GROUPS, LANES):
                store(wanted, part, where(load(LANE_NUMBERS, 0) + part == group, splat(np.float32(1)), 0))
            while taught < len(soft.places) and soft.places[taught] == place:
                wanted[soft.tokens[taught]] += soft.probabilities[taught]
                mass, taught = mass + soft.probabilities[taught], taught + 1
            for part in range(0, GROUPS, LANES):
                error = (load(wanted, part) - load(chances, part) * mass) * (1 / max(mass, np.float32(1)))
                store(errors, part, convert(convert(error * (_RATE * (UNIT << _FRACTION_BITS)), np.int32), np.int16))
            rolled = roll(clock + place - start)
            dice, other_dice = _DICE[rolled >> u64(52) :], _DICE[(rolled >> u64(40)) % u64(_ROLLS) :]
            for agent in range(u64(0), u64(AGENTS)):
                at_die = agent * u64(GROUPS)
                _move(flock.rows[u64(keys[u64(at), agent])], errors, dice[at_die:], other_dice[at_die:])


@inline
def _move(row: I16, errors: I16, dice: I16, other_dice: I16) -> None:
    """Each logit moves by its error / 2^level, and where the error is above 0, its level may rise."""
    for part in range(0, GROUPS, LANES):
        held, die = load(row, part), load(other_dice, part)
        level = held & LEVEL
        step = load(errors, part) + (load(dice, part) >> (level ^ LEVEL)) >> level
        moved = held + (step + (die & (1 << _FRACTION_BITS) - 1) >> _FRACTION_BITS - LEVEL_BITS & ~LEVEL)
        moved = where((step > die >> 2) & (level < TOP_LEVEL), moved + 1, moved)
        store(row, part, where(view(moved + _MOST, np.uint16) <= 2 * _MOST, moved, held))
