"""All that a model is."""

import bisect
import contextlib
import logging
import threading
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from zoey import defaults, sizes
from zoey.classic import Classic
from zoey.classic.perplexity import ResidualSoftmax
from zoey.config import Config, Overrides
from zoey.errors import OptionError, whole_number
from zoey.memory.dense import SCHEMA
from zoey.resuming.ledger import Ledger, ledger_room
from zoey.sparse import Layout, SparseMap
from zoey.sparse.format1 import LEAN
from zoey.store import archive
from zoey.store.about import About
from zoey.store.permissions import NONE, Barriers
from zoey.swarm import Swarm
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
from zoey.text.normalizing import Normalizing
from zoey.text.tokenizer import Named, open_tokenizer

log = logging.getLogger("zoey")

# Room kept from the start for organism.json, apart from its swarm and its ledger's hashes.
_JSON_ROOM = 18 << 10
_TOKENIZER_STEP = 4 << 10  # its room is rounded up, so that another version of xz is unlikely to change the layout
_NO_HALF_LIFE = "the classic organism alone has no half-life; leave that option out, or use a .zoey model"


class Loaded(NamedTuple):
    """The file from which a model's arrays came, as it was then."""

    path: Path
    identity: str
    seal: bytes  # its checksum
    tokens_seen: int


class Turns:
    """How threads share a model. Its sparse map has a gate of its own, for those that only predict."""

    def __init__(self) -> None:
        self._training, self._in_training = threading.RLock(), False
        self.step = threading.RLock()  # held while a window is learnt and recorded
        self.catch_up: Callable[[], object] = lambda: None  # waits for a learner's other threads

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """For a whole call of `train`."""
        with self._training:
            if self._in_training:
                raise OptionError("train was called from within train; let the first call end")
            self._in_training = True
            try:
                yield
            finally:
                self._in_training = False

    @contextlib.contextmanager
    def still(self) -> Iterator[None]:
        """Between two steps, with all of the last one done."""
        with self.step:
            self.catch_up()
            yield


@dataclass
class State:
    size: int | None  # None, like `sparse`, for the classic organism alone
    seed: int
    tokenizer: Tokenizer
    sparse: SparseMap | None
    classic: Classic
    ledger: Ledger
    swarm_every: int = 1  # windows
    tokens_seen: int = 0
    windows_seen: int = 0
    origin: int = 0  # a hash of the first window that was learnt
    file_map_ver: int = SCHEMA  # of the file that this was read from
    file: Loaded | None = None  # that file, if another process could take the arrays from it
    other_keys: dict[str, msgspec.Raw] = field(default_factory=dict)  # that someone has added to a .json
    barriers: Barriers = NONE  # around the files that it came from, which a new file of its own must keep
    about: About = field(default_factory=About)
    turns: Turns = field(default_factory=Turns)

    @classmethod
    def new(
        cls,
        size: int | None,
        seed: int,
        settings: Overrides,
        named: Named | None = None,
        half_life: int | str | None = None,
        normalize: bool = False,
    ) -> State:
        if not 0 <= (seed := whole_number(seed, "the seed")) < 1 << 63:
            raise OptionError(f"seed {seed} is out of range; choose one from 0 to 2^63 - 1")
        config, tokenizer = Config().changed(settings), GPT2 if named is None else open_tokenizer(named)
        tokenizer = Normalizing(tokenizer.plain) if normalize else tokenizer
        classic, ledger = Classic.new(config, seed, tokenizer), Ledger(ledger_room(size))
        if size is None:
            if half_life is not None:
                raise OptionError(_NO_HALF_LIFE)
            return cls(None, seed, tokenizer, None, classic, ledger)
        sparse = SparseMap(layout_for(size, config, tokenizer, sizes.parse_half_life(half_life or 0)), tokenizer)
        return cls(size, seed, tokenizer, sparse, classic, ledger, defaults.SWARM_EVERY)

    def emptied(self) -> State:
        """A model with the same settings that has learnt nothing."""
        sparse = self.sparse and SparseMap(self.sparse.layout, self.tokenizer)
        classic, ledger = Classic.new(self.classic.config, self.seed, self.tokenizer), Ledger(ledger_room(self.size))
        return State(self.size, self.seed, self.tokenizer, sparse, classic, ledger, self.swarm_every, about=self.about)

    def refuse_changes(
        self,
        name: object,
        size: int | None,
        seed: int | None,
        settings: Overrides,
        named: Named | None,
        half_life: int | str | None,
        normalize: bool,
    ) -> None:
        """Options that are given must agree with what the model has for life."""
        if size and not self.size:
            raise OptionError(f"{name} is the classic organism alone, whose size is fixed; leave --size out")
        if half_life is not None and not self.sparse:
            raise OptionError(_NO_HALF_LIFE)
        if named is not None and not (other := open_tokenizer(named, self.tokenizer).plain.id).matches(
            self.tokenizer.plain.id
        ):
            raise OptionError(
                f"{name} has the tokenizer {self.tokenizer.id} for life, not {other}; "
                "leave that option out, or start a new model"
            )
        if normalize and not self.tokenizer.id.normalizes:
            raise OptionError(f"{name} reads text as it stands, for life; leave --normalize out, or start a new model")
        wanted = self.classic.config.changed(settings).settings()
        for option, asked, actual in (
            ("size", size and sizes.format_size(size), self.size and sizes.format_size(self.size)),
            ("seed", seed, self.seed),
            (
                "half-life",
                None if half_life is None else sizes.parse_half_life(half_life),
                self.sparse and self.sparse.layout.half_life,
            ),
            *((key, wanted[key], value) for key, value in self.classic.config.settings().items()),
        ):
            if asked not in (None, actual):
                fix = "use zoey resize" if option == "size" and actual else "start a new model"
                raise OptionError(f"{name} has {option} {actual} for life; leave that option out, or {fix}")

    def set_swarm_every(self, windows: int | None) -> None:
        windows = None if windows is None else whole_number(windows, "swarm_every")
        if windows is not None and not 1 <= windows <= (1 << 32 if self.sparse else 1):
            raise OptionError(f"the swarm cannot step every {windows} windows; choose 1, or more for a .zoey model")
        self.swarm_every = windows or self.swarm_every

    @property
    def lineage(self) -> str:
        """The same for every stage of one model, and different for models that were set up or began otherwise."""
        origin: list[object] = [self.size, self.seed, self.classic.config.differences(), self.origin]
        origin += [self.tokenizer.id.fingerprint] * (self.tokenizer is not GPT2)  # which leaves format 1's as they were
        origin += ["normalizing"] * self.tokenizer.id.normalizes
        return f"{zlib.crc32(msgspec.json.encode(origin)):08x}"

    def continues(self, other: State) -> bool:
        """Whether this has been through all of `other`'s training, and did not branch off before its end."""
        spell, age = other.ledger.spells[-1] if other.ledger.spells else (0, 0)
        shared = not age or any(each == spell and end >= age for each, end in self.ledger.spells)
        return self.lineage == other.lineage and shared

    @property
    def predictor(self) -> SparseMap | ResidualSoftmax:
        return self.sparse or ResidualSoftmax(self.classic.map)


def layout_for(size: int, config: Config, tokenizer: Tokenizer, half_life: int, like: Layout | None = None) -> Layout:
    """The sparse map gets what the rest of the file leaves. Where that is too little for a swarm, it goes without."""
    packed = len(tokenizer.packed) and (len(tokenizer.packed) + archive.OVERHEAD) // _TOKENIZER_STEP + 1
    fixed = archive.OVERHEAD + _JSON_ROOM + Swarm.room(config.swarm) + packed * _TOKENIZER_STEP

    def within(size: int) -> Layout | None:
        budget = size - fixed - ledger_room(size), tokenizer.size, half_life
        return Layout.within(*budget, like) or (None if like else Layout.within(*budget, LEAN))

    if not (layout := within(size)):
        least = bisect.bisect_left(range(sizes.LARGEST >> 10), True, key=lambda kib: bool(within(kib << 10)))
        raise OptionError(
            f"{sizes.format_size(size)} is too small for a model with the tokenizer {tokenizer.id.name}; "
            f"the least size that fits is {least}KiB"
        )
    if packed and 4 * layout.cells < size / 2:
        log.warning("the tokenizer leaves only %d%% of the model's size for learning", 400 * layout.cells // size)
    return layout
