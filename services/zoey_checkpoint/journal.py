"""What a store knows beside its checkpoints: how its eras descend from one another, pins, and the held-out curve."""

from collections.abc import Collection
from pathlib import Path
from typing import Self

import msgspec

from zoey.errors import ModelError
from zoey.store.runs import Age
from zoey.store.versions import refuse_newer
from zoey.wire.messages import Gap, Measure
from zoey_checkpoint.thinning import surplus

NAME = "JOURNAL.json"
FORMAT = 1
MOST_MEASURES = 256


class Era(msgspec.Struct, frozen=True):
    """A run's stretch after a rollback, a rebuild or a resizing. It counts only once it has a checkpoint."""

    parent: Age | None = None  # the checkpoint that it began as
    gaps: list[Gap] = []  # its parent's too
    left_files: bool = False  # its rollback left text of files behind


class Journal(msgspec.Struct):
    format: int = FORMAT
    lineage: str = ""  # in history's names. It is that of era 0, since a later model may begin otherwise.
    began_empty: bool = False
    eras: dict[int, Era] = {}
    pins: list[Age] = []
    curve: list[Measure] = []  # by age
    forgetting: list[tuple[int, list[int]]] = []  # the latest warehouses and records that can no longer be declined

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            refuse_newer(path, data := path.read_bytes(), FORMAT)
            return msgspec.json.decode(data, type=cls)
        except FileNotFoundError:
            return cls()
        except msgspec.MsgspecError as error:
            raise ModelError(
                f"{path} is damaged ({error}); restore it, or delete it and lose the pins and the curve"
            ) from None

    def era(self, age: Age) -> Era:
        return self.eras.get(age.era, Era())

    def line(self, age: Age) -> dict[int, int]:
        """For each era that a checkpoint descends from, the tokens up to which it does."""
        line = {age.era: age.tokens_seen}
        while (parent := self.era(age).parent) and parent.era < age.era:
            age, line[parent.era] = parent, parent.tokens_seen
        return line

    def descends(self, later: Age, earlier: Age) -> bool:
        """Whether `later` has grown from `earlier`, or is the same checkpoint."""
        return earlier.tokens_seen <= self.line(later).get(earlier.era, -1)

    def note(self, measure: Measure, kept: Collection[Age]) -> None:
        """Add a point to the curve, and thin that evenly in time. The points of `kept` checkpoints stay."""
        curve = sorted([*(each for each in self.curve if each.age != measure.age), measure], key=lambda each: each.age)
        spared = [index for index, each in enumerate(curve) if each.age in kept]
        dropped = surplus([each.time for each in curve], MOST_MEASURES, 0, spared)
        self.curve = [each for index, each in enumerate(curve) if index not in dropped]
