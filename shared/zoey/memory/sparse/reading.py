"""From evidence to probabilities, in two layers: one mixer for the map, and over it one for the probe.

The map's layer never sees the probe, so scores without the probe lose nothing to it, and the two can learn apart.
`workings` has a row a token if the caller wants to see them, and otherwise only a batch's.
"""

import numpy as np

from zoey.arrays import F32, I64, U8, U32
from zoey.memory.sparse import mixer, tallies
from zoey.memory.sparse.evidence import MAP, MAP_INPUTS, UNIGRAM
from zoey.memory.sparse.keys import GROUP, LAST, LAST_GROUP, SECOND_GROUP, TOKEN, part
from zoey.memory.sparse.mixer import ABSENT, BATCH, ESTIMATE, GROUP_CHOICE, TOKEN_CHOICE
from zoey.memory.sparse.unigram import Unigram, group_mass, mass, whole_mass
from zoey.native.jit import kernel, u64
from zoey.native.lanes import HALF, LANES, load, stack, store, where

DISCOUNT = 0.75  # taken off each of a head's counts
SELECTORS = 2 * LANES  # a token's states: the map's, then the probe's
BY_GROUP = (UNIGRAM, UNIGRAM + 1, HALF + UNIGRAM, HALF + UNIGRAM + 1)  # the lanes whose state is a group

_IS_INPUT = np.array([name != "" for name in MAP_INPUTS], np.int32)
_MOST_BITS = 15


@kernel
def map_layer(
    cells: U32,
    heads: I64,
    wholes: U32,
    unigram: Unigram,
    spelling: U8,
    addresses: U32,
    weights: F32,
    rate: float,
    states: U8,
    workings: F32,
    choices: F32,
) -> None:
    """Give each token its states, and the probabilities of its two choices."""
    evidence = stack((BATCH, 2, LANES), np.uint32)
    by_unigram, per_mass = stack((2, BATCH), np.float32), 1 / whole_mass(unigram)
    for first in range(0, len(choices), BATCH):
        count, rows = min(BATCH, len(choices) - first), workings[first % len(workings) :]
        for i in range(count):
            of_group = group_mass(unigram, part(addresses, first + i, GROUP))
            by_unigram[GROUP_CHOICE, i] = of_group * per_mass
            by_unigram[TOKEN_CHOICE, i] = mass(unigram, part(addresses, first + i, TOKEN)) / of_group
        for i in range(count):
            tallies.read(cells, heads, wholes, unigram, addresses, first + i, len(choices) - 1, evidence[u64(i)])
        for i in range(count):
            token, row, state = first + i, rows[u64(i), ESTIMATE], states[u64(first + i)]
            estimates, graded = mixer.estimate(evidence[u64(i)], DISCOUNT)
            store(row, 0, where(load(_IS_INPUT, 0) > 0, estimates, ABSENT))
            store(state, 0, graded)
            group, last_group = part(addresses, token, GROUP), part(addresses, token, LAST_GROUP)
            row[UNIGRAM], row[HALF + UNIGRAM] = by_unigram[GROUP_CHOICE, i], by_unigram[TOKEN_CHOICE, i]
            state[UNIGRAM], state[UNIGRAM + 1] = last_group, part(addresses, token, SECOND_GROUP)
            state[UNIGRAM + 2] = spelling[u64(part(addresses, token, LAST))]
            state[HALF + UNIGRAM], state[HALF + UNIGRAM + 1] = group, last_group
        mixer.mix(weights, states[first:], LANES, rate, rows, choices[first : first + count])


@kernel
def probe_layer(evidence: U32, weights: F32, rate: float, states: U8, workings: F32, choices: F32) -> None:
    """Mix the probe's evidence into the choices that `map_layer` gave."""
    for first in range(0, len(choices), BATCH):
        count, rows = min(BATCH, len(choices) - first), workings[first % len(workings) :]
        for i in range(count):
            token, row, state = u64(first + i), rows[u64(i), ESTIMATE], states[u64(first + i)]
            estimates, graded = mixer.estimate(evidence[token], 0.0)
            store(row, 0, estimates)
            store(state, LANES, graded)
            row[MAP], row[HALF + MAP] = choices[token, GROUP_CHOICE], choices[token, TOKEN_CHOICE]
            bits = 127 - (np.float32(row[MAP]).view(np.int32) >> 23)  # of the map's surprise at the group
            state[LANES + MAP], state[LANES + HALF + MAP] = 0, min(max(bits, 0), _MOST_BITS)
        mixer.mix(weights, states[first:], SELECTORS, rate, rows, choices[first : first + count])
