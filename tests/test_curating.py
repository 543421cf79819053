"""Shares, spans, normalizing, repetition, a model by field, and models at URLs."""

import functools
import io
import json
import os
import pickle
import random
import textwrap
import threading
import unicodedata
from collections import Counter
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas
import pytest
from conftest import digest, error_of, run, write_records
from hypothesis import given
from hypothesis import strategies as st
from warcio import ArchiveIterator, WARCWriter

import zoey
from zoey.corpus import shares
from zoey.corpus.judge import Judge
from zoey.corpus.rules import Rules
from zoey.inputs.records import json_with, with_value
from zoey.text.builtin import GPT2
from zoey.text.normalizing import Normalizing
from zoey.wire.addresses import free_ports

GOOD = ["The value of the expression is the object.", "If the name is not found, an exception is raised."]
JUNK = "zxq vvk | qqj wwp >> jjx"


def records(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(scope="module")
def paragraphs(english):
    return [*dict.fromkeys(each for text in english[:14] for each in text.split("\n\n") if each.strip())][:196]


@pytest.fixture
def crawl(tmp_path, paragraphs):
    """Two hundred documents, of which four are blank."""
    (folder := tmp_path / "crawl").mkdir()
    assert len(paragraphs) == 196
    write_records(folder / "a.jsonl", [*paragraphs[:50], "", " \n"])
    write_records(folder / "b.jsonl", ["", *paragraphs[50:], "\t"])
    return folder


def ranked(model, texts, key="strangeness", **options):
    return [
        text
        for _, text in sorted(zip((getattr(each, key) for each in model.score(texts, **options)), texts, strict=True))
    ]


def kept(*arguments):
    return {each["text"] for each in records(run("filter", *arguments).stdout)}


def test_a_share_is_of_all_inputs_and_the_same_in_shards(trained, model_file, crawl, paragraphs):
    best, done = ranked(trained, paragraphs), run("filter", model_file, crawl, "--keep", "30%")
    assert {each["text"] for each in records(done.stdout)} == set(best[:60])
    assert "kept 60 of 200 documents; dropped, by reason: perplexity 136, empty 4" in done.stderr
    for by in ("document", "file"):
        parts = [
            kept(model_file, crawl, "--keep", "30%", "--shard", f"{each}/2", "--shard-by", by) for each in range(2)
        ]
        assert set.union(*parts) == set(best[:60])
    assert kept(model_file, crawl, "--keep", "10-40%") == set(best[20:80])
    assert kept(model_file, crawl, "--keep", "100%") == set(best)
    long = [text for text in best if len(GPT2.encode(text)) >= 19]
    assert kept(model_file, crawl, "--keep", "30%", "--min-tokens", 20) == set(long[:60])
    assert kept(model_file, crawl, "--keep", "10-40%", "--min-tokens", 20) == set(best[20:80]) & set(long)
    assert "not met" in run("filter", model_file, crawl, "--keep", "90%", "--min-tokens", 50).stderr


def test_buckets_agree_with_shares_and_go_by_the_difference(trained, model_file, crawl, paragraphs, tmp_path):
    (other := zoey.Organism("256KiB")).train(paragraphs[:9])
    other.save(path := tmp_path / "other.zoey")
    best = ranked(trained, paragraphs, "difference", against=other)
    rows = records(run("score", model_file, crawl, "--buckets", "--against", path).stdout)
    buckets = {name: {each["text"] for each in rows if each["bucket"] == name} for name in shares.BUCKETS}
    assert buckets == {"head": set(best[:67]), "middle": set(best[67:133]), "tail": {*best[133:], "", " \n", "\t"}}
    assert kept(model_file, crawl, "--against", path, "--keep", "middle,head") == set(best[:133])


def test_a_share_of_more_than_the_sample(model_file, trained, tmp_path, english, monkeypatch):
    monkeypatch.setattr(shares, "SAMPLE", 1000)
    lines = ranked(trained, [*{line for text in english for line in text.splitlines() if line.strip()}])
    files = zoey.Files(write_records(tmp_path / "sorted.jsonl", lines))
    ((cutoff,),) = shares.cutoffs(Judge(str(model_file)), files, Rules(), [0.3]).values()
    assert len(lines) > 4000
    assert np.mean([each.perplexity <= cutoff for each in trained.score(lines)]) == pytest.approx(0.3, abs=0.04)


def test_a_new_input_moves_the_cutoff_of_every_output(model_file, crawl, tmp_path):
    command = "filter", model_file, crawl, "--keep", "30%", "-o", tmp_path / "kept"
    run(*command)
    assert "skipped 2 of 2" in run(*command).stderr
    write_records(crawl / "c.jsonl", [f"{JUNK} {number}" for number in range(100)])
    assert "kept 90 of 300" in run(*command).stderr
    assert sum(len(path.read_text().splitlines()) for path in (tmp_path / "kept").glob("[ab].jsonl")) == 90


@pytest.mark.parametrize("share", ["30", "0.3", "0%", "101%", "40-10%", "head,tail", "best"])
def test_bad_shares(share):
    with pytest.raises(zoey.OptionError, match="such as 30%"):
        shares.parse_share(share)


def test_a_pipe_cannot_give_a_share(model_file):
    assert "zoey cutoffs" in error_of("filter", model_file, "-", "--keep", "30%", input="a\n")


def test_any_percentile_with_examples_and_without_blanks(trained, model_file, crawl, paragraphs):
    options = "--percentiles", "0,33.3,100", "--examples", 2
    table, best = json.loads(run("cutoffs", model_file, crawl, *options, "--json").stdout), ranked(trained, paragraphs)
    wanted = np.percentile([each.strangeness for each in trained.score(paragraphs)], [0, 33.3, 100])
    assert table["perplexity"] == pytest.approx(dict(zip(["0", "33.3", "100"], wanted, strict=True)))
    assert [each["text"] for each in table["examples"]["perplexity"]["0"]] == [text.lstrip()[:200] for text in best[:2]]
    assert table["examples"]["perplexity"]["100"][0]["place"] in run("cutoffs", model_file, crawl, *options).stdout


PAGE, CLEAN = f"{JUNK}\n{GOOD[0]}\n{JUNK}\n\n{GOOD[1]}", f"{GOOD[0]}\n\n{GOOD[1]}"


@pytest.mark.parametrize(("by", "parts"), [("line", [JUNK, GOOD[0], JUNK, GOOD[1]]), ("paragraph", PAGE.split("\n\n"))])
@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_spans_have_their_own_scores(trained, model_file, tmp_path, by, parts, suffix):
    run(
        "score",
        model_file,
        write_records(tmp_path / "a.jsonl", [PAGE, ""]),
        "--by",
        by,
        "-o",
        path := tmp_path / f"b.{suffix}",
    )
    rows = records(path.read_text()) if suffix == "jsonl" else pandas.read_parquet(path).to_dict("records")
    assert [PAGE[span["start"] : span["end"]] for span in rows[0]["spans"]] == parts
    assert [each["perplexity"] for each in [rows[0], *rows[0]["spans"]]] == [
        each.perplexity for each in trained.score([PAGE, *parts])
    ]
    assert not len(rows[1]["spans"])


def write_wet(frame, path):
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=False)
        for number, text in enumerate(frame.text):
            writer.write_record(
                writer.create_warc_record(str(number), "conversion", io.BytesIO(text.encode()), len(text))
            )


def read_wet(path):
    with path.open("rb") as file:
        pages = ArchiveIterator(file, check_digests="raise")
        rows = [(int(each.rec_headers["WARC-Target-URI"]), each.content_stream().read().decode()) for each in pages]
    return pandas.DataFrame(rows, columns=["n", "text"])


FORMS = {
    "jsonl": (
        functools.partial(pandas.DataFrame.to_json, orient="records", lines=True),
        functools.partial(pandas.read_json, lines=True),
    ),
    "json": (functools.partial(pandas.DataFrame.to_json, orient="records", indent=2), pandas.read_json),
    "csv": (functools.partial(pandas.DataFrame.to_csv, index=False), pandas.read_csv),
    "parquet": (pandas.DataFrame.to_parquet, pandas.read_parquet),
    "arrow": (pandas.DataFrame.to_feather, pandas.read_feather),
    "wet": (write_wet, read_wet),
}


@pytest.mark.parametrize("suffix", FORMS)
def test_bad_lines_go_and_the_record_stays(model_file, tmp_path, suffix):
    (write, read), path, output = FORMS[suffix], tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    write(pandas.DataFrame({"n": range(4), "text": [GOOD[0], PAGE, JUNK, PAGE]}), path)
    options = (
        "--by",
        "line",
        "--max-perplexity",
        2000,
        "-o",
        output,
        "--rejected",
        (rejected := tmp_path / "rejected.jsonl"),
    )
    done = run("filter", model_file, path, *options)
    assert read(output).to_dict("list") == {"n": [0, 1, 3], "text": [GOOD[0], CLEAN, CLEAN]}
    assert [each["text"] for each in records(rejected.read_text())] == [f"{JUNK}\n{JUNK}", JUNK, f"{JUNK}\n{JUNK}"]
    assert "kept 5 of 10 lines; dropped, by reason: perplexity 5" in done.stderr
    assert "kept 3 of 4 documents; dropped, by reason: no line left 1" in done.stderr


def test_a_text_file_keeps_its_line_ends_and_a_chat_is_refused(model_file, tmp_path):
    (path := tmp_path / "a.txt").write_bytes(f"{PAGE}\n".replace("\n", "\r\n").encode())
    run("filter", model_file, path, "--by", "line", "--keep", "50%", "-o", tmp_path / "b.txt")
    assert (tmp_path / "b.txt").read_bytes() == f"{CLEAN}\n".replace("\n", "\r\n").encode()
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"messages": [{"role": "user", "content": PAGE}]}))
    assert "is a chat" in error_of("filter", model_file, path, "--by", "line", "--max-perplexity", 2000)


VALUES = st.recursive(
    st.none() | st.floats(0, 1) | st.text('a"{],:\\'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('b"},'), inner),
)


@given(VALUES, VALUES, st.sampled_from([None, 2]))
def test_only_the_text_of_a_json_record_is_written_anew(before, after, indent):
    record, path = {"a": before, "in": [after, {"text": "old", "b": before}], "text": after}, ["in", 1, "text"]
    assert json_with(json.dumps(record, indent=indent), path, "new") == json.dumps(
        with_value(record, path, "new"), indent=indent
    )


def test_each_record_gets_the_model_that_its_field_names(trained, model_file, paragraphs, tmp_path):
    (other := zoey.Organism("256KiB")).train(junk := [f"{JUNK} {'zxq ' * number}" for number in range(10)])
    other.save(tmp_path / "xx.zoey")
    model_file.rename(tmp_path / "en.zoey")
    rows = [*(("en", text) for text in paragraphs[:40]), *(("xx", text) for text in junk), ("../en", "a"), (None, "b")]
    random.Random(0).shuffle(rows)
    pandas.DataFrame(rows, columns=["lang", "text"]).to_parquet(path := tmp_path / "a.parquet")
    scored = records(run("score", models := tmp_path / "{lang}.zoey", path).stdout)
    for (lang, text), row in zip(rows, scored, strict=True):
        model = {"en": trained, "xx": other}.get(lang)
        assert (row["text"], row["perplexity"]) == (text, model and model.score([text])[0].perplexity)
    done = run("filter", models, path, "--keep", "50%")
    assert Counter(each["lang"] for each in records(done.stdout)) == {"en": 20, "xx": 5}
    assert "no model 2" in done.stderr
    assert json.loads(run("cutoffs", models, path, "--json").stdout).keys() == {"en", "xx"}
    assert "no field 'language'" in error_of("score", tmp_path / "{language}.zoey", path)


def test_a_normalizing_model_scores_every_form_of_a_text_alike(tmp_path, english):
    run(
        "train",
        path := write_records(tmp_path / "a.jsonl", english[:9]),
        "--normalize",
        "-o",
        model := tmp_path / "a.zoey",
    )
    text = "Le café est fermé. " + " ".join(english[20].split())[:900].strip()
    wrapped = textwrap.fill(text, 40, break_on_hyphens=False, break_long_words=False)
    forms = [
        text,
        wrapped,
        wrapped.replace("\n", "  \r\n") + " ",
        "\t" + unicodedata.normalize("NFD", text.replace(" ", "\xa0")),
    ]
    rows = records(run("score", model, write_records(tmp_path / "b.jsonl", forms), "--repetition").stdout)
    assert [row.pop("text") for row in rows] == forms
    assert rows == rows[:1] * 4
    assert pickle.loads(pickle.dumps(loaded := zoey.load(model))).score(forms[1:2]) == loaded.score(forms[:1])
    run("up", path, "--normalize", "--dir", tmp_path / "run", "--port", free_ports(4), "--until-done")
    assert digest(tmp_path / "run") == digest(model)
    run("train", path, "-o", plain := tmp_path / "plain.zoey")
    assert "for life" in error_of("train", path, "--normalize", "-o", plain)
    assert "normalizing" in error_of("merge", model, plain, "-o", tmp_path / "merged.zoey")


def test_a_long_text_is_normalized_as_if_whole():
    chance = random.Random(0)
    text = "".join(chance.choices(["word", "e\u0301", " ", "\n\n", "  \t", "."], k=200_000)) + " " * 200_000 + "end \n"
    wanted = GPT2.tokens(" ".join(unicodedata.normalize("NFC", text).split()))
    assert np.array_equal(Normalizing(GPT2).tokens(text), wanted)


def repetitions(model, texts, **options):
    return [each.repetition for each in model.score(texts, repetition=True, **options)]


def test_repetition_is_of_the_text_and_not_of_the_model(trained, english):
    chance = random.Random(0)
    fresh = [
        "".join(chance.choices(letters, k=900)) for letters in ("abcdefghijkl  ", "абвгдежзиклм  ", "कखगघचछजझटठ  ")
    ]
    fresh.append("".join(chr(chance.randrange(0x4E00, 0x9000)) for _ in range(900)))
    texts = [*fresh, *(text * 4 for text in fresh), "".join(english)]
    found = repetitions(trained, texts)
    assert found[:8] == pytest.approx([1] * 4 + [100**0.75] * 4, rel=0.02)
    assert found[:6] == repetitions(zoey.Organism("1MiB", tokenizer="bytes"), texts[:6], threads=1)
    assert found[-1:] == repetitions(trained, texts[-1:], threads=1) == repetitions(trained, texts[::-1], threads=2)[:1]


def test_good_text_in_thirty_languages_stays_under_the_limit_and_loops_do_not(trained, data):
    rows = [each.fields for each in zoey.Files(data / "corpora/languages/valid.jsonl.xz").all_documents()]
    for label in {each["label"] for each in rows}:
        sentences = [each["text"] for each in rows if each["label"] == label]
        pages = [" ".join(sentences[first : first + 20]) for first in range(0, len(sentences), 20)]
        assert np.mean(np.array(repetitions(trained, sentences + pages)) > 8) < 0.01
        assert np.mean(np.array(repetitions(trained, [f"{each} " * 3 for each in sentences])) > 8) > 0.97


def test_a_model_at_a_url_is_fetched_once_a_version(model_file, tmp_path, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.command)

    asked, _ = [], monkeypatch.setenv("ZOEY_CACHE", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/model.zoey"
        assert "description  " in run("info", url).stdout
        asked.clear()
        assert digest(model_file) in run("info", url).stdout
        assert "GET" not in asked
        text = write_records(tmp_path / "a.jsonl", GOOD)
        first, second, same = (  # only the first has anything to learn
            run("train", text, "-o", model_file, "--description", description, "--license", "PSF-2.0").stderr
            for description in ("First", "Of Python's manual", "Of Python's manual")
        )
        assert f"changed the description and the licence of {model_file}" in first
        assert f"changed the description of {model_file}" in second
        assert "changed the" not in same
        os.utime(model_file, (1, 1))
        info = json.loads(run("info", url, "--json").stdout)
        assert (info["description"], info["licence"]) == ("Of Python's manual", "PSF-2.0")
        assert "cannot read" in error_of("info", f"{url}x?key=secret")
        server.shutdown()
    (copy,) = (tmp_path / "cache").rglob("*.model")
    assert copy.parent.stat().st_mode & 0o077 == 0
    assert "not to a URL" in error_of("train", text, "-o", url)
    assert "bytes together" in error_of("train", text, "-o", model_file, "--description", "x" * 1000)


def test_a_script_that_is_cut_into_bytes_does_not_pass_for_the_best(tmp_path, english):
    chance = random.Random(0)
    chinese = ["".join(chr(0x4E00 + chance.randrange(20_000)) for _ in range(200)) for _ in range(20)]
    (model := zoey.Organism("1MiB")).train([*english, *chinese[:10]])
    model.save(tmp_path / "model.zoey")
    prose = [
        f"Each of these {count} functions returns a new list, and never changes the one that it was given."
        for count in range(10)
    ]
    assert model.eval(chinese[10:], probe=False).perplexity < model.eval(prose, probe=False).perplexity
    given = tmp_path / "model.zoey", write_records(tmp_path / "in.jsonl", prose + chinese[10:])
    limit = json.loads(run("cutoffs", *given, "--percentiles", 50, "--json").stdout)["perplexity"]["50"]
    for rule in (["--keep", "50%"], ["--max-perplexity", limit]):
        kept = run("filter", *given, *rule, "--rejected", dropped := tmp_path / f"{rule[0]}.jsonl")
        assert [json.loads(line)["text"] for line in kept.stdout.splitlines()] == prose
        assert dropped.read_text().count("perplexity by bytes") == 10
