import numpy as np
import pytest
from conftest import digest, error_of, run, write_records
from test_training import train

import zoey
from zoey import Files, Organism


@pytest.fixture
def shards(tmp_path, english):
    write_records(tmp_path / "text.jsonl", english)
    for index in range(3):
        train(tmp_path / f"{index}.zoey", Files(tmp_path / "text.jsonl", shard=(index, 3)))
    return [tmp_path / f"{index}.zoey" for index in range(3)]


def test_merged_shards_are_one_model_that_knows_its_text(tmp_path, shards, english):
    run("merge", *shards, "-o", merged := tmp_path / "merged.zoey")
    run("merge", *shards[::-1], "-o", merged)
    assert digest(merged) == Organism.merge(shards).info().digest
    assert (Organism.load(shards[1]).info().shards, Organism.load(merged).info().shards) == (["1/3"], [])
    assert Organism.load(merged).tokens_seen == Organism("256KiB").train(english).tokens
    assert Organism.load(merged).distribution("The value of").sum() == pytest.approx(1, abs=1e-5)
    assert train(merged, tmp_path / "text.jsonl").tokens == 0
    assert merged.stat().st_size <= 256 << 10


def test_what_is_refused(tmp_path, shards, model_file):
    out, text = ["-o", tmp_path / "merged.zoey"], tmp_path / "text.jsonl"
    assert "missing: 1/3" in error_of("merge", shards[0], shards[2], *out)
    assert "repeated" in error_of("merge", *shards, shards[0], *out)
    assert "also an input" in error_of("merge", *shards, "-o", shards[1])
    assert "size" in error_of("merge", *shards, model_file, *out)
    assert "one weight for each" in error_of("merge", *shards, "--weights", "1,2", *out)
    assert "another model" in error_of("merge", *shards, "-o", model_file)
    (again := Organism("256KiB", seed=1)).train(Files(text, shard=(0, 3)))
    with pytest.raises(zoey.ModelError, match="shard 0/3 is repeated"):
        Organism.merge([*shards, again])
    shards[2].unlink()
    train(shards[2], Files(text, shard=(2, 3)), stop_after=2)
    assert "2.zoey is unfinished" in error_of("merge", *shards, *out)
    assert not out[1].exists()


@pytest.mark.parametrize("size", ["256KiB", None])
def test_weights_tip_the_balance(size):
    models = Organism(size), Organism(size)
    for model, word in zip(models, ("red", "blue"), strict=True):
        model.train([f"the door is {word}"] * 300)
    for weights, heavy in (([9, 1], 0), ([1, 9], 1)):
        merged = Organism.merge(models, weights)
        assert np.argmax([np.corrcoef(merged.classic.map.acc, each.classic.map.acc)[0, 1] for each in models]) == heavy
        assert size is None or merged.predict("the door is")[0].token == (" red", " blue")[heavy]


def test_one_model_merged_predicts_as_it_did(trained):
    np.testing.assert_allclose(
        Organism.merge([trained]).distribution("The value of"), trained.distribution("The value of")
    )


@pytest.mark.parametrize("corpus", ["wikitext2", "chat", "books"])
def test_four_shards_come_within_5_percent_of_one_pass(data, corpus):
    text, valid = (data / "corpora" / corpus / f"{name}.jsonl.xz" for name in ("train", "valid"))
    whole, *parts = models = [Organism() for _ in range(5)]
    for model, shard in zip(models, [(0, 1), (0, 4), (1, 4), (2, 4), (3, 4)], strict=True):
        model.train(Files(text, shard=shard))
    for probe in (True, False):
        assert (
            Organism.merge(parts).eval(valid, probe=probe).perplexity < 1.05 * whole.eval(valid, probe=probe).perplexity
        )


def test_a_heavy_weight_on_a_tiny_model_leaves_a_large_one_as_good(trained, english):
    (tiny := Organism("1MiB")).train(["The capital of Zorbia is Quuxville."])
    before, after = (
        each.eval(english[:5], probe=False) for each in (trained, Organism.merge([trained, tiny], [1, 10]))
    )
    assert after.perplexity < 1.02 * before.perplexity
