"""A chat's text: what was said in it, without roles, calls of tools, reasoning or media."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from zoey.inputs.records import TWICE, BadRecord
from zoey.text.alignment import LONGEST, Logprob, Reply

_CONTENT = ("content", "value", "text", "parts")  # where a message has it: OpenAI, ShareGPT, Open Assistant, Gemini
_WITHOUT_CONTENT = ("tool_calls", "function_call", "refusal")
_IN_A_PART = ("text", "value", "content", "refusal")
_NOT_TEXT = re.compile(
    "image|audio|video|file|document|tool_use|call|function|thinking|reasoning|inline_?data", re.IGNORECASE
)
_DEEPEST = 4  # lists of parts within parts
SPEAKERS = ("role", "from", "speaker")
_LLM = {"assistant", "gpt", "chatgpt", "model", "bot", "ai"}


class Turn(NamedTuple):
    text: str
    is_reply: bool  # an LLM wrote it


def is_chat(value: list[Any]) -> bool:
    """Messages, or the choices of a saved response."""
    return all(
        type(each) is dict and not each.keys().isdisjoint((*_CONTENT, *_WITHOUT_CONTENT, "message")) for each in value
    )


def said(chat: list[dict[str, Any]]) -> Iterator[str]:
    for number, message in enumerate(chat, 1):
        if isinstance(message.get("message"), dict):
            message = message["message"]
        if message.get("from") != "function_call":
            for name in (*_CONTENT, "message", "refusal"):
                yield from _texts(message.get(name), number, _DEEPEST)


def turns(chat: list[dict[str, Any]], separator: str) -> Iterator[Turn]:
    """Of a response's several choices, only the first."""
    for message in chat:
        is_choice = "finish_reason" in message or isinstance(message.get("message"), dict)
        roles = {str(message[name]).casefold() for name in SPEAKERS if message.get(name)}
        yield Turn(separator.join(filter(None, said([message]))), bool(roles & _LLM) if roles else is_choice)
        if is_choice and not roles:
            return


def taught(choices: list[dict[str, Any]], separator: str) -> Reply | None:
    """The text of a saved response, if it has its teacher's probabilities."""
    parts, given = list[tuple[str, list[Logprob]]](), (each.get("logprobs") for each in choices)
    if not any(isinstance(each, dict) and each.get("content") for each in given):
        return None
    for choice in choices:
        try:
            logprobs = msgspec.convert((choice.get("logprobs") or {}).get("content") or [], list[Logprob])
        except (msgspec.ValidationError, AttributeError) as error:
            raise BadRecord(f"its logprobs are not those of a chat completion ({error}); mend or remove them") from None
        if text := separator.join(filter(None, said([choice]))):
            parts += [(separator, [])] * bool(parts) + [(text, logprobs)]
    return reply if len(reply := Reply.of(parts)) <= LONGEST else None


def after(prompt: str, reply: str) -> str:
    """The two as one text, which keeps a reply's probabilities."""
    if not isinstance(reply, Reply) or len(prompt) + len(reply) > LONGEST:
        return prompt + reply
    joined, shift = Reply(prompt + reply), len(prompt.encode(errors="replace"))
    joined.runs = [(start + shift, logprobs) for start, logprobs in reply.runs]
    return joined


def _texts(content: Any, number: int, depth: int) -> Iterator[str]:
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str):
            yield part
        elif part is TWICE:
            raise BadRecord(f"message {number} gives its text twice, and programs differ on which counts; keep one")
        elif isinstance(part, dict) and isinstance(content, list) and depth:
            given = [name for name, value in part.items() if value is not None]
            if "text" in given:
                yield from _texts(part["text"], number, depth - 1)
            if isinstance(source := part.get("source"), dict) and source.get("type") == "text":  # a document's
                yield from _texts(source.get("data"), number, depth - 1)
            holds_text = not _NOT_TEXT.search(str(part.get("type") or given))
            if holds_text and not any(name in part for name in _IN_A_PART):
                raise _unreadable(number)
            for name in _IN_A_PART[1:] if holds_text else ():
                yield from _texts(part.get(name), number, depth - 1)
        elif part is not None:
            raise _unreadable(number)


def _unreadable(number: int) -> BadRecord:
    return BadRecord(f"the content of message {number} is not a string, or a list of parts with 'text'; mend it")
