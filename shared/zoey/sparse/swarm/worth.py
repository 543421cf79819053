"""What an agent is worth, and what a candidate promises, in nats a token of text that the swarm has not learnt."""

import numpy as np

from zoey.arrays import F32, U16, Tokens
from zoey.native.jit import i64, kernel, u64
from zoey.native.lanes import LANE_NUMBERS, LANES, load, splat, stack, store, total, where
from zoey.sparse.priors import GROUPS
from zoey.sparse.swarm.keys import RUN, Flock, find_keys
from zoey.sparse.swarm.programs import AGENTS, Programs
from zoey.sparse.swarm.rows import LEVEL_BITS, softmax, summed
from zoey.sparse.unigram import group_of

SLOTS = 256  # keys of a candidate that are told apart
_CAUTION = 3  # added to a key's squared errors, so that a rare key promises little


@kernel
def savings(flock: Flock, tokens: Tokens, entries: U16, start: int, saved: F32) -> None:
    """For each token from `start` on, and each agent: how much greater the loss would be without that agent's row."""
    keys, chances = stack((RUN, AGENTS), np.uint16), stack((GROUPS,), np.float32)
    logits, without = stack((GROUPS,), np.int16), stack((GROUPS,), np.int16)
    for first in range(start, len(tokens), RUN):
        count = min(RUN, len(tokens) - first)
        find_keys(flock, flock.programs, tokens, entries, first, count, i64(1), keys)
        for at in range(count):
            summed(flock.rows, keys[at], logits)
            softmax(logits, chances)
            chance = chances[group_of(entries[first + at])]
            for agent in range(AGENTS):
                for part in range(0, GROUPS, LANES):
                    store(without, part, load(logits, part) - (load(flock.rows[keys[at, agent]], part) >> LEVEL_BITS))
                softmax(without, chances)
                saved[first - start + at, agent] = np.log(chance / chances[group_of(entries[first + at])])


@kernel
def promises(
    flock: Flock, candidates: Programs, tokens: Tokens, entries: U16, start: int, sums: F32, squares: F32, promised: F32
) -> None:
    """Sum the swarm's errors by each candidate's key in the first half, and see if they foretell those of the second.

    `sums` and `squares` are zeros, by candidate and slot.
    """
    keys, others = stack((RUN, AGENTS), np.uint16), stack((RUN, AGENTS), np.uint16)
    logits, errors, half = stack((GROUPS,), np.int16), stack((GROUPS,), np.float32), (len(tokens) + start) // 2
    for first in range(start, len(tokens), RUN):
        count = min(RUN, len(tokens) - first)
        find_keys(flock, flock.programs, tokens, entries, first, count, i64(1), keys)
        find_keys(flock, candidates, tokens, entries, first, count, i64(1), others)
        for at in range(count):
            summed(flock.rows, keys[u64(at)], logits)
            softmax(logits, errors)
            group, square = i64(group_of(entries[u64(first + at)])), splat(np.float32(0))
            for part in range(0, GROUPS, LANES):
                error = where(load(LANE_NUMBERS, 0) + part == group, splat(np.float32(1)), 0) - load(errors, part)
                store(errors, part, error)
                square += error * error
            squared = total(square)
            for lane in range(AGENTS):
                slot = u64(others[u64(at), lane] % SLOTS)
                row, agreement = sums[lane, slot], splat(np.float32(0))
                if first + at < half:
                    squares[lane, slot] += squared
                    for part in range(0, GROUPS, LANES):
                        store(row, part, load(row, part) + load(errors, part))
                else:
                    for part in range(0, GROUPS, LANES):
                        agreement += load(row, part) * load(errors, part)
                    promised[lane] += total(agreement) / ((squares[lane, slot] + _CAUTION) * (len(tokens) - half))
