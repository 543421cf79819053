"""A model's saved forms: `.zoey`, `.json` for the classic organism alone, and a pickle for another process."""

import contextlib
import copyreg
import hashlib
import io
import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
import numpy as np

from zoey import defaults, sizes
from zoey.arrays import Arrays, aligned_copy
from zoey.classic import checkpoint
from zoey.errors import ModelError, UnsoundModel
from zoey.hashes import Count
from zoey.memory.dense import SCHEMA
from zoey.organism.state import Loaded, State
from zoey.resuming.ledger import Ledger, SavedLedger, ledger_room
from zoey.sparse import Layout, SparseMap
from zoey.sparse.format1 import Format1Layout, for_digest
from zoey.store import archive, memory, runs
from zoey.store.about import About
from zoey.store.archive import Archive
from zoey.store.atomic import reading
from zoey.store.memory import Hold
from zoey.store.permissions import Barriers, barriers_of
from zoey.store.versions import FORMAT, TRINITY_MAGIC, refuse_newer
from zoey.swarm import ProgramError
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer, TokenizerId
from zoey.text.tokenizer import carried

log = logging.getLogger("zoey")

_LARGEST_JSON = 20 << 20  # a checkpoint has tens of kilobytes, however an editor lays it out, and may carry a tokenizer
_UNSOUND = ValueError, RecursionError, msgspec.MsgspecError, ProgramError


class _Record(msgspec.Struct, kw_only=True):
    """The model as a whole. In the JSON its keys stand beside the classic organism's, which the specification names."""

    format: int = FORMAT
    tokenizer: str = GPT2.id.name
    tokenizer_fingerprint: str | None = None  # format 1 knew only GPT-2
    normalize: bool | msgspec.UnsetType = msgspec.UNSET
    about: About | msgspec.UnsetType = msgspec.UNSET
    seed: Count = 0
    tokens_seen: Count
    size: Annotated[int, msgspec.Meta(ge=sizes.SMALLEST, le=sizes.LARGEST)] | None = None
    sparse: Layout | None = None
    layout: Format1Layout | msgspec.UnsetType | None = msgspec.UNSET  # what format 1 has in the place of `sparse`
    swarm_every: Annotated[int, msgspec.Meta(ge=1)] = 1
    windows_seen: Count = 0
    origin: Count = 0
    ledger: SavedLedger = msgspec.field(default_factory=SavedLedger)
    packed_tokenizer: bytes | msgspec.UnsetType = msgspec.UNSET  # a .zoey has it among its arrays


_KEYS = {*_Record.__struct_fields__, *checkpoint.Checkpoint.__struct_fields__}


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


def load_open(file: BinaryIO) -> State:
    """From a binary file that is already open, or from any other stream of bytes."""
    if not hasattr(file, "readinto"):
        raise ModelError(f"cannot load a model from {type(file).__name__}; give a path, a URL or a binary file")
    if file.seekable():
        file.seek(0)
        # Only a plain file can be mapped. A wrapper such as gzip's has a descriptor too, but of other bytes.
        if isinstance(getattr(file, "raw", file), io.FileIO):
            return read(file, "the snapshot", memory.shared_copy)
    return read(io.BytesIO(file.read()), "the stream")


def read(file: BinaryIO, name: object, hold: Hold = memory.private_copy) -> State:
    return _read(file, name, hold)[0]


def _read(file: BinaryIO, name: object, hold: Hold) -> tuple[State, bytes]:
    try:
        json, packed = _unpack(file, name, hold)
        refuse_newer(name, json, FORMAT)
        if packed and packed.is_classifier:
            raise ModelError(f"{name} is a classifier, which predicts no text; use zoey classify, or zoey.Classifier")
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
            _restored(json := _json(state), arrays := _arrays(state), state.tokenizer)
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
        learnt = msgspec.to_builtins(checkpoint.saved(state.classic, state.tokens_seen)) | {
            "config": state.classic.config.differences(),
            "tokenizer": GPT2.id.name if state.tokenizer is GPT2 else state.tokenizer.id.fingerprint,
            "size": state.size,
            "layout": state.sparse and for_digest(state.sparse.layout),
            **{name: getattr(state, name) for name in ("swarm_every", "windows_seen", "origin")},
        }
        learnt |= {"normalize": True} if state.tokenizer.id.normalizes else {}
        hashed = hashlib.sha256(msgspec.json.encode(learnt))
        for array in state.sparse.arrays().values() if state.sparse else ():
            hashed.update(array.data)
    return hashed.hexdigest()


def _arrays(state: State) -> Arrays | None:
    packed = state.tokenizer.packed
    if not state.sparse:
        return None
    return state.sparse.arrays() | ({"tokenizer": np.frombuffer(packed, np.uint8)} if packed else {})


def _json(state: State) -> bytes:
    record = _Record(
        tokenizer=state.tokenizer.id.name,
        tokenizer_fingerprint=state.tokenizer.id.fingerprint,
        normalize=state.tokenizer.id.normalizes or msgspec.UNSET,
        about=state.about if state.about != About() else msgspec.UNSET,
        seed=state.seed,
        tokens_seen=state.tokens_seen,
        size=state.size,
        sparse=state.sparse.layout if state.sparse else None,
        swarm_every=state.swarm_every,
        windows_seen=state.windows_seen,
        origin=state.origin,
        ledger=state.ledger.saved(),
        packed_tokenizer=(not state.sparse and state.tokenizer.packed) or msgspec.UNSET,
    )
    keys = msgspec.structs.asdict(checkpoint.saved(state.classic, state.tokens_seen))
    for key, value in msgspec.structs.asdict(record).items():
        if value is not msgspec.UNSET:
            keys.setdefault(key, value)
    return msgspec.json.encode(keys | state.other_keys)


def _restored(json: bytes | str, arrays: Arrays | None, tokenizer: Tokenizer | None = None) -> State:
    of_classic, record = msgspec.json.decode(json, type=checkpoint.Checkpoint), msgspec.json.decode(json, type=_Record)
    map_arrays = dict(arrays or {})
    packed = map_arrays.pop("tokenizer").tobytes() if "tokenizer" in map_arrays else record.packed_tokenizer or b""
    tokenizer = tokenizer or carried(_tokenizer_id(record), packed)
    size, sparse, every = None, None, 1  # a .zoey's organism.json, unzipped, is a classic organism
    if arrays is not None:
        layout = record.layout.layout() if record.layout else record.sparse
        if not (layout and record.size and map_arrays):
            raise ValueError("it lacks its size, its layout or its arrays")
        size, sparse, every = record.size, SparseMap(layout, tokenizer, map_arrays), record.swarm_every
    ledger = Ledger(ledger_room(size), record.ledger)
    ledger.spells = ledger.spells or [(0, record.tokens_seen)] * bool(record.tokens_seen)  # format 1 kept none
    keys = {} if sparse else msgspec.json.decode(json, type=dict[str, msgspec.Raw])
    return State(
        *(size, record.seed, tokenizer, sparse, checkpoint.restored(of_classic, tokenizer), ledger, every),
        *(record.tokens_seen, record.windows_seen, record.origin, of_classic.map_ver),
        other_keys={key: value.copy() for key, value in keys.items() if key not in _KEYS},
        about=record.about or About(),
    )


def _tokenizer_id(record: _Record) -> TokenizerId:
    if not record.tokenizer_fingerprint and record.tokenizer != GPT2.id.name:
        raise ValueError(f"its tokenizer is {record.tokenizer!r}, with no fingerprint")
    fields = {"name": record.tokenizer, "fingerprint": record.tokenizer_fingerprint or GPT2.id.fingerprint}
    return msgspec.convert(fields | {"normalizes": bool(record.normalize)}, TokenizerId)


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
        arrays = {name: array.copy() for name, array in (_arrays(state) or {}).items()}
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
