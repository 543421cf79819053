"""What `score` and `filter` write for each document. A JSON record is never parsed and written again, only added to."""

import json
import operator
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import msgspec

from zoey.corpus.judge import Judge
from zoey.errors import InputError
from zoey.inputs import records
from zoey.inputs.documents import Document
from zoey.text.codec import PIECE


@dataclass
class Scoring:
    judge: Judge
    prefix: str

    keeps_lines = False  # its output is JSON Lines, whatever the input

    def identity(self) -> list[object]:
        return ["score", self.judge.identity(), self.prefix]

    def write(self, documents: Iterable[Document], output: BinaryIO, rejected: BinaryIO | None) -> None:
        measures = ["tokens", "perplexity", "bits_per_byte", *self.judge.measures]
        values, record = operator.attrgetter(*measures), _Recorder([self.prefix + name for name in measures])
        for document, score in self.judge(_held(documents, whole_files=False)):
            output.write(record(document, values(score)))


@dataclass
class Filtering:
    judge: Judge
    prefix: str
    limits: dict[str, float]
    seen: int = 0
    kept: int = 0

    keeps_lines = True

    def identity(self) -> list[object]:
        return ["filter", self.judge.identity(), self.prefix, self.limits]

    def write(self, documents: Iterable[Document], output: BinaryIO, rejected: BinaryIO | None) -> None:
        limits, as_it_is, with_reason = self.limits.items(), _Recorder([]), _Recorder([f"{self.prefix}reason"])
        for document, score in self.judge(_held(documents, whole_files=True)):
            if document.bad is not None:
                if rejected:
                    rejected.writelines(part.encode(errors="surrogateescape") for part in document.bad)
                continue
            reasons = [
                f"{name} {value:.6g} is above {limit:g}"
                for name, limit in limits
                if (value := getattr(score, name)) > limit
            ]
            self.seen, self.kept = self.seen + 1, self.kept + (not reasons)
            if not reasons:
                is_line = document.number and document.fields is None
                output.write(_encoded("".join(document.parts)) if is_line else as_it_is(document, ()))
            elif rejected:
                rejected.write(with_reason(document, ["; ".join(reasons)]))


def _held(documents: Iterable[Document], whole_files: bool) -> Iterator[Document]:
    """Keep in memory the text that will be written out."""
    for document in documents:
        if document.bad is not None:
            document = msgspec.structs.replace(document, bad=_set_aside(document.bad))
        elif (document.number or whole_files) and type(document.parts) is not list:
            parts, length = [], 0
            for part in document.parts:
                parts.append(part)
                if (length := length + len(part)) > records.LONGEST:
                    raise InputError(f"{document.place} has over {records.LONGEST:,} characters; split it")
            document = msgspec.structs.replace(document, parts=parts)
        yield document


def _set_aside(line: Iterable[str]) -> Iterable[str]:
    """A bad line, with its newline, to be written in its turn. It may be of any length, so a long one waits on disk."""
    if isinstance(line, list):
        return [*line, "\n" * (not line[-1].endswith("\n"))]

    def replay() -> Iterator[str]:
        with tempfile.SpooledTemporaryFile(PIECE, "w+", encoding="utf-8", errors="surrogateescape") as file:
            part = ""
            for part in line:
                file.write(part)
            file.write("\n" * (not part.endswith("\n")))
            file.seek(0)
            yield ""
            yield from iter(lambda: file.read(PIECE), "")

    next(parts := replay())  # the reader must be done with it before it reads on
    return parts


class _Recorder:
    """Gives a document's JSON line, with the values of some new fields."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._ending = "".join(f", {json.dumps(name).replace('%', '%%')}: %b" for name in names).encode() + b"}\n"

    def __call__(self, document: Document, values: Sequence[object]) -> bytes:
        fields = document.fields
        if fields is None:
            fields = {} if document.number else {"file": document.file}
            fields |= {"text": "".join(document.parts)} if isinstance(document.parts, list) else {}
        if not fields.keys().isdisjoint(self._names):
            clash = min(fields.keys() & self._names)
            raise InputError(f"{document.place} already has a field {clash!r}; name the new ones apart with --prefix")
        line = document.line or records.to_json(fields)
        return line.encode(errors="backslashreplace")[:-1] + self._ending % tuple(map(msgspec.json.encode, values))


def _encoded(line: str) -> bytes:
    return line.encode(errors="backslashreplace") + b"\n"
