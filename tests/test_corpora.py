"""Quality on the benchmark corpora."""

import numpy as np
import pytest
from gpt2 import GPT2
from test_readout import assert_completes_every_prompt

import zoey
from zoey.resuming.sources import read_chunks

TOKENS = {"wikitext2": (2_448_982, 258_719), "chat": (2_577_727, 335_887), "books": (6_195_138, 262_608)}
# Perplexities of the scalar prototype that the design was drawn from, at 1, 4 and 16 MiB, and KenLM's best at 4 MiB.
PROTOTYPE = {"wikitext2": (76.9, 67.0, 61.3), "chat": (94.9, 74.9, 64.6), "books": (150.3, 121.5, 105.9)}
KENLM = {"wikitext2": 108.1, "chat": 173.3, "books": 141.5}


def ids_of(data, corpus):
    return np.concatenate(
        [chunk.tokens for chunk in read_chunks(data / "corpora" / corpus / "train.jsonl.xz", GPT2, 2)]
    )


@pytest.mark.parametrize("corpus", TOKENS)
def test_perplexity_is_10_percent_below_the_prototype_and_needs_no_probe_to_match_kenlm(data, corpus):
    ids, valid = ids_of(data, corpus), data / "corpora" / corpus / "valid.jsonl.xz"
    for size, expected in zip(("1MiB", "4MiB", "16MiB"), PROTOTYPE[corpus], strict=True):
        model = zoey.Organism(size)
        learnt, result = model.train([ids]), model.eval(valid)
        assert (learnt.tokens, result.tokens) == TOKENS[corpus]
        assert result.perplexity < 0.9 * expected
        if size == "4MiB":
            assert model.eval(valid, probe=False).perplexity < KENLM[corpus]
            assert_completes_every_prompt(model)


def test_an_old_diet_does_not_lock_the_map(data):
    chat, fresh, old = ids_of(data, "chat"), zoey.Organism("1MiB"), zoey.Organism("1MiB")
    fresh.train([chat])
    old.train([*[ids_of(data, "books")] * 10, chat], swarm_every=4096)
    valid = data / "corpora/chat/valid.jsonl.xz"
    assert old.eval(valid).perplexity < 1.4 * fresh.eval(valid).perplexity
