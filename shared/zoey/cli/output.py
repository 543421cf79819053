"""What commands print and write. Text from users and models stays text, and no other file is replaced."""

import dataclasses
import json
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoey.errors import ModelError, OptionError
from zoey.store.atomic import Writer
from zoey.text.terminal import printable

__all__ = ["Notices", "print_fields", "printable", "save_over", "say", "to_json", "write_report"]


def say(message: str) -> None:
    """One line on stderr."""
    print(f"zoey: {printable(message)}", file=sys.stderr, flush=True)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def to_json(result: object) -> str:
    return json.dumps(result, default=dataclasses.asdict)


def print_fields(fields: Mapping[str, object]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        shown = f"{value:,.3f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else value
        print(f"{name:<{width}}  {printable(str('-' if shown is None else shown))}")


def write_report(path: Path, data: bytes) -> None:
    """A page or a picture. It replaces only a file that starts as it does, so never a model or a corpus."""
    if path.is_file():
        with path.open("rb") as existing:
            if existing.read(5) not in (b"", data[:5]):
                raise OptionError(f"{path} exists, and is another kind of file; choose another name")
    with Writer(path, holder="command") as writer, writer.replacing() as file:
        file.write(data)


def save_over(model: Any, path: Path, force: bool) -> None:
    """Unless forced, it replaces only an earlier stage of the same model."""
    if path.is_file() and not force and not model.continues(model.load(path)):
        raise ModelError(
            f"{path} is another model, or has learnt what this one has not; choose another name, or pass --force"
        )
    model.save(path)
