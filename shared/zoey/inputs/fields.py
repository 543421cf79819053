"""A record's text. What a filter passes on must be what it scored, so a record that leaves any doubt is bad."""

import contextlib
import difflib
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from zoey.inputs import chats, records
from zoey.inputs.chats import SPEAKERS, Turn
from zoey.inputs.records import TWICE, BadRecord

_CHAT_FIELDS = ("messages", "conversations", "conversation")
TEXT_FIELDS = ("text", *_CHAT_FIELDS)
SYSTEM = "system"  # some chats have their first message beside the others
REPLY_FIELDS = ("choices", "response.body.choices")  # of a saved response, and of a line of a batch's results
USUAL_NAMES = {"text", "content", "body", "sentence", "document", "article", "review", "comment", "message"}
BREAK = "\n\n"  # between fields, messages and paragraphs
ABSENT = object()

AS_PANDAS = "as pandas can write; save it with orient='records'"
_LIST_OF_OBJECTS = re.compile(r"""\s*\[\s*(\{\s*["']|"\{|\]\s*$)""")
_NOT_PROSE = re.compile(r"(?i)(^|[._])(u?u?id|ur[il]|date|time|timestamp|version|licen[cs]e|source|path|hash)$")
_SHOWN = 4  # fields in a piece of advice
_DEEPEST = 3  # levels of a record in which text is looked for


class Fields:
    """Finds the text in one file's records."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.plain = (*names, "text")[0] if len(names) < 2 else None  # where a string is the text, as it stands
        if self.plain and _holds_chats(self.plain):
            self.plain = None
        self.unseen = set(names) if len(names) > 1 else set[str]()
        self._unchecked = set(self.unseen)
        self.has_found = False

    def text_of(self, record: dict[str, Any]) -> str:
        text = record.get(self.plain)  # type: ignore[arg-type]
        if type(text) is not str or not text or (self.plain != "text" and text[:1] == "["):
            text = self._joined(record) if self.names else self._first(record)
        self.has_found = True
        return text

    def turns_of(self, record: dict[str, Any]) -> list[Turn]:
        """A sound record's text, and which of it an LLM wrote: a chat's roles say so, and else it is the last field."""
        values = {name: value_of(record, name) for name in self.names or (SYSTEM, *TEXT_FIELDS, *REPLY_FIELDS)}
        given = [name for name, value in values.items() if value not in (None, "", ABSENT)]
        if not self.names:
            spoken = [name for name in _CHAT_FIELDS if _may_be_chat(values[name])][:1]
            replied = [
                name for name in REPLY_FIELDS if type(values[name]) is list and all(map(_is_reply, values[name]))
            ]
            given = [*{SYSTEM}.intersection(given), *spoken, *replied[:1]] if spoken or replied else ["text"]
        turns = []
        for name in given:
            value, is_last = values[name], name == (self.names or given)[-1]
            if isinstance(value, str) and _LIST_OF_OBJECTS.match(value) and name.casefold() != "text":
                with contextlib.suppress(BadRecord):
                    value = records.parsed(value.strip())
            if isinstance(value := _as_messages(value, name), list) and value and chats.is_chat(value):
                turns += [Turn(each.text, each.is_reply and is_last) for each in chats.turns(value, BREAK)]
            elif value not in (None, ABSENT):
                turns.append(Turn(_as_text(value, name), is_last))
        return [each for each in turns if each.text]

    def path_in(self, record: dict[str, Any]) -> records.Path:
        """The names and numbers that lead to a sound record's text. Raises BadRecord unless that is one string."""
        (field, *others), path, value = self.names or ["text"], list[str | int](), record
        if (
            not others
            and isinstance(text := value_of(record, field, parsing=False), str)
            and text == self.text_of(record)
        ):
            for name in [field] if field in record else field.split("."):
                path.append(int(name) if isinstance(value, list) else matching(value, name)[0])
                value = value[path[-1]]  # type: ignore[index]
            return path
        raise BadRecord("its text is a chat, a list or several fields; name one string with --field")

    def _first(self, record: dict[str, Any]) -> str:
        blank, is_empty = "", False
        for name in TEXT_FIELDS:
            if (value := value_of(record, name)) in (None, ""):
                blank, is_empty = blank or name, is_empty or value == ""
            elif name == "text" and value is not ABSENT:
                if isinstance(value, dict) and not any(map(str.isdecimal, value)):
                    raise self._lacking(record, [name], False)
                return _as_text(value, name)
            elif _may_be_chat(value) or (name == "messages" and isinstance(value, str)):
                system = [_as_text(each, SYSTEM)] if (each := value_of(record, SYSTEM)) not in (None, ABSENT) else []
                chat, reply = BREAK.join(filter(None, [*system, _as_text(value, name)])), _response(record) or ""
                return chat if chat.endswith(reply) else chats.after(chat + BREAK * bool(chat), reply)
        if is_empty:
            return ""
        if (response := _response(record)) is not None:
            return response
        raise self._lacking(record, [blank or "text"], bool(blank))

    def _joined(self, record: dict[str, Any]) -> str:
        values = {name: value for name in self.names if (value := value_of(record, name)) is not ABSENT}
        self.unseen -= values.keys()
        for name in self.unseen & self._unchecked:
            if alike := difflib.get_close_matches(name, record.keys() - self.names, 1, 0.8):
                raise BadRecord(f"the record has no field {name!r}, but it has {alike[0]!r}; check --field")
            self._unchecked.remove(name)
        if all(value is None for value in values.values()):
            raise self._lacking(record, self.names, bool(values))
        return BREAK.join(filter(None, (_as_text(value, name) for name, value in values.items() if value is not None)))

    def _lacking(self, record: dict[str, Any], names: Sequence[str], is_null: bool) -> BadRecord:
        shown = " or ".join(map(repr, names))
        if is_null:
            return BadRecord(f"the record has no text: {shown} is null; mend it, or leave it out")
        fix = "earlier records have, so mend it" if self.has_found else advice([record])
        return BadRecord(f"the record has no text in {shown}; {fix}")


def _response(record: dict[str, Any]) -> str | None:
    """The text of a saved response, which a log may hold beside its request's messages."""
    for name in REPLY_FIELDS:
        if type(value := value_of(record, name, parsing=False)) is list and value and all(map(_is_reply, value)):
            return _as_text(value, name)
    return None


def _holds_chats(name: str) -> bool:
    return name.rpartition(".")[2].casefold() in _CHAT_FIELDS


def _may_be_chat(value: Any) -> bool:
    """A `conversation` is as often a name or a number."""
    return isinstance(value, list | dict) or (isinstance(value, str) and bool(_LIST_OF_OBJECTS.match(value)))


def _is_reply(choice: Any) -> bool:
    """A quiz has choices too."""
    return isinstance(choice, dict) and ("message" in choice or {"text", "finish_reason"} <= choice.keys())


def value_of(record: Any, field: str, parsing: bool = True) -> Any:
    """`a.b` looks within `a`, and `a.0` at its first item, unless the record has that very name."""
    for name in [field] if field in record else field.split("."):
        if parsing and isinstance(record, str) and record[:1] in ("{", "["):  # as a table holds them
            record = records.parsed(record.rstrip())
        if isinstance(record, list) and name.isdecimal() and len(name) < 10 and int(name) < len(record):
            record = record[int(name)]
        elif isinstance(record, dict) and (found := matching(record, name)):
            record = record[found[0]] if len(found) == 1 else TWICE
        else:
            return ABSENT
        if record is TWICE:
            raise BadRecord(f"the record gives {name!r} twice, and programs differ on which counts; keep one")
    return record


def matching(names: Iterable[str], wanted: str) -> list[str]:
    """The very name, or else those that differ from it only in case."""
    if wanted in names:
        return [wanted]
    return [name for name in names if name.casefold() == wanted.casefold()]


def _as_text(value: Any, name: str) -> str:
    if isinstance(value, str):
        if name.casefold() == "text" or not _LIST_OF_OBJECTS.match(value):
            return value
        try:
            return _as_text(records.parsed(value.strip()), name)
        except BadRecord as error:
            if _holds_chats(name):
                raise BadRecord(f"the chat in {name!r} cannot be read: {error}") from None
            return value
    if isinstance(value := _as_messages(value, name), list):
        if all(isinstance(each, str | None) for each in value):
            return BREAK.join(filter(None, value))
        if chats.is_chat(value):
            return chats.taught(value, BREAK) or BREAK.join(filter(None, chats.said(value)))
    if isinstance(value, dict) and value and all(key.isdecimal() for key in value):
        raise BadRecord(f"{name!r} is a whole column, {AS_PANDAS}")
    kind = "a list" if isinstance(value, list) else "an object" if isinstance(value, dict) else "a plain value"
    inner = _choices([{name: value}]) if isinstance(value, dict) else []
    raise BadRecord(
        f"the record has no text in {name!r}, which is {kind} and not a string, strings or messages; "
        f"{_choose(inner) if inner else 'mend it'}"
    )


def _as_messages(value: Any, name: str) -> Any:
    """A chat in its usual form, a list of messages. Any other value stays as it is."""
    if isinstance(value, dict) and {type(each) for each in value.values()} == {list} and chats.is_chat([value]):
        value = [dict(zip(value, message, strict=False)) for message in zip(*value.values(), strict=False)]
    if isinstance(value, list):
        if all(isinstance(each, dict) and "role" not in each for each in value) and any(
            each.get("type") == "text" for each in value
        ):
            value = [{"content": value}]  # the parts of one message
        if _holds_chats(name) and all(isinstance(each, str) and each.startswith('{"') for each in value):
            value = [records.parsed(each.strip()) for each in value]
    return value


def advice(sample: Sequence[dict[str, Any]]) -> str:
    """For records that lack their text. It names only fields that look like text, so that it leads nobody astray."""
    for name, value in sample[0].items() if sample else ():
        is_records = isinstance(value, list) and value and isinstance(value[0], dict) and not _is_spoken(value)
        if is_records and _choices(value[:1]) and not _choices([sample[0] | {name: None}], usual_only=True):
            path = f".{name}" if name.isidentifier() else f".[{records.to_json(name)}]"
            return f"its records seem to be in the list {name!r}, so take them out with jq {shlex.quote(path)}"
    if sample and len(sample[0]) > 1 and all(isinstance(each, dict) and "text" in each for each in sample[0].values()):
        return "its values seem to be the records, so take them out with jq -c '.[]'"
    if sample and sample[0].keys() >= {"columns", "data"}:
        return f"it is a whole table, {AS_PANDAS}"
    if choices := _choices(sample):
        return _choose(choices)
    return "no field looks like text, so name one with --field, or read the file as it stands with --format text"


def _choose(names: list[str]) -> str:
    options = [f"--field {shlex.quote(name)}" for name in names[:_SHOWN]]
    return f"try {options[0]}" if len(names) == 1 else f"choose or join, from the longest: {', '.join(options)}"


def _is_spoken(value: list[Any]) -> bool:
    return chats.is_chat(value) and (value[0].get("type") == "text" or not value[0].keys().isdisjoint(SPEAKERS))


def _choices(sample: Sequence[dict[str, Any]], usual_only: bool = False) -> list[str]:
    """The fields that may be the text, the longest first."""
    lengths: dict[str, int] = {}
    for name, text in (each for record in sample for each in _strings(record, "", _DEEPEST)):
        is_prose = len(text.split(None, 3)) > 2 or (len(text) > 8 and not text.isascii())
        if name.rpartition(".")[2].casefold() in USUAL_NAMES or (
            is_prose and not (usual_only or _NOT_PROSE.search(name))
        ):
            lengths[name] = lengths.get(name, 0) + len(text)
    return sorted(lengths, key=lambda name: -lengths[name])


def _strings(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, str):
            yield prefix + name, value
        elif isinstance(value, dict) and depth:
            yield from _strings(value, f"{prefix}{name}.", depth - 1)
        elif isinstance(value, list) and value and (_is_spoken(value) or all(type(each) is str for each in value)):
            yield prefix + name, max(value, key=len) if type(value[0]) is str else str(value)
