"""A file's text in 36 bytes, whatever its name, compression, encoding or kind of record.

The text is a series of lines: a file's own lines if it is one document, and else its documents. Each line has a 64-bit
key, and a fingerprint holds their sum. So the start of a grown file has its old fingerprint, and when one line is
mended, two sums are enough to work out which.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from zoey.arrays import I64, U32, U64
from zoey.native.jit import i64, kernel, u64
from zoey.text.documents import Document
from zoey.text.hashes import text_crc

WORD, HALF = 1 << 64, 1 << 32
HEAD_LENGTH = 256  # characters of the first line
LONGEST_LINE = 1 << 16  # characters; a longer one counts as several, so that a mended word never costs a whole book
_BLOCK = 1 << 18  # characters hashed at once
_EARLY = 16  # lines among which the first sample is taken
_NO_SAMPLE = WORD - 1
_MIX = 0x9E3779B97F4A7C15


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
    ends: I64  # where each ends, counted as a Cursor counts characters
    before: int  # lines
    key: int  # the sums of those
    check: int


def check_of(keys: U64) -> U64:
    """Unrelated to the keys' sum, so that two changes cannot pass for one."""
    return (keys ^ keys >> np.uint64(29)) * np.uint64(_MIX) >> np.uint64(32)


def head_of(documents: Iterator[Document]) -> tuple[int, Iterator[Document]]:
    """The hash of a text's first line, and its documents as they were."""
    if not (first := next(documents, None)):
        return 0, documents
    parts = iter(first.parts)
    opening = next(parts, "")
    if not isinstance(first.parts, list):
        first = first._replace(parts=itertools.chain([opening], parts))
    return text_crc(opening.lstrip()[:HEAD_LENGTH].partition("\n")[0]), itertools.chain([first], documents)


class Fingerprinter:
    """Takes a file's fingerprint as its documents pass. `on_block` hears of all its lines."""

    def __init__(self, head: int, on_block: Callable[[Block], None] = lambda _: None) -> None:
        self._head, self._on_block = head, on_block
        self._waiting: list[str] = []
        self._separator = "\0"
        self._open_line = np.zeros(2, np.uint64)  # its hash so far, and its length
        self._key = self._check = self._lines = self._hashed = 0
        self._early, self._least = _NO_SAMPLE, [_NO_SAMPLE] * 2
        self.size = 0  # characters that have passed

    def watching(self, documents: Iterable[Document]) -> Iterator[Document]:
        for document in documents:
            if type(parts := document.parts) is list:  # a record, and they can be short and many
                self._waiting += parts[0], "\0"
                self.size += len(parts[0]) + 1
                if self.size - self._hashed >= _BLOCK:
                    self._hash()
                yield document
            else:
                self._separator = "\0" if document.number else "\n"
                yield document._replace(parts=(watched := self._watched(parts)))
                for _ in watched:  # what the reader passed over is part of the text too
                    pass

    def fingerprint(self) -> Fingerprint:
        self._hash()
        samples = (sample % HALF for sample in (self._early, *self._least))
        return Fingerprint(self._key, self._check, self._lines % HALF, min(self.size, HALF - 1), self._head, *samples)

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
            count = _hash_lines(codes, ord(self._separator), self._open_line, self._hashed, keys, ends)
            self._hashed += len(codes)
            if count:
                self._add(keys[:count], ends[:count])

    def _add(self, keys: U64, ends: I64) -> None:
        self._on_block(Block(keys, ends, self._lines, self._key, self._check))
        later = keys if self._lines else keys[1:]
        if len(early := later[: max(_EARLY - self._lines, 0)]):
            self._early = min(self._early, int(early.min()))
        lower = later[later < np.uint64(self._least[-1])].tolist()
        self._least = [*sorted({*self._least, *lower}), _NO_SAMPLE][:2]
        self._key, self._lines = (self._key + int(keys.sum())) % WORD, self._lines + len(keys)
        self._check = (self._check + int(check_of(keys).sum())) % HALF


def warm_up() -> None:
    """Load or compile the kernel."""
    printer = Fingerprinter(0)
    list(printer.watching([Document([""])]))
    printer.fingerprint()


@kernel
def _hash_lines(codes: U32, separator: int, open_line: U64, position: int, keys: U64, ends: I64) -> int:
    """Find the key and the end of each line that ends among these characters, and return how many do."""
    mixed, length, count = open_line[0], i64(open_line[1]), 0
    for index in range(len(codes)):
        if codes[index] != separator:
            mixed = (mixed ^ mixed >> u64(32) ^ u64(codes[index] + 1)) * u64(_MIX)
            length += 1
        if length and (codes[index] == separator or length == LONGEST_LINE):
            mixed = (mixed ^ mixed >> u64(32)) * u64(_MIX)
            keys[count], ends[count] = mixed ^ mixed >> u64(32), position + index + 1
            mixed, length, count = u64(0), 0, count + 1
    open_line[0], open_line[1] = mixed, length
    return count
