"""What the benchmarks share: corpora as ids, timing side by side, and Markdown tables."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import zoey
from zoey.arrays import Tokens
from zoey.parallel import thread_count
from zoey.text.sources import read_chunks


def part(corpus: Path, name: str) -> Path:
    """A corpus is a folder with `train.*` and `valid.*`, in any form that Zoey reads."""
    for path in corpus.glob(f"{name}.*"):
        return path
    raise SystemExit(f"{corpus} has no file named {name}.*")


def ids_of(path: Path) -> Tokens:
    return np.concatenate([chunk.tokens for chunk in read_chunks(zoey.Files(path), thread_count())])


def side_by_side(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each job's median seconds. The jobs take turns, after a round that is not counted."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, taken in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[1:]) for taken in times]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print("\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), end="\n\n", flush=True)
