"""Trinity: each operator and stage beside the specification's budget and torchhd, then what she learns."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torchhd
from measure import print_table, repeated, side_by_side

from zoey.arrays import F64, I32, U64
from zoey.native.jit import kernel, u64
from zoey.trinity import Plan, Trinity, forward, planes, sparse_error
from zoey.trinity.forward import CONTEXT, FF1, FF2, HEADS, OUTPUT
from zoey.trinity.planes import get, put
from zoey.trinity.weights import Weights

DIMENSIONS, RATE, SAMPLES, TESTED = 256, 0.1, 1 << 14, 30_000
BATCHES = (64, 256, 1024, 4096)
# In nanoseconds, from the specification.
BUDGETS = {
    "bind": 1987,
    "bundle2": 2218,
    "bundle3": 2218,
    "permute": 2036,
    "dot": 6,
    "cosine": 182,
    "Encode and position": 20_288,
    "Attention": 156_302,
    "Feed-forward": 6192,
    "Decode": 12_740,
    "Update": 28_400,
    "Forward, decode and update": 224_000,
}
BIND, BUNDLE2, BUNDLE3, PERMUTE, DOT, COSINE, PLACE, ATTEND, FEED, DECODE, UPDATE, WHOLE = range(len(BUDGETS))


@kernel
def _ours(part: int, codebook: U64, roles: U64, ids: I32, works: U64, attended: I32, values: F64, random: U64) -> float:
    """One part for every sample. They take turns in 16 working memories, so no result can be reused or dropped."""
    total = 0.0
    for at in range(CONTEXT, len(ids)):
        work, target = works[at & 15], codebook[u64(ids[at])]
        if part <= BUNDLE3:
            for word in range(work.shape[2]):
                a, b = get(target, word), get(work[0], word)
                if part == BUNDLE3:
                    put(work[OUTPUT], word, planes.bundle3(a, b, get(work[1], word)))
                else:
                    put(work[OUTPUT], word, planes.bind(a, b) if part == BIND else planes.bundle2(a, b))
        elif part == PERMUTE:
            planes.permute(target, at % CONTEXT, DIMENSIONS, work[OUTPUT])
        elif part == DOT:
            for word in range(work.shape[2]):
                total += planes.dot(get(target, word), get(work[0], word))
        elif part == COSINE:
            total += planes.cosine(target, work[0])
        if part in (PLACE, WHOLE):
            forward.place(codebook, DIMENSIONS, ids[at - CONTEXT : at], work)
        if part in (ATTEND, WHOLE):
            forward.attend(roles, work, attended)
        if part in (FEED, WHOLE):
            forward.feed_forward(roles, work)
        if part in (DECODE, WHOLE):
            total += forward.decode(codebook, work[OUTPUT], values)
        if part in (UPDATE, WHOLE):
            sparse_error.update(roles, target, work[OUTPUT], RATE, random)
    return total


def torchhd_parts(weights: Weights, ids: I32, batch: int, dtype: torch.dtype) -> list[Callable[[], object]]:
    """The same parts on a batch. Its update is applied once a batch, which is less work than the specification's."""
    codebook, roles = (
        torchhd.MAPTensor(torch.from_numpy(each).to(dtype) - 1) for each in (weights.codebook, weights.roles)
    )
    windows = torch.from_numpy(ids[CONTEXT:].astype(np.int64)).unfold(0, CONTEXT + 1, 1)[:batch]
    target, symbols = codebook[windows[:, -1]], codebook.float()

    def bundle(*vectors: torch.Tensor) -> torch.Tensor:
        return functools.reduce(torchhd.bundle, vectors).sign()

    def place() -> torch.Tensor:
        return torch.stack([torchhd.permute(codebook[windows[:, i]], shifts=i) for i in range(CONTEXT)], 1)

    def attend(x: torch.Tensor) -> list[torch.Tensor]:
        results = []
        for q, k, v in roles[: 3 * HEADS].reshape(HEADS, 3, -1):
            scores = torchhd.cosine_similarity(torchhd.bind(x[:, -1:], q), torchhd.bind(x, k))[:, 0]
            best = x[torch.arange(batch)[:, None], scores.topk(2).indices]
            results.append(bundle(*torchhd.bind(best, v).unbind(1)))
        return results

    def feed(heads: list[torch.Tensor]) -> torch.Tensor:
        merged = bundle(*heads)
        return bundle(merged, torchhd.bind(torchhd.bind(merged, roles[FF1]), roles[FF2]))

    def decode(output: torch.Tensor) -> torch.Tensor:
        return torchhd.cosine_similarity(output.float(), symbols).argmax(1)

    def update(output: torch.Tensor) -> torch.Tensor:
        errors = bundle(target, torchhd.negative(output)) * (torch.rand(output.shape) < RATE)
        return bundle(roles, errors.sum(0).sign().to(dtype))

    def whole() -> object:
        return decode(output := feed(attend(place()))), update(output)

    x = place()
    heads = attend(x)
    output, a, b = feed(heads), x[:, 0].contiguous(), x[:, 1].contiguous()
    return [
        *(lambda: torchhd.bind(target, a), lambda: bundle(target, a), lambda: bundle(target, a, b)),
        *(lambda: torchhd.permute(target, shifts=3), lambda: torchhd.bind(target, a).sum(1)),
        lambda: torch.cosine_similarity(target.float(), a.float()),
        *(place, lambda: attend(x), lambda: feed(heads), lambda: decode(output), lambda: update(output), whole),
    ]


def speed_rows(text: str) -> list[list[str]]:
    weights = Weights.new(DIMENSIONS).extended(text)
    ids, (codebook, roles) = weights.ids(text[:SAMPLES]), weights.planes()
    work, attended = forward.working_memory(codebook)
    scratch = np.stack([work] * 16), attended, np.empty(len(weights.symbols)), np.arange(1, 5, dtype=np.uint64)
    _ours(WHOLE, codebook, roles.copy(), ids, *scratch)
    settings = [(batch, dtype) for batch in BATCHES for dtype in (torch.float32, torch.int8)]
    theirs, rows = [torchhd_parts(weights, ids, *setting) for setting in settings], []
    for part, (name, budget) in enumerate(BUDGETS.items()):
        jobs = [repeated(parts[part], SAMPLES // batch) for parts, (batch, _) in zip(theirs, settings, strict=True)]
        ours = functools.partial(_ours, part, codebook, roles.copy(), ids, *scratch)
        mine, *others = (seconds / SAMPLES * 1e9 for seconds in side_by_side(ours, *jobs))
        rows.append([name, f"{budget:,}", f"{mine:,.1f}", f"{min(others):,.1f}", f"{min(others) / mine:.1f}"])
    return rows


def training_row(text: str) -> list[str]:
    """A tenth of 1,014 characters is held back for eval, and another for the test."""
    plan = Plan("sparse-error", epochs=15, patience=15)
    (seconds,) = side_by_side(lambda: Trinity(DIMENSIONS).train(text[:1014], plan))
    return ["15 epochs of 812 samples, with eval", "3,000", f"{seconds * 1000:.0f}"]


def quality_rows(text: str) -> list[list[str]]:
    learnt, tested = text[: len(text) * 9 // 10], text[len(text) * 9 // 10 :][:TESTED]
    plans = {
        "latent": Plan(),
        "sparse-error": Plan("sparse-error"),
        "latent, 10 nodes": Plan(nodes=10),
        "latent, 10 nodes, 3 negated": Plan(nodes=10, faulty=3),
        "latent, 10 nodes, 3 noisy": Plan(nodes=10, faulty=3, fault="noise"),
    }
    rows = []
    for name, plan in plans.items():
        (model := Trinity()).train(learnt, plan)
        result = model.eval(tested, learnt)
        rows.append([name, f"{result.loss:.2f}", f"{result.perplexity:.2f}", f"{result.top1:.1%}"])
    return rows + [[name, "", f"{each.perplexity:.2f}", f"{each.top1:.1%}"] for name, each in result.baselines.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=f"{__doc__} Needs torch-hd.")
    parser.add_argument("text", type=Path)
    text = parser.parse_args().text.read_text()
    print_table(["Part", "Budget, ns", "Trinity, ns", "torchhd, ns", "Ratio"], speed_rows(text))
    print_table(["Work", "Budget, ms", "Trinity, ms"], [training_row(text)])
    print_table(["Model", "Loss", "Perplexity", "Top-1"], quality_rows(text))


if __name__ == "__main__":
    main()
