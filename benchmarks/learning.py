"""How she learns: in any order, with an evolving swarm, from a teacher's alternatives, and after a resize."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import debian
import numpy as np
from measure import arguments, ids_of, part, print_table, trained

import zoey
from zoey.arrays import Tokens
from zoey.sparse.swarm import programs
from zoey.sparse.swarm.agents import Swarm
from zoey.text.builtin import GPT2

SMALL, USUAL = "1MiB", "4MiB"
LONGEST = 16_000  # tokens of a piece that is shuffled


def perplexity(model: zoey.Organism, corpus: Path) -> float:
    return model.eval(part(corpus, "valid"), probe=False).perplexity


def pieces(corpus: Path) -> list[Tokens]:
    documents = np.split(ids := ids_of(part(corpus, "train")), np.flatnonzero(ids == GPT2.end)[:-1] + 1)
    return [each[first : first + LONGEST] for each in documents for first in range(0, len(each), LONGEST)]


def order_rows(corpora: list[Path]) -> Iterator[list[str]]:
    texts = [piece for corpus in corpora for piece in pieces(corpus)]
    shuffled = trained(SMALL, *(texts[each] for each in np.random.default_rng(0).permutation(len(texts))))
    (fading := zoey.Organism(SMALL, half_life="2M")).train(texts)
    in_order = trained(SMALL, *texts)
    for number, corpus in enumerate(corpora, 1):
        best, even, faded = (perplexity(model, corpus) for model in (shuffled, in_order, fading))
        yield [
            f"{number}. {corpus.name}",
            f"{best:.1f}",
            *(f"{each:.1f} = **{each / best:.2f}**" for each in (even, faded)),
        ]


def evolution_row(corpus: Path) -> list[str]:
    model = trained(USUAL, ids := ids_of(part(corpus, "train")))
    with mock.patch.object(Swarm, "try_candidates"):
        frozen = perplexity(trained(USUAL, ids), corpus)
    new = {each.program for each in model.info().swarm} - {*map(programs.text_of, programs.FOUNDERS)}
    evolved = perplexity(model, corpus)
    return [
        corpus.name,
        f"{frozen:.2f}",
        f"{evolved:.2f} ({evolved / frozen - 1:+.1%})",
        "; ".join(f"`{each}`" for each in sorted(new)),
    ]


def taught_rows(taught: Path, earlier: Path) -> Iterator[list[str]]:
    def learnt(size: str, before: list[Tokens], alternatives: int) -> float:
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            for document in zoey.Files(part(taught, "train")).all_documents():
                for token in (document.fields or {})["choices"][0]["logprobs"]["content"]:
                    del token["top_logprobs"][alternatives:]
                print(json.dumps(document.fields), file=file, flush=True)
            (model := trained(size, *before) if before else zoey.Organism(size)).train(Path(file.name))
        return perplexity(model, taught)

    full = [ids_of(part(earlier, "train"))]
    for name, size, before in (
        (USUAL, USUAL, []),
        ("64MiB", "64MiB", []),
        ("256KiB", "256KiB", []),
        (f"{SMALL}, full of {earlier.name}", SMALL, full),
    ):
        alone, *others = (learnt(size, before, alternatives) for alternatives in (0, 5, 10))
        yield [name, f"{alone:.1f}", *(f"{each:.1f} ({each / alone - 1:+.1%})" for each in others)]


def resize_row(corpus: Path) -> list[str]:
    def change(model: zoey.Organism, other: zoey.Organism) -> str:
        before, after = perplexity(other, corpus), perplexity(model, corpus)
        return f"{after:.2f} / {before:.2f} ({after / before - 1:+.1%})"

    texts = pieces(corpus)
    half = trained(SMALL, *texts[::2])
    grown = half.resized(USUAL)
    at_once = change(grown, half)
    for model in (half, grown):
        model.train(texts[1::2])
    return [
        corpus.name,
        at_once,
        change(grown, half),
        change(trained(USUAL, *texts).resized(SMALL), trained(SMALL, *texts)),
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--taught", type=Path, required=True, help="a corpus of chat completions with logprobs")
    options = parser.parse_args()
    corpora, others = options.corpora, {name: debian.corpus(name) for name in debian.CORPORA}
    mixes = (
        corpora,
        [corpora[0], others["german-quotes"], corpora[-1]],
        [others["python-docs"], others["go-code"], others["russian-manuals"]],
    )
    print_table(
        ["Source", "Shuffled", "In order", "In order, with a half-life of 2M"],
        [row for mix in mixes for row in order_rows(mix)],
    )
    every = [*corpora, *others.values(), *map(debian.corpus, debian.TABLES)]
    print_table(["Corpus", "Founders", "Evolving", "Newcomers"], [*map(evolution_row, every)])
    print_table(["Size", "Text alone", "Five alternatives", "Ten"], [*taught_rows(options.taught, corpora[-1])])
    header = ["Corpus", "Grown / before", "With the other half: grown / not", "Shrunk / trained at 1MiB"]
    print_table(header, [*map(resize_row, [*corpora, others["go-code"], others["russian-manuals"]])])


if __name__ == "__main__":
    main()
