"""How well scores tell held-out paragraphs from five kinds of junk, beside KenLM; and what merging shards costs."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import kenlm_tools
import numpy as np
from measure import arguments, ids_of, part, print_table, texts_of
from numpy.typing import ArrayLike

import zoey

SIZE, SETTING, SHARDS = "4MiB", "-o 4 --prune 0 1 3", 4
LIMIT = 8  # of repetition, in the recipes
WORDS, MOST = range(40, 201), 500  # in a paragraph, and paragraphs of each kind
TEMPLATES = (
    "Buy cheap {} online at the best price, with free shipping on all {} orders over ${n}.",
    "Find the top {n} {} deals near {}. Compare reviews, ratings and prices today.",
    "Copyright {n} {} Inc. All rights reserved. Home | About {} | Privacy policy | Contact us.",
    "Download {} {} free, version {n}. Click here to sign up and subscribe.",
)


def paragraphs(path: Path) -> list[str]:
    found = [" ".join(each.split()) for text in texts_of(path) for each in re.split(r"\n\s*\n| \n |\n%\n", text)]
    found = [each for each in found if len(each.split()) in WORDS]
    return random.Random(0).sample(found, min(MOST, len(found)))


def junk(good: list[str], foreign: list[str]) -> dict[str, list[str]]:
    """Each is made from the good paragraphs, at about their lengths."""
    chance, counts = random.Random(0), Counter(word for text in good for word in text.split())
    keywords = [word for word, _ in counts.most_common(2000) if word.isalpha() and len(word) > 4]

    def spam(words: list[str]) -> str:
        return " ".join(chance.choices(chance.sample(keywords, 6), k=len(words)))

    def template(words: list[str]) -> str:
        lines = chance.choices(TEMPLATES, k=len(words) // 14)
        return " ".join(line.format(*chance.sample(keywords, 2), n=chance.randrange(2000)) for line in lines)

    def repeated(words: list[str]) -> str:
        sentence = re.split(r"(?<=[.!?]) ", " ".join(words))[0]
        return " ".join([sentence] * max(len(words) // len(sentence.split()), 3))

    split = [text.split() for text in good]
    return {
        "shuffled words": [" ".join(chance.sample(words, len(words))) for words in split],
        "keyword spam": list(map(spam, split)),
        "templates": list(map(template, split)),
        "repeated sentences": list(map(repeated, split)),
        "another language": foreign,
    }


def auc(good: ArrayLike, bad: ArrayLike) -> str:
    """The chance that a piece of junk scores higher than a good paragraph."""
    return f"{(np.sign(np.subtract.outer(bad, good)).mean() + 1) / 2:.3f}"


def filtering_rows(corpus: Path, model: zoey.Organism, foreign: list[str]) -> list[list[str]]:
    trie = kenlm_tools.kept(ids_of(part(corpus, "train")), SETTING)

    def scores(texts: list[str]) -> tuple[list[float], ...]:
        ours, theirs = model.score(texts, repetition=True), kenlm_tools.losses(trie, ids_of(texts))
        peer = [loss / each.tokens for loss, each in zip(theirs, ours, strict=True)]
        return [each.perplexity for each in ours], peer, [each.repetition or 0 for each in ours]

    good = paragraphs(part(corpus, "valid"))
    usual = scores(good)
    return [
        [corpus.name, kind, *map(auc, usual, scores(texts), strict=True)] for kind, texts in junk(good, foreign).items()
    ]


def repetition_rows(corpora: list[Path], languages: Path) -> Iterator[list[str]]:
    def row(name: str, texts: list[str]) -> list[str]:
        def over(some: list[str]) -> str:
            return f"{np.mean([(each.repetition or 0) > LIMIT for each in model.score(some, repetition=True)]):.1%}"

        return [name, f"{len(texts):,}", over(texts), over([f"{text[:200]} " * 3 for text in texts if len(text) > 20])]

    model, by_language = zoey.Organism(), defaultdict[str, list[str]](list)
    for corpus in corpora:
        yield row(corpus.name, [*texts_of(part(corpus, "valid"))])
    for document in zoey.Files(part(languages, "valid")).all_documents():
        by_language[(document.fields or {})["label"]].append("".join(document.parts))
    for name, count in (("sentences", 1), ("pages of 20", 20)):
        texts = [
            " ".join(each[first : first + count])
            for each in by_language.values()
            for first in range(0, len(each), count)
        ]
        yield row(f"languages, in {name}", texts)


def merging_row(corpus: Path, model: zoey.Organism) -> list[str]:
    shards = [zoey.Organism(SIZE) for _ in range(SHARDS)]
    for index, shard in enumerate(shards):
        shard.train(zoey.Files(part(corpus, "train"), shard=(index, SHARDS)))
    pairs = [
        [each.eval(part(corpus, "valid"), probe=probe).perplexity for each in (zoey.Organism.merge(shards), model)]
        for probe in (True, False)
    ]
    return [corpus.name, *(f"{merged:.1f} / {whole:.1f} ({merged / whole - 1:+.1%})" for merged, whole in pairs)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--foreign", type=Path, required=True, help="paragraphs in another language")
    parser.add_argument("--languages", type=Path, required=True, help="a corpus of sentences with a label")
    parser.add_argument("--others", type=Path, nargs="*", default=[], help="more corpora, for repetition")
    options, filtering, merging = parser.parse_args(), [], []
    for corpus in options.corpora:
        (model := zoey.Organism(SIZE)).train(part(corpus, "train"))
        filtering += filtering_rows(corpus, model, paragraphs(options.foreign))
        merging.append(merging_row(corpus, model))
    print_table(["Corpus", "Junk", "Zoey's perplexity", "KenLM's", "Zoey's repetition"], filtering)
    header = ["Text", "Documents", f"Over {LIMIT}", "With their start said three times"]
    print_table(header, [*repetition_rows([*options.corpora, *options.others], options.languages)])
    print_table(["Corpus", "Merged / one pass", "Without the probe"], merging)


if __name__ == "__main__":
    main()
