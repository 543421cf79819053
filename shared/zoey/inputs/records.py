"""Records as JSON, within their limits."""

import base64
import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

# A record is the only thing that must be held in memory whole. Parsed, a small value takes 30 times its characters.
LONGEST = 1 << 28  # characters
MOST_VALUES = 1 << 22  # counted by the commas, colons and opening brackets outside its strings

TWICE = object()  # the value of a name that an object gives two values
Path = Sequence[str | int]

_PUNCTUATION = re.compile(r"(\A[\[{])?[\s,:]*")  # before a name or a value


class BadRecord(Exception):
    """The cause and the fix, to follow the record's place."""


def _marking_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        result |= {name: TWICE for name, value in pairs if result[name] != value}
    return result


# json.loads would spend as long again on looking for whitespace.
decode = json.JSONDecoder(object_pairs_hook=_marking_repeats).raw_decode
_ENCODE = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def parsed(text: str) -> Any:
    """One value, with no space around it."""
    try:
        value, end = decode(text)
        if end < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        raise BadRecord(f"not JSON ({cause})") from None
    return value


def with_value(record: Any, path: Path, value: object) -> Any:
    """A copy, as far as it differs."""
    if not path:
        return value
    (copy := record.copy())[path[0]] = with_value(record[path[0]], path[1:], value)
    return copy


def json_with(text: str, path: Path, value: object) -> str:
    """Sound JSON with another value at a path, and all its other characters as they were."""
    if not path:
        return to_json(value)
    parts, at, number = [], 0, 0
    while text[start := _PUNCTUATION.match(text, at).end()] not in "]}":  # type: ignore[union-attr]
        name, number = number, number + 1
        if text[0] == "{":
            name, end = decode(text, start)
            start = _PUNCTUATION.match(text, end).end()  # type: ignore[union-attr]
        _, end = decode(text, start)
        parts += [text[at:start], json_with(text[start:end], path[1:], value) if name == path[0] else text[start:end]]
        at = end
    return "".join([*parts, text[at:]])


def too_large(excess: str) -> BadRecord:
    return BadRecord(f"a record has over {excess}; split it")


def within_limits(first: str, later: Iterator[str]) -> tuple[list[str], str]:
    """Gather a line's parts, but only until it passes a limit. Returns them, and that limit if it did."""
    held, length = [first], len(first)
    counted, values, inside, escape = 0, 0, 0, ""
    while True:
        for part in held[counted:] if length > MOST_VALUES else ():  # a shorter line cannot have too many
            text = (escape + part).replace("\\\\", "").replace('\\"', "")
            between = text.split('"')
            values += sum(map("".join(between[inside::2]).count, ",:[{"))
            counted, inside, escape = counted + 1, (inside + len(between) - 1) % 2, "\\" * text.endswith("\\")
        if length > LONGEST or values > MOST_VALUES:
            return held, f"{LONGEST:,} characters" if length > LONGEST else f"{MOST_VALUES:,} names and values"
        if not (part := next(later, "")):
            return held, ""
        held.append(part)
        length += len(part)


def to_json(value: Any) -> str:
    """With its text as it is, and not as escapes."""
    try:
        return _ENCODE(value)
    except TypeError, ValueError:
        return _ENCODE(as_json(value))


def as_json(value: Any) -> Any:
    """Arrow has more kinds of value than JSON."""
    if value is TWICE:
        raise BadRecord("the record gives a name twice, and programs differ on which counts; keep one")
    if isinstance(value, dict):
        return {str(name): as_json(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if isinstance(value, str | int | None) else str(value)
