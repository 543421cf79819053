"""The agents' programs. Each is a term, perhaps with the last token: "tokens since newline & group of last token".

A term gives a token, its group, or a small number. A token is given as a `word` if the model has met it often, or as a
`keyword` if very often; any other goes by its group.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np

from zoey.arrays import U16
from zoey.native.lanes import LANES
from zoey.sparse.swarm.traits import BITS, TRAITS

AGENTS = LANES  # one to a lane
REACH = 128  # tokens that an agent looks back over

# Where a term takes its value. The first four are the latest of the tokens that it watches for.
LATEST, SECOND, THIRD, FOURTH, SINCE, PARITY, BRACKET, CALLER, DEPTH, NOTHING = range(10)
AFTER_BIT = 16  # of an event: the token before had this trait
# The least level in the unigram at which a token goes by its own name.
WORD, KEYWORD = 30, 250
_NAMINGS = {"word": WORD, "keyword": KEYWORD, "group": 1 << 10}
_ORDINALS = ("last", "2nd last", "3rd last", "4th last")

# A column for each agent: its term; how it names the last token, or 0 if it leaves that out; and a hash of its text.
PROGRAMS = np.dtype([(name, "u4", LANES) for name in ("source", "events", "naming", "last", "salt")])
type Programs = Any


class Term(NamedTuple):
    source: int
    events: int = 0  # the bit that it watches for
    naming: int = 0


def _all_terms() -> dict[str, Term]:
    terms = {"": Term(NOTHING), "open bracket": Term(BRACKET), "bracket depth": Term(DEPTH)}
    for naming, level in _NAMINGS.items():
        terms[f"{naming} before open bracket"] = Term(CALLER, 0, level)
        for trait, bit in BITS.items():
            for source, ordinal in enumerate(_ORDINALS):
                terms[f"{naming} of {ordinal} {trait}"] = Term(source, bit, level)
                if source <= SECOND and trait != "token":
                    terms[f"{naming} after {ordinal} {trait}"] = Term(source, bit << AFTER_BIT, level)
    for trait in TRAITS[:-1]:
        terms[f"tokens since {trait}"] = Term(SINCE, BITS[trait])
        terms[f"parity of {trait}"] = Term(PARITY, BITS[trait])
    return terms


# A saved program is two numbers in this list, so it may only grow at its end.
_TEXTS, _TERMS = zip(*_all_terms().items(), strict=True)
_TABLE = np.array(_TERMS, np.uint32)
_SECONDS = [0, *(_TEXTS.index(f"{naming} of last token") for naming in _NAMINGS)]  # the terms that may come second
_FOUNDERS = (
    "word of last token",
    "word of 2nd last token",
    "word of 3rd last token",
    "group of 4th last token",
    "group of 2nd last token & group of last token",
    "keyword after last newline",
    "keyword after 2nd last newline",
    "keyword after last stop",
    "keyword of last mark",
    "keyword of last common",
    "word of last rare",
    "open bracket",
    "tokens since stop",
    "parity of quote & group of last token",
    "bracket depth & group of last token",
    "tokens since newline & group of last token",
)


def parsed(text: str) -> list[int]:
    return [_TEXTS.index(term) for term in [*text.split(" & "), ""][:2]]


FOUNDERS = np.array([*map(parsed, _FOUNDERS)], np.uint16)
# The first is a founder, against which the others are measured. These suit tables and logs.
FIRST_CANDIDATES = np.array(
    [
        parsed(f"{term} & group of last token")
        for term in (
            "group of 2nd last token",
            *(f"group of {ordinal} {trait}" for ordinal in _ORDINALS[1:] for trait in ("digit", "mark", "word")),
            *(f"group after {ordinal} {trait}" for ordinal in _ORDINALS[:2] for trait in ("newline", "comma")),
            *(f"tokens since {trait}" for trait in ("comma", "space")),
        )
    ],
    np.uint16,
)


def text_of(program: U16) -> str:
    return " & ".join(_TEXTS[term] for term in program.tolist() if term)


def compiled(programs: U16) -> Programs:
    """From a row of two terms for each lane. Raises ValueError if one is unknown."""
    first, second = programs.T
    if first.max() >= len(_TERMS) or not np.isin(second, _SECONDS).all():
        raise ValueError("its swarm has an unknown program")
    result = np.zeros(1, PROGRAMS)
    (result["source"], result["events"], result["naming"]), result["last"] = _TABLE[first].T, _TABLE[second, -1]
    result["salt"] = [zlib.crc32(text_of(each).encode()) for each in programs]  # so its rows do not go by its lane
    return result


def mutated(program: U16, random: np.random.Generator) -> U16:
    """With another second term, with a term that differs in one way, or with any other."""
    first, second = program.tolist()
    alike = np.flatnonzero((_TABLE[first] == _TABLE).sum(axis=1) == 2)
    alike = alike[alike > 0] if alike.any() else np.array([first])
    mutants = (
        (first, random.choice(_SECONDS)),
        (random.choice(alike), second),
        (random.integers(1, len(_TERMS)), second),
    )
    return np.array(mutants[random.integers(len(mutants))], np.uint16)
