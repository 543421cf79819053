"""Tokens a step on saved replies, beside prompt lookup and suffix decoding, and the time that proposing takes."""

import argparse
import functools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import suffix_decoding
from measure import part, print_table, resident
from suffix_decoding import Exchange, SuffixDrafter

import zoey
from zoey.drafting import lookup
from zoey.drafting.drafter import CHAIN_TOKENS, TREE_TOKENS
from zoey.drafting.replay import Tally
from zoey.text.codec import Tokenizer

SIZE = "16MiB"


class Result(NamedTuple):
    tally: Tally
    seconds: float  # of proposing
    setting: str = ""


def exchanges(path: Path, tokenizer: Tokenizer) -> Iterator[Exchange]:
    for document in zoey.Files(path).all_documents():
        prompt, reply = (message["content"] for message in (document.fields or {})["messages"])
        yield tokenizer.encode(f"{prompt}\n\n"), [*tokenizer.encode(reply), tokenizer.end]


def replayed(requests: list[Exchange], drafter_for: Callable[[list[int]], Any], *arguments: object) -> Result:
    tally, seconds = Tally(), 0.0

    def propose(drafter: Any) -> zoey.Draft:
        nonlocal seconds
        started, draft = time.perf_counter(), drafter.propose(*arguments)
        seconds += time.perf_counter() - started
        return draft

    for prompt, reply in requests:
        tally.replay(reply, functools.partial(propose, drafter := drafter_for(prompt)), drafter.accept)
    return Result(tally, seconds)


def by_zoey(requests: list[Exchange], drafter_for: Callable[[list[int]], zoey.Drafter], tree: bool) -> Result:
    replayed(requests[:1], drafter_for)  # loads the kernels
    return replayed(requests, drafter_for, TREE_TOKENS if tree else CHAIN_TOKENS, tree)


def by_lookup(requests: list[Exchange]) -> Result:
    def trial(length: int) -> Result:
        with mock.patch.object(lookup, "LONGEST_MATCH", length):
            return replayed(requests, lookup.PromptLookup, CHAIN_TOKENS)._replace(setting=f"matches of up to {length}")

    return min(map(trial, range(1, 9)), key=lambda each: each.tally.steps)


def by_suffixes(requests: list[Exchange], cache: Any, tree: bool, learning: bool = False) -> Result:
    opened: list[SuffixDrafter] = []

    def drafter_for(prompt: list[int]) -> SuffixDrafter:
        while opened and not learning:
            opened.pop().forget()
        opened.append(SuffixDrafter(cache, prompt))
        return opened[-1]

    def trial(factor: float, least: float) -> Result:
        result = replayed(requests, drafter_for, TREE_TOKENS if tree else CHAIN_TOKENS, tree, factor, least)
        while opened:
            opened.pop().forget()
        return result._replace(setting=f"factor {factor:g}, probability {least:g}")

    return min((trial(*each) for each in suffix_decoding.SETTINGS), key=lambda each: each.tally.steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path, help="a folder with train.* and valid.*, of a prompt and a reply each")
    corpus, model = parser.parse_args().replies, zoey.Organism(SIZE)
    model.train(part(corpus, "train"))
    earlier, requests = ([*exchanges(part(corpus, name), model.tokenizer)] for name in ("train", "valid"))
    before, cache = resident(), suffix_decoding.cache_of(reply for _, reply in earlier)
    memory, rows = f"{resident() - before}MiB", [("Prompt lookup, 8", "none", by_lookup(requests))]
    for tree, shape in ((False, f"a chain of {CHAIN_TOKENS}"), (True, f"a tree of {TREE_TOKENS}")):
        rows.append((f"Suffix decoding, {shape}", memory, by_suffixes(requests, cache, tree)))
        rows.append((f"Zoey, {shape}", SIZE, by_zoey(requests, model.drafter, tree)))
    rows.append(("Suffix decoding, a tree, keeping each reply", memory, by_suffixes(requests, cache, True, True)))
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "a.zoey"))
        with zoey.Organism.open(path, learn_from_drafts=True) as model:
            rows.append(("Zoey, a tree, learning each reply", SIZE, replayed(requests, model.drafter)))
    print_table(
        ["Drafter", "Memory", "Tokens a step", "Drafted a step", "Proposing", "Best setting"],
        [
            [
                name,
                size,
                f"{it.tokens_per_step:.2f}",
                f"{it.drafted_per_step:.1f}",
                f"{spent / it.steps * 1e6:.0f} µs",
                how,
            ]
            for name, size, (it, spent, how) in rows
        ],
    )


if __name__ == "__main__":
    main()
