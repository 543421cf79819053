"""A map's group heads and mixers, as they would be under other groups.

Where the map still holds the pairs behind a count, they say which new group it belongs to. Any other count is shared
among the new groups as its old group's tokens were.
"""

from typing import NamedTuple

import numpy as np

from zoey.arrays import F64, I64, U8, Tokens
from zoey.native.lanes import HALF
from zoey.sparse import addresses, cell, mixer
from zoey.sparse.heads import GROUP_WIDTH
from zoey.sparse.map import SparseMap
from zoey.sparse.pairs import Pairs
from zoey.sparse.priors import GROUPS
from zoey.sparse.unigram import groups_of

_SMOOTHING = 0.1


class Remapped(NamedTuple):
    counts: list[F64]  # of each group head: [last token, group], or [second-last group, last group, group]
    weights: F64


def remapped(source: SparseMap, pairs: Pairs, groups: U8) -> Remapped:
    old, new = groups_of(source.unigram.entries).astype(np.int64), groups.astype(np.int64)
    lasts, tokens, size = pairs.lasts.astype(np.int64), pairs.tokens, len(groups)

    def tally(rows: I64, columns: I64, height: int, counts: F64 | None = None) -> F64:
        sums = np.bincount(rows * GROUPS + columns, pairs.counts if counts is None else counts, height * GROUPS)
        return sums.reshape(height, GROUPS).astype(np.float64, copy=False)

    def after_a_token(head: int) -> F64:
        counts, held = _counts(source, head, [np.arange(size, dtype=np.uint32)]), tally(lasts, old[tokens], size)
        behind = lasts, old[tokens]
        known = tally(lasts, new[tokens], size, pairs.counts * counts[behind] / held[behind])
        return known + (counts * (held == 0)) @ onward

    def after_two_groups(head: int) -> F64:
        one_each = examples(source)
        counts = _counts(source, head, [one_each.repeat(GROUPS), np.tile(one_each, GROUPS)]).reshape((GROUPS,) * 3)
        counts = np.einsum("abc,ad,be,cf->def", counts, onward, onward, onward, optimize=True)
        # Sharing out blurs which group follows which. The pairs show by how much, so that can be undone.
        blurred = onward.T @ tally(old[lasts], old[tokens], GROUPS) @ onward
        return counts * ((tally(new[lasts], new[tokens], GROUPS) + _SMOOTHING) / (blurred + _SMOOTHING))

    overlap = tally(old[tokens], new[tokens], GROUPS) + 1e-6 * np.eye(GROUPS)
    onward = overlap / overlap.sum(axis=1, keepdims=True)
    heads = [*enumerate(source.layout.heads)][source.layout.token_heads :]
    counts = [(after_two_groups if head.reads == "group" else after_a_token)(number) for number, head in heads]

    weights = source.arrays()["mixer"].reshape(-1, mixer.STATES, HALF).astype(np.float64)
    selectors = np.concatenate(mixer.selectors(source.layout.lanes))
    by_group = selectors["table"][np.isin(selectors["state"], [mixer.GROUP, mixer.LAST_GROUP, mixer.SECOND_GROUP])]
    weights[by_group] = (overlap / overlap.sum(axis=0)).T @ weights[by_group]
    return Remapped(counts, weights.ravel())


def examples(source: SparseMap) -> Tokens:
    """One token of each group, and never end-of-text if it has another."""
    ids = np.append(np.delete(np.arange(source.tokenizer.size), source.tokenizer.end), source.tokenizer.end)
    return ids[np.unique(groups_of(source.unigram.entries)[ids], return_index=True)[1]].astype(np.uint32)


def _counts(source: SparseMap, head: int, contexts: list[Tokens]) -> F64:
    """A group head's counts: a row for each context, which is given as columns of tokens."""
    buckets, _, keys = addresses.of_grams(source.tables, head, [*contexts, contexts[0]])
    held = source.cells.take(np.add.outer(buckets, np.arange(GROUP_WIDTH)))
    rows, places = np.nonzero(cell.tag_of(cell.GROUP, held) == cell.tag_of(cell.GROUP, keys)[:, None])
    counts, found = np.zeros((len(buckets), GROUPS)), held[rows, places]
    counts[rows, cell.value_of(cell.GROUP, found)] = cell.count_of(cell.GROUP, found)
    return counts
