"""Parquet and Arrow."""

import abc
import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

lazy import pyarrow
lazy import pyarrow.ipc
lazy import pyarrow.parquet

from zoey.corpus.writers.base import Kind, Rows, SpoolingWriter, Writer
from zoey.errors import InputError, brief, needs
from zoey.inputs import records
from zoey.inputs.documents import Document
from zoey.inputs.formats import TITLES
from zoey.inputs.readers.arrow import ArrowReader, ColumnReader, ParquetReader

_GROUP = 1 << 23  # bytes of a row group, which waits in memory
_MOST_FIELDS = 1000  # of an object's type; one with more is a mapping, and no table
_TYPES = {int: "int64", float: "float64", str: "string", bool: "bool"}


class _Tables(Writer, abc.ABC):
    """Writes tables of one schema, with the codec and the form of the first input if that has the same format."""

    def begin(self) -> None:
        try:
            import pyarrow  # noqa: F401
        except ImportError:
            raise InputError(needs(f"writing {TITLES[self.form.format]}", "pyarrow")) from None
        self._waiting, self._bytes = list[Any](), 0
        super().begin()

    def open(self, schema: Any) -> None:
        first, self.schema = self.first, schema
        with self._explained():
            if self.form.format == "parquet":
                options = first.options() if isinstance(first, ParquetReader) else {"compression": "zstd"}
                self._output = pyarrow.parquet.ParquetWriter(self.file, schema, **options)
            else:
                is_stream, codec = (first.is_stream, first.codec) if isinstance(first, ArrowReader) else (False, None)
                is_stream = is_stream and not (self.form.path and self.form.path.suffix == ".feather")
                opener = pyarrow.ipc.new_stream if is_stream else pyarrow.ipc.new_file
                self._output = opener(self.file, schema, options=pyarrow.ipc.IpcWriteOptions(compression=codec))
        self.closing.callback(self._output.close)

    def put(self, columns: list[Any]) -> None:
        self._waiting.append(batch := pyarrow.record_batch(columns, schema=self.schema))
        self._bytes += batch.get_total_buffer_size()
        if self._bytes > _GROUP or self.form.format == "arrow":
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            with self._explained():
                self._output.write_table(pyarrow.Table.from_batches(self._waiting))
        self._waiting, self._bytes = [], 0

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowNotImplementedError, pyarrow.ArrowInvalid) as error:
            raise InputError(
                f"{TITLES[self.form.format]} cannot hold the columns of {self.first.file} ({brief(error)}); "
                "choose another --output-format"
            ) from None


class ArrowWriter(_Tables):
    """From Parquet or Arrow. Rows never become Python's objects, so every type is kept."""

    first: ColumnReader
    can_detach = True
    _kept: list[list[Any]] | None = None  # in a fork

    def begin(self) -> None:
        super().begin()
        self._own = schema = self.first.schema
        self.refuse_clash(schema.names, self.first.file)
        if self.form.format == "arrow" and (self.form.is_shared or self.first.format != "arrow"):
            # An Arrow file has one dictionary a column, and these batches each bring their own.
            plain = (
                each.with_type(each.type.value_type) if hasattr(each.type, "index_type") else each for each in schema
            )
            self._own = schema = pyarrow.schema(plain, schema.metadata)
        for name, kind in self.added.items():
            schema = schema.append(pyarrow.field(name, _type(kind)))
        self.open(schema)
        self._batch: Any = None
        self._edits = defaultdict[str, dict[int, str]](dict)  # by column, and place among the chosen rows
        self._reader, self._runs, self._values = self.first, list[list[int]](), list[Sequence[object]]()

    def write(self, document: Document, values: Sequence[object]) -> None:
        batch, index = document.raw
        if batch is not self._batch:
            self._take()
            self._batch, self._reader = batch, document.reader
        if self._runs and self._runs[-1][1] == index:
            self._runs[-1][1] += 1
        else:
            self._runs.append([index, index + 1])
        if document.edited:
            self._edits[document.edited][len(self._values)] = "".join(document.parts)
        self._values.append(values)

    def write_bad(self, document: Document) -> None:
        self.write(document, [document.bad])

    def end(self) -> None:
        self._take()
        self.flush()

    def detach(self) -> None:
        self._runs, self._values, self._kept = [], [], []
        self._edits.clear()

    def detached(self) -> Any:
        self._take()
        return self._kept

    def attach(self, output: Any) -> None:
        self._take()
        for columns in output:
            self.put(columns)

    def _take(self) -> None:
        """Copy a batch's chosen rows. `take` knows fewer types than slicing does."""
        if self._runs:
            columns = [
                pyarrow.concat_arrays([each[start:end] for start, end in self._runs]) for each in self._columns()
            ]
            for name, texts in self._edits.items():
                column = columns[number := self._own.get_field_index(name)]
                edited = [texts.get(place, text) for place, text in enumerate(column.to_pylist())]
                columns[number] = pyarrow.array(edited, column.type)
            added = zip(zip(*self._values, strict=True), self.added.values(), strict=True)
            put = self.put if self._kept is None else self._kept.append
            put([*columns, *(pyarrow.array(values, _type(kind)) for values, kind in added)])
        self._runs, self._values = [], []
        self._edits.clear()

    def _columns(self) -> list[Any]:
        """Those of another input may stand in another order, or have narrower types."""
        batch, own = self._batch, self._own
        if batch.schema.equals(own):
            return batch.columns
        with contextlib.suppress(pyarrow.ArrowException, ValueError):
            if (
                pyarrow.unify_schemas([self.first.schema, batch.schema], promote_options="permissive").equals(
                    self.first.schema
                )
                and len(own) == batch.num_columns
            ):
                return [batch[field.name].cast(field.type) for field in own]
        raise InputError(
            f"{self._reader.file} has other columns or types than {self.first.file}, so they cannot share a table; "
            "name a folder after -o, or use --output-format jsonl"
        )


class InferringWriter(_Tables, SpoolingWriter):
    """From a format without types. A field whose values have no type in common becomes text."""

    def end(self) -> None:
        types = self._inferred() | {name: _type(kind) for name, kind in self.added.items()}
        self.open(pyarrow.schema((name, pyarrow.string() if kind is None else kind) for name, kind in types.items()))
        for rows in self.batches():
            self.put([_column(rows, name, kind) for name, kind in types.items()])
        self.flush()

    def _inferred(self) -> dict[str, Any]:
        """Each field's type, or None. A type that had to be widened is tried on the earlier batches too."""
        types = dict.fromkeys((name for name in self.names if name not in self.added), pyarrow.null())
        widened = set[str]()
        for number, rows in enumerate(self.batches()):
            for name, kind in types.items():
                if kind is not None and (found := _common_type(rows, name, kind)) != kind:
                    types[name], widened = found, widened | {name} if number else widened
        for rows in self.batches() if widened else ():
            for name in widened:
                try:
                    _column(rows, name, types[name])
                except pyarrow.ArrowException, OverflowError:
                    types[name] = None
        return {
            name: None if kind is None or kind == pyarrow.null() or "struct<>" in str(kind) else kind
            for name, kind in types.items()
        }


def _type(kind: Kind) -> Any:
    if isinstance(kind, type):
        return pyarrow.type_for_alias(_TYPES[kind])
    return pyarrow.list_(pyarrow.struct([(name, _type(each)) for name, each in kind.items()]))


def _common_type(rows: Rows, name: str, earlier: Any) -> Any:
    values = [row.get(name) for row in rows]
    try:
        if str(pyarrow.infer_type(values)).count(":") > _MOST_FIELDS:
            return None
        schemas = [pyarrow.schema([(name, kind)]) for kind in (earlier, pyarrow.array(values).type)]
        kind = pyarrow.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pyarrow.ArrowException, OverflowError, UnicodeError:
        return None
    is_mixed = kind != pyarrow.bool_() and bool in map(type, values)  # pyarrow would make numbers of them
    return None if is_mixed or str(kind).count(":") > _MOST_FIELDS else kind


def _column(rows: Rows, name: str, kind: Any) -> Any:
    values = [row.get(name) for row in rows]
    if kind is None:
        texts = (each if each is None or type(each) is str else records.to_json(each) for each in values)
        return pyarrow.array([text and text.encode(errors="backslashreplace") for text in texts], pyarrow.string())
    return pyarrow.array(values, kind)
