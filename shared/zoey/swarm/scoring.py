"""An agent's score, and the gate on the swarm's memory. All of it derives from cleanup's integers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoey.arrays import F64, I64, Tokens, Trits
from zoey.config import Gates
from zoey.memory.cleanup import BOLTZMANN, Recall, partition
from zoey.text.windows import Alternative
from zoey.vsa import DIMENSIONS, bundle, encode_token, similarity

BURST_WEIGHTS = (4, 3, 2, 1)  # the next token matters most, but two later ones that agree can outvote it
_WHOLE = 1000  # votes are whole numbers, so probabilities are taken in thousandths

# A perfect output scores 15, and a random one 3.3.
SIMILARITY_WEIGHT, HIT_WEIGHT, PRESSURE_WEIGHT = 10, 5, 5


class Scores(NamedTuple):
    """One entry an output."""

    total: F64
    hit_mass: F64  # the softmax's mass on the burst's tokens
    wrong_pressure: F64  # its largest mass on any other row
    rank: I64  # of the best of the burst's tokens, with ties against it

    def first(self, count: int) -> Scores:
        return Scores._make(each[:count] for each in self)


def soft_target(burst: Tokens, alternatives: Sequence[Alternative] = ()) -> Trits:
    """The weighted bundle of the burst. Alternatives at a place take their probabilities out of its token's weight."""
    parts = [each for each in alternatives if each.place < len(burst) and each.token != burst[each.place]]
    for place, token in enumerate(burst.tolist()):
        parts.append(
            Alternative(place, token, max(1 - sum(each.probability for each in parts if each.place == place), 0))
        )
    weights = np.array([round(_WHOLE * BURST_WEIGHTS[each.place] * each.probability) for each in parts], np.int32)
    return bundle(encode_token([each.token for each in parts]), weights)


def score_outputs(outputs: Trits, target: Trits, wanted: Tokens, recall: Recall) -> Scores:
    """`recall` is the outputs' cleanup: a histogram, the dots of the distinct tokens `wanted`, and a longer top."""
    assert recall.histogram is not None
    whole = partition(recall.histogram)
    hit_mass = BOLTZMANN[recall.given + DIMENSIONS].sum(axis=1) / whole
    wrong = np.where((recall.ids[..., None] == wanted).any(axis=-1), -DIMENSIONS, recall.dots).max(axis=1)
    wrong_pressure = BOLTZMANN[wrong + DIMENSIONS] / whole
    best = recall.given.max(axis=1, keepdims=True)
    as_good = (recall.histogram * (np.arange(-DIMENSIONS, DIMENSIONS + 1) >= best)).sum(axis=1)
    score = SIMILARITY_WEIGHT * similarity(outputs, target) + HIT_WEIGHT * hit_mass - PRESSURE_WEIGHT * wrong_pressure
    return Scores(score, hit_mass, wrong_pressure, 1 + as_good - (recall.given == best).sum(axis=1))


def gate(scores: Scores, gates: Gates) -> int | None:
    """The best agent whose output is a clean retrieval, if there is one."""
    clean = (scores.hit_mass >= gates.hit_mass) & (scores.wrong_pressure <= gates.wrong_pressure)
    clean &= (scores.rank <= gates.rank) & (scores.total >= scores.total.max() - gates.margin)
    return int(np.where(clean, scores.total, -np.inf).argmax()) if clean.any() else None
