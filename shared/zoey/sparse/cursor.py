"""Cursors: places in a document from which the map is read token by token.

A cursor is a probe that has stepped through some history. To read after another history, it goes back to where the two
part, and steps on from there. So a step costs the same at any length, and beams that part late can share one cursor.
"""

import contextlib
from collections import deque
from collections.abc import Hashable

import numpy as np

from zoey.arrays import F64, Tokens
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import LANES, bits, load, splat, stack, words_of
from zoey.native.pinned import Pinned
from zoey.sparse import addresses, probe
from zoey.sparse.addresses import BLOCK
from zoey.sparse.forecast import forecast
from zoey.sparse.mixer import GROUP_CHOICE, READING, TOKEN_CHOICE, WORKINGS
from zoey.sparse.priors import GROUPS
from zoey.sparse.probe import EVIDENCE, Probe, new_probe
from zoey.sparse.reading import probe_layer, read_block, step_through, swarm_chances
from zoey.sparse.tables import Tables
from zoey.sparse.unigram import group_of

ELSEWHERE = -1.0  # what a read gives if its cursor would have far to go, both back and on
# Whose cursor a read has: anyone's, its reader's own, or its own that has already stepped through the history's start.
BORROWED, OWN, PAST_START = range(3)

_STRIDE = 4 * LANES  # ids that are compared at once
_NEAR = 32  # steps; a cursor that would have to go more than these both back and on stays with its branch
_MOST_IDLE = 32  # cursors, of a megabyte or two each

# For batches, which clear them. They are kept, since a new one's memory is slow at first.
SPARE_PROBES: deque[Pinned[Probe]] = deque(maxlen=16)


def spare_probe() -> Pinned[Probe]:
    try:
        return SPARE_PROBES.pop()
    except IndexError:
        return Pinned(new_probe())


def other_cursor(idle: dict[Hashable, tuple[Pinned[Probe], bytes | None]]) -> Pinned[Probe]:
    """For a reader that has none among the `idle` ones: a new cursor, or else the one that has waited longest."""
    if len(idle) >= _MOST_IDLE:
        with contextlib.suppress(KeyError):  # another thread was quicker
            return idle.pop([*idle][0])[0]  # noqa: RUF015 (an iterator would not be atomic)
    return Pinned(new_probe())


@kernel
def probability(
    tables: Tables, cursor: Probe, start: bytes, tail: bytes, visit: int, use_probe: bool, token: int
) -> float:
    """Of one token after the two parts of a History."""
    if use_probe and not seek(tables, cursor, words_of(start), words_of(tail), visit):
        return ELSEWHERE
    return probability_at(tables, cursor, words_of(tail), use_probe, token)


@inline
def probability_at(tables: Tables, cursor: Probe, history: Tokens, use_probe: bool, token: int) -> float:
    """`history` need only have what the heads and the swarm read."""
    block, evidence, followers = stack((1,), BLOCK)[0], stack((1,), EVIDENCE)[0], stack((1,), np.uint32)
    work, reading, one, no_rate = stack((1,), WORKINGS)[0], stack((1,), READING)[0], i64(1), np.float64(0)
    followers[0] = token
    addresses.after(tables, history, followers, block)
    addresses.fetch(tables, block, one)  # they arrive while the swarm works
    chances = stack((1, GROUPS), np.float32)
    read_block(tables, block, one, chances, swarm_chances(tables, history, chances), work, reading)
    if use_probe:
        probe.peek(cursor, token, block.group[:1], evidence)
        probe_layer(tables, evidence, i64(0), one, no_rate, work, reading)
    return float(reading.choices[GROUP_CHOICE, 0] * reading.choices[TOKEN_CHOICE, 0])


@kernel
def following(
    tables: Tables, cursor: Probe, start: bytes, tail: bytes, visit: int, use_probe: bool, sums: F64, best: F64
) -> float:
    """`forecast` after the two parts of a History."""
    if use_probe and not seek(tables, cursor, words_of(start), words_of(tail), visit):
        return ELSEWHERE
    forecast(tables, words_of(tail), cursor, use_probe, np.float64(0), sums, best)
    return 0.0


@kernel
def seek(tables: Tables, cursor: Probe, start: Tokens, tail: Tokens, visit: int) -> bool:
    """Move to the end of a history that lies within one document, unless that would leave another branch far behind."""
    held, end = cursor.tokens[: probe.length(cursor)], len(start) + len(tail)
    shared = len(start) if visit == PAST_START else _shared(held, start)
    if shared == len(start):
        shared += _shared(held[shared:], tail)
    behind = len(held) - shared
    if visit != BORROWED and shared and min(behind, end - shared) > _NEAR:
        return False
    probe.back(cursor, 0 if behind > shared else shared)  # starting anew may be less work
    _step(tables, cursor, start[probe.length(cursor) :])
    _step(tables, cursor, tail[probe.length(cursor) - len(start) :])
    return True


@kernel
def branch(tables: Tables, cursor: Probe, length: int, path: Tokens) -> None:
    """Move to the end of a path that follows the first `length` tokens that it has counted."""
    shared = _shared(cursor.tokens[length : probe.length(cursor)], path)
    probe.back(cursor, length + shared)
    _step(tables, cursor, path[shared:])


@inline
def _step(tables: Tables, cursor: Probe, tokens: Tokens) -> None:
    first, end = probe.length(cursor), probe.length(cursor) + len(tokens)
    for position, token in enumerate(tokens, first):
        cursor.tokens[position], cursor.groups[position] = token, group_of(tables.unigram.entries[token])
    step_through(cursor, cursor.tokens[first:end], cursor.groups[first:end], tables.end, stack((1,), EVIDENCE)[0])


@inline
def _shared(one: Tokens, other: Tokens) -> int:
    """The length of the start that they have in common."""
    shared, most = 0, min(len(one), len(other))
    while shared + _STRIDE <= most:
        differences = splat(np.uint32(0))
        for offset in range(0, _STRIDE, LANES):
            differences |= load(one, shared + offset) ^ load(other, shared + offset)
        if bits(differences != 0):
            break
        shared += _STRIDE
    while shared < most and one[u64(shared)] == other[u64(shared)]:
        shared += 1
    return shared
