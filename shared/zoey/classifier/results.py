"""What a classifier's calls give."""

from collections import Counter
from dataclasses import dataclass

from zoey.inputs.labels import Label


@dataclass(slots=True)
class Classified:
    predicted: Label
    confidence: float  # the chance that it is right


@dataclass(frozen=True)
class Learnt:
    """How far one call of `train` has come."""

    documents: int  # learnt in this call
    documents_seen: int  # in the model's life
    seconds: float
    fraction: float | None  # of the input, if its size is known
    skipped_files: int


@dataclass(frozen=True)
class LabelAccuracy:
    documents: int  # that have the label
    accuracy: float | None  # the share of those that were given it
    precision: float | None  # the share of those that were given it which have it


@dataclass(frozen=True)
class Accuracy:
    documents: int
    accuracy: float
    confidence: float  # the mean
    labels: dict[str, LabelAccuracy]

    @classmethod
    def of(cls, pairs: Counter[tuple[str, str]], confidence: float) -> Accuracy:
        """From the counts of each true label with each predicted one, and the sum of the confidences."""
        had, given = Counter[str](), Counter[str]()
        for (true, predicted), count in pairs.items():
            had[true], given[predicted] = had[true] + count, given[predicted] + count
        labels = {
            name: LabelAccuracy(
                had[name], *(pairs[name, name] / each[name] if each[name] else None for each in (had, given))
            )
            for name in sorted(had | given)
        }
        return cls(count := pairs.total(), sum(pairs[name, name] for name in had) / count, confidence / count, labels)


@dataclass(frozen=True)
class Word:
    text: str
    bits: float  # for the predicted label; below 0, for the runner-up


@dataclass(frozen=True)
class Reasons:
    predicted: Label
    confidence: float
    runner_up: Label
    words: list[Word]
    prior: float  # the bits that come from how common the two labels are


@dataclass(frozen=True)
class ClassifierInfo:
    format: int
    kind: str
    size: int
    digest: str
    label_field: str | None
    documents_seen: int
    labels: dict[str, int]  # with their documents
    weights: dict[str, float]  # of the families of features
    fullness: float  # the share of its counts that are not zero
    shards: list[str]
    finished: bool
    description: str | None
    licence: str | None
