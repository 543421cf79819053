"""Sources: what one call trains on or scores, less what the model has already read."""

import itertools
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from zoey.defaults import IF_UNSURE
from zoey.errors import OptionError, whole_number
from zoey.parallel import until_failure
from zoey.store.permissions import NONE, Barriers, barriers_of
from zoey.text import given, warehouse
from zoey.text.chunks import Chunk, Cursor, batches, chunks
from zoey.text.files import Files
from zoey.text.inputs import guarding
from zoey.text.learnt.ledger import Ledger, renew
from zoey.text.learnt.plan import Plan
from zoey.text.listing import Listing
from zoey.text.windows import Window, windows

Ids: TypeAlias = NDArray[np.integer[Any]] | Sequence[int]
Inputs: TypeAlias = Files | os.PathLike[str] | Iterable[str] | Iterable[Ids]

log = logging.getLogger("zoey")


def read_chunks(inputs: Inputs, threads: int) -> Iterator[Chunk]:
    """Every token of the inputs, once."""
    if isinstance(documents := _documents_or_files(inputs), Files):
        return chunks(batches((each.parts for each in documents.all_documents()), Cursor()), threads)
    return given.tokenized(given.checked(documents), threads)


def open_source(
    inputs: Inputs, ledger: Ledger, passes: int | None, if_unsure: str, leave_out: Collection[Path]
) -> "Source":
    if passes is not None and (passes := whole_number(passes, "passes")) < 1:
        raise OptionError(f"passes must be 1 or more, not {passes}")
    if if_unsure not in IF_UNSURE:
        raise OptionError(f"--if-unsure takes stop, learn or skip, not {if_unsure!r}")
    if not isinstance(documents := _documents_or_files(inputs), Files):
        return MemorySource(documents, passes)
    if not any(map(warehouse.is_warehouse, map(Path, documents.paths))):
        return FileSource(Listing(documents, leave_out), ledger, passes, if_unsure)
    if len(documents.paths) > 1 or documents.shard[1] > 1:
        raise OptionError("a warehouse is a source of its own; learn it alone, and without --shard")
    return WarehouseSource(Path(documents.paths[0]), ledger, passes)


class Source:
    skipped = 0  # files, or a warehouse's records, that were learnt before
    is_share = False  # it has documents, though perhaps none for this shard
    barriers: Barriers = NONE
    identity = 0  # of a list of files

    def windows(self, threads: int) -> Iterable[Window]:
        return ()

    def advance(self, cursor: Cursor | None) -> bool:
        """Record that all before `cursor` is learnt; None stands for the end. Says if that alone is worth a save."""
        return False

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
        given.check_all(documents)
        self._documents = itertools.chain.from_iterable(map(given.checked, itertools.repeat(documents, passes or 1)))

    def windows(self, threads: int) -> Iterable[Window]:
        """An iterator cannot give its documents again, so if it fails, all that it has given is learnt first."""
        failures: list[BaseException] = []
        yield from windows(given.tokenized(until_failure(self._documents, failures, BaseException), threads))
        if failures:
            raise failures[0]


class FileSource(Source):
    def __init__(self, listing: Listing, ledger: Ledger, passes: int | None, if_unsure: str) -> None:
        if listing.has_pipe and (passes or 1) > 1:
            raise OptionError("a pipe can be read only once; save it to a file to make several passes")
        self._listing, self._ledger, self._plan = listing, ledger, Plan(listing, ledger, passes, if_unsure)
        self.skipped, self.barriers = len(self._plan.skipped), guarding(listing.paths)
        self.identity = listing.identity(passes)
        self._plan.announce(" (--passes 1 learns every input again)")

    def windows(self, threads: int) -> Iterable[Window]:
        yield from self._plan.windows(threads)
        files = self._listing.files
        self.is_share = files.shard[1] > 1 and files.offered > files.skipped

    def advance(self, cursor: Cursor | None) -> bool:
        return self._ledger.apply(self._plan.advance(cursor))

    def fraction(self) -> float | None:
        return self._listing.fraction

    def cut_short(self) -> bool:
        return self._listing.is_one_pipe and self._listing.files.cut_short()


class WarehouseSource(Source):
    """A warehouse in the very windows that its teacher sends."""

    def __init__(self, folder: Path, ledger: Ledger, passes: int | None) -> None:
        self._folder, self._ledger, self._id = folder, ledger, warehouse.read_id(folder)
        first, *_ = kept = warehouse.segments(folder) or [0]
        self.barriers = barriers_of([warehouse.segment_path(folder, first).resolve()])
        reader = warehouse.Reader(folder, kept[-1])
        while reader.read():
            pass
        self._starts = [Cursor(first)] * passes if passes else [ledger.place_in_warehouse(self._id, first)]
        warehouse.check_cursor(self._starts[0], first, reader.number)
        self.skipped = self._starts[0].file - first
        if self.skipped:
            log.warning("skipping %s records: already learnt (--passes 1 learns them again)", f"{self.skipped:,}")
        elif first:
            log.warning("%s has dropped its first %s records", folder, f"{first:,}")

    def windows(self, threads: int) -> Iterable[Window]:
        for start in self._starts:
            yield from iter(warehouse.replay(self._folder, start).__next__, None)

    def advance(self, cursor: Cursor | None) -> bool:
        if cursor and cursor.file >= self._ledger.warehouses.get(self._id, (0,))[0]:
            renew(self._ledger.warehouses, self._id, cursor)
        return False


def _documents_or_files(inputs: Inputs) -> Files | Iterable[Any]:
    if isinstance(inputs, os.PathLike):
        return Files(inputs)
    if not isinstance(inputs, Files):
        given.refuse_unclear(inputs)
    return inputs
