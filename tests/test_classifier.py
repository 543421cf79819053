"""The classifier: against a plain-Python count of the same features, and through its commands."""

import csv
import json
import math
import pickle
import random
import re
from collections import Counter

import numpy as np
import pandas
import pytest
from conftest import error_of, run

import zoey
from zoey.classifier import counts
from zoey.classifier.features import RUNS, features_of

WORDS = {
    "fruit": "apple pear plum grape lemon melon peach cherry",
    "tools": "hammer saw drill chisel wrench pliers file clamp",
    "птицы": "ворона сова утка гусь орёл чайка дятел цапля",
    "weather": "rain snow hail fog wind storm frost thunder",
    "boats": "canoe yacht ferry barge kayak sloop raft dinghy",
}


def examples(count, labels=WORDS, seed=0, noise=0.65):
    """Most words are of any label, so that some texts are hard."""
    chance, every = random.Random(seed), " ".join(WORDS.values()).split()

    def text(label):
        return " ".join(chance.choice(every if chance.random() < noise else WORDS[label].split()) for _ in range(8))

    return [(text(label), label) for label in chance.choices([*labels], k=count)]


def saved(path, pairs):
    path.write_text("".join(json.dumps({"text": text, "topic": label}) + "\n" for text, label in pairs))
    return path


def trained_on(pairs, size="1MiB"):
    (model := zoey.Classifier(size)).train(pairs)
    return model


def table(model):
    """By label, whatever the order of its columns."""
    width = counts.width_for(len(model.labels))
    rows = model._state.counts[:-16].reshape(-1, width)
    return {label: rows[:, column].tobytes() for column, label in enumerate(model.labels)}


def plain_features(text):
    text = f" {' '.join(text.lower().split())} "
    words = re.findall(r"(?:[a-z0-9]|[^\0-\x7f])+|\S", text)
    runs = ({text[max(end - length, 0) : end] for end in range(2, len(text) + 1)} for length in RUNS)
    return [set(words), set(zip(["", *words], words, strict=False)), *runs]


def test_the_evidence_is_that_of_plain_counts(english):
    pairs = [(text[:400], f"n{number % 3}") for number, text in enumerate(english[:30])] + examples(20, ["птицы"])
    model, seen, totals = trained_on(pairs, "256MiB"), Counter(), Counter()
    for text, label in pairs:
        for family, found in enumerate(plain_features(text)):
            seen.update((label, family, each) for each in found)
            totals[label] += len(found)
    assert model._state.totals.tolist() == [totals[label] for label in model.labels]
    scales = {label: (totals.total() / len(totals) + 1) / (totals[label] + 1) for label in model.labels}
    text, wanted = "The  class's (new) value, сова!", np.zeros((2 + len(RUNS), 4))
    for family, found in enumerate(plain_features(text)):
        for each in found:
            rates = np.array([seen[label, family, each] * scale for label, scale in scales.items()])
            wanted[family] += np.log2(1 + rates / (counts._POOLED * rates.mean() + counts._ADDED))
    got = counts.evidence(model._state.counts, model._state.totals, features_of([text]), 1)[0]
    assert got == pytest.approx(wanted, abs=0.1)


@pytest.mark.parametrize("count", [300, 3000])
def test_confidence_matches_accuracy_even_with_repeated_texts(count):
    for copies in (1, 3):
        result = trained_on(examples(count) * copies).eval(examples(4000, seed=1))
        assert 0.6 < result.accuracy < 0.95
        assert result.confidence == pytest.approx(result.accuracy, abs=0.02 if count > 1000 else 0.05)


def test_order_later_labels_and_merging_give_the_same_counts():
    pairs = examples(2000)
    whole, in_order, later = (
        trained_on(pairs),
        trained_on(sorted(pairs, key=lambda pair: pair[1])),
        zoey.Classifier("1MiB"),
    )
    for label in WORDS:
        later.train(pair for pair in pairs if pair[1] == label)
    parts = [trained_on([pair for pair in pairs if (pair[1] == "fruit") == is_fruit]) for is_fruit in (True, False)]
    wanted = whole.eval(held := examples(3000, seed=1))
    for model in (in_order, later, zoey.Classifier.merge(parts)):
        assert table(model) == table(whole)
        assert model.eval(held).accuracy == pytest.approx(wanted.accuracy, abs=0.02)
        assert model.eval(held).confidence == pytest.approx(wanted.accuracy, abs=0.04)


def test_shards_that_grew_from_one_parent_do_not_merge(tmp_path):
    def shards(earlier):
        for index in range(2):
            model = trained_on(earlier) if earlier else zoey.Classifier("1MiB")
            model.train(zoey.Files(path, label="topic", shard=(index, 2)))
            yield model

    path = saved(tmp_path / "new.jsonl", examples(200))
    assert zoey.Classifier.merge([*shards([])]).info().documents_seen == 200
    with pytest.raises(zoey.ModelError, match="count twice"):
        zoey.Classifier.merge([*shards(examples(50, seed=1))])


@pytest.mark.parametrize("count", [2, 6, 10, 20])
def test_a_few_examples_are_learnt(english, count):
    lines = [*dict.fromkeys(line for text in english for line in text.splitlines() if len(line.split()) > 6)]
    for seed in range(20):
        pairs = [(text, number % 2) for number, text in enumerate(random.Random(seed).sample(lines, count))]
        assert trained_on(pairs).eval(pairs).accuracy == 1


def test_counts_go_on_beyond_sixteen_bits():
    model = trained_on([("same", "a")] * 150_000 + [("same", "b")] * 50_000)
    assert counts._VALUES[model._state.counts.max()] == pytest.approx(150_000, rel=0.05)
    assert model.probabilities(["same"])[0] == pytest.approx([0.75, 0.25], abs=0.05)


def test_the_words_of_an_explanation_add_up_to_its_odds():
    model, text = trained_on(examples(1000)), "Apple  pear,\nhammer plum"
    reasons, chances = model.explain(text), sorted(model.probabilities([text])[0])
    assert (reasons.predicted, reasons.runner_up) == ("fruit", "tools")
    assert [(word.text, word.bits > 0) for word in reasons.words] == [
        ("Apple", 1),
        ("pear,", 1),
        ("hammer", 0),
        ("plum", 1),
    ]
    assert sum(word.bits for word in reasons.words) + reasons.prior == pytest.approx(
        math.log2(chances[-1] / chances[-2]), abs=0.02
    )


def test_files_are_learnt_once_through_a_stop_and_growth(tmp_path):
    def stop(progress):
        if progress.documents > 1500:
            raise KeyboardInterrupt

    pairs = [*examples(6000), ("long " * 40_000, "fruit"), ("", "tools"), *examples(50, seed=2)]
    files = zoey.Files(saved(tmp_path / "a.jsonl", pairs[:6020]), label="topic")
    with zoey.Classifier.open(path := tmp_path / "a.zoey", "1MiB") as model, pytest.raises(KeyboardInterrupt):
        model.train(files, on_progress=stop)
    assert 1500 < zoey.Classifier.load(path).info().documents_seen < 6000
    assert "6,020 in all" in run("train", tmp_path / "a.jsonl", "-o", path).stdout
    assert "learnt 0 documents" in run("train", tmp_path / "a.jsonl", "-o", path).stdout
    assert "learnt 32 documents" in run("train", saved(tmp_path / "b.jsonl", pairs), "-o", path).stdout
    model = zoey.load(path)
    assert table(model) == table(pickle.loads(pickle.dumps(model))) == table(trained_on(pairs))
    assert path.stat().st_size <= 1 << 20


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_the_commands_with_numbers_as_labels(tmp_path, suffix):
    frame = pandas.DataFrame(
        [(text, [*WORDS].index(label)) for text, label in examples(600, noise=0.2)], columns=["text", "y"]
    )
    path, model, output = tmp_path / f"a.{suffix}", tmp_path / "a.zoey", tmp_path / f"out.{suffix}"
    write, read = {
        "jsonl": (
            lambda: frame.to_json(path, orient="records", lines=True),
            lambda: pandas.read_json(output, lines=True),
        ),
        "csv": (lambda: frame.to_csv(path, index=False), lambda: pandas.read_csv(output)),
        "parquet": (lambda: frame.to_parquet(path), lambda: pandas.read_parquet(output)),
    }[suffix]
    write()
    for shard in range(2):
        run(
            "train", path, "--label", "y", "--shard", f"{shard}/2", "-o", tmp_path / f"{shard}.zoey", "--licence", "MIT"
        )
    assert "missing: 1/2" in error_of("merge", tmp_path / "0.zoey", "-o", model)
    run("merge", tmp_path / "0.zoey", tmp_path / "1.zoey", "-o", model)
    info = json.loads(run("info", model, "--json").stdout)
    assert (info["labels"], info["licence"]) == (Counter(map(str, frame.y)), "MIT")
    run("classify", model, path, "-o", output)
    assert [*(got := read()).columns] == ["text", "y", "predicted", "confidence"]
    result = json.loads(run("eval", model, path, "--json").stdout)
    assert (got.predicted == got.y).mean() == result["accuracy"] > 0.95
    assert got.confidence.mean() == pytest.approx(result["confidence"])
    assert result["labels"]["2"]["accuracy"] == (got.predicted[got.y == 2] == 2).mean()
    output.unlink()
    done = run("filter", model, path, "--keep-label", 1, "--keep-label", 3, "--min-confidence", 0.99, "-o", output)
    assert read().text.tolist() == got.text[got.predicted.isin([1, 3]) & (got.confidence >= 0.99)].tolist()
    assert "by reason: label" in done.stderr
    output.unlink()
    run("filter", model, path, "--keep-label", 1, "--keep", "10%", "-o", output)
    assert read().y.tolist() == [1] * 60


def test_what_people_see(tmp_path):
    run(
        "train",
        path := saved(tmp_path / "a.jsonl", examples(300)),
        "--label",
        "topic",
        "-o",
        model := tmp_path / "a.zoey",
    )
    for command in (["info", model], ["eval", model, path], ["explain", model, "сова утка"]):
        assert "птицы" in run(*command).stdout
    run("explain", model, "<b>pear</b>", "--html", tmp_path / "a.html")
    assert "&lt;b&gt;pear" in (tmp_path / "a.html").read_text()
    (tmp_path / "b.csv").write_text('text\n"pear plum\nsaw drill"\n')
    ((_, label, _, spans),) = [
        *csv.reader(run("classify", model, tmp_path / "b.csv", "--by", "line").stdout.splitlines(True))
    ][1:]
    assert (label in WORDS, [each["predicted"] for each in json.loads(spans)]) == (True, ["fruit", "tools"])


def test_mix_ups_are_named_and_change_nothing(tmp_path, model_file):
    path, model = saved(tmp_path / "a.jsonl", examples(20)), tmp_path / "a.zoey"
    assert "no field 'label'" in error_of("train", path, "--label", "label", "-o", model)
    run("train", path, "--label", "topic", "-o", model)
    before = model.read_bytes(), model_file.read_bytes()
    for command, message in (
        (["train", path, "--label", "topic", "-o", model_file], "not a classifier"),
        (["train", path, "-o", model, "--size", "1MiB"], "for life"),
        (["train", saved(tmp_path / "b.jsonl", [("a", None)]), "-o", model], "b.jsonl:1: the record has no label"),
        (["train", saved(tmp_path / "c.jsonl", [("a", ["x", "y"])]), "-o", model], "one whole number"),
        (["train", saved(tmp_path / "d.jsonl", [("a", n) for n in range(1100)]), "-o", model], "no room for"),
        (["classify", model_file, path], "--label"),
        (["eval", model_file, path, "--label", "topic"], "for a classifier"),
        (["score", model, path], "zoey classify"),
        (["generate", model, "a"], "is a classifier"),
        (["merge", model, model_file, "-o", tmp_path / "b.zoey"], "not a classifier"),
        (["filter", model, path, "--keep-label", "fish"], "no label 'fish'"),
        (["filter", model, path, "--max-perplexity", 9], "by labels"),
        (["filter", model_file, path, "--min-confidence", 0.5], "need a classifier"),
    ):
        assert message in error_of(*command)
    assert (model.read_bytes(), model_file.read_bytes()) == before
    model.write_bytes(before[0][:5000] + b"?" + before[0][5001:])
    assert "damaged" in error_of("info", model)


def test_the_file_stays_within_its_size_when_full(tmp_path):
    from test_store import fill

    model = trained_on([("a", f"{number:04}") for number in range(8192 // 54)], "256KiB")
    model.describe("d" * 900, "l" * 90)
    model._state.field = "é" * 300
    for tally in model._state.labels:
        tally.documents = tally.features = 2**62
    fill(model._state.ledger, 30_000)
    model.save(tmp_path / "a.zoey")
    assert 0.9 < (tmp_path / "a.zoey").stat().st_size / (256 << 10) <= 1
    with pytest.raises(zoey.InputError, match="larger --size"):
        model.train([("a", "another")])


@pytest.mark.parametrize(("corpus", "least"), [("news", 0.88), ("languages", 0.975)])
def test_real_corpora(data, corpus, least):
    (model := zoey.Classifier()).train(zoey.Files(data / f"corpora/{corpus}/train.jsonl.xz", label="label"))
    result = model.eval(data / f"corpora/{corpus}/valid.jsonl.xz")
    assert result.accuracy > least
    assert result.confidence == pytest.approx(result.accuracy, abs=0.02)
