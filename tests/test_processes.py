"""Real processes that are killed, interrupted, short of disk, or started twice."""

import fcntl
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from conftest import ZOEY, digest, error_of, run, write_records

import zoey


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, english):
    return write_records(tmp_path_factory.mktemp("corpus") / "text.jsonl", english * 12)


@pytest.fixture(scope="module")
def expected(corpus):
    run("train", corpus, "-o", corpus.with_name("whole.zoey"), "--size", "1MiB")
    return digest(corpus.with_name("whole.zoey"))


def start(*arguments, **options):
    return subprocess.Popen([*ZOEY, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_killed_at_any_moment_and_rerun(tmp_path, corpus, expected):
    path, chance, saved = tmp_path / "model.zoey", random.Random(1), [0]
    command = ["train", corpus, "-o", path, "--size", "1MiB", "--save-every", 0]
    for threads in (1, 3, 2, 1):
        with start(*command, "--threads", threads) as process:
            wait_until(
                lambda: process.poll() == 0 or (path.exists() and zoey.Organism.load(path).tokens_seen > saved[-1])
            )
            time.sleep(chance.uniform(0, 0.15))
            process.kill()
        saved.append(zoey.Organism.load(path).tokens_seen)
    run(*command)
    assert 0 < saved[1] < zoey.Organism.load(path).tokens_seen
    assert digest(path) == expected
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves(tmp_path, corpus, expected, number):
    path, log = tmp_path / "model.zoey", tmp_path / "log"
    command = ["train", corpus, "-o", path, "--size", "1MiB", "--log", log]
    with start(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        wait_until(lambda: log.exists() and log.stat().st_size)
        process.send_signal(number)
        assert "stopped, and saved" in process.stderr.read()
    assert process.returncode == 128 + number
    assert "resuming" in run(*command).stderr
    assert digest(path) == expected


def test_a_second_trainer_is_refused_and_ctrl_c_ends_a_wait_for_input(tmp_path, corpus, english):
    path, log = tmp_path / "model.zoey", tmp_path / "log"
    options = {"stdin": subprocess.PIPE, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start("train", "-", "-o", path, "--log", log, **options) as first:
        first.stdin.write("".join(english) * 3)
        first.stdin.flush()
        wait_until(lambda: log.exists() and log.stat().st_size)
        assert "another trainer" in error_of("train", corpus, "-o", path)
        first.send_signal(signal.SIGINT)
        assert first.wait(60) == 130
    assert zoey.Organism.load(path).tokens_seen > 0


def test_a_write_that_fails_leaves_the_last_good_model(tmp_path, corpus, model_file):
    before = model_file.read_bytes()
    limit = len(before) // 2  # the write fails midway, as on a full disk
    message = error_of(
        "train", corpus, "-o", model_file, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert "last saved there is intact" in message
    assert model_file.read_bytes() == before
    assert list(tmp_path.iterdir()) == [model_file]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_does_not_grow_with_the_text(tmp_path, english, expected):
    def peak(copies):
        (text := tmp_path / f"{copies}.txt").write_text("".join(english) * copies)
        script = (
            "import atexit, zoey.cli; atexit.register(lambda: print(open('/proc/self/status').read())); zoey.cli.main()"
        )
        command = [sys.executable, "-c", script, "train", text, "-o", tmp_path / f"{copies}.zoey", "--threads", "2"]
        status = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert (tmp_path / f"{copies}.zoey").stat().st_size <= 4 << 20
        return int(status.partition("VmHWM:")[2].split()[0]) / 1000

    short, long = peak(6), peak(60)
    assert long < 400
    assert long < short + 15


def test_compiling_says_so_and_needs_no_writable_folder(tmp_path):
    """Files stand where the cache folders would go, which stops root too."""
    package = shutil.copytree(
        Path(zoey.__file__).parent, tmp_path / "zoey", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    script = "import zoey.vsa as v; print(v.__file__, v.encode_token(0).sum())"

    def use(cache):
        environment = {"PYTHONPATH": str(tmp_path), "HOME": str(cache), "XDG_CACHE_HOME": str(cache)}
        done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
        assert done.stdout.startswith(str(package)), done.stderr
        return done.stderr

    assert "for this run only" in use(os.devnull)
    assert "compiling" in use(tmp_path / "home")
    assert use(tmp_path / "home") == ""
    with (package / "vsa/algebra.py").open("a") as imported:
        imported.write("# changed\n")
    assert "compiling" in use(tmp_path / "home")


@pytest.mark.parametrize("records", [False, True], ids=["text", "records"])
def test_ctrl_c_learns_all_that_a_pipe_has_given(tmp_path, english, records):
    """A pipe cannot be read again. The records end with half of one."""
    path, documents = tmp_path / "model.zoey", english[:40] if records else ["".join(english[:40])]
    given = write_records(tmp_path / "text", documents).read_text() + '{"te' if records else documents[0]
    options = {"stdin": subprocess.PIPE, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start("train", "-", "-o", path, *["--field=text"] * records, **options) as process:
        process.stdin.write(given)
        process.stdin.flush()
        wait_until(lambda: fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4)) == bytes(4))
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    (expected := zoey.Organism()).train(documents)
    assert digest(path) == expected.info().digest
