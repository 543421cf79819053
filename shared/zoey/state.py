"""All that a model is, and its two saved forms: `.zoey`, and `.json` for the classic organism alone."""

import hashlib
import logging
import os
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec

from zoey import defaults, sizes
from zoey.arrays import Arrays, aligned_copy
from zoey.classic import Classic, checkpoint
from zoey.classic.perplexity import ResidualSoftmax
from zoey.config import Config, Settings
from zoey.errors import ModelError, OptionError, UnsoundModel
from zoey.memory.dense import SCHEMA
from zoey.memory.sparse import Layout, SparseMap
from zoey.store import archive
from zoey.store.atomic import reading
from zoey.swarm import ProgramError, Swarm
from zoey.text import tokenizer
from zoey.text.ledger import Count, Ledger, SavedLedger

FORMAT = 1

log = logging.getLogger("zoey")

# Room kept from the start for organism.json, apart from its swarm and its ledger's hashes.
_JSON_ROOM = 18 << 10
_MOST_LEDGER_ROOM = 1 << 20
_CLASSIC_LEDGER_ROOM = 2000
_LARGEST_JSON = 4 << 20  # a checkpoint has tens of kilobytes, however an editor lays it out


class _Header(msgspec.Struct):
    format: int = FORMAT
    tokenizer: str = tokenizer.NAME


class _Record(checkpoint.Checkpoint, kw_only=True):
    format: int = FORMAT
    tokenizer: str = tokenizer.NAME
    size: Annotated[int, msgspec.Meta(ge=sizes.SMALLEST, le=sizes.LARGEST)] | None = None
    layout: Layout | None = None
    swarm_every: Annotated[int, msgspec.Meta(ge=1)] = 1
    windows_seen: Count = 0
    origin: Count = 0
    ledger: SavedLedger = msgspec.field(default_factory=SavedLedger)


class _Mapped(NamedTuple):
    path: Path
    identity: tuple[int, ...]
    tokens_seen: int


@dataclass
class State:
    size: int | None  # None, like `sparse`, for the classic organism alone
    sparse: SparseMap | None
    classic: Classic
    ledger: Ledger
    swarm_every: int = 1  # windows
    tokens_seen: int = 0
    windows_seen: int = 0
    origin: int = 0  # a hash of the first window that was learnt
    file_map_ver: int = SCHEMA  # of the file that this was read from
    file: "_Mapped | None" = None  # that file, if the arrays are mapped from it

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process maps the same file, for as long as nothing has been learnt. Otherwise the arrays travel."""
        mapped = self.file if self.file and self.file.tokens_seen == self.tokens_seen else None
        return _unpickled, (self._json(self.ledger.saved()), self.sparse and (mapped or self.sparse.arrays()))

    @classmethod
    def new(cls, size: int | None, seed: int, settings: Settings) -> "State":
        if not 0 <= seed < 1 << 63:
            raise OptionError(f"seed {seed} is out of range; choose one from 0 to 2^63 - 1")
        config = Config().changed(settings)
        classic, ledger = Classic.new(config, seed), Ledger(_ledger_room(size))
        if size is None:
            return cls(None, None, classic, ledger)
        layout = Layout.within(size - archive.OVERHEAD - _JSON_ROOM - Swarm.room(config.swarm) - _ledger_room(size))
        return cls(size, SparseMap(layout), classic, ledger, defaults.SWARM_EVERY)

    @classmethod
    def read(cls, path: Path, to_train: bool = False) -> "State":
        with reading(path, "zoey train") as file:
            state = cls.from_file(file, path, to_train)
            state.file = None if to_train else _Mapped(path.resolve(), _identity(file), state.tokens_seen)
            return state

    @classmethod
    def from_file(cls, file: BinaryIO, name: object, to_train: bool = False) -> "State":
        """The arrays stay mapped, or `to_train` are copied: every page would be, and a copy gets large pages."""
        try:
            arrays, json = _unpack(file)
            header = msgspec.json.decode(json, type=_Header)
            if header.format > FORMAT:
                raise ModelError(f"{name} has format {header.format}, from a newer Zoey; upgrade to open it")
            if header.tokenizer != tokenizer.NAME:
                raise ValueError(f"its tokenizer is {header.tokenizer!r}")
            if arrays and to_train:
                arrays = {key: aligned_copy(array) for key, array in arrays.items()}
            state = cls._restored(msgspec.json.decode(json, type=_Record), arrays)
        except (ValueError, RecursionError, msgspec.MsgspecError, ProgramError) as error:
            advice = "restore it, or check which argument is the model"
            raise UnsoundModel(f"{name} is not a sound Zoey model: {error}; {advice}") from None
        if state.file_map_ver != SCHEMA:
            log.warning("%s has map_ver %d, not %d, so its map starts clean", name, state.file_map_ver, SCHEMA)
        return state

    @classmethod
    def _restored(cls, record: _Record, arrays: Arrays | None) -> "State":
        size, sparse, every = None, None, 1  # a .zoey's organism.json, unzipped, is a classic organism
        if arrays is not None:
            if not (record.layout and record.size):
                raise ValueError("it names no size or layout")
            size, sparse, every = record.size, SparseMap(record.layout, arrays), record.swarm_every
        classic, ledger = checkpoint.restored(record), Ledger(_ledger_room(size), record.ledger)
        return cls(
            size, sparse, classic, ledger, every, record.tokens_seen, record.windows_seen, record.origin, record.map_ver
        )

    def refuse_changes(self, name: object, size: int | None, seed: int | None, settings: Settings) -> None:
        """Options that are given must agree with what the model has for life."""
        if size and not self.size:
            raise OptionError(f"{name} is the classic organism alone, whose size is fixed; leave --size out")
        wanted = self.classic.config.changed(settings).settings()
        for option, asked, actual in (
            ("size", size and sizes.format_size(size), self.size and sizes.format_size(self.size)),
            ("seed", seed, self.classic.seed),
            *((key, wanted[key], value) for key, value in self.classic.config.settings().items()),
        ):
            if asked not in (None, actual):
                raise OptionError(f"{name} has {option} {actual} for life; leave that option out, or start a new model")

    def set_swarm_every(self, windows: int | None) -> None:
        if windows is not None and not 1 <= windows <= (1 << 32 if self.sparse else 1):
            raise OptionError(f"the swarm cannot step every {windows} windows; choose 1, or more for a .zoey model")
        self.swarm_every = windows or self.swarm_every

    @property
    def lineage(self) -> str:
        """The same for every stage of one model, and different for models that were set up or began otherwise."""
        return (
            f"{zlib.crc32(msgspec.json.encode([self.size, self.classic.seed, self.classic.config, self.origin])):08x}"
        )

    @property
    def predictor(self) -> SparseMap | ResidualSoftmax:
        return self.sparse or ResidualSoftmax(self.classic.map)

    def write(self, file: BinaryIO) -> None:
        json = self._json(self.ledger.saved())
        if self.sparse:
            archive.write(file, self.sparse.arrays(), json)
        else:
            file.write(json + b"\n")
        if self.size and file.tell() > self.size:
            raise ModelError(f"the model needs {file.tell():,} bytes, over its size of {self.size:,}; it was not saved")

    def digest(self) -> str:
        """A hash of all that is learnt, without the record of what was read."""
        digest = hashlib.sha256(self._json(SavedLedger()))
        for array in self.sparse.arrays().values() if self.sparse else ():
            digest.update(array.data)
        return digest.hexdigest()

    def _json(self, ledger: SavedLedger) -> bytes:
        record = _Record(
            **checkpoint.saved(self.classic),
            tokens_seen=self.tokens_seen,
            size=self.size,
            layout=self.sparse.layout if self.sparse else None,
            swarm_every=self.swarm_every,
            windows_seen=self.windows_seen,
            origin=self.origin,
            ledger=ledger,
        )
        return msgspec.json.encode(record)


def _identity(file: BinaryIO) -> tuple[int, ...]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns


def _unpickled(json: bytes, source: _Mapped | Arrays | None) -> State:
    record = msgspec.json.decode(json, type=_Record)
    if not isinstance(source, _Mapped):
        return State._restored(record, source and {name: aligned_copy(array) for name, array in source.items()})
    with reading(source.path, "zoey train") as file:
        if _identity(file) != source.identity:
            raise ModelError(f"{source.path} has been replaced since it was loaded; load a copy that stays as it is")
        return replace(State._restored(record, archive.read(file, checked=True)[0]), file=source)


def _unpack(file: BinaryIO) -> tuple[Arrays | None, bytes | str]:
    """A file's kind shows in its first bytes, whatever its name."""
    start = file.read(len(archive.MAGIC))
    if start == archive.MAGIC:
        return archive.read(file)
    if start == b"TRN\x01":
        raise ValueError("it is Trinity's, for the commands under zoey trinity")
    text = (start + file.read(_LARGEST_JSON)).decode(defaults.ENCODING, "replace")
    if not text.lstrip().startswith("{") or file.read(1):
        raise ValueError("it is another kind of file" if start else "it is empty")
    return None, text


def _ledger_room(size: int | None) -> int:
    return min(size // 100, _MOST_LEDGER_ROOM) if size else _CLASSIC_LEDGER_ROOM
