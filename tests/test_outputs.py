"""The files that score and filter write: no rerun loses, doubles or misjudges anything."""

import functools
import gzip
import http.server
import json
import os
import subprocess
import sys
import threading

import pytest
from conftest import error_of, run, write_records
from test_corpus import GOOD, JUNK, records
from test_learning_once import sentences


@pytest.fixture
def keep(model_file, tmp_path, monkeypatch):
    """Gives the arguments of a filter that drops junk, in a folder with Monday's and Tuesday's input."""
    monkeypatch.chdir(tmp_path)
    for day in ("mon", "tue"):
        (tmp_path / day).mkdir()
        write_records(tmp_path / day / "part-0.jsonl", [f"{GOOD} It is {day}.", JUNK])
    return lambda *more: ["filter", model_file, "--max-perplexity", 2000, *more]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_url_with_another_query_replaces_nothing(tmp_path, keep):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "mon")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/part-0.jsonl"
        run(*keep(f"{url}?id=1", "-o", "kept"))
        assert "skipped 1 of 1" in run(*keep(f"{url}?id=1&signed=anew", "-o", "kept")).stderr
        write_records(tmp_path / "mon/part-0.jsonl", [GOOD] * 3)
        before = contents(tmp_path)
        assert "under another query" in error_of(*keep(f"{url}?id=2", "-o", "kept"))
        assert contents(tmp_path) == before
        server.shutdown()


def test_another_input_of_the_same_name_replaces_nothing(tmp_path, keep):
    run(*keep("mon", "-o", "kept"))
    write_records(tmp_path / "tue/a.jsonl", [GOOD])
    before = contents(tmp_path)
    assert "holds the results of" in error_of(*keep("tue", "-o", "kept"))
    assert contents(tmp_path) == before
    (tmp_path / "mon").rename(tmp_path / "moved")
    assert "holds the results of" in error_of(*keep("tue", "-o", "kept"))
    assert "skipped 1 of 1" in run(*keep("moved", "-o", "kept")).stderr
    write_records(tmp_path / "moved/part-0.jsonl", [GOOD] * 3)
    assert "kept 3 of 3" in run(*keep("moved", "-o", "kept")).stderr


def test_an_output_is_never_its_own_input_and_an_edited_one_stays(tmp_path, keep):
    run(*keep("mon", "-o", "kept"))
    write_records(tmp_path / "kept/part-0.jsonl", ["Edited."])
    before = contents(tmp_path)
    for inputs in ("kept", "kept/part-0.jsonl"):
        assert "both an input and an output" in error_of(*keep(inputs, "-o", "kept"))
    assert "both an input and an output" in error_of(*keep("kept", "-o", "other", "--rejected", "kept"))
    assert "has been changed since it was made" in error_of(*keep("mon", "-o", "kept"))
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("text", "options"), [(f'{{"text": "{GOOD}"}}\noops\n', []), ("oops\n", ["--skip-bad"])])
def test_a_redo_that_fails_leaves_the_earlier_outputs(tmp_path, keep, text, options):
    run(*(command := keep("mon", "-o", "out/kept", "--rejected", "out/dropped", *options)))
    before = contents(tmp_path / "out")
    (tmp_path / "mon/part-0.jsonl").write_text(text)
    for _ in range(2):
        run(*command, status=1)
        assert contents(tmp_path / "out") == before


def test_a_redaction_that_keeps_the_size_and_the_time_is_redone(tmp_path, model_file):
    path = write_records(tmp_path / "a.jsonl", [*sentences(2000), "secret", *sentences(2000, 1)])
    run(*(command := ["score", model_file, path, "-o", tmp_path / "out"]))
    before = path.stat()
    path.write_text(path.read_text().replace("secret", "XXXXXX"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    run(*command)
    assert "secret" not in (tmp_path / "out/a.jsonl").read_text()
    path.touch()
    assert "skipped 1 of 1" in run(*command).stderr


def test_outputs_of_inputs_that_are_gone(tmp_path, keep):
    write_records(tmp_path / "mon/b.jsonl", [GOOD])
    run(*(command := keep("mon", "-o", "kept")))
    (tmp_path / "mon/b.jsonl").rename(tmp_path / "mon/c.jsonl")
    assert "kept/b.jsonl already holds results of mon/c.jsonl" in error_of(*command)
    (tmp_path / "mon/c.jsonl").unlink()
    assert "kept/b.jsonl, though the input has been deleted" in run(*command).stderr
    assert (tmp_path / "kept/b.jsonl").exists()


def test_an_input_that_has_been_packed_does_not_give_its_results_twice(tmp_path, keep):
    run(*(command := keep("mon", "-o", "kept")))
    before, path = (tmp_path / "kept/part-0.jsonl").read_text(), tmp_path / "mon/part-0.jsonl"
    path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    assert "there twice" in error_of(*command)
    (tmp_path / "kept/part-0.jsonl").unlink()
    run(*command)
    assert gzip.decompress((tmp_path / "kept/part-0.jsonl.gz").read_bytes()).decode() == before


BAD = [
    b'  {"text": "cut',
    b'{"text": "caf\xe9"}',
    b'{"body": 1}',
    f'{{"text": "{JUNK}", "text": "{GOOD}"}}'.encode(),
    f'{{"\\u0074ext" : "{JUNK}", "text": "{GOOD}"}}'.encode(),
    f'{{"messages": [{{"content": "{JUNK}", "content": "{GOOD}"}}]}}'.encode(),
    *(
        json.dumps({"messages": [{"content": GOOD}, {"content": content}]}).encode()
        for content in ({"text": JUNK}, 7, [{"type": "text", "words": JUNK}], [[JUNK]], [{"text": {"value": JUNK}}])
    ),
]


@pytest.mark.parametrize("threads", [1, 3])
def test_bad_records_are_rejected_as_they_came_and_never_pass(tmp_path, keep, threads):
    fine = [
        f'{{"id": 1, "id": 2, "meta": {{"text": ""}}, "text": "{GOOD}"}}'.encode(),
        json.dumps({"messages": [{"content": [GOOD, {"type": "image_url", "image_url": {}}]}]}).encode(),
    ]
    junk = json.dumps({"text": JUNK}).encode()
    (tmp_path / "a.jsonl").write_bytes(b"\n".join([*BAD[:2], junk, *fine, *BAD[2:]]))
    done = run(*keep("a.jsonl", "--skip-bad", "-o", "kept", "--rejected", "dropped", "--threads", threads))
    assert f"skipped: {len(BAD)}" in done.stderr
    assert (tmp_path / "kept/a.jsonl").read_bytes().splitlines() == fine
    dropped = (tmp_path / "dropped/a.jsonl").read_bytes().splitlines()
    assert json.loads(dropped.pop(2))["reason"].startswith("perplexity")
    assert dropped == BAD


def test_a_bad_line_of_text_is_rejected_too(tmp_path, keep):
    (tmp_path / "a.txt").write_bytes(b"caf\xe9\n" + GOOD.encode())
    assert run(*keep("a.txt", "--lines", "--skip-bad", "--rejected", "dropped")).stdout == f"{GOOD}\n"
    assert (tmp_path / "dropped/a.txt.jsonl").read_bytes() == b"caf\xe9\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_huge_record_of_small_objects_is_passed_over_in_little_memory(tmp_path, keep):
    with gzip.open(tmp_path / "a.jsonl.gz", "wt", compresslevel=1) as file:
        file.writelines(['{"text": "a", "x": [', *["{}," * 1_000_000] * 50, "{}]}\n", json.dumps({"text": GOOD})])
    assert "a.jsonl.gz:1: a record has over 4,194,304 names and values" in error_of(*keep("a.jsonl.gz"))
    script = (
        "import atexit, zoey.cli; atexit.register(lambda: print(open('/proc/self/status').read())); zoey.cli.main()"
    )
    arguments = map(str, keep("a.jsonl.gz", "--skip-bad", "--rejected", "dropped"))
    printed = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True).stdout
    assert records(printed.splitlines()[0]) == [{"text": GOOD}]
    assert int(printed.partition("VmHWM:")[2].split()[0]) < 400_000
    assert len(gzip.decompress((tmp_path / "dropped/a.jsonl.gz").read_bytes())) == 150_000_025


def test_commas_and_quotes_within_a_long_text_are_no_values(tmp_path, monkeypatch):
    from test_files import read

    from zoey.inputs import records

    monkeypatch.setattr(records, "MOST_VALUES", 5)
    texts = [" " * shift + '\\", [{\\' * 30_000 for shift in range(10)]
    assert read(write_records(tmp_path / "a.jsonl", texts)) == texts


def test_no_option_is_passed_over(keep, model_file):
    assert "--against is given 2 times" in error_of(*keep("mon", *["--against", model_file] * 2), status=2)
    assert "--format is given 2 times" in error_of("trinity", "eval", "m", "t", "--format=a", "--format=b", status=2)
    for inputs in ("mon", "-"):
        assert "leave --lines out" in error_of(*keep(inputs, "--lines"), input='{"text": "a"}')
    assert "twice" in error_of("train", "mon", "-o", "new.zoey", "--set", "heads.k3=0", "--set", "heads.k3=1")
