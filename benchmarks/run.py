"""Run the benchmarks, and put their tables and the plot into the docs. They take three hours on two cores."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import debian
import kenlm_tools
import plot

HERE = Path(__file__).parent
PAGES = [HERE.parent / "README.md", *(HERE.parent / "docs").glob("*.md")]
CORPORA = ("wikitext2", "chat", "books")
# The tables that each part prints, in order. In the docs, a table follows a comment with its name.
PARTS = {
    "quality": ("quality", "short"),
    "other-text": ("other-text",),
    "learning": ("order", "evolution", "taught", "resize"),
    "scale": ("scale",),
    "vocabularies": ("vocabularies",),
    "filtering": ("filtering", "repetition", "merging"),
    "classifying": ("classifying",),
    "selecting": ("selecting", "cleaning", "fitting"),
    "drafting": ("drafting",),
    "hosts": ("workloads", "hosts", "sampling"),
    "speed": ("speed",),
    "throughput": ("throughput",),
    "endless": ("billion", "diet"),
    "commands": ("commands",),
    "formats": ("formats",),
    "stack": ("stack", "latency", "decoders"),
    "classic": ("cleanup", "step", "classic"),
    "capacity": ("capacity",),
    "trinity": ("trinity-speed", "trinity-training", "trinity"),
    "gpu": ("gpu",),
    "checking": ("checking",),
}
TABLE = r"(?:\|.*\n)+"


def command(part: str, data: Path) -> list[object]:
    _, chat, books = corpora = [data / name for name in CORPORA]
    match part:
        case "quality":
            return ["quality.py", *corpora, "--short"]
        case "other-text":
            return ["quality.py", *map(debian.corpus, debian.CORPORA | debian.WHOLE), "--sizes", "1MiB", "4MiB"]
        case "vocabularies":
            return ["vocabularies.py", *corpora, *map(debian.corpus, ("russian-manuals", "japanese-manuals"))]
        case "filtering":
            others = data / "news", data / "replies", *map(debian.corpus, ("russian-manuals", "japanese-manuals"))
            foreign = debian.corpus("german-quotes") / "train.jsonl"
            return [
                "filtering.py",
                *corpora,
                "--foreign",
                foreign,
                "--languages",
                data / "languages",
                "--others",
                *others,
            ]
        case "classifying":
            return ["classifying.py", data / "news", data / "languages"]
        case "selecting":
            return ["selecting.py", data]
        case "endless":
            return ["endless.py", books, chat]
        case "learning":
            return ["learning.py", *corpora, "--taught", data / "taught"]
        case "commands" | "formats" | "stack" | "throughput":
            return [f"{part}.py", books]
        case "drafting":
            return ["drafting.py", data / "replies"]
        case "hosts":
            return ["hosts.py", data, data / "smollm2.gguf"]
        case "capacity":
            return ["../examples/capacity.py"]
        case "trinity":
            return ["trinity.py", data / "shakespeare/input.txt"]
        case "gpu" | "checking":
            return [f"{part}.py"]
    return [f"{part}.py", *corpora]


def publish(name: str, table: str) -> None:
    marker = f"<!-- {name} -->\n"
    (page,) = (page for page in PAGES if marker in page.read_text())
    page.write_text(re.sub(f"{marker}(?:{TABLE})?", lambda _: marker + table, page.read_text()))


def published(name: str) -> list[dict[str, str]]:
    (table,) = (found for page in PAGES for found in re.findall(f"<!-- {name} -->\n({TABLE})", page.read_text()))
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def headlines() -> str:
    quality = {row["Corpus"]: row for row in published("quality") if row["Size"] == "4MiB"}
    speed = {row["Work"]: row for row in published("speed")}
    rows = [["", *CORPORA], ["---"] * (1 + len(CORPORA))]
    for label, column in (
        ("Zoey's perplexity", "Zoey"),
        ("Zoey's, without her probe", "Zoey, no probe"),
        ("KenLM's perplexity", "KenLM"),
    ):
        rows.append([label, *(quality[corpus][column] for corpus in CORPORA)])
    for label, work in (
        ("Speed / KenLM's: learning", "Learn from ids"),
        ("Speed / KenLM's: scoring, without the probe", "Score ids, no probe; KenLM's trie"),
        ("Speed / KenLM's: the five likeliest next tokens", "Top 5 next tokens"),
    ):
        rows.append([label, *(speed[work][corpus].split("**")[1] for corpus in CORPORA)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def has_gpu() -> bool:
    import torch

    return bool(torch.cuda.is_available())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the corpora that docs/benchmarks.md names")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    kenlm_tools.install_module()
    for part in options.only:
        if part in ("gpu", "checking") and not has_gpu():
            print("There is no GPU, so its table stays as it is.")
            continue
        arguments = map(str, command(part, options.data.resolve()))
        done = subprocess.run([sys.executable, *arguments], cwd=HERE, stdout=subprocess.PIPE, text=True, check=True)
        print(done.stdout, flush=True)
        for name, table in zip(PARTS[part], re.findall(f"(?m)^{TABLE}", done.stdout), strict=True):
            publish(name, table)
    plot.draw(published("quality"), HERE.parent / "docs/perplexity.svg")
    publish("headlines", headlines())


if __name__ == "__main__":
    main()
