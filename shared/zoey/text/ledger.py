"""A model's record of what it has read, in hashes: the lists and files that it finished, and where it stopped."""

import hashlib
import json
from typing import Annotated, TypeVar

import numpy as np
from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0)]
Value = TypeVar("Value")

UNFINISHED = 32  # lists, and files, whose places are kept
WAREHOUSES = 64  # whose places are kept
SHARDS = 16  # that one model has learnt, and remembers
_LIST_SHARE = 4  # up to a quarter of the hashes are lists', which outlast the files that they stand for


class SavedLedger(Struct):
    """Hashes are 64-bit and oldest first. JSON holds the bytes as base64."""

    files: bytes = b""
    lists: bytes = b""
    open_files: dict[Count, tuple[Count, Count]] = {}
    open_lists: dict[Count, Count] = {}
    warehouses: dict[Count, tuple[Count, Count, Count]] = {}
    shards: list[tuple[Count, Count, Count]] = []
    unfinished: bool = False


class Ledger:
    """Dictionaries serve as sets that keep their order."""

    def __init__(self, room: int, saved: SavedLedger | None = None) -> None:
        saved = saved or SavedLedger()
        self._capacity = room * 3 // 4 // 8
        self.files = dict.fromkeys(np.frombuffer(saved.files, "<u8").tolist())
        self.lists = dict.fromkeys(np.frombuffer(saved.lists, "<u8").tolist())
        self.open_files = dict(saved.open_files)  # -> character, tokens
        self.open_lists = dict(saved.open_lists)  # -> file number
        self.warehouses = dict(saved.warehouses)  # -> record, character, tokens
        self.shards = list(saved.shards)  # index, count, and the mark of the list that was shared out
        self.unfinished = saved.unfinished  # the last list of files was not read to its end
        self.pinned: set[int] = set()  # what the lists in hand skip, and must skip again if they are resumed

    def saved(self) -> SavedLedger:
        """As much as fits the room, the newest first to stay."""
        spare = self._capacity - len(self.files)
        lists = self._newest(self.lists, max(spare, self._capacity // _LIST_SHARE))
        files = self._newest(self.files, self._capacity - len(lists))
        return SavedLedger(
            np.array(files, "<u8").tobytes(),
            np.array(lists, "<u8").tobytes(),
            dict(list(self.open_files.items())[-UNFINISHED:]),
            dict(list(self.open_lists.items())[-UNFINISHED:]),
            dict(list(self.warehouses.items())[-WAREHOUSES:]),
            self.shards[-SHARDS:],
            self.unfinished,
        )

    def _newest(self, hashes: dict[int, None], count: int) -> list[int]:
        return sorted(hashes, key=self.pinned.__contains__)[-count:]


def renew(entries: dict[int, Value], key: int, value: Value) -> None:
    """Set an entry and make it the newest."""
    entries.pop(key, None)
    entries[key] = value


def short_hash(*values: object, data: bytes = b"") -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(values).encode() + data).digest()[:8])
