"""What several models have read, as one record; and what in their records forbids merging them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from zoey.errors import ModelError, OptionError
from zoey.resuming.ledger import Ledger
from zoey.store.about import About

_NAMES_SHOWN = 5
_LEAST_OVERLAP = 0.01  # of the smaller model's text that matters; two corpora may well share a licence


class Part(Protocol):
    """A model of either kind."""

    ledger: Ledger
    origin: int
    about: About

    @property
    def tokens_seen(self) -> int: ...


def shares(count: int, weights: Sequence[float] | None) -> list[float]:
    """The weights of so many models, with a mean of 1."""
    weights = [1.0] * count if weights is None else weights
    if not count or len(weights) != count or not all(1e-6 <= weight <= 1e6 for weight in weights):
        raise OptionError("give one or more models, and one weight for each, from 0.000001 to 1,000,000")
    return [weight * count / math.fsum(weights) for weight in weights]


def refuse_unfit(states: Sequence[Part], names: Sequence[str], digests: list[str], allow_overlap: bool) -> None:
    for number, (state, name) in enumerate(zip(states, names, strict=True)):
        if state.ledger.unfinished:
            raise ModelError(f"{name} is unfinished; run its training command again to finish it")
        is_empty_shard = state.ledger.all_shards() and not state.tokens_seen
        if (first := digests.index(digests[number])) != number and not is_empty_shard:
            raise ModelError(f"{name} is repeated: it is the same model as {names[first]}")
    _refuse_incomplete(states, names)
    if not allow_overlap:
        _refuse_overlap(states, names)


def about(states: Sequence[Part]) -> About:
    """The description that all share, and every licence."""
    descriptions, licences = {each.about.description for each in states}, {each.about.licence for each in states}
    return About().changed(descriptions.pop() if len(descriptions) == 1 else "", " AND ".join(sorted(licences - {""})))


def ledger(states: Sequence[Part], origin: int) -> Ledger:
    joined = Ledger(states[0].ledger.room)
    for part in (state.ledger for state in states):
        # All shards of a list hold the fingerprints of its whole files, and an overflow must not get them twice.
        joined.join(part, texts=not (part.overflow and part.shards) or any(index == 0 for index, _ in part.shards))
        if part.signatures or part.list_signatures:  # format 1 kept the signature of the whole list there
            joined.list_signatures |= dict.fromkeys(part.shards.values())
    joined.spells = [(origin % (1 << 32), sum(state.tokens_seen for state in states))]
    return joined


def _refuse_incomplete(states: Sequence[Part], names: Sequence[str]) -> None:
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


def _refuse_overlap(states: Sequence[Part], names: Sequence[str]) -> None:
    for (one, name), (other, other_name) in itertools.combinations(zip(states, names, strict=True), 2):
        if _overlap(one, other):
            raise ModelError(
                f"{name} and {other_name} have learnt the same text, which would count twice; "
                "merge models of different text, or pass --allow-overlap"
            )


def _overlap(one: Part, other: Part) -> bool:
    """Whether they grew from one parent, or have much text in common as far as their ledgers show."""
    first, second = one.ledger, other.ledger
    dealt = [{(count, total) for (_, count), total in each.shards.items()} for each in (first, second)]
    if dealt[0] & dealt[1]:  # the same files, but other documents of them; shards that began alike have a parent
        return len(first.spells) > 1 and len(second.spells) > 1 and first.spells[0] == second.spells[0]
    if (one.tokens_seen and one.origin == other.origin) or first.warehouses.keys() & second.warehouses.keys():
        return True
    common = sum(first.texts[key].size for key in first.texts.keys() & second.texts.keys())
    return common > _LEAST_OVERLAP * min(sum(text.size for text in each.texts.values()) for each in (first, second))
