"""Nothing that repeats a text is more readable than that text."""

import os
import shutil

import pytest
from cluster import free_ports
from conftest import ROOT, run, write_records


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.fixture(autouse=True)
def lax_umask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize(
    ("file", "folder", "expected"),
    [(0o644, 0o755, 0o644), (0o640, 0o755, 0o640), (0o400, 0o755, 0o600), (0o644, 0o700, 0o600)],
)
def test_outputs_and_models_follow_their_input(tmp_path, model_file, english, file, folder, expected):
    (tmp_path / "in").mkdir(folder)
    write_records(tmp_path / "in/a.jsonl", english[:2]).chmod(file)
    model_file.chmod(0o644)
    run("filter", model_file, "in", "--max-perplexity", 50, "-o", "kept", "--rejected", "dropped")
    run("train", "in", "-o", "new.zoey", "--size", "1MiB")
    run("merge", model_file, "new.zoey", "-o", "merged.zoey")
    run("trinity", "train", "in", "-o", "new.trinity", "--epochs", 1)
    made = ["kept/a.jsonl", "dropped/a.jsonl", "new.zoey", "merged.zoey", "new.trinity"]
    assert {name: mode(tmp_path / name) for name in made} == dict.fromkeys(made, expected)


@pytest.mark.skipif(os.geteuid() != 0, reason="gives files to another group")
def test_the_group_matters(tmp_path, model_file):
    os.chown(path := write_records(tmp_path / "a.jsonl", ["one"]), -1, 54321)
    path.chmod(0o640)
    run("score", model_file, path, "-o", "out")
    output = tmp_path / "out/a.jsonl"
    assert mode(output) == 0o600
    os.chown(output, 12345, 54321)
    write_records(path, ["two"])
    run("score", model_file, path, "-o", "out")
    assert (output.stat().st_uid, output.stat().st_gid, "two" in output.read_text()) == (12345, 54321, True)


def test_a_rewritten_output_keeps_its_mode_until_its_input_is_closed(tmp_path, model_file):
    path, output = write_records(tmp_path / "a.jsonl", ["one"]), tmp_path / "out/a.jsonl"
    run(*(command := ["score", model_file, path, "-o", "out"]))
    output.chmod(0o660)
    write_records(path, ["two"])
    run(*command)
    assert (mode(output), "two" in output.read_text()) == (0o660, True)
    path.chmod(0o600)
    run(*command)
    assert mode(output) == 0o600


@pytest.mark.parametrize("start", ["new", "from a model", "left open"])
def test_a_run_is_private(tmp_path, model_file, start):
    if start == "left open":
        shutil.copytree(ROOT / "tests/released/0.1.0/run", tmp_path / "run")
    (tmp_path / "a.txt").write_text("some text")
    model = ["--model", model_file] * (start == "from a model")
    run("up", "a.txt", "--dir", "run", "--history", "old", *model, "--port", free_ports(), "--until-done")
    made = [*(tmp_path / "run").rglob("*"), *(tmp_path / "old").iterdir(), *[tmp_path / "run"] * (start != "left open")]
    assert sum(path.suffix == ".zoey" for path in made) >= 2
    assert [path for path in made if mode(path) & 0o077 and path.stat().st_size] == []
