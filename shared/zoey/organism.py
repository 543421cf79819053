"""The library's one class."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from zoey import defaults, readout, scoring, sizes, training
from zoey.errors import InputError, OptionError
from zoey.parallel import thread_count
from zoey.readout import Completion, Prediction
from zoey.scoring import Evaluation
from zoey.state import FORMAT, State
from zoey.store.atomic import Writer
from zoey.text import tokenizer
from zoey.text.sources import Inputs, open_source
from zoey.training import Progress


@dataclass(frozen=True)
class Info:
    format: int
    tokenizer: str
    size: int  # the bytes that the file never exceeds
    seed: int
    tokens_seen: int
    digest: str  # equal for two models that have learnt the same
    heads: dict[str, float]  # the fraction of each head's cells in use


class Organism:
    """A language model of a fixed size.

    >>> model = Organism("1MiB")
    >>> _ = model.train(["the cat sat on the mat"] * 100)
    >>> model.predict("the cat sat on the", top=1)[0].token
    ' mat'
    """

    _writer: Writer | None = None

    def __init__(self, size: int | str = defaults.SIZE, *, seed: int = 0) -> None:
        self._state = State.new(sizes.parse_size(size), seed)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Check a model file and map it. Nothing done to the result changes the file, short of `save`."""
        model = cls.__new__(cls)
        model._state = State.read(Path(path))
        return model

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, path: str | os.PathLike[str], size: int | str | None = None, *, seed: int | None = None
    ) -> Iterator[Self]:
        """Load or create the model at `path`, and lock it. Inside `with`, `train` saves there as it goes."""
        size = None if size is None else sizes.parse_size(size)
        with Writer(path) as writer:
            model = cls.load(path) if writer.path.exists() else cls(size or defaults.SIZE, seed=seed or 0)
            for name, asked, actual in (("size", size, model._state.size), ("seed", seed, model._state.seed)):
                if asked not in (None, actual):
                    shown = sizes.format_size(actual) if name == "size" else actual
                    raise OptionError(f"{path} has {name} {shown} for life; leave --{name} out, or start a new model")
            model._writer = writer
            try:
                yield model
            finally:
                model._writer = None

    @property
    def tokens_seen(self) -> int:
        return self._state.tokens_seen

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, atomically. A file that is not a sound model is never replaced."""
        if self._writer and self._writer.path == Path(path).resolve():
            return self._write(self._writer)
        with Writer(path) as writer:
            if writer.path.exists():
                State.read(Path(path))
            self._write(writer)

    def train(
        self,
        inputs: Inputs,
        *,
        passes: int | None = None,
        threads: int | None = None,
        save_every: float = defaults.SAVE_EVERY,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> Progress:
        """Learn `Files`, a `Path`, or an iterable of documents, each a string or a sequence of GPT-2 ids.

        Files that were finished before are skipped, unless `passes` is given, and an unfinished one is resumed.
        """
        if not 0 <= save_every <= math.inf:
            raise OptionError(f"the seconds between saves must be 0 or more, not {save_every}")
        own = [self._writer.path] if self._writer else []
        source = open_source(inputs, self._state.ledger, passes, own)
        result = training.train(
            self._state, source, thread_count(threads), lambda: self._write(self._writer), save_every, on_progress
        )
        if not result.tokens and not result.skipped_files:
            raise InputError("the input holds no documents; give some text to learn")
        return result

    def eval(self, inputs: Inputs, *, probe: bool = True, threads: int | None = None) -> Evaluation:
        """Score documents without learning them. `probe=False` leaves out what each document says about itself."""
        return scoring.evaluate(self._state, open_source(inputs), probe, thread_count(threads))

    def predict(self, text: str, top: int = defaults.TOP) -> list[Prediction]:
        """The likeliest tokens after a document that starts with `text`."""
        return readout.likeliest(self._state.sparse.distribution(tokenizer.encode(text)), top)

    def generate(
        self, text: str, *, max_tokens: int = defaults.MAX_TOKENS, temperature: float = 0, seed: int | None = None
    ) -> Completion:
        """Continue a text. With a `temperature` it samples, repeatably if given a `seed`."""
        return readout.complete(self._state.sparse.distribution, tokenizer.encode(text), max_tokens, temperature, seed)

    def info(self) -> Info:
        state = self._state
        return Info(
            FORMAT, tokenizer.NAME, state.size, state.seed, state.tokens_seen, state.digest(), state.sparse.fullness()
        )

    def _write(self, writer: Writer | None) -> None:
        if writer:
            with writer.replacing() as file:
                self._state.write(file)
