"""score, filter and cutoffs, and the library's calls for the same work."""

import copy
import dataclasses
import json
import multiprocessing
import pickle
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet
import pytest
from conftest import ROOT, ZOEY, error_of, run, run_code, write_records
from gpt2 import END_OF_TEXT, encode

import zoey
from zoey import Organism

GOOD = "The value of the expression is returned to the caller of the function."
JUNK, LOOP = "zxq vrk plonk wibble qq zz 9x", "It is a class. " * 40


def records(text):
    return [json.loads(line) for line in text.split("\n") if line]


def test_scores_equal_eval_wherever_a_document_stands(trained, english):
    documents, other = ["", GOOD, "".join(english[:40]), *english[:5], LOOP], Organism("256KiB")
    scores = trained.score(documents, repetition=True, against=other)
    assert scores == trained.score(documents[::-1], repetition=True, against=other, threads=1)[::-1]
    assert scores == trained.score([encode(each) for each in documents], repetition=True, against=other, threads=5)
    for document, score in zip(documents, scores, strict=True):
        masked = trained.eval([document], probe=False)
        assert (score.tokens, score.perplexity, score.bits_per_byte) == (
            masked.tokens,
            masked.perplexity,
            masked.bits_per_byte,
        )
        assert score.difference == pytest.approx(
            np.log2(masked.perplexity / other.eval([document], probe=False).perplexity)
        )
    assert (scores[0].tokens, scores[0].bits_per_byte, scores[0].repetition) == (1, None, 1)
    assert scores[0].perplexity == pytest.approx(1 / trained.distribution("")[END_OF_TEXT], rel=1e-5)
    assert scores[-1].repetition > 3 * scores[1].repetition


def test_score_keeps_each_record_as_it_came(tmp_path, model_file, trained):
    lines = [
        '{"id": 1e400, "big": 123456789012345678901234567890, "text": "caf\\u00e9 \\ud800\\u0000"}',
        '{ "text":"é", "a": {"b": [1.10]} }',
    ]
    (path := tmp_path / "a.jsonl").write_text("\n".join(lines))
    printed = run("score", model_file, path, "--threads", 1).stdout
    assert printed == run("score", model_file, "-", "--threads", 4, input=path.read_text()).stdout
    for line, out, score in zip(lines, printed.splitlines(), trained.score(path), strict=True):
        assert out.startswith(line[:-1])
        assert list(json.loads(out).items())[-3:] == list(dataclasses.asdict(score).items())[:3]
    path.write_text(printed)
    assert "a.jsonl:1 already has a field 'bits_per_byte'" in error_of("score", model_file, path)
    assert "z_repetition" in records(run("score", model_file, path, "--prefix", "z_", "--repetition").stdout)[0]
    (text := tmp_path / "b.txt").write_text("one\ntwo\n")
    assert [each["text"] for each in records(run("score", model_file, text, "--lines").stdout)] == ["one", "two"]
    assert [(each["file"], each["tokens"]) for each in records(run("score", model_file, text).stdout)] == [
        (str(text), 4)
    ]


def test_a_bad_record_stops_after_those_before_it_or_is_counted(tmp_path, model_file):
    (path := tmp_path / "a.jsonl").write_text('{"text": "a"}\noops\n{"text": "b"}\n{"text": 5}\n')
    stopped, skipping = run("score", model_file, path, status=1), run("score", model_file, path, "--skip-bad")
    assert ([each["text"] for each in records(stopped.stdout)], "a.jsonl:2" in stopped.stderr) == (["a"], True)
    assert ([each["text"] for each in records(skipping.stdout)], "skipped: 2" in skipping.stderr) == (["a", "b"], True)


def test_score_ends_quietly_under_head(tmp_path, model_file):
    path = write_records(tmp_path / "a.jsonl", [GOOD] * 100_000)
    done = subprocess.run(
        f"{ZOEY[0]} score {model_file} {path} | head -n 1", shell=True, capture_output=True, text=True
    )
    assert len(records(done.stdout)) == 1
    assert [line for line in done.stderr.splitlines() if "compiling" not in line] == []


def test_filter_writes_one_output_an_input_and_a_rerun_skips_them(tmp_path, model_file):
    for name in ("in/a.jsonl", "in/deep/a.jsonl"):
        (tmp_path / name).parent.mkdir(parents=True)
        write_records(tmp_path / name, [GOOD, JUNK, LOOP])
    kept, dropped = tmp_path / "in/kept", tmp_path / "dropped"
    command = [
        "filter",
        model_file,
        tmp_path / "in",
        "--max-perplexity",
        2000,
        "--max-repetition",
        5,
        "-o",
        kept,
        "--rejected",
        dropped,
    ]
    assert "kept 2 of 6" in run(*command).stderr
    assert (kept / "deep/a.jsonl").read_text() == json.dumps({"text": GOOD}) + "\n"
    reasons = [(each["text"], each["reason"].split()[0]) for each in records((dropped / "a.jsonl").read_text())]
    assert reasons == [(JUNK, "perplexity"), (LOOP, "repetition")]

    assert "skipped 2 of 2" in run(*command).stderr
    write_records(tmp_path / "in/a.jsonl", [GOOD, GOOD])
    assert "kept 2 of 2" in run(*command).stderr
    assert "not made with this model and these options" in error_of(*command, "--prefix", "z_")
    before = (tmp_path / "in/a.jsonl").read_text()
    assert "both an input" in error_of("score", model_file, tmp_path / "in/a.jsonl", "-o", tmp_path / "in")
    assert (tmp_path / "in/a.jsonl").read_text() == before
    assert "two outputs" in error_of(
        "score", model_file, tmp_path / "in/a.jsonl", tmp_path / "in/deep", "-o", tmp_path / "x"
    )


def test_filter_against_another_model_and_in_shards(tmp_path, model_file):
    (other := Organism("256KiB")).train([JUNK] * 50)
    other.save(tmp_path / "junk.zoey")
    (text := tmp_path / "a.txt").write_text(f"{GOOD}\n{JUNK}\n{GOOD} Two.\n{JUNK}")
    command = ["filter", model_file, text, "--lines", "--against", tmp_path / "junk.zoey"]
    assert run(*command).stdout == f"{GOOD}\n{GOOD} Two.\n"
    for shard in range(2):
        run(*command, "--shard", f"{shard}/2", "-o", tmp_path / "out")
    assert {(tmp_path / f"out/a.{shard}-of-2.txt").read_text().count("\n") for shard in range(2)} == {2, 0}


def test_cutoffs_draw_from_the_whole_input(tmp_path, model_file, trained):
    path = write_records(tmp_path / "a.jsonl", [GOOD] * 3000 + [JUNK] * 2000)
    table = json.loads(run("cutoffs", model_file, path, "--sample", 500, "--json").stdout)["perplexity"]
    assert [table["50"], table["75"]] == [each.strangeness for each in trained.score([GOOD, JUNK])]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_line_of_100_megabytes(tmp_path, model_file):
    (path := tmp_path / "a.txt").write_text(" " * 1_000_000 + "international " * 7_100_000)
    script = (
        "import atexit, zoey.cli; atexit.register(lambda: print(open('/proc/self/status').read())); zoey.cli.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "score", model_file, path, "--threads", "2"], capture_output=True, text=True
    )
    assert json.loads(done.stdout.splitlines()[0])["tokens"] == 999_999 + 7_100_000 + 2
    assert int(done.stdout.partition("VmHWM:")[2].split()[0]) < 400_000


def test_a_context_steps_as_eval_charges_and_never_changes(trained):
    start, ids = trained.context(), [*encode(GOOD + GOOD).tolist(), END_OF_TEXT]
    context, nats = copy.deepcopy(start), 0
    for token in ids:
        assert context.probability(token) == pytest.approx(context.distribution()[token], rel=1e-4)
        nats, context = nats - np.log(context.probability(token)), context.step(token)
    assert np.exp(nats / len(ids)) == pytest.approx(trained.eval([ids]).perplexity)
    assert len(start.tokens) == len(context.tokens) == 0
    assert len(start.step([5] * 9000).tokens) == 4096
    assert trained.distribution(ids[:4]).argmax() == trained.predict("The value of the")[0].id


def test_a_loaded_model_serves_threads_and_travels_without_its_cells(model_file, english):
    model = Organism.load(model_file)
    batches, sent = [[text] for text in english[:16]], pickle.dumps(model)
    expected = list(map(model.score, batches))
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(model.score, batches)) == expected
    with multiprocessing.get_context("spawn").Pool(2) as processes:
        assert processes.map(model.score, batches) == expected
    assert len(sent) < 30_000
    model.train(["more"])
    assert pickle.loads(pickle.dumps(model)).info() == model.info()
    model.save(model_file)
    with pytest.raises(zoey.ModelError, match="replaced"):
        pickle.loads(sent)


@pytest.mark.parametrize("kind", ["zoey", "json"])
def test_explain_agrees_with_eval_and_keeps_text_as_text(tmp_path, trained, kind):
    model, text = trained if kind == "zoey" else Organism(None), "the class 的 <script>[red]\x1b[2J\u202e the class"
    model.save(path := tmp_path / f"model.{kind}")
    tokens = model.explain(text)
    assert "".join(each.text for each in tokens) == text
    assert 2 ** np.mean([each.bits for each in tokens]) == pytest.approx(model.eval([text]).perplexity)
    assert all(0.5 < sum(each.heads.values()) < 1.001 for each in tokens)
    printed = run("explain", path, text).stdout
    run("explain", path, text, "--html", page := tmp_path / "why.html")
    assert r"<script>[red]\x1b[2J\u202e" in printed
    assert not {"\x1b", "\u202e"} & set(printed + page.read_text())
    assert "<script" not in page.read_text() and "&lt;" in page.read_text()
    assert "another kind of file" in error_of("explain", path, text, "--html", path)


def test_chat_streams_says_why_it_stopped_and_learns_only_when_asked(model_file, trained):
    heard, before = [], model_file.read_bytes()
    completion = trained.generate("The value", on_text=heard.append)
    assert ("".join(heard), len(heard) > 5) == (completion.text, True)
    assert (
        f"[stopped: {completion.stop_reason.replace('_', ' ')}]" in run("chat", model_file, input="The value\n").stderr
    )
    assert model_file.read_bytes() == before
    run("chat", model_file, "--learn", input="one two\nthree\n")
    assert Organism.load(model_file).tokens_seen == trained.tokens_seen + 5


def test_every_recipe(tmp_path, english):
    for folder, texts in (("good", english), ("crawl", [GOOD, JUNK, LOOP] * 5)):
        (tmp_path / folder).mkdir()
        write_records(tmp_path / folder / "part.jsonl", texts)
    (tmp_path / "wikipedia").mkdir()
    articles = {"id": [*map(str, range(9))], "url": ["u"] * 9, "title": ["t"] * 9, "text": english[:9]}
    pyarrow.parquet.write_table(pyarrow.table(articles), tmp_path / "wikipedia/train-00000-of-00041.parquet")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL):
        if "--teacher" not in code:  # test_live_teacher.py runs that
            run_code(language, code, tmp_path)
    for folder in ("clean", "like-wikipedia"):
        assert {each["text"] for each in records((tmp_path / folder / "part.jsonl").read_text())} == {GOOD}
    assert (tmp_path / "training.png").read_bytes().startswith(b"\x89PNG")
    assert Organism.load(tmp_path / "merged.zoey").tokens_seen == Organism.load(tmp_path / "good.zoey").tokens_seen
    assert "nothing to draw" in run("plot", tmp_path / "closer.jsonl", "-o", tmp_path / "a.png", status=1).stderr


def test_the_recipe_keeps_what_is_more_like_the_good_corpus(tmp_path, english):
    paragraphs = list(dict.fromkeys(each for text in english for each in text.split("\n\n") if len(each) > 200))
    random.Random(0).shuffle(paragraphs)
    alike, unlike = paragraphs[:50], [each[::-1] for each in paragraphs[50:100]]
    for folder, texts in (("good", paragraphs[100:]), ("crawl", alike + unlike)):
        (tmp_path / folder).mkdir()
        write_records(tmp_path / folder / "part.jsonl", texts)
    (recipe,) = re.findall(r"```sh\n([^`]*--against[^`]*)```", (ROOT / "docs/recipes.md").read_text())
    run_code("sh", f"zoey train good -o good.zoey\n{recipe}", tmp_path)
    kept = {each["text"] for each in records((tmp_path / "closer.jsonl").read_text())}
    assert kept <= set(alike)
    assert len(kept) >= 45


def test_no_output_is_lost_trusted_or_fed_back(tmp_path, model_file):
    path, out = write_records(tmp_path / "a.jsonl", [GOOD]), tmp_path / "out"
    run("score", model_file, "-", "-o", out, input="first")
    assert "from a pipe" in error_of("score", model_file, "-", "-o", out, input="second")
    run("score", model_file, path, "-o", out)
    (out / "a.jsonl").write_text("")
    run("score", model_file, path, "-o", out)
    assert len(records((out / "a.jsonl").read_text())) == 1
    with path.open("a") as appending:
        done = subprocess.run([*ZOEY, "score", model_file, path], stdout=appending, stderr=subprocess.PIPE, text=True)
    assert "both an input and the output" in done.stderr
    assert "all 1 records are bad" in run("score", model_file, path, "--field", "txt", "--skip-bad", status=1).stderr


def test_parquets_values_become_json(tmp_path, model_file):
    columns = {"text": ["a"], "b": [b"\xff"], "n": [[float("nan")]], "t": pyarrow.array([1], pyarrow.timestamp("ns"))}
    pyarrow.parquet.write_table(pyarrow.table(columns), path := tmp_path / "a.parquet")
    (row,) = records(run("score", model_file, path).stdout)
    assert [row[name] for name in columns] == ["a", "/w==", [None], "1970-01-01 00:00:00.000000001"]
