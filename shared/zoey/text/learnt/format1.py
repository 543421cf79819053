"""Finding the files that a model of format 1 has learnt, so that its ledger can take their fingerprints.

That format knew a file by a *mark*: a hash of its name, its size, 64 KiB from each end, and how it was read. It knew a
list of files by the sum of their marks.
"""

import codecs
import contextlib
from collections import Counter
from typing import NamedTuple

import numpy as np

from zoey.errors import InputError
from zoey.text import containers
from zoey.text.files import Files
from zoey.text.hashes import short_hash
from zoey.text.inputs import Input
from zoey.text.learnt.fingerprint import WORD
from zoey.text.learnt.ledger import Ledger
from zoey.text.listing import Listing

_END = 1 << 16


class Marked(NamedTuple):
    """By the numbers of a listing's files."""

    finished: set[int]
    doubtful: set[int]
    cursors: dict[int, tuple[int, int]]  # of those that were begun
    marks: dict[int, list[int]]  # to drop once the file has an entry
    current: int = 0  # the file at which several passes stopped


def find_marked(listing: Listing, ledger: Ledger, passes: int | None) -> Marked:
    result, files = Marked(set(), set(), {}, {}), listing.files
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
                set(), set(), {current: ledger.open_marks.get(key, (0, 0))}, {current: [key, list_id]}, current
            )
        if not passes:
            _recognise(marks, listing.by_age, ledger, result)
            if reached := ledger.open_list_marks.get(list_id, 0):
                result.finished.update(range(reached))
                result.marks.setdefault(reached - 1, []).append(list_id)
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
    how = field, files.lines and not files.has_records(source), codecs.lookup(files.encoding).name.removesuffix("-sig")
    return short_hash(source.relative.name, source.size, *how, data=ends)


def _distinct(marks: list[int]) -> list[int]:
    """Files that looked alike within one list had marks of their own."""
    earlier: Counter[int] = Counter()
    result = []
    for mark in marks:
        result.append(short_hash(mark, earlier[mark]) if mark and earlier[mark] else mark)
        earlier[mark] += 1
    return result
