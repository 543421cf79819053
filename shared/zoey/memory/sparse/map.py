"""The sparse map's arrays, and the three things done with them: learn, score, and list what may come next."""

import numpy as np

from zoey.arrays import F32, F64, I32, U8, U16, U32, Arrays, Tokens, aligned_zeros
from zoey.memory.sparse import cells, evidence, keys, mixer, probe
from zoey.memory.sparse.evidence import (
    DISTINCT,
    G1,
    GG,
    GROUP_PROBE0,
    GROUP_RECENT,
    HEADS,
    INPUTS,
    RECENT,
    TOTAL,
    UNIGRAM,
)
from zoey.memory.sparse.layout import BUCKETS, START, WIDTH, Layout
from zoey.memory.sparse.lexicon import GROUPS, lexicon
from zoey.native.jit import kernel
from zoey.native.lanes import LANES
from zoey.text.tokenizer import END_OF_TEXT, VOCABULARY

# The mixer also learns this many of a window's tokens with the probe masked, which makes such scores 8% better.
_UNPROBED = 512


class SparseMap:
    """`tokens[start:]` are the tokens to work on, and `tokens[:start]` are earlier ones of the first document."""

    def __init__(self, layout: Layout, arrays: Arrays | None = None) -> None:
        if arrays is None:
            arrays = {name: aligned_zeros(*form) for name, form in self.forms(layout).items()}
        elif {name: (len(array), array.dtype.str) for name, array in arrays.items()} != self.forms(layout):
            raise ValueError("its arrays do not match its layout")
        self.layout, self._heads = layout, layout.table()
        self.cells: U32 = arrays["cells"].view(np.uint32)
        self.unigram: U16 = arrays["unigram"].view(np.uint16)
        self._weights = aligned_zeros(mixer.WEIGHTS, "<f4")
        self._weights[:] = arrays["mixer"].view(np.int16) / mixer.UNIT
        self._group_counts = np.bincount(lexicon().group, self.unigram, GROUPS).astype(np.int64)

    @staticmethod
    def forms(layout: Layout) -> dict[str, tuple[int, str]]:
        """The length and type of each saved array."""
        return {"cells": (layout.cells, "<u4"), "unigram": (VOCABULARY, "<u2"), "mixer": (mixer.WEIGHTS, "<i2")}

    def arrays(self) -> Arrays:
        return {"cells": self.cells, "unigram": self.unigram, "mixer": (self._weights * mixer.UNIT).astype(np.int16)}

    def learn(self, tokens: Tokens, start: int, clock: int, rate: float = 0) -> F32 | None:
        """Write tokens. With a `rate`, read them first: that trains the mixer, and returns their probabilities."""
        addresses = keys.addresses(self._heads, tokens, start)
        probabilities = None
        if rate:
            found = self._evidence(addresses, tokens, start, True)
            probabilities = self._mix(found, tokens, rate)[0]
            found[-_UNPROBED:, :, evidence.PROBE0 :] = 0
            self._mix(found[-_UNPROBED:], tokens, rate)
            self._weights *= mixer.UNIT
            np.rint(self._weights, out=self._weights).clip(-0x7FFF, 0x7FFF, out=self._weights)
            self._weights *= 1 / mixer.UNIT
        group = lexicon().group
        cells.write(self.cells, self._heads, self.unigram, self._group_counts, group, addresses, tokens[start:], clock)
        return probabilities

    def probabilities(self, tokens: Tokens, start: int, use_probe: bool = True) -> F32:
        """Each token's probability, given those before it in its document."""
        addresses = keys.addresses(self._heads, tokens, start)
        return self._mix(self._evidence(addresses, tokens, start, use_probe), tokens)[0]

    def explain(self, tokens: Tokens, use_probe: bool) -> tuple[F32, dict[str, F32]]:
        """Each token's probability, and every input's share in it."""
        found = self._evidence(keys.addresses(self._heads, tokens, 0), tokens, 0, use_probe)
        probabilities, trust, estimates = self._mix(found, tokens)
        return probabilities, dict(zip(INPUTS, (trust * estimates).T / probabilities, strict=False))

    def distribution(self, history: Tokens, use_probe: bool = True) -> F64:
        """Every token's probability of following `history`, which lies within one document."""
        history = history[-probe.SPAN :]
        tokens = np.append(history, np.uint16(END_OF_TEXT))  # trust does not depend on the token that stands in here
        addresses = keys.addresses(self._heads, tokens, len(history))
        found = self._evidence(addresses, tokens, len(history), use_probe)
        trust, seen, distinct = self._mix(found, tokens)[1][0], found[0, TOTAL], found[0, DISTINCT]

        def add_head(head: int, weight: float, result: F64) -> F64:
            if seen[head]:
                scale = weight / (seen[head] - mixer.DISCOUNT * distinct[head])
                cells.spread(self.cells, self._heads, addresses, head, mixer.DISCOUNT, float(scale), result)
            return result

        result = np.zeros(1 << 16)  # room for any value that a cell can hold
        group, group_mass = lexicon().group, self._group_mass()
        for head in range(evidence.TOKEN_HEADS):
            add_head(head, trust[head], result)
        result = result[:VOCABULARY]
        recent = history[-probe.RECENT_SPAN :]
        for order, lane in [*enumerate(probe.LANE_OF_ORDER), (0, RECENT)]:
            if lane >= 0 and seen[lane]:
                probe.spread(recent if lane == RECENT else history, order, float(trust[lane] / seen[lane]), result)

        # What the other inputs give to a group is shared out among its tokens as the unigram would.
        g1 = add_head(G1, 1.0, np.zeros(GROUPS))
        to_groups = add_head(GG, trust[GG], trust[G1] * g1 + trust[UNIGRAM] * group_mass / group_mass.sum())
        for lane, span in ((GROUP_PROBE0, history), (GROUP_RECENT, recent)):
            each = trust[lane] * g1 / (np.bincount(group[span], minlength=GROUPS) + 1)
            np.add.at(result, span, each[group[span]])
            to_groups += each
        _share_out(to_groups / np.where(group_mass, group_mass, 1), group, self.unigram, lexicon().prior, result)
        return result

    def fullness(self) -> dict[str, float]:
        """The fraction of each head's cells that are in use."""
        spans = {INPUTS[head]: (row[START], row[BUCKETS] * row[WIDTH]) for head, row in enumerate(self._heads[:HEADS])}
        return {name: float(np.count_nonzero(self.cells[at : at + n]) / n) for name, (at, n) in spans.items() if n}

    def _evidence(self, addresses: U32, tokens: Tokens, start: int, use_probe: bool) -> I32:
        found = evidence.blank(len(tokens) - start)
        cells.read(self.cells, self._heads, addresses, found)
        if use_probe:
            probe.read(lexicon().group, tokens, start, found)
        return found

    def _mix(self, found: I32, tokens: Tokens, rate: float = 0.0) -> tuple[F32, F32, F32]:
        """Each token's probability, its trust in every input, and their estimates."""
        shape, known, mass = (len(found), LANES), lexicon(), self._group_mass()
        estimates, states = np.empty(shape, np.float32), np.empty(shape, np.uint8)
        mixer.estimate(found, tokens, known.spelling, known.group, self.unigram, known.prior, mass, estimates, states)
        probabilities, trust = np.empty(len(found), np.float32), np.empty(shape, np.float32)
        mixer.mix(self._weights, estimates, states, rate, trust, probabilities)
        return probabilities, trust, estimates

    def _group_mass(self) -> F64:
        return self._group_counts + lexicon().group_prior


@kernel
def _share_out(per_mass: F64, group: U8, unigram: U16, prior: F32, result: F64) -> None:
    for token in range(len(result)):
        result[token] += per_mass[group[token]] * (unigram[token] + prior[token])
