"""From a block of tokens to its probabilities, in two layers: one mixer for the heads, and over it one for the probe.

Every read goes through these two. The first never sees the probe, so scores without the probe lose nothing to it, and
the two can learn apart.
"""

import numpy as np
from numpy.typing import NDArray

from zoey.arrays import F32, U8, U32, Tokens
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import HALF, LANES, Lanes, convert, load, stack, store, take, view, where
from zoey.sparse import addresses, mixer, probe, tallies
from zoey.sparse.addresses import BLOCK, RING, RUN, Block
from zoey.sparse.heads import SWARM_LANE, UNIGRAM_LANE
from zoey.sparse.layout import K1
from zoey.sparse.mixer import (
    ABSENT,
    GROUP_CHOICE,
    MAP_LANE,
    MAP_STATES,
    PROBE_STATES,
    STATES,
    TOKEN_CHOICE,
    Reading,
    Workings,
)
from zoey.sparse.probe import CAPACITY, CONTEXT, EVIDENCE, GRAM, GROUPED, SPAN, Evidence, Probe
from zoey.sparse.swarm import rows
from zoey.sparse.swarm.programs import REACH
from zoey.sparse.swarm.rows import CHANCE, SUREST
from zoey.sparse.tables import Tables
from zoey.sparse.unigram import group_mass, mass, whole_mass

DISCOUNT = 0.75  # taken off each of a head's counts
LOOKED_AT = REACH + 2  # tokens before a place; one more than the agents read, so that it is not a document's start

_MOST_BITS = 15  # of the map's surprise that the probe's mixer tells apart
_LEAST_DOUBT = 14  # bits below even odds, which the swarm never passes


@kernel
def tally_heads(
    tables: Tables, wholes: U32, block: Block, coming: Block, count: int, work: Workings, reading: Reading
) -> None:
    """Read the heads for a block's first `count` tokens, up to their estimates and states."""
    addresses.add_ranges(tables, block)
    for row in range(LANES):
        store(work.estimates, row * LANES, ABSENT)
        store(reading.states[MAP_STATES + row], 0, 0)
    for head in range(len(tables.token_heads)):
        whole, in_group, own = tallies.of_tokens(tables, head, block, coming, count)
        if head != K1:  # which only sees the group's own bucket
            _enter(work, reading, MAP_STATES, GROUP_CHOICE, tables.heads[head].lane, whole, in_group, DISCOUNT)
        _enter(work, reading, MAP_STATES, TOKEN_CHOICE, tables.heads[head].lane, in_group, own, DISCOUNT)
    for head in range(len(tables.token_heads), len(tables.heads)):
        whole, own = tallies.of_groups(tables, wholes, head, block, coming, count)
        _enter(work, reading, MAP_STATES, GROUP_CHOICE, tables.heads[head].lane, whole, own, DISCOUNT)

    per_mass = 1 / whole_mass(tables.unigram)
    for i in range(u64(0), u64(count)):
        of_group = group_mass(tables.unigram, block.group[i])
        work.estimates[GROUP_CHOICE, UNIGRAM_LANE, i] = of_group * per_mass
        work.estimates[TOKEN_CHOICE, UNIGRAM_LANE, i] = mass(tables.unigram, block.token[i]) / of_group
    store(reading.states[mixer.GROUP], 0, convert(load(block.group, 0), np.uint8))
    store(reading.states[mixer.LAST_GROUP], 0, convert(load(block.last_group, 0), np.uint8))
    store(reading.states[mixer.SECOND_GROUP], 0, convert(load(block.second_group, 0), np.uint8))
    store(reading.states[mixer.LAST_SPELLING], 0, take(tables.spelling, load(block.last, 0)))


@kernel
def map_layer(
    tables: Tables, hunches: F32, column: int, count: int, rate: float, work: Workings, reading: Reading
) -> None:
    """Add the swarm's hunches, from a column on, to what `tally_heads` gave, and mix them all."""
    if len(tables.flock.rows):
        chance, surest = load(hunches[CHANCE], column), load(hunches[SUREST], column)
        doubt = (view((1.0001 - surest) / surest, np.int32) >> 22) - 2 * (127 - _LEAST_DOUBT)  # two to each doubling
        store(work.estimates[GROUP_CHOICE, SWARM_LANE], 0, chance)
        store(reading.states[MAP_STATES + SWARM_LANE], 0, convert(doubt & STATES - 1, np.uint8))
        store(reading.states[MAP_STATES + HALF + SWARM_LANE], 0, convert(_bits(chance) & STATES - 1, np.uint8))
    mixer.mix(tables.weights, tables.wear, tables.map_selectors, count, rate, work, reading)


@kernel
def probe_layer(
    tables: Tables, evidence: Evidence, column: int, count: int, rate: float, work: Workings, reading: Reading
) -> None:
    """Mix the probe's evidence, from a column on, into the choices that `map_layer` gave."""
    for lane in range(MAP_LANE + 1, HALF):
        whole, in_group = load(evidence.tallies[CONTEXT, lane], column), load(evidence.tallies[GROUPED, lane], column)
        own = load(evidence.tallies[GRAM, lane], column)
        _enter(work, reading, PROBE_STATES, GROUP_CHOICE, lane, whole, in_group, 0.0)
        _enter(work, reading, PROBE_STATES, TOKEN_CHOICE, lane, in_group, own, 0.0)
    for choice in range(2):
        store(work.estimates[choice, MAP_LANE], 0, load(reading.choices[choice], 0))
    surprise = _bits(load(reading.choices[GROUP_CHOICE], 0))  # the map's, at the group
    surprise = where(surprise < 0, 0, where(surprise > _MOST_BITS, _MOST_BITS, surprise))
    store(reading.states[PROBE_STATES + MAP_LANE], 0, 0)
    store(reading.states[PROBE_STATES + HALF + MAP_LANE], 0, convert(surprise, np.uint8))
    mixer.mix(tables.weights, tables.wear[:0], tables.probe_selectors, count, rate, work, reading)


@kernel
def read_heads(
    tables: Tables,
    wholes: U32,
    tokens: Tokens,
    start: int,
    hunches: F32,
    works: NDArray[np.void],
    readings: Reading,
) -> None:
    """The map's layer for the tokens from `start` on. `works` and `readings` have an item a block, or just one.

    Each token's probability takes the place of its group's in `hunches`. Without those it stops before the mixer, and
    `mix_heads` can go on from there.
    """
    ring = stack((RING,), BLOCK)
    for number in range(-RUN, -((start - len(tokens)) // LANES)):
        addresses.ahead(tables, tokens, start, number, ring)
        if number >= 0:
            block, coming, column = ring[number % RING], ring[(number + 1) % RING], number * LANES
            work, reading = works[min(number, len(works) - 1)], readings[min(number, len(readings) - 1)]
            count = min(LANES, len(tokens) - start - column)
            tally_heads(tables, wholes, block, coming, count, work, reading)
            if len(hunches):
                map_layer(tables, hunches, column, count, np.float64(0), work, reading)
                store(
                    hunches[CHANCE],
                    column,
                    load(reading.choices[GROUP_CHOICE], 0) * load(reading.choices[TOKEN_CHOICE], 0),
                )


@kernel
def mix_heads(
    tables: Tables, hunches: F32, count: int, rate: float, works: NDArray[np.void], readings: Reading
) -> None:
    """Of `count` tokens. It reads no array that a write changes."""
    for number in range(len(readings)):
        column = number * LANES
        map_layer(tables, hunches, column, min(LANES, count - column), rate, works[number], readings[number])


@kernel
def swarm_chances(tables: Tables, history: Tokens, chances: F32) -> float:
    """Each group's chance of coming next, by the swarm, in one row. Returns the greatest."""
    if not len(tables.flock.rows):
        chances[0, :] = 1
        return 1.0
    tokens, entries = stack((LOOKED_AT,), np.uint32), stack((LOOKED_AT,), np.uint16)
    count = min(len(history), LOOKED_AT)
    for place in range(u64(0), u64(count)):
        tokens[place] = history[u64(len(history) - count) + place]
        entries[place] = tables.unigram.entries[tokens[place]]
    return rows.read_all(tables.flock, tokens[:count], entries[:count], count, chances)


@inline
def read_block(
    tables: Tables, block: Block, count: int, chances: F32, surest: float, work: Workings, reading: Reading
) -> None:
    """The map's layer for tokens that might each follow one history, with what `swarm_chances` gave for it."""
    hunches = stack((2, LANES), np.float32)
    store(hunches[CHANCE], 0, take(chances, load(block.group, 0)))
    store(hunches[SUREST], 0, surest)
    tally_heads(tables, tables.cells[:0], block, block, count, work, reading)
    map_layer(tables, hunches, i64(0), count, np.float64(0), work, reading)


@kernel
def read_probe(
    tables: Tables,
    counted: Probe,
    tokens: Tokens,
    groups: U8,
    start: int,
    rate: float,
    works: NDArray[np.void],
    readings: Reading,
) -> None:
    """`probe_layer` for the same tokens, as the probe steps through them. It reads no array that a write changes."""
    evidence, position = stack((1,), EVIDENCE)[0], max(start - SPAN, 0)
    probe.back(counted, i64(0))
    for first in range(start, len(tokens), probe.RUN):
        end = min(first + probe.RUN, len(tokens))
        if probe.length(counted) + end - position > CAPACITY:
            probe.back(counted, i64(0))
            position = first - SPAN
        for last in (first, end):  # what it tells of the history is written over
            step_through(counted, tokens[position:last], groups[position:last], tables.end, evidence)
            position = last
        for column in range(0, end - first, LANES):
            number, count = (first - start + column) // LANES, min(LANES, end - first - column)
            probe_layer(tables, evidence, column, count, rate, works[min(number, len(works) - 1)], readings[number])


@kernel
def step_through(counted: Probe, tokens: Tokens, groups: U8, end_of_text: int, evidence: Evidence) -> None:
    """Step through any number of tokens, and any number of documents."""
    first = 0
    while first < len(tokens):
        end, last = first + 1, min(first - first % probe.RUN + probe.RUN, len(tokens))
        while end < last and tokens[u64(end - 1)] != end_of_text:
            end += 1
        probe.step(counted, tokens[first:end], groups[first:end], evidence, first % probe.RUN)
        if tokens[end - 1] == end_of_text:
            probe.back(counted, i64(0))
        first = end


@inline
def _bits(probabilities: Lanes) -> Lanes:
    """Of surprise, rounded up."""
    return 127 - (view(probabilities, np.int32) >> 23)


@inline
def _enter(
    work: Workings, reading: Reading, layer: int, choice: int, lane: int, whole: Lanes, part: Lanes, discount: float
) -> None:
    """Give the mixer one input of one choice."""
    estimates, states = mixer.estimate(whole, part, discount)
    store(work.estimates[choice, u64(lane)], 0, estimates)
    store(reading.states[u64(layer + choice * HALF + lane)], 0, states)
