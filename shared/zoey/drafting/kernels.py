"""A drafter's two steps: growing a draft, likeliest token first, and taking in the tokens that the LLM emitted."""

import numpy as np
from numpy.typing import NDArray

from zoey.arrays import Tokens
from zoey.drafting import copies
from zoey.drafting.copies import Copy
from zoey.drafting.guesses import Request, fit, guess
from zoey.native.jit import i64, inline, kernel
from zoey.native.lanes import stack, words_of
from zoey.sparse import probe
from zoey.sparse.cursor import ELSEWHERE, branch, seek
from zoey.sparse.forecast import ID, PROBABILITY
from zoey.sparse.probe import Probe
from zoey.sparse.tables import Tables

MOST_TOKENS = 256  # of a draft
NODE = np.dtype([("token", "i8"), ("parent", "i8"), ("probability", "f8")])

_ROWS = 33  # of one guess: the corrected token, and as many as a usual tree has


@kernel
def propose(
    tables: Tables,
    cursor: Probe,
    start: bytes,
    tail: bytes,
    visit: int,
    request: Request,
    is_tree: bool,
    deepest: int,
    least: float,
    nodes: NDArray[np.void],
) -> float:
    """Fill `nodes` with the likeliest paths, as far as their chances are at `least` so much. Returns their number.

    The first `count` nodes are settled. Those after them are their likeliest children, in order, and the first of those
    is settled next. So nothing is worth reading that is less likely than the last node.
    """
    if not seek(tables, cursor, words_of(start), words_of(tail), visit):
        return ELSEWHERE
    tokens, length, counted = request.text.tokens, request.state[0], probe.length(cursor)
    rows, found = stack((_ROWS, 2), np.float64), stack((MOST_TOKENS, 4), np.int64)
    count, waiting = 0, 0
    while count < len(nodes):
        node, depth = count - 1, _lay_path(nodes, count - 1, tokens[length:])
        copy = _copy_in(request.state[1:])
        if node >= 0:
            before = copy if nodes[node].parent < 0 else _copy_in(found[nodes[node].parent])
            copy = copies.advanced(request.text, length + depth, before)
            _keep(found[node], copy)
        room, chance = len(nodes) if is_tree else count + 1, nodes[node].probability if node >= 0 else 1.0
        bound = nodes[room - 1].probability if waiting == room else least
        if depth < deepest and chance > bound:
            children = rows[: min(room - count + 1, _ROWS)]
            branch(tables, cursor, counted, tokens[length : length + depth])
            guess(tables, cursor, request, length + depth, copy, bound / chance, children)
            for child in children:
                token, its_chance = i64(child[ID]), chance * child[PROBABILITY]
                if token >= 0 and its_chance >= least and not _is_among(token, request.ends):
                    waiting = _offer(nodes[:room], count, waiting, token, node, its_chance)
        if waiting == count:
            break
        count += 1
    branch(tables, cursor, counted, tokens[length:length])
    return float(count)


@kernel
def accept(
    tables: Tables, cursor: Probe, start: bytes, tail: bytes, visit: int, request: Request, emitted: Tokens
) -> float:
    """Fit the corrections to up to MOST_TOKENS tokens, and append them."""
    if not seek(tables, cursor, words_of(start), words_of(tail), visit):
        return ELSEWHERE
    length, counted = request.state[0], probe.length(cursor)
    for done in range(len(emitted)):
        fit(tables, cursor, request, length + done, _copy_in(request.state[1:]), i64(emitted[done]))
        append(request, emitted[done : done + 1])
        branch(tables, cursor, counted, request.text.tokens[length : length + done + 1])
    return 0.0


@kernel
def append(request: Request, tokens: Tokens) -> None:
    index, copy = request.text, _copy_in(request.state[1:])
    for done, token in enumerate(tokens):
        place = request.state[0]
        index.tokens[place], request.state[0] = token, place + 1
        copies.enter(index, place)
        is_late = len(tokens) - done <= copies.LONGEST  # the copy at the end depends on little before that
        copy = copies.advanced(index, place + 1, copy) if is_late else copies.NONE
    _keep(request.state[1:], copy)


@inline
def _lay_path(nodes: NDArray[np.void], node: int, path: Tokens) -> int:
    """Write the tokens from the root down to a node, and return their number."""
    depth, above = 0, node
    while above >= 0:
        depth, above = depth + 1, nodes[above].parent
    for place in range(depth - 1, -1, -1):
        path[place], node = nodes[node].token, nodes[node].parent
    return depth


@inline
def _offer(nodes: NDArray[np.void], first: int, end: int, token: int, parent: int, chance: float) -> int:
    """Keep `nodes[first:end]` in order of their chances, and return the new `end`."""
    place = end
    while place > first and chance > nodes[place - 1].probability:
        place -= 1
        if place + 1 < len(nodes):
            nodes[place + 1] = nodes[place]
    if place < len(nodes):
        nodes[place].token, nodes[place].parent, nodes[place].probability = token, parent, chance
    return min(end + 1, len(nodes))


@inline
def _is_among(token: int, tokens: Tokens) -> bool:
    count = 0
    for each in tokens:
        count += each == token
    return count > 0


@inline
def _copy_in(numbers: NDArray[np.int64]) -> Copy:
    return Copy(numbers[0], numbers[1], numbers[2], numbers[3])


@inline
def _keep(numbers: NDArray[np.int64], copy: Copy) -> None:
    numbers[0], numbers[1], numbers[2], numbers[3] = copy
