"""The probe: exact n-gram counts over the document's recent tokens. It is working memory, and is never saved.

Counting goes order by order. Equal n-grams get one number, and only those that occur twice can be the context of a
longer repeat, so each order has fewer positions left to count. Time is linear in the text, and a short document
clears only a short table.
"""

import numpy as np

from zoey.arrays import I32, U16, U32, Tokens
from zoey.memory.sparse.evidence import (
    AFTER_GROUP,
    DISTINCT,
    PART,
    PROBE0,
    PROBE1,
    PROBE2,
    PROBE3,
    PROBE5,
    RECENT,
    WHOLE,
)
from zoey.memory.sparse.lexicon import GROUPS
from zoey.memory.sparse.unigram import group_of
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import HALF, LANES
from zoey.text.tokenizer import END_OF_TEXT

SPAN = 4096
RECENT_SPAN = 160
# The lane of each order. Order 4 has none: it only leads to order 5.
LANE_OF_ORDER = (PROBE0, PROBE1, PROBE2, PROBE3, -1, PROBE5)

# Rows of scratch, with an item for each position that is still counted. A position has three numbers: those of its
# context, of that with its token's group, and of that with its token. Each number has a tally.
_POSITION, _CONTEXT, _GROUPED, _GRAM, _REPEATED, _CONTEXT_TALLY, _GROUPED_TALLY, _GRAM_TALLY, _KEY = range(9)


def read(tokens: Tokens, groups: U16, start: int) -> U32:
    """The evidence for the tokens from `start` on, of which there are fewer than 2^16."""
    evidence = np.zeros((len(tokens) - start, 2, LANES), np.uint32)
    scratch = np.empty((9, max(len(tokens), GROUPS) + 1), np.uint32)
    _read(tokens, groups, start, evidence, scratch, np.empty(8 * len(tokens) + 16, np.int32))
    return evidence


@kernel
def _read(tokens: Tokens, groups: U16, start: int, evidence: U32, scratch: U32, table: I32) -> None:
    position, context = scratch[_POSITION], scratch[_CONTEXT]
    first = 0
    for end in range(1, len(tokens) + 1):
        if tokens[end - 1] != END_OF_TEXT and end < len(tokens):
            continue
        count = end - first - 1
        for i in range(count):
            position[i], context[i] = first + i + 1, groups[first + i]
        _number(groups, scratch, _GROUPED, table, count)
        _number(tokens, scratch, _GRAM, table, count)
        _slide(scratch, count, GROUPS, SPAN - 1, start, evidence, AFTER_GROUP)

        count, contexts = end - first, 1
        for i in range(count):
            position[i], context[i], scratch[_GROUPED, i] = first + i, 0, groups[first + i]
        for order in range(len(LANE_OF_ORDER)):
            if order and LANE_OF_ORDER[order] >= 0:
                _number(groups, scratch, _GROUPED, table, count)
            _number(tokens, scratch, _GRAM, table, count)
            for lane, span in ((LANE_OF_ORDER[order], SPAN - order), (-1 if order else RECENT, RECENT_SPAN)):
                if lane >= 0:
                    _slide(scratch, count, max(contexts, GROUPS), span, start, evidence, lane)
            kept = 0
            for i in range(count):
                following, gram = position[u64(i)] + 1, scratch[_GRAM, u64(i)]
                position[u64(kept)], context[u64(kept)] = following, gram
                kept += scratch[_REPEATED, gram] & (following < end)
            count, contexts = kept, count
        first = end


@inline
def _number(values: U16, scratch: U32, row: int, table: I32, count: int) -> None:
    """Number each (context, value) pair by its first occurrence, and mark those that occur again."""
    position, context, keys = scratch[_POSITION], scratch[_CONTEXT], scratch[_KEY]
    numbers, repeated = scratch[row], scratch[_REPEATED]
    size = 16
    while size < 4 * count:
        size *= 2
    for slot in range(size):
        table[slot] = -1
    for i in range(u64(0), u64(count)):
        key = keys[i] = context[i] << 16 | values[position[i]]
        slot = u64(key) * u64(0x9E3779B97F4A7C15) >> u64(40)
        while True:
            slot &= u64(size - 1)
            earlier = u64(i) if table[slot] < 0 else u64(table[slot])
            if keys[earlier] == key:
                break
            slot += u64(1)
        table[slot], numbers[i], repeated[earlier] = earlier, earlier, earlier != i


@inline
def _slide(scratch: U32, count: int, numbers: int, span: int, start: int, evidence: U32, lane: int) -> None:
    """Report at each position the tallies over the `span` positions before it."""
    position = scratch[_POSITION]
    contexts, groupeds, grams = scratch[_CONTEXT_TALLY], scratch[_GROUPED_TALLY], scratch[_GRAM_TALLY]
    for number in range(max(count, numbers)):
        contexts[number] = groupeds[number] = grams[number] = 0
    oldest = u64(0)
    while oldest < u64(count) and position[oldest] + span < start:
        oldest += u64(1)
    for i in range(oldest, u64(count)):
        while position[oldest] + span < position[i]:
            grams[scratch[_GRAM, oldest]] -= 1
            change = 1 + DISTINCT * (grams[scratch[_GRAM, oldest]] == 0)
            contexts[scratch[_CONTEXT, oldest]] -= change
            groupeds[scratch[_GROUPED, oldest]] -= change
            oldest += u64(1)
        context, grouped, gram = scratch[_CONTEXT, i], scratch[_GROUPED, i], scratch[_GRAM, i]
        whole, in_group, hits = contexts[context], groupeds[grouped], grams[gram]
        if position[i] >= start:
            report(evidence[u64(position[i] - start)], lane, whole, in_group, hits)
        change = 1 + DISTINCT * (hits == 0)
        contexts[context], groupeds[grouped], grams[gram] = whole + change, in_group + change, hits + 1


@inline
def report(evidence: U32, lane: int, whole: int, in_group: int, hits: int) -> None:
    """Nothing is taken off the probe's counts, so a PART need not say how many things are in it."""
    evidence[WHOLE, u64(lane)], evidence[PART, u64(lane)] = whole, in_group
    evidence[WHOLE, u64(HALF + lane)], evidence[PART, u64(HALF + lane)] = in_group, hits


@inline
def lanes_at(history: Tokens, entries: U16, position: int) -> int:
    """As bits, the lanes that count the token at a position when they predict what follows all of `history`."""
    last = len(history) - 1
    lanes = 1 << PROBE0 | (last - position < RECENT_SPAN) << RECENT
    if position and group_of(entries[history[position - 1]]) == group_of(entries[history[last]]):
        lanes |= 1 << AFTER_GROUP
        for order in range(1, min(len(LANE_OF_ORDER), position + 1)):
            if history[position - order] != history[last + 1 - order]:
                break
            lanes |= 1 << LANE_OF_ORDER[order] if LANE_OF_ORDER[order] >= 0 else 0
    return i64(lanes)
