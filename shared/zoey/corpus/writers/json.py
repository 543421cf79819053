"""JSON Lines and JSON. A record that came as JSON is never parsed and written again, only added to."""

import re
from collections.abc import Sequence

import msgspec

from zoey.corpus.writers.base import Writer, encoded, verbatim
from zoey.inputs import records
from zoey.inputs.documents import Document
from zoey.inputs.readers.json import JsonReader

_LINE_BREAK = re.compile(r"\n\s*")  # which no string can hold
_BY_LINE = ("jsonl", "lines", "parquet", "arrow")  # the formats whose bad records are one line


class JsonLinesWriter(Writer):
    ending, can_detach = b"}\n", True

    def begin(self) -> None:
        names = (records.to_json(name).replace("%", "%%") for name in self.added)
        self._pattern = encoded("".join(f", {name}: %b" for name in names)) + self.ending

    def write(self, document: Document, values: Sequence[object]) -> None:
        self.file.write(self.record(document, values))

    def record(self, document: Document, values: Sequence[object]) -> bytes:
        fields, text, format = document.fields, document.raw, document.reader.format
        if format != "jsonl":
            fields = document.reader.record(document)
            text = self.reshaped(text) if format == "json" and text[0] == "{" else records.to_json(fields)
        if not fields.keys().isdisjoint(self.added):  # type: ignore[union-attr]
            self.refuse_clash(fields or (), document.place)
        return encoded(text)[:-1] + self._pattern % tuple(map(msgspec.json.encode, values))

    def reshaped(self, text: str) -> str:
        return _LINE_BREAK.sub("", text)

    def write_bad(self, document: Document) -> None:
        if document.reader.format not in _BY_LINE:
            return super().write_bad(document)
        part = ""
        for part in document.reader.as_it_came(document):
            self.file.write(verbatim(part))
        self.file.write(b"\n" * (not part.endswith("\n")))


class JsonWriter(JsonLinesWriter):
    """An array, unless its input was objects that follow each other."""

    ending, can_detach = b"}", False

    def begin(self) -> None:
        super().begin()
        self._is_array = not isinstance(self.first, JsonReader) or self.first.is_array or self.form.is_shared
        self._before = b"[\n  " if self._is_array else b""

    def write(self, document: Document, values: Sequence[object]) -> None:
        is_kept = document.reader.format == "json" and not self.added
        self._put(encoded(document.raw) if is_kept else self.record(document, values))

    def reshaped(self, text: str) -> str:
        return text[:-1].rstrip() + "}" if self.added else text

    def write_bad(self, document: Document) -> None:
        if document.reader.format == "json":
            self._put(verbatim("".join(document.raw)))
        else:
            Writer.write_bad(self, document)

    def end(self) -> None:
        if self._is_array:
            self.file.write(b"\n]\n" if self._before.startswith(b",") else b"[]\n")

    def _put(self, record: bytes) -> None:
        self.file.write(self._before + record if self._is_array else record + b"\n")
        self._before = b",\n  "
