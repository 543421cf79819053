"""Keeping the good quarter of a pool, beside KenLM, fastText and DSIR, in three scripts; and the tokenizer's part."""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import kenlm_tools
import numpy as np
import tokenizers
from classifying import PEERS
from curating_peers import kenlm_losses
from filtering import auc, junk
from measure import ZOEY, part, print_table, run

import zoey

MULTILINGUAL = "FacebookAI/xlm-roberta-base"
SCRIPTS = {"English": ("news", None), "Russian": ("languages", "ru"), "Hindi": ("languages", "hi")}
JUNK = ("shuffled words", "keyword spam", "repeated sentences")
TIMED = 40_000  # documents of the pool, which is repeated to have so many
PIECES, BUCKETS = (500, 1500, 8000), (10_000, 100_000)
FASTTEXT = [{"epoch": epochs, "lr": 0.5, "dim": 32, "wordNgrams": 2, "bucket": 200_000} for epochs in (5, 25)]

Job = Callable[[Path], bytes]  # from a pool to what is kept of it


def texts(data: Path, language: str, name: str) -> list[str]:
    corpus, label = SCRIPTS[language]
    found = (each.fields or {} for each in zoey.Files(part(data / corpus, name)).all_documents())
    return [each["text"] for each in found if label in (None, each["label"])]


def pool_of(good: list[str]) -> list[tuple[str, str]]:
    kinds = junk(good, [])
    pool = [("good", text) for text in good] + [(kind, text) for kind in JUNK for text in kinds[kind]]
    return random.Random(0).sample(pool, len(pool))


def saved(path: Path, labelled: Iterable[tuple[str, str]]) -> Path:
    path.write_text(
        "".join(json.dumps({"label": label, "text": text}, ensure_ascii=False) + "\n" for label, text in labelled)
    )
    return path


def jobs(good: Path, both: Path) -> dict[str, list[Job]]:
    """Each contender's settings. A job trains and then keeps."""

    def by_zoey(learning: list[object], keeping: list[object], pool: Path) -> bytes:
        (model := pool.with_name("a.zoey")).unlink(missing_ok=True)
        run(*ZOEY, "train", *learning, "-o", model)
        return run(*ZOEY, "filter", model, pool, "--keep", "25%", *keeping)

    def by_peer(name: str, train: Path, options: list[object], pool: Path) -> bytes:
        return run(*PEERS, name, train, pool, 0.25, *options)

    reading: list[object] = [good, "--normalize"]
    return {
        "Zoey, by perplexity": [partial(by_zoey, reading, [])],
        "Zoey, with `--max-repetition 8` too": [partial(by_zoey, reading, ["--max-repetition", 8])],
        "KenLM": [partial(by_peer, "kenlm_keep", good, [kenlm_tools.program("lmplz"), each]) for each in PIECES],
        "DSIR": [partial(by_peer, "dsir_keep", good, [each]) for each in BUCKETS],
        "Zoey's classifier": [partial(by_zoey, [both, "--label", "label"], ["--keep-label", "good"])],
        "fastText": [partial(by_peer, "fasttext_keep", both, [json.dumps(each)]) for each in FASTTEXT],
    }


def cells(data: Path, language: str, scratch: Path) -> Iterator[tuple[str, str]]:
    train, pool = texts(data, language, "train"), pool_of(texts(data, language, "valid"))
    good, half = saved(scratch / "good.jsonl", [("good", text) for text in train]), len(train) // 2
    raw = [("raw", text) for _, text in pool_of(train[half:])]
    both = saved(
        scratch / "both.jsonl",
        random.Random(0).sample(mixed := [*(("good", text) for text in train[:half]), *raw], len(mixed)),
    )
    small, large = (
        saved(scratch / "pool.jsonl", pool),
        saved(scratch / "large.jsonl", (pool[n % len(pool)] for n in range(TIMED))),
    )
    for name, settings in jobs(good, both).items():
        shares = [
            np.mean([json.loads(line)["label"] == "good" for line in job(small).splitlines()]) for job in settings
        ]
        started, _ = time.perf_counter(), settings[np.argmax(shares)](large)
        yield name, f"**{max(shares):.2f}** in {time.perf_counter() - started:.1f} s"


def own_tokenizer(train: list[str], pieces: int, path: Path) -> Path:
    """Trained on the good text, as KenLM's is."""
    trained = tokenizers.SentencePieceBPETokenizer()
    trained.train_from_iterator(train, pieces, show_progress=False, special_tokens=["<unk>", "</s>"])
    trained.save(str(path))
    return path


def tokenizer_row(data: Path, language: str, scratch: Path) -> list[str]:
    def by_zoey(tokenizer: str | Path) -> str:
        (model := zoey.Organism("16MiB", tokenizer=tokenizer, normalize=True)).train(train)
        return auc(*np.split(np.array([each.perplexity for each in model.score(both)]), 2))

    def by_kenlm(pieces: int, order: int) -> str:
        return auc(*np.split(np.array(kenlm_losses(train, both, str(kenlm_tools.program("lmplz")), pieces, order)), 2))

    train, good = texts(data, language, "train"), texts(data, language, "valid")
    both = [*good, *junk(good, [])["shuffled words"]]
    own = max(by_zoey(own_tokenizer(train, pieces, scratch / "tokenizer.json")) for pieces in PIECES)
    theirs = max(by_kenlm(pieces, order) for pieces in PIECES for order in (3, 5))
    return [language, by_zoey("gpt2"), by_zoey(MULTILINGUAL), own, theirs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with news and languages")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        columns = [dict(cells(data, language, Path(scratch))) for language in SCRIPTS]
        rows = [tokenizer_row(data, language, Path(scratch)) for language in SCRIPTS]
    print_table(["", *SCRIPTS], [[name, *(each[name] for each in columns)] for name in columns[0]])
    print_table(["", "Zoey, GPT-2's tokens", "XLM-R's", "The text's own", "KenLM"], rows)


if __name__ == "__main__":
    main()
