"""Finding the files that a model of format 1 has learnt, so that its ledger can take their fingerprints.

That format knew a file by a *signature*: a hash of its name, its size, 64 KiB from each end, and how it was read.
It knew a list of files by the sum of their signatures.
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
from zoey.hashes import short_hash
from zoey.inputs import containers
from zoey.inputs.compression import plain_name
from zoey.inputs.files import Files
from zoey.inputs.listing import Listing
from zoey.inputs.paths import Input
from zoey.resuming.fingerprint import WORD
from zoey.resuming.ledger import Ledger

_END = 1 << 16  # bytes from each end of a file in its signature
_TAIL = 1 << 22  # bytes at the end of a file in which an earlier end is looked for
_RECORDS = re.compile(r".\.(jsonl|ndjson|json|parquet)(\.(\d+|txt))?$", re.IGNORECASE)  # the names that it knew
_TRIES = 20_000  # earlier ends, among all the files, which takes about two seconds


class Format1Files(NamedTuple):
    """By the numbers of a listing's files."""

    finished: set[int]
    doubtful: set[int]
    positions: dict[int, tuple[int, int]]  # of those that were begun
    signatures: dict[int, list[int]]  # to drop once the file has an entry
    shorter: dict[int, Input]  # those that have grown, as they were
    current: int = 0  # the file at which several passes stopped


def find_format1(listing: Listing, ledger: Ledger, passes: int | None) -> Format1Files:
    result, files = Format1Files(set(), set(), {}, {}, {}), listing.files
    if not (ledger.signatures or ledger.list_signatures or ledger.open_signatures or ledger.signatures_overflowed):
        return result
    for field in [None, "text"] if _field(files) in (None, "text") else [_field(files)]:
        signatures = _distinct([_signature(files, field, source) for source in listing.paths])
        if files.shard[1] > 1:
            signatures = [signature and short_hash(signature, files.shard) for signature in signatures]
        list_id = short_hash(sum(signatures) % WORD, passes)
        if files.shard[1] > 1 and (
            list_id in ledger.open_list_signatures or ledger.open_signatures.keys() & signatures
        ):
            raise InputError("this shard was begun by Zoey 0.1.0, which dealt documents otherwise; train all anew")
        if passes and (current := ledger.open_list_signatures.get(list_id)) is not None:
            key = short_hash(list_id, current)
            return Format1Files(
                set(), set(), {current: ledger.open_signatures.get(key, (0, 0))}, {current: [key, list_id]}, {}, current
            )
        if not passes:
            _recognise(signatures, listing.by_age, ledger, result)
            if reached := ledger.open_list_signatures.get(list_id, 0):
                result.finished.update(range(reached))
                result.signatures.setdefault(reached - 1, []).append(list_id)
    new = [n for n in listing.by_age if n not in result.finished and listing.places[n] not in ledger.places]
    for number in new if ledger.signatures and not passes else ():
        for size, signature in _earlier_signatures(files, listing.paths[number], _TRIES // len(new)):
            if signature in ledger.signatures:
                result.shorter[number] = _cut_at(listing.paths[number], size)
                result.signatures[number].append(signature)
                break
    return result._replace(doubtful=result.doubtful - result.finished)


def _recognise(signatures: list[int], by_age: list[int], ledger: Ledger, result: Format1Files) -> None:
    for number in by_age:
        result.signatures.setdefault(number, []).append(signature := signatures[number])
        if signature in ledger.signatures:
            result.finished.add(number)
        elif signature in ledger.open_signatures:
            result.positions[number] = ledger.open_signatures[signature]
        elif ledger.signatures_overflowed and ledger.overflow and signature in ledger.overflow.filter:
            result.doubtful.add(number)
    for order in (sorted(by_age), by_age):  # a list to which files were added later, or after the others
        sums = np.array([signatures[number] for number in order], np.uint64).cumsum().tolist()
        for count, signature in enumerate(sums, 1):
            if signature in ledger.list_signatures:
                result.finished.update(order[:count])
                result.signatures.setdefault(max(order[:count]), []).append(signature)


def _field(files: Files) -> str | None:
    """Of several, format 1 took the last."""
    return files.fields[-1] if files.fields else None


def _signature(files: Files, field: str | None, source: Input) -> int:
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
    has_records = files.fields or _RECORDS.search(plain_name(source.relative).name)
    how = field, files.cut == "lines" and not has_records, codecs.lookup(files.encoding).name.removesuffix("-sig")
    return short_hash(source.relative.name, size, *how, data=ends)


def _earlier_signatures(files: Files, source: Input, tries: int) -> Iterator[tuple[int, int]]:
    """The sizes and signatures that a file had if it has since gained lines, the latest first."""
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
        signature = _hash(
            files, _field(files), source, size, start[:size] + (tail[end - _END : end] if size > _END else b"")
        )
        yield size, short_hash(signature, files.shard) if files.shard[1] > 1 else signature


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


def _distinct(signatures: list[int]) -> list[int]:
    """Files that looked alike within one list had signatures of their own."""
    earlier: Counter[int] = Counter()
    result = []
    for signature in signatures:
        result.append(short_hash(signature, earlier[signature]) if signature and earlier[signature] else signature)
        earlier[signature] += 1
    return result
