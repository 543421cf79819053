"""Several models as one, and the reasons to refuse that; and one model in another size."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoey.errors import ModelError, OptionError
from zoey.hashes import short_hash
from zoey.memory.dense import CLAMP
from zoey.organism import formats
from zoey.organism.state import State, Turns, layout_for
from zoey.resuming import joining
from zoey.resuming.ledger import ledger_room
from zoey.sparse import Layout, merging
from zoey.sparse.schedule import thinning
from zoey.store.permissions import NONE


def merge(states: Sequence[State], names: Sequence[str], weights: Sequence[float] | None, allow_overlap: bool) -> State:
    weights, digests = joining.shares(len(states), weights), [formats.digest(state) for state in states]
    _refuse_unlike(states, names)
    joining.refuse_unfit(states, names, digests, allow_overlap)

    order = np.argsort(digests).tolist()  # so that the order of the arguments changes nothing
    states, shares = [states[i] for i in order], np.array(weights)[order]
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
        ledger=joining.ledger(states, origin),
        about=joining.about(states),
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


def _refuse_unlike(states: Sequence[State], names: Sequence[str]) -> None:
    def form(state: State) -> object:
        return state.size, state.sparse and state.sparse.layout, state.classic.config

    for state, name in zip(states, names, strict=True):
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
