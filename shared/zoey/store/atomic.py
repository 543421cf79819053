"""The one writer of model files: a lock, a fixed temporary name, fsync, rename, and fsync of the folder."""

import contextlib
import functools
import glob
import os
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Self

lazy import filelock

from zoey.errors import ModelError
from zoey.store.permissions import NONE, Barriers, barriers_of, widest_mode


class Writer:
    """The sole right to replace a file, held inside `with`. A process that dies lets go of it."""

    def __init__(self, path: str | os.PathLike[str], holder: str = "trainer") -> None:
        self._holder = holder  # who else would be writing it
        self.path = Path(path).resolve()  # a link stays a link
        self._lock, self._temporary = (self.path.parent / f".{self.path.name}.{end}" for end in ("lock", "tmp"))

    def __enter__(self) -> Self:
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            while True:
                self._held = os.open(self._lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
                if not filelock.lock_descriptor(self._held, blocking=False):
                    os.close(self._held)
                    raise ModelError(f"another {self._holder} is writing {self.path}; let it end, or use another path")
                if os.fstat(self._held).st_nlink:
                    return self
                os.close(self._held)  # the last holder removed this lock file just as we opened it

    def __exit__(self, *_: object) -> None:
        self._lock.unlink(missing_ok=True)
        os.close(self._held)

    def keep_copy(self) -> Path:
        """Copy the file to a name beside it that its contents decide, so that no other copy is replaced."""
        with self._explained():
            data = self.path.read_bytes()
        with (
            Writer(f"{self.path}.old-{zlib.crc32(data):08x}") as copy,
            copy.replacing(barriers_of([self.path])) as file,
        ):
            file.write(data)
        return copy.path

    def copies(self) -> list[Path]:
        return list(self.path.parent.glob(f"{glob.escape(self.path.name)}.old-*"))

    @contextlib.contextmanager
    def replacing(self, barriers: Barriers = NONE) -> Iterator[BinaryIO]:
        """A file that takes the old one's place and permissions, whole or not at all. A first one keeps `barriers`."""
        with self._explained():
            self._temporary.unlink(missing_ok=True)
            old = self.path.stat() if self.path.exists() else None
            opener = functools.partial(os.open, mode=0o600 if old else widest_mode(self.path, barriers))
            try:
                with open(self._temporary, "xb+", opener=opener) as file:
                    if old:
                        _inherit(file.fileno(), old)
                    yield file
                    sync_file(file)
                self._temporary.replace(self.path)
            finally:
                self._temporary.unlink(missing_ok=True)
            sync_folder(self.path.parent)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kept = "; what was last saved there is intact" if self.path.is_file() else ""
            raise ModelError(f"cannot write {self.path}: {error.strerror}{kept}; fix that and run again") from None


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """Give a file another's owner, group and mode. If the group cannot be given, neither are its rights."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, group)
    mode = stat.S_IMODE(old.st_mode)
    if os.fstat(descriptor).st_gid != old.st_gid:
        mode &= ~0o070 | mode << 3  # the new group gets what others had
    os.fchmod(descriptor, mode)


@contextlib.contextmanager
def reading(path: Path, maker: str) -> Iterator[BinaryIO]:
    """Open a model file. `maker` is the command that makes one."""
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise ModelError(
            f"the model '{path}' does not exist; check the path and the arguments' order, or make it with {maker}"
        ) from None
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror or error}; name a model file") from None


def sync_file(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Make a new name in a folder last."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
