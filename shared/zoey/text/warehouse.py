"""Reading a teacher's warehouse: numbered records of text that was never a file.

A warehouse is a folder of segments, each named by its first record's number. A segment is JSON Lines in which every
line is a gzip member of its own, so appending never rewrites a byte and a torn last line can be told from damage.
"""

import itertools
import secrets
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from zoey.errors import InputError
from zoey.store.versions import refuse_newer
from zoey.text.chunks import Cursor, batches, chunks
from zoey.text.tokenizer import VOCABULARY, encode
from zoey.text.windows import Alternative, Window, windows

FORMAT = 1
LABEL = ".warehouse"
SUFFIX = ".jsonl.gz"
GZIP = 31  # zlib's name for the format
MOST_ALTERNATIVES = 32
_BLOCK = 1 << 12
_Token = Annotated[int, msgspec.Meta(ge=0, lt=VOCABULARY)]
_Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Label(msgspec.Struct):
    format: int
    id: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{16}$")]


class Record(msgspec.Struct, omit_defaults=True):
    text: str
    id: str = ""
    repeat: Annotated[int, msgspec.Meta(ge=1)] = 1
    # By the number of a token of the text: the ids that the teacher thought possible there, with their probabilities.
    alternatives: dict[
        int, Annotated[list[tuple[_Token, _Probability]], msgspec.Meta(max_length=MOST_ALTERNATIVES)]
    ] = {}


def is_warehouse(folder: Path) -> bool:
    return (folder / LABEL).is_file()


def new_label() -> bytes:
    return msgspec.json.encode(_Label(FORMAT, secrets.token_hex(8)))


def read_id(folder: Path) -> int:
    """The random number that names this source in a model."""
    try:
        refuse_newer(folder, label := (folder / LABEL).read_bytes(), FORMAT)
        return int(msgspec.json.decode(label, type=_Label).id, 16)
    except (OSError, msgspec.MsgspecError) as error:
        raise InputError(f"cannot read {folder / LABEL} ({error}); restore it, or move the warehouse away") from None


def segment_path(folder: Path, first: int) -> Path:
    return folder / f"{first:012}{SUFFIX}"


def segments(folder: Path) -> list[int]:
    return sorted(int(path.name.removesuffix(SUFFIX)) for path in folder.glob("[0-9]" * 12 + SUFFIX))


class Reader:
    """Reads on from a record's number, also while a teacher appends."""

    def __init__(self, folder: Path, number: int) -> None:
        self._folder = folder
        self.segment = self.number = max((first for first in segments(folder) if first <= number), default=number)
        self.offset = 0  # in the segment, after the last whole record
        while self.number < number and self.read():
            pass

    def read(self) -> Record | None:
        """The next record, or None if it has not been written."""
        record = self._member()
        if record is None and self.number != self.segment and segment_path(self._folder, self.number).exists():
            self.segment, self.offset = self.number, 0
            record = self._member()
        if record is None and any(first > self.number for first in segments(self._folder)):
            # Either a teacher has just finished this segment, or records are lost.
            record = self._member()
            if record is None and segment_path(self._folder, self.number).exists() and self.number != self.segment:
                return self.read()
            if record is None:
                raise InputError(
                    f"{self._folder} has lost record {self.number}; restore it, or move the warehouse away"
                )
        self.number += record is not None
        return record

    def _member(self) -> Record | None:
        path, inflater, parts = segment_path(self._folder, self.segment), zlib.decompressobj(GZIP), list[bytes]()
        try:
            with path.open("rb") as file:
                file.seek(self.offset)
                while not inflater.eof:
                    if not (block := file.read(_BLOCK)) or (not parts and not block.strip(b"\0")):
                        return None  # a crash leaves a short line, or zeros
                    parts.append(inflater.decompress(block))
                record = msgspec.json.decode(b"".join(parts), type=Record)
                self.offset = file.tell() - len(inflater.unused_data)
                return record
        except FileNotFoundError:
            return None
        except (OSError, zlib.error, msgspec.MsgspecError) as error:
            raise InputError(
                f"{path} is damaged at record {self.number} ({error}); restore it, or move it away"
            ) from None


def record_windows(record: Record, origin: Cursor) -> Iterator[Window]:
    """A record's own windows, from a place in it. Its last one is short, and leads to the next record."""
    done = len(encode(record.text[: origin.character])) + origin.tokens if record.alternatives else 0
    for window in windows(chunks(batches(itertools.repeat([record.text], record.repeat), origin), threads=1)):
        burst_at, done = done + window.edge - window.start, done + window.length
        choices = ((place, record.alternatives.get(burst_at + place, ())) for place in range(len(window.burst)))
        alternatives = tuple(Alternative(place, *choice) for place, each in choices for choice in each)
        yield window._replace(following=window.following or Cursor(origin.file + 1), alternatives=alternatives)


def replay(folder: Path, cursor: Cursor) -> Iterator[Window | None]:
    """Every window from a cursor on, for ever, with None whenever there is no further record yet."""
    reader = Reader(folder, cursor.file)
    while True:
        if record := reader.read():
            yield from record_windows(record, cursor)
            cursor = Cursor(reader.number)
        else:
            yield None


def check_cursor(cursor: Cursor, first: int, end: int) -> None:
    if not first <= cursor.file <= end:
        raise InputError(
            f"the model needs record {cursor.file} next, but the warehouse holds {first} up to {end}, which is a gap; "
            "restore a matching checkpoint or warehouse, or move the warehouse away to go on without it"
        )
