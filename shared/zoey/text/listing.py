"""A sorted list of files, as it stood when it was looked at, and its text from any place on."""

import itertools
import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from zoey.text.chunks import Chunk, Cursor, batches, chunks
from zoey.text.files import Files
from zoey.text.ledger import short_hash
from zoey.text.plan import list_mark

log = logging.getLogger("zoey")
_NAMES_SHOWN = 3


class Listing:
    def __init__(self, files: Files, leave_out: Collection[Path] = (), allow_empty: bool = False) -> None:
        self.files = files
        self.paths = files.listing(leave_out, allow_empty)
        self.marks = _distinct([files.mark(path) for path in self.paths])
        self.whole_mark = list_mark(self.marks)  # the same in every shard
        if files.shard[1] > 1:
            self.marks = [mark and short_hash(mark, files.shard) for mark in self.marks]
        self._sizes = {n: path.size for n, path in enumerate(self.paths) if path.size is not None}
        self.by_age = sorted(self._sizes, key=lambda number: self.paths[number].age)
        self.fraction: float | None = None  # of the bytes to read that have been read, if there is no pipe

    def chunks(
        self, numbers: range, skipped: Collection[int], places: Mapping[int, tuple[int, int]], threads: int
    ) -> Iterator[Chunk]:
        """The files with these numbers, which go on through further passes, each from its place if it has one."""
        return chunks(self._batches(numbers, skipped, places), threads)

    def announce(self, skipped: Collection[int], advice: str = "") -> None:
        if skipped:
            names = ", ".join(str(self.paths[number]) for number in sorted(skipped)[:_NAMES_SHOWN])
            more = f" and {len(skipped) - _NAMES_SHOWN:,} more" if len(skipped) > _NAMES_SHOWN else ""
            log.warning("skipping %s%s: already learnt%s", names, more, advice)

    def _batches(
        self, numbers: range, skipped: Collection[int], places: Mapping[int, tuple[int, int]]
    ) -> Iterator[tuple[Cursor, str]]:
        before = [0, *itertools.accumulate(size * (n not in skipped) for n, size in self._sizes.items())]
        for number in numbers:
            passes, file = divmod(number, len(self.paths))

            def on_position(position: int, passes: int = passes, file: int = file) -> None:
                if len(self._sizes) == len(self.paths) and before[-1]:
                    self.fraction = (passes + (before[file] + position) / before[-1]) * len(self.paths) / numbers.stop

            if number not in skipped:
                documents = self.files.documents(self.paths[file], file, on_position)
                yield from batches((each.parts for each in documents), Cursor(number, *places.get(number, (0, 0))))


def _distinct(marks: list[int | None]) -> list[int | None]:
    """Files that look alike within one list are still different files."""
    earlier: Counter[int | None] = Counter()
    result = []
    for mark in marks:
        result.append(short_hash(mark, earlier[mark]) if mark is not None and earlier[mark] else mark)
        earlier[mark] += 1
    return result
