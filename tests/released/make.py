"""In tests/, `python -m released.make` adds a folder of this version's files and their scores. Run it for a release."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from cluster import Cluster, eventually, flags, free_ports
from fake_tgi import FakeTgi
from vocabularies import like_llama

import zoey
from zoey.inputs.warehouse import Record
from zoey.trinity import Trinity
from zoey_teacher.warehouse import SMALLEST_CAP, Warehouse

HERE = Path(__file__).parent
LEARNT = "The grey heron guards the marsh, and the café by the weir sells tea to those who watch it.\n"
SCORED = [
    "A model learns the text of a file, and the size of the file never changes.",
    "The heron left the marsh. Когда? 何時? The heron left the marsh at 06:15.",
]
PROMPT = "The size of the"
MODELS = ["model.zoey", "model.json", "model.trinity", "run", "own.zoey", "classifier.zoey", "operated"]
LIVE = {"token_budget": 60, "hold_back": 2}


def scores(path):
    """What a later release must find too."""
    if path.suffix == ".trinity":
        model = Trinity.load(path)
        result = model.eval("\n".join(SCORED))
        return model.metadata._asdict() | {
            f"scored {name}": getattr(result, name) for name in ("loss", "perplexity", "top1")
        }
    if path.name == "classifier.zoey":
        model = zoey.Classifier.load(path)
        return {name: getattr(model.info(), name) for name in ("documents_seen", "label_field", "labels", "digest")} | {
            f"{each.predicted} for {text}": each.confidence
            for text, each in zip(SCORED, model.classify(SCORED), strict=True)
        }
    model = zoey.Organism.load(path)
    own = ("tokenizer", "normalize", "description", "licence") if path.name == "own.zoey" else ()
    return {
        **{name: getattr(model.info(), name) for name in ("tokens_seen", "step", "best_score", "seed", "digest", *own)},
        "perplexity": model.eval(SCORED).perplexity,
        "perplexity without the probe": model.eval(SCORED, probe=False).perplexity,
        **{f"probability of {each.id}": each.probability for each in model.predict(PROMPT, 3)},
    }


def start(cluster, teacher):
    cluster.start_all(f"--teacher={teacher.url}", *flags(**LIVE), decoders=0, size="256KiB")
    eventually(lambda: cluster.status("teacher").hose.state == "spent")


def remembered(cluster):
    """What a run's services know beside its model."""
    era = eventually(lambda: cluster.status("trainer").era)  # by when the checkpoint service has read its folder
    listed, asked = cluster.call("checkpoint", "List").checkpoints, cluster.call("teacher", "Configure")
    return {
        "era": era,
        "pinned": [each.name for each in listed if each.pinned],
        "left": [each.name for each in listed if each.left],
        "curve": [each.tokens_seen for each in eventually(lambda: cluster.status("trainer").held_out)],
        "held back": cluster.status("teacher").held_out_documents,
        "asked": [asked.prompts, asked.system_prompt, asked.temperature, asked.tokens_left],
    }


def operate(folder):
    """A run with a live teacher, which has been configured, made to forget, pinned and rolled back."""
    with Cluster(folder) as cluster, FakeTgi(cluster.ports["spare"]) as teacher:
        start(cluster, teacher)
        cluster.call("teacher", "Configure", prompts=["a", "b"], system_prompt="Be brief.", temperature=0.5)
        cluster.feed("To be forgotten.", wait=True)
        cluster.call("teacher", "Forget", id="To be forgotten.", wait=True)
        good = cluster.feed(LEARNT, wait=True).tokens_seen
        cluster.call("checkpoint", "Pin", tokens_seen=good)
        cluster.feed("To be left behind.", wait=True)
        cluster.call("trainer", "Rollback", tokens_seen=good)
        cluster.stop("teacher", "trainer", "checkpoint")
    with Cluster(folder) as cluster, FakeTgi(cluster.ports["spare"]) as teacher:
        start(cluster, teacher)
        known = remembered(cluster)
        cluster.stop("teacher", "trainer", "checkpoint")
    for log in folder.glob("*.log"):
        log.unlink()
    return known


def make(folder):
    def run(*arguments):
        subprocess.run([sys.executable, "-m", "zoey", *map(str, arguments)], cwd=folder, check=True)

    def feed(record):
        with Warehouse(folder / "run/warehouse", SMALLEST_CAP) as warehouse:
            warehouse.append(record)

    folder.mkdir()
    (folder / "learnt.txt").write_text(LEARNT, encoding="utf-8")
    texts = [*sorted((HERE.parents[1] / "docs").glob("*.md")), "learnt.txt"]
    # Three passes are enough for the map to sleep, and a short window for the swarm to mutate.
    options = ["--passes", 3, "--seed", 7, "--set", "mutation.window=4"]
    run("train", *texts, "-o", "model.zoey", "--size", "256KiB", "--swarm-every", 2, *options)
    run("train", *texts, "-o", "model.json", *options)
    run("trinity", "train", *texts, "-o", "model.trinity", "--epochs", 3)

    own = ["--tokenizer", (tokenizer := like_llama(folder)).name, "--normalize", "--half-life", 100_000]
    run(
        "train", *texts, "-o", "small.zoey", "--size", "256KiB", *own, "--description", "Her manual", "--licence", "MIT"
    )
    run("resize", "small.zoey", "--size", "384KiB", "-o", "own.zoey")
    pages = [{"text": line, "page": path.stem} for path in texts[:3] for line in path.read_text().splitlines()[:60]]
    (folder / "labelled.jsonl").write_text("".join(json.dumps(each) + "\n" for each in pages if each["text"]))
    run("train", "labelled.jsonl", "--label", "page", "-o", "classifier.zoey", "--size", "256KiB")
    for path in (tokenizer, folder / "small.zoey", folder / "labelled.jsonl"):
        path.unlink()

    feed(Record("A fed sentence.", id="first", repeat=2))
    stack = ["--dir", "run", "--history", "history", "--size", "256KiB", "--port", free_ports(), "--until-done"]
    run("up", "learnt.txt", *stack)
    feed(Record("A taught reply", alternatives={1: [(7817, 0.5), (4451, 0.25)]}))  # left for a later release to learn
    (folder / "run/services.log").unlink()

    expected = {"services": operate(folder / "operated")} | {name: scores(folder / name) for name in MODELS}
    (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    make(HERE / version("zoey-vsa"))
