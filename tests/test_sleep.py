"""Learnt groups, and fading."""

import itertools

import numpy as np
import pytest
from reference import sparse as reference

from zoey.memory.sparse import Layout, SparseMap, sleep
from zoey.memory.sparse.pairs import pairs_of
from zoey.memory.sparse.unigram import count_of, group_of
from zoey.text.tokenizer import END_OF_TEXT, encode


def pairs(sparse):
    lasts, tokens, counts = (column.tolist() for column in pairs_of(sparse.cells, sparse.heads, sparse.unigram))
    return dict(zip(zip(lasts, tokens, strict=True), counts, strict=True))


@pytest.mark.parametrize("budget", [200_000, 1 << 20, 4 << 20, 40 << 20, 150 << 20])
def test_pairs_are_read_back_from_their_cells(budget):
    sparse, tokens = SparseMap(Layout.within(budget)), np.random.default_rng(0).integers(0, 50257, 1000, np.uint16)
    sparse.learn(tokens, 0, 0)
    assert pairs(sparse) == dict.fromkeys(itertools.pairwise([END_OF_TEXT, *tokens.tolist()]), 1)


def test_a_sleep_moves_tokens_and_keeps_what_followed_each_context(english):
    tokens, sparse = encode("".join(english))[:30_000], SparseMap(Layout.within(8 << 20))
    sparse.learn(tokens, 0, 0)
    before, held = reference.Map(sparse.layout, sparse.arrays()), pairs(sparse)
    sparse.age(0, 1 << 15, 0)
    after = reference.Map(sparse.layout, sparse.arrays())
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
    random, sparse = np.random.default_rng(0), SparseMap(Layout.within(1 << 20))
    classes = random.permutation(np.arange(3000, 3600)).reshape(6, 100).astype(np.uint16)
    stream = classes[np.arange(4096 * 60) % 6, random.integers(0, 100, 4096 * 60)]
    for start in range(0, len(stream), 4096):
        sparse.learn(stream[start : start + 4096], 0, start)
        sparse.age(start, start + 4096, start)
    groups = [set(each) for each in group_of(sparse.unigram.entries)[classes].tolist()]
    assert all(first.isdisjoint(second) for first, second in itertools.combinations(groups, 2))


def test_fading_takes_its_share_of_every_count(trained):
    sparse = trained._state.sparse
    copy = SparseMap(sparse.layout, {name: array.copy() for name, array in sparse.arrays().items()})
    copy.unigram = sleep.sleep(copy.cells, copy.heads, copy.unigram, 0.5, 0)
    before, after = pairs(sparse), pairs(copy)
    strong = [pair for pair in after if before[pair] > 3]
    assert sum(map(after.get, strong)) == pytest.approx(sum(map(before.get, strong)) / 2, rel=0.03)
    assert min(after.values()) == 1
    assert count_of(copy.unigram.entries).sum() == pytest.approx(count_of(sparse.unigram.entries).sum() / 2, rel=0.03)
    assert copy.distribution(encode("The value of")).sum() == pytest.approx(1, abs=1e-5)


def test_sleeps_grow_rarer_and_then_keep_a_pace_at_which_counts_halve():
    cells, step = 100_000, 4096
    due = {seen: kept for seen in range(0, 10**7, step) if (kept := sleep.due(cells, seen, seen + step))}
    assert {kept for seen, kept in due.items() if seen < 12 * cells - step} == {1}
    late = [seen for seen in due if seen > 12 * cells]
    assert np.diff(late) == pytest.approx(3 * cells, abs=step)
    assert np.prod([due[seen] for seen in late[:4]]) == pytest.approx(0.5)
    assert sum(bool(sleep.due(cells, seen, seen + step)) for seen in range(10**18, 10**18 + 30 * cells, step)) == 10
