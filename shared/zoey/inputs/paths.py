"""From what users name (files, folders, globs, URLs, standard input) to a sorted list of things that can be opened."""

import contextlib
import functools
import glob
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple

lazy import fsspec

from zoey.errors import InputError, ZoeyError, brief, needs
from zoey.hashes import text_crc
from zoey.store.permissions import Barriers, barriers_of

STDIN = "-"
_NAMES_SHOWN = 3
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_VERSIONS = ("ETag", "etag", "blob_id", "LastModified", "Last-Modified", "mtime")  # as remote systems name them
_TICK, _COARSE_TICK = 0.02, 2.0  # seconds between the times that a file system tells apart
_SECRETS = re.compile(r"(?<=://)[^/@\s]*@|\?\S*=[^\s'\"]*")  # a URL's password, and its signed query


class Input(NamedTuple):
    shown: str  # in messages
    relative: PurePosixPath  # below the folder that was named; else the name alone
    size: int | None  # None for a pipe, or if a server does not say
    age: int  # its mtime in nanoseconds, so the oldest sorts first; 0 for standard input or a URL
    open: Callable[[], BinaryIO]
    location: str  # its path with links resolved, or its URL
    version: str = ""  # differs once it has been written to, or is empty if that would not show
    changed: float = 0  # when it last was, by this machine's clock
    remote: bool = False
    query: int = 0  # a hash of a URL's, which `location` leaves out as it may be a secret

    def __str__(self) -> str:
        return self.shown

    @property
    def is_pipe(self) -> bool:
        """It can be read only once. A download of unknown size can be fetched again."""
        return self.size is None and not self.remote

    def has_changed(self) -> bool:
        """Since it was listed. Only a local file shows that."""
        with contextlib.suppress(OSError):  # reading it will say what is wrong
            return bool(self.changed) and version_of(Path(self.shown).stat()) != self.version
        return False


def refuse_lookalikes(names: Iterable[str]) -> None:
    """A URL goes by its name without the query, which may be a secret. Of two with one name, one would be lost."""
    first: dict[str, str] = {}
    for name in names:
        if _URL.match(name) and first.setdefault(shown := without_secrets(name), name) != name:
            raise InputError(
                f"two inputs are both {shown} but for a query or a password, and cannot be told apart; "
                "download them under different names"
            )


def expand(named: str, unwanted: set[Path], allow_empty: bool) -> dict[str, Input]:
    """The inputs that one name stands for, by their full names. Folders leave out hidden names and `unwanted`."""
    if named == STDIN:
        location = os.path.realpath("/dev/stdin")
        return {
            "": Input("standard input", PurePosixPath("stdin"), None, 0, lambda: os.fdopen(os.dup(0), "rb"), location)
        }
    named = named.removeprefix("file://")
    remote = bool(_URL.match(named))
    with explained(without_secrets(named), remote):
        found = dict(_remote(named) if remote else _local(named, unwanted))
    if not found and not (allow_empty and Path(named).is_dir()):
        raise InputError(f"{without_secrets(named)} holds or matches no files; check it, or put text there")
    return found


def _local(named: str, unwanted: set[Path]) -> Iterator[tuple[str, Input]]:
    base, matches = Path(named), [Path(named)]
    if not base.exists():
        if not glob.has_magic(named):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                base.stat()  # which tells of a folder that may not be entered
            raise InputError(f"{named} does not exist; check the path")
        base = next(parent for parent in base.parents if not glob.has_magic(str(parent)))
        everything = map(Path, glob.iglob(named, recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
        matches = [path for path in everything if unwanted.isdisjoint([path.resolve(), *path.resolve().parents])]
    elif not base.is_dir():
        base = base.parent
    for match in matches:
        for path, resolved in _walk(match, unwanted) if match.is_dir() else [(match, match.resolve())]:
            status = path.stat()
            size = status.st_size if stat.S_ISREG(status.st_mode) else None
            found = Input(
                *(str(path), PurePosixPath(path.relative_to(base)), size, status.st_mtime_ns),
                *(functools.partial(_open, path), str(resolved), "" if size is None else version_of(status)),
                changed=0 if size is None else status.st_ctime,
            )
            yield os.path.abspath(path), found  # noqa: PTH100 (links keep their names)


def some_names(names: Sequence[object]) -> str:
    """For a message."""
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(str, names[:_NAMES_SHOWN])) + more


def guarding(sources: Sequence[Input]) -> Barriers:
    """Who is kept from these inputs. A file may be behind standard input; a true pipe's mode says nothing."""
    local = (source for source in sources if not source.remote)
    return barriers_of(Path(each.location) for each in local if each.size is not None or Path(each.location).is_file())


def version_of(status: os.stat_result) -> str:
    """A program can set a file's mtime back, but not its ctime."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def wait_for_clock(sources: Sequence[Input]) -> None:
    """Two writes within one tick of the clock give one version. Reading after that tick sees both."""
    newest = max((source.changed for source in sources), default=0)
    tick = _TICK if newest % 1 else _COARSE_TICK
    if 0 < (left := newest + tick - time.time()) <= 2 * tick:
        time.sleep(left)


def _open(path: Path) -> BinaryIO:
    return path.open("rb")


def _walk(folder: Path, unwanted: set[Path]) -> Iterator[tuple[Path, Path]]:
    """Each file as it is named, and with its links resolved."""
    unwanted = unwanted | {real := folder.resolve()}  # a link can lead back up
    with os.scandir(folder) as scanned:
        entries = [entry for entry in scanned if not entry.name.startswith(".")]
    for entry in entries:
        path = folder / entry.name
        if (resolved := path.resolve() if entry.is_symlink() else real / entry.name) not in unwanted:
            yield from _walk(path, unwanted) if entry.is_dir() else [(path, resolved)]


def _remote(url: str) -> Iterator[tuple[str, Input]]:
    system, path = fsspec.url_to_fs(url)
    options: dict[str, Any] = {}
    if url.lower().startswith(("http://", "https://")):  # one file, whose ? is no wildcard
        if without_secrets(url).endswith("/"):
            raise InputError(f"{without_secrets(url)} is a folder, which HTTP cannot list; name each file")
        base, details = without_secrets(path).rpartition("/")[0], {path: system.info(path)}
        options = {} if without_secrets(path).lower().endswith(".parquet") else {"block_size": 0}  # as one stream
    elif glob.has_magic(path):
        base, details = re.split(r"[*?\[]", path)[0].rpartition("/")[0], system.glob(path, detail=True)
    elif system.isdir(path):
        base, details = path.rstrip("/"), system.find(path, detail=True)
    else:
        base, details = path.rpartition("/")[0], {path: system.info(path)}
    for name, detail in details.items():
        relative = PurePosixPath(without_secrets(name).removeprefix(base).lstrip("/"))
        if detail["type"] == "file" and (name == path or not any(part.startswith(".") for part in relative.parts)):
            shown = without_secrets(system.unstrip_protocol(name))
            opener = functools.partial(system.open, name, "rb", **options)
            size, changes = detail.get("size"), [str(detail[key]) for key in _VERSIONS if detail.get(key)]
            version = f"{size} {changes}" if changes and size is not None else ""
            query = text_crc(name.partition("?")[2])
            yield shown, Input(shown, relative, size, 0, opener, shown, version, remote=True, query=query)


def without_secrets(text: str) -> str:
    return _SECRETS.sub("", text) if "://" in text else text


@contextlib.contextmanager
def explained(name: object, remote: bool) -> Iterator[None]:
    """Every kind of remote file system has errors of its own."""
    try:
        yield
    except ZoeyError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno and not remote:
            raise InputError(f"cannot read {error.filename or name}: {error.strerror}") from None
        if not remote:
            raise
        if isinstance(cause := error.__cause__ or error, ModuleNotFoundError) and cause.name:
            raise InputError(needs(f"reading {name}", cause.name.partition(".")[0])) from None
        raise InputError(f"cannot read {name} ({without_secrets(brief(cause))})") from None
