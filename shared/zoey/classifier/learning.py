"""Counting labelled texts, calibrating on them, and adding up classifiers."""

import math
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from zoey.arrays import F32, I64
from zoey.classifier import calibration, counts
from zoey.classifier.features import Features, features_of
from zoey.classifier.state import State, Tally
from zoey.errors import ModelError
from zoey.hashes import short_hash
from zoey.inputs.labels import Label, name_of, parted
from zoey.resuming import joining
from zoey.store.permissions import NONE

_MOST_EVIDENCE = 1 << 20  # sampled texts times labels
_BATCH = 64  # sampled texts whose features are found at once


def inputs_of(state: State, features: Features, owners: int, own: tuple[I64, I64] | None = None) -> F32:
    evidence = counts.evidence(state.counts, state.totals, features, owners, own)
    return calibration.inputs(evidence, np.bincount(features.owners, minlength=owners), state.totals)


class Learner:
    """One spell of training. Its sample stays in memory, so that the model's file holds no document."""

    def __init__(self, state: State) -> None:
        self._state, self._sample, self._columns = state, calibration.Sample(), state.columns()
        self._earlier = state.weights, state.fitted
        self.documents = 0

    def learn(self, labelled: Sequence[str], found: Mapping[str, Label]) -> None:
        """Each has its label's name in front."""
        state, (names, texts) = self._state, parted(labelled)
        if new := [name for name in dict.fromkeys(names) if name not in self._columns]:
            state.add_labels([Tally(found[name]) for name in new])
            self._columns = state.columns()
        features, columns = features_of(texts), np.array([self._columns[name] for name in names])
        state.origin = state.origin or zlib.crc32(features.hashes.data)
        if not self.documents:
            state.ledger.spells.append((zlib.crc32(features.hashes.data), 0))
        counts.add(state.counts, counts.width_for(len(state.labels)), features, columns, state.tokens_seen)
        lengths = np.bincount(columns, np.bincount(features.owners, minlength=len(texts)))
        for tally, documents, length in zip(
            state.labels, np.bincount(columns).tolist(), lengths.tolist(), strict=False
        ):
            tally.documents, tally.features = tally.documents + documents, tally.features + int(length)
        for column, text in zip(columns.tolist(), texts, strict=True):
            self._sample.offer(column, text)
        state.ledger.spells[-1] = (
            state.ledger.spells[-1][0],
            state.tokens_seen,
        )  # by which a merge finds a shared parent
        self.documents += len(texts)

    def calibrate(self) -> None:
        """The new weights count by this spell's documents, and only as far as those have the model's labels."""
        state, (weights, fitted) = self._state, self._earlier
        if len(state.labels) < 2 or not self._sample.copies:
            return
        drawn = sorted(
            self._sample.copies.items(),
            key=lambda item: (zlib.crc32(item[0][1][::-1].encode(errors="replace")), item[0][1]),
        )
        drawn = drawn[: _MOST_EVIDENCE // len(state.labels)]
        labels, copies = np.array([label for (label, _), _ in drawn]), np.array([count for _, count in drawn])
        texts, parts = (
            [text for (_, text), _ in drawn],
            [slice(first, first + _BATCH) for first in range(0, len(drawn), _BATCH)],
        )
        given = [
            inputs_of(state, features_of(texts[part]), len(texts[part]), (labels[part], copies[part])) for part in parts
        ]
        sample, documents = np.concatenate(given), state.documents
        covered = float(documents[np.unique(labels)].sum() / documents.sum())
        trust = covered**2 * len(labels) / (len(labels) + calibration.PRESUMED)
        new = weights + trust * (calibration.fitted(sample, labels, documents) - weights)
        new, state.fitted = calibration.tempered(sample, labels, documents, new), fitted + self.documents * covered
        state.weights = weights + (new - weights) * (1 - fitted / state.fitted)


def merged(
    states: Sequence[State], names: Sequence[str], weights: Sequence[float] | None, allow_overlap: bool
) -> State:
    shares, digests = joining.shares(len(states), weights), [state.digest() for state in states]
    if other := next((name for state, name in zip(states, names, strict=True) if state.size != states[0].size), None):
        raise ModelError(f"{other} differs from {names[0]} in size; train all with the same options")
    joining.refuse_unfit(states, names, digests, allow_overlap)
    pairs = [(states[each], shares[each]) for each in np.argsort(digests).tolist()]
    result, tallies = State.new(states[0].size), dict[str, Tally]()
    for state, share in pairs:
        for each in state.labels:
            tally = tallies.setdefault(name_of(each.label), Tally(each.label))
            tally.documents += math.ceil(share * each.documents)
            tally.features += math.ceil(share * each.features)
    result.add_labels([*tallies.values()])
    columns = result.columns()
    tables = [(state.counts, [columns[name] for name in state.columns()], share) for state, share in pairs]
    counts.summed(tables, len(columns), result.counts)
    result.fitted = sum(trust := [state.fitted * share for state, share in pairs])
    result.weights = np.average([state.weights for state, _ in pairs], 0, np.add(trust, 1e-9))
    result.origin, result.field, result.about = short_hash(sorted(digests)), pairs[0][0].field, joining.about(states)
    result.ledger = joining.ledger([state for state, _ in pairs], result.origin)
    result.barriers = NONE.union(*(state.barriers for state in states))
    return result
