"""Scores of documents, one by one and together."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zoey.arrays import F32, F64, I64
from zoey.errors import InputError
from zoey.organism.state import State
from zoey.parallel import ordered_map
from zoey.text.chunks import Chunk, Position, chunks, passages
from zoey.text.codec import BOUNDARY
from zoey.text.repetition import COLUMNS, repetition_of, tallies
from zoey.text.windows import WINDOW, Window, windows

# Scores do not depend on the window's length. In each, the swarm and the heads push one another out of the CPU's cache,
# so a long one is quicker; but threads need several to share.
_LENGTH, _SHARED_LENGTH = 64 * WINDOW, 16 * WINDOW
_SHORT = 1 << 14  # characters in the longest text that `score_short` takes
_CLASSIC_LENGTH = WINDOW // 4  # a fifth of a second's work
# Losses are added as whole numbers of these parts of a nat, so a document's score is the same wherever it stands.
_NAT = 1 << 26
# Text that a tokenizer cannot spell becomes one token, which a model may well expect. So that such text does not pass
# for good, each of its characters costs 16 bits more.
_LOST_CHARACTER = round(16 * math.log(2) * _NAT)
_MOST_LOSS = 700 * _NAT  # for each token; with more, a perplexity would not fit a float
# A script that the tokenizer cuts into bytes has easy tokens, however strange it is to the model. So a text that costs
# more than _STRANGE bits a byte is judged as if its tokens had at least _SHORTEST bytes. English has about 2 and 4.
_STRANGE, _SHORTEST = 4, 2.5
_MOST_BITS = 1000  # since 2 ** 1024 is too large for a float
_TOKENS, _BYTES, _REPEATS, _LOSSES = 0, 1, 2, 2 + COLUMNS  # the columns of a document's sums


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
    repetition: float | None = None  # if asked for: from 1 to 100, by the share of it that repeats
    difference: float | None = None  # if asked for: its bits a token less another model's, or bits a byte

    @property
    def strangeness(self) -> float:
        """What a filter goes by: the perplexity, or more for a strange script whose tokens are easy bytes."""
        if not self.bits_per_byte or self.bits_per_byte <= _STRANGE:
            return self.perplexity
        bits = self.bits_per_byte * _SHORTEST * (1 - 1 / self.tokens)  # the end has no bytes
        return max(self.perplexity, 2 ** min(bits, _MOST_BITS))


def evaluate(reading: Reading, tokens: Iterable[Chunk], threads: int) -> Evaluation:
    documents = count = size = loss = 0
    for sums in _by_document([reading], tokens, threads):
        more_tokens, more_size, *_, more_loss = sums.sum(axis=0).tolist()
        documents, count, size, loss = documents + len(sums), count + more_tokens, size + more_size, loss + more_loss
    if not documents:
        raise InputError("the input holds no documents; give some text to score")
    nats = loss / _NAT
    return Evaluation(documents, count, size, math.exp(nats / count), nats / math.log(2) / size if size else None)


def shares_tokens(state: State, against: State | None) -> bool:
    return not against or against.tokenizer.id.matches(state.tokenizer.id)


def score(
    state: State, tokens: Iterable[Chunk], threads: int, repetition: bool, against: State | None
) -> Iterator[Score]:
    """`against` has the same tokenizer."""
    readings = [Reading(each, False) for each in (state, against) if each]
    for sums in _by_document(readings, tokens, threads, repetition):
        yield from _scores(sums, repetition, sums[:, _TOKENS] if against else None)


def is_short(state: State, inputs: object) -> bool:
    """Whether the inputs are one text that `score_short` can take, which spares it the work of streaming."""
    text = inputs[0] if type(inputs) is list and len(inputs) == 1 else None
    return type(text) is str and len(text) <= _SHORT and state.tokenizer.unknown is None and bool(state.sparse)


def score_short(state: State, text: str) -> Score:
    tokens = state.tokenizer.encode_pieces(text + BOUNDARY)
    nats = int(np.add.reduce(_losses(state.predictor.probabilities(tokens, 0, False)))) / _NAT
    size = len(state.tokenizer.as_read(text, False).encode(errors="surrogatepass"))
    return Score(len(tokens), math.exp(nats / len(tokens)), nats / math.log(2) / size if size else None)


def score_texts(
    state: State, documents: Iterable[Iterable[str]], threads: int, repetition: bool, against: State | None
) -> Iterator[Score]:
    """Under another tokenizer, `against` is compared by the byte."""
    if not against or shares_tokens(state, against):
        yield from score(state, _tokenized(state, documents, threads), threads, repetition, against)
        return
    copies = [
        _Copy(each) for each in itertools.tee(part for parts in documents for part in itertools.chain(parts, [None]))
    ]
    sides = {
        side: _by_document(
            [Reading(each, False)], _tokenized(each, copies[side], threads), threads, repetition and not side
        )
        for side, each in enumerate([state, against])
    }
    ours = theirs = np.empty((0, _LOSSES + 1), np.int64)
    while sides:
        side = min(sides, key=lambda side: copies[side].taken)  # so that little text waits for the one behind
        if (sums := next(sides[side], None)) is None:
            del sides[side]
            continue
        ours, theirs = (ours, np.vstack([theirs, sums])) if side else (np.vstack([ours, sums]), theirs)
        done = min(len(ours), len(theirs))
        yield from _scores(np.hstack([ours[:done], theirs[:done, _LOSSES:]]), repetition, ours[:done, _BYTES].clip(1))
        ours, theirs = ours[done:], theirs[done:]


class _Copy:
    """Documents, from their parts with a None after each document's."""

    def __init__(self, parts: Iterator[str | None]) -> None:
        self._parts, self.taken = parts, 0

    def __iter__(self) -> Iterator[Iterator[str]]:
        return map(self._document, self._parts)

    def _document(self, part: str | None) -> Iterator[str]:
        self.taken += 1
        while part is not None:
            self.taken += len(part)
            yield part
            part = next(self._parts)


def _tokenized(state: State, documents: Iterable[Iterable[str]], threads: int) -> Iterator[Chunk]:
    return chunks(passages(documents, Position(), state.tokenizer), state.tokenizer, threads)


def _losses(probabilities: F32 | F64) -> I64:
    return np.rint(np.log(probabilities) * -_NAT).astype(np.int64)


def _scores(sums: I64, repetition: bool, compared_by: I64 | None) -> Iterator[Score]:
    """The last loss may be another model's. Its difference is then divided by `compared_by`."""
    tokens, sizes, losses = sums[:, _TOKENS], sums[:, _BYTES].tolist(), sums[:, _LOSSES:] / _NAT
    own, nothing = losses[:, 0], itertools.repeat(None)
    return map(
        Score,
        tokens.tolist(),
        map(math.exp, (own / tokens).tolist()),
        (bits / size if size else None for bits, size in zip((own / math.log(2)).tolist(), sizes, strict=True)),
        repetition_of(sums[:, _REPEATS:_LOSSES]).tolist() if repetition else nothing,
        nothing if compared_by is None else ((own - losses[:, -1]) / compared_by / math.log(2)).tolist(),
        strict=False,
    )


def _by_document(
    readings: Sequence[Reading], source: Iterable[Chunk], threads: int, repetition: bool = False
) -> Iterator[I64]:
    """Batches of rows, one a document: its tokens, its bytes, its repeats if asked for, and each reading's loss."""
    predictors, tokenizer = [(each.state.predictor, each.probe) for each in readings], readings[0].state.tokenizer
    # Of the documents that have no row yet, of which the last is still growing.
    sizes, lost = deque([0]), deque([0])

    def sized(chunk: Chunk) -> Chunk:
        more = chunk.sizes(tokenizer)
        for counts, (first, *others) in ((sizes, more), (lost, chunk.lost(tokenizer) or [0] * len(more))):
            counts[-1] += first
            counts.extend(others)
        return chunk

    def measure(window: Window) -> I64:
        """The sums of each document that ends in the window, and then of what is left."""
        tokens = window.tokens[window.start :]
        starts = np.append(0, np.flatnonzero(tokens == tokenizer.end) + 1)
        sums = np.zeros((len(starts), _LOSSES + len(predictors)), np.int64)
        sums[:, _TOKENS] = np.append(starts[1:], len(tokens)) - starts
        starts = starts[: len(starts) - (starts[-1] == len(tokens))]
        if repetition:
            sums[: len(starts), _REPEATS:_LOSSES] = np.add.reduceat(
                tallies(tokenizer, window.tokens, window.start), starts
            )
        for column, (predictor, probe) in enumerate(predictors, _LOSSES):
            losses = _losses(predictor.probabilities(window.tokens, window.start, probe))
            sums[: len(starts), column] = np.add.reduceat(losses, starts)
        return sums

    is_sparse = all(each.state.sparse for each in readings)
    length = _CLASSIC_LENGTH if not is_sparse else _LENGTH if threads == 1 else _SHARED_LENGTH
    unfinished = np.zeros(_LOSSES + len(readings), np.int64)
    for sums in ordered_map(measure, windows(map(sized, source), tokenizer.end, length), threads):
        sums[0] += unfinished
        done, unfinished = sums[:-1], sums[-1]
        done[:, _BYTES] = [sizes.popleft() for _ in range(len(done))]
        if any(characters := [lost.popleft() for _ in range(len(done))]):
            charged = done[:, _LOSSES:] + np.array(characters)[:, None] * _LOST_CHARACTER
            done[:, _LOSSES:] = np.minimum(charged, done[:, _TOKENS, None] * _MOST_LOSS)
        yield done
