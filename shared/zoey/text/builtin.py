"""The tokenizers that need no download, and take no room in a model: GPT-2's, and plain bytes."""

import binascii
import functools
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
lazy import gigatoken
lazy from tiktoken import Encoding
lazy from tiktoken_ext.openai_public import r50k_pat_str

from zoey.arrays import Tokens
from zoey.text.codec import BOUNDARY, Tokenizer, TokenizerId

RANKS = Path(__file__).with_name("gpt2.tiktoken")
_BULK = 1 << 12  # characters from which gigatoken is worth loading
_RENEWAL = 1 << 26  # characters after which it is loaded anew, since its cache of words never forgets one


class Gpt2(Tokenizer):
    """tiktoken takes short texts. From the first long one on, gigatoken gives the same ids ten times as fast.

    >>> GPT2.encode("Hello world")
    [15496, 995]
    """

    id, size, end = TokenizerId("gpt2", "fdc47e3f34554701"), 50257, 50256

    def __init__(self) -> None:
        self._bulk: Callable[[str], Tokens] | None = None
        self._left, self._turn = 0, threading.Lock()
        os.register_at_fork(after_in_child=self._after_fork)

    def __reduce__(self) -> str:
        return "GPT2"

    @functools.cached_property
    def token_bytes(self) -> list[bytes]:
        return [*map(binascii.a2b_base64, RANKS.read_bytes().split()[::2]), b""]

    @functools.cached_property
    def tiktoken(self) -> Any:
        ranks = dict(zip(self.token_bytes, range(self.end), strict=False))
        return Encoding("gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={BOUNDARY: self.end})

    def _encode(self, text: str, continues: bool) -> Tokens:
        if not self._bulk and len(text) < _BULK:
            if BOUNDARY not in text:  # which is quicker
                return np.array(self.tiktoken.encode_ordinary(text), np.uint32)
            return np.array(self.tiktoken.encode(text, allowed_special="all", disallowed_special=()), np.uint32)
        with self._turn:  # gigatoken takes one thread at a time
            self._left -= len(text)
            if self._left < 0 or not self._bulk:
                self._bulk = gigatoken.Tokenizer.from_tiktoken(RANKS, "gpt2", {BOUNDARY: self.end}).encode
                self._left = _RENEWAL
            return self._bulk(text)

    def _cut(self, text: str, continues: bool) -> int:
        if not self._bulk:  # or the short trials would load tiktoken as well
            self.encode_pieces(text[:_BULK])
        return super()._cut(text, continues)

    def _after_fork(self) -> None:
        if self._turn.locked():  # by a thread that the child does not have
            self._bulk, self._turn = None, threading.Lock()


class Bytes(Tokenizer):
    """Each byte of UTF-8 is its own id.

    >>> BYTES.encode("né")
    [110, 195, 169]
    """

    id, size, end = TokenizerId("bytes", "285d249840360d99"), 257, 256

    def __reduce__(self) -> str:
        return "BYTES"

    @functools.cached_property
    def token_bytes(self) -> list[bytes]:
        return [*(bytes([byte]) for byte in range(256)), b""]

    def _encode(self, text: str, continues: bool) -> Tokens:
        tokens = np.frombuffer(text.encode().replace(BOUNDARY.encode(), b"\xff"), np.uint8).astype(np.uint32)
        tokens[tokens == 0xFF] = self.end  # no UTF-8 holds that byte
        return tokens


GPT2, BYTES = Gpt2(), Bytes()
BUILT_IN = {each.id.name: each for each in (GPT2, BYTES)}
