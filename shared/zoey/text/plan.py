"""What is left to learn of a list of files. It needs only their marks, so it can be far from the files themselves."""

import numpy as np

from zoey.text.chunks import Cursor
from zoey.text.ledger import Ledger, renew, short_hash


def list_mark(marks: list[int | None]) -> int:
    """A sum, so that the mark of any part of a list is cheap to find."""
    return sum(mark or 0 for mark in marks) % (1 << 64)


class Plan:
    """Files are numbered on through the passes. A pipe's mark is None. `by_age` lists the others, oldest first."""

    def __init__(self, ledger: Ledger, marks: list[int | None], by_age: list[int], passes: int | None = None) -> None:
        self._ledger, self._marks, self._passes = ledger, marks, passes
        self._list_mark = list_mark(marks)
        self._id, self._resumable = short_hash(self._list_mark, passes), None not in marks
        self._pins: set[int] = set()
        self.resumed = self._id in ledger.open_lists
        self.end = len(marks) * (passes or 1)
        self.current = ledger.open_lists.get(self._id, 0)
        self.skipped = set() if passes else self._recognise(by_age)
        ahead = range(self.current, min(self.end, self.current + len(marks)))
        self.places = {n: ledger.open_files[key] for n in ahead if (key := self._key(n)) in ledger.open_files}
        first = next((number for number in ahead if number not in self.skipped), None)
        self.start = None if first is None else Cursor(first, *self.places.get(first, (0, 0)))
        if self.start:
            ledger.pinned |= self._pins

    def advance(self, cursor: Cursor | None) -> None:
        """Record that all before `cursor` is learnt; None stands for the end."""
        ledger, reached = self._ledger, self.end if cursor is None else cursor.file
        for number in range(self.current, reached):
            if (mark := self._marks[number % len(self._marks)]) is not None and number not in self.skipped:
                ledger.open_files.pop(self._key(number), None)
                ledger.open_files.pop(mark, None)
                renew(ledger.files, mark, None)
        self.current, ledger.unfinished = reached, cursor is not None
        if cursor is None:
            ledger.pinned -= self._pins
            if self._resumable:
                ledger.open_lists.pop(self._id, None)
                renew(ledger.lists, self._list_mark, None)
        elif self._marks[reached % len(self._marks)] is not None:
            renew(ledger.open_files, self._key(reached), (cursor.character, cursor.tokens))
            if self._resumable:
                renew(ledger.open_lists, self._id, reached)

    def _key(self, number: int) -> int:
        """A file's place outlives its list, so adding a file does not restart it. A pass's place does not."""
        return short_hash(self._id, number) if self._passes else self._marks[number] or 0

    def _recognise(self, by_age: list[int]) -> set[int]:
        """The numbers of the files that are finished, by their own marks or as a list that has since grown."""
        seen = {number for number in by_age if self._marks[number] in self._ledger.files}
        self._pins = {self._marks[number] or 0 for number in seen}
        for order in (sorted(by_age), by_age):
            sums = np.array([self._marks[number] for number in order], np.uint64).cumsum().tolist()
            count = max((n for n, mark in enumerate(sums, 1) if mark in self._ledger.lists), default=0)
            seen.update(order[:count])
            self._pins.update(sums[count - 1 : count])
        return seen
