"""Documents, and how to find them in a whole text, in lines, in JSON Lines and in Parquet."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

from msgspec import Struct

from zoey.errors import InputError
from zoey.hashes import text_crc
from zoey.inputs import parquet, records
from zoey.inputs.containers import UNDECODED, undecodable
from zoey.text.codec import PIECE

_OPENING = 4096  # characters of a file's first document that choose its shard


class Document(Struct, frozen=True, gc=False):  # a NamedTuple takes three times as long to make
    parts: Iterable[str]  # to be read before the next document is asked for; or a list of one
    file: str = ""
    number: int = 0  # of its line or row; 0 for a whole file
    fields: dict[str, Any] | None = None  # of a record
    line: str | None = None  # a JSON record, as it stands in its file
    shard: int = 0
    bad: Iterable[str] | None = None  # in place of all else, a bad line as it stands, to be read like `parts`

    @property
    def place(self) -> str:
        return f"{self.file}:{self.number}" if self.number else self.file


class Dealer:
    """Deals one file's documents to the shards in turn.

    The first goes to a shard that its own text chooses, so that small files spread out. Nothing else matters: not the
    file's name, nor what follows, nor any other file.
    """

    def __init__(self, shards: int, wanted: int | None) -> None:
        self._shards, self._wanted = shards, wanted
        self.shard = -1  # of the latest document
        self.taken = 0

    def takes(self, text: str) -> bool:
        """Deal the next document, and say whether it is wanted."""
        self.shard = (text_crc(text[:_OPENING].strip()) if self.shard < 0 else self.shard + 1) % self._shards
        self.taken += (taken := self._wanted is None or self.shard == self._wanted)
        return taken


class Reader(NamedTuple):
    """What is the same for all of one file's documents."""

    file: str
    field: str | None
    dealer: Dealer
    on_bad: Callable[[InputError, Document], Iterable[Document]]  # raises, or gives what to put in its place

    def whole(self, parts: Iterator[str]) -> Iterator[Document]:
        """The newline that ends the last line is no part of the text, so it does not matter if it is missing."""

        def checked(first: str) -> Iterator[str]:
            lines, held = 1, ""
            for part in itertools.chain([first], parts):
                if bad := _undecoded(part):
                    raise undecodable(f"{self.file}:{lines + part.count(chr(10), 0, bad.start())}")
                yield held + part.removesuffix("\n")
                lines, held = lines + part.count("\n"), "\n" * part.endswith("\n")

        if self.dealer.takes(first := next(parts, "")):
            yield Document(checked(first), self.file, shard=self.dealer.shard)

    def lines(self, parts: Iterator[str]) -> Iterator[Document]:
        def checked(later: Iterator[str]) -> Iterator[str]:
            for part in later:
                if _undecoded(part):
                    raise undecodable(f"{self.file}:{number}")
                yield part.removesuffix("\n")

        for number, first in enumerate(parts, 1):
            if first[-1] == "\n" and not _undecoded(first):  # as nearly all are
                if not first.isspace() and self.dealer.takes(first):
                    yield Document([first[:-1]], self.file, number, None, None, self.dealer.shard)
                continue
            later = _rest_of_line(first, parts)
            if (first.strip() or len(first) == PIECE) and self.dealer.takes(first):
                if _undecoded(first):
                    yield from self._bad(undecodable(f"{self.file}:{number}"), number, itertools.chain([first], later))
                else:
                    text = itertools.chain([first.removesuffix("\n")], checked(later))
                    yield Document(text, self.file, number, None, None, self.dealer.shard)
            for _ in later:
                pass

    def records(self, parts: Iterator[str]) -> Iterator[Document]:
        for number, raw in enumerate(parts, 1):
            if raw[-1] != "\n":  # a long line, or the last
                held, excess = records.within_limits(raw, later := _rest_of_line(raw, parts))
                if excess:
                    if self.dealer.takes(raw):
                        error = InputError(f"{self.file}:{number}: a record has over {excess}; split it")
                        yield from self._bad(error, number, itertools.chain(held, later))
                    for _ in later:
                        pass
                    continue
                raw = "".join(held)
                held.clear()
            if not (line := raw.strip(" \t\r\n\ufeff")):  # files that were joined bring their byte-order marks
                continue
            if self.dealer.shard < 0 and line.startswith("["):
                raise InputError(f"{self.file} is a JSON array; write one object a line, as jq -c '.[]' does")
            if self.dealer.takes(line):
                try:
                    if _undecoded(line):
                        raise undecodable(f"{self.file}:{number}")
                    record, text = records.read(line, self.field)
                except records.BadRecord as error:
                    yield from self._bad(InputError(f"{self.file}:{number}: {error}"), number, [raw])
                except InputError as error:
                    yield from self._bad(error, number, [raw])
                else:
                    yield Document([text], self.file, number, record, line, self.dealer.shard)

    def rows(self, file: BinaryIO) -> Iterator[Document]:
        for number, row in enumerate(parquet.rows(file, self.file), 1):
            try:
                if row is None:
                    raise records.BadRecord(f"a record has over {records.MOST_VALUES:,} names and values; split it")
                text = records.text_of(row, self.field)
            except records.BadRecord as error:
                if self.dealer.takes(""):
                    line = records.to_json(row or {"file": self.file, "row": number, "reason": str(error)})
                    yield from self._bad(InputError(f"{self.file}:{number}: {error}"), number, [line])
            else:
                if self.dealer.takes(text):
                    yield Document([text], self.file, number, row, None, self.dealer.shard)

    def _bad(self, error: InputError, number: int, line: Iterable[str]) -> Iterable[Document]:
        return self.on_bad(error, Document([""], self.file, number, shard=self.dealer.shard, bad=line))


def _rest_of_line(part: str, parts: Iterator[str]) -> Iterator[str]:
    while not part.endswith("\n") and (part := next(parts, "")):
        yield part


def _undecoded(text: str) -> Any:
    return not text.isascii() and UNDECODED.search(text)
