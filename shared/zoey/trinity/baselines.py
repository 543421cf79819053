"""What plain counts of characters score, to stand beside Trinity's score."""

import math
from dataclasses import dataclass

import numpy as np

from zoey.arrays import I32


@dataclass(frozen=True)
class Baseline:
    perplexity: float
    top1: float


def baselines(symbols: int, folds: list[tuple[I32, I32]]) -> dict[str, Baseline]:
    """Each fold is ids to count and ids to score, both after one id of context. The id `symbols` is unknown."""
    sums = np.sum([_fold(symbols, *fold) for fold in folds], axis=0)
    total, known, *figures = sums.tolist()
    result = {"chance": Baseline(symbols, known / total / symbols)}
    for name, nats, hits in (("unigram", *figures[:2]), ("bigram", *figures[2:])):
        result[name] = Baseline(math.exp(nats / known) if known else symbols, hits / total)
    return result


def _fold(symbols: int, counted: I32, scored: I32) -> list[float]:
    """Characters, known ones, then nats and hits of a unigram and of a Witten-Bell bigram."""
    seen, (before, after) = (
        np.stack([ids[:-1], ids[1:]])[:, ids[1:] < symbols].astype(np.int64) for ids in (counted, scored)
    )
    unigram = np.bincount(seen[1], minlength=symbols) + 0.5
    unigram /= unigram.sum()
    pairs, counts = np.unique(np.append(seen[0] * symbols + seen[1], (symbols + 1) * symbols), return_counts=True)
    contexts, followers = np.divmod(pairs, symbols)  # the last pair is a sentinel, above every real one
    totals, kinds = (np.bincount(contexts, weights, symbols + 2)[before] for weights in (counts, None))
    place = np.searchsorted(pairs, before * symbols + after)
    hits, kinds = counts[place] * (pairs[place] == before * symbols + after), np.maximum(kinds, 1)
    bigram = (hits + kinds * unigram[after]) / (totals + kinds)
    guesses = np.full(symbols + 2, unigram.argmax())
    for pair in np.argsort(counts, kind="stable").tolist():
        guesses[contexts[pair]] = followers[pair]
    return [
        *(len(scored) - 1, len(after)),
        *(-np.log(unigram[after]).sum(), (after == unigram.argmax()).sum()),
        *(-np.log(bigram).sum(), (after == guesses[before]).sum()),
    ]
