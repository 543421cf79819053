"""Reading a `tokenizer.json`: its tokens' bytes, how common they are, and which are special."""

import re
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np

from zoey.arrays import I64
from zoey.text.codec import FEWEST_IDS, MOST_IDS

# The file does not say which token ends a document. The first of these that it has as a special token is taken.
_ENDS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<\uff5cend\u2581of\u2581sentence\uff5c>", "[SEP]")
_BYTE = re.compile("<0x([0-9A-F]{2})>")
_UNRANKED = 20_000  # the place of a token that no merge makes, such as a rare character

# Byte-level vocabularies spell each byte as one visible character: itself, or else the next from U+0100 on.
_HIDDEN = [byte for byte in range(256) if not chr(byte).isprintable() or byte == ord(" ")]
_TO_BYTES = dict(enumerate(_HIDDEN, 256))


class Definition:
    """Raises ValueError, TypeError or LookupError if the JSON is not a tokenizer's."""

    def __init__(self, json: bytes) -> None:
        self._root: dict[str, Any] = msgspec.json.decode(json, type=dict)
        self._model, self._added = self._root["model"], self._root.get("added_tokens") or []
        vocabulary = self._model["vocab"]
        self._scored = isinstance(vocabulary, list)  # a Unigram model lists pieces with their scores
        self._ids: dict[str, int] = {p: n for n, (p, _) in enumerate(vocabulary)} if self._scored else vocabulary
        self.specials: dict[int, str] = {each["id"]: each["content"] for each in self._added if each["special"]}
        ids = [*self._ids.values(), *(each["id"] for each in self._added)]
        self.size = max(ids, default=-1) + 1
        if not FEWEST_IDS <= self.size <= MOST_IDS or min(ids) < 0:
            raise ValueError(f"it has {self.size:,} ids, where Zoey takes {FEWEST_IDS} to {MOST_IDS:,}")
        by_spelling = {spelling: token for token, spelling in self.specials.items()}
        self.end = next((by_spelling[each] for each in _ENDS if each in by_spelling), self.size)
        self.unknown: int | None = self._ids.get(self._model.get("unk_token"), self._model.get("unk_id"))
        self.size += self.end == self.size  # one that has no such token gets one more id

    def minified(self) -> bytes:
        return msgspec.json.encode(self._root)

    def token_bytes(self) -> list[bytes]:
        result, spell = [b""] * self.size, self._speller()
        for piece, token in self._ids.items():
            result[token] = spell(piece)
        for each in self._added:
            if each["special"] or each["content"] not in self._ids or not self._has("ByteLevel"):
                result[each["id"]] = b"" if each["special"] else spell(each["content"], literal=True)
        if self.unknown is not None:
            result[self.unknown] = b""
        return result

    def ranks(self, lengths: I64) -> I64:
        """By the model's scores, or else by the order of its merges, or else by length. An id alone says nothing."""
        ranks = np.full(self.size, min(_UNRANKED, self.size - 1))
        if self._scored:
            order = np.argsort([-score for _, score in self._model["vocab"]], kind="stable")
        elif merges := self._merges():
            prefix = len(self._model.get("continuing_subword_prefix") or "")
            order = np.array([*dict.fromkeys(self._ids.get(a + b[prefix:], self.end) for a, b in merges)])
        else:
            order = np.argsort(lengths, kind="stable")
        order = order[lengths[order] > 1]
        ranks[order] = 256 + np.arange(len(order))
        return np.select([lengths == 0, lengths == 1], [self.size - 1, 0], ranks)

    def for_plain_text(self) -> str:
        """The JSON of a tokenizer that never pads, cuts or draws lots, and takes special tokens' spellings as text.

        The library's own switch for that is not enough, since a model's vocabulary may hold the same spellings. So
        each special token gets a random one, and keeps its id.
        """
        salt = secrets.token_hex(8)
        renamed = {spelling: f"{salt}{token}" for token, spelling in self.specials.items()}
        model = self._model | {"dropout": None} if "dropout" in self._model else self._model.copy()
        if self._scored:
            model["vocab"] = [(renamed.get(piece, piece), score) for piece, score in model["vocab"]]
        else:
            model["vocab"] = {renamed.get(piece, piece): token for piece, token in self._ids.items()}
        if model.get("unk_token") in renamed:
            model["unk_token"] = renamed[model["unk_token"]]
        if "merges" in model:
            model["merges"] = [(a, b) for a, b in self._merges() if renamed.keys().isdisjoint((a, b, a + b))]
        added = [each | {"content": renamed.get(each["content"], each["content"])} for each in self._added]
        plain = {"model": model, "added_tokens": added, "truncation": None, "padding": None, "post_processor": None}
        return msgspec.json.encode(self._root | plain).decode()

    def _merges(self) -> list[list[str]]:
        return [each.split(" ") if isinstance(each, str) else each for each in self._model.get("merges") or []]

    def _speller(self) -> Callable[..., bytes]:
        byte_level, fallback = self._has("ByteLevel"), self._model.get("byte_fallback")
        inner, suffix = (self._model.get(key) for key in ("continuing_subword_prefix", "end_of_word_suffix"))
        whole_words = not (self._scored or suffix or "merges" in self._model) and self._has("Whitespace")

        def spell(piece: str, literal: bool = False) -> bytes:
            if fallback and (byte := _BYTE.fullmatch(piece)):
                return bytes.fromhex(byte[1])
            if inner or whole_words:
                piece = piece.removeprefix(inner) if inner and piece.startswith(inner) else f" {piece}"
            if suffix and piece.endswith(suffix):
                piece = f"{piece.removesuffix(suffix)} "
            if byte_level and not literal:
                return piece.translate(_TO_BYTES).encode("latin-1", "replace")
            return piece.replace("\u2581", " ").encode()

        return spell

    def _has(self, kind: str) -> bool:
        """Whether a step of splitting or decoding is of a kind."""
        return any(
            each.startswith(kind) for part in ("pre_tokenizer", "decoder") for each in _types(self._root.get(part))
        )


def _types(step: Any) -> Iterator[str]:
    if isinstance(step, dict):
        yield step.get("type", "")
        step = [*step.values()]
    for each in step if isinstance(step, list) else ():
        yield from _types(each)
