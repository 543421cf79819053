"""An endless stream: a billion tokens of sources, and what a half-life gains when the diet changes."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import debian
import numpy as np
from measure import arguments, ids_of, part, print_table, resident

import zoey
from zoey.arrays import Tokens
from zoey.text.builtin import GPT2

DIET_SIZE, PASSES, HALF_LIFE = "1MiB", 10, "2M"
STOPS = (10**7, 10**8, 25 * 10**7, 5 * 10**8, 10**9)
HELD_OUT, LONGEST_HELD = 400, 2000  # one file in so many, and its first tokens that are scored


def diet_rows(old: Path, new: Path) -> Iterator[list[str]]:
    first, second = ids_of(part(old, "train")), ids_of(part(new, "train"))
    diets = {
        f"{old.name} alone": (old, [first]),
        f"{new.name} alone": (new, [second]),
        f"{new.name}, after {PASSES} passes over {old.name}": (new, [*[first] * PASSES, second]),
    }
    for name, (corpus, texts) in diets.items():
        models = [zoey.Organism(DIET_SIZE, half_life=half_life) for half_life in (HALF_LIFE, None)]
        for model in models:
            model.train(texts)
        yield [name, *(f"{model.eval(part(corpus, 'valid')).perplexity:.1f}" for model in models)]


def files_of(package: str) -> list[Tokens]:
    """They stay on disk."""
    ids = np.memmap(debian.source_ids(package), "<u2", "r")
    ends = np.concatenate(
        [first + np.flatnonzero(ids[first : first + 2**24] == GPT2.end) for first in range(0, len(ids), 2**24)]
    )
    return np.split(np.asarray(ids), ends[:-1] + 1)


def up_to(files: Iterator[Tokens], tokens: int) -> Iterator[Tokens]:
    while tokens > 0 and (file := next(files, None)) is not None:
        tokens -= len(file)
        yield file


def billion_rows(path: Path) -> Iterator[list[str]]:
    """The packages come one after another, from the smallest, and nothing is read twice."""
    packages = sorted(map(files_of, debian.SOURCES), key=lambda files: sum(map(len, files)))
    held = [[file[:LONGEST_HELD] for file in files[HELD_OUT - 1 :: HELD_OUT]] for files in packages]
    train = (file for files in packages for number, file in enumerate(files, 1) if number % HELD_OUT)
    with zoey.Organism.open(path) as model:
        for stop in STOPS:
            progress = model.train(up_to(train, stop - model.tokens_seen))
            memory = resident()
            scores = [
                f"{model.eval(each, probe=False).perplexity:.1f}" for each in ([*itertools.chain(*held)], held[0])
            ]
            error = max(abs(model.distribution(file[:200][:-1]).sum() - 1) for files in held for file in files)
            yield [
                f"{model.tokens_seen / 1e6:,.0f}",
                f"{model.eval([*itertools.chain(*held)]).perplexity:.2f}",
                *scores,
                *(f"{path.stat().st_size:,}", f"{memory}"),
                *(f"{progress.tokens / progress.seconds / 1e6:.1f}", f"{error:.0e}"),
            ]


def main() -> None:
    corpora = arguments(f"{__doc__} The first corpus is the old diet, and the second the new.").parse_args().corpora
    with tempfile.TemporaryDirectory() as scratch:
        header = [
            "Million tokens",
            "Perplexity",
            "No probe",
            "The first package, no probe",
            "File, bytes",
            "Process, MiB",
            "Million a second",
            "Error in Σp",
        ]
        print_table(header, list(billion_rows(Path(scratch) / "model.zoey")))
    print_table(["Learnt and scored", f"With a half-life of {HALF_LIFE}", "Without"], list(diet_rows(*corpora[:2])))


if __name__ == "__main__":
    main()
