import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import sparse as reference

import zoey
from zoey.memory.sparse import Layout, SparseMap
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


@given(history=histories, probe=st.booleans())
def test_the_distribution_sums_to_one_and_equals_the_reference(model, long_text, history, probe):
    if isinstance(history, tuple):
        history = long_text[history[0] : sum(history)].tolist()
    sparse = model._state.sparse
    expected = reference.distribution(sparse.layout, sparse.arrays(), history, probe)
    actual = sparse.distribution(np.array(history, np.uint16), probe)
    assert actual.shape == (VOCABULARY,)
    assert actual.min() > 0
    assert actual.sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(actual, expected, rtol=1e-3)
    for token in {int(expected.argmax()), *history[-3:], 0, 40000, END_OF_TEXT}:
        charged = sparse.probabilities(np.array([*history, token], np.uint16), 0, probe)[-1]
        assert charged == pytest.approx(expected[token], rel=1e-3)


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


def test_writing_equals_the_reference(long_text):
    layout = Layout((3, 5, 7, 4, 2, 2), (64, 32, 16, 16, 32, 16))
    tokens = np.concatenate([long_text[:1500], [END_OF_TEXT] * 2, [13] * 200, long_text[:700]]).astype(np.uint16)
    sparse, cells, unigram = SparseMap(layout), [0] * layout.cells, np.zeros(VOCABULARY, int)
    sparse.unigram[262] = unigram[262] = 65530
    sparse.learn(tokens[:1001], 0, 77)
    sparse.learn(tokens, 1001, 77 + 1001)
    reference.write(layout, cells, unigram, tokens.tolist(), 77)
    assert unigram[262] < 40000
    assert sparse.cells.tolist() == cells
    np.testing.assert_array_equal(sparse.unigram, unigram)


def test_probabilities_sum_to_one_after_the_unigram_is_halved():
    layout = Layout.within(200_000)
    arrays = SparseMap(layout).arrays()
    arrays["unigram"][:2000] = 65534
    sparse = SparseMap(layout, arrays)
    sparse.learn(np.arange(5, dtype=np.uint16), 0, 0)
    assert sparse.unigram.max() < 40000
    assert sparse.distribution(np.array([3], np.uint16)).sum() == pytest.approx(1, abs=1e-5)


def test_the_mixer_follows_its_gradient(trained, long_text):
    layout, arrays = trained._state.sparse.layout, trained._state.sparse.arrays()
    history, token = long_text[:200].tolist(), long_text[200]
    expected = arrays["mixer"].reshape(15, 129, 16) / 2048
    for probe in (True, False):
        estimates, states = reference.inputs(layout, arrays, history, probe)
        trust = reference.trust(expected, states)
        expected[np.arange(15), states, :15] += 0.5 * trust * (estimates[:, token] / (trust @ estimates[:, token]) - 1)
    copy = SparseMap(layout, {name: array.copy() for name, array in arrays.items()})
    copy.learn(long_text[:201], 200, 0, rate=0.5)
    assert np.abs(copy.arrays()["mixer"] - arrays["mixer"]).max() > 20
    np.testing.assert_allclose(copy.arrays()["mixer"] / 2048, expected.ravel(), atol=1 / 2048)


def test_word_order_matters():
    model = zoey.Organism("1MiB")
    model.train(["so dog bites man", "so bites dog back"] * 50)
    assert [model.predict(text, 1)[0].token for text in ("so dog bites", "so bites dog")] == [" man", " back"]


def test_groups_fit_their_bits_and_follow_spelling():
    group = lexicon().group
    assert group.max() < GROUPS
    walking, talking, table, the = (group[encode(word)[0]] for word in (" walking", " sitting", " table", " the"))
    assert walking == talking != table
    assert (group == the).sum() == 1
