"""Perplexity at equal bytes, and learning speed, beside KenLM."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import kenlm_tools
from measure import ids_of, part, print_table, side_by_side

import zoey
from zoey.sizes import parse_size

SIZES = ("1MiB", "4MiB", "16MiB")
TIMED_SIZE = "4MiB"
SETTINGS = [
    *(f"-o 2 --prune 0 {prune}" for prune in (0, 1, 4)),
    *(f"-o 3 --prune 0 {prune}" for prune in ("0 0", "0 1", "0 3", "1 1", "1 2", "2 3", "7 15")),
    *(f"-o 4 --prune 0 {prune}" for prune in ("0 1", "0 2", "0 3", "1 1", "1 2", "1 3", "2 2")),
    *(f"-o 5 --prune 0 {prune}" for prune in ("0 0 1", "0 1", "1 1")),
]


class Trial(NamedTuple):
    perplexity: float
    size: int
    setting: str


def compare(corpus: Path, scratch: Path) -> tuple[list[list[str]], list[str]]:
    """One corpus's rows of the quality table, and its row of the speed table."""
    train, valid = ids_of(part(corpus, "train")), ids_of(part(corpus, "valid"))
    train_text, valid_text, trie, ours = (scratch / name for name in ("train", "valid", "model.trie", "model.zoey"))
    kenlm_tools.write_ids(train, train_text)
    kenlm_tools.write_ids(valid, valid_text)
    trials = []
    for setting in SETTINGS:
        kenlm_tools.build(train_text, setting, trie)
        trials.append(Trial(kenlm_tools.perplexity(trie, valid_text), trie.stat().st_size, setting))
    best = {size: min((each for each in trials if each.size <= parse_size(size)), default=None) for size in SIZES}

    quality = []
    for size, peer in best.items():
        model = zoey.Organism(size)
        model.train([train])
        scores = [f"{model.eval([valid], probe=probe).perplexity:.1f}" for probe in (True, False)]
        theirs = [f"{peer.perplexity:.1f}", f"`{peer.setting}`"] if peer else ["none fits", ""]
        quality.append([corpus.name, size, *scores, *theirs])

    def learn() -> None:
        ours.unlink(missing_ok=True)
        with zoey.Organism.open(ours, TIMED_SIZE) as model:
            model.train([train])

    def command() -> None:
        ours.unlink()
        arguments = ["train", str(part(corpus, "train")), "-o", str(ours), "--size", TIMED_SIZE]
        subprocess.run([sys.executable, "-m", "zoey", *arguments], check=True, capture_output=True)

    setting = (best[TIMED_SIZE] or min(trials, key=lambda each: each.size)).setting
    seconds = side_by_side(learn, lambda: kenlm_tools.build(train_text, setting, trie), command)
    mine, peers, whole = (f"{len(train) / taken / 1e6:.2f}" for taken in seconds)
    return quality, [
        corpus.name,
        f"{len(train):,} / {len(valid):,}",
        mine,
        peers,
        f"{seconds[1] / seconds[0]:.1f}",
        whole,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, help="folders, each with train.* and valid.*")
    with tempfile.TemporaryDirectory() as scratch:
        results = [compare(corpus, Path(scratch)) for corpus in parser.parse_args().corpora]
    header = ["Corpus", "Size", "Zoey", "Zoey, no probe", "KenLM", "KenLM's setting"]
    print_table(header, [row for quality, _ in results for row in quality])
    header = ["Corpus", "Train / valid tokens", "Zoey from ids", "KenLM from ids", "Ratio", "`zoey train` from text"]
    print_table(header, [speed for _, speed in results])


if __name__ == "__main__":
    main()
