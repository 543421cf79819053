"""Quality on the benchmark corpora."""

import numpy as np
import pytest
from test_readout import assert_completes_every_prompt

import zoey
from zoey.text.sources import read_chunks

TOKENS = {"wikitext2": (2_448_982, 258_719), "chat": (2_577_727, 335_887), "books": (6_195_138, 262_608)}
# Perplexities of the scalar prototype that the design was drawn from, at 1, 4 and 16 MiB.
PROTOTYPE = {"wikitext2": (76.9, 67.0, 61.3), "chat": (94.9, 74.9, 64.6), "books": (150.3, 121.5, 105.9)}


@pytest.mark.parametrize("corpus", TOKENS)
def test_perplexity_is_within_3_percent_of_the_prototype(data, corpus):
    folder = data / "corpora" / corpus
    ids = np.concatenate([chunk.tokens for chunk in read_chunks(folder / "train.jsonl.xz", 2)])
    for size, expected in zip(("1MiB", "4MiB", "16MiB"), PROTOTYPE[corpus], strict=True):
        model = zoey.Organism(size)
        learnt, result = model.train([ids]), model.eval(folder / "valid.jsonl.xz")
        assert (learnt.tokens, result.tokens) == TOKENS[corpus]
        assert result.perplexity < 1.03 * expected
        if size == "4MiB":
            assert_completes_every_prompt(model)
