"""Trinity's one class."""

import io
import itertools
import math
import os
import struct
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from zoey import defaults
from zoey.arrays import F64, I32
from zoey.errors import InputError, ModelError, OptionError, UnsoundModel, whole_number
from zoey.inputs.files import Files
from zoey.inputs.paths import guarding
from zoey.store.atomic import Writer, reading
from zoey.store.permissions import NONE, Barriers, barriers_of
from zoey.trinity import file, forward, training
from zoey.trinity.baselines import Baseline, baselines
from zoey.trinity.file import Metadata
from zoey.trinity.forward import CONTEXT
from zoey.trinity.training import Epoch, Plan, Report
from zoey.trinity.weights import Weights

LONGEST_TEXT = 1 << 27  # characters; it is held in memory
Text = str | Files


@dataclass(frozen=True)
class Evaluation:
    characters: int
    unknown: int  # characters with no symbol: misses for top1, and left out of loss and perplexity
    loss: float
    perplexity: float
    top1: float
    baselines: dict[str, Baseline]  # chance, unigram and bigram


class Trinity:
    """A character-level model of a few kilobytes. A text is a string, or `zoey.Files`.

    >>> model = Trinity()
    >>> _ = model.train("the quick brown fox jumps. " * 200)
    >>> "".join(model.generate("the quick br", length=7))
    'own fox'
    """

    _barriers: Barriers = NONE  # around the files that she came from

    def __init__(self, dimensions: int = defaults.TRINITY_DIMENSIONS) -> None:
        self.weights, self.metadata = Weights.new(whole_number(dimensions, "dimensions")), Metadata()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        model = cls.__new__(cls)
        with reading(Path(path), "zoey trinity train") as stream:
            try:
                model.weights, model.metadata = file.read(stream, path)
            except ValueError as error:
                raise UnsoundModel(
                    f"{path} is not a sound Trinity model: {error}; restore it, or use another path"
                ) from None
        model._barriers = barriers_of([Path(path).resolve()])
        return model

    def save(self, path: str | os.PathLike[str] | Writer) -> None:
        """Write the model, atomically. A file that is not a sound Trinity model is never replaced."""
        if not isinstance(path, Writer):
            with Writer(path) as writer:
                return self.save(writer)
        if path.path.exists():
            self.load(path.path)
        try:
            file.read(io.BytesIO(data := file.to_bytes(self._trained(), self.metadata)), path.path)
        except (ValueError, struct.error) as error:
            raise ModelError(f"the model was not saved, since it would not load again: {error}; undo that") from None
        with path.replacing(self._barriers) as stream:
            stream.write(data)

    def train(self, text: Text, plan: Plan | None = None, on_epoch: Callable[[Epoch], None] | None = None) -> Report:
        """Learn on from the present trits, alone or as a swarm, and keep the best epoch's."""
        self.weights, report = training.train(self.weights, _read(text), plan or Plan(), on_epoch)
        self._barriers |= guarding(text.listing()) if isinstance(text, Files) else NONE
        best, before = report.best, self.metadata
        samples = before.samples + sum(each.samples for each in report.curve[: best.epoch])
        losses = np.array([best.train_loss, best.eval_loss, best.perplexity], np.float32).tolist()
        self.metadata = Metadata._make([before.epochs + best.epoch, *losses, samples, int(time.time())])
        return report

    def eval(self, text: Text, counted: Text | None = None) -> Evaluation:
        """The baselines count the text `counted`. Without it, each half of `text` is scored from the other's counts."""
        weights = self._trained()
        ids = weights.ids(_read(text))
        if ids.min() == len(weights.symbols):
            raise InputError(
                f"none of the text's {len(ids) - CONTEXT:,} characters is known to the model; give other text"
            )
        own, middle = ids[CONTEXT - 1 :], (len(ids) - CONTEXT) // 2
        halves = own[: middle + 1], own[middle:]
        folds = [halves, halves[::-1]] if counted is None else [(weights.ids(_read(counted))[CONTEXT - 1 :], own)]
        return Evaluation(*weights.score(ids), baselines(len(weights.symbols), folds))

    def predict(self, text: str) -> dict[str, float]:
        """Every symbol's probability of coming next."""
        probabilities = self._predictor()(self.weights.ids(text[-CONTEXT:])[-CONTEXT:])
        return dict(zip(self.weights.symbols, probabilities.tolist(), strict=True))

    def generate(
        self, text: str = "", length: int = 200, temperature: float = 0, seed: int | None = None
    ) -> Iterator[str]:
        """Symbols as they come: the likeliest, or with a `temperature` sampled."""
        if length < 1 or not 0 <= temperature < math.inf:
            raise OptionError("the length must be 1 or more, and the temperature 0 or more")
        if seed is not None and seed < 0:
            raise OptionError(f"the seed must be 0 or more, not {seed}")
        predict, symbols, random = self._predictor(), self.weights.symbols, np.random.default_rng(seed)

        def stream(context: I32) -> Iterator[str]:
            for _ in range(length):
                chosen = (np.log(predict(context)) + temperature * random.gumbel(size=len(symbols))).argmax()
                context = np.append(context[1:], np.int32(chosen))
                yield symbols[chosen]

        return stream(self.weights.ids(text[-CONTEXT:])[-CONTEXT:])

    def _predictor(self) -> Callable[[I32], F64]:
        weights = self._trained()
        codebook, roles = weights.planes()
        work, attended = forward.working_memory(codebook)

        def predict(context: I32) -> F64:
            forward.forward(codebook, roles, weights.dimensions, context, work, attended)
            forward.predict(codebook, work, probabilities := np.empty(len(weights.symbols)))
            return probabilities

        return predict

    def _trained(self) -> Weights:
        if not self.weights.symbols:
            raise ModelError("this model has no symbols yet; train it first")
        return self.weights


def _read(text: Text) -> str:
    """Documents are joined by a new line."""
    if not isinstance(text, str | Files):
        raise InputError(f"a text is a str or zoey.Files, and this is a {type(text).__name__}")
    parts, length = list[str](), 0
    for document in [[text]] if isinstance(text, str) else (each.parts for each in text.all_documents()):
        for part in itertools.chain("\n" if parts else "", document):
            parts.append(part)
            if (length := length + len(part)) > LONGEST_TEXT:
                raise InputError(
                    f"Trinity takes {LONGEST_TEXT:,} characters, far more than she can use; give her a part"
                )
    return "".join(parts)
