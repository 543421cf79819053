"""A mixer: in each of the two choices, p = sum of trust * estimate, over the inputs that have evidence.

Each lane's state (how much it has seen, and how varied that was) selects a row of weights, one for every input of its
half. Trust is the softmax of the summed rows. Weights are saved in fixed point and rounded after every window, so that
a model that is loaded goes on exactly as the one that was saved.
"""

import numpy as np

from zoey.arrays import F32, I16, U8, U32
from zoey.memory.sparse.evidence import DISTINCT, MAP, PART, WHOLE
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import (
    HALF,
    LANES,
    Lanes,
    convert,
    half_totals,
    load,
    load_halves,
    pick,
    splat,
    store,
    store_halves,
    view,
    where,
)

STATES = 64
# The map's mixer has a table for each of its lanes. The probe's has those again, and then one for each of its own.
MAP_WEIGHTS = LANES * STATES * HALF
WEIGHTS = 3 * MAP_WEIGHTS
UNIT = 2048  # a saved weight of 1.0
BATCH = 16  # tokens mixed with the same weights, so that the CPU can work on several at once
ABSENT = -1.0  # the estimate of an input without evidence

TRUST, ESTIMATE = range(2)  # a token's rows of workings
GROUP_CHOICE, TOKEN_CHOICE = range(2)

_HEAD_START = 3
_BOUND = 8.0  # on a sum of weights, so that the unigram always leaves every token some probability


def first_weights() -> I16:
    """All 0, but that the probe's mixer starts out trusting the map most."""
    weights = np.zeros((3, 2, HALF, STATES, HALF), np.int16)
    weights[2, :, MAP, :, MAP] = _HEAD_START * UNIT
    return weights.ravel()


def rate(tokens_seen: int) -> float:
    """The learning rate. Its floor lets an endless stream change its mind."""
    return max(0.025 / (1 + tokens_seen / 1e6), 0.003)


@inline
def estimate(evidence: U32, discount: float) -> tuple[Lanes, Lanes]:
    """Every lane's estimate and state, from one token's evidence."""
    seen, distinct = _unpacked(load(evidence[WHOLE], 0))
    chosen, chosen_distinct = _unpacked(load(evidence[PART], 0))
    estimates = (chosen - discount * chosen_distinct) / (seen - discount * distinct)
    states = where(seen > 0, 1 + 7 * _grade(distinct, 8) + _grade(seen / distinct, 6), 0)
    states &= STATES - 1  # a forged cell may have no count
    return where(seen > 0, estimates, ABSENT), convert(states, np.uint8)


@inline
def mix(weights: F32, states: U8, selectors: int, rate: float, workings: F32, choices: F32) -> None:
    """Give a batch of tokens their trust, and the probabilities of their two choices. Learn if `rate` is not 0."""
    for i in range(len(choices)):
        logits = splat(np.float32(0))
        for lane in range(selectors // 2):
            logits += load_halves(weights, _row(states, i, lane, 0), _row(states, i, lane, HALF))
        logits = where(logits < _BOUND, logits, _BOUND)
        store(workings[u64(i), TRUST], 0, where(logits > -_BOUND, logits, -_BOUND))
    for i in range(len(choices)):
        row = workings[u64(i)]
        store(row[TRUST], 0, where(load(row[ESTIMATE], 0) < 0, 0, _exp(load(row[TRUST], 0))))
    for i in range(len(choices)):
        row = workings[u64(i)]
        trust = load(row[TRUST], 0) / half_totals(load(row[TRUST], 0))
        mixed = half_totals(trust * load(row[ESTIMATE], 0))
        store(row[TRUST], 0, trust)
        choices[u64(i), GROUP_CHOICE], choices[u64(i), TOKEN_CHOICE] = pick(mixed, 0), pick(mixed, HALF)
    for i in range(len(choices) if rate else 0):
        trust = load(workings[u64(i), TRUST], 0)
        shares = trust * load(workings[u64(i), ESTIMATE], 0)
        step = (shares / half_totals(shares) - trust) * rate
        for lane in range(selectors // 2):
            low, high = _row(states, i, lane, 0), _row(states, i, lane, HALF)
            store_halves(weights, low, high, load_halves(weights, low, high) + step)


@kernel
def round_weights(weights: F32) -> None:
    for i in range(len(weights)):
        weights[i] = min(max(np.rint(weights[i] * np.float32(UNIT)), np.float32(-0x7FFF)), np.float32(0x7FFF)) / UNIT


@inline
def _row(states: U8, token: int, number: int, half: int) -> int:
    """Where the weights lie that the `number`-th selector of a half picks."""
    lane = number // HALF * LANES + number % HALF + half
    return (lane * STATES + i64(states[u64(token), u64(lane)])) * HALF


@inline
def _unpacked(tallies: Lanes) -> tuple[Lanes, Lanes]:
    return convert(view(tallies & DISTINCT - 1, np.int32), np.float32), convert(
        view(tallies >> 19, np.int32), np.float32
    )


@inline
def _grade(x: Lanes, most: int) -> Lanes:
    """min(floor(1.5 log2 x), most)."""
    cube, top = x * x * x, np.float32(4.0**most)
    return view(where(cube < top, cube, top), np.int32) - (127 << 23) >> 24


@inline
def _exp(x: Lanes) -> Lanes:
    """e^x within 1e-4, for x within the bound."""
    power = convert(x * (np.log2(np.e) * (1 << 23)), np.int32)  # of 2, with 23 bits of fraction
    f = convert(power & 0x7FFFFF, np.float32) * (1 / (1 << 23))
    series = ((f * 0.07802452 + 0.22606716) * f + 0.69583356) * f + 0.99992522
    return view(view(series, np.int32) + (power & ~0x7FFFFF), np.float32)
