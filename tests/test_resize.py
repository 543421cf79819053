"""A model in another size, and how evenly it weighs its text."""

import pytest
from conftest import ROOT, error_of, run
from test_learning_once import many
from test_training import train

import zoey
from zoey import Organism


def perplexity(model, english):
    return model.eval(english[:5], probe=False).perplexity


def test_a_grown_model_scores_as_before_and_then_learns_more(english):
    (small := Organism("1MiB")).train(english[5::2])
    grown = small.resized("4MiB")
    assert perplexity(grown, english) == pytest.approx(perplexity(small, english), rel=0.02)
    grown.train(english[6::2])
    assert perplexity(grown, english) < 0.9 * perplexity(small, english)


def test_a_shrunk_model_is_about_as_good_as_one_trained_at_that_size(english):
    large, small = Organism("2MiB"), Organism("512KiB")
    for model in (large, small):
        model.train(english[5:])
    before = large.info().digest
    assert perplexity(large.resized("512KiB"), english) < 1.03 * perplexity(small, english)
    assert large.info().digest == before


def test_the_command_keeps_the_record_of_files_and_replaces_nothing(tmp_path, model_file):
    train(small := tmp_path / "small.zoey", folder := many(tmp_path / "in", 200))
    run("resize", small, "--size", "2MiB", "-o", large := tmp_path / "large.zoey")
    assert 1 << 20 < large.stat().st_size <= 2 << 20
    with Organism.open(large) as model:
        assert model.train(folder).tokens == 0
    run("resize", large, "--size", "256KiB", "-o", again := tmp_path / "again.zoey")
    assert train(again, folder).tokens == 0
    assert "--force" in error_of("resize", small, "--size", "1MiB", "-o", model_file)
    assert "fixed size" in error_of("resize", ROOT / "tests/released/0.1.0/model.json", "--size", "1MiB", "-o", again)


def test_a_record_of_files_that_no_longer_fits_leaves_them_in_doubt(tmp_path):
    with Organism.open(large := tmp_path / "large.zoey", "1MiB") as model:
        model.train(folder := many(tmp_path / "in", 400))
    Organism.load(large).resized("256KiB").save(small := tmp_path / "small.zoey")
    (folder / "00003.txt").unlink()
    with pytest.raises(zoey.InputError, match="cannot tell"):
        train(small, folder)


def test_a_model_of_the_first_release_keeps_its_half_life_and_can_be_resized():
    old = Organism.load(ROOT / "tests/released/0.1.0/model.zoey")
    grown = old.resized("1MiB")
    assert (grown.info().half_life, grown.info().swarm) == (12 * old._state.sparse.layout.cells, [])
    assert grown.predict("The", 1)[0].id == old.predict("The", 1)[0].id


def test_text_fades_only_with_a_half_life(tmp_path):
    chances = []
    for half_life in (None, "100k"):
        model = Organism("1MiB", half_life=half_life)
        for colour in ("red", "blue"):
            model.train(f"Day {number % 500}: the door is {colour}." for number in range(50_000))
        chances.append({each.token: each.probability for each in model.predict("Day 7: the door is", 2)})
    assert chances[0][" red"] > 5 * chances[1].get(" red", 0)
    model.save(path := tmp_path / "a.zoey")
    assert "half-life 100000 for life" in error_of("train", __file__, "-o", path, "--half-life", "1M")
    assert "not a half-life" in error_of("train", __file__, "-o", tmp_path / "b.zoey", "--half-life", "soon")
