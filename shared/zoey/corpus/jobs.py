"""What `score` and `filter` write for each document."""

import operator
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec

from zoey.corpus.judge import Judge
from zoey.corpus.writers import Writer
from zoey.errors import InputError
from zoey.inputs import records
from zoey.inputs.documents import Document, Keeping
from zoey.text.codec import PIECE


@dataclass
class Scoring:
    judge: Judge
    prefix: str

    keeping: Keeping = "records"

    def identity(self) -> list[object]:
        return ["score", self.judge.identity(), self.prefix]

    def added(self) -> tuple[dict[str, type], dict[str, type]]:
        """The fields that it adds to its output, and to what it rejects."""
        return {self.prefix + name: int if name == "tokens" else float for name in self._measures()}, {}

    def write(self, documents: Iterable[Document], output: Writer, rejected: Writer | None = None) -> None:
        values = operator.attrgetter(*self._measures())
        for document, score in self.judge(_held(documents, whole_files=False)):
            try:
                output.write(document, values(score))
            except records.BadRecord as error:
                raise _unconverted(document, error) from None

    def _measures(self) -> list[str]:
        return ["tokens", "perplexity", "bits_per_byte", *self.judge.measures]


@dataclass
class Filtering:
    judge: Judge
    prefix: str
    limits: dict[str, float]
    seen: int = 0
    kept: int = 0

    keeping: Keeping = "files"

    def identity(self) -> list[object]:
        return ["filter", self.judge.identity(), self.prefix, self.limits]

    def added(self) -> tuple[dict[str, type], dict[str, type]]:
        return {}, {f"{self.prefix}reason": str}

    def write(self, documents: Iterable[Document], output: Writer, rejected: Writer | None = None) -> None:
        limits = self.limits.items()
        for document, score in self.judge(_held(documents, whole_files=True)):
            if document.bad:
                if rejected:
                    rejected.write_bad(document)
                continue
            reasons = [
                f"{name} {value:.6g} is above {limit:g}"
                for name, limit in limits
                if (value := getattr(score, name)) > limit
            ]
            if all(not part or part.isspace() for part in document.parts):
                reasons = ["empty"]
            self.seen, self.kept = self.seen + 1, self.kept + (not reasons)
            try:
                if not reasons:
                    output.write(document, ())
                elif rejected:
                    rejected.write(document, ["; ".join(reasons)])
            except records.BadRecord as error:
                raise _unconverted(document, error) from None


def _unconverted(document: Document, error: records.BadRecord) -> InputError:
    return InputError(f"{document.place} cannot be converted: {error}, or write it in its own format with -o")


def _held(documents: Iterable[Document], whole_files: bool) -> Iterator[Document]:
    """Keep in memory the text that will be written out."""
    for document in documents:
        if document.bad and isinstance(document.raw, Iterator):
            document = msgspec.structs.replace(document, raw=_set_aside(document.raw))
        elif (document.number or whole_files) and type(document.parts) is not list:
            parts, length = [], 0
            for part in document.parts:
                parts.append(part)
                if (length := length + len(part)) > records.LONGEST:
                    raise InputError(f"{document.place} has over {records.LONGEST:,} characters; split it")
            document = msgspec.structs.replace(document, parts=parts)
        yield document


def _set_aside(line: Iterable[str]) -> Iterable[str]:
    """A bad line, to be written in its turn. It may be of any length, so a long one waits on disk."""

    def replay() -> Iterator[str]:
        with tempfile.SpooledTemporaryFile(PIECE, "w+", encoding="utf-8", errors="surrogateescape", newline="") as file:
            for part in line:
                file.write(part)
            file.seek(0)
            yield ""
            yield from iter(lambda: file.read(PIECE), "")

    next(parts := replay())  # the reader must be done with it before it reads on
    return parts
