"""The one reader of users' files, for every command and service."""

import codecs
import contextlib
import io
import itertools
import logging
import os
import re
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from zoey import defaults
from zoey.errors import InputError, OptionError, whole_number
from zoey.inputs import containers
from zoey.inputs.documents import Dealer, Document, Reader
from zoey.inputs.paths import Input, expand
from zoey.text.codec import PIECE

log = logging.getLogger("zoey")
JSON_LINES = {".jsonl", ".ndjson", ".json"}
MOST_SHARDS = 1 << 20
_RECORD_SUFFIXES = {*JSON_LINES, ".parquet"}
_RECORD_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_BAD_SHOWN = 3


class Files:
    """Files, folders, globs, URLs or "-" for standard input, and how to find documents in them.

    A document is a record of JSON Lines or Parquet, a line of any other file if `lines` is set, or else the whole file.
    Naming a `field` reads every file as records. `shard=(i, n)` keeps every nth document of each file, with i from 0.
    `skip_bad` passes over bad records, and counts them in `skipped`. `leave_out` names files or folders to pass over in
    a folder.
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
        shard = whole_number(shard[0], "a shard"), whole_number(shard[1], "the number of shards")
        if not 0 <= shard[0] < shard[1] <= MOST_SHARDS:
            raise OptionError(f"shard {shard[0]}/{shard[1]} does not exist; shards count from 0, as in 0/4 to 3/4")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise OptionError(f"unknown encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None
        if "" in paths:
            raise InputError("an input's name is empty; name a file or a folder")
        self.paths, self.leave_out = [os.fspath(path) for path in paths], [Path(path) for path in leave_out]
        self.lines, self.field, self.encoding, self.shard, self._skip_bad = lines, field, encoding, shard, skip_bad
        self.skipped = self.offered = 0  # bad records, and all documents that were read
        self._open: Any = None
        self._cut = self._lone = False

    def listing(self, leave_out: Collection[Path] = (), allow_empty: bool = False) -> list[Input]:
        """Every file once, sorted by its full name."""
        unwanted, found = {path.resolve() for path in (*self.leave_out, *leave_out)}, dict[str, Input]()
        for path in self.paths:
            found |= expand(path, unwanted, allow_empty)
        sources = [found[name] for name in sorted(found)]
        if self.lines and (records := list(filter(self.has_records, sources))):
            if len(records) == len(sources):
                raise _no_lines(records[0])
            log.warning("--lines cuts only the text files; in %s and its like, a record is a document", records[0])
        self._lone = len(sources) == 1
        return sources

    def options(self) -> tuple[object, ...]:
        """All that decides which documents a file gives."""
        return self.lines, self.field, codecs.lookup(self.encoding).name.removesuffix("-sig"), self.shard

    def has_records(self, source: Input) -> bool:
        """As far as its name and the options say."""
        return bool(self.field) or not _RECORD_SUFFIXES.isdisjoint(_suffixes(source))

    def documents(
        self,
        source: Input,
        on_position: Callable[[int], None] = lambda _: None,
        *,
        every_shard: bool = False,
        with_bad: bool = False,
        quiet: bool = False,
    ) -> Generator[Document]:
        """One file's documents. `on_position` hears how many of its bytes have been read.

        `with_bad` gives the bad records too, if they are skipped. A `quiet` reading counts and reports none.
        """

        def on_bad(error: InputError, document: Document) -> Iterable[Document]:
            if not self._skip_bad:
                raise InputError(f"{error} (--skip-bad passes over such records)")
            self.skipped += not quiet
            if self.skipped <= _BAD_SHOWN and not quiet:
                log.warning("skipping %s", error)
            return [document] if with_bad else []

        def on_end() -> None:
            self.offered += 0 if quiet else dealer.taken

        dealer = Dealer(self.shard[1], None if every_shard else self.shard[0])
        return self._documents(source, Reader(source.shown, self.field, dealer, on_bad), on_position, on_end)

    def all_documents(self) -> Iterator[Document]:
        return itertools.chain.from_iterable(map(self.documents, self.listing()))

    def _documents(
        self, source: Input, reader: Reader, on_position: Callable[[int], None], on_end: Callable[[], None]
    ) -> Generator[Document]:
        with self._reading(source), contextlib.ExitStack() as stack:
            stack.callback(on_end)
            opened: Any = stack.enter_context(source.open())
            self._open, self._cut = None if source.remote else opened, False
            raw = io.BufferedReader(opened) if source.remote else opened
            stream = stack.enter_context(containers.decompressed(source, raw))
            head = stream.peek(containers.HEAD)[: containers.HEAD]
            is_parquet = head.startswith(containers.PARQUET) and b"\0" in head
            nameless_records = not plain_name(source.relative).suffix and _RECORD_START.match(head)
            if self.lines and self._lone and (is_parquet or nameless_records):
                raise _no_lines(source)
            if is_parquet:
                yield from reader.rows(stream)
                return
            if source.relative.suffix.lower() == ".parquet":
                raise InputError(f"{source} is cut off or not Parquet; copy it again, or rename it")
            text = stack.enter_context(containers.as_text(source, stream, head, self.encoding))

            def read(method: Callable[[int], str]) -> Iterator[str]:
                unreported = PIECE
                with self._reading(source):
                    while part := method(PIECE):
                        if (unreported := unreported + len(part)) >= PIECE and source.size:
                            on_position(opened.tell())
                            unreported = 0
                        yield part
                    if source.size:
                        on_position(opened.tell())

            if self.has_records(source) or nameless_records:
                yield from reader.records(read(text.readline))
            else:
                yield from reader.lines(read(text.readline)) if self.lines else reader.whole(read(text.read))

    def cut_short(self) -> bool:
        """End the file in hand after what has been read of it, also under a read that waits. Says if there was one."""
        if not self._open or self._open.closed or self._cut:
            return False
        self._cut = True
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), self._open.fileno())
        return True

    @contextlib.contextmanager
    def _reading(self, source: Input) -> Iterator[None]:
        try:
            with containers.reading(source):
                yield
        except InputError:
            if not self._cut:  # a cut may leave half a record, or half a character
                raise


def plain_name(name: PurePath) -> PurePath:
    """A file's name, without a suffix of compression."""
    return name.with_suffix("") if name.suffix.lower() in containers.COMPRESSIONS else name


def plain_location(location: str) -> str:
    """The same for a whole path or URL."""
    stem, dot, suffix = location.rpartition(".")
    return stem if dot + suffix.lower() in containers.COMPRESSIONS else location


def _no_lines(source: Input) -> OptionError:
    return OptionError(f"--lines is for plain text, and in {source} each record is a document; leave --lines out")


def _suffixes(source: Input) -> list[str]:
    """The last, and before that one that a rotation or an editor may have added to, as in a.jsonl.1 or a.jsonl.txt."""
    suffixes = [suffix.lower() for suffix in plain_name(source.relative).suffixes[-2:]]
    return suffixes if suffixes and re.fullmatch(r"\.(\d+|txt)", suffixes[-1]) else suffixes[-1:]
