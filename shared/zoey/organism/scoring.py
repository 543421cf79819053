"""Scores of documents, one by one and together."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zoey.arrays import I64, U8
from zoey.errors import InputError
from zoey.organism.state import State
from zoey.parallel import ordered_map
from zoey.text.chunks import Chunk
from zoey.text.tokenizer import END_OF_TEXT, token_bytes
from zoey.text.windows import WINDOW, Window, windows

# Scores do not depend on the window's length, and a longer one goes over its history less often.
_LENGTH = 4 * WINDOW
_CLASSIC_LENGTH = WINDOW // 4  # a fifth of a second's work
# Losses are added as whole numbers of these parts of a nat, so a document's score is the same wherever it stands.
_NAT = 1 << 26


class Reading(NamedTuple):
    """One way to score: a model, with or without its probe."""

    state: State
    probe: bool


@dataclass(frozen=True)
class Evaluation:
    documents: int
    tokens: int  # with one end-of-text a document
    bytes: int  # of UTF-8
    perplexity: float
    bits_per_byte: float | None  # None if every document is empty


@dataclass(slots=True)  # not frozen, which would be a tenth of the time that a short document takes
class Score:
    """One document's, with the probe masked."""

    tokens: int
    perplexity: float
    bits_per_byte: float | None  # None for an empty document
    repetition: float | None = None  # if asked for: this perplexity / that with the probe
    difference: float | None = None  # if asked for: its bits a token, less another model's


def evaluate(reading: Reading, chunks: Iterable[Chunk], threads: int) -> Evaluation:
    documents = tokens = size = loss = 0
    for sums in _by_document([reading], chunks, threads):
        more_tokens, more_size, more_loss = sums.sum(axis=0).tolist()
        documents, tokens, size, loss = documents + len(sums), tokens + more_tokens, size + more_size, loss + more_loss
    if not documents:
        raise InputError("the input holds no documents; give some text to score")
    nats = loss / _NAT
    return Evaluation(documents, tokens, size, math.exp(nats / tokens), nats / math.log(2) / size if size else None)


def score(
    state: State, chunks: Iterable[Chunk], threads: int, repetition: bool, against: State | None
) -> Iterator[Score]:
    readings = [
        Reading(state, False),
        *[Reading(state, True)] * repetition,
        *([Reading(against, False)] if against else []),
    ]
    for sums in _by_document(readings, chunks, threads):
        tokens, sizes, losses = sums[:, 0], sums[:, 1].tolist(), sums[:, 2:] / _NAT
        gains = (losses[:, :1] - losses) / tokens[:, None]  # of each other reading, in nats a token
        yield from map(
            Score,
            tokens.tolist(),
            map(math.exp, (losses[:, 0] / tokens).tolist()),
            (
                bits / size if size else None
                for bits, size in zip((losses[:, 0] / math.log(2)).tolist(), sizes, strict=True)
            ),
            map(math.exp, gains[:, 1].tolist()) if repetition else itertools.repeat(None),
            (gains[:, -1] / math.log(2)).tolist() if against else itertools.repeat(None),
        )


def _by_document(readings: Sequence[Reading], chunks: Iterable[Chunk], threads: int) -> Iterator[I64]:
    """Batches of rows, one a document: its tokens, its bytes, and each reading's loss."""
    predictors = [(each.state.predictor, each.probe) for each in readings]

    def measure(window: Window) -> I64:
        """The sums of each document that ends in the window, and then of what is left."""
        tokens = window.tokens[window.start :]
        starts = np.append(0, np.flatnonzero(tokens == END_OF_TEXT) + 1)
        sums = np.zeros((len(starts), 2 + len(predictors)), np.int64)
        sums[:, 0] = np.append(starts[1:], len(tokens)) - starts
        starts = starts[: len(starts) - (starts[-1] == len(tokens))]
        sums[: len(starts), 1] = np.add.reduceat(_lengths().take(tokens), starts, dtype=np.int64)
        for column, (predictor, probe) in enumerate(predictors, 2):
            nats = np.log(predictor.probabilities(window.tokens, window.start, probe)) * -_NAT
            sums[: len(starts), column] = np.add.reduceat(np.rint(nats).astype(np.int64), starts)
        return sums

    length = _LENGTH if all(each.state.sparse for each in readings) else _CLASSIC_LENGTH
    unfinished = np.zeros(2 + len(readings), np.int64)
    for sums in ordered_map(measure, windows(chunks, length), threads):
        sums[0] += unfinished
        unfinished = sums[-1]
        yield sums[:-1]


@functools.cache
def _lengths() -> U8:
    return np.fromiter(map(len, token_bytes()), np.uint8)
