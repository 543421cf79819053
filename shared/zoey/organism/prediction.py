"""The likeliest next tokens."""

import functools
from dataclasses import dataclass

import numpy as np

from zoey.arrays import F64
from zoey.classic.perplexity import ResidualSoftmax
from zoey.errors import OptionError
from zoey.sparse import SparseMap
from zoey.sparse.forecast import MOST
from zoey.text.codec import Tokenizer
from zoey.text.history import History


@dataclass(slots=True)  # not frozen, which would add a fifth to the time of a prediction
class Prediction:
    id: int
    token: str
    probability: float


def likeliest(predictor: SparseMap | ResidualSoftmax, history: History, top: int) -> list[Prediction]:
    """Likeliest first, with ties to the lower id."""
    if top < 1:
        raise OptionError(f"top must be 1 or more, not {top}")
    if not (isinstance(predictor, SparseMap) and top <= MOST):
        return likeliest_of(predictor.distribution(history), top, predictor.tokenizer)
    tokenizer, rows = predictor.tokenizer, predictor.likeliest(history, top).tolist()
    return [Prediction(number := int(token), _shown(tokenizer, number), probability) for token, probability in rows]


def likeliest_of(distribution: F64, top: int, tokenizer: Tokenizer) -> list[Prediction]:
    if not (top := min(top, len(distribution))):
        return []
    ids = np.flatnonzero(distribution >= np.partition(distribution, -top)[-top])
    ids = ids[np.argsort(-distribution[ids], kind="stable")[:top]]
    return [Prediction(token, _shown(tokenizer, token), float(distribution[token])) for token in ids.tolist()]


@functools.lru_cache(1 << 16)
def _shown(tokenizer: Tokenizer, token: int) -> str:
    return tokenizer.spelling(token)
