"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zoey import defaults

Model = Annotated[str, Argument(metavar="MODEL", help="A model file, or a run's folder.")]
Text = Annotated[str, Argument(metavar="TEXT", help="The start of a document.")]
Inputs = Annotated[
    list[str],
    Argument(metavar="INPUT...", help="Text or JSON Lines files (plain, gz, bz2, xz or zst), folders, or - for stdin."),
]
Lines = Annotated[bool, Option("--lines", help="Each line of a text file is a document.")]
Field = Annotated[
    str | None,
    Option(metavar="NAME", help="Read every input as JSON Lines, with its text in this field. [.jsonl: text]"),
]
Encoding = Annotated[str, Option(metavar="NAME", help="The inputs' encoding.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use; results are the same. [cores, up to 8]")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Size = Annotated[
    str | None, Option("--size", metavar="SIZE", help=f"The file's size for life, 256KiB to 4GiB. [{defaults.SIZE}]")
]
Seed = Annotated[int | None, Option(metavar="N", help="The model's seed for life. [0]")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the classic organism, for life.")
]
SwarmEvery = Annotated[
    int | None, Option(metavar="N", help=f"Windows between a .zoey model's classic steps. [{defaults.SWARM_EVERY}]")
]
SecretFile = Annotated[Path | None, Option(metavar="FILE", help="A file with the secret, in place of ZOEY_SECRET.")]
TlsCa = Annotated[Path | None, Option(metavar="FILE", help="Use TLS, and trust the certificates in this PEM file.")]
