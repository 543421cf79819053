"""A map's group heads and mixers, as they would be under other groups.

Where the map still holds the pairs behind a count, they say which new group it belongs to. Any other count is shared
among the new groups as its old group's tokens were.
"""

from typing import NamedTuple

import numpy as np

from zoey.arrays import F64, I64, Tokens
from zoey.memory.sparse import keys
from zoey.memory.sparse.cells import GROUP_FULL
from zoey.memory.sparse.layout import G1, GG, GROUP_TAG, GROUP_VALUE, GROUP_WIDTH
from zoey.memory.sparse.lexicon import GROUPS
from zoey.memory.sparse.map import SparseMap
from zoey.memory.sparse.mixer import STATES
from zoey.memory.sparse.pairs import Pairs
from zoey.memory.sparse.reading import BY_GROUP
from zoey.memory.sparse.unigram import Unigram, group_of
from zoey.native.lanes import HALF, LANES
from zoey.text.tokenizer import VOCABULARY

_SMOOTHING = 0.1


class Translated(NamedTuple):
    g1: F64  # [last token, group]
    gg: F64  # [second-last group, last group, group]
    weights: F64


def translated(source: SparseMap, pairs: Pairs, unigram: Unigram) -> Translated:
    old, new = (group_of(each.entries).astype(np.int64) for each in (source.unigram, unigram))
    lasts, tokens = pairs.lasts.astype(np.int64), pairs.tokens

    def tally(rows: I64, columns: I64, height: int, counts: F64 | None = None) -> F64:
        sums = np.bincount(rows * GROUPS + columns, pairs.counts if counts is None else counts, height * GROUPS)
        return sums.reshape(height, GROUPS).astype(np.float64, copy=False)

    overlap = tally(old[tokens], new[tokens], GROUPS) + 1e-6 * np.eye(GROUPS)
    onward = overlap / overlap.sum(axis=1, keepdims=True)

    g1, held = _counts(source, G1, [np.arange(VOCABULARY, dtype=np.uint16)]), tally(lasts, old[tokens], VOCABULARY)
    behind = lasts, old[tokens]
    g1 = tally(lasts, new[tokens], VOCABULARY, pairs.counts * g1[behind] / held[behind]) + (g1 * (held == 0)) @ onward

    one_each = examples(source.unigram)
    gg = _counts(source, GG, [one_each.repeat(GROUPS), np.tile(one_each, GROUPS)]).reshape(GROUPS, GROUPS, GROUPS)
    gg = np.einsum("abc,ad,be,cf->def", gg, onward, onward, onward, optimize=True)
    # Sharing out blurs which group follows which. The pairs show by how much, so that can be undone.
    blurred = onward.T @ tally(old[lasts], old[tokens], GROUPS) @ onward
    gg *= (tally(new[lasts], new[tokens], GROUPS) + _SMOOTHING) / (blurred + _SMOOTHING)

    weights = source.arrays()["mixer"].reshape(-1, STATES, HALF).astype(np.float64)
    by_group = [layer * LANES + lane for layer in range(2) for lane in BY_GROUP]
    weights[by_group] = (overlap / overlap.sum(axis=0)).T @ weights[by_group]
    return Translated(g1, gg, weights.ravel())


def examples(unigram: Unigram) -> Tokens:
    """One token of each group, and never end-of-text if it has another."""
    return unigram.tokens[unigram.starts[:-1]]


def _counts(source: SparseMap, head: int, contexts: list[Tokens]) -> F64:
    """A group head's counts: a row for each context, which is given as columns of tokens."""
    buckets, _, cells = keys.of_grams(source.heads, source.unigram, head, [*contexts, contexts[0]])
    held = source.cells[buckets[:, None] + np.arange(GROUP_WIDTH, dtype=np.uint32)]
    rows, places = np.nonzero(held >> GROUP_TAG == cells[:, None] >> GROUP_TAG)
    counts = np.zeros((len(buckets), GROUPS))
    counts[rows, held[rows, places] >> GROUP_VALUE & GROUPS - 1] = held[rows, places] & GROUP_FULL
    return counts
