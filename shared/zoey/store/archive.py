"""The `.zoey` container: an uncompressed zip of `.npy` arrays, aligned to be used where they lie, and then JSON.

A zip's own CRCs leave its headers and padding unchecked, so the zip's comment holds a CRC of every byte before it.
Every later format must keep that comment and the JSON's `format`, by which an older Zoey knows to refuse it.
"""

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from zoey.arrays import Arrays
from zoey.store.memory import Hold, private_copy
from zoey.store.versions import starts_a_classifier

MAGIC = b"PK\x03\x04"
OVERHEAD = 2048  # bytes of zip and npy headers, at most
ALIGNMENT = 64

_JSON = "organism.json"
_SEAL = b"zoey crc32 "
_DIGITS = 8
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra fields
_ZIP64_EXTRA = 20  # bytes of the extra field that holds a member's 64-bit sizes
_PADDING = struct.Struct("<HH")  # an extra field that readers pass over
_PADDING_ID = 0x5A59


def write(file: BinaryIO, arrays: Arrays, json: bytes) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = _member(f"{name}.npy")
            header = _LOCAL_HEADER.size + len(member.filename) + _PADDING.size + _ZIP64_EXTRA
            gap = -(file.tell() + header) % ALIGNMENT
            member.extra = _PADDING.pack(_PADDING_ID, gap) + bytes(gap)
            with archive.open(member, "w", force_zip64=True) as data:
                np.lib.format.write_array(data, array, version=(1, 0))
        archive.writestr(_member(_JSON), json)
        archive.comment = _SEAL + bytes(_DIGITS)
    length, crc = file.tell() - _DIGITS, 0
    file.seek(0)
    while part := file.read(min(1 << 20, length - file.tell())):
        crc = zlib.crc32(part, crc)
    file.seek(length)
    file.write(b"%08x" % crc)


class Archive:
    """Holds a file's bytes, and checks their CRC unless `checked` says that this has been done before.

    Raises ValueError with what is wrong.
    """

    def __init__(self, file: BinaryIO, hold: Hold = private_copy, checked: Callable[[], bool] = lambda: False) -> None:
        self._data = data = hold(file)
        if data[-len(_SEAL) - _DIGITS : -_DIGITS] != _SEAL:
            raise ValueError("it is cut short, or is a zip that Zoey did not write")
        self.seal = bytes(data[-_DIGITS:])
        if not checked() and b"%08x" % zlib.crc32(data[:-_DIGITS]) != self.seal:
            raise ValueError("its checksum does not match, so it is damaged")
        try:
            with zipfile.ZipFile(_Reader(data)) as archive:
                self.json = archive.read(_JSON)
                self._members = [member for member in archive.infolist() if member.filename != _JSON]
        except (zipfile.BadZipFile, KeyError, OSError) as error:
            raise ValueError(str(error)) from None

    @property
    def is_classifier(self) -> bool:
        return starts_a_classifier(bytes(self._data[:64]))

    def arrays(self) -> Arrays:
        return {member.filename.removesuffix(".npy"): _array(self._data, member) for member in self._members}


class _Reader(io.RawIOBase):
    """Bytes as a file. BytesIO would copy them."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._position = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max((0, self._position, len(self._data))[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        part = self._data[self._position : self._position + len(buffer)]
        buffer[: len(part)], self._position = part, self._position + len(part)
        return len(part)


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
    member.external_attr = 0o644 << 16
    return member


def _array(data: memoryview, member: zipfile.ZipInfo) -> NDArray[Any]:
    start = member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(data, member.header_offset))
    header = io.BytesIO(data[start : start + 4 * ALIGNMENT])
    np.lib.format.read_magic(header)
    (length,), _, dtype = np.lib.format.read_array_header_1_0(header)
    return np.frombuffer(data, dtype, length, start + header.tell())
