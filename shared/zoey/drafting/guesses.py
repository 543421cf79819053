"""The likeliest next tokens at one place of a request, with their chances of being what the LLM emits.

One token's probability is corrected: the one that a copy predicts, or else the map's favourite, which a greedy or cool
LLM takes more often than text does. Each kind has a logistic regression, which a request fits on to its own tokens.
"""

import math
from typing import NamedTuple

import numpy as np

from zoey.arrays import F64, I64, Tokens
from zoey.drafting import copies
from zoey.drafting.copies import Copy, Index
from zoey.native.jit import i64, inline, kernel
from zoey.native.lanes import stack
from zoey.sparse.cursor import probability_at
from zoey.sparse.forecast import ID, PROBABILITY, forecast
from zoey.sparse.probe import Probe
from zoey.sparse.tables import Tables

# A row for a favourite, and one for a copy. The features are a constant 1, the token's log odds, the log of the copy's
# length, and whether the copy is near its anchor.
FIRST_WEIGHTS = np.array([[0.15, 1, 0, 0], [-0.7, 0.65, 0.65, 0.6]], np.float64)
_RATES = np.array([0.12, 0.008, 0.015, 0.08])  # of learning, by feature
_FAINTEST, _SUREST = 1e-6, 0.998  # bounds on a probability, which keep its log odds finite
_SLACK = 0.7  # of the least chance that is wanted, since a correction may raise a lower one to it
_WORTH_FITTING = 0.02  # the least chance that `fit` asks of a guess


class Request(NamedTuple):
    """A drafter as its kernels see it."""

    text: Index
    state: I64  # the text's length, and then its Copy
    weights: F64  # by kind and feature
    features: F64  # of the last correction
    ends: Tokens  # the ids that end a reply
    sums: F64  # scratch, by token


@kernel
def guess(tables: Tables, cursor: Probe, request: Request, end: int, copy: Copy, least: float, rows: F64) -> None:
    """Fill `rows` with ids and chances after `tokens[:end]`, which the cursor has counted.

    The first row is the corrected token's, and the others the map's likeliest. Any below the `least` chance may be -1.
    """
    history, others = request.text.tokens[:end], rows[1:]
    rows[:, :] = -1
    if copy.source:
        token = i64(history[copy.source])
        before = probability_at(tables, cursor, history, True, token)
        after = _corrected(request, before, copy)
        rest = (1 - after) / (1 - min(before, _SUREST))
        least = max(least, after) if len(others) == 1 else least
        if len(others) and least < 1 - after:
            forecast(tables, history, cursor, True, least / rest, request.sums, others)
    else:
        others = rows[: max(len(others), 1)]
        forecast(tables, history, cursor, True, least * _SLACK, request.sums, others)
        token, before = i64(rows[0, ID]), rows[0, PROBABILITY]
        after = _corrected(request, before, copy)
        rest = (1 - after) / (1 - min(before, _SUREST))
    for row in others:
        row[ID], row[PROBABILITY] = -1 if row[ID] == token else row[ID], row[PROBABILITY] * rest
    rows[0, ID], rows[0, PROBABILITY] = token, after


@inline
def fit(tables: Tables, cursor: Probe, request: Request, end: int, copy: Copy, token: int) -> None:
    """One step of a regression, towards the token that did come."""
    rows = stack((1, 2), np.float64)
    guess(tables, cursor, request, end, copy, np.float64(_WORTH_FITTING), rows)
    error = (rows[0, ID] == token) - rows[0, PROBABILITY] if rows[0, ID] >= 0 else 0.0
    for feature, value in enumerate(request.features):
        request.weights[i64(copy.source > 0), feature] += _RATES[feature] * error * value


@inline
def _corrected(request: Request, probability: float, copy: Copy) -> float:
    features, probability, odds = request.features, min(max(probability, _FAINTEST), _SUREST), 0.0
    features[0], features[1] = 1, math.log(probability / (1 - probability))
    features[2], features[3] = math.log(1 + min(copy.matched, 4 * copies.LONGEST)), copies.is_near(copy)
    for feature, value in enumerate(features):
        odds += request.weights[i64(copy.source > 0), feature] * value
    return min(1 / (1 + math.exp(-odds)), _SUREST)
