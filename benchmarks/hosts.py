"""SmolLM2 with Zoey's drafts, in transformers and in llama-cpp-python: the same output, tokens a step, and speed."""

import argparse
import contextlib
import functools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import drafting
import llama_cpp
import numpy as np
import scipy.stats
import suffix_decoding
import torch
import workloads
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding
from measure import part, print_table, texts_of
from suffix_decoding import Exchange
from transformers import AutoModelForCausalLM, AutoTokenizer

import zoey
from zoey.integrations import llama_cpp as for_llama_cpp
from zoey.integrations import transformers as for_transformers
from zoey.integrations.pacing import SIZES, Pacer
from zoey.integrations.speculation import Speculation
from zoey.parallel import thread_count

LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
NEW_TOKENS, END = 128, 2
PRACTISED, REPLAYED, TIMED, QUICKLY_TIMED = 24, 20, 4, 10  # prompts of each workload
LOOKUPS = ((2, 3), (8, 3), (10, 3), (24, 4))  # two for each host: the tokens that are drafted, and the longest match
TEMPERATURE, OTHER_TEMPERATURE = 0.8, 0.9

Prompts = dict[str, list[list[int]]]
Decoder = Callable[[list[int]], list[int]]


class Timed(NamedTuple):
    seconds: float
    replies: list[list[int]]


def by_transformers(llm: Any, prompt: list[int], **options: object) -> list[int]:
    ids = llm.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS, **options)
    return ids[0, len(prompt) :].tolist()


def by_llama_cpp(llm: Any, prompt: list[int]) -> list[int]:
    reply = []
    llm.reset()  # or it would remember the prompt's start
    for token in llm.generate(prompt, temp=0):
        reply.append(token)
        if token == END or len(reply) == NEW_TOKENS:
            break
    return reply


def race(prompts: Prompts, decoders: dict[str, Decoder]) -> dict[str, dict[str, Timed]]:
    """By workload and decoder. They take turns at each prompt, and each goes first in turn."""
    results = {workload: dict.fromkeys(decoders, Timed(0, [])) for workload in prompts}
    for decode in decoders.values():
        decode([1, 9690, 198])
    for workload, some in prompts.items():
        for number, prompt in enumerate(some):
            for name in np.roll([*decoders], number).tolist():
                started, reply, (seconds, replies) = (
                    time.perf_counter(),
                    decoders[name](prompt),
                    results[workload][name],
                )
                results[workload][name] = Timed(seconds + time.perf_counter() - started, [*replies, reply])
    return results


def speed_rows(host: str, results: dict[str, dict[str, Timed]]) -> Iterator[list[str]]:
    """Prompt lookup has the setting that is best over all the workloads."""

    def speed(timed: Timed) -> float:
        return sum(map(len, timed.replies)) / timed.seconds

    ratios = {name: [speed(row[name]) / speed(row["plain"]) for row in results.values()] for name in results["JSON"]}
    best = max(ratios.keys() - {"plain", "again", "Zoey"}, key=lambda name: np.mean(ratios[name]))
    for number, (workload, row) in enumerate(results.items()):
        again, theirs, ours = (ratios[name][number] for name in ("again", best, "Zoey"))
        same = [sum(map(list.__eq__, row[name].replies, row["plain"].replies, strict=True)) for name in (best, "Zoey")]
        yield [
            host,
            workload,
            f"{speed(row['plain']):.0f}",
            f"{again:.2f}",
            f"{theirs:.2f}",
            f"**{ours:.2f}**",
            f"{same[0]} and {same[1]} of {len(row['plain'].replies)}",
        ]
    yield [host, "Mean", "", "", f"{np.mean(ratios[best]):.2f} ({best})", f"**{np.mean(ratios['Zoey']):.2f}**", ""]


def sameness(llm: Any, samples: list[Exchange], temperature: float) -> float:
    """The p-value that tokens were drawn at a temperature. If so, the mass of those likelier than each is uniform."""
    random, masses = np.random.default_rng(0), []
    for prompt, reply in samples:
        logits = llm(torch.tensor([prompt + reply[:-1]]), logits_to_keep=len(reply)).logits[0]
        own = (chances := (logits.double() / temperature).softmax(-1)).gather(1, torch.tensor(reply)[:, None])
        masses += ((chances * (chances > own)).sum(1) + own[:, 0] * torch.tensor(random.random(len(reply)))).tolist()
    return float(scipy.stats.kstest(masses, "uniform").pvalue)


def sampling_row(llm: Any, speculation: Speculation, prompts: Prompts) -> list[str]:
    """Drafts of up to 16 tokens are checked whatever they cost."""
    torch.manual_seed(0)
    sample = functools.partial(by_transformers, llm, do_sample=True, temperature=TEMPERATURE, top_k=0)
    with mock.patch.object(Pacer, "choose", lambda _, chances: max(n for n in SIZES if n <= min(len(chances), 16))):
        samples = [(prompt, sample(prompt)) for some in prompts.values() for prompt in some]
    fits = (f"{sameness(llm, samples, each):.2g}" for each in (TEMPERATURE, OTHER_TEMPERATURE))
    return [f"{speculation.tally.tokens:,}", f"{speculation.tally.tokens - speculation.tally.steps:,}", *fits]


@contextlib.contextmanager
def practised(data: Path, llm: Any, prompts: Prompts) -> Iterator[tuple[zoey.Organism, list[list[int]]]]:
    """A model that has learnt other LLMs' replies, this one's saved ones, and its checks. With the ids of all those."""
    with tempfile.TemporaryDirectory() as scratch:
        with zoey.Organism.open(
            path := Path(scratch, "a.zoey"), drafting.SIZE, tokenizer=LLM, learn_from_drafts=True
        ) as model:
            for corpus in ("replies", "taught"):
                model.train(part(data / corpus, "train"))
            with for_llama_cpp.speculate(llm, model):
                replies = [by_llama_cpp(llm, prompt) for row in zip(*prompts.values(), strict=True) for prompt in row]
        replies += [reply for _, reply in drafting.exchanges(part(data / "replies", "train"), model.tokenizer)]
        replies += map(model.tokenizer.encode, texts_of(part(data / "taught", "train")))
        yield zoey.Organism.load(path), replies


def step_row(workload: str, requests: list[Exchange], model: zoey.Organism, cache: Any) -> list[str]:
    ours, empty = (
        functools.partial(each.drafter, ends=[END]) for each in (model, zoey.Organism(tokenizer=model.tokenizer))
    )
    results = [drafting.by_lookup(requests)]
    for tree in (False, True):
        results += [drafting.by_suffixes(requests, cache, tree), drafting.by_zoey(requests, ours, tree)]
    results.append(drafting.by_zoey(requests, empty, True))
    return [workload, *(f"{each.tally.tokens_per_step:.2f}" for each in results)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with replies, taught, chat and news")
    parser.add_argument("gguf", help=f"{LLM} in q8_0")
    options, tokenizer, threads = parser.parse_args(), AutoTokenizer.from_pretrained(LLM), thread_count()

    def prompts(split: str, count: int) -> Prompts:
        ask = functools.partial(tokenizer.apply_chat_template, add_generation_prompt=True, return_dict=False)
        texts = workloads.prompts(options.data, split, count)
        return {name: [ask([{"role": "user", "content": text}]) for text in some] for name, some in texts.items()}

    load = functools.partial(
        llama_cpp.Llama, options.gguf, n_ctx=1024, n_threads=threads, n_threads_batch=threads, verbose=False
    )
    plain, drafted, timed = load(), load(), prompts("valid", TIMED)
    with practised(options.data, plain, prompts("train", PRACTISED)) as (model, earlier):
        cache = suffix_decoding.cache_of(earlier)
    rows = [
        step_row(workload, [(prompt, by_llama_cpp(plain, prompt)) for prompt in some], model, cache)
        for workload, some in prompts("valid", REPLAYED).items()
    ]
    header = ["Prompt lookup", "Suffix decoding, chain", "Zoey, chain", "Suffix decoding, tree", "Zoey, tree"]
    print_table(["Workload", *header, "Zoey, tree, untrained"], rows)

    for_llama_cpp.speculate(drafted, model)
    llamas = {"plain": plain, "again": load(), "Zoey": drafted}
    for most, match in LOOKUPS[:2]:
        llamas[f"{most} after {match}"] = load(draft_model=LlamaPromptLookupDecoding(match, most), logits_all=True)
    rows = [
        *speed_rows(
            "llama-cpp-python",
            race(
                prompts("valid", QUICKLY_TIMED),
                {name: functools.partial(by_llama_cpp, each) for name, each in llamas.items()},
            ),
        )
    ]

    llm, twin = (AutoModelForCausalLM.from_pretrained(LLM, dtype=torch.float32) for _ in range(2))
    twin.load_state_dict(llm.state_dict(), assign=True)
    with for_transformers.speculate(twin, model, tokenizer):
        decoders: dict[str, Decoder] = {
            "plain": functools.partial(by_transformers, llm),
            "again": functools.partial(by_transformers, llm),
            "Zoey": functools.partial(by_transformers, twin),
        }
        for most, match in LOOKUPS[2:]:
            lookup: dict[str, Any] = {"prompt_lookup_num_tokens": most, "max_matching_ngram_size": match}
            decoders[f"{most} after {match}"] = functools.partial(by_transformers, llm, **lookup)
        rows += speed_rows("transformers", race(timed, decoders))
    print_table(
        [
            "Host",
            "Workload",
            "Plain, tokens a second",
            "Plain again",
            "Prompt lookup",
            "Zoey",
            "Their replies that equal the plain one",
        ],
        rows,
    )

    with for_transformers.speculate(twin, model, tokenizer) as speculation:
        header = ["Sampled tokens", "Of them drafted", f"p at {TEMPERATURE}", f"p at {OTHER_TEMPERATURE}"]
        print_table(header, [sampling_row(twin, speculation, timed)])


if __name__ == "__main__":
    with torch.no_grad():
        main()
