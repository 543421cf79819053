"""Each token's group and count, in 16 bits, and what follows from them. A token's mass is its count plus its prior."""

from typing import Any, NamedTuple

import numpy as np

from zoey.arrays import F32, F64, I64, U8, U16, Tokens
from zoey.native.jit import i64, inline, jitable, kernel, u64
from zoey.native.lanes import LANES, bits, convert, load, lowest_bit, splat, total
from zoey.sparse.priors import GROUPS

LEADERS = 64  # each group's tokens of most mass that are kept in order

_LEVEL_BITS = 10
_TOP = (1 << _LEVEL_BITS) - 1
_NOBODY = 0xFFFFFFFF


def _levels() -> I64:
    counts = [0]
    while len(counts) <= _TOP:
        counts.append(counts[-1] + max(counts[-1] // 100, 1))
    return np.array(counts)


COUNTS = _levels()  # that each level stands for: exact to 200, then about 1% apart


class Unigram(NamedTuple):
    entries: U16  # by token: its group, then its level. This alone is saved.
    prior: F32  # by token
    sizes: I64  # by group, like all below
    counts: I64
    priors: F64
    # Its tokens of most mass, in order. They are kept up as it learns, so that no read has to sort.
    leaders: Tokens
    leading: F32  # their masses


def unigram_of(entries: U16, prior: F32) -> Unigram:
    unigram = Unigram(
        *(entries, prior, np.zeros(GROUPS, np.int64), np.zeros(GROUPS, np.int64), np.zeros(GROUPS)),
        leaders=np.full((GROUPS, LEADERS), _NOBODY, np.uint32),
        leading=np.zeros((GROUPS, LEADERS), np.float32),
    )
    _add_up(unigram)
    if not unigram.sizes.all():
        raise ValueError("one of its groups is empty")
    return unigram


@kernel
def _add_up(unigram: Unigram) -> None:
    for token, entry in enumerate(unigram.entries):
        group = group_of(entry)
        unigram.sizes[group] += 1
        unigram.counts[group] += count_of(entry)
        unigram.priors[group] += unigram.prior[token]
        _promote(unigram, token, group)


def entries_for(unigram: Unigram, tokens: Tokens) -> U16:
    """`entries[tokens]`, without NumPy's copy of the indices."""
    _look_up(unigram.entries, tokens, found := np.empty(len(tokens), np.uint16))
    return found


@kernel
def _look_up(entries: U16, tokens: Tokens, found: U16) -> None:
    for place in range(len(tokens)):
        found[place] = entries[tokens[place]]


def groups_of(entries: U16) -> U8:
    return group_of(entries).astype(np.uint8)


def entries_of(groups: U8, counts: F64 | I64) -> U16:
    """Counts are rounded down to a level."""
    return with_groups((np.searchsorted(COUNTS, counts, "right") - 1).astype(np.uint16), groups)


def with_groups(entries: U16, groups: U8) -> U16:
    return np.bitwise_or(groups.astype(np.uint16) << _LEVEL_BITS, entries & _TOP)


@jitable
def group_of(entry: Any) -> Any:
    """Of one entry, or of an array of them."""
    return entry >> _LEVEL_BITS


@jitable
def level_of(entry: Any) -> Any:
    return entry & _TOP


@jitable
def count_of(entry: U16) -> I64:
    return COUNTS[entry & _TOP]


@inline
def mass(unigram: Unigram, token: int) -> float:
    return float(np.float32(count_of(unigram.entries[u64(token)])) + unigram.prior[u64(token)])


@inline
def group_mass(unigram: Unigram, group: int) -> float:
    return float(unigram.counts[u64(group)] + unigram.priors[u64(group)])


@inline
def whole_mass(unigram: Unigram) -> float:
    sums = splat(0.0)
    for first in range(0, GROUPS, LANES):
        sums += convert(load(unigram.counts, first), np.float64) + load(unigram.priors, first)
    return float(total(sums))


@inline
def add(unigram: Unigram, token: int, luck: int) -> None:
    """Count a token. Where the next level is n above, it is taken once in n times."""
    level, group = i64(unigram.entries[token] & _TOP), group_of(unigram.entries[token])
    step = COUNTS[min(level + 1, _TOP)] - COUNTS[level]
    if step and luck * step < 1 << 16:
        unigram.counts[group] += step
        unigram.entries[token] += 1
        _promote(unigram, token, group)


@inline
def _promote(unigram: Unigram, token: int, group: int) -> None:
    """Move a token whose mass has grown to its place among the leaders. Ties go to the lower id."""
    leaders, leading, own = unigram.leaders[u64(group)], unigram.leading[u64(group)], np.float32(mass(unigram, token))
    place = u64(LEADERS - 1)
    if own < leading[place] or (own == leading[place] and token > leaders[place]):
        return
    found = 1 << LEADERS - 1
    for first in range(0, LEADERS, LANES):
        found |= bits(load(leaders, first) == token) << first
    place = u64(lowest_bit(found))
    while place and (own, leaders[place - u64(1)]) > (leading[place - u64(1)], np.uint32(token)):
        leaders[place], leading[place] = leaders[place - u64(1)], leading[place - u64(1)]
        place -= u64(1)
    leaders[place], leading[place] = token, own
