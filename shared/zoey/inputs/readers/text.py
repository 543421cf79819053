"""Plain text: a whole file, its lines, or its paragraphs. A document is streamed, so it may have any length."""

import functools
import io
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from zoey.inputs import records
from zoey.inputs.containers import BOM, UNDECODABLE, BadFile, undecoded
from zoey.inputs.documents import Document, Reader, rest_of_line
from zoey.text.codec import PIECE


class TextReader(Reader):
    """The newline that ends the last line is no part of the text, so it does not matter if it is missing."""

    def read(self) -> Iterator[Document]:
        raw, newlines = list[str](), io.IncrementalNewlineDecoder(None, translate=True)

        def parts() -> Iterator[str]:
            for part in self.content.pieces(""):
                yield newlines.decode(part)
                raw.extend([part] * (self.task.keeping == "files"))  # now that it has been checked
            yield newlines.decode("", final=True)

        first = next(later := parts())
        self._check(first, 1)
        if self.dealer.takes(first):
            yield Document(self.streamed(itertools.chain([first], later), 1), self, 0, None, raw, self.dealer.shard)

    def record(self, document: Document) -> dict[str, Any]:
        fields: dict[str, Any] = {} if document.number and self.task.is_alone else {"file": self.file}
        fields |= {"line": document.number} if document.number else {}
        return fields | ({"text": "".join(document.parts)} if isinstance(document.parts, list) else {})

    def raw_with(self, document: Document, path: records.Path, text: str) -> Any:
        if not document.raw:
            return None
        whole = "".join(document.raw)
        return [(text + "\n" * whole.endswith(("\n", "\r"))).replace("\n", "\r\n" if "\r\n" in whole else "\n")]

    def streamed(self, parts: Iterable[str], line: int) -> Iterator[str]:
        """A document that starts at a line, without its last newline."""
        with self.task.guarded():
            held = ""
            for part in filter(None, parts):
                self._check(part, line)
                yield held + part.removesuffix("\n")
                line, held = line + part.count("\n"), "\n" * part.endswith("\n")

    def _check(self, part: str, line: int) -> None:
        if bad := undecoded(part):
            raise BadFile(f"{self.file}:{line + part.count('\n', 0, bad.start())}: {UNDECODABLE}")


class LineReader(TextReader):
    def read(self) -> Iterator[Document]:
        dealer, parts = self.dealer, self.pieces()
        for number, first in enumerate(parts, 1):
            if first[-1] == "\n" and not undecoded(first):  # as nearly all are
                if not first.isspace() and dealer.takes(first):
                    yield Document([first[:-1]], self, number, None, None, dealer.shard)
                continue
            later = rest_of_line(first, parts)
            if not first.isspace() or len(first) >= PIECE:
                yield from self.long_or_bad(number, [first], later)
            for _ in later:
                pass

    def long_or_bad(self, number: int, first: list[str], later: Iterator[str]) -> Iterator[Document]:
        if self.dealer.takes(first[0]):
            if any(map(undecoded, first)):
                yield from self.bad(UNDECODABLE, number, itertools.chain(first, later))
            else:
                text = self.streamed(itertools.chain(first, later), number)
                yield Document(text, self, number, None, None, self.dealer.shard)

    def pieces(self) -> Iterator[str]:
        """Each line, or a long one in pieces, with a plain newline. Joined files bring their byte-order marks."""
        read = functools.partial(self.content.lines().readline, PIECE)
        for part in iter(read, ""):
            if part[-1] == "\r":  # a piece may end between the two
                part += read() or "\n"
            if part[-2:] == "\r\n":
                part = part.rstrip("\r\n") + "\n"
            if part := part.removeprefix(BOM):
                yield part


class ParagraphReader(LineReader):
    def read(self) -> Iterator[Document]:
        parts, lines = self.pieces(), 0

        def rest(part: str) -> Iterator[str]:
            """The paragraph's pieces from this one on."""
            nonlocal lines
            starts_line = True
            while part:
                is_blank, starts_line = starts_line and part.isspace() and len(part) < PIECE, part[-1] == "\n"
                lines += starts_line
                if is_blank:
                    return
                yield part
                part = next(parts, "")

        for part in parts:
            number, later, first, length = lines + 1, rest(part), [], 0
            for piece in later:
                first.append(piece)
                if (length := length + len(piece)) > PIECE:
                    break
            if length > PIECE or any(map(undecoded, first)):
                yield from self.long_or_bad(number, first, later)
                for _ in later:
                    pass
            elif first and self.dealer.takes(first[0]):
                yield Document(["".join(first).removesuffix("\n")], self, number, None, None, self.dealer.shard)
