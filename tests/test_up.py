"""`zoey up`, and every line of the docs that calls it."""

import contextlib
import json
import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import eventually, free_ports
from conftest import ZOEY, digest, error_of, run, run_code, tool, write_records
from test_learning_once import many, sentences, tokens

import zoey
from zoey.v1 import control_pb2
from zoey.wire.client import Client

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@contextlib.contextmanager
def up(folder, *options):
    """Gives the process, its first port, and the lines that it suggests."""
    port = free_ports()
    command = [*ZOEY, "up", "--dir", folder, "--port", str(port), *options]
    default_sigint = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=default_sigint) as process:
        try:
            assert process.stdout.readline() == "Zoey is up. Try:\n"
            yield process, port, [process.stdout.readline().strip() for _ in range(4)]
        finally:
            process.terminate()


def children(process):
    pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return {int(pid): Path(f"/proc/{pid}/cmdline").read_text() for pid in pids}


def alive(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"


def shell(line, folder):
    return run_code("sh", line, folder, [68 if "-max-time" in line else 0])  # grpcurl's DeadlineExceeded


def test_until_done_equals_train_and_a_rerun_learns_only_what_is_new(tmp_path, english, trained):
    write_records(tmp_path / "text.jsonl", english[5:])
    command = [
        "up",
        tmp_path,
        "--dir",
        tmp_path / "run",
        "--history",
        tmp_path / "old",
        "--port",
        free_ports(),
        "--until-done",
    ]
    assert f"{trained.tokens_seen:,} tokens" in run(*command, "--size", "1MiB").stdout
    assert digest(tmp_path / "run") == trained.info().digest
    assert run("predict", tmp_path / "run", "The").stdout == run("predict", *(tmp_path / "old").iterdir(), "The").stdout
    (tmp_path / "new.txt").write_text("one more")
    said = run(*command, "--decoders", 0).stderr
    assert said.startswith("zoey: starting the services")
    assert "already learnt" in said
    assert zoey.Organism.load(tmp_path / "run").tokens_seen == trained.tokens_seen + 3
    assert "has size 1MiB" in error_of(*command, "--size", "2MiB")


def test_a_run_can_start_from_a_model(tmp_path, model_file):
    before = model_file.read_bytes()
    (tmp_path / "new.txt").write_text("one more")
    command = ["up", tmp_path / "new.txt", "--dir", tmp_path / "run", "--port", free_ports(), "--until-done", "--model"]
    for _ in range(2):
        run(*command, model_file)
    assert model_file.read_bytes() == before
    run("train", tmp_path / "new.txt", "-o", model_file)
    assert digest(tmp_path / "run") == digest(model_file)
    assert "did not begin with" in error_of(*command, model_file)
    for size, name, message in (("1MiB", "other.zoey", "did not begin with"), (None, "other.json", "need a .zoey")):
        zoey.Organism(size).save(tmp_path / name)
        assert message in error_of(*command, tmp_path / name)


def test_it_knows_text_as_zoey_train_does(tmp_path):
    def up_and_train(*options):
        run(*command, *options)
        run("train", "in", "-o", "model.zoey", "--size", "256KiB", *options, cwd=tmp_path)
        assert digest(tmp_path / "run") == digest(tmp_path / "model.zoey")
        return zoey.Organism.load(tmp_path / "run").tokens_seen

    folder, lines = many(tmp_path / "in", 150), sentences(3000, 999)
    command = ["up", folder, "--dir", tmp_path / "run", "--port", free_ports(), "--until-done", "--size", "256KiB"]
    command += ["--decoders", 0]
    write_records(folder / "a.jsonl", lines)
    age = up_and_train()
    (folder / "00005.txt").unlink()
    (folder / "a.jsonl").rename(folder / "b.jsonl")
    assert up_and_train() == age
    lines[7] = "Mended."  # which is only known if the new name was saved, though nothing was learnt
    write_records(folder / "b.jsonl", [*lines, "More."])
    assert up_and_train() == (age := age + tokens("Mended.", "More."))
    write_records(folder / "b.jsonl", lines[:-9])
    assert "cannot tell" in run(*command, status=1).stderr.splitlines()[-1]
    assert up_and_train("--if-unsure", "skip") == age


def test_a_damaged_newest_checkpoint_gives_way_to_a_reader(tmp_path):
    for text in ("one", "two"):
        (tmp_path / f"{text}.txt").write_text(text)
        run("up", f"{text}.txt", "--dir", "run", "--port", free_ports(), "--until-done", "--size", "1MiB", cwd=tmp_path)
    older, newest = sorted((tmp_path / "run/checkpoints").glob("*.zoey"))
    newest.write_bytes(newest.read_bytes()[:-9])
    done = run("info", tmp_path / "run", "--json")
    assert json.loads(done.stdout)["digest"] == digest(older)
    assert f"{newest} is damaged; using the older checkpoint {older.name}" in done.stderr
    older.write_bytes(b"")
    assert f"{newest} is not a sound" in error_of("info", tmp_path / "run")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["missing.txt"], "does not exist"), (["--size", "1"], "256KiB"), (["-"], "pipe"), (["bad.jsonl"], "bad.jsonl:1")],
)
def test_a_mistake_ends_it_with_the_cause(tmp_path, options, message):
    (tmp_path / "bad.jsonl").write_text("oops")
    done = run("up", "--dir", "run", "--port", free_ports(), "--until-done", *options, cwd=tmp_path, status=1)
    assert message in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_it_restarts_the_dead_and_leaves_nothing_behind(tmp_path, number):
    with up(tmp_path, "--size", "1MiB") as (process, port, _), Client("Teacher", f"127.0.0.1:{port + 1}") as teacher:
        assert "another zoey up" in error_of("up", "--dir", tmp_path, "--port", free_ports())
        assert "in use" in error_of("up", "--dir", tmp_path / "other", "--port", port)
        teacher.call("Feed", text="first")
        os.kill(next(pid for pid, command in children(process).items() if "zoey_trainer" in command), signal.SIGKILL)
        teacher.call("Feed", text="second", wait=True, timeout=180)
        teacher.call("Feed", text="third")
        eventually(lambda: teacher.call("Status").sources[0].learnt)
        services = children(process)
        assert len(services) == 4
        process.send_signal(number)
        assert process.wait(60) == (130 if number == signal.SIGINT else -number)
    eventually(lambda: not any(map(alive, services)), 60 if number == signal.SIGKILL else 0.1)
    assert zoey.Organism.load(tmp_path).tokens_seen == 6


def test_every_grpcurl_line_that_is_printed_or_documented(tmp_path, english):
    tool("grpcurl")
    page = (Path(__file__).parents[1] / "docs/control.md").read_text()
    lines = re.findall(r"^grpcurl -plaintext .*", page, re.MULTILINE)
    calls = {
        f"{service.full_name}/{call.name}"
        for service in control_pb2.DESCRIPTOR.services_by_name.values()
        for call in service.methods
    }
    assert calls - {word for line in lines for word in line.split()} == {"zoey.v1.Teacher/Configure"}  # needs a teacher

    with up(tmp_path / "run", write_records(tmp_path / "text.jsonl", english)) as (_, port, suggested):
        *_, predicted, _ = (shell(line, tmp_path) for line in suggested)
        assert json.loads(predicted)["predictions"][0]["token"] == " tr"
        replies = {}
        for line in lines:
            moved = re.sub(r":(5005\d)", lambda match: f":{port + int(match[1]) - 50051}", line)
            replies.setdefault(re.findall(r":5005\d (\S+)", line)[0], shell(moved, tmp_path))
    assert json.loads(replies["zoey.v1.Decoder/Predict"])["predictions"][0]["token"] == " marsh"
    assert "zoey.v1.Trainer" in replies["list"]
    assert "SERVING" in replies["grpc.health.v1.Health/Check"]
    assert replies["zoey.v1.Trainer/Watch"].count('"state"') >= 2
    assert all(reply.strip() for reply in replies.values())


def test_until_done_gives_up_on_a_full_disk(tmp_path):
    (tmp_path / "a.txt").write_text("text")
    with subprocess.Popen(
        [*ZOEY, "up", "--dir", "run", "--port", str(free_ports()), "--until-done", "a.txt"],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            store = eventually(
                lambda: [pid for pid, command in children(process).items() if "zoey_checkpoint" in command]
            )
            resource.prlimit(store[0], resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
            assert "File too large" in process.communicate(timeout=180)[1].splitlines()[-1]
        finally:
            process.kill()
    assert process.returncode == 1
