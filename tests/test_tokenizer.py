import gzip
import hashlib
from importlib import resources

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken_ext.openai_public import r50k_pat_str

from zoey.text import tokenizer, words
from zoey.text.tokenizer import BOUNDARY, END_OF_TEXT, VOCABULARY, decode, encode, token_bytes


@pytest.fixture(scope="module")
def uncut():
    ranks = {token: rank for rank, token in enumerate(token_bytes()[:-1])}
    return tiktoken.Encoding("uncut", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={}).encode_ordinary


def test_the_vocabulary_is_gpt2s():
    merges = gzip.decompress(resources.files("zoey.text").joinpath("merges.txt.gz").read_bytes())
    assert hashlib.sha256(merges).hexdigest() == "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5"
    assert len(token_bytes()) == VOCABULARY
    assert (
        hashlib.sha256(repr(token_bytes()[:-1]).encode()).hexdigest()[:16] == "b7cc3f4d1607c176"
    )  # from GPT-2's vocab.json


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
        patch.setattr(tokenizer, "PIECE", 1501)
        pieces = list(tokenizer.pieces(text[i : i + 777] for i in range(0, len(text), 777)))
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
def test_the_cache_of_words_never_changes_the_tokens(uncut, parts):
    text = "".join(parts) * (5000 // len("".join(parts)) + 1)
    expected = [token for document in text.split(BOUNDARY) for token in [*uncut(document), END_OF_TEXT]][:-1]
    for _ in ("unknown words", "known ones"):
        assert words.encode_piece(text).tolist() == expected
