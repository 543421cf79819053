"""Quality on the benchmark corpora."""

import numpy as np
import pytest
from gpt2 import GPT2
from test_readout import assert_completes_every_prompt

import zoey
from zoey.resuming.sources import read_chunks

TOKENS = {"wikitext2": (2_448_982, 258_719), "chat": (2_577_727, 335_887), "books": (6_195_138, 262_608)}
# Perplexities of 0.1.0 at 1, 4 and 16 MiB, and KenLM's best at 4 MiB.
FIRST_RELEASE = {"wikitext2": (67.6, 58.7, 54.3), "chat": (82.4, 64.1, 56.4), "books": (130.3, 105.1, 93.3)}
KENLM = {"wikitext2": 108.1, "chat": 173.3, "books": 141.5}


def ids_of(data, corpus):
    return np.concatenate(
        [chunk.tokens for chunk in read_chunks(data / "corpora" / corpus / "train.jsonl.xz", GPT2, 2)]
    )


@pytest.mark.parametrize("corpus", TOKENS)
def test_perplexity_holds_beside_the_first_releases_and_is_without_the_probe_5_percent_below_kenlms(data, corpus):
    ids, valid = ids_of(data, corpus), data / "corpora" / corpus / "valid.jsonl.xz"
    for size, expected in zip(("1MiB", "4MiB", "16MiB"), FIRST_RELEASE[corpus], strict=True):
        model = zoey.Organism(size)
        learnt, result = model.train([ids]), model.eval(valid)
        assert (learnt.tokens, result.tokens) == TOKENS[corpus]
        assert result.perplexity < expected * (1.02 if size == "1MiB" else 0.98)
        if size == "4MiB":
            assert model.eval(valid, probe=False).perplexity < 0.95 * KENLM[corpus]
            assert_completes_every_prompt(model)


def test_with_a_half_life_an_old_diet_does_not_lock_the_map(data):
    chat, fresh, old = ids_of(data, "chat"), zoey.Organism("1MiB"), zoey.Organism("1MiB", half_life="2M")
    fresh.train([chat])
    old.train([*[ids_of(data, "books")] * 10, chat], swarm_every=4096)
    valid = data / "corpora/chat/valid.jsonl.xz"
    assert old.eval(valid).perplexity < 1.4 * fresh.eval(valid).perplexity


def test_the_first_of_three_sources_is_not_forgotten(data):
    texts = [part for corpus in TOKENS for part in np.array_split(ids_of(data, corpus), 300)]
    in_order, shuffled = zoey.Organism("1MiB"), zoey.Organism("1MiB")
    in_order.train(texts)
    shuffled.train([texts[each] for each in np.random.default_rng(0).permutation(len(texts))])
    valid = data / "corpora/wikitext2/valid.jsonl.xz"
    assert in_order.eval(valid, probe=False).perplexity < 1.25 * shuffled.eval(valid, probe=False).perplexity


def test_a_teachers_alternatives_are_worth_a_fifth_of_the_perplexity(data):
    files, taught, alone = zoey.Files(data / "corpora/taught/train.jsonl.xz"), zoey.Organism(), zoey.Organism()
    taught.train(files)
    alone.train("".join(each.parts) for each in files.all_documents())
    valid = data / "corpora/taught/valid.jsonl.xz"
    assert taught.eval(valid, probe=False).perplexity < 0.8 * alone.eval(valid, probe=False).perplexity
