"""Documents, and what the readers of all formats share."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from zoey.errors import InputError
from zoey.inputs import records
from zoey.inputs.containers import BadFile, Content
from zoey.inputs.fields import Fields, value_of
from zoey.inputs.shards import Dealer

# What the caller needs beside each text: nothing, the rest of its record, or a whole text file's own bytes too.
Keeping = Literal["text", "records", "files"]


class Document(Struct, frozen=True, gc=False):  # a NamedTuple takes three times as long to make
    parts: Iterable[str]  # to be read before the next document is asked for; or a list of one
    reader: Any = None
    number: int = 0  # of its line or row; 0 for a whole file
    fields: dict[str, Any] | None = None  # of a record, or those that its text needs
    raw: Any = None  # as it stands in its file, in a form that its reader chooses
    shard: int = 0
    bad: str = ""  # why it is a bad record, which has no text
    edited: str = ""  # the field that has been given another text

    @property
    def place(self) -> str:
        return f"{self.reader.file}:{self.number}" if self.number else self.reader.file


class Task(NamedTuple):
    """What a reader is asked for."""

    fields: Sequence[str]
    keeping: Keeping
    dealer: Dealer
    on_bad: Callable[[InputError, Document], Iterable[Document]]  # raises, or gives what to put in its place
    guarded: Callable[[], contextlib.AbstractContextManager[None]]  # around any reading; it may end that quietly
    closing: contextlib.ExitStack  # for what the reader opens
    leaves_folder: bool  # its records go where the names of its folders will be lost
    is_alone: bool  # the file is the only input that was named


class Reader:
    """Reads one file. A format's reader finds the documents in `read`, and says in `record` what else they hold."""

    names: Sequence[str] = ("text",)  # of its records' fields, as far as they are known before the first
    has_blocks = False  # it has `blocks` and `read_block`, so several processes can share the file

    def __init__(self, content: Content, format: str, task: Task) -> None:
        self.content, self.format, self.task = content, format, task
        self.file, self.dealer, self.fields = content.source.shown, task.dealer, Fields(task.fields)

    def documents(self) -> Iterator[Document]:
        with self.task.guarded():
            yield from self.read()
            if self.fields.unseen and self.fields.has_found:
                raise BadFile(f"no record of {self.file} has the field {min(self.fields.unseen)!r}; check --field")

    def read(self) -> Iterator[Document]:
        return iter(())

    def blocks(self) -> Iterator[Any]:
        """Its start, in parts that can be pickled and each read alone. `read` then goes on with what is left."""
        return iter(())

    def read_block(self, block: Any) -> Iterator[Document]:
        return iter(())

    def record(self, document: Document) -> dict[str, Any]:
        """All its fields, for a writer of another format."""
        return document.fields or {}

    def value(self, document: Document, name: str) -> Any:
        """One of its fields, or ABSENT. Raises BadRecord if that is unclear."""
        return value_of(self.record(document), name)

    def rewritten(self, document: Document, text: str) -> Document:
        """The document with another text. Raises BadRecord unless that is one string of its record."""
        path = self.fields.path_in(record := document.fields or {"text": ""})
        edited = replace(document, parts=[text], fields=records.with_value(record, path, text), edited=str(path[0]))
        return replace(edited, raw=self.raw_with(document, path, text))

    def raw_with(self, document: Document, path: records.Path, text: str) -> Any:
        """Its `raw`, with another text at that path."""
        return document.raw

    def as_it_came(self, document: Document) -> Iterable[str]:
        """A bad record's text, in parts."""
        return document.raw

    def bad(self, cause: object, number: int, raw: Any) -> Iterable[Document]:
        """Report a bad record. Raises InputError unless such are skipped, and else gives what stands in its place."""
        document = Document([""], self, number, None, raw, self.dealer.shard, str(cause))
        return self.task.on_bad(InputError(f"{document.place}: {cause}"), document)


def rest_of_line(part: str, parts: Iterator[str]) -> Iterator[str]:
    while not part.endswith("\n") and (part := next(parts, "")):
        yield part
