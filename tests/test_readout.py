import re
from collections import Counter

import numpy as np
import pytest
from gpt2 import END_OF_TEXT, GPT2, VOCABULARY, decode, encode
from hypothesis import given
from hypothesis import strategies as st
from prompts import PROMPTS

import zoey
from zoey.organism import readout


def assert_completes_every_prompt(model):
    assert len(set(PROMPTS)) == 50
    texts = [model.generate(prompt).text for prompt in PROMPTS]
    assert sum(not re.search(r"\w", text) for text in texts) <= 1  # markup may go on in marks alone
    for prompt, text in zip(PROMPTS, texts, strict=True):
        words = text.split()
        assert words, prompt
        assert max(Counter(zip(*(words[i:] for i in range(4)), strict=False)).values(), default=1) == 1, text
        assert not re.search(r"( \w.{0,40}?)\1\1", text), text


def test_no_completion_is_empty_or_loops(trained):
    assert_completes_every_prompt(trained)
    assert_completes_every_prompt(zoey.Organism("256KiB"))


def test_prompts_that_end_a_sentence_get_openings_of_their_own(trained):
    prompts = [prompt.rstrip() + "." for prompt in PROMPTS]
    texts = [trained.generate(prompt).text for prompt in prompts]
    assert max(Counter(tuple(text.split()[:3]) for text in texts).values()) <= 3
    assert texts == [trained.generate(prompt).text for prompt in prompts]


def test_a_known_text_goes_on_past_its_full_stop():
    (model := zoey.Organism("1MiB")).train(["The heron waits. A fish comes by. It is eaten."] * 20)
    assert model.generate("The heron waits.").text.startswith(" A fish comes by. It is eaten.")


@given(
    st.lists(st.text("ab ", min_size=1, max_size=4), min_size=1, max_size=3),
    st.lists(st.text("ab ", min_size=1, max_size=3)),
)
def test_nothing_is_told_of_a_stop(stops, words):
    told = []
    continuation = readout.Continuation(GPT2, encode(""), told.append, stops)
    for token in (token for word in words for token in encode(word).tolist()):
        if not continuation.is_stopped:
            continuation.add(token)
    first = min((continuation.text.find(stop) for stop in stops if stop in continuation.text), default=None)
    assert continuation.completion("stop").text == "".join(told) == continuation.text[:first].rstrip()
    assert continuation.is_stopped == (first is not None)


def test_top_p_keeps_the_fewest_tokens_that_reach_it():
    def predict(*_):
        result = np.full(300, 1e-30)
        result[[64, 65, 66]] = 0.5, 0.3, 0.2
        return result

    for top_p, expected in ((0.4, "a"), (0.7, "ab"), (0.9, "abc")):
        firsts = {
            readout.complete(predict, readout.Continuation(GPT2, encode("")), 1, 1, seed, top_p).text
            for seed in range(60)
        }
        assert firsts == {*expected}


def scripted(*likely):
    """A model that wants a new word for 12 tokens and then these tokens. While it must not, it wants to stop."""

    def predict(history, _):
        result = np.full(VOCABULARY, 1e-9)
        if len(history.tokens) < 12:
            result[[END_OF_TEXT, 198, 197, 188, 1000 + len(history.tokens)]] = 0.3, 0.2, 0.2, 0.2, 0.01
        elif len(history.tokens) - 12 < len(likely):
            result[likely[len(history.tokens) - 12]] = 0.9
        return result

    return predict


@pytest.mark.parametrize(
    ("likely", "reason"),
    [([END_OF_TEXT], "end_of_text"), ([198, 198], "blank_line"), ([628], "blank_line"), ([], "flat")],
)
def test_stop_rules_wait_for_the_opening(likely, reason):
    completion = readout.complete(scripted(*likely), readout.Continuation(GPT2, encode("")), 64, 0, None)
    assert completion == zoey.Completion(decode(range(1000, 1012)), reason)


def test_characters_split_over_tokens_come_out_whole():
    model, text = zoey.Organism("1MiB"), "春眠不觉晓处处闻啼鸟夜来风雨声花落知多少"
    model.train([text] * 50)
    completion = model.generate(text[:2], max_tokens=7)
    assert completion.stop_reason == "length"
    assert completion.text
    assert text[2:].startswith(completion.text)


@pytest.mark.parametrize("temperature", [0.5, 1])
def test_sampling_follows_the_tempered_distribution(temperature):
    def predict(*_):
        result = np.full(300, 1e-30)
        result[[64, 65]] = 0.75, 0.25
        return result

    firsts = [
        readout.complete(predict, readout.Continuation(GPT2, encode("")), 1, temperature, seed).text
        for seed in range(1500)
    ]
    odds = 3 ** (1 / temperature)
    assert firsts.count("a") / 1500 == pytest.approx(odds / (odds + 1), abs=0.035)
