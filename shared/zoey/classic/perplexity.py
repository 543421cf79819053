"""VSA-PPL's distribution: the softmax of the residual's dots / 20. It is a metric; generation does not use it."""

import numpy as np

from zoey.arrays import F64, Tokens
from zoey.memory import Cleanup, CpuCleanup, DenseMap, next_token_probe
from zoey.memory.cleanup import BOLTZMANN
from zoey.memory.items import ROWS, item_vectors
from zoey.text.tokenizer import VOCABULARY
from zoey.vsa import DIMENSIONS, dot, pack

BATCH = 256  # residuals held at once
_RESERVED = np.arange(VOCABULARY, ROWS)


class ResidualSoftmax:
    """Over the 50,257 tokens, without the item memory's reserved rows."""

    def __init__(self, memory: DenseMap, cleanup: Cleanup | None = None) -> None:
        self._memory, self._cleanup = memory, cleanup or CpuCleanup()

    def probabilities(self, tokens: Tokens, start: int, use_probe: bool = True) -> F64:
        """The probability of each token from `start` on, given those before it."""
        parts = []
        for first in range(start, len(tokens), BATCH):
            true = tokens[first : first + BATCH]
            residuals = self._memory.residual(tokens[: first + len(true) - 1], len(true), use_probe)
            recall = self._cleanup(pack(residuals), 0, np.column_stack([true, np.tile(_RESERVED, (len(true), 1))]))
            assert recall.log_sum_exp is not None
            masses = BOLTZMANN[recall.given + DIMENSIONS]
            parts.append(masses[:, 0] / (np.exp(recall.log_sum_exp) - masses[:, 1:].sum(axis=1)))
        return np.concatenate(parts)

    def explain(self, tokens: Tokens, use_probe: bool) -> tuple[F64, dict[str, F64]]:
        """Each token's probability, and the softmax of the heads' dots with it: a bundle has no exact shares."""
        before, count = tokens[:-1], len(tokens)
        dots = {
            head: dot(self._memory.recall(head, before, count), item_vectors()[tokens])
            for head in self._memory.active()
        }
        if use_probe:
            dots["probe"] = dot(next_token_probe(before, count), item_vectors()[tokens])
        masses = {head: BOLTZMANN[each + DIMENSIONS] for head, each in dots.items()}
        whole = sum(masses.values())
        return self.probabilities(tokens, 0, use_probe), {head: mass / whole for head, mass in masses.items()}

    def distribution(self, history: Tokens, use_probe: bool = True) -> F64:
        dots = CpuCleanup().dots(pack(self._memory.residual(history, 1, use_probe)))[0, :VOCABULARY]
        masses = BOLTZMANN[dots + DIMENSIONS]
        return masses / masses.sum()
