import dataclasses
import json
import os
import pty
import re
import runpy
import subprocess
import sys
import zipfile

import pytest
from cluster import free_ports
from conftest import ROOT, ZOEY, error_of, run, write_records

import zoey


def test_commands_agree_with_the_library(tmp_path, english, trained):
    path, held_out = tmp_path / "new" / "model.zoey", write_records(tmp_path / "held.jsonl", english[:5])
    run("train", write_records(tmp_path / "text.jsonl", english[5:]), "-o", path, "--size", "1MiB")

    def result(*arguments):
        return json.loads(run(*arguments, "--json").stdout)

    assert result("info", path)["digest"] == trained.info().digest
    assert result("eval", path, held_out) == dataclasses.asdict(trained.eval(english[:5]))
    assert result("eval", path, held_out, "--no-probe") == dataclasses.asdict(trained.eval(english[:5], probe=False))
    assert result("predict", path, "The", "--top", 3) == [
        dataclasses.asdict(each) for each in trained.predict("The", 3)
    ]
    sampled = trained.generate("The", temperature=0.8, seed=3)
    assert result("generate", path, "The", "--temperature", 0.8, "--seed", 3) == dataclasses.asdict(sampled)
    assert run("generate", path, "The").stdout == trained.generate("The").text + "\n"
    assert trained.info().digest in run("info", path).stdout


def test_standard_input_and_the_log(tmp_path):
    command = ["train", "-", "--lines", "-o", tmp_path / "model.zoey", "--log", tmp_path / "log"]
    for _ in range(2):
        assert "learnt 5 tokens" in run(*command, input="one two\nthree\n").stdout
    events = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert [each["tokens_seen"] for each in events if each["event"] == "progress"] == [5, 10]


def test_a_terminal_gets_a_progress_bar(tmp_path, english):
    (tmp_path / "text").write_text("".join(english) * 8)
    ours, theirs = pty.openpty()
    command = [*ZOEY, "train", tmp_path / "text", "-o", tmp_path / "model.zoey"]
    with subprocess.Popen(
        command, stderr=theirs, stdout=subprocess.PIPE, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    ):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert re.search(rb"\d+%.*tokens/s, perplexity \d", shown)


@pytest.mark.parametrize("damage", ["empty", "truncated", "flipped", "text", "zip"])
def test_a_bad_model_gets_one_line_and_is_never_overwritten(tmp_path, model_file, damage):
    good = model_file.read_bytes()
    flipped = good[:5000] + bytes([good[5000] ^ 4]) + good[5001:]
    model_file.write_bytes({"truncated": good[:-1], "flipped": flipped, "text": b"my notes"}.get(damage, b""))
    if damage == "zip":
        with zipfile.ZipFile(model_file, "w") as foreign:
            foreign.writestr("report.xml", "<a/>")
    bad = model_file.read_bytes()
    assert str(model_file) in error_of("train", "-", "-o", model_file, input="text")
    assert str(model_file) in error_of("predict", model_file, "text")
    assert model_file.read_bytes() == bad


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "missing\x1b[2J.txt", "-o", "new.zoey"], r"missing\x1b[2J.txt holds or matches no files"),
        (["train", "a.txt", "-o", "new.zoey", "--size", "4"], "256KiB to 4GiB"),
        (["train", "a.txt", "-o", "model.zoey", "--size", "2MiB"], "has size 1MiB"),
        (["train", "a.txt", "-o", "new.zoey", "--shard", "4/4"], "count from 0"),
        (["train", "a.txt", "-o", "new.zoey", "--log", "model.zoey"], "not a training log"),
        (["train", "a.txt", "-o", "."], "directory"),
        (["train", "a.txt", "-o", "new.trinity"], "zoey trinity train"),
        (["trinity", "train", "a.txt", "-o", "new.zoey"], "end it with .trinity"),
        (["trinity", "info", "model.zoey"], "is Zoey's model"),
        (["train", "model.zoey", "-o", "new.zoey"], "is a model, and not text"),
        (["train", ROOT / "tests/released/0.1.0/model.json", "-o", "new.zoey"], "is a model, and not text"),
        (["info", ROOT / "tests/released/0.1.0/model.trinity"], "is Trinity's model"),
        (["eval", "missing.zoey", "a.txt"], "does not exist"),
        (["generate", "model.zoey", "a", "--temperature", "nan"], "temperature"),
    ],
)
def test_mistakes_get_one_line(tmp_path, model_file, arguments, message):
    (tmp_path / "a.txt").write_text("text")
    assert message in error_of(*arguments, cwd=tmp_path)
    assert not (tmp_path / "new.zoey").exists()


def test_usage_errors_get_one_line():
    assert "--output" in error_of("train", "a.txt", status=2)


def test_a_missing_package_is_named(tmp_path):
    (tmp_path / "aiohttp.py").write_text("raise ModuleNotFoundError(name='aiohttp')")
    command = ["train", f"http://127.0.0.1:{free_ports()}/a.txt", "-o", tmp_path / "new.zoey"]
    assert "pip install aiohttp" in error_of(*command, env=os.environ | {"PYTHONPATH": str(tmp_path)})


def test_help_imports_nothing_heavy():
    script = "import sys, zoey.cli; zoey.cli.app(['train', '--help'], standalone_mode=False); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--size" in printed
    assert not {"numpy", "numba", "rich", "tiktoken"} & set(printed.split())


def test_the_public_names():
    assert {getattr(zoey, name).__name__.removeprefix("zoey.") for name in zoey.__all__} == {
        *("Organism", "Files", "Config", "Context", "Tokenizer", "memory", "swarm", "trinity", "vsa"),
        *("Completion", "Evaluation", "Explained", "Info", "Prediction", "Progress", "Score", "StepReport"),
        *("Draft", "Drafter", "Classifier", "Accuracy", "Classified", "ClassifierInfo", "Learnt", "Reasons", "load"),
        *("InputError", "ModelError", "OptionError", "ZoeyError"),
    }


def test_one_version_is_named_everywhere():
    version = run("--version").stdout.removeprefix("zoey ").strip()
    assert f"\n## {'Unreleased' if '.dev' in version else version}\n" in (ROOT / "CHANGELOG.md").read_text()
    pages = [*(ROOT / "k8s").rglob("*.yaml"), ROOT / "docs/deployment.md"]
    tags = [tag for page in pages for tag in re.findall(r'(?:newTag: "|zoey[\w-]*:)(\d+\.[\w.]+)', page.read_text())]
    assert set(tags) == {version}


@pytest.mark.parametrize("name", ["model.zoey", "model.json"])
def test_samples_continue_the_latest_text_and_change_nothing(tmp_path, name):
    counting = "one two three four five six seven eight nine ten \x1b[2J red green blue black white grey pink"
    write_records(text := tmp_path / "a.jsonl", ["Earlier text.", *[counting] * 30])
    (sample,) = re.findall("sample: (.*)", run("train", text, "-o", tmp_path / name, "--samples").stderr)
    assert re.fullmatch(r" ?\w[^|]* ten \\x1b\[2J red green blue black \|.+", sample)
    assert name == "model.json" or "| white grey pink" in sample
    assert "sample" not in run("train", text, "-o", tmp_path / f"plain-{name}").stderr
    assert (tmp_path / name).read_bytes() == (tmp_path / f"plain-{name}").read_bytes()


def test_the_first_run_filters_and_learns_what_it_is_fed(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples/first_run.py"), run_name="__main__")
    printed = capsys.readouterr().out
    real, *junk = map(int, re.findall(r"kept +(\d+) of", printed))
    assert real > 5 * sum(junk)
    assert ["' marsh'" in line for line in printed.splitlines() if "guards the" in line] == [False, True]
    assert zoey.Organism.load("python.zoey").tokens_seen > 1_000_000
