"""How varied a generated text is."""

from collections import Counter
from dataclasses import dataclass

_REPEAT = 8  # characters; a run of as many that was seen before is a repetition


@dataclass(frozen=True)
class Variety:
    repetition: float  # the share of runs of 8 characters that stood earlier in the text
    distinct: list[float]  # distinct n-grams / all n-grams, for n from 1 to 4


def variety(text: str) -> Variety:
    def distinct(n: int) -> float:
        grams = Counter(text[start : start + n] for start in range(len(text) - n + 1))
        return len(grams) / grams.total() if grams else 1.0

    return Variety(1 - distinct(_REPEAT), [distinct(n) for n in range(1, 5)])
