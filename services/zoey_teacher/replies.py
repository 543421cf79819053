"""A teacher's streamed reply as a record of the warehouse."""

from typing import Any

import msgspec

from zoey.inputs.warehouse import Record
from zoey.text.alignment import Logprob, Reply, aligned
from zoey.text.codec import Tokenizer

_BROKEN = {"abort", "error", "content_filter"}  # reasons to finish that leave a reply cut short
_THINKING, _THOUGHT = "<think>", "</think>"


class _Delta(msgspec.Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None


class _Logprobs(msgspec.Struct):
    content: list[Logprob] | None = None


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    completion_tokens: int | None = None


class _Chunk(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class StreamedReply:
    """Takes a chat completion's chunks."""

    def __init__(self) -> None:
        self.finished = False
        self.tokens = 0  # that the server has written, with its reasoning
        self._parts: list[tuple[str, list[Logprob]]] = []

    def add(self, event: Any) -> None:
        """Raises msgspec.ValidationError if it is no chunk."""
        chunk = msgspec.convert(event, _Chunk)
        for choice in (chunk.choices or [])[:1]:
            self.finished = choice.finish_reason not in _BROKEN if choice.finish_reason else self.finished
            delta, logprobs = choice.delta or _Delta(), (choice.logprobs and choice.logprobs.content) or []
            thought = delta.reasoning_content or delta.reasoning
            self.tokens += len(logprobs) or bool(delta.content or thought)
            if delta.content or not thought:
                self._parts.append((delta.content or "", logprobs))
        self.tokens = max(self.tokens, (chunk.usage and chunk.usage.completion_tokens) or 0)

    def _answer(self) -> list[tuple[str, list[Logprob]]]:
        """Without the reasoning before it. A chat template may have opened that, so only its end need show."""
        whole = "".join(text for text, _ in self._parts)
        before, end, after = whole.partition(_THOUGHT)
        if not end or (_THINKING in before and not before.lstrip().startswith(_THINKING)):  # a reply may speak of tags
            return [] if whole.lstrip().startswith(_THINKING) else self._parts
        parts, left = [], len(whole) - len(after.lstrip())
        for text, logprobs in self._parts:
            if left < len(text) or left <= 0:
                parts.append((text[left:], []) if left > 0 else (text, logprobs))
            left -= len(text)
        return parts

    def record(self, tokenizer: Tokenizer, prompt: str) -> Record:
        reply = Reply.of(self._answer())
        ids, alternatives = aligned(reply, usual := tokenizer.tokens(reply), tokenizer)
        rounded = {
            place: [(token, float(f"{probability:.3g}")) for token, probability in alternatives[place]]
            for place in sorted(alternatives)
        }
        return Record(str(reply), alternatives=rounded, ids=[] if ids is usual else ids.tolist(), prompt=prompt)
