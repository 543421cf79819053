"""All that a model is."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from zoey import defaults, sizes
from zoey.classic import Classic
from zoey.classic.perplexity import ResidualSoftmax
from zoey.config import Config, Settings
from zoey.errors import OptionError
from zoey.memory.dense import SCHEMA
from zoey.memory.sparse import Layout, SparseMap
from zoey.store import archive
from zoey.swarm import Swarm
from zoey.text.ledger import Ledger

# Room kept from the start for organism.json, apart from its swarm and its ledger's hashes.
_JSON_ROOM = 18 << 10
_MOST_LEDGER_ROOM = 1 << 20
_CLASSIC_LEDGER_ROOM = 2000


class Mapped(NamedTuple):
    """A file whose arrays a model has mapped, as it was then."""

    path: Path
    identity: tuple[int, ...]
    tokens_seen: int


@dataclass
class State:
    size: int | None  # None, like `sparse`, for the classic organism alone
    sparse: SparseMap | None
    classic: Classic
    ledger: Ledger
    swarm_every: int = 1  # windows
    tokens_seen: int = 0
    windows_seen: int = 0
    origin: int = 0  # a hash of the first window that was learnt
    file_map_ver: int = SCHEMA  # of the file that this was read from
    file: Mapped | None = None  # that file, if the arrays are mapped from it

    @classmethod
    def new(cls, size: int | None, seed: int, settings: Settings) -> "State":
        if not 0 <= seed < 1 << 63:
            raise OptionError(f"seed {seed} is out of range; choose one from 0 to 2^63 - 1")
        config = Config().changed(settings)
        classic, ledger = Classic.new(config, seed), Ledger(ledger_room(size))
        if size is None:
            return cls(None, None, classic, ledger)
        layout = Layout.within(size - archive.OVERHEAD - _JSON_ROOM - Swarm.room(config.swarm) - ledger_room(size))
        return cls(size, SparseMap(layout), classic, ledger, defaults.SWARM_EVERY)

    def refuse_changes(self, name: object, size: int | None, seed: int | None, settings: Settings) -> None:
        """Options that are given must agree with what the model has for life."""
        if size and not self.size:
            raise OptionError(f"{name} is the classic organism alone, whose size is fixed; leave --size out")
        wanted = self.classic.config.changed(settings).settings()
        for option, asked, actual in (
            ("size", size and sizes.format_size(size), self.size and sizes.format_size(self.size)),
            ("seed", seed, self.classic.seed),
            *((key, wanted[key], value) for key, value in self.classic.config.settings().items()),
        ):
            if asked not in (None, actual):
                raise OptionError(f"{name} has {option} {actual} for life; leave that option out, or start a new model")

    def set_swarm_every(self, windows: int | None) -> None:
        if windows is not None and not 1 <= windows <= (1 << 32 if self.sparse else 1):
            raise OptionError(f"the swarm cannot step every {windows} windows; choose 1, or more for a .zoey model")
        self.swarm_every = windows or self.swarm_every

    @property
    def lineage(self) -> str:
        """The same for every stage of one model, and different for models that were set up or began otherwise."""
        origin = [self.size, self.classic.seed, self.classic.config.differences(), self.origin]
        return f"{zlib.crc32(msgspec.json.encode(origin)):08x}"

    def continues(self, other: "State") -> bool:
        return self.lineage == other.lineage and self.tokens_seen >= other.tokens_seen

    @property
    def predictor(self) -> SparseMap | ResidualSoftmax:
        return self.sparse or ResidualSoftmax(self.classic.map)


def ledger_room(size: int | None) -> int:
    return min(size // 100, _MOST_LEDGER_ROOM) if size else _CLASSIC_LEDGER_ROOM
