"""Accuracy, calibration and whole processes' times, beside fastText in the same bytes."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measure import ZOEY, arguments, part, print_table, run, side_by_side

import zoey
from zoey.sizes import parse_size

PEERS = [sys.executable, Path(__file__).with_name("curating_peers.py")]
SIZES = ("1MiB", "4MiB")
TIMED = 100_000  # documents that are classified
FEATURES = {
    "words": {},
    "pairs": {"wordNgrams": 2},
    "runs": {"minn": 2, "maxn": 4},
    "longer runs": {"minn": 3, "maxn": 5},
}
SCHEDULES = ({"epoch": 10, "lr": 1.0}, {"epoch": 30, "lr": 0.5})
DIMENSIONS, QUANTIZED = 16, 400_000  # and the buckets of a model that is then pruned and quantized


class Trial(NamedTuple):
    accuracy: float
    confidence: float
    size: int
    setting: dict[str, Any]


def plain(path: Path, into: Path, count: int = 0) -> Path:
    """As uncompressed JSON Lines, repeated up to a number of documents."""
    lines = [json.dumps(each.fields, ensure_ascii=False) + "\n" for each in zoey.Files(path).all_documents()]
    into.write_text("".join(lines[each % len(lines)] for each in range(count or len(lines))))
    return into


def judged(output: bytes) -> tuple[float, float]:
    rows = [*map(json.loads, output.splitlines())]
    return float(np.mean([each["predicted"] == each["label"] for each in rows])), float(
        np.mean([each["confidence"] for each in rows])
    )


def settings(size: int) -> Iterator[dict[str, Any]]:
    """Whole, with the commoner words and as many buckets as may fit; and pruned to the size and quantized."""
    for features in FEATURES.values():
        for schedule in SCHEDULES:
            yield features | schedule | {"dim": 8, "minCount": 3, "bucket": size // 64 * bool(features)}
        yield features | SCHEDULES[1] | {"dim": DIMENSIONS, "bucket": QUANTIZED * bool(features), "cutoff": size // 24}


def trial(train: Path, valid: Path, model: Path, setting: dict[str, Any]) -> Trial:
    run(*PEERS, "fasttext_train", train, model, json.dumps(setting))
    return Trial(*judged(run(*PEERS, "fasttext_classify", model, valid)), model.stat().st_size, setting)


def row(corpus: Path, size: str, scratch: Path) -> list[str]:
    def learn() -> None:
        ours.unlink(missing_ok=True)
        run(*ZOEY, "train", train, "--label", "label", "--size", size, "-o", ours)

    train, valid = (plain(part(corpus, name), scratch / f"{name}.jsonl") for name in ("train", "valid"))
    many, ours, theirs = plain(valid, scratch / "many.jsonl", TIMED), scratch / "a.zoey", scratch / "a.bin"
    trials = [trial(train, valid, theirs, each) for each in settings(parse_size(size))]
    best = max((each for each in trials if each.size <= parse_size(size)), key=lambda each: each.accuracy)
    training = side_by_side(
        learn, partial(run, *PEERS, "fasttext_train", train, theirs, json.dumps(best.setting)), rounds=1
    )
    using = side_by_side(
        partial(run, *ZOEY, "classify", ours, many), partial(run, *PEERS, "fasttext_classify", theirs, many), rounds=3
    )
    accuracy, confidence = judged(run(*ZOEY, "classify", ours, valid))
    return [
        *(corpus.name, size, f"**{accuracy:.3f}** ({confidence:.3f})", f"{best.accuracy:.3f} ({best.confidence:.3f})"),
        *(f"{own:.1f} / {peer:.1f} = **{peer / own:.1f}**" for own, peer in (training, using)),
        f"`{' '.join(f'-{name} {value}' for name, value in best.setting.items())}`",
    ]


def main() -> None:
    corpora = arguments(__doc__).parse_args().corpora
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row(corpus, size, Path(scratch)) for corpus in corpora for size in SIZES]
    print_table(["Corpus", "Size", "Zoey", "fastText", "Training", "Classifying", "fastText's setting"], rows)


if __name__ == "__main__":
    main()
