"""The swarm: its programs, how they run, and how the weak ones are replaced."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numba import prange
from numpy.random import Generator

from zoey.arrays import F64, I32, U16, Trits
from zoey.config import MakeUp, Mutation
from zoey.native.jit import inline, parallel_kernel
from zoey.swarm import brainfuck, dsl, malbolge
from zoey.swarm.machine import STEPS, ProgramError
from zoey.vsa.algebra import DIMENSIONS, NEUTRAL, as_vector, bind

PROTECTED = ("Higgs", "second-in-command")  # agents 0 and 1, in Malbolge, which never change
_PROTECTED = len(PROTECTED)
_LANGUAGES: dict[str, ModuleType] = {"brainfuck": brainfuck, "dsl": dsl}
_SCORE_ROOM = 32  # bytes of JSON for a score, and the punctuation of a program


@dataclass(frozen=True)
class Agent:
    index: int
    kind: str  # malbolge, brainfuck or dsl
    program: str  # the two in Malbolge are constants, and give their names
    score: float | None  # the mean over the current or just finished window; None until it has run


@dataclass(frozen=True)
class Mutated:
    agent: int
    parent: int
    program: str


class Swarm:
    def __init__(
        self,
        bf_programs: Sequence[str],
        dsl_programs: Sequence[str],
        scores: Sequence[float | None] = (),
        judged: int = 0,
    ) -> None:
        self.kinds = ["malbolge"] * _PROTECTED + ["brainfuck"] * len(bf_programs) + ["dsl"] * len(dsl_programs)
        count = len(self.kinds)
        self._programs = [*PROTECTED, *bf_programs, *dsl_programs]
        self.scores: list[float | None] = [None] * count
        self.judged = judged  # steps in the current window
        self._bf_code = np.zeros((count, brainfuck.LONGEST, 2), np.int32)
        self._dsl_code = np.zeros((count, dsl.STATEMENTS, dsl.COLUMNS), np.int32)
        self._lengths = np.zeros(count, np.int32)
        for index in range(_PROTECTED, count):
            self.replace(index, self._programs[index])
        if len(scores) == count:
            self.scores = list(scores)

    @classmethod
    def spawn(cls, make_up: MakeUp, random: Generator) -> Swarm:
        return cls(
            [brainfuck.spawn(random) for _ in range(make_up.brainfuck)], [dsl.spawn(random) for _ in range(make_up.dsl)]
        )

    @staticmethod
    def room(make_up: MakeUp) -> int:
        """The most bytes that its programs and scores take in JSON."""
        programs = make_up.brainfuck * brainfuck.LONGEST + make_up.dsl * dsl.LONGEST
        return programs + (_PROTECTED + make_up.brainfuck + make_up.dsl) * _SCORE_ROOM

    def agents(self) -> list[Agent]:
        return [
            Agent(index, *each) for index, each in enumerate(zip(self.kinds, self._programs, self.scores, strict=True))
        ]

    def programs(self, kind: str) -> list[str]:
        return [agent.program for agent in self.agents() if agent.kind == kind]

    def replace(self, index: int, program: str) -> None:
        """Give an agent another program in its own language. It is kept without comments."""
        kind = self.kinds[index]
        if kind not in _LANGUAGES:
            raise ProgramError(f"agent {index} is {self._programs[index]}, who is protected; choose a later one")
        code, table = _LANGUAGES[kind].parse(program), self._dsl_code if kind == "dsl" else self._bf_code
        if len(code) > table.shape[1]:
            raise ProgramError(f"an agent's program has at most {table.shape[1]} commands, not {len(code)}")
        table[index, : len(code)], self._lengths[index] = code, len(code)
        self._programs[index], self.scores[index] = _LANGUAGES[kind].unparse(code), None

    def run(self, context: Trits, target: Trits, threads: int = 1) -> Trits:
        """`(agents, 1000)`. Higgs runs first; the others get `bind(target, Higgs's output)` as their target."""
        count, first_dsl = len(self.kinds), len(self.kinds) - self.kinds.count("dsl")
        inputs = np.stack([as_vector(context), as_vector(target)])
        memories = np.empty((first_dsl, malbolge.CELLS), np.uint16)
        memories[:_PROTECTED] = _images()
        registers, outputs = (
            np.empty((count, dsl.SCRATCH, DIMENSIONS), np.uint8),
            np.empty((count, DIMENSIONS), np.uint8),
        )
        stream = inputs.T.flatten()  # a byte a trit: the context's first, the target's first, the context's second, ...
        _run(
            self._bf_code, self._dsl_code, self._lengths, inputs, stream, memories, registers, outputs, threads=threads
        )
        return outputs

    def judge(self, scores: F64, rule: Mutation, seed: Sequence[int]) -> list[Mutated]:
        """Note a step's scores. At a window's end, the weak of each kind become mutants of its strong."""
        self.judged += 1
        self.scores = [
            score if mean is None or self.judged == 1 else mean + (score - mean) / self.judged
            for mean, score in zip(self.scores, scores.tolist(), strict=True)
        ]
        if self.judged < rule.window:
            return []
        self.judged, random, changes = 0, np.random.default_rng(seed), []
        for kind, language in _LANGUAGES.items():
            ranked = sorted((each for each in self.agents() if each.kind == kind), key=lambda each: -(each.score or 0))
            strong = len(ranked) - int(len(ranked) * rule.weak)
            for weak in ranked[strong:]:
                parent = ranked[random.integers(strong)]
                program = parent.program
                for _ in range(1 + random.integers(rule.edits)):
                    program = language.mutate(program, random)
                self.replace(weak.index, program)
                changes.append(Mutated(weak.index, parent.index, program))
        return changes


@functools.cache
def _images() -> U16:
    return np.stack([malbolge.load(malbolge.HIGGS), malbolge.load(malbolge.SECOND)])


@parallel_kernel
def _run(
    bf_code: I32,
    dsl_code: I32,
    lengths: I32,
    inputs: Trits,
    stream: Trits,
    memories: U16,
    registers: Trits,
    outputs: Trits,
) -> None:
    _to_trits(outputs[0], malbolge.execute(memories[0], stream, outputs[0], STEPS)[0])
    for i in range(DIMENSIONS):
        inputs[1, i] = stream[2 * i + 1] = bind(inputs[1, i], outputs[0, i])
    for agent in prange(1, len(outputs)):
        output, length = outputs[agent], lengths[agent]
        if agent < _PROTECTED:
            _to_trits(output, malbolge.execute(memories[agent], stream, output, STEPS)[0])
        elif agent < len(memories):
            _to_trits(output, brainfuck.execute(bf_code[agent][:length], memories[agent], stream, output, STEPS)[0])
        else:
            dsl.execute(dsl_code[agent][:length], registers[agent], inputs[0], inputs[1], output)


@inline
def _to_trits(output: Trits, written: int) -> None:
    for i in range(len(output)):
        output[i] = output[i] % 3 if i < written else NEUTRAL
