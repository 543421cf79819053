"""All that a classifier is, and its file: the `.zoey` container, with one array."""

import hashlib
from dataclasses import dataclass
from dataclasses import field as default
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec
import numpy as np
from msgspec import Meta

from zoey import sizes
from zoey.arrays import F64, U16
from zoey.classifier.calibration import FIRST_WEIGHTS
from zoey.classifier.counts import MOST_LABELS, new_counts, summed, width_for
from zoey.errors import InputError, ModelError, UnsoundModel
from zoey.hashes import Count
from zoey.inputs.labels import name_of
from zoey.resuming.ledger import Ledger, SavedLedger, ledger_room
from zoey.store import archive
from zoey.store.about import About
from zoey.store.atomic import reading
from zoey.store.memory import Hold
from zoey.store.permissions import NONE, Barriers, barriers_of
from zoey.store.versions import FORMAT, refuse_newer

_JSON_ROOM = 8 << 10  # apart from the labels and the ledger's hashes
_LABELS_SHARE = 32  # one byte in so many is for the labels
_LABEL_ROOM = 48  # bytes of JSON that a label takes beside its name: two 64-bit counts and punctuation


class Tally(msgspec.Struct, array_like=True):
    """How much has been learnt under a label."""

    label: str | int | bool
    documents: Count = 0
    features: Count = 0


class _Record(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    kind: Annotated[str, Meta(pattern="^classifier$")] = "classifier"
    features: Annotated[int, Meta(ge=1, le=1)] = 1  # the version of the rules in features.py and counts.py
    size: Annotated[int, Meta(ge=sizes.SMALLEST, le=sizes.LARGEST)]
    field: str
    labels: Annotated[list[Tally], Meta(max_length=MOST_LABELS)]
    weights: Annotated[list[Annotated[float, Meta(ge=-1e6, le=1e6)]], Meta(min_length=6, max_length=6)]
    fitted: Annotated[float, Meta(ge=0)]
    origin: Count
    about: About
    ledger: SavedLedger


@dataclass
class State:
    size: int
    counts: U16
    ledger: Ledger
    field: str = ""  # of the records, in which it last found labels
    labels: list[Tally] = default(default_factory=list)
    weights: F64 = default(default_factory=FIRST_WEIGHTS.copy)
    fitted: float = 0  # the documents for which the weights stand
    origin: int = 0  # a hash of the first texts that were learnt
    about: About = default(default_factory=About)
    barriers: Barriers = NONE

    @classmethod
    def new(cls, size: int) -> State:
        room = size - archive.OVERHEAD - _JSON_ROOM - ledger_room(size) - _label_room(size)
        return cls(size, new_counts(room), Ledger(ledger_room(size)))

    @property
    def documents(self) -> F64:
        return np.array([each.documents for each in self.labels], np.float64)

    @property
    def totals(self) -> F64:
        return np.array([each.features for each in self.labels], np.float64)

    @property
    def tokens_seen(self) -> int:
        """Its features, under the name by which merging asks any model how much it has learnt."""
        return sum(each.features for each in self.labels)

    def columns(self) -> dict[str, int]:
        return {name_of(each.label): column for column, each in enumerate(self.labels)}

    def add_labels(self, new: list[Tally]) -> None:
        labels = [*self.labels, *new]
        room = sum(len(msgspec.json.encode(each.label)) + _LABEL_ROOM for each in labels)
        if len(labels) > MOST_LABELS or room > _label_room(self.size):
            fix = "" if len(labels) > MOST_LABELS else ", or give a new model a larger --size"
            raise InputError(f"the classifier has no room for {len(labels):,} labels; check --label{fix}")
        if self.labels and width_for(len(labels)) > width_for(len(self.labels)):
            summed([(self.counts, range(len(self.labels)), 1)], len(labels), self.counts)
        self.labels = labels

    def digest(self) -> str:
        """A hash of all that is learnt."""
        hashed = hashlib.sha256(msgspec.json.encode([self.size, self.labels, self.weights.tolist()]))
        hashed.update(self.counts.data)
        return hashed.hexdigest()

    def write(self, file: BinaryIO) -> None:
        record = _Record(
            **{name: getattr(self, name) for name in ("size", "labels", "fitted", "origin", "about")},
            field=self.field[:200],
            weights=self.weights.tolist(),
            ledger=self.ledger.saved(),
        )
        try:
            msgspec.json.decode(json := msgspec.json.encode(record), type=_Record)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise ModelError(f"the model was not saved, since it would not load again: {error}") from None
        archive.write(file, {"counts": self.counts}, json)
        if file.tell() > self.size:
            raise ModelError(f"the model needs {file.tell():,} bytes, over its size of {self.size:,}; it was not saved")

    @classmethod
    def load(cls, path: Path, hold: Hold) -> State:
        with reading(path, "zoey train --label") as file:
            try:
                if file.read(len(archive.MAGIC)) != archive.MAGIC:
                    raise ValueError("it is another kind of file")
                refuse_newer(path, (packed := archive.Archive(file, hold)).json, FORMAT)
                if not packed.is_classifier:
                    raise ModelError(f"{path} predicts text, and is not a classifier; train a new model with --label")
                record, counts = msgspec.json.decode(packed.json, type=_Record), packed.arrays()["counts"]
                if counts.dtype != np.uint16 or len(counts) != len(cls.new(record.size).counts):
                    raise ValueError("its counts do not match its size")
                ledger = Ledger(ledger_room(record.size), record.ledger)
            except (ValueError, KeyError, RecursionError, msgspec.MsgspecError) as error:
                raise UnsoundModel(
                    f"{path} is not a sound classifier: {error}; check the name, or restore it"
                ) from None
        return cls(
            *(record.size, counts, ledger, record.field, record.labels, np.array(record.weights)),
            *(record.fitted, record.origin, record.about, barriers_of([path.resolve()])),
        )


def _label_room(size: int) -> int:
    return min(size // _LABELS_SHARE, 1 << 19)
