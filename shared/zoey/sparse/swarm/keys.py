"""Running the programs: each token goes past all the agents at once, one to a lane, and each agent names a row."""

from typing import Any, NamedTuple

import numpy as np

from zoey.arrays import I16, U16, U32, Tokens
from zoey.native.jit import i64, inline, kernel, u64
from zoey.native.lanes import LANES, Lanes, convert, load, splat, stack, store, view, where
from zoey.sparse.swarm import programs as terms
from zoey.sparse.swarm.programs import AFTER_BIT, KEYWORD, REACH, WORD, Programs
from zoey.sparse.swarm.traits import CLOSES_BIT, COMMON, MOST_BRACKETS, NEWLINE, OPENS_BIT, RARE
from zoey.sparse.unigram import group_of, level_of

RUN = 1024  # places whose keys are found together

_MOST_OPEN = MOST_BRACKETS * (RUN + REACH + 1)
_DEEPEST = 7
_TIME_BIT = 16  # an agent remembers a token as the time when it came, above its name
_OWN = 1 << 15  # marks the name of a token, which is 15 bits of its id, apart from that of a group
_LOW = (1 << _TIME_BIT) - 1


class Flock(NamedTuple):
    """The swarm as its kernels see it."""

    programs: Programs
    rows: I16  # [row, group]
    traits: U32  # by token
    end: int


@kernel
def find_keys(
    flock: Flock, programs: Programs, tokens: Tokens, entries: U16, first: int, count: int, stride: int, keys: U16
) -> None:
    """For `count` places, `stride` apart and within RUN of `first`, each program's row, by the tokens before.

    `entries` has the unigram's entry for each of the tokens.
    """
    program, none, opened = programs[0], splat(np.uint32(0)), stack((_MOST_OPEN,), np.int32)
    seen, last = (none, none, none, none), none  # what the agents remember
    start = max(first - REACH - 1, 0)
    before, odd, line = (NEWLINE, 0, -1) if start == 0 else (0, 0, -REACH)  # `line` is the place of the last newline
    bottom = top = 0  # of the brackets in `opened` that are open, and within reach
    found, wanted = 0, first
    for place in range(start, first + count * stride):
        now = place - start + REACH + 1  # so a time of 0 is always out of reach
        while bottom < top and opened[u64(bottom)] < place - REACH:
            bottom += 1
        if place == wanted:
            at = i64(opened[u64(top - 1)]) if bottom < top else -1
            caller = (i64(tokens[at - 1]), i64(entries[at - 1])) if at > 0 and tokens[at - 1] != flock.end else (-1, 0)
            bracket, parities = i64(tokens[at]) + 1 if at >= 0 else 0, odd if line >= place - REACH - 1 else 0
            facts = parities, bracket, min(top - bottom, _DEEPEST), *caller
            mixed = (_value(program, seen, now, facts) ^ last << _TIME_BIT) * 0x9E3779B1 + load(program.salt, 0)
            row = convert((mixed ^ mixed >> 15) * 0x2C1B3C6D >> 16, np.uint16) & len(flock.rows) - 1
            store(keys, found * LANES, row)
            found, wanted = found + 1, wanted + stride
            if found == count:  # the last place may have no token yet
                break
        token, entry = i64(tokens[u64(place)]), i64(entries[u64(place)])
        if token == flock.end:
            seen, last = (none, none, none, none), none
            before, odd, line, bottom = NEWLINE, 0, place, top
            continue
        own = i64(flock.traits[u64(token)])
        traits = own & _LOW | COMMON * (level_of(entry) >= KEYWORD) | RARE * (level_of(entry) < WORD)
        seen = _noted(program, seen, traits | before << AFTER_BIT, now, token, entry)
        last = where(load(program.last, 0) != 0, _name(program.last, token, entry), 0)
        before, odd, line = (traits, 0, place) if traits & NEWLINE else (traits, odd ^ traits, line)
        if own >> CLOSES_BIT:
            top = max(top - (own >> CLOSES_BIT & MOST_BRACKETS), bottom)
            for _ in range(own >> OPENS_BIT):
                opened[u64(top)], top = place, top + 1


@inline
def _name(naming: U32, token: int, entry: int) -> Lanes:
    """A token's own, or else its group's. Neither is 0, which stands for none."""
    own = splat(np.uint32((token ^ token >> 15) & _OWN - 1 | _OWN))
    return where(load(naming, 0) <= level_of(entry), own, group_of(entry) + 1)


@inline
def _noted(program: Any, seen: Any, events: int, now: int, token: int, entry: int) -> Any:
    """The latest four tokens that each agent watches for, after one more token."""
    hit, new = load(program.events, 0) & events != 0, _name(program.naming, token, entry) | now << _TIME_BIT
    latest, second, third, fourth = seen
    return where(hit, new, latest), where(hit, latest, second), where(hit, second, third), where(hit, third, fourth)


@inline
def _value(program: Any, seen: Any, now: int, facts: Any) -> Lanes:
    source, (parities, bracket, depth, caller, its_entry) = load(program.source, 0), facts
    held = where(source == terms.SECOND, seen[1], where(source == terms.THIRD, seen[2], seen[0]))
    held = where(source == terms.FOURTH, seen[3], held)
    age = view(now - (held >> _TIME_BIT), np.int32)
    steps = view(convert(age, np.float32), np.uint32) >> 22  # two to each doubling
    value = where(age > REACH, 0, where(source == terms.SINCE, steps, held & _LOW))
    value = where(source == terms.PARITY, load(program.events, 0) & parities, value)
    value = where(source == terms.CALLER, _name(program.naming, max(caller, 0), its_entry) * i64(caller >= 0), value)
    return where(source == terms.BRACKET, bracket, where(source == terms.DEPTH, depth, value))
