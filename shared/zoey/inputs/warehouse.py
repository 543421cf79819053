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
import numpy as np

from zoey.errors import InputError
from zoey.hashes import Count
from zoey.inputs.fields import BREAK
from zoey.store.versions import refuse_newer
from zoey.text.builtin import GPT2
from zoey.text.chunks import Chunk, Position, chunks, passages
from zoey.text.codec import MOST_IDS, Tokenizer, TokenizerId
from zoey.text.soft import MOST_ALTERNATIVES, Soft
from zoey.text.windows import HISTORY, Alternative, Window, windows

FORMAT = 2
LABEL = ".warehouse"
SUFFIX = ".jsonl.gz"
GZIP = 31  # zlib's name for the format
_BLOCK = 1 << 12
_Token = Annotated[int, msgspec.Meta(ge=0, le=MOST_IDS)]
_Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Label(msgspec.Struct, frozen=True):
    format: int
    id: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{16}$")]  # random, to name this source in a model
    tokenizer: TokenizerId | None = GPT2.id  # None until a trainer has said; format 1 knew only GPT-2

    @property
    def number(self) -> int:
        return int(self.id, 16)


class Record(msgspec.Struct, omit_defaults=True):
    text: str
    id: str = ""
    repeat: Annotated[int, msgspec.Meta(ge=1)] = 1
    # By the number of a token of the text: the ids that the teacher thought possible there, with their probabilities.
    alternatives: dict[
        int, Annotated[list[tuple[_Token, _Probability]], msgspec.Meta(max_length=MOST_ALTERNATIVES)]
    ] = {}
    ids: list[_Token] = []  # the teacher's, if they are not those that the text gives
    prompt: str = ""  # that the teacher answered. It is the text's context, and is never learnt.
    forgotten: bool = False  # then it only keeps its number and its id


def is_warehouse(folder: Path) -> bool:
    return (folder / LABEL).is_file()


def new_label() -> Label:
    return Label(FORMAT, secrets.token_hex(8), None)


def read_label(folder: Path) -> Label:
    try:
        refuse_newer(folder, label := (folder / LABEL).read_bytes(), FORMAT)
        return msgspec.json.decode(label, type=Label)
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


def record_windows(record: Record, origin: Position, tokenizer: Tokenizer) -> Iterator[Window]:
    """A record's own windows, from a place in it. The last is short, and leads to the next record."""
    if record.forgotten:
        return
    soft = Soft.of(record.alternatives)
    if max(int(soft.tokens.max(initial=0)), max(record.ids, default=0)) >= tokenizer.size:
        raise InputError(f"the warehouse's record {origin.file} has an id that {tokenizer.id.name} lacks; restore it")
    source = chunks(passages(itertools.repeat([record.text], record.repeat), origin, tokenizer), tokenizer, threads=1)
    is_live, prompt = record.alternatives or record.prompt, tokenizer.tokens(record.prompt and record.prompt + BREAK)
    done = len(tokenizer.tokens(record.text[: origin.character])) + origin.tokens if is_live else 0
    if record.ids:
        source = iter([Chunk(origin, np.array([*record.ids, tokenizer.end], np.uint32))])
    for window in windows(source, tokenizer.end):
        if window.start == done and len(context := prompt[max(len(prompt) + done - HISTORY, 0) :]):
            start, edge = window.start + len(context), window.edge + len(context)
            window = window._replace(tokens=np.append(context, window.tokens), start=start, edge=edge)
        window = window._replace(soft=soft.between(done, done + window.length, window.start - done))
        burst_at, done = done + window.edge - window.start, done + window.length
        choices = ((place, record.alternatives.get(burst_at + place, ())) for place in range(len(window.burst)))
        alternatives = tuple(Alternative(place, *choice) for place, each in choices for choice in each)
        yield window._replace(following=window.following or Position(origin.file + 1), alternatives=alternatives)


def replay(folder: Path, position: Position, tokenizer: Tokenizer) -> Iterator[Window | None]:
    """Every window from a position on, for ever, with None whenever there is no further record yet."""
    reader = Reader(folder, position.file)
    while True:
        if record := reader.read():
            yield from record_windows(record, position, tokenizer)
            position = Position(reader.number)
        else:
            yield None


class Extent(msgspec.Struct, frozen=True):
    """What a model must know of a warehouse to go on with it."""

    id: Count
    first: Count  # record
    end: Count
    tokenizer: TokenizerId | None = None
