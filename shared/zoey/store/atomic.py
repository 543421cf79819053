"""The one writer of model files: a lock, a fixed temporary name, fsync, rename, and fsync of the folder."""

import contextlib
import fcntl
import glob
import os
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Self

from zoey.errors import ModelError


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
                try:
                    fcntl.flock(self._held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    os.close(self._held)
                    raise ModelError(
                        f"another {self._holder} is writing {self.path}; let it end, or use another path"
                    ) from None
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
        with Writer(f"{self.path}.old-{zlib.crc32(data):08x}") as copy, copy.replacing() as file:
            shutil.copymode(self.path, file.name)
            file.write(data)
        return copy.path

    def copies(self) -> list[Path]:
        return list(self.path.parent.glob(f"{glob.escape(self.path.name)}.old-*"))

    @contextlib.contextmanager
    def replacing(self) -> Iterator[BinaryIO]:
        """A new file that takes the old one's place and permissions, whole or not at all."""
        with self._explained():
            self._temporary.unlink(missing_ok=True)
            try:
                with self._temporary.open("xb+") as file:
                    if self.path.exists():
                        shutil.copymode(self.path, self._temporary)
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
            kept = "; the last saved model is intact" if self.path.is_file() else ""
            raise ModelError(f"cannot write {self.path}: {error.strerror}{kept}; fix that and run again") from None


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
