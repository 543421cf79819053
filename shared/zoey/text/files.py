"""Files of documents: which there are, how to recognise one again, and the text in each."""

import bz2
import codecs
import contextlib
import gzip
import hashlib
import io
import itertools
import json
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from zoey import defaults
from zoey.errors import InputError, OptionError
from zoey.text.tokenizer import PIECE

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STDIN = Path("-")
LONGEST_RECORD = 1 << 28  # characters; a record is the only thing that is held in memory whole

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_JSON_LINES = {".jsonl", ".ndjson", ".json"}
_END = 1 << 16  # bytes from each end of a file that go into its mark

Document = Iterable[str]  # in parts, which must be read before the next document


class Files:
    """Files, folders or "-" for standard input, and how to find documents in them.

    A document is a record of a JSON Lines file, a line of any other file if `lines` is set, or else the whole file.
    Naming a `field` reads every file as JSON Lines. `shard=(i, n)` keeps every nth document, with i from 0.
    `leave_out` names files or folders to pass over in a folder.
    """

    def __init__(
        self,
        *paths: str | os.PathLike[str],
        lines: bool = False,
        field: str | None = None,
        encoding: str = defaults.ENCODING,
        shard: tuple[int, int] = (0, 1),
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
        self.paths = [Path(path) for path in paths]
        self.leave_out = [Path(path) for path in leave_out]
        self._open: BinaryIO | None = None
        self._cut = False
        self.lines, self.field, self.encoding, self.shard = lines, field, encoding, shard

    def listing(self, leave_out: Collection[Path] = (), allow_empty: bool = False) -> list[Path]:
        """Every file once, sorted. A folder gives all below it but hidden names and what is to be left out."""
        unwanted = {path.resolve() for path in (*self.leave_out, *leave_out)}
        found = {}
        for path in self.paths:
            if path != STDIN and not path.exists():
                raise InputError(f"{path} does not exist; check the path")
            inside = list(_walk(path, unwanted)) if path.is_dir() else [path]
            if not inside and not allow_empty:
                raise InputError(f"{path} holds no files to read; put text in it, or name another input")
            found.update({os.path.abspath(file): file for file in inside})  # noqa: PTH100 (links keep their names)
        return [found[name] for name in sorted(found)]

    def mark(self, path: Path) -> int | None:
        """A 64-bit hash of a file's name, size and both ends, and of how it is read. A pipe has none."""
        if path == STDIN or not path.is_file():
            return None
        with _explained(path), path.open("rb") as file:
            head, size = file.read(_END), file.seek(0, os.SEEK_END)
            file.seek(max(size - _END, 0))
            how = self._field_of(path) or self.lines, self.shard, codecs.lookup(self.encoding).name.removesuffix("-sig")
            return short_hash(path.name, size, *how, data=head + file.read())

    def documents(self, path: Path, number: int, on_position: Callable[[int], None]) -> Iterator[Document]:
        """The documents of the listing's file `number`. `on_position` hears how many of its bytes have been read."""
        with self._reading(path), contextlib.ExitStack() as stack:
            raw = stack.enter_context(os.fdopen(os.dup(0), "rb") if path == STDIN else path.open("rb"))
            self._open, self._cut = raw, False
            decompress = _DECOMPRESSORS.get(path.suffix.lower(), contextlib.nullcontext)
            text = stack.enter_context(io.TextIOWrapper(stack.enter_context(decompress(raw)), self.encoding))

            def read(method: Callable[[int], str], limit: int) -> Iterator[str]:
                with self._reading(path):
                    for count, part in enumerate(iter(lambda: method(limit), "")):
                        if count == 0:
                            _refuse_binary(path, part)
                        if raw.seekable():
                            on_position(raw.tell())
                        yield part

            documents: Iterable[Document]
            if field := self._field_of(path):
                documents = _records(path, read(text.readline, LONGEST_RECORD), field)
            else:
                documents = _lines(read(text.readline, PIECE)) if self.lines else [read(text.read, PIECE)]
            yield from itertools.islice(documents, (self.shard[0] - number) % self.shard[1], None, self.shard[1])

    def cut_short(self) -> bool:
        """End the file in hand after what has been read of it, also under a read that waits. Says if there was one."""
        if not self._open or self._open.closed or self._cut:
            return False
        self._cut = True
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), self._open.fileno())
        return True

    @contextlib.contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            with _explained(path):
                yield
        except InputError:
            if not self._cut:  # a cut may leave half a record, or half a character
                raise

    def all_documents(self) -> Iterator[Document]:
        for number, path in enumerate(self.listing()):
            yield from self.documents(path, number, lambda _: None)

    def _field_of(self, path: Path) -> str | None:
        plain = path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path
        return self.field or ("text" if plain.suffix.lower() in _JSON_LINES else None)


def short_hash(*values: object, data: bytes = b"") -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(values).encode() + data).digest()[:8])


def _walk(folder: Path, unwanted: set[Path]) -> Iterator[Path]:
    with _explained(folder):
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    unwanted = unwanted | {folder.resolve()}  # a link can lead back up
    for entry in entries:
        if entry.resolve() not in unwanted:
            yield from _walk(entry, unwanted) if entry.is_dir() else [entry]


def _refuse_binary(path: Path, start: str) -> None:
    """NULs are sound UTF-8, so these would be learnt as prose."""
    if start[257:263] in ("ustar\0", "ustar "):
        raise InputError(f"{path} is a tar archive; unpack it, and name the folder")
    if start.count("\0") > max(len(start) // 4, 4):
        raise InputError(f"{path} is full of NULs; if it is text in UTF-16, say so with --encoding utf-16-le")


def _lines(parts: Iterator[str]) -> Iterator[Document]:
    def line(part: str) -> Iterator[str]:
        while part and not part.endswith("\n"):
            yield part
            part = next(parts, "")
        yield part[:-1]

    for first in parts:
        if first.strip() or len(first) == PIECE:
            yield (document := line(first))
            for _ in document:  # what another shard's line left unread
                pass


def _records(path: Path, lines: Iterable[str], field: str) -> Iterator[Document]:
    for number, line in enumerate(lines, 1):
        if len(line) == LONGEST_RECORD:
            raise InputError(
                f"{path}:{number}: a record has over {LONGEST_RECORD:,} characters; save it as a text file"
            )
        if line.isspace():
            continue
        if line.lstrip().startswith("["):
            raise InputError(f"{path}:{number}: this is a JSON array; write one object a line, as jq -c '.[]' does")
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg}, column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            raise InputError(f"{path}:{number}: not JSON ({cause}); each line must be one whole object") from None
        if not isinstance(record, dict) or not isinstance(record.get(field), str):
            names = [name for name in record if isinstance(record[name], str)] if isinstance(record, dict) else []
            fix = (
                f"choose from {names[:8]} with --field" if names else "each line must be an object with a string field"
            )
            raise InputError(f"{path}:{number}: the record has no text in {field!r}; {fix}")
        yield [record[field]]


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} does not decode ({error}); if it is text, name its encoding with --encoding"
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        raise InputError(f"{path} is cut off, damaged or not {path.suffix} ({error}); copy it again") from None
