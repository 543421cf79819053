"""Shares of a corpus, from a sample that every shard draws alike: percentiles, buckets, and the best so many."""

import logging
import math
import random
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from zoey.corpus.judge import Judge, Key, Labelled, Unit, Verdict
from zoey.corpus.rules import EMPTY, NO_MODEL, Reason, Rules, measure
from zoey.corpus.spans import spans_of
from zoey.errors import OptionError
from zoey.inputs.files import Files

log = logging.getLogger("zoey")

SAMPLE = 40_000  # texts, which find a share within a quarter of a percentage point or so
BUCKETS = ("head", "middle", "tail")

_MISS = 0.02  # of all texts: a share that is missed by more gets a warning
_EXCERPT = 200  # characters
_PERCENT = r"(\d{1,3}(?:\.\d{0,9})?|\.\d{1,9})"


class Drawn(NamedTuple):
    verdict: Verdict
    broken: list[Reason]
    place: str
    excerpt: str


def sample(judge: Judge, files: Files, rules: Rules, size: int) -> dict[Key, list[Drawn]]:
    """For each model, a reservoir of the documents of all shards, or of their spans. Only what enters it is judged."""
    chance, counts, drawn = random.Random(0), Counter[Key](), defaultdict[Key, dict[int, Drawn]](dict)
    waiting: deque[tuple[Key, int, str, list[str]]] = deque()

    def noting(parts: Sequence[str] | Iterator[str], excerpt: list[str]) -> Iterator[str]:
        for part in parts:
            excerpt += [] if excerpt or not part.strip() else [part.lstrip()[:_EXCERPT]]
            yield part

    def units() -> Iterator[Unit]:
        for document in files.of_all_shards("records" if judge.is_chosen else "text"):
            key, text = judge.key(document), "".join(document.parts) if judge.by else ""
            for parts in (
                [[text[start:end]] for start, end in spans_of(text, judge.by)] if judge.by else [document.parts]
            ):
                number, counts[key] = counts[key], counts[key] + 1
                if (slot := number if number < size else chance.randrange(number + 1)) < size:
                    waiting.append((key, slot, document.place, excerpt := list[str]()))
                    noted = noting(parts, excerpt)  # type: ignore[arg-type]
                    yield Unit(key, list(noted) if type(parts) is list else noted)

    for verdict in judge.verdicts(units()):
        key, slot, place, excerpt = waiting.popleft()
        drawn[key][slot] = Drawn(verdict, rules.broken(excerpt, verdict), place, "".join(excerpt))
    return {key: [*slots.values()] for key, slots in drawn.items()}


def rank_of(verdict: Verdict) -> tuple[str, float]:
    """What a share goes by, where less is better."""
    assert verdict
    if isinstance(verdict, Labelled):
        return "doubt", verdict.doubt
    if verdict.difference is not None:
        return "difference", verdict.difference
    return "perplexity", verdict.strangeness


def parse_share(text: str) -> tuple[float, float]:
    """The range that it names, in fractions of all texts, counted from the best.

    >>> parse_share("30%"), parse_share("10-40%"), parse_share("head,middle")[0]
    ((0.0, 0.3), (0.1, 0.4), 0.0)
    """
    names = text.casefold().replace(" ", "")
    if match := re.fullmatch(f"(?:{_PERCENT}%?-)?{_PERCENT}%", names):
        if 0 <= (low := float(match[1] or 0)) < (high := float(match[2])) <= 100:
            return low / 100, high / 100
    elif set(names.split(",")) <= {*BUCKETS}:
        first, *_, last = sorted(chosen := {BUCKETS.index(name) for name in names.split(",")}) * 2
        if len(chosen) == max(chosen) - first + 1:
            return first / len(BUCKETS), (last + 1) / len(BUCKETS)
    raise OptionError(f"{text!r} is not a share; write one range, such as 30%, 10-40%, head or head,middle")


def cutoffs(judge: Judge, files: Files, rules: Rules, shares: Sequence[float]) -> dict[Key, list[float]]:
    """For each model and share, the rank up to which that share of all texts lies. Any that break a rule are last."""
    if any(source.is_pipe for source in files.listing()):
        raise OptionError(
            "a share needs two readings, and a pipe gives one; save it, or take a limit from zoey cutoffs"
        )
    found = {}
    for key, drawn in sample(judge, files, rules, SAMPLE).items():
        ranks, counts = np.unique([rank_of(each.verdict)[1] for each in drawn if not each.broken], return_counts=True)
        ranks, within = np.append(-math.inf, ranks), np.append(0, counts.cumsum())  # equal texts stay together
        ranks[-1] = math.inf if len(counts) else -math.inf
        found[key] = [float(ranks[abs(within - share * len(drawn) - 1e-9).argmin()]) for share in shares]
        reached = np.array([within[ranks == cutoff][0] for cutoff in found[key]])
        if (abs(reached - np.multiply(shares, len(drawn))) > max(_MISS * len(drawn), 1)).any() and len(counts):
            log.warning("the share is not met: too many texts are equal, or break another rule")
    return found


class Percentile(NamedTuple):
    value: float
    examples: list[Drawn]


def percentiles(
    drawn: Sequence[Drawn], names: Sequence[str], percents: Sequence[float], examples: int
) -> dict[str, dict[float, Percentile]]:
    """By measure and percent, among the texts that are not empty, with those that lie nearest."""
    table, sound = {}, [each for each in drawn if each.broken not in ([EMPTY], [NO_MODEL])]
    for name in names if sound else ():
        values = np.array([measure(each.verdict, name) for each in sound])
        table[name] = {
            percent: Percentile(value, [sound[each] for each in abs(values - value).argsort(kind="stable")[:examples]])
            for percent, value in zip(percents, np.percentile(values, percents).tolist(), strict=True)
        }
    return table
