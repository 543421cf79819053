"""From an input's bytes to its content: decompressed, with its first bytes known, and decoded."""

import codecs
import contextlib
import functools
import gzip
import io
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from zoey.errors import InputError
from zoey.inputs.compression import FAULTS, compression_of
from zoey.inputs.paths import Input, explained
from zoey.text.codec import PIECE

HEAD = 1 << 16  # bytes that decide what a file is
_BLOCK, _LONGEST_BLOCK = 1 << 20, 1 << 23  # bytes
BOM = "\ufeff"
# Bytes that do not decode become these, so that an error can name its line.
_UNDECODED = re.compile("[\udc80-\udcff]")


class BadFile(InputError):
    """The rest of a file cannot be read, and another try would not help. With --skip-bad, the next file is read."""


class Content:
    """An open input. Its first bytes decide its compression, since a pipe has no name and a download may lie."""

    def __init__(self, source: Input, file: BinaryIO, encoding: str) -> None:
        self.source, self.file = source, file
        self.on_position: Callable[[int], None] = lambda _: None  # hears how many bytes of the file have been read
        self._plain = _Headed(source, file, self._report)
        self.compression = compression_of(self._plain.head)
        if self.compression:
            self._plain = _Headed(source, self.compression.reading(io.BufferedReader(self._plain)))
        self.head = self._plain.head
        if self._plain.fault and not self.head:
            raise self._plain.fault
        self.is_short = len(self.head) < HEAD  # the head is all of it
        self.encoding = codecs.lookup(encoding).name
        if self.encoding.startswith("utf-8"):
            wide = self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            self.encoding = "utf-16" if wide else "utf-8-sig"
        self.start = self.head.decode(self.encoding, "replace")

    @functools.cached_property
    def stream(self) -> io.BufferedReader:
        return io.BufferedReader(self._plain, HEAD)

    @property
    def has_bom(self) -> bool:
        return self.head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))

    @property
    def line_end(self) -> str:
        """That of its first line."""
        before, newline, _ = self.start.partition("\n")
        return "\r\n" if newline and before.endswith("\r") else "\n"

    def text(self, newline: str | None) -> io.TextIOWrapper:
        self._text = io.TextIOWrapper(self.stream, self.encoding, "surrogateescape", newline)  # kept, or it would close
        return self._text

    def pieces(self, newline: str | None) -> Iterator[str]:
        """Its text in pieces of one length. A fault is raised only after the last, which a failed read would lose."""
        self._plain.ends_at_fault = True
        yield from iter(functools.partial(self.text(newline).read, PIECE), "")
        if self._plain.fault:
            raise self._plain.fault

    def lines(self, block: BinaryIO | None = None) -> io.TextIOWrapper:
        """A line ends at a newline, as wc counts them. A carriage return ends one only in a file that has no other."""
        if block:
            return io.TextIOWrapper(block, self.encoding, "surrogateescape", "\n")
        return self.text(None if self._has_only_returns else "\n")

    @property
    def has_plain_lines(self) -> bool:
        """The byte of a newline ends each, and stands for nothing else."""
        return self.encoding == "utf-8-sig" and not self._has_only_returns

    @property
    def _has_only_returns(self) -> bool:
        return "\r" in self.start and "\n" not in self.start

    def blocks(self) -> Iterator[bytes]:
        """Whole lines, first a few and then many at a time. A very long line, or a fault, is left for `lines`."""
        self._plain.ends_at_fault, held, size = True, b"", HEAD
        while len(held) < _LONGEST_BLOCK and (more := self.stream.read(size)):
            end, size = more.rfind(b"\n") + 1, min(4 * size, _BLOCK)
            if end:
                yield b"".join([held, memoryview(more)[:end]])
            held = more[end:] if end else held + more
        self._plain.ends_at_fault, self._before = False, self.stream  # kept, or it would close
        self._plain = _Headed(self.source, self.stream)
        self._plain.head = held + self._plain.head
        del self.stream

    def _report(self, position: int) -> None:
        self.on_position(position)


class _Headed(io.RawIOBase):
    """A stream whose head is known in advance. All that stands before a fault is given out before the error."""

    def __init__(self, source: Input, stream: Any, on_position: Callable[[int], None] | None = None) -> None:
        self._source, self._on_position = source, on_position
        self._read = getattr(stream, "read1", stream.read)
        self.fault: BadFile | None = None
        self.ends_at_fault = False  # and leaves the error to its owner
        self._has_ended = False
        self._given, self.head = 0, b""
        while len(self.head) < HEAD and (more := self._more(HEAD - len(self.head))):
            self.head += more

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.head[self._given : self._given + len(buffer)] or self._more(len(buffer))
        if not data and self.fault and not self.ends_at_fault:
            raise self.fault
        buffer[: len(data)] = data
        self._given += len(data)
        if self._on_position:
            self._on_position(self._given)
        return len(data)

    def _more(self, size: int) -> bytes:
        data = b""
        try:
            with reading(self._source):
                data = b"" if self._has_ended else self._read(size)  # a terminal would wait for a second end
        except BadFile as error:
            self.fault = error
        self._has_ended = not data
        return data


def undecoded(text: str) -> re.Match[str] | None:
    """The first byte that did not decode. Encoding shows that there is none sooner than searching does."""
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        return _UNDECODED.search(text)
    return None


UNDECODABLE = "this is not text in the encoding being read; name the file's with --encoding"


@contextlib.contextmanager
def reading(source: Input) -> Iterator[None]:
    """Other libraries' errors as ours."""
    with explained(source, source.remote):
        try:
            yield
        except UnicodeError:
            raise BadFile(f"{source}: {UNDECODABLE}") from None
        except FAULTS as error:
            if isinstance(error, OSError) and (error.errno or (source.remote and type(error) is not gzip.BadGzipFile)):
                raise
            raise BadFile(f"{source} is cut off or damaged ({error}); copy it again") from None
