"""All that a model is, and its saved form."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec

from zoey.errors import ModelError, OptionError
from zoey.memory.sparse import Layout, SparseMap
from zoey.store import archive
from zoey.text import tokenizer
from zoey.text.ledger import Count, Ledger, SavedLedger

FORMAT = 1

# Room kept from the start for organism.json, apart from its ledger's hashes.
_JSON_ROOM = 30 << 10
_MOST_LEDGER_ROOM = 1 << 20


class _Header(msgspec.Struct, kw_only=True):
    format: int
    tokenizer: str


class _Record(_Header, kw_only=True):
    size: Count
    seed: Count
    tokens_seen: Count
    windows_seen: Count
    layout: Layout
    ledger: SavedLedger


@dataclass
class State:
    size: int
    seed: int
    sparse: SparseMap
    ledger: Ledger
    tokens_seen: int = 0
    windows_seen: int = 0

    @classmethod
    def new(cls, size: int, seed: int) -> "State":
        if not 0 <= seed < 1 << 63:
            raise OptionError(f"seed {seed} is out of range; choose one from 0 to 2^63 - 1")
        layout = Layout.within(size - archive.OVERHEAD - _JSON_ROOM - _ledger_room(size))
        return cls(size, seed, SparseMap(layout), Ledger(_ledger_room(size)))

    @classmethod
    def read(cls, path: Path) -> "State":
        try:
            with path.open("rb") as file:
                magic = file.read(len(archive.MAGIC))
                if magic != archive.MAGIC:
                    raise ValueError("it does not start as one" if magic else "it is empty")
                arrays, json = archive.read(file)
            header = msgspec.json.decode(json, type=_Header)
            if header.format > FORMAT:
                raise ModelError(f"{path} has format {header.format}, from a newer Zoey; upgrade to open it")
            if header.tokenizer != tokenizer.NAME:
                raise ValueError(f"its tokenizer is {header.tokenizer!r}")
            record = msgspec.json.decode(json, type=_Record)
            sparse, ledger = SparseMap(record.layout, arrays), Ledger(_ledger_room(record.size), record.ledger)
        except FileNotFoundError:
            raise ModelError(f"{path} does not exist; check the path, or make it with zoey train") from None
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}; name a model file") from None
        except (ValueError, msgspec.MsgspecError) as error:
            raise ModelError(f"{path} is not a sound Zoey model: {error}; restore it, or use another path") from None
        return cls(record.size, record.seed, sparse, ledger, record.tokens_seen, record.windows_seen)

    def write(self, file: BinaryIO) -> None:
        archive.write(file, self.sparse.arrays(), msgspec.json.encode(self._record(self.ledger.saved())))
        if file.tell() > self.size:
            raise ModelError(f"the model needs {file.tell():,} bytes, over its size of {self.size:,}; it was not saved")

    def digest(self) -> str:
        """A hash of all that is learnt, without the record of what was read."""
        digest = hashlib.sha256(msgspec.json.encode(self._record(SavedLedger())))
        for array in self.sparse.arrays().values():
            digest.update(array.data)
        return digest.hexdigest()

    def _record(self, ledger: SavedLedger) -> _Record:
        return _Record(
            format=FORMAT,
            tokenizer=tokenizer.NAME,
            size=self.size,
            seed=self.seed,
            tokens_seen=self.tokens_seen,
            windows_seen=self.windows_seen,
            layout=self.sparse.layout,
            ledger=ledger,
        )


def _ledger_room(size: int) -> int:
    return min(size // 100, _MOST_LEDGER_ROOM)
