"""How the heads are read: what followed each token's contexts, what of that is in its group, and what is the token."""

import numpy as np

from zoey.arrays import U32
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import LANES, Lanes, load, prefetch, splat, stack, store, take, total, totals, where
from zoey.native.pinned import Pinned
from zoey.sparse import cell
from zoey.sparse.addresses import Block
from zoey.sparse.heads import GROUP_WIDTH
from zoey.sparse.mixer import DISTINCT
from zoey.sparse.tables import Tables

NO_WHOLES = np.empty(0, np.uint32)

_WIDTH_BITS = GROUP_WIDTH.bit_length() - 1


@inline
def of_tokens(tables: Tables, head: int, block: Block, coming: Block, count: int) -> tuple[Lanes, Lanes, Lanes]:
    """A token head's tallies for a block: of the whole context, within each token's group, and of the token itself.

    Meanwhile, the lines of the `coming` block are fetched.
    """
    wholes, in_groups = stack((LANES, LANES), np.uint32), stack((LANES, LANES), np.uint32)
    owns, width = stack((LANES, LANES), np.uint32), tables.heads[head].width
    for i in range(u64(0), u64(count)):
        key, whole, in_group, offset = block.key[head, i], splat(np.uint32(0)), splat(np.uint32(0)), 0
        context = cell.context_of(cell.TOKEN, key)
        least, span = context | block.group_start[i], block.group_span[i]
        while True:  # quicker than a range, which LLVM unrolls
            prefetch(tables.cells, coming.bucket[head, i] + offset)
            line = load(tables.cells, block.bucket[head, i] + offset)
            each = _tallies(tables, cell.TOKEN, line)
            whole += where(cell.context_of(cell.TOKEN, line) == context, each, 0)
            in_group += where(cell.within(line, least, span), each, 0)
            if (offset := offset + LANES) >= width:
                break
        store(wholes[i], 0, whole)
        store(in_groups[i], 0, in_group)
        store(owns[i], 0, _own(tables, cell.TOKEN, block.home[head, i], key))
    own = _totals(owns, count)  # of one cell at most
    return _totals(wholes, count), _totals(in_groups, count), count_in(tables, cell.TOKEN, own) | own & -DISTINCT


@inline
def of_groups(tables: Tables, known: U32, head: int, block: Block, coming: Block, count: int) -> tuple[Lanes, Lanes]:
    """A group head's tallies: of the whole context, and of each token's group. The former may be `known`."""
    wholes, owns = stack((LANES, LANES), np.uint32), stack((LANES, LANES), np.uint32)
    for i in range(u64(0), u64(count)):
        prefetch(tables.cells, coming.home[head, i])
        store(owns[i], 0, _own(tables, cell.GROUP, block.home[head, i], block.key[head, i]))
    if len(known):
        later = stack((LANES,), np.uint32)
        store(later, 0, _context(tables, load(coming.bucket[head], 0), load(coming.key[head], 0)))
        for context in later:
            prefetch(known, context)
        return take(known, _context(tables, load(block.bucket[head], 0), load(block.key[head], 0))), _totals(
            owns, count
        )
    for i in range(u64(0), u64(count)):
        context, whole = cell.context_of(cell.GROUP, block.key[head, i]), splat(np.uint32(0))
        for offset in range(0, GROUP_WIDTH, LANES):
            prefetch(tables.cells, coming.bucket[head, i] + offset)
            line = load(tables.cells, block.bucket[head, i] + offset)
            whole += where(cell.context_of(cell.GROUP, line) == context, _tallies(tables, cell.GROUP, line), 0)
        store(wholes[i], 0, whole)
    return _totals(wholes, count), _totals(owns, count)


def group_wholes(pinned: Pinned[Tables]) -> U32:
    """The whole tally of each of the group heads' contexts. Until the next write, it spares reads their buckets."""
    rows = pinned.fields.heads[len(pinned.fields.token_heads) :]
    wholes = np.zeros(int((rows["buckets"] * rows["tags"]).sum()), np.uint32)
    _add_up(pinned, wholes)  # type: ignore[arg-type]
    return wholes


@kernel
def _add_up(tables: Tables, wholes: U32) -> None:
    for place in range(tables.heads[-1].start, len(tables.cells)):
        held = i64(tables.cells[place])
        if held:
            wholes[_context(tables, place, held)] += cell.count_of(cell.GROUP, held) | DISTINCT


@inline
def _context(tables: Tables, place: Lanes, held: Lanes) -> Lanes:
    """A number for the context of a group head's cell. There are one or two such heads, with a power of 2 of tags."""
    last = tables.heads[len(tables.heads) - 1]
    tags = last.first_tag + last.tags - 1
    return (place - last.start >> _WIDTH_BITS) * tags + (cell.tag_of(cell.GROUP, held) & tags - 1)


@inline
def _totals(rows: U32, count: int) -> Lanes:
    """Of the first `count` rows. A cursor asks for one alone."""
    return splat(total(load(rows, 0))) if count == 1 else totals(rows)


@inline
def _own(tables: Tables, form: cell.Format, home: int, key: int) -> Lanes:
    line = load(tables.cells, home)
    return where(cell.key_of(form, line) == key, cell.count_of(form, line) | DISTINCT, 0)


@inline
def _tallies(tables: Tables, form: cell.Format, line: Lanes) -> Lanes:
    return count_in(tables, form, line) | DISTINCT


@inline
def count_in(tables: Tables, form: cell.Format, held: Lanes) -> Lanes:
    """What the count of a cell stands for, or those of a line."""
    count = cell.count_of(form, held)
    return cell.expanded(count, tables.exact_bits) if form == cell.TOKEN else count
