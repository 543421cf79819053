"""What is due at each age of a map: how much it reads before it writes, when it sleeps, and what it lets fade.

All of it follows from the numbers of tokens and windows that have been learnt, so a resumed run is exact.
"""

from typing import NamedTuple

import numpy as np

from zoey.arrays import Tokens
from zoey.sparse import mixer
from zoey.sparse.layout import Layout

# Reading trains the mixers, and costs six times as much as writing, so an older map reads less. In the row
# (64, 4, 1024, 2): until 64 windows have been seen, one window in 4 is read whole and with the probe, 1024 tokens of
# each of the others are read, and the swarm learns one token in 2.
_PACES = ((16, 1, 0, 1), (64, 4, 1024, 2), (256, 16, 512, 4), (np.inf, 32, 320, 4))
_TRIAL_EVERY, _FIRST_TRIAL = 12, 16  # windows between trials of the swarm's candidates, and before the first
_LONGEST_STRIDE = 64  # the swarm learns at least one token in so many
_ROOMY = 4  # tokens a cell, after which erosion starts; it has its full strength after twice as many

# The first sleep comes after _FIRST_SLEEP tokens, or after cells / _CELLS_A_TOKEN if that is more. Each later one comes
# at 1.5 times the age of the one before.
_FIRST_SLEEP, _CELLS_A_TOKEN = 1 << 15, 256
_SOONER = 8  # times, with a teacher's alternatives, which soon show what tokens are alike
# The groups are settled after this many tokens a cell, within these bounds. What was learnt under them cannot be learnt
# again under others, and a full map has too few of its pairs left to improve them.
_SETTLED, _SETTLED_BOUNDS = 5, (10**6, 4 * 10**6)
_SETTLED_WAKE = 1  # tokens a cell that are counted between the later sleeps, which give new tokens their groups
# After _SAMPLE tokens a cell, and at least _LEAST_SAMPLE in all, the counts are those of an even sample of the text.
_SAMPLE, _LEAST_SAMPLE = 32, 1 << 23
# A map with a half-life sleeps for life: after at most _LONGEST_WAKE tokens a cell, and several times in a half-life.
_LONGEST_WAKE, _SLEEPS_A_HALF_LIFE = 3, 4


class Lesson(NamedTuple):
    """How one window is learnt."""

    clock: int = 0  # from which all its random numbers come
    read: slice | None = None  # the tokens that are read before they are written, to train the map's mixer
    with_probe: bool = False  # that trains the probe's too, and scores the agents
    rate: float = 0  # of the probe's mixer, and of the map's if it keeps no wear
    thinning: int = 0  # one in 2^this of the tokens is counted
    erosion: int = 0  # how hard a token that finds no cell wears down others, in 65,536ths
    stride: int = 1  # between the tokens that the swarm learns
    trial: int | None = None  # the number of the trial of the swarm's candidates, if there is one
    stands_for: int = 1  # how many windows it counts as in the running perplexity, if it is read whole


class Sleep(NamedTuple):
    regroups: bool  # every token; otherwise only those that have no place yet
    kept: float  # of each count


def lesson(
    layout: Layout, tokens: Tokens, start: int, end_of_text: int, seen: int, windows: int, clock: int, is_taught: bool
) -> Lesson:
    """A teacher's windows are few and dear, so each is read whole and the swarm learns all of it."""
    every, length, stride = next(pace for until, *pace in _PACES if windows < until)
    thinned, is_whole = thinning(layout, seen), is_taught or windows % every == 0
    is_young = layout.half_life or seen < _settled(layout)
    is_trial = is_young and windows >= _FIRST_TRIAL and windows % _TRIAL_EVERY == _TRIAL_EVERY // 2
    return Lesson(
        clock,
        slice(start, len(tokens)) if is_whole else _piece(tokens, start, end_of_text, length, clock),
        is_whole,
        mixer.rate(seen),
        thinned,
        int(min(max(seen / layout.cells - _ROOMY, 0) / _ROOMY, 1) * (1 << 16)),
        1 if is_taught else min(stride << thinned, _LONGEST_STRIDE),
        windows // _TRIAL_EVERY if is_trial else None,
        1 if is_taught else every,
    )


def _piece(tokens: Tokens, start: int, end_of_text: int, length: int, clock: int) -> slice:
    """If it can, it lies in a document of which nothing has been learnt yet, as the text that is scored will."""
    is_end = tokens[start : max(len(tokens) - length, start + 1)] == end_of_text
    first = start + int(is_end.argmax()) + 1 if start and is_end.any() else start
    first += (clock * 0x9E3779B97F4A7C15 >> 40) % max(len(tokens) - length - first + 1, 1)
    return slice(min(first, len(tokens) - 1), min(first + length, len(tokens)))


def thinning(layout: Layout, seen: int) -> int:
    """How often the counts have been halved, and with them the share of the tokens that is counted."""
    return 0 if layout.half_life else (seen // max(_SAMPLE * layout.cells, _LEAST_SAMPLE)).bit_length()


def sleep(layout: Layout, before: int, after: int, is_taught: bool = False) -> Sleep | None:
    """The sleep that falls after `before` tokens and by `after`, if any does."""
    cells, half_life = layout.cells, layout.half_life
    wake = max(min(_LONGEST_WAKE * cells, half_life // _SLEEPS_A_HALF_LIFE), cells // 16) if half_life else 1 << 62
    time = _first_sleep(layout) // (_SOONER if is_taught else 1)
    while time <= before and time // 2 < wake:
        time += time // 2
    if time <= before:
        time += ((before - time) // wake + 1) * wake
    if half_life:
        return Sleep(True, 0.5 ** (wake / half_life) if time > half_life else 1.0) if time <= after else None
    if halvings := thinning(layout, after) - thinning(layout, before):
        return Sleep(False, 0.5**halvings)
    if time <= min(after, _settled(layout)):
        return Sleep(True, 1.0)
    wake = _SETTLED_WAKE * cells << thinning(layout, after)
    return Sleep(False, 1.0) if after > _settled(layout) and before // wake < after // wake else None


def _first_sleep(layout: Layout) -> int:
    return max(_FIRST_SLEEP, layout.cells // _CELLS_A_TOKEN)


def _settled(layout: Layout) -> int:
    least, most = _SETTLED_BOUNDS
    return max(min(max(_SETTLED * layout.cells, least), most), 4 * _first_sleep(layout))
