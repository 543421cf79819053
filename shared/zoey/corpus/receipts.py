"""The hidden receipt beside each output, which says what made it and from what, so that a rerun destroys nothing."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from zoey.store.atomic import Writer
from zoey.store.permissions import Barriers

_SUFFIX = ".made"


class Contents(msgspec.Struct, frozen=True):
    version: str  # equal while the file is untouched, which saves reading it; or empty
    sha256: str  # empty for a pipe or a URL


class Receipt(msgspec.Struct, frozen=True, kw_only=True):
    job: int  # a hash of the models and the options, but for the shard
    shard: tuple[int, int]
    source: bytes  # the input's URL, or its path from the output's folder; empty for a pipe
    input: Contents
    output: Contents
    mode: int  # the widest that the input allowed
    cutoffs: int = 0  # a hash of those of a share, which any other input may move
    queries: int = 0  # a hash of those of the input's URLs
    replaces: str = ""  # the sha256 of an earlier output, which is still there if the job died just after this


def read_receipt(output: Path) -> Receipt | None:
    try:
        return msgspec.json.decode(_path(output).read_bytes(), type=Receipt)
    except FileNotFoundError, NotADirectoryError, msgspec.MsgspecError:
        return None


def write_receipt(output: Path, receipt: Receipt, barriers: Barriers) -> None:
    with Writer(_path(output), holder="command") as writer, writer.replacing(barriers) as file:
        file.write(msgspec.json.encode(receipt))


def outputs_in(folder: Path) -> Iterator[Path]:
    """The files below a folder that have a receipt."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        present = set(names)
        yield from (Path(parent, name) for name in sorted(names) if f".{name}{_SUFFIX}" in present)


def sha256(file: BinaryIO) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def _path(output: Path) -> Path:
    return output.with_name(f".{output.name}{_SUFFIX}")
