"""What every host shares: checking its tokenizer, and taking a request through its steps."""

import itertools
import os
import time
from collections.abc import Callable, Collection, Sequence
from typing import Self

import numpy as np

from zoey.arrays import F32
from zoey.drafting.drafter import Chances, Draft
from zoey.drafting.replay import Tally
from zoey.errors import OptionError
from zoey.integrations.pacing import SIZES, Pacer
from zoey.organism.model import Organism
from zoey.organism.warming import warm_up_drafting, warm_up_learning

type Model = Organism | str | os.PathLike[str]

_ALTERNATIVES = 10  # that are learnt at each token
_GREEDY = 0.5  # the temperature at which a greedy LLM's alternatives are taken
_LEAST = 0.01  # chance of a path that any host is offered, and of an alternative that is learnt
_IDLE_SHARE, _LONGEST_REST = 0.012, 3  # of the time that useless drafts may take, and steps that she rests for that
_PROMISING = 1.5  # tokens; a draft that is worth so many is no reason to rest
_MOST_ADDED = 2048  # tokens with text that only one of two matching tokenizers has


class Speculation:
    """Zoey's drafting for one LLM. It lasts until `remove`, or the end of a `with` block."""

    remove: Callable[[], None]

    def __init__(self, model: Model, name: str, token_bytes: Sequence[bytes]) -> None:
        self.model = model if isinstance(model, Organism) else Organism.load(model)
        ours = self.model.tokenizer
        pairs = [
            pair for pair in itertools.zip_longest(ours.token_bytes, token_bytes, fillvalue=b"") if pair[0] != pair[1]
        ]
        if len(pairs) > _MOST_ADDED or any(map(all, pairs)) or any(ours.token_bytes[len(token_bytes) :]):
            raise OptionError(
                f"Zoey's model has the tokenizer {ours.id.name}, and the LLM has {name}, whose ids mean other text; "
                "train a model with the LLM's --tokenizer"
            )
        self.model.drafter()  # which refuses a model that cannot draft
        self.unknown_ids = range(len(token_bytes), ours.size)  # to the LLM
        self.tally, self.pacer = Tally(), Pacer()
        warm_up_drafting(self.model)
        if self.model.learns_from_drafts:
            warm_up_learning()

    @property
    def tokens_per_step(self) -> float:
        return self.tally.tokens_per_step if self.tally.steps else 1.0

    @property
    def costs(self) -> dict[int, float]:
        """By a draft's size, how many plain steps it takes to check, as far as that has been measured."""
        return dict(self.pacer.costs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class Request:
    """After the prompt's own pass, each step is `draft`, the LLM's pass, `checked`, and an `emit` for each token."""

    def __init__(self, speculation: Speculation, prompt: Sequence[int], ends: Collection[int]) -> None:
        self._speculation, self._size = speculation, speculation.model.tokenizer.size
        self._drafter = speculation.model.drafter(
            self._known(prompt), ends=self._known([*ends, *speculation.unknown_ids])
        )
        self.wants_logits = speculation.model.learns_from_drafts
        self._emitted: list[int] = []
        self._alternatives: list[Chances] = []
        self._draft, self._started, self._seconds = Draft([], [], []), 0.0, 0.0
        self._has_emitted, self._rest = False, 0
        speculation.pacer.begin()

    def draft(self, tree: bool, max_depth: int) -> Draft:
        """Beside a very quick LLM even proposing takes a share of the time, so she rests after a useless draft."""
        started, seconds = time.perf_counter(), self._seconds
        self._end_step()
        if self._rest:
            self._rest, self._draft = self._rest - 1, Draft([], [], [])
        else:
            self._accept()
            draft = self._drafter.propose(SIZES[-1], tree, min_probability=_LEAST, max_depth=max(max_depth, 0))
            self._draft = draft.first(self._speculation.pacer.choose(draft.probabilities))
            if seconds and sum(draft.probabilities) < _PROMISING and not self._draft:
                self._rest = min(int((time.perf_counter() - started) / (seconds * _IDLE_SHARE)), _LONGEST_REST)
        self._started = time.perf_counter()
        return self._draft

    def checked(self) -> None:
        """The pass has given its first token. What comes after takes as long with drafts as without."""
        if self._started:
            self._seconds, self._started = time.perf_counter() - self._started, 0.0

    def emit(self, token: int, logits: F32 | None, temperature: float) -> None:
        """The `logits` are needed if it `wants_logits`. A `temperature` of 0 is greedy decoding."""
        self._speculation.tally.tokens += 1
        self._has_emitted = True
        if token < self._size:  # and not of the padding, or a token that was added later
            self._emitted.append(token)
            self._alternatives.append(
                [] if logits is None else _likeliest(logits[: self._size], temperature or _GREEDY)
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_step()
        self._accept()
        self._drafter.close()

    def _end_step(self) -> None:
        tally = self._speculation.tally
        if self._seconds:
            self._speculation.pacer.record(self._draft.probabilities, self._seconds)
        if self._has_emitted:
            tally.steps, tally.drafted = tally.steps + 1, tally.drafted + len(self._draft)
        self._has_emitted, self._seconds = False, 0.0

    def _accept(self) -> None:
        emitted, alternatives, self._emitted, self._alternatives = self._emitted, self._alternatives, [], []
        self._drafter.accept(emitted, alternatives if self.wants_logits else None)

    def _known(self, ids: Sequence[int]) -> list[int]:
        return [each for each in ids if 0 <= each < self._size]


def _likeliest(logits: F32, temperature: float) -> Chances:
    if not np.isfinite(top := logits.max()):
        return []
    odds = np.exp((logits - top) / np.float32(temperature))
    ids = np.argpartition(logits, -_ALTERNATIVES)[-_ALTERNATIVES:]
    return [each for each in zip(ids.tolist(), (odds[ids] / odds.sum()).tolist(), strict=True) if each[1] > _LEAST]
