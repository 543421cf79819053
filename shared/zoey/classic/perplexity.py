"""VSA-PPL's distribution: the softmax of the residual's dots / 20. It is a metric; generation does not use it."""

import numpy as np

from zoey.arrays import F64, Tokens
from zoey.memory import Cleanup, CpuCleanup, DenseMap
from zoey.memory.cleanup import BOLTZMANN
from zoey.memory.items import ROWS
from zoey.text.tokenizer import VOCABULARY
from zoey.vsa import DIMENSIONS, pack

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

    def distribution(self, history: Tokens, use_probe: bool = True) -> F64:
        dots = CpuCleanup().dots(pack(self._memory.residual(history, 1, use_probe)))[0, :VOCABULARY]
        masses = BOLTZMANN[dots + DIMENSIONS]
        return masses / masses.sum()
