"""A model's record of what it has read, in hashes and in a fixed room.

A *place* is a hash of a file's path. A *stamp* is a hash of its size, its times and the options that it is read with,
and only saves reading again a file that has not been touched.
"""

import copy
import itertools
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from zoey.hashes import Count
from zoey.resuming.fingerprint import HALF, WORD, Fingerprint
from zoey.resuming.overflow import COLUMNS, Filter, Overflow, SavedOverflow, from_rows, to_rows

Hash = Annotated[int, Meta(ge=0, lt=HALF)]

RECENT = 16  # files that were begun, lists of files, and spells of training, of which the newest are kept
WAREHOUSES = 64  # whose places are kept
SHARDS = 16  # that one model has learnt, and remembers
_ENTRY = COLUMNS + 2  # words: a fingerprint, a place and a stamp
_DROPPED = 96  # bytes of filter, for the begun files and the warehouses that are not kept
_MOST_ROOM, _CLASSIC_ROOM = 1 << 20, 6000  # bytes


def ledger_room(size: int | None) -> int:
    """The bytes that it may take in a model of a size, or in the classic organism alone."""
    return min(size // 100, _MOST_ROOM) if size else _CLASSIC_ROOM


class Entry(NamedTuple):
    """A text that has been learnt, and a file that held it."""

    text: Fingerprint
    place: int = 0
    stamp: int = 0


class Begun(NamedTuple):
    """Where learning stopped in a file, and what its text must still be for that to hold."""

    head: Hash
    stamp: Hash
    character: Count  # as in a Position
    tokens: Count
    crc: Hash  # of the text before `character`
    end: Count  # of the piece in which the last of those tokens lies
    end_crc: Hash


class Listed(NamedTuple):
    """How far a list of files has come."""

    number: Count  # of the first file that is not finished
    total: Count  # the sum of the keys of the different texts before it
    ahead: Count = 0  # and of the learnt texts that the files from there on hold, or have grown from


class Format1(Struct, kw_only=True, omit_defaults=True):
    """What 0.1.0 recorded, by signatures that format1.py describes. Hashes are 64-bit and oldest first."""

    files: bytes = b""
    lists: bytes = b""
    open_files: dict[Count, tuple[Count, Count]] = {}
    open_lists: dict[Count, Count] = {}


class SavedLedger(Format1, kw_only=True, omit_defaults=True):
    """JSON holds the bytes as base64."""

    entries: bytes = b""  # oldest first
    overflow: SavedOverflow | None = None
    signatures_overflowed: bool = False  # format 1's `files` are in the overflow's filter
    begun: dict[Hash, Begun] = {}  # by place
    listed: dict[Count, Listed] = {}
    warehouses: dict[Count, tuple[Count, Count, Count]] = {}
    dropped: bytes = b""
    shards: list[tuple[Count, Count, Count]] = []  # index, count, and a sum over all the text that was dealt out
    file_shard: tuple[Count, Count, Count] | None = None  # the same for whole files, with a hash of all shards' list
    unfinished: bool = False
    spells: list[tuple[Hash, Count]] = []  # of training: a hash of how each began, and tokens_seen at its end


class Change(Struct, kw_only=True, omit_defaults=True):
    """What some progress through a source adds to a ledger. A teacher sends these to its trainer."""

    entries: bytes = b""
    overflowed: bytes = b""  # entries of texts that the overflow holds, whose places alone are news
    outgrown: bytes = b""  # entries of texts that have since grown or been mended
    signatures: list[Count] = []  # of format 1, which entries now stand for
    begun: dict[Hash, Begun | None] = {}  # None for one that is over
    listed: dict[Count, Listed | None] = {}
    warehouses: dict[Count, tuple[Count, Count, Count]] = {}
    dealt: tuple[Count, Count, Count] | None = None  # a shard, and what to add to its sum
    file_shard: tuple[Count, Count, Count] | None = None
    unfinished: bool | None = None

    def __post_init__(self) -> None:
        if any(len(each) % (4 * _ENTRY) for each in (self.entries, self.overflowed, self.outgrown)):
            raise ValueError("its entries are not whole")

    def parts(self, entries: int) -> list[Change]:
        """Changes that come to the same in turn, with at most so many entries of each kind."""
        step, kinds = 4 * _ENTRY * entries, ("entries", "overflowed", "outgrown")
        if all(len(getattr(self, kind)) <= step for kind in kinds):
            return [self]
        pieces: list[dict[str, Any]] = [
            {kind: getattr(self, kind)[start : start + step]}
            for kind in kinds
            for start in range(0, len(getattr(self, kind)), step)
        ]
        rest = replace(self, entries=b"", overflowed=b"", outgrown=b"")
        return [*(Change(**piece) for piece in pieces), rest]


NO_CHANGE = Change()


class Ledger:
    """Dictionaries keep their newest last. In memory there is room for all; `saved` makes it fit."""

    def __init__(self, room: int, saved: SavedLedger | None = None) -> None:
        saved = copy.deepcopy(saved) or SavedLedger()
        self.room = room  # bytes of base64
        self.texts: dict[int, Fingerprint] = {}  # by key
        self.places: dict[int, Entry] = {}
        self._enter(unpack_entries(saved.entries))
        self.overflow = Overflow(saved.overflow) if saved.overflow else None
        self.begun, self.listed, self.warehouses = saved.begun, saved.listed, saved.warehouses
        self.dropped = Filter(saved.dropped.ljust(_DROPPED, b"\0")[:_DROPPED])
        self.shards = {(index, count): total for index, count, total in saved.shards}
        self.file_shard = saved.file_shard
        self.unfinished = saved.unfinished  # the last list of files was not read to its end
        self.spells = saved.spells
        self.signatures, self.list_signatures = (
            dict.fromkeys(np.frombuffer(each, "<u8").tolist()) for each in (saved.files, saved.lists)
        )
        self.open_signatures, self.open_list_signatures = saved.open_files, saved.open_lists
        self.signatures_overflowed = saved.signatures_overflowed

    def apply(self, change: Change) -> bool:
        """Says whether it is worth a save, even if no text has been learnt with it."""
        if change is NO_CHANGE:
            return False
        entries, outgrown, overflowed = map(unpack_entries, (change.entries, change.outgrown, change.overflowed))
        self._enter(entries)
        self._enter(entry for entry in overflowed if entry.text.key in self.texts)  # it overflows only once saved
        if overflowed and self.overflow:
            self.overflow.filter.add(entry.place for entry in overflowed)
        self._forget([entry.text for entry in outgrown])
        for signature in change.signatures:
            for signatures in (self.signatures, self.list_signatures, self.open_signatures, self.open_list_signatures):
                signatures.pop(signature, None)
        news = any(self.listed.get(key) != value for key, value in change.listed.items())
        _update(self.begun, change.begun)
        _update(self.listed, change.listed)
        for warehouse, position in change.warehouses.items():
            if position[0] >= self.warehouses.get(warehouse, (0,))[0]:  # or this is a second pass over it
                renew(self.warehouses, warehouse, position)
        if change.dealt:
            index, count, more = change.dealt
            self.shards[index, count] = (self.shards.get((index, count), 0) + more) % WORD
        relisted = change.file_shard not in (None, self.file_shard)
        self.file_shard = change.file_shard or self.file_shard
        was, self.unfinished = self.unfinished, self.unfinished if change.unfinished is None else change.unfinished
        return bool(
            entries or outgrown or change.begun or (news and self.overflow) or relisted or was != self.unfinished
        )

    def within(self, room: int) -> Ledger:
        """A copy for a model of another size. An overflow that fits stays as it is, and a larger one is given up."""
        ledger = Ledger(room, self.saved())
        ledger.overflow = ledger.overflow and ledger.overflow.fitted(room * 9 // 16)  # 3/4 of 3/4, as in `saved`
        return ledger

    def all_shards(self) -> list[tuple[int, int, int]]:
        """Of documents and of files: each one's index, the count, and what all of a set have in common."""
        return [*((*shard, total) for shard, total in self.shards.items()), *filter(None, [self.file_shard])]

    def join(self, other: Ledger, texts: bool = True) -> None:
        """Add what another model of this size has read."""
        if texts:
            self.texts, self.places = self.texts | other.texts, self.places | other.places
            if self.overflow and other.overflow:
                self.overflow.join(other.overflow)
            self.overflow = self.overflow or copy.deepcopy(other.overflow)
        self.listed, self.signatures = self.listed | other.listed, self.signatures | other.signatures
        self.list_signatures, self.begun = self.list_signatures | other.list_signatures, self.begun | other.begun
        self.signatures_overflowed |= other.signatures_overflowed
        self.dropped.bits |= other.dropped.bits
        for warehouse, position in other.warehouses.items():
            self.warehouses[warehouse] = max(position, self.warehouses.get(warehouse, position))

    def saved(self) -> SavedLedger:
        """Once its entries outgrow the room, three quarters of that go to an overflow, for good."""
        room = self.room * 3 // 4  # base64 makes four bytes of three
        placed = {entry.text.key for entry in self.places.values()}
        entries = [*(Entry(text) for key, text in self.texts.items() if key not in placed), *self.places.values()]
        signatures, list_signatures, overflow = (
            list(self.signatures),
            list(self.list_signatures),
            copy.deepcopy(self.overflow),
        )
        if overflow or 4 * _ENTRY * len(entries) + 8 * len(signatures + list_signatures) > room:
            overflow = overflow or Overflow.within(room * 3 // 4)
            overflow.filter.add(signatures)
            signatures, list_signatures = [], list_signatures[-RECENT:]
            entries = _fold(
                entries, (max(room - overflow.size, room // 4) - 8 * len(list_signatures)) // (4 * _ENTRY), overflow
            )
        dropped = copy.deepcopy(self.dropped)
        dropped.add([*list(self.begun)[:-RECENT], *list(self.warehouses)[:-WAREHOUSES]])
        return SavedLedger(
            files=np.array(signatures, "<u8").tobytes(),
            lists=np.array(list_signatures, "<u8").tobytes(),
            open_files=self.open_signatures,
            open_lists=self.open_list_signatures,
            entries=pack_entries(entries),
            overflow=overflow.saved() if overflow else None,
            signatures_overflowed=self.signatures_overflowed or len(signatures) < len(self.signatures),
            begun=dict(list(self.begun.items())[-RECENT:]),
            listed=dict(list(self.listed.items())[-RECENT:]),
            warehouses=dict(list(self.warehouses.items())[-WAREHOUSES:]),
            dropped=bytes(dropped).rstrip(b"\0"),
            shards=[(*shard, total) for shard, total in self.shards.items()][-SHARDS:],
            file_shard=self.file_shard,
            unfinished=self.unfinished,
            spells=self.spells[-RECENT:],
        )

    def _enter(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            renew(self.texts, entry.text.key, entry.text)
            if entry.place:
                renew(self.places, entry.place, entry)

    def _forget(self, texts: list[Fingerprint]) -> None:
        """Those that no file is known to hold any more. Their longer versions stand for them."""
        placed = {entry.text.key for entry in self.places.values()} if texts else set()
        for text in texts:
            if text.key not in placed and not self.texts.pop(text.key, None) and self.overflow:
                self.overflow.remove(text)


def _fold(entries: list[Entry], room: int, overflow: Overflow) -> list[Entry]:
    """Move all but `room` entries into the overflow. The newest stay, which may yet grow, and the largest."""
    if len(entries) <= room:
        return entries
    newest, largest = entries[::-1], sorted(entries, key=lambda entry: -entry.text.size)
    kept: dict[int, Entry] = {}
    for entry in itertools.chain.from_iterable(zip(newest, largest, strict=True)):
        if len(kept) < room:
            kept.setdefault(entry.text.key, entry)
    overflow.add({entry.text.key: entry.text for entry in entries if entry.text.key not in kept}.values())
    overflow.filter.add(entry.place for entry in entries if entry.place and kept.get(entry.text.key) is not entry)
    return [entry for entry in entries if kept.get(entry.text.key) is entry]


def pack_entries(entries: list[Entry]) -> bytes:
    if not entries:
        return b""
    files = np.array([entry[1:] for entry in entries], "<u4")
    return np.hstack([to_rows(entry.text for entry in entries), files]).tobytes()


def unpack_entries(data: bytes) -> list[Entry]:
    """Raises ValueError if they are not whole."""
    if not data:
        return []
    rows = np.frombuffer(data, "<u4").reshape(-1, _ENTRY)
    return [
        Entry(text, *file) for text, file in zip(from_rows(rows[:, :COLUMNS]), rows[:, COLUMNS:].tolist(), strict=True)
    ]


def renew[Value](entries: dict[int, Value], key: int, value: Value) -> None:
    """Set an entry and make it the newest."""
    entries.pop(key, None)
    entries[key] = value


def _update[Value](entries: dict[int, Value], changes: dict[int, Value | None]) -> None:
    for key, value in changes.items():
        entries.pop(key, None)
        if value is not None:
            entries[key] = value
