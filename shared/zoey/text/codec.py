"""What every tokenizer does: from text of any length to ids and back, with ends of documents kept apart from text."""

import abc
import functools
import hashlib
import re
import secrets
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from zoey.arrays import I64, Tokens
from zoey.errors import InputError

FEWEST_IDS = 128
MOST_IDS = (1 << 18) + 1024  # some vocabularies of 262,144 have a few tokens added

PIECE = 1 << 16  # characters that are tokenized at once, so that memory does not grow with a document

# Stands for the end of a document between pieces. It is random, so no text holds it and "<|endoftext|>" stays text.
BOUNDARY = f"<{secrets.token_hex(16)}>"

_LAST_WORD_END = re.compile(r".*\S(?=[ \n\t])", re.DOTALL)
_MARGIN = 1024  # characters after a cut that could bear on the tokens before it
_WORD_MARGIN = 64  # and on either side of a cut at a word's end
_TRIES = 16  # at cutting a text at the end of a word, and then as many at cutting it anywhere
# Two tokenizers with the same tokens may still split or normalise text in other ways. This shows the usual ones.
_SAMPLE = "Zoey's 2 caf\xe9s  sold 12345 teas,\r\n\n\tand (it SEEMS) no \ufb01ne cre\u0300me\uff0c\u8336\xa0more. "
_WORDS = "one of the most common words in the text"  # on which `word_length` is measured


class TokenizerId(Struct, frozen=True, omit_defaults=True):
    """How files and messages name a tokenizer. The fingerprint decides, and the name is for people."""

    name: Annotated[str, Meta(max_length=200)]
    fingerprint: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]
    normalizes: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.fingerprint}{', normalizing' * self.normalizes})"

    def matches(self, other: TokenizerId) -> bool:
        return (self.fingerprint, self.normalizes) == (other.fingerprint, other.normalizes)


class Tokenizer(abc.ABC):
    """A vocabulary of `size` ids, of which `end` ends a document. No text has that id, or any other special one."""

    id: TokenizerId
    size: int
    end: int
    unknown: int | None = None  # the id that stands for text which it cannot spell

    @property
    @abc.abstractmethod
    def token_bytes(self) -> list[bytes]:
        """By id, the bytes that a token adds to a text. A special token adds none."""

    @abc.abstractmethod
    def _encode(self, text: str, continues: bool) -> Tokens: ...

    @property
    def packed(self) -> bytes:
        """What a model must carry to have this tokenizer anywhere. A built-in one needs nothing."""
        return b""

    @property
    def plain(self) -> Tokenizer:
        """The same, without normalizing."""
        return self

    def as_read(self, text: str, continues: bool) -> str:
        """Pieces of text as they are tokenized."""
        return text

    def ranks(self) -> I64:
        """By id, a guess at a token's place from common to rare. Single bytes take the first 256 places."""
        return np.arange(self.size)

    def spelling(self, token: int) -> str:
        """A token as it is shown alone."""
        return "<|endoftext|>" if token == self.end else self.token_bytes[token].decode(errors="replace")

    def encode(self, text: str) -> list[int]:
        """The ids of a text, with no end-of-text."""
        return self.tokens(text).tolist()

    def decode(self, ids: Any) -> str:
        """The text of ids. Special tokens have none, and bytes that are not UTF-8 become U+FFFD."""
        return b"".join(map(self.token_bytes.__getitem__, self.checked(ids).tolist())).decode(errors="replace")

    def tokens(self, text: str) -> Tokens:
        """`encode` as an array."""
        if not isinstance(text, str):
            raise InputError(f"a text is a str, and this is {type(text).__name__}")
        if len(text) <= PIECE:
            return self.encode_pieces(text)
        return np.concatenate([self.encode_pieces(piece, bool(n)) for n, piece in enumerate(self.pieces([text]))])

    def encode_pieces(self, text: str, continues: bool = False) -> Tokens:
        """The ids of pieces, with end-of-text for each BOUNDARY. The first `continues` a document, or starts one."""
        try:
            return self._encode(text, continues)
        except TypeError, UnicodeEncodeError:  # a lone surrogate, which becomes U+FFFD
            return self._encode(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), continues)

    def pieces(self, parts: Iterable[str]) -> Iterator[str]:
        """Cut one text, given in any parts, into one or more pieces, at places that leave its tokens unchanged."""
        text, reach, continues = "", PIECE, False
        for part in parts:
            text, start = text + part, 0
            while len(text) - start > reach:
                if length := self._cut(text[start : start + reach], continues):
                    yield text[start : start + length]
                    start, reach, continues = start + length, PIECE, True
                else:
                    reach *= 2
            text = text[start:]
        yield text

    def checked(self, ids: Any, single: bool = False) -> Tokens:
        """Check ids that come from outside: kernels index with them. With `single`, one id alone will do."""
        ids = ids.as_py() if hasattr(ids, "as_py") else ids  # an Arrow scalar
        if isinstance(ids, bytes | bytearray | memoryview):  # NumPy would take each byte for an id
            raise InputError("bytes are neither text nor token ids; decode them")
        try:
            given = np.atleast_1d(ids) if single else np.asarray(ids)
        except ValueError:
            raise InputError("token ids are whole numbers in one row, and these are rows of several lengths") from None
        if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
            form = f"{given.dtype} of shape {given.shape}"
            raise InputError(f"token ids are whole numbers in one row, and this is {form}")
        if given.size and not 0 <= given.min() <= given.max() < self.size:
            wrong = given.min() if given.min() < 0 else given.max()
            raise InputError(f"there is no id {wrong}: those of {self.id.name} are 0 to {self.size - 1}")
        return np.require(given, np.uint32, ["C", "W"])

    @functools.cached_property
    def lengths(self) -> I64:
        """By id, the number of a token's bytes."""
        return np.fromiter(map(len, self.token_bytes), np.int64)

    def lost(self, text: str, tokens: Tokens) -> int:
        """About how many of a text's characters its tokens leave unknown."""
        if not (unknowns := int(np.count_nonzero(tokens == self.unknown))):
            return 0
        spelt = b"".join(map(self.token_bytes.__getitem__, tokens.tolist())).decode(errors="ignore")
        before, after = (len("".join(unicodedata.normalize("NFC", each).split())) for each in (text, spelt))
        return max(before - after, unknowns)

    @functools.cached_property
    def word_length(self) -> int:
        """About how many tokens a common word takes: 1 for a large vocabulary, and 4 for bytes."""
        return max(len(self.tokens(_WORDS)) // len(_WORDS.split()), 1)

    def fingerprint(self) -> str:
        """A hash of every token's bytes, the end's id, and the ids of a sample."""
        numbers = np.concatenate([self.lengths, [self.end], self.tokens(_SAMPLE)]).astype("<u4")
        return hashlib.sha256(numbers.tobytes() + b"".join(self.token_bytes)).hexdigest()[:16]

    def __repr__(self) -> str:
        return f"<tokenizer {self.id} of {self.size:,} ids>"

    def __deepcopy__(self, _: object) -> Tokenizer:
        return self

    def _cut(self, text: str, continues: bool) -> int:
        """A late place to cut a text that goes on, or 0. Tokenizers' rules differ, so every cut is tried out."""
        end = len(text) - _MARGIN
        for _ in range(_TRIES):
            if not (word := _LAST_WORD_END.match(text, 0, end)):
                break
            start, end = max(word.end() - _WORD_MARGIN, 0), word.end()
            if not self._back_off(text[start : end + _WORD_MARGIN], end - start, continues or start > 0):
                return end
        end = len(text) - _MARGIN
        for _ in range(_TRIES):
            if end <= 0 or not (characters := self._back_off(text, end, continues)):
                return max(end, 0)
            end -= characters
        return 0

    def _back_off(self, text: str, cut: int, continues: bool) -> int:
        """0 if a cut changes no token, or else about how many characters earlier the last sound token ends."""
        whole, left = self.encode_pieces(text, continues), self.encode_pieces(text[:cut], continues)
        if np.array_equal(whole, np.concatenate([left, self.encode_pieces(text[cut:], True)])):
            return 0
        common = min(len(whole), len(left))
        changed = int(np.flatnonzero(whole[:common] != left[:common]).min(initial=max(common - 1, 0)))
        return max(len(self.decode(left[changed:])), 1)
