"""A swarm for a merged or a resized map.

Rows cannot simply be added up: they are shared by hashing, and each map has groups of its own. So the new swarm starts
as the most trusted one, and then learns to agree with all of them on text that is made up from their pairs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoey.arrays import F32, F64, I64, Arrays, Tokens, aligned_copy
from zoey.native.jit import kernel
from zoey.sparse import cell
from zoey.sparse.map import SparseMap
from zoey.sparse.pairs import Pairs
from zoey.sparse.priors import GROUPS
from zoey.sparse.swarm.rows import LEVEL, LEVEL_BITS
from zoey.sparse.unigram import entries_for, groups_of
from zoey.text.soft import Soft

_DREAM, _DREAMS = 2048, 256  # tokens in a made-up text, and the number of such texts
_RELAXED = 2  # levels, by which the new swarm's logits speed up before it learns them


def inherited(source: SparseMap, count: int) -> Arrays:
    """Its swarm's arrays, with `count` rows. A key's row is its hash modulo that, so rows repeat or fold together."""
    assert source.swarm
    rows = source.swarm.rows
    if count >= len(rows):
        rows = np.tile(rows, (count // len(rows), 1))
    else:
        folded = rows.reshape(-1, count, GROUPS)
        evidence = 2.0 ** (folded & LEVEL)
        logits, levels = np.rint(np.average(folded >> LEVEL_BITS, 0, evidence)), (folded & LEVEL).max(axis=0)
        rows = logits.astype(np.int16) << LEVEL_BITS | levels
    return {name: aligned_copy(array) for name, array in (source.swarm.arrays() | {"rows": rows.ravel()}).items()}


def relearn(
    result: SparseMap, maps: Sequence[SparseMap], pairs: Sequence[Pairs], trust: F64, random: np.random.Generator
) -> None:
    assert result.swarm
    if len(maps) == 1 and result.layout.swarm_rows >= maps[0].layout.swarm_rows:
        return
    places, groups = np.arange(_DREAM).repeat(GROUPS), np.tile(np.arange(GROUPS, dtype=np.uint32), _DREAM)
    dreamers = [_Dreamer(each, its_pairs, result) for each, its_pairs in zip(maps, pairs, strict=True)]
    result.swarm.relax(_RELAXED)
    for number, chosen in enumerate(random.choice(len(maps), _DREAMS, p=trust).tolist()):
        if len(pairs[chosen].counts):
            tokens, chances = dreamers[chosen].dream(random)
            result.swarm.learn(
                tokens,
                entries_for(result.unigram, tokens),
                0,
                1,
                number * _DREAM,
                Soft(places, groups, chances.ravel()),
            )


class _Dreamer:
    """One map's made-up text, and what its swarm expects there, in the result's groups."""

    def __init__(self, source: SparseMap, pairs: Pairs, result: SparseMap) -> None:
        self._source, order = source, np.argsort(pairs.lasts, kind="stable")
        lasts, self._followers = pairs.lasts[order], pairs.tokens[order]
        counts = cell.expanded(pairs.counts[order].astype(np.int64), source.layout.exact_bits)
        self._starts, self._sums = (
            np.searchsorted(lasts, np.arange(source.tokenizer.size + 1)),
            np.append(0, counts.cumsum()),
        )
        old, new = (groups_of(each.unigram.entries).astype(np.int64) for each in (source, result))

        def tally(rows: I64, columns: I64) -> Any:
            return np.bincount(rows * GROUPS + columns, counts, GROUPS**2).reshape(GROUPS, GROUPS)

        overlap = tally(old[self._followers], new[self._followers]) + 1e-6
        self._groups, self._onward = new, (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)
        # Sharing an old group out blurs which group follows which. The pairs show by how much, so that can be undone.
        blurred = tally(new[lasts], old[self._followers]) @ self._onward
        self._sharpening = ((tally(new[lasts], new[self._followers]) + 1) / (blurred + 1)).astype(np.float32)

    def dream(self, random: np.random.Generator) -> tuple[Tokens, F32]:
        assert self._source.swarm
        _walk(self._starts, self._sums, self._followers, random.random(_DREAM), tokens := np.empty(_DREAM, np.uint32))
        chances = self._source.swarm.distributions(tokens, entries_for(self._source.unigram, tokens)) @ self._onward
        chances[1:] *= self._sharpening[self._groups[tokens[:-1]]]
        return tokens, chances / chances.sum(axis=1, keepdims=True)


@kernel
def _walk(starts: I64, sums: I64, followers: Tokens, luck: F64, tokens: Tokens) -> None:
    """Draw each token from the pairs of the one before, or from all pairs if that has none."""
    low, high = 0, len(followers)
    for place in range(len(tokens)):
        wanted = sums[low] + luck[place] * (sums[high] - sums[low])
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if sums[middle] <= wanted else (low, middle)
        token = tokens[place] = followers[low]
        low, high = (starts[token], starts[token + 1]) if starts[token] < starts[token + 1] else (0, len(followers))
