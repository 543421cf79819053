"""Tokenizers for tests: made-up ones, and real ones from the Hugging Face Hub."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest
from gpt2 import GPT2

from zoey.text.codec import Tokenizer, TokenizerId

HUB = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "xlm-r": "FacebookAI/xlm-roberta-base"}


class Shuffled(Tokenizer):
    """GPT-2's tokens, scattered among made-up ones, so that a low id is not a common token."""

    def __init__(self, size):
        self.id, self.size = TokenizerId("shuffled", f"{size:016x}"), size
        self._ids = np.random.default_rng(0).permutation(size).astype(np.uint32)  # by rank
        self.end = int(self._ids[GPT2.end])

    @functools.cached_property
    def token_bytes(self):
        spellings = [*GPT2.token_bytes, *(b" zq%x" % number for number in range(GPT2.size, self.size))]
        return [spellings[rank] for rank in self.ranks()]

    def ranks(self):
        return np.argsort(self._ids)

    def _encode(self, text, continues):
        return self._ids[GPT2.encode_pieces(text)]


def from_hub(name):
    """The path of a real `tokenizer.json`."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(HUB.get(name, name), "tokenizer.json"))
    except errors.LocalEntryNotFoundError:
        pytest.skip("the Hugging Face Hub cannot be reached")


def like_llama(folder):
    """A small one that puts a space before every text, falls back on bytes, and has merges that spell `<s>`."""
    merges = [("t", "h"), ("th", "e"), ("▁", "the"), ("i", "n"), ("▁", "a"), ("▁", "▁"), ("<", "s"), ("<s", ">")]
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁abcdefghijklmnopqrstuvwxyz<>"]
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys([*pieces, *map("".join, merges)]))}
    flags = {"special": True, "single_word": False, "lstrip": False, "rstrip": False, "normalized": False}

    def replace(old, new):
        return {"type": "Replace", "pattern": {"String": old}, "content": new}

    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    definition = {
        "version": "1.0",
        "added_tokens": [{"id": number, "content": piece, **flags} for number, piece in enumerate(pieces[:3])],
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, replace(" ", "▁")]},
        "pre_tokenizer": None,
        "decoder": {
            "type": "Sequence",
            "decoders": [replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}, strip],
        },
        "model": {"type": "BPE", "unk_token": "<unk>", "byte_fallback": True, "vocab": vocabulary, "merges": merges},
    }
    (path := folder / "llamalike.json").write_text(json.dumps(definition))
    return path
