"""Where a job's documents go, and in which format: to stdout, to one file, or to one file an input in a folder."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from zoey.corpus.writers import Form
from zoey.errors import OptionError
from zoey.inputs import formats
from zoey.inputs.compression import BY_SUFFIX, Compression, plain_name
from zoey.inputs.files import PLAIN
from zoey.inputs.paths import Input

Looks = Mapping[Input, tuple[str, Compression | None]]  # each input's format and compression
_KNOWN = re.compile("({})$".format("|".join(map(re.escape, formats.SUFFIXES))), re.IGNORECASE)
_FAMILIES = {"json": "jsonl", "tsv": "csv"}  # a name of one is often given to the other


class Target(NamedTuple):
    """One output."""

    path: Path | None  # None for stdout
    form: Form
    sources: Sequence[Input]


def is_device(path: Path) -> bool:
    """Such as /dev/null or a pipe, which is written to and never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


class Destination:
    """`named` is what the user wrote, or None for stdout. `asked` is the format, if they chose one."""

    def __init__(self, named: str | None, asked: str | None, adds_fields: bool) -> None:
        if named == "" or "://" in (named or ""):
            raise OptionError(f"an output is a file or a folder on this machine, and not {named!r}")
        self.path = None if named in (None, "-", "/dev/stdout") else Path(named or "")
        self.asked, self._adds_fields = asked and formats.checked(asked, "--output-format"), adds_fields
        self._name = self.path or Path(os.path.realpath("/dev/stdout"))  # as after `> kept.parquet`
        looks_like_file = self._by_name() or self._name.suffix.lower() in BY_SUFFIX or self._name.exists()
        self.is_folder = bool(self.path and (self.path.is_dir() or str(named).endswith("/") or not looks_like_file))

    def targets(self, looks: Looks, shard: tuple[int, int]) -> list[Target]:
        if self.path and self.is_folder:
            return [self._in_folder(self.path, source, *look, shard) for source, look in looks.items()]
        sources, wanted = frozenset(format for format, _ in looks.values()), self._wanted(looks)
        format = self._format(sources, wanted, is_own_file=bool(self.path and len(looks) == 1))
        if not self.path and format in formats.COLUMNAR and not wanted:
            format = "jsonl"  # what reads a pipe expects text
        if not self.path and format in formats.COLUMNAR and sys.stdout.isatty():
            raise OptionError(f"{formats.TITLES[format]} is not for a terminal; name a file after -o")
        # Parquet is compressed within, whatever its name says.
        compression = None if format == "parquet" else BY_SUFFIX.get(self._name.suffix.lower())
        file = self.path if self.path and not is_device(self.path) else None
        return [Target(self.path, Form(format, compression, sources, len(looks) > 1, file), list(looks))]

    def _by_name(self) -> str | None:
        return formats.named(self._name) or ("text" if plain_name(self._name).suffix.lower() == ".txt" else None)

    def _wanted(self, looks: Looks) -> str | None:
        by_name, asked = self._by_name(), self.asked
        if not self.path and by_name in ("json", "text", "wet"):  # people send anything to these
            return asked
        if (
            asked
            and by_name not in (None, "text")
            and _FAMILIES.get(asked, asked) != _FAMILIES.get(by_name or "", by_name)
        ):
            raise OptionError(f"{self._name} is named as {by_name}, and --output-format says {asked}; change one")
        if not asked and all(formats.named(source.relative) == by_name for source in looks) and by_name == "json":
            return None  # JSON Lines under that name stay so
        return asked or by_name

    def _format(self, sources: frozenset[str], wanted: str | None, is_own_file: bool) -> str:
        (own,) = sources if len(sources) == 1 else ["jsonl"]
        if wanted in ("text", "wet") and self._adds_fields:
            raise OptionError(f"{wanted} has no place for added fields; choose another format, such as jsonl")
        if wanted == "wet" and own != "wet":
            raise OptionError("only WET can be written as WET; choose another format, such as jsonl")
        if wanted == "text":
            return own if own == "paragraphs" or (own == "text" and is_own_file) else "lines"
        has_no_room = (self._adds_fields and own in (*PLAIN, "wet")) or (own == "text" and not is_own_file)
        return wanted or ("jsonl" if has_no_room else own)

    def _in_folder(
        self, folder: Path, source: Input, own: str, compression: Compression | None, shard: tuple[int, int]
    ) -> Target:
        format = self._format(sources := frozenset([own]), self.asked, is_own_file=True)
        name: PurePath = plain_name(source.relative)
        suffix = source.relative.name.removeprefix(name.name)
        if format != own or (source.size is None and not name.suffix):
            compression = None if format in formats.COLUMNAR else compression
            stem = name.name if own in PLAIN else _KNOWN.sub("", name.name)
            name = name.with_name(f"{stem}.{'txt' if format in PLAIN else format}")
            suffix = (suffix or compression.suffixes[0]) if compression else ""
        elif format != "parquet":
            compression = compression or BY_SUFFIX.get(suffix.lower())
        if shard[1] > 1:
            name = name.with_stem(f"{name.stem}.{shard[0]}-of-{shard[1]}")
        path = folder / name.with_name(name.name + suffix)
        return Target(path, Form(format, compression, sources, False, path), [source])
