"""What `score` and `filter` write for each document. A JSON record is never parsed and written again, only added to."""

import base64
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from zoey.corpus.judge import Judge
from zoey.errors import InputError
from zoey.text.documents import LONGEST_RECORD, Document


@dataclass
class Scoring:
    judge: Judge
    prefix: str

    keeps_lines = False  # its output is JSON Lines, whatever the input

    def identity(self) -> list[object]:
        return ["score", self.judge.identity(), self.prefix]

    def write(self, documents: Iterable[Document], output: BinaryIO, rejected: BinaryIO | None) -> None:
        names = ["tokens", "perplexity", "bits_per_byte", *self.judge.measures]
        for document, score in self.judge(_held(documents, whole_files=False)):
            output.write(_record(document, {self.prefix + name: getattr(score, name) for name in names}))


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
        for document, score in self.judge(_held(documents, whole_files=True)):
            values = ((name, getattr(score, name), limit) for name, limit in self.limits.items())
            reason = "; ".join(
                f"{name} {value:.6g} is above {limit:g}" for name, value, limit in values if value > limit
            )
            self.seen, self.kept = self.seen + 1, self.kept + (not reason)
            if not reason:
                is_line = document.number and document.fields is None
                output.write(_encoded("".join(document.parts)) if is_line else _record(document, {}))
            elif rejected:
                rejected.write(_record(document, {f"{self.prefix}reason": reason}))


def _held(documents: Iterable[Document], whole_files: bool) -> Iterator[Document]:
    """Keep in memory the text that will be written out."""
    for document in documents:
        if document.number or whole_files:
            parts, length = [], 0
            for part in document.parts:
                parts.append(part)
                if (length := length + len(part)) > LONGEST_RECORD:
                    raise InputError(f"{document.place} has over {LONGEST_RECORD:,} characters; split it")
            document = document._replace(parts=parts)
        yield document


def _record(document: Document, added: dict[str, Any]) -> bytes:
    fields = document.fields
    if fields is None:
        fields = {} if document.number else {"file": document.file}
        fields |= {"text": "".join(document.parts)} if isinstance(document.parts, list) else {}
    if clashes := fields.keys() & added.keys():
        raise InputError(
            f"{document.place} already has a field {min(clashes)!r}; name the new ones apart with --prefix"
        )
    if document.line is None:
        return _encoded(json.dumps(_as_json(fields | added)))
    return _encoded(f"{document.line[:-1]}, {json.dumps(added)[1:]}" if added else document.line)


def _as_json(value: Any) -> Any:
    """Parquet has more kinds of value than JSON."""
    if isinstance(value, dict):
        return {str(name): _as_json(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if isinstance(value, str | int | None) else str(value)


def _encoded(line: str) -> bytes:
    return line.encode(errors="backslashreplace") + b"\n"
