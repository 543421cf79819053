"""A large file is judged by several processes, and all that comes out is as from one."""

import gzip
import json
import os
import signal
import subprocess
import time
from compression import zstd
from pathlib import Path

import pandas as pd
import pytest
from cluster import eventually
from conftest import ZOEY

import zoey


@pytest.fixture(scope="module")
def lines(english):
    paragraphs = [each for text in english for each in text.split("\n\n")] * 7
    lines = [
        json.dumps({"id": number, "text": text + " é"}, ensure_ascii=False) for number, text in enumerate(paragraphs)
    ]
    assert sum(map(len, lines)) > 3 << 20
    return [line.encode() + b"\n" for line in lines]


def outcome(folder, threads, *arguments, **options):
    """Its status, what it prints, and the files that it writes."""
    (folder := folder / str(threads)).mkdir()
    command = [*ZOEY, *map(str, arguments), "--threads", str(threads)]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300, **options)
    said = "\n".join(line for line in done.stderr.decode().splitlines() if "compiling" not in line)
    written = {path.name: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
    return done.returncode, done.stdout, said, written


def agreed(folder, *arguments, **options):
    alone = outcome(folder, 1, *arguments, **options)
    assert alone == outcome(folder, 3, *arguments, **options)
    return alone


@pytest.mark.parametrize(
    "saved",
    [
        bytes,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n").rstrip(),
        lambda data: data.replace(b"\n", b"\n\n\xef\xbb\xbf"),
        lambda data: data.decode().encode("utf-16"),
        zstd.compress,
    ],
)
def test_scores_of_a_file_as_people_save_it(tmp_path, model_file, trained, lines, saved):
    (tmp_path / "in.jsonl").write_bytes(saved(b"".join(lines * 2)))
    status, printed, _, _ = agreed(tmp_path, "score", model_file, "../in.jsonl")
    records = [*map(json.loads, printed.splitlines())]
    assert (status, [each["id"] for each in records]) == (0, [*range(len(lines))] * 2)
    assert records[-1]["perplexity"] == next(iter(trained.score([records[-1]["text"]]))).perplexity


@pytest.mark.parametrize("options", [[], ["--by", "line"]])
def test_a_filter_keeps_rejects_and_counts_alike(tmp_path, model_file, lines, options):
    damaged = [*lines[:9000], b"not JSON\n", *lines[9000:], b'{"text": "\xff"}\n', *lines[:50]]
    (tmp_path / "in.jsonl").write_bytes(b"".join(damaged))
    outputs = "-o", "kept.jsonl", "--rejected", "rejected.jsonl", "--skip-bad"
    status, _, said, written = agreed(
        tmp_path, "filter", model_file, "../in.jsonl", "--keep", "40%", *outputs, *options
    )
    assert status == 0
    assert f"of {len(lines) + 50:,} documents" in said
    assert "9001" in said.replace(",", "")
    assert b"\nnot JSON\n" in written["rejected.jsonl"]


def test_a_bad_record_stops_it_after_all_that_came_before(tmp_path, model_file, lines):
    (tmp_path / "in.jsonl").write_bytes(b"".join([*lines[:12_000], b"{\n", *lines]))
    status, printed, said, _ = agreed(tmp_path, "score", model_file, "../in.jsonl")
    assert (status, printed.count(b"\n")) == (1, 12_000)
    assert "12001" in said.replace(",", "")


def test_a_file_that_is_cut_short_is_an_error(tmp_path, model_file, lines):
    (tmp_path / "in.jsonl.gz").write_bytes(gzip.compress(b"".join(lines * 3), 1)[:-100_000])
    status, _, said, written = agreed(tmp_path, "score", model_file, "../in.jsonl.gz", "-o", "out.jsonl")
    assert (status, written) == (1, {})
    assert "in.jsonl.gz" in said


def test_a_pipe_with_a_line_that_is_longer_than_any_block(tmp_path, model_file, lines):
    given = b"".join([*lines, json.dumps({"text": "a long line " * 900_000}).encode() + b"\n", *lines[:99]])
    status, printed, _, _ = agreed(tmp_path, "score", model_file, "-", input=given)
    assert (status, printed.count(b"\n")) == (0, len(lines) + 100)


def test_parquet_and_a_classifier(tmp_path, english, lines):
    (model := zoey.Classifier("1MiB")).train([(text, str(number % 3)) for number, text in enumerate(english)])
    model.save(tmp_path / "labels.zoey")
    table = pd.DataFrame(map(json.loads, lines))
    table.to_parquet(tmp_path / "in.parquet", compression=None, use_dictionary=False)
    for threads in (1, 3):
        assert outcome(tmp_path, threads, "classify", "../labels.zoey", "../in.parquet", "-o", "out.parquet")[0] == 0
    alone, spread = (pd.read_parquet(tmp_path / each / "out.parquet") for each in "13")
    assert alone.equals(spread)
    assert spread[["id", "text"]].equals(table)


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [
        ("all", signal.SIGINT, 130),
        ("first", signal.SIGTERM, 143),
        ("first", signal.SIGKILL, -9),
        ("fork", signal.SIGKILL, 1),
    ],
)
def test_an_ended_run_leaves_no_process_and_no_output(tmp_path, model_file, lines, victim, number, status):
    (tmp_path / "in.jsonl").write_bytes(b"".join(lines * 30))
    command = [*ZOEY, "score", model_file, "in.jsonl", "-o", "out.jsonl", "--threads", "2"]
    options = {"process_group": 0, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, **options) as first:
        children = Path(f"/proc/{first.pid}/task/{first.pid}/children")
        eventually(lambda: len(children.read_text().split()) == 2, 200)
        forks = [*map(int, children.read_text().split())]
        time.sleep(0.3)
        os.kill({"all": -first.pid, "first": first.pid, "fork": forks[0]}[victim], number)
        said = first.communicate(timeout=60)[1]
    assert first.returncode == status
    assert "Traceback" not in said
    assert ("was killed" in said) == (victim == "fork")
    eventually(lambda: not any(map(is_running, forks)))
    assert not (tmp_path / "out.jsonl").exists()
