"""Finding the files that a model of format 1 has learnt, so that its ledger can take their fingerprints.

That format knew a file by a *mark*: a hash of its name, its size, 64 KiB from each end, and how it was read. It knew a
list of files by the sum of their marks.
"""

import codecs
import contextlib
import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from zoey.errors import InputError
from zoey.text import containers
from zoey.text.files import Files, plain_name
from zoey.text.hashes import short_hash
from zoey.text.inputs import Input
from zoey.text.learnt.fingerprint import WORD
from zoey.text.learnt.ledger import Ledger
from zoey.text.listing import Listing

_END = 1 << 16
_TAIL = 1 << 22  # bytes at the end of a file in which an earlier end is looked for
_TRIES = 20_000  # earlier ends, among all the files, which takes about two seconds


class Marked(NamedTuple):
    """By the numbers of a listing's files."""

    finished: set[int]
    doubtful: set[int]
    cursors: dict[int, tuple[int, int]]  # of those that were begun
    marks: dict[int, list[int]]  # to drop once the file has an entry
    shorter: dict[int, Input]  # those that have grown, as they were
    current: int = 0  # the file at which several passes stopped


def find_marked(listing: Listing, ledger: Ledger, passes: int | None) -> Marked:
    result, files = Marked(set(), set(), {}, {}, {}), listing.files
    if not (ledger.marks or ledger.list_marks or ledger.open_marks or ledger.marks_overflowed):
        return result
    for field in [None, "text"] if files.field in (None, "text") else [files.field]:
        marks = _distinct([_mark(files, field, source) for source in listing.paths])
        if files.shard[1] > 1:
            marks = [mark and short_hash(mark, files.shard) for mark in marks]
        list_id = short_hash(sum(marks) % WORD, passes)
        if files.shard[1] > 1 and (list_id in ledger.open_list_marks or ledger.open_marks.keys() & marks):
            raise InputError("this shard was begun by Zoey 0.1.0, which dealt documents otherwise; train all anew")
        if passes and (current := ledger.open_list_marks.get(list_id)) is not None:
            key = short_hash(list_id, current)
            return Marked(
                set(), set(), {current: ledger.open_marks.get(key, (0, 0))}, {current: [key, list_id]}, {}, current
            )
        if not passes:
            _recognise(marks, listing.by_age, ledger, result)
            if reached := ledger.open_list_marks.get(list_id, 0):
                result.finished.update(range(reached))
                result.marks.setdefault(reached - 1, []).append(list_id)
    new = [n for n in listing.by_age if n not in result.finished and listing.places[n] not in ledger.places]
    for number in new if ledger.marks and not passes else ():
        for size, mark in _earlier_marks(files, listing.paths[number], _TRIES // len(new)):
            if mark in ledger.marks:
                result.shorter[number] = _cut_at(listing.paths[number], size)
                result.marks[number].append(mark)
                break
    return result._replace(doubtful=result.doubtful - result.finished)


def _recognise(marks: list[int], by_age: list[int], ledger: Ledger, result: Marked) -> None:
    for number in by_age:
        result.marks.setdefault(number, []).append(mark := marks[number])
        if mark in ledger.marks:
            result.finished.add(number)
        elif mark in ledger.open_marks:
            result.cursors[number] = ledger.open_marks[mark]
        elif ledger.marks_overflowed and ledger.overflow and mark in ledger.overflow.filter:
            result.doubtful.add(number)
    for order in (sorted(by_age), by_age):  # a list to which files were added later, or after the others
        sums = np.array([marks[number] for number in order], np.uint64).cumsum().tolist()
        for count, mark in enumerate(sums, 1):
            if mark in ledger.list_marks:
                result.finished.update(order[:count])
                result.marks.setdefault(max(order[:count]), []).append(mark)


def _mark(files: Files, field: str | None, source: Input) -> int:
    """A pipe's is 0."""
    if source.size is None:
        return 0
    with containers.reading(source), source.open() as file:
        ends = file.read(_END)
        if source.size > _END:
            with contextlib.suppress(ValueError):  # a download that is one stream cannot seek
                file.seek(source.size - _END)
                ends += file.read(_END)
    return _hash(files, field, source, source.size, ends)


def _hash(files: Files, field: str | None, source: Input, size: int, ends: bytes) -> int:
    how = field, files.lines and not files.has_records(source), codecs.lookup(files.encoding).name.removesuffix("-sig")
    return short_hash(source.relative.name, size, *how, data=ends)


def _earlier_marks(files: Files, source: Input, tries: int) -> Iterator[tuple[int, int]]:
    """The sizes and marks that a file had if it has since gained lines, the latest first."""
    if source.remote or not source.size or plain_name(source.relative) != source.relative:
        return
    with containers.reading(source), source.open() as file:
        start = file.read(_END)
        offset = file.seek(max(source.size - _TAIL - _END, 0))
        tail = file.read(source.size - offset)
    # A last line may or may not have had its newline.
    ends = [end for newline in re.finditer(rb"\r?\n", tail) for end in newline.span() if end >= min(offset, _END)]
    for end in ends[::-1][:tries]:
        size = offset + end
        mark = _hash(files, files.field, source, size, start[:size] + (tail[end - _END : end] if size > _END else b""))
        yield size, short_hash(mark, files.shard) if files.shard[1] > 1 else mark


def _cut_at(source: Input, size: int) -> Input:
    return source._replace(open=lambda: io.BufferedReader(_Start(source.open(), size)), size=0)


class _Start(io.RawIOBase):
    """A file's first bytes."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._left = file, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        part = self._file.read(min(len(buffer), self._left))
        buffer[: len(part)], self._left = part, self._left - len(part)
        return len(part)

    def close(self) -> None:
        self._file.close()
        super().close()


def _distinct(marks: list[int]) -> list[int]:
    """Files that looked alike within one list had marks of their own."""
    earlier: Counter[int] = Counter()
    result = []
    for mark in marks:
        result.append(short_hash(mark, earlier[mark]) if mark and earlier[mark] else mark)
        earlier[mark] += 1
    return result
