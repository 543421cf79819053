"""A tokenizer for which neither the form of an accent nor the kind and amount of whitespace counts."""

import unicodedata
from typing import Any

from msgspec.structs import replace

from zoey.arrays import I64, Tokens
from zoey.text.codec import BOUNDARY, Tokenizer


def normalized(text: str, continues: bool = False) -> str:
    """With composed accents, one space for any whitespace, and none at the ends of documents.

    >>> normalized(" cafe\\u0301 \\r\\n\\tau\\xa0lait ")
    'café au lait'
    """
    words = " ".join(unicodedata.normalize("NFC", text).split())
    words = " " * (continues and text[:1].isspace() and bool(words)) + words
    return words.replace(f" {BOUNDARY}", BOUNDARY).replace(f"{BOUNDARY} ", BOUNDARY)


class Normalizing(Tokenizer):
    def __init__(self, plain: Tokenizer) -> None:
        self._plain, self.id = plain, replace(plain.id, normalizes=True)
        self.size, self.end, self.unknown = plain.size, plain.end, plain.unknown

    def __reduce__(self) -> tuple[Any, ...]:
        return Normalizing, (self._plain,)

    @property
    def plain(self) -> Tokenizer:
        return self._plain

    @property
    def token_bytes(self) -> list[bytes]:
        return self._plain.token_bytes

    @property
    def packed(self) -> bytes:
        return self._plain.packed

    def ranks(self) -> I64:
        return self._plain.ranks()

    def spelling(self, token: int) -> str:
        return self._plain.spelling(token)

    def decode(self, ids: Any) -> str:
        return self._plain.decode(ids)

    def as_read(self, text: str, continues: bool) -> str:
        return normalized(text, continues)

    def _encode(self, text: str, continues: bool) -> Tokens:
        return self._plain._encode(normalized(text, continues), continues)
