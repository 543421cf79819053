"""Corpora in several languages, from Debian's packages. It needs apt-get and dpkg, but not root."""

import contextlib
import gzip
import json
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import BUILD

from zoey.parallel import thread_count
from zoey.resuming.sources import read_chunks
from zoey.text.builtin import GPT2

_GO = "golang-1.19-src", "usr/share/go-*/src/[a-bd-z]*/**/*.go"
# The package, and its files that are documents.
CORPORA = {
    "python-docs": ("python3.11-doc", "usr/share/doc/*/html/_sources/**/*.txt"),
    "go-code": _GO,
    "german-quotes": ("fortunes-de", "usr/share/games/fortunes/de/*[!t]"),
    "french-manuals": ("manpages-fr", "usr/share/man/fr/*/*.gz"),
    "russian-manuals": ("manpages-ru", "usr/share/man/ru/*/*.gz"),
    "japanese-manuals": ("manpages-ja", "usr/share/man/ja/*/*.gz"),
}
WHOLE = {"all-of-go": ("golang-1.19-src", "usr/share/go-*/src/**/*.go")}
# Each of these is one file, of which LINES lines make a document.
TABLES = {
    "ipv6-ranges": ("tor-geoipdb", "usr/share/tor/geoip6"),
    "ipv4-ranges": ("tor-geoipdb", "usr/share/tor/geoip"),
    "unicode-table": ("unicode-data", "usr/share/unicode/UnicodeData.txt"),
    "unicode-names": ("unicode-data", "usr/share/unicode/extracted/DerivedName.txt"),
}
# Those that hold a program's sources, as files or in one archive.
SOURCES = ("linux-source-6.1", "gcc-12-source", "gdb-source", "glibc-source", "binutils-source", "golang-1.19-src")
MOST_BYTES, HELD_OUT, LINES = 8_000_000, 10, 200  # of a corpus, of which every tenth document is held out


@contextlib.contextmanager
def unpacked(package: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "download", package], cwd=scratch, check=True, capture_output=True)
        subprocess.run(["dpkg", "-x", *Path(scratch).glob("*.deb"), Path(scratch, "files")], check=True)
        yield Path(scratch, "files")


def corpus(name: str) -> Path:
    folder, (package, pattern) = BUILD / "corpora" / name, (CORPORA | WHOLE | TABLES)[name]
    if not (folder / "valid.jsonl").exists():
        with unpacked(package) as root:
            contents = [
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
                for path in _files(root, pattern)
            ]
        if name in TABLES:
            rows = contents[0].splitlines(keepends=True)
            contents = [b"".join(rows[first : first + LINES]) for first in range(0, len(rows), LINES)]
        step = 1 if name in WHOLE else -(-sum(map(len, contents)) // MOST_BYTES)
        lines = [json.dumps({"text": each.decode(errors="replace")}) + "\n" for each in contents[::step]]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "train.jsonl").write_text("".join(line for n, line in enumerate(lines, 1) if n % HELD_OUT))
        (folder / "valid.jsonl").write_text("".join(lines[HELD_OUT - 1 :: HELD_OUT]))
    return folder


def source_ids(package: str) -> Path:
    """A file of GPT-2's ids, in 16 bits each: every text of UTF-8 in a package of sources, in its order."""
    if not (path := BUILD / "corpora" / f"{package}.ids").exists():
        with unpacked(package) as root, path.with_suffix(".part").open("wb") as file:
            for chunk in read_chunks(_texts(root), GPT2, thread_count()):
                file.write(chunk.tokens.astype("<u2").tobytes())
        path.with_suffix(".part").rename(path)
    return path


def _files(root: Path, pattern: str) -> list[Path]:
    return [path for path in sorted(root.glob(pattern)) if path.is_file() and not path.is_symlink()]


def _texts(root: Path) -> Iterator[str]:
    for data in _contents(root):
        with contextlib.suppress(UnicodeError):
            if data and b"\0" not in data:
                yield data.decode()


def _contents(root: Path) -> Iterator[bytes]:
    if not (archives := _files(root, "usr/src/**/*.tar.*")):
        yield from (path.read_bytes() for path in _files(root, "**/*"))
        return
    with tarfile.open(max(archives, key=lambda path: path.stat().st_size)) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield file.read()
