"""The mixer: p = sum of trust * estimate, over the inputs that have evidence.

Each input's state (how much it has seen, and how varied that was) selects a row of weights, one for every input. Trust
is the softmax of the summed rows. Weights are saved in fixed point and rounded after every window, so that a model
that is loaded goes on exactly as the one that was saved.
"""

import numpy as np

from zoey.arrays import F32, F64, I32, U8, U16, Tokens
from zoey.memory.sparse.evidence import (
    DISTINCT,
    G1,
    GG,
    GROUP_PROBE0,
    GROUP_RECENT,
    HEADS,
    HIT,
    INPUTS,
    PROBE0,
    TOTAL,
    UNIGRAM,
)
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import LANES, Lanes, convert, greatest, load, pick, splat, store, total, view, where
from zoey.text.tokenizer import END_OF_TEXT

DISCOUNT = 0.75  # taken off each of a head's counts
STATES = 129
WEIGHTS = len(INPUTS) * STATES * LANES
UNIT = 2048  # a saved weight of 1.0

_INPUTS = len(INPUTS)
_LANE = np.arange(LANES, dtype=np.int32)
_BATCH = 16  # tokens mixed with the same weights, so that the CPU can work on several at once


def rate(tokens_seen: int) -> float:
    """The learning rate. Its floor lets an endless stream change its mind."""
    return max(0.02 / (1 + tokens_seen / 1e6), 0.002)


@kernel
def estimate(
    evidence: I32,
    tokens: Tokens,
    spelling: U8,
    group: U8,
    unigram: U16,
    prior: F32,
    group_mass: F64,
    estimates: F32,
    states: U8,
) -> None:
    """For each of the last `len(evidence)` tokens, every input's estimate of its probability, and its state."""
    start = len(tokens) - len(evidence)
    mass = 0.0
    for each in group_mass:
        mass += each
    lane = load(_LANE, 0)
    in_group = (lane == GROUP_PROBE0) | (lane == GROUP_RECENT)
    discount = where(lane < HEADS, splat(np.float32(DISCOUNT)), 0)
    for i in range(len(evidence)):
        token = tokens[start + i]
        own_mass = np.float32(unigram[token]) + prior[token]
        share = own_mass / np.float32(group_mass[group[token]])
        hit, seen, distinct = _row(evidence, i, HIT), _row(evidence, i, TOTAL), _row(evidence, i, DISTINCT)
        counted = where(in_group, hit + share, where(hit > 0, hit - discount, 0))
        each = counted / where(in_group | (seen == 0), seen + 1, seen - discount * distinct)
        each *= where(in_group, pick(each, G1), where((lane == G1) | (lane == GG), splat(share), 1))
        store(estimates, i * LANES, where(lane == UNIGRAM, own_mass * np.float32(1 / mass), each))

    for i in range(len(evidence)):
        store(states, i * LANES, convert(_state(_row(evidence, i, TOTAL), _row(evidence, i, DISTINCT)), np.uint8))
        last = tokens[start + i - 1] if start + i >= 1 else np.uint16(END_OF_TEXT)
        second_last = tokens[start + i - 2] if start + i >= 2 and last != END_OF_TEXT else np.uint16(END_OF_TEXT)
        in_groups = (evidence[i, TOTAL, G1] > 0) & (evidence[i, TOTAL, PROBE0] > 0)
        states[i, UNIGRAM] = 1 + spelling[last]
        states[i, GROUP_PROBE0] = (1 + group[last]) * in_groups
        states[i, GROUP_RECENT] = (1 + group[second_last]) * in_groups


@kernel
def mix(weights: F32, estimates: F32, states: U8, rate: float, trust: F32, probabilities: F32) -> None:
    """Give each token's trust in every input, and its probability. Learn from them if `rate` is not 0."""
    for first in range(0, len(states), _BATCH):
        batch = range(first, min(first + _BATCH, len(states)))
        for i in batch:
            logits = splat(np.float32(0))
            for source in range(_INPUTS):
                logits += load(weights, _selected(states, i, source))
            logits = where(load(states, i * LANES) > 0, logits, -1e9)
            store(trust, i * LANES, logits - greatest(logits))
        for i in batch:
            store(trust, i * LANES, where(load(states, i * LANES) > 0, _exp(load(trust, i * LANES)), 0))
        for i in batch:
            odds = load(trust, i * LANES)
            scale = np.float32(1) / total(odds)
            store(trust, i * LANES, odds * scale)
            probabilities[i] = total(odds * load(estimates, i * LANES)) * scale
        if rate:
            for i in batch:
                step = load(trust, i * LANES) * (load(estimates, i * LANES) / probabilities[i] - 1) * rate
                for source in range(_INPUTS):
                    row = _selected(states, i, source)
                    store(weights, row, load(weights, row) + step)


@inline
def _selected(states: U8, token: int, source: int) -> int:
    return (source * STATES + i64(states[u64(token), source])) * LANES


@inline
def _row(evidence: I32, token: int, row: int) -> Lanes:
    return convert(load(evidence, (token * 3 + row) * LANES), np.float32)


@inline
def _state(seen: Lanes, distinct: Lanes) -> Lanes:
    """0 if n = 0, else 1 + 8 min(floor(2 log2 n), 15) + (0 if d = 1, else 1 + min(floor(1.5 log2(n / d)), 6))."""
    amount, ratio = _floor_log2(seen * seen), seen / distinct
    agreement = _floor_log2(ratio * ratio * ratio) >> 1
    variety = where(distinct == 1, 0, 1 + where(agreement < 6, agreement, 6))
    return where(seen > 0, 1 + 8 * where(amount < 15, amount, 15) + variety, 0)


@inline
def _floor_log2(x: Lanes) -> Lanes:
    return (view(x, np.int32) >> 23) - 127


@inline
def _exp(x: Lanes) -> Lanes:
    """e^x for x <= 0, within 1e-5. It stops at e^-30, so the unigram always leaves every token some probability."""
    power = where(x > -30, x, -30) * np.log2(np.e)
    whole = convert(power - 0.5, np.int32)
    f = (power - convert(whole, np.float32)) * np.log(2)
    squared = f * f
    series = (1 + f) + squared * ((1 / 2 + f * (1 / 6)) + squared * (1 / 24 + f * (1 / 120)))
    return view(view(series, np.int32) + (whole << 23), np.float32)
