"""Documents, and how to find them in a whole text, in lines, in JSON Lines and in Parquet."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

from zoey.errors import InputError, needs
from zoey.text.containers import UNDECODED, undecodable
from zoey.text.tokenizer import PIECE

LONGEST_RECORD = 1 << 28  # characters; a record is the only thing that must be held in memory whole
_DECODE = json.JSONDecoder().raw_decode
_ROWS = 256  # of Parquet, in memory at once


class Document(NamedTuple):
    parts: Iterable[str]  # to be read before the next document is asked for
    file: str = ""
    number: int = 0  # of its line or row; 0 for a whole file
    fields: dict[str, Any] | None = None  # of a record
    line: str | None = None  # a JSON record, as it stands in its file

    @property
    def place(self) -> str:
        return f"{self.file}:{self.number}" if self.number else self.file


class Reader(NamedTuple):
    """What is the same for all of one file's documents."""

    file: str
    field: str | None
    mine: Callable[[], bool]  # asked once a document: is it this shard's?
    on_bad: Callable[[InputError], None]  # raises, or counts

    def whole(self, parts: Iterator[str]) -> Iterator[Document]:
        """The newline that ends the last line is no part of the text, so it does not matter if it is missing."""

        def checked() -> Iterator[str]:
            lines, held = 1, ""
            for part in parts:
                if bad := _undecoded(part):
                    raise undecodable(f"{self.file}:{lines + part.count(chr(10), 0, bad.start())}")
                yield held + part.removesuffix("\n")
                lines, held = lines + part.count("\n"), "\n" * part.endswith("\n")

        if self.mine():
            yield Document(checked(), self.file)

    def lines(self, parts: Iterator[str]) -> Iterator[Document]:
        def rest(part: str) -> Iterator[str]:
            while not part.endswith("\n") and (part := next(parts, "")):
                if _undecoded(part):
                    raise undecodable(f"{self.file}:{number}")
                yield part.removesuffix("\n")

        for number, first in enumerate(parts, 1):
            later = rest(first)
            if (first.strip() or len(first) == PIECE) and self.mine():
                if _undecoded(first):
                    self.on_bad(undecodable(f"{self.file}:{number}"))
                else:
                    yield Document(itertools.chain([first.removesuffix("\n")], later), self.file, number)
            for _ in later:
                pass

    def records(self, lines: Iterator[str]) -> Iterator[Document]:
        first = True
        for number, line in enumerate(lines, 1):
            if len(line) == LONGEST_RECORD:
                raise InputError(f"{self.file}:{number}: a record has over {LONGEST_RECORD:,} characters; split it")
            if not (line := line.strip(" \t\r\n\ufeff")):  # files that were joined bring their byte-order marks
                continue
            if first and line.startswith("["):
                raise InputError(f"{self.file} is a JSON array; write one object a line, as jq -c '.[]' does")
            first = False
            if self.mine():
                try:
                    document = self._document(_parse(line, self.file, number), number, line)
                except InputError as error:
                    self.on_bad(error)
                else:
                    yield document

    def rows(self, file: BinaryIO) -> Iterator[Document]:
        try:
            import pyarrow.parquet
        except ImportError:
            raise InputError(needs(f"{self.file} is Parquet, which", "pyarrow")) from None
        if not file.seekable():
            raise InputError(f"{self.file} is Parquet, which is read from its end; name it as a file")

        def as_rows(batch: Any) -> list[dict[str, Any]]:
            """Times become text, since Python's own cannot hold nanoseconds."""
            columns = [each.cast("string") if pyarrow.types.is_timestamp(each.type) else each for each in batch.columns]
            return pyarrow.record_batch(columns, names=batch.schema.names).to_pylist()

        try:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(_ROWS)
            for number, row in enumerate(itertools.chain.from_iterable(map(as_rows, batches)), 1):
                try:
                    yield from [self._document(row, number, None)] if self.mine() else []
                except InputError as error:
                    self.on_bad(error)
        except (pyarrow.ArrowException, ValueError) as error:
            raise InputError(
                f"{self.file} is Parquet that is cut off, damaged, or of a type that cannot be read ({error})"
            ) from None

    def _document(self, record: Any, number: int, line: str | None) -> Document:
        if not isinstance(record, dict):
            raise InputError(f"{self.file}:{number}: this is not a JSON object; each line must be one")
        if isinstance(text := record.get(self.field or "text"), str):
            return Document([text], self.file, number, record, line)
        field = self.field or ("messages" if record.get("text") is None and "messages" in record else "text")
        if (text := _text(_value(record, field))) is None:
            names = [name for name in record if _text(record[name]) is not None][:8]
            fix = (
                f"choose from {names} with --field"
                if names
                else "name a string, or a list of messages with content, with --field"
            )
            raise InputError(f"{self.file}:{number}: the record has no text in {field!r}; {fix}")
        return Document([text], self.file, number, record, line)


def _undecoded(text: str) -> Any:
    return not text.isascii() and UNDECODED.search(text)


def _parse(line: str, file: str, number: int) -> Any:
    if _undecoded(line):
        raise undecodable(f"{file}:{number}")
    try:
        record, end = _DECODE(line)  # json.loads would spend as long again on looking for whitespace
        if end < len(line):
            raise json.JSONDecodeError("Extra data", line, end)
        return record
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"{file}:{number}: not JSON ({cause}); each line must be one whole object") from None


def _value(record: Any, field: str) -> Any:
    """`a.b` looks within `a`, and `a.0` at its first item, unless the record has that very name."""
    if field in record:
        return record[field]
    for name in field.split("."):
        if isinstance(record, list) and name.isdecimal() and int(name) < len(record):
            record = record[int(name)]
        else:
            record = record.get(name) if isinstance(record, dict) else None
    return record


def _text(value: Any) -> str | None:
    """A string, or a chat: its messages' contents, with a blank line between them."""
    if isinstance(value, str):
        return value
    if not isinstance(value, list) or not all(isinstance(each, dict) and "content" in each for each in value):
        return None
    texts = []
    for content in (message["content"] for message in value):
        parts = (
            [each.get("text") for each in content if isinstance(each, dict)] if isinstance(content, list) else [content]
        )
        texts += [part for part in parts if isinstance(part, str)]
    return "\n\n".join(texts)
