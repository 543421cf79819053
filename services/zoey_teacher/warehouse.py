"""Writing the warehouse. A record is on disk before anyone hears of it."""

import contextlib
import gzip
import hashlib
import io
import logging
import os
import threading
import zlib
from pathlib import Path
from typing import Self

import msgspec

from zoey.errors import OptionError, ZoeyError
from zoey.inputs import warehouse
from zoey.inputs.warehouse import GZIP, LABEL, Extent, Label, Reader, Record, segment_path
from zoey.store.atomic import Writer, sync_file, sync_folder
from zoey.store.permissions import OWNER_ALONE, make_private
from zoey.text.codec import TokenizerId
from zoey_teacher.notes import Note

log = logging.getLogger("zoey")

SMALLEST_CAP = 64 << 20  # an eighth of it holds the largest record
SEGMENT = 4 << 20  # bytes, after which the next begins
REMEMBERED_IDS = 100_000
_SEGMENTS_OF_IDS = 8  # read at the start, to remember their ids
_SHOWN = 1000  # characters of the latest text
_FORGETTING = ".forgetting"


class Full(ZoeyError):
    pass


class Warehouse(contextlib.ExitStack):
    """Holds the folder's lock inside `with`. Any thread may append."""

    def __init__(self, folder: Path, cap: int, segment: int = SEGMENT) -> None:
        super().__init__()
        self.folder, self._cap, self._segment, self._appending = folder, cap, segment, threading.Lock()
        self._ids: dict[str, tuple[int, bytes]] = {}  # -> its record, and a hash of that
        self.filled, self.latest = 0, ""  # the end of the records that have a text, and the start of the last one's

    def __enter__(self) -> Self:
        make_private(self.folder)
        self._labelling = self.enter_context(Writer(self.folder / LABEL, holder="teacher"))
        if not self._labelling.path.exists() and not warehouse.segments(self.folder):
            self._write_label(warehouse.new_label())
            sync_folder(self.folder.parent)
        self.label = warehouse.read_label(self.folder)
        firsts = warehouse.segments(self.folder)
        self._sizes = {first: segment_path(self.folder, first).stat().st_size for first in firsts} or {0: 0}
        reader = self._recall()
        if self._sizes[reader.segment] > reader.offset:
            log.warning("dropping a record that a crash left half written; it was never acknowledged")
        self._sizes[reader.segment] = reader.offset
        self.first, self.end, self.size = min(self._sizes), reader.number, sum(self._sizes.values())
        if firsts:
            self._write(reader.segment, b"")  # its last record may not have reached the disk before a crash
        self._intent = Note(self.folder / _FORGETTING, list[int], [])
        return self

    def _recall(self) -> Reader:
        """Remember the ids and the latest text of the newest segments. Returns a reader that stands at their end."""
        reader = Reader(self.folder, first := list(self._sizes)[-_SEGMENTS_OF_IDS:][0])
        self._ids, self.filled, self.latest = {}, first, ""
        while record := reader.read():
            self._remember(record, reader.number - 1)
        return reader

    @property
    def forgetting(self) -> list[int]:
        """The records that are to be erased, once no checkpoint holds them."""
        return self._intent.value

    def find(self, id: str, number: int | None) -> dict[int, Record]:
        """The records with an id, or the one with a number."""
        if number is not None:
            only = Reader(self.folder, number).read() if self.first <= number < self.end else None
            return {number: only} if only else {}
        found, field = {}, b'"id":' + msgspec.json.encode(id)
        for first, size in list(self._sizes.items()):
            with contextlib.suppress(FileNotFoundError), segment_path(self.folder, first).open("rb") as file:
                for number, line in enumerate(gzip.GzipFile(fileobj=io.BytesIO(file.read(size))), first):
                    if field in line and (record := msgspec.json.decode(line, type=Record)).id == id:
                        found[number] = record
        return found

    def intend_to_forget(self, numbers: list[int]) -> None:
        self._intent.write(numbers)

    def erase(self) -> None:
        """Put an empty record in the place of each that is being forgotten."""
        with self._appending:
            for number in (each for each in self.forgetting if each >= self.first):
                reader = Reader(self.folder, number)
                before, record = (reader.segment, reader.offset), reader.read()
                if record and not record.forgotten:
                    start, path = before[1] * (before[0] == reader.segment), segment_path(self.folder, reader.segment)
                    data = path.read_bytes()[: self._sizes[reader.segment]]
                    data = data[:start] + _member(Record("", record.id, forgotten=True)) + data[reader.offset :]
                    with Writer(path) as writer, writer.replacing(OWNER_ALONE) as file:
                        file.write(data)
                    self._sizes[reader.segment] = len(data)
            self.size = sum(self._sizes.values())
            self._recall()

    @property
    def extent(self) -> Extent:
        return Extent(self.label.number, self.first, self.end, self.label.tokenizer)

    def name_tokenizer(self, tokenizer: TokenizerId) -> None:
        """Say for good whose ids the records have. Until then none may have any."""
        if not self.label.tokenizer:
            self._write_label(msgspec.structs.replace(self.label, tokenizer=tokenizer))

    def append(self, record: Record, covered: int = 0, all_saved: bool = False) -> tuple[int, bool]:
        """Store a record, unless its id is known. Returns its number, and whether it was known.

        To make room, whole segments below `covered` go. Only another checkpoint raises `covered`, and that needs
        something new to learn, so the last eighth of the cap is kept for when everything else is saved.
        """
        data = _member(record)
        with self._appending:
            if known := self._ids.get(record.id):
                if known[1] != _fingerprint(record):
                    raise OptionError(f"the id {record.id!r} already names another text; give each text its own")
                return known[0], True
            room = self._cap - self._cap // 8
            while self.size + len(data) > room and len(self._sizes) > 1 and list(self._sizes)[1] <= covered:
                segment_path(self.folder, self.first).unlink(missing_ok=True)
                self.size -= self._sizes.pop(self.first)
                self.first = min(self._sizes)
            if self.size + len(data) > (self._cap if all_saved else room):
                raise Full("the warehouse is full of text that two checkpoints do not hold yet; wait, or raise its cap")
            last = max(self._sizes)
            self._write(self.end if self._sizes[last] >= self._segment else last, data)
            self._remember(record, self.end)
            self.end += 1
            return self.end - 1, False

    def _write_label(self, label: Label) -> None:
        with self._labelling.replacing(OWNER_ALONE) as file:
            file.write(msgspec.json.encode(label))
        self.label = label

    def _write(self, segment: int, data: bytes) -> None:
        """Append after the last whole record, whatever an earlier failure left behind."""
        before, path = self._sizes.get(segment, 0), segment_path(self.folder, segment)
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.truncate(before)
                file.seek(before)
                file.write(data)
                sync_file(file)
            if not before:
                sync_folder(self.folder)
        except OSError as error:
            with contextlib.suppress(OSError):
                os.truncate(path, before)
            raise Full(f"cannot write {path}: {error.strerror}") from None
        self._sizes[segment], self.size = before + len(data), self.size + len(data)

    def _remember(self, record: Record, number: int) -> None:
        if record.forgotten:
            return
        self.filled, self.latest = number + 1, record.text[:_SHOWN]
        if record.id:
            self._ids[record.id] = number, _fingerprint(record)
            if len(self._ids) > REMEMBERED_IDS:
                del self._ids[next(iter(self._ids))]


def _member(record: Record) -> bytes:
    """A record as a segment holds it: one line of JSON, in a gzip member of its own."""
    try:
        msgspec.json.decode(line := msgspec.json.encode(record), type=Record)  # or it would stop every reader
    except msgspec.ValidationError as error:
        raise OptionError(f"this record could not be read again: {error}") from None
    return zlib.compress(line + b"\n", wbits=GZIP)


def _fingerprint(record: Record) -> bytes:
    return hashlib.sha256(msgspec.json.encode(record)).digest()[:8]
