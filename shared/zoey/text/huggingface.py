"""A tokenizer from a `tokenizer.json`, run by Hugging Face's `tokenizers`."""

import functools
import lzma
from typing import Any

import msgspec
import numpy as np
lazy import tokenizers

from zoey.arrays import I64, Tokens
from zoey.errors import ModelError, brief
from zoey.text.codec import BOUNDARY, Tokenizer, TokenizerId
from zoey.text.definition import Definition

LARGEST_JSON = 128 << 20
LARGEST_PACKED = 12 << 20  # it must fit in one message


class JsonTokenizer(Tokenizer):
    """Raises ValueError if the JSON is not a tokenizer's. Without a `fingerprint`, it is tried out to get one."""

    def __init__(self, json: bytes, name: str, fingerprint: str = "", packed: bytes = b"") -> None:
        try:
            definition = self._definition = Definition(json)
            self._token_bytes = definition.token_bytes()
        except msgspec.MsgspecError as error:
            raise ValueError(str(error)) from None
        except TypeError, LookupError, AttributeError:
            raise ValueError("it is not laid out as a tokenizer.json is") from None
        self.size, self.end, self._name, self._packed = definition.size, definition.end, name, packed
        self.unknown = definition.unknown if definition.unknown != self.end else None
        self.id = TokenizerId(name, fingerprint or self.fingerprint())

    def __reduce__(self) -> tuple[Any, ...]:
        return unpacked, (self.id, self.packed)

    @property
    def token_bytes(self) -> list[bytes]:
        return self._token_bytes

    @property
    def packed(self) -> bytes:
        self._packed = self._packed or lzma.compress(self._definition.minified())
        if len(self._packed) > LARGEST_PACKED:
            raise ModelError(f"the tokenizer {self._name} takes over {LARGEST_PACKED >> 20} MiB; choose another")
        return self._packed

    def ranks(self) -> I64:
        return self._definition.ranks(self.lengths)

    def spelling(self, token: int) -> str:
        return self._definition.specials.get(token) or super().spelling(token)

    def decode(self, ids: Any) -> str:
        tokens = self.checked(ids)
        return self._library.decode(tokens[self.lengths[tokens] > 0].tolist())

    @functools.cached_property
    def _library(self) -> Any:
        try:
            loaded: Any = tokenizers.Tokenizer.from_str(self._definition.for_plain_text())
            return loaded.compile() if hasattr(loaded, "compile") else loaded  # from version 1.0 on
        except Exception as error:  # before 1.0, it raises no narrower kind
            cause = f"tokenizers {tokenizers.__version__} cannot load {self._name}: {brief(error)}"
            raise ModelError(f"{cause}; upgrade that package, or check the file") from None

    @functools.cached_property
    def _lead(self) -> tuple[str, int]:
        """Some tokenizers put a space before a text. A piece that goes on from another is then led in by a newline.

        This is that text, and the number of its ids.
        """
        first, second, both, newline = map(list, self._each(["a", " b", "a b", "\n"]))
        return ("", 0) if first + second == both else ("\n", len(newline))

    def _encode(self, text: str, continues: bool) -> Tokens:
        lead, led = self._lead if continues else ("", 0)
        end = np.array([self.end], np.uint32)
        parts = [part for ids in self._each((lead + text).split(BOUNDARY)) for part in (ids, end)]
        return np.concatenate(parts[:-1], dtype=np.uint32, casting="unsafe")[led:]

    def _each(self, texts: list[str]) -> list[Any]:
        library = self._library
        try:
            if hasattr(library, "encode_batch_fast"):  # before 1.0
                return [each.ids for each in library.encode_batch_fast(texts, add_special_tokens=False)]
            return [np.from_dlpack(library.encode(text, add_special_tokens=False).ids_dlpack) for text in texts]
        except TypeError, UnicodeEncodeError:
            raise
        except Exception as error:  # such as a word that it lacks, with no token for the unknown
            raise ModelError(f"the tokenizer {self._name} cannot take this text: {brief(error)}") from None


@functools.lru_cache(4)  # a decoder loads the same one with every snapshot
def unpacked(named: TokenizerId, packed: bytes) -> JsonTokenizer:
    try:
        json = lzma.LZMADecompressor(memlimit=LARGEST_JSON).decompress(packed, LARGEST_JSON)
    except lzma.LZMAError as error:
        raise ValueError(f"its tokenizer cannot be unpacked: {error}") from None
    return JsonTokenizer(json, named.name, named.fingerprint, packed)
