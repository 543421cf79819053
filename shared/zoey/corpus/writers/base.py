"""What the writers of all formats share."""

import abc
import contextlib
import io
import pickle
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from zoey.errors import InputError
from zoey.inputs import records
from zoey.inputs.compression import Compression
from zoey.inputs.documents import Document, Reader

_BUFFER = 1 << 16  # bytes that are compressed at once
_BATCH = 1 << 21  # characters of records that wait in memory
_MOST_COLUMNS = 1 << 14

Rows = list[dict[str, Any]]
Kind = type | Mapping[str, type]  # of an added field: a plain value, or a list of objects with these fields


class Form(NamedTuple):
    """What an output is to be."""

    format: str
    compression: Compression | None
    sources: frozenset[str]  # its inputs' formats
    is_shared: bool  # by several inputs
    path: Path | None  # if it is a file


class Writer(abc.ABC):
    """`added` has the new fields and their types. `first` is the reader whose header or schema the output takes."""

    can_detach = False  # forks can each write a part of the output, as spreading.py has them do

    def __init__(self, file: BinaryIO, form: Form, added: Mapping[str, Kind], first: Reader) -> None:
        self.file, self.form, self.added, self.first = file, form, added, first
        self.closing = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with self.closing:
            self.compress()
            self.begin()
            self.closing = self.closing.pop_all()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self.closing:
            if not failure:
                self.end()

    def compress(self) -> None:
        if self.form.compression:
            self.file = self.closing.enter_context(io.BufferedWriter(self.form.compression.writing(self.file), _BUFFER))

    def begin(self) -> None:  # noqa: B027
        """Write what stands before the first document."""

    @abc.abstractmethod
    def write(self, document: Document, values: Sequence[object]) -> None:
        """With the values of the added fields."""

    def write_bad(self, document: Document) -> None:
        """A bad record has no fields to convert, so it becomes a record about itself."""
        text = "".join(document.reader.as_it_came(document)).rstrip("\r\n")
        fields = {"file": document.reader.file, "line": document.number, "record": text}
        self.write(Document([""], _Described(document.reader.file), document.number, fields), [document.bad])

    def end(self) -> None:  # noqa: B027
        """Write what stands after the last."""

    def detach(self) -> None:
        """In a fork: from now on, keep what is written for `detached` to give."""
        self._left = getattr(self, "_left", self.file)  # kept, or it would be flushed and closed
        self.file = io.BytesIO()

    def detached(self) -> Any:
        assert isinstance(self.file, io.BytesIO)
        return self.file.getvalue()

    def attach(self, output: Any) -> None:
        """Write what a fork's `detached` gave."""
        self.file.write(output)

    def refuse_clash(self, names: Collection[str], place: str) -> None:
        if clash := self.added.keys() & names:
            raise InputError(f"{place} already has a field {min(clash)!r}; name the new ones apart with --prefix")


class _Described(Reader):
    """Stands for the reader of a record that no file holds."""

    def __init__(self, file: str) -> None:
        self.file, self.format = file, ""


class SpoolingWriter(Writer):
    """A table's columns are known only after its last record, so until then the records wait on disk."""

    def begin(self) -> None:
        folder = self.form.path and self.form.path.parent
        self._spool = self.closing.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._names: dict[str, None] = {}
        self._rows, self._size, self._count = Rows(), 0, 0

    def write(self, document: Document, values: Sequence[object]) -> None:
        record = records.as_json(document.reader.record(document))
        if not record.keys() <= self._names.keys():
            self.refuse_clash(record, document.place)
            self._names |= dict.fromkeys(record)
            if len(self._names) > _MOST_COLUMNS:
                raise InputError(f"{document.place} makes over {_MOST_COLUMNS:,} columns; use --output-format jsonl")
        self._rows.append(record | dict(zip(self.added, values, strict=True)))
        self._size += len(document.raw if type(document.raw) is str else str(record)) + 64 * len(self._names)
        if self._size > _BATCH:
            self._spill()

    @property
    def names(self) -> list[str]:
        return [*(self._names or self.first.names), *self.added]

    def batches(self) -> Iterator[Rows]:
        self._spill()
        self._spool.seek(0)
        return (pickle.load(self._spool) for _ in range(self._count))

    def _spill(self) -> None:
        if self._rows:
            pickle.dump(self._rows, self._spool)
            self._rows, self._size, self._count = [], 0, self._count + 1


def encoded(text: str) -> bytes:
    """UTF-8 cannot hold a lone surrogate, so that stays the escape that it was."""
    return text.encode(errors="backslashreplace")


def verbatim(text: str) -> bytes:
    """A bad record's own bytes, with those that did not decode."""
    return text.encode(errors="surrogateescape")
