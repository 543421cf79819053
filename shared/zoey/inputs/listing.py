"""A sorted list of files, as it stood when it was looked at."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Self

from zoey.hashes import name_hash, short_hash
from zoey.inputs.compression import plain_location
from zoey.inputs.documents import Document
from zoey.inputs.files import Files
from zoey.inputs.paths import Input, some_names, wait_for_clock


class Listing:
    """Files go by their numbers. A pipe has no place, and a file whose changes do not show has no stamp."""

    def __init__(self, files: Files, leave_out: Collection[Path] = (), allow_empty: bool = False) -> None:
        self.files = files
        self._take(files.listing(leave_out, allow_empty))

    def only(self, wanted: Callable[[Input], bool]) -> Self | None:
        """Narrow a list of which nothing has been asked yet. None if no file is left."""
        self._take([*filter(wanted, self.paths)])
        return self if self.paths else None

    def _take(self, paths: list[Input]) -> None:
        self.paths = paths
        self.by_age = sorted(
            (number for number, path in enumerate(self.paths) if path.size is not None),
            key=lambda number: self.paths[number].age,
        )
        self.has_pipe = len(self.by_age) < len(self.paths)
        self.is_one_pipe = self.has_pipe and len(self.paths) == 1
        self.fraction: float | None = None  # of the bytes to read that have been read, if there is no pipe
        wait_for_clock(self.paths)

    @functools.cached_property
    def places(self) -> list[int]:
        """A file keeps its place when it is compressed, unless both forms are there."""
        plain = {path.location: plain_location(path.location) for path in self.paths}
        forms = Counter(plain.values())
        names = (plain[path.location] if forms[plain[path.location]] == 1 else path.location for path in self.paths)
        return [0 if path.size is None else name_hash(name) for path, name in zip(self.paths, names, strict=True)]

    @functools.cached_property
    def stamps(self) -> list[int]:
        how = self.files.options(), self.files.shard
        return [name_hash(f"{path.version} {how}") if path.version else 0 for path in self.paths]

    def identity(self, passes: int | None) -> int:
        """The same for as long as the files are untouched. Passes go on through files that were mended meanwhile."""
        return short_hash(self.places, (passes, self.files.options(), self.files.shard) if passes else self.stamps)

    def names(self, numbers: Collection[int]) -> str:
        return some_names([self.paths[number] for number in sorted(numbers)])

    @contextlib.contextmanager
    def looking(self, source: Input) -> Iterator[Iterator[Document]]:
        """A file's documents, of all shards, with nothing counted or reported."""
        with contextlib.closing(self.files.documents(source, every_shard=True, quiet=True)) as documents:
            yield documents

    def measuring(self, skipped: Collection[int], passes: int) -> Callable[[int, int], None]:
        """A function that sets `fraction`, from a file's number through the passes and the bytes read of it."""
        before = [0, *itertools.accumulate((path.size or 0) * (n not in skipped) for n, path in enumerate(self.paths))]

        def on_position(number: int, position: int) -> None:
            if before[-1] and not self.has_pipe:
                done, file = divmod(number, len(self.paths))
                self.fraction = min((done + (before[file] + position) / before[-1]) / passes, 1)

        return on_position
