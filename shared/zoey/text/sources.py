"""Sources: what one call trains on or scores, less what the model has already read."""

import itertools
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from zoey.arrays import Tokens
from zoey.errors import InputError, OptionError
from zoey.text import warehouse
from zoey.text.chunks import Chunk, Cursor, batches, chunks
from zoey.text.files import Files
from zoey.text.ledger import Ledger, renew
from zoey.text.listing import Listing
from zoey.text.plan import Plan
from zoey.text.tokenizer import END_OF_TEXT, PIECE, as_tokens
from zoey.text.windows import Window, windows

Ids: TypeAlias = NDArray[np.integer[Any]] | Sequence[int]
Inputs: TypeAlias = Files | os.PathLike[str] | Iterable[str] | Iterable[Ids]

log = logging.getLogger("zoey")


def read_chunks(inputs: Inputs, threads: int) -> Iterator[Chunk]:
    """Every token of the inputs, once."""
    if not isinstance(given := _documents_or_files(inputs), Files):
        return _in_memory(given, threads)
    listing = Listing(given)
    return listing.chunks(range(len(listing.paths)), (), {}, threads)


def open_source(inputs: Inputs, ledger: Ledger, passes: int | None, leave_out: Collection[Path]) -> "Source":
    if passes is not None and passes < 1:
        raise OptionError(f"passes must be 1 or more, not {passes}")
    if not isinstance(given := _documents_or_files(inputs), Files):
        return MemorySource(given, passes)
    if not any(map(warehouse.is_warehouse, map(Path, given.paths))):
        return FileSource(Listing(given, leave_out), ledger, passes)
    if len(given.paths) > 1 or given.shard[1] > 1:
        raise OptionError("a warehouse is a source of its own; learn it alone, and without --shard")
    return WarehouseSource(Path(given.paths[0]), ledger, passes)


class Source:
    skipped = 0  # files, or a warehouse's records, that were learnt before

    def windows(self, threads: int) -> Iterable[Window]:
        return ()

    def advance(self, cursor: Cursor | None) -> None:
        """Record that all before `cursor` is learnt; None stands for the end."""

    def fraction(self) -> float | None:
        """How much has been read, if that is known."""
        return None

    def cut_short(self) -> bool:
        """If what has been read could not be read again, end after it, and say so."""
        return False


class MemorySource(Source):
    """Strings or sequences of ids. They leave no trace in the ledger."""

    def __init__(self, documents: Iterable[str] | Iterable[Ids], passes: int | None) -> None:
        if isinstance(documents, Iterator) and (passes or 1) > 1:
            raise OptionError("an iterator can be read only once; pass a list to make several passes")
        self._documents = itertools.chain.from_iterable(itertools.repeat(documents, passes or 1))

    def windows(self, threads: int) -> Iterable[Window]:
        return windows(_in_memory(self._documents, threads))


class FileSource(Source):
    def __init__(self, listing: Listing, ledger: Ledger, passes: int | None) -> None:
        if None in listing.marks and (passes or 1) > 1:
            raise OptionError("a pipe can be read only once; save it to a file to make several passes")
        self._listing, self._plan = listing, Plan(ledger, listing.marks, listing.by_age, passes)
        self._ledger, self.skipped = ledger, len(self._plan.skipped)
        listing.announce(self._plan.skipped, " (--passes 1 learns every input again)")
        if self._plan.resumed:
            log.info("resuming in %s", listing.paths[self._plan.current % len(listing.paths)])

    def windows(self, threads: int) -> Iterable[Window]:
        plan = self._plan
        return windows(self._listing.chunks(range(plan.current, plan.end), plan.skipped, plan.places, threads))

    def advance(self, cursor: Cursor | None) -> None:
        self._plan.advance(cursor)
        shard = (*self._listing.files.shard, self._listing.whole_mark)
        if shard[1] > 1 and shard not in self._ledger.shards:
            self._ledger.shards.append(shard)

    def fraction(self) -> float | None:
        return self._listing.fraction

    def cut_short(self) -> bool:
        return self._listing.marks == [None] and self._listing.files.cut_short()


class WarehouseSource(Source):
    """A warehouse in the very windows that its teacher sends."""

    def __init__(self, folder: Path, ledger: Ledger, passes: int | None) -> None:
        self._folder, self._ledger, self._id = folder, ledger, warehouse.read_id(folder)
        first, *_ = kept = warehouse.segments(folder) or [0]
        reader = warehouse.Reader(folder, kept[-1])
        while reader.read():
            pass
        resumed = Cursor(*ledger.warehouses.get(self._id, (first,)))
        self._starts = [Cursor(first)] * passes if passes else [resumed]
        warehouse.check_cursor(self._starts[0], first, reader.number)
        self.skipped = self._starts[0].file - first
        if self.skipped:
            log.warning("skipping %s records: already learnt (--passes 1 learns them again)", f"{self.skipped:,}")
        elif first:
            log.warning("%s has dropped its first %s records", folder, f"{first:,}")

    def windows(self, threads: int) -> Iterable[Window]:
        for start in self._starts:
            yield from iter(warehouse.replay(self._folder, start).__next__, None)

    def advance(self, cursor: Cursor | None) -> None:
        if cursor and cursor.file >= self._ledger.warehouses.get(self._id, (0,))[0]:
            renew(self._ledger.warehouses, self._id, cursor)


def _documents_or_files(inputs: Inputs) -> Files | Iterable[Any]:
    if isinstance(inputs, str | bytes):
        raise InputError("a lone string could be a path or a document; pass zoey.Files(path) or [text]")
    if isinstance(inputs, Mapping):
        raise InputError("a mapping is not a list of documents; pass its texts")
    return Files(inputs) if isinstance(inputs, os.PathLike) else inputs


def _in_memory(documents: Iterable[Any], threads: int) -> Iterator[Chunk]:
    for is_text, run in itertools.groupby(documents, lambda document: isinstance(document, str)):
        if is_text:
            yield from chunks(batches(([text] for text in run), Cursor()), threads)
        else:
            yield from (Chunk(Cursor(), tokens) for ids in run for tokens in _checked(ids))


def _checked(document: Ids) -> Iterator[Tokens]:
    if isinstance(document, os.PathLike):
        raise InputError("a list of paths is not a list of documents; pass zoey.Files(*paths)")
    ids = as_tokens(document)
    for start in range(0, len(ids), PIECE):
        yield ids[start : start + PIECE]
    if not ids.size or ids[-1] != END_OF_TEXT:
        yield np.array([END_OF_TEXT], np.uint16)
