"""Arguments and options that several commands share."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import zoey
from zoey.cli.output import say
from zoey.errors import OptionError
from zoey.settings import Settings

Model = Annotated[str, Argument(metavar="MODEL", help="A model file, its URL, or a run's folder.")]
Text = Annotated[str, Argument(metavar="TEXT", help='The start of a document; for a file\'s, write "$(cat FILE)".')]
Inputs = Annotated[
    list[str],
    Argument(metavar="INPUT", help="Text, JSON, CSV, WET, Parquet or Arrow: files, folders, globs, URLs, or -."),
]
Against = Annotated[
    str | None,
    Option(metavar="MODEL", help="Compare with this model, in bits a token, or bits a byte if the tokenizers differ."),
]
By = Annotated[str | None, Option(metavar="PART", help="Judge each line, or each paragraph, within a document.")]
Label = Annotated[str | None, Option(metavar="FIELD", help="For a classifier: the field with each record's label.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
TlsCa = Annotated[Path | None, Option(metavar="FILE", help="Use TLS, and trust the certificates in this PEM file.")]
NoProbe = Annotated[bool, Option("--no-probe", help="Leave out what a document says about itself.")]


@contextlib.contextmanager
def open_files(inputs: list[str], settings: Settings, own: list[Any], label: str | None = None) -> Iterator[zoey.Files]:
    """The inputs as the settings describe them. `own` is what the command itself reads or writes, if anything."""
    shard, own = _parse_shard(settings.shard), [*filter(None, own)]
    yield (
        files := zoey.Files(
            *inputs, **settings.reading(), label=label, shard=shard, shard_by=settings.shard_by, leave_out=own
        )
    )
    files.refuse_only_bad()
    if files.skipped:
        say(f"bad records skipped: {files.skipped:,}")
    if files.bad_files:
        say(f"bad files skipped, wholly or in part: {len(files.bad_files):,}")


def _parse_shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and len(text) < 20):
        raise OptionError(f"{text!r} is not a shard; write one such as 0/4")
    return int(index), int(count)
