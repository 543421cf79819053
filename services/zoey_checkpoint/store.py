"""The folder of checkpoints, thinned by age, and which trainer may add to them."""

import contextlib
import itertools
import logging
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import msgspec

from zoey.errors import ModelError, OptionError, UnsoundModel
from zoey.organism import formats
from zoey.store import memory, runs
from zoey.store.atomic import Writer, sync_folder
from zoey.store.permissions import OWNER_ALONE, make_private
from zoey.store.runs import LATEST, TRAINER, Age, age_of
from zoey.wire.messages import Claim, Holdings, Measure, Place
from zoey_checkpoint import journal
from zoey_checkpoint.journal import Era, Journal
from zoey_checkpoint.thinning import surplus

log = logging.getLogger("zoey")

NEWEST = 2  # that always stay, as specified
MOST_PINS = 16
_DAMAGED = "damaged"


class Stored(NamedTuple):
    age: Age
    step: int
    best_score: float
    bytes: int
    size: int | None
    time: float
    warehouses: dict[int, Place]  # -> up to where it has learnt them
    lineage: str

    @property
    def name(self) -> str:
        return self.age.name


class Store(contextlib.ExitStack):
    """Holds the folder's lock inside `with`. One thread at a time may change it, but any may pin."""

    def __init__(self, folder: Path, keep: int) -> None:
        super().__init__()
        self.folder, self._keep, self.changing = folder, keep, threading.RLock()
        self.kept: list[Stored] = []  # newest first
        self.damaged: list[str] = []
        self.journal = Journal()
        self.number, self._holder, self._claimed_era = 0, "", 0

    def __enter__(self) -> Self:
        make_private(self.folder)
        self._latest = self.enter_context(Writer(self.folder / LATEST, holder="checkpoint service"))
        self._incoming = self.enter_context(Writer(self.folder / "incoming.zoey"))
        with contextlib.suppress(FileNotFoundError, ValueError):  # with no holder, every running trainer is refused
            number, self._holder = (self.folder / TRAINER).read_text().split()
            self.number = int(number)
        return self

    @property
    def newest(self) -> Age:
        return self.kept[0].age if self.kept else Age(self._claimed_era, 0)

    @property
    def record(self) -> Stored | None:
        """The first checkpoint that reached the best score."""
        return max(reversed(self.kept), key=lambda each: each.best_score, default=None)

    @property
    def best(self) -> Stored | None:
        """The checkpoint with the lowest perplexity on the text that was held out last."""
        curve = self.journal.curve
        scores = {each.age: each.perplexity for each in curve if each.text == curve[-1].text}
        return min((each for each in self.kept if each.age in scores), key=lambda each: scores[each.age], default=None)

    def history_name(self, stored: Stored) -> str:
        return stored.name.replace(".zoey", f"-{self.journal.lineage or stored.lineage}.zoey")

    def holdings(self, restore: bool = False) -> Holdings:
        newest, kept, journal = self.newest, self.kept, self.journal
        covered = {
            number: min(each.warehouses.get(number, (0,))[0] for each in kept[:NEWEST])
            for number in (kept[0].warehouses if len(kept) >= NEWEST else ())
        }
        curve = [each for each in journal.curve if journal.descends(newest, each.age)]
        return Holdings(
            *(self.number, newest.tokens_seen, covered, restore and bool(kept)),
            *(newest.era, journal.lineage, journal.era(newest).gaps, curve),
        )

    def find(self, name: str, tokens_seen: int | None) -> Stored | None:
        """A checkpoint by its name or its tokens, or with neither, the newest.

        Of several with as many tokens, it prefers one that the newest descends from.
        """
        found = [each for each in self.kept if name in ("", each.name) and tokens_seen in (None, each.age.tokens_seen)]
        return max(found, key=lambda each: self.journal.descends(self.newest, each.age), default=None)

    def inspect(self) -> None:
        """Verify the checkpoints, and set the damaged ones aside. If none is good, touch nothing and say so."""
        with self.changing:
            self.journal = Journal.read(self.folder / journal.NAME)
            good, bad = self._verified_all()
            self.kept = good = list({each.name: each for each in good}.values())
            for path, problem in bad if good else ():
                aside = path.rename(f"{path}.{_DAMAGED}-{time.time_ns()}")
                log.error("%s. It is set aside as %s, and %s is the newest good one", problem, aside.name, good[0].name)
            self.damaged = sorted(path.name for path in self.folder.glob(f"*.{_DAMAGED}-*"))
            if good and self.journal.began_empty and not self._latest.path.exists():  # someone has put it here
                self.journal.began_empty = False
                self.write_journal()
            if good:
                self._name_latest()
                self._adopt_resized()
            elif bad or self.damaged or self._latest.path.exists():
                raise ModelError(
                    f"{self.folder} has had checkpoints, and none is good now; put a good one there, "
                    "or empty the folder to start again or to restore from history"
                )

    def _verified_all(self) -> tuple[list[Stored], list[tuple[Path, UnsoundModel]]]:
        """The good checkpoints, newest first, and the damaged ones.

        An older one that has not been touched since it was verified is not read again.
        """
        good, bad, known = list[Stored](), [], {each.name: each for each in self.kept}
        for age, path in sorted(
            ((age, path) for path in self.folder.iterdir() if (age := age_of(path.name))), reverse=True
        ):
            if len(good) >= NEWEST and (same := known.get(path.name)) and same.time == path.stat().st_mtime:
                good.append(same)
                continue
            try:
                good.append(_verified(path, memory.private_copy, age.era, age.tokens_seen))
            except UnsoundModel as error:
                bad.append((path, error))
                continue
            if lineage := runs.lineage_of(path.name):  # it was copied from history
                self.join_lineage(age, lineage)
                path.rename(self.folder / age.name)
        return good, bad

    def _adopt_resized(self) -> None:
        """`zoey up --model` puts a resized copy of the newest checkpoint here, in the next era."""
        for new, old in itertools.pairwise(self.kept[:2]):
            is_resized = new.age == (old.age.era + 1, old.age.tokens_seen) and new.size != old.size
            if is_resized and new.age.era not in self.journal.eras:
                self.open_era(new.age.era, Era(old.age, self.journal.era(old.age).gaps), old)

    def join_lineage(self, age: Age, lineage: str) -> None:
        """Take the lineage of a checkpoint from history. In era 0 the model itself has it, so it needs no note."""
        self.journal.lineage = lineage if age.era else self.journal.lineage
        self.write_journal()

    def open_era(self, number: int, era: Era, before: Stored) -> None:
        self.journal.eras[number] = era
        self.journal.lineage = self.journal.lineage or before.lineage
        self.write_journal()

    def write_journal(self) -> None:
        with self.changing:
            self._write(journal.NAME, msgspec.json.encode(self.journal))

    def _write(self, name: str, data: bytes) -> None:
        with Writer(self.folder / name) as writer, writer.replacing(OWNER_ALONE) as file:
            file.write(data)

    def admit(self, claim: Claim) -> bool:
        """A starting trainer gets the next number. A running one goes on only if no other has had one since."""
        if claim.running and claim.trainer == self._holder:
            return True
        if claim.running and self.kept:
            return False
        if not self.kept:
            self.journal, self._claimed_era = Journal(lineage=claim.lineage, began_empty=not claim.running), claim.era
            self.write_journal()
        self._write(TRAINER, f"{self.number + 1} {claim.trainer}\n".encode())
        self.number, self._holder = self.number + 1, claim.trainer
        return True

    @contextlib.contextmanager
    def receiving(self) -> Iterator[BinaryIO]:
        """A file to fill with a snapshot, before `keep` is called."""
        with self._incoming.replacing(OWNER_ALONE) as file:
            yield file

    def keep(self, era: int, measure: Measure | None = None) -> Stored:
        """Verify what was received, give it its name, and drop what is no longer needed."""
        path = self._incoming.path
        with self.changing:
            try:
                stored = _verified(path, memory.mapped, era)
                if self.kept and stored.age < self.newest:
                    raise ModelError(
                        f"a snapshot of {stored.age.tokens_seen:,} tokens is older than {self.newest.name}"
                    )
                path.rename(self.folder / stored.name)
                sync_folder(self.folder)
            finally:
                path.unlink(missing_ok=True)
            self.kept = [stored, *(each for each in self.kept if each.name != stored.name)]
            self._name_latest()
            if measure:
                self.journal.note(measure, [each.age for each in self.kept])
                self.write_journal()
            self.drop(self._surplus())
        return stored

    def _surplus(self) -> list[Stored]:
        """Those to drop, so that the gaps in time grow with age. Pinned ones are kept beside the limit."""
        series = [each for each in reversed(self.kept) if each.age not in self.journal.pins or each is self.kept[0]]
        wanted = self.record, self.best, *self.kept[:NEWEST]
        spared = [index for index, each in enumerate(series) if each in wanted]
        times = list(itertools.accumulate((each.time for each in series), max))
        return [series[index] for index in surplus(times, self._keep, 1, spared)]

    def drop(self, unwanted: list[Stored]) -> None:
        self.kept = [each for each in self.kept if each not in unwanted]
        for each in unwanted:
            (self.folder / each.name).unlink(missing_ok=True)

    def sweep(self) -> None:
        """Delete what is set aside or half written, which nobody can vouch for."""
        for path in (
            *self.folder.glob(f"*.{_DAMAGED}-*"),
            *self.folder.glob("*incoming.zoey"),
            *self.folder.glob(".*.zoey.tmp"),
        ):
            path.unlink()
        self.damaged = []
        sync_folder(self.folder)

    def pin(self, stored: Stored, pinned: bool) -> None:
        with self.changing:
            pins = {each.age for each in self.kept if each.age in self.journal.pins} - {stored.age}
            if pinned and len(pins) >= MOST_PINS:
                raise OptionError(f"{MOST_PINS} checkpoints are pinned already; unpin one, or download it")
            self.journal.pins = sorted([*pins, *[stored.age] * pinned])
            self.write_journal()

    def _name_latest(self) -> None:
        line = f"{self.kept[0].name}\n".encode()
        if not self._latest.path.exists() or self._latest.path.read_bytes() != line:
            with self._latest.replacing(OWNER_ALONE) as file:
                file.write(line)


def _verified(path: Path, hold: memory.Hold, era: int, tokens_seen: int | None = None) -> Stored:
    with path.open("rb") as file:
        state = formats.read(file, path, hold)
    if not state.sparse or tokens_seen not in (None, state.tokens_seen):
        raise UnsoundModel(f"{path} is not a .zoey model of as many tokens as its name says")
    status, classic = path.stat(), state.classic
    return Stored(
        *(Age(era, state.tokens_seen), classic.step, classic.best_score, status.st_size, state.size, status.st_mtime),
        *(state.ledger.warehouses, state.lineage),
    )
