"""From an input's bytes to its text: compression, encodings, and the kinds of file that are not text at all."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from zoey.errors import InputError
from zoey.inputs.paths import Input, explained
from zoey.store.versions import starts_a_model

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD = 4096  # bytes that decide what a file is
PARQUET = b"PAR1"
# Bytes that do not decode become these, so that an error can name its line.
UNDECODED = re.compile("[\udc80-\udcff]")

# By suffix: how such a file starts, and how to open it.
COMPRESSIONS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    ".gz": (rb"\x1f\x8b", gzip.open),
    ".bz2": (rb"BZh[1-9](1AY|\x17r)", bz2.open),
    ".xz": (rb"\xfd7zXZ", lzma.open),
    ".zst": (rb"\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18", zstd.open),
}
_ARCHIVE = re.compile(rb"PK\x03\x04|PK\x05\x06|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]", re.DOTALL)


def decompressed(source: Input, raw: io.BufferedReader) -> Any:
    """Its first bytes decide, since a pipe has no name and a download may have the wrong one."""
    head = raw.peek(HEAD)
    for start, decompress in COMPRESSIONS.values():
        if re.match(start, head):
            return decompress(raw)
    if (suffix := source.relative.suffix.lower()) in COMPRESSIONS:
        raise InputError(f"{source} is cut off or not {suffix}; copy it again, or rename it")
    return raw


def as_text(source: Input, stream: Any, head: bytes, encoding: str) -> io.TextIOWrapper:
    if starts_a_model(head):
        raise InputError(
            f"{source} is a model, and not text; zoey train takes a model after -o, and zoey up after --model"
        )
    if _ARCHIVE.match(head):
        raise InputError(f"{source} is an archive; unpack it, and name the folder")
    if codecs.lookup(encoding).name.startswith("utf-8"):
        encoding = "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    start = head.decode(encoding, "replace")
    nuls = start.count("\0")
    if head.startswith(b"%PDF-") or nuls > max(len(start) // 4, 4) or (nuls and "\ufffd" in start[:-1]):
        raise InputError(f"{source} is a binary file; leave it out, or if it is UTF-16 or UTF-32, name its --encoding")
    return io.TextIOWrapper(stream, encoding, "surrogateescape")


def undecodable(place: str) -> InputError:
    return InputError(f"{place}: this is not text in the encoding being read; name the file's with --encoding")


@contextlib.contextmanager
def reading(source: Input) -> Iterator[None]:
    with explained(source, source.remote):
        try:
            yield
        except UnicodeError:
            raise undecodable(source.shown) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            if isinstance(error, OSError) and (error.errno or source.remote):
                raise
            raise InputError(f"{source} is cut off or damaged ({error}); copy it again") from None
