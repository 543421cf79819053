"""The swarm's saved arrays, and what is done with them: read, learn, and replace a weak agent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from zoey.arrays import F32, U16, Arrays, Tokens
from zoey.native.pinned import Pinned
from zoey.sparse.priors import GROUPS
from zoey.sparse.swarm import programs, rows, worth
from zoey.sparse.swarm.keys import RUN, Flock
from zoey.sparse.swarm.programs import AGENTS
from zoey.sparse.swarm.traits import traits_of
from zoey.text.codec import Tokenizer
from zoey.text.soft import Soft

NO_FLOCK = Flock(programs.compiled(programs.FOUNDERS), np.empty((0, GROUPS), np.int16), np.empty(0, np.uint32), 0)

_AGENTS, _CANDIDATES = range(2)  # the halves of `programs` and `worth`
_SAMPLE, _MEMORY = 128, 16  # tokens of a window on which the agents are scored, and windows that a score recalls
_TRIALS = 2  # windows on which a round of candidates is tried
_KEPT = 4  # of them, into the next round
_CARRIED = 0.5  # of their promise
_MARGIN = 0.12  # nats a token, beyond the worth of the agent that it replaces. A newcomer has all to learn.


@dataclass(frozen=True)
class Program:
    program: str
    worth: float  # bits a token that it has lately saved, on text that was not yet learnt


class Swarm:
    """`entries` are the unigram's for each token, as they were before it was learnt.

    Raises ValueError for an unknown program.
    """

    def __init__(self, tokenizer: Tokenizer, arrays: Arrays) -> None:
        self.rows = arrays["rows"].view(np.int16).reshape(-1, GROUPS)
        self._programs = arrays["programs"].view(np.uint16).reshape(2, AGENTS, 2)
        self._worth = arrays["worth"].view(np.float32).reshape(2, AGENTS)
        programs.compiled(self._programs[_CANDIDATES])  # only to refuse an unknown one now, and not at its trial
        self.flock = Flock(programs.compiled(self._programs[_AGENTS]), self.rows, traits_of(tokenizer), tokenizer.end)
        self._pinned: Any = Pinned(self.flock)

    def arrays(self) -> Arrays:
        return {"rows": self.rows.ravel(), "programs": self._programs.ravel(), "worth": self._worth.ravel()}

    def programs(self) -> list[Program]:
        bits = (self._worth[_AGENTS] / np.log(2)).tolist()
        return [*map(Program, map(programs.text_of, self._programs[_AGENTS]), bits, strict=True)]

    def read(self, tokens: Tokens, entries: U16, start: int, hunches: F32) -> None:
        rows.read(self._pinned, tokens, entries, start, hunches)

    def distributions(self, tokens: Tokens, entries: U16) -> F32:
        """By place, every group's chance."""
        chances = np.empty((len(tokens), GROUPS), np.float32)
        for first in range(0, len(tokens), RUN):
            rows.read_all(self._pinned, tokens, entries, first, chances[first : first + RUN])
        return chances

    def savings(self, tokens: Tokens, entries: U16, start: int) -> F32:
        """By token and agent, in nats."""
        worth.savings(
            self._pinned, tokens, entries, start, saved := np.empty((len(tokens) - start, AGENTS), np.float32)
        )
        return saved

    def score(self, tokens: Tokens, entries: U16, start: int) -> None:
        """Bring the agents' worth up to date, before these tokens are learnt."""
        saved = self.savings(tokens, entries, max(start, len(tokens) - _SAMPLE))
        self._worth[_AGENTS] += (saved.mean(axis=0) - self._worth[_AGENTS]) * (len(saved) / (_SAMPLE * _MEMORY))

    def learn(self, tokens: Tokens, entries: U16, start: int, stride: int, clock: int, soft: Soft) -> None:
        rows.learn(self._pinned, tokens, entries, start, stride, clock, soft)

    def try_candidates(self, tokens: Tokens, entries: U16, start: int, trial: int, clock: int) -> None:
        """Before these tokens are learnt. After a round's last trial, the best may take the weakest agent's place."""
        sums, squares = np.zeros((AGENTS, worth.SLOTS, GROUPS), np.float32), np.zeros((AGENTS, worth.SLOTS), np.float32)
        promised, candidates = np.zeros(AGENTS, np.float32), programs.compiled(self._programs[_CANDIDATES])
        worth.promises(self._pinned, candidates, tokens, entries, start, sums, squares, promised)
        self._worth[_CANDIDATES] += (promised - promised[0]) / _TRIALS
        if trial % _TRIALS == _TRIALS - 1:
            self._end_round(np.random.default_rng(clock))

    def _end_round(self, random: np.random.Generator) -> None:
        """The first candidate is always the same founder. What it promises is only the habit of a document."""
        (agents, candidates), (worths, promised) = self._programs, self._worth
        order = 1 + np.argsort(-promised[1:], kind="stable")
        best, weakest = order[0], worths.argmin()
        is_new = not (agents == candidates[best]).all(axis=1).any()
        # It must have led the round before too, since the best of many is lucky.
        if is_new and best <= _KEPT and promised[best] > _MARGIN + max(worths[weakest], 0):
            agents[weakest], worths[weakest], order = candidates[best], np.median(worths), order[1:]
            self.flock.programs[:] = programs.compiled(agents)
        kept = order[:_KEPT]
        candidates[1 : _KEPT + 1], promised[1 : _KEPT + 1] = candidates[kept], promised[kept] * _CARRIED
        promised[_KEPT + 1 :] = 0
        parents = np.concatenate([agents, *[candidates[1 : _KEPT + 1]] * (AGENTS // _KEPT)])
        for lane in range(_KEPT + 1, AGENTS):
            candidates[lane] = programs.mutated(random.choice(parents), random)

    def relax(self, levels: int) -> None:
        """Let every logit learn faster again."""
        self.rows -= np.minimum(self.rows & rows.LEVEL, levels)
