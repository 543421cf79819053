"""Epochs, early stopping, and the swarm. One node alone is a swarm whose vote it always wins."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from zoey import defaults
from zoey.arrays import I32, I64
from zoey.errors import InputError, OptionError
from zoey.trinity.forward import CONTEXT
from zoey.trinity.latent import Latent
from zoey.trinity.sparse_error import SparseError
from zoey.trinity.weights import Score, Weights
from zoey.vsa import bundle

ROUND = 64  # samples that a node learns between votes, and between thresholdings
MOST_SCORED = 30_000  # characters of the eval and of the test part
MOST_NODES = 100
_RULES: dict[str, type[Latent | SparseError]] = {"latent": Latent, "sparse-error": SparseError}


@dataclass(frozen=True)
class Plan:
    rule: str = "latent"  # or "sparse-error"
    epochs: int = defaults.TRINITY_EPOCHS
    samples: int = defaults.TRINITY_SAMPLES  # in an epoch, at most, among all nodes
    patience: int = defaults.TRINITY_PATIENCE  # epochs without a better eval, after which training stops
    seed: int = 0
    nodes: int = 1
    faulty: int = 0  # of those nodes
    fault: str = "negate"  # or "noise"

    def __post_init__(self) -> None:
        for allowed, problem in (
            (self.rule in _RULES, f"there is no rule {self.rule!r}; choose {' or '.join(_RULES)}"),
            (self.fault in ("noise", "negate"), f"there is no fault {self.fault!r}; choose noise or negate"),
            (min(self.epochs, self.samples, self.patience) >= 1, "epochs, samples and patience must be 1 or more"),
            (self.seed >= 0, "the seed must be 0 or more"),
            (
                0 <= self.faulty < self.nodes <= MOST_NODES,
                f"a swarm has 1 to {MOST_NODES} nodes, and at least one is honest",
            ),
        ):
            if not allowed:
                raise OptionError(problem)


@dataclass(frozen=True)
class Epoch:
    epoch: int
    rate: float
    samples: int
    train_loss: float
    eval_loss: float
    perplexity: float  # on the eval part, like top1
    top1: float


@dataclass(frozen=True)
class Report:
    curve: list[Epoch]
    best: Epoch  # whose model is kept
    test: Score


def train(weights: Weights, text: str, plan: Plan, on_epoch: Callable[[Epoch], None] | None) -> tuple[Weights, Report]:
    """The first 80% of the text is learnt, the next 10% chooses the epoch, and the last 10% is scored at the end."""
    held = max(len(text) // 10, 1)
    if len(text) - 2 * held < plan.nodes:
        raise InputError(f"{len(text)} characters are too few to split; give more text")
    rule, random = _RULES[plan.rule], np.random.default_rng(plan.seed)
    weights = weights.extended(symbol for symbol in dict.fromkeys(text) if not "\ud800" <= symbol <= "\udfff")
    if not weights.symbols:
        raise InputError("the text has no characters that UTF-8 can hold")
    rule.prepare(weights.codebook, weights.roles)
    ids, end = weights.ids(text), CONTEXT + len(text) - 2 * held
    evaluated, tested = (ids[start - CONTEXT : start + min(held, MOST_SCORED)] for start in (end, end + held))
    borders = np.linspace(CONTEXT, end, plan.nodes + 1).astype(int)
    nodes = [rule(weights.codebook, weights.roles, random) for _ in range(plan.nodes)]

    curve: list[Epoch] = []
    for number in range(1, plan.epochs + 1):
        count, rate = (
            max(min(plan.samples // plan.nodes, int(np.diff(borders).min())), 1),
            rule.rate(number, plan.epochs),
        )
        shards = [
            start + random.choice(stop - start, count, replace=False) for start, stop in itertools.pairwise(borders)
        ]
        weights, loss = _epoch(weights, nodes, ids, shards, rate, plan, random)
        score = weights.score(evaluated)
        curve.append(Epoch(number, rate, count * plan.nodes, loss, score.loss, score.perplexity, score.top1))
        best = min(curve, key=lambda each: each.perplexity if rule is Latent else each.eval_loss)
        if best is curve[-1]:
            kept = weights
        if on_epoch:
            on_epoch(curve[-1])
        if number - best.epoch >= plan.patience:
            break
    return kept, Report(curve, best, kept.score(tested))


def _epoch(
    weights: Weights,
    nodes: list[Latent | SparseError],
    ids: I32,
    shards: list[I64],
    rate: float,
    plan: Plan,
    random: np.random.Generator,
) -> tuple[Weights, float]:
    """In each round, every node learns from the merged model and proposes another. Each trit goes to a plurality."""
    loss, shards = 0.0, [shard[ids[shard] < len(weights.symbols)] for shard in shards]
    for start in range(0, max(map(len, shards)), ROUND):
        planes, proposals = weights.planes(), []
        for number, (node, shard) in enumerate(zip(nodes, shards, strict=True)):
            proposal, node_loss = node.learn(*planes, ids, shard[start : start + ROUND], rate)
            if number < plan.faulty:
                proposal = 2 - proposal if plan.fault == "negate" else random.integers(0, 3, proposal.shape, np.uint8)
            proposals.append(proposal)
            loss += node_loss
        merged = bundle(proposals) if len(nodes) > 1 else proposals[0]
        weights = replace(weights, codebook=merged) if isinstance(nodes[0], Latent) else replace(weights, roles=merged)
    return weights, loss / max(sum(map(len, shards)), 1)
