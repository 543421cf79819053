"""Keeping a pool's good texts, and a page's good lines, beside KenLM, fastText and DSIR, in three scripts."""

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
TIMED = 40_000  # texts of the pool, which is repeated to have so many
PAGE = 8  # lines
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


def lines_of(good: list[str]) -> list[tuple[str, str]]:
    """Each text as a line, and as many lines of boilerplate made of its words: menus, footers and lists of tags."""
    chance, words = random.Random(0), [word for text in good for word in text.split()]

    def boilerplate() -> str:
        some = [word.capitalize() for word in chance.sample(words, chance.randint(3, 12))]
        footer = f"© {chance.randint(1998, 2026)} {' '.join(some[:3])} - {chance.randint(1, 9999)} {some[-1]}"
        return chance.choice([" | ".join(some), " » ".join(some), ", ".join(some), footer])

    pool = [*(("good", " ".join(text.split())) for text in good), *(("boilerplate", boilerplate()) for _ in good)]
    return chance.sample(pool, len(pool))


def pages_of(lines: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [("page", "\n".join(text for _, text in lines[at : at + PAGE])) for at in range(0, len(lines), PAGE)]


def saved(path: Path, labelled: Iterable[tuple[str, str]]) -> Path:
    path.write_text(
        "".join(json.dumps({"label": label, "text": text}, ensure_ascii=False) + "\n" for label, text in labelled)
    )
    return path


def jobs(good: Path, raw: Path, both: Path, by_line: bool) -> dict[str, list[Job]]:
    """Each contender's settings. A job trains and then keeps."""
    percent, other = 50 if by_line else 25, good.with_name("raw.zoey")

    def by_zoey(learning: list[object], keeping: list[object], pool: Path) -> bytes:
        (model := pool.with_name("a.zoey")).unlink(missing_ok=True)
        run(*ZOEY, "train", *learning, "-o", model)
        if other in keeping:
            other.unlink(missing_ok=True)
            run(*ZOEY, "train", raw, "--normalize", "-o", other)
        return run(*ZOEY, "filter", model, pool, "--keep", f"{percent}%", *keeping, *["--by", "line"] * by_line)

    def by_peer(name: str, train: Path, options: list[object], pool: Path) -> bytes:
        return run(*PEERS, *["by_line"] * by_line, name, train, pool, percent / 100, *options)

    reading: list[object] = [good, "--normalize"]
    return {
        "Zoey, by perplexity": [partial(by_zoey, reading, [])],
        "Zoey, with `--max-repetition 8` too": [partial(by_zoey, reading, ["--max-repetition", 8])],
        "KenLM": [partial(by_peer, "kenlm_keep", good, [kenlm_tools.program("lmplz"), each]) for each in PIECES],
        "Zoey, `--against` raw text": [partial(by_zoey, reading, ["--against", other])],
        "DSIR": [partial(by_peer, "dsir_keep", good, [each]) for each in BUCKETS],
        "Zoey's classifier": [partial(by_zoey, [both, "--label", "label"], ["--keep-label", "good"])],
        "fastText": [partial(by_peer, "fasttext_keep", both, [json.dumps(each)]) for each in FASTTEXT],
    }


def cells(data: Path, language: str, scratch: Path, by_line: bool) -> Iterator[tuple[str, str]]:
    def good_share(output: bytes) -> float:
        kept = [json.loads(record)["text"] for record in output.splitlines()]
        return float(np.mean([each in wanted for text in kept for each in (text.splitlines() if by_line else [text])]))

    mixed_up, as_records = (lines_of, pages_of) if by_line else (pool_of, list)
    train, pool = texts(data, language, "train"), mixed_up(texts(data, language, "valid"))
    good, half = saved(scratch / "good.jsonl", [("good", text) for text in train]), len(train) // 2
    raw, wanted = [("raw", text) for _, text in mixed_up(train[half:])], {text for kind, text in pool if kind == "good"}
    both = random.Random(0).sample(mixed := [*(("good", text) for text in train[:half]), *raw], len(mixed))
    small = saved(scratch / "pool.jsonl", as_records(pool))
    large = saved(scratch / "large.jsonl", as_records([pool[n % len(pool)] for n in range(TIMED)]))
    contenders = jobs(good, saved(scratch / "raw.jsonl", raw), saved(scratch / "both.jsonl", both), by_line)
    for name, settings in contenders.items():
        shares = [good_share(job(small)) for job in settings]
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
        for by_line in (False, True):
            columns = [dict(cells(data, language, Path(scratch), by_line)) for language in SCRIPTS]
            print_table(["", *SCRIPTS], [[name, *(each[name] for each in columns)] for name in columns[0]])
        rows = [tokenizer_row(data, language, Path(scratch)) for language in SCRIPTS]
    print_table(["", "Zoey, GPT-2's tokens", "XLM-R's", "The text's own", "KenLM"], rows)


if __name__ == "__main__":
    main()
