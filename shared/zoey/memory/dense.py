"""The dense map, schema 4: every association of nine heads, piled on 1000 integers."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from zoey.arrays import I32, I64, Tokens, Trits, read_only
from zoey.config import Heads
from zoey.errors import OptionError
from zoey.memory import ngrams
from zoey.memory.items import item_vectors, surface_vector
from zoey.memory.recency import recency
from zoey.native.jit import kernel
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
from zoey.vsa import DIMENSIONS, bind_add, bundle, encode_role, unbind_add

SCHEMA = 4
CLAMP = 32767
FADE_ABOVE = 16384
FADE_DIVISOR = 128
GATE_DIVISOR = 32
_MOST_WEIGHT = 1 << 30  # more could overflow 32 bits before the clamp


class Head(NamedTuple):
    role: int
    distances: tuple[int, ...]  # of the tokens in its key
    spelt: bool = False  # its key is of their surfaces


HEADS = {
    "k1": Head(0, (1,)),
    "k2": Head(1, (2, 1)),
    "k3": Head(2, (3, 2, 1)),
    "skip4": Head(3, (5, 1)),
    "skip8": Head(4, (9, 1)),
    "skip16": Head(5, (17, 1)),
    "surface": Head(6, (1,), spelt=True),
    "surface2": Head(7, (2, 1), spelt=True),
    "unigram": Head(8, ()),
}
FARTHEST = max(distance for head in HEADS.values() for distance in head.distances)
ATTENDED = ("k3", "k2", "k1", "skip4", "skip8", "skip16")


class DenseMap:
    """Reads take `tokens` and `last`, and give `(last, 1000)`: one vector after each of the longest beginnings.

    >>> from zoey.vsa import dot, encode_token
    >>> memory, (key, value) = DenseMap(), encode_token([1, 2])
    >>> memory.write(key, value)
    >>> bool((memory.read(key) == value).all())
    True
    """

    def __init__(self, heads: Heads | None = None, acc: ArrayLike = 0, tokenizer: Tokenizer = GPT2) -> None:
        self.heads, self.tokenizer = heads or Heads(), tokenizer
        self.acc: I32 = np.array(np.broadcast_to(acc, DIMENSIONS), np.int32)

    def write(self, keys: Trits, values: Trits, weights: ArrayLike = 1) -> None:
        """`acc += weight * centered(bind_add(key, value))` for each pair, then clamp."""
        bound = bind_add(keys, values).reshape(-1, DIMENSIONS)
        rows = np.arange(len(bound))
        self._add(np.zeros(DIMENSIONS, np.uint8), bound, rows[:, None][:, :0], bound, rows, weights)
        self._clamp()

    def read(self, keys: Trits) -> Trits:
        """`unbind_add(gated_majority(acc), key)`."""
        return unbind_add(self.gated_majority(), keys)

    def gated_majority(self) -> Trits:
        """Each dimension's sign, or the neutral trit where it is weaker than a 32nd of the peak."""
        strength = np.abs(self.acc)
        return (1 + np.sign(self.acc) * (strength * GATE_DIVISOR >= strength.max())).astype(np.uint8)

    def ingest(self, tokens: ArrayLike, start: int = 0) -> None:
        """Write every token from `start` on under each head that reaches it, then fade once."""
        tokens, items = self.tokenizer.checked(tokens), item_vectors(self.tokenizer)
        start = min(max(start, 0), len(tokens))
        for name in self.active():
            count = min(getattr(self.heads, name), len(tokens) - start)
            values = tokens[len(tokens) - count :]
            if name == "unigram":  # one key, so equal tokens make one write
                values, repeats = np.unique(values, return_counts=True)
                self._add(_role(name), items, np.empty((len(values), 0), np.int64), items, values, repeats)
            else:
                table, rows = _key_parts(self.tokenizer, name, tokens, len(tokens) - 1, count)
                self._add(_role(name), table, rows, items, values, recency(count))
        strength = np.abs(self.acc)
        self.acc -= np.sign(self.acc) * (strength // FADE_DIVISOR) * (strength > FADE_ABOVE)
        self._clamp()

    def write_edge(self, tokens: ArrayLike, soft_target: Trits) -> None:
        """Write the teacher's soft target as what follows `tokens`: the newest pair of every head, with no fade."""
        if names := self.active():
            keys = np.concatenate([self.key(name, tokens) for name in names])
            self.write(keys, soft_target, [1 if name == "unigram" else recency(1)[0] for name in names])

    def key(self, head: str, tokens: ArrayLike, last: int = 1) -> Trits:
        """A head's role, trit-added to its context."""
        tokens = ngrams.tail(self.tokenizer.checked(tokens), last, FARTHEST)
        table, rows = _key_parts(self.tokenizer, head, tokens, len(tokens), last)
        return functools.reduce(bind_add, table[rows.T], np.broadcast_to(_role(head), (last, DIMENSIONS)))

    def recall(self, head: str, tokens: ArrayLike, last: int = 1) -> Trits:
        """What one head expects next."""
        return self.read(self.key(head, tokens, last))

    def attend(self, tokens: ArrayLike, last: int = 1) -> Trits:
        """`map_attend`: the bundle of k3, k2, k1 and the skips."""
        reads = [self.recall(name, tokens, last) for name in ATTENDED if getattr(self.heads, name)]
        return bundle(reads or np.empty((0, last, DIMENSIONS), np.uint8))

    def residual(self, tokens: ArrayLike, last: int = 1, probe: bool = True) -> Trits:
        """`map_residual`: the bundle of `attend`, the in-window probe and the unigram."""
        parts = [self.attend(tokens, last)]
        if probe:
            parts.append(ngrams.next_token_probe(tokens, last, self.tokenizer))
        if self.heads.unigram:
            parts.append(self.recall("unigram", tokens, last))
        return bundle(parts)

    def active(self) -> list[str]:
        return [name for name in HEADS if getattr(self.heads, name)]

    def _add(self, role: Trits, keys: Trits, rows: I64, values: Trits, which: ArrayLike, weights: ArrayLike) -> None:
        """Write `bind_add(role, *keys[rows[n]], values[which[n]])` for each n."""
        each = np.broadcast_to(weights, len(rows)).astype(np.int32, casting="same_kind")
        if np.abs(each).sum() > _MOST_WEIGHT:
            raise OptionError(f"the weights of one write may add up to {_MOST_WEIGHT:,}")
        rows, which, scratch = np.ascontiguousarray(rows), np.asarray(which, np.int64), np.empty(DIMENSIONS, np.uint8)
        _superpose(role, read_only(keys), read_only(values), rows, which, each, scratch, self.acc)

    def _clamp(self) -> None:
        self.acc.clip(-CLAMP, CLAMP, out=self.acc)


@functools.cache
def _role(head: str) -> Trits:
    return encode_role(HEADS[head].role)


def _key_parts(tokenizer: Tokenizer, head: str, tokens: Tokens, final: int, count: int) -> tuple[Trits, I64]:
    """A table of vectors, and the rows of it that make the key of each of `count` positions up to `final`."""
    distances = np.array(HEADS[head].distances, np.int64)
    ids = np.empty((count, len(distances)), np.int64)
    _contexts(tokens, tokenizer.end, final + 1 - count, distances, ids)
    if not HEADS[head].spelt:
        return item_vectors(tokenizer), ids
    distinct, rows = np.unique(ids, return_inverse=True)
    table = np.array([surface_vector(tokenizer.token_bytes[token]) for token in distinct.tolist()], np.uint8)
    return table.reshape(-1, DIMENSIONS), rows.reshape(ids.shape)


@kernel
def _contexts(tokens: Tokens, end_of_text: int, first: int, distances: I64, ids: I64) -> None:
    """The token at each distance before each position. End-of-text pads the start of a document."""
    for row in range(len(ids)):
        for column in range(len(distances)):
            token = end_of_text
            for back in range(first + row - 1, first + row - 1 - distances[column], -1):
                token = tokens[back] if back >= 0 else end_of_text
                if token == end_of_text:
                    break
            ids[row, column] = token


@kernel
def _superpose(
    role: Trits, keys: Trits, values: Trits, rows: I64, which: I64, weights: I32, bound: Trits, acc: I32
) -> None:
    for pair in range(len(rows)):
        value, weight = values[which[pair]], weights[pair]
        for i in range(DIMENSIONS):
            bound[i] = bind_add(role[i], value[i])
        for row in rows[pair]:
            key = keys[row]
            for i in range(DIMENSIONS):
                bound[i] = bind_add(bound[i], key[i])
        for i in range(DIMENSIONS):
            acc[i] += weight if bound[i] == 2 else -weight if bound[i] == 0 else 0
