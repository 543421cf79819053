"""What checking a draft costs a 7B LLM on a GPU, and the speed-up that follows. Its weights are random."""

import functools
from typing import Any

import torch
from measure import print_table, repeated, side_by_side
from run import published
from transformers import AutoModelForCausalLM, DynamicCache, LlamaConfig

from zoey.drafting.drafter import Draft
from zoey.integrations.transformers import _forward, _keep

CALLS = 20
# Each with the path that the LLM agrees with. A tree's has to be moved within the cache.
DRAFTS = {
    "None": (Draft([], [], []), []),
    "a chain of 8": (Draft([*range(8)], [*range(-1, 7)], []), [0]),
    "a tree of 32": (Draft([*range(32)], [node // 3 - 1 for node in range(32)], []), [1]),
}


def step(llm: Any, cache: Any, draft: Draft, path: list[int]) -> None:
    int(_forward(llm, cache, [1], draft)[0].argmax())  # which waits for the card
    _keep(cache, path, len(draft))
    cache.crop(-1 - len(path))


def rows(llm: Any, context: int) -> list[list[str]]:
    replayed = {row["Drafter"].removeprefix("Zoey, "): row for row in published("drafting")}
    _forward(llm, cache := DynamicCache(config=llm.config), [*range(context)], Draft([], [], []))
    jobs = (repeated(functools.partial(step, llm, cache, *each), CALLS) for each in DRAFTS.values())
    plain, *checks = (seconds / CALLS * 1000 for seconds in side_by_side(*jobs, rounds=7))
    table = []
    for name, check in zip([*DRAFTS][1:], checks, strict=True):
        tokens, proposing = float(replayed[name]["Tokens a step"]), float(replayed[name]["Proposing"].split()[0]) / 1000
        gain = tokens * plain / (check + proposing)
        table.append([f"{context:,}", name.capitalize(), f"{plain:.1f}", f"{check:.1f}", f"**{gain:.2f}**"])
    return table


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU")
    with torch.device("cuda"):  # the default shape is Llama 2 7B's
        llm = AutoModelForCausalLM.from_config(LlamaConfig(max_position_embeddings=8192), dtype=torch.bfloat16).eval()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {llm.num_parameters():,} weights\n")
    header = ["Context", "Draft", "A plain step, ms", "A step with the draft, ms", "Estimated speed-up"]
    print_table(header, [row for context in (512, 4096) for row in rows(llm, context)])


if __name__ == "__main__":
    with torch.no_grad():
        main()
