"""The probe: exact n-gram counts over a document's recent tokens. It is working memory, and is never saved.

It moves by `step` and `back`, each in constant time a token. An n-gram is *numbered* by the position where it first
occurred, and its tallies lie at that number. So a new n-gram needs no room of its own, and one whose context is new
needs no search. Only where a known context gets a second follower does a hash table come in.
"""

from typing import Any, NamedTuple

import numpy as np

from zoey.arrays import I32, I64, U8, U16, U32, U64, Tokens
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import HALF, LANE_NUMBERS, LANES, convert, load, prefetch, stack, store
from zoey.sparse.mixer import DISTINCT
from zoey.sparse.priors import GROUPS
from zoey.text.codec import MOST_IDS

SPAN = 4096
CAPACITY = 5 * SPAN  # positions
RUN = 16 * LANES  # tokens that go through each stage together, so that the CPU can overlap their work

# Its inputs, by their lanes of the mixer. The first lane is the map's there, so here it is free for the order that
# has no input, and only leads to the next.
INPUTS = ("", "probe0", "recent", "probe-group", "probe1", "probe2", "probe3", "probe5")
_PROBE4, _PROBE0, _RECENT, _AFTER_GROUP, _PROBE1, _PROBE2, _PROBE3, _PROBE5 = range(HALF)
FIRST_CONTEXT = _AFTER_GROUP  # the lanes before it have none
# For how many steps a position counts in each lane. Its context too must lie among the last SPAN tokens.
SPANS = np.array([0, SPAN, 160, SPAN - 1, SPAN - 1, SPAN - 2, SPAN - 3, SPAN - 5])

# In each lane a position has three numbers: of its context, of that with its token's group, and of that with its token.
CONTEXT, GROUPED, GRAM = range(3)
# Each lane that has a context, and which number of the position before gives it. If one is new, so are all after it.
_CHAIN = np.array([
    (_AFTER_GROUP, GROUPED, _PROBE0),
    (_PROBE1, GRAM, _PROBE0),
    (_PROBE2, GRAM, _PROBE1),
    (_PROBE3, GRAM, _PROBE2),
    (_PROBE4, GRAM, _PROBE3),
    (_PROBE5, GRAM, _PROBE4),
])  # fmt: skip

# What the probe knew of a run's tokens: the tallies of their numbers, by kind and lane.
EVIDENCE = np.dtype([("tallies", "u4", (3, HALF, RUN + LANES))])
type Evidence = Any

NO_TOKEN = MOST_IDS + 1  # stands for a token of some group that has not occurred

_SLOT_BITS = 16  # n positions fill fewer than 3n slots, and one for each pair of groups
_RUN_SLOTS = 2 * len(_CHAIN) * RUN  # that one run can fill
_POSITION_BITS = 16
_ROW = CAPACITY + 5 * LANES  # not whole pages, or all rows would compete for the same places in the cache
_LENGTH, _FILLED = range(2)


class Probe(NamedTuple):
    tokens: Tokens  # by position, like the next three
    groups: U8
    earlier: I32  # the last position before it with the same group, or -1
    filled: I32  # how many slots were filled before its run
    numbers: U16  # [kind, lane, position]
    tallies: U32  # [kind, lane, number]
    latest: I32  # by group: its last position, or -1
    first_of_group: U16
    first_of_token: U16
    table: U64  # a key above a number, or 0
    slots: I32  # those that are filled, in order
    sizes: I64  # its length, and how many slots are filled


def new_probe() -> Probe:
    """Its memory is only touched as it is used."""
    return Probe(
        tokens=np.zeros(_ROW, np.uint32),
        groups=np.zeros(_ROW, np.uint8),
        earlier=np.zeros(_ROW, np.int32),
        filled=np.zeros(_ROW, np.int32),
        numbers=np.zeros((3, HALF, _ROW), np.uint16),
        tallies=np.zeros((3, HALF, _ROW), np.uint32),
        latest=np.full(GROUPS, -1, np.int32),
        first_of_group=np.zeros(GROUPS, np.uint16),
        first_of_token=np.zeros(NO_TOKEN + 1, np.uint16),
        table=np.zeros(1 << _SLOT_BITS, np.uint64),
        slots=np.zeros(1 << _SLOT_BITS, np.int32),
        sizes=np.zeros(2, np.int64),
    )


@inline
def length(probe: Probe) -> int:
    return i64(probe.sizes[_LENGTH])


@kernel
def step(probe: Probe, tokens: Tokens, groups: U8, evidence: Evidence, column: int) -> None:
    """Take in a run of one document's tokens, and tell what the probe knew of each, from a column of evidence on."""
    first, end = u64(length(probe)), u64(length(probe) + len(tokens))
    _begin(probe, first, end)
    for position in range(first, end):
        token, group = tokens[position - first], groups[position - first]
        _number_alone(probe, position, token, group, True)
        probe.earlier[position], probe.latest[group] = probe.latest[group], position
        probe.filled[position] = probe.sizes[_FILLED]
    _number_chain(probe, first, end, True)
    for lane in range(1, HALF):
        numbers, tallies, told = (
            _of_lane(probe.numbers, lane),
            _of_lane(probe.tallies, lane),
            _of_lane(evidence.tallies, lane),
        )
        span = u64(SPANS[lane])
        for position in range(first, end):
            at = u64(column) + position - first
            told[CONTEXT][at], told[GROUPED][at], told[GRAM][at] = _count(numbers, tallies, position, 1)
            if position >= span:
                _count(numbers, tallies, position - span, -1)
    probe.sizes[_LENGTH] = end


@kernel
def peek(probe: Probe, token: int, groups: U32, evidence: Evidence) -> None:
    """Tell what the probe knows of a token that might come next, in a column for each group that it might have.

    That leaves the numbers of its contexts at the next position.
    """
    position = u64(length(probe))
    for kind in range(3):
        for lane in range(HALF):
            probe.numbers[kind, lane, position], probe.tallies[kind, lane, position] = position, 0
    for column, group in enumerate(groups):
        _number_alone(probe, position, token, group, False)
        _number_chain(probe, position, position + u64(1), False)
        for kind in range(3):
            for lane in range(1, HALF):
                number = probe.numbers[kind, lane, position]
                evidence.tallies[kind, lane, u64(column)] = probe.tallies[kind, lane, number]


@kernel
def back(probe: Probe, new_length: int) -> None:
    """Undo the steps after a length."""
    for position in range(length(probe) - 1, new_length - 1 if new_length else length(probe), -1):
        probe.latest[probe.groups[position]] = probe.earlier[position]
        for lane in range(1, HALF):
            numbers, tallies = _of_lane(probe.numbers, lane), _of_lane(probe.tallies, lane)
            if position >= SPANS[lane]:
                _count(numbers, tallies, u64(position - SPANS[lane]), 1)
            _count(numbers, tallies, u64(position), -1)
    for first in range(0, 0 if new_length else GROUPS, LANES):  # with nothing left, no tally matters
        store(probe.latest, first, -1)
    if new_length < length(probe):
        _empty_slots(probe, new_length)
        probe.sizes[_LENGTH] = new_length


@inline
def _begin(probe: Probe, first: int, end: int) -> None:
    """Start as if all the n-grams at some positions were new."""
    for kind in range(3):
        for lane in range(HALF):
            for start in range(first, end, u64(LANES)):
                store(probe.numbers[kind, lane], start, convert(load(LANE_NUMBERS, 0) + start, np.uint16))
                store(probe.tallies[kind, lane], start, 0)


@inline
def _number_alone(probe: Probe, position: int, token: int, group: int, keep: bool) -> None:
    """Number a position in the two lanes that have no context."""
    probe.tokens[position], probe.groups[position] = token, group
    # These two lists are never cleared. An item that is out of date points at another token, or past the end.
    gram = min(u64(probe.first_of_token[u64(token)]), position)
    grouped = min(u64(probe.first_of_group[u64(group)]), position)
    gram += (position - gram) * u64(probe.tokens[gram] != token)
    grouped += (position - grouped) * u64(probe.groups[grouped] != group)
    if keep:
        probe.first_of_token[u64(token)], probe.first_of_group[u64(group)] = gram, grouped
    for lane in (_PROBE0, _RECENT):
        contexts, groupeds, grams = _of_lane(probe.numbers, lane)
        contexts[position], groupeds[position], grams[position] = 0, grouped, gram


@inline
def _number_chain(probe: Probe, first: int, end: int, keep: bool) -> None:
    """Number some positions in the other lanes. Each has fewer positions left whose context has occurred before.

    The lists grow by sums and not under branches, which the CPU would miss half of the time.
    """
    known, branching, new = stack((RUN,), np.uint16), stack((RUN,), np.uint16), stack((RUN,), np.uint16)
    keys, count = stack((RUN,), np.uint64), u64(0)
    for position in range(max(first, u64(1)), end):
        known[count], count = position, count + u64(1)
    for lane, kind, shorter in _CHAIN:
        (contexts, groupeds, grams), before = _of_lane(probe.numbers, lane), probe.numbers[kind, shorter]
        positions, count, branches, news = known[:count], u64(0), u64(0), u64(0)
        for position in positions:
            # An n-gram is first a context one position after it first occurs. That first follower needs no search.
            context = u64(before[u64(position - 1)]) + u64(1)
            contexts[position] = groupeds[position] = grams[position] = context
            known[count], count = position, count + u64(context < position)
            branching[branches], branches = position, branches + u64(probe.tokens[context] != probe.tokens[position])
        for i, position in enumerate(branching[:branches]):
            keys[i] = _key(probe, GRAM, lane, contexts[position], probe.tokens[position])
        for i, position in enumerate(branching[:branches]):
            grams[position] = _looked_up(probe, keys[i], position, keep)
            other_group = probe.groups[contexts[position]] != probe.groups[position]
            new[news], news = position, news + u64((grams[position] == position) & other_group)
        for i, position in enumerate(new[:news]):
            keys[i] = _key(probe, GROUPED, lane, contexts[position], probe.groups[position])
        for i, position in enumerate(new[:news]):
            groupeds[position] = _looked_up(probe, keys[i], position, keep)
        for position in branching[:branches]:
            groupeds[position] = groupeds[grams[position]]
        if not count:
            return


@inline
def _key(probe: Probe, kind: int, lane: int, context: int, follower: int) -> int:
    """Of a context with a follower. Its slot is fetched meanwhile."""
    key = u64(((i64(follower) << _POSITION_BITS | i64(context)) * HALF + lane) * 4 + kind)
    prefetch(probe.table, _home(key))
    return key


@inline
def _looked_up(probe: Probe, key: int, position: int, keep: bool) -> int:
    """A key's number. If the key is new that is the `position`, which the table may `keep`."""
    slot = _slot(probe.table, key)
    is_new = probe.table[slot] == 0
    held = probe.table[slot] | (key << u64(_POSITION_BITS) | u64(position)) * u64(is_new)
    if keep:
        probe.table[slot], probe.slots[u64(probe.sizes[_FILLED])] = held, slot
        probe.sizes[_FILLED] += is_new
    return _number_in(held)


@inline
def _slot(table: U64, key: int) -> int:
    """The one that holds a key, or the empty one where it would go."""
    slot = _home(key)
    while min(table[slot], table[slot] >> u64(_POSITION_BITS) ^ key):
        slot = slot + u64(1) & u64((1 << _SLOT_BITS) - 1)
    return slot


@inline
def _home(key: int) -> int:
    return key * u64(0x9E3779B97F4A7C15) >> u64(64 - _SLOT_BITS)


@inline
def _number_in(held: int) -> int:
    return i64(held) & (1 << _POSITION_BITS) - 1


@inline
def _empty_slots(probe: Probe, new_length: int) -> None:
    """The newest slots can simply be emptied, since no older key's search passes through them.

    Those of a run were filled lane by lane. So if a part of the run stays, its keys are entered again.
    """
    staying, count = stack((_RUN_SLOTS,), np.uint64), 0
    for slot in probe.slots[probe.filled[new_length] : probe.sizes[_FILLED]]:
        if _number_in(probe.table[slot]) < new_length:
            staying[count], count = probe.table[slot], count + 1
        probe.table[slot] = 0
    probe.sizes[_FILLED] = probe.filled[new_length]
    for held in staying[:count]:
        slot = _slot(probe.table, held >> u64(_POSITION_BITS))
        probe.table[slot], probe.slots[probe.sizes[_FILLED]] = held, slot
        probe.sizes[_FILLED] += 1


@inline
def _of_lane(array: Any, lane: int) -> tuple[Any, Any, Any]:
    """A lane's rows, by kind."""
    return array[CONTEXT, u64(lane)], array[GROUPED, u64(lane)], array[GRAM, u64(lane)]


@inline
def _count(numbers: Any, tallies: Any, position: int, change: int) -> tuple[int, int, int]:
    """Add 1 or -1 at a position's numbers. Returns the tallies that were there."""
    context, grouped, gram = numbers[CONTEXT][position], numbers[GROUPED][position], numbers[GRAM][position]
    whole, in_group, own = tallies[CONTEXT][context], tallies[GROUPED][grouped], tallies[GRAM][gram]
    with_distinct = change * (1 + DISTINCT * (own == (change < 0)))  # for a first occurrence, or a last one
    tallies[CONTEXT][context], tallies[GROUPED][grouped] = whole + with_distinct, in_group + with_distinct
    tallies[GRAM][gram] = own + change
    return whole, in_group, own
