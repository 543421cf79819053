"""The sparse map's swarm: its programs against a reference, how it learns, and how it evolves."""

import json

import numpy as np
import pytest
from conftest import run
from gpt2 import END_OF_TEXT, GPT2, encode
from hypothesis import given
from hypothesis import strategies as st
from reference import sparse as reference
from reference.swarm import Swarm

import zoey
from zoey.sparse.swarm import agents, keys, programs
from zoey.sparse.unigram import entries_for
from zoey.text.soft import NONE, Soft

CODE = encode('f(a[i], "é") {\n\tif (x == 12) { g(«y»); }}\n# Done. 好。 ((((((((z)))\n\n').tolist()
PLAIN = encode(" the value").tolist()


@given(
    st.lists(
        st.tuples(st.integers(1, len(programs._TERMS) - 1), st.sampled_from(programs._SECONDS)),
        min_size=16,
        max_size=16,
    ),
    st.lists(st.sampled_from([*([each] for each in CODE), CODE, PLAIN * 31, PLAIN * 63, [END_OF_TEXT]]), max_size=25),
)
def test_any_program_finds_the_references_row(trained, chosen, parts):
    sparse, chosen = trained._state.sparse, np.array(chosen, np.uint16)
    tokens, plain = np.array([token for part in parts for token in part], np.uint32), reference.Map(sparse)
    expected = Swarm([*map(programs.text_of, chosen)], sparse.swarm.rows, GPT2, plain.group, plain.level)
    first, found = len(tokens) // 2, np.empty((keys.RUN, 16), np.uint16)
    count = min((len(tokens) - first) // 3 + 1, 300)
    keys.find_keys(
        sparse.swarm.flock,
        programs.compiled(chosen),
        tokens,
        entries_for(sparse.unigram, tokens),
        first,
        count,
        3,
        found,
    )
    for number in {0, count // 2, count - 1}:
        history = tokens[: first + 3 * number].tolist()
        start = max([0, *(place + 1 for place, token in enumerate(history) if token == END_OF_TEXT)])
        assert found[number].tolist() == [*expected.keys(history[start:])]


@pytest.mark.parametrize("soft", [NONE, Soft.of({2: [(7, 0.5), (9, 0.25)]})], ids=["hard", "soft"])
@pytest.mark.parametrize("level", [0, 6])
def test_on_average_a_row_moves_by_the_delta_rule(soft, level):
    sparse, tokens = zoey.Organism("16MiB")._state.sparse, encode("It is red")
    swarm, entries, moves = sparse.swarm, entries_for(sparse.unigram, tokens), []
    rows = [*reference.Map(sparse).swarm.keys(tokens[:2].tolist())]
    for clock in range(300):
        swarm.rows[rows] = level
        swarm.learn(tokens, entries, 2, 1, clock, soft)
        moves.append((swarm.rows[rows] >> 4).mean(axis=0) / 256)
    wanted = np.bincount(soft.tokens, soft.probabilities, 64) if soft is not NONE else np.eye(64)[entries[2] >> 10]
    np.testing.assert_allclose(np.mean(moves, 0), 0.4 * (wanted - wanted.sum() / 64) / 2**level, atol=1.5e-4, rtol=0.02)


def test_it_knows_which_bracket_is_open_beyond_the_reach_of_any_head():
    random, words = np.random.default_rng(0), [" red", " tea", " cat", " old", " sea", " dry", " sky", " fog"]
    texts = [
        "".join(
            f"{pair[0]}{''.join(random.choice(words, 9))}{pair[1]} and"
            for pair in random.choice([(" (", ". )"), (" [", ", ]")], 20)
        )
        for _ in range(1500)
    ]
    (model := zoey.Organism("1MiB")).train(texts)
    inside, (round_one, square_one) = "".join(words) + " red", [*encode("."), *encode(",")]
    for opener, right, wrong in ((" (", round_one, square_one), (" [", square_one, round_one)):
        context = model.context(f" and{opener}{inside}", probe=False)
        assert context.probability(right) > 5 * context.probability(wrong)
    assert max(model.info().swarm, key=lambda each: each.worth).program in (
        "open bracket",
        "word of last rare",
        "keyword of last mark",
    )


def table(rows):
    """Each line's last column repeats its first, past digits that say nothing."""
    random = np.random.default_rng(0)
    kinds, numbers = (
        random.choice([" the", " of", " and", " to", " in", " is", " was", " for"], rows),
        random.integers(10, 99, (rows, 4)),
    )
    lines = [f"a,{kind}{''.join(f' {n}' for n in row)} ={kind}\n" for kind, row in zip(kinds, numbers, strict=True)]
    return ["".join(lines[first : first + 100]) for first in range(0, rows, 100)]


def test_evolution_finds_a_tables_column_and_leaves_prose_to_the_founders(trained, monkeypatch):
    founders, texts = [*map(programs.text_of, programs.FOUNDERS)], table(50_000)
    assert [each.program for each in trained.info().swarm] == founders
    evolved, frozen = zoey.Organism("1MiB"), zoey.Organism("1MiB")
    evolved.train(texts[10:])
    monkeypatch.setattr(agents.Swarm, "try_candidates", lambda *_: None)
    frozen.train(texts[10:])
    assert any("comma" in each.program for each in evolved.info().swarm)
    assert evolved.eval(texts[:10], probe=False).perplexity < 0.97 * frozen.eval(texts[:10], probe=False).perplexity


def test_every_mutant_is_a_program():
    random, program = np.random.default_rng(0), programs.FOUNDERS[11]
    for _ in range(500):
        program = programs.mutated(program, random)
        assert programs.parsed(programs.text_of(program)) == program.tolist()
        programs.compiled(np.tile(program, (16, 1)))


def test_info_and_explain_show_the_programs(model_file):
    swarm = json.loads(run("info", model_file, "--json").stdout)["swarm"]
    assert (len(swarm), max(swarm, key=lambda each: each["worth"])["program"] in run("info", model_file).stdout) == (
        16,
        True,
    )
    tokens = json.loads(run("explain", model_file, "The zebra is returned by each horse.", "--json").stdout)
    helped = [each for each in tokens if each["swarm"]]
    assert helped and all(0 < sum(each["swarm"].values()) < each["heads"]["swarm"] + 1e-5 for each in helped)
    assert {name for each in helped for name in each["swarm"]} <= {each["program"] for each in swarm}
