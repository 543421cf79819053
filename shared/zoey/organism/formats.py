"""A model's saved forms: `.zoey`, `.json` for the classic organism alone, and a pickle for another process."""

import copyreg
import hashlib
import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec

from zoey import defaults, sizes
from zoey.arrays import Arrays, aligned_copy
from zoey.classic import checkpoint
from zoey.errors import ModelError, UnsoundModel
from zoey.memory.dense import SCHEMA
from zoey.memory.sparse import Layout, SparseMap
from zoey.organism.state import Mapped, State, ledger_room
from zoey.store import archive
from zoey.store.archive import Archive
from zoey.store.atomic import reading
from zoey.store.versions import TRINITY_MAGIC, refuse_newer
from zoey.swarm import ProgramError
from zoey.text import tokenizer
from zoey.text.ledger import Count, Ledger, SavedLedger

FORMAT = 1

log = logging.getLogger("zoey")

_LARGEST_JSON = 4 << 20  # a checkpoint has tens of kilobytes, however an editor lays it out


class _Record(checkpoint.Checkpoint, kw_only=True):
    format: int = FORMAT
    tokenizer: str = tokenizer.NAME
    size: Annotated[int, msgspec.Meta(ge=sizes.SMALLEST, le=sizes.LARGEST)] | None = None
    layout: Layout | None = None
    swarm_every: Annotated[int, msgspec.Meta(ge=1)] = 1
    windows_seen: Count = 0
    origin: Count = 0
    ledger: SavedLedger = msgspec.field(default_factory=SavedLedger)


def load(path: Path, to_train: bool = False) -> State:
    with reading(path, "zoey train") as file:
        state = read(file, path, to_train)
        state.file = None if to_train else Mapped(path.resolve(), _identity(file), state.tokens_seen)
        return state


def read(file: BinaryIO, name: object, to_train: bool = False) -> State:
    """The arrays stay mapped, or `to_train` are copied: every page would be, and a copy gets large pages."""
    try:
        json, packed = _unpack(file, name)
        refuse_newer(name, json, FORMAT)
        arrays = packed.arrays() if packed else None
        state = _restored(json, _copied(arrays) if to_train else arrays)
    except (ValueError, RecursionError, msgspec.MsgspecError, ProgramError) as error:
        advice = "check which argument is the model, or if this one is, restore it"
        raise UnsoundModel(f"{name} is not a sound Zoey model: {error}; {advice}") from None
    if state.file_map_ver != SCHEMA:
        log.warning("%s has map_ver %d, not %d, so its map starts clean", name, state.file_map_ver, SCHEMA)
    return state


def write(state: State, file: BinaryIO) -> None:
    json = _json(state)
    if state.sparse:
        archive.write(file, state.sparse.arrays(), json)
    else:
        file.write(json + b"\n")
    if state.size and file.tell() > state.size:
        raise ModelError(f"the model needs {file.tell():,} bytes, over its size of {state.size:,}; it was not saved")


def digest(state: State) -> str:
    """A hash of all that is learnt, without the record of what was read. A new format or setting leaves it as it is."""
    learnt = msgspec.to_builtins(_record(state, SavedLedger())) | {"config": state.classic.config.differences()}
    del learnt["format"], learnt["ledger"]
    hashed = hashlib.sha256(msgspec.json.encode(learnt))
    for array in state.sparse.arrays().values() if state.sparse else ():
        hashed.update(array.data)
    return hashed.hexdigest()


def _json(state: State) -> bytes:
    return msgspec.json.encode(_record(state, state.ledger.saved()))


def _record(state: State, ledger: SavedLedger) -> _Record:
    return _Record(
        **checkpoint.saved(state.classic),
        tokens_seen=state.tokens_seen,
        size=state.size,
        layout=state.sparse.layout if state.sparse else None,
        swarm_every=state.swarm_every,
        windows_seen=state.windows_seen,
        origin=state.origin,
        ledger=ledger,
    )


def _restored(json: bytes | str, arrays: Arrays | None) -> State:
    record = msgspec.json.decode(json, type=_Record)
    if record.tokenizer != tokenizer.NAME:
        raise ValueError(f"its tokenizer is {record.tokenizer!r}")
    size, sparse, every = None, None, 1  # a .zoey's organism.json, unzipped, is a classic organism
    if arrays is not None:
        if not (record.layout and record.size):
            raise ValueError("it names no size or layout")
        size, sparse, every = record.size, SparseMap(record.layout, arrays), record.swarm_every
    classic, ledger = checkpoint.restored(record), Ledger(ledger_room(size), record.ledger)
    return State(
        size, sparse, classic, ledger, every, record.tokens_seen, record.windows_seen, record.origin, record.map_ver
    )


def _unpack(file: BinaryIO, name: object) -> tuple[bytes | str, Archive | None]:
    """A file's kind shows in its first bytes, whatever its name."""
    start = file.read(len(archive.MAGIC))
    if start == archive.MAGIC:
        return (packed := Archive(file)).json, packed
    if start == TRINITY_MAGIC:
        raise UnsoundModel(f"{name} is Trinity's model; use the commands under zoey trinity")
    text = (start + file.read(_LARGEST_JSON)).decode(defaults.ENCODING, "replace")
    if not text.lstrip().startswith("{") or file.read(1):
        raise ValueError("it is another kind of file" if start else "it is empty")
    return text, None


def _copied(arrays: Arrays | None) -> Arrays | None:
    return arrays and {name: aligned_copy(array) for name, array in arrays.items()}


def _identity(file: BinaryIO) -> tuple[int, ...]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns


def _pickled(state: State) -> tuple[Any, ...]:
    """Another process maps the same file, for as long as nothing has been learnt. Otherwise the arrays travel."""
    mapped = state.file if state.file and state.file.tokens_seen == state.tokens_seen else None
    return _unpickled, (_json(state), state.sparse and (mapped or state.sparse.arrays()))


def _unpickled(json: bytes, source: Mapped | Arrays | None) -> State:
    if not isinstance(source, Mapped):
        return _restored(json, _copied(source))
    with reading(source.path, "zoey train") as file:
        if _identity(file) != source.identity:
            raise ModelError(f"{source.path} has been replaced since it was loaded; load a copy that stays as it is")
        return replace(_restored(json, Archive(file, checked=True).arrays()), file=source)


copyreg.pickle(State, _pickled)
