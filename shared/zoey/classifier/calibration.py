"""From evidence to probabilities. A few weights are fitted to a sample of the texts, each as if it had not been learnt.

Counts take every feature for independent, so their evidence is far too strong, and more so in a long text. The weights
mend that, and choose among the families: words tell topics apart, and runs of characters tell languages.
"""

import heapq
import zlib

import numpy as np

from zoey.arrays import F32, F64, I64

# Of each family's evidence, and then of the log of a label's size, since a large label has met more features.
FIRST_WEIGHTS = np.array([1.7, 0.4, 0.5, 0.0, 0.55, 0.0])

_SAMPLE, _SAMPLE_CHARACTERS = 6000, 1 << 21  # the most that it holds, but a sixth of those texts stay however long
# The weights' lower bounds. In a small sample, a text that is left out seems to speak for the other labels.
_LEAST = np.array([0.3, 0, 0, 0, 0, -np.inf])
_RIDGE = 3.0  # how hard the weights are pulled towards the first ones
_STEPS, _HALVINGS = 12, 10  # of Newton's method; and of one of its steps, or of the range in which a scale is sought
UNSEEN = 0.5  # documents added to each label's own, for its prior
PRESUMED = 40  # texts on which the weights are taken to have been right, so that a small sample moves them little


class Sample:
    """The texts with the least hashes, which are the same in any order, and how often each came with its label."""

    def __init__(self) -> None:
        self.copies: dict[tuple[int, str], int] = {}
        self._heap: list[tuple[int, int, str]] = []
        self._characters, self._bound = 0, 1 << 32

    def offer(self, label: int, text: str) -> None:
        if (hashed := zlib.crc32(text.encode(errors="replace"))) >= self._bound:
            return
        self.copies[label, text] = self.copies.get((label, text), 0) + 1
        if self.copies[label, text] == 1:
            heapq.heappush(self._heap, (-hashed, label, text))
            self._characters += len(text)
        while len(self._heap) > _SAMPLE or (self._characters > _SAMPLE_CHARACTERS and len(self._heap) > _SAMPLE // 6):
            hashed, label, text = heapq.heappop(self._heap)
            self._characters, self._bound = self._characters - len(text), -hashed
            del self.copies[label, text]


def inputs(evidence: F32, lengths: I64, totals: F64) -> F32:
    """By text, weight and label. `lengths` are the texts' numbers of features."""
    sizes = np.log((totals + 1) / (totals.mean() + 1))
    both = np.concatenate([evidence, np.multiply.outer(lengths / 8, sizes)[:, None]], axis=1, dtype=np.float32)
    both /= np.sqrt(lengths + 1)[:, None, None]
    return both


def probabilities(given: F32, weights: F64, documents: F64) -> F64:
    logits = np.einsum("twl,w->tl", given, weights) + np.log(documents + UNSEEN)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def fitted(given: F32, labels: I64, documents: F64) -> F64:
    """The likeliest weights near the first ones, by Newton's method."""
    rows, weights = np.arange(len(labels)), FIRST_WEIGHTS.copy()

    def loss(tried: F64) -> tuple[float, F64]:
        chances = probabilities(given, tried, documents)
        return _RIDGE / 2 * ((tried - FIRST_WEIGHTS) ** 2).sum() - np.log(chances[rows, labels] + 1e-9).sum(), chances

    least, chances = loss(weights)
    for _ in range(_STEPS):
        means = (given @ chances.astype(np.float32)[:, :, None])[:, :, 0]
        spread = (given - means[:, :, None]) * np.sqrt(chances, dtype=np.float32)[:, None]
        curvature = np.tensordot(spread, spread, ([0, 2], [0, 2])) + _RIDGE * np.eye(len(weights))
        slope = (given[rows, :, labels] - means).sum(axis=0) - _RIDGE * (weights - FIRST_WEIGHTS)
        free, step = (weights > _LEAST) | (slope > 0), np.zeros(len(weights))
        step[free] = np.linalg.solve(curvature[free][:, free], slope[free])
        trials = (
            (*loss(tried := np.maximum(weights + step / 2**halvings, _LEAST)), tried) for halvings in range(_HALVINGS)
        )
        if not (better := next((trial for trial in trials if trial[0] < least - 0.01), None)):
            break
        least, chances, weights = better
    return weights


def tempered(given: F32, labels: I64, documents: F64, weights: F64) -> F64:
    """Scaled, by up to four either way, until the mean confidence is the accuracy."""
    summed, low, high = np.einsum("twl,w->tl", given, weights)[:, None], -2.0, 2.0
    chances = probabilities(summed, np.ones(1), documents)
    wanted = ((chances.argmax(axis=1) == labels).sum() + PRESUMED * chances.max(axis=1).mean()) / (
        len(labels) + PRESUMED
    )
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_timid = probabilities(summed, np.array([2**middle]), documents).max(axis=1).mean() < wanted
        low, high = (middle, high) if is_timid else (low, middle)
    return weights * 2 ** ((low + high) / 2)
