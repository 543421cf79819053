"""One input's output file: whether it is finished, whether it may be replaced, and how it is."""

import contextlib
import functools
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from zoey.corpus.receipts import Contents, Receipt, read_receipt, sha256, write_receipt
from zoey.errors import OptionError
from zoey.inputs import containers
from zoey.inputs.files import plain_location
from zoey.inputs.paths import Input, guarding
from zoey.store.atomic import Writer
from zoey.store.permissions import Barriers, widest_mode

_ADVICE = "delete it, or choose another folder"


class Origin:
    """An input, as a receipt knows it."""

    def __init__(self, source: Input) -> None:
        self.source, self.is_pipe = source, source.size is None and not source.remote

    @functools.cached_property
    def contents(self) -> Contents:
        if self.is_pipe or self.source.remote:
            return Contents(self.source.version, "")
        with containers.reading(self.source), self.source.open() as file:
            return Contents(self.source.version, sha256(file))

    def holds(self, contents: Contents, at_its_place: bool) -> bool:
        if at_its_place and contents.version and contents.version == self.source.version:
            return True
        return bool(contents.sha256) and contents.sha256 == self.contents.sha256

    def seen_from(self, folder: Path) -> bytes:
        location = self.source.location
        return (
            b"" if self.is_pipe else os.fsencode(location if self.source.remote else os.path.relpath(location, folder))
        )


def source_of(output: Path, receipt: Receipt) -> str:
    """The location of an output's input."""
    source = os.fsdecode(receipt.source)
    return source if "://" in source or not source else os.path.normpath(output.resolve().parent / source)


class Result:
    """Raises OptionError if there is a file at the path that this job may not replace."""

    def __init__(self, path: Path, job: int, shard: tuple[int, int], origin: Origin) -> None:
        self.path, self._job, self._shard, self._origin = path, job, shard, origin
        self._receipt, self._found = read_receipt(path) if path.exists() else None, ""
        self.finished = path.exists() and self._inspect()

    def _inspect(self) -> bool:
        path, receipt, source = self.path, self._receipt, self._origin.source
        if not receipt or (receipt.job, receipt.shard) != (self._job, self._shard):
            raise OptionError(f"{path} was not made with this model and these options; {_ADVICE}")
        if self._origin.is_pipe or not receipt.source:
            raise OptionError(f"{path} exists, and may be of other text from a pipe; move it, or choose another folder")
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
                f"{path} holds the results of {earlier}, which those of {source} would replace; choose another "
                "folder, or name the folder above both inputs"
            )
        return unchanged and self._found == receipt.output.sha256

    def keep(self) -> None:
        """Bring a finished output's receipt and mode up to date with an input that was moved, touched or closed."""
        assert self._receipt
        self._narrow()
        contents = Contents(self._origin.source.version, self._receipt.input.sha256)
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

    @functools.cached_property
    def _barriers(self) -> Barriers:
        return guarding([self._origin.source])

    def _new_receipt(self, contents: Contents, output: Contents) -> Receipt:
        path = self.path.resolve()
        source, mode = self._origin.seen_from(path.parent), widest_mode(path, self._barriers)
        return Receipt(job=self._job, shard=self._shard, source=source, input=contents, output=output, mode=mode)

    def _narrow(self) -> None:
        """An output keeps its mode, but loses the readers that its input has lost since."""
        if self._receipt and (lost := self._receipt.mode & ~widest_mode(self.path.resolve(), self._barriers)):
            self.path.chmod(stat.S_IMODE(self.path.stat().st_mode) & ~lost)


def _version(status: os.stat_result) -> str:
    """Without the ctime, which the rename that finishes an output changes."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
