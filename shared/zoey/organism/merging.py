"""Several models as one, and the reasons to refuse that."""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoey.errors import ModelError, OptionError
from zoey.memory.dense import CLAMP
from zoey.memory.sparse import merging
from zoey.organism import formats
from zoey.organism.state import State
from zoey.text.ledger import renew, short_hash

_NAMES_SHOWN = 5


def merge(states: Sequence[State], names: Sequence[str], weights: Sequence[float] | None) -> State:
    weights = [1.0] * len(states) if weights is None else weights
    if not states or len(weights) != len(states) or not all(1e-6 <= weight <= 1e6 for weight in weights):
        raise OptionError("give one or more models, and one weight for each, from 0.000001 to 1,000,000")
    digests = [formats.digest(state) for state in states]
    _refuse_unlike(states, names, digests)
    whole_lists = _complete_lists(states, names)

    order = np.argsort(digests).tolist()  # so that the order of the arguments changes nothing
    states, shares = [states[i] for i in order], np.array(weights)[order] * len(states) / math.fsum(weights)
    best = max(states, key=lambda state: state.classic.best_score)
    classic, ledger = copy.deepcopy(best.classic), copy.deepcopy(best.ledger)
    classic.step = sum(state.classic.step for state in states)
    classic.map.acc[:] = np.rint(np.average([each.classic.map.acc for each in states], 0, shares)).clip(-CLAMP, CLAMP)
    ledger.shards = []
    for state in states:
        ledger.files |= state.ledger.files
        ledger.lists |= state.ledger.lists
        for number, cursor in state.ledger.warehouses.items():
            ledger.warehouses[number] = max(cursor, ledger.warehouses.get(number, cursor))
    for mark in whole_lists:
        renew(ledger.lists, mark, None)

    # Counts are scaled to keep their sum, so a heavy weight on a small model does not wear a large one away.
    ages = np.array([state.tokens_seen + 1.0 for state in states])
    maps = [state.sparse for state in states if state.sparse]
    return replace(
        best,
        sparse=merging.merge(maps, shares / np.average(shares, weights=ages), shares * ages) if maps else None,
        classic=classic,
        ledger=ledger,
        tokens_seen=sum(state.tokens_seen for state in states),
        windows_seen=sum(state.windows_seen for state in states),
        origin=short_hash(sorted(digests)),
        file=None,
    )


def _refuse_unlike(states: Sequence[State], names: Sequence[str], digests: list[str]) -> None:
    def form(state: State) -> object:
        return state.size, state.sparse and state.sparse.layout, state.classic.config

    for number, (state, name) in enumerate(zip(states, names, strict=True)):
        if form(state) != form(states[0]):
            differing = (
                "settings" if state.size == states[0].size else "size" if state.size and states[0].size else "kind"
            )
            raise ModelError(f"{name} differs from {names[0]} in {differing}; train all with the same options")
        if state.ledger.unfinished:
            raise ModelError(f"{name} is unfinished; run its training command again to finish it")
        if (first := digests.index(digests[number])) != number:
            raise ModelError(f"{name} is repeated: it is the same model as {names[first]}")


def _complete_lists(states: Sequence[State], names: Sequence[str]) -> list[int]:
    """The marks of the lists of files that were shared out. Each must have every shard once."""
    holders: defaultdict[tuple[int, int], dict[int, str]] = defaultdict(dict)
    for state, name in zip(states, names, strict=True):
        for index, count, mark in state.ledger.shards:
            if index in holders[mark, count]:
                raise ModelError(f"shard {index}/{count} is repeated: {holders[mark, count][index]} and {name} have it")
            holders[mark, count][index] = name
    for (_, count), held in holders.items():
        if len(held) < count:
            missing = itertools.islice((f"{i}/{count}" for i in range(count) if i not in held), _NAMES_SHOWN)
            also = "; the shards were not all trained on the same files" if len(holders) > 1 else ""
            raise ModelError(
                f"the shards that go with {min(held.values())} are incomplete; missing: {', '.join(missing)}{also}"
            )
    return [mark for mark, _ in holders]
