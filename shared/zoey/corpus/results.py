"""An output file: whether it is finished, whether it may be replaced, and how to write it with its receipt."""

import contextlib
import functools
import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec

from zoey.corpus.receipts import Contents, Receipt, read_receipt, sha256, write_receipt
from zoey.errors import OptionError
from zoey.inputs import containers
from zoey.inputs.compression import plain_location
from zoey.inputs.paths import Input, guarding
from zoey.store.atomic import Writer
from zoey.store.permissions import Barriers, widest_mode

_ADVICE = "delete it, or write somewhere else"
_EMPTY = hashlib.sha256().hexdigest()


class Origin:
    """An output's input, as a receipt knows it. Several inputs of one output count as one, at the place `named`."""

    def __init__(self, sources: Sequence[Input], named: str = "") -> None:
        self.sources, self.is_pipe = sources, any(each.is_pipe for each in sources)
        self.location, self.shown = (named, named) if named else (sources[0].location, sources[0].shown)
        self.version = _combined([source.version for source in sources])
        self.remote = any(source.remote for source in sources)
        self.queries = sum(source.query for source in sources)

    @functools.cached_property
    def contents(self) -> Contents:
        return Contents(self.version, "" if self.is_pipe or self.remote else _combined([*map(_hashed, self.sources)]))

    def holds(self, contents: Contents, at_its_place: bool) -> bool:
        """Whether it is the input that a receipt describes. An equal version shows that only at the same path."""
        if at_its_place and contents.version and contents.version == self.version:
            return True
        return bool(contents.sha256) and contents.sha256 == self.contents.sha256

    def seen_from(self, folder: Path) -> bytes:
        """As a receipt in that folder names it."""
        is_url = "://" in self.location
        return b"" if self.is_pipe else os.fsencode(self.location if is_url else os.path.relpath(self.location, folder))


def _hashed(source: Input) -> str:
    with containers.reading(source), source.open() as file:
        return sha256(file)


def _combined(each: list[str]) -> str:
    return "" if not all(each) else each[0] if len(each) == 1 else hashlib.sha256(repr(each).encode()).hexdigest()


def source_of(output: Path, receipt: Receipt) -> str:
    """The location of an output's input."""
    source = os.fsdecode(receipt.source)
    return source if "://" in source or not source else os.path.normpath(output.resolve().parent / source)


class Result:
    """Raises OptionError if there is a file at the path that this job may not replace.

    An output that is `optional` is not left empty: only its receipt says that it is finished.
    """

    def __init__(
        self, path: Path, job: int, cutoffs: int, shard: tuple[int, int], origin: Origin, optional: bool
    ) -> None:
        self.path, self._job, self._shard, self._origin, self._optional = path, job, shard, origin, optional
        self._receipt, self._found = read_receipt(path) if optional or path.exists() else None, ""
        self._cutoffs, is_whole = cutoffs, self._inspect() if path.exists() else self._came_to_nothing()
        self.finished = bool(is_whole and self._receipt and self._receipt.cutoffs == cutoffs)

    def _came_to_nothing(self) -> bool:
        """Whether there is no file because this job has found nothing in this input to write."""
        if not (receipt := self._receipt) or (receipt.job, receipt.shard, receipt.output.sha256) != (
            self._job,
            self._shard,
            _EMPTY,
        ):
            return False
        return self._origin.holds(receipt.input, source_of(self.path, receipt) == self._origin.location)

    def _inspect(self) -> bool:
        """Whether the file at the path is up to date. Raises OptionError unless this job made it from this input."""
        path, receipt, source = self.path, self._receipt, self._origin
        if not receipt or (receipt.job, receipt.shard) != (self._job, self._shard):
            raise OptionError(f"{path} was not made with this model and these options; {_ADVICE}")
        if self._origin.is_pipe or not receipt.source:
            raise OptionError(f"{path} exists, and may be of other text from a pipe; move it, or write somewhere else")
        if receipt.output.version == _version(path.stat()):
            self._found = receipt.output.sha256
        else:
            with path.open("rb") as file:
                self._found = sha256(file)
        if self._found not in (receipt.output.sha256, receipt.replaces) and path.stat().st_size:
            raise OptionError(f"{path} has been changed since it was made; {_ADVICE}")
        earlier = source_of(path, receipt)
        repacked = plain_location(earlier) == plain_location(source.location) and not (
            source.remote or Path(earlier).exists()
        )
        unchanged = self._origin.holds(receipt.input, earlier == source.location)
        if not (unchanged or repacked or earlier == source.location):
            raise OptionError(
                f"{path} holds the results of {earlier}, which those of {source.shown} would replace; write somewhere "
                "else, or name the folder above both inputs"
            )
        if not unchanged and receipt.queries != source.queries:
            raise OptionError(f"{path} holds the results of {earlier} under another query; {_ADVICE}")
        return unchanged and self._found == receipt.output.sha256

    def keep(self) -> None:
        """Bring a finished output's receipt and mode up to date with an input that was moved, touched or closed."""
        assert self._receipt
        self._drop_if_empty()
        self._narrow()
        contents = Contents(self._origin.version, self._receipt.input.sha256)
        if (receipt := self._new_receipt(contents, self._receipt.output)) != self._receipt:
            write_receipt(self.path, receipt, self._barriers)

    @contextlib.contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """The earlier output stays until this one is whole."""
        with Writer(self.path, holder="command") as writer:
            if self.path.exists() and read_receipt(self.path) != self._receipt:
                raise OptionError(f"another command has just made {self.path}; run this one again")
            contents = self._origin.contents  # before it is read, so that a change meanwhile shows next time
            self._narrow()
            with writer.replacing(self._barriers) as file:
                yield file
                file.flush()
                receipt = self._new_receipt(contents, Contents(_version(os.fstat(file.fileno())), sha256(file)))
                write_receipt(self.path, msgspec.structs.replace(receipt, replaces=self._found), self._barriers)
            if self._found:
                write_receipt(self.path, receipt, self._barriers)
            self._drop_if_empty()

    def _drop_if_empty(self) -> None:
        if self._optional and self.path.exists() and not self.path.stat().st_size:
            self.path.unlink()

    @functools.cached_property
    def _barriers(self) -> Barriers:
        return guarding(self._origin.sources)

    def _new_receipt(self, contents: Contents, output: Contents) -> Receipt:
        path = self.path.resolve()
        source, mode = self._origin.seen_from(path.parent), widest_mode(path, self._barriers)
        return Receipt(
            job=self._job,
            shard=self._shard,
            source=source,
            input=contents,
            output=output,
            mode=mode,
            cutoffs=self._cutoffs,
            queries=self._origin.queries,
        )

    def _narrow(self) -> None:
        """An output keeps its mode, but loses the readers that its input has lost since."""
        if (
            self._receipt
            and self.path.exists()
            and (lost := self._receipt.mode & ~widest_mode(self.path.resolve(), self._barriers))
        ):
            self.path.chmod(stat.S_IMODE(self.path.stat().st_mode) & ~lost)


def _version(status: os.stat_result) -> str:
    """Without the ctime, which the rename that finishes an output changes."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
