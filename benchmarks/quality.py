"""Perplexity at equal bytes beside KenLM: on whole documents, and on documents of a sentence or two."""

import re
from collections.abc import Iterator
from pathlib import Path

import kenlm_tools
from measure import arguments, ids_of, part, print_table, texts_of, trained

SIZES = ("256KiB", "1MiB", "2MiB", "4MiB", "16MiB")
SHORT_SIZE = "4MiB"
HEADER = ["Corpus", "Size", "Zoey", "Zoey, no probe", "KenLM", "Zoey / KenLM", "KenLM's setting"]


def rows(corpus: Path, sizes: list[str]) -> Iterator[list[str]]:
    train, valid = ids_of(part(corpus, "train")), ids_of(part(corpus, "valid"))
    trials = kenlm_tools.trials(train, valid)
    for size in sizes:
        model, peer = trained(size, train), kenlm_tools.best(trials, size)
        ours = [model.eval([valid], probe=probe).perplexity for probe in (True, False)]
        theirs = [f"{peer.perplexity:.1f}", f"{ours[0] / peer.perplexity:.2f}", f"`{peer.setting}`"] if peer else []
        yield [corpus.name, size, *(f"{each:.1f}" for each in ours), *(theirs or ["none fits", "", ""])]


def sentences(path: Path) -> Iterator[str]:
    """Documents of one sentence and of two, by turns."""
    for text in texts_of(path):
        each = [sentence for sentence in re.split(r"(?<=[.!?])(?= [A-Z])|\n\s*\n", text) if sentence.strip()]
        for first in range(0, len(each), 3):
            yield from filter(None, (each[first].strip(), "".join(each[first + 1 : first + 3]).strip()))


def short_rows(corpus: Path) -> Iterator[list[str]]:
    whole, valid = part(corpus, "train"), ids_of(sentences(part(corpus, "valid")))
    for name, train in (("whole documents", ids_of(whole)), ("short ones", ids_of(sentences(whole)))):
        model, peer = trained(SHORT_SIZE, train), kenlm_tools.best(kenlm_tools.trials(train, valid), SHORT_SIZE)
        ours = [f"{model.eval([valid], probe=probe).perplexity:.1f}" for probe in (True, False)]
        yield [corpus.name, name, *ours, f"{peer.perplexity:.1f}" if peer else "none fits"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", nargs="+", default=SIZES)
    parser.add_argument("--short", action="store_true", help="add the table of short documents")
    options = parser.parse_args()
    print_table(HEADER, [row for corpus in options.corpora for row in rows(corpus, options.sizes)])
    if options.short:
        header = ["Corpus", "Trained on", "Zoey", "Zoey, no probe", "KenLM"]
        print_table(header, [row for corpus in options.corpora for row in short_rows(corpus)])


if __name__ == "__main__":
    main()
