"""An endless stream: how well the map leaves an old diet behind, what that costs, and a billion tokens."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from measure import arguments, ids_of, part, print_table, trained

import zoey
from zoey.arrays import Tokens
from zoey.sparse import sleep

DIET_SIZE, PASSES = "1MiB", 10
STOPS = (10**7, 10**8, 25 * 10**7, 5 * 10**8, 10**9)
PIECE = 2048


def diet_rows(old: Path, new: Path) -> list[list[str]]:
    def perplexities() -> list[float]:
        return [trained(DIET_SIZE, *texts).eval(part(corpus, "valid")).perplexity for corpus, texts in diets.values()]

    first, second = ids_of(part(old, "train")), ids_of(part(new, "train"))
    diets = {
        f"{old.name} alone": (old, [first]),
        f"{new.name} alone": (new, [second]),
        f"{new.name}, after {PASSES} passes over {old.name}": (new, [*[first] * PASSES, second]),
    }
    fading = perplexities()
    with mock.patch.object(sleep, "_HALF_LIFE", math.inf):
        return [
            [name, f"{each:.1f}", f"{other:.1f}"]
            for name, each, other in zip(diets, fading, perplexities(), strict=True)
        ]


def stream(ids: Tokens, tokens: int, random: np.random.Generator) -> Iterator[Tokens]:
    """Pieces from random places, each of which ends as a document does."""
    for _ in range(tokens // PIECE):
        start = random.integers(len(ids) - PIECE)
        yield ids[start : start + PIECE - 1]


def billion_rows(corpora: list[Path], path: Path) -> Iterator[list[str]]:
    train, valid = (np.concatenate([ids_of(part(each, name)) for each in corpora]) for name in ("train", "valid"))
    random = np.random.default_rng(0)
    with zoey.Organism.open(path) as model:
        for stop in STOPS:
            progress = model.train(stream(train, stop - model.tokens_seen, random))
            resident = int(Path("/proc/self/statm").read_text().split()[1]) * 4096
            scores = [f"{model.eval([valid], probe=probe).perplexity:.2f}" for probe in (True, False)]
            error = max(abs(model.distribution(valid[start : start + 8]).sum() - 1) for start in range(0, 8000, 8))
            sizes = f"{path.stat().st_size:,}", f"{resident / 2**20:.0f}"
            yield [
                f"{stop / 1e6:,.0f}",
                *scores,
                *sizes,
                f"{progress.tokens / progress.seconds / 1e6:.1f}",
                f"{error:.0e}",
            ]


def main() -> None:
    corpora = arguments(f"{__doc__} The first corpus is the old diet, and the second the new.").parse_args().corpora
    with tempfile.TemporaryDirectory() as scratch:
        header = [
            "Million tokens",
            "Perplexity",
            "No probe",
            "File, bytes",
            "Process, MiB",
            "Million a second",
            "Error in Σp",
        ]
        print_table(header, list(billion_rows(corpora, Path(scratch) / "model.zoey")))
    print_table(["Learnt and scored", "Perplexity", "If nothing faded"], diet_rows(*corpora[:2]))


if __name__ == "__main__":
    main()
