"""The folder of checkpoints: the newest two, the record for best_score, and which trainer may add to them."""

import contextlib
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from zoey.errors import ModelError, UnsoundModel
from zoey.organism import formats
from zoey.store import memory
from zoey.store.atomic import Writer, sync_folder
from zoey.store.permissions import OWNER_ALONE, make_private
from zoey.store.runs import LATEST, TRAINER, age_of, checkpoint_name
from zoey.wire.messages import Claim, Holdings

log = logging.getLogger("zoey")

KEPT = 2
_DAMAGED = "damaged"


class Stored(NamedTuple):
    tokens_seen: int
    step: int
    best_score: float
    bytes: int
    warehouses: dict[int, int]  # -> the records that it has learnt
    lineage: str

    @property
    def name(self) -> str:
        return checkpoint_name(self.tokens_seen)

    @property
    def history_name(self) -> str:
        return self.name.replace(".zoey", f"-{self.lineage}.zoey")


class Store(contextlib.ExitStack):
    """Holds the folder's lock inside `with`. One thread at a time may change it."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.kept: list[Stored] = []  # newest first
        self.damaged: list[str] = []
        self.number, self._holder = 0, ""

    def __enter__(self) -> Self:
        make_private(self.folder)
        self._latest = self.enter_context(Writer(self.folder / LATEST, holder="checkpoint service"))
        self._incoming = self.enter_context(Writer(self.folder / "incoming.zoey"))
        with contextlib.suppress(FileNotFoundError, ValueError):  # with no holder, every running trainer is refused
            number, self._holder = (self.folder / TRAINER).read_text().split()
            self.number = int(number)
        return self

    @property
    def record(self) -> Stored | None:
        """The first checkpoint that reached the best score."""
        return max(reversed(self.kept), key=lambda each: each.best_score, default=None)

    def holdings(self, restore: bool = False) -> Holdings:
        covered = self.kept[KEPT - 1].warehouses if len(self.kept) >= KEPT else {}
        return Holdings(self.number, self.kept[0].tokens_seen if self.kept else 0, covered, restore and bool(self.kept))

    def inspect(self) -> None:
        """Verify every checkpoint, and set the damaged ones aside. If none is good, touch nothing and say so."""
        good, bad = [], []
        for path in sorted((path for path in self.folder.iterdir() if age_of(path.name) is not None), reverse=True):
            try:
                with path.open("rb") as file:
                    good.append(_verified(file, path, memory.private_copy, age_of(path.name)))
                path.rename(self.folder / good[-1].name)  # one that was copied from history has a longer name
            except UnsoundModel as error:
                bad.append((path, error))
        self.kept = good = list({each.name: each for each in good}.values())
        for path, problem in bad if good else ():
            aside = path.rename(f"{path}.{_DAMAGED}-{time.time_ns()}")
            log.error("%s. It is set aside as %s, and %s is the newest good one", problem, aside.name, good[0].name)
        self.damaged = sorted(path.name for path in self.folder.glob(f"*.{_DAMAGED}-*"))
        if good:
            self._name_latest()
        elif bad or self.damaged or self._latest.path.exists():
            raise ModelError(
                f"{self.folder} has had checkpoints, and none is good now; put a good one there, "
                "or empty the folder to start again or to restore from history"
            )

    def admit(self, claim: Claim) -> bool:
        """A starting trainer gets the next number. A running one goes on only if no other has had one since."""
        if claim.running and claim.trainer == self._holder:
            return True
        if claim.running and self.kept:
            return False
        with Writer(self.folder / TRAINER) as writer, writer.replacing(OWNER_ALONE) as file:
            file.write(f"{self.number + 1} {claim.trainer}\n".encode())
        self.number, self._holder = self.number + 1, claim.trainer
        return True

    @contextlib.contextmanager
    def receiving(self) -> Iterator[BinaryIO]:
        """A file to fill with a snapshot, before `keep` is called."""
        with self._incoming.replacing(OWNER_ALONE) as file:
            yield file

    def keep(self) -> Stored:
        """Verify what was received, give it its name, and drop what is no longer needed."""
        path = self._incoming.path
        try:
            with path.open("rb") as file:
                stored = _verified(file, path, memory.mapped)
            if self.kept and stored.tokens_seen < self.kept[0].tokens_seen:
                raise ModelError(f"a snapshot of {stored.tokens_seen:,} tokens is older than {self.kept[0].name}")
            path.rename(self.folder / stored.name)
            sync_folder(self.folder)
        finally:
            path.unlink(missing_ok=True)
        self.kept = everything = [stored, *(each for each in self.kept if each.name != stored.name)]
        self._name_latest()
        self.kept = [each for place, each in enumerate(everything) if place < KEPT or each is self.record]
        for dropped in (each for each in everything if each not in self.kept):
            (self.folder / dropped.name).unlink(missing_ok=True)
        return stored

    def _name_latest(self) -> None:
        line = f"{self.kept[0].name}\n".encode()
        if not self._latest.path.exists() or self._latest.path.read_bytes() != line:
            with self._latest.replacing(OWNER_ALONE) as file:
                file.write(line)


def _verified(file: BinaryIO, path: Path, hold: memory.Hold, tokens_seen: int | None = None) -> Stored:
    state = formats.read(file, path, hold)
    if not state.sparse or tokens_seen not in (None, state.tokens_seen):
        raise UnsoundModel(f"{path} is not a .zoey model of as many tokens as its name says")
    warehouses = {number: position[0] for number, position in state.ledger.warehouses.items()}
    return Stored(
        state.tokens_seen, state.classic.step, state.classic.best_score, path.stat().st_size, warehouses, state.lineage
    )
