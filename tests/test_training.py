"""Repeatability, resuming and skipping, in one process."""

import os

import numpy as np
import pytest
from conftest import digest, write_records
from gpt2 import END_OF_TEXT, encode

import zoey
from zoey import Files, Organism


@pytest.fixture
def folder(tmp_path, english):
    """A long document, many records, and small files, so that windows end in every kind of place."""
    folder = tmp_path / "text"
    folder.mkdir()
    (folder / "a.txt").write_text("".join(english[:45]))
    write_records(folder / "b.jsonl", english[45:60])
    for number, text in enumerate(english[60:]):
        (folder / f"c{number:02}.txt").write_text(text)
    return folder


def train(path, inputs, stop_after=None, size="256KiB", **options):
    """Train from the saved file, and interrupt it after some windows. Returns None if it was interrupted."""
    calls = 0

    def interrupt(_):
        nonlocal calls
        calls += 1
        if calls == stop_after:
            raise KeyboardInterrupt

    with Organism.open(path, size) as model:
        try:
            return model.train(inputs, on_progress=interrupt, **options)
        except KeyboardInterrupt:
            return None


def test_the_model_depends_on_the_text_and_the_seed_alone(folder, english):
    def learn(inputs, seed=0, threads=None):
        model = Organism("256KiB", seed=seed)
        model.train(inputs, threads=threads)
        return model.info().digest

    texts = ["".join(english[:45]), *english[45:]]
    ids = [encode(text) for text in texts]
    stream = np.concatenate([[*each, END_OF_TEXT] for each in ids])
    expected = learn(folder, threads=1)
    assert {learn(folder, threads=2), learn(Files(folder), threads=7), learn(iter(texts))} == {expected}
    assert {learn(ids), learn([stream]), learn([each.tolist() for each in ids])} == {expected}
    assert learn(folder, seed=1) != expected


@pytest.mark.parametrize(("every", "passes"), [(1, None), (11, None), (13, 2)])
def test_interrupted_training_ends_with_the_same_model(tmp_path, folder, every, passes):
    whole = train(tmp_path / "whole.zoey", folder, passes=passes)
    runs = 1
    while not (parts := tmp_path / "parts.zoey").exists() or Organism.load(parts).tokens_seen < whole.tokens:
        train(parts, folder, every, passes=passes)
        runs += 1
    assert runs > 3
    assert digest(parts) == digest(tmp_path / "whole.zoey")


def test_finished_files_are_skipped_and_new_ones_learnt(tmp_path, folder, caplog):
    path = folder / "model.zoey"  # its own folder's listing leaves it out
    first = train(path, folder)
    before = path.read_bytes()
    assert train(path, folder).tokens == 0
    assert "already learnt" in caplog.text
    assert path.read_bytes() == before
    (folder / "b2.txt").write_text("one more")
    assert train(path, folder).tokens == 3
    assert train(path, folder / "a.txt").tokens == 0
    assert train(path, folder, passes=2).tokens == 2 * (first.tokens + 3)
    assert b"a.txt" not in path.read_bytes()


def test_a_file_is_known_wherever_it_is_but_not_when_changed(tmp_path, folder):
    path = tmp_path / "model.zoey"
    train(path, folder)
    moved = folder.rename(tmp_path / "moved")
    assert train(path, moved).tokens == 0
    (moved / "c00.txt").write_text("changed")
    assert train(path, moved).tokens == 2


def test_a_file_added_during_an_interruption_costs_no_repeat(tmp_path, folder):
    whole = train(tmp_path / "whole.zoey", folder)
    train(path := tmp_path / "model.zoey", folder, stop_after=9)
    (folder / "0.txt").write_text("one more")
    train(path, folder, stop_after=5)
    assert train(path, folder).tokens_seen == whole.tokens + 3


def test_more_files_than_the_ledger_holds(tmp_path, english):
    text, path = "".join(english), tmp_path / "model.zoey"
    (folder := tmp_path / "many").mkdir()
    for number in range(900):
        (folder / f"{number:03}.txt").write_text(text[number * 200 :][:200])
        os.utime(folder / f"{number:03}.txt", (number, number))
    for model in (path, tmp_path / "whole.zoey"):
        train(model, Files(*sorted(folder.iterdir())[-100:]))
    train(tmp_path / "whole.zoey", folder)
    while not train(path, folder, stop_after=3):
        pass
    assert digest(path) == digest(tmp_path / "whole.zoey")
    assert train(path, folder).tokens == 0
    (folder / "450b.txt").write_text("one more")
    assert train(path, folder).tokens == 3


def test_a_copy_is_learnt_once_however_often_it_is_interrupted(tmp_path, english):
    for name in "ab":
        (tmp_path / "text" / name).mkdir(parents=True)
        (tmp_path / "text" / name / "same.txt").write_text("".join(english[:10]))
    while not (done := train(tmp_path / "model.zoey", tmp_path / "text", stop_after=2)):
        pass
    assert done.tokens_seen == len(encode("".join(english[:10]))) + 1


def test_what_came_before_a_bad_file_is_kept(tmp_path, folder):
    whole = train(tmp_path / "whole.zoey", folder)
    (folder / "z.jsonl").write_text("oops")
    with pytest.raises(zoey.InputError, match=r"z\.jsonl:1"):
        train(path := tmp_path / "model.zoey", folder)
    assert whole.tokens - 4100 < Organism.load(path).tokens_seen < whole.tokens
    (folder / "z.jsonl").unlink()
    train(path, folder)
    assert digest(path) == digest(tmp_path / "whole.zoey")


@pytest.mark.parametrize("document", ["word", "", " the" * 1_000_000], ids=["one word", "empty", "a million copies"])
def test_degenerate_text(document):
    model = Organism("256KiB")
    assert model.train([document]).tokens == len(encode(document)) + 1
    assert sum(each.probability for each in model.predict(" the the", top=50257)) == pytest.approx(1, abs=1e-5)
    assert 1 < model.eval(["Something else entirely."]).perplexity < 1e9
    assert model.generate("the").text.strip()


@pytest.mark.parametrize("inputs", ["corpus.txt", [], [[1, 50257]], [[-1]], [[1.5]], [1, 2], [None], [b"bytes"]])
def test_unclear_inputs_are_refused(inputs):
    model = Organism("256KiB")
    with pytest.raises(zoey.InputError):
        model.train(inputs)
    assert model.tokens_seen == 0


def test_the_running_perplexity_follows_a_change_of_text():
    random, model = np.random.default_rng(0), zoey.Organism("1MiB")
    noise = random.integers(50_000, size=600 * 4096)
    assert model.train([noise]).perplexity > 10_000
    assert zoey.Organism("1MiB").train([noise, np.tile(np.arange(100), 10_000)]).perplexity < 2
