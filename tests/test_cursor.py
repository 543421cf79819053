"""Reading token by token, in any order of steps, gives what a batch gives."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpt2 import END_OF_TEXT, encode
from hypothesis import given
from hypothesis import strategies as st

import zoey
from zoey.sparse import probe


@pytest.fixture(scope="module")
def ids(english):
    return encode("".join(english))[:14_000]


def in_a_batch(model, context, token):
    tokens = np.append(context.tokens, np.uint32(token))
    return model._state.sparse.probabilities(tokens, len(tokens) - 1, context.probe)[0]


@pytest.mark.parametrize("with_probe", [True, False])
def test_a_walk_equals_a_batch(trained, ids, with_probe):
    context, found = trained.context(probe=with_probe), []
    for token in ids:
        found.append(context.probability(token))
        context = context.step(token)
    np.testing.assert_array_equal(np.float32(found), trained._state.sparse.probabilities(ids, 0, with_probe))
    np.testing.assert_array_equal(context.tokens, ids[-4096:])


moves = st.tuples(st.integers(0, 30), st.integers(0, 600), st.sampled_from([1, 1, 2, 40, 300, 2500]), st.booleans())


@given(start=st.sampled_from([0, 150, 4000, 4096]), moves=st.lists(moves, min_size=1, max_size=12))
def test_branching_and_going_back_change_nothing(trained, ids, start, moves):
    contexts = [trained.context(ids[:start])]
    for parent, first, count, repetitive in moves:
        more = np.resize(ids[first : first + (3 if repetitive else count)], count)
        contexts.append(contexts[parent % len(contexts)].step(more))
        for context in (contexts[-1], contexts[first % len(contexts)]):
            for token in (int(ids[first]), 11):
                assert context.probability(token) == in_a_batch(trained, context, token)
            assert context.distribution()[11] == pytest.approx(context.probability(11), rel=1e-5)


def test_a_step_counts_one_token_and_far_branches_get_cursors_of_their_own(trained, ids):
    def cursor_of(context):
        context.probability(11)
        return trained._state.sparse._idle[context._history.reader][0].fields

    root = trained.context(ids[:4000])
    cursor = cursor_of(root)
    cursor.earlier[1] = -7  # which counting anew would mend
    assert cursor_of(root.step(5)) is cursor_of(root.step(6)) is cursor
    assert cursor.earlier[1] == -7
    one, other = root.step(ids[:100]), root.step(ids[100:200])
    assert cursor_of(one) is not cursor_of(other)


def test_the_probes_table_has_room_for_the_worst_text(trained):
    for kinds in (60, 200, 2000):
        noise = np.random.default_rng(0).integers(0, kinds, 2 * probe.CAPACITY, np.uint32)
        assert trained._state.sparse.probabilities(noise, 0).min() > 0


def test_a_context_follows_its_model_as_it_learns_and_sleeps(english, ids):
    model = zoey.Organism("1MiB")
    context = model.context(ids[:500])
    for texts in (english[:2], english[2:]):
        before = context.probability(11)
        model.train(texts)
        assert before != context.probability(11) == in_a_batch(model, context, 11)
        expected = np.argsort(-model.distribution("The value of the"), kind="stable")[:64]
        assert [each.id for each in model.predict("The value of the", 64)] == expected.tolist()


def test_threads_share_contexts(trained, ids):
    root = trained.context(ids[:300])

    def walk(start):
        context, total = root, 0
        for token in ids[start : start + 300].tolist():
            total, context = total + context.probability(token), context.step(token)
        return total

    with ThreadPoolExecutor(8) as pool:
        assert [*pool.map(walk, range(40))] == [*map(walk, range(40))]


def test_contexts_that_must_predict_alike_are_equal(trained):
    one, other = (trained.context(start + " the value of" * 44, probe=False) for start in ("Take", "So we see that"))
    assert one == other
    assert len({one, other, one.step(5), other.step(5)}) == 2
    np.testing.assert_array_equal(one.distribution(), other.distribution())
    assert one != trained.context(" the value of" * 43, probe=False)
    assert trained.context("value of the", probe=False) != trained.context([0, *encode("value of the")], probe=False)
    assert one.step(END_OF_TEXT) == trained.context(probe=False) != trained.context()
    assert trained.context("Take the value of the") != trained.context("So we see that the value of the")
    assert trained.context("Take") == trained.context().step(encode("Take"))
    assert one != zoey.Organism("256KiB").context("Take" + " the value of" * 44, probe=False)


def test_a_context_can_be_copied_and_refuses_what_is_no_id(trained):
    context = trained.context("The value of")
    assert copy.deepcopy(context) is context
    assert pickle.loads(pickle.dumps(context)).probability(262) == context.probability(262)
    for bad in (-1, 50257, 1 << 32, True, 1.0, np.int64(-5)):
        for call in (context.step, context.probability):
            with pytest.raises(zoey.InputError):
                call(bad)
