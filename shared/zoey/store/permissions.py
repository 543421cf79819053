"""Who may read what Zoey writes. A model or an output repeats its text, so it is no more readable than that text."""

import functools
import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from zoey.errors import ModelError

PRIVATE_FOLDER = 0o700
_GROUP, _OTHERS = 0o060, 0o006  # the rights to read and write


class Barrier(NamedTuple):
    """A file's mode, or that of a folder above it, which keeps some users out."""

    folder: Path | None  # None for the file itself
    group: int | None  # the one whose members pass, if any


type Barriers = frozenset[Barrier]
NONE: Barriers = frozenset()
OWNER_ALONE: Barriers = frozenset([Barrier(None, None)])


def barriers_of(paths: Iterable[Path]) -> Barriers:
    """All that guards these files, whose paths are resolved."""

    @functools.cache
    def above(folder: Path) -> Barriers:
        return _barrier(folder, folder, stat.S_IXOTH) | (NONE if folder == folder.parent else above(folder.parent))

    return NONE.union(*{_barrier(path, None, stat.S_IROTH) | above(path.parent) for path in paths})


def _barrier(path: Path, folder: Path | None, right: int) -> Barriers:
    """`right` is the bit that lets others pass. The group's is three places higher."""
    try:
        status = path.stat()
    except FileNotFoundError:  # reading it will say so
        return NONE
    group, others = bool(status.st_mode & right << 3), bool(status.st_mode & right)
    return NONE if group and others else frozenset([Barrier(folder, status.st_gid if group else None)])


def widest_mode(path: Path, barriers: Barriers) -> int:
    """The mode for a new file that lets nobody around the barriers. A folder that guards it too needs no help."""
    mode, parent = 0o666, path.parent.stat()
    its_group = parent.st_gid if parent.st_mode & stat.S_ISGID else os.getegid()
    for barrier in barriers:
        if barrier.folder not in path.parents:
            mode &= ~_OTHERS if barrier.group == its_group else ~(_GROUP | _OTHERS)
    return mode


def make_private(folder: Path) -> None:
    """Create a run's folder for its owner alone, or close one that is open, with the files in it."""
    try:
        folder.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        for path in (folder.resolve(), *folder.iterdir()):
            close_to_others(path)
    except OSError as error:
        raise ModelError(f"cannot write {error.filename}: {error.strerror}; fix that and run again") from None


def close_to_others(path: Path) -> None:
    """What belongs to another user is theirs to set, and what a link leads to is not the run's."""
    try:
        status = path.lstat()
        if status.st_mode & 0o077 and status.st_uid == os.geteuid() and not stat.S_ISLNK(status.st_mode):
            path.chmod(stat.S_IMODE(status.st_mode) & ~0o077)
    except FileNotFoundError:
        pass
