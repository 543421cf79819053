import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import sparse as reference

import zoey
from zoey.memory.sparse import SparseMap
from zoey.memory.sparse.lexicon import GROUPS, lexicon
from zoey.text.tokenizer import END_OF_TEXT, VOCABULARY, encode


@pytest.fixture(scope="module", params=["untrained", "trained", "large"])
def model(request, trained, english):
    if request.param == "trained":
        return trained
    model = zoey.Organism("16MiB" if request.param == "large" else "256KiB")
    if request.param == "large":
        model.train(english[5:])
    return model


@pytest.fixture(scope="module")
def long_text(english):
    return encode("".join(english[:12]))


histories = st.one_of(
    st.tuples(st.integers(0, 2000), st.one_of(st.integers(0, 8), st.integers(0, 300), st.integers(4000, 5000))),
    st.lists(st.integers(0, END_OF_TEXT - 1), max_size=10),
    st.lists(st.sampled_from([11, 13, 262]), max_size=300),
)


@settings(max_examples=25)
@given(history=histories, probe=st.booleans())
def test_the_distribution_sums_to_one_and_equals_the_reference(model, long_text, history, probe):
    if isinstance(history, tuple):
        history = long_text[history[0] : sum(history)].tolist()
    sparse = model._state.sparse
    expected = reference.Map(sparse.layout, sparse.arrays()).distribution(history, probe)
    actual = sparse.distribution(np.array(history, np.uint16), probe)
    assert actual.shape == (VOCABULARY,)
    assert actual.min() > 0
    assert actual.sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(actual, expected, rtol=1e-3)
    for token in {int(expected.argmax()), *history[-3:], 0, 40000, END_OF_TEXT}:
        charged = sparse.probabilities(np.array([*history, token], np.uint16), 0, probe)[-1]
        assert charged == pytest.approx(expected[token], rel=1e-3)


@given(history=histories, top=st.sampled_from([1, 5, 64]))
def test_the_likeliest_tokens_are_the_top_of_the_distribution(model, long_text, history, top):
    if isinstance(history, tuple):
        history = long_text[history[0] : sum(history)]
    sparse, history = model._state.sparse, np.array(history, np.uint16)
    distribution = sparse.distribution(history)
    ids = np.argsort(-distribution, kind="stable")[:top]
    np.testing.assert_array_equal(sparse.likeliest(history, top).T, [ids, distribution[ids]])


def test_eval_charges_what_predict_says(model):
    words = ["The", " class", " of", " the", " class", " of", " the", " horse", "."]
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


def test_history_gives_the_same_scores_as_the_whole_document(trained, long_text):
    sparse = trained._state.sparse
    whole = sparse.probabilities(long_text[:7000], 0)
    np.testing.assert_array_equal(sparse.probabilities(long_text[5000 - 4096 : 7000], 4096), whole[5000:])


def test_writing_equals_the_reference(trained, long_text):
    sparse = trained._state.sparse
    arrays = {name: array.copy() for name, array in sparse.arrays().items()}
    arrays["cells"][np.random.default_rng(0).random(sparse.layout.cells) < 0.02] = 0
    arrays["unigram"][[40000, 40001]] |= np.uint16([1023, 500])
    arrays["cells"][sparse.layout.token_cells :: 3] |= (
        arrays["cells"][sparse.layout.token_cells :: 3] > 0
    ) * np.uint32(0xFF0)
    arrays["cells"][sparse.layout.token_cells :: 3] &= ~np.uint32(2)
    rare = np.column_stack([np.arange(30000, 30100), np.full(100, 40000), np.arange(31000, 31100), np.full(100, 40001)])
    tokens = np.concatenate([long_text[:1500], [END_OF_TEXT] * 2, [13] * 200, long_text[:700], rare.ravel()])
    expected, copy = reference.Map(sparse.layout, arrays), SparseMap(sparse.layout, arrays)
    copy.learn(tokens.astype(np.uint16), 0, 77)
    expected.write(tokens.tolist(), 77)
    np.testing.assert_array_equal(copy.cells, expected.cells)
    np.testing.assert_array_equal(copy.arrays()["unigram"], expected.group * 1024 + expected.level)
    assert copy.distribution(long_text[:3]).sum() == pytest.approx(1, abs=1e-5)


def test_the_mixers_follow_their_gradient(trained, long_text):
    layout, arrays = trained._state.sparse.layout, trained._state.sparse.arrays()
    expected = reference.Map(layout, arrays)
    expected.train_mixers(long_text[:200].tolist(), long_text[200], 0.5)
    copy = SparseMap(layout, {name: array.copy() for name, array in arrays.items()})
    copy.learn(long_text[:201], 200, 0, rate=0.5)()
    assert np.abs(copy.arrays()["mixer"] - arrays["mixer"]).max() > 20
    np.testing.assert_allclose(copy.arrays()["mixer"] / 2048, np.concatenate(expected.weights).ravel(), atol=1 / 2048)


def test_a_short_text_is_counted_exactly():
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
    group = lexicon().group
    assert set(group) == set(range(GROUPS))
    walking, talking, table, the = (group[encode(word)[0]] for word in (" walking", " sitting", " table", " the"))
    assert walking == talking != table
    assert (group == the).sum() == 1
