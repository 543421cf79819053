"""The JSON checkpoint, and the commands on it."""

import json
import re
import runpy
import zipfile
from pathlib import Path

import pytest
from conftest import digest, error_of, run, write_records
from test_store import fill
from test_training import train

import zoey
from zoey import Organism

SPEC_KEYS = [
    "step",
    "tokens_seen",
    "best_score",
    "eval_best_acc",
    "swarm_hv",
    "map_acc",
    "map_ver",
    "bf_programs",
    "dsl_programs",
]


@pytest.fixture
def checkpoint(tmp_path, english):
    with Organism.open(tmp_path / "model.json") as model:
        model.train(english[:6])
    return tmp_path / "model.json"


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_specifications_keys_alone_load_as_an_editor_saves_them(checkpoint):
    record, whole = json.loads(checkpoint.read_text()), Organism.load(checkpoint)
    assert [len(record[key]) for key in ("swarm_hv", "map_acc", "bf_programs", "dsl_programs")] == [1000, 1000, 3, 27]
    text = json.dumps({key: record[key] for key in SPEC_KEYS}, indent=4)
    checkpoint.write_text(text, encoding="utf-8-sig", newline="\r\n")
    with Organism.open(checkpoint) as model:
        assert model.predict("The") == whole.predict("The")
        model.train(["more"])
    after = json.loads(checkpoint.read_text())
    assert (after["step"], after["tokens_seen"]) == (record["step"] + 1, record["tokens_seen"] + 2)
    assert after["dsl_programs"] == record["dsl_programs"]


@pytest.mark.parametrize(("name", "size"), [("model.json", None), ("model.zoey", "256KiB")])
def test_resuming_is_exact_across_mutations(tmp_path, english, name, size):
    text, options = write_records(tmp_path / "text.jsonl", english[:40]), {"size": size, "swarm_every": 1}
    for path in (whole := tmp_path / f"whole-{name}", parts := tmp_path / name):
        Organism(size, config={"mutation.window": 3}).save(path)
    mutated = []
    train(whole, text, threads=1, on_step=lambda report: mutated.extend(report.mutations), blind=True, **options)
    while not train(parts, text, stop_after=2, threads=2, **options):
        pass
    assert mutated
    assert digest(parts) == digest(whole)


def test_the_checkpoint_stays_at_tens_of_kilobytes(checkpoint):
    model = Organism.load(checkpoint)
    model.classic.map.acc[:] = -32767
    for index in range(5, 32):
        model.classic.swarm.replace(index, "out = bundle(ctx, ctx, ctx);" * 12)
    fill(model._state.ledger, 10_000)
    model.save(checkpoint)
    assert checkpoint.stat().st_size < 35_000


def test_another_map_ver_clean_starts_the_map_and_keeps_the_old_file(tmp_path, checkpoint):
    edit(checkpoint, map_ver=3, map_acc={"old": "form"})
    old = checkpoint.read_bytes()
    assert "map_ver 3" in run("info", checkpoint).stderr
    assert list(tmp_path.iterdir()) == [checkpoint]
    model = Organism.load(checkpoint)
    assert not model.classic.map.acc.any()
    assert model.classic.swarm.programs("dsl") == json.loads(old)["dsl_programs"]

    (tmp_path / "a.txt").write_text("more")
    said = run("train", tmp_path, "-o", checkpoint).stderr
    (kept,) = tmp_path.glob("model.json.old-*")
    assert kept.read_bytes() == old
    assert kept.name in said
    assert "learnt 0 tokens" in run("train", tmp_path, "-o", checkpoint).stdout
    record = json.loads(checkpoint.read_text())
    assert (record["map_ver"], record["tokens_seen"]) == (4, model.tokens_seen + 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"swarm_hv": [3] * 1000}, "swarm_hv"),
        ({"map_acc": [0] * 999}, "map_acc"),
        ({"map_acc": [40000] * 1000}, "map_acc"),
        ({"bf_programs": ["+", "+", "["]}, "Brainfuck"),
        ({"bf_programs": ["+", "+", "+" * 129]}, "128"),
        ({"dsl_programs": []}, "27 dsl_programs"),
        ({"step": -1}, "step"),
    ],
)
def test_a_bad_checkpoint_is_refused(checkpoint, changes, message):
    edit(checkpoint, **changes)
    with pytest.raises(zoey.ModelError, match=message):
        Organism.load(checkpoint)


@pytest.mark.parametrize("text", ["", '{"name": "my-package"}', '{"step": 1, "tok', "[1]"])
def test_other_json_is_never_overwritten(tmp_path, text):
    (path := tmp_path / "package.json").write_text(text)
    with pytest.raises(zoey.ModelError), Organism.open(path):
        pass
    assert path.read_text() == text


def test_a_zoey_files_json_is_a_checkpoint(tmp_path, model_file, trained):
    with zipfile.ZipFile(model_file) as archive:
        alone = Organism.load(archive.extract("organism.json", tmp_path))
    assert (alone.classic.map.acc == trained.classic.map.acc).all()
    assert alone.info().agents == trained.info().agents
    with pytest.raises(zoey.OptionError, match=r"\.zoey"):
        trained.save(tmp_path / "loses-the-map.json")


def test_every_command_takes_a_checkpoint(tmp_path, english):
    text, path, log = write_records(tmp_path / "text.jsonl", english[:8]), tmp_path / "a.json", tmp_path / "log"
    settings = ["--set", "mutation.window=2", "--set", "swarm.dsl=4"]
    run("train", text, "-o", path, "--log", log, *settings)
    model = Organism.load(path)
    steps = [event for event in map(json.loads, log.read_text().splitlines()) if event["event"] == "step"]
    assert [step["step"] for step in steps] == list(range(1, model.classic.step + 1))
    assert len(steps[1]["scores"]) == len(steps[1]["blind_scores"]) == 9
    assert len(steps[1]["mutations"]) == 3

    shown = run("info", path).stdout
    assert "swarm.dsl=4 mutation.window=2" in shown
    assert all(agent.program in shown for agent in model.info().agents)
    assert (
        json.loads(run("eval", path, "-", "--json", input="a b c").stdout)["perplexity"]
        == model.eval(["a b c"]).perplexity
    )
    assert json.loads(run("predict", path, "The", "--json").stdout)[0]["id"] == model.predict("The")[0].id
    assert run("generate", path, "The").stdout == model.generate("The").text + "\n"

    run("train", text, "-o", path, *settings)
    for option, message in [
        ("--set=swarm.dsl=5", "swarm.dsl 4 for life"),
        ("--set=swarm.lisp=5", "no setting"),
        ("--set=gates.rank=many", "gates.rank"),
        ("--size=1MiB", "leave --size out"),
        ("--swarm-every=2", "choose 1"),
    ]:
        assert message in error_of("train", text, "-o", path, option)


def test_chat_continues_the_conversation_with_either_kind(checkpoint, model_file):
    for path in (checkpoint, model_file):
        done, model = run("chat", path, input="The value\n\nWhy\x1b?\n"), Organism.load(path)
        assert "does not answer questions" in done.stderr
        first = model.generate("The value").text
        second = model.generate(f"The value{first}\nWhy\x1b?").text
        assert done.stdout == f"The value |{first}\nWhy\\x1b? |{second}\n"


def example(name, capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / name), run_name="__main__")
    rows = re.findall(r"^(?:\| )?(.+?)[ |]+([\d,.]+)(?:% \|)?$", capsys.readouterr().out, re.MULTILINE)
    return {label.strip(): float(value.replace(",", "")) for label, value in rows}


def test_the_capacity_example(capsys):
    recalled = example("capacity.py", capsys)
    assert recalled["4"] == 100 > recalled["32"] > recalled["256"]


def test_the_ablation_example(capsys):
    perplexity = example("ablation.py", capsys)
    assert len(set(perplexity.values())) == len(perplexity) == 11
    assert perplexity["all heads"] < perplexity["no probe"]


def test_the_agent_example(capsys):
    scores = example("dsl_agent.py", capsys)
    assert scores["ours, sighted"] > scores["the others, sighted"] + 3
    assert scores["ours, sighted"] > scores["ours, blind"] + 3
