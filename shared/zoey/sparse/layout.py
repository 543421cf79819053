"""How a budget of bytes is shared between two tables of cells, and each table's tags among its heads.

The token heads share one table, and the group heads another. Cells go to whichever head earns them, so the shares suit
the text: English fills the map with short contexts, and a language that is spelt in bytes with long ones.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from zoey.native.lanes import LANES
from zoey.sparse import cell, heads, mixer
from zoey.sparse.codes import saved_codes
from zoey.sparse.heads import GROUP_WIDTH, MOST_HEADS, SWARM_LANE, Head
from zoey.vsa import encode_role, to_planes

# A head as kernels read it.
ROW = np.dtype([
    ("context", "i8"), ("lane", "i8"), ("reads_groups", "i8"),
    ("start", "i8"), ("buckets", "i8"), ("width", "i8"),  # its table's first cell, and how it divides that table
    ("first_tag", "i8"), ("tags", "i8"),
    ("role", "u8", 2),  # the first 64 trits of its role's vector, as two bit planes
])  # fmt: skip
type Rows = NDArray[np.void]
type Row = Any
K1 = 0  # the first row

ROW_BYTES = 2 * GROUP_WIDTH  # of the swarm's table

_CELL_BYTES = 4
_EXACT_BITS = 4  # so a count reaches 1,984 before its context is halved, which forgets the earlier text
_SWARM_SHARE, _MOST_SWARM_ROWS = 1 / 8, 1 << 15  # more would no longer stay in a CPU's cache
_SMALL_ARRAYS = 2048  # bytes for the swarm's programs, and the headers of its arrays
_FIRST_ROLE = 16  # that of a context of one token; the roles below it are the dense map's
_MOST_K1_TAGS = 256  # half of all
# For cells of up to a number of KiB, the width of k2's buckets. It bounds how many followers a context can keep.
_WIDTHS = ((238, 16), (8192, 32), (32768, 64), (math.inf, 128))


class Layout(Struct, frozen=True):
    """All that a model stores of its sparse map, but for the arrays."""

    token_cells: Annotated[int, Meta(ge=256, le=1 << 30, multiple_of=LANES)]
    group_cells: Annotated[int, Meta(ge=16 * GROUP_WIDTH, le=1 << 22, multiple_of=GROUP_WIDTH)]
    heads: Annotated[tuple[Head, ...], Meta(max_length=MOST_HEADS)]
    priors: Annotated[int, Meta(ge=1, le=1)] = 1  # the version of the rules in priors.py
    exact_bits: Annotated[int, Meta(ge=4, le=7)] = 7  # of a token's count; see cell.expanded
    swarm_rows: Annotated[int, Meta(ge=0, le=1 << 16)] = 0
    half_life: Annotated[int, Meta(ge=0, le=1 << 60)] = 0  # of a count, in tokens; 0 if all text weighs the same

    def __post_init__(self) -> None:
        heads.check(self.heads, bool(self.swarm_rows))
        if self.swarm_rows.bit_count() > 1:
            raise ValueError("its swarm's rows are not a power of 2")
        if self.token_cells % self.heads[K1].width or self.token_cells < max(head.width for head in self.heads):
            raise ValueError("its token table is not made of whole buckets")

    @classmethod
    def within(cls, budget: int, vocabulary: int, half_life: int = 0, like: Layout | None = None) -> Layout | None:
        """The layout of the largest map whose arrays fit in `budget` bytes, if k1 can tell all the tokens apart in it.

        It has the heads of `like`, and a swarm only if that has one. Without `like` it has those of a new model.
        """

        def heads_for(width: int) -> tuple[Head, ...]:
            widths = {head.name: head.width for head in heads.new_heads(width)}
            own = like.heads if like else heads.new_heads(width)
            return tuple(replace(head, width=widths.get(head.name, head.width)) for head in own)

        has_swarm = not like or bool(like.swarm_rows)
        lanes = lanes_of(heads_for(LANES), has_swarm)
        fixed = (
            2 * vocabulary + 4 * saved_codes(vocabulary) + 2 * mixer.weight_count(lanes) + 4 * mixer.row_count(lanes)
        )
        left = max(budget - fixed - vocabulary // 8 - _SMALL_ARRAYS, 0)
        swarm_rows = min(1 << round(math.log2(left * _SWARM_SHARE / ROW_BYTES + 1)), _MOST_SWARM_ROWS) * has_swarm
        cells, names = (left - swarm_rows * ROW_BYTES) // _CELL_BYTES, 1 << name_bits(vocabulary)
        # The group heads have few contexts, so their share falls as the map grows.
        group_cells = min(cells * 16 // 100, 128 * math.isqrt(max(cells, 0))) // GROUP_WIDTH * GROUP_WIDTH
        width = next(width for kib, width in _WIDTHS if cells * _CELL_BYTES <= kib * 1024)
        while (cells - group_cells) // (2 * width) * _MOST_K1_TAGS < names:
            if (width := width // 2) < LANES:
                return None
        token_cells = (cells - group_cells) // (2 * width) * 2 * width
        return cls(
            token_cells,
            group_cells,
            heads_for(width),
            exact_bits=like.exact_bits if like else _EXACT_BITS,
            swarm_rows=swarm_rows,
            half_life=half_life,
        )

    @property
    def lanes(self) -> set[int]:
        return lanes_of(self.heads, bool(self.swarm_rows))

    @property
    def cells(self) -> int:
        return self.token_cells + self.group_cells

    @property
    def token_heads(self) -> int:
        return sum(head.counts == "token" for head in self.heads)

    def rows(self, vocabulary: int) -> Rows:
        """Raises ValueError if the tables are too small for the vocabulary."""
        rows, names = np.zeros(len(self.heads), ROW), 1 << name_bits(vocabulary)
        for row, head in zip(rows, self.heads, strict=True):
            start, size = (0, self.token_cells) if head.counts == "token" else (self.token_cells, self.group_cells)
            row["context"], row["lane"], row["reads_groups"] = head.context, head.lane, head.reads == "group"
            row["start"], row["buckets"], row["width"] = start, size // head.width, head.width
            row["role"] = to_planes(encode_role(_FIRST_ROLE + head.context - 1, 64)).ravel()
            # Enough for the contexts of one bucket to have one each, which is what k1 and the group heads need.
            row["tags"] = 1 << (-(-names // (size // head.width)) - 1).bit_length()
        shares = np.array([head.tag_share for head in self.heads[1 : self.token_heads]], np.int64)
        left = cell.most_tag(cell.TOKEN) - rows[K1]["tags"]
        rows["tags"][1 : self.token_heads] = shares * (left // max(shares.sum(), 1))
        for table, form in ((rows[: self.token_heads], cell.TOKEN), (rows[self.token_heads :], cell.GROUP)):
            table["first_tag"] = 1 + table["tags"].cumsum() - table["tags"]  # tag 0 is an empty cell's
            if table["tags"].sum() > cell.most_tag(form) or (table["tags"] < 1).any():
                raise ValueError("its tables are too small for its vocabulary")
        return rows

    def parts(self, most: int) -> Iterator[slice]:
        """The token table in runs of about `most` cells, each of whole buckets."""
        whole = math.lcm(*(head.width for head in self.heads[: self.token_heads]))
        step = max(most // whole, 1) * whole
        return (slice(start, min(start + step, self.token_cells)) for start in range(0, self.token_cells, step))


def lanes_of(rows: Sequence[Head], has_swarm: bool) -> set[int]:
    """Those of the map's mixer that have an input."""
    return {*(head.lane for head in rows), *[SWARM_LANE] * has_swarm}


def name_bits(vocabulary: int) -> int:
    """Of the numbers that name the contexts which have an address of their own: an id, or two groups."""
    return max((vocabulary - 1).bit_length(), 16)
