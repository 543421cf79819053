"""Printing, in which text from users and models stays text."""

import dataclasses
import json
import logging
import sys
import unicodedata
from collections.abc import Mapping


def printable(text: str, keep: str = "") -> str:
    """The text with its control characters and stray surrogates, but for `keep`, as escapes."""
    unsafe = {c for c in set(text) - set(keep) if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp")}
    return text.translate({ord(c): c.encode("unicode_escape").decode() for c in unsafe})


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
