"""ZoeyDSL: straight-line programs over a few hypervector registers, with the algebra's operators.

    a = unbind_add(tgt, ctx); out = bundle(a, tgt, ctx)

`ctx` and `tgt` are the inputs. `a`, `b`, `c` and `out` can be assigned, and start neutral. `out` is the result.
"""

import re

import numpy as np
from numpy.random import Generator

from zoey.arrays import I32, Trits
from zoey.native.jit import kernel
from zoey.swarm.machine import ProgramError
from zoey.vsa.algebra import DIMENSIONS, NEUTRAL, as_vector, bind, bind_add, plurality, saturating_add, unbind_add

REGISTERS = ("ctx", "tgt", "out", "a", "b", "c")
# How many registers each operator takes. `rotate` also takes a number of places.
OPERATORS = {"copy": 1, "rotate": 1, "bind": 2, "bind_add": 2, "unbind_add": 2, "sti_fold": 2, "bundle": 3}
STATEMENTS = 12  # at most
LONGEST = STATEMENTS * len("out = bundle(ctx, ctx, ctx); ")
SCRATCH = len(REGISTERS) + 1  # vectors that a run needs

_COPY, _ROTATE, _BIND, _BIND_ADD, _UNBIND_ADD, _STI_FOLD, _BUNDLE = range(7)
_CONTEXT, _TARGET, _OUT = range(3)
_OPERATOR, _RESULT, _FIRST, _SECOND, _THIRD, _PLACES = range(6)
COLUMNS = 6


def parse(source: str) -> I32:
    """A row for each statement. Statements are separated by semicolons or new lines."""
    statements = [text.strip() for text in re.split(r"[;\n]", source) if text.strip()]
    if len(statements) > STATEMENTS:
        raise ProgramError(f"a ZoeyDSL program has at most {STATEMENTS} statements, not {len(statements)}")
    return np.array([_parse_statement(text) for text in statements], np.int32).reshape(-1, COLUMNS)


def _parse_statement(text: str) -> list[int]:
    match = re.fullmatch(r"(\w+)=(\w+)\((.*)\)", "".join(text.split()))
    if not match or match[2] not in OPERATORS:
        raise ProgramError(f"{text!r} is not like 'out = bind(ctx, tgt)', with one of {', '.join(OPERATORS)}")
    arguments, places = match[3].split(","), "0"
    if match[2] == "rotate" and not re.fullmatch(r"-?[0-9]{1,4}", places := arguments.pop()):
        raise ProgramError(f"{text!r} is not like 'a = rotate(ctx, 3)'")
    if len(arguments) != OPERATORS[match[2]] or not set(arguments) <= set(REGISTERS):
        raise ProgramError(f"{text!r} needs {OPERATORS[match[2]]} of the registers {', '.join(REGISTERS)}")
    if match[1] not in REGISTERS[_OUT:]:
        raise ProgramError(f"{text!r} may assign only to {', '.join(REGISTERS[_OUT:])}")
    registers = [REGISTERS.index(name) for name in (match[1], *arguments, "ctx", "ctx")][:4]
    return [[*OPERATORS].index(match[2]), *registers, int(places) % DIMENSIONS]


def unparse(code: I32) -> str:
    statements = []
    for row in code.tolist():
        name = [*OPERATORS][row[_OPERATOR]]
        arguments = [REGISTERS[register] for register in row[_FIRST : _FIRST + OPERATORS[name]]]
        places = f", {row[_PLACES]}" if name == "rotate" else ""
        statements.append(f"{REGISTERS[row[_RESULT]]} = {name}({', '.join(arguments)}{places})")
    return "; ".join(statements)


def run(source: str, context: Trits, target: Trits) -> Trits:
    """
    >>> from zoey.vsa import encode_token
    >>> context, target = encode_token([1, 2])
    >>> bool((run("a = bind_add(ctx, tgt); out = unbind_add(a, ctx)", context, target) == target).all())
    True
    """
    registers, output = np.empty((SCRATCH, DIMENSIONS), np.uint8), np.empty(DIMENSIONS, np.uint8)
    execute(parse(source), registers, as_vector(context), as_vector(target), output)
    return output


@kernel
def execute(code: I32, registers: Trits, context: Trits, target: Trits, output: Trits) -> None:
    registers.fill(NEUTRAL)
    for i in range(DIMENSIONS):
        registers[_CONTEXT, i], registers[_TARGET, i] = context[i], target[i]
    x = registers[SCRATCH - 1]  # the first argument, rotated, so that a statement may assign to its own argument
    for row in code:
        operator, result = row[_OPERATOR], registers[row[_RESULT]]
        first, y, z = registers[row[_FIRST]], registers[row[_SECOND]], registers[row[_THIRD]]
        places = row[_PLACES] if operator == _ROTATE else 1 if operator == _STI_FOLD else 0
        for i in range(DIMENSIONS):
            x[i] = first[i - places]
        for i in range(DIMENSIONS):
            if operator == _BIND:
                result[i] = bind(x[i], y[i])
            elif operator == _BIND_ADD:
                result[i] = bind_add(x[i], y[i])
            elif operator == _UNBIND_ADD:
                result[i] = unbind_add(x[i], y[i])
            elif operator == _STI_FOLD:
                result[i] = saturating_add(x[i], y[i])
            elif operator == _BUNDLE:
                zeros, twos = (x[i] == 0) + (y[i] == 0) + (z[i] == 0), (x[i] == 2) + (y[i] == 2) + (z[i] == 2)
                result[i] = plurality(zeros, 3 - zeros - twos, twos)
            else:
                result[i] = x[i]
    for i in range(DIMENSIONS):
        output[i] = registers[_OUT, i]


def spawn(random: Generator) -> str:
    code = np.array([_random_row(random) for _ in range(random.integers(2, 6))], np.int32)
    code[-1, _RESULT] = _OUT
    return unparse(code)


def mutate(source: str, random: Generator) -> str:
    """Insert or delete a statement, or change one part of one."""
    rows, new, chance = parse(source).tolist(), _random_row(random), random.random()
    if not rows or (chance < 0.25 and len(rows) < STATEMENTS):
        rows.insert(int(random.integers(len(rows) + 1)), new)
    elif chance < 0.5 and len(rows) > 1:
        del rows[random.integers(len(rows))]
    else:
        column = random.integers(COLUMNS)
        rows[random.integers(len(rows))][column] = new[column]
    return unparse(np.array(rows, np.int32))


def _random_row(random: Generator) -> list[int]:
    registers = len(REGISTERS)
    return random.integers([0, _OUT, 0, 0, 0, 1], [len(OPERATORS), *[registers] * 4, DIMENSIONS]).tolist()
