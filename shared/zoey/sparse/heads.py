"""The heads. Each is a row of one table, which a model stores, and from which all else about it is derived."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from zoey.native.lanes import HALF, LANES

LONGEST_CONTEXT = 16
MOST_HEADS = 9  # as many as the mixer has lanes for
UNIGRAM_LANE, SWARM_LANE = 5, 7
GROUP_WIDTH = 64  # cells in a group head's bucket
WIDEST = 256  # cells in any bucket; kernels size their scratch arrays by it


class Head(Struct, frozen=True, omit_defaults=True):
    """One kind of context, with counts of what followed it."""

    name: Annotated[str, Meta(pattern=r"^\w{1,16}$")]
    context: Annotated[int, Meta(ge=1, le=LONGEST_CONTEXT)]  # tokens
    lane: Annotated[int, Meta(ge=0, lt=HALF)]  # of the mixer, in each choice that it informs
    width: Annotated[int, Meta(gt=0, le=WIDEST, multiple_of=LANES)] = LANES  # cells in a bucket; a read scans them all
    tag_share: Annotated[int, Meta(ge=1, le=8)] = 1  # more tags make fewer of its contexts collide
    counts: Literal["token", "group"] = "token"
    reads: Literal["token", "group"] = "token"  # what it takes of each token in its context

    @property
    def choices(self) -> tuple[bool, bool]:
        """Whether it informs the choice of a group, and that of a token. k1 sees one group at a time."""
        return self.counts == "group" or self.context > 1, self.counts == "token"


def new_heads(width: int) -> tuple[Head, ...]:
    """Those of a new model. `width` grows with its size, since short contexts have many followers."""
    return (
        Head("k1", context=1, lane=0, width=2 * width),
        Head("k2", context=2, lane=1, width=width, tag_share=2),
        Head("k3", context=3, lane=2),
        Head("k4", context=4, lane=3),
        Head("k6", context=6, lane=6),
        Head("g1", context=1, lane=0, width=GROUP_WIDTH, counts="group"),
        Head("gg", context=2, lane=4, width=GROUP_WIDTH, counts="group", reads="group"),
    )


def check(heads: Sequence[Head], has_swarm: bool) -> None:
    """Raises ValueError for a table that the kernels could not follow."""
    of_tokens = [head for head in heads if head.counts == "token"]
    contexts, of_groups = [head.context for head in of_tokens], heads[len(of_tokens) :]
    if contexts[:1] != [1] or contexts != sorted(set(contexts)) or any(head.reads != "token" for head in of_tokens):
        raise ValueError("its token heads must read tokens, in contexts that start at one and grow")
    kinds = {("group", "token", 1, GROUP_WIDTH), ("group", "group", 2, GROUP_WIDTH)}
    found = kinds & {(head.counts, head.reads, head.context, head.width) for head in of_groups}
    if not of_groups or len(found) < len(of_groups):
        raise ValueError("it must end with a group head that reads a token, one that reads two groups, or both")
    for choice in range(2):
        lanes = [UNIGRAM_LANE, *[SWARM_LANE] * has_swarm, *(head.lane for head in heads if head.choices[choice])]
        if len(set(lanes)) < len(lanes):
            raise ValueError("its heads must each have a lane of their own, apart from the unigram's and the swarm's")
