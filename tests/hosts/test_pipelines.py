"""datatrove, datasets and pandas, as the recipes use them. `make test-hosts` runs these."""

import gzip
import json
import re

import pandas
import pytest
from conftest import ROOT, run, run_code
from datatrove.data import Document

import zoey
from zoey.integrations.datatrove import ZoeyFilter, ZoeyScorer

LOOP = "The value is the value. " * 20


@pytest.fixture
def folder(tmp_path, trained, english):
    trained.save(tmp_path / "good.zoey")
    (tmp_path / "crawl").mkdir()
    for number in range(4):
        texts = [*english[number].split("\n\n")[:30], "zxq vvk qqj wwp " * 3, LOOP, " "]
        rows = (json.dumps({"id": f"{number}-{place}", "text": text}) + "\n" for place, text in enumerate(texts))
        (tmp_path / f"crawl/{number}.jsonl").write_text("".join(rows))
    return tmp_path


def recipe(start):
    (code,) = re.findall(f"```python\n({start}.*?)```", (ROOT / "docs/pipelines.md").read_text(), re.DOTALL)
    return code


def by_command(folder, *arguments):
    return {row["id"]: row for row in map(json.loads, run(*arguments, cwd=folder).stdout.splitlines())}


def test_datatrove_on_two_workers_keeps_what_the_command_does(folder):
    run_code("python", recipe("from datatrove"), folder)
    files = sorted((folder / "clean").glob("*.jsonl.gz"))
    got = {
        row["id"]: row["metadata"]
        for path in files
        for row in map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
    }
    limits = "--max-perplexity", 2000, "--max-repetition", 8, "--min-tokens", 10
    wanted, scores = (
        by_command(folder, "filter", "good.zoey", "crawl", *limits),
        by_command(folder, "score", "good.zoey", "crawl"),
    )
    assert (len(files), got.keys()) == (4, wanted.keys())
    assert 20 < len(got) < len(scores) - 12
    assert all(each["perplexity"] == scores[name]["perplexity"] for name, each in got.items())
    assert "dropped_repetition" in (folder / "logs/stats.json").read_text()


def test_datatrove_with_a_classifier_and_then_a_model_a_label(folder):
    (model := zoey.Classifier("1MiB")).train(
        [("the value of it", "good"), ("zxq vvk qqj", "junk"), ("кот и пёс", "ru")]
    )
    model.save(path := folder / "kinds.model")
    documents = [Document(text, str(number)) for number, text in enumerate(["the value", "zxq qqj", "кот", " "])]
    for step in (
        ZoeyScorer(path),
        ZoeyFilter(path, keep_labels=["good", "ru"]),
        ZoeyScorer(folder / "{predicted}.zoey"),
    ):
        documents = list(step.run(documents))
    wanted = zoey.load(folder / "good.zoey").score(["the value"])[0].perplexity
    assert [(each.text, each.metadata["perplexity"]) for each in documents] == [("the value", wanted), ("кот", None)]


@pytest.mark.parametrize("start", ["import datasets", "from pathlib"])
def test_the_recipes_for_tables(folder, monkeypatch, start):
    monkeypatch.setenv("HF_DATASETS_CACHE", str(folder / "cache"))
    run_code("python", recipe(start), folder)
    got = pandas.read_parquet(folder / "best.parquet")
    wanted = by_command(folder, "filter", "good.zoey", "crawl", "--keep", "30%")
    assert len(got) > 20
    assert len({*got.id} ^ {*wanted}) <= 2  # the two round a share differently
