"""Why each token of a text got its probability."""

import codecs
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from zoey.errors import InputError
from zoey.organism.state import State

MOST_TOKENS = 20_000
_MOST_CHARACTERS = 200 * MOST_TOKENS  # so that a huge text is refused without being tokenized whole
_FAINTEST = 0.05  # a share that is worth naming


@dataclass(frozen=True)
class Explained:
    id: int
    text: str  # the characters that this token completes; empty for end-of-text
    probability: float
    bits: float
    heads: dict[str, float]  # each one's share in that probability, greatest first
    is_end: bool
    swarm: dict[str, float]  # how the swarm's share falls to its programs, by the loss that each saved


def explain(state: State, text: str, probe: bool) -> list[Explained]:
    tokenizer = state.tokenizer
    tokens = np.append(tokenizer.tokens(text[:_MOST_CHARACTERS]), np.uint32(tokenizer.end))
    if len(tokens) > MOST_TOKENS or len(text) > _MOST_CHARACTERS:
        raise InputError(f"a text to explain may have {MOST_TOKENS:,} tokens; give a part of it")
    probabilities, shares = state.predictor.explain(tokens, probe)
    programs, of_swarm = state.sparse.explain_swarm(tokens) if state.sparse else ([], np.empty((len(tokens), 0)))
    of_swarm = of_swarm * shares.get("swarm", np.zeros(len(tokens)))[:, None]
    decoder, result = codecs.getincrementaldecoder("utf-8")("replace"), []
    for place, (token, probability) in enumerate(zip(tokens.tolist(), probabilities.tolist(), strict=True)):
        heads = _ranked(shares, [float(share[place]) for share in shares.values()], _FAINTEST)
        swarm = _ranked(programs, of_swarm[place].tolist(), _FAINTEST / 5) if "swarm" in heads else {}
        characters = "\ufffd" if token == tokenizer.unknown else decoder.decode(tokenizer.token_bytes[token])
        result.append(
            Explained(token, characters, probability, -math.log2(probability), heads, token == tokenizer.end, swarm)
        )
    return result


def _ranked(names: Iterable[str], shares: list[float], least: float) -> dict[str, float]:
    return {name: share for share, name in sorted(zip(shares, names, strict=True), reverse=True) if share >= least}
