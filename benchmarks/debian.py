"""Corpora in several languages, from Debian's packages. It needs apt-get and dpkg, but not root."""

import gzip
import json
import subprocess
import tempfile
from pathlib import Path

from measure import BUILD

# The package, and its files that are documents.
CORPORA = {
    "python-docs": ("python3.11-doc", "usr/share/doc/*/html/_sources/**/*.txt"),
    "go-code": ("golang-1.19-src", "usr/share/go-*/src/[a-bd-z]*/**/*.go"),
    "german-quotes": ("fortunes-de", "usr/share/games/fortunes/de/*[!t]"),
    "french-manuals": ("manpages-fr", "usr/share/man/fr/*/*.gz"),
    "russian-manuals": ("manpages-ru", "usr/share/man/ru/*/*.gz"),
    "japanese-manuals": ("manpages-ja", "usr/share/man/ja/*/*.gz"),
}
MOST_BYTES, HELD_OUT = 8_000_000, 10  # of a corpus, of which every tenth document is held out


def corpus(name: str) -> Path:
    folder, (package, pattern) = BUILD / "corpora" / name, CORPORA[name]
    if not (folder / "valid.jsonl").exists():
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["apt-get", "download", package], cwd=scratch, check=True, capture_output=True)
            subprocess.run(["dpkg", "-x", *Path(scratch).glob("*.deb"), scratch], check=True)
            files = [path for path in sorted(Path(scratch).glob(pattern)) if path.is_file() and not path.is_symlink()]
            contents = [
                gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files
            ]
        step = -(-sum(map(len, contents)) // MOST_BYTES)
        lines = [json.dumps({"text": each.decode(errors="replace")}) + "\n" for each in contents[::step]]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "train.jsonl").write_text("".join(line for n, line in enumerate(lines, 1) if n % HELD_OUT))
        (folder / "valid.jsonl").write_text("".join(lines[HELD_OUT - 1 :: HELD_OUT]))
    return folder
