"""Fingerprints for which a ledger has no room, folded into a fixed number of bytes.

Two things can still be learnt of them. A Bloom filter says that a text is certainly not among them, or that it may be.
And an invertible table gives them all back, once most are offered to it: subtracting those leaves few enough to read.
So a folder of any size is recognised exactly, for as long as most of its files are still there.
"""

from collections.abc import Collection, Iterable

import numpy as np
from msgspec import Struct

from zoey.arrays import U32, U64, Bools
from zoey.hashes import Count
from zoey.resuming.fingerprint import HALF, Fingerprint, check_of

COLUMNS = 9  # 32-bit words in a fingerprint
_CELL = COLUMNS + 1  # and a seal, by which a cell that holds one fingerprint shows
_HASHES = 4  # bits of the filter for each key
_COPIES = 3  # cells of the table for each fingerprint, one in each third
_TABLE_STEP = 4 * _CELL * _COPIES  # bytes by which a table can grow: one cell in each third
_SALTS = np.arange(1, _HASHES + 1, dtype=np.uint64) * np.uint64(0xD1B54A32D192ED03)


class SavedOverflow(Struct, frozen=True):
    filter: bytes
    table: bytes
    count: Count = 0  # fingerprints in the table
    largest: Count = 0  # characters in the largest of their texts


class Filter:
    """A Bloom filter of 64-bit keys."""

    def __init__(self, data: bytes) -> None:
        self.bits = np.unpackbits(np.frombuffer(data, np.uint8)).astype(bool)

    def __bytes__(self) -> bytes:
        return np.packbits(self.bits).tobytes()

    def __contains__(self, key: int) -> bool:
        return bool(self.may_hold([key])[0])

    def add(self, keys: Iterable[int]) -> None:
        self.bits[self._places(keys)] = True

    def may_hold(self, keys: Iterable[int]) -> Bools:
        return np.asarray(self.bits[self._places(keys)].all(axis=1))

    def false_alarms(self) -> float:
        """The chance that `may_hold` is true of a key that was never added."""
        return float(self.bits.mean()) ** _HASHES

    def _places(self, keys: Iterable[int]) -> U64:
        return _hashes(np.fromiter(keys, np.uint64)) % len(self.bits)


class Overflow:
    def __init__(self, saved: SavedOverflow) -> None:
        if not saved.filter or not saved.table or len(saved.table) % _TABLE_STEP:
            raise ValueError("its ledger's overflow has the wrong length")
        self.filter, self.count, self.largest = Filter(saved.filter), saved.count, saved.largest
        self._table: U32 = np.frombuffer(saved.table, "<u4").reshape(-1, _CELL).copy()

    @classmethod
    def within(cls, room: int) -> Overflow:
        """Two thirds of the bytes are the filter's."""
        return cls(SavedOverflow(bytes(room * 2 // 3), bytes(room // 3 // _TABLE_STEP * _TABLE_STEP)))

    @property
    def size(self) -> int:
        return len(self.filter.bits) // 8 + self._table.nbytes

    def fitted(self, room: int) -> Overflow:
        """This, if it fits. Otherwise one that may hold anything, so that a file without an entry is in doubt."""
        if self.size <= room:
            return self
        smaller = self.within(room)
        smaller._give_up(self.count, self.largest)
        return smaller

    def _give_up(self, count: int, largest: int) -> None:
        self.filter.bits[:], self.count, self.largest = True, self.count + count, max(self.largest, largest)
        self._table[:, COLUMNS] = 1  # which no guesses can clear

    def saved(self) -> SavedOverflow:
        return SavedOverflow(bytes(self.filter), self._table.tobytes(), self.count, self.largest)

    def add(self, texts: Collection[Fingerprint]) -> None:
        self.filter.add(text.key for text in texts)
        _apply(np.add, self._table, _sealed(texts))
        self.count, self.largest = self.count + len(texts), max([self.largest, *(text.size for text in texts)])

    def remove(self, text: Fingerprint) -> None:
        """From the table. The filter cannot forget."""
        if text.key in self.filter:
            _apply(np.subtract, self._table, _sealed([text]))
            self.count = max(self.count - 1, 0)

    def join(self, other: Overflow) -> None:
        if self.size != other.size:  # one of the models has been resized
            return self._give_up(other.count, other.largest)
        self.filter.bits |= other.filter.bits
        self._table += other._table
        self.count, self.largest = self.count + other.count, max(self.largest, other.largest)

    def recover(self, guesses: Collection[Fingerprint]) -> dict[int, Fingerprint] | None:
        """All that the table holds, by key, or None if the guesses differ from that by more than it can tell."""
        held = {text.key: text for text in guesses}
        _apply(np.subtract, table := self._table.copy(), _sealed(held.values()))
        for _ in range(2 * len(table)):  # each turn takes one fingerprint out, and no more than this can be read
            missing, surplus = (cells[_is_sealed(cells)] for cells in (table, -table))
            if len(missing):
                _apply(np.subtract, table, missing[:1])
                (text,) = from_rows(missing[:1, :COLUMNS])
                held[text.key] = text
            elif len(surplus):
                _apply(np.add, table, surplus[:1])
                held.pop(from_rows(surplus[:1, :COLUMNS])[0].key, None)
            else:
                break
        return None if table.any() else held


def to_rows(texts: Iterable[Fingerprint]) -> U32:
    return np.array([(text.key % HALF, text.key >> 32, *text[1:]) for text in texts], "<u4").reshape(-1, COLUMNS)


def from_rows(rows: U32) -> list[Fingerprint]:
    return [Fingerprint(low | high << 32, *rest) for low, high, *rest in rows.tolist()]


def _hashes(keys: U64) -> U64:
    return check_of((keys[:, None] ^ _SALTS) * np.uint64(0xBF58476D1CE4E5B9))


def _keys(rows: U32) -> U64:
    return rows[:, 0] | rows[:, 1].astype(np.uint64) << np.uint64(32)


def _sealed(texts: Iterable[Fingerprint]) -> U32:
    rows = to_rows(texts)
    return np.column_stack([rows, _hashes(_keys(rows))[:, _COPIES].astype(np.uint32)])


def _is_sealed(cells: U32) -> Bools:
    return _hashes(_keys(cells))[:, _COPIES] == cells[:, COLUMNS]


def _apply(operation: np.ufunc, table: U32, rows: U32) -> None:
    third = len(table) // _COPIES
    for copy, cells in enumerate(_hashes(_keys(rows)).T[:_COPIES]):
        operation.at(table, (cells % third + copy * third).astype(np.intp), rows)
