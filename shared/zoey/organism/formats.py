"""A model's saved forms: `.zoey`, `.json` for the classic organism alone, and a pickle for another process."""

import contextlib
import copyreg
import hashlib
import logging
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
from zoey.organism.state import Loaded, State, ledger_room
from zoey.store import archive, memory, runs
from zoey.store.archive import Archive
from zoey.store.atomic import reading
from zoey.store.memory import Hold
from zoey.store.permissions import Barriers, barriers_of
from zoey.store.versions import TRINITY_MAGIC, refuse_newer
from zoey.swarm import ProgramError
from zoey.text import tokenizer
from zoey.text.hashes import Count
from zoey.text.learnt.ledger import Ledger, SavedLedger

FORMAT = 2

log = logging.getLogger("zoey")

_LARGEST_JSON = 4 << 20  # a checkpoint has tens of kilobytes, however an editor lays it out
_UNSOUND = ValueError, RecursionError, msgspec.MsgspecError, ProgramError


class _Record(checkpoint.Checkpoint, kw_only=True):
    format: int = FORMAT
    tokenizer: str = tokenizer.NAME
    size: Annotated[int, msgspec.Meta(ge=sizes.SMALLEST, le=sizes.LARGEST)] | None = None
    layout: Layout | None = None
    swarm_every: Annotated[int, msgspec.Meta(ge=1)] = 1
    windows_seen: Count = 0
    origin: Count = 0
    ledger: SavedLedger = msgspec.field(default_factory=SavedLedger)


def load(path: Path, hold: Hold = memory.private_copy) -> State:
    """A private copy suits training, which would copy every page of a shared one, and has large pages."""
    with reading(path, "zoey train") as file:
        before = memory.identity(file)
        state, seal = _read(file, path, hold)
        state.file = Loaded(path.resolve(), before, seal, state.tokens_seen) if hold is memory.shared_copy else None
        state.barriers = barriers_of([path.resolve()])
        return state


def load_newest(path: Path, hold: Hold = memory.private_copy) -> State:
    """A model file, or of a run's checkpoints the newest that is sound."""
    if not path.is_dir():
        return load(path, hold)
    problems: list[tuple[Path, UnsoundModel]] = []
    for checkpoint_path in runs.checkpoints(path):
        try:
            state = load(checkpoint_path, hold)
        except UnsoundModel as error:
            problems.append((checkpoint_path, error))
        except ModelError:
            if checkpoint_path.exists() or checkpoint_path.is_symlink():
                raise
            return load_newest(path, hold)  # its run has just dropped it for a newer one
        else:
            for damaged, _ in problems:
                log.warning("%s is damaged; using the older checkpoint %s", damaged, checkpoint_path.name)
            return state
    if problems:
        raise problems[0][1]
    raise ModelError(f"{path} is a directory with no checkpoint in it; name a model file, or the --dir of a run")


def read(file: BinaryIO, name: object, hold: Hold = memory.private_copy) -> State:
    return _read(file, name, hold)[0]


def _read(file: BinaryIO, name: object, hold: Hold) -> tuple[State, bytes]:
    try:
        json, packed = _unpack(file, name, hold)
        refuse_newer(name, json, FORMAT)
        state = _restored(json, packed.arrays() if packed else None)
    except _UNSOUND as error:
        advice = "check which argument is the model, or if this one is, restore it"
        raise UnsoundModel(f"{name} is not a sound Zoey model: {error}; {advice}") from None
    if state.file_map_ver != SCHEMA:
        log.warning("%s has map_ver %d, not %d, so its map starts clean", name, state.file_map_ver, SCHEMA)
    return state, packed.seal if packed else b""


def write(state: State, file: BinaryIO) -> None:
    """It first reads back what it is about to write, so that no save can put a refused file in a good one's place."""
    with state.turns.still():
        try:
            _restored(json := _json(state), arrays := state.sparse.arrays() if state.sparse else None)
        except (TypeError, *_UNSOUND) as error:
            raise ModelError(f"the model was not saved, since it would not load again: {error}; undo that") from None
        if arrays:
            archive.write(file, arrays, json)
        else:
            file.write(json + b"\n")
    if file.tell() > (size := state.size or _LARGEST_JSON):
        raise ModelError(f"the model needs {file.tell():,} bytes, over its size of {size:,}; it was not saved")


def digest(state: State) -> str:
    """A hash of all that is learnt, without the record of what was read. A new format or setting leaves it as it is."""
    with state.turns.still():
        learnt = msgspec.to_builtins(_record(state, SavedLedger())) | {"config": state.classic.config.differences()}
        del learnt["format"], learnt["ledger"]
        hashed = hashlib.sha256(msgspec.json.encode(learnt))
        for array in state.sparse.arrays().values() if state.sparse else ():
            hashed.update(array.data)
    return hashed.hexdigest()


def _json(state: State) -> bytes:
    return msgspec.json.encode(msgspec.structs.asdict(_record(state, state.ledger.saved())) | state.other_keys)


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
    ledger.spells = ledger.spells or [(0, record.tokens_seen)] * bool(record.tokens_seen)  # format 1 kept none
    keys = {} if sparse else msgspec.json.decode(json, type=dict[str, msgspec.Raw])
    return State(
        *(size, sparse, classic, ledger, every, record.tokens_seen, record.windows_seen, record.origin, record.map_ver),
        other_keys={key: value.copy() for key, value in keys.items() if key not in _Record.__struct_fields__},
    )


def _unpack(file: BinaryIO, name: object, hold: Hold) -> tuple[bytes | str, Archive | None]:
    """A file's kind shows in its first bytes, whatever its name."""
    start = file.read(len(archive.MAGIC))
    if start == archive.MAGIC:
        return (packed := Archive(file, hold)).json, packed
    if start == TRINITY_MAGIC:
        raise UnsoundModel(f"{name} is Trinity's model; use the commands under zoey trinity")
    text = (start + file.read(_LARGEST_JSON)).decode(defaults.ENCODING, "replace")
    if not text.lstrip().startswith("{") or file.read(1):
        raise ValueError("it is another kind of file" if start else "it is empty")
    return text, None


def _pickled(state: State) -> tuple[Any, ...]:
    """Another process loads the same file, for as long as nothing has been learnt. Otherwise the arrays travel."""
    with state.turns.still():
        if not state.sparse or (state.file and state.file.tokens_seen == state.tokens_seen):
            return _unpickled, (_json(state), state.sparse and state.file, state.barriers)
        arrays = {name: array.copy() for name, array in state.sparse.arrays().items()}
        return _unpickled, (_json(state), arrays, state.barriers)


def _unpickled(json: bytes, source: Loaded | Arrays | None, barriers: Barriers) -> State:
    if not isinstance(source, Loaded):
        arrays = source and {name: aligned_copy(array) for name, array in source.items()}
        return replace(_restored(json, arrays), barriers=barriers)
    with reading(source.path, "zoey train") as file, contextlib.suppress(ValueError):
        packed = Archive(file, memory.shared_copy, checked=lambda: memory.identity(file) == source.identity)
        if packed.seal == source.seal:
            return replace(_restored(json, packed.arrays()), file=source, barriers=barriers)
    raise ModelError(f"{source.path} has been replaced since it was loaded; load a copy that stays as it is")


copyreg.pickle(State, _pickled)
