"""Malbolge, as Ben Olmstead's interpreter of 1998 runs it, under a step budget."""

import numpy as np

from zoey.arrays import U8, U16
from zoey.native.jit import i64, inline, kernel
from zoey.swarm.machine import HALTED, OUT_OF_STEPS, OUTPUT_FULL, STEPS, ProgramError, Run
from zoey.vsa import bind

CELLS = 3**10

# An instruction is (cell + address) mod 94. The letters are those of "normalised" Malbolge.
_INSTRUCTIONS = {"i": 4, "<": 5, "/": 23, "*": 39, "j": 40, "p": 62, "o": 68, "v": 81}
_JUMP, _OUTPUT, _INPUT, _ROTATE, _SET_D, _CRAZY, _, _HALT = _INSTRUCTIONS.values()
_FIRST, _CODES = 33, 94  # a cell that can run holds a visible ASCII character
_ENCRYPT = np.frombuffer(
    b"5z]&gqtyfr$(we4{WP)H-Zn,[%\\3dL+Q;>U!pJS72FhOA1CB6v^=I_0/8|jsb9m<.TVac`uY*MK'X~xDl}REokN:#?G\"i@", np.uint8
)


def assemble(normalised: str) -> str:
    """The source of a program given as one letter an instruction.

    >>> run(assemble("/</<v"), b"hi")
    Run(output=b'hi', steps=5, stop='halted')
    """
    return "".join(chr((_INSTRUCTIONS[op] - at - _FIRST) % _CODES + _FIRST) for at, op in enumerate(normalised))


# The first jump leaves D behind C, among cells that never run. There, `j` on cell 51 takes D back to cell 48, so every
# fourth instruction can work on that one cell. For each trit, both agents mix the context and the target into it,
# and rotate it. Higgs's output then resembles neither input, and the conditional target stays close to the target.
_PREAMBLE = "i" + "o" * 50 + "i" + "o" * 96
HIGGS = assemble(_PREAMBLE + "/jpooj*o/jp<" * 1000 + "v")
SECOND = assemble(_PREAMBLE + "/jpo/jpooj*<" * 1000 + "v")


def load(source: str) -> U16:
    """A program's whole memory. Whitespace is left out."""
    codes = np.array([ord(character) for character in "".join(source.split())], np.int64)
    if not 2 <= len(codes) <= CELLS:
        raise ProgramError(f"a Malbolge program has 2 to {CELLS:,} instructions, not {len(codes):,}")
    valid = np.isin((codes + np.arange(len(codes))) % _CODES, [*_INSTRUCTIONS.values()])
    valid &= (codes >= _FIRST) & (codes < _FIRST + _CODES)
    if not valid.all():
        raise ProgramError(f"{chr(codes[valid.argmin()])!r} is no Malbolge instruction at address {valid.argmin()}")
    memory = np.zeros(CELLS, np.uint16)
    memory[: len(codes)] = codes
    _fill(memory, len(codes))
    return memory


def run(source: str, given: bytes = b"", steps: int = STEPS, most_output: int = 1 << 16) -> Run:
    output = np.empty(most_output, np.uint8)
    return Run.of(output, *execute(load(source), np.frombuffer(bytearray(given), np.uint8), output, steps))


@kernel
def execute(memory: U16, given: U8, output: U8, budget: int) -> tuple[int, int, int]:
    """Returns the bytes written, the steps taken, and why it stopped. Every word is an address, so none can escape."""
    a = c = d = read = written = 0
    for step in range(budget):
        if written == len(output):
            return written, step, OUTPUT_FULL
        instruction = (memory[c] + c) % _CODES
        if instruction == _HALT or not _FIRST <= memory[c] < _FIRST + _CODES:
            return written, step + 1, HALTED
        if instruction == _JUMP:
            c = i64(memory[d])
        elif instruction == _OUTPUT:
            output[written] = a % 256
            written += 1
        elif instruction == _INPUT:
            a = i64(given[read]) if read < len(given) else CELLS - 1
            read += 1
        elif instruction == _ROTATE:
            a = memory[d] = memory[d] // 3 + memory[d] % 3 * (CELLS // 3)
        elif instruction == _SET_D:
            d = i64(memory[d])
        elif instruction == _CRAZY:
            a = memory[d] = _crazy(a, memory[d])
        if _FIRST <= memory[c] < _FIRST + _CODES:
            memory[c] = _ENCRYPT[memory[c] - _FIRST]
        c, d = (c + 1) % CELLS, (d + 1) % CELLS
    return written, budget, OUT_OF_STEPS


@kernel
def _fill(memory: U16, start: int) -> None:
    for at in range(start, CELLS):
        memory[at] = _crazy(i64(memory[at - 1]), memory[at - 2])


_HALF = 3**5
_DIGITS = (np.arange(_HALF)[:, None] // 3 ** np.arange(5) % 3).astype(np.uint8)
_CRAZY_HALVES = (bind(_DIGITS[:, None], _DIGITS) @ 3 ** np.arange(5)).astype(np.uint8)  # five trits at a time


@inline
def _crazy(a: int, cell: int) -> int:
    return i64(_CRAZY_HALVES[cell // _HALF, a // _HALF]) * _HALF + i64(_CRAZY_HALVES[cell % _HALF, a % _HALF])
