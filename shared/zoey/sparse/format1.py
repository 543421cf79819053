"""A map of format 1 as a `Layout`. It has these six heads and no swarm, and its file stores only two widths."""

from msgspec import Struct, convert, to_builtins

from zoey.sparse.heads import GROUP_WIDTH, Head
from zoey.sparse.layout import Layout

_HALF_LIFE = 12  # tokens a cell


class Format1Layout(Struct, frozen=True):
    token_cells: int
    group_cells: int
    k1_width: int
    k2_width: int

    def layout(self) -> Layout:
        """Raises ValueError, or msgspec's ValidationError, if it is out of range."""
        heads = (
            Head("k1", context=1, lane=0, width=self.k1_width),
            Head("k2", context=2, lane=1, width=self.k2_width, tag_share=2),
            Head("k3", context=3, lane=2),
            Head("k4", context=4, lane=3),
            Head("g1", context=1, lane=0, width=GROUP_WIDTH, counts="group"),
            Head("gg", context=2, lane=4, width=GROUP_WIDTH, counts="group", reads="group"),
        )
        fields = {"token_cells": self.token_cells, "group_cells": self.group_cells, "heads": to_builtins(heads)}
        return convert(fields | {"half_life": _HALF_LIFE * (self.token_cells + self.group_cells)}, Layout)


LEAN = Format1Layout(1024, 1024, 32, 16).layout()  # the heads for a new map that has no room for a swarm


def for_digest(layout: Layout) -> Layout | Format1Layout:
    """In format 1's form, if that can say it, so that a model's digest stays as it was."""
    widths = [head.width for head in layout.heads * 2][:2]
    earlier = Format1Layout(layout.token_cells, layout.group_cells, *widths)
    return earlier if earlier.layout() == layout else layout
