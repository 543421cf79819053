"""What the benchmarks share: corpora as ids, timing side by side, and Markdown tables."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

import zoey
from zoey.arrays import Tokens
from zoey.parallel import thread_count
from zoey.resuming.sources import read_chunks
from zoey.text.builtin import GPT2

BUILD = Path(__file__).parents[1] / "build"
ZOEY = [sys.executable, "-m", "zoey"]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpora", nargs="+", type=Path, help="folders, each with train.* and valid.*")
    return parser


def run(*command: object, given: bytes = b"") -> bytes:
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr[-2000:].decode(errors='replace')}")
    return done.stdout


def part(corpus: Path, name: str) -> Path:
    """A corpus is a folder with `train.*` and `valid.*`, in any form that Zoey reads."""
    for path in corpus.glob(f"{name}.*"):
        return path
    raise SystemExit(f"{corpus} has no file named {name}.*")


def texts_of(path: Path) -> Iterator[str]:
    return ("".join(document.parts) for document in zoey.Files(path).all_documents())


def ids_of(documents: Path | Iterable[str]) -> Tokens:
    return np.concatenate([chunk.tokens for chunk in read_chunks(documents, GPT2, thread_count())])


def trained(size: str, *texts: Tokens) -> zoey.Organism:
    (model := zoey.Organism(size)).train(texts)
    return model


def side_by_side(*jobs: Callable[[], object], rounds: int = 5, uncounted: int = 1) -> list[float]:
    """Each job's median seconds. The jobs take turns, after `uncounted` rounds."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + uncounted):
        for job, taken in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[uncounted:]) for taken in times]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print("\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), end="\n\n", flush=True)


def repeated(job: Callable[[], object], times: int) -> Callable[[], None]:
    def run() -> None:
        for _ in range(times):
            job()

    return run


def resident() -> int:
    """This process's own memory, in MiB."""
    return int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]) >> 10
