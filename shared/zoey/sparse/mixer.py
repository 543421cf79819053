"""A mixer: in each of the two choices, p = sum of trust * estimate, over the inputs that have evidence.

A choice has eight lanes, an input each. States, such as how much an input has seen and how varied that was, each select
a row of eight weights, and trust is the softmax of the summed rows. Every vector here runs over a block of 16 tokens.

Weights are saved in fixed point and rounded after every window, so a loaded model goes on exactly as the saved one.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoey.arrays import F32, I16
from zoey.native.jit import inline, kernel, u64
from zoey.native.lanes import (
    HALF,
    LANE_NUMBERS,
    LANES,
    Lanes,
    bits,
    convert,
    load,
    load_halves,
    splat,
    stack,
    store,
    store_halves,
    transpose,
    view,
    where,
)
from zoey.native.maths import exp
from zoey.sparse.heads import SWARM_LANE, UNIGRAM_LANE

GROUP_CHOICE, TOKEN_CHOICE = range(2)
MAP_LANE = 0  # of the probe's mixer, whose other lanes are the probe's
STATES = 64
TABLE = STATES * HALF  # weights
UNIT = 2048  # a saved weight of 1.0
ABSENT = -1.0  # the estimate of an input without evidence

# A tally is a sum of counts, plus this for each different thing that was counted.
_DISTINCT_BIT = 19
DISTINCT = 1 << _DISTINCT_BIT

# The rows of a reading's states: those of the map's lanes in both choices, those of the probe's, and then four facts.
MAP_STATES, PROBE_STATES = 0, LANES
GROUP, LAST_GROUP, SECOND_GROUP, LAST_SPELLING = range(2 * LANES, 2 * LANES + 4)

# What the layers have made of a block: its states, and the probabilities of its tokens' two choices.
READING = np.dtype([("choices", "f4", (2, LANES)), ("states", "u1", (LAST_SPELLING + 1, LANES))])
# How one layer came to that, by choice and lane.
WORKINGS = np.dtype([("estimates", "f4", (2, HALF, LANES)), ("trust", "f4", (2, HALF, LANES))])
# For each choice: a row of the states, and the table of weights that it selects from.
SELECTOR = np.dtype([("state", "i4", 2), ("table", "i4", 2)])
type Reading = Any
type Workings = Any
type Selectors = NDArray[np.void]

_MOST_SELECTORS = 2 * HALF + 2
FIRST_RATE = 0.05  # of a row that has no wear
_PATIENCE = 100  # the wear at which its rate is half of that
_HEAD_START = 3  # the map's first weight in the probe's mixer
_HANDICAP = 1.5  # of a new swarm, which goes by the last example that it saw
_BOUND = 8.0  # on a sum of weights, so that the unigram always leaves every token some probability


def selectors(lanes: Collection[int]) -> tuple[Selectors, Selectors]:
    """Those of the map's mixer, and of the probe's, which has the same states and then those of its own lanes."""
    in_group, in_token = ([MAP_STATES + choice * HALF + lane for lane in range(HALF)] for choice in range(2))
    later = sorted(lane for lane in lanes if lane > UNIGRAM_LANE)
    of_map = np.array([
        [*in_group[:5], LAST_GROUP, SECOND_GROUP, LAST_SPELLING, *(in_group[lane] for lane in later)],
        [*in_token[:4], in_group[0], GROUP, LAST_GROUP, in_group[1], *(in_token[lane] for lane in later)],
    ])  # fmt: skip
    parts, tables = [], 0
    for states in (of_map, of_map, PROBE_STATES + np.arange(LANES).reshape(2, HALF)):
        parts.append(part := np.empty(states.shape[1], SELECTOR))
        part["state"], part["table"] = states.T, tables + np.arange(states.size).reshape(states.shape).T
        tables += states.size
    return parts[0], np.concatenate(parts[1:])


def weight_count(lanes: Collection[int]) -> int:
    return 2 * sum(map(len, selectors(lanes))) * TABLE


def row_count(lanes: Collection[int]) -> int:
    """Of the map's mixer."""
    return 2 * len(selectors(lanes)[0]) * STATES


def first_weights(lanes: Collection[int]) -> I16:
    """All 0, but that the probe's mixer starts out trusting the map most, and the map's trusts the swarm least."""
    (by_map, by_probe), weights = selectors(lanes), np.zeros(weight_count(lanes), np.int16)
    tables = weights.reshape(-1, STATES, HALF)
    tables[by_probe[MAP_LANE - HALF]["table"], :, MAP_LANE] = _HEAD_START * UNIT
    tables[by_map[-1]["table"][GROUP_CHOICE], :, SWARM_LANE] = -_HANDICAP * UNIT * (SWARM_LANE in lanes)
    return weights


def rate(tokens_seen: int) -> float:
    """For rows whose wear is not kept. Its floor lets an endless stream change its mind."""
    return max(0.025 / (1 + tokens_seen / 1e6), 0.003)


@inline
def estimate(whole: Lanes, part: Lanes, discount: float) -> tuple[Lanes, Lanes]:
    """An input's estimates and states, from the tallies of all that followed its context, and of the part chosen."""
    (seen, distinct), (chosen, chosen_distinct) = unpacked(whole), unpacked(part)
    estimates = (chosen - discount * chosen_distinct) / (seen - discount * distinct)
    states = where(seen > 0, 1 + 7 * _grade(distinct, 8) + _grade(seen / distinct, 6), 0)
    states &= STATES - 1  # a forged cell may have no count
    return where(seen > 0, estimates, ABSENT), convert(states, np.uint8)


@inline
def unpacked(tallies: Lanes) -> tuple[Lanes, Lanes]:
    """The sums of counts, and the numbers of different things."""
    counts, distinct = view(tallies & DISTINCT - 1, np.int32), view(tallies >> _DISTINCT_BIT, np.int32)
    return convert(counts, np.float32), convert(distinct, np.float32)


@kernel
def mix(
    weights: F32, wear: F32, selectors: Selectors, count: int, rate: float, workings: Workings, reading: Reading
) -> None:
    """From a block's estimates and states to its trust and its choices. Learn if `rate` is not 0.

    If there is `wear`, it has each row's sum of squared gradients, by which that row slows down.
    """
    rows, by_token = stack((_MOST_SELECTORS, 2, LANES), np.uint32), workings.trust
    for number, selector in enumerate(selectors):
        for choice in range(2):
            states = convert(load(reading.states[selector.state[choice]], 0), np.uint32)
            store(rows[number, choice], 0, (selector.table[choice] * STATES + states) * HALF)
    for i in range(u64(0), u64(LANES)):
        logits = splat(np.float32(0))
        for number in range(u64(0), u64(len(selectors) if i < count else 0)):
            logits += load_halves(weights, rows[number, GROUP_CHOICE, i], rows[number, TOKEN_CHOICE, i])
        store(by_token, i * u64(LANES), logits)
    transpose(by_token)

    shares = stack((2, HALF, LANES), np.float32)
    for choice in range(2):
        estimates, trust = workings.estimates[choice], workings.trust[choice]
        for lane in range(HALF):
            present = load(estimates[lane], 0) >= 0
            odds = exp(_bounded(load(trust[lane], 0))) if bits(present) else splat(np.float32(0))
            store(trust[lane], 0, where(present, odds, 0))
        whole = _sum(trust)
        for lane in range(HALF):
            store(trust[lane], 0, load(trust[lane], 0) / whole)
            store(shares[choice, lane], 0, load(trust[lane], 0) * load(estimates[lane], 0))
        store(reading.choices[choice], 0, _sum(shares[choice]))
    if not rate:
        return

    steps, squares = shares, stack((2, LANES), np.float32)
    for choice in range(2):
        store(squares[choice], 0, 0)
        for lane in range(HALF):
            earned = load(shares[choice, lane], 0) / load(reading.choices[choice], 0)
            gradient = earned - load(workings.trust[choice, lane], 0)
            store(steps[choice, lane], 0, gradient * rate)
            store(squares[choice], 0, load(squares[choice], 0) + gradient * gradient)
    transpose(steps)
    for i in range(u64(0), u64(count)):
        for number in range(u64(0), u64(len(selectors))):
            low, high = rows[number, GROUP_CHOICE, i], rows[number, TOKEN_CHOICE, i]
            step = load(steps, i * u64(LANES))
            if len(wear):
                step /= (
                    where(load(LANE_NUMBERS, 0) < HALF, splat(wear[low // HALF]), wear[high // HALF]) * (1 / _PATIENCE)
                    + 1
                )
                wear[low // HALF] += squares[GROUP_CHOICE, i]
                wear[high // HALF] += squares[TOKEN_CHOICE, i]
            store_halves(weights, low, high, load_halves(weights, low, high) + step)


@kernel
def round_weights(weights: F32) -> None:
    for i in range(len(weights)):
        weights[i] = min(max(np.rint(weights[i] * np.float32(UNIT)), np.float32(-0x7FFF)), np.float32(0x7FFF)) / UNIT


@inline
def _sum(lanes: F32) -> Lanes:
    """Over a choice's eight lanes. Stored models' scores depend on the order, in their last bit."""
    even = (load(lanes[0], 0) + load(lanes[4], 0)) + (load(lanes[2], 0) + load(lanes[6], 0))
    return even + ((load(lanes[1], 0) + load(lanes[5], 0)) + (load(lanes[3], 0) + load(lanes[7], 0)))


@inline
def _bounded(logits: Lanes) -> Lanes:
    logits = where(logits < _BOUND, logits, _BOUND)
    return where(logits > -_BOUND, logits, -_BOUND)


@inline
def _grade(x: Lanes, most: int) -> Lanes:
    """min(floor(1.5 log2 x), most)."""
    cube, top = x * x * x, np.float32(4.0**most)
    return view(where(cube < top, cube, top), np.int32) - (127 << 23) >> 24
