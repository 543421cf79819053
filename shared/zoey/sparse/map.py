"""The sparse map's arrays, and what is done with them: learn, score a batch, and read on from a history."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoey.arrays import F32, F64, U8, U16, U32, Arrays, Bools, Tokens, aligned_zeros
from zoey.native.jit import entry_point
from zoey.native.lanes import LANES
from zoey.native.pinned import Pinned
from zoey.parallel import Gate
from zoey.sparse import cell, codes, cursor, mixer, probe, reading, schedule, sleep, stored, tallies, writing
from zoey.sparse.codes import NO_CODE
from zoey.sparse.cursor import BORROWED, ELSEWHERE, OWN, PAST_START
from zoey.sparse.heads import SWARM_LANE, UNIGRAM_LANE
from zoey.sparse.layout import Layout, name_bits
from zoey.sparse.mixer import GROUP_CHOICE, MAP_LANE, READING, TOKEN_CHOICE, WORKINGS
from zoey.sparse.priors import priors_of
from zoey.sparse.schedule import Lesson
from zoey.sparse.swarm import agents
from zoey.sparse.swarm.agents import Swarm
from zoey.sparse.swarm.rows import CHANCE
from zoey.sparse.tables import Tables
from zoey.sparse.unigram import entries_for, groups_of, unigram_of
from zoey.text.codec import Tokenizer
from zoey.text.history import History
from zoey.text.soft import NONE, Soft

_BULK = 2048  # tokens in a read for which it pays to add up the group heads first
_WITHOUT_PROBE = object()  # the reader of all such histories, whose cursor never moves
_NO_ROWS = np.empty((0, 2))  # which asks `forecast` for every token's probability
_NO_HUNCHES = np.empty((0, 0), np.float32)
_RELAXED = 1  # level, by which the swarm's logits speed up after a sleep

Job = Callable[[], F32 | None]


class SparseMap:
    """`tokens[start:]` are the tokens to work on, and `tokens[:start]` are earlier ones of the first document.

    Raises ValueError if the arrays, the layout and the tokenizer do not go together.
    """

    def __init__(self, layout: Layout, tokenizer: Tokenizer, arrays: Arrays | None = None) -> None:
        self.layout, self.tokenizer, self.priors = layout, tokenizer, priors_of(tokenizer.plain)
        longest = max(2, *(head.context for head in layout.heads))
        # The tokens that bear on a read without the probe.
        self.reach = reading.LOOKED_AT if layout.swarm_rows else longest
        self._rows, arrays = layout.rows(tokenizer.size), arrays or stored.blank(layout, self.priors)
        if {name: (len(array), array.dtype.str) for name, array in arrays.items()} != stored.forms(
            layout, tokenizer.size
        ):
            raise ValueError("its arrays do not match its layout")
        self._gate = Gate()  # a kernel that read the cells while they were regrouped would index out of bounds
        self._mixing_gate = Gate()  # the swarm and the mixers learn on a thread of their own
        self.cells: U32 = arrays["cells"].view(np.uint32)
        self._weights = aligned_zeros(len(arrays["mixer"]), "<f4")
        self._weights[:] = arrays["mixer"].view(np.int16) / mixer.UNIT
        entries = arrays["unigram"].view(np.uint16)
        listing = arrays["codes"] if "codes" in arrays else stored.allotted(entries, self.priors)
        numbers, split = tuple(range(len(self._rows))), layout.token_heads
        by_map, by_probe = mixer.selectors(layout.lanes)
        self._map_weights = self._weights[: by_probe["table"].min() * mixer.TABLE]
        self._wear = arrays["wear"].view(np.float32) if layout.swarm_rows else np.zeros(0, np.float32)
        # By token: whether a sleep has found its group. A map without a swarm keeps no record of that.
        bits = arrays["placed"] if layout.swarm_rows else np.full(tokenizer.size, 0xFF, np.uint8)
        self.placed = np.unpackbits(bits, count=tokenizer.size).astype(np.bool_)
        self.swarm = Swarm(tokenizer, arrays) if layout.swarm_rows else None
        tables = Tables(
            cells=self.cells,
            heads=self._rows,
            token_heads=numbers[:split],
            group_heads=numbers[split:],
            longest=longest,
            unigram=unigram_of(entries, self.priors.mass),
            codes=codes.codes_of(listing, groups_of(entries)),
            vectors=self.priors.vectors,
            spelling=self.priors.spelling,
            end=tokenizer.end,
            name_bits=name_bits(tokenizer.size),
            exact_bits=layout.exact_bits,
            weights=self._weights,
            wear=self._wear,
            flock=self.swarm.flock if self.swarm else agents.NO_FLOCK,
            map_selectors=by_map,
            probe_selectors=by_probe,
        )
        self._entries: dict[object, Callable[..., float]] = {}  # by kernel
        self._adopt(Pinned(tables))

    def arrays(self) -> Arrays:
        arrays: Arrays = {"cells": self.cells, "unigram": self.unigram.entries}
        arrays["mixer"] = (self._weights * mixer.UNIT).astype(np.int16)
        if codes.saved_codes(self.tokenizer.size):
            arrays["codes"] = codes.listing_of(self.codes)
        if self.swarm:
            arrays |= self.swarm.arrays() | {"wear": self._wear, "placed": np.packbits(self.placed)}
        return arrays

    def learn(self, tokens: Tokens, start: int, lesson: Lesson, soft: Soft = NONE) -> Job:
        """Write tokens, and return a job that trains the swarm and the mixers on them.

        If the lesson is with the probe, the job gives the probabilities of the tokens that were read. It uses nothing
        that `learn` or `age` changes, so it may run on another thread, but all jobs must run in order.
        """
        soft, entries, read = soft.with_sampled(tokens), entries_for(self.unigram, tokens), lesson.read
        with self._gate.writing():
            self._wholes, tallied = tallies.NO_WHOLES, None
            if codes.saved_codes(self.tokenizer.size):
                codes.admit(self.codes, new := np.append(tokens[start:], soft.tokens), self._groups(new))
            if read:
                tallied = np.empty(blocks := _blocks(read.stop - read.start), WORKINGS), np.empty(blocks, READING)
                reading.read_heads(self.tables, self._wholes, tokens[: read.stop], read.start, _NO_HUNCHES, *tallied)
            writing.write(self.tables, tokens, start, lesson.clock, lesson.thinning, lesson.erosion, soft.places)
            if len(soft.places):
                writing.teach(self.tables, tokens, soft, lesson.clock, lesson.thinning, lesson.erosion)
                soft = soft._replace(tokens=self._groups(soft.tokens).astype(np.uint32))
        return functools.partial(self._train, tokens, entries, start, lesson, soft, tallied)

    def _train(self, tokens: Tokens, entries: U16, start: int, lesson: Lesson, soft: Soft, tallied: Any) -> F32 | None:
        probabilities, read = None, lesson.read
        with self._mixing_gate.writing():
            if read:
                some = tokens[: read.stop], entries[: read.stop], read.start
                rate = mixer.FIRST_RATE if len(self._wear) else lesson.rate
                reading.mix_heads(self.tables, self._hunches(*some), read.stop - read.start, float(rate), *tallied)
                if lesson.with_probe:
                    probabilities = self._read_probe(tallied[1], *some, lesson.rate)
                mixer.round_weights(self._weights if lesson.with_probe else self._map_weights)
            if self.swarm:
                if lesson.with_probe:
                    self.swarm.score(tokens, entries, start)
                if lesson.trial is not None:
                    self.swarm.try_candidates(tokens, entries, start, lesson.trial, lesson.clock)
                self.swarm.learn(tokens, entries, start, lesson.stride, lesson.clock, soft)
        return probabilities

    def age(self, before: int, after: int, clock: int, is_taught: bool = False) -> Job | None:
        """Sleep, if that is due as the tokens seen go from `before` to `after`. Its job is like that of `learn`."""
        if not (plan := schedule.sleep(self.layout, before, after, is_taught)):
            return None
        with self._gate.writing():
            self._adopt(sleep.sleep(self.tables, self.priors, plan, self.placed, clock))
        return functools.partial(self._relax, plan.kept) if plan.regroups else None

    def _relax(self, kept: float) -> None:
        """The swarm and the mixer have new groups to learn, and perhaps a new kind of text."""
        with self._mixing_gate.writing():
            self._wear *= np.float32(kept**2)
            if self.swarm:
                self.swarm.relax(_RELAXED)

    def probabilities(self, tokens: Tokens, start: int, use_probe: bool = True) -> F32:
        """Each token's probability, given those before it in its document."""
        with self._gate:
            if len(tokens) - start >= _BULK and not len(self._wholes):
                self._wholes = tallies.group_wholes(self.tables)
            entries = entries_for(self.unigram, tokens)
            if use_probe:
                return self._read_probe(self._read_heads(tokens, entries, start), tokens, entries, start)
            hunches = self._hunches(tokens, entries, start)
            reading.read_heads(self.tables, self._wholes, tokens, start, hunches, _or_one(None), np.empty(1, READING))
        return hunches[CHANCE, : len(tokens) - start]

    def explain(self, tokens: Tokens, use_probe: bool) -> tuple[F32, dict[str, F32]]:
        """Each token's probability, and every input's share in it: in the two choices, weighted by their surprise."""
        works = np.empty(_blocks(len(tokens)), WORKINGS)
        with self._gate:
            readings = self._read_heads(tokens, entries := entries_for(self.unigram, tokens), 0, works)
        shares = _shares(works, readings, len(tokens))
        inputs = {head.name: shares[:, head.lane] * np.array(head.choices)[:, None] for head in self.layout.heads}
        inputs |= {"unigram": shares[:, UNIGRAM_LANE]} | ({"swarm": shares[:, SWARM_LANE]} if self.swarm else {})
        if use_probe:
            self._read_probe(readings, tokens, entries, 0, works=works)
            shares = _shares(works, readings, len(tokens))
            inputs = {name: share * shares[:, MAP_LANE] for name, share in inputs.items()}
            inputs |= {name: shares[:, lane] for lane, name in enumerate(probe.INPUTS) if name}
        surprise = 1e-6 - np.log(_by_token(readings["choices"], len(tokens)).clip(max=1))
        weighted = (np.array([*inputs.values()]) * (surprise / surprise.sum(axis=0))).sum(axis=1)
        return _probabilities(readings, len(tokens)), dict(zip(inputs, weighted, strict=True))

    def explain_swarm(self, tokens: Tokens) -> tuple[list[str], F32]:
        """The swarm's programs, and by token the part that each has in what they all saved."""
        if not self.swarm:
            return [], np.empty((len(tokens), 0), np.float32)
        saved = self.swarm.savings(tokens, entries_for(self.unigram, tokens), 0).clip(0)
        return [each.program for each in self.swarm.programs()], saved / (saved.sum(axis=1, keepdims=True) + 1e-9)

    def probability(self, history: History, token: int, use_probe: bool = True) -> float:
        """One token's probability of coming next."""
        with self._gate:
            return self._visit(cursor.probability, history, use_probe, use_probe, token)

    def distribution(self, history: History, use_probe: bool = True) -> F64:
        """Every token's probability of coming next."""
        with self._gate, self._mixing_gate:
            self._visit(
                cursor.following, history, use_probe, use_probe, sums := np.empty(self.tokenizer.size), _NO_ROWS
            )
        return sums

    def likeliest(self, history: History, top: int) -> F64:
        """A row for each of the `top` likeliest tokens, of which there may be `forecast.MOST`: id and probability."""
        self.read_on(cursor.following, history, True, np.empty(self.tokenizer.size), best := np.empty((top, 2)))
        return best

    def read_on(self, kernel: Callable[..., float], history: History, *arguments: object) -> float:
        """Call a kernel that begins as `cursor.following` does. Its `arguments` must always have the same types."""
        with self._gate, self._mixing_gate:  # always in this order. All its rounds then have the same weights.
            return self._visit(kernel, history, True, *arguments)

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

    def _adopt(self, tables: Pinned[Tables]) -> None:
        """Take on new groups, and drop what was derived from the old ones."""
        self.tables: Any = tables
        self.unigram, self.codes = tables.fields.unigram, tables.fields.codes
        self._wholes = tallies.NO_WHOLES
        # By the reader that left it: a cursor, and the start of the history that it read last.
        self._idle: dict[Hashable, tuple[Pinned[probe.Probe], bytes | None]] = {}

    def _visit(self, kernel: Callable[..., float], history: History, use_probe: bool, *arguments: object) -> float:
        """With the cursor that the history's reader left. If that is on a far branch, the history gets its own."""
        reader = (history.reader or threading.get_ident()) if use_probe else _WITHOUT_PROBE
        left, start = self._idle.pop(reader, (None, None))  # which no other thread can take meanwhile
        place = left or cursor.other_cursor(self._idle)
        visit = BORROWED if not left or reader is not history.reader else PAST_START if start is history.start else OWN
        if not (read := self._entries.get(kernel)):
            read = self._entries[kernel] = entry_point(kernel, self.tables, place, b"", b"", visit, *arguments)
        result = read(self.tables, place, history.start, history.tail, visit, *arguments)
        self._idle[reader] = place, start if result == ELSEWHERE else history.start
        if result == ELSEWHERE:
            history.reader = object()
            return self._visit(kernel, history, use_probe, *arguments)
        return result

    def _hunches(self, tokens: Tokens, entries: U16, start: int) -> F32:
        """The swarm's two rows, CHANCE and SUREST, for the tokens from `start` on. They are padded to whole blocks."""
        hunches = np.ones((2, _blocks(len(tokens) - start) * LANES), np.float32)
        if self.swarm:
            self.swarm.read(tokens, entries, start, hunches)
        return hunches

    def _read_heads(
        self, tokens: Tokens, entries: U16, start: int, works: NDArray[np.void] | None = None
    ) -> NDArray[np.void]:
        readings, hunches = np.empty(_blocks(len(tokens) - start), READING), self._hunches(tokens, entries, start)
        reading.read_heads(self.tables, self._wholes, tokens, start, hunches, _or_one(works), readings)
        return readings

    def _read_probe(
        self,
        readings: NDArray[np.void],
        tokens: Tokens,
        entries: U16,
        start: int,
        rate: float = 0.0,
        works: NDArray[np.void] | None = None,
    ) -> F32:
        counted: Any = cursor.spare_probe()
        reading.read_probe(
            self.tables, counted, tokens, groups_of(entries), start, float(rate), _or_one(works), readings
        )
        cursor.SPARE_PROBES.append(counted)
        return _probabilities(readings, len(tokens) - start)

    def _groups(self, tokens: Tokens) -> U8:
        return groups_of(entries_for(self.unigram, tokens))


def _blocks(tokens: int) -> int:
    """How many blocks hold so many tokens."""
    return -(-tokens // LANES)


def _or_one(works: NDArray[np.void] | None) -> NDArray[np.void]:
    """Where nobody wants the mixer's workings, one item serves every block as scratch."""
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
