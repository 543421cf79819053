"""Each token's group and count, in 16 bits, and what follows from them.

Cells hold a token as its code: its place when the tokens are sorted by group. A group is then a range of codes, which
one comparison can pick out of a line.
"""

from typing import Any, NamedTuple

import numpy as np

from zoey.arrays import F32, F64, I64, U8, U16
from zoey.memory.sparse.lexicon import GROUPS, lexicon
from zoey.native.jit import i64, inline, jitable, kernel, u64
from zoey.native.lanes import LANES, convert, load, splat, total

_LEVEL_BITS = 10
_TOP = (1 << _LEVEL_BITS) - 1


def _levels() -> I64:
    counts = [0]
    while len(counts) <= _TOP:
        counts.append(counts[-1] + max(counts[-1] // 100, 1))
    return np.array(counts)


COUNTS = _levels()  # that each level stands for: exact to 200, then about 1% apart


class Unigram(NamedTuple):
    entries: U16  # by token: its group, then its level. This alone is saved.
    codes: U16  # by token
    tokens: U16  # by code, for any 16 bits
    starts: I64  # by group: its first code
    counts: I64  # by group
    priors: F64  # by group
    prior: F32  # by token


def unigram_of(entries: U16) -> Unigram:
    by_group = np.zeros(GROUPS + 1, np.int64), np.zeros(GROUPS, np.int64), np.zeros(GROUPS)
    unigram = Unigram(entries, np.empty_like(entries), np.zeros(1 << 16, np.uint16), *by_group, lexicon().prior)
    _number(unigram)
    if not np.diff(unigram.starts).all():
        raise ValueError("one of its groups is empty")
    return unigram


@kernel
def _number(unigram: Unigram) -> None:
    for token, entry in enumerate(unigram.entries):
        group = group_of(entry)
        unigram.codes[token] = unigram.starts[group + 1]
        unigram.starts[group + 1] += 1
        unigram.counts[group] += count_of(entry)
        unigram.priors[group] += unigram.prior[token]
    for each in range(GROUPS):
        unigram.starts[each + 1] += unigram.starts[each]
    for token, entry in enumerate(unigram.entries):
        unigram.codes[token] += unigram.starts[group_of(entry)]
        unigram.tokens[unigram.codes[token]] = token


def by_group_and_mass(unigram: Unigram) -> U16:
    """All tokens, sorted by group, and within one from the most common to the least."""
    masses = count_of(unigram.entries).astype(np.float32) + unigram.prior
    keys = group_of(unigram.entries).astype(np.int64) << 48 | (~masses.view(np.uint32)).astype(np.int64) << 16
    return np.sort(keys | np.arange(len(keys))).astype(np.uint16)


def entries_of(groups: U8 | U16, counts: F64 | I64) -> U16:
    """Counts are rounded down to a level."""
    return with_groups((np.searchsorted(COUNTS, counts, "right") - 1).astype(np.uint16), groups)


def with_groups(entries: U16, groups: U8 | U16) -> U16:
    return np.bitwise_or(groups.astype(np.uint16) << _LEVEL_BITS, entries & _TOP)


@jitable
def group_of(entry: Any) -> Any:
    """Of one entry, or of an array of them."""
    return entry >> _LEVEL_BITS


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
    level = i64(unigram.entries[token] & _TOP)
    step = COUNTS[min(level + 1, _TOP)] - COUNTS[level]
    if step and luck * step < 1 << 16:
        unigram.counts[group_of(unigram.entries[token])] += step
        unigram.entries[token] += 1
