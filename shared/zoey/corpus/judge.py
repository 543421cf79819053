"""Documents with their scores, in order."""

import random
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from zoey.errors import InputError
from zoey.inputs.documents import Document
from zoey.inputs.files import Files
from zoey.organism.model import Organism
from zoey.organism.scoring import Score
from zoey.parallel import until_failure

PERCENTS = (1, 5, 10, 25, 50, 75, 90, 95, 99)


@dataclass(frozen=True)
class Judge:
    model: Organism
    against: Organism | None
    repetition: bool
    threads: int | None

    @classmethod
    def of(cls, model: str, against: str | None, repetition: bool, threads: int | None) -> "Judge":
        return cls(Organism.load(model), Organism.load(against) if against else None, repetition, threads)

    @property
    def measures(self) -> list[str]:
        """The fields of a Score that it fills in, beside the three that it always does."""
        return [*["repetition"] * self.repetition, *["difference"] * bool(self.against)]

    def identity(self) -> list[object]:
        return [self.model.info().digest, self.against and self.against.info().digest, self.repetition]

    def __call__(self, documents: Iterable[Document]) -> Iterator[tuple[Document, Score]]:
        """If the documents fail, those before still get their scores."""
        waiting: deque[Document] = deque()
        failures: list[BaseException] = []

        def texts() -> Iterator[Iterable[str]]:
            for document in until_failure(documents, failures):
                waiting.append(document)
                yield document.parts

        scores = self.model.score_parts(texts(), repetition=self.repetition, against=self.against, threads=self.threads)
        for score in scores:
            yield waiting.popleft(), score
        if failures:
            raise failures[0]


def percentiles(judge: Judge, files: Files, size: int) -> dict[str, dict[int, float]]:
    """Of a reservoir sample, which is the same on every run. Only the documents that enter it are scored."""
    chance, slots, sample = random.Random(0), deque[int](), dict[int, Score]()

    def drawn() -> Iterator[Document]:
        for number, document in enumerate(files.all_documents()):
            if (slot := number if number < size else chance.randrange(number + 1)) < size:
                slots.append(slot)
                yield document

    for _, score in judge(drawn()):
        sample[slots.popleft()] = score
    if not sample:
        raise InputError("the input holds no documents; give some text to score")
    columns = {name: [getattr(score, name) for score in sample.values()] for name in ("perplexity", *judge.measures)}
    return {
        name: dict(zip(PERCENTS, np.percentile(each, PERCENTS).tolist(), strict=True)) for name, each in columns.items()
    }
