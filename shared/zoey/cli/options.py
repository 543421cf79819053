"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

Model = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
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
