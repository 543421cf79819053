"""Arguments and options that several commands share."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import zoey
from zoey import defaults
from zoey.cli.output import say
from zoey.errors import OptionError

Model = Annotated[str, Argument(metavar="MODEL", help="A model file, or a run's folder.")]
Text = Annotated[str, Argument(metavar="TEXT", help='The start of a document; for a file\'s, write "$(cat FILE)".')]
Inputs = Annotated[
    list[str],
    Argument(metavar="INPUT", help="Text, JSON Lines or Parquet: files, folders, globs, URLs, or - for stdin."),
]
Lines = Annotated[bool, Option("--lines", help="Each line of a text file is a document.")]
Field = Annotated[
    str | None,
    Option(
        metavar="NAME", help="Read records, with the text in this field, such as a.b.  [default: text, or messages]"
    ),
]
Encoding = Annotated[str, Option(metavar="NAME", help="The inputs' encoding.")]
Threads = Annotated[
    int | None, Option(metavar="N", help="Threads to use; results are the same.  [default: cores, up to 8]")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Size = Annotated[
    str | None,
    Option("--size", metavar="SIZE", help=f"The file's size for life, 256KiB to 4GiB.  [default: {defaults.SIZE}]"),
]
Seed = Annotated[int | None, Option(metavar="N", help="The model's seed for life.  [default: 0]")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the classic organism, for life.")
]
SwarmEvery = Annotated[
    int | None,
    Option(metavar="N", help=f"Windows between a .zoey model's classic steps.  [default: {defaults.SWARM_EVERY}]"),
]
SecretFile = Annotated[Path | None, Option(metavar="FILE", help="A file with the secret, in place of ZOEY_SECRET.")]
TlsCa = Annotated[Path | None, Option(metavar="FILE", help="Use TLS, and trust the certificates in this PEM file.")]
Shard = Annotated[str, Option(metavar="I/N", help="Take every Nth document of each file, with I from 0.")]
IfUnsure = Annotated[
    str | None,
    Option(metavar="WHAT", help="If the model cannot tell whether it has learnt a file: learn, skip.  [default: stop]"),
]
SkipBad = Annotated[bool, Option("--skip-bad", help="Count bad records, and go on.")]
NoProbe = Annotated[bool, Option("--no-probe", help="Leave out what a document says about itself.")]


@contextlib.contextmanager
def open_files(
    inputs: list[str], lines: bool, field: str | None, encoding: str, skip_bad: bool, shard: str, own: list[Any]
) -> Iterator["zoey.Files"]:
    """The inputs as these options describe them. `own` is what the command itself reads or writes, if anything."""

    options: dict[str, Any] = {"lines": lines, "field": field, "encoding": encoding, "skip_bad": skip_bad}
    yield (files := zoey.Files(*inputs, **options, shard=_parse_shard(shard), leave_out=list(filter(None, own))))
    if files.skipped and files.skipped == files.offered:
        raise zoey.InputError(f"all {files.skipped:,} records are bad; check --field and --encoding")
    if files.skipped:
        say(f"bad records skipped: {files.skipped:,}")


def _parse_shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and len(text) < 20):
        raise OptionError(f"{text!r} is not a shard; write one such as 0/4")
    return int(index), int(count)
