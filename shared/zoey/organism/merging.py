"""Several models as one, and the reasons to refuse that; and one model in another size."""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoey.errors import ModelError, OptionError
from zoey.hashes import short_hash
from zoey.memory.dense import CLAMP
from zoey.organism import formats
from zoey.organism.state import State, Turns, layout_for, ledger_room
from zoey.resuming.ledger import Ledger
from zoey.sparse import Layout, merging
from zoey.sparse.schedule import thinning
from zoey.store.permissions import NONE

_NAMES_SHOWN = 5
_LEAST_OVERLAP = 0.01  # of the smaller model's text that matters; two corpora may well share a licence


def merge(states: Sequence[State], names: Sequence[str], weights: Sequence[float] | None, allow_overlap: bool) -> State:
    weights = [1.0] * len(states) if weights is None else weights
    if not states or len(weights) != len(states) or not all(1e-6 <= weight <= 1e6 for weight in weights):
        raise OptionError("give one or more models, and one weight for each, from 0.000001 to 1,000,000")
    digests = [formats.digest(state) for state in states]
    _refuse_unlike(states, names, digests)
    _refuse_incomplete(states, names)
    if not allow_overlap:
        _refuse_overlap(states, names)

    order = np.argsort(digests).tolist()  # so that the order of the arguments changes nothing
    states, shares = [states[i] for i in order], np.array(weights)[order] * len(states) / math.fsum(weights)
    best = max(states, key=lambda state: state.classic.best_score)
    classic, origin = copy.deepcopy(best.classic), short_hash(sorted(digests))
    classic.step = sum(state.classic.step for state in states)
    classic.map.acc[:] = np.rint(np.average([each.classic.map.acc for each in states], 0, shares)).clip(-CLAMP, CLAMP)

    # Counts are scaled to keep their sum, so a heavy weight on a small model does not wear a large one away.
    ages = np.array([state.tokens_seen + 1.0 for state in states])
    maps, seen = [state.sparse for state in states if state.sparse], sum(state.tokens_seen for state in states)
    weights = (
        shares
        / np.average(shares, weights=ages)
        * [_sampled(state, state.sparse and state.sparse.layout, seen) for state in states]
    )
    return replace(
        best,
        sparse=merging.merge(maps, weights, shares * ages) if maps else None,
        classic=classic,
        ledger=_joined(states, origin),
        tokens_seen=seen,
        windows_seen=sum(state.windows_seen for state in states),
        origin=origin,
        file=None,
        barriers=NONE.union(*(state.barriers for state in states)),
        turns=Turns(),
    )


def resized(state: State, size: int) -> State:
    """The same model in another size. It keeps its record of what it has read, as far as that fits."""
    if not state.sparse:
        raise OptionError("the classic organism alone has a fixed size; resize a .zoey model")
    old = state.sparse.layout
    layout = layout_for(size, state.classic.config, state.tokenizer, old.half_life, old)
    sparse = merging.merge([state.sparse], np.array([_sampled(state, layout, state.tokens_seen)]), np.ones(1), layout)
    ledger = state.ledger.within(ledger_room(size))
    return replace(
        state, size=size, sparse=sparse, classic=copy.deepcopy(state.classic), ledger=ledger, file=None, turns=Turns()
    )


def _sampled(state: State, layout: Layout | None, seen: int) -> float:
    """The share of a model's counts that is kept by a map of this layout and age, which may hold a thinner sample."""
    if not (state.sparse and layout):
        return 1
    return min(2.0 ** (thinning(state.sparse.layout, state.tokens_seen) - thinning(layout, seen)), 1)


def _joined(states: Sequence[State], origin: int) -> Ledger:
    ledger = Ledger(states[0].ledger.room)
    for part in (state.ledger for state in states):
        # All shards of a list hold the fingerprints of its whole files, and an overflow must not get them twice.
        ledger.join(part, texts=not (part.overflow and part.shards) or any(index == 0 for index, _ in part.shards))
        if part.signatures or part.list_signatures:  # format 1 kept the signature of the whole list there
            ledger.list_signatures |= dict.fromkeys(part.shards.values())
    ledger.spells = [(origin % (1 << 32), sum(state.tokens_seen for state in states))]
    return ledger


def _refuse_unlike(states: Sequence[State], names: Sequence[str], digests: list[str]) -> None:
    def form(state: State) -> object:
        return state.size, state.sparse and state.sparse.layout, state.classic.config

    for number, (state, name) in enumerate(zip(states, names, strict=True)):
        if not state.tokenizer.id.matches(states[0].tokenizer.id):
            raise ModelError(
                f"{name} has the tokenizer {state.tokenizer.id}, and {names[0]} has {states[0].tokenizer.id}; "
                "train all with the same one"
            )
        if form(state) != form(states[0]):
            differing = (
                "half-life, settings or version"
                if state.size == states[0].size
                else "size"
                if state.size and states[0].size
                else "kind"
            )
            raise ModelError(f"{name} differs from {names[0]} in {differing}; train all with the same options")
        if state.ledger.unfinished:
            raise ModelError(f"{name} is unfinished; run its training command again to finish it")
        if (first := digests.index(digests[number])) != number and not (
            state.ledger.all_shards() and not state.tokens_seen
        ):
            raise ModelError(f"{name} is repeated: it is the same model as {names[first]}")


def _refuse_incomplete(states: Sequence[State], names: Sequence[str]) -> None:
    """Text that was dealt out must have every shard once. Shards of the same text have the same sum."""
    holders: defaultdict[tuple[int, int], dict[int, str]] = defaultdict(dict)
    for state, name in zip(states, names, strict=True):
        for index, count, signature in state.ledger.all_shards():
            if index in holders[signature, count]:
                raise ModelError(
                    f"shard {index}/{count} is repeated: {holders[signature, count][index]} and {name} have it"
                )
            holders[signature, count][index] = name
    for (_, count), held in holders.items():
        if len(held) < count:
            missing = itertools.islice((f"{i}/{count}" for i in range(count) if i not in held), _NAMES_SHOWN)
            also = "; the shards were not all trained on the same files" if len(holders) > 1 else ""
            raise ModelError(
                f"the shards that go with {min(held.values())} are incomplete; missing: {', '.join(missing)}{also}"
            )


def _refuse_overlap(states: Sequence[State], names: Sequence[str]) -> None:
    for (one, name), (other, other_name) in itertools.combinations(zip(states, names, strict=True), 2):
        if _overlap(one, other):
            raise ModelError(
                f"{name} and {other_name} have learnt the same text, which would count twice; "
                "merge models of different text, or pass --allow-overlap"
            )


def _overlap(one: State, other: State) -> bool:
    """Whether they grew from one parent, or have much text in common as far as their ledgers show."""
    first, second = one.ledger, other.ledger
    dealt = [{(count, total) for (_, count), total in each.shards.items()} for each in (first, second)]
    if dealt[0] & dealt[1]:  # the same files, but other documents of them; shards that began alike have a parent
        return len(first.spells) > 1 and len(second.spells) > 1 and first.spells[0] == second.spells[0]
    if (one.tokens_seen and one.origin == other.origin) or first.warehouses.keys() & second.warehouses.keys():
        return True
    common = sum(first.texts[key].size for key in first.texts.keys() & second.texts.keys())
    return common > _LEAST_OVERLAP * min(sum(text.size for text in each.texts.values()) for each in (first, second))
