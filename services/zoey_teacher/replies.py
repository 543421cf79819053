"""A teacher's streamed reply as a record of the warehouse."""

from typing import Any

import msgspec

from zoey.inputs.warehouse import Record
from zoey.text.alignment import Logprob, Reply, aligned
from zoey.text.codec import Tokenizer


class StreamedReply:
    """Takes a chat completion's chunks."""

    def __init__(self) -> None:
        self.finished = False
        self._parts: list[tuple[str, list[Logprob]]] = []

    def add(self, chunk: Any) -> None:
        for choice in (chunk.choices or [])[:1]:
            self.finished |= bool(choice.finish_reason)
            text = ((choice.delta and choice.delta.content) or "").encode(errors="replace").decode()
            logprobs = (choice.logprobs and choice.logprobs.content) or []
            self._parts.append((text, msgspec.convert(logprobs, list[Logprob], from_attributes=True)))

    def record(self, tokenizer: Tokenizer, prompt: str) -> Record:
        reply = Reply.of(self._parts)
        ids, alternatives = aligned(reply, usual := tokenizer.tokens(reply), tokenizer)
        rounded = {
            place: [(token, float(f"{probability:.3g}")) for token, probability in alternatives[place]]
            for place in sorted(alternatives)
        }
        return Record(str(reply), alternatives=rounded, ids=[] if ids is usual else ids.tolist(), prompt=prompt)
