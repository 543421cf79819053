"""Documents with their scores or their labels, in order."""

import functools
import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from zoey.corpus.shelf import Shelf
from zoey.corpus.spans import Span, checked, spans_of
from zoey.errors import ModelError, OptionError
from zoey.inputs.documents import Document
from zoey.inputs.fields import value_of
from zoey.inputs.labels import Label
from zoey.organism.model import Organism
from zoey.organism.scoring import Score
from zoey.parallel import until_failure
lazy from zoey.classifier.model import Classifier

_BATCH = 1 << 22  # characters of documents that are sorted by their models at once


@dataclass(slots=True)
class Labelled:
    predicted: Label
    confidence: float
    doubt: float  # the probability that it has none of the wanted labels


type Verdict = Score | Labelled | None  # None if there is no model for it
type Key = tuple[str, str]  # what chooses the model, and the one that it is compared against


class Unit(NamedTuple):
    """A text to judge."""

    key: Key
    parts: Iterable[str]


class Judged(NamedTuple):
    document: Document
    key: Key
    whole: Verdict
    spans: Sequence[Span] = ()
    of_spans: Sequence[Verdict] = ()


class Judge:
    """`by` has it judge each line or paragraph too. `wanted` are the labels to keep, if the models are classifiers."""

    def __init__(
        self,
        model: str,
        against: str | None = None,
        repetition: bool = False,
        threads: int | None = None,
        by: str | None = None,
        wanted: Sequence[str] = (),
    ) -> None:
        self.by, self.repetition, self.threads, self.wanted = checked(by), repetition, threads, wanted
        self._shelf, self._others = Shelf(model), Shelf(against) if against else None
        self.classifies = not isinstance(next(iter(self._shelf.models.values())), Organism)
        self.is_chosen = bool(self._shelf.field or (self._others and self._others.field))
        if self.classifies and (against or repetition):
            raise OptionError(f"{model} is a classifier, which has no perplexity, repetition or difference")
        for shelf in filter(None, (self._shelf, self._others)):
            if odd := [key for key, each in shelf.models.items() if isinstance(each, Organism) == self.classifies]:
                raise ModelError(f"{shelf.paths[odd[0]]} is another kind of model than the first; name one kind")
        if unknown := [label for label in wanted if label not in map(Classifier.name_of, self.labels)]:
            known = ", ".join(map(Classifier.name_of, self.labels[:20])) or "none, since it is not a classifier"
            advice = ". Give each as an option of its own" * ("," in unknown[0])
            raise OptionError(f"{model} has no label {unknown[0]!r}; it has {known}{advice}")

    @property
    def labels(self) -> list[Label]:
        models = self._shelf.models.values()
        return [label for each in models if not isinstance(each, Organism) for label in each.labels]

    @property
    def measures(self) -> list[str]:
        """The fields of a Score that it fills in, beside the three that it always does."""
        return [*["repetition"] * self.repetition, *["difference"] * bool(self._others)]

    @property
    def fields(self) -> dict[str, type]:
        """Those of a verdict that are written out."""
        if self.classifies:
            kinds = {*map(type, self.labels)}
            return {"predicted": kinds.pop() if len(kinds) == 1 else str, "confidence": float}
        return {"tokens": int} | dict.fromkeys(["perplexity", "bits_per_byte", *self.measures], float)

    @property
    def paths(self) -> list[str]:
        return [path for shelf in (self._shelf, self._others) if shelf for path in shelf.paths.values()]

    def key_of(self, record: dict[str, Any]) -> Key:
        return self._key(functools.partial(value_of, record), "a document")

    def _key(self, value: Callable[[str], Any], place: str) -> Key:
        return self._shelf.key(value, place), self._others.key(value, place) if self._others else ""

    def identity(self) -> list[object]:
        return [self._shelf.identity(), self._others and self._others.identity(), self.repetition, self.by]

    def key(self, document: Document) -> Key:
        if document.bad or not self.is_chosen:
            return "", ""
        return self._key(functools.partial(document.reader.value, document), document.place)

    def __call__(self, documents: Iterable[Document], whole: bool = True) -> Iterator[Judged]:
        """With `by`, documents must be held in memory, and are judged `whole` too only if that is asked for."""
        waiting: deque[tuple[Document, Key, list[Span]]] = deque()
        by, no_spans = self.by, list[Span]()

        def units() -> Iterator[Unit]:
            for document in documents:
                own = self.key(document)
                spans = spans_of(text := "".join(document.parts), by) if by else no_spans
                waiting.append((document, own, spans))
                yield Unit(own, document.parts if whole or not by else [""])
                for start, end in spans:
                    yield Unit(own, [text[start:end]])

        for verdict in (verdicts := self.verdicts(units())):
            document, own, spans = waiting.popleft()
            yield Judged(document, own, verdict, spans, [*itertools.islice(verdicts, len(spans))] if spans else ())

    def verdicts(self, units: Iterable[Unit]) -> Iterator[Verdict]:
        """If the units fail, those before still get theirs."""
        failures: list[BaseException] = []
        units = until_failure(units, failures)
        if self.is_chosen:
            while batch := _batch(units):
                texts = defaultdict[Key, list[Iterable[str]]](list)
                for key, parts in batch:
                    texts[key].append(parts)
                verdicts = {key: iter([*self._of_one_model(key, some)]) for key, some in texts.items()}
                yield from (next(verdicts[key]) for key, _ in batch)
        else:
            yield from self._of_one_model(("", ""), (unit.parts for unit in units))
        if failures:
            raise failures[0]

    def _of_one_model(self, key: Key, texts: Iterable[Iterable[str]]) -> Iterator[Verdict]:
        model, against = self._shelf.models.get(key[0]), self._others and self._others.models.get(key[1])
        if not model or (self._others and not against):
            return (None for _ in texts)
        if not isinstance(model, Organism):
            return _labelled(model, texts, self.wanted, self.threads)
        against = against if isinstance(against, Organism) else None
        return model.score_parts(texts, repetition=self.repetition, against=against, threads=self.threads)


def _labelled(
    model: Classifier, texts: Iterable[Iterable[str]], wanted: Sequence[str], threads: int | None
) -> Iterator[Labelled]:
    labels = model.labels
    others = [Classifier.name_of(label) not in wanted for label in labels]
    for chances in model.batches(texts, threads):
        best = [labels[each] for each in chances.argmax(axis=1).tolist()]
        yield from map(
            Labelled, best, chances.max(axis=1).tolist(), chances[:, others].sum(axis=1).tolist(), strict=True
        )


def _batch(units: Iterator[Unit]) -> list[Unit]:
    batch, size = list[Unit](), 0
    for key, parts in units:
        batch.append(Unit(key, parts := list(parts)))
        if (size := size + sum(map(len, parts)) + 256) > _BATCH:
            break
    return batch
