"""VSA-PPL's distribution: the softmax of the residual's dots / 20. It is a metric; generation does not use it."""

import numpy as np

from zoey.arrays import F64, Tokens
from zoey.memory import Cleanup, CpuCleanup, DenseMap, next_token_probe
from zoey.memory.cleanup import BOLTZMANN
from zoey.memory.dense import FARTHEST
from zoey.memory.items import item_vectors, row_count
from zoey.text.history import History
from zoey.vsa import DIMENSIONS, dot, pack

BATCH = 256  # residuals held at once


class ResidualSoftmax:
    """Over the vocabulary, without the item memory's reserved rows."""

    reach = FARTHEST  # tokens that bear on a read without the probe

    def __init__(self, memory: DenseMap, cleanup: Cleanup | None = None) -> None:
        self._memory, self._cleanup = memory, cleanup or CpuCleanup(1, memory.tokenizer)
        self.tokenizer = memory.tokenizer

    def probabilities(self, tokens: Tokens, start: int, use_probe: bool = True) -> F64:
        """The probability of each token from `start` on, given those before it."""
        parts, reserved = [], np.arange(self.tokenizer.size, row_count(self.tokenizer))
        for first in range(start, len(tokens), BATCH):
            true = tokens[first : first + BATCH]
            residuals = self._memory.residual(tokens[: first + len(true) - 1], len(true), use_probe)
            recall = self._cleanup(pack(residuals), 0, np.column_stack([true, np.tile(reserved, (len(true), 1))]))
            assert recall.log_sum_exp is not None
            masses = BOLTZMANN[recall.given + DIMENSIONS]
            parts.append(masses[:, 0] / (np.exp(recall.log_sum_exp) - masses[:, 1:].sum(axis=1)))
        return np.concatenate(parts)

    def explain(self, tokens: Tokens, use_probe: bool) -> tuple[F64, dict[str, F64]]:
        """Each token's probability, and the softmax of the heads' dots with it: a bundle has no exact shares."""
        before, count, true = tokens[:-1], len(tokens), item_vectors(self.tokenizer)[tokens]
        dots = {head: dot(self._memory.recall(head, before, count), true) for head in self._memory.active()}
        if use_probe:
            dots["probe"] = dot(next_token_probe(before, count, self.tokenizer), true)
        masses = {head: BOLTZMANN[each + DIMENSIONS] for head, each in dots.items()}
        whole = sum(masses.values())
        return self.probabilities(tokens, 0, use_probe), {head: mass / whole for head, mass in masses.items()}

    def probability(self, history: History, token: int, use_probe: bool = True) -> float:
        return float(self.probabilities(np.append(history.tokens, np.uint32(token)), len(history.tokens), use_probe)[0])

    def distribution(self, history: History, use_probe: bool = True) -> F64:
        residual = pack(self._memory.residual(history.tokens, 1, use_probe))
        dots = CpuCleanup(1, self.tokenizer).dots(residual)[0, : self.tokenizer.size]
        masses = BOLTZMANN[dots + DIMENSIONS]
        return masses / masses.sum()
