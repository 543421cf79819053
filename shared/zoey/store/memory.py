"""A model file's bytes, in memory that nothing done to the file can change.

Mapping the file itself would be quicker, but `cp` over it would change a running job's scores, and cutting it short
would end the job with SIGBUS. So a small file is read. A large one is copied into a sealed file in memory, which all
of one user's processes that load it share: each leaves a link to its descriptor, under a name that the file decides.
"""

import contextlib
import ctypes
import fcntl
import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

lazy import filelock

from zoey.arrays import aligned_zeros
from zoey.store.permissions import PRIVATE_FOLDER

SHARED_ABOVE = 16 << 20  # bytes; below it a copy is small beside the process that holds it
# Linux's own numbers. Python builds for old systems, such as conda's, have neither these nor os.memfd_create.
_CLOEXEC_AND_SEALABLE, _ADD_SEALS, _SHRINK_GROW_AND_WRITE = 0b11, 1033, 0b1110

type Hold = Callable[[BinaryIO], memoryview]  # one of the three ways below


def identity(file: BinaryIO) -> str:
    """It changes with the file's contents."""
    status = os.fstat(file.fileno())
    return f"{status.st_dev:x}-{status.st_ino:x}-{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}"


def mapped(file: BinaryIO) -> memoryview:
    """With no copy, for a file that nobody else can write."""
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))


def private_copy(file: BinaryIO) -> memoryview:
    data = aligned_zeros(file.seek(0, os.SEEK_END), "u1").data
    file.seek(0)
    return data[: file.readinto(data)]  # type: ignore[attr-defined]


def shared_copy(file: BinaryIO) -> memoryview:
    """What is written to it stays in this process."""
    status = os.fstat(file.fileno())
    if not status.st_nlink:  # a snapshot, which has no name by which to change it
        return mapped(file)
    if status.st_size > SHARED_ABOVE and sys.platform == "linux":
        # With no folder for the links, or no right to such a file, a private copy is as good, but for its cost.
        with contextlib.suppress(OSError), _links() as folder:
            link = folder / identity(file)
            return memoryview(_offered(_joined(link) or _sealed(file, link.name), link))
    return private_copy(file)


@contextlib.contextmanager
def _links() -> Iterator[Path]:
    """The folder of links, locked, so that processes which start together make one copy."""
    folder = Path(tempfile.gettempdir()) / f"zoey-models-{os.geteuid()}"
    folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
    held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if (status := os.fstat(held)).st_uid != os.geteuid() or status.st_mode & 0o077:
            raise PermissionError(folder)
        filelock.lock_descriptor(held, poll_interval=0.01)
        yield folder
    finally:
        filelock.unlock_descriptor(held)  # closing is not enough if another thread has forked meanwhile
        os.close(held)


def _joined(link: Path) -> BinaryIO | None:
    """Another process's copy, if it still has one. Its number may have gone to a new process."""
    with contextlib.suppress(OSError):
        if link.readlink().readlink() == Path(f"/memfd:{link.name} (deleted)"):
            return link.open("rb")
    return None


def _sealed(file: BinaryIO, name: str) -> BinaryIO:
    with contextlib.ExitStack() as undo:
        if (descriptor := ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _CLOEXEC_AND_SEALABLE)) < 0:
            raise OSError(ctypes.get_errno(), "memfd_create")
        copy = undo.enter_context(os.fdopen(descriptor, "rb"))
        done = 0
        while sent := os.sendfile(copy.fileno(), file.fileno(), done, 1 << 30):
            done += sent
        fcntl.fcntl(copy, _ADD_SEALS, _SHRINK_GROW_AND_WRITE)
        undo.pop_all()
    return copy


def _offered(copy: BinaryIO, link: Path) -> mmap.mmap:
    """Map a copy, and offer it to others for as long as it is mapped, unless an older offer stands."""
    target = Path(f"/proc/{os.getpid()}/fd/{copy.fileno()}")
    data = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_COPY)
    weakref.finalize(data, _withdraw, copy, link, target)
    if offered := _joined(link):
        offered.close()
    else:
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    return data


def _withdraw(copy: BinaryIO, link: Path, target: Path) -> None:
    with copy, contextlib.suppress(OSError):
        if link.readlink() == target and target.parts[2] == str(os.getpid()):  # not in a child that was forked
            link.unlink()
