"""The classic organism: cleanup beside torch, the step part by part, and what it learns. Needs torch."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from measure import arguments, ids_of, part, print_table, repeated, side_by_side

import zoey
from zoey import vsa
from zoey.arrays import Tokens
from zoey.memory import CpuCleanup
from zoey.memory.items import item_vectors
from zoey.parallel import thread_count
from zoey.text.builtin import GPT2
from zoey.text.chunks import Chunk, Position
from zoey.text.windows import windows

TOP = 8
CALLS = 10  # in a round
LAST_STEPS = 100


def cleanup_row(count: int, threads: int) -> list[str]:
    queries = np.random.default_rng(0).integers(0, 3, (count, vsa.DIMENSIONS), np.uint8)
    items, dense = (torch.from_numpy(vsa.centered(each)).float() for each in (item_vectors(), queries))
    packed, cleanup = vsa.pack(queries), CpuCleanup(threads)
    torch.set_num_threads(threads)
    if not (cleanup(packed, TOP).dots == (dense @ items.T).topk(TOP).values.numpy()).all():
        raise SystemExit("the two disagree")
    transposed = items.T.contiguous()
    ours, *layouts = side_by_side(
        repeated(lambda: cleanup(packed, TOP), CALLS),
        repeated(lambda: (dense @ items.T).topk(TOP), CALLS),
        repeated(lambda: (dense @ transposed).topk(TOP), CALLS),
    )
    return [str(count), str(threads), milliseconds(ours), milliseconds(min(layouts)), f"{min(layouts) / ours:.1f}"]


def step_rows(ids: Tokens) -> list[list[str]]:
    stream = windows([Chunk(Position(), ids)], GPT2.end)
    classic, cleanup = zoey.Organism(None).classic, CpuCleanup()
    for _ in range(3):
        classic.learn(window := next(stream), 0, cleanup)
    context, target = classic.context(window.tokens, 0), item_vectors()[window.burst[0]]
    queries = vsa.pack(np.concatenate([classic.swarm.run(context, target), classic.map.residual(window.tokens)]))
    parts: dict[str, Callable[[], object]] = {
        "Read the map": lambda: classic.map.residual(window.tokens),
        "Write the window": lambda: classic.map.ingest(window.tokens, window.start),
        "Write the soft edge": lambda: classic.map.write_edge(window.tokens, target),
        "Fold the context": lambda: classic.context(window.tokens, 0),
        "Run the 32 agents": lambda: classic.swarm.run(context, target),
        "Clean up 33 vectors": lambda: cleanup(queries, tokens=window.burst, histogram=True),
        "The whole step, on new windows": lambda: classic.learn(next(stream), 0, cleanup),
    }
    seconds = side_by_side(*(repeated(job, CALLS) for job in parts.values()))
    return [[name, milliseconds(taken)] for name, taken in zip(parts, seconds, strict=True)]


def learning_row(corpus: Path) -> list[str]:
    train, valid = ids_of(part(corpus, "train")), ids_of(part(corpus, "valid"))

    def learnt(weak: float) -> tuple[zoey.Organism, list[zoey.StepReport]]:
        model, reports = zoey.Organism(None, config={"mutation.weak": weak}), list[zoey.StepReport]()
        model.train([train], on_step=reports.append, blind=True)
        return model, reports[-LAST_STEPS:]

    (model, last), (_, frozen) = learnt(zoey.Config().mutation.weak), learnt(0)
    perplexities = [f"{model.eval([valid], probe=probe).perplexity:,.0f}" for probe in (True, False)]
    tables = (
        [each.scores for each in last],
        [each.blind_scores or [] for each in last],
        [each.scores for each in frozen],
    )
    scores = [f"{np.mean(table):.2f} / {np.mean(table, axis=0).max():.2f}" for table in tables]
    return [corpus.name, *perplexities, *scores, f"{np.mean([each.mem == 'out' for each in last]):.0%}"]


def milliseconds(seconds: float) -> str:
    return f"{seconds / CALLS * 1000:.2f}"


def main() -> None:
    corpora = arguments(__doc__).parse_args().corpora
    rows = [cleanup_row(count, threads) for count in (1, 33) for threads in sorted({1, thread_count()})]
    print_table(["Queries", "Threads", "Zoey, ms", "torch, ms", "Ratio"], rows)
    print_table(["Part", "ms"], step_rows(ids_of(part(corpora[0], "train"))))
    header = ["Corpus", "VSA-PPL", "No probe", "Sighted", "Blind", "Sighted, frozen", "mem=out"]
    print_table(header, [learning_row(corpus) for corpus in corpora])


if __name__ == "__main__":
    main()
