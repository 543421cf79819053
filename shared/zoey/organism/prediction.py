"""The likeliest next tokens."""

import functools
from dataclasses import dataclass

import numpy as np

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
    if isinstance(predictor, SparseMap) and top <= MOST:
        rows = predictor.likeliest(history, top).tolist()
    else:
        distribution = predictor.distribution(history)
        ids = np.argsort(-distribution, kind="stable")[:top]
        rows = np.column_stack([ids, distribution[ids]]).tolist()
    tokenizer = predictor.tokenizer
    return [Prediction(number := int(token), _shown(tokenizer, number), probability) for token, probability in rows]


@functools.lru_cache(1 << 16)
def _shown(tokenizer: Tokenizer, token: int) -> str:
    return tokenizer.spelling(token)
