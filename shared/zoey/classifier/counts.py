"""For each feature and label, how many texts have had both. A feature's hash chooses a row, with a column a label.

When the labels outgrow the columns, each two rows are added up into one of twice the width. So the table is the same in
whatever order texts and labels come, and the tables of shards simply add up.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from zoey.arrays import F32, F64, I64, U16, aligned_zeros
from zoey.classifier.features import FAMILIES, Features
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import LANES, convert, load, prefetch, splat, stack, store, total
from zoey.native.maths import log2
from zoey.sparse import cell

MOST_LABELS = 1024

_EXACT_BITS = 12  # a count is exact to 8,192, and then rises by chance in growing steps to 134 million
_TOP = 0xFFFF
_VALUES = cell.expanded(np.arange(_TOP + 1), _EXACT_BITS)
_PART = 1 << 20  # cells that are worked on at once
_AHEAD = 8  # features between asking for a row and using it
# A label's rate of a feature is smoothed with this much of all labels' mean rate, and this many texts of a mean label.
_POOLED, _ADDED = 0.1, 0.1


def new_counts(room: int) -> U16:
    """Within so many bytes. A vector may be read from the last row's start."""
    return aligned_zeros((room // 2 - LANES) // MOST_LABELS * MOST_LABELS + LANES, "<u2")


def width_for(labels: int) -> int:
    return 1 << (max(labels, 2) - 1).bit_length()


def summed(tables: Sequence[tuple[U16, Sequence[int], float]], labels: int, into: U16) -> None:
    """Add up tables, each with the columns that its own go to and a weight. `into` may be one of them."""
    width, random = width_for(labels), np.random.default_rng(0)
    for part in _parts(len(into) - LANES):
        sums = np.zeros((part.stop - part.start) // width * width).reshape(-1, width)
        for table, columns, weight in tables:
            own = width_for(len(columns))
            folded = _VALUES[table[part]].reshape(-1, width // own, own).sum(axis=1)
            sums[:, columns] += weight * folded[:, : len(columns)]
        into[part] = np.interp(sums.ravel(), _VALUES, np.arange(_TOP + 1)) + random.random(sums.size) * 0.999


def _parts(cells: int) -> Iterator[slice]:
    return (slice(start, min(start + _PART, cells)) for start in range(0, cells, _PART))


@kernel
def add(counts: U16, width: int, features: Features, labels: I64, clock: int) -> None:
    """Count each feature in its owner's column, which `labels` gives. `clock` seeds the chance of an inexact step."""
    for number in range(len(features.hashes)):
        prefetch(counts, _row(counts, width, features, min(number + _AHEAD, len(features.hashes) - 1)))
        place = _row(counts, width, features, number) + u64(labels[features.owners[number]])
        luck = (u64(clock + number) * u64(0x9E3779B97F4A7C15)) >> u64(40)
        is_lucky = luck << u64(cell.step_bits(i64(counts[place]), _EXACT_BITS)) < u64(1 << 24)
        counts[place] += is_lucky & (counts[place] < _TOP)


def evidence(counts: U16, totals: F64, features: Features, owners: int, own: tuple[I64, I64] | None = None) -> F32:
    """By owner, family and label: the sum of the logs of its features' rates, but for what is the same for all labels.

    `totals` has each label's count of features. With `own`, each owner's label and copies, those are left out.
    """
    lanes, width = -(-len(totals) // LANES) * LANES, width_for(len(totals))
    scales, sums = np.zeros(lanes, np.float32), np.zeros((owners, len(FAMILIES), lanes), np.float32)
    labels, copies = own or (np.empty(0, np.int64), np.empty(0, np.int64))
    scales[: len(totals)] = (totals.mean() + 1) / (totals + 1)
    _weigh(counts, width, scales, _POOLED / len(totals), _ADDED, features, labels, copies, sums)
    return sums[:, :, : len(totals)]


@kernel
def _weigh(
    counts: U16,
    width: int,
    scales: F32,
    pooled: float,
    added: float,
    features: Features,
    labels: I64,
    copies: I64,
    sums: F32,
) -> None:
    rates = stack((MOST_LABELS,), np.float32)
    for number in range(len(features.hashes)):
        prefetch(counts, _row(counts, width, features, min(number + _AHEAD, len(features.hashes) - 1)))
        row, owner, whole = _row(counts, width, features, number), features.owners[number], splat(np.float32(0))
        for first in range(0, len(scales), LANES):
            held = cell.expanded(convert(load(counts, row + u64(first)), np.int32), _EXACT_BITS)
            store(rates, first, convert(held, np.float32) * load(scales, first))
        if len(labels):
            rates[labels[owner]] = max(rates[labels[owner]] - copies[owner] * scales[labels[owner]], 0)
        for first in range(0, len(scales), LANES):
            whole += load(rates, first)
        floor, its_sums = np.float32(total(whole) * pooled + added), sums[owner, features.families[number]]
        for first in range(0, len(scales), LANES):
            store(its_sums, first, load(its_sums, first) + log2(load(rates, first) * (1 / floor) + 1))


@inline
def _row(counts: U16, width: int, features: Features, number: int) -> int:
    """Its first cell."""
    return u64(features.hashes[u64(number)]) * u64(len(counts) - LANES) >> u64(32) & ~u64(width - 1)
