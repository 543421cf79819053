"""The kinds of compression: how each is known, read and written."""

import bz2
import functools
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from compression import zstd
from pathlib import PurePath
from typing import Any, BinaryIO, NamedTuple

from zoey.parallel import thread_count

FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)
_BLOCK = 1 << 16
_LONG_WINDOW = {zstd.DecompressionParameter.window_log_max: 31}  # as zstd --long=31 writes
_ZSTD_WRITING: dict[int, int] = {
    zstd.CompressionParameter.checksum_flag: 1,
    zstd.CompressionParameter.nb_workers: min(zstd.CompressionParameter.nb_workers.bounds()[1], thread_count()),
    zstd.CompressionParameter.job_size: min(zstd.CompressionParameter.job_size.bounds()[1], 1 << 21),
}


class _Streams:
    """Streams that follow each other. bz2.open and lzma.open end in silence at padding, or at a later one's damage."""

    def __init__(self, new: Callable[[], Any], file: BinaryIO) -> None:
        self._new, self._file, self._stream = new, file, new()

    def read(self, size: int) -> bytes:
        while True:
            data = b""
            if self._stream.eof:
                data = self._stream.unused_data
                while not (data := data.lstrip(b"\0")):
                    if not (data := self._file.read(_BLOCK)):
                        return b""
                self._stream = self._new()
            elif self._stream.needs_input and not (data := self._file.read(_BLOCK)):
                raise EOFError("it ends within a compressed stream")
            if plain := self._stream.decompress(data, size):
                return plain


class Compression(NamedTuple):
    suffixes: tuple[str, ...]
    start: bytes  # a pattern
    reading: Callable[[Any], Any]
    writing: Callable[[Any], Any]  # at a level that nearly keeps up with scoring, and with no name or time


GZIP_LEVEL = 4
GZIP = Compression((".gz", ".gzip"), rb"\x1f\x8b", gzip.open, lambda file: gzip.GzipFile("", "wb", GZIP_LEVEL, file, 0))
COMPRESSIONS = (
    GZIP,
    Compression(
        (".bz2", ".bzip2"),
        rb"BZh[1-9](1AY|\x17r)",
        functools.partial(_Streams, bz2.BZ2Decompressor),
        functools.partial(bz2.open, mode="wb"),
    ),
    Compression(
        (".xz",),
        rb"\xfd7zXZ",
        functools.partial(_Streams, lzma.LZMADecompressor),
        functools.partial(lzma.open, mode="wb", preset=1),
    ),
    Compression(
        (".zst", ".zstd"),
        rb"\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18",
        functools.partial(zstd.open, options=_LONG_WINDOW),
        functools.partial(zstd.open, mode="wb", options=_ZSTD_WRITING),
    ),
)
BY_SUFFIX = {suffix: each for each in COMPRESSIONS for suffix in each.suffixes}
_COMPRESSED = re.compile(b"|".join(b"(?P<c%d>%b)" % (n, each.start) for n, each in enumerate(COMPRESSIONS)))


def compression_of(head: bytes) -> Compression | None:
    return COMPRESSIONS[int(str(found.lastgroup)[1:])] if (found := _COMPRESSED.match(head)) else None


def plain_name(name: PurePath) -> PurePath:
    """A file's name, without a suffix of compression."""
    return name.with_suffix("") if name.suffix.lower() in BY_SUFFIX else name


def plain_location(location: str) -> str:
    """The same for a whole path or URL."""
    stem, dot, suffix = location.rpartition(".")
    return stem if dot + suffix.lower() in BY_SUFFIX else location
