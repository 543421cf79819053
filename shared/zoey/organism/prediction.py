"""The likeliest next tokens."""

import functools
from dataclasses import dataclass

import numpy as np

from zoey.arrays import Tokens
from zoey.classic.perplexity import ResidualSoftmax
from zoey.errors import OptionError
from zoey.memory.sparse import SparseMap
from zoey.memory.sparse.forecast import MOST
from zoey.text.tokenizer import END_OF_TEXT, decode


@dataclass(slots=True)  # not frozen, which would add a fifth to the time of a prediction
class Prediction:
    id: int
    token: str
    probability: float


def likeliest(predictor: SparseMap | ResidualSoftmax, history: Tokens, top: int) -> list[Prediction]:
    """Likeliest first, with ties to the lower id."""
    if top < 1:
        raise OptionError(f"top must be 1 or more, not {top}")
    if isinstance(predictor, SparseMap) and top <= MOST:
        rows = predictor.likeliest(history, top).tolist()
    else:
        distribution = predictor.distribution(history)
        ids = np.argsort(-distribution, kind="stable")[:top]
        rows = np.column_stack([ids, distribution[ids]]).tolist()
    return [Prediction(number := int(token), _shown(number), probability) for token, probability in rows]


@functools.cache
def _shown(token: int) -> str:
    return "<|endoftext|>" if token == END_OF_TEXT else decode([token])
