"""What the machines have in common: how a run ends, and the error for a program that is not one."""

from typing import Literal, NamedTuple

from zoey.arrays import U8
from zoey.errors import InputError

Stop = Literal["halted", "out of steps", "output full", "off the tape"]
HALTED, OUT_OF_STEPS, OUTPUT_FULL, OFF_THE_TAPE = range(4)
_STOPS: tuple[Stop, ...] = ("halted", "out of steps", "output full", "off the tape")

STEPS = 1 << 15  # an agent's budget: 32 for each trit that it must write


class ProgramError(InputError):
    """A program breaks its language's rules."""


class Run(NamedTuple):
    output: bytes
    steps: int
    stop: Stop

    @classmethod
    def of(cls, output: U8, written: int, steps: int, stop: int) -> Run:
        return cls(output[:written].tobytes(), steps, _STOPS[stop])
