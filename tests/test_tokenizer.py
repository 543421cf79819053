"""GPT-2's tokenizer, against tiktoken on uncut text."""

import hashlib
from importlib import resources

import pytest
import tiktoken
from gpt2 import END_OF_TEXT, GPT2, VOCABULARY, decode, encode
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken_ext.openai_public import r50k_pat_str

from zoey.text import builtin, codec
from zoey.text.codec import BOUNDARY


@pytest.fixture(scope="module")
def uncut():
    ranks = {token: rank for rank, token in enumerate(GPT2.token_bytes[:-1])}
    return tiktoken.Encoding("uncut", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={}).encode_ordinary


def test_the_vocabulary_is_gpt2s():
    ranks = resources.files("zoey.text").joinpath("gpt2.tiktoken").read_bytes()
    assert hashlib.sha256(ranks).hexdigest() == "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930"
    assert len(GPT2.token_bytes) == VOCABULARY


@pytest.mark.parametrize("tokenizer", builtin.BUILT_IN.values(), ids=builtin.BUILT_IN)
def test_a_built_in_fingerprint_is_that_of_its_tokens(tokenizer):
    assert tokenizer.id.fingerprint == tokenizer.fingerprint()


@given(st.text())
def test_text_round_trips(text):
    assert decode(encode(text)) == text


def test_end_of_text_in_a_text_stays_text():
    assert END_OF_TEXT not in encode("a<|endoftext|>b")


def test_a_lone_surrogate_becomes_the_replacement_character():
    assert decode(encode("a\ud800b")) == "a\ufffdb"


def test_a_million_spaces():
    assert encode(" " * 1_000_000 + "a").tolist() == [220] * 999_999 + [257]


BITS = [
    "a",
    "the",
    "'s",
    "'ll",
    "'",
    "!",
    "...",
    " ",
    "\n",
    "\n\n",
    "\t",
    "\r",
    "\xa0",
    "\x1c",
    "7",
    "的",
    "é",
    "😀",
    "-",
]


@settings(max_examples=150)
@given(st.lists(st.tuples(st.lists(st.sampled_from(BITS), min_size=1, max_size=4), st.integers(1, 3000)), max_size=4))
def test_cutting_never_changes_the_tokens(uncut, runs):
    text = "".join("".join(unit) * times for unit, times in runs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(codec, "PIECE", 1501)
        pieces = list(GPT2.pieces(text[i : i + 777] for i in range(0, len(text), 777)))
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= 2 * 1501
    assert [token for piece in pieces for token in uncut(piece)] == uncut(text)


SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace()]
WORDS = [
    *BITS,
    *SPACES,
    "\0",
    "Z",
    "z{",
    "`@[",
    "”",
    "\u0440",
    "\ud800",
    "x" * 31,
    " " + "é" * 8,
    "0123456789" * 3,
    BOUNDARY,
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=40))
def test_the_library_for_bulk_gives_tiktokens_ids(uncut, parts):
    text = "".join(parts) * (5000 // len("".join(parts)) + 1)
    expected = [token for document in text.split(BOUNDARY) for token in [*uncut(document), END_OF_TEXT]][:-1]
    for _ in ("unknown words", "known ones"):
        assert GPT2.encode_pieces(text).tolist() == expected


def test_the_library_for_bulk_is_renewed_so_that_its_cache_stays_bounded(monkeypatch):
    monkeypatch.setattr(builtin, "_RENEWAL", 20_000)
    fresh, text = builtin.Gpt2(), "word " * 1000
    short, libraries = fresh.encode("word word"), []
    assert fresh._bulk is None
    for _ in range(12):
        assert fresh.encode(text)[:2] == short
        libraries.append(fresh._bulk)
    assert len({id(each.__self__) for each in libraries}) == 3
