"""The sparse map's arrays, and the three things done with them: learn, score, and list what may come next."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zoey.arrays import F32, F64, U8, U16, U32, Arrays, Tokens, aligned_zeros
from zoey.memory.sparse import cells, forecast, keys, mixer, probe, reading, sleep, tallies
from zoey.memory.sparse.evidence import MAP, MAP_INPUTS, PROBE_INPUTS
from zoey.memory.sparse.layout import BUCKETS, FIRST_TAG, G1, HEAD_NAMES, HEADS, K1, TAG_BIT, WIDTH, Layout
from zoey.memory.sparse.lexicon import lexicon
from zoey.memory.sparse.mixer import BATCH, ESTIMATE, GROUP_CHOICE, MAP_WEIGHTS, TOKEN_CHOICE, TRUST
from zoey.memory.sparse.unigram import by_group_and_mass, group_of, unigram_of, with_groups
from zoey.native.lanes import HALF, LANES
from zoey.parallel import Gate
from zoey.text.tokenizer import VOCABULARY


class _Read(NamedTuple):
    """What the layers have made of some tokens."""

    states: U8
    workings: F32
    choices: F32

    def probabilities(self) -> F32:
        return self.choices[:, GROUP_CHOICE] * self.choices[:, TOKEN_CHOICE]

    def shares(self) -> F32:
        """Of each input in each choice, by the layer that worked last."""
        parts = self.workings[:, TRUST] * self.workings[:, ESTIMATE]
        return parts.reshape(-1, 2, HALF) / self.choices[:, :, None]


class SparseMap:
    """`tokens[start:]` are the tokens to work on, and `tokens[:start]` are earlier ones of the first document."""

    def __init__(self, layout: Layout, arrays: Arrays | None = None) -> None:
        if arrays is None:
            blank = with_groups(np.zeros(VOCABULARY, np.uint16), lexicon().group)
            arrays = {"cells": aligned_zeros(layout.cells, "<u4"), "unigram": blank, "mixer": mixer.first_weights()}
        elif {name: (len(array), array.dtype.str) for name, array in arrays.items()} != self.forms(layout):
            raise ValueError("its arrays do not match its layout")
        self.layout, self.heads = layout, layout.table()
        self._gate = Gate()  # a kernel that read the cells while they were regrouped would index out of bounds
        self._probe_gate = Gate()  # the probe's mixer learns on a thread of its own
        self.cells: U32 = arrays["cells"].view(np.uint32)
        self.unigram = unigram_of(arrays["unigram"].view(np.uint16))
        self._weights = aligned_zeros(mixer.WEIGHTS, "<f4")
        self._weights[:] = arrays["mixer"].view(np.int16) / mixer.UNIT

    @staticmethod
    def forms(layout: Layout) -> dict[str, tuple[int, str]]:
        """The length and type of each saved array."""
        return {"cells": (layout.cells, "<u4"), "unigram": (VOCABULARY, "<u2"), "mixer": (mixer.WEIGHTS, "<i2")}

    def arrays(self) -> Arrays:
        weights = (self._weights * mixer.UNIT).astype(np.int16)
        return {"cells": self.cells, "unigram": self.unigram.entries, "mixer": weights}

    def learn(self, tokens: Tokens, start: int, clock: int, rate: float = 0) -> Callable[[], F32] | None:
        """Write tokens. With a `rate`, read them first, which trains the map's mixer, and return a job.

        The job trains the probe's mixer, and gives the tokens' probabilities. It reads nothing that `learn` or `age`
        changes, so it may run on another thread, but jobs must run in order.
        """
        with self._gate.writing():
            addresses, job = keys.addresses(self.heads, self.unigram, tokens, start), None
            if rate:
                read = self._map_layer(addresses, len(tokens) - start, rate)
                job = functools.partial(self._probe_layer, read, tokens, self._groups(tokens), rate)
            cells.write(self.cells, self.heads, self.unigram, addresses, len(tokens) - start, clock)
            self._changed()
        return job

    def age(self, before: int, after: int, clock: int) -> None:
        """Sleep, if that is due as the tokens seen go from `before` to `after`."""
        if kept := sleep.due(self.layout.cells, before, after):
            with self._gate.writing():
                self.unigram = sleep.sleep(self.cells, self.heads, self.unigram, kept, clock)
                self._changed()

    def probabilities(self, tokens: Tokens, start: int, use_probe: bool = True) -> F32:
        """Each token's probability, given those before it in its document."""
        with self._gate:
            read = self._map_layer(keys.addresses(self.heads, self.unigram, tokens, start), len(tokens) - start)
            return self._probe_layer(read, tokens, self._groups(tokens)) if use_probe else read.probabilities()

    def explain(self, tokens: Tokens, use_probe: bool) -> tuple[F32, dict[str, F32]]:
        """Each token's probability, and every input's share in it: in the two choices, weighted by their surprise."""
        with self._gate:
            read = self._map_layer(keys.addresses(self.heads, self.unigram, tokens, 0), len(tokens), shown=True)
            groups = self._groups(tokens)
        shares, names = read.shares(), [*MAP_INPUTS]
        if use_probe:
            self._probe_layer(read, tokens, groups)
            upper = read.shares()
            shares, names = np.hstack([shares * upper[:, :, MAP, None], upper]), [*names, *PROBE_INPUTS]
        surprise = 1e-6 - np.log(read.choices.clip(max=1))
        weights = np.tile(surprise / surprise.sum(axis=1, keepdims=True), 1 + use_probe)
        by_lane, lanes = (shares * weights[:, :, None]).reshape(len(tokens), -1), np.array(names)
        inputs = (name for name in dict.fromkeys(names) if name not in ("", PROBE_INPUTS[MAP]))
        return read.probabilities(), {name: by_lane[:, lanes == name].sum(axis=1) for name in inputs}

    def distribution(self, history: Tokens, use_probe: bool = True) -> F64:
        """Every token's probability of following `history`, which lies within one document."""
        return self._forecast(history, use_probe, np.empty((0, 2)))

    def likeliest(self, history: Tokens, top: int) -> F64:
        """A row for each of the `top` likeliest tokens, of which there may be `forecast.MOST`: id and probability."""
        self._forecast(history, True, best := np.empty((top, 2)))
        return best

    def fullness(self) -> dict[str, float]:
        """The fraction of its table that each head holds."""
        held, parts = np.zeros(HEADS), [(part, slice(K1, G1)) for part in self.layout.parts(1 << 18)]
        for part, heads in [*parts, (slice(self.layout.token_cells, None), slice(G1, None))]:
            some, rows = self.cells[part], self.heads[heads]
            below = [np.count_nonzero(some < tag) for tag in (rows[:, FIRST_TAG] << rows[:, TAG_BIT]).tolist()]
            held[heads] += np.diff([*below, len(some)]) / (rows[-1, BUCKETS] * rows[-1, WIDTH])
        return dict(zip(HEAD_NAMES, held.tolist(), strict=True))

    @functools.cached_property
    def _wholes(self) -> U32:
        return tallies.group_wholes(self.cells, self.heads)

    @functools.cached_property
    def _for_forecasts(self) -> tuple[object, ...]:
        fixed, commonest = (keys.vectors(), lexicon().spelling), by_group_and_mass(self.unigram)
        return self.cells, self.heads, self._wholes, *fixed, self._weights, commonest, *self.unigram

    def _changed(self) -> None:
        for derived in ("_wholes", "_for_forecasts"):
            vars(self).pop(derived, None)

    def _forecast(self, history: Tokens, use_probe: bool, best: F64) -> F64:
        sums = np.empty(VOCABULARY)
        with self._gate, self._probe_gate:
            forecast.forecast(self._for_forecasts, history[-probe.SPAN :], use_probe, sums, best)
        return sums

    def _map_layer(self, addresses: U32, count: int, rate: float = 0.0, shown: bool = False) -> _Read:
        workings = np.empty((count if shown else BATCH, 2, LANES), np.float32)
        read = _Read(np.empty((count, reading.SELECTORS), np.uint8), workings, np.empty((count, 2), np.float32))
        weights, wholes = self._weights[:MAP_WEIGHTS], tallies.NO_WHOLES if rate else self._wholes
        reading.map_layer(
            self.cells, self.heads, wholes, self.unigram, lexicon().spelling, addresses, weights, rate, *read
        )
        if rate:
            mixer.round_weights(weights)
        return read

    def _probe_layer(self, read: _Read, tokens: Tokens, groups: U16, rate: float = 0.0) -> F32:
        weights = self._weights[MAP_WEIGHTS:]
        evidence = probe.read(tokens, groups, len(tokens) - len(read.choices))
        with self._probe_gate.writing() if rate else self._probe_gate:
            reading.probe_layer(evidence, weights, rate, *read)
            if rate:
                mixer.round_weights(weights)
        return read.probabilities()

    def _groups(self, tokens: Tokens) -> U16:
        return group_of(self.unigram.entries.take(tokens))
