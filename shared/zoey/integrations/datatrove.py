"""Zoey as steps of a datatrove pipeline. A step travels as its models' names, and each worker loads them once."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import Any

from datatrove.pipeline.base import PipelineStep
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.utils.batching import batched

from zoey.classifier.model import Classifier
from zoey.corpus.judge import Judge, Unit, Verdict
from zoey.corpus.rules import Rules
from zoey.errors import OptionError

Name = str | os.PathLike[str]
_BATCH = 256  # documents


class _Judging:
    """`model` and `against` are paths or URLs. A `{field}` in a path is filled from each document's metadata."""

    def __init__(self, model: Name, against: Name | None, repetition: bool, labels: Sequence[str] = ()) -> None:
        self._options = os.fspath(model), against and os.fspath(against), repetition, 1, None, labels

    def __reduce__(self) -> tuple[Any, ...]:
        model, against, repetition, _, _, labels = self._options
        return _Judging, (model, against, repetition, labels)

    @functools.cached_property
    def judge(self) -> Judge:
        return Judge(*self._options)  # type: ignore[arg-type]

    def verdicts(self, documents: Sequence[Any]) -> Iterator[Verdict]:
        return self.judge.verdicts(Unit(self.judge.key_of(each.metadata), [each.text]) for each in documents)


class ZoeyFilter(BaseFilter):
    """Drops a document as `zoey filter` does. datatrove's statistics count each reason."""

    name = "Zoey"

    def __init__(
        self,
        model: Name,
        *,
        max_perplexity: float | None = None,
        max_repetition: float | None = None,
        min_tokens: int | None = None,
        against: Name | None = None,
        max_difference: float | None = None,
        keep_labels: Sequence[str | int] = (),
        min_confidence: float | None = None,
        exclusion_writer: Any = None,
    ) -> None:
        super().__init__(exclusion_writer, _BATCH)
        if max_difference is not None and not against:
            raise OptionError("max_difference needs a model to be against")
        labels = tuple(map(Classifier.name_of, [keep_labels] if isinstance(keep_labels, str) else keep_labels))
        difference = (max_difference or 0) if against else None
        self._rules = Rules(max_perplexity, max_repetition, difference, min_tokens, labels, min_confidence)
        if self._rules == Rules():
            raise OptionError("give a limit, a model to be against, or labels to keep")
        self._judging = _Judging(model, against, max_repetition is not None, labels)

    def filter(self, doc: Any) -> bool | tuple[bool, str]:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Any]) -> list[bool | tuple[bool, str]]:
        self._rules.refuse_unfit(self._judging.judge.classifies)
        broken = map(self._rules.broken, ([each.text] for each in batch), self._judging.verdicts(batch), strict=True)
        return [(False, reasons[0].rule.replace(" ", "_")) if reasons else True for reasons in broken]


class ZoeyScorer(PipelineStep):
    """Adds to each document's metadata the fields of `zoey score`, or for a classifier of `zoey classify`."""

    name, type = "Zoey", "SCORER"

    def __init__(self, model: Name, *, against: Name | None = None, repetition: bool = False, prefix: str = "") -> None:
        super().__init__()
        self._judging, self._prefix = _Judging(model, against, repetition), prefix

    def run(self, data: Any, rank: int = 0, world_size: int = 1) -> Iterator[Any]:
        for batch in batched(data, _BATCH):
            with self.track_time("batch"):
                fields = self._judging.judge.fields
                for document, verdict in zip(batch, self._judging.verdicts(batch), strict=True):
                    document.metadata |= {self._prefix + name: getattr(verdict, name, None) for name in fields}
                    self.stat_update("total")
            yield from batch
