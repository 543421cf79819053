"""The classifier's public class."""

import contextlib
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from zoey import defaults, sizes
from zoey.arrays import F64
from zoey.classifier import calibration, sources
from zoey.classifier.features import FAMILIES, as_read, features_of
from zoey.classifier.learning import Learner, inputs_of, merged
from zoey.classifier.results import Accuracy, Classified, ClassifierInfo, Learnt, Reasons, Word
from zoey.classifier.sources import Examples
from zoey.classifier.state import State
from zoey.errors import InputError, ModelError, OptionError
from zoey.inputs import downloads, labels
from zoey.inputs.files import Files
from zoey.inputs.labels import Label, Labels
from zoey.interrupts import Interrupts
from zoey.parallel import Gate, ordered_map, thread_count
from zoey.resuming.sources import Inputs, Source, open_files, read_texts
from zoey.store import memory, runs
from zoey.store.atomic import Writer
from zoey.store.versions import FORMAT
from zoey.text.builtin import BYTES
from zoey.text.chunks import Position
from zoey.text.normalizing import normalized


class Classifier:
    """It counts words and runs of characters by label, in a fixed size. Any number of threads may use one.

    >>> model = Classifier("1MiB")
    >>> _ = model.train([("the cat sat on the mat", "en"), ("die Katze sass auf der Matte", "de")])
    >>> model.classify(["der Hund"])[0].predicted
    'de'
    """

    name_of = staticmethod(labels.name_of)

    def __init__(self, size: int | str = defaults.SIZE) -> None:
        self.__setstate__(State.new(sizes.parse_size(size)))

    def __getstate__(self) -> State:
        return self._state

    def __setstate__(self, state: State) -> None:
        self._state, self._gate, self._training = state, Gate(), threading.Lock()
        self._writer: Writer | None = None

    @classmethod
    def _of(cls, state: State) -> Self:
        (model := cls.__new__(cls)).__setstate__(state)
        return model

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """Check a file or its URL, and hold it in memory."""
        return cls._of(downloads.loaded(source, lambda path: State.load(path, memory.shared_copy)))

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: str | os.PathLike[str], size: int | str | None = None) -> Iterator[Self]:
        """Load or create the classifier at `path`, and lock it. Inside `with`, `train` saves there as it goes."""
        with _writer(path) as writer:
            is_new = not writer.path.exists()
            model = cls(size or defaults.SIZE) if is_new else cls._of(State.load(Path(path), memory.private_copy))
            if size is not None and sizes.parse_size(size) != model._state.size:
                own = sizes.format_size(model._state.size)
                raise OptionError(f"{path} has size {own} for life; leave that option out, or start a new model")
            model._writer = writer
            try:
                yield model
            finally:
                model._writer = None

    @classmethod
    def merge(
        cls,
        models: Sequence[Classifier | str | os.PathLike[str]],
        weights: Sequence[float] | None = None,
        *,
        allow_overlap: bool = False,
    ) -> Self:
        """One classifier from several of one size, with all their labels. The rules are those of `Organism.merge`."""
        names = [f"model {n}" if isinstance(each, Classifier) else os.fspath(each) for n, each in enumerate(models, 1)]
        states = [(each if isinstance(each, Classifier) else cls.load(each))._state for each in models]
        return cls._of(merged(states, names, weights, allow_overlap))

    @property
    def labels(self) -> list[Label]:
        """In the order in which they first came."""
        return [each.label for each in self._state.labels]

    def continues(self, other: Classifier) -> bool:
        """Whether this is `other`. Unlike an Organism, it does not look for an earlier stage of itself."""
        return self._state.digest() == other._state.digest()

    def describe(self, description: str | None = None, licence: str | None = None) -> None:
        """Give it either or both, for `info` to show. Under `open` that is saved."""
        before, self._state.about = self._state.about, self._state.about.changed(description, licence)
        if self._state.about != before and self._writer and self._writer.path.exists():
            self._write(self._writer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, atomically. A file that is not a sound classifier is never replaced."""
        if self._writer and self._writer.path == Path(path).resolve():
            return self._write(self._writer)
        with _writer(path) as writer:
            if writer.path.exists():
                State.load(Path(path), memory.private_copy)
            self._write(writer)

    def train(
        self,
        examples: Examples,
        *,
        passes: int | None = None,
        if_unsure: str = defaults.IF_UNSURE[0],
        save_every: float = defaults.SAVE_EVERY,
        on_progress: Callable[[Learnt], None] | None = None,
    ) -> Learnt:
        """Learn `Files` with a `label`, or pairs of a text and its label. Files are learnt only once."""
        if not 0 <= save_every <= math.inf:
            raise OptionError(f"the seconds between saves must be 0 or more, not {save_every}")
        with self._training:
            state, own = self._state, [self._writer.path] if self._writer else []
            source: Source
            batches: Iterable[tuple[list[str], Position | None]]
            if isinstance(examples, Files | os.PathLike):
                files = sources.labelled_files(examples, state.field)
                assert files.labels
                source = opened = open_files(files, state.ledger, BYTES, passes, if_unsure, own)
                batches, found, state.field = opened.documents(), files.labels, files.labels.field
            elif passes not in (None, 1):
                raise OptionError("counts need only one pass; leave passes out")
            else:
                source, found = Source(), Labels(None)
                batches = ((batch, None) for batch in sources.batched(sources.labelled_pairs(examples, found)))
            state.barriers |= source.barriers
            result = self._learn(source, batches, found, save_every, on_progress)
        if not (result.documents or result.skipped_files or source.is_share):
            raise InputError("the input holds no documents; give some labelled text to learn")
        return result

    def classify(self, inputs: Inputs, *, threads: int | None = None) -> list[Classified]:
        """Each text's likeliest label, and the chance that this is right."""
        chances, known = self.probabilities(inputs, threads=threads), self.labels
        return [
            *map(Classified, [known[each] for each in chances.argmax(1).tolist()], chances.max(1).tolist(), strict=True)
        ]

    def probabilities(self, inputs: Inputs, *, threads: int | None = None) -> F64:
        """By text, and by label in the order of `labels`."""
        batches, count = [*self.batches(read_texts(inputs, BYTES), threads)], len(self._state.labels)
        return np.vstack(
            [np.empty((0, count)), *(np.pad(each, [(0, 0), (0, count - each.shape[1])]) for each in batches)]
        )

    def batches(self, documents: Iterable[Iterable[str]], threads: int | None = None) -> Iterator[F64]:
        """`probabilities` as a stream, for any number of documents, each given in parts."""
        self._refuse_untrained()
        return ordered_map(
            self._probabilities, sources.batched(map(sources.start_of, documents)), thread_count(threads)
        )

    def eval(self, examples: Examples, *, threads: int | None = None) -> Accuracy:
        """Classify labelled texts without learning them."""
        self._refuse_untrained()
        labelled: Iterator[str]
        if isinstance(examples, Files | os.PathLike):
            documents = sources.labelled_files(examples, self._state.field).all_documents()
            labelled = ("".join(document.parts) for document in documents)
        else:
            labelled = sources.labelled_pairs(examples, Labels(None))

        def judged(batch: list[str]) -> tuple[Sequence[str], F64]:
            names, texts = labels.parted(batch)
            return names, self._probabilities(texts)

        pairs, confidence = Counter[tuple[str, str]](), 0.0
        for names, chances in ordered_map(judged, sources.batched(labelled), thread_count(threads)):
            known = [*self._state.columns()]
            pairs.update(zip(names, [known[each] for each in chances.argmax(axis=1).tolist()], strict=True))
            confidence += chances.max(axis=1).sum()
        if not pairs:
            raise InputError("the input holds no documents; give some labelled text")
        return Accuracy.of(pairs, float(confidence))

    def explain(self, text: str) -> Reasons:
        """Its label, and how much each word speaks for that and against the next likeliest."""
        ((first, *others),) = (-(chances := self.probabilities([text]))).argsort(kind="stable").tolist()
        second, words = (*others, first)[0], normalized(as_read(text)).split()
        features = features_of([text], by_word=True)
        with self._gate:
            state, lengths = self._state, np.bincount(features.owners, minlength=len(words))
            given = inputs_of(state, features, len(words)) * np.sqrt((lengths + 1) / (lengths.sum() + 1))[:, None, None]
            bits = (given[:, :, first] - given[:, :, second]) @ state.weights / math.log(2)
        known, documents = self.labels, state.documents + calibration.UNSEEN
        prior = math.log2(documents[first] / documents[second])
        return Reasons(
            known[first],
            float(chances[0, first]),
            known[second],
            [*map(Word, words, bits.tolist(), strict=True)],
            prior,
        )

    def info(self) -> ClassifierInfo:
        with self._gate:
            state = self._state
            return ClassifierInfo(
                *(FORMAT, "classifier", state.size, state.digest(), state.field or None, int(state.documents.sum())),
                labels={labels.name_of(each.label): each.documents for each in state.labels},
                weights=dict(zip(FAMILIES, state.weights.tolist(), strict=False)),
                fullness=int(np.count_nonzero(state.counts)) / len(state.counts),
                shards=[f"{index}/{count}" for index, count, _ in state.ledger.all_shards()],
                finished=not state.ledger.unfinished,
                description=state.about.description or None,
                licence=state.about.licence or None,
            )

    def _refuse_untrained(self) -> None:
        if not self._state.labels:
            raise ModelError("the classifier has no labels yet; train it first")

    def _probabilities(self, texts: Sequence[str]) -> F64:
        features, state = features_of(texts), self._state
        with self._gate:
            return calibration.probabilities(inputs_of(state, features, len(texts)), state.weights, state.documents)

    def _learn(
        self,
        source: Source,
        batches: Iterable[tuple[list[str], Position | None]],
        found: Labels,
        save_every: float,
        on_progress: Callable[[Learnt], None] | None,
    ) -> Learnt:
        """What is learnt is calibrated and saved at the end, and also when anything stops it between two batches."""
        state, learner, started = self._state, Learner(self._state), time.monotonic()
        saved, save_at = 0, started + save_every

        def progress() -> Learnt:
            seen = int(state.documents.sum())
            return Learnt(learner.documents, seen, time.monotonic() - started, source.fraction(), source.skipped)

        def save() -> None:
            nonlocal saved, save_at
            with interrupts.held():
                saved, before = learner.documents, time.monotonic()
                learner.calibrate()
                if self._writer:
                    self._write(self._writer)
                save_at = (now := time.monotonic()) + max(save_every, defaults.WORK_PER_SAVE * (now - before))

        with Interrupts(source.cut_short) as interrupts:
            try:
                for batch, following in batches:
                    with interrupts.held(), self._gate.writing():
                        learner.learn(batch, found.found)
                        state.ledger.apply(source.advance(following))
                    if on_progress:
                        on_progress(progress())
                    if time.monotonic() >= save_at:
                        save()
            finally:
                if learner.documents > saved:
                    save()
            if (
                not learner.documents
                and (source.skipped or source.is_share)
                and state.ledger.apply(source.advance(None))
            ):
                save()
        return progress()

    def _write(self, writer: Writer) -> None:
        with self._gate.writing(), writer.replacing(self._state.barriers) as file:
            self._state.write(file)


def _writer(path: str | os.PathLike[str]) -> Writer:
    if Path(path).suffix.lower() in (".json", ".trinity"):
        raise OptionError(f"{path} is the wrong kind of name for a classifier; end it with .zoey")
    return Writer(runs.writable(path))
