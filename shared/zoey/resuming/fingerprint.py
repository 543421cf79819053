"""A file's text in 36 bytes, whatever its name, compression, encoding or kind of record.

The text is a series of lines: a file's own lines if it is one document, and else its documents. Each line has a 64-bit
key, and a fingerprint holds their sum. So the start of a grown file has its old fingerprint, and when one line is
mended, two sums are enough to work out which.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from zoey.arrays import I64, U32, U64
from zoey.hashes import text_crc
from zoey.inputs.documents import Document
from zoey.native.jit import i64, inline, jitable, kernel, u64

WORD, HALF = 1 << 64, 1 << 32  # at which sums of 64 and of 32 bits wrap around
HEAD_LENGTH = 256  # characters of the first line
LONGEST_LINE = 1 << 16  # characters; a longer one counts as several, so that a mended word never costs a whole book
_BLOCK = 1 << 18  # characters hashed at once
_EARLY_LINES = 16  # lines among which the first sample is taken
_NO_SAMPLE = WORD - 1
_MIX = 0x9E3779B97F4A7C15
# What the kernel carries from one block to the next: the line that is still open, and a fingerprint's fields.
_OPEN_HASH, _OPEN_LENGTH, _KEY, _CHECK, _LINES, _EARLY, _LEAST, _SECOND = range(8)
_FIRST_SUMS = np.array([0] * _EARLY + [_NO_SAMPLE] * 3, np.uint64)


class Fingerprint(NamedTuple):
    key: int  # the sum of its lines' keys; the other fields have 32 bits
    check: int  # the sum of their `check_of`
    lines: int  # that are not empty
    size: int  # characters, up to the most that fit
    head: int  # of its first line
    # Three lines, chosen by their keys, most of which an edited text still has. Logs often share their very first.
    early: int
    least: int
    second: int

    @property
    def samples(self) -> set[int]:
        return {self.early, self.least, self.second} - {_NO_SAMPLE % HALF}


class Block(NamedTuple):
    """Some consecutive lines."""

    keys: U64
    ends: I64  # where each ends, counted as a Position counts characters
    before: int  # lines
    key: int  # the sums of those
    check: int


@jitable
def check_of(keys: Any) -> Any:
    """Unrelated to the keys' sum, so that two changes cannot pass for one."""
    return (keys ^ keys >> np.uint64(29)) * np.uint64(_MIX) >> np.uint64(32)


def head_of(documents: Iterator[Document]) -> tuple[int, Iterator[Document]]:
    """The hash of a text's first line, and its documents as they were."""
    if not (first := next(documents, None)):
        return 0, documents
    parts = iter(first.parts)
    opening = next(parts, "")
    if not isinstance(first.parts, list):
        first = replace(first, parts=itertools.chain([opening], parts))
    return text_crc(opening.lstrip()[:HEAD_LENGTH].partition("\n")[0]), itertools.chain([first], documents)


class Fingerprinter:
    """Takes a file's fingerprint as its documents pass. `on_block` hears of all its lines."""

    def __init__(self, head: int, on_block: Callable[[Block], None] | None = None) -> None:
        self._head, self._on_block = head, on_block
        self._waiting: list[str] = []
        self._separator = "\0"
        self._sums = _FIRST_SUMS.copy()
        self._hashed = 0  # characters
        self.size = 0  # characters that have passed

    def watching(self, documents: Iterable[Document]) -> Iterator[Document]:
        for document in documents:
            if type(parts := document.parts) is list:  # a record or a line, and they can be short and many
                self._waiting += parts[0], "\0"
                self.size += len(parts[0]) + 1
                if self.size - self._hashed >= _BLOCK:
                    self._hash()
                yield document
            else:
                self._separator = "\0" if document.number else "\n"
                yield replace(document, parts=(watched := self._watched(parts)))
                for _ in watched:  # what the reader passed over is part of the text too
                    pass

    def fingerprint(self) -> Fingerprint:
        self._hash()
        _, _, key, *rest = self._sums.tolist()
        check, lines, *samples = (each % HALF for each in rest)
        return Fingerprint(key, check, lines, min(self.size, HALF - 1), self._head, *samples)

    def _watched(self, parts: Iterable[str]) -> Iterator[str]:
        for part in parts:
            self._waiting.append(part)
            self.size += len(part)
            if self.size - self._hashed >= _BLOCK:
                self._hash()
            yield part
        self._waiting.append(self._separator)
        self.size += 1

    def _hash(self) -> None:
        waiting, self._waiting = "".join(self._waiting), []
        for start in range(0, len(waiting), 2 * _BLOCK):
            codes = np.frombuffer(waiting[start : start + 2 * _BLOCK].encode("utf-32-le", "surrogatepass"), np.uint32)
            keys, ends = np.empty(len(codes) // 2 + 2, np.uint64), np.empty(len(codes) // 2 + 2, np.int64)
            before = self._sums[[_LINES, _KEY, _CHECK]].tolist() if self._on_block else []
            count = _hash_lines(codes, ord(self._separator), self._sums, self._hashed, keys, ends)
            self._hashed += len(codes)
            if count and self._on_block:
                self._on_block(Block(keys[:count], ends[:count], *before))


def warm_up() -> None:
    """Load or compile the kernel."""
    printer = Fingerprinter(0)
    list(printer.watching([Document([""])]))
    printer.fingerprint()


@kernel
def _hash_lines(codes: U32, separator: int, sums: U64, position: int, keys: U64, ends: I64) -> int:
    """Find the key and the end of each line that ends among these characters, and return how many do."""
    mixed, length, count = sums[_OPEN_HASH], i64(sums[_OPEN_LENGTH]), 0
    for index in range(len(codes)):
        if codes[index] != separator:
            mixed = (mixed ^ mixed >> u64(32) ^ u64(codes[index] + 1)) * u64(_MIX)
            length += 1
        if length and (codes[index] == separator or length == LONGEST_LINE):
            mixed = (mixed ^ mixed >> u64(32)) * u64(_MIX)
            keys[count], ends[count] = mixed ^ mixed >> u64(32), position + index + 1
            _add_line(sums, keys[count])
            mixed, length, count = u64(0), 0, count + 1
    sums[_OPEN_HASH], sums[_OPEN_LENGTH] = mixed, length
    return count


@inline
def _add_line(sums: U64, key: int) -> None:
    if sums[_LINES]:  # the first line is never a sample
        if sums[_LINES] < _EARLY_LINES:
            sums[_EARLY] = min(sums[_EARLY], key)
        if key != sums[_LEAST]:
            sums[_SECOND] = min(sums[_SECOND], max(sums[_LEAST], key))
            sums[_LEAST] = min(sums[_LEAST], key)
    sums[_KEY] += key
    sums[_CHECK] += check_of(key)
    sums[_LINES] += u64(1)
