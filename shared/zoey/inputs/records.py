"""A record's text. What a filter passes on must be what it scored, so a record that leaves any doubt is bad."""

import base64
import json
import math
import re
from collections.abc import Iterator
from typing import Any

# A record is the only thing that must be held in memory whole. Parsed, a small value takes 30 times its characters.
LONGEST = 1 << 28  # characters
MOST_VALUES = 1 << 22  # counted by the commas, colons and opening brackets outside its strings

_MEDIA = re.compile("image|audio|video|file|document")  # in the type of a part of a message that holds no text
_TWICE = object()  # the value of a name that an object gives two values


class BadRecord(Exception):
    """The cause and the fix, to follow the record's place."""


def _marking_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        result |= {name: _TWICE for name, value in pairs if result[name] != value}
    return result


# json.loads would spend as long again on looking for whitespace.
_DECODE = json.JSONDecoder(object_pairs_hook=_marking_repeats).raw_decode


def read(line: str, field: str | None) -> tuple[dict[str, Any], str]:
    """A line of JSON as a record, and its text."""
    try:
        record, end = _DECODE(line)
        if end < len(line):
            raise json.JSONDecodeError("Extra data", line, end)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        raise BadRecord(f"not JSON ({cause}); each line must be one whole object") from None
    if not isinstance(record, dict):
        raise BadRecord("this is not a JSON object; each line must be one")
    return record, text if type(text := record.get(field or "text")) is str else text_of(record, field)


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


def text_of(record: dict[str, Any], field: str | None) -> str:
    field = field or ("messages" if record.get("text") is None and "messages" in record else "text")
    if isinstance(value := _value(record, field), str):
        return value
    if _is_chat(value):
        return "\n\n".join(text for number, each in enumerate(value, 1) for text in _said(each["content"], number))
    names = [name for name, each in record.items() if isinstance(each, str) or _is_chat(each)][:8]
    fix = f"choose from {names}" if names else "name a string, or a list of messages with content,"
    raise BadRecord(f"the record has no text in {field!r}; {fix} with --field")


def _value(record: Any, field: str) -> Any:
    """`a.b` looks within `a`, and `a.0` at its first item, unless the record has that very name."""
    for name in [field] if field in record else field.split("."):
        if isinstance(record, list) and name.isdecimal() and int(name) < len(record):
            record = record[int(name)]
        else:
            record = record.get(name) if isinstance(record, dict) else None
        if record is _TWICE:
            raise BadRecord(f"the record gives {name!r} twice, and programs differ on which counts; keep one")
    return record


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) and "content" in each for each in value)


def _said(content: Any, number: int) -> Iterator[str]:
    """The texts of a message's content."""
    for part in content if isinstance(content, list) else [content]:
        is_part = isinstance(content, list) and isinstance(part, dict)
        if isinstance(text := part.get("text") if is_part else part, str):
            yield text
        elif text is _TWICE:
            raise BadRecord(f"message {number} gives its text twice, and programs differ on which counts; keep one")
        elif text is not None or (is_part and not _MEDIA.search(str(part.get("type")))):
            raise BadRecord(f"the content of message {number} is not a string, or a list of parts with 'text'; mend it")


def to_json(fields: dict[str, Any]) -> str:
    return json.dumps(_as_json(fields))


def _as_json(value: Any) -> Any:
    """Parquet has more kinds of value than JSON."""
    if isinstance(value, dict):
        return {str(name): _as_json(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if isinstance(value, str | int | None) else str(value)
