"""The swarm of tiny programs, and its three machines."""

from zoey.swarm import brainfuck, dsl, malbolge
from zoey.swarm.agents import Agent, Mutated, Swarm
from zoey.swarm.machine import ProgramError, Run

__all__ = ["Agent", "Mutated", "ProgramError", "Run", "Swarm", "brainfuck", "dsl", "malbolge"]
