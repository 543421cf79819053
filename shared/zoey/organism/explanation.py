"""Why each token of a text got its probability."""

import codecs
import math
from dataclasses import dataclass

import numpy as np

from zoey.errors import InputError
from zoey.organism.state import State
from zoey.text.tokenizer import END_OF_TEXT, encode, token_bytes

MOST_TOKENS = 20_000
_FAINTEST = 0.05  # a share that is worth naming


@dataclass(frozen=True)
class Explained:
    id: int
    text: str  # the characters that this token completes; empty for end-of-text
    probability: float
    bits: float
    heads: dict[str, float]  # each one's share in that probability, greatest first

    @property
    def is_end(self) -> bool:
        return self.id == END_OF_TEXT


def explain(state: State, text: str, probe: bool) -> list[Explained]:
    tokens = np.append(encode(text[: 200 * MOST_TOKENS]), np.uint16(END_OF_TEXT))
    if len(tokens) > MOST_TOKENS:
        raise InputError(f"a text to explain may have {MOST_TOKENS:,} tokens; give a part of it")
    probabilities, shares = state.predictor.explain(tokens, probe)
    decoder, result = codecs.getincrementaldecoder("utf-8")("replace"), []
    for place, (token, probability) in enumerate(zip(tokens.tolist(), probabilities.tolist(), strict=True)):
        ranked = sorted(((float(share[place]), name) for name, share in shares.items()), reverse=True)
        heads = {name: share for share, name in ranked if share >= _FAINTEST}
        result.append(
            Explained(token, decoder.decode(token_bytes()[token]), probability, -math.log2(probability), heads)
        )
    return result
