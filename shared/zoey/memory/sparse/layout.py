"""How a budget of bytes is shared among the heads, and a cell's bits among its parts."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from zoey.arrays import I64
from zoey.memory.sparse import mixer
from zoey.memory.sparse.evidence import G1, GG, HEADS, K2, K3, K4
from zoey.native.lanes import LANES
from zoey.text.tokenizer import VOCABULARY

START, BUCKETS, WIDTH, COUNT_BITS, TAG_SHIFT = range(5)

# Each tuple below is for k1 k2 k3 k4 g1 gg. Short contexts need high counts; long ones, being many, need long tags.
_COUNT_BITS = (8, 7, 6, 6, 12, 12)
_VALUE_BITS = (16, 16, 16, 16, 7, 7)
_CELL_BYTES = 4

# For budgets up to a number of KiB: the cells in a bucket, which bound how many followers one context can keep, and
# the percentage of all cells.
_RECIPES = (
    (384, (64, 16, 16, 16, 32, 32), (60, 15, 0, 0, 18, 7)),
    (2048, (256, 32, 16, 16, 64, 64), (44, 33, 9, 0, 11, 3)),
    (8192, (256, 32, 16, 16, 64, 64), (29, 38, 19, 7, 6, 2)),
    (np.inf, (1024, 64, 16, 16, 64, 64), (24, 32, 24, 16, 2, 1)),
)
# k1 and g1 have one context a token, and gg one a pair of groups, so more buckets than this would stay empty.
_MOST_BUCKETS = (VOCABULARY, 1 << 32, 1 << 32, 1 << 32, VOCABULARY, 1 << 14)


class Layout(Struct, frozen=True):
    """Each head's number of buckets, and of cells in a bucket. A token head with no buckets is off."""

    buckets: tuple[Annotated[int, Meta(ge=0, le=1 << 26)], ...]
    widths: tuple[Annotated[int, Meta(gt=0, le=1024, multiple_of=LANES)], ...]

    def __post_init__(self) -> None:
        if not (len(self.buckets) == len(self.widths) == HEADS and self.buckets[G1] and self.buckets[GG]):
            raise ValueError(f"a layout has {HEADS} heads, and both group heads")

    @classmethod
    def within(cls, budget: int) -> "Layout":
        """The layout of the largest map whose arrays fit in `budget` bytes."""
        cells = (budget - 2 * VOCABULARY - 2 * mixer.WEIGHTS) // _CELL_BYTES
        widths, percents = next(recipe[1:] for recipe in _RECIPES if budget <= recipe[0] * 1024)
        wanted = cells * np.array(percents) // sum(percents)
        granted = np.minimum(wanted, np.multiply(_MOST_BUCKETS, widths))
        granted[[K2, K3, K4]] += (wanted - granted).sum() // 3
        return cls(tuple((granted // widths).tolist()), widths)

    @property
    def cells(self) -> int:
        return int(np.dot(self.buckets, self.widths))

    def table(self) -> I64:
        """One row a head, for kernels: START, BUCKETS, WIDTH, COUNT_BITS, TAG_SHIFT."""
        sizes = np.multiply(self.buckets, self.widths)
        columns = sizes.cumsum() - sizes, self.buckets, self.widths, _COUNT_BITS, np.add(_COUNT_BITS, _VALUE_BITS)
        return np.stack(columns, axis=1).astype(np.int64)
