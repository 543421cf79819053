"""Sources: what one call trains on or scores, as chunks of tokens, less what the model has already read."""

import itertools
import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from zoey.arrays import Tokens
from zoey.errors import InputError, OptionError
from zoey.text.files import Files, short_hash
from zoey.text.ledger import Ledger, renew
from zoey.text.tokenizer import END_OF_TEXT, PIECE, as_tokens
from zoey.text.windows import Chunk, Cursor, batches, chunks

Ids: TypeAlias = NDArray[np.integer[Any]] | Sequence[int]
Inputs: TypeAlias = Files | os.PathLike[str] | Iterable[str] | Iterable[Ids]

log = logging.getLogger("zoey")
_NAMES_SHOWN = 3


def open_source(
    inputs: Inputs, ledger: Ledger | None = None, passes: int | None = None, leave_out: Collection[Path] = ()
) -> "Source":
    if passes is not None and passes < 1:
        raise OptionError(f"passes must be 1 or more, not {passes}")
    if isinstance(inputs, str | bytes):
        raise InputError("a lone string could be a path or a document; pass zoey.Files(path) or [text]")
    if isinstance(inputs, os.PathLike):
        inputs = Files(inputs)
    if isinstance(inputs, Files):
        return FileSource(inputs, ledger or Ledger(0), passes, leave_out)
    return Source(inputs, passes)


class Source:
    """Documents in memory, all of them strings or all sequences of ids. They leave no trace in the ledger."""

    skipped = 0

    def __init__(self, documents: Iterable[str] | Iterable[Ids], passes: int | None) -> None:
        if isinstance(documents, Iterator) and (passes or 1) > 1:
            raise OptionError("an iterator can be read only once; pass a list to make several passes")
        self._documents: Iterator[Any] = itertools.chain.from_iterable(itertools.repeat(documents, passes or 1))

    def chunks(self, threads: int) -> Iterator[Chunk]:
        for is_text, run in itertools.groupby(self._documents, lambda document: isinstance(document, str)):
            if is_text:
                yield from chunks(batches(([text] for text in run), Cursor()), threads)
            else:
                yield from (Chunk(Cursor(), tokens) for ids in run for tokens in _checked(ids))

    def advance(self, cursor: Cursor | None) -> None:
        """Record that all before `cursor` is learnt; None stands for the end."""

    def fraction(self) -> float | None:
        """How much has been read, if that is known."""
        return None


def _checked(document: Ids) -> Iterator[Tokens]:
    if isinstance(document, os.PathLike):
        raise InputError("a list of paths is not a list of documents; pass zoey.Files(*paths)")
    ids = as_tokens(document)
    for start in range(0, len(ids), PIECE):
        yield ids[start : start + PIECE]
    if not ids.size or ids[-1] != END_OF_TEXT:
        yield np.array([END_OF_TEXT], np.uint16)


class FileSource(Source):
    """A sorted list of files, `passes` times over. Files are numbered on through the passes."""

    def __init__(self, files: Files, ledger: Ledger, passes: int | None, leave_out: Collection[Path]) -> None:
        self._files, self._ledger, self._passes = files, ledger, passes
        self._paths = files.listing(leave_out)
        self._marks = _distinct([files.mark(path) for path in self._paths])
        self._known = [mark for mark in self._marks if mark is not None]
        self._resumable = len(self._known) == len(self._paths)
        if not self._resumable and (passes or 1) > 1:
            raise OptionError("a pipe can be read only once; save it to a file to make several passes")
        self._id = short_hash(_list_mark(self._known), passes)
        self._stats = {n: path.stat() for n, path in enumerate(self._paths) if self._marks[n] is not None}

        self._end = len(self._paths) * (passes or 1)
        self._current = ledger.open_lists.get(self._id, 0) if self._resumable else 0
        self._seen = set() if passes else self._recognise()
        self._read = self._current, 0  # the file in hand, and its bytes read
        self._sizes = np.cumsum([0, *(self._stats[n].st_size * (n not in self._seen) for n in self._stats)])
        self.skipped = len(self._seen)
        self._announce()

    def chunks(self, threads: int) -> Iterator[Chunk]:
        return chunks(self._batches(self._current, dict(self._ledger.open_files)), threads)

    def advance(self, cursor: Cursor | None) -> None:
        ledger, reached = self._ledger, self._end if cursor is None else cursor.file
        for number in range(self._current, reached):
            if (mark := self._marks[number % len(self._marks)]) is not None and number not in self._seen:
                ledger.open_files.pop(self._key(number), None)
                ledger.open_files.pop(mark, None)
                renew(ledger.files, mark, None)
        self._current = reached
        if cursor is not None and self._marks[reached % len(self._marks)] is not None:
            renew(ledger.open_files, self._key(reached), (cursor.character, cursor.tokens))
        if self._resumable and cursor is not None:
            renew(ledger.open_lists, self._id, reached)
        elif self._resumable:
            ledger.open_lists.pop(self._id, None)
            renew(ledger.lists, _list_mark(self._known), None)
            ledger.pinned = set()

    def fraction(self) -> float | None:
        if not self._resumable or not self._sizes[-1]:
            return None
        passes, file = divmod(self._read[0], len(self._paths))
        return float((passes + (self._sizes[file] + self._read[1]) / self._sizes[-1]) / (self._passes or 1))

    def _batches(self, first: int, places: dict[int, tuple[int, int]]) -> Iterator[tuple[Cursor, str]]:
        for number in range(first, self._end):
            if number not in self._seen:

                def on_position(position: int, number: int = number) -> None:
                    self._read = number, position

                file = number % len(self._paths)
                documents = self._files.documents(self._paths[file], file, on_position)
                yield from batches(documents, Cursor(number, *places.get(self._key(number), (0, 0))))

    def _key(self, number: int) -> int:
        """A file's place outlives its list, so adding a file does not restart it. A pass's place does not."""
        return short_hash(self._id, number) if self._passes else self._marks[number] or 0

    def _recognise(self) -> set[int]:
        """The numbers of the files that are finished, by their own marks or as a list that has since grown."""
        seen = {number for number in self._stats if self._marks[number] in self._ledger.files}
        self._ledger.pinned = {self._marks[number] or 0 for number in seen}
        by_age = sorted(self._stats, key=lambda number: self._stats[number].st_mtime_ns)
        for order in (list(self._stats), by_age):
            sums = np.array([self._marks[number] for number in order], np.uint64).cumsum().tolist()
            count = max((n for n, mark in enumerate(sums, 1) if mark in self._ledger.lists), default=0)
            seen.update(order[:count])
            self._ledger.pinned.update(sums[count - 1 : count])
        return seen

    def _announce(self) -> None:
        if self._seen:
            names = ", ".join(str(self._paths[number]) for number in sorted(self._seen)[:_NAMES_SHOWN])
            more = f" and {len(self._seen) - _NAMES_SHOWN:,} more" if len(self._seen) > _NAMES_SHOWN else ""
            log.warning("skipping %s%s: already learnt (--passes 1 learns every input again)", names, more)
        if self._id in self._ledger.open_lists:
            log.info("resuming in %s", self._paths[self._current % len(self._paths)])


def _distinct(marks: list[int | None]) -> list[int | None]:
    """Files that look alike within one list are still different files."""
    earlier: Counter[int | None] = Counter()
    result = []
    for mark in marks:
        result.append(short_hash(mark, earlier[mark]) if mark is not None and earlier[mark] else mark)
        earlier[mark] += 1
    return result


def _list_mark(marks: list[int]) -> int:
    """A sum, so that the mark of any first part of a list, in any order, is cheap to find."""
    return sum(marks) % (1 << 64)
