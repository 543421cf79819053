"""What a filter demands of a text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zoey.corpus.judge import Labelled, Verdict
from zoey.errors import OptionError
lazy from zoey.classifier.model import Classifier


class Reason(NamedTuple):
    rule: str
    message: str


EMPTY, NO_MODEL = Reason("empty", "empty"), Reason("no model", "no model")


@dataclass(frozen=True)
class Rules:
    max_perplexity: float | None = None
    max_repetition: float | None = None
    max_difference: float | None = None
    min_tokens: int | None = None
    labels: Sequence[str] = ()
    min_confidence: float | None = None

    def __post_init__(self) -> None:
        if any(isinstance(limit, float) and math.isnan(limit) for limit in vars(self).values()):
            raise OptionError("a limit must be a number; see zoey cutoffs")
        if not 0 <= (self.min_confidence or 0) <= 1:
            raise OptionError(f"a confidence is from 0 to 1, not {self.min_confidence}")

    def refuse_unfit(self, classifies: bool) -> None:
        of_scores = self.max_perplexity, self.max_repetition, self.max_difference, self.min_tokens
        if classifies and any(limit is not None for limit in of_scores):
            raise OptionError("a classifier has no tokens or perplexity; filter by labels and confidence")
        if not classifies and (self.labels or self.min_confidence is not None):
            raise OptionError("labels and confidence need a classifier; train one with --label")

    def broken(self, parts: Iterable[str], verdict: Verdict) -> list[Reason]:
        if is_blank(parts):
            return [EMPTY]
        if verdict is None:
            return [NO_MODEL]
        reasons = []
        if isinstance(verdict, Labelled):
            if self.labels and (name := Classifier.name_of(verdict.predicted)) not in self.labels:
                reasons.append(Reason("label", f"label {name}"))
            if verdict.confidence < (least := self.min_confidence or 0):
                reasons.append(Reason("confidence", f"confidence {verdict.confidence:.3g} is below {least:g}"))
            return reasons
        if verdict.tokens < (self.min_tokens or 0):
            reasons.append(Reason("tokens", f"tokens {verdict.tokens} is below {self.min_tokens}"))
        for name, value, limit in (
            ("perplexity", verdict.strangeness, self.max_perplexity),
            ("repetition", verdict.repetition, self.max_repetition),
            ("difference", verdict.difference, self.max_difference),
        ):
            if limit is not None and value is not None and value > limit:
                reasons.append(Reason(name, f"{described(verdict, name)} is above {limit:g}"))
        return reasons


def measure(verdict: Verdict, name: str) -> float:
    """The value to which a limit of that name applies."""
    return getattr(verdict, "strangeness" if name == "perplexity" else name)


def described(verdict: Verdict, name: str) -> str:
    value = measure(verdict, name)
    return f"{name}{' by bytes' * (value != getattr(verdict, name))} {value:.6g}"


def is_blank(parts: Iterable[str]) -> bool:
    return not any(part and not part.isspace() for part in parts)
