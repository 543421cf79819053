"""The `.trinity` file: header, codebook, roles, metadata and a CRC, little-endian."""

import os
import struct
import zlib
from typing import BinaryIO, NamedTuple

import numpy as np

from zoey.errors import InputError, ModelError, NewerFormat
from zoey.store.versions import TRINITY_MAGIC as MAGIC
from zoey.store.versions import starts_a_model
from zoey.trinity.forward import CONTEXT, HEADS, ROLES
from zoey.trinity.weights import DIMENSION_RANGE, Weights
from zoey.vsa import pack, unpack

VERSION = (1, 0)

_HEADER, _METADATA, _CRC = struct.Struct("<4sBBHHHIIIII"), struct.Struct("<IfffIQ"), struct.Struct("<I")
_HEAD = 256  # bytes, enough to know a model of any kind
_MOST_COUNT = 0xFFFFFFFF
_LARGEST = 1 << 28  # bytes; twice what the most symbols take at the most dimensions


class Metadata(NamedTuple):
    epochs: int = 0
    train_loss: float = 0.0
    eval_loss: float = 0.0
    perplexity: float = 0.0
    samples: int = 0
    timestamp: int = 0  # Unix time


def to_bytes(weights: Weights, metadata: Metadata) -> bytes:
    names = (symbol.encode() for symbol in weights.symbols)
    codebook = b"".join(
        bytes([len(name), *name, *row]) for name, row in zip(names, pack(weights.codebook), strict=True)
    )
    roles = b"".join(bytes([number, *row]) for number, row in enumerate(pack(weights.roles)))
    offsets = np.cumsum([_HEADER.size, len(codebook), len(roles)]).tolist()
    header = _HEADER.pack(
        MAGIC, *VERSION, weights.dimensions, len(weights.symbols), len(ROLES), HEADS, CONTEXT, *offsets
    )
    counts = metadata._replace(epochs=min(metadata.epochs, _MOST_COUNT), samples=min(metadata.samples, _MOST_COUNT))
    body = header + codebook + roles + _METADATA.pack(*counts)
    return body + _CRC.pack(zlib.crc32(body))


def read(file: BinaryIO, name: object) -> tuple[Weights, Metadata]:
    """Raises ValueError with what is wrong. It trusts no size in the header that disagrees with the file's length."""
    head, length = file.read(_HEAD), file.seek(0, os.SEEK_END)
    if starts_a_model(head) and not head.startswith(MAGIC):
        raise ModelError(f"{name} is Zoey's model; leave the word trinity out of the command")
    header = head[: _HEADER.size]
    if len(header) < _HEADER.size or header[:3] != MAGIC[:3]:
        raise ValueError(
            "it is cut short" if header[:4] == MAGIC else "it is another kind of file" if header else "it is empty"
        )
    magic, major, minor, dimensions, symbols, *shape, codebook_at, roles_at, metadata_at = _HEADER.unpack(header)
    if (magic, major, minor) > (MAGIC, *VERSION) and length <= _LARGEST:
        _checked(file)
        raise NewerFormat.of(name, f"{major}.{minor}", "{}.{}".format(*VERSION))
    if (magic, major, minor) != (MAGIC, *VERSION):
        raise ValueError(f"there is no version {major}.{minor} of its kind")
    packed = -(-dimensions // 5)
    possible = dimensions in DIMENSION_RANGE and symbols and shape == [len(ROLES), HEADS, CONTEXT]
    if not (possible and codebook_at == _HEADER.size and metadata_at == roles_at + len(ROLES) * (1 + packed)):
        raise ValueError("its header is impossible")
    if not symbols * (packed + 2) <= roles_at - codebook_at <= symbols * (packed + 256):
        raise ValueError(f"its codebook cannot hold {symbols} symbols")
    if length != metadata_at + _METADATA.size + _CRC.size:
        raise ValueError("it is cut short, or has bytes after its end")
    data = _checked(file)
    names, rows, at = list[str](), list[bytes](), codebook_at
    while len(names) < symbols and at < roles_at:
        names.append(data[at + 1 : (at := at + 1 + data[at])].decode())
        rows.append(data[at : (at := at + packed)])
    if at != roles_at or len(set(names) - {""}) != symbols:
        raise ValueError("its symbols are empty, repeated, or do not fill the codebook")
    roles = np.frombuffer(data[roles_at:metadata_at], np.uint8).reshape(len(ROLES), -1)
    if roles[:, 0].tolist() != list(range(len(ROLES))):
        raise ValueError("its roles are not numbered 0 to 10")
    metadata = Metadata(*_METADATA.unpack_from(data, metadata_at))
    if not np.isfinite(metadata[1:4]).all():
        raise ValueError("its losses are not numbers")
    try:
        codebook = unpack(np.frombuffer(b"".join(rows), np.uint8).reshape(symbols, packed), dimensions)
        return Weights(tuple(names), codebook, unpack(roles[:, 1:], dimensions)), metadata
    except InputError as error:
        raise ValueError(str(error)) from None


def _checked(file: BinaryIO) -> bytes:
    file.seek(0)
    data = file.read()
    if _CRC.pack(zlib.crc32(data[: -_CRC.size])) != data[-_CRC.size :]:
        raise ValueError("its checksum does not match, so it is damaged")
    return data
