"""JSON Lines; and JSON, as an array of records or as objects of several lines each. A record's `raw` is its text."""

import functools
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from zoey.inputs import chats, records
from zoey.inputs.containers import UNDECODABLE, BadFile, undecoded
from zoey.inputs.documents import Document, Reader, rest_of_line
from zoey.inputs.fields import AS_PANDAS
from zoey.inputs.formats import is_unfinished
from zoey.inputs.records import BadRecord
from zoey.parallel import until_failure
from zoey.text.codec import PIECE

_SPACE = " \t\r\n\ufeff"  # files that were joined bring their byte-order marks
_CHAT = re.compile(r'\[\s*\{\s*"(role|from)":\s*"(system|user|human)",\s*"(content|value)"')
_SPACES = re.compile(f"[{_SPACE}]*")


class JsonLinesReader(Reader):
    _number = 1  # of the next line

    @property
    def has_blocks(self) -> bool:  # type: ignore[override]
        return self.format == "jsonl" and self.content.has_plain_lines

    def read(self) -> Iterator[Document]:
        return self._read_lines(self.content.lines(), self._number)

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        for block in self.content.blocks():
            first, self._number = self._number, self._number + block.count(b"\n")
            yield first, block

    def read_block(self, block: tuple[int, bytes]) -> Iterator[Document]:
        return self._read_lines(self.content.lines(io.BytesIO(block[1])), block[0])

    def _read_lines(self, lines: io.TextIOWrapper, first: int) -> Iterator[Document]:
        dealer, text_of, parts = self.dealer, self.fields.text_of, iter(functools.partial(lines.readline, PIECE), "")
        for number, raw in enumerate(parts, first):
            if raw[-1] != "\n":  # a long line, or the last
                held, excess = records.within_limits(raw, later := rest_of_line(raw, parts))
                if excess:
                    if dealer.takes(raw):
                        yield from self.bad(records.too_large(excess), number, itertools.chain(held, later))
                    for _ in later:
                        pass
                    continue
                raw = "".join(held)
                held.clear()
            if (line := raw.strip(_SPACE)) and dealer.takes(line):
                try:
                    if undecoded(line):
                        raise BadRecord(UNDECODABLE)
                    if type(record := records.parsed(line)) is not dict:
                        raise BadRecord("this is not a JSON object; each line must be one")
                    text = text_of(record)
                except BadRecord as error:
                    yield from self.bad(error, number, [raw])
                else:
                    yield Document([text], self, number, record, line, dealer.shard)

    def raw_with(self, document: Document, path: records.Path, text: str) -> str:
        return records.json_with(document.raw, () if document.raw[0] == '"' else path, text)


class JsonReader(JsonLinesReader):
    @property
    def is_array(self) -> bool:
        """Of records, and not one chat after another."""
        start = self.content.start.lstrip(_SPACE)
        return start.startswith("[") and bool(self.task.fields or not _CHAT.match(start))

    def read(self) -> Iterator[Document]:
        cursor = _Cursor(self.file, self.content.pieces(None))
        has_chats = self.content.start.lstrip(_SPACE).startswith("[") and not self.is_array
        while opening := cursor.peek():
            if opening != "[" or has_chats:
                yield from self._document(cursor)
                continue
            cursor.skip()
            while cursor.peek() != "]":
                yield from self._document(cursor)
                if cursor.peek() == ",":
                    cursor.skip()
                elif cursor.peek() != "]":
                    raise cursor.broken("Expecting ',' or ']'")
            cursor.skip()

    def _document(self, cursor: _Cursor) -> Iterable[Document]:
        number, value, raw = cursor.value()
        if not self.dealer.takes(raw):
            return ()
        try:
            if undecoded(raw):
                raise BadRecord(UNDECODABLE)
            if type(value) is str and not self.task.fields:
                value = {"text": value}
            elif type(value) is list and not self.task.fields and chats.is_chat(value):
                value = {"messages": value}
            elif type(value) is list:
                raise BadRecord(f"this is a row without names, {AS_PANDAS}")
            elif type(value) is not dict:
                raise BadRecord("this is not a JSON object; each record must be one")
            return [Document([self.fields.text_of(value)], self, number, value, raw, self.dealer.shard)]
        except BadRecord as error:
            return self.bad(error, number, [raw])


class _Cursor:
    """Moves through a file's JSON, with one value or one piece in memory."""

    def __init__(self, file: str, parts: Iterator[str]) -> None:
        self._file, self._faults = file, list[BaseException]()
        self._parts = until_failure(parts, self._faults)
        self._text, self._at, self._line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not a space, or none at the end."""
        while True:
            self._move(_SPACES.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def skip(self) -> None:
        self._at += 1

    def value(self) -> tuple[int, Any, str]:
        """With its first line, and its text."""
        self.peek()
        while True:
            try:
                value, end = records.decode(self._text, self._at)
                raw = self._text[self._at : end]
                if end < len(self._text) or raw[-1] in '}]"' or not self._extend():  # a number may go on
                    line = self._line
                    self._move(self._at + len(raw))
                    return line, value, raw
            except json.JSONDecodeError as error:
                if not is_unfinished(error):
                    self._move(error.pos)
                    raise self.broken(error.msg) from None
                if not self._extend():
                    raise self.broken(error.msg, is_cut=True) from None
            except (ValueError, RecursionError) as error:
                raise self.broken(str(error)) from None

    def broken(self, cause: str, is_cut: bool = False) -> BadFile:
        what = "cut off, or not JSON" if is_cut or self._at == len(self._text) else "not JSON"
        return BadFile(f"{self._file}:{self._line}: this is {what} ({cause}); mend it, or copy it again")

    def _move(self, to: int) -> None:
        self._line, self._at = self._line + self._text.count("\n", self._at, to), to

    def _extend(self) -> bool:
        """Double what is left, so that a long value is not parsed many times."""
        left = self._text[self._at :]
        held, excess = records.within_limits(left, itertools.islice(self._parts, len(left) // PIECE + 1))
        if len(held) == 1 and (excess or self._faults):
            too_large = BadFile(f"{self._file}:{self._line}: {records.too_large(excess)}, as with jq -c '.[]'")
            raise too_large if excess else self._faults[0]
        self._text, self._at = "".join(held), 0
        return len(held) > 1
