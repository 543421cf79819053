"""The one way in to users' files, for every command and service."""

import codecs
import contextlib
import copy
import functools
import io
import itertools
import logging
import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from zoey import defaults
from zoey.errors import InputError, OptionError, whole_number
from zoey.hashes import short_hash
from zoey.inputs import formats, sides
from zoey.inputs.compression import Compression
from zoey.inputs.containers import BadFile, Content, reading
from zoey.inputs.documents import Document, Keeping, Reader, Task
from zoey.inputs.labels import Labels
from zoey.inputs.paths import Input, expand, refuse_lookalikes, some_names
from zoey.inputs.readers import READERS
from zoey.inputs.shards import MOST_SHARDS, Dealer, shard_of_file

log = logging.getLogger("zoey")
PLAIN = ("text", "lines", "paragraphs")  # the formats that have no records
_BAD_SHOWN = 3


class Files:
    """Files, folders, globs, URLs or "-" for standard input, and how to find documents in them.

    A document is a record or a row; or a text file, or each of its `lines` or `paragraphs`. `field` names the one or
    more fields that hold a record's text, and `format` overrides the choice of reader. `shard=(i, n)` keeps every nth
    document of each file, with i from 0, or with `shard_by="file"` about every nth file. `skip_bad` passes over bad
    records, which it counts in `skipped`, and the unreadable part of the files that it lists in `bad_files`.
    `label` names the field that holds a record's label, for a classifier.
    `leave_out` names files or folders to pass over in a folder.
    """

    def __init__(
        self,
        *paths: str | os.PathLike[str],
        lines: bool = False,
        paragraphs: bool = False,
        field: str | Sequence[str] | None = None,
        label: str | None = None,
        format: str | None = None,
        encoding: str = defaults.ENCODING,
        shard: tuple[int, int] = (0, 1),
        shard_by: str = "document",
        skip_bad: bool = False,
        leave_out: Collection[str | os.PathLike[str]] = (),
    ) -> None:
        shard = whole_number(shard[0], "a shard"), whole_number(shard[1], "the number of shards")
        if not 0 <= shard[0] < shard[1] <= MOST_SHARDS:
            raise OptionError(f"shard {shard[0]}/{shard[1]} does not exist; shards count from 0, as in 0/4 to 3/4")
        if shard_by not in ("document", "file"):
            raise OptionError(f"--shard-by takes document or file, not {shard_by!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise OptionError(f"unknown encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None
        if "" in paths:
            raise InputError("an input's name is empty; name a file or a folder")
        self.paths, self.leave_out = [os.fspath(path) for path in paths], [Path(path) for path in leave_out]
        refuse_lookalikes(self.paths)
        self.fields = tuple(filter(None, [field] if isinstance(field, str) else field or ()))
        self.labels = Labels(label) if label is not None else None
        self.cut = "lines" if lines else "paragraphs" if paragraphs else None  # a text file's documents
        self.format, self.encoding, self.skips_bad = format and formats.checked(format, "--format"), encoding, skip_bad
        self._refuse_contradictions(lines and paragraphs)
        self.shard, self.file_shard = ((0, 1), shard) if shard_by == "file" else (shard, (0, 1))
        self.all_files = 0  # a hash of the names and sizes of the last listing, with other shards' files
        self.skipped = self.offered = 0  # bad records, and all documents that were read
        self.bad_files: list[str] = []
        self._pipes: dict[Input, Content] = {}  # that have been looked at, and wait to be read
        self._passed_over: set[str] = set()
        self._warned_of_cut = False  # a teacher lists its files every few seconds
        self._open: Any = None  # the local file in hand, for `cut_short`
        self._is_cut_short = False
        self._lone = False  # the last listing had only one file

    def _refuse_contradictions(self, cut_twice: bool) -> None:
        if cut_twice:
            raise OptionError("give --lines or --paragraphs, and not both")
        if self.cut and (self.fields or self.format not in (None, "text")):
            raise OptionError(f"--{self.cut} is for plain text, and each record is a document; leave --{self.cut} out")
        if self.fields and self.format == "text":
            raise OptionError("plain text has no fields; leave --field or --format out")
        if len(set(self.fields)) < len(self.fields):
            raise OptionError("--field names one field twice")

    def listing(self, leave_out: Collection[Path] = (), allow_empty: bool = False) -> list[Input]:
        """Every file of this shard once, sorted by its full name."""
        unwanted = {path.resolve() for path in (*self.leave_out, *leave_out)}
        found, papers = dict[str, Input](), set[Input]()
        for path in self.paths:
            within = expand(path, unwanted, allow_empty)
            papers = (papers - set(within.values())) | set(sides.papers(within.values(), self._has_records))
            found |= within
        aside = {*papers, *sides.markers(found.values())}
        if news := sorted({source.shown for source in aside} - self._passed_over):
            log.warning("passing over side files, which are not data: %s", some_names(news))
            self._passed_over.update(news)
        sources = [found[name] for name in sorted(found) if found[name] not in aside]
        if self.cut and not self.format and (records := [each for each in sources if formats.named(each.relative)]):
            if len(records) == len(sources):
                raise self._not_plain(records[0])
            if not self._warned_of_cut:
                log.warning(
                    "--%s cuts only the text files; in %s and its like, a record is a document", self.cut, records[0]
                )
            self._warned_of_cut = True
        self._lone = len(sources) == 1
        return self._own(sources)

    def _own(self, sources: list[Input]) -> list[Input]:
        index, count = self.file_shard
        if count == 1:
            return sources
        if any(source.is_pipe for source in sources):
            raise OptionError("a pipe cannot be dealt out whole; leave --shard-by out")
        self.all_files = short_hash(sorted((str(source.relative), source.size or 0) for source in sources))
        own = [source for source in sources if shard_of_file(source.relative, count) == index]
        if not own:
            log.warning("shard %s/%s has no file; without --shard-by, all shards share each file", index, count)
        return own

    def options(self) -> tuple[object, ...]:
        """All that decides which documents a file gives, but for the shard."""
        options = self.cut, self.fields, self.format, codecs.lookup(self.encoding).name.removesuffix("-sig")
        return (*options, self.labels.field) if self.labels else options

    def look(self, source: Input) -> tuple[str, Compression | None] | None:
        """A file's format and compression; or None for a bad file that is passed over."""
        with self._guarded(source, False), contextlib.ExitStack() as stack:
            content = self._content(source, stack)
            format = self._format(content)
            if source.is_pipe:
                self._pipes[source] = content
                stack.pop_all()
            return format, content.compression
        return None

    @contextlib.contextmanager
    def reader(
        self,
        source: Input,
        keeping: Keeping = "text",
        *,
        every_shard: bool = False,
        with_bad: bool = False,
        quiet: bool = False,
        leaves_folder: bool = False,
    ) -> Iterator[Reader | None]:
        """None for a bad file that is passed over.

        `with_bad` gives the bad records too, if they are skipped. A `quiet` reading counts and reports none.
        `leaves_folder` adds to a table the columns that the names of its folders hold.
        """

        def on_bad(error: InputError, document: Document) -> Iterable[Document]:
            if not self.skips_bad:
                raise InputError(f"{error} (--skip-bad passes over such records)")
            self.skipped += not quiet
            if self.skipped <= _BAD_SHOWN and not quiet:
                log.warning("skipping %s", error)
            return [document] if with_bad else []

        dealer, reader = Dealer(self.shard[1], None if every_shard else self.shard[0]), None
        guarded = functools.partial(self._guarded, source, quiet)
        is_alone = len(self.paths) == 1 and (source.size is None or Path(self.paths[0]).name == source.relative.name)
        with contextlib.ExitStack() as stack:
            with guarded():
                format = self._format(content := self._content(source, stack))
                task = Task(self.fields, keeping, dealer, on_bad, guarded, stack, leaves_folder, is_alone)
                reader = READERS[format](content, format, task)
            try:
                yield reader
            finally:
                self.offered += 0 if quiet else dealer.taken

    def documents(
        self, source: Input, on_position: Callable[[int], None] | None = None, **how: Any
    ) -> Generator[Document]:
        """One file's documents, read as by `reader`. `on_position` hears how many of its bytes have been read."""
        how |= {"keeping": "records", "leaves_folder": True} if self.labels else {}
        with self.reader(source, **how) as reader:
            if reader:
                reader.content.on_position = on_position or reader.content.on_position
                yield from self.labels.joined(reader) if self.labels else reader.documents()

    def all_documents(self) -> Iterator[Document]:
        return itertools.chain.from_iterable(map(self.documents, self.listing()))

    def of_all_shards(self, keeping: Keeping) -> Iterator[Document]:
        """For a look ahead, which counts and reports nothing."""
        (whole := copy.copy(self)).file_shard = 0, 1
        for source in whole.listing():
            yield from whole.documents(source, keeping=keeping, every_shard=True, quiet=True)

    def refuse_only_bad(self) -> None:
        """Raises InputError if all that has been read was skipped."""
        if self.skipped and self.skipped == self.offered:
            raise InputError(f"all {self.skipped:,} records are bad; check --field and --encoding")
        if self.bad_files and not self.offered and self.shard[1] == 1:
            raise InputError("no document could be read; mend or replace the files that were skipped")

    def cut_short(self) -> bool:
        """End the file in hand after what has been read of it, also under a read that waits. Says if there was one."""
        if not self._open or self._open.closed or self._is_cut_short:
            return False
        self._is_cut_short = True
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), self._open.fileno())
        return True

    def _content(self, source: Input, stack: contextlib.ExitStack) -> Content:
        content = self._pipes.pop(source, None) if self._pipes else None
        file = content.file if content else source.open()
        stack.callback(file.close)
        self._open, self._is_cut_short = None if source.remote else file, False
        return content or Content(source, file, self.encoding)

    def _format(self, content: Content) -> str:
        format = formats.choose(content, self.format, self.fields, bool(self.cut))
        if self.cut and self._lone and format != "text":
            raise self._not_plain(content.source)
        return self.cut if self.cut and format == "text" else format

    def _has_records(self, source: Input) -> bool:
        if self.format or self.fields or formats.named(source.relative) or source.size is None:
            return self.format != "text"
        with contextlib.suppress(InputError), reading(source), source.open() as file:
            return formats.choose(Content(source, file, self.encoding), None, (), bool(self.cut)) != "text"
        return False

    def _not_plain(self, source: Input) -> OptionError:
        return OptionError(
            f"--{self.cut} is for plain text, and in {source} each record is a document; "
            f"leave --{self.cut} out, or add --format text"
        )

    @contextlib.contextmanager
    def _guarded(self, source: Input, quiet: bool) -> Iterator[None]:
        try:
            with reading(source):
                yield
        except InputError as error:
            if self._is_cut_short:  # a cut may leave half a record, or half a character
                return
            if not (self.skips_bad and isinstance(error, BadFile)):
                raise
            if not quiet and source.shown not in self.bad_files:
                self.bad_files.append(source.shown)
                log.warning("skipping what cannot be read: %s", error)
