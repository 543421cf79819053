"""`Organism`, the public class of a language model."""

import contextlib
import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

from zoey import defaults, sizes
from zoey.arrays import F64
from zoey.classic import Classic, StepReport
from zoey.config import Overrides
from zoey.errors import InputError, OptionError, whole_number
from zoey.inputs import downloads, given
from zoey.memory import CpuCleanup
from zoey.memory.dense import SCHEMA
from zoey.organism import explanation, formats, merging, readout, scoring, training
from zoey.organism.context import Context
from zoey.organism.explanation import Explained
from zoey.organism.prediction import Prediction, likeliest
from zoey.organism.pupil import Pupil
from zoey.organism.scoring import Evaluation, Reading, Score
from zoey.organism.state import State
from zoey.organism.training import Progress
from zoey.parallel import thread_count
from zoey.resuming.sources import Ids, Inputs, open_source, read_chunks, read_texts
from zoey.sparse.swarm.agents import Program
from zoey.store import runs
from zoey.store.atomic import Writer
from zoey.store.memory import shared_copy
from zoey.store.permissions import OWNER_ALONE
from zoey.store.versions import FORMAT
from zoey.swarm import Agent
from zoey.text.codec import Tokenizer
from zoey.text.continuation import Completion, Continuation
from zoey.text.history import History
from zoey.text.tokenizer import Named
from zoey.text.windows import Window
lazy from zoey.drafting.drafter import Drafter

log = logging.getLogger("zoey")

_SAMPLE_TOKENS = 16  # of a sample's prompt, and of its completion


@dataclass(frozen=True)
class Info:
    format: int
    tokenizer: str
    tokenizer_fingerprint: str
    vocabulary: int  # ids
    size: int | None  # the bytes that the file never exceeds; None for the classic organism alone
    seed: int
    step: int  # of the classic organism
    tokens_seen: int
    best_score: float
    eval_best_acc: float
    swarm_every: int
    digest: str  # equal for two models that have learnt the same
    heads: dict[str, float]  # the fraction of each of the sparse map's heads that is in use
    settings: dict[str, object]
    half_life: int | None  # tokens; None if all text weighs the same
    swarm: list[Program]  # the sparse map's, which predicts
    agents: list[Agent]  # the classic organism's
    shards: list[str]  # that it has learnt, such as 0/4
    finished: bool  # its last list of files was read to the end
    normalize: bool
    description: str | None
    licence: str | None


class Organism:
    """A language model of a fixed size: a sparse map and the classic organism, or with `size=None` the latter alone.

    >>> model = Organism("1MiB")
    >>> _ = model.train(["the cat sat on the mat"] * 100)
    >>> model.predict("the cat sat on the", top=1)[0].token
    ' mat'
    """

    _writer: Writer | None = None
    _pupil: Pupil | None = None
    _replaced_map_ver = SCHEMA  # of the file that the next save replaces

    def __init__(
        self,
        size: int | str | None = defaults.SIZE,
        *,
        seed: int = 0,
        config: Overrides | None = None,
        tokenizer: Named | None = None,
        half_life: int | str | None = None,
        normalize: bool = False,
    ) -> None:
        """`tokenizer` is a `tokenizer.json`, a name on the Hugging Face Hub, or "bytes". It is GPT-2's if left out.

        All text weighs the same, unless there is a `half_life`: the tokens after which a text counts half as much.
        With `normalize`, whitespace and the form of accents make no difference to what it learns or scores.
        """
        self._state = State.new(
            None if size is None else sizes.parse_size(size), seed, config or {}, tokenizer, half_life, normalize
        )

    @classmethod
    def load(cls, source: str | os.PathLike[str] | BinaryIO) -> Self:
        """Check a model file, its URL, or a run's newest checkpoint, and hold it in memory. No file is changed.

        The source may also be an open binary file or stream, such as `io.BytesIO`, which is read whole.
        """
        if isinstance(source, str | os.PathLike):
            return cls._of(downloads.loaded(source, lambda path: formats.load_newest(path, shared_copy)))
        state = formats.load_open(source)
        state.barriers = OWNER_ALONE  # as a run's checkpoints are
        return cls._of(state)

    @classmethod
    def merge(
        cls,
        models: Sequence[Organism | str | os.PathLike[str]],
        weights: Sequence[float] | None = None,
        *,
        allow_overlap: bool = False,
    ) -> Self:
        """One model from several of one size and settings. Shards must all be there, once each, and finished.

        Models that have learnt the same text are refused unless `allow_overlap`, since it would count twice.
        """
        names = [f"model {n}" if isinstance(each, Organism) else os.fspath(each) for n, each in enumerate(models, 1)]
        states = [(each if isinstance(each, Organism) else cls.load(each))._state for each in models]
        with contextlib.ExitStack() as stack:
            for state in sorted(states, key=id):
                stack.enter_context(state.turns.still())
            return cls._of(merging.merge(states, names, weights, allow_overlap))

    def resized(self, size: int | str) -> Self:
        """A copy in another size, which needs none of the text and can go on learning."""
        with self._state.turns.still():
            return self._of(merging.resized(self._state, sizes.parse_size(size)))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self._state,)  # without the lock, which stays with this process

    @classmethod
    def _of(cls, state: State) -> Self:
        model = cls.__new__(cls)
        model._state = state
        return model

    @classmethod
    @contextlib.contextmanager
    def open(
        cls,
        path: str | os.PathLike[str],
        size: int | str | None = None,
        *,
        seed: int | None = None,
        config: Overrides | None = None,
        tokenizer: Named | None = None,
        half_life: int | str | None = None,
        normalize: bool = False,
        learn_from_drafts: bool = False,
    ) -> Iterator[Self]:
        """Load or create the model at `path`, and lock it. Inside `with`, `train` saves there as it goes.

        A new `.json` is the classic organism alone. Options that contradict an existing model are refused.
        With `learn_from_drafts` it learns and saves the replies that its drafters accept, which it may then recite.
        """
        size = None if size is None else sizes.parse_size(size)
        seed = None if seed is None else whole_number(seed, "the seed")
        with Writer(runs.writable(path)) as writer:
            if writer.path.exists():
                model = cls._of(formats.load(Path(path)))
            else:
                new_size = None if _names_json(path) else size or defaults.SIZE
                model = cls(
                    new_size,
                    seed=seed or 0,
                    config=config,
                    tokenizer=tokenizer,
                    half_life=half_life,
                    normalize=normalize,
                )
                tokenizer = model.tokenizer
            model._state.refuse_changes(path, size, seed, config or {}, tokenizer, half_life, normalize)
            model._writer, model._replaced_map_ver = writer, model._state.file_map_ver
            model._pupil = Pupil(model._state, model._save_in_place) if learn_from_drafts else None
            with contextlib.ExitStack() as closing:
                closing.callback(vars(model).update, _writer=None, _pupil=None)
                if model._pupil:
                    closing.callback(model._pupil.close)
                yield model

    @property
    def tokens_seen(self) -> int:
        return self._state.tokens_seen

    @property
    def tokenizer(self) -> Tokenizer:
        """Its `encode` and `decode` go between text and ids. It has `size` ids, of which `end` ends a document."""
        return self._state.tokenizer

    def continues(self, other: Organism) -> bool:
        """Whether this is `other`, or a later stage of it, so that it has all that `other` has learnt."""
        return self._state.continues(other._state) or formats.digest(self._state) == formats.digest(other._state)

    @property
    def classic(self) -> Classic:
        """The specification's organism: its `map`, `swarm`, `swarm_hv` and `config`."""
        return self._state.classic

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, atomically. A file that is not a sound model is never replaced."""
        if self._writer and self._writer.path == Path(path).resolve():
            return self._save_in_place()
        if _names_json(path) == bool(self._state.sparse):
            suffix = ".zoey" if self._state.sparse else ".json"
            raise OptionError(f"{path} is the wrong kind of name for this model; end it with {suffix}")
        with Writer(runs.writable(path)) as writer:
            self._write(writer, formats.load(Path(path)).file_map_ver if writer.path.exists() else SCHEMA)

    def describe(self, description: str | None = None, licence: str | None = None) -> None:
        """Give it either or both, for `info` to show. Under `open` that is saved."""
        if (about := self._state.about.changed(description, licence)) != self._state.about:
            self._state.about = about
            if self._writer and self._writer.path.exists():
                self._save_in_place()

    def train(
        self,
        inputs: Inputs,
        *,
        passes: int | None = None,
        if_unsure: str = defaults.IF_UNSURE[0],
        swarm_every: int | None = None,
        threads: int | None = None,
        save_every: float = defaults.SAVE_EVERY,
        on_progress: Callable[[Progress], None] | None = None,
        on_step: Callable[[StepReport], None] | None = None,
        on_sample: Callable[[str, Completion], None] | None = None,
        blind: bool = False,
    ) -> Progress:
        """Learn `Files`, a `Path`, or an iterable of documents, each a string or a sequence of ids.

        Text in files is learnt once, unless `passes` is given: a file that was begun, or has grown, goes on from where
        it was. Where the model cannot tell, `if_unsure` says whether to "stop", "learn" or "skip".
        Calls from several threads take turns.
        `blind` adds the blind scores to what `on_step` hears of each classic step, and changes nothing that is learnt.
        At each save, `on_sample` hears the last window's tail, and how the model continues it.
        """
        state = self._state
        if not 0 <= save_every <= math.inf:
            raise OptionError(f"the seconds between saves must be 0 or more, not {save_every}")
        own, threads = [self._writer.path, *self._writer.copies()] if self._writer else [], thread_count(threads)

        def sample(window: Window) -> None:
            if on_sample:
                tail = state.tokenizer.decode(self.context(window.tokens[: window.edge]).tokens[-_SAMPLE_TOKENS:])
                on_sample(tail, self.generate(tail, max_tokens=_SAMPLE_TOKENS))

        watchers = training.Watchers(on_progress, on_step, sample, blind)
        with state.turns.training():
            state.set_swarm_every(swarm_every)
            source = open_source(inputs, state.ledger, state.tokenizer, passes, if_unsure, own)
            state.barriers |= source.barriers
            result = training.train(state, source, threads, self._save_in_place, save_every, watchers)
        if not (result.tokens or result.skipped_files or source.is_share):
            raise InputError("the input holds no documents; give some text to learn")
        return result

    def eval(self, inputs: Inputs, *, probe: bool = True, threads: int | None = None) -> Evaluation:
        """Score documents together, without learning them. `probe=False` leaves out what each says about itself."""
        threads = thread_count(threads)
        return scoring.evaluate(Reading(self._state, probe), read_chunks(inputs, self.tokenizer, threads), threads)

    def score(
        self, inputs: Inputs, *, repetition: bool = False, against: Organism | None = None, threads: int | None = None
    ) -> list[Score]:
        """Judge each document, with the probe masked."""
        if not (repetition or against or threads) and scoring.is_short(self._state, inputs):
            return [scoring.score_short(self._state, inputs[0])]  # type: ignore[index]
        state, other, threads = self._state, against._state if against else None, thread_count(threads)
        if scoring.shares_tokens(state, other):
            return list(scoring.score(state, read_chunks(inputs, state.tokenizer, threads), threads, repetition, other))
        return list(scoring.score_texts(state, read_texts(inputs, state.tokenizer), threads, repetition, other))

    def score_parts(
        self,
        documents: Iterable[Iterable[str]],
        *,
        repetition: bool = False,
        against: Organism | None = None,
        threads: int | None = None,
    ) -> Iterator[Score]:
        """`score` as a stream, for any number of documents of any length, each given in parts."""
        threads = thread_count(threads)
        given.refuse_unclear(documents)
        return scoring.score_texts(self._state, documents, threads, repetition, against._state if against else None)

    def context(self, start: str | Ids = "", *, probe: bool = True) -> Context:
        """The place after a document's start, from which to step token by token."""
        if isinstance(start, str):
            return Context(self._state, History.of(self.tokenizer.tokens(start), reader=object()), bool(probe))
        return Context(self._state, History(reader=object()), bool(probe)).step(start)

    def drafter(self, prompt: str | Ids = "", *, ends: Ids = ()) -> Drafter:
        """For one request to an LLM with this tokenizer. `ends` are ids that end a reply, as `tokenizer.end` does."""
        if not self._state.sparse:
            raise OptionError("the classic organism alone cannot draft; use a .zoey model")
        ends = self.tokenizer.checked(ends, single=True)
        return Drafter(self._state.sparse, prompt, ends, self._pupil.listen if self._pupil else None)

    @property
    def learns_from_drafts(self) -> bool:
        return bool(self._pupil)

    def distribution(self, start: str | Ids) -> F64:
        """Every token's probability of following a document's start."""
        ids = self.tokenizer.tokens(start) if isinstance(start, str) else self.context(start).tokens
        return self._state.predictor.distribution(History.of(ids))

    def predict(self, text: str, top: int = defaults.TOP) -> list[Prediction]:
        """The likeliest tokens after a document that starts with `text`."""
        return likeliest(self._state.predictor, History.of(self.tokenizer.tokens(text)), top)

    def explain(self, text: str, *, probe: bool = True) -> list[Explained]:
        """Each token of one document, with its surprise and the heads that predicted it."""
        return explanation.explain(self._state, text, probe)

    def generate(
        self,
        text: str,
        *,
        max_tokens: int = defaults.MAX_TOKENS,
        temperature: float = 0,
        seed: int | None = None,
        top_p: float = 1,
        stop: str | Sequence[str] = (),
        on_text: Callable[[str], object] | None = None,
        on_token: Callable[[int, F64, int], object] | None = None,
    ) -> Completion:
        """Continue a text, up to any of `stop`. With a `temperature` it samples, repeatably if given a `seed`.

        `on_text` hears it grow. `on_token` hears each id first, with its place's distribution and its offset.
        """
        state, stops = self._state, [stop] if isinstance(stop, str) else [*stop]
        continuation = Continuation(self.tokenizer, self.tokenizer.tokens(text), on_text, stops)
        if "" in stops:
            raise OptionError("a text to stop at is empty; leave it out")
        if max_tokens < 1:
            raise OptionError(f"max tokens must be 1 or more, not {max_tokens}")
        if seed is not None and seed < 0:
            raise OptionError(f"the seed must be 0 or more, not {seed}")
        if state.sparse:
            return readout.complete(
                state.sparse.distribution, continuation, max_tokens, temperature, seed, top_p, on_token
            )
        if temperature or stops or on_token:
            raise OptionError("the classic organism never samples, and takes no temperature or stop; use a .zoey model")
        return state.classic.generate(continuation, state.tokens_seen, CpuCleanup(1, state.tokenizer), max_tokens)

    def info(self) -> Info:
        state, classic = self._state, self._state.classic
        return Info(
            *(FORMAT, state.tokenizer.id.name, state.tokenizer.id.fingerprint, state.tokenizer.size),
            *(state.size, state.seed, classic.step, state.tokens_seen),
            *(classic.best_score, classic.eval_best_acc, state.swarm_every, formats.digest(state)),
            heads=state.sparse.fullness() if state.sparse else {},
            settings=classic.config.settings(),
            half_life=(state.sparse and state.sparse.layout.half_life) or None,
            swarm=state.sparse.swarm.programs() if state.sparse and state.sparse.swarm else [],
            agents=classic.swarm.agents(),
            shards=[f"{index}/{count}" for index, count, _ in state.ledger.all_shards()],
            finished=not state.ledger.unfinished,
            normalize=state.tokenizer.id.normalizes,
            description=state.about.description or None,
            licence=state.about.licence or None,
        )

    def _save_in_place(self) -> None:
        if self._writer:
            with self._state.turns.step:  # two threads would share one temporary file
                self._write(self._writer, self._replaced_map_ver)
                self._replaced_map_ver = SCHEMA

    def _write(self, writer: Writer, replaced_map_ver: int) -> None:
        if replaced_map_ver != SCHEMA:
            log.warning("kept the file with the old map as %s", writer.keep_copy())
        with writer.replacing(self._state.barriers) as file:
            formats.write(self._state, file)


def _names_json(path: str | os.PathLike[str]) -> bool:
    """Of a name that a model is about to get."""
    if Path(path).suffix.lower() == ".trinity":
        raise OptionError(f"{path} is a name for Trinity's models; end it with .zoey, or use zoey trinity train")
    return Path(path).suffix.lower() == ".json"
