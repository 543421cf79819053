"""The sparse map against its reference: as it is, as format 1 had it, and with more ids than codes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from gpt2 import END_OF_TEXT, GPT2, VOCABULARY, encode
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import sparse as reference
from vocabularies import Shuffled

import zoey
from zoey.sparse import Layout, SparseMap, heads
from zoey.sparse.heads import Head
from zoey.sparse.priors import GROUPS, priors_of
from zoey.sparse.schedule import Lesson
from zoey.text.history import History


def as_in_format_1(size):
    """With six heads, exact counts, a half-life and no swarm."""
    model, old = zoey.Organism(size), zoey.Organism.load(ROOT / "tests/released/0.1.0/model.zoey")._state.sparse.layout
    model._state.sparse = SparseMap(Layout.within(900_000, VOCABULARY, 10**6, old), GPT2)
    return model


@pytest.fixture(scope="module", params=["trained", "format 1", "wide"])
def learnt(request, trained, english):
    if request.param == "trained":
        return trained
    model = zoey.Organism("2MiB", tokenizer=Shuffled(200_000)) if request.param == "wide" else as_in_format_1("1MiB")
    model.train(english[5:])
    return model


@pytest.fixture(scope="module", params=["untrained", "large"])
def other(request, english):
    model = zoey.Organism("16MiB" if request.param == "large" else "256KiB")
    if request.param == "large":
        model.train(english[5:])
    return model


@pytest.fixture(scope="module")
def text(english):
    return "".join(english[:12])


def ids_of(model, text, history):
    """A stretch of the text, or some ids."""
    if isinstance(history, tuple):
        return model.tokenizer.encode(text)[history[0] : sum(history)]
    return [token for token in history if token != model.tokenizer.end]


histories = st.one_of(
    st.tuples(st.integers(0, 2000), st.one_of(st.integers(0, 8), st.integers(0, 300), st.integers(4000, 5000))),
    st.lists(st.integers(0, END_OF_TEXT - 1), max_size=10),
    st.lists(st.sampled_from([11, 13, 262]), max_size=300),
)


def check_distribution(model, history, probe):
    sparse, end = model._state.sparse, model.tokenizer.end
    expected = reference.Map(sparse).distribution(history, probe)
    actual = sparse.distribution(History.of(np.array(history, np.uint32)), probe)
    assert actual.shape == (model.tokenizer.size,)
    assert actual.min() > 0
    assert actual.sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(actual, expected, rtol=1e-3)
    for token in {int(expected.argmax()), *history[-3:], 0, 40000, end}:
        charged = sparse.probabilities(np.array([*history, token], np.uint32), 0, probe)[-1]
        assert charged == pytest.approx(expected[token], rel=1e-3)


@settings(max_examples=20)
@given(history=histories, probe=st.booleans())
def test_the_distribution_sums_to_one_and_equals_the_reference(learnt, text, history, probe):
    check_distribution(learnt, ids_of(learnt, text, history), probe)


@settings(max_examples=20)
@given(history=histories, probe=st.booleans())
def test_so_it_does_when_empty_or_large(other, text, history, probe):
    check_distribution(other, ids_of(other, text, history), probe)


@given(history=histories, top=st.sampled_from([1, 5, 64]))
def test_the_likeliest_tokens_are_the_top_of_the_distribution(learnt, other, text, history, top):
    for model in (learnt, other):
        sparse, ids = model._state.sparse, History.of(np.array(ids_of(model, text, history), np.uint32))
        distribution = sparse.distribution(ids)
        best = np.argsort(-distribution, kind="stable")[:top]
        found = sparse.likeliest(ids, top)
        np.testing.assert_allclose(found[:, 1], distribution[best], rtol=1e-12)
        np.testing.assert_allclose(found[:, 1], distribution[found[:, 0].astype(int)], rtol=1e-12)
        assert len(set(found[:, 0])) == top


def test_the_head_of_six_tokens_tells_apart_what_four_cannot():
    texts = ["red fish swim in the deep sea", "blue fish swim in the deep lake"] * 200
    usual, loaded = as_in_format_1("1MiB"), zoey.Organism("1MiB")
    usual.train(texts)
    loaded.train(texts)
    (sea,) = encode(" sea")
    for model, least, most in ((usual, 0.3, 0.7), (loaded, 0.8, 1), (zoey.Organism.merge([loaded]), 0.8, 1)):
        assert least < model.context("red fish swim in the deep", probe=False).probability(sea) < most
    assert "k6" in loaded.explain(texts[0], probe=False)[-2].heads


@pytest.mark.parametrize(
    "row",
    [
        Head("late", 3, 6),
        Head("shared", 6, 3),
        Head("unigram", 6, 5),
        Head("swarm", 6, 7),
        Head("g2", 2, 6, counts="group"),
    ],
)
def test_a_table_that_the_kernels_could_not_follow_is_refused(row):
    usual = heads.new_heads(16)
    with pytest.raises(ValueError, match="head"):
        heads.check((*usual[:4], row, *usual[5:]), has_swarm=True)


def test_eval_charges_what_predict_says(trained):
    model, words = trained, ["The", " class", " of", " the", " class", " of", " the", " horse", "."]
    nats = 0
    for place, token in enumerate([*encode("".join(words)), END_OF_TEXT]):
        predictions = model.predict("".join(words[:place]), top=VOCABULARY)
        assert [each.probability for each in predictions] == sorted((p.probability for p in predictions), reverse=True)
        nats -= np.log(next(each.probability for each in predictions if each.id == token))
    result = model.eval(["".join(words)])
    assert (result.documents, result.tokens, result.bytes) == (1, 10, len("".join(words)))
    assert result.perplexity == pytest.approx(np.exp(nats / 10), rel=1e-5)
    assert result.bits_per_byte == pytest.approx(nats / np.log(2) / result.bytes, rel=1e-5)


def test_a_score_depends_on_its_own_document_alone(trained, english):
    documents = [*english[:5], "".join(english[20:40]), "", "a"]
    before = trained.info().digest
    apart = [trained.eval([document]) for document in documents]
    together = trained.eval(documents)
    assert max(each.tokens for each in apart) > 4 * 4096
    assert together.tokens * np.log(together.perplexity) == pytest.approx(
        sum(each.tokens * np.log(each.perplexity) for each in apart), rel=1e-7
    )
    assert trained.info().digest == before


def test_history_gives_the_same_scores_as_the_whole_document(trained, english):
    sparse, ids = trained._state.sparse, encode("".join(english))[:50_000]  # more than a probe holds at once
    whole = sparse.probabilities(ids, 0)
    for start in (5000, 20_000, 45_000):
        part = sparse.probabilities(ids[start - 4096 : start + 2000], 4096)
        np.testing.assert_array_equal(part, whole[start : start + 2000])


def test_writing_equals_the_reference(learnt, text):
    sparse, long_text = learnt._state.sparse, learnt.tokenizer.tokens(text)
    arrays = {name: array.copy() for name, array in sparse.arrays().items()}
    arrays["cells"][np.random.default_rng(0).random(sparse.layout.cells) < 0.02] = 0
    arrays["unigram"][[40000, 40001]] |= np.uint16([1023, 500])
    arrays["cells"][sparse.layout.token_cells :: 3] |= (
        arrays["cells"][sparse.layout.token_cells :: 3] > 0
    ) * np.uint32(0xFF0)
    arrays["cells"][sparse.layout.token_cells :: 3] &= ~np.uint32(2)
    rare = np.column_stack([np.arange(30000, 30100), np.full(100, 40000), np.arange(31000, 31100), np.full(100, 40001)])
    tokens = np.concatenate([long_text[:1500], [learnt.tokenizer.end] * 2, [13] * 200, long_text[:700], rare.ravel()])
    expected, copy = reference.Map(sparse, arrays), SparseMap(sparse.layout, sparse.tokenizer, arrays)
    copy.learn(tokens.astype(np.uint32), 0, Lesson(77, erosion=1 << 17))
    expected.write(tokens.tolist(), 77, 1 << 17)
    np.testing.assert_array_equal(copy.cells, expected.cells)
    np.testing.assert_array_equal(copy.arrays()["unigram"], expected.group * 1024 + expected.level)
    assert copy.distribution(History.of(long_text[:3])).sum() == pytest.approx(1, abs=1e-5)


def test_the_mixers_follow_their_gradient(learnt, text):
    sparse, long_text = learnt._state.sparse, learnt.tokenizer.tokens(text)
    arrays, expected = sparse.arrays(), reference.Map(sparse)
    expected.train_mixers(long_text[:200].tolist(), long_text[200], 0.5)
    copy = SparseMap(sparse.layout, sparse.tokenizer, {name: array.copy() for name, array in arrays.items()})
    copy.learn(long_text[:201], 200, Lesson(0, slice(200, 201), with_probe=True, rate=0.5))()
    assert np.abs(copy.arrays()["mixer"] - arrays["mixer"]).max() > 20
    np.testing.assert_allclose(copy.arrays()["mixer"] / 2048, expected.weights.ravel(), atol=1 / 2048)


def test_a_short_text_is_learnt():
    model = zoey.Organism("1MiB")
    model.train(["It is blue. " + "It is red. " * 3 + "It is green. "])
    assert model.predict("So. It is")[0].token == " red"


def test_a_full_map_learns_what_one_document_insists_on(english):
    model = zoey.Organism("256KiB")
    model.train(english)
    model.train(["The capital of Zorbia is Quuxville.\n" * 200])
    assert model.predict("The capital of Zorbia is")[0].token == " Qu"


def test_word_order_matters():
    model = zoey.Organism("1MiB")
    model.train(["so dog bites man", "so bites dog back"] * 50)
    assert [model.predict(text, 1)[0].token for text in ("so dog bites", "so bites dog")] == [" man", " back"]


def test_the_first_groups_follow_spelling():
    group = priors_of(GPT2).group
    assert set(group) == set(range(GROUPS))
    walking, talking, table, the = (group[encode(word)[0]] for word in (" walking", " sitting", " table", " the"))
    assert walking == talking != table
    assert (group == the).sum() == 1


def test_no_kernel_reads_beyond_a_text(tmp_path):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("fuzz_model.py")
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 1_000_000
