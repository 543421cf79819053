"""Sources: what one call trains on or scores, less what the model has already read."""

import itertools
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoey.defaults import IF_UNSURE
from zoey.errors import InputError, OptionError, whole_number
from zoey.inputs import given, warehouse
from zoey.inputs.files import Files
from zoey.inputs.listing import Listing
from zoey.inputs.paths import guarding
from zoey.parallel import until_failure
from zoey.resuming import replay
from zoey.resuming.ledger import NO_CHANGE, Change, Ledger
from zoey.resuming.resumer import Resumer
from zoey.store.permissions import NONE, Barriers, barriers_of
from zoey.text.chunks import Chunk, Position, chunks, passages
from zoey.text.codec import Tokenizer
from zoey.text.windows import Window, windows

type Ids = NDArray[np.integer[Any]] | Sequence[int]
type Inputs = Files | os.PathLike[str] | Iterable[str] | Iterable[Ids]

log = logging.getLogger("zoey")


def read_chunks(inputs: Inputs, tokenizer: Tokenizer, threads: int) -> Iterator[Chunk]:
    """Every token of the inputs, once."""
    if isinstance(documents := _documents_or_files(inputs), Files):
        return chunks(passages(read_texts(documents, tokenizer), Position(), tokenizer), tokenizer, threads)
    return given.tokenized(given.checked(documents, tokenizer), tokenizer, threads)


def read_texts(inputs: Inputs, tokenizer: Tokenizer) -> Iterator[Iterable[str]]:
    """Every document of the inputs, in parts."""
    if isinstance(documents := _documents_or_files(inputs), Files):
        yield from (each.parts for each in documents.all_documents())
        return
    for document in given.checked(documents, tokenizer):
        if not isinstance(document, str):
            raise InputError("a classifier takes no ids, and nor do two models with different tokenizers; give text")
        yield [document]


def check_if_unsure(choice: str) -> None:
    if choice not in IF_UNSURE:
        raise OptionError(f"--if-unsure takes stop, learn or skip, not {choice!r}")


def open_source(
    inputs: Inputs,
    ledger: Ledger,
    tokenizer: Tokenizer,
    passes: int | None,
    if_unsure: str,
    leave_out: Collection[Path],
) -> Source:
    passes = _checked(passes, if_unsure)
    if not isinstance(documents := _documents_or_files(inputs), Files):
        return MemorySource(documents, tokenizer, passes)
    if not any(map(warehouse.is_warehouse, map(Path, documents.paths))):
        return open_files(documents, ledger, tokenizer, passes, if_unsure, leave_out)
    if len(documents.paths) > 1 or max(documents.shard[1], documents.file_shard[1]) > 1:
        raise OptionError("a warehouse is a source of its own; learn it alone, and without --shard")
    return WarehouseSource(Path(documents.paths[0]), ledger, tokenizer, passes)


def open_files(
    files: Files, ledger: Ledger, tokenizer: Tokenizer, passes: int | None, if_unsure: str, leave_out: Collection[Path]
) -> FileSource:
    return FileSource(Listing(files, leave_out), ledger, tokenizer, _checked(passes, if_unsure), if_unsure)


def _checked(passes: int | None, if_unsure: str) -> int | None:
    if passes is not None and (passes := whole_number(passes, "passes")) < 1:
        raise OptionError(f"passes must be 1 or more, not {passes}")
    check_if_unsure(if_unsure)
    return passes


class Source:
    skipped = 0  # files, or a warehouse's records, that were learnt before
    is_share = False  # it has documents, though perhaps none for this shard
    barriers: Barriers = NONE
    identity = 0  # of a list of files

    def windows(self, threads: int) -> Iterable[Window]:
        return ()

    def advance(self, position: Position | None) -> Change:
        """What the ledger must be told once all before `position` is learnt. None stands for the end."""
        return NO_CHANGE

    def fraction(self) -> float | None:
        """How much has been read, if that is known."""
        return None

    def cut_short(self) -> bool:
        """If what has been read could not be read again, end after it, and say so."""
        return False


class MemorySource(Source):
    """Strings or sequences of ids. They leave no trace in the ledger."""

    def __init__(self, documents: Iterable[str] | Iterable[Ids], tokenizer: Tokenizer, passes: int | None) -> None:
        if isinstance(documents, Iterator) and (passes or 1) > 1:
            raise OptionError("an iterator can be read only once; pass a list to make several passes")
        given.check_all(documents, tokenizer)
        self._tokenizer = tokenizer
        self._documents = itertools.chain.from_iterable(given.checked(documents, tokenizer) for _ in range(passes or 1))

    def windows(self, threads: int) -> Iterable[Window]:
        """An iterator cannot give its documents again, so if it fails, all that it has given is learnt first."""
        failures: list[BaseException] = []
        documents = until_failure(self._documents, failures, BaseException)
        yield from windows(given.tokenized(documents, self._tokenizer, threads), self._tokenizer.end)
        if failures:
            raise failures[0]


class FileSource(Source):
    def __init__(
        self, listing: Listing, ledger: Ledger, tokenizer: Tokenizer, passes: int | None, if_unsure: str
    ) -> None:
        if listing.has_pipe and (passes or 1) > 1:
            raise OptionError("a pipe can be read only once; save it to a file to make several passes")
        self._listing, self._resumer = listing, Resumer(listing, ledger, tokenizer, passes, if_unsure)
        self.skipped, self.barriers = len(self._resumer.skipped), guarding(listing.paths)
        self.identity = listing.identity(passes)
        self._resumer.announce(" (--passes 1 learns every input again)")

    def windows(self, threads: int) -> Iterable[Window]:
        yield from self._resumer.windows(threads)
        self._note_share()

    def documents(self) -> Iterator[tuple[list[str], Position | None]]:
        """Instead of windows: batches of whole documents, each with where the source goes on."""
        yield from self._resumer.documents()
        self._note_share()

    def _note_share(self) -> None:
        files = self._listing.files
        self.is_share = files.file_shard[1] > 1 or (files.shard[1] > 1 and files.offered > files.skipped)

    def advance(self, position: Position | None) -> Change:
        return self._resumer.advance(position)

    def fraction(self) -> float | None:
        return self._listing.fraction

    def cut_short(self) -> bool:
        return self._listing.is_one_pipe and self._listing.files.cut_short()


class WarehouseSource(Source):
    """A warehouse in the very windows that its teacher sends."""

    def __init__(self, folder: Path, ledger: Ledger, tokenizer: Tokenizer, passes: int | None) -> None:
        self._folder, self._tokenizer, label = folder, tokenizer, warehouse.read_label(folder)
        first, *_ = kept = warehouse.segments(folder) or [0]
        self.barriers = barriers_of([warehouse.segment_path(folder, first).resolve()])
        reader = warehouse.Reader(folder, kept[-1])
        while reader.read():
            pass
        self._extent = warehouse.Extent(label.number, first, reader.number, label.tokenizer)
        self._starts = [replay.start_in(self._extent, ledger, tokenizer, from_first=bool(passes))] * (passes or 1)
        self.skipped = self._starts[0].file - first
        if self.skipped:
            log.warning("skipping %s records: already learnt (--passes 1 learns them again)", f"{self.skipped:,}")
        elif first:
            log.warning("%s has dropped its first %s records", folder, f"{first:,}")

    def windows(self, threads: int) -> Iterable[Window]:
        for start in self._starts:
            yield from iter(warehouse.replay(self._folder, start, self._tokenizer).__next__, None)

    def advance(self, position: Position | None) -> Change:
        return replay.progress(self._extent, position)


def _documents_or_files(inputs: Inputs) -> Files | Iterable[Any]:
    if isinstance(inputs, os.PathLike):
        return Files(inputs)
    if isinstance(inputs, Files) and inputs.labels:
        raise OptionError("a label is for a classifier, and this model predicts text; leave it out, or start a new one")
    if not isinstance(inputs, Files):
        given.refuse_unclear(inputs)
    return inputs
