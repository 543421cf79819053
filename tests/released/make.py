"""`python tests/released/make.py` adds a folder of this version's files, and their scores. Run it once a new format."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import zoey
from zoey.inputs.warehouse import Record
from zoey.trinity import Trinity
from zoey.wire.addresses import free_ports
from zoey_teacher.warehouse import SMALLEST_CAP, Warehouse

HERE = Path(__file__).parent
LEARNT = "The grey heron guards the marsh, and the café by the weir sells tea to those who watch it.\n"
SCORED = [
    "A model learns the text of a file, and the size of the file never changes.",
    "The heron left the marsh. Когда? 何時? The heron left the marsh at 06:15.",
]
PROMPT = "The size of the"


def scores(path):
    """What a later release must find too."""
    if path.suffix == ".trinity":
        model = Trinity.load(path)
        result = model.eval("\n".join(SCORED))
        return model.metadata._asdict() | {
            f"scored {name}": getattr(result, name) for name in ("loss", "perplexity", "top1")
        }
    model = zoey.Organism.load(path)
    return {
        **{name: getattr(model.info(), name) for name in ("tokens_seen", "step", "best_score", "seed", "digest")},
        "perplexity": model.eval(SCORED).perplexity,
        "perplexity without the probe": model.eval(SCORED, probe=False).perplexity,
        **{f"probability of {each.id}": each.probability for each in model.predict(PROMPT, 3)},
    }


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

    feed(Record("A fed sentence.", id="first", repeat=2))
    stack = ["--dir", "run", "--history", "history", "--size", "256KiB", "--port", free_ports(4), "--until-done"]
    run("up", "learnt.txt", *stack)
    feed(Record("A taught reply", alternatives={1: [(7817, 0.5), (4451, 0.25)]}))  # left for a later release to learn
    (folder / "run/services.log").unlink()

    expected = {name: scores(folder / name) for name in ("model.zoey", "model.json", "model.trinity", "run")}
    (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    make(HERE / version("zoey-vsa"))
