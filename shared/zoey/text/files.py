"""The one reader of users' files, for every command and service."""

import codecs
import contextlib
import io
import itertools
import logging
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from zoey import defaults
from zoey.errors import InputError, OptionError
from zoey.text import containers, documents, inputs
from zoey.text.documents import Document, Reader
from zoey.text.inputs import Input
from zoey.text.ledger import short_hash
from zoey.text.tokenizer import PIECE

log = logging.getLogger("zoey")
JSON_LINES = {".jsonl", ".ndjson", ".json"}
_RECORD_SUFFIXES = {*JSON_LINES, ".parquet"}
_RECORD_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_END = 1 << 16  # bytes from each end of a file that go into its mark
_BAD_SHOWN = 3


class Files:
    """Files, folders, globs, URLs or "-" for standard input, and how to find documents in them.

    A document is a record of JSON Lines or Parquet, a line of any other file if `lines` is set, or else the whole file.
    Naming a `field` reads every file as records. `shard=(i, n)` keeps every nth document, with i from 0. `skip_bad`
    passes over bad records, and counts them in `skipped`. `leave_out` names files or folders to pass over in a folder.
    """

    def __init__(
        self,
        *paths: str | os.PathLike[str],
        lines: bool = False,
        field: str | None = None,
        encoding: str = defaults.ENCODING,
        shard: tuple[int, int] = (0, 1),
        skip_bad: bool = False,
        leave_out: Collection[str | os.PathLike[str]] = (),
    ) -> None:
        if not 0 <= shard[0] < shard[1]:
            raise OptionError(f"shard {shard[0]}/{shard[1]} does not exist; shards count from 0, as in 0/4 to 3/4")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise OptionError(f"unknown encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None
        if "" in paths:
            raise InputError("an input's name is empty; name a file or a folder")
        self.paths, self.leave_out = [os.fspath(path) for path in paths], [Path(path) for path in leave_out]
        self.lines, self.field, self.encoding, self.shard, self._skip_bad = lines, field, encoding, shard, skip_bad
        self.skipped = self.offered = 0  # bad records, and all documents of this shard
        self._open: Any = None
        self._cut = False

    def listing(self, leave_out: Collection[Path] = (), allow_empty: bool = False) -> list[Input]:
        """Every file once, sorted by its full name."""
        unwanted, found = {path.resolve() for path in (*self.leave_out, *leave_out)}, dict[str, Input]()
        for path in self.paths:
            found |= inputs.expand(path, unwanted, allow_empty)
        return [found[name] for name in sorted(found)]

    def mark(self, source: Input) -> int | None:
        """A 64-bit hash of a file's name, size and both ends, and of how it is read. A pipe has none."""
        if source.size is None:
            return None
        with containers.reading(source), source.open() as file:
            ends = file.read(_END)
            if source.size > _END:
                with contextlib.suppress(ValueError):  # a download that is one stream cannot seek
                    file.seek(source.size - _END)
                    ends += file.read(_END)
        how = (
            self.field,
            self.lines and not self.has_records(source),
            codecs.lookup(self.encoding).name.removesuffix("-sig"),
        )
        return short_hash(source.relative.name, source.size, *how, data=ends)

    def has_records(self, source: Input) -> bool:
        """As far as its name and the options say."""
        return bool(self.field) or not _RECORD_SUFFIXES.isdisjoint(_suffixes(source))

    def documents(
        self, source: Input, number: int, on_position: Callable[[int], None] = lambda _: None
    ) -> Iterator[Document]:
        """The documents of the listing's file `number`. `on_position` hears how many of its bytes have been read."""
        turns = itertools.count(number - self.shard[0])

        def mine() -> bool:
            self.offered += (taken := next(turns) % self.shard[1] == 0)
            return taken

        reader = Reader(source.shown, self.field, mine, self._on_bad)
        with self._reading(source), contextlib.ExitStack() as stack:
            opened: Any = stack.enter_context(source.open())
            self._open, self._cut = None if source.remote else opened, False
            raw = io.BufferedReader(opened) if source.remote else opened
            stream = stack.enter_context(containers.decompressed(source, raw))
            head = stream.peek(containers.HEAD)[: containers.HEAD]
            if head.startswith(containers.PARQUET) and b"\0" in head:
                yield from reader.rows(stream)
                return
            if source.relative.suffix.lower() == ".parquet":
                raise InputError(f"{source} is cut off or not Parquet; copy it again, or rename it")
            text = stack.enter_context(containers.as_text(source, stream, head, self.encoding))

            def read(method: Callable[[int], str], limit: int) -> Iterator[str]:
                unreported = PIECE
                with self._reading(source):
                    while part := method(limit):
                        if (unreported := unreported + len(part)) >= PIECE and source.size:
                            on_position(opened.tell())
                            unreported = 0
                        yield part
                    if source.size:
                        on_position(opened.tell())

            nameless_records = not plain_name(source).suffix and _RECORD_START.match(head)
            if self.has_records(source) or nameless_records:
                yield from reader.records(read(text.readline, documents.LONGEST_RECORD))
            else:
                yield from (
                    reader.lines(read(text.readline, PIECE)) if self.lines else reader.whole(read(text.read, PIECE))
                )

    def all_documents(self) -> Iterator[Document]:
        for number, source in enumerate(self.listing()):
            yield from self.documents(source, number)

    def cut_short(self) -> bool:
        """End the file in hand after what has been read of it, also under a read that waits. Says if there was one."""
        if not self._open or self._open.closed or self._cut:
            return False
        self._cut = True
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), self._open.fileno())
        return True

    def _on_bad(self, error: InputError) -> None:
        if not self._skip_bad:
            raise InputError(f"{error} (--skip-bad passes over such records)")
        self.skipped += 1
        if self.skipped <= _BAD_SHOWN:
            log.warning("skipping %s", error)

    @contextlib.contextmanager
    def _reading(self, source: Input) -> Iterator[None]:
        try:
            with containers.reading(source):
                yield
        except InputError:
            if not self._cut:  # a cut may leave half a record, or half a character
                raise


def plain_name(source: Input) -> Path:
    """Its relative name, without a suffix of compression."""
    name = Path(source.relative)
    return name.with_suffix("") if name.suffix.lower() in containers.COMPRESSIONS else name


def _suffixes(source: Input) -> list[str]:
    """The last, and before that one that a rotation or an editor may have added to, as in a.jsonl.1 or a.jsonl.txt."""
    suffixes = [suffix.lower() for suffix in plain_name(source).suffixes[-2:]]
    return suffixes if suffixes and re.fullmatch(r"\.(\d+|txt)", suffixes[-1]) else suffixes[-1:]
