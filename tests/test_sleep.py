"""Learnt groups, fading and thinning."""

import itertools

import numpy as np
import pytest
from gpt2 import END_OF_TEXT, GPT2, encode
from reference import sparse as reference
from vocabularies import Shuffled

from zoey.sparse import Layout, SparseMap, cell, merging, schedule, sleep
from zoey.sparse.pairs import pairs_of
from zoey.sparse.schedule import Lesson, Sleep
from zoey.sparse.unigram import count_of, group_of
from zoey.text.history import History


def new_map(budget, tokenizer=GPT2):
    return SparseMap(Layout.within(budget, tokenizer.size), tokenizer)


def pairs(sparse):
    lasts, tokens, counts = (column.tolist() for column in pairs_of(sparse.tables))
    counts = [cell.expanded(count, sparse.layout.exact_bits) for count in counts]
    return dict(zip(zip(lasts, tokens, strict=True), counts, strict=True))


@pytest.mark.parametrize("budget", [230_000, 1 << 20, 4 << 20, 40 << 20, 150 << 20])
def test_pairs_are_read_back_from_their_cells(budget):
    sparse, tokens = new_map(budget), np.random.default_rng(0).integers(0, 50257, 1000, np.uint32)
    sparse.learn(tokens, 0, Lesson())
    assert pairs(sparse) == dict.fromkeys(itertools.pairwise([END_OF_TEXT, *tokens.tolist()]), 1)


@pytest.mark.parametrize("size", [65_535, 65_536, 150_000, 262_144, 262_145])
def test_no_id_wraps(size):
    sparse, random = new_map(8 << 20, tokenizer := Shuffled(size)), np.random.default_rng(0)
    tokens = np.append(random.permutation(size)[:1000], np.arange(size - 4, size)).astype(np.uint32)
    sparse.learn(tokens, 0, Lesson())
    expected = dict.fromkeys(itertools.pairwise([tokenizer.end, *tokens.tolist()]), 1)
    assert pairs(sparse) == expected
    sparse.age(0, 1 << 15, 0)
    assert pairs(sparse) == expected


def test_with_more_tokens_than_codes_the_commonest_keep_theirs():
    sparse, random = new_map(8 << 20, Shuffled(150_000)), np.random.default_rng(0)
    common = np.arange(149_000, 150_000, dtype=np.uint32)
    for start in range(0, 400_000, 4000):  # every token is met, and the common ones only once the codes have run out
        stream = random.integers(0, 150_000, 4000, np.uint32)
        stream[: 1000 * (start > 200_000)] = random.permutation(common)[: 1000 * (start > 200_000)]
        sparse.learn(stream, 0, Lesson(start))
        sparse.age(start, start + 4000, start)
    assert sparse.has_code()[common].all()
    assert 50_000 < sparse.has_code().sum() <= 65_535
    assert sparse.has_code()[[token for _, token in pairs(sparse)]].all()
    copy = SparseMap(sparse.layout, sparse.tokenizer, sparse.arrays())
    for each in (copy, merging.merge([sparse, copy], np.ones(2), np.ones(2))):
        assert each.distribution(History.of(stream)).sum() == pytest.approx(1, abs=1e-5)
        assert each.has_code()[common].all()
    np.testing.assert_array_equal(copy.probabilities(stream, 0), sparse.probabilities(stream, 0))


def test_a_sleep_moves_tokens_and_keeps_what_followed_each_context(english):
    tokens, sparse = encode("".join(english))[:30_000], new_map(8 << 20)
    sparse.learn(tokens, 0, Lesson())
    before, held = reference.Map(sparse), pairs(sparse)
    sparse.age(0, 1 << 15, 0)
    after = reference.Map(sparse)
    assert (before.group != after.group).sum() > 100
    assert pairs(sparse).items() <= held.items()
    assert len(pairs(sparse)) > 0.98 * len(held)  # a full line has no room for all that move into it
    np.testing.assert_array_equal(before.level, after.level)
    histories = [tokens[end - 4 : end].tolist() for end in range(4, 400)]
    same = [after.followers(reference.K3, each) == before.followers(reference.K3, each) != {} for each in histories]
    assert np.mean(same) > 0.85  # a pair that moves may take another cell's place
    for (last, token), count in list(pairs(sparse).items())[::20]:
        assert after.followers(reference.K1, [last], after.group[token])[token] == count


def test_groups_find_the_classes_of_a_language_that_spelling_hides():
    random, sparse = np.random.default_rng(0), new_map(1 << 20)
    classes = random.permutation(np.arange(3000, 3600)).reshape(6, 100).astype(np.uint32)
    stream = classes[np.arange(4096 * 60) % 6, random.integers(0, 100, 4096 * 60)]
    for start in range(0, len(stream), 4096):
        sparse.learn(stream[start : start + 4096], 0, Lesson(start))
        sparse.age(start, start + 4096, start)
    groups = [set(each) for each in group_of(sparse.unigram.entries)[classes].tolist()]
    assert all(first.isdisjoint(second) for first, second in itertools.combinations(groups, 2))


def test_fading_takes_its_share_of_every_count(trained):
    sparse = trained._state.sparse
    copy = SparseMap(sparse.layout, GPT2, {name: array.copy() for name, array in sparse.arrays().items()})
    copy._adopt(sleep.sleep(copy.tables, copy.priors, Sleep(True, 0.5), copy.placed, 0))
    before, after = pairs(sparse), pairs(copy)
    strong = [pair for pair in after if before[pair] > 3]
    assert sum(map(after.get, strong)) == pytest.approx(sum(map(before.get, strong)) / 2, rel=0.03)
    assert min(after.values()) == 1
    assert count_of(copy.unigram.entries).sum() == pytest.approx(count_of(sparse.unigram.entries).sum() / 2, rel=0.03)
    assert copy.distribution(History.of(encode("The value of"))).sum() == pytest.approx(1, abs=1e-5)


def test_with_a_half_life_sleeps_come_to_keep_a_pace_at_which_counts_halve():
    layout, step = Layout.within(600_000, 50257, half_life := 10**6), 4096
    due = {seen: plan.kept for seen in range(0, 10**7, step) if (plan := schedule.sleep(layout, seen, seen + step))}
    assert {kept for seen, kept in due.items() if seen < half_life - step} == {1}
    late = [seen for seen in due if seen > half_life]
    assert np.diff(late) == pytest.approx(half_life / 4, abs=step)
    assert np.prod([due[seen] for seen in late[:4]]) == pytest.approx(0.5)
    assert sum(bool(schedule.sleep(layout, seen, seen + 1000)) for seen in range(10**18, 10**18 + 10**6, 1000)) == 4


def test_without_one_every_token_ends_with_the_same_weight():
    layout, step, weights = Layout.within(600_000, 50257), 1 << 14, np.zeros(0)
    for seen in range(0, 10**8, step):
        weights = np.append(weights, 0.5 ** schedule.thinning(layout, seen))
        weights *= plan.kept if (plan := schedule.sleep(layout, seen, seen + step)) else 1
    assert set(weights) == {1 / 16}


def test_thinning_counts_its_share_of_the_tokens():
    sparse, tokens = new_map(8 << 20), np.random.default_rng(0).integers(0, 50257, 8000, np.uint32)
    sparse.learn(tokens, 0, Lesson(thinning=3))
    assert len(pairs(sparse)) == pytest.approx(1000, rel=0.1)


def test_once_the_groups_are_settled_only_new_tokens_move(trained):
    sparse = trained._state.sparse
    copy = SparseMap(sparse.layout, GPT2, {name: array.copy() for name, array in sparse.arrays().items()})
    stream = encode("".join(f"the {name} is returned. " for name in ["Zebra", "walrus", "Paris", "quickly"] * 500))
    for start in range(0, len(stream), 64):
        copy.learn(stream[start : start + 64], 0, Lesson(start))
    before, placed = group_of(copy.unigram.entries), copy.placed.copy()
    copy._adopt(sleep.sleep(copy.tables, copy.priors, Sleep(False, 1), copy.placed, 0))
    moved = group_of(copy.unigram.entries) != before
    assert (moved.any(), (moved & placed).any(), placed.sum() > 1000) == (True, False, True)
