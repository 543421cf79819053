"""The sparse map's arrays, and what is done with them: learn, score a batch, and read on from a history."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoey.arrays import F32, F64, U8, U32, Arrays, Bools, Tokens, aligned_zeros
from zoey.native.jit import entry_point
from zoey.native.lanes import LANES
from zoey.native.pinned import Pinned
from zoey.parallel import Gate
from zoey.sparse import cell, codes, cursor, mixer, probe, reading, sleep, tallies, writing
from zoey.sparse.codes import NO_CODE
from zoey.sparse.cursor import BORROWED, ELSEWHERE, OWN, PAST_START
from zoey.sparse.heads import UNIGRAM_LANE
from zoey.sparse.layout import Layout, name_bits
from zoey.sparse.mixer import GROUP_CHOICE, MAP_LANE, READING, TOKEN_CHOICE, WORKINGS
from zoey.sparse.priors import priors_of
from zoey.sparse.tables import Tables
from zoey.sparse.unigram import count_of, groups_of, unigram_of, with_groups
from zoey.text.codec import Tokenizer
from zoey.text.history import History

_BULK = 2048  # tokens in a read for which it pays to add up the group heads first
_WITHOUT_PROBE = object()  # the reader of all such histories, whose cursor never moves
_NO_ROWS = np.empty((0, 2))


class SparseMap:
    """`tokens[start:]` are the tokens to work on, and `tokens[:start]` are earlier ones of the first document.

    Raises ValueError if the arrays, the layout and the tokenizer do not go together.
    """

    def __init__(self, layout: Layout, tokenizer: Tokenizer, arrays: Arrays | None = None) -> None:
        self.layout, self.tokenizer, self.priors = layout, tokenizer, priors_of(tokenizer)
        self.reach = max(2, *(head.context for head in layout.heads))  # tokens that bear on a read without the probe
        self._rows, arrays = layout.rows(tokenizer.size), arrays or self._blank()
        if {name: (len(array), array.dtype.str) for name, array in arrays.items()} != self._forms():
            raise ValueError("its arrays do not match its layout")
        self._gate = Gate()  # a kernel that read the cells while they were regrouped would index out of bounds
        self._probe_gate = Gate()  # the probe's mixer learns on a thread of its own
        self.cells: U32 = arrays["cells"].view(np.uint32)
        self._weights = aligned_zeros(len(arrays["mixer"]), "<f4")
        self._weights[:] = arrays["mixer"].view(np.int16) / mixer.UNIT
        entries = arrays["unigram"].view(np.uint16)
        listing = arrays["codes"] if "codes" in arrays else self._allotted(entries)
        numbers, split = tuple(range(len(self._rows))), layout.token_heads
        by_map, by_probe = mixer.selectors(layout.heads)
        self._map_weights, self._probe_weights = np.split(self._weights, [by_probe["table"].min() * mixer.TABLE])
        tables = Tables(
            cells=self.cells,
            heads=self._rows,
            token_heads=numbers[:split],
            group_heads=numbers[split:],
            longest=self.reach,
            unigram=unigram_of(entries, self.priors.mass),
            codes=codes.codes_of(listing, groups_of(entries)),
            vectors=self.priors.vectors,
            spelling=self.priors.spelling,
            end=tokenizer.end,
            name_bits=name_bits(tokenizer.size),
            weights=self._weights,
            map_selectors=by_map,
            probe_selectors=by_probe,
        )
        self._adopt(Pinned(tables))

    def arrays(self) -> Arrays:
        weights = (self._weights * mixer.UNIT).astype(np.int16)
        listed = {"codes": codes.listing_of(self.codes)} if codes.saved_codes(self.tokenizer.size) else {}
        return {"cells": self.cells, "unigram": self.unigram.entries, "mixer": weights} | listed

    def learn(self, tokens: Tokens, start: int, clock: int, rate: float = 0) -> Callable[[], F32] | None:
        """Write tokens. With a `rate`, read them first, which trains the map's mixer, and return a job.

        The job trains the probe's mixer, and gives the tokens' probabilities. It reads nothing that `learn` or `age`
        changes, so it may run on another thread, but jobs must run in order.
        """
        with self._gate.writing():
            job, self._wholes = None, tallies.NO_WHOLES
            if codes.saved_codes(self.tokenizer.size):
                codes.admit(self.codes, tokens[start:], self._groups(tokens[start:]))
            if rate:
                readings = self._read_heads(tokens, start, rate)
                job = functools.partial(self._read_probe, readings, tokens, self._groups(tokens), start, rate)
            writing.write(self.tables, tokens, start, clock)
        return job

    def age(self, before: int, after: int, clock: int) -> None:
        """Sleep, if that is due as the tokens seen go from `before` to `after`."""
        if kept := sleep.due(self.layout.cells, before, after):
            with self._gate.writing():
                self._adopt(sleep.sleep(self.tables, self.priors, kept, clock))

    def probabilities(self, tokens: Tokens, start: int, use_probe: bool = True) -> F32:
        """Each token's probability, given those before it in its document."""
        with self._gate:
            if len(tokens) - start >= _BULK and not len(self._wholes):
                self._wholes = tallies.group_wholes(self.tables)
            readings = self._read_heads(tokens, start)
            if use_probe:
                return self._read_probe(readings, tokens, self._groups(tokens), start)
        return _probabilities(readings, len(tokens) - start)

    def explain(self, tokens: Tokens, use_probe: bool) -> tuple[F32, dict[str, F32]]:
        """Each token's probability, and every input's share in it: in the two choices, weighted by their surprise."""
        works = np.empty(-(-len(tokens) // LANES), WORKINGS)
        with self._gate:
            readings, groups = self._read_heads(tokens, 0, works=works), self._groups(tokens)
        shares = _shares(works, readings, len(tokens))
        inputs = {head.name: shares[:, head.lane] * np.array(head.choices)[:, None] for head in self.layout.heads}
        inputs["unigram"] = shares[:, UNIGRAM_LANE]
        if use_probe:
            self._read_probe(readings, tokens, groups, 0, works=works)
            shares = _shares(works, readings, len(tokens))
            inputs = {name: share * shares[:, MAP_LANE] for name, share in inputs.items()}
            inputs |= {name: shares[:, lane] for lane, name in enumerate(probe.INPUTS) if name}
        surprise = 1e-6 - np.log(_by_token(readings["choices"], len(tokens)).clip(max=1))
        weighted = (np.array([*inputs.values()]) * (surprise / surprise.sum(axis=0))).sum(axis=1)
        return _probabilities(readings, len(tokens)), dict(zip(inputs, weighted, strict=True))

    def probability(self, history: History, token: int, use_probe: bool = True) -> float:
        """One token's probability of coming next."""
        return self._read_on(self._probability, history, use_probe, token)

    def distribution(self, history: History, use_probe: bool = True) -> F64:
        """Every token's probability of coming next."""
        self._read_on(self._forecast, history, use_probe, sums := np.empty(self.tokenizer.size), _NO_ROWS)
        return sums

    def likeliest(self, history: History, top: int) -> F64:
        """A row for each of the `top` likeliest tokens, of which there may be `forecast.MOST`: id and probability."""
        self._read_on(self._forecast, history, True, np.empty(self.tokenizer.size), best := np.empty((top, 2)))
        return best

    def fullness(self) -> dict[str, float]:
        """The fraction of its table that each head holds."""
        held, split = np.zeros(len(self._rows)), self.layout.token_heads
        parts = [(part, slice(split), cell.TOKEN) for part in self.layout.parts(1 << 18)]
        for part, heads, form in [*parts, (slice(self.layout.token_cells, None), slice(split, None), cell.GROUP)]:
            some, rows = self.cells[part], self._rows[heads]
            below = [np.count_nonzero(some < least) for least in cell.encode(form, rows["first_tag"], 0, 0).tolist()]
            held[heads] += np.diff([*below, len(some)]) / (rows["buckets"] * rows["width"])
        return dict(zip((head.name for head in self.layout.heads), held.tolist(), strict=True))

    def has_code(self) -> Bools:
        return self.codes.of_token != NO_CODE

    def _forms(self) -> dict[str, tuple[int, str]]:
        """The length and type of each saved array."""
        size, weights = self.tokenizer.size, mixer.weight_count(self.layout.heads)
        forms = {"cells": (self.layout.cells, "<u4"), "unigram": (size, "<u2"), "mixer": (weights, "<i2")}
        return forms | ({"codes": (NO_CODE, "<u4")} if codes.saved_codes(size) else {})

    def _blank(self) -> Arrays:
        entries = with_groups(np.zeros(self.tokenizer.size, np.uint16), self.priors.group)
        listed = {"codes": self._allotted(entries)} if codes.saved_codes(len(entries)) else {}
        cells, weights = aligned_zeros(self.layout.cells, "<u4"), mixer.first_weights(self.layout.heads)
        return {"cells": cells, "unigram": entries, "mixer": weights} | listed

    def _allotted(self, entries: Any) -> U32:
        return codes.allot(groups_of(entries), count_of(entries), self.priors.mass, np.zeros(len(entries), np.bool_))

    def _adopt(self, tables: Pinned[Tables]) -> None:
        """Take on new groups, and drop what was derived from the old ones."""
        self.tables: Any = tables
        self.unigram, self.codes = tables.fields.unigram, tables.fields.codes
        self._wholes = tallies.NO_WHOLES
        # By the reader that left it: a cursor, and the start of the history that it read last.
        self._idle: dict[Hashable, tuple[Pinned[probe.Probe], bytes | None]] = {}

    @functools.cached_property
    def _probability(self) -> Callable[..., float]:
        return entry_point(cursor.probability, self.tables, self._any_cursor(), b"", b"", 0, True, 0)

    @functools.cached_property
    def _following(self) -> Callable[..., float]:
        return entry_point(cursor.following, self.tables, self._any_cursor(), b"", b"", 0, True, np.empty(0), _NO_ROWS)

    def _forecast(self, *arguments: object) -> float:
        with self._probe_gate:  # so that all its rounds have the same weights. It is always taken after the other.
            return self._following(*arguments)

    def _any_cursor(self) -> Pinned[probe.Probe]:
        cursor.SPARE_PROBES.append(found := cursor.spare_probe())
        return found

    def _read_on(self, read: Callable[..., float], history: History, use_probe: bool, *arguments: object) -> float:
        """With the cursor that the history's reader left. If that is on a far branch, the history gets its own."""
        reader = (history.reader or threading.get_ident()) if use_probe else _WITHOUT_PROBE
        with self._gate:
            left, start = self._idle.pop(reader, (None, None))  # which no other thread can take meanwhile
            place = left or cursor.other_cursor(self._idle)
            visit = (
                BORROWED if not left or reader is not history.reader else PAST_START if start is history.start else OWN
            )
            result = read(self.tables, place, history.start, history.tail, visit, use_probe, *arguments)
            self._idle[reader] = place, start if result == ELSEWHERE else history.start
        if result == ELSEWHERE:
            history.reader = object()
            return self._read_on(read, history, use_probe, *arguments)
        return result

    def _read_heads(
        self, tokens: Tokens, start: int, rate: float = 0.0, works: NDArray[np.void] | None = None
    ) -> NDArray[np.void]:
        readings, works = np.empty(-((start - len(tokens)) // LANES), READING), _or_one(works)
        reading.read_heads(self.tables, self._wholes, tokens, start, float(rate), works, readings)
        if rate:
            mixer.round_weights(self._map_weights)
        return readings

    def _read_probe(
        self,
        readings: NDArray[np.void],
        tokens: Tokens,
        groups: U8,
        start: int,
        rate: float = 0.0,
        works: NDArray[np.void] | None = None,
    ) -> F32:
        counted: Any = cursor.spare_probe()
        with self._probe_gate.writing() if rate else self._probe_gate:
            reading.read_probe(self.tables, counted, tokens, groups, start, float(rate), _or_one(works), readings)
            if rate:
                mixer.round_weights(self._probe_weights)
        cursor.SPARE_PROBES.append(counted)
        return _probabilities(readings, len(tokens) - start)

    def _groups(self, tokens: Tokens) -> U8:
        return groups_of(self.unigram.entries.take(tokens))


def _or_one(works: NDArray[np.void] | None) -> NDArray[np.void]:
    return np.empty(1, WORKINGS) if works is None else works


def _probabilities(readings: NDArray[np.void], count: int) -> F32:
    choices = readings["choices"]
    return (choices[:, GROUP_CHOICE] * choices[:, TOKEN_CHOICE]).ravel()[:count]


def _by_token(blocks: F32, count: int) -> F32:
    """From `[block, ..., 16]` to `[..., token]`."""
    return np.moveaxis(blocks, 0, -2).reshape(*blocks.shape[1:-1], -1)[..., :count]


def _shares(works: NDArray[np.void], readings: NDArray[np.void], count: int) -> F32:
    """By choice, lane and token: an input's share, in the layer that worked last."""
    trust, estimates = _by_token(works["trust"], count), _by_token(works["estimates"], count)
    return trust * estimates / _by_token(readings["choices"], count)[:, None]
