"""Held-out perplexity."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from zoey.arrays import U8
from zoey.errors import InputError
from zoey.parallel import ordered_map
from zoey.state import State
from zoey.text.tokenizer import END_OF_TEXT, token_bytes
from zoey.text.windows import WINDOW, Chunk, Window, windows

# Scores do not depend on the window's length, and a longer one goes over its history less often.
_LENGTH = 4 * WINDOW
_CLASSIC_LENGTH = WINDOW // 4  # a fifth of a second's work


@dataclass(frozen=True)
class Evaluation:
    documents: int
    tokens: int  # with one end-of-text a document
    bytes: int  # of UTF-8
    perplexity: float
    bits_per_byte: float | None  # None if every document is empty


def evaluate(state: State, chunks: Iterable[Chunk], probe: bool, threads: int) -> Evaluation:
    predictor, length = state.predictor, _LENGTH if state.sparse else _CLASSIC_LENGTH

    def measure(window: Window) -> tuple[int, int, int, float]:
        tokens = window.tokens[window.start :]
        nats = -np.log(predictor.probabilities(window.tokens, window.start, probe)).sum(dtype=np.float64)
        return int((tokens == END_OF_TEXT).sum()), len(tokens), int(_lengths().take(tokens).sum()), float(nats)

    documents, tokens, size, nats = 0, 0, 0, 0.0
    for part in ordered_map(measure, windows(chunks, length), threads):
        documents, tokens, size, nats = documents + part[0], tokens + part[1], size + part[2], nats + part[3]
    if not documents:
        raise InputError("the input holds no documents; give some text to score")
    return Evaluation(documents, tokens, size, math.exp(nats / tokens), nats / math.log(2) / size if size else None)


@functools.cache
def _lengths() -> U8:
    return np.fromiter(map(len, token_bytes()), np.uint8)
