"""Parquet and Arrow, a bounded number of values at a time. A row's `raw` is its batch and its place there."""

import abc
import contextlib
import functools
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

lazy import pyarrow
lazy import pyarrow.ipc
lazy import pyarrow.parquet

from zoey.errors import InputError, brief, needs
from zoey.inputs import records
from zoey.inputs.containers import UNDECODABLE, BadFile, Content
from zoey.inputs.documents import Document, Reader, Task
from zoey.inputs.fields import REPLY_FIELDS, SYSTEM, TEXT_FIELDS, advice, matching, value_of
from zoey.inputs.formats import TITLES
from zoey.inputs.readers.implied import Implied
from zoey.inputs.records import BadRecord

_MOST_ROWS, _BYTES = 2048, 1 << 20  # of a batch
_CODECS = {"lz4": b"\0\x04\x22\x4d\x18", "zstd": b"\0\x28\xb5\x2f\xfd"}
_SAMPLE = 16  # rows in which text is looked for, for advice

Row = dict[str, Any] | BadRecord


class ColumnReader(Reader, abc.ABC):
    """What the two share: a schema, and batches of some of its columns."""

    schema: Any

    def __init__(self, content: Content, format: str, task: Task) -> None:
        super().__init__(content, format, task)
        try:
            import pyarrow  # noqa: F401
        except ImportError:
            raise InputError(needs(f"{self.file} is {TITLES[format]}, which", "pyarrow")) from None
        with self._explained():
            self._open()
            self._needed = self._find_needed()
            self._implied = Implied(self.schema, content.source.relative.parent if task.leaves_folder else PurePath())
            self.schema = self._implied.schema
            self.names = self.schema.names
        self._batch, self._rows = None, iter(enumerate(list[Row]()))  # that `record` has come to
        self._row: tuple[int, Row] = -1, {}
        self._values: dict[str, tuple[Any, list[Row]]] = {}  # by name: the batch that `value` has come to, and its rows

    @abc.abstractmethod
    def _open(self) -> None:
        """Set `schema`."""

    @abc.abstractmethod
    def _batches(self, columns: list[str] | None) -> Iterator[Any]:
        """With at least those columns."""

    def read(self) -> Iterator[Document]:
        return itertools.chain.from_iterable(map(self.read_block, self._blocks))

    def blocks(self) -> Iterator[tuple[int, Any]]:
        return self._blocks

    @functools.cached_property
    def _blocks(self) -> Iterator[tuple[int, Any]]:
        """Each batch, with the number of its first row."""
        number, is_whole = 1, self.task.keeping != "text"
        with self._explained():
            for batch in map(self._implied.added_to, self._batches(None)) if is_whole else self._batches(self._needed):
                yield number, batch
                number += len(batch)

    def read_block(self, block: tuple[int, Any]) -> Iterator[Document]:
        (first, batch), dealer, text_of = block, self.dealer, self.fields.text_of
        with self._explained():
            for index, row in enumerate(self._converted(batch.select(self._needed), decoding=True)):
                try:
                    if isinstance(row, BadRecord):
                        raise row
                    text = text_of(row)
                except BadRecord as error:
                    if dealer.takes(""):
                        yield from self.bad(error, first + index, (batch, index))
                else:
                    if dealer.takes(text):
                        yield Document([text], self, first + index, row, (batch, index), dealer.shard)

    def record(self, document: Document) -> dict[str, Any]:
        """Documents are asked for in their order."""
        batch, index = document.raw
        if batch is not self._batch:
            self._batch, self._rows, self._row = batch, enumerate(self._converted(batch, decoding=False)), (-1, {})
        with self._explained():
            while self._row[0] < index:
                self._row = next(self._rows)
        if isinstance(row := self._row[1], BadRecord):
            raise row
        return row | (document.fields or {})

    def value(self, document: Document, name: str) -> Any:
        batch, index = document.raw
        if name not in self._values or self._values[name][0] is not batch:
            columns = _columns_of(name, batch.schema.names)
            with self._explained():
                rows = [*self._converted(batch.select(columns), decoding=True)] if columns else [{}] * len(batch)
            self._values[name] = batch, rows
        if isinstance(row := self._values[name][1][index], BadRecord):
            raise row
        return value_of(row, name)

    def raw_with(self, document: Document, path: records.Path, text: str) -> Any:
        if len(path) > 1:
            raise BadRecord("its text lies within a column; give it a column of its own")
        return document.raw

    def as_it_came(self, document: Document) -> Iterable[str]:
        try:
            return [records.to_json(self.record(document))]
        except BadRecord:
            return [records.to_json({"file": self.file, "row": document.number, "reason": document.bad})]

    def _seekable(self) -> Any:
        """Their index is at the end, so a pipe or a compressed file is first copied."""
        content = self.content
        with contextlib.suppress(OSError, ValueError):  # a download that is one stream says so only when tried
            if not content.compression and content.source.size is not None:
                content.file.seek(1)
                return content.file
        copy = self.task.closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(content.stream, copy)
        return copy

    def _find_needed(self) -> list[str]:
        names, needed = self.schema.names, list[str]()
        for field in self.task.fields or TEXT_FIELDS:
            found = _columns_of(field, names)
            if any(names.count(name) > 1 for name in found):
                raise BadFile(f"{self.file} has two columns named {found[0]!r}; keep one")
            if self.task.fields and not found:
                raise self._lacking(field)
            needed += found
        if not self.task.fields and not matching(needed, "text"):
            replies = {field.partition(".")[0] for field in REPLY_FIELDS}
            needed += [each.name for each in self.schema if each.name in replies and "finish_reason" in str(each.type)]
        if names and not needed:
            raise self._lacking("text")
        has_chats = not self.task.fields and [name.casefold() for name in needed] != ["text"]
        return list(dict.fromkeys([*needed, *(matching(names, SYSTEM) if has_chats else ())]))

    def _lacking(self, field: str) -> BadFile:
        batches = itertools.islice(self._batches(None), 1)
        rows = (row for batch in batches for row in self._converted(batch[:_SAMPLE], decoding=True))
        fix = advice([row for row in rows if isinstance(row, dict)]).partition(", or read the file")[0]
        return BadFile(f"{self.file} has no column {field!r}; {fix}")

    def _converted(self, batch: Any, decoding: bool) -> Iterator[Row]:
        """Rows as Python's objects. With `decoding`, bytes are text. A batch with a bad row is halved to find it."""
        cause = records.too_large(f"{records.MOST_VALUES:,} names and values")
        if sum(map(_values, batch.columns)) <= records.MOST_VALUES:
            try:
                columns = [_plain(column).to_pylist() for column in batch.columns]
                for number, field in enumerate(batch.schema):
                    if decoding and _holds(field.type, "binary"):
                        columns[number] = _decoded(columns[number], self.content.encoding)
            except UnicodeError:
                cause = BadRecord(UNDECODABLE)
            except pyarrow.ArrowNotImplementedError as error:
                raise BadFile(f"{self.file} has a type that cannot be converted ({brief(error)})") from None
            else:
                names = batch.schema.names
                yield from (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
                return
        if len(batch) == 1:
            yield cause
        else:
            yield from self._converted(batch[: len(batch) // 2], decoding)
            yield from self._converted(batch[len(batch) // 2 :], decoding)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except pyarrow.ArrowNotImplementedError as error:
            raise BadFile(f"{self.file} uses what this pyarrow cannot read ({brief(error)}); upgrade it") from None
        except (pyarrow.ArrowException, OSError) as error:
            if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
                raise
            title = TITLES[self.format]
            raise BadFile(
                f"{self.file} is {title} that is cut off or damaged ({brief(error)}); copy it again"
            ) from None


class ParquetReader(ColumnReader):
    has_blocks = True  # an Arrow file's batches are slices, each of which would be pickled with its whole

    def _open(self) -> None:
        # Without a buffer, each column of a row group would be read whole.
        opened = functools.partial(pyarrow.parquet.ParquetFile, self._seekable(), buffer_size=1 << 20, pre_buffer=False)
        self.parquet = opened()
        self._old_times = [each.path.partition(".")[0] for each in self.parquet.schema if each.physical_type == "INT96"]
        if self._old_times and self.task.keeping != "text":
            coarse = opened(coerce_int96_timestamp_unit="us")
            self.parquet = self.parquet if self._fits_nanoseconds(coarse) else coarse
        self.schema, metadata = self.parquet.schema_arrow, self.parquet.metadata
        if self.content.source.relative.name.endswith("_metadata"):
            raise BadFile(f"{self.file} only describes the Parquet files beside it; name their folder")
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        self._rows_at_once = min(_BYTES * metadata.num_rows // (size + 1) + 1, _MOST_ROWS)

    def _fits_nanoseconds(self, coarse: Any) -> bool:
        """pyarrow reads Spark's old timestamps as nanoseconds, so a date such as 9999-12-31 would wrap around."""
        try:
            for batch in coarse.iter_batches(columns=self._old_times):
                for name, column in zip(batch.schema.names, batch.columns, strict=True):
                    column.cast(self.parquet.schema_arrow.field(name).type)
        except pyarrow.ArrowInvalid:
            return False
        return True

    def options(self) -> dict[str, Any]:
        """Those with which pyarrow writes such a file: its codec, and Spark's old timestamps if it has them."""
        metadata = self.parquet.metadata
        codec = metadata.row_group(0).column(0).compression if metadata.num_row_groups else "SNAPPY"
        return {
            "compression": "NONE" if codec == "UNCOMPRESSED" else codec,
            "use_deprecated_int96_timestamps": bool(self._old_times),
        }

    def _batches(self, columns: list[str] | None) -> Iterator[Any]:
        done, size = 0, self.content.source.size or 0
        for group in range(self.parquet.num_row_groups):  # across groups, pyarrow keeps what it has read
            for batch in self.parquet.iter_batches(self._rows_at_once, [group], columns, use_threads=False):
                done += len(batch)
                self.content.on_position(size * done // self.parquet.metadata.num_rows)
                yield batch


class ArrowReader(ColumnReader):
    """Both of Arrow's forms: the file, which Feather is too, and the stream, which `datasets` saves."""

    def _open(self) -> None:
        self.is_stream = not self.content.head.startswith(b"ARROW1")
        self._source = self.content.stream if self.is_stream else self._seekable()
        self._ipc = (pyarrow.ipc.open_stream if self.is_stream else pyarrow.ipc.open_file)(self._source)
        self.schema = self._ipc.schema
        # pyarrow does not tell the codec, but each compressed buffer starts with its mark.
        self.codec = next((name for name, mark in _CODECS.items() if mark in self.content.head), None)

    def _batches(self, columns: list[str] | None) -> Iterator[Any]:
        for batch in self._ipc if self.is_stream else self._from_file(columns):
            batch.validate(full=True)  # Arrow trusts the offsets in a file
            rows = min(_BYTES * len(batch) // (batch.nbytes + 1) + 1, _MOST_ROWS)
            yield from (batch[start : start + rows] for start in range(0, len(batch), rows))

    def _from_file(self, columns: list[str] | None) -> Iterator[Any]:
        options = pyarrow.ipc.IpcReadOptions(included_fields=[*map(self.schema.names.index, columns or ())])
        file = pyarrow.ipc.open_file(self._source, options=options)
        for number in range(file.num_record_batches):
            self.content.on_position((self.content.source.size or 0) * number // file.num_record_batches)
            yield file.get_batch(number)


def _columns_of(field: str, names: list[str]) -> list[str]:
    """Those with the field's own name, or else those that it looks within, as `a.b` does in `a`."""
    return matching(names, field) or matching(names, field.partition(".")[0])


def _holds(kind: Any, *words: str) -> bool:
    """Whether a type, or one within it, has a name with one of these words."""
    if hasattr(kind, "index_type"):
        return _holds(kind.value_type, *words)
    inner = [kind.field(number).type for number in range(kind.num_fields)]
    return any(_holds(each, *words) for each in inner) if inner else any(word in str(kind) for word in words)


def _plain(column: Any) -> Any:
    """Times become text, since Python's own cannot hold nanoseconds."""
    return column.cast(_without_times(column.type)) if _holds(column.type, "time", "date", "duration") else column


def _without_times(kind: Any) -> Any:
    types, inner = pyarrow.types, [kind.field(number) for number in range(kind.num_fields)]
    inner = [field.with_type(_without_times(field.type)) for field in inner]
    if types.is_map(kind):
        return pyarrow.map_(*inner[0].type)
    if inner:
        return pyarrow.struct(inner) if types.is_struct(kind) else pyarrow.large_list(inner[0])
    return pyarrow.string() if _holds(kind, "time", "date", "duration") else kind


def _decoded(value: Any, encoding: str) -> Any:
    """Bytes within an object are left as they are if they are no text, since a chat may hold images."""
    if isinstance(value, list):
        return [_decoded(each, encoding) for each in value]
    if isinstance(value, dict):
        value = dict(value)
        for name, each in value.items():
            with contextlib.suppress(UnicodeError):
                value[name] = _decoded(each, encoding)
    return value.decode(encoding) if isinstance(value, bytes) else value


def _values(column: Any) -> int:
    """How many objects a column would become."""
    if pyarrow.types.is_struct(column.type):
        return len(column) + sum(map(_values, column.flatten()))
    if pyarrow.types.is_map(column.type):
        column = column.cast(pyarrow.list_(column.type.field(0)))
    return len(column) + (_values(column.flatten()) if hasattr(column, "value_lengths") else 0)
