"""The probe: exact n-gram counts over the document's recent tokens. It is working memory, and is never saved.

Counting goes order by order. Equal n-grams get one number, and only those that occur twice can be the context of a
longer repeat, so each order has fewer positions left to count. Time is linear in the text, and a short document
clears only a short table.
"""

import numpy as np

from zoey.arrays import F64, I32, U8, U32, Tokens
from zoey.memory.sparse.evidence import (
    DISTINCT,
    GROUP_PROBE0,
    GROUP_RECENT,
    HIT,
    PROBE0,
    PROBE1,
    PROBE2,
    PROBE3,
    PROBE5,
    RECENT,
    TOTAL,
)
from zoey.memory.sparse.lexicon import GROUPS
from zoey.native.jit import inline, kernel, u64
from zoey.text.tokenizer import END_OF_TEXT

SPAN = 4096
RECENT_SPAN = 256
# The lane of each order. Order 4 has none: it only leads to order 5.
LANE_OF_ORDER = (PROBE0, PROBE1, PROBE2, PROBE3, -1, PROBE5)

_POSITION, _CONTEXT, _GRAM, _GROUP, _REPEATS, _HITS, _TOTALS, _DISTINCTS = range(8)


def read(group: U8, tokens: Tokens, start: int, evidence: I32) -> None:
    """Fill in the probe's lanes for the tokens from `start` on."""
    scratch = np.empty((8, max(len(tokens), GROUPS) + 1), np.uint32)
    _read(group, tokens, start, evidence, scratch, np.empty(8 * len(tokens) + 16, np.int32))


@kernel
def _read(group: U8, tokens: Tokens, start: int, evidence: I32, scratch: U32, table: I32) -> None:
    position, context, gram, repeats = scratch[_POSITION], scratch[_CONTEXT], scratch[_GRAM], scratch[_REPEATS]
    first = 0
    for end in range(1, len(tokens) + 1):
        if tokens[end - 1] != END_OF_TEXT and end < len(tokens):
            continue
        count = end - first
        for i in range(count):
            position[i], context[i], scratch[_GROUP, i] = first + i, 0, group[tokens[first + i]]
        contexts = 1
        for order in range(len(LANE_OF_ORDER)):
            grams = _number(tokens, scratch, table, count)
            # Order 0 is counted four ways: over two spans, and in all tokens or within the token's group.
            for way in range(4 if order == 0 else 1 if LANE_OF_ORDER[order] >= 0 else 0):
                lane = (LANE_OF_ORDER[order], RECENT, GROUP_PROBE0, GROUP_RECENT)[way]
                span = (RECENT_SPAN if way % 2 else SPAN) - order
                _clear(scratch, grams, contexts if way < 2 else GROUPS)
                _slide(scratch, context if way < 2 else scratch[_GROUP], count, span, start, evidence, lane)
            kept = 0
            for i in range(count):
                following, repeated = position[i] + 1, repeats[gram[i]] > 1
                position[kept], context[kept] = following, gram[i]
                kept += repeated & (following < end)
            count, contexts = kept, grams
        first = end


@inline
def _number(tokens: Tokens, scratch: U32, table: I32, count: int) -> int:
    """Give equal (context, token) pairs one number, count each number's repeats, and return how many there are."""
    position, context, gram, repeats = scratch[_POSITION], scratch[_CONTEXT], scratch[_GRAM], scratch[_REPEATS]
    size = 16
    while size < 4 * count:
        size *= 2
    for slot in range(size):
        table[slot] = -1
    grams = 0
    for i in range(count):
        token = tokens[position[i]]
        slot = u64(context[i] << 16 | token) * u64(0x9E3779B97F4A7C15) >> u64(40)
        while True:
            slot &= u64(size - 1)
            earlier = table[slot]
            if earlier < 0:
                table[slot], gram[i], repeats[grams] = i, grams, 1
                grams += 1
                break
            if (context[earlier] == context[i]) & (tokens[position[earlier]] == token):
                gram[i] = gram[earlier]
                repeats[gram[i]] += 1
                break
            slot += u64(1)
    return grams


@inline
def _clear(scratch: U32, grams: int, contexts: int) -> None:
    for gram in range(grams):
        scratch[_HITS, gram] = 0
    for context in range(contexts):
        scratch[_TOTALS, context] = scratch[_DISTINCTS, context] = 0


@inline
def _slide(scratch: U32, context: U32, count: int, span: int, start: int, evidence: I32, lane: int) -> None:
    """Report at each position the counts over the `span` positions before it."""
    position, gram = scratch[_POSITION], scratch[_GRAM]
    hits, totals, distincts = scratch[_HITS], scratch[_TOTALS], scratch[_DISTINCTS]
    oldest = u64(0)
    while oldest < u64(count) and position[oldest] + span < start:
        oldest += u64(1)
    for i in range(oldest, u64(count)):
        while position[oldest] + span < position[i]:
            hits[gram[oldest]] -= 1
            totals[context[oldest]] -= 1
            distincts[context[oldest]] -= hits[gram[oldest]] == 0
            oldest += u64(1)
        hit, total, distinct = hits[gram[i]], totals[context[i]], distincts[context[i]]
        if position[i] >= start:
            row = u64(position[i] - start)
            evidence[row, HIT, lane], evidence[row, TOTAL, lane], evidence[row, DISTINCT, lane] = hit, total, distinct
        hits[gram[i]], totals[context[i]], distincts[context[i]] = hit + 1, total + 1, distinct + (hit == 0)


@kernel
def spread(history: Tokens, order: int, scale: float, result: F64) -> None:
    """Add `scale` to `result[token]` each time that a token of `history` follows its last `order` tokens."""
    for position in range(order, len(history)):
        matched = 0
        while matched < order and history[position - 1 - matched] == history[len(history) - 1 - matched]:
            matched += 1
        if matched == order:
            result[history[position]] += scale
