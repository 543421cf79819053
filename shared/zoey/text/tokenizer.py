"""GPT-2's tokenizer, built from the merge list in this folder so that nothing is downloaded."""

import functools
import gzip
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from importlib import resources
from typing import Any

import numpy as np
import tiktoken
from tiktoken_ext.openai_public import r50k_pat_str

from zoey.arrays import Tokens
from zoey.errors import InputError

NAME = "gpt2"
VOCABULARY = 50257
END_OF_TEXT = 50256

# Text is tokenized in pieces of about this many characters: tiktoken overflows its stack on a million spaces.
PIECE = 1 << 16

# Stands for the end of a document between pieces. It is random, so no text holds it and "<|endoftext|>" stays text.
BOUNDARY = f"<{secrets.token_hex(16)}>"

# GPT-2 ends a word before the whitespace that follows it, whatever comes next.
_LAST_WORD_END = re.compile(r".*\S(?=[ \n\t])", re.DOTALL)
# Places where a cut would change how whitespace or a contraction such as 's is split.
_ENTANGLED = re.compile(r"(?<=\s)\S|(?<![a-z])'[a-z]")
# Tokens this near the end of a truncated text may differ from those of the whole text. The longest has 128 bytes.
_MARGIN = 1024
_SHORT = 256  # characters, below which a list of ids is quicker to come by than an array


@functools.cache
def token_bytes() -> list[bytes]:
    """The bytes of every token, by id. End-of-text has none."""
    # The merge list spells each byte as one visible character: itself if it is visible, else the next from U+0100 on.
    visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    hidden = [byte for byte in range(256) if byte not in visible]
    merges = gzip.decompress(resources.files("zoey.text").joinpath("merges.txt.gz").read_bytes()).decode()
    spelt = np.frombuffer(merges.partition("\n")[2].replace(" ", "").encode("utf-16-le"), "<u2")
    data = np.array([*range(256), *hidden], np.uint8)[spelt].tobytes()
    ends = np.flatnonzero(spelt == ord("\n")).tolist()
    merged = [data[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)]
    return [*(bytes([byte]) for byte in visible + hidden), *merged, b""]


@functools.cache
def encoding() -> tiktoken.Encoding:
    ranks = dict(zip(token_bytes(), range(END_OF_TEXT), strict=False))
    return tiktoken.Encoding(NAME, pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={BOUNDARY: END_OF_TEXT})


def encode(text: str, by_piece: Callable[[str], Tokens] | None = None) -> Tokens:
    """The ids of a text of any length, with no end-of-text.

    >>> encode("Hello world").tolist()
    [15496, 995]
    """
    return np.concatenate([*map(by_piece or encode_piece, pieces([text]))])


def as_tokens(ids: Any, single: bool = False) -> Tokens:
    """Check ids that come from outside: kernels index with them. With `single`, one id alone will do."""
    ids = ids.as_py() if hasattr(ids, "as_py") else ids  # an Arrow scalar
    if isinstance(ids, bytes | bytearray | memoryview):  # NumPy would take each byte for an id
        raise InputError("bytes are neither text nor token ids; decode them")
    try:
        given = np.atleast_1d(ids) if single else np.asarray(ids)
    except ValueError:
        raise InputError("token ids are whole numbers in one row, and these are rows of several lengths") from None
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise InputError(f"token ids are whole numbers in one row, and this is {given.dtype} of shape {given.shape}")
    if given.size and not 0 <= given.min() <= given.max() < VOCABULARY:
        raise InputError(f"ids run from {given.min()} to {given.max()}, but GPT-2's are 0 to {VOCABULARY - 1}")
    return np.ascontiguousarray(given, np.uint16)


def decode(ids: Iterable[int]) -> str:
    """The text of ids. Bytes that are not UTF-8 become U+FFFD."""
    vocabulary = token_bytes()
    return b"".join(vocabulary[token] for token in ids).decode(errors="replace")


def encode_piece(text: str) -> Tokens:
    """The ids of text from `pieces`, in which each BOUNDARY becomes end-of-text. Releases the GIL."""
    if len(text) < _SHORT and BOUNDARY not in text:
        return np.array(encoding().encode_ordinary(text), np.uint16)
    try:
        ids = encoding().encode_to_numpy(text, allowed_special="all", disallowed_special=())
    except UnicodeEncodeError:  # a lone surrogate, which becomes U+FFFD
        return encode_piece(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return ids.astype(np.uint16)


def pieces(parts: Iterable[str]) -> Iterator[str]:
    """Cut one text, given in any parts, into at least one bounded piece, at places that leave its tokens unchanged."""
    text, reach = "", PIECE
    for part in parts:
        text, start = text + part, 0
        while len(text) - start > reach:
            if length := _cut(text[start : start + reach]):
                yield text[start : start + length]
                start, reach = start + length, PIECE
            else:
                reach *= 2
        text = text[start:]
    yield text


def _cut(text: str) -> int:
    """A late place to cut a text that goes on, or 0 if there is none."""
    if word := _LAST_WORD_END.match(text):
        return word.end()
    # No word ends here, so tokenize it and take a place where both a token and a character end.
    vocabulary = token_bytes()
    tail = b""
    for token in encode_piece(text)[::-1].tolist():
        tail = vocabulary[token] + tail
        if len(tail) > 4 * _MARGIN:
            break
        if len(tail) > _MARGIN and tail[0] & 0xC0 != 0x80:
            place = len(text) - len(tail.decode())
            if not _ENTANGLED.match(text, place):
                return place
    return 0
