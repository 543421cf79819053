"""How a budget of bytes is shared between two tables of cells, and a cell's bits among its parts.

The token heads share one table, and the group heads another. Cells go to whichever head earns them, so the shares suit
the text: English fills the map with short contexts, and a language that GPT-2 spells in bytes with long ones.
"""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from zoey.arrays import I64
from zoey.memory.sparse import mixer
from zoey.native.lanes import LANES
from zoey.text.tokenizer import VOCABULARY

HEAD_NAMES = ("k1", "k2", "k3", "k4", "g1", "gg")
K1, K2, K3, K4, G1, GG = range(6)
TOKEN_HEADS, HEADS = 4, 6

# A cell is a tag, a value and a count, from the top bit down. These are the lowest bits of the first two.
TOKEN_TAG, TOKEN_VALUE = 23, 7
GROUP_TAG, GROUP_VALUE = 18, 12
_TOKEN_TAGS = 1 << 32 - TOKEN_TAG
NAMES = 1 << 16  # of the contexts that are addressed exactly

START, BUCKETS, WIDTH, FIRST_TAG, TAGS, TAG_BIT, VALUE_BIT = range(7)

_CELL_BYTES = 4
GROUP_WIDTH = 64
# For budgets up to a number of KiB, the cells in k1's and k2's buckets. They bound how many followers a context can
# keep, and a read scans them all.
_WIDTHS = ((384, 32, 16), (8192, 64, 32), (32768, 128, 64), (math.inf, 256, 128))

Width = Annotated[int, Meta(gt=0, le=256, multiple_of=LANES)]


class Layout(Struct, frozen=True):
    """The cells in each table, and in a bucket of k1 and of k2."""

    token_cells: Annotated[int, Meta(le=1 << 30, multiple_of=LANES)]
    group_cells: Annotated[int, Meta(ge=16 * GROUP_WIDTH, le=1 << 22, multiple_of=GROUP_WIDTH)]
    k1_width: Width
    k2_width: Width

    def __post_init__(self) -> None:
        if self.token_cells < max(self.k1_width * NAMES // (_TOKEN_TAGS // 2), self.k2_width):
            raise ValueError("its token table is too small for its buckets")

    @classmethod
    def within(cls, budget: int) -> "Layout":
        """The layout of the largest map whose arrays fit in `budget` bytes."""
        cells = (budget - 2 * VOCABULARY - 2 * mixer.WEIGHTS) // _CELL_BYTES
        k1_width, k2_width = next(widths for kib, *widths in _WIDTHS if budget <= kib * 1024)
        # The group heads have few contexts, so their share falls as the map grows.
        group_cells = min(cells * 16 // 100, 128 * math.isqrt(cells)) // GROUP_WIDTH * GROUP_WIDTH
        return cls((cells - group_cells) // k1_width * k1_width, group_cells, k1_width, k2_width)

    @property
    def cells(self) -> int:
        return self.token_cells + self.group_cells

    def table(self) -> I64:
        """One row a head, with the columns from START on. Tag 0 marks an empty cell."""
        starts, sizes = np.repeat(
            [[0, self.token_cells], [self.token_cells, self.group_cells]], [TOKEN_HEADS, 2], axis=1
        )
        widths = np.array([self.k1_width, self.k2_width, LANES, LANES, GROUP_WIDTH, GROUP_WIDTH])
        buckets = sizes // widths
        k1, group = (1 << (-(-NAMES // int(buckets[head])) - 1).bit_length() for head in (K1, G1))
        quarter = (_TOKEN_TAGS - 1 - k1) // 4
        tags = k1, 2 * quarter, quarter, quarter, group, group
        first_tags = *np.cumsum([1, *tags[:K4]]), 1, 1 + group
        bits = [(TOKEN_TAG, TOKEN_VALUE)] * TOKEN_HEADS + [(GROUP_TAG, GROUP_VALUE)] * 2
        return np.column_stack([starts, buckets, widths, first_tags, tags, bits]).astype(np.int64)

    def parts(self, most: int) -> Iterator[slice]:
        """The token table in runs of about `most` cells, each of whole buckets."""
        whole = math.lcm(self.k1_width, self.k2_width)
        step = max(most // whole, 1) * whole
        return (slice(start, min(start + step, self.token_cells)) for start in range(0, self.token_cells, step))
