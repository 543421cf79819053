"""Brainfuck under a step budget: 30,000 wrapping 8-bit cells, a tape that ends at both sides, and 0 after the input."""

import numpy as np
from numpy.random import Generator

from zoey.arrays import I32, U8, U16
from zoey.native.jit import kernel
from zoey.swarm.machine import HALTED, OFF_THE_TAPE, OUT_OF_STEPS, OUTPUT_FULL, STEPS, ProgramError, Run

CELLS = 30_000
LONGEST = 128  # characters in an agent's program

_COMMANDS = "+-<>.,[]"
_ADD, _SUBTRACT, _LEFT, _RIGHT, _OUTPUT, _INPUT, _OPEN, _CLOSE = range(8)
_SIMPLE = _COMMANDS[:_OPEN]


def parse(source: str) -> I32:
    """A row for each command: its number, and for a bracket where its partner is. Other characters are comments."""
    commands = [_COMMANDS.index(character) for character in source if character in _COMMANDS]
    code, opened = np.zeros((len(commands), 2), np.int32), []
    code[:, 0] = commands
    for at, command in enumerate(commands):
        if command == _OPEN:
            opened.append(at)
        elif command == _CLOSE:
            if not opened:
                raise ProgramError(f"the ] at command {at + 1} of a Brainfuck program has no [")
            code[at, 1] = partner = opened.pop()
            code[partner, 1] = at
    if opened:
        raise ProgramError(f"the [ at command {opened[-1] + 1} of a Brainfuck program has no ]")
    return code


def unparse(code: I32) -> str:
    return "".join(_COMMANDS[command] for command in code[:, 0])


def run(source: str, given: bytes = b"", steps: int = STEPS, most_output: int = 1 << 16) -> Run:
    """
    >>> run(",[+.,]", b"HAL").output
    b'IBM'
    """
    tape, output = np.empty(CELLS, np.uint16), np.empty(most_output, np.uint8)
    return Run.of(output, *execute(parse(source), tape, np.frombuffer(bytearray(given), np.uint8), output, steps))


@kernel
def execute(code: I32, tape: U16, given: U8, output: U8, budget: int) -> tuple[int, int, int]:
    """Returns the bytes written, the steps taken, and why it stopped."""
    for cell in range(CELLS):
        tape[cell] = 0
    at = head = read = written = 0
    for step in range(budget):
        if at == len(code):
            return written, step, HALTED
        if written == len(output):
            return written, step, OUTPUT_FULL
        command = code[at, 0]
        if command <= _SUBTRACT:
            tape[head] = tape[head] + (1 if command == _ADD else 255) & 255
        elif command <= _RIGHT:
            head += 1 if command == _RIGHT else -1
            if not 0 <= head < CELLS:
                return written, step + 1, OFF_THE_TAPE
        elif command == _OUTPUT:
            output[written] = tape[head]
            written += 1
        elif command == _INPUT:
            tape[head] = given[read] if read < len(given) else 0
            read += 1
        elif (tape[head] == 0) == (command == _OPEN):
            at = code[at, 1]
        at += 1
    return written, budget, HALTED if at == len(code) else OUT_OF_STEPS


def spawn(random: Generator) -> str:
    """A random body in an endless loop. A program without a loop could write only a few of its 1000 trits."""
    return "+[>" + "".join(random.permutation([*",,.", *random.choice([*"+-,."], 2)])) + "<]"


def mutate(source: str, random: Generator) -> str:
    """Insert, delete or replace a command, or add or remove a pair of brackets."""
    text = [character for character in source if character in _COMMANDS]
    start, end = sorted(random.integers(len(text) + 1, size=2).tolist())
    edit, new = (
        random.choice(["insert", "delete", "replace", "loop"], p=[0.3, 0.3, 0.3, 0.1]),
        _SIMPLE[random.integers(6)],
    )
    if edit == "loop":
        text[start:end] = ["[", *text[start:end], "]"]
    elif edit == "insert" or not text:
        text.insert(int(random.integers(len(text) + 1)), new)
    else:
        at = int(random.integers(len(text)))
        if text[at] in "[]":
            text[parse(source)[at, 1]] = ""
        text[at] = new if edit == "replace" else ""
    return "".join(text) if len(text) <= LONGEST else source
